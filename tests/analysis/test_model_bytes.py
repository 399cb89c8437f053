"""The model's bytes against those that the ranks count.

TESSERA_ALL_RANKS=1 tries each workload on every count from 2 to 16, which takes some minutes.
"""

import os

import pytest

from harness import normal
from tessera_analysis import model


def uniform(shape, more=""):
    return f"gen:uniform,shape={shape}{more}"


def dna(length, seed, count=1):
    return f"gen:dna,n={count},length={length},seed={seed}"


BODIES = "nbody gen:plummer,n=333 --softening 0.05"
GRID = "laplace --left 1 --shape"
IMAGE = uniform("37x53x3", ",dtype=u8,high=255")

# Each with the counts of ranks that are always tried.
WORKLOADS = {
    "matmul": (f"matmul {uniform('101x67')} {uniform('67x103')}", [16]),
    "matmul of few rows": (f"matmul {uniform('2x7')} {uniform('7x3')} --dtype f32", [6]),
    "modular matmul": (f"matmul {uniform('41x67')} {uniform('67x43')} --method modular", [2]),
    "tall matmul": (f"matmul {uniform('9x2003')} {uniform('2003x7', ',dtype=c64')}", [5]),
    "tall modular": (f"matmul {uniform('9x2003')} {uniform('2003x7')} --method modular", [3]),
    "Gram matrix": (f"matmul {uniform('67x41')} {uniform('67x41')} --transpose-a", [6]),
    "matvec": (f"matvec {uniform('101x67')} {uniform(67)}", []),
    "matvec of few rows": (f"matvec {uniform('3x20011')} {uniform(20011)}", [5]),
    "matvec, transposed": (f"matvec {uniform('1001x67')} {uniform(1001)} --transpose", [7]),
    "add": (f"add {uniform('11x7')} {uniform('11x7')}", [2]),
    "scale": (f"scale {uniform('11x7')} --by 2", []),
    "axpy": (f"axpy {uniform('11x7')} {uniform('11x7')} --alpha 2", []),
    "spiral": ("spiral --shape 31x47 --seed 1", []),
    "reduce": (f"reduce {uniform('301x211')} --op sum", [3]),
    "reduce, axis 0": (f"reduce {uniform('3001x5x7', ',dtype=f32')} --op min --axis 0", [6]),
    "reduce, axis 1": (f"reduce {uniform('2x9001', ',dtype=i64,high=9')} --op sum --axis 1", []),
    "pi": ("pi --intervals 100003", [16]),
    "Jacobi": (f"{GRID} 29x43 --method jacobi --dtype f32 --max-iter 40 --test-every 13", [6]),
    "Jacobi, to the floor": (f"{GRID} 9x11 --method jacobi --dtype f32 --tol 0 --check", [2]),
    "multigrid": (f"{GRID} 601x523 --max-iter 2 --check", [7, 16]),
    "multigrid, thin": (f"{GRID} 12x2050 --max-iter 1 --dtype f32", []),
    "leapfrog": (f"{BODIES} --dt 0.01 --steps 3 --log-every 2 --dtype f32", [2, 16]),
    "Euler": (f"{BODIES} --dt 0.01 --until 0.025 --integrator euler --log-every 1", []),
    "forces": (f"{BODIES} --steps 0", []),
    "snapshots": (f"{BODIES} --dt 0.01 --steps 2 --snapshot-every 2 -o s.h5 --force", [3]),
    "Hermite": (f"{BODIES} --dt 0.02 --steps 2 --integrator hermite --log-every 1", [5]),
    "filter": (f"filter {IMAGE} --kernel gaussian:3 --kernel sobel", [4]),
    "filter, wrapped": (f"filter {IMAGE} --kernel gaussian:10 --border wrap", [3]),
    "many pairs": (f"align {dna(50, 1, 7)} {dna(60, 2, 9)}", [2]),
    "long pair": (f"align {dna(2100, 1)} {dna(2333, 2)} --score-only", [16]),
    "long pair, wide": (f"align {dna(1100, 1)} {dna(4000, 2)} --score-only --match 999999", []),
    "long pairs, CIGAR": (f"align {dna(2100, 1)} {dna(2333, 2, 2)}", [3]),
}
CASES = [
    (name, ranks)
    for name, (_, counts) in WORKLOADS.items()
    for ranks in (range(2, 17) if os.environ.get("TESSERA_ALL_RANKS") else counts)
]


def measured(record):
    return [rank["bytes_received"] for rank in record["per_rank"]]


@pytest.mark.parametrize("name, ranks", CASES)
def test_one_rank_foretells_the_bytes_of_many(tessera, name, ranks):
    arguments = WORKLOADS[name][0].split()
    arguments += [] if "-o" in arguments else ["--repeat", 1]
    many = tessera.record(*arguments, ranks=ranks)
    # Only the run itself tells how long each band's part of a CIGAR is.
    record = many if "CIGAR" in name else tessera.record(*arguments)
    assert model.bytes_received(record, ranks) == measured(many)
    work = many["rate"]["value"] * 1e9 * many["samples"][0]
    assert sum(load.work for load in model.loads(record, ranks)) == pytest.approx(work)


@pytest.mark.parametrize("command", ["reduce --op sum --axis 0", "filter --kernel box:5"])
def test_the_blocks_of_a_file_shape_the_plan(cpu, command):
    name = cpu.save("chunked.h5", normal((203, 24)), chunks=(8, 24), compression="gzip")
    record = cpu.record(*command.split(), name, "--repeat", 1, ranks=4)
    assert model.bytes_received(record, 4) == measured(record) != [0] * 4


@pytest.mark.parametrize(
    "command, limit",
    [(f"{GRID} 29x43 --method jacobi", "--max-iter"), (f"{BODIES} --dt 0.01", "--steps")],
    ids=["laplace", "nbody"],
)
def test_a_resumed_run_counts_only_its_own_steps(cpu, command, limit):
    cpu.run(*command.split(), limit, 13, "--checkpoint", "c")
    record = cpu.record(*command.split(), limit, 107, "--checkpoint", "c", ranks=2)
    assert record["result"]["resumed_from"] == 13
    assert model.bytes_received(record, 2) == measured(record)
