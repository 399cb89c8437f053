"""Products of host memory. The functions under with_dropin run in a process of their own."""

import re
import shutil

import numpy as np
import pytest

import tessera
from callers import preloading, python
from dropins import DROPIN, fortran, product, reports, stored, whole, with_dropin
from harness import BUILD, assert_same_bits, execute, install, is_sanitized, normal

REPORT = {"TESSERA_REPORT": 1}


@with_dropin("took 36 of 36 calls")
def test_gemm_writes_only_its_own_elements(xp):
    for dtype in "f4", "f8", "c8", "c16":
        for forms in (f + g for f in "NTC" for g in "NTC"):
            memory = whole((200, 150), dtype)
            before = memory.copy()
            (ra, ca), (rb, cb) = stored(37, 50, forms[0]), stored(50, 21, forms[1])
            a, b, c = memory[:ra, 1 : 1 + ca], memory[61 : 61 + rb, :cb], memory[121:158, 3:24]
            alpha, beta = (2 - 1j, 0.5j) if "c" in dtype else (2.0, 0.5)
            before[121:158, 3:24] = alpha * product(a, b, forms) + beta * c
            fortran("?gemm_", dtype, *forms, 37, 21, 50, alpha, a, 200, b, 200, beta, c, 200)
            np.testing.assert_array_equal(memory, before)


@with_dropin("took 8 of 8 calls")
def test_syrk_leaves_the_other_triangle_and_beta_0_reads_nothing(xp):
    for triangle, keep in ("U", np.triu), ("L", np.tril):
        for form in "NT":
            for dtype, beta in ("f8", 0.0), ("c8", 3.0):
                x, c = whole(stored(30, 45, form), dtype), whole((30, 30), dtype, 1)
                is_written = keep(np.ones(c.shape, bool))
                full = product(x, x, "NT" if form == "N" else "TN") + beta * c
                c[~is_written | (beta == 0)] = np.nan
                fortran("?syrk_", dtype, triangle, form, 30, 45, 1.0, x, len(x), beta, c, 30)
                np.testing.assert_array_equal(c, np.where(is_written, full, np.nan))


@with_dropin("took 3 of 3 calls", devices=["cpu"])
def test_numpy_and_scipy_get_the_modular_bits(xp):
    from scipy.linalg import blas

    a, b = normal((60, 300), seed=1), normal((300, 50), seed=2)
    assert_same_bits(a @ b, tessera.matmul(a, b, method="modular"))
    assert_same_bits(a @ a.T, tessera.matmul(a, a.T, method="modular"))
    assert_same_bits(blas.dgemm(1, a, b), tessera.matmul(a, b, method="modular"))


@with_dropin(r"took 0 of 1 calls; passed on 1 refused \(the last because .*NaN.*\)")
def test_nan_goes_to_the_original_with_c_as_it_was(xp):
    a, b, c = whole((9, 8)), whole((8, 7), seed=1), whole((9, 7), seed=2)
    a[4, 4] = np.nan
    expected = product(a, b) + c
    fortran("?gemm_", "f8", "N", "N", 9, 7, 8, 1.0, a, 9, b, 8, 1.0, c, 9)
    np.testing.assert_array_equal(c, expected)


@with_dropin("took 41 of 41 calls")
def test_threads_and_forks(xp):
    import os
    import warnings
    from concurrent.futures import ThreadPoolExecutor

    def is_right(seed):
        a, b, c = whole((90, 80), seed=seed), whole((80, 70), seed=seed + 1), whole((90, 70))
        fortran("?gemm_", "f8", "N", "N", 90, 70, 80, 1.0, a, 90, b, 80, 0.0, c, 90)
        return np.array_equal(c, product(a, b))

    warnings.simplefilter("ignore", DeprecationWarning)  # of a fork among threads
    assert is_right(0)
    with ThreadPoolExecutor(4) as pool:
        verdicts = pool.map(is_right, range(40))
        for _ in range(20):  # so that some fall within a product
            if (child := os.fork()) == 0:
                os._exit(0 if is_right(0) else 1)
            assert os.waitpid(child, 0)[1] == 0
        assert all(verdicts)


