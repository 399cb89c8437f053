"""align beside CUDASW++4 and parasail."""

import statistics
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from measure import Programs, Row, Work, alternate, median, output_of, script, within

# GCUPS on an H100, for local alignment of the same lengths. It is not run here, but quoted.
CUDASW = 4980
PROTEIN_TARGET, DNA_TARGET = 4000, 1200
TRACE_TIMES, TRACE_GIGABYTES = 3, 2
MILLION_PAIRS = 20  # in a second

# The letters, parasail_peer.py's name for the scores, and the gap costs.
KINDS = {
    "protein": ("ACDEFGHIKLMNPQRSTVWY", "blosum62", 11, 1),
    "dna": ("ACGT", "dna", 5, 2),
}


def scoring(kind: str) -> list[object]:
    _, matrix, opens, extends = KINDS[kind]
    scores = ("--match", 1, "--mismatch", -1) if kind == "dna" else ("--matrix", matrix)
    return [*scores, "--gap-open", opens, "--gap-extend", extends]


def generated(kind: str, queries: int, targets: int, length: int) -> list[object]:
    """The command for unrelated sequences on the GPU."""
    return [
        "align",
        f"gen:{kind},n={queries},length={length}",
        f"gen:{kind},n={targets},length={length},seed=1",
        *scoring(kind),
        *("--device", "cuda"),
    ]


def cells(name: str, pairs: int, length: int) -> Work:
    return Work(name, pairs * length**2, "GCUPS")


def on_gpu(programs: Programs) -> Iterator[Row]:
    output = "-o", programs.scratch / "aligned.h5", "--force"

    command = generated("protein", 1000, 10000, 512)
    own = median(programs.tessera(*command, "--score-only", "--repeat", 3))
    work = cells("scores of 1,000 × 10,000 proteins of 512, GPU", 1000 * 10000, 512)
    row = work.beside_quoted(own, "CUDASW++4, local", CUDASW)
    yield work.requiring(row, own, PROTEIN_TARGET)

    command = generated("dna", 1, 1, 2_000_000)
    score = median(programs.tessera(*command, "--score-only", "--repeat", 1))
    work = cells("score of one pair of 2,000,000 bases, GPU", 1, 2_000_000)
    yield work.requiring(work.alone(score), score, DNA_TARGET)

    record = programs.record(*command, *output, "--repeat", 1)
    whole, peak = statistics.median(record["samples"]), record["per_rank"][0]["peak_bytes"]
    row = Work("its alignment, GPU", 0).row(whole, "its score", score)
    yield replace(row, target=f"at most {TRACE_TIMES}x the time", met=whole <= TRACE_TIMES * score)
    yield within("its device memory", peak / 1e9, TRACE_GIGABYTES, "GB")

    command = generated("dna", 10**6, 10**6, 150)
    # Only the last sample passes its results on to the output.
    *others, last = programs.tessera(*command, "--pairs", "zip", *output, "--repeat", 4)()
    own = statistics.median(others)
    name = "CIGARs of 1,000,000 pairs of 150 bases, GPU"
    yield Row(
        name,
        f"{1 / own:.1f} M pairs/s",
        target=f"at least {MILLION_PAIRS}",
        met=1 / own >= MILLION_PAIRS,
    )
    yield Row("the same, into the output's spool", f"{1 / last:.1f} M pairs/s")


def write_fasta(path: Path, letters: str, count: int, length: int, seed: int) -> Path:
    residues = np.random.default_rng(seed).choice(list(letters), (count, length))
    path.write_text("".join(f">{k}\n{''.join(row)}\n" for k, row in enumerate(residues)))
    return path


def beside_parasail(
    programs: Programs, name: str, kind: str, counts: tuple[int, int], length: int
) -> Row:
    letters, *peer_scoring = KINDS[kind]
    files = [
        write_fasta(programs.scratch / f"sequences-{seed}.fa", str(letters), count, length, seed)
        for seed, count in enumerate(counts)
    ]
    command = ["align", *files, *scoring(kind), "--score-only", "--device", "cpu"]
    scores = programs.scratch / "scores.h5"
    programs.record(*command, "-o", scores, "--force")
    peer = [*script("parasail_peer.py", cores=1), *files, *peer_scoring]

    def parasail(*functions: str) -> dict[str, float]:
        lines = output_of([*peer, scores, *functions]).splitlines()
        if not lines:
            sys.exit(f"{name}: no function of parasail gives the same scores")
        return {function: float(seconds) for function, seconds in map(str.split, lines)}

    times = parasail()
    fastest = min(times, key=times.__getitem__)
    own, other = alternate(
        [programs.tessera(*command, "--repeat", 1, cores=1), lambda: [parasail(fastest)[fastest]]],
        rounds=3,
    )
    work = cells(f"{name}, one core", counts[0] * counts[1], length)
    return work.row(own, f"parasail's {fastest}", other, least=1)


def on_cpu(programs: Programs) -> Iterator[Row]:
    yield beside_parasail(programs, "scores of 32 × 400 proteins of 512", "protein", (32, 400), 512)
    yield beside_parasail(programs, "score of one pair of 50,000 bases", "dna", (1, 1), 50_000)
