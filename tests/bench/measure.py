"""Runs tessera and its peers, and compares their times."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]

# Runs something, and gives the seconds of each timed solve.
Timer = Callable[[], list[float]]


@dataclass(frozen=True)
class Row:
    workload: str
    own: str
    peer_name: str = ""
    peer: str = ""
    ratio: float = 1
    target: str = ""
    met: bool = True


@dataclass(frozen=True)
class Work:
    name: str
    amount: float  # in what the unit counts in billions; 0 shows seconds
    unit: str = "s"

    def show(self, seconds: float) -> str:
        if not self.amount:
            return f"{seconds:.2f} s"
        rate = self.amount / seconds / 1e9
        return f"{rate:,.{2 if rate < 10 else 1 if rate < 1000 else 0}f} {self.unit}"

    def row(self, own: float, peer_name: str, peer: float, least: float = 0) -> Row:
        ratio = peer / own
        target = f"at least {least:.2f}x" if least else ""
        return Row(
            self.name, self.show(own), peer_name, self.show(peer), ratio, target, ratio >= least
        )

    def alone(self, own: float) -> Row:
        return Row(self.name, self.show(own))

    def beside_quoted(self, own: float, peer_name: str, rate: float) -> Row:
        """The peer is not run: its rate on such a machine is given."""
        return self.row(own, f"{peer_name} (quoted)", self.amount / rate / 1e9)

    def requiring(self, row: Row, own: float, rate: float) -> Row:
        """The row with a rate as its target."""
        met = self.amount / own / 1e9 >= rate
        return replace(row, target=f"at least {rate:,} {self.unit}", met=met)


def within(workload: str, own: float, most: float, unit: str) -> Row:
    """For a figure whose target is a limit, both in that unit."""
    return Row(workload, f"{own:.3g} {unit}", target=f"at most {most:g} {unit}", met=own <= most)


def alternate(timers: Sequence[Timer], rounds: int) -> list[float]:
    """Median seconds of each. They take turns, back and forth, so that heat and noise fall on
    all alike."""
    samples: list[list[float]] = [[] for _ in timers]
    for turn in range(rounds):
        for own, timer in list(zip(samples, timers, strict=True))[:: -1 if turn % 2 else 1]:
            own += timer()
    return [statistics.median(own) for own in samples]


def median(timer: Timer) -> float:
    return statistics.median(timer())


def confined(cores: int) -> list[object]:
    """What to put before a command for it to run on that many processors; 0 is for all."""
    chosen = ",".join(str(core) for core in sorted(os.sched_getaffinity(0))[:cores])
    return ["taskset", "-c", chosen] if cores else []


def script(name: str, cores: int = 0) -> list[object]:
    """The command for a peer in Python."""
    return [*confined(cores), sys.executable, Path(__file__).with_name(name)]


def output_of(command: Sequence[object], env: Mapping[str, str] | None = None) -> str:
    words = [str(word) for word in command]
    settings = os.environ | dict(env or {})
    return subprocess.run(words, env=settings, stdout=subprocess.PIPE, text=True, check=True).stdout


def whole_command(command: Sequence[object], output: Path) -> Timer:
    """From the start of the process to its exit. The output does not exist beforehand."""

    def timer() -> list[float]:
        start = time.perf_counter()
        output_of(command)
        seconds = time.perf_counter() - start
        shutil.rmtree(output) if output.is_dir() else output.unlink()
        return [seconds]

    return timer


@dataclass(frozen=True)
class Programs:
    build: Path
    scratch: Path  # RAM-backed

    def command(self, name: str, ranks: int = 1, cores: int = 0) -> list[object]:
        launch: list[object] = [ROOT / "jobs/mpirun.sh", ranks] if ranks > 1 else []
        return [*confined(cores), *launch, self.build / name]

    def record(self, *arguments: object, ranks: int = 1, cores: int = 0) -> Any:
        command = [*self.command("tessera", ranks, cores), *arguments, "--json", "--quiet"]
        return json.loads(output_of(command))

    def tessera(self, *arguments: object, ranks: int = 1, cores: int = 0) -> Timer:
        return lambda: list(self.record(*arguments, ranks=ranks, cores=cores)["samples"])

    def peer(self, name: str, *arguments: object, ranks: int = 1, cores: int = 0) -> Timer:
        command = [*self.command(f"peer-{name}", ranks, cores), *arguments]
        threads = str(max(cores // ranks, 1))
        env = {"OPENBLAS_NUM_THREADS": threads, "OMP_NUM_THREADS": threads}
        return lambda: [float(line) for line in output_of(command, env).split()]
