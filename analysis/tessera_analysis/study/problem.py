"""A workload's command line, and the same at another size."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..errors import AnalysisError
from .growth import grow_shape, growth

# The options that take no value. Every other one takes the next word.
FLAGS = frozenset(
    {"--check", "--force", "--json", "--quiet", "--help", "--transpose", "--transpose-a"}
    | {"--transpose-b", "--correlate", "--gray", "--abs", "--free-end-gaps", "--score-only"}
    | {"--keep-missing", "--skip-nan", "--isolated", "--as-stored", "--local"}
    | {"--conjugate-a", "--conjugate-b", "--reproducible"}
)
GENERATOR = "gen:"

Option = tuple[str, str | None]


@dataclass(frozen=True)
class Problem:
    command: str
    operands: tuple[str, ...] = ()
    options: tuple[Option, ...] = ()

    @classmethod
    def parse(cls, words: Sequence[str]) -> Problem:
        """The first word that is no option is the command."""
        bare: list[str] = []
        options: list[Option] = []
        rest = iter(words)
        for word in rest:
            if word == "--":
                bare += rest
            elif not word.startswith("-") or word == "-":
                bare.append(word)
            elif word in FLAGS:
                options.append((word, None))
            elif word.startswith("-o"):
                options.append(("--output", word[2:] or next(rest, "")))
            elif "=" in word:
                name, _, value = word.partition("=")
                options.append((name, value))
            else:
                options.append((word, next(rest, None)))
        return cls(bare[0] if bare else "", tuple(bare[1:]), tuple(options))

    def words(self) -> list[str]:
        options = [word for option in self.options for word in option if word is not None]
        if any(operand.startswith("-") for operand in self.operands):
            return [self.command, *options, "--", *self.operands]
        return [self.command, *self.operands, *options]

    def has(self, *names: str) -> bool:
        return any(name in names for name, _ in self.options)

    def value(self, name: str) -> str | None:
        return dict(self.options).get(name)

    def without(self, *names: str) -> Problem:
        return replace(self, options=tuple(o for o in self.options if o[0] not in names))

    def giving(self, name: str, value: str | None = None) -> Problem:
        return replace(self, options=(*self.without(name).options, (name, value)))

    def files(self) -> list[str]:
        """The operands whose size is fixed."""
        operands = [*self.operands, self.value("--source") or GENERATOR]
        return [operand for operand in operands if not operand.startswith(GENERATOR)]

    def weights(self) -> list[str]:
        """The kernels and score matrices, each a name or a file."""
        return [value for name, value in self.options if value and name in ("--kernel", "--matrix")]

    def grown(self, factor: float) -> Problem:
        """The problem with `factor` times the work. It has no files."""
        if factor == 1:
            return self
        options = [(name, v and self._grow_option(name, v, factor)) for name, v in self.options]
        operands = [self._grow_generator(operand, factor) for operand in self.operands]
        return Problem(self.command, tuple(operands), tuple(options))

    def _grow_option(self, name: str, value: str, factor: float) -> str:
        side = growth(self.command, factor)
        if name == "--shape":
            return self._grow_shape(value, factor)
        if name in ("--source", "--coefficient", "--fixed"):
            return self._grow_generator(value, factor)
        if name == "--intervals":
            return _grow_count(value, side)
        if name in ("--center", "--radius"):  # pixels beyond the radius cost less
            return ",".join(repr(_number(part) * side) for part in value.split(","))
        return value

    def _grow_shape(self, text: str, factor: float) -> str:
        shape = [int(_number(size)) for size in re.split("[xX]", text)]
        return "x".join(map(str, grow_shape(self.command, shape, factor)))

    def _grow_generator(self, operand: str, factor: float) -> str:
        kind, keys = operand.partition(",")[0], generator_keys(operand)
        if "shape" in keys:
            keys["shape"] = self._grow_shape(keys["shape"], factor)
        elif self.command != "align":
            keys["n"] = _grow_count(keys.get("n", "1"), growth(self.command, factor))
        else:
            key, by = self._sequence_growth(_count(operand), factor)
            keys[key] = _grow_count(keys.get(key, "1"), by)
        return ",".join([kind, *(f"{key}={value}" for key, value in keys.items())])

    def _sequence_growth(self, count: float, factor: float) -> tuple[str, float]:
        """Which key of an operand of so many sequences grows, and by what."""
        counts = [_count(operand) for operand in self.operands]
        side = growth("align", factor)
        if counts in ([1, 1], [2]):  # a single pair
            return "length", side
        if self.value("--pairs") == "zip":
            return "n", factor
        if len(counts) == 1:  # so that n (n - 1) grows by the factor
            return "n", (0.5 + (0.25 + count * (count - 1) * factor) ** 0.5) / count
        if 1 in counts:  # one sequence against many stays one
            return "n", 1 if count == 1 else factor
        return "n", side


def generator_keys(operand: str) -> dict[str, str]:
    return {key: value for key, _, value in (f.partition("=") for f in operand.split(",")[1:])}


def _count(operand: str) -> float:
    return max(1, _number(generator_keys(operand).get("n", "1")))


def _grow_count(text: str, factor: float) -> str:
    return str(max(1, round(_number(text) * factor)))


def _number(text: str) -> float:
    if not re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d\d?)?", text.strip()):
        raise AnalysisError(f"cannot scale the size '{text}'; write it like 1000 or 300x200")
    return float(text)
