"""Times parasail's global functions on each query with each target, on one core:

    parasail_peer.py QUERIES.fa TARGETS.fa blosum62|dna OPEN EXTEND SCORES.h5 [FUNCTION...]

Prints the name and seconds of each function that gives the scores of SCORES.h5 without saturating.
By default it tries every vectorised one. A profile is made once for each query. The time of the
same calls on one residue each is taken off, so that Python's share does not count.
"""

import sys
import time
from pathlib import Path
from typing import Any

import h5py
import parasail

FORMS = "striped", "striped_profile", "scan", "scan_profile", "diag"


def sequences(path: str) -> list[bytes]:
    """Of a file with one line for each."""
    return Path(path).read_bytes().splitlines()[1::2]


def run(
    name: str, queries: list[bytes], targets: list[bytes], matrix: Any, gaps: tuple[int, int]
) -> tuple[float, list[list[int]]]:
    """The seconds and the scores. Stops at the first query for which a score saturates."""
    function, seconds, scores = getattr(parasail, name), 0.0, []
    for query in queries:
        start = time.perf_counter()
        if "profile" in name:
            create = getattr(parasail, f"profile_create_{name.rpartition('_')[2]}")
            profile = create(query, matrix)
            results = [function(profile, target, *gaps) for target in targets]
        else:
            results = [function(query, target, *gaps, matrix) for target in targets]
        seconds += time.perf_counter() - start
        if any(result.saturated for result in results):
            break
        scores.append([result.score for result in results])
    return seconds, scores


def main(
    query_path: str, target_path: str, kind: str, opens: str, extends: str, path: str, *names: str
) -> None:
    queries, targets = sequences(query_path), sequences(target_path)
    matrix = parasail.matrix_create("ACGT", 1, -1) if kind == "dna" else getattr(parasail, kind)
    gaps = int(opens), int(extends)
    with h5py.File(path) as file:
        expected = file["score"][...].reshape(len(queries), len(targets)).tolist()
    stubs = [query[:1] for query in queries], [target[:1] for target in targets]

    # Wider lanes are slower, so a form's first width that is right is its fastest.
    choices = [[f"nw_{form}_{bits}" for bits in (8, 16, 32, 64)] for form in FORMS]
    for widths in [[name] for name in names] or choices:
        for name in widths:
            seconds, scores = run(name, queries, targets, matrix, gaps)
            if scores == expected:
                print(name, seconds - run(name, *stubs, matrix, gaps)[0], flush=True)
                break


if __name__ == "__main__":
    main(*sys.argv[1:])
