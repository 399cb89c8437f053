"""The plain Python functions, on one rank and without MPI."""

import numpy as np
import pytest

import tessera
from callers import host, in_program, resident_bytes
from harness import assert_same_bits, normal


@in_program()
def test_results_are_numpys_and_of_the_operands_kind(xp):
    from scipy import ndimage

    a, b, x = normal((70, 50), seed=1), normal((50, 60), seed=2), normal(50, seed=3)
    image = (normal((40, 90)) * 30 + 128).astype("u1")
    weights = np.array([[1.0, 2, 0], [0, -3, 1]])
    da, db, dx, dimage = map(xp.asarray, (a, b, x, image))
    for found, expected in [
        (tessera.matmul(da, db), a @ b),
        (tessera.matmul(db, da, transpose_a=True, transpose_b=True, check=True), (a @ b).T),
        (tessera.matmul(da, db, method="modular"), a @ b),
        (tessera.matmul(da, b), a @ b),
        (tessera.matvec(da, dx, check=True), a @ x),
        (
            tessera.solve(da.T @ da + xp.eye(len(x)), dx, check=True),
            np.linalg.solve(a.T @ a + np.eye(len(x)), x),
        ),
        (tessera.add(da, da, check=True), a + a),
        (tessera.scale(da, by=3), 3 * a),
        (tessera.axpy(da, da, alpha=-2), -a),
        (tessera.reduce(da, op="max", axis=0), a.max(axis=0)),
        (tessera.reduce(da, op="mean", axis=-1, check=True), a.mean(axis=1)),
        (tessera.reduce(dimage, op="sum", axis=0), image.sum(axis=0, dtype="i8")),
        (tessera.convert(da, dtype=np.float32), a.astype("f4")),
        (
            tessera.filter(dimage, kernel=xp.asarray(weights), border="wrap", check=True),
            ndimage.convolve(image.astype("f4"), weights, mode="wrap"),
        ),
    ]:
        assert type(found) is xp.ndarray and found.dtype == expected.dtype
        np.testing.assert_allclose(host(found), expected, rtol=0, atol=1e-12)
    assert float(tessera.reduce(da, op="min")) == a.min()
    assert tessera.pi(1e6) == pytest.approx(np.pi, abs=1e-12)
    assert tessera.info()["ranks"] == 1


@in_program()
def test_complex_arrays_gram_matrices_and_updates(xp):
    x, c = normal((70, 50), "c16"), normal((50, 50), "c16", seed=1)
    dx, dc = xp.array(x), xp.array(c)
    for a, b, options, expected in [
        (dx.T, dx, {}, x.T @ x),
        (dx, dx.T, {"conjugate_b": True}, x @ x.conj().T),
        (dx.T, dx.T, {"transpose_b": True, "conjugate_b": True}, x.T @ x.conj()),
        (dx[::2].real.T, dx[::2].real, {}, x[::2].real.T @ x[::2].real),
    ]:
        for method in "blas", "modular":
            found = host(tessera.matmul(a, b, **options, method=method, check=True))
            assert tessera.record()["result"]["gram"]
            np.testing.assert_allclose(found, expected, rtol=0, atol=1e-12)
            np.testing.assert_array_equal(found, found.conj().T if options else found.T)
    assert_same_bits(host(dx), x)
    counts = (dx.real * 9).astype("i2")  # is copied to a wider type
    for a, b in (counts.T, counts), (counts, counts.T):
        found = host(tessera.matmul(a, b))
        assert tessera.record()["result"]["gram"]
        np.testing.assert_array_equal(found, host(a).astype("f8") @ host(b))
    tessera.matmul(dx[:50].T, dx[1:51])
    assert not tessera.record()["result"]["gram"]

    assert tessera.matmul(dx.T, dx, alpha=2j, plus=dc, beta=-1, output=dc, check=True) is dc
    np.testing.assert_allclose(host(dc), 2j * (x.T @ x) - c, rtol=0, atol=1e-12)
    assert_same_bits(host(tessera.scale(dx.real, by=1j)).imag, x.real)
    assert complex(tessera.reduce(dx[:, ::-2], op="sum")) == pytest.approx(x[:, ::-2].sum())


