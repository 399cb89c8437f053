"""The operations. Each is the command of the same name, whose page in the manual has the details.

An operand is a NumPy, CuPy or PyTorch array, an `Array`, or a file or generator as on the command
line. The result is of the operands' kind. All take the keywords of `Common`.
"""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from ctypes import byref, c_char_p, string_at
from numbers import Real
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _options, _structs
from ._call import KEYWORDS, Call, Common, Resumable
from ._handle import Handle, defaults
from .array import Path
from .errors import Error

if TYPE_CHECKING:
    from typing_extensions import Unpack

Operand = Any


def convert(a: Operand, **common: Unpack[Common]) -> Any:
    """A copy of `a`, in another `dtype`, `like` another array, or in the file `output`."""
    with Call(common, a) as call:
        return call.run("ts_convert", call.operand(a), call.fixed_options())


def add(a: Operand, b: Operand, **common: Unpack[Common]) -> Any:
    """a + b, for arrays of one shape."""
    with Call(common, a, b) as call:
        return call.run("ts_add", call.operand(a), call.operand(b), call.fixed_options())


def scale(a: Operand, by: complex, **common: Unpack[Common]) -> Any:
    """by * a."""
    with Call(common, a) as call:
        return call.run("ts_scale", call.operand(a), _options.factor(by), call.fixed_options())


def axpy(x: Operand, y: Operand, alpha: complex, **common: Unpack[Common]) -> Any:
    """alpha * x + y."""
    with Call(common, x, y) as call:
        return call.run(
            "ts_axpy",
            call.operand(x),
            call.operand(y),
            _options.factor(alpha),
            call.fixed_options(),
        )


def eval(expression: str, variables: Mapping[str, Operand] = {}, /, **keywords: Any) -> Any:
    """An element-wise expression in one pass: `eval("(x - m) / s", x=x, m=m, s=2.5)`.

    Keywords other than those of `Common` name arrays or numbers, as `variables` does."""
    common = {name: keywords.pop(name) for name in KEYWORDS & keywords.keys()}
    named = {**variables, **keywords}
    arrays = {name: value for name, value in named.items() if not isinstance(value, Real)}
    with Call(common, *arrays.values()) as call:
        given = (_structs.Variable * len(named))()
        for variable, (name, value) in zip(given, named.items(), strict=True):
            if value is None:
                raise Error(f"{name} is None")
            variable.name = _options.text("a name", name)
            if name in arrays:
                variable.array = call.operand(value)
            else:
                variable.value = float(value)
        text = _options.text("the expression", expression)
        return call.run("ts_eval", text, given, len(given), call.fixed_options())


def reduce(
    a: Operand,
    op: Literal["min", "max", "sum", "mean", "std", "var", "count"],
    axis: int | str | Sequence[int | str] | None = None,
    *,
    ddof: int = 0,
    skip_nan: bool = False,
    keep_missing: bool = False,
    **common: Unpack[Common],
) -> Any:
    """A reduction of all elements, or along some axes, which a file may name."""
    if axis is not None:
        axis = ",".join(map(str, axis if isinstance(axis, tuple | list) else [axis]))
    with Call(common, a) as call:
        options = call.fixed_options(
            _structs.ReduceOptions,
            op=op,
            axes=axis,
            ddof=ddof,
            skip_nan=skip_nan,
            keep_missing=keep_missing,
        )
        return call.run("ts_reduce", call.operand(a), options)


def matvec(a: Operand, x: Operand, *, transpose: bool = False, **common: Unpack[Common]) -> Any:
    """The matrix `a`, or its transpose, times the vector `x`."""
    with Call(common, a, x) as call:
        options = call.fixed_options(_structs.MatvecOptions, transpose=transpose)
        return call.run("ts_matvec", call.operand(a), call.operand(x), options)


def pi(intervals: float, **common: Unpack[Common]) -> Any:
    """Pi by the midpoint rule."""
    with Call(common) as call:
        return call.run("ts_pi", _options.count("intervals", intervals), call.fixed_options())


