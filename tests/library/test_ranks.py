"""Arrays that are spread over ranks, through mpi4py."""

import numpy as np
import pytest

import tessera
from callers import host, in_program, split
from harness import assert_same_bits, normal


@in_program(ranks=4)
def test_a_chain_of_operations_touches_no_file(xp, comm):
    import os

    a, b, c = normal((130, 70), seed=1), normal((70, 90), seed=2), normal((130, 90), seed=3)
    before = os.stat(".").st_mtime_ns
    with tessera.Context(comm) as ts:
        product = ts.matmul(
            split(ts, comm, xp, a, [[11, 12, 100], []]), split(ts, comm, xp, b, [[30], [51]])
        )
        top = ts.reduce(ts.add(product, split(ts, comm, xp, c, [[], [1, 7]])), op="max", axis=0)
        np.testing.assert_allclose(top.gather(), (a @ b + c).max(axis=0), atol=1e-12)
    assert type(product.local) is xp.ndarray and product.shape == (130, 90)
    box = tuple(slice(at, at + n) for at, n in zip(product.start, product.local.shape, strict=True))
    np.testing.assert_allclose(host(product.local), (a @ b)[box], atol=1e-12)
    assert comm.allreduce(product.local.size) == 130 * 90
    assert os.stat(".").st_mtime_ns == before


@in_program(ranks=4)
def test_every_operation_gives_the_bits_of_one_rank(xp, comm):
    a, stack = normal((67, 53), seed=1), normal((9, 40, 31), "f4")
    image = (normal((61, 77, 3)) * 30 + 128).astype("u1")
    bodies = tessera.convert("gen:plummer,n=300")
    cases = [
        ("matmul", [a, a[::-1]], {"transpose_a": True, "method": "modular"}),
        ("matmul", [a.T * 1j, a], {"plus": a[:53], "beta": 2, "method": "modular"}),
        ("solve", [a, a[:, :3] ** 2], {"block": 8}),
        ("solve", [a[:53], a[0]], {"block": 8}),
        ("matvec", [a, a[0]], {}),
        ("matvec", [a, a[:, 0]], {"transpose": True}),
        ("axpy", [stack, stack.astype("f8")], {"alpha": 0.3}),
        ("convert", [image], {"dtype": "f32"}),
        ("reduce", [stack], {"op": "sum"}),
        ("reduce", [normal((3000, 7))], {"op": "mean", "axis": 0, "skip_nan": True}),
        ("reduce", [stack], {"op": "min", "axis": 1}),
        ("filter", [image, np.arange(12.0).reshape(3, 4)], {"border": "wrap"}),
        ("filter", [a], {"kernel": ["gaussian:2", "sobel"], "border": "mirror"}),
        ("laplace", [a], {}),
        ("laplace", [a], {"spacing": (1, 2), "source": abs(a), "top": "flux:1"}),
        ("nbody", [bodies], {"dt": 0.01, "steps": 3, "softening": 0.1}),
        ("spiral", [], {"shape": (50, 70)}),
        ("pi", [], {"intervals": 100_000}),
    ]
    for settings in {}, {"memory": "400K", "transport": "staged"}:
        with tessera.Context(comm, **settings) as ts:
            for name, operands, options in cases:
                expected = getattr(tessera, name)(*operands, **options)
                cuts = [([1, 2], [], []), ([], [2, 3], [])][len(settings) > 0]
                spread = [split(ts, comm, xp, whole, cuts[: whole.ndim]) for whole in operands]
                found = getattr(ts, name)(*spread, **options, check=True)
                assert_same_bits(found.gather(), expected)
                assert ts.record()["check"]["passed"]
                if expected.ndim == 0:
                    assert host(found.local) == expected
                    continue
                output = split(
                    ts, comm, xp, np.zeros_like(expected), [[3], [2], []][: expected.ndim]
                )
                getattr(ts, name)(*spread, **options, output=output)
                assert_same_bits(output.gather(), expected)


@in_program(ranks=4)
def test_a_gram_matrix_is_hermitian_in_any_memory(xp, comm):
    for shape, layers in ((90, 300), 1), ((4000, 20), 4):
        x = normal(shape, "c16")
        for settings in {}, {"memory": "200K"}:
            with tessera.Context(comm, **settings) as ts:
                for kind in xp, np:
                    spread = split(ts, comm, kind, x, [[11, 12, 70], []])
                    found = ts.matmul(
                        spread, spread, transpose_a=True, conjugate_a=True, check=True
                    )
                    record, whole = ts.record(), host(found.gather())
                    assert (record["result"]["gram"], record["result"]["layers"]) == (True, layers)
                    assert record["streamed"] == bool(settings)
                    np.testing.assert_allclose(whole, x.conj().T @ x, rtol=0, atol=1e-10)
                    np.testing.assert_array_equal(whole, whole.conj().T)


