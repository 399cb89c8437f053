"""The most that one device could do at a workload, from what the probe measured."""

from .problem import SIZES, Record

# Instructions, of which a fused multiply-add is one. A pair serves two interactions, except in
# Hermite. Roots are left out.
JACOBI_INSTRUCTIONS, PAIR_INSTRUCTIONS, HERMITE_INSTRUCTIONS = 4, 16, 28

# A cycle's two legs each read and write the finest grid, and a quarter of it on the next level.
# The coarser levels are a third as large together, start from zero and have a source.
MULTIGRID_BYTES = 8 * (4.5 + 5.5 / 3)

MEMORY = "memory bandwidth"


def ceiling(record: Record, probe: Record) -> tuple[float, str] | None:
    """The bound in the unit of the record's rate, and what sets it; None if the probe has none."""
    command, method, dtype = record["command"], record["method"], record["dtype"]
    if probe["device"] != record["device"]:
        return None

    def best(measure: str) -> float:
        return float(max(rank[measure] for rank in probe["result"]["ranks"]))

    def arithmetic(kind: str, instructions: float) -> tuple[float, str]:
        return best(f"{kind}_gflop_s") / 2 / instructions, f"{kind} arithmetic"

    if command in ("add", "scale", "axpy", "reduce", "matvec"):
        return best("copy_gb_s"), MEMORY
    if command == "matmul" and method == "blas":
        return best(f"{dtype}_product_gflop_s"), f"the speed of BLAS matmul in {dtype}"
    if command == "pi":
        return best("f64_gflop_s"), "f64 arithmetic"
    if command == "nbody":
        return arithmetic(
            dtype, HERMITE_INSTRUCTIONS if method == "hermite" else PAIR_INSTRUCTIONS / 2
        )
    if command == "filter":
        sizes = dict(zip(record["result"].get("axes", "yxc"), record["shape"], strict=False))
        channels = sizes.get("c", 1)
        return best("copy_gb_s") / (2 * channels * SIZES[dtype]), MEMORY
    if command == "laplace" and "granule" in record.get("plan", {}):
        return None  # the general solver's traffic depends on the materials
    if command == "laplace" and method == "multigrid":
        return best("copy_gb_s") / MULTIGRID_BYTES, MEMORY
    if command == "laplace" and "plan" in record:
        memory = best("copy_gb_s") * record["plan"]["halo"] / (2 * SIZES[dtype]), MEMORY
        return min(memory, arithmetic(dtype, JACOBI_INSTRUCTIONS))
    return None
