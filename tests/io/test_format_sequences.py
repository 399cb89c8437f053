"""What align reads: FASTA, FASTQ and score matrices."""

import gzip
import itertools

import pytest

from harness import BUILD, execute
from sequences import family, fasta, sam_rows

FASTQ = b"@a one\nACGU\n+a one\n@>+I\n@b\n\n+\n\n@c\nnr\nyA\n+\n!!\n~~\n\n"
LONG = gzip.compress(b">a\n" + family(0, [3000])[0].encode() * 40)


@pytest.mark.parametrize(
    "content",
    [
        b">a one\nAC\n\ngU \n>b\n> c\nNR YA",
        b"\xef\xbb\xbf\r\n>a\tone\r\nACGT\r\n>b\r\n\r\n>c\r\nNR\r\nYA\r\n",
        gzip.compress(b">a\rACGT\r>b\r") + gzip.compress(b">c\rNRYA\r"),
        FASTQ.strip(),
        gzip.compress(FASTQ.replace(b"\n", b"\r\n")),
    ],
    ids=["wrapped", "windows", "two gzip members", "fastq", "windows fastq in gzip"],
)
def test_files_as_people_have_them(cpu, content):
    (cpu.folder / "reads").write_bytes(content)
    rows = sam_rows(cpu, "reads", fasta(cpu, "t.fa", ["ACGT"]))
    assert [(row[0], row[9]) for row in rows] == [("a", "ACGT"), ("b", "*"), ("c", "NRYA")]
    is_fastq = b"@" in (gzip.decompress(content) if content[0] == 0x1F else content)
    assert [row[10] for row in rows] == (["@>+I", "*", "!!~~"] if is_fastq else ["*"] * 3)


def test_a_pipe_serves_and_names_stay_inert(cpu):
    script = r"""printf '>\nA\n>%%s\033[2J\nC\n>é\nG\n>é\nT' | "$0" align /dev/stdin -o a.paf"""
    done = execute(["sh", "-c", script, BUILD / "tessera"], cpu.folder, {"TESSERA_DEVICE": "cpu"})
    assert done.returncode == 0, done.stderr
    rows = [line.split("\t") for line in (cpu.folder / "a.paf").read_text("utf-8").splitlines()]
    names = ["seq1", "%s_[2J", "é", "é"]
    assert [(row[0], row[5]) for row in rows] == list(itertools.combinations(names, 2))


BAD_FILES = {
    "it holds no sequences": b"\n",
    "starts with neither > nor @": b"ACGT\n>a\nACGT\n",
    "UTF-16": ">a\nACGT\n".encode("utf-16"),
    "record 2 (b): '-' at position 4 is not a residue; remove the gaps": b">a\nA\n>b\nAC\nG-T\n",
    "start each header on a line of its own": b">a\nACGT>b\nACGT\n",
    "record 1 (a): a line starts with + or @": b">a\nAC\n@b\nAC\n+\nII\n",
    "record 2 (b): it needs a line with +": b"@a\nAC\n+\nII\n@b\nAC",
    "record 1 (a): it needs a line with +": b"@a\nACGT\n+\nII",
    "record 2: its first line must start with @": b"@a\nAC\n+\nII\nb\nAC\n+\nII\n",
    "ends in the header of record 2": b"@a\nAC\n+\nII\n@",
    "ends in the header of record 3": b">a\nAC\n>b\n>",
    "gzip data is cut short": LONG[:-20],
    "gzip data is damaged": LONG[:-8] + bytes(4) + LONG[-4:],
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_bad_files(cpu, cause):
    (cpu.folder / "bad.fa").write_bytes(BAD_FILES[cause])
    message = cpu.refusal("align", "gen:dna,length=5", "bad.fa", "-o", "a.h5")
    assert "bad.fa" in message and cause in message


def test_sequences_past_the_nodes_memory(cpu):
    (cpu.folder / "big.fa.gz").write_bytes(gzip.compress(b">a\n" + b"A" * 2**21))
    message = cpu.refusal("align", "big.fa.gz", ranks=2, env={"SLURM_MEM_PER_NODE": 2})
    assert "big.fa.gz, record 1: a record is read whole" in message


@pytest.mark.parametrize(
    "text, cause",
    [
        ("A C\nA 1 -1\nC -1\n", "m, line 3: row C needs 2 scores"),
        ("A C\nA 1 -1\n", "m: C has no row"),
        ("A C\n1 -1\n-1 1\n", "m, line 2: a letter is missing"),
        ("A C\nA 1 0.25\nC -1 1\n", "m, line 2: score: 0.25 must have at most one decimal"),
    ],
)
def test_bad_matrices(cpu, text, cause):
    (cpu.folder / "m").write_text(text)
    assert cause in cpu.refusal("align", "gen:dna,n=2,length=5", "--matrix", "m")
