"""Calls the library as a user's Python program would."""

import atexit
import functools
import inspect
import os
import re
import shutil
import sys
import tempfile
import textwrap
from importlib.util import find_spec

import numpy as np
import pytest

from harness import BUILD, LIBRARY, ROOT, WRAPPER, execute, is_sanitized

PRELUDE = """\
import numpy as np
import pytest
import tessera
from callers import *
from harness import assert_same_bits, normal
"""


def host(array):
    """Any kind of array as a NumPy one."""
    if hasattr(array, "cpu"):
        return array.cpu().numpy()
    return array.get() if hasattr(array, "get") else np.asarray(array)


def array_module(device):
    """NumPy on the CPU, and CuPy on the GPU."""
    return np if device == "cpu" else pytest.importorskip("cupy")


def sanitizer_runtime():
    """Python must load it first, if the library needs it. Python's own leaks do not count."""
    if not is_sanitized():
        return {}
    paths = (execute(["cc", f"-print-file-name={n}"], ROOT) for n in ("libasan.so", "libstdc++.so"))
    return {
        "LD_PRELOAD": " ".join(done.stdout.strip() for done in paths),
        "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1",
    }


@functools.cache
def mpich_for_mpi4py():
    """Its wheel asks for MPICH as libmpi.so.12, which Debian calls libmpich.so.12."""
    linked = execute(["ldd", LIBRARY["TESSERA_LIBRARY"]], ROOT).stdout
    if not (found := re.search(r"libmpich\.so\.12 => (\S+)", linked)):
        return {}
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder)
    os.symlink(found[1], f"{folder}/libmpi.so.12")
    path = f"{folder}:{os.environ.get('LD_LIBRARY_PATH', '')}".rstrip(":")
    return {"MPI4PY_LIBMPI": found[1], "LD_LIBRARY_PATH": path}


def preloading(*libraries):
    """What to put before a command. A wrapper's own preloaded libraries stay."""
    settings = sanitizer_runtime()
    first = " ".join([settings.pop("LD_PRELOAD", ""), *map(str, libraries)])
    variables = [f"{name}={value}" for name, value in settings.items()]
    return ["env", *variables, "sh", "-c", 'LD_PRELOAD="$0 $LD_PRELOAD" exec "$@"', first]


def python(tessera, *arguments, ranks=1, env=(), code=0, preload=()):
    """`tessera` is the fixture. One rank runs without a launcher."""
    launcher = [ROOT / "jobs/mpirun.sh", ranks] if ranks > 1 else []
    wrapper = WRAPPER if tessera.device == "cuda" else []
    path = f"{ROOT}/analysis:{ROOT}/tests/support:{os.environ.get('PYTHONPATH', '')}".rstrip(":")
    settings = (
        LIBRARY
        | mpich_for_mpi4py()
        | {"TESSERA_BUILD": BUILD, "TESSERA_DEVICE": tessera.device, "PYTHONPATH": path}
        | dict(env)
    )
    command = [*launcher, *wrapper, *preloading(*preload), sys.executable, *arguments]
    done = execute(command, tessera.folder, settings)
    assert done.returncode == code, f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done


def call_in_program(tessera, function, ranks=0, prelude="", **options):
    """Runs a function in a process of its own. It takes `xp`, the module of the device's arrays,
    and with `ranks` also `comm`. It has the names of both preludes, and none of its own file."""
    source = textwrap.dedent(inspect.getsource(function))
    source = source[source.index("def ") :]
    array_module(tessera.device)
    if ranks and not find_spec("mpi4py"):
        pytest.skip("needs mpi4py")
    arguments = f"array_module({tessera.device!r})" + ", MPI.COMM_WORLD" * bool(ranks)
    start = "from mpi4py import MPI\n" * bool(ranks)
    script = tessera.folder / ".program.py"
    script.write_text(f"{start}{PRELUDE}{prelude}{source}\n{function.__name__}({arguments})\n")
    # With mpi4py's runner, an exception on one rank ends the others.
    return python(tessera, *("-m", "mpi4py") * bool(ranks), script, ranks=ranks, **options)


def in_program(ranks=0, devices=("cpu", "cuda")):
    """Makes a test of such a function, which may print nothing."""

    def make_test(function):
        def run(tessera):
            done = call_in_program(tessera, function, ranks)
            assert (done.stdout, done.stderr) == ("", "")

        return pytest.mark.parametrize("tessera", devices, indirect=True)(run)

    return make_test


def split(ts, comm, xp, whole, cuts):
    """An Array of which each rank has one box, in Fortran's order and with gaps in its memory.
    `cuts` has the indices at which each axis is cut; the last ranks get the first boxes."""
    edges = [[0, *at, size] for at, size in zip(cuts, whole.shape, strict=True)]
    grid, number = [len(at) - 1 for at in edges], comm.size - 1 - comm.rank
    box = [slice(0, 0)] * whole.ndim
    if number < np.prod(grid):
        indices = np.unravel_index(number, grid)
        box = [slice(at[i], at[i + 1]) for at, i in zip(edges, indices, strict=True)]
    mine = whole[tuple(box)]
    spread = xp.zeros([2 * size for size in mine.shape], whole.dtype, order="F")
    spread = spread[(slice(None, None, 2),) * whole.ndim]
    spread[...] = xp.asarray(mine)
    return ts.array(spread, whole.shape, [part.start for part in box])


def resident_bytes():
    with open("/proc/self/statm") as pages:
        return 4096 * int(pages.read().split()[1])
