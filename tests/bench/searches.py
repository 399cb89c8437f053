"""align's local searches beside CUDASW++4, and its similar pairs beside edlib and WFA2."""

import statistics
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from measure import Programs, Row, Work, median, output_of, within

Codes = NDArray[np.uint8]

# GCUPS on an H100: as measured on such a card for lengths of 512, and as its authors publish.
CUDASW_MEASURED, CUDASW_PUBLISHED = 4980, 5710
EQUAL_TARGET, MIXED_TARGET = 5800, 4500
SEARCH = "--local", "--top=10", "--matrix=blosum62", "--gap-open=12", "--gap-extend=1"

# Those of the twenty queries that papers on Smith-Waterman usually take from Swiss-Prot.
QUERY_LENGTHS = [144, 189, 222, 375, 464, 567, 657, 729, 850, 1000]
QUERY_LENGTHS += [1500, 2005, 2504, 3005, 3564, 4061, 4548, 4743, 5147, 5478]

EDIT = "--match=0", "--mismatch=-1", "--gap-open=1", "--gap-extend=1"
AFFINE = "--match=0", "--mismatch=-4", "--gap-open=8", "--gap-extend=2"  # WFA2's own
GENOMES = "--match=1", "--mismatch=-1", "--gap-open=5", "--gap-extend=2"
MOST_TIMES = 1.5


def write(path: Path, sequences: Iterable[Codes], letters: bytes) -> Path:
    table = np.frombuffer(letters, np.uint8)
    path.write_bytes(
        b"".join(b">s%d\n%b\n" % (k, table[s].tobytes()) for k, s in enumerate(sequences))
    )
    return path


def relative(rng: np.random.Generator, codes: Codes, identity: float, letters: int = 4) -> Codes:
    """With substitutions, insertions and deletions of one residue in equal numbers."""
    change = np.floor(3 * rng.random(len(codes)) / (1 - identity))
    other = np.where(change == 0, (codes + rng.integers(1, letters, len(codes))) % letters, codes)
    copies = 1 + (change == 1) - (change == 2)
    result: Codes = np.repeat(other, copies).astype(np.uint8)
    inserted = np.cumsum(copies)[change == 1] - 1
    result[inserted] = rng.integers(0, letters, len(inserted))
    return result


def similar_pair(folder: Path, length: int, identity: float) -> list[Path]:
    rng = np.random.default_rng(length)
    first = rng.integers(0, 4, length, np.uint8)
    pair = first, relative(rng, first, identity)
    return [write(folder / f"pair-{k}.fa", [codes], b"ACGT") for k, codes in enumerate(pair)]


def like_swiss_prot(rng: np.random.Generator, count: int) -> list[int]:
    """Log-normal, with Swiss-Prot's median of 295 and mean of 361, and its tail up to titin."""
    lengths = rng.lognormal(np.log(295), 0.63, count)
    tail = count // 1500
    lengths[:tail] = np.minimum(4000 * (1 + rng.pareto(2.8, tail)), 35213)
    return list(rng.permutation(lengths.astype(int) + 2))


def search_files(folder: Path, query_lengths: list[int], targets: int) -> list[Path]:
    """Each query has three relatives among the targets."""
    rng, letters = np.random.default_rng(1), b"ACDEFGHIKLMNPQRSTVWY"
    queries = [rng.integers(0, 20, length, np.uint8) for length in query_lengths]
    database = [rng.integers(0, 20, length, np.uint8) for length in like_swiss_prot(rng, targets)]
    for query in queries:
        for identity in 0.99, 0.7, 0.5:
            database[rng.integers(targets)] = relative(rng, query, identity, 20)
    return [
        write(folder / "queries.fa", queries, letters),
        write(folder / "database.fa", database, letters),
    ]


def search(
    programs: Programs, name: str, operands: Iterable[object], quoted: int, target: int
) -> Row:
    output = "-o", programs.scratch / "hits.m8", "--force"
    record = programs.record("align", *operands, *SEARCH, *output, "--device=cuda", "--repeat=3")
    work, own = (
        Work(f"{name}, GPU", record["result"]["cells"], "GCUPS"),
        statistics.median(record["samples"]),
    )
    return work.requiring(work.beside_quoted(own, "CUDASW++4", quoted), own, target)


def on_gpu(programs: Programs) -> Iterator[Row]:
    equal = "gen:protein,n=1000,length=512", "gen:protein,n=20000,length=512,seed=1"
    yield search(programs, "1,000 × 20,000 proteins of 512", equal, CUDASW_MEASURED, EQUAL_TARGET)
    files = search_files(programs.scratch, QUERY_LENGTHS, 570_000)
    yield search(programs, "20 queries, like Swiss-Prot", files, CUDASW_PUBLISHED, MIXED_TARGET)
    files = search_files(programs.scratch, like_swiss_prot(np.random.default_rng(2), 1000), 57_000)
    yield search(programs, "1,000 queries, a tenth of it", files, CUDASW_PUBLISHED, MIXED_TARGET)

    output = "-o", programs.scratch / "aligned.h5", "--force", "--device=cuda", "--repeat=3"
    pair = similar_pair(programs.scratch, 5_000_000, 0.997)
    own = median(programs.tessera("align", *pair, *GENOMES, *output))
    yield within("CIGAR of 5 Mb at 99.7%, GPU", own, 1, "s")


def beside(programs: Programs, peer: str, identity: float, modes: list[str]) -> Row:
    """Against the fastest of the peer's modes."""
    pair = similar_pair(programs.scratch, 100_000, identity)
    more = ["--score-only"] if modes == ["score"] else []
    record = programs.record(
        "align",
        *pair,
        *(EDIT if peer == "edlib" else AFFINE),
        *more,
        "--device=cpu",
        "--repeat=5",
        "-o",
        programs.scratch / "aligned.h5",
        "--force",
        cores=1,
    )
    times = []
    for mode in modes:
        command = [
            *programs.command(f"peer-{peer}", cores=1),
            *pair,
            5 if peer == "edlib" else 1,
            mode,
        ]
        cost, *seconds = map(float, output_of(command).split())
        if cost != -record["result"]["score"]:
            sys.exit(f"{peer} finds the cost {cost}, and tessera {-record['result']['score']}")
        times.append(statistics.median(seconds))
    name = f"{'score' if more else 'CIGAR'} of 100 kb at {identity:.0%}, one core"
    own, other = statistics.median(record["samples"]), min(times)
    shown = [f"{1000 * seconds:,.0f} ms" for seconds in (own, other)]
    target = f"at most {MOST_TIMES}x the time"
    return Row(name, shown[0], peer, shown[1], other / own, target, own <= MOST_TIMES * other)


def on_cpu(programs: Programs) -> Iterator[Row]:
    if not (programs.build / "peer-edlib").exists():
        return
    for identity in 0.99, 0.97, 0.95, 0.9, 0.8:
        yield beside(programs, "edlib", identity, ["cigar"])
        yield beside(programs, "edlib", identity, ["score"])
    for identity in 0.97, 0.9, 0.8:
        # Its fastest way needs gigabytes for the less similar pairs.
        yield beside(programs, "wfa", identity, ["ultralow", *["high"] * (identity > 0.95)])
        yield beside(programs, "wfa", identity, ["score"])
