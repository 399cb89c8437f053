"""Runs the program as a user would, in a test's own folder.

TESSERA_BUILD    the folder with the programs: build/ or a bundle
TESSERA_WRAPPER  a command to put before the program on every GPU rank, such as compute-sanitizer
"""

import contextlib
import functools
import json
import os
import re
import shlex
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import h5py
import numpy as np

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TESSERA_BUILD", ROOT / "build")).resolve()
WRAPPER = shlex.split(os.environ.get("TESSERA_WRAPPER", ""))
# These kill a rank, or take away its rights or its memory, and a wrapper would share that fate.
UNWRAPPED_FAULTS = "signal", "death", "bookkeeping", "unprivileged"
# The Python package finds the library by this, in the tests' own process and in those they start.
LIBRARY = {"TESSERA_LIBRARY": str(BUILD / "libtessera.so")}
# A rank's number and the count of ranks in a shell, under Open MPI or MPICH.
RANK, RANKS = "${OMPI_COMM_WORLD_RANK:-$PMI_RANK}", "${OMPI_COMM_WORLD_SIZE:-$PMI_SIZE}"

DTYPES = {"u8": "u1", "u16": "u2", "i32": "i4", "i64": "i8", "f32": "f4", "f64": "f8"}


def processes_in(folder):
    """The /proc folders of the processes that work in a folder."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            found += [process] if (process / "cwd").readlink() == folder else []
    return found


def threads_in(folder):
    """A line for each of their threads: its process, name and state, and where it sleeps."""
    lines = []
    for process in processes_in(folder):
        with contextlib.suppress(OSError):
            for thread in (process / "task").iterdir():
                state = re.search(r"\(.*\) .", (thread / "stat").read_text())[0]
                lines.append(f"{process.name} {state} {(thread / 'wchan').read_text()}")
    return "\n".join(lines)


def execute(command, folder, env=(), timeout=300):
    """Runs a command with no Slurm or Tessera settings of the caller's, and MPI on loopback."""
    clean = {k: v for k, v in os.environ.items() if not k.startswith(("SLURM_", "TESSERA_"))}
    clean.pop("OMP_NUM_THREADS", None)
    with tempfile.TemporaryDirectory() as session:
        mpi = {
            "OMPI_MCA_pml": "ob1",
            "OMPI_MCA_btl": os.environ.get("OMPI_MCA_btl", "self,vader"),  # noqa: SIM112
            "OMPI_MCA_odls_base_sigkill_timeout": "0",
            "UCX_NET_DEVICES": "lo",  # Debian's MPICH
            "OMP_WAIT_POLICY": "passive",  # tests share the cores, and spinning would starve them
            "OPENBLAS_THREAD_TIMEOUT": "4",  # likewise; its threads spin from the moment it loads
            "HWLOC_PLUGINS_PATH": session,  # none: Open MPI would have each start probe all devices
            "HWLOC_COMPONENTS": "-linuxio",  # and read the PCI bus, for a third of a short run
            "TMPDIR": session,
        }
        with subprocess.Popen(
            [os.fsdecode(word) if isinstance(word, bytes) else str(word) for word in command],
            cwd=folder,
            env=clean | mpi | {k: str(v) for k, v in dict(env).items()},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            errors="replace",
        ) as process:
            try:
                out, err = process.communicate(timeout=timeout)
            except subprocess.TimeoutExpired as late:
                said = (late.stderr or b"").decode(errors="replace")
                report = f"{late}; exit code {process.poll()}\n{said}\n{threads_in(folder)}"
                process.send_signal(signal.SIGTERM)  # mpirun passes it on to its ranks
                raise AssertionError(report) from None
    return subprocess.CompletedProcess(command, process.returncode, out, err)


def make(*arguments, folder=ROOT):
    """Runs make without the options of the make that runs the tests."""
    return execute(["make", "--no-print-directory", *arguments], folder, {"MAKEFLAGS": ""})


