"""MATLAB v7.3 and NetCDF-4 files, laid out with h5py as those programs do it."""

import contextlib

import h5py
import numpy as np
import pytest

from harness import assert_same_bits, normal

NAN = np.nan


@contextlib.contextmanager
def matlab_file(cpu):
    with h5py.File(cpu.folder / "a.mat", "w", userblock_size=512) as file:
        yield file
    with open(cpu.folder / "a.mat", "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


def add_matlab(file, name, array, kind="double", **storage):
    dataset = file.create_dataset(name, data=np.transpose(array), **storage)
    dataset.attrs["MATLAB_class"] = np.bytes_(kind)
    return dataset


def add_netcdf(file, name, array, **attributes):
    dataset = file.create_dataset(name, data=array)
    for key, value in attributes.items():
        dataset.attrs[key] = np.bytes_(value) if isinstance(value, str) else np.atleast_1d(value)
    return dataset


@pytest.mark.parametrize("storage", [{}, {"chunks": (7, 3, 50), "compression": "gzip"}])
def test_matlab_axes_are_the_authors(cpu, storage):
    array = normal((130, 5, 40))
    with matlab_file(cpu) as file:
        add_matlab(file, "A", array, **storage)
        add_matlab(file, "title", np.array([[104, 105]], "u2"), "char")
        add_matlab(file, "when", np.ones((1, 6), "u4"), "datetime")
        add_matlab(file, "#refs#/b", [[1.0]])
        file["#subsystem#/MCOS"] = [1]
    found, _ = cpu.result("convert", "a.mat", "--memory", "128K", "--check", ranks=3)
    assert_same_bits(found, array)


def test_matlab_variables_that_are_no_plain_array(cpu):
    with matlab_file(cpu) as file:
        add_matlab(file, "E", np.array([0, 3], "u8"), "single").attrs["MATLAB_empty"] = np.uint8(1)
        add_matlab(file, "Z", np.zeros((2, 2), [("real", "f8"), ("imag", "f8")]))
        add_matlab(file, "title", np.array([[104, 105]], "u2"), "char")
        sparse = file.create_group("S")
        sparse.attrs.update(MATLAB_class=np.bytes_("double"), MATLAB_sparse=np.uint64(2))
        sparse.update(data=[5.0], ir=np.uint64([1]), jc=np.uint64([0, 1]))
    assert_same_bits(cpu.result("convert", "a.mat:E")[0], np.zeros((0, 3), "f4"))
    assert cpu.refusal("convert", "a.mat").endswith("from: /E, /S, /Z")
    assert "/S is sparse; save full()" in cpu.refusal("convert", "a.mat:/S")
    assert_same_bits(cpu.result("convert", "a.mat:/Z")[0], np.zeros((2, 2), "c16"))
    assert "/title is a MATLAB char" in cpu.refusal("convert", "a.mat:/title")


def test_netcdf_packed_variable_among_its_coordinates(cpu):
    stored = np.random.default_rng(0).integers(-100, 100, (90, 200)).astype(">i2")
    with h5py.File(cpu.folder / "a.nc", "w") as file:
        packing = {"scale_factor": 0.01, "add_offset": 273.15, "_FillValue": np.int16(-99)}
        add_netcdf(file, "t", stored, coordinates="height", missing_value=[7, 8], **packing)
        add_netcdf(file, "lat", np.arange(90.0), bounds="lat_bnds").make_scale("lat")
        add_netcdf(file, "lat_bnds", np.zeros((90, 2)))
        add_netcdf(file, "height", 2.0)
        bare = file.create_dataset("data", (200,), ">f4")
        bare.make_scale("This is a netCDF dimension but not a netCDF variable.       200")
    expected = np.where(np.isin(stored, [-99, 7, 8]), NAN, stored * 0.01 + 273.15)
    assert_same_bits(cpu.result("convert", "a.nc", "--memory", "128K", ranks=3)[0], expected)
    assert_same_bits(cpu.result("convert", "a.nc:lat")[0], np.arange(90.0))
    assert "a dimension without values" in cpu.refusal("convert", "a.nc:/data")


@pytest.mark.parametrize(
    "stored, attributes, expected",
    [
        (np.int8([1, -56, -1]), {"_Unsigned": "true"}, np.uint8([1, 200, 255])),
        (
            np.int8([1, -56, -1]),
            {"_Unsigned": "true", "_FillValue": np.int8(-1), "scale_factor": np.float32(0.5)},
            np.float32([0.5, 100, NAN]),
        ),
        (np.int32([2**31 - 1, -9]), {"_FillValue": np.int32(-9)}, np.float64([2**31 - 1, NAN])),
        (np.float32([1e20, -0.0]), {"missing_value": 1e20}, np.float32([NAN, -0.0])),
    ],
)
def test_netcdf_types(cpu, stored, attributes, expected):
    with h5py.File(cpu.folder / "a.nc", "w") as file:
        add_netcdf(file, "v", stored, **attributes)
    assert_same_bits(cpu.result("convert", "a.nc")[0], expected)


def test_netcdf_elements_that_were_never_written(cpu):
    with h5py.File(cpu.folder / "a.nc", "w") as file:
        file.attrs["_NCProperties"] = np.bytes_("version=2")
        file.create_dataset("v", (2,), "f4", fillvalue=9.969209968386869e36)[0] = 4
        add_netcdf(file, "w", [1], scale_factor="large")
    assert cpu.run("convert", "a.nc:v").stdout.split() == ["4", "nan"]
    assert "scale_factor is not a number" in cpu.refusal("convert", "a.nc:w")


@pytest.mark.parametrize("name", ["b.mat", "b.dat"])
def test_formats_that_are_only_read(cpu, name):
    message = cpu.refusal("convert", "gen:normal,shape=2x2", "-o", name)
    assert "read but not written; use one of h5" in message and "npy" in message