@in_program()
def test_any_strides_and_types(xp):
    whole = xp.asarray((normal((40, 50, 70)) * 40).round())
    views = [
        whole[::2, 3:, ::-3],
        whole.transpose(2, 0, 1),
        whole[5].T,
        whole[:, 7, 1:],
        whole.ravel()[1:],
        whole[3:3],
        xp.broadcast_to(whole[0, 0], (3, 70)),
        xp.broadcast_to(whole[0, 0, 0], (2, 2)),
        whole[1, 2, 3, ...],
    ]
    for view in views:
        assert_same_bits(host(tessera.scale(view, by=2)), 2 * host(view))
        assert_same_bits(host(tessera.convert(view, dtype="i32")), host(view).astype("i4"))
        assert float(tessera.reduce(view, op="sum")) == host(view).sum()
    for dtype in "?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4":
        values = abs(whole[0]).astype(dtype)
        assert_same_bits(host(tessera.convert(values, dtype="f64")), host(values).astype("f8"))
    holes = xp.asarray([[1, np.nan], [3, 4]])
    assert float(tessera.reduce(holes, op="mean", skip_nan=True)) == 8 / 3
    assert tessera.record()["result"]["skipped"] == 1


@in_program()
def test_an_output_may_be_strided_or_an_operand(xp):
    a, b = normal((90, 90), seed=1), normal((90, 90), seed=2)
    room = xp.zeros((90, 200))
    assert tessera.matmul(xp.asarray(a), xp.asarray(b), output=room[::-1, 10:190:2]) is not None
    np.testing.assert_allclose(host(room)[::-1, 10:190:2], a @ b, atol=1e-12)
    assert not host(room)[:, 11::2].any()
    same = xp.array(a)
    tessera.matmul(same, xp.asarray(b), output=same, check=True)
    np.testing.assert_allclose(host(same), a @ b, atol=1e-12)
    same = xp.array(a)
    tessera.add(same, same.T, output=same, memory="64K")
    assert_same_bits(host(same), a + a.T)


@in_program()
def test_bad_input_is_an_error_and_the_next_call_works(xp):
    a, fixed = xp.ones((3, 4)), np.ones((3, 4))
    fixed.flags.writeable = False
    for call, cause in [
        (lambda: tessera.matmul(a, a), "A is 3x4 and B is 3x4"),
        (lambda: tessera.matmul(a, a.T, method="fast"), "not one of auto, blas, modular"),
        (lambda: tessera.add(a, a, output=xp.ones((4, 3))), "the array for it is 4x3"),
        (lambda: tessera.add(a, a, output=fixed), "writable"),
        (lambda: tessera.add(a, a, checkpoint="x"), "takes no --checkpoint"),
        (lambda: tessera.scale(a.astype("c16"), by=1, dtype="f64"), "imaginary parts"),
        (lambda: tessera.scale(xp.asarray([2**53 + 1]), by=1), "beyond 2"),
        (lambda: tessera.scale(xp.asarray([1e300]), by=1, dtype="f32"), "cannot hold"),
        (lambda: tessera.scale(np.ma.masked_less([1.0, 2], 2), by=1), "masked"),
        (lambda: tessera.scale(np.ones((1,) * 9), by=1), "axes"),
        (lambda: tessera.scale("absent.h5", by=1), "absent.h5"),
        (lambda: tessera.laplace(shape=(900, 900), memory="1M"), "larger --memory"),
        (lambda: tessera.laplace(shape=(9, 9), spacing=-1), "--spacing"),
        (lambda: tessera.laplace(shape=(9, 9), spacing=(1, 0)), "one for each axis"),
        (lambda: tessera.laplace(shape=(9, 9), left="insulated"), "flux:Q"),
        (lambda: tessera.laplace(xp.full((5, 5), np.nan)), "row 0, column 0"),
        (lambda: tessera.nbody(xp.ones((2, 7)), steps=2**70), "below 2"),
        (lambda: tessera.convert("gen:normal,shape=9000000x9000000"), "of memory in all"),
        (lambda: tessera.filter(a, kernel=[]), "needs a --kernel"),
        (lambda: tessera.align(["AC-T"], ["ACT"]), "position 3"),
    ]:
        with pytest.raises(tessera.Error, match=cause):
            call()
        assert float(tessera.reduce(a, op="sum")) == 12
    with pytest.raises(TypeError, match="chek"):
        tessera.add(a, a, chek=True)
    with pytest.raises(tessera.CheckFailed) as missed:
        tessera.laplace(shape=(99, 99), left=1, method="jacobi", tol=1e-9, max_iter=5, like=a)
    assert missed.value.result.shape == (99, 99) and missed.value.status == 3
    with pytest.warns(tessera.TesseraWarning, match="nearest value"):
        assert host(tessera.convert(xp.asarray([300.0]), dtype="u8")) == 255


