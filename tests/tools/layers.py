"""Checks the include rules of docs/architecture.md."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

# From the top down. A file includes from its own layer and from those below.
LAYERS = [
    "main",
    "cli",
    "commands",
    "dist",
    "operand",
    "io",
    "comm",
    "cpu",
    "cuda",
    "kernels",
    "core",
]

# Reached only through the tables of src/kernels.
BACK_ENDS = {"cpu", "cuda"}

# The layers that may include a library's headers.
LIBRARIES = {
    r"mpi(-ext)?\.h": {"comm", "io"},
    r"(hdf5|H5\w+)\.h": {"io"},
    r"(tiff\w*|png|jpeglib|jerror|stb_image|kseq|zlib)\.h": {"io"},
    r"(cuda\w*|cublas\w*|cub/.*|nvtx.*)\.(h|cuh)": {"cuda"},
    r"cblas\.h": {"cpu"},
}


def layer_of(path: Path) -> str:
    parts = path.relative_to(ROOT).with_suffix("").parts
    return parts[1] if parts[0] == "src" else parts[0]


def objection(layer: str, header: str, is_own: bool) -> str | None:
    if not is_own:
        for pattern, allowed in LIBRARIES.items():
            if re.fullmatch(pattern, header) and layer not in allowed:
                return f"belongs in {' or '.join(sorted(allowed))}"
        return None
    target = header.split("/")[0]
    if target not in LAYERS:
        return "must start with its layer"
    if LAYERS.index(target) < LAYERS.index(layer):
        return f"is above {layer}"
    if target in BACK_ENDS and target != layer:
        return "is reached only through src/kernels"
    if header.endswith("_library.h") and target != layer:
        return "would bring a library's headers with it"
    return None


def problems() -> Iterator[str]:
    for folder in ("src", "io", "cuda"):
        for path in sorted((ROOT / folder).rglob("*.[ch]*")):
            for bracket, header in re.findall(r'^#include ([<"])(.+)[>"]', path.read_text(), re.M):
                if reason := objection(layer_of(path), header, bracket == '"'):
                    yield f"{path.relative_to(ROOT)}: {header} {reason}"


if __name__ == "__main__":
    sys.exit("\n".join(problems()) or None)
