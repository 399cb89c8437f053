"""tessera.h, the installed library, and the examples."""

import ctypes
import re
import shlex
import shutil

import pytest

from callers import python
from harness import BUILD, ROOT, execute, install, is_sanitized
from tessera import _structs

pytestmark = pytest.mark.skipif(not (BUILD / "tessera.1").exists(), reason="needs all of a build")


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    path = tmp_path_factory.mktemp("installed") / "my tools"
    install(f"PREFIX={path}")
    return path


def succeed(command, folder, env=()):
    done = execute(command, folder, env)
    assert done.returncode == 0, done.stderr
    return done.stdout


def build(compiler, source, folder, prefix):
    query = ["pkg-config", "--cflags", "--libs", "tessera"]
    flags = shlex.split(succeed(query, folder, {"PKG_CONFIG_PATH": prefix / "lib/pkgconfig"}))
    flags += ["-fsanitize=address,undefined"] * is_sanitized()
    succeed([*compiler.split(), "-Wall", "-Werror", source, *flags, "-o", "program"], folder)
    return folder / "program"


def test_the_library_exports_the_headers_functions_and_no_more(folder):
    header = re.sub(r"/\*.*?\*/", "", (ROOT / "src/include/tessera.h").read_text(), flags=re.S)
    declared = set(re.findall(r"\b(ts_\w+)\(", header)) - {"ts_allocator"}
    symbols = succeed(["nm", "-D", "--defined-only", BUILD / "libtessera.so"], folder)
    assert {line.split()[-1] for line in symbols.splitlines()} == declared
    assert len(declared) <= 100


def test_no_openmp_thread_asks_for_the_current_context(folder):
    """It has none, and would take itself for rank 0 of 1. This follows the direct calls."""
    code = succeed(["objdump", "-d", "--no-show-raw-insn", BUILD / "libtessera.so"], folder)
    callers, names = {}, {}
    for address, name, body in re.findall(r"(?m)^0*(\w+) <(.+)>:\n((?:.+\n)*)", code):
        names[address] = name
        for callee in re.findall(r"\t(?:call|j\w+|bl?)\s+(\w+) <[^+>]+>", body):
            callers.setdefault(callee, set()).add(address)
    askers = [address for address, name in names.items() if name == "ts_current"]
    for address in askers:  # an abort is right without a context too
        askers += {a for a in callers.get(address, ()) if names[a] != "ts_abort"} - set(askers)
    assert len(askers) > 100 and any("_omp_fn" in name for name in names.values())
    assert [names[address] for address in askers if "_omp_fn" in names[address]] == []


def test_cplusplus_sees_the_structs_as_python_does(folder, prefix):
    lines = ["#include <cstddef>", "#include <cstdio>", "#include <tessera.h>"]
    for name, struct in _structs.STRUCTS.items():
        lines.append(f"static_assert(sizeof({name}) == {ctypes.sizeof(struct)});")
        for field, _ in struct._fields_:
            place = getattr(struct, field)
            lines.append(f"static_assert(offsetof({name}, {field}) == {place.offset});")
            lines.append(f"static_assert(sizeof({name}::{field}) == {place.size});")
    (folder / "a.cpp").write_text("\n".join([*lines, "int main() { puts(ts_version()); }\n"]))
    program = build("c++ -std=c++17 -pedantic", "a.cpp", folder, prefix)
    assert f"tessera {succeed([program], folder)}" == succeed(
        [BUILD / "tessera", "--version"], folder
    )


@pytest.mark.parametrize("ranks", [1, 3, 5])
def test_the_c_example(folder, prefix, ranks):
    program = build("mpicc", prefix / "share/doc/tessera/docs/examples/product.c", folder, prefix)
    leaks = {"ASAN_OPTIONS": "detect_leaks=0"}  # those of MPI
    # Column j of the square sums to the sum over k of (6 + 4k)(k + j), which is 92 + 48j.
    assert succeed([ROOT / "jobs/mpirun.sh", ranks, program], folder, leaks) == "92 140 188 236\n"


@pytest.mark.skipif(not shutil.which("gfortran"), reason="needs gfortran")
def test_the_fortran_example(folder, prefix):
    source = prefix / "share/doc/tessera/docs/examples/product.f90"
    program = build("gfortran -std=f2018", source, folder, prefix)
    assert succeed([program], folder).split() == ["58.", "64.", "139.", "154."]


def test_the_python_example_finds_the_library_beside_the_program(cpu, prefix):
    installed = {
        "TESSERA_LIBRARY": "",
        "PATH": f"{prefix}/bin:{shutil.which('mpirun').removesuffix('/mpirun')}:/usr/bin:/bin",
        "PYTHONPATH": prefix / "share/tessera/analysis",
    }
    recipe = (prefix / "share/doc/tessera/docs/recipes/mpi4py.md").read_text()
    example = cpu.folder / "covariance.py"
    example.write_text(recipe.split("```python\n")[1].split("```")[0])
    # The variance of 0 to n - 1 is (n^2 - 1) / 12.
    assert python(cpu, example, ranks=3, env=installed).stdout == "0.25 1.25 2.0\n"


def test_callbacks_and_misuse(folder, prefix):
    program = build("cc", ROOT / "tests/library/callbacks.c", folder, prefix)
    done = execute([program], folder)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_python_says_how_to_find_a_missing_library(cpu):
    script = "import tessera, tessera_analysis.report; tessera.pi(10)"
    done = python(cpu, "-c", script, env={"TESSERA_LIBRARY": "", "PATH": "/usr/bin:/bin"}, code=1)
    assert "tessera.errors.Error: cannot find libtessera.so" in done.stderr
