"""Writes the fuzzers' first inputs, and a dictionary of words for them: seeds.py FOLDER"""

import gzip
import io
import re
import struct
import sys
import zipfile
import zlib
from pathlib import Path

import zarr_seeds


def npy(version: int, descr: str, order: bool, shape: str) -> bytes:
    header = f"{{'descr': '{descr}', 'fortran_order': {order}, 'shape': {shape}, }}\n".encode()
    length = len(header).to_bytes(2 if version == 1 else 4, "little")
    return b"\x93NUMPY" + bytes([version, 0]) + length + header + bytes(range(112))


def npz(method: int) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", method) as archive:
        archive.writestr("x.npy", npy(1, "<f8", True, "(2, 7)"))
    return content.getvalue()


def netcdf(version: int) -> bytes:
    """Two records of a variable of three scaled shorts."""

    def counts(*numbers: int) -> bytes:
        return b"".join(number.to_bytes(8 if version == 5 else 4, "big") for number in numbers)

    def name(text: str) -> bytes:
        return counts(len(text)) + text.encode() + bytes(-len(text) % 4)

    tag = struct.Struct(">i").pack
    header = b"CDF" + bytes([version]) + counts(2)
    header += tag(10) + counts(2) + name("time") + counts(0) + name("x") + counts(3)
    header += tag(0) + counts(0) + tag(11) + counts(1) + name("v") + counts(2, 0, 1)
    header += tag(12) + counts(1) + name("scale_factor") + tag(5) + counts(1) + struct.pack(">f", 2)
    header += tag(3) + counts(8)
    width = 4 if version == 1 else 8
    return header + (len(header) + width).to_bytes(width, "big") + bytes(range(12))


def matlab(kind: int, content: bytes) -> bytes:
    header = b"MATLAB 5.0 MAT-file".ljust(124) + b"\0\1IM"
    return header + 2 * (struct.pack("<2I", kind, len(content)) + content)


def gadget(order: str, has_labels: bool) -> bytes:
    """Two bodies of type 1 with their mass in the header, and one of type 2."""

    def record(content: bytes) -> bytes:
        return (mark := struct.pack(order + "I", len(content))) + content + mark

    header = struct.pack(order + "6I2d", 0, 2, 1, 0, 0, 0, 0, 0.5).ljust(256, b"\0")
    blocks = {
        b"HEAD": header,
        b"POS ": bytes(36),
        b"VEL ": bytes(72),
        b"ID  ": bytes(12),
        b"MASS": bytes(4),
    }
    return b"".join(
        record(label + bytes(4)) * has_labels + record(block) for label, block in blocks.items()
    )


def words(line: str) -> str:
    return line.replace(" ", "\n")


