"""Zarr outputs: what zarr-python reads from them, and what they may replace."""

import json
import signal

import numpy as np
import pytest

from harness import DTYPES, assert_same_bits, leftover, normal

zarr = pytest.importorskip("zarr", minversion="3.1")
SMALL = "gen:uniform,shape=30x40"


def files_of(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def load(cpu, name="y.zarr"):
    return zarr.open_array(cpu.folder / name, mode="r")


def refusal(cpu, *arguments, **options):
    before = files_of(cpu.folder)
    message = cpu.refusal(*arguments, **options)
    assert files_of(cpu.folder) == before
    return message


@pytest.mark.parametrize(
    ("dtype", "shape"),
    [*((dtype, (7, 5)) for dtype in DTYPES.values()), ("c8", (3,)), ("c16", ()), ("f8", (2, 0))],
)
def test_types_and_shapes(cpu, dtype, shape):
    values = (np.abs(normal(shape)) * 50).astype(dtype) + (1j if "c" in dtype else 0)
    np.save(cpu.folder / "x.npy", values)
    cpu.run("convert", "x.npy", "-o", "y.zarr/")
    assert_same_bits(load(cpu)[...], values)
    assert sorted(cpu.contents()) == ["x.npy", "y.zarr"]


def test_any_ranks_and_memory_write_the_same_few_files(cpu):
    values = (normal((3, 1201, 1)) * 9 + normal(2503) * 9).astype("i8")
    np.save(cpu.folder / "x.npy", values)
    cpu.run("convert", "x.npy", "-o", "y.zarr")
    record = cpu.record("convert", "x.npy", "-o", "z.zarr", "--memory", "8MiB", ranks=4)
    array = load(cpu, "z.zarr")
    assert_same_bits(array[...], values)
    assert json.loads(array.attrs["tessera_run"])["ranks"] == record["ranks"] == 4
    one, four = (files_of(cpu.folder / name) for name in ("y.zarr", "z.zarr"))
    for files in one, four:
        files["zarr.json"] = json.loads(files["zarr.json"]) | {"attributes": None}
    assert one == four
    assert 3 <= len(one) <= 6 < array.nchunks
    assert array.nbytes_stored() < values.nbytes / 4


@pytest.mark.parametrize(
    "command",
    [
        ["matmul", "gen:normal,shape=70x30", "gen:normal,shape=30x50"],
        ["laplace", "--shape", "20x30", "--left", "1"],
        ["nbody", "gen:plummer,n=20", "--steps", "2", "--dt", "0.001"],
        ["align", "gen:protein,n=3,length=20", "--score-only"],
    ],
)
def test_other_commands(cpu, command):
    cpu.run("convert", SMALL, "-o", "y.zarr")
    cpu.run(*command, "-o", "y.zarr", "--force", ranks=2)
    cpu.run(*command, "-o", "y.npy", ranks=2)
    assert_same_bits(load(cpu)[...], np.load(cpu.folder / "y.npy"))


def test_force_replaces_a_store_whole(cpu):
    old = zarr.open_group(cpu.folder / "old.zarr", zarr_format=2)
    old.create_array("a/b", data=np.ones((4, 4)), chunks=(2, 2))
    zarr.create_array(cpu.folder / "old.zarr/c", data=np.ones((4, 4)), chunks=(2, 2))
    (cpu.folder / "old.zarr").chmod(0o700)
    (cpu.folder / "y.zarr").symlink_to("old.zarr")
    assert "give --force" in refusal(cpu, "convert", SMALL, "-o", "y.zarr")
    cpu.run("convert", SMALL, "-o", "y.zarr", "--force")
    assert sorted(files_of(cpu.folder / "old.zarr")) == ["c.0.0", "zarr.json"]
    assert sorted(cpu.contents()) == ["old.zarr", "y.zarr"]
    assert (cpu.folder / "old.zarr").stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize(
    "foreign", ["notes.txt", "figures/1", "a/c/0/0.bak", "a/c/0/1.5", "a/2024"]
)
def test_force_loses_no_foreign_file(cpu, foreign):
    zarr.open_group(cpu.folder / "y.zarr").create_array("a", data=np.ones((4, 4)))
    path = cpu.folder / "y.zarr" / foreign
    path.parent.mkdir(exist_ok=True)
    path.write_text("mine")
    assert "would be lost" in refusal(cpu, "convert", SMALL, "-o", "y.zarr", "--force")


def test_force_replaces_nothing_but_a_store(cpu):
    (cpu.folder / "folder.zarr").mkdir()
    (cpu.folder / "folder.zarr/0").write_text("mine")
    (cpu.folder / "file.zarr").write_text("mine")
    for name in "folder.zarr", "file.zarr":
        assert "is not a Zarr store" in refusal(cpu, "convert", SMALL, "-o", name, "--force")


@pytest.mark.parametrize(
    ("operand", "output", "cause"),
    [
        ("x.zarr", "x.zarr/", "is an input"),
        ("x.zarr/a", "x.zarr", "is an input"),
        ("link", "x.zarr", "is an input"),
        ("x.zarr/a", "x.zarr/b.zarr", "inside the input"),
        ("x.zarr", "link/c/b.npy", "inside the input"),
    ],
)
def test_an_input_store_is_never_changed(cpu, operand, output, cause):
    zarr.open_group(cpu.folder / "x.zarr").create_array("a", data=np.ones(4))
    (cpu.folder / "link").symlink_to("x.zarr/a")
    assert cause in refusal(cpu, "convert", operand, "-o", output, "--force")


# A small result's raw file and metadata come first. A large one has more of them, and more chunks.
WHILE_ENCODING = {"FAULT_ON": "write", "FAULT_AT": 2}


@pytest.mark.parametrize(
    ("fault", "ranks", "code"),
    [("no-space", 1, 1), ("no-space", 3, 1), ("signal=15", 1, -15), ("signal=1", 3, None)],
)
def test_a_failure_leaves_the_old_store(cpu, fault, ranks, code):
    cpu.run("convert", SMALL, "-o", "y.zarr")
    before = files_of(cpu.folder)
    command = "convert", "gen:normal,shape=1000x1000", "-o", "y.zarr", "--force"
    late = WHILE_ENCODING | {"FAULT_AT": 5}
    cpu.run(*command, fault=fault, env=late, ranks=ranks, code=code)
    assert files_of(cpu.folder) == before
    assert list(cpu.contents()) == ["y.zarr"]


def test_a_file_that_appears_in_the_old_store_is_kept(cpu):
    cpu.run("convert", SMALL, "-o", "y.zarr")
    command = "convert", "gen:identity,shape=3x3", "-o", "y.zarr", "--force"
    done = cpu.run(*command, fault="rival=y.zarr/notes", env=WHILE_ENCODING, code=1)
    assert (cpu.folder / "y.zarr/notes").exists()
    assert load(cpu).shape == (30, 40)
    np.testing.assert_array_equal(load(cpu, done.stderr.split()[-1]), np.eye(3))


def test_the_next_run_clears_what_a_killed_one_left(cpu):
    cpu.run("convert", SMALL, "-o", "y.zarr", fault="signal=9", env=WHILE_ENCODING, code=-9)
    assert any(path.is_dir() for path in cpu.folder.glob(".y.zarr.*.partial"))
    assert not (cpu.folder / "y.zarr").exists()
    living = leftover(cpu.folder, "y.zarr", age=0)
    cpu.run("convert", SMALL, "-o", "y.zarr")
    assert sorted(cpu.contents()) == [living, "y.zarr"]


def test_a_product_resumes_unless_its_store_has_changed(cpu):
    values = normal((600, 600))
    given = zarr.create_array(cpu.folder / "a.zarr", data=values, chunks=(100, 100))
    product = "matmul", "a.zarr", "a.zarr", "--memory", "2MiB"
    command = *product, "-o", "y.zarr/", "--checkpoint", "c.ckpt"
    cpu.run(*command, fault=f"signal={signal.SIGUSR1:d}", env={"FAULT_AT": 3}, code=75)
    assert not (cpu.folder / "y.zarr").exists()
    given[0, 0] = 9
    assert "have changed since the checkpoint" in refusal(cpu, *command)
    given[0, 0] = values[0, 0]
    assert cpu.record(*command)["result"]["resumed_from"] > 0
    assert sorted(cpu.contents()) == ["a.zarr", "y.zarr"]
    np.testing.assert_allclose(load(cpu), values @ values, atol=1e-10)
