"""Random images, volumes and chains of kernels, through the library."""

import numpy as np

import tessera
from callers import host, in_program, split
from harness import assert_same_bits


@in_program()
def test_linear_kernels_agree_with_scipy(xp):
    from filters import LINEAR, Case, assert_right

    for seed in range(220):
        case = Case(seed, LINEAR if seed % 4 else [*LINEAR, "median", "max"])
        found = host(
            tessera.filter(xp.asarray(case.image), case.kernels, **case.options, check=True)
        )
        expected = case.expected()
        assert_right(found, expected, max(abs(expected).max(), float(abs(case.image).max())))


@in_program()
def test_ranks_equal_scipys(xp):
    from filters import Case

    for seed in range(220):
        case = Case(seed, ["median", "median", "min", "max"], 10_000)
        found = host(
            tessera.filter(xp.asarray(case.image), case.kernels, **case.options, check=True)
        )
        assert found.dtype == case.image.dtype
        np.testing.assert_array_equal(found, case.expected(), str(case))


@in_program()
def test_canny_agrees_with_scikit_image(xp):
    from filters import canny_case

    edges = 0
    for seed in range(60):
        case = canny_case(seed)
        found = host(
            tessera.filter(xp.asarray(case.image), case.kernels, **case.options, check=True)
        )
        assert found.dtype == "u1"
        np.testing.assert_array_equal(found, case.expected(), str(case))
        edges += found.any()
    assert edges > 20


@in_program()
def test_a_small_memory_gives_the_same_bytes(xp):
    from filters import LINEAR, Case, canny_case

    streamed = 0
    for seed in range(1000, 1120):
        case = (
            Case(seed, [*LINEAR, "median", "median", "min"], 200_000)
            if seed % 4
            else canny_case(seed)
        )
        whole = host(tessera.filter(xp.asarray(case.image), case.kernels, **case.options))
        for memory in (64 << 10) * 3 ** np.arange(9):
            try:
                found = tessera.filter(
                    case.image, case.kernels, **case.options, memory=int(memory * 4)
                )
                break
            except tessera.Error as error:
                assert "give a larger --memory" in str(error)
        assert found.tobytes() == whole.tobytes(), str(case)
        streamed += tessera.record()["streamed"]
    assert streamed > 60


@in_program(ranks=7)
def test_any_ranks_give_the_same_bytes(xp, comm):
    from filters import LINEAR, Case, canny_case

    for ranks in range(2, 8):
        group = comm.Split(comm.rank < ranks)
        with tessera.Context(group) as ts, tessera.Context(group, memory="2M") as small:
            for seed in range(100 * ranks, 100 * ranks + 12) if comm.rank < ranks else ():
                case = Case(seed, [*LINEAR, "median", "max"]) if seed % 3 else canny_case(seed)
                alone = host(tessera.filter(xp.asarray(case.image), case.kernels, **case.options))
                cuts = [[case.image.shape[0] // 2]] + [[]] * (case.image.ndim - 1)
                for context in (ts, small)[: 1 + seed % 2]:
                    image = split(context, group, xp, case.image, cuts)
                    try:
                        found = context.filter(
                            image, case.kernels, **case.options, check=seed % 4 == 0
                        )
                    except tessera.Error as error:
                        assert context is small and "give a larger --memory" in str(error)
                        continue
                    assert_same_bits(found.gather(), alone)
