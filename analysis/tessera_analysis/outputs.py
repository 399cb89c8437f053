"""Outputs that appear whole or not at all."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

from .errors import AnalysisError


@contextlib.contextmanager
def whole(path: Path) -> Iterator[Path]:
    """Gives a path to write to, which takes the place of `path` if the block ends well."""
    try:
        with tempfile.TemporaryDirectory(".partial", ".tessera-", path.parent) as hidden:
            draft = Path(hidden, path.name)
            yield draft
            draft.replace(path)
    except OSError as error:
        raise AnalysisError(f"cannot write {path}: {error.strerror or error}") from error
