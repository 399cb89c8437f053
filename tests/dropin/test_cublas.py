"""Products of GPU memory. The functions under with_dropin run in a process of their own."""

import numpy as np
import pytest

import tessera
from callers import host, python
from dropins import DROPIN, Cublas, product, reports, stored, whole, with_dropin
from harness import assert_same_bits, execute, normal

GPU = {"devices": ["cuda"]}


@with_dropin("took 48 of 48 calls", **GPU)
def test_every_entry_point_writes_only_its_own_elements(xp):
    cublas = Cublas(xp)
    for name in "cublas?gemm_v2", "cublas?gemm_v2_64", "cublasGemmEx", "cublasGemmEx_64":
        for dtype in "f4", "f8", "c8", "c16":
            for forms in "NN", "TC", "CN":
                expected = whole((201, 150), dtype)
                memory = xp.array(expected, order="F")
                (ra, ca), (rb, cb) = stored(37, 50, forms[0]), stored(50, 21, forms[1])
                places = np.s_[:ra, 1 : 1 + ca], np.s_[61 : 61 + rb, :cb], np.s_[121:158, 3:24]
                alpha, beta = (2 - 1j, 0.5j) if "c" in dtype else (2, 0.5)
                a, b, c = (expected[place] for place in places)
                c[...] = alpha * product(a, b, forms) + beta * c
                a, b, c = (memory[place] for place in places)
                assert cublas.gemm(name, forms, alpha, a, b, beta, c) == 0
                np.testing.assert_array_equal(host(memory), expected)


@with_dropin("took 1 of 1 calls", **GPU)
def test_the_handles_stream_and_pointer_mode(xp):
    cublas, x = Cublas(xp), whole((300, 300))
    linger = xp.RawKernel(
        'extern "C" __global__ void f() { for (int i = 0; i < 300; i++) __nanosleep(1000000); }',
        "f",
    )
    source, scalars = xp.array(x, order="F"), xp.array([3.0, 0])
    a, c, late = xp.zeros_like(source), xp.full_like(source, np.nan), xp.ones(2)
    xp.cuda.Device().synchronize()
    with xp.cuda.Stream(non_blocking=True) as stream:
        cublas.api.setStream(cublas.handle, stream.ptr)
        cublas.api.setPointerMode(cublas.handle, 1)
        linger((1,), (1,), ())
        a[...], late[...] = source, scalars
        assert cublas.gemm("cublasDgemm_v2", "NN", late[0], a, a, late[1], c) == 0
        np.testing.assert_array_equal(host(c), 3 * product(x, x))


@with_dropin(
    r"took 1 of 4 calls; passed on 1 empty or with a wrong argument, 1 of an unsupported kind, "
    r"1 refused \(.*NaN.*\)",
    **GPU,
)
def test_wrong_arguments_nan_and_graphs_go_to_cublas(xp):
    cublas, x = Cublas(xp), whole((64, 64))
    a, c, stream = xp.array(x, order="F"), xp.zeros((64, 64), order="F"), xp.cuda.Stream()
    cublas.api.setStream(cublas.handle, stream.ptr)
    assert cublas.gemm("cublasDgemm_v2", "NN", 1, a, a, 0, c, m=65) == 7  # an invalid value
    assert cublas.gemm("cublasDgemm_v2", "NN", 1, a, a, 0, c) == 0
    a[0, 0] = np.nan
    assert cublas.gemm("cublasDgemm_v2", "NN", 1, a, a, 1, c) == 0
    np.testing.assert_array_equal(host(c)[1:, 1:], 2 * product(x, x)[1:, 1:])
    assert np.isnan(host(c)[0]).all()
    a[0, 0] = x[0, 0]
    stream.begin_capture()
    assert cublas.gemm("cublasDgemm_v2", "NN", 5, a, a, 0, c) == 0
    stream.end_capture().launch(stream)
    np.testing.assert_array_equal(host(c), 5 * product(x, x))


@with_dropin("took 3 of 3 calls", **GPU)
def test_cupy_and_pytorch_get_the_modular_bits(xp):
    torch = pytest.importorskip("torch")
    for dtype, move in (
        ("f8", xp.array),
        ("f4", xp.array),
        ("c16", lambda x: torch.tensor(x).cuda()),
    ):
        a, b = normal((160, 300), dtype, 1), normal((300, 150), dtype, 2)
        assert_same_bits(host(move(a) @ move(b)), tessera.matmul(a, b, method="modular"))


@pytest.mark.heavy
@with_dropin(
    "took 1 of 3 calls; passed on 1 that would not gain, 1 of an unsupported kind"
    "|took 0 of 3 calls; passed on 2 that would not gain, 1 of an unsupported kind",  # other cards
    mode="auto",
    **GPU,
)
def test_auto_takes_only_what_gains(xp):
    cublas, n = Cublas(xp), 8192
    a, b, c = (xp.full((n, n), value, "f4", order="F") for value in (1, 2, 0))
    for size, math_mode in (512, 0), (n, 0), (n, 3):  # the last is TF32
        cublas.api.setMathMode(cublas.handle, math_mode)
        part = np.s_[:size, :size]
        assert cublas.gemm("cublasSgemm_v2", "NN", 1, a[part], b[part], 0, c[part]) == 0
        assert host(c[size - 1, size - 1]) == 2 * size


STAND_IN = """\
int cublasDgemm_v2(void *handle, int a, int b, int m) { return VERSION + m; }
"""
CALLER = """\
int cublasDgemm_v2(void *, int, int, int, int, int, void *, void *, int, void *, int,
                   void *, void *, int);
int call(void) { return 100 * cublasDgemm_v2(0, 0, 0, -5, 1, 1, 0, 0, 1, 0, 1, 0, 0, 1); }
"""


def test_each_of_two_private_copies_gets_its_own_callers_calls(cpu):
    for version in 12, 13:
        (cpu.folder / "blas.c").write_text(STAND_IN)
        (cpu.folder / "caller.c").write_text(CALLER)
        for arguments in (
            f"blas.c -DVERSION={version} -o libblas{version}.so",
            f"caller.c ./libblas{version}.so -o caller{version}.so",
        ):
            assert (
                execute(["cc", "-shared", "-fPIC", *arguments.split()], cpu.folder).returncode == 0
            )
    script = (
        "from ctypes import CDLL; both = [CDLL(f'./caller{v}.so') for v in (12, 13)];"
        "print([library.call() for library in both * 2])"
    )
    done = python(cpu, "-c", script, env={"TESSERA_REPORT": 1}, preload=[DROPIN])
    assert done.stdout == "[700, 800, 700, 800]\n"
    assert reports(done.stderr) == ["took 0 of 4 calls; passed on 4 empty or with a wrong argument"]
