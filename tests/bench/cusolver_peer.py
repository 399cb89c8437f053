"""Times cuSOLVER's factorisation and one solve in f64: cusolver_peer.py lu|cholesky N COUNT"""

import ctypes
import sys
import time
from ctypes import byref, c_int64, c_size_t, c_void_p

import cupy

method, n, count = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
library = ctypes.CDLL(
    f"libcusolver.so.{max(cupy.cuda.runtime.runtimeGetVersion() // 1000 - 1, 11)}"
)
F64, LOWER, AS_IS = 1, 0, 0
handle, settings, size = c_void_p(), c_void_p(), c_int64(n)


def call(name: str, *arguments: object) -> None:
    pointers = (c_void_p(a.data.ptr) if isinstance(a, cupy.ndarray) else a for a in arguments)
    if status := getattr(library, f"cusolverDn{name}")(*pointers):
        sys.exit(f"{name} failed with status {status}")


call("Create", byref(handle))
call("CreateParams", byref(settings))
given = cupy.random.default_rng(0).standard_normal((n, n))
if method == "cholesky":
    given[cupy.diag_indices(n)] = 4 * n**0.5
a, b = cupy.empty_like(given), cupy.empty(n)
pivots, info = cupy.empty(n, "i8"), cupy.zeros(1, "i4")
start = (handle, settings, *((size, size) if method == "lu" else (LOWER, size)), F64, a, size)
name, on_device, on_host = "Xgetrf" if method == "lu" else "Xpotrf", c_size_t(), c_size_t()
call(f"{name}_bufferSize", *start, F64, byref(on_device), byref(on_host))
work = (
    cupy.empty(on_device.value, "u1"),
    on_device,
    ctypes.create_string_buffer(on_host.value),
    on_host,
)
for run in range(1 + count):
    a[...], b[...] = given, 1
    cupy.cuda.Device().synchronize()
    began = time.perf_counter()
    system = size, c_int64(1), F64, a, size
    if method == "lu":
        call(name, *start, pivots, F64, *work, info)
        call("Xgetrs", handle, settings, AS_IS, *system, pivots, F64, b, size, info)
    else:
        call(name, *start, F64, *work, info)
        call("Xpotrs", handle, settings, LOWER, *system, F64, b, size, info)
    cupy.cuda.Device().synchronize()
    if run > 0:
        print(time.perf_counter() - began)
if not cupy.isfinite(b).all():
    sys.exit("cuSOLVER found no solution")