@in_program(ranks=4)
def test_alpha_and_beta_of_a_streamed_gram_matrix(xp, comm):
    x, c = (normal((90, 300), "c16") * 4).round(), normal((300, 300), "c16", seed=1)
    options = {"transpose_a": True, "conjugate_a": True, "alpha": 2 - 1j, "check": True}
    with tessera.Context(comm, memory="400K") as ts:
        for kind in xp, np:
            spread, plus = (split(ts, comm, kind, whole, [[11], [70]]) for whole in (x, c))
            found = ts.matmul(spread, spread, **options, like=np.zeros(0))
            assert ts.record()["streamed"] and ts.record()["result"]["gram"]
            np.testing.assert_array_equal(host(found.gather()), (2 - 1j) * (x.conj().T @ x))
            ts.matmul(spread, spread, **options, plus=plus, output="c.h5", force=True)
            for found in ts.open("c.h5"), ts.matmul(spread, spread, **options, plus=plus):
                np.testing.assert_array_equal(host(found.gather()), (2 - 1j) * (x.conj().T @ x) + c)

        y = xp.asarray(normal((90, 300)))
        ridge = host(ts.matmul(y.T, y, plus=xp.eye(300), method="blas").gather())
        assert ts.record()["streamed"] and ts.record()["result"]["gram"]
        np.testing.assert_array_equal(ridge, ridge.T)


@in_program(ranks=3)
def test_files_sequences_and_arrays_that_every_rank_has(xp, comm):
    import h5py

    a = normal((50, 20))
    reads = ["ACGTTGCA" * 9, "ACGTGCA" * 9, "TTGCA", "", "GGGT" * 20]
    with tessera.Context(comm) as ts:
        ts.scale(xp.asarray(a), by=2).save("a.h5")
        with h5py.File("a.h5") as file:
            assert_same_bits(file["data"][()], 2 * a)
        assert_same_bits(ts.add(ts.open("a.h5"), a).gather(), 2 * a + a)
        assert_same_bits(ts.open("a.h5").gather(), 2 * a)
        found, expected = ts.align(reads), tessera.align(reads)
        assert_same_bits(found.scores.gather(), expected.scores)
        assert dict(comm.allreduce(list(found.cigars.items()))) == expected.cigars
        assert ts.info()["ranks"] == 3


@in_program(ranks=3)
def test_a_mistake_on_one_rank_is_an_error_on_all(xp, comm):
    rank, rows = comm.rank, xp.ones((2, 5))
    with tessera.Context(comm, memory="1M") as ts:
        good = ts.array(rows, (6, 5), (2 * rank, 0))
        for call, cause in [
            (lambda: ts.array(rows, (6, 5), (min(2 * rank, 3), 0)), "ranks 1 and 2 overlap"),
            (lambda: ts.array(rows, (7, 5), (2 * rank, 0)), "5 of its elements are missing"),
            (lambda: ts.array(rows, (5, 5), (2 * rank, 0)), "rank 2 .* within the shape 5x5"),
            (lambda: ts.array(rows, (6 + rank, 5), (2 * rank, 0)), "on rank 0"),
            (lambda: ts.array(rows.astype("f4") if rank else rows, (6, 5), (2 * rank, 0)), "f32"),
            (lambda: ts.array(rows[0] if rank else rows, (6, 5), (2 * rank,)), "has 1 axes"),
            (lambda: ts.matmul(good, good), "the shapes do not fit"),
            (lambda: ts.laplace(shape=(2000, 2000)), "larger --memory"),
            (lambda: ts.align(["AC" * (1 + rank), "A"]), "not the same on every rank"),
            (lambda: np.asarray(good), "gather"),
        ]:
            with pytest.raises(tessera.Error, match=cause):
                call()
            assert ts.reduce(good, op="sum").gather() == 30


@in_program(ranks=4)
def test_two_halves_work_at_once_beside_the_callers_messages(xp, comm):
    half, a = comm.Split(comm.rank % 2), normal((200, 200))
    pending = half.irecv()  # of any source and tag, so it would catch a message of Tessera's
    with tessera.Context(half) as ts:
        for _ in range(3):
            if comm.rank % 2:
                found = ts.matmul(xp.asarray(a), xp.asarray(a))
                np.testing.assert_allclose(found.gather(), a @ a, atol=1e-11)
            else:
                assert_same_bits(ts.laplace(xp.asarray(a)).gather(), tessera.laplace(a))
    half.send("mine", 1 - half.rank)
    assert pending.wait() == "mine"


@in_program(ranks=2)
def test_an_interrupt_on_one_rank_stops_all(xp, comm):
    import os
    import signal
    import threading

    with tessera.Context(comm) as ts:
        ts.info()  # opens the device
        for call in [
            lambda: ts.laplace(shape=(900, 900), left=1, method="jacobi", tol=0),
            lambda: ts.reduce("gen:normal,shape=20000x20000", op="sum", repeat=1e6),
            lambda: ts.nbody("gen:plummer,n=2000", dt=1e-9, steps=1e12),
            lambda: ts.matmul(*["gen:normal,shape=900x900"] * 2, repeat=1e6),
            lambda: ts.align(*["gen:dna,length=20000"] * 2, repeat=1e6),
        ]:
            if comm.rank == 1:
                threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
            with pytest.raises(KeyboardInterrupt if comm.rank == 1 else tessera.Error):
                call()
            assert ts.reduce(xp.ones(5), op="sum").gather() == 5
