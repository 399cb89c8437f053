"""Text in gzip."""

import gzip
import zlib

import numpy as np
import pytest

from harness import Tessera, assert_same_bits, normal

TEXTS = {
    "a.csv.gz": "\ufeffx;y\r\n1,5;2\r\n3;4\r\n",
    "a.TSV.GZ": "x\ty\r1.5\t2\r3\t4",
    "a.txt.gz": "# x y\n1.5 2\n3 4\n",
    "a.mtx.gz": "%%MatrixMarket matrix array real general\n2 2\n1.5\n3\n2\n4\n",
    "a.dat.gz": "1\n***\n1.5 2\n3 4\n",
}


@pytest.mark.parametrize("name", TEXTS)
def test_each_format_whole_and_cut_short(cpu: Tessera, name: str) -> None:
    content = gzip.compress(TEXTS[name].encode())
    (cpu.folder / name).write_bytes(content)
    assert cpu.result("convert", name)[0].squeeze().tolist() == [[1.5, 2], [3, 4]]
    for kept in len(content) - 1, len(content) - 12:
        (cpu.folder / name).write_bytes(content[:kept])
        assert "its gzip data is cut short" in cpu.refusal("convert", name)


def test_several_members_as_bgzip_and_cat_make_them(cpu: Tessera) -> None:
    array = normal((9000, 3))
    np.savetxt(cpu.folder / "a.csv", array, delimiter=",")
    text = (cpu.folder / "a.csv").read_bytes()
    members = (gzip.compress(text[at : at + 65280], 1) for at in range(0, len(text), 65280))
    first, rest = next(members), b"".join(members)
    (cpu.folder / "a.csv.gz").write_bytes(first + rest + bytes(512))
    assert_same_bits(cpu.result("convert", "a.csv.gz", ranks=2)[0], array)
    (cpu.folder / "a.csv.gz").write_bytes(first + b"?" + rest[1:])
    assert "its gzip data is damaged" in cpu.refusal("convert", "a.csv.gz")


def test_more_entries_than_the_file_has_bytes(cpu: Tessera) -> None:
    text = "%%MatrixMarket matrix array real general\n100 100\n" + "1\n" * 10000
    (cpu.folder / "a.mtx.gz").write_bytes(gzip.compress(text.encode()))
    assert cpu.run("reduce", "a.mtx.gz", "--op", "sum").stdout == "10000\n"


def test_a_cut_at_the_end_of_a_line_and_of_a_buffer(cpu: Tessera) -> None:
    stream = zlib.compressobj(wbits=31)
    content = stream.compress(b"1,2\n" * 2**15) + stream.flush(zlib.Z_SYNC_FLUSH)
    (cpu.folder / "a.csv.gz").write_bytes(content)
    assert "cut short" in cpu.refusal("reduce", "a.csv.gz", "--op", "sum", ranks=2)


def test_refusals(cpu: Tessera) -> None:
    (cpu.folder / "a.csv.gz").write_bytes(gzip.compress(b"1,2\n3,4\n", 0).replace(b"3,4", b"3,5"))
    (cpu.folder / "b.csv.gz").write_bytes(gzip.compress("1,2\n".encode("utf-16")))
    (cpu.folder / "c.npy.gz").write_bytes(gzip.compress(b"\x93NUMPY"))
    assert "its gzip data is damaged" in cpu.refusal("convert", "a.csv.gz")
    assert "as UTF-16" in cpu.refusal("convert", "b.csv.gz")
    assert "unpack it with gunzip" in cpu.refusal("convert", "c.npy.gz")
    assert "use one of" in cpu.refusal("convert", "gen:normal,shape=2x2", "-o", "d.csv.gz")
