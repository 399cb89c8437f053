"""Runs each workload beside its peer and prints the ratios. Exits 1 if a target is missed."""

import argparse
import math
import re
import sys
import tempfile
from pathlib import Path

import align
import arrays
import checkpoints
import climate
import dropin
import files
import images
import laplace
import library
import materials
import matmul
import modular
import nbody
import searches
import solve
import tree
import volumes
import zarr_stores
from measure import Programs, Row

SUITES = {
    "matmul-gpu": matmul.on_gpu,
    "modular-gpu": modular.speed,
    "products-gpu": modular.kinds,
    "auto-gpu": modular.choice,
    "accuracy-gpu": modular.accuracy,
    "solve-gpu": solve.on_gpu,
    "systems-gpu": solve.kinds,
    "library-gpu": library.on_gpu,
    "dropin-gpu": dropin.on_gpu,
    "offload-gpu": dropin.from_host,
    "nccl-gpu": library.beside_nccl,
    "checkpoint-gpu": checkpoints.on_gpu,
    "files-gpu": files.on_gpu,
    "arrays-gpu": arrays.on_gpu,
    "growth-gpu": files.growth,
    "laplace-gpu": laplace.on_gpu,
    "materials-gpu": materials.on_gpu,
    "nbody-gpu": nbody.on_gpu,
    "tree-gpu": tree.on_gpu,
    "tree-sizes-gpu": tree.sizes,
    "tree-run-gpu": tree.long_run,
    "images-gpu": images.on_gpu,
    "volumes-gpu": volumes.on_gpu,
    "cliffs-gpu": volumes.sweep,
    "align-gpu": align.on_gpu,
    "search-gpu": searches.on_gpu,
    "matmul-cpu": matmul.on_cpu,
    "solve-cpu": solve.on_cpu,
    "dropin-cpu": dropin.on_cpu,
    "arrays-cpu": arrays.on_cpu,
    "climate-cpu": climate.on_cpu,
    "laplace-cpu": laplace.on_cpu,
    "materials-cpu": materials.on_cpu,
    "nbody-cpu": nbody.on_cpu,
    "tree-cpu": tree.on_cpu,
    "images-cpu": images.on_cpu,
    "volumes-cpu": volumes.on_cpu,
    "align-cpu": align.on_cpu,
    "similar-cpu": searches.on_cpu,
    "checkpoint-cpu": checkpoints.on_cpu,
    "zarr-cpu": zarr_stores.on_cpu,
}


def show(row: Row) -> None:
    has_ratio = row.peer and math.isfinite(row.ratio)
    ratio = f"{row.ratio:,.{3 if row.ratio < 10 else 0}f}x" if has_ratio else ""
    verdict = row.target + ("" if row.met else ": MISSED")
    cells = row.workload, row.own, row.peer_name, row.peer, ratio, verdict
    print("| " + " | ".join(cells) + " |", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder with the programs, or a bundle")
    parser.add_argument("--only", default="", help=f"a pattern for some of: {', '.join(SUITES)}")
    parser.add_argument(
        "--scratch",
        default="/dev/shm",
        help="a RAM-backed folder with 7 GiB free",
    )
    options = parser.parse_args()
    build = options.build.resolve()

    machine = Programs(build, Path(options.scratch)).record("info")
    gpu, cpu = machine["per_rank"][0]["gpu"], machine["per_rank"][0]["cpu"]
    chosen = [name for name in SUITES if re.search(options.only, name)]
    chosen = [name for name in chosen if gpu or not name.endswith("gpu")]
    if not chosen:
        parser.error(f"no suite that can run here matches '{options.only}'")
    print(f"{gpu or 'No GPU'}; {machine['threads']} cores", cpu or "", machine["libraries"])
    print("\n| Workload | Tessera | Peer | Its figure | Ratio | Target |\n" + "|---" * 6 + "|")
    all_met = True
    for name in chosen:
        with tempfile.TemporaryDirectory(dir=options.scratch) as scratch:
            for row in SUITES[name](Programs(build, Path(scratch))):
                show(row)
                all_met &= row.met
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