def matmul(
    a: Operand,
    b: Operand,
    *,
    transpose_a: bool = False,
    transpose_b: bool = False,
    conjugate_a: bool = False,
    conjugate_b: bool = False,
    alpha: complex = 1,
    plus: Operand = None,
    beta: complex = 1,
    method: Literal["auto", "blas", "modular"] = "auto",
    **common: Unpack[Resumable],
) -> Any:
    """alpha * (a @ b) + beta * plus. The modular method gives the same bits on any ranks and
    device. `matmul(x.T, x)` takes half the work, and is exactly symmetric."""
    with Call(common, a, b, plus) as call:
        first, second, is_flipped = call.factors(a, b)
        options = call.fixed_options(
            _structs.MatmulOptions,
            transpose_a=bool(transpose_a) != is_flipped[0],
            transpose_b=bool(transpose_b) != is_flipped[1],
            conjugate_a=conjugate_a,
            conjugate_b=conjugate_b,
            method=method,
            alpha=complex(alpha),
            beta=complex(beta),
            plus=call.operand(plus),
        )
        return call.run("ts_matmul", first, second, options)


def solve(
    a: Operand,
    b: Operand,
    *,
    method: Literal["auto", "lu", "cholesky", "qr"] = "auto",
    block: int | None = None,
    reproducible: bool = True,
    **common: Unpack[Resumable],
) -> Any:
    """X with a @ X = b, or for a tall `a` the X of the least squares. A matrix that is singular
    raises CheckFailed. Every run is `reproducible`: it has the same bits on any ranks."""
    del reproducible
    with Call(common, a, b) as call:
        options = call.options(_structs.SolveOptions, method=method, block=block)
        return call.run("ts_solve", call.operand(a), call.operand(b), options)


def laplace(
    grid: Operand = None,
    *,
    shape: Sequence[int] | None = None,
    left: float | str | None = None,
    right: float | str | None = None,
    top: float | str | None = None,
    bottom: float | str | None = None,
    front: float | str | None = None,
    back: float | str | None = None,
    source: Operand = None,
    coefficient: Operand = None,
    fixed: Operand = None,
    spacing: float | Sequence[float] = 1,
    method: Literal["multigrid", "jacobi"] = "multigrid",
    tol: float | None = None,
    atol: float | None = None,
    max_iter: int | None = None,
    test_every: int | None = None,
    **common: Unpack[Resumable],
) -> Any:
    """Solves -div(coefficient * grad u) = source on a 2-D or 3-D grid. A wall is a fixed value,
    "flux:Q" or "periodic". One that is not given keeps the values of `grid`, as do the points where
    `fixed` is not 0. Without `grid`, give a `shape` or a `coefficient`."""
    with Call(common, grid, source, coefficient, fixed) as call:
        options = call.options(
            _structs.LaplaceOptions,
            shape=shape,
            left=left,
            right=right,
            top=top,
            bottom=bottom,
            front=front,
            back=back,
            source=call.operand(source),
            coefficient=call.operand(coefficient),
            fixed=call.operand(fixed),
            spacing=spacing,
            method=method,
            tol=tol,
            atol=atol,
            max_iter=max_iter,
            test_every=test_every,
        )
        return call.run("ts_laplace", call.operand(grid), options)


