"""The checkpoints of matmul, filter and align, which keep finished tiles and pairs."""

import re
import signal

import numpy as np
import pytest
from scipy import ndimage

import products
from harness import assert_same_bits, normal
from listings import datasets
from sequences import family, fasta

SAVING = "--checkpoint", "state.ckpt"
A, B = "gen:normal,shape=420x90", "gen:normal,shape=90x380,seed=1"
PRODUCT = "matmul", A, B, "--method=modular", "--memory=300K"
READS = "gen:dna,n=150,length=60", "gen:dna,n=150,length=70,seed=1"


def stop(tessera, problem, at, ranks=1, number=signal.SIGUSR1):
    """Signals the last rank at its kernel number `at`. Returns the items that were saved."""
    env = {"FAULT_AT": at, "FAULT_RANK": ranks - 1}
    fault = f"signal={int(number)}"
    done = tessera.run(*problem, *SAVING, ranks=ranks, code=75, fault=fault, env=env)
    return int(re.search(rf"stopped by {number.name} at \w+ (\d+) of", done.stderr)[1])


def saved(tessera):
    return tessera.run_of("state.ckpt")["checkpoint"]["step"]


def work_of(record):
    return record["rate"]["value"] * 1e9 * record["samples"][0]


def content(path):
    """Without the record, or the line of a SAM file that has the command."""
    if path.suffix == ".h5":
        return {name: array.tobytes() for name, array in datasets(path).items()}
    if path.suffix == ".zarr":
        return pytest.importorskip("zarr").open(path)["0"][...].tobytes()
    return re.sub(rb"@PG.*\n", b"", path.read_bytes())


def finish(tessera, problem, name, ranks=1):
    """Resumes, and compares with an unbroken run. Returns the records of both."""
    before = saved(tessera)
    inputs = {n for n in tessera.contents() if not n.startswith((".", name, "state.ckpt"))}
    record = tessera.record(*problem, "-o", name, *SAVING, "--check", ranks=ranks)
    assert record["result"].pop("resumed_from") == before > 0 and record["check"]["passed"]
    assert set(tessera.contents()) == {name, *inputs}
    unbroken = tessera.record(*problem, "-o", f"unbroken-{name}")
    assert content(tessera.folder / name) == content(tessera.folder / f"unbroken-{name}")
    return record, unbroken


def survive(tessera, problem, name, at):
    """Three signals and a kill, on changing ranks."""
    writing = *problem, "-o", name
    items = [0]
    for ranks, number in (3, signal.SIGUSR1), (1, signal.SIGINT), (4, signal.SIGTERM):
        items.append(stop(tessera, writing, at, ranks, number))
        assert items[-1] > items[-2] and not (tessera.folder / name).exists()
    options = {"fault": "signal=9", "env": {"FAULT_AT": 4 * at}, "code": -signal.SIGKILL}
    tessera.run(*writing, *SAVING, "--checkpoint-every=0", **options)
    assert saved(tessera) > items[-1] and not (tessera.folder / name).exists()
    return finish(tessera, problem, name, ranks=2)


@pytest.mark.parametrize("name", ["c.h5", "c.npy", "c.csv", "c.tif"])
def test_a_product_survives_three_signals_and_a_kill(tessera, name):
    record, unbroken = survive(tessera, PRODUCT, name, at=5)
    assert record["result"]["error_bound"] == unbroken["result"]["error_bound"]


X = "gen:normal,shape=90x420,dtype=c64"
UPDATE = "--plus=gen:normal,shape=420x420,seed=1", "--alpha=2", "--dtype=c64"


@pytest.mark.parametrize(
    "problem",
    [(X, X, "--transpose-a", "--conjugate-b", *UPDATE), ("kernel.h5", "kernel.h5", UPDATE[0])],
    ids=["gram", "redone"],
)
def test_every_kind_of_product_survives(tessera, problem):
    tessera.save("kernel.h5", products.operands("Gaussian kernel", 420, 420, 1, "f8")[0])
    survive(tessera, ("matmul", *problem, "--method=modular", "--memory=300K"), "c.npy", at=5)


def test_ranks_that_divide_k_resume(tessera):
    x = tessera.save("x.h5", products.operands("Gaussian kernel", 3000, 60, 1, "f8")[0])
    problem = "matmul", x, x, "--transpose-a", "--method=modular", "--memory=100K"
    stop(tessera, (*problem, "-o", "c.npy"), at=5, ranks=3)
    assert finish(tessera, problem, "c.npy", ranks=2)[0]["result"]["layers"] == 2


