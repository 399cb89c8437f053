"""The program for aarch64 gives this machine's bits. `make test-aarch64` runs this file, and sets
TESSERA_EMULATED to the command that starts that program."""

import os
import shlex

import numpy as np
import pytest
import zarr

from harness import execute, normal
from listings import datasets

PROBLEMS = [
    "convert gen:uniform,shape=50x61,seed=3",
    "convert gen:normal,shape=50x61,seed=3",
    "convert a.h5 --dtype f32",
    "convert signed.h5",
    "convert table.csv",
    "convert zstd.zarr",
    "convert blosc.zarr",
    "convert gzip.h5",
    "convert lzf.h5",
    "convert a.npz",
    "eval x*x/3+sqrt(abs(x)) x=a.h5",
    "axpy a.h5 a.h5 --alpha 0.3",
    "reduce a.h5 --op sum --axis 0",
    "matmul a.h5 a.h5 --method modular",
    "pi --intervals 10000",
    "laplace a.h5 --method jacobi --max-iter 20",
    "laplace a.h5",
    "nbody bodies.h5 --steps 3 --dt 0.001 --softening 0.1",
    "filter a.h5 --kernel gaussian:1 --kernel sobel",
    "spiral --shape 60x90 --seed 1",
    "align s.fasta --score-only --matrix blosum62",
    "align gen:dna,n=6,length=300",
]


@pytest.mark.parametrize("problem", PROBLEMS)
def test_same_bits(cpu, problem):
    cpu.save("a.h5", normal((67, 67)))
    counts = np.arange(-600, 600, dtype="i4").reshape(30, 40) // 7
    for codec in "gzip", "lzf":
        cpu.save(f"{codec}.h5", counts, chunks=(8, 16), compression=codec, shuffle=True)
    for codec in "zstd", "blosc":
        store = cpu.folder / f"{codec}.zarr"
        zarr.create_array(
            store, data=counts, chunks=(8, 16), compressors={"name": codec, "configuration": {}}
        )
    np.savez_compressed(cpu.folder / "a.npz", counts)
    cpu.save("bodies.h5", abs(normal((100, 7))))
    cpu.save("signed.h5", np.arange(-128, 128, dtype="i1"))
    (cpu.folder / "table.csv").write_text("\ufeffgröße,ü\n-0.1,1e-310\n2,3\n", "utf-8")
    (cpu.folder / "s.fasta").write_text(">é\nHEAGAWGHEE\n>b\nPAWHEAE\n>c\nMKVLWYC\n", "utf-8")
    cpu.run(*problem.split(), "-o", "native.h5")
    program = shlex.split(os.environ["TESSERA_EMULATED"])
    done = execute([*program, *problem.split(), "-o", "emulated.h5"], cpu.folder)
    assert done.returncode == 0, done.stderr
    found, expected = (datasets(cpu.folder / name) for name in ("emulated.h5", "native.h5"))
    assert expected and found.keys() == expected.keys()
    for name, array in expected.items():
        assert repr(found[name].tolist()) == repr(array.tolist()), name
