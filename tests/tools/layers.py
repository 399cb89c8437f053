"""Checks the include rules of docs/architecture.md."""

import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

SUBJECTS = ["arrays", "linalg", "poisson", "nbody", "image", "align", "probe"]

# From the top down. A file includes from its own folder and from the layers below its own.
CLIENTS = ["app", "dropin"]
LAYERS = [CLIENTS, ["plans"], SUBJECTS, ["patterns"], ["data"], ["io"], ["runtime"], ["core"]]
LAYERS += [["include"]]
DEPTH = {folder: depth for depth, layer in enumerate(LAYERS) for folder in layer}

# The clients use tessera.h. The program also prepares the process for the library.
FOR_CLIENTS = {"core", "include"}
PREPARES_THE_PROCESS = {"src/app/process.c", "src/app/lone_rank.c"}

# Where a library's headers may be included.
LIBRARIES = {
    r"mpi(-ext)?\.h": r"src/runtime/|io/|src/app/(process|launcher)|src/dropin/grids",
    r"(hdf5|H5\w+|tiff\w*|png|jpeglib|jerror|stb_image|kseq|zlib|blosc|zstd)\.h": r"io/",
    r"(libdeflate|lzf|unzip|netcdf|matio)\.h": r"io/",
    r"(cuda\w*|cublas\w*|cub/.*|nvtx.*)\.(h|cuh)": r"cuda/",
    r"cblas\.h": r"src/\w+/cpu/",
}


def locate(header: str) -> str:
    if header == "tessera.h":
        return "src/include/tessera.h"
    return header if header.startswith(("io/", "cuda/")) else f"src/{header}"


def folder_of(path: str) -> str:
    """The same for a subject's files under src and under cuda."""
    return "io" if path.startswith("io/") else path.split("/")[1]


def back_end_of(path: str) -> str | None:
    return "cuda" if path.startswith("cuda/") else "cpu" if "/cpu/" in path else None


def objection(path: str, target: str) -> str | None:
    own, other = folder_of(path), folder_of(target)
    if not (ROOT / target).exists():
        return "must start with its layer"
    if back_end_of(target) not in (None, back_end_of(path)):
        return "belongs to a back end, which is reached only through its tables of kernels"
    if DEPTH[other] < DEPTH[own]:
        return f"is above {own}"
    # The folder plans answers ts_plan from the plans of all subjects.
    if own not in (other, "plans") and other in SUBJECTS and not target.endswith("/kernels.h"):
        return f"is private to {other}"
    if own in CLIENTS and other not in {own, *FOR_CLIENTS} and path not in PREPARES_THE_PROCESS:
        return "is inside the library, which its clients use through tessera.h"
    if target.endswith("_library.h") and own != other:
        return "would bring a library's headers with it"
    return None


def problems() -> Iterator[str]:
    uses: dict[str, set[str]] = {}  # a module is a source file with the header of its name
    for file in sorted(f for top in ("src", "io", "cuda") for f in (ROOT / top).rglob("*.[ch]*")):
        path = str(file.relative_to(ROOT))
        module = path.rsplit(".", 1)[0]
        for bracket, header in re.findall(r'^#include ([<"])(.+)[>"]', file.read_text(), re.M):
            if bracket == "<":
                for pattern, places in LIBRARIES.items():
                    if re.fullmatch(pattern, header) and not re.match(places, path):
                        yield f"{path}: {header} belongs in {places}"
                continue
            if reason := objection(path, locate(header)):
                yield f"{path}: {header} {reason}"
            uses.setdefault(module, set()).update({locate(header).rsplit(".", 1)[0]} - {module})
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as cycle:
        yield f"these include each other: {' <- '.join(cycle.args[1])}"


if __name__ == "__main__":
    sys.exit("\n".join(problems()) or None)