@with_dropin(
    "took 0 of 2 calls; passed on 1 that would not gain, 1 for want of a GPU", "", 0, ["cpu"]
)
def test_without_a_gpu_nothing_is_loaded(xp):
    import os
    from pathlib import Path

    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    for n in 10, 1500:
        assert ((np.ones((n, n)) @ np.ones((n, n))) == n).all()
    assert "libtessera.so" not in Path("/proc/self/maps").read_text()


@pytest.mark.heavy
@with_dropin("took 2 of 3 calls; passed on 1 that would not gain", "auto", 0, ["cuda"])
def test_large_products_go_to_the_gpu(xp):
    import os

    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    x, c = whole((4000, 4000)), whole((4000, 4000), seed=1)
    y, expected = x.copy(order="F"), product(x[::99], x) + c[::99]
    for n in 4000, 10:
        fortran("?gemm_", "f8", "N", "N", n, n, n, 1.0, x, 4000, y, 4000, 1.0, c, 4000)
        np.testing.assert_array_equal(c[::99, 10:], expected[:, 10:])
    fortran("?syrk_", "f8", "U", "N", 4000, 4000, 1.0, x, 4000, 0.0, c, 4000)
    np.testing.assert_array_equal(c[:2, 2:], product(x[:2], x[2:], "NT"))


@pytest.mark.parametrize(
    "mode, said",
    [
        ("off", "tessera: took 0 of 1 calls; passed on 1 with the drop-in off\n"),
        (
            "al",
            "tessera: warning: TESSERA_DROPIN is 'al', not auto, all or off; no call is taken\n",
        ),
    ],
)
def test_other_modes(cpu, mode, said):
    script = "import numpy; print((numpy.ones((3, 4)) @ numpy.ones((4, 5))).sum())"
    done = python(cpu, "-c", script, env=REPORT | {"TESSERA_DROPIN": mode}, preload=[DROPIN])
    assert done.stdout == "60.0\n" and said in done.stderr
    assert python(cpu, "-c", script, preload=[DROPIN]).stderr == ""


FORTRAN_PROGRAM = """\
program squares
    double precision :: a(40, 40) = 1d-3, c(40, 40)
    call dgemm('N', 'N', 40, 40, 40, 1d6, a, 40, a, 40, 0d0, c, 40)
    print '(f6.1)', c(40, 40)
end program
"""


@pytest.mark.skipif(not shutil.which("gfortran"), reason="needs gfortran")
@pytest.mark.parametrize("mode, taken", [("all", 1), ("auto", 0)])
def test_linked_first_into_a_program_that_traps_exceptions(folder, mode, taken):
    """The linker drops OpenBLAS here, since the drop-in has all that the program calls."""
    install(f"PREFIX={folder}")
    (folder / "a.f90").write_text(FORTRAN_PROGRAM)
    flags = ["-ffpe-trap=invalid,zero,overflow", "-Wl,--as-needed", f"-Wl,-rpath,{folder}/lib"]
    flags += ["-fsanitize=address,undefined"] * is_sanitized()
    command = ["gfortran", "a.f90", *flags, "-Llib", "-ltessera-dropin", "-lopenblas"]
    assert execute(command, folder).returncode == 0
    settings = REPORT | {"TESSERA_DROPIN": mode, "ASAN_OPTIONS": "detect_leaks=0"}
    done = execute(["./a.out"], folder, settings | {"TESSERA_DEVICE": "cpu"})
    assert done.stdout == "  40.0\n" and reports(done.stderr)[0].startswith(f"took {taken} of 1 ")


def test_it_brings_no_library_and_no_other_name_into_a_program(folder):
    needed = re.findall(r"NEEDED.*\[lib(\w+)", execute(["readelf", "-d", DROPIN], folder).stdout)
    assert set(needed) <= {"c", "m", "dl", "pthread", "asan", "ubsan"}
    names = execute(["nm", "-D", "--defined-only", DROPIN], folder).stdout.splitlines()
    assert names and all(re.search("gemm|Gemm|syrk", name) for name in names)


