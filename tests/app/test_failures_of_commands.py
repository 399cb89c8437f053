"""Every command under every fault: all ranks end soon, with the cause, and no file is in between.

TESSERA_FAULTS  unset: a selection that has each run and each fault
                all:   each run with each fault
                every: the same, with the fault at each buffer, write and sync in turn
"""

import itertools
import os
import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import h5py
import pytest

from harness import Tessera, processes_in
from listings import commands, datasets

DEPTH = os.environ.get("TESSERA_FAULTS")
A, CHECKPOINT = "gen:normal,shape=90x90", "state.ckpt"
SAVING = f"--checkpoint {CHECKPOINT} --checkpoint-every 0"
RUNS = {
    "matmul": f"matmul {A} {A} --method modular --transport staged -o out.h5",
    "matvec": f"matvec {A} gen:normal,shape=90 --transpose -o out.npy",
    "add": f"add {A} {A} --io mpiio -o out.h5",
    "scale": f"scale {A} --by 2 --io mpiio -o out.npy",
    "axpy": f"axpy {A} {A} --alpha 2 -o out.csv",
    "eval": f"eval x*sin(y) x={A} y={A}[0] -o out.h5",
    "reduce": f"reduce {A} --op sum --axis 0 -o out.h5",
    "pi": "pi --intervals 1e5 -o out.h5",
    "laplace": f"laplace {A} --max-iter 2 {SAVING} -o out.h5",
    "jacobi": f"laplace {A} --method jacobi --max-iter 9 --io mpiio {SAVING} -o out.h5",
    "nbody": f"nbody gen:plummer,n=300 --dt 0.01 --steps 2 --snapshot-every 2 {SAVING} -o out.h5",
    "hermite": "nbody gen:plummer,n=40 --integrator hermite --dt 0.01 --steps 1 -o out.h5",
    "filter": "filter gen:uniform,shape=90x90,dtype=u8,high=255 --kernel sobel -o out.tif",
    "spiral": "spiral --shape 90x90 --seed 1 -o out.png",
    "align": "align gen:dna,n=6,length=50 -o out.h5",
    "paf": "align gen:dna,n=1,length=3000 gen:dna,n=1,length=3000,seed=1 -o out.paf",
    "convert": "convert wide.mtx --dtype u8 -o out.npy",
    "info": "info -o out.h5",
    "probe": "probe --seconds 0.001 --memory 8M -o out.h5",
    "solve": f"solve {A} gen:normal,shape=90x2 -o out.npy",
}
# Too large to be decoded in memory, so it has a spool on the disk.
WIDE = "%%MatrixMarket matrix coordinate real general\n2 1100000 1\n2 7 5\n"


class Trial:
    """One of RUNS on two ranks, in a folder that each attempt finds as the first did."""

    def __init__(self, tessera, name):
        self.words = [*RUNS[name].split(), "--check"]
        self.output = self.words[-2]
        self.base = tessera.folder
        self.tessera = Tessera(self.base / "work", tessera.device)
        self.folder = self.tessera.folder
        self.folder.mkdir()
        self.expected = None

    def reset(self, old=True):
        self.folder.chmod(0o755)
        for path in self.folder.iterdir():
            path.unlink()
        (self.folder / "wide.mtx").write_text(WIDE)
        if old:
            (self.folder / self.output).write_text("the old result")
        self.before = self.tessera.contents()

    def values(self, path):
        """What a file holds, less what differs between two runs."""
        if not h5py.is_hdf5(path):
            return path.read_bytes()
        measures = self.words[0] == "probe"
        return {n: a.shape if measures else repr(a.tolist()) for n, a in datasets(path).items()}

    def whole(self, name):
        if self.expected is None:
            other = Tessera(self.base / "undisturbed", self.tessera.device)
            other.folder.mkdir()
            (other.folder / "wide.mtx").write_text(WIDE)
            other.run(*self.words, ranks=2)
            self.expected = {path.name: self.values(path) for path in other.folder.iterdir()}
        return self.expected[name]

    def assert_old_or_whole(self, finished):
        now = self.tessera.contents()
        assert set(self.before) <= set(now)
        for name, content in now.items():
            is_old = content == self.before.get(name) and not (finished and name == self.output)
            if not (is_old or name.startswith(".") or name == CHECKPOINT):
                assert self.values(self.folder / name) == self.whole(name), name

    def hidden(self):
        return list(self.folder.glob(".*"))

    def attempt(self, fault, rank, at):
        """The run's outcome, or None if it ended before the fault was due."""
        self.reset()
        settings = {"FAULT_RANK": rank, "FAULT_AT": at, "FAULT_ON": "write"}
        options = {"ranks": 2, "fault": fault, "env": settings, "code": None, "timeout": 60}
        done = self.tessera.run(*self.words, "--force", **options)
        print(f"{fault} at {at} on rank {rank}: exit {done.returncode}\n{done.stderr}")
        struck = re.search(r"struck at (\S+)", done.stderr)
        if not struck:
            assert done.returncode == 0
            return None
        deadline = float(struck[1]) + 10
        while processes_in(self.folder) and time.monotonic() < deadline:
            time.sleep(0.05)
        assert time.monotonic() < deadline
        assert "HDF5-DIAG" not in done.stderr and "Segmentation" not in done.stderr
        self.assert_old_or_whole(finished=done.returncode == 0)
        return done

    def attempts(self, fault, rank, at, numbers=None):
        """With the fault at one place, or at each. After each, the same command must mend all."""
        places = [(rank, [at])]
        if DEPTH == "every":
            ranks = (0, 1) if numbers is None else (rank,)
            places = [(r, numbers or itertools.count()) for r in ranks]
        for rank, numbers in places:
            for number in numbers:
                done = self.attempt(fault, rank, number)
                if not done:
                    assert number > 0 and DEPTH == "every", "the fault never struck"
                    break
                yield done
                if self.hidden() or (self.folder / CHECKPOINT).exists():
                    self.folder.chmod(0o755)
                    self.tessera.run(*self.words, "--force", ranks=2)
                    self.assert_old_or_whole(finished=True)
                    assert not self.hidden()


