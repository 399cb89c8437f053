"""Slices of operands, and patterns that join files."""

import h5py
import numpy as np
import pytest

import tessera
from callers import in_program
from harness import assert_same_bits, normal


@in_program(devices=["cpu"])
def test_random_slices_are_those_of_numpy(xp):
    import h5py

    from expressions import Texts, by_numpy

    x = normal((11, 70, 300), "f4")
    np.save("c.npy", x)
    np.save("f.npy", np.asfortranarray(x.astype(">c16")))
    with h5py.File("x.h5", "w") as file:
        file.create_dataset("x[K]", data=(x * 99).astype(">i2"), chunks=(1, 9, 64), compression=1)
    for number, part in enumerate(np.split(x, [1, 1, 5, 6, 7, 9])):
        np.save(f"part{number * 4}.npy", part)
    generator = "gen:normal,shape=11x70x300"
    wholes = {"c.npy": x, "f.npy": x.astype("c16"), "part*.npy": x}
    wholes |= {"x.h5:/x[K]": (x * 99).astype("i4"), generator: tessera.convert(generator)}
    for seed in range(500):
        draw = Texts(seed)
        operand = draw.choice(list(wholes))
        text = draw.slice(x.shape)
        expected = by_numpy(f"x{text}", x=wholes[operand])
        if expected.ndim and seed % 4 == 0:
            text += draw.slice(expected.shape)
            expected = by_numpy(f"x{text}", x=wholes[operand])
        memory = {"memory": "64K"} if seed % 3 == 0 else {}
        np.testing.assert_array_equal(
            tessera.convert(operand + text, **memory), expected, text, strict=True
        )


@pytest.mark.parametrize("ranks", [2, 5, 7])
def test_slices_of_joined_files_on_any_ranks(tessera, ranks):
    x = np.round(normal((60, 30, 41)) * 50 + 200).clip(0)
    for number, part in enumerate(np.split(x, 12)):
        tessera.save(f"day{number}.h5", part.astype(["u2", "f4", ">i4"][number % 3]), "v")
    found, record = tessera.result(
        "convert", "day*.h5:/v[3:-2:2,::-1,5:]", "--memory=100K", "--check", ranks=ranks
    )
    assert_same_bits(found, x[3:-2:2, ::-1, 5:])
    assert record["inputs"][0]["dataset"] == "/v"


def test_two_slices_of_one_file_are_no_gram_matrix(cpu):
    x = normal((40, 20))
    cpu.save("x.h5", x)
    found, _ = cpu.result("matmul", "x.h5[:20]", "x.h5[20:]", "--transpose-a")
    np.testing.assert_allclose(found, x[:20].T @ x[20:], atol=1e-13)
    assert cpu.record("matmul", "x.h5[:20]", "x.h5[:20]", "--transpose-a")["result"]["gram"]


def test_a_slice_reads_only_the_chunks_that_it_touches(cpu):
    """Integers with a fill value are also searched for it, to choose their type."""
    x = (normal((24, 64, 64)) * 99).astype("i4")
    cpu.save("x.h5", x, chunks=(1, 32, 64), compression=1, fletcher32=True)
    with h5py.File(cpu.folder / "x.h5", "a") as file:
        file["data"].attrs["_FillValue"] = np.int32(-9999)
        for month in range(24):
            for row in (0, 32) if month % 12 != 2 else (0,):
                file["data"].id.write_direct_chunk((month, row, 0), b"damaged")
    assert_same_bits(cpu.result("convert", "x.h5[2::12,40:,::-3]")[0], x[2::12, 40:, ::-3])
    assert "x.h5" in cpu.refusal("convert", "x.h5[3]")


def test_a_slice_of_a_huge_array_is_quick(cpu):
    found, _ = cpu.result(
        "convert", "gen:indexsum,shape=10000000x10000000[::4000000,-2:]", timeout=20
    )
    assert_same_bits(found, np.add.outer([0, 4e6, 8e6], [1e7 - 2, 1e7 - 1]))


def test_images_are_stacked_and_more_files_than_can_be_open_are_read(cpu):
    image = pytest.importorskip("PIL.Image")
    frames = (normal((1100, 3, 4, 3)) * 40 + 128).clip(0, 255).astype("u1")
    for number, frame in enumerate(frames):
        image.fromarray(frame).save(cpu.folder / f"frame{number}.png")
    assert_same_bits(cpu.result("convert", "frame*.png", ranks=2)[0], frames)
    assert (
        cpu.result("filter", "frame1?.png[...,0]", "--kernel=sobel")[1]["result"]["axes"] == "zyx"
    )


