"""Small Zarr arrays for the fuzzer: the metadata, a zero byte, and the chunk whose key is 0.0."""

import gzip
import json
import struct
import zlib
from collections.abc import Iterator, Mapping

CHUNK = bytes(range(24))
# Both hold the chunk as it is: one block of zstd, and blosc's header with its flag for a copy.
ZSTD = b"\x28\xb5\x2f\xfd\x20\x18" + (len(CHUNK) << 3 | 1).to_bytes(3, "little") + CHUNK
BLOSC = struct.pack("<4B3I", 2, 1, 0x33, 4, 24, 24, 40) + CHUNK


def seed(metadata: Mapping[str, object], chunk: bytes) -> bytes:
    return json.dumps(metadata).encode() + b"\0" + chunk


def part(name: str, **settings: object) -> dict[str, object]:
    return {"name": name, "configuration": settings}


def version_2(compressor: str, chunk: bytes, **changes: object) -> bytes:
    metadata = {"zarr_format": 2, "shape": [3, 4], "chunks": [2, 3], "dtype": ">i4", "order": "F"}
    return seed(
        metadata | {"compressor": {"id": compressor} if compressor else None} | changes, chunk
    )


def version_3(codecs: list[object], chunk: bytes, file: list[int], **changes: object) -> bytes:
    metadata = {
        "zarr_format": 3,
        "node_type": "array",
        "shape": [5, 4],
        "data_type": "float32",
        "chunk_grid": part("regular", chunk_shape=file),
        "chunk_key_encoding": part("v2", separator="."),
        "fill_value": "0x7fc00000",
        "codecs": codecs,
        "dimension_names": ["y", None],
    }
    return seed(metadata | changes, chunk)


def stores() -> Iterator[bytes]:
    yield version_2("", CHUNK, dtype="<f2", chunks=[2, 6], fill_value=float("-inf"))
    yield version_2("blosc", BLOSC, fill_value=-7, dimension_separator=".")
    yield version_2("zlib", zlib.compress(CHUNK), filters=[{"id": "shuffle", "elementsize": 4}])
    yield version_2("zstd", ZSTD, dtype="<u8", chunks=[1, 3], fill_value=2**64 - 1)
    turned = part("transpose", order=[1, 0])
    packed = gzip.compress(CHUNK, mtime=0)
    yield version_3([turned, part("bytes", endian="big"), "gzip"], packed, [2, 3])
    yield version_3(
        ["bytes", "crc32c"], CHUNK, [1, 3], data_type="complex64", fill_value=[1, "NaN"]
    )
    for location, first in ("start", 32), ("end", 0):
        index = struct.pack("<4q", first, len(ZSTD), -1, -1)
        inner = {"chunk_shape": [2, 3], "codecs": ["bytes", "zstd"], "index_codecs": ["bytes"]}
        shard = part("sharding_indexed", index_location=location, **inner)
        yield version_3([shard], index + ZSTD if first else ZSTD + index, [4, 3])
