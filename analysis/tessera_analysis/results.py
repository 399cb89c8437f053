"""One HDF5 or NetCDF result: its arrays, which stay on disk until sliced, and its run record."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Mapping
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .errors import AnalysisError

if TYPE_CHECKING:
    import h5py

Record = dict[str, Any]
FORMAT = 1
BARE_DIMENSION = "This is a netCDF dimension but not"


class NotAResult(AnalysisError):
    """The file can be read, but it is not one of Tessera's results."""


def parse_record(text: str | bytes) -> Record | None:
    """The run record that the text holds, if it holds one."""
    try:
        return as_record(json.loads(text))
    except (ValueError, TypeError, RecursionError):
        return None


def as_record(record: object) -> Record | None:
    kinds = {"command": str, "ranks": int, "seconds": dict}
    if isinstance(record, dict) and all(isinstance(record.get(k), t) for k, t in kinds.items()):
        return record
    return None


def _text(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _holds_values(item: object) -> bool:
    import h5py

    if not isinstance(item, h5py.Dataset):
        return False
    is_record = item.name == "/run" and "tessera_run" not in item.file.attrs
    return not is_record and not _text(item.attrs.get("NAME")).startswith(BARE_DIMENSION)


class Result(Mapping[str, "h5py.Dataset"]):
    """Maps the path of each dataset but /run, such as "history/residual", to the unread dataset."""

    def __init__(self, path: Path, file: h5py.File, record: Record) -> None:
        self.path = path
        self.file = file
        self.record = record

    def __enter__(self) -> Result:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.file.close()

    def __getitem__(self, name: str) -> h5py.Dataset:
        if name.lstrip("/") not in self._names():
            raise KeyError(f"{self.path} has no {name}; it has {', '.join(self)}")
        return self.file[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._names())

    def __len__(self) -> int:
        return len(self._names())

    def __repr__(self) -> str:
        if not self.file:
            return f"<closed result {self.path}>"
        arrays = ", ".join(f"{name} {array.shape}" for name, array in self.items())
        return f"<{self.record['command']} result {self.path}: {arrays}>"

    def _names(self) -> list[str]:
        if not self.file:
            raise ValueError(f"{self.path} is closed")
        names: list[str] = []
        self.file.visit(names.append)
        return [name for name in names if _holds_values(self.file[name])]

    @property
    def data(self) -> h5py.Dataset:
        """The array that the command computed; for align, the scores."""
        if "tessera_run" in self.file.attrs:
            return self[_text(self.file.attrs.get("tessera_variable"))]
        return self["data" if "data" in self.file else "score"]

    @property
    def history(self) -> dict[str, h5py.Dataset]:
        """The columns that laplace and nbody log. Other commands have none."""
        return dict(self.file.get("history", {}))

    @property
    def bodies(self) -> dict[int, dict[str, h5py.Dataset]]:
        """The datasets of each particle type of a snapshot."""
        types = [int(n.removeprefix("PartType")) for n in self.file if n.startswith("PartType")]
        return {kind: dict(self.file[f"PartType{kind}"]) for kind in sorted(types)}

    @property
    def query_names(self) -> h5py.Dataset:
        """Slices are str. A byte that is not UTF-8 becomes U+FFFD."""
        return self["query_names"].asstr(errors="replace")

    @property
    def target_names(self) -> h5py.Dataset:
        return self["target_names"].asstr(errors="replace")

    @property
    def is_mirrored(self) -> bool:
        """Whether align has aligned one set with itself, and stored each pair in one order."""
        return len(self.record["inputs"]) == 1 and "target" not in self.file

    def cigar(self, *index: int) -> str:
        """The alignment whose score is data[index]."""
        span = self.cigar_span(*index)
        if self.is_mirrored and index[0] % len(self.data) > index[1] % len(self.data):
            # Only the pair in the other order is stored. On the reverse strand, it is read along
            # the other sequence.
            runs = re.findall(r"\d+\D", self.cigar(*reversed(index)))
            strand = int(self["strand"][index[::-1]]) if "strand" in self.file else 1
            return "".join(runs[::strand]).translate(str.maketrans("ID", "DI"))
        return bytes(self["cigar/text"][span]).decode()

    def cigar_span(self, *index: int) -> slice:
        """Where that alignment lies in cigar/text, for one too long to read at once."""
        if "cigar" not in self.file:
            raise AnalysisError(f"{self.path} has no alignments; run align without --score-only")
        shape = self.data.shape
        if len(index) != len(shape) or any(
            not -n <= i < n for i, n in zip(index, shape, strict=True)
        ):
            raise IndexError(
                f"{index} is not the index of a pair; the scores have the shape {shape}"
            )
        place = 0
        for i, size in zip(index, shape, strict=True):
            place = place * size + int(i) % size
        start, end = self.file["cigar/offsets"][place : place + 2]
        return slice(int(start), int(end))


def _record_of(path: Path, file: h5py.File) -> Record:
    import h5py

    version, run = file.attrs.get("tessera_format"), file.get("run")
    text = file.attrs.get("tessera_run")  # where NetCDF has it
    if text is None and isinstance(run, h5py.Dataset) and run.size == 1:
        text = run[()]
    if not isinstance(version, Integral) or text is None:
        raise NotAResult(
            f"{path} has no run record; 'tessera convert' turns an array into a result file"
        )
    if int(version) > FORMAT:
        raise AnalysisError(f"{path} is in format {version}; install a later tessera-analysis")
    record = parse_record(text)
    if record is None:
        raise NotAResult(f"{path}: its /run is not a run record")
    return record


def open(path: str | os.PathLike[str]) -> Result:
    """Opens an HDF5 or NetCDF result for reading. Close it, or use it in a with statement."""
    import h5py

    path = Path(path)
    try:
        if path.suffix != ".zarr":
            path.open("rb").close()  # h5py's own message for this is a paragraph
        if not h5py.is_hdf5(path):
            raise NotAResult(
                f"{path} is not HDF5; 'tessera convert' turns an array into a result file"
            )
        # Results never change once they have their name, and Lustre and NFS may have no locks.
        file = h5py.File(path, "r", locking="best-effort")
        try:
            return Result(path, file, _record_of(path, file))
        except BaseException:
            file.close()
            raise
    except OSError as error:
        raise AnalysisError(f"cannot read {path}: {error.strerror or error}") from error
