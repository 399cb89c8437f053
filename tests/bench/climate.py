"""A time mean and deviation from file to file, beside xarray with Dask and CDO."""

import shutil
from collections.abc import Iterator, Sequence
from importlib.util import find_spec

from measure import (
    Programs,
    Row,
    Timer,
    Work,
    alternate,
    confined,
    output_of,
    script,
    whole_command,
)

DAYS, CORES = 965, 2  # 4.0 GB of f32


def on_cpu(programs: Programs) -> Iterator[Row]:
    if not find_spec("dask"):
        return
    record, output = programs.scratch / "sst.nc", programs.scratch / "out.nc"
    output_of([*script("xarray_peer.py"), "make", record, DAYS])

    def in_turn(*commands: Sequence[object]) -> Timer:
        return lambda: [sum(whole_command([*c, output], output)()[0] for c in commands)]

    tessera = *programs.command("tessera", cores=CORES), "reduce", record, "--axis=time", "--quiet"
    own = in_turn(*([*tessera, "--device=cpu", "--op", op, "-o"] for op in ("mean", "std")))
    peers = {"xarray + Dask": (in_turn([*script("xarray_peer.py", CORES), "reduce", record]), 3)}
    if shutil.which("cdo"):
        cdo = *confined(CORES), "cdo", "-s", "-P", CORES
        peers["CDO"] = in_turn([*cdo, "timmean", record], [*cdo, "timstd", record]), 1
    seconds, *others = alternate([own, *(timer for timer, _ in peers.values())], rounds=3)
    work = Work(f"Time mean and deviation of 4 GB, {CORES} cores", 0)
    for (name, (_, least)), other in zip(peers.items(), others, strict=True):
        yield work.row(seconds, name, other, least=least)