def nbody(
    bodies: Operand,
    *,
    dt: float | None = None,
    steps: int | None = None,
    until: float | None = None,
    integrator: Literal["leapfrog", "euler", "hermite"] = "leapfrog",
    eta: float | None = None,
    gravity: Literal["direct", "tree"] = "direct",
    accuracy: float | None = None,
    softening: float | Mapping[int, float] | None = None,
    G: float | None = None,
    external: str | Sequence[str] = (),
    isolated: bool = False,
    max_drift: float | None = None,
    snapshot_every: int | None = None,
    log_every: int | None = None,
    **common: Unpack[Resumable],
) -> Any:
    """Moves bodies under their gravity. They are a snapshot, or a table with a row of
    m x y z vx vy vz for each; the result is such a table. `softening` may map the types of a
    snapshot to their lengths, and `external` has potentials such as "nfw,mass=100,a=16"."""
    by_type = None
    if isinstance(softening, Mapping):
        by_type = ",".join(f"{kind}={float(length)!r}" for kind, length in softening.items())
        softening = None
    externals = [external] if isinstance(external, str) else list(external)
    if len(externals) > _structs.MAX_EXTERNALS:
        raise Error(f"nbody takes at most {_structs.MAX_EXTERNALS} external potentials")
    with Call(common, bodies) as call:
        options = call.options(
            _structs.NbodyOptions,
            dt=dt,
            steps=steps,
            until=until,
            integrator=integrator,
            eta=eta,
            gravity=gravity,
            accuracy=accuracy,
            softening=softening,
            G=G,
            type_softening=by_type,
            external=externals,
            isolated=isolated,
            max_drift=max_drift,
            snapshot_every=snapshot_every,
            log_every=log_every,
        )
        return call.run("ts_nbody", call.operand(bodies, bodies=True), options)


def _kernels(kernel: Any) -> Sequence[Any]:
    """A list is a chain of kernels, unless it is the rows of one."""
    is_chain = isinstance(kernel, list | tuple) and (
        not kernel
        or any(isinstance(each, str | os.PathLike) or np.ndim(each) > 1 for each in kernel)
    )
    kernels = kernel if is_chain else [kernel]
    if len(kernels) > _structs.MAX_KERNELS:
        raise Error(f"filter takes at most {_structs.MAX_KERNELS} kernels")
    return list(kernels)


def filter(
    image: Operand,
    kernel: Operand | Sequence[Operand],
    *,
    axes: str | None = None,
    border: Literal["nearest", "reflect", "mirror", "wrap", "constant"] = "nearest",
    correlate: bool = False,
    gray: bool = False,
    abs: bool = False,
    method: Literal["auto", "direct"] = "auto",
    **common: Unpack[Resumable],
) -> Any:
    """Filters an image, or with `axes` such as "zyx" a volume. A kernel is a name such as
    "median:3" or an array of weights, and a list of them runs in order."""
    kernels = _kernels(kernel)
    with Call(common, image, *kernels) as call:
        options = call.options(
            _structs.FilterOptions,
            axes=axes,
            border=border,
            correlate=correlate,
            gray=gray,
            abs=abs,
            method=method,
        )
        _options.fill(options.reading, call.reading)
        for field, each in zip(options.kernel, kernels, strict=False):
            is_named = isinstance(each, str | os.PathLike)
            _options.fill(field, {"name": each} if is_named else {"weights": call.operand(each)})
        return call.run("ts_filter", call.operand(image), options)


def spiral(
    shape: Sequence[int] | None = None,
    *,
    center: tuple[float, float] | None = None,
    symmetry: float | None = None,
    curve: float | None = None,
    mode: Literal["log", "sin", "cos", "tan"] | None = None,
    radius: float | None = None,
    seed: int = 0,
    **common: Unpack[Common],
) -> Any:
    """Renders a spiral. `seed` draws the parameters that are not given."""
    with Call(common) as call:
        options = call.options(
            _structs.SpiralOptions,
            shape=shape,
            center=center,
            symmetry=symmetry,
            curve=curve,
            mode=mode,
            radius=radius,
            seed=seed,
        )
        return call.run("ts_spiral", options)


class Parts(NamedTuple):
    """What a CIGAR covers of the two sequences. If `strand` is -1, it aligns the target's part with
    the reverse complement of the query's."""

    query: slice
    target: slice
    strand: int


