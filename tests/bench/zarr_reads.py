"""Writes a store with tensorstore, or times one read of it:

zarr_reads.py write STORE CODEC CHUNK
zarr_reads.py tessera|tensorstore STORE
"""

import importlib
import json
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

import tessera

tensorstore = importlib.import_module("tensorstore")
SHAPE, SHARD = (256, 1024, 1024), (64, 512, 1024)


def plane(index: int) -> NDArray[np.float32]:
    """A smooth field with noise, rounded as an instrument would."""
    y, x = np.ogrid[: SHAPE[1], : SHAPE[2]]
    noise = np.random.default_rng(index).standard_normal(SHAPE[1:])
    values = 280 + 20 * np.sin(y / 90 + index / 30) * np.cos(x / 70) + noise
    return np.asarray(np.round(values * 64) / 64, np.float32)


def specification(store: str) -> dict[str, Any]:
    return {"driver": "zarr3", "kvstore": {"driver": "file", "path": store}}


def write(store: str, codec: str, chunk: str) -> None:
    name, _, inner = codec.partition("-")
    settings = {"cname": inner, "clevel": 5, "shuffle": "shuffle"} if inner else {"level": 1}
    sharding = {
        "chunk_shape": [int(size) for size in chunk.split("x")],
        "codecs": ["bytes", {"name": name, "configuration": settings}],
    }
    metadata = {
        "shape": SHAPE,
        "data_type": "float32",
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": SHARD}},
        "codecs": [{"name": "sharding_indexed", "configuration": sharding}],
    }
    array = tensorstore.open(specification(store) | {"metadata": metadata}, create=True).result()
    for first in range(0, SHAPE[0], SHARD[0]):
        array[first : first + SHARD[0]] = np.stack([plane(first + p) for p in range(SHARD[0])])


def timed(read: Callable[[], NDArray[Any]]) -> list[float]:
    """The seconds on the clock, and those of all threads together."""
    wall, processor = time.perf_counter(), time.process_time()
    values = read()
    seconds = [time.perf_counter() - wall, time.process_time() - processor]
    assert all(np.array_equal(values[index], plane(index)) for index in (0, SHAPE[0] - 1))
    return seconds


def main(action: str, store: str, *settings: str) -> list[float]:
    if action == "write":
        write(store, *settings)
        return []
    if action == "tensorstore":
        return timed(lambda: tensorstore.open(specification(store)).result().read().result())
    with tessera.Context(device="cpu") as context:
        return timed(lambda: context.open(store).gather())


if __name__ == "__main__":
    print(json.dumps(main(*sys.argv[1:])))