@in_program(devices=["cpu"])
def test_joined_files_are_not_read_over_and_over(xp):
    from pathlib import Path

    from PIL import Image

    def bytes_read(function, *arguments, **options):
        before = int(Path("/proc/self/io").read_text().split()[1])
        found = function(*arguments, **options)
        return found, int(Path("/proc/self/io").read_text().split()[1]) - before

    frames = (normal((12, 500, 500)) * 40 + 128).clip(0, 255).astype("u1")
    for number, frame in enumerate(frames):
        Image.fromarray(frame).save(f"{number}.png")
        np.save(f"{number}.npy", frame.reshape(50, -1))
    found, count = bytes_read(tessera.reduce, "*.png", op="std", axis=0, memory="1M")
    np.testing.assert_allclose(found, frames.std(0), rtol=1e-14)
    assert count < 12 * frames.nbytes
    found, count = bytes_read(tessera.convert, "*.npy[::20]", memory="1M")
    assert_same_bits(found, frames.reshape(600, -1)[::20])
    assert count < frames.nbytes / 5


def test_a_header_still_names_the_columns_of_a_slice(cpu):
    rows = "".join(f"9,{n},0,0,7,0,0,0,{n + 1}\n" for n in range(6))
    (cpu.folder / "bodies.csv").write_text("age,x,y,z,id,vx,vy,vz,m\n" + rows)
    cpu.run("nbody", "bodies.csv[::2,1:]", "--steps=0", "-o", "out.npy")
    assert np.load(cpu.folder / "out.npy")[:, :2].tolist() == [[1, 0], [3, 2], [5, 4]]


def test_a_file_with_such_a_name_comes_first(cpu):
    cpu.save("a[0]", np.ones(2))
    cpu.save("a", np.zeros((3, 2)))
    cpu.save("*.h5", np.ones(3))
    cpu.save("b.h5", np.zeros(3))
    assert cpu.result("convert", "a[0]")[0].tolist() == [1, 1]
    assert cpu.result("convert", "*.h5")[0].tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    ("operand", "message"),
    [
        ("a1.h5[3]", "no index 3 on axis 0 of the shape 3x4"),
        ("a1.h5[0,0,0]", "the slice is for 3 axes, but the shape is 3x4"),
        ("a1.h5[::0]", "a step cannot be 0"),
        ("a1.h5[1;2]", "cannot read the slice from ';2]' on"),
        ("a1.h5[1.5]", "cannot read the slice from '.5]' on"),
        ("a1.h5[[0,1]]", "cannot read the slice from '[0,1]]' on"),
        ("a1.h5[]", "cannot read the slice"),
        ("a1.h5[...,...]", "only one '...'"),
        ("a1.h5[" + "None," * 7 + "]", "at most 8 axes"),
        ("a1.h5" + "[:]" * 3000, "a1.h5[:]"),
        ("a1.h5:/other[0]", "/other"),
        ("c*.h5[0]", "c*.h5: no file matches"),
        ("a*.h5", "a2.h5 does not go with a1.h5: it is 3x5"),
        ("[ab]1.h5", "it holds /other, and the first holds /data"),
        ("t?.csv", "its header has the columns in another order"),
    ],
    ids=lambda text: text[:20],
)
def test_wrong_slices_and_patterns_are_refused(cpu, operand, message):
    cpu.save("a1.h5", np.ones((3, 4)))
    cpu.save("a2.h5", np.ones((3, 5)))
    cpu.save("b1.h5", np.ones((3, 4)), "other")
    (cpu.folder / "t1.csv").write_text("depth,salt\n1,2\n")
    (cpu.folder / "t2.csv").write_text("salt,depth\n2,1\n")
    assert message in cpu.refusal("convert", operand, "-o", "out.h5", "--quiet")


def test_an_output_never_replaces_a_file_of_the_pattern(cpu):
    for name in "a1.h5", "a2.h5":
        cpu.save(name, np.ones(3))
    assert "is an input" in cpu.refusal("convert", "a*.h5", "-o", "a2.h5", "--force", ranks=2)
