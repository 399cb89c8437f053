"""What a study runs where the user does not say."""

from dataclasses import dataclass, replace

from .problem import Problem

MATRIX = "gen:uniform,shape={n}x{n},seed=1"
MATRICES = MATRIX + " gen:uniform,shape={n}x{n},seed=2"


@dataclass(frozen=True)
class Workload:
    template: str  # of the default problem, with its size as {n}
    gpu_size: int  # for one rank; it fits a card of 16 GB
    cpu_size: int
    core_rate: float  # roughly, in the record's unit; it only sizes the CPU baselines


WORKLOADS = {
    "matmul": Workload(MATRICES, 20480, 2048, 30),
    "solve": Workload("gen:normal,shape={n}x{n} gen:normal,shape={n},seed=2", 24576, 3072, 20),
    "matvec": Workload(MATRIX + " gen:uniform,shape={n},seed=2", 32768, 4096, 1),
    "add": Workload(MATRICES, 20480, 4096, 1),
    "scale": Workload(MATRIX, 24576, 4096, 1),
    "axpy": Workload(MATRICES, 20480, 4096, 1),
    "reduce": Workload(MATRIX, 32768, 4096, 1),
    "pi": Workload("--intervals {n}", 10**11, 10**8, 3),
    "laplace": Workload("--shape {n}x{n} --left 1", 20480, 2048, 0.05),
    "nbody": Workload("gen:plummer,n={n},seed=1 --softening 0.01", 2**19, 8192, 0.5),
    "filter": Workload("gen:uniform,shape={n}x{n},dtype=u8,high=255", 49152, 4096, 0.1),
    "spiral": Workload("--shape {n}x{n}", 49152, 2048, 0.01),
    "align": Workload(
        "gen:protein,n={n},length=512,seed=1 gen:protein,n={n},length=512,seed=2 --matrix blosum62",
        2048,
        48,
        1,
    ),
}
LONG_PAIR = Workload("gen:dna,length={n},seed=1 gen:dna,length={n},seed=2", 2_000_000, 30_000, 1)


def core_rate(problem: Problem) -> float:
    """The table's rate for laplace is that of multigrid, whose cycle takes as long as 20 sweeps."""
    sweeps_in_a_cycle = 20 if problem.value("--method") == "jacobi" else 1
    return WORKLOADS[problem.command].core_rate * sweeps_in_a_cycle


def is_sized(given: Problem) -> bool:
    """Whether the user has said what to work on."""
    return bool(given.operands) or given.has("--shape", "--intervals", "--coefficient")


def complete(given: Problem, workload: Workload, size: int, share: int) -> Problem:
    """Adds what the user left out. The default problem is `share` times the work of `size`."""
    if not is_sized(given):
        default = Problem.parse([given.command, *workload.template.format(n=size).split()])
        default = default.grown(share).without(*(name for name, _ in given.options))
        if given.has("--match", "--mismatch"):
            default = default.without("--matrix")
        given = replace(default, options=default.options + given.options)
    for name, value, *alternatives in _needs(given):
        if not given.has(name, *alternatives):
            given = given.giving(name, value)
    return given


def _needs(given: Problem) -> list[tuple[str, ...]]:
    """Each option, its default, and the other options that make it needless."""
    if given.command == "laplace":
        # With nothing on its boundary a grid is solved before it starts.
        edges = "--right", "--top", "--bottom", "--front", "--back", "--source"
        needs: list[tuple[str, ...]] = [] if given.operands else [("--left", "1", *edges)]
        if given.value("--method") == "jacobi" and not given.has("--tol", "--atol"):
            # Sweeps to convergence grow with the grid, and would take days.
            needs += [("--max-iter", "200"), ("--tol", "0")]
        return needs
    table: dict[str, list[tuple[str, ...]]] = {
        "scale": [("--by", "2.5")],
        "axpy": [("--alpha", "2.5")],
        "reduce": [("--op", "sum")],
        "nbody": [("--dt", "0.001"), ("--steps", "4", "--until")],
        "filter": [("--kernel", "gaussian:3")],
    }
    return table.get(given.command, [])
