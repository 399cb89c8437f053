"""Sequences for the tests of align, its results, and a full-matrix aligner to compare them with."""

import itertools
import json
import re
import shutil
from dataclasses import dataclass

import h5py
import numpy as np
import pytest

from harness import execute

AMINO_ACIDS = "ACDEFGHIKLMNPQRSTVWY"
POSITIONS = "query_start", "query_end", "target_start", "target_end"


def draw(rng, length, letters="ACGT"):
    return "".join(rng.choice(list(letters), length))


def mutate(rng, sequence, letters="ACGT"):
    """A relative, with substitutions and with gaps of several residues."""
    for _ in range(1 + len(sequence) // 25):
        at = rng.integers(len(sequence) + 1)
        inserted, deleted = rng.integers(5, size=2)
        sequence = sequence[:at] + draw(rng, inserted, letters) + sequence[at + deleted :]
    return sequence


def reverse_complement(bases):
    return bases[::-1].translate(str.maketrans("ACGTRYKMBVDH", "TGCAYRMKVBHD"))


def family(seed, lengths, letters="ACGT"):
    """Relatives of pieces of one ancestor, of about those lengths."""
    rng = np.random.default_rng(seed)
    ancestor = draw(np.random.default_rng(0), max(lengths), letters)
    return [mutate(rng, ancestor[:n], letters) if n > 1 else draw(rng, n, letters) for n in lengths]


def fasta(tessera, name, sequences, names=None):
    names = names or [f"{name[0]}{k}" for k in range(len(sequences))]
    text = "".join(f">{n}\n{s}\n" for n, s in zip(names, sequences, strict=True))
    (tessera.folder / name).write_text(text, encoding="utf-8")
    return name


@dataclass
class Result:
    scores: np.ndarray
    cigars: list | None  # one for each element of scores.flat
    query_names: list
    target_names: list
    record: dict
    more: dict  # the other datasets


def align(tessera, *arguments, **options):
    tessera.run("align", *arguments, "-o", "result.h5", "--force", **options)
    with h5py.File(tessera.folder / "result.h5") as file:
        assert file.attrs["tessera_format"] == 1
        scores, cigars = file["score"][()], None
        assert scores.dtype == "f8"
        if "cigar" in file:
            text, offsets = file["cigar/text"][()], file["cigar/offsets"][()]
            assert (text.dtype, offsets.dtype) == ("u1", "i8")
            assert (len(offsets), offsets[0], offsets[-1]) == (scores.size + 1, 0, len(text))
            cigars = [text[a:b].tobytes().decode() for a, b in itertools.pairwise(offsets)]
        names = (list(file[f"{side}_names"].asstr()) for side in ("query", "target"))
        more = {name: file[name][()] for name in (*POSITIONS, "strand", "target") if name in file}
        return Result(scores, cigars, *names, json.loads(file["run"][()]), more)


def sam_rows(tessera, *arguments, **options):
    tessera.run("align", *arguments, "-o", "a.sam", "--force", **options)
    lines = (tessera.folder / "a.sam").read_text().splitlines()
    return [line.split("\t") for line in lines if not line.startswith("@")]


def tool(tessera, name, *arguments):
    """The output of another program, which must have no complaint."""
    if not shutil.which(name):
        pytest.skip(f"no {name}")
    done = execute([name, *arguments], tessera.folder)
    assert (done.returncode, re.sub(r"\[M::.*\n", "", done.stderr)) == (0, "")
    return done.stdout


def trace(query, target, match=1, mismatch=-1, gap_open=1, gap_extend=1, free_ends=False):
    """The score and the CIGAR from three full matrices: of alignments that end in a pair of
    residues, in an I and in a D. Read backwards, they are preferred in that order."""
    n, m = len(query), len(target)

    def gap_costs(length):
        costs = np.tile([[round(10 * gap_open)], [round(10 * gap_extend)]], length + 1)
        costs[:, [0, -1]] *= not free_ends
        return costs

    (open_down, extend_down), (open_across, extend_across) = gap_costs(m), gap_costs(n)
    equal = np.array(list(query), "U1")[:, None] == np.array(list(target), "U1")
    pair = np.where(equal, round(10 * match), round(10 * mismatch))
    best = np.full((3, n + 1, m + 1), -(2**60))
    paired, inserted, deleted = best
    paired[0, 0] = 0
    for i in range(n + 1):
        if i:
            paired[i, 1:] = best[:, i - 1, :-1].max(0) + pair[i - 1]
            opened = np.maximum(paired[i - 1], deleted[i - 1]) - open_down
            inserted[i] = np.maximum(opened, inserted[i - 1] - extend_down)
        ramp = extend_across[i] * np.arange(m)
        opened = np.maximum(paired[i], inserted[i])[:-1] - open_across[i]
        deleted[i, 1:] = np.maximum.accumulate(opened + ramp) - ramp

    i, j, steps = n, m, []
    state = best[:, n, m].argmax()
    while i or j:
        if state == 0:
            i, j, costs = i - 1, j - 1, 0
            steps.append("=" if equal[i, j] else "X")
        elif state == 1:
            i, costs = i - 1, [open_down[j], extend_down[j], open_down[j]]
            steps.append("I")
        else:
            j, costs = j - 1, [open_across[i], open_across[i], extend_across[i]]
            steps.append("D")
        state = (best[:, i, j] - costs).argmax()
    runs = itertools.groupby(reversed(steps))
    return best[:, n, m].max() / 10, "".join(f"{len(list(run))}{step}" for step, run in runs)


def _first_peak(query, target, is_anchored, match=1, mismatch=-1, gap_open=1, gap_extend=1):
    """The best score of any cell, and the first such cell by column and then by row. Alignments
    start anywhere, or if `is_anchored` with the first residues."""
    opens, extends = round(10 * gap_open), round(10 * gap_extend)
    floor = -(2**60) if is_anchored else 0
    best, letters = np.full((len(target) + 1, len(query) + 1), floor), np.array(list(query), "U1")
    best[0, 0], deleted, ramp = 0, best[0] - 2**60, extends * np.arange(len(query))
    for j, letter in enumerate(target, 1):
        deleted = np.maximum(best[j - 1] - opens, deleted - extends)
        pair = np.where(letters == letter, round(10 * match), round(10 * mismatch))
        best[j, 1:] = np.maximum(np.maximum(best[j - 1, :-1] + pair, deleted[1:]), floor)
        inserted = np.maximum.accumulate(best[j, :-1] - opens + ramp) - ramp
        best[j, 1:] = np.maximum(best[j, 1:], inserted)
    j, i = np.unravel_index(best.argmax(), best.shape)
    return best.max() / 10, int(i), int(j)


def trace_locally(query, target, **scheme):
    """The score, the CIGAR and the POSITIONS, by the manual's rule for ties."""
    score, query_end, target_end = _first_peak(query, target, False, **scheme)
    _, rows, columns = _first_peak(
        query[:query_end][::-1], target[:target_end][::-1], True, **scheme
    )
    parts = query[query_end - rows : query_end], target[target_end - columns : target_end]
    positions = query_end - rows, query_end, target_end - columns, target_end
    return score, trace(*parts, **scheme)[1], positions


def options_of(free_ends=False, **values):
    """The command line for the keywords of `trace`."""
    words = [f"--{key.replace('_', '-')}={value}" for key, value in values.items()]
    return words + ["--free-end-gaps"] * free_ends
