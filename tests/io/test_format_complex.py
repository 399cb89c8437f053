"""Complex arrays as NumPy, h5py, MATLAB and SciPy save them."""

import h5py
import numpy as np
import pytest
import scipy.io
import scipy.sparse

from harness import assert_same_bits, normal


def read(cpu, name, *options):
    return cpu.result("convert", name, "--memory=64K", "--check", *options, ranks=2)[0]


def pairs(z, names, code):
    stored = np.empty(z.shape, [(name, code) for name in names])
    for name in names:
        stored[name] = z.real if name[0] in "rR" else z.imag
    return stored


@pytest.mark.parametrize("code", ["<c8", ">c8", "<c16", ">c16"])
@pytest.mark.parametrize("order", "CF")
def test_numpy(cpu, code, order):
    z = normal((40, 3, 50), code[1:])
    np.save(cpu.folder / "z.npy", z.astype(code, order=order))
    assert_same_bits(read(cpu, "z.npy"), z)
    cpu.run("convert", "z.npy", "-o", "out.npy")
    assert_same_bits(np.load(cpu.folder / "out.npy"), z)


@pytest.mark.parametrize(
    "names, code, dtype",
    [
        ("r i", "<f8", "c16"),
        ("r i", ">f4", "c8"),
        ("i r", "<f8", "c16"),
        ("Re Im", "<f4", "c8"),
        ("real imag", "i1", "c8"),
        ("r i", "<f2", "c8"),
        ("real imag", "<i4", "c16"),
    ],
)
@pytest.mark.parametrize("storage", [{}, {"chunks": (7, 30), "compression": "gzip"}])
def test_hdf5_compounds(cpu, names, code, dtype, storage):
    z = (normal((90, 70), dtype) * 20).round() + 0
    assert_same_bits(read(cpu, cpu.save("z.h5", pairs(z, names.split(), code), **storage)), z)


def test_matlab(cpu):
    z = normal((30, 20), "c16")
    with h5py.File(cpu.folder / "z.mat", "w", userblock_size=512) as file:
        file["Z"] = pairs(z.T, ["real", "imag"], "f8")
        file["Z"].attrs["MATLAB_class"] = np.bytes_("double")
    assert_same_bits(read(cpu, "z.mat"), z)


def test_a_virtual_dataset(cpu):
    z = normal((4, 5), "c8")
    layout = h5py.VirtualLayout((8, 5), "c8")
    layout[:4] = layout[4:] = h5py.VirtualSource(cpu.save("part.h5", z), "data", z.shape)
    with h5py.File(cpu.folder / "z.h5", "w") as file:
        file.create_virtual_dataset("data", layout)
    assert_same_bits(read(cpu, "z.h5"), np.vstack([z, z]))


def test_other_pairs_and_packed_values_are_refused(cpu):
    for name, dtype in (
        ("xy.h5", [("x", "f8"), ("y", "f8")]),
        ("long.h5", [("r", "i8"), ("i", "i8")]),
    ):
        assert "not a complex number" in cpu.refusal("convert", cpu.save(name, np.zeros(2, dtype)))
    z = normal(3, "c16")
    with h5py.File(cpu.folder / cpu.save("z.h5", z), "a") as file:
        file["data"].attrs["_FillValue"] = complex(np.nan, np.nan)
    assert_same_bits(read(cpu, "z.h5"), z)
    with h5py.File(cpu.folder / "z.h5", "a") as file:
        file["data"].attrs["scale_factor"] = 2.0
    assert "scale_factor" in cpu.refusal("convert", "z.h5")
    assert_same_bits(read(cpu, "z.h5", "--as-stored"), z)


@pytest.mark.parametrize("symmetry", ["general", "symmetric", "skew-symmetric", "hermitian"])
@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.coo_matrix])
def test_matrix_market(cpu, symmetry, form):
    z = (normal((30, 30), "c16") * 64).round() / 8
    z += {"general": 0, "symmetric": z.T, "skew-symmetric": -z.T, "hermitian": z.conj().T}[symmetry]
    scipy.io.mmwrite(cpu.folder / "z.mtx", form(z), symmetry=symmetry)
    np.testing.assert_array_equal(read(cpu, "z.mtx"), z)


def test_matrix_market_output_keeps_every_bit(cpu):
    z = normal((300, 250), "c16")
    cpu.run("convert", cpu.save("z.h5", z), "-o", "z.mtx", ranks=2)
    assert_same_bits(scipy.io.mmread(cpu.folder / "z.mtx"), z)
    assert_same_bits(read(cpu, "z.mtx"), z)


def test_a_snapshot_cannot_be_complex(cpu):
    cpu.run("nbody", "gen:plummer,n=9", "--steps=0", "-o", "s.h5")
    with h5py.File(cpu.folder / "s.h5", "a") as file:
        file["PartType1/Velocities"] = file.pop("PartType1/Velocities")[()] * 1j
    assert "/PartType1/Velocities is complex" in cpu.refusal("nbody", "s.h5", "--steps=0")
