"""Calls BLAS, cuBLAS and ScaLAPACK as their users do, with the drop-in preloaded."""

import ctypes
import re
from ctypes import byref, c_int, c_void_p
from ctypes.util import find_library

import numpy as np
import pytest

from callers import call_in_program
from harness import BUILD, mpi_library, normal

DROPIN = BUILD / "libtessera-dropin.so"
LETTERS = {"f4": "s", "f8": "d", "c8": "c", "c16": "z"}

# Its functions are those that a linked program would get.
program = ctypes.CDLL(None)


def mpi_family():
    return "mpich" if "MPICH" in mpi_library() else "openmpi"


def scalapack_library():
    name = f"scalapack-{mpi_family()}"
    in_bundle = next(BUILD.glob(f"lib/lib{name}.so*"), None)
    return in_bundle or find_library(name) or pytest.skip("needs ScaLAPACK")


def reports(text):
    """The lines of the processes that made any call."""
    return re.findall(r"^tessera: (took \d+ of [1-9].*)$", text, re.MULTILINE)


def with_dropin(report, mode="all", ranks=0, devices=("cpu", "cuda")):
    """Makes a test of a function as callers.in_program does. Each rank's report must match."""

    def make_test(function):
        def run(tessera):
            settings = {"TESSERA_DROPIN": mode, "TESSERA_REPORT": 1}
            if ranks:
                settings["SCALAPACK"] = scalapack_library()
            prelude = "from dropins import *\n"
            done = call_in_program(
                tessera, function, ranks, prelude, env=settings, preload=[DROPIN]
            )
            lines = reports(done.stderr)
            assert len(lines) == max(ranks, 1), done.stderr
            assert all(re.fullmatch(report, line) for line in lines), done.stderr

        return pytest.mark.parametrize("tessera", devices, indirect=True)(run)

    return make_test


def whole(shape, dtype="f8", seed=0):
    """Stored by columns. Products of such numbers are exact in any order."""
    return np.asfortranarray((normal(shape, dtype, seed) * 4).round())


def product(a, b, forms="NN"):
    """Without BLAS."""
    a, b = ({"N": x, "T": x.T, "C": x.conj().T}[f] for x, f in zip((a, b), forms, strict=True))
    return np.einsum("il,lj->ij", a, b)


def stored(rows, columns, form):
    return (rows, columns) if form == "N" else (columns, rows)


def by_address(value, dtype):
    """An argument of a Fortran routine."""
    if isinstance(value, str):
        return value.encode()
    if isinstance(value, int):
        return byref(c_int(value))
    return (value if isinstance(value, np.ndarray) else np.array(value, dtype)).ctypes


def fortran(name, dtype, *arguments):
    """The name has ? for the type's letter. Give scalars as floats or complex numbers."""
    function = getattr(program, name.replace("?", LETTERS[dtype]))
    function(*(by_address(value, dtype) for value in arguments))


class Cublas:
    """A handle of the cuBLAS that CuPy has loaded."""

    def __init__(self, cupy):
        from cupy_backends.cuda.libs import cublas

        self.cupy, self.api, self.handle = cupy, cublas, cublas.create()

    def gemm(self, name, forms, alpha, a, b, beta, c, m=None):
        """The matrices are stored by columns, and may be parts of larger ones. A scalar is a
        number, or an array on the GPU. Returns the status."""
        integer = ctypes.c_int64 if name.endswith("_64") else c_int
        dtype, is_ex = f"{c.dtype.kind}{c.itemsize}", "Ex" in name
        scalars = [s if hasattr(s, "get") else np.array(s, dtype) for s in (alpha, beta)]
        alpha, beta = (c_void_p(s.data.ptr) if hasattr(s, "get") else s.ctypes for s in scalars)
        code = [{"f4": 0, "f8": 1, "c8": 4, "c16": 5}[dtype]] * is_ex
        of_a, of_b, of_c = (
            [c_void_p(x.data.ptr), *code, integer(x.strides[1] // x.itemsize)] for x in (a, b, c)
        )
        sizes = map(integer, (m or c.shape[0], c.shape[1], a.shape[forms[0] == "N"]))
        last = [68 if dtype in ("f4", "c8") else 70, -1] * is_ex
        function = getattr(program, name.replace("?", LETTERS[dtype].upper()))
        first = c_void_p(self.handle), *map("NTC".index, forms), *sizes
        return function(*first, alpha, *of_a, *of_b, beta, *of_c, *last)


class Grid:
    """A BLACS grid of some ranks, given as rows of their numbers. All ranks make it together."""

    def __init__(self, scalapack, ranks):
        self.scalapack, self.shape, handle = scalapack, np.shape(ranks), c_int()
        scalapack.Cblacs_get(-1, 0, byref(handle))
        ranks = np.asfortranarray(ranks, "i4")
        scalapack.Cblacs_gridmap(byref(handle), ranks.ctypes, len(ranks), *self.shape)
        self.handle, found = handle.value, [c_int(-1) for _ in range(4)]
        if self.handle >= 0:
            scalapack.Cblacs_gridinfo(handle, *map(byref, found))
        self.place = found[2].value, found[3].value

    def part(self, matrix, blocks, sources, firsts=None):
        """This rank's part, with a gap after each column. A source of -1 gives all places all."""
        chosen = []
        for axis, size in enumerate(matrix.shape):
            number = (np.arange(size) - (firsts or blocks)[axis]) // blocks[axis] + 1
            owner = (sources[axis] + number.clip(0)) % self.shape[axis]
            chosen.append((owner == self.place[axis]) | (sources[axis] < 0))
        return np.asfortranarray(
            np.pad(matrix[np.ix_(*chosen)], [(0, 3), (0, 0)], "constant", constant_values=7)
        )

    def descriptor(self, matrix, blocks, sources, firsts=None):
        pitch = len(self.part(matrix, blocks, sources, firsts))
        start = [2 if firsts else 1, self.handle, *matrix.shape, *(firsts or ())]
        return np.array([*start, *blocks, *sources, pitch], "i4")

    def gemm(self, forms, sizes, alpha, beta, matrices, corners, layouts):
        """Returns this rank's part of C. Corners count from 0."""
        parts = [self.part(x, *layout) for x, layout in zip(matrices, layouts, strict=True)]
        if matrices[0] is matrices[1]:
            parts[1] = parts[0]
        a, b, c = (
            (part, corner[0] + 1, corner[1] + 1, self.descriptor(x, *layout))
            for part, x, corner, layout in zip(parts, matrices, corners, layouts, strict=True)
        )
        dtype = f"{parts[2].dtype.kind}{parts[2].itemsize}"
        fortran("p?gemm_", dtype, *forms, *sizes, alpha, *a, *b, beta, *c)
        return parts[2]
