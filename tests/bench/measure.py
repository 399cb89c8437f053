"""Runs tessera and its peers, and compares their times."""

import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]

# Runs something, and gives the seconds of each timed solve.
Timer = Callable[[], list[float]]


@dataclass(frozen=True)
class Row:
    workload: str
    own: str
    peer_name: str
    peer: str
    ratio: float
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


def alternate(timers: Sequence[Timer], rounds: int) -> list[float]:
    """Median seconds of each. They take turns, so that heat and noise fall on all alike."""
    samples: list[list[float]] = [[] for _ in timers]
    for _ in range(rounds):
        for own, timer in zip(samples, timers, strict=True):
            own += timer()
    return [statistics.median(own) for own in samples]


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
        output.unlink()
        return [seconds]

    return timer


@dataclass(frozen=True)
class Programs:
    build: Path
    scratch: Path  # RAM-backed

    def command(self, name: str, ranks: int = 1, cores: int = 0) -> list[object]:
        """With `cores`, confined to that many processors."""
        chosen = ",".join(str(core) for core in sorted(os.sched_getaffinity(0))[:cores])
        confine: list[object] = ["taskset", "-c", chosen] if cores else []
        launch: list[object] = [ROOT / "jobs/mpirun.sh", ranks] if ranks > 1 else []
        return [*confine, *launch, self.build / name]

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
