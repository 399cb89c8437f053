"""Reading sharded Zarr stores, beside tensorstore."""

import importlib.util
import shutil
import statistics
from collections.abc import Iterator

from library import run_script
from measure import Programs, Row, Work

BYTES = 1 << 30
ROUNDS = 6
# The codec, and the shape of the chunks in shards of 64 x 512 x 1024.
STORES = [
    ("zstd", "64x64x64"),
    ("zstd", "16x32x32"),
    ("zstd", "32x512x512"),
    ("blosc-lz4", "1x512x1024"),
    ("blosc-zstd", "64x64x64"),
    ("gzip", "64x64x64"),
]


def on_cpu(programs: Programs) -> Iterator[Row]:
    if not importlib.util.find_spec("tensorstore"):
        return
    store = programs.scratch / "field.zarr"
    for codec, chunk in STORES:
        run_script(programs, "zarr_reads.py", "write", store, codec, chunk)
        samples: dict[str, list[list[float]]] = {"tessera": [], "tensorstore": []}
        for turn in range(ROUNDS):
            for reader in list(samples)[:: -1 if turn % 2 else 1]:
                samples[reader].append(run_script(programs, "zarr_reads.py", reader, store))
        shutil.rmtree(store)
        walls, processor = (
            [statistics.median(sample[clock] for sample in own) for own in samples.values()]
            for clock in (0, 1)
        )
        name = f"1 GiB f32 into NumPy, {codec} chunks of {chunk}"
        yield Work(name, BYTES, "GB/s").row(walls[0], "tensorstore", walls[1], least=1)
        yield Work("The same in processor time", 0).row(processor[0], "tensorstore", processor[1])
