"""The structs of tessera.h. A test compares their layout with the C compiler's."""

from ctypes import (
    CFUNCTYPE,
    POINTER,
    Structure,
    c_bool,
    c_char_p,
    c_double,
    c_int,
    c_int64,
    c_void_p,
)
from typing import Any

MAX_AXES, MAX_KERNELS, MAX_EXTERNALS = 8, 16, 8
HOST, GPU = 0, 1
WALL_FIXED, WALL_FLUX, WALL_PERIODIC = 1, 2, 3

# Each callback takes only its first parameter; see Callbacks.guarded.
Message = CFUNCTYPE(None, c_char_p)
Interrupted = CFUNCTYPE(c_int, c_void_p)
Allocator = AlignmentCallback = CFUNCTYPE(None, c_void_p)

STRUCTS: dict[str, Any] = {}


def _struct(name: str, /, **fields: Any) -> Any:
    STRUCTS[name] = type(name, (Structure,), {"_fields_": list(fields.items())})
    return STRUCTS[name]


ContextOptions = _struct(
    "ts_context_options",
    device=c_int,
    gpu=c_int,
    threads=c_int,
    io=c_int,
    transport=c_int,
    memory=c_int64,
    kept_memory=c_int64,
    data=c_void_p,
    note=c_void_p,
    warning=Message,
    progress=c_void_p,
    interrupted=Interrupted,
    fatal=c_void_p,
    argc=c_int,
    argv=c_void_p,
    startup_seconds=c_double,
    trim_libraries=c_bool,
)
HistoryView = _struct(
    "ts_history_view",
    name=c_char_p,
    values=POINTER(c_double),
    rows=c_int64,
    width=c_int64,
    stride=c_int64,
)
Complex = _struct("ts_complex", real=c_double, imag=c_double)
Shape = _struct("ts_shape", axes=c_int, size=c_int64 * MAX_AXES)
Range = _struct("ts_range", start=c_int64, count=c_int64)
Box = _struct("ts_box", axes=c_int, range=Range * MAX_AXES)
Block = _struct("ts_block", data=c_void_p, place=c_int, dtype=c_int, box=Box, strides=c_void_p)
ReadOptions = _struct(
    "ts_read_options",
    header=c_int,
    separator=c_int,
    decimal=c_int,
    as_stored=c_bool,
    bodies=c_bool,
    result=c_void_p,
)
Options = _struct(
    "ts_options",
    dtype=c_int,
    check=c_bool,
    repeat=c_int64,
    checkpoint=c_char_p,
    checkpoint_every=c_double,
)
Variable = _struct("ts_variable", name=c_char_p, array=c_void_p, value=c_double)
ReduceOptions = _struct(
    "ts_reduce_options",
    common=Options,
    op=c_int,
    axis=c_int64,
    axes=c_char_p,
    ddof=c_int64,
    skip_nan=c_bool,
    keep_missing=c_bool,
)
MatvecOptions = _struct("ts_matvec_options", common=Options, transpose=c_bool)
MatmulOptions = _struct(
    "ts_matmul_options",
    common=Options,
    transpose_a=c_bool,
    transpose_b=c_bool,
    conjugate_a=c_bool,
    conjugate_b=c_bool,
    method=c_int,
    alpha=Complex,
    beta=Complex,
    plus=c_void_p,
)
SolveOptions = _struct("ts_solve_options", common=Options, method=c_int, block=c_int64)
Wall = _struct("ts_wall", kind=c_int, value=c_double)
LaplaceOptions = _struct(
    "ts_laplace_options",
    common=Options,
    shape=Shape,
    left=Wall,
    right=Wall,
    top=Wall,
    bottom=Wall,
    front=Wall,
    back=Wall,
    source=c_void_p,
    coefficient=c_void_p,
    fixed=c_void_p,
    spacing=c_double * 3,
    method=c_int,
    tol=c_double,
    atol=c_double,
    max_iter=c_int64,
    test_every=c_int64,
)
NbodyOptions = _struct(
    "ts_nbody_options",
    common=Options,
    dt=c_double,
    steps=c_int64,
    until=c_double,
    integrator=c_int,
    eta=c_double,
    gravity=c_int,
    accuracy=c_double,
    softening=c_double,
    G=c_double,
    type_softening=c_char_p,
    external=c_char_p * MAX_EXTERNALS,
    isolated=c_bool,
    max_drift=c_double,
    snapshot_every=c_int64,
    log_every=c_int64,
)
FilterKernel = _struct("ts_filter_kernel", name=c_char_p, weights=c_void_p)
FilterOptions = _struct(
    "ts_filter_options",
    common=Options,
    kernel=FilterKernel * MAX_KERNELS,
    reading=ReadOptions,
    axes=c_char_p,
    border=c_int,
    correlate=c_bool,
    gray=c_bool,
    abs=c_bool,
    method=c_int,
)
SpiralOptions = _struct(
    "ts_spiral_options",
    common=Options,
    shape=Shape,
    center=c_double * 2,
    symmetry=c_double,
    curve=c_double,
    mode=c_int,
    radius=c_double,
    seed=c_int64,
)
SequenceList = _struct(
    "ts_sequence_list", operand=c_char_p, count=c_int64, residues=POINTER(c_char_p)
)
Alignment = _struct(
    "ts_alignment",
    query=c_int64,
    target=c_int64,
    score=c_double,
    cigar=c_void_p,
    cigar_bytes=c_int64,
    column=c_int64,
    query_part=Range,
    target_part=Range,
    is_reverse=c_bool,
)
AlignOptions = _struct(
    "ts_align_options",
    common=Options,
    pairs=c_int,
    strands=c_int,
    top=c_int64,
    match=c_double,
    mismatch=c_double,
    matrix=c_char_p,
    unknown=c_char_p,
    gap_open=c_double,
    gap_extend=c_double,
    local=c_bool,
    free_end_gaps=c_bool,
    score_only=c_bool,
    alignment=AlignmentCallback,
    hits=AlignmentCallback,
    data=c_void_p,
)
