"""The script that a user would write instead: h5py_cupy.py matmul|add A.h5 B.h5 OUTPUT.h5"""

import sys

import cupy
import h5py


def main(operation: str, first: str, second: str, output: str) -> None:
    with h5py.File(first) as a, h5py.File(second) as b:
        result = getattr(cupy, operation)(cupy.asarray(a["data"][:]), cupy.asarray(b["data"][:]))
    with h5py.File(output, "w") as file:
        file["data"] = cupy.asnumpy(result)


if __name__ == "__main__":
    main(*sys.argv[1:])
