"""The tree code: its speed against its error and its size, a long run, and its peers on the CPU."""

import math
import statistics
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import h5py
import numpy as np

from measure import Programs, Row, Work, output_of, script, within

# Million bodies a second at 2^24 bodies and an error of 1e-3, on an H100. The best peers are not
# run here: their figures are quoted, interpolated to that error.
TARGET = 220
PEERS = {"plummer": ("ryoanji", 110), "cube": ("ryoanji", 170)}
STEPS = 16  # of which one has an audit, as in a long run
TREE = "--gravity", "tree"


def millions(name: str, bodies: int) -> Work:
    return Work(name, 1000 * bodies, "M bodies/s")


def timed(
    programs: Programs, kind: str, power: int, *options: object, steps: int = STEPS
) -> tuple[Work, float]:
    """The work of one step, with its measured error in its name, and its seconds."""
    physics = "--softening", 1e-4, "--dt", 1e-4, "--steps", steps, "--check"
    record = programs.record("nbody", f"gen:{kind},n={2**power}", *TREE, *physics, *options)
    result = record["result"]
    name = f"{kind} 2^{power} {record['dtype']}{'' if steps else ', first forces'}, "
    name += f"accuracy {result['accuracy']:g}, error {result['force_error']['percentile_99']:.1e}"
    return millions(name, 2**power), statistics.median(record["samples"]) / max(steps, 1)


def on_gpu(programs: Programs) -> Iterator[Row]:
    for kind, (peer, rate) in PEERS.items():
        work, own = timed(programs, kind, 24, "--dtype", "f32")
        yield work.requiring(work.beside_quoted(own, peer, rate), own, TARGET)
        work, own = timed(programs, kind, 24, "--dtype", "f32", "--repeat", 1, steps=0)
        yield work.alone(own)
    work, own = timed(programs, "plummer", 24)
    yield work.alone(own)
    for accuracy, steps in (1e-2, STEPS), (1e-4, 4), (1e-5, 1), (1e-6, 1):
        options = "--dtype", "f32", "--accuracy", accuracy
        work, own = timed(programs, "plummer", 24, *options, steps=steps)
        yield work.alone(own)


def sizes(programs: Programs) -> Iterator[Row]:
    each = []
    for power, steps in (20, 4 * STEPS), (22, STEPS), (28, 4):
        work, own = timed(programs, "plummer", power, "--dtype", "f32", steps=steps)
        each.append(own / 2**power)
        yield work.alone(own)
    yield within("a body's time at 2^28 bodies, against 2^20", each[-1] / each[0], 1.5, "x")


def half_mass_radius(path: Any) -> float:
    with h5py.File(path) as file:
        positions = file["PartType1/Coordinates"][()]
    return float(np.median(np.linalg.norm(positions - np.median(positions, axis=0), axis=1)))


def long_run(programs: Programs) -> Iterator[Row]:
    """A crossing time is 2 sqrt(2)."""
    problem = "nbody", "gen:plummer,n=1000000", *TREE, "--softening", 0.01, "--dtype", "f32"
    first, last = (programs.scratch / name for name in ("first.h5", "last.h5"))
    programs.record(*problem, "--steps", 0, "-o", first)
    record = programs.record(*problem, "--dt", 1 / 64, "--until", 20 * math.sqrt(2), "-o", last)
    with h5py.File(last) as file:
        energies = file["history/energy"][()]
    name = f"10^6 bodies over ten crossing times, in {record['samples'][0]:.1f} s"
    yield within(
        f"{name}: largest change of the energy", max(abs(energies / energies[0] - 1)), 1e-4, ""
    )
    change = abs(half_mass_radius(last) / half_mass_radius(first) - 1)
    yield within(f"{name}: change of the half-mass radius", 100 * change, 1, "%")


def on_cpu(programs: Programs) -> Iterator[Row]:
    count, path = 2**15, programs.scratch / "bodies.npy"
    programs.record("convert", f"gen:plummer,n={count}", "-o", path)
    problem = "nbody", path, *TREE, "--device", "cpu", "--dt", 1e-5
    record = programs.record(*problem, "--steps", STEPS, "--check", cores=1)
    error = record["result"]["force_error"]["percentile_99"]
    work = Work(f"plummer {count} f64, one core, error {error:.1e}", 1e6 * count, "k bodies/s")
    for peer in "rebound", "pytreegrav":
        printed = output_of([*script("tree_peers.py", cores=1), peer, path, error])
        seconds, theirs = map(float, printed.split())
        row = work.row(record["samples"][0] / STEPS, peer, seconds, least=1)
        yield replace(row, peer_name=f"{peer}, error {theirs:.1e}")

    large = "nbody", f"gen:plummer,n={2**22}", *problem[2:], "--steps", 2, "--dtype", "f32"
    alone, eight = (programs.record(*large, ranks=ranks) for ranks in (1, 8))
    for key in "peak_bytes", "resident_bytes":
        share = max(rank[key] for rank in eight["per_rank"]) / alone["per_rank"][0][key]
        yield within(f"2^22 bodies on 8 ranks: the largest {key}, against 1 rank", share, 0.25, "x")
    shares = eight["counts"]["work"]
    yield within("The same: the most work, over the mean", max(shares) / np.mean(shares), 1.15, "x")