@in_program()
def test_solvers_and_sequences(xp):
    rows, columns = np.mgrid[:33, :40].astype(float)
    exact = rows**2 - 3 * columns**2  # its Laplacian is -4, also on the grid
    grid = exact.copy()
    grid[1:-1, 1:-1] = 0
    u = tessera.laplace(xp.asarray(grid), source=xp.full(grid.shape, 4.0), tol=1e-13, check=True)
    np.testing.assert_allclose(host(u), exact, atol=1e-7)
    assert len(tessera.history()["residual"]) == tessera.record()["result"]["iterations"] + 1

    layers = xp.asarray(np.broadcast_to([1.0, 1, 3, 3, 3], (4, 6, 5)).copy())
    walls = {"front": "periodic", "back": "periodic", "top": "flux:0", "bottom": "flux:0"}
    u = tessera.laplace(coefficient=layers, left="flux:3", spacing=(1, 2, 0.5), check=True, **walls)
    np.testing.assert_allclose(host(u)[2, 0], [3.5, 2, 1, 0.5, 0], atol=1e-5)
    assert abs(tessera.record()["result"]["flux"]["right"] + 3 * 4 * 10) < 1e-3

    pair = xp.asarray([[0.5, 0.5, 0, 0, 0, 0.5, 0], [0.5, -0.5, 0, 0, 0, -0.5, 0]])
    half_orbit = tessera.nbody(pair, dt=1e-3, until=np.pi, check=True)
    np.testing.assert_allclose(host(half_orbit), host(pair)[::-1], atol=1e-5)
    np.testing.assert_allclose(tessera.history()["angular_momentum"][:, 2], 0.25)
    tree = {"gravity": "tree", "softening": {1: 0.75}, "external": "plummer,mass=2,a=0"}
    tessera.nbody(pair, steps=0, accuracy=1e-6, check=True, **tree)
    np.testing.assert_allclose(tessera.history()["potential_energy"], -0.25 / 1.25 - 2 / 0.5)

    found = tessera.align(["ACGT", "aggt"], ["ACT"], check=True)
    assert found.scores.tolist() == [[2], [0]] and found.cigars[0, 0] == "2=1I1="
    found = tessera.align(["TTGGGCATT"], ["AAAA", "CTGCCCC"], local=True, strands="both", top=3)
    assert found.targets.tolist() == [[1, 0, -1]] and found.cigars[0, 1] == "5="
    assert found.parts[0, 1] == (slice(2, 7), slice(1, 6), -1)
    np.testing.assert_array_equal(found.scores, [[5, 2, np.nan]])
    within = tessera.align(["AC", "AC", "GG"], score_only=True)
    np.testing.assert_array_equal(
        within.scores, [[np.nan, 2, -2], [2, np.nan, -2], [-2, -2, np.nan]]
    )


@in_program()
def test_files_as_operands_and_results(xp):
    import json
    import os

    import h5py

    a = normal((300, 40))
    assert tessera.scale(xp.asarray(a), by=2, output="a.h5") is None
    with h5py.File("a.h5") as file:
        assert_same_bits(file["data"][()], 2 * a)
        assert json.loads(file["run"][()])["command"] == "scale"
    assert_same_bits(host(tessera.add("a.h5", xp.asarray(a))), 2 * a + a)
    with pytest.raises(tessera.Error, match="--force"):
        tessera.convert(a, output="a.h5")
    with pytest.raises(tessera.Error, match="is an input"):
        tessera.convert("a.h5", output="./a.h5", force=True)

    # A failure in mid-flight leaves the process, the context and the folder as they were.
    np.save("b.npy", normal((300, 400)))
    with tessera.Context() as ts:
        b = ts.open("b.npy")
        os.truncate("b.npy", 5000)
        with pytest.raises(tessera.Error, match=r"b\.npy"):
            ts.convert(b, output="c.h5")
        assert ts.reduce(a, op="max").gather() == a.max()
    assert sorted(os.listdir()) == [".program.py", "a.h5", "b.npy"]
    with pytest.raises(tessera.Error, match="closed"):
        b.gather()