def test_a_resumed_gram_matrix_is_symmetric_and_needs_the_same_addend(cpu):
    problem = "matmul", X, X, "--transpose-a", "--conjugate-a", "-o", "c.h5"
    stop(cpu, (*problem, "--memory=200K"), at=3, ranks=2)
    cpu.run(*problem, *SAVING, "--memory=300K", "--check", ranks=3)
    c, _ = cpu.load("c.h5")
    np.testing.assert_array_equal(c, c.conj().T)

    problem = *PRODUCT, "-o", "d.h5", "--plus"
    stop(cpu, (*problem, "gen:normal,shape=420x380"), at=3)
    assert "seed=1" in cpu.refusal(*problem, "gen:normal,shape=420x380,seed=1", *SAVING)
    assert "--beta" in cpu.refusal(*problem, "gen:normal,shape=420x380", "--beta=2", *SAVING)


@pytest.mark.parametrize("transposes", [[], ["--transpose-a", "--transpose-b"]])
@pytest.mark.parametrize("io", ["posix", "mpiio"])
def test_blas_resumes_from_files_even_where_the_rest_would_fit(tessera, transposes, io):
    a, b = np.rint(normal((420, 90), "f4") * 9), np.rint(normal((90, 380), "f4", seed=1) * 9)
    tessera.save("a.h5", a.T if transposes else a), tessera.save("b.h5", b.T if transposes else b)
    problem = "matmul", "a.h5", "b.h5", *transposes, f"--io={io}", "-o", "c.h5"
    done = stop(tessera, (*problem, "--memory=128K"), at=2, ranks=4)
    record = tessera.record(*problem, *SAVING, "--check", ranks=3)
    assert_same_bits(tessera.load("c.h5")[0] + 0, a @ b + 0)
    assert work_of(record) == pytest.approx(2 * 90 * (420 * 380 - done))


def kernel_calls(cpu, problem):
    """How many a run makes, found by the last number at which a fault still strikes."""
    low, high = 0, 256
    while low < high:
        middle = (low + high) // 2
        cpu.run(*problem, fault="rival=struck", env={"FAULT_AT": middle})
        low, high = (middle + 1, high) if (cpu.folder / "struck").exists() else (low, middle)
        (cpu.folder / "struck").unlink(missing_ok=True)
    return low