def test_tesseras_own_products_do_not_come_back(cpu):
    x = "gen:normal,shape=50x50"
    program = BUILD / "libexec/tessera" if (BUILD / "libexec").exists() else BUILD / "tessera"
    settings = REPORT | {"TESSERA_DROPIN": "all"}
    done = execute(
        [*preloading(DROPIN), program, "matmul", x, x, "--device=cpu"], cpu.folder, settings
    )
    assert done.returncode == 0 and "took 0 of 0 calls" in done.stderr


CANCELS = r"""
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>
void cblas_dgemm(int, int, int, long, long, long, double, void *, long, void *, long, double,
                 void *, long);
static double a[3600] = {3}, b[3600] = {2}, c[3600];
static void *multiply(void *for_ever) {
    do {
        cblas_dgemm(102, 111, 111, 60, 60, 60, 1, a, 60, b, 60, 0, c, 60);
        pthread_testcancel();
    } while (for_ever);
    return 0;
}
int main(void) {
    cpu_set_t before, after;
    sched_getaffinity(0, sizeof before, &before);
    multiply(0);
    for (int round = 0; round < 5; round++) {
        pthread_t thread;
        pthread_create(&thread, 0, multiply, a);
        usleep(20000);
        pthread_cancel(thread);
        pthread_join(thread, 0);
    }
    multiply(0);
    sched_getaffinity(0, sizeof after, &after);
    printf("%g %d", c[0], CPU_EQUAL(&before, &after));
}
"""


@pytest.mark.skipif(is_sanitized(), reason="the sanitizer cannot follow a cancellation")
def test_threads_keep_their_processors_and_may_be_cancelled(cpu):
    (cpu.folder / "main.c").write_text(CANCELS)
    (cpu.folder / "linked.so").symlink_to(DROPIN)
    assert execute(["cc", "main.c", "-pthread", "./linked.so"], cpu.folder).returncode == 0
    settings = REPORT | {"TESSERA_DROPIN": "all", "TESSERA_DEVICE": "cpu", "OMP_PROC_BIND": "true"}
    settings["LD_PRELOAD"] = "./linked.so"
    done = execute(["./a.out"], cpu.folder, settings, 60)
    assert done.stdout == "6 1", done.stderr
    assert re.fullmatch(r"took (\d+) of \1 calls", reports(done.stderr)[0])


SIZES_BLAS = """\
#define OTHERS void *alpha, void *a, INT *lda, void *b, INT *ldb, void *beta, double *c, INT *ldc
void dgemm_(char *form_a, char *form_b, INT *m, INT *n, INT *k, OTHERS) {
    c[0] = *m, c[1] = *n, c[2] = *k, c[3] = *lda, c[4] = *ldb, c[5] = *ldc;
}
"""
FORWARDER = """\
#define ALL(type) type a, type b, type c, type d, type e, type f, type g, type h, type i, type j, \\
    type k, type l, type m
void dgemm_(ALL(void *));
void forward(ALL(void *)) { dgemm_(ALL()); }
"""
TAIL_CALLS = """\
import ctypes, numpy
both = {bits: ctypes.CDLL(f"./forwarder{bits}.so") for bits in (64, 32)}
for bits, library in both.items():
    m, n, k, lda, ldb, ldc = (numpy.array([size, -1], f"int{bits}").ctypes for size in range(1, 7))
    c = numpy.zeros(6)
    library.forward(b"N", b"N", m, n, k, None, None, lda, None, ldb, None, c.ctypes, ldc)
    print(*c.astype(int))
"""


def test_a_tail_call_suits_private_libraries_with_integers_of_either_width(cpu):
    (cpu.folder / "blas.c").write_text(SIZES_BLAS)
    (cpu.folder / "forwarder.c").write_text(FORWARDER)
    for bits, integer in (64, "long"), (32, "int"):
        for arguments in (
            f"blas.c -DINT={integer} -o libblas{bits}.so",
            f"-O2 forwarder.c ./libblas{bits}.so -o forwarder{bits}.so",
        ):
            done = execute(["cc", "-shared", "-fPIC", *arguments.split()], cpu.folder)
            assert done.returncode == 0, done.stderr
    assert python(cpu, "-c", TAIL_CALLS, preload=[DROPIN]).stdout == "1 2 3 4 5 6\n" * 2