def killed(trial):
    for done in trial.attempts(f"signal={signal.SIGKILL:d}", rank=0, at=1):
        assert done.returncode == 128 + signal.SIGKILL and "signal 9" in done.stderr


def terminated(trial):
    for done in trial.attempts(f"signal={signal.SIGTERM:d}", rank=0, at=1):
        if CHECKPOINT in trial.words:
            assert done.returncode == 0 or (done.returncode == 75 and "SIGTERM" in done.stderr)
            assert not trial.hidden()
        else:
            assert done.returncode == 128 + signal.SIGTERM and "signal 15" in done.stderr


def no_buffer(trial):
    for done in trial.attempts("buffer", rank=1, at=1, numbers=itertools.count()):
        assert done.returncode == 1 and done.stderr.count("tessera: error") == 1
        assert re.search("rank 1 on .*cannot allocate", done.stderr)
        assert not trial.hidden()


def no_memory(trial):
    """There are thousands of small allocations, which all end in ts_abort; so these thin out."""
    for done in trial.attempts("bookkeeping", rank=1, at=20, numbers=(n**3 for n in range(99))):
        assert done.returncode == 1 and re.search("rank 1 on .*out of host memory", done.stderr)


def assert_blames_the_disk(trial, done):
    assert done.returncode in (1, 2) and "tessera: error" in done.stderr
    assert re.search("No space left|File too large", done.stderr)
    assert trial.tessera.contents()[trial.output] == b"the old result"
    assert not trial.hidden()


def full_before(trial):
    assert_blames_the_disk(trial, trial.attempt("no-space", rank=0, at=0))


def filling(trial):
    writer = 0 if trial.words[0] in ("nbody", "pi") else 1
    for done in trial.attempts("no-space", rank=writer, at=0 if writer else 3):
        assert_blames_the_disk(trial, done)


def unwritable(trial):
    trial.reset()
    trial.folder.chmod(0o555)
    message = trial.tessera.refusal(*trial.words, "--force", ranks=2, fault="unprivileged")
    trial.folder.chmod(0o755)
    assert "Permission denied" in message


def two_jobs(trial):
    """The second runs from start to end while the first is in mid-write."""
    trial.reset(old=False)
    gate = trial.base / "gate"
    settings = {"FAULT_RANK": 0, "FAULT_ON": "write"}
    options = {"ranks": 2, "fault": f"pause={gate}", "env": settings, "code": None}
    with ThreadPoolExecutor() as pool:
        first = pool.submit(trial.tessera.run, *trial.words, **options)
        while not gate.exists():
            assert not first.done(), first.result().stderr
            time.sleep(0.01)
        try:
            waiting = trial.hidden()
            trial.tessera.run(*trial.words, ranks=2)
            assert trial.hidden() == waiting
            second = trial.tessera.contents()[trial.output]
        finally:
            gate.unlink()
    done = first.result()
    kept = re.search(r"cannot name the result (\S+): another program .* kept as (\S+)", done.stderr)
    if {"wide.mtx", "--snapshot-every"} & set(trial.words):  # it had not yet begun that file
        assert done.returncode == 2 and "exists; give --force" in done.stderr
    else:
        assert done.returncode == 1 and kept, done.stderr
        assert trial.values(trial.folder / kept[2]) == trial.whole(kept[1])
        (trial.folder / kept[2]).unlink()
    assert trial.tessera.contents()[trial.output] == second and not trial.hidden()
    trial.assert_old_or_whole(finished=True)


FAULTS = [killed, terminated, no_buffer, no_memory, full_before, filling, unwritable, two_jobs]
CHOSEN = [*zip(RUNS, itertools.cycle(FAULTS)), ("nbody", killed), ("align", filling)]
CHOSEN += [("add", filling)]


@pytest.mark.parametrize(
    "name, fault", list(itertools.product(RUNS, FAULTS) if DEPTH else dict.fromkeys(CHOSEN))
)
def test_a_fault(tessera, name, fault):
    fault(Trial(tessera, name))


def test_every_command_has_a_run(cpu):
    assert {run.split()[0] for run in RUNS.values()} == set(commands(cpu))
