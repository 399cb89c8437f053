"""Matrix Market and the matrix stack."""

import numpy as np
import pytest

from conversions import put
from harness import ROOT, assert_same_bits, normal


def write(cpu, name, text):
    """A slash stands for a line end. A Matrix Market file gets the start of its banner."""
    banner = "%%MatrixMarket matrix " if name.endswith(".mtx") else ""
    return put(cpu, name, banner + text.replace("/", "\n"))


@pytest.mark.parametrize(
    "text, expected",
    [
        ("array real general/% note//3 2/1/2/3/11/22/3.5", [[1, 11], [2, 22], [3, 3.5]]),
        ("array integer symmetric/3 3/1/2/3/4/5/6", [[1, 2, 3], [2, 4, 5], [3, 5, 6]]),
        ("array real skew-symmetric/3 3/1/2/3", [[0.0, -1, -2], [1, 0, -3], [2, 3, 0]]),
        ("Coordinate Real General\r/2 3 3\r/2 3 .5\r/1 1 7\r/2 3 2\r/", [[7, 0, 0], [0, 0, 2.5]]),
        ("coordinate pattern symmetric/2 2 2/2 1/2 2", [[0.0, 1], [1, 1]]),
        (
            f"coordinate integer skew-symmetric/2 2 1/1 2 {2**53 + 1}",
            [[0, 2**53 + 1], [-(2**53) - 1, 0]],
        ),
        ("coordinate real general/1 2 0", [[0.0, 0]]),
    ],
)
def test_matrix_market_kinds(cpu, text, expected):
    assert_same_bits(cpu.result("convert", write(cpu, "a.mtx", text))[0], expected)


def test_many_entries_add_up_in_the_order_of_the_file(cpu):
    places = np.random.default_rng(0).integers(0, (1500, 20), (100_000, 2)) * (1, 75)
    values, expected = normal(len(places)), np.zeros((1500, 1500))
    np.add.at(expected, tuple(places.T), values)
    entries = [f"{i + 1} {j + 1} {v}" for (i, j), v in zip(places, values.tolist(), strict=True)]
    write(cpu, "a.mtx", "/".join(["coordinate real general/1500 1500 100000", *entries]))
    assert_same_bits(cpu.result("convert", "a.mtx", "--memory", "1M", ranks=3)[0], expected)
    assert sorted(cpu.contents()) == ["a.mtx", "result.h5"]


def test_matrix_market_is_written_by_columns(cpu):
    array = normal((301, 250))
    cpu.run("convert", cpu.save("a.h5", array), "-o", "b.mtx", "--memory", "128K", ranks=3)
    banner, sizes, *values = (cpu.folder / "b.mtx").read_text().splitlines()
    assert (banner, sizes) == ("%%MatrixMarket matrix array real general", "301 250")
    assert_same_bits([float(value) for value in values], array.ravel("F"))
    assert_same_bits(cpu.result("convert", "b.mtx", "--memory", "128K", ranks=3)[0], array)
    cpu.run("convert", cpu.save("v.h5", [4, 5]), "-o", "v.mtx")
    assert cpu.contents()["v.mtx"] == b"%%MatrixMarket matrix array integer general\n2 1\n4\n5\n"


def test_the_bundled_stack(cpu):
    expected = [
        [[1, 9, 3], [1, 8, 3], [1, 6, 3]],
        [[4, 5, 6], [4, 4, 6], [4, 5, 6]],
        [[8, 9, 2], [8, 9, 2], [8, 9, 2]],
        [[1, 5, 3], [1, 8, 3], [9, 7, 3]],
    ]
    found, _ = cpu.result("convert", ROOT / "inputs/stack.dat", ranks=3)
    assert_same_bits(found, np.array(expected, "f8"))


def test_a_stack_copied_from_a_typeset_page(cpu):
    write(cpu, "a.dat", "\ufeff2\r/∗∗∗\r/1 −2.5\r/\r/ ∗∗∗ \r/3\t4\r/∗∗∗")
    assert_same_bits(cpu.result("convert", "a.dat")[0], [[[1, -2.5]], [[3, 4]]])


@pytest.mark.parametrize(
    "name, text, cause",
    [
        ("a.mtx", "coordinate complex general/2 2 1/1 1 1.5000", "real and its imaginary part"),
        ("a.mtx", "coordinate real general/2 2 2/1 1 1", "line 3: the file ends after 1 of the 2"),
        ("a.mtx", "array real general/1 1/1/2", "line 4: there are more entries than the 1"),
        ("a.mtx", "coordinate real general/2 2 1/1 3 1", "line 3: the column '3' is not from 1"),
        ("a.mtx", "coordinate real general/2 2 1/0 1 1", "line 3: the row '0' is not from 1 to 2"),
        ("a.mtx", "coordinate real general/2 2 1/1 1", "line 3: it has 2 fields"),
        ("a.mtx", "array integer general/1 1/1.5", "line 3: '1.5' is not an integer"),
        ("a.mtx", "array real symmetric/2 1/1/2", "line 2: a matrix with symmetry must be square"),
        ("a.mtx", "coordinate pattern symmetric/2 2 2/2 1/1 2", "line 4: this entry and that of"),
        ("a.mtx", "coordinate real skew-symmetric/2 2 1/1 1 1", "line 3: a skew-symmetric matrix"),
        ("a.mtx", f"coordinate integer general/1 1 2/1 1 {2**62}/1 1 {2**62}", "more than i64"),
        ("a.mtx", "array real general/1000000 1000000/1", "line 2: 1000000000000 entries cannot"),
        ("a.mtx", "coordinate real general/11000000 11000000 0", "it needs 880 TiB"),
        ("a.mtx", f"coordinate real general/{2**40} {2**40} 0", "at most 2^47 elements"),
        ("a.dat", "2/***/1 2/3 4/***", "line 5: the file ends after 1 of the 2 matrices"),
        ("a.dat", "1/***/1/***/2", "line 5: matrix 2 starts here, but the count on line 1 is 1"),
        ("a.dat", "2/***/1 2/***/3", "line 5: it has 1 number, and the first row has 2"),
        ("a.dat", "2/***/1/2/***/3/***", "line 7: matrix 2 ends after 1 row, and the first has 2"),
        ("a.dat", "99999999999999/***/1", "line 1: the count is 99999999999999"),
        ("a.dat", "1 2/3 4", "if this is a plain table, name it .txt"),
    ],
)  # fmt: skip
def test_refusals_name_line_and_cause(cpu, name, text, cause):
    message = cpu.refusal("convert", write(cpu, name, text), "-o", "b.npy")
    assert name in message and cause in message