class Alignments(NamedTuple):
    """`cigars` and `parts` have the pairs that this rank aligned, by the indices of query and
    target. With `score_only`, or with a file as the output, they are empty. With `top`, `targets`
    has the index of the target of each score, or -1."""

    scores: Any
    cigars: dict[tuple[int, int], str]
    parts: dict[tuple[int, int], Parts]
    targets: NDArray[np.int64] | None


def _sequences(given: Path | Sequence[str]) -> Any:
    if isinstance(given, str | os.PathLike):
        return byref(_structs.SequenceList(_options.text("the operand", given)))
    strings = [_options.text("a sequence", s if isinstance(s, bytes) else str(s)) for s in given]
    return byref(_structs.SequenceList(None, len(strings), (c_char_p * len(strings))(*strings)))


def align(
    queries: Path | Sequence[str],
    targets: Path | Sequence[str] | None = None,
    *,
    pairs: Literal["all", "zip"] = "all",
    local: bool = False,
    strands: Literal["forward", "both"] = "forward",
    top: int | None = None,
    match: float | None = None,
    mismatch: float | None = None,
    matrix: Path | None = None,
    unknown: str | None = None,
    gap_open: float | None = None,
    gap_extend: float | None = None,
    free_end_gaps: bool = False,
    score_only: bool = False,
    **common: Unpack[Resumable],
) -> Alignments:
    """Aligns sequences optimally, from end to end or locally. An operand is a list of sequences, or
    the name of a FASTA or FASTQ file."""
    cigars: dict[tuple[int, int], str] = {}
    parts: dict[tuple[int, int], Parts] = {}
    hits = bytearray()

    def keep(address: int) -> None:
        pair = _structs.Alignment.from_address(address)
        cigars[pair.query, pair.target] = string_at(pair.cigar, pair.cigar_bytes).decode()
        query, target = (
            slice(p.start, p.start + p.count) for p in (pair.query_part, pair.target_part)
        )
        parts[pair.query, pair.target] = Parts(query, target, -1 if pair.is_reverse else 1)

    def keep_hits(address: int) -> None:
        hits.extend(string_at(address, 8 * options.top))

    with Call(common) as call:
        options = call.options(
            _structs.AlignOptions,
            pairs=pairs,
            local=local,
            strands=strands,
            top=top,
            match=match,
            mismatch=mismatch,
            matrix=matrix,
            unknown=unknown,
            gap_open=gap_open,
            gap_extend=gap_extend,
            free_end_gaps=free_end_gaps,
            score_only=score_only,
        )
        if not isinstance(call.output, str | os.PathLike):
            options.alignment = _structs.AlignmentCallback(call.handle.callbacks.guarded(keep))
        second = None if targets is None else _sequences(targets)
        options.hits = _structs.AlignmentCallback(call.handle.callbacks.guarded(keep_hits))
        scores = call.run("ts_align", _sequences(queries), second, options)
        best = np.frombuffer(hits, np.int64).reshape(-1, options.top) if hits else None
        return Alignments(scores, cigars, parts, best)


def info(**common: Unpack[Common]) -> dict[str, Any]:
    """Tries a kernel, and returns the record, which describes the build and the ranks."""
    with Call(common) as call:
        call.run("ts_info", call.fixed_options())
        return call.handle.record()


def probe(seconds: float = 0.15, **common: Unpack[Common]) -> dict[str, Any]:
    """Measures the devices, the links and the file system, and returns the record."""
    with Call(common) as call:
        call.run("ts_probe", float(seconds), call.fixed_options())
        return call.handle.record()


def _last() -> Handle:
    if not defaults.last:
        raise Error("this thread has run no operation yet")
    return defaults.last


def record() -> dict[str, Any]:
    """The run record of this thread's last operation: its times, its check and its `result`."""
    return _last().record()


def history() -> dict[str, NDArray[np.float64]]:
    """The history of this thread's last operation, such as a solver's residuals, by column."""
    return _last().history()


def trim() -> None:
    """Frees the workspace that is kept for this thread's next operations."""
    for handle in defaults.handles.values():
        handle.trim()