@in_program()
def test_ctrl_c_ends_a_long_call(xp):
    import os
    import signal
    import threading

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it

    def interrupt(call, after):
        threading.Timer(after, os.kill, (os.getpid(), signal.SIGINT)).start()
        with pytest.raises(KeyboardInterrupt):
            call()
        assert float(tessera.reduce(xp.ones(5), op="sum")) == 5

    tessera.info()  # opens the device
    for call in [
        lambda: tessera.pi(1e14),
        lambda: tessera.laplace(shape=(2000, 2000), left=1, method="jacobi", tol=0),
        lambda: tessera.nbody("gen:plummer,n=2000", dt=1e-9, steps=1e12, output="a.h5"),
        lambda: tessera.reduce("gen:normal,shape=10000000x10000000", op="sum"),
        lambda: tessera.matmul(*["gen:normal,shape=900x900"] * 2, repeat=1e6),
        lambda: tessera.align("gen:dna,n=9000,length=3000", score_only=True, repeat=1e6),
        lambda: tessera.align(*["gen:dna,n=99,length=300"] * 2, repeat=1e6, check=True),
    ]:
        interrupt(call, 0.3)
    assert os.listdir() == [".program.py"]

    # On a busy machine the signal may come before there is a state to save.
    saving = {"shape": (999, 999), "left": 1, "method": "jacobi", "tol": 0, "checkpoint": "u"}
    for seconds in 0.3, 3, 30:
        if not os.path.exists("u"):
            interrupt(lambda: tessera.laplace(**saving), seconds)
    assert sorted(os.listdir()) == [".program.py", "u"]


@in_program()
def test_ten_thousand_calls_leave_memory_flat(xp):
    import os

    from harness import is_sanitized

    a = xp.asarray(normal((64, 64)))

    def held_after(rounds):
        for _ in range(rounds):
            c = tessera.matmul(a, a.T)
            tessera.reduce(tessera.add(c, a), op="sum", axis=0)
            tessera.filter(a, kernel="box:3")
            with pytest.raises(tessera.Error):
                tessera.matmul(a, a[:5])
        handles = [len(os.listdir(f"/proc/self/{kind}")) for kind in ("fd", "task")]
        return resident_bytes(), handles

    # A sanitizer keeps what is freed, and the GPU's is too slow for so many calls.
    is_watched = is_sanitized() or "NV_SANITIZER_INJECTION_PORT_BASE" in os.environ
    before, after = held_after(20 if is_watched else 500), held_after(20 if is_watched else 2000)
    assert after[1] == before[1]
    assert is_watched or after[0] - before[0] < 300_000  # 30 bytes a call


@in_program()
def test_contexts_work_at_once_in_threads(xp):
    from concurrent.futures import ThreadPoolExecutor

    def work(seed):
        a = normal((120, 80), seed=seed)
        for _ in range(5):
            tessera.matmul(xp.asarray(a), xp.asarray(a.T), output=f"{seed}.h5", force=True)
            np.testing.assert_allclose(tessera.convert(f"{seed}.h5"), a @ a.T, atol=1e-12)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))


@in_program()
def test_the_process_is_left_as_it_was(xp):
    import ctypes
    import os

    libc = ctypes.CDLL(None)
    libc.getenv.restype = ctypes.c_char_p

    def state():
        with open("/proc/self/status") as lines:
            signals = [int(line[7:], 16) % 2**31 for line in lines if line.startswith("SigCgt")]
        names = (
            b"NVIDIA_TF32_OVERRIDE",
            b"HDF5_USE_FILE_LOCKING",
            b"OMPI_MCA_ess_singleton_isolated",
        )
        return signals, [libc.getenv(name) for name in names]

    # UCX, which Debian's MPICH links, would take these signals as it loads.
    os.environ.update(UCX_HANDLE_ERRORS="none", UCX_DEBUG_SIGNO="0")
    a = xp.ones((9, 9))
    before = state()
    tessera.matmul(a, a, output="c.h5")
    tessera.laplace("c.h5", checkpoint="u.ckpt", output="u.tif")
    assert state() == before
    has_started = ctypes.c_int()
    ctypes.CDLL(os.environ["TESSERA_LIBRARY"]).MPI_Initialized(ctypes.byref(has_started))
    assert not has_started.value
