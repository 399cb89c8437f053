"""Small Zarr arrays for the fuzzer: the metadata, a zero byte, and the chunk whose key is 0.0."""

import json
from collections.abc import Iterator


def stores() -> Iterator[bytes]:
    plain = {"zarr_format": 2, "shape": [3, 4], "chunks": [2, 3], "dtype": "<i2", "order": "F"}
    yield json.dumps(plain | {"compressor": None}).encode() + b"\0" + bytes(range(12))