def test_a_signal_costs_at_most_the_tile_that_it_strikes(cpu):
    problem = "matmul", "gen:normal,shape=200x400", "gen:normal,shape=400x200", "--memory=200K"
    record = cpu.record(*problem)
    rows, columns = record["result"]["tile"]
    tiles = -(-200 // rows) * -(-200 // columns)
    chunks = kernel_calls(cpu, problem) // tiles
    assert chunks > 2
    assert stop(cpu, (*problem, "-o", "c.h5"), at=chunks + 1) == rows * columns


def test_a_run_that_fits_or_ends_soon_leaves_no_checkpoint(cpu):
    cpu.run("matmul", A, B, *SAVING, "-o", "c.h5", fault="signal=10")
    cpu.run(*PRODUCT, *SAVING, "-o", "d.h5", "--checkpoint-every=0")
    cpu.run("align", *READS, *SAVING, "-o", "e.sam", "--checkpoint-every=0", ranks=2)
    assert set(cpu.contents()) == {"c.h5", "d.h5", "e.sam"}


@pytest.mark.parametrize("name", ["c.h5", "c.csv"])
def test_a_kill_while_the_output_is_completed_loses_nothing(cpu, name):
    """The last save is complete, and the output has been synced or encoded, but not published."""
    cpu.run(*PRODUCT, *SAVING, "-o", name, "--checkpoint-every=0", fault="unpublished", code=-9)
    assert saved(cpu) == 420 * 380
    assert work_of(finish(cpu, PRODUCT, name)[0]) == 0


@pytest.mark.parametrize(
    "operands, options, name, at",
    [
        (READS, [], "hits.h5", 300),
        (READS, ["--free-end-gaps"], "hits.sam", 300),
        (READS[:1], [], "hits.paf", 150),
        (READS, ["--score-only"], "hits.h5", 2),
        (["gen:dna,n=300,length=60"], [], "hits.npy", 2),
        ([r.replace("150", "9000") for r in READS], ["--pairs=zip"], "hits.csv", 150),
        (READS, ["--local", "--strands=both", "--top=3"], "hits.h5", 2),
    ],
)
def test_many_pairs_survive_three_signals_and_a_kill(tessera, operands, options, name, at):
    record, unbroken = survive(tessera, ("align", *operands, *options, "--memory=300K"), name, at)
    assert record["result"] == unbroken["result"] and work_of(record) < 0.99 * work_of(unbroken)


def test_a_search_goes_on_if_its_hits_cannot_be_saved(cpu):
    problem = "align", *READS, "--top=2", "--memory=300K", "-o", "hits.paf"
    stop(cpu, problem, 1)
    (kept,) = cpu.folder.glob("hits.paf.unfinished-*-hits-1")
    kept.with_name(kept.name[:-1] + "2").mkdir()
    assert (
        "previous checkpoint is intact" in cpu.run(*problem, *SAVING, "--checkpoint-every=0").stderr
    )
    cpu.run(*problem[:-1], "unbroken.paf")
    assert content(cpu.folder / "hits.paf") == content(cpu.folder / "unbroken.paf")


def test_a_search_also_resumes_while_it_aligns_its_hits(tessera):
    problem = "align", *READS, "--local", "--gap-open=3", "--top=9", "--memory=300K"
    writing = *problem, "-o", "hits.m8"
    items = [stop(tessera, writing, 300, ranks=2), stop(tessera, writing, 100)]
    assert 150 * 150 < items[0] < items[1] < 150 * 159
    assert "--top is 9 and not 8" in tessera.refusal(
        *(w.replace("top=9", "top=8") for w in writing), *SAVING
    )
    (kept,) = tessera.folder.glob("hits.m8.unfinished-*-hits-*")
    flip_a_bit(kept, 0)
    assert "has changed since" in tessera.refusal(*writing, *SAVING)
    flip_a_bit(kept, 0)
    finish(tessera, problem, "hits.m8", ranks=3)


@pytest.mark.parametrize("name", ["hits.paf", "hits.npy"])
def test_pairs_that_all_ranks_align_together_are_kept_too(tessera, name):
    lengths = [4000, 30, 4000, 0, 4000, *[40] * 14, 4000]
    problem = "align", fasta(tessera, "set.fa", family(0, lengths))
    # A run's first pair is finished, and a later one is given up.
    for ranks, at, pairs in (2, 0, 1), (3, 2, 3):
        env = {"FAULT_AT": at, "FAULT_RANK": 1, "FAULT_ON": "joint"}
        tessera.run(*problem, *SAVING, "-o", name, ranks=ranks, fault="signal=10", env=env, code=75)
        assert saved(tessera) == pairs
    finish(tessera, problem, name)


def flip_a_bit(path, at):
    data = bytearray(path.read_bytes())
    data[at] ^= 1
    path.write_bytes(data)


def test_saved_tiles_of_other_operands_or_damaged_ones_are_refused(cpu):
    a, b = normal((420, 90)), normal((90, 380), seed=1)
    problem = ["matmul", "a.npy", "b.npy", "--memory=300K", "-o", "c.npy"]
    np.save(cpu.folder / "a.npy", a), np.save(cpu.folder / "b.npy", b)
    stop(cpu, problem, at=0)
    (kept,) = cpu.folder.glob("c.npy.unfinished-*")
    for path, at, cause in [
        (cpu.folder / "a.npy", 128, "a.npy have changed since the checkpoint"),
        (cpu.folder / "b.npy", 128, "b.npy have changed since the checkpoint"),
        (kept, -420 * 380 * 8, "has changed since it was written"),
    ]:
        flip_a_bit(path, at)
        assert cause in cpu.refusal(*problem, *SAVING)
        flip_a_bit(path, at)
    for changed, cause in [
        ([*problem, "--method=modular"], "--method"),
        ([*problem, "--dtype=f32"], "--dtype"),
        ([*problem[:-1], "c.h5"], "extension"),
        ([*problem[:-1], "d.npy"], "give the same -o"),
    ]:
        assert cause in cpu.refusal(*changed, *SAVING)

    # No finished tile has used the last row, and operands may move or change their format.
    a[-1] = 1
    problem[1] = cpu.save("moved.h5", a)
    cpu.run(*problem, *SAVING)
    np.testing.assert_allclose(np.load(cpu.folder / "c.npy"), a @ b, rtol=0, atol=1e-12)


@pytest.mark.parametrize(
    "name, at", [("hits.sam", 40), ("hits.npy", 8 - 180000), ("hits.npy", 1200 - 180000)]
)
def test_saved_pairs_of_another_problem_or_damaged_ones_are_refused(cpu, name, at):
    """The bytes are in a CIGAR, in the first score, and in its copy below the diagonal."""
    options = "--memory=300K", "-o", name
    stop(cpu, ("align", READS[0], *options), at=0)
    for changed, cause in [
        ([READS[0] + ",seed=2"], "queries' digest"),
        ([READS[0], "--match=2"], "scores' digest"),
        ([READS[0], "--gap-open=3"], "--gap-open is 1.0 and not 3.0"),
    ]:
        assert cause in cpu.refusal("align", *changed, *options, *SAVING)
    (kept,) = cpu.folder.glob(f"{name}.unfinished-*")
    flip_a_bit(kept, at)
    assert "has changed since" in cpu.refusal("align", READS[0], *options, *SAVING)


VOLUME = "gen:uniform,shape=240x90x80,dtype=u16,high=999", "--axes=zyx"
PHOTO = "gen:uniform,shape=2500x900x3,dtype=u8,high=255"


@pytest.mark.parametrize(
    "problem, name",
    [
        ((*VOLUME, "--kernel=gaussian:1", "--kernel=median:3"), "v.h5"),
        ((*VOLUME, "--kernel=laplacian", "--border=wrap"), "v.tif"),
        ((*VOLUME, "--kernel=max:3"), "v.ome.zarr"),
        ((PHOTO, "--kernel=sharpen"), "p.png"),
    ],
)
def test_a_filter_survives_three_signals_and_a_kill(tessera, problem, name):
    record, unbroken = survive(tessera, ("filter", *problem, "--memory=300K"), name, at=3)
    assert work_of(record) < work_of(unbroken)
    assert record["result"]["clipped"] == pytest.approx(unbroken["result"]["clipped"], abs=0.01)


def test_canny_resumes_in_its_second_pass(tessera):
    problem = "filter", PHOTO, "--gray", "--kernel=canny:1:20:60", "--kernel=max:2", "--memory=400K"
    assert stop(tessera, (*problem, "-o", "e.npy"), at=0, ranks=2) < 2500 * 900
    finish(tessera, problem, "e.npy", ranks=3)


def test_saved_tiles_of_another_image_or_filter_are_refused(cpu):
    image = normal((70, 90, 80), "f4")
    np.save(cpu.folder / "a.npy", image)
    problem = ["filter", "a.npy", "--axes=zyx", "--memory=300K", "-o", "b.npy", "--kernel=box:3"]
    stop(cpu, problem, at=0)
    (kept,) = cpu.folder.glob("b.npy.unfinished-*")
    for path, cause in [
        (cpu.folder / "a.npy", "a.npy have changed since the checkpoint"),
        (kept, "has changed since it was written"),
    ]:
        flip_a_bit(path, -image.nbytes)
        assert cause in cpu.refusal(*problem, *SAVING)
        flip_a_bit(path, -image.nbytes)
    for option, cause in [
        ("--kernel=box:1", "kernels' digest"),
        ("--border=wrap", "--border"),
        ("--abs", "--abs"),
        ("--dtype=f64", "--dtype"),
    ]:
        assert cause in cpu.refusal(*problem, option, *SAVING)

    # No finished tile has read the last voxel, and the image may move or change its format.
    image[-1, -1, -1] = 9
    problem[1] = cpu.save("moved.h5", image, chunks=(8, 16, 16))
    cpu.run(*problem, *SAVING)
    expected = ndimage.uniform_filter(image.astype("f8"), 3, mode="nearest")
    np.testing.assert_allclose(np.load(cpu.folder / "b.npy"), expected, rtol=0, atol=1e-5)


def test_a_picture_does_not_resume_without_its_alpha(cpu):
    image = np.random.default_rng(0).integers(0, 255, (400, 300, 4), "u1")
    pytest.importorskip("PIL.Image").fromarray(image).save(cpu.folder / "a.png")
    options = "--kernel=box:3", "--memory=300K", "-o", "b.npy"
    stop(cpu, ("filter", "a.png", *options), at=0)
    assert "alpha" in cpu.refusal("filter", cpu.save("a.h5", image), *options, *SAVING)


def test_a_checkpoint_needs_an_output(cpu):
    for problem in PRODUCT, ("align", *READS), ("filter", PHOTO, "--kernel=sobel"):
        assert "give -o FILE" in cpu.refusal(*problem, *SAVING)


def test_the_checkpoint_lists_boxes(cpu):
    done = stop(cpu, (*PRODUCT, "-o", "c.h5"), at=30, ranks=4)
    boxes = cpu.run_of("state.ckpt")["checkpoint"]["notes"]["finished"]
    assert sum(rows * columns for _, rows, _, columns in boxes) == done