def install(*settings):
    """Installs the programs as they are, even if a source has changed since."""
    done = make("install", "--old-file=all", f"BUILD={BUILD}", *settings)
    assert done.returncode == 0, done.stderr


@functools.cache
def is_sanitized():
    return b"__asan_init" in (BUILD / "tessera").read_bytes()


@functools.cache
def mpi_library():
    done = execute([BUILD / "tessera", "info", "--device", "cpu", "--json"], ROOT)
    return json.loads(done.stdout)["libraries"]["mpi"]


@functools.cache
def why_no_gpu():
    done = execute([BUILD / "tessera", "info", "--device", "cuda"], ROOT)
    return done.stderr.strip() if done.returncode else None


class Tessera:
    def __init__(self, folder, device):
        self.folder = folder
        self.device = device

    def run(self, *arguments, ranks=1, code=0, env=(), fault=None, timeout=300):
        """One rank runs without a launcher. `code=None` takes any exit code."""
        settings = {"TESSERA_DEVICE": self.device, **({"FAULT": fault} if fault else {})}
        launcher = [ROOT / "jobs/mpirun.sh", ranks] if ranks > 1 else []
        program = BUILD / ("tessera-faulty" if fault else "tessera")
        is_wrapped = self.device == "cuda" and not (fault or "").startswith(UNWRAPPED_FAULTS)
        wrapper = WRAPPER if is_wrapped else []
        command = [*launcher, *wrapper, program, *arguments]
        done = execute(command, self.folder, settings | dict(env), timeout)
        assert code in (None, done.returncode), f"exit {done.returncode}\n{done.stderr}"
        return done

    def record(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).stdout)

    def result(self, *arguments, **options):
        """The array and the record of an HDF5 output."""
        self.run(*arguments, "-o", "result.h5", "--force", **options)
        return self.load("result.h5")

    def refusal(self, *arguments, code=2, **options):
        """The one error message of a run that must fail and leave the folder as it was."""
        before = self.contents()
        done = self.run(*arguments, code=code, **options)
        lines = [line for line in done.stderr.splitlines() if line.startswith("tessera:")]
        messages = [line for line in lines if not re.search(r"\d% after \d+ s$", line)]  # progress
        assert len(messages) == 1, done.stderr
        assert "HDF5-DIAG" not in done.stderr
        assert self.contents() == before
        return messages[0]

    def contents(self):
        return {p.name: p.is_file() and p.read_bytes() for p in self.folder.iterdir()}

    def save(self, name, array, dataset="data", **storage):
        with h5py.File(self.folder / name, "a") as file:
            file.create_dataset(dataset, data=array, **storage)
        return name

    def load(self, name):
        with h5py.File(self.folder / name) as file:
            assert file.attrs["tessera_format"] == 1
            return file["data"][()], json.loads(file["run"][()])

    def run_of(self, name):
        with h5py.File(self.folder / name) as file:
            return json.loads(file["run"][()])

    def history(self, name="result.h5"):
        with h5py.File(self.folder / name) as file:
            return {key: column[()] for key, column in file["history"].items()}


def leftover(folder, name, age, process=7):
    """Makes the temporary file of a job on another host, still for `age` seconds."""
    path = folder / f".{name}.elsewhere-0123456789abcdef-{process}-0.partial"
    path.touch()
    os.utime(path, (time.time() - age,) * 2)
    return path.name


def normal(shape, dtype="f8", seed=0):
    random = np.random.default_rng(seed)
    values = random.standard_normal(shape)
    if np.dtype(dtype).kind == "c":
        values = values + 1j * random.standard_normal(shape)
    return values.astype(dtype)


def assert_same_bits(found, expected):
    found, expected = np.asarray(found), np.asarray(expected)
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    np.testing.assert_array_equal(found, expected)
    assert found.tobytes() == expected.tobytes()