BANNER = "%%MatrixMarket matrix "
SEEDS: dict[str, list[str | bytes]] = {
    "options": [
        words("matmul a.h5 b.h5:/b --transpose-a --method=modular -oc.h5 --memory 1.5GiB"),
        words("laplace --shape 30x40 --left -1 --tol=1e-3 --max-iter 1e3 --checkpoint c"),
        words("filter a.png --kernel sobel --kernel box:3 --border wrap --dtype u8 -- -h"),
        words("spiral --center 1,2 --seed 7 --repeat 3 --json --help"),
        words("align q.fa --pairs zip --matrix blosum62 --gap-open 11 --unknown X"),
        words("reduce a.npy --op sum --axis -1 --io posix --device cpu"),
    ],
    "operand": [
        "gen:uniform,shape=3x4x5,dtype=i64,low=-5,high=9e15,seed=1",
        "gen:sparse,shape=70,dtype=f32,density=0.5,high=3e38",
        "gen:constant,shape=2x2,dtype=u8,value=255",
        "gen:identity,shape=4x4",
        "gen:plummer,n=1e3",
        "gen:protein,n=2,length=30",
        "gaussian:1.5",
        "median:3x5x5",
        "dog:1:2x3",
        "canny:1:10:20",
        "box:5",
        "laplacian",
    ],
    "slice": ["[1:4, ::-2, ..., None]", "[-1,0, 9:-9:3, 99999999999999999999:+5:-7,]"],
    "expression": [
        "where((x > 0) & ~m | (y != 3), -x ** -k // 2 % 1e3, clip(y ^ m, .5, pi))",
        "arctan2(sin(x) * cos(y), exp(x) - sqrt(y)) / (minimum(x, nan) <= inf) + (y & 6)",
    ],
    "table": [
        '\ufeffTitle\r\n"a","b"\r\n1.5,-2D-3\r\n# note\r\nnan," −inf"\r\n',
        "sep=;\nx;y\n1,5;1,234;\n;;\n9007199254740993;2\n",
        ",0,1\n0,.5,1e3\n1,2.5,4\n",
        gzip.compress(b"x,y\n1,2\n", mtime=0),
        "1\t1 000\n2\t1,234.50\n",
        "# id x y z vel_x vy vz Mass[kg]\n1 -0.5 0 0 0 -0.7 0 1\n",
        "m,x (kpc),y,z,u,v,w\n1,2,3,4,5,6,7\n",
    ],
    "npy": [
        npy(1, "<f8", False, "(2, 7)"),
        npy(2, ">i2", True, "(2L, 3, 4)"),
        npy(1, ">c8", True, "(2, 3)"),
    ],
    "npz": [npz(zipfile.ZIP_STORED), npz(zipfile.ZIP_DEFLATED)],
    "netcdf": [netcdf(1), netcdf(2), netcdf(5)],
    "gadget": [gadget("<", False), gadget(">", True)],
    "matlab": [matlab(14, bytes(16)), matlab(15, zlib.compress(bytes(99)))],
    "mtx": [
        BANNER + "array real general\n% note\n2 2\n1\n2e3\nnan\n4\n",
        BANNER + "coordinate complex hermitian\n2 2 2\n1 1 1 0\n2 1 2.5 -1\n",
        BANNER + "array integer skew-symmetric\n3 3\n1\n-9223372036854775807\n3\n",
        BANNER + "coordinate unsigned-integer symmetric\n3 3 3\n2 1 7\n2 1 8\n3 3 9\n",
        BANNER + "coordinate integer skew-symmetric\n2 2 1\n2 1 -9223372036854775808\n",
        BANNER + "coordinate pattern hermitian\n4000000000 4000000000 1\n1 2\n",
    ],
    "stack": ["2\n***\n1 2 3\n4 5 6\n∗∗∗\n7 8\t9\n0 1.5 2\n***\n", "1\n***\n9007199254740993\n"],
    "scores": ["# note\n A c - *\nA 2 -1.5 0 1\nC -3 1e6 0 1\n- 0 0 0 0\n* 1 1 1 1 # end\n"],
    "fasta": [
        "\ufeff>a one\r\nACgu\r\n\r\nN *\r\n>\r\n> b\r\nMEL",
        "@a\nAC\nGT\n+a\n@!\n+~\n@\n\n+\n\n",
        gzip.compress(b">a\nACGT\n", mtime=0),
    ],
    "zarr": [*zarr_seeds.stores()],
}


def main(folder: Path) -> None:
    tokens = {str(2**bits + step).encode() for bits in (31, 32, 47, 63) for step in (-1, 0)}
    for parser, seeds in SEEDS.items():
        (folder / parser).mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(seeds):
            content = seed.encode() if isinstance(seed, str) else seed
            (folder / parser / f"seed-{number}").write_bytes(content)
            tokens.update(re.findall(rb"[-A-Za-z_\x80-\xff]{3,20}", content))
    escaped = ("".join(f"\\x{byte:02x}" for byte in token) for token in sorted(tokens))
    (folder / "words").write_text("".join(f'"{token}"\n' for token in escaped))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
