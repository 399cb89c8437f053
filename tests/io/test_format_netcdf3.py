"""NetCDF-3 files, as netCDF4 and SciPy write them."""

from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
import pytest
import scipy.io
import xarray

from harness import Tessera, assert_same_bits, normal

CLASSIC, CDF5 = "NETCDF3_CLASSIC", "NETCDF3_64BIT_DATA"
each_version = pytest.mark.parametrize("version", [CLASSIC, "NETCDF3_64BIT_OFFSET", CDF5])


def add(file: netCDF4.Dataset, name: str, axes: str, array: np.ndarray, **attributes: Any) -> None:
    """The axis "time" is unlimited."""
    for axis, size in zip(axes.split(), array.shape, strict=True):
        if axis not in file.dimensions:
            file.createDimension(axis, None if axis == "time" else size)
    fill = attributes.pop("_FillValue", None)
    variable = file.createVariable(name, array.dtype, axes.split(), fill_value=fill)
    variable.set_auto_maskandscale(False)
    variable.setncatts(attributes)
    variable[...] = array


def save(path: Path, version: str, **variables: tuple[str, np.ndarray]) -> None:
    with netCDF4.Dataset(path, "w", format=version) as file:
        file.history = "x" * 5001
        for name, (axes, array) in variables.items():
            add(file, name, axes, array)


@each_version
def test_fixed_and_record_variables(cpu: Tessera, version: str) -> None:
    t, depth = normal((7, 90, 101), "f4"), normal((90, 101))
    flags, time = np.arange(-10, 11, dtype="i1").reshape(7, 3), np.arange(7.0)
    save(
        cpu.folder / "a.nc", version, flags=("time n", flags), t=("time y x", t),
        depth=("y x", depth), time=("time", time),
    )  # fmt: skip
    found, record = cpu.result("convert", "a.nc:t", "--memory", "128K", ranks=3)
    assert_same_bits(found, t)
    assert record["inputs"][0]["dataset"] == "/t"
    assert_same_bits(cpu.result("convert", "a.nc:/depth")[0], depth)
    assert_same_bits(cpu.result("convert", "a.nc:flags")[0], flags.astype("i4"))
    assert_same_bits(cpu.result("convert", "a.nc:time")[0], time)
    assert cpu.refusal("convert", "a.nc").endswith("from: flags, t, depth, time (a coordinate)")


def test_boxes_that_cut_the_rows_of_records(cpu: Tessera) -> None:
    array = normal((3, 40, 3000), "f4")
    save(cpu.folder / "a.nc", CLASSIC, v=("time y x", array), time=("time", np.arange(3.0)))
    found, _ = cpu.result("reduce", "a.nc", "--op", "max", "--axis", 1, "--memory", "128K")
    assert_same_bits(found, array.max(axis=1))


def test_the_records_of_a_lone_variable_have_no_padding(cpu: Tessera) -> None:
    array = np.arange(15, dtype="i2").reshape(5, 3)
    with scipy.io.netcdf_file(cpu.folder / "a.cdf", "w") as file:
        file.createDimension("time", None)
        file.createDimension("x", 3)
        file.createVariable("v", "i2", ("time", "x"))[:] = array
    assert_same_bits(cpu.result("convert", "a.cdf")[0], array.astype("i4"))


def test_types_scalars_and_no_records(cpu: Tessera) -> None:
    arrays = {
        name: np.array([1, np.iinfo(name).max - 2], name) for name in ("u1", "u2", "u4", "i8")
    }
    save(
        cpu.folder / "a.nc", CDF5, **{name: ("x", array) for name, array in arrays.items()},
        scalar=("", np.array(2.5)), empty=("time x", np.zeros((0, 2))),
        text=("x", np.array([b"a", b"b"])),
    )  # fmt: skip
    for name, array in arrays.items():
        assert cpu.result("convert", f"a.nc:{name}")[0].tolist() == array.tolist()
    assert cpu.run("convert", "a.nc:scalar").stdout == "2.5\n"
    assert cpu.result("convert", "a.nc:empty")[0].shape == (0, 2)
    assert "text holds text" in cpu.refusal("convert", "a.nc:text")


def test_packing_and_missing_values(cpu: Tessera) -> None:
    stored = np.random.default_rng(0).integers(-100, 100, (4, 3000)).astype("i2")
    with netCDF4.Dataset(cpu.folder / "a.nc", "w", format=CLASSIC) as file:
        packing = {"scale_factor": 0.01, "add_offset": 273.15, "_FillValue": -99}
        add(file, "packed", "time x", stored, **packing)
        for dtype in "f4", "f8":
            marks = {"missing_value": np.array(7, dtype), "valid_max": np.array(90, dtype)}
            add(file, dtype, "time x", stored.astype(dtype), **marks)
        file.createVariable("unwritten", "f4", ("time",))[0] = 4
    with netCDF4.Dataset(cpu.folder / "a.nc") as file:
        for name, variable in file.variables.items():
            assert_same_bits(cpu.result("convert", f"a.nc:{name}")[0], variable[:].filled(np.nan))
    assert_same_bits(cpu.result("convert", "a.nc:packed", "--as-stored")[0], stored.astype("i4"))


def test_a_result_keeps_the_description(cpu: Tessera) -> None:
    names = np.array([b"north", b"s"], "S5").view("S1").reshape(2, 5)
    with netCDF4.Dataset(cpu.folder / "a.nc", "w", format=CLASSIC) as file:
        file.title = "Stations"
        add(file, "time", "time", np.int32([0, 31, 59]), units="days since 2000-01-01")
        add(file, "rain", "time site", normal((3, 2)), units="mm", coordinates="name height")
        add(file, "name", "site letters", names)
        add(file, "height", "site", np.float32([10, 2.5]), units="m")
    cpu.run("convert", "a.nc", "-o", "b.nc", ranks=2)
    with (
        xarray.open_dataset(cpu.folder / "a.nc") as a,
        xarray.open_dataset(cpu.folder / "b.nc") as b,
    ):
        assert b.title == a.title
        xarray.testing.assert_identical(b.rain, a.rain.assign_coords(name=a.name.astype(str)))


@each_version
@pytest.mark.parametrize("axes", ["time x", "y x"])
def test_a_truncated_file(cpu: Tessera, version: str, axes: str) -> None:
    path = cpu.folder / "a.nc"
    save(path, version, v=(axes, normal((3, 5))))
    content = path.read_bytes()
    end = content.index(normal((3, 5)).astype(">f8").tobytes()) + 3 * 5 * 8
    path.write_bytes(content[: end - 1])
    assert f"a.nc is truncated: its variables take {end} bytes" in cpu.refusal("convert", "a.nc")
    path.write_bytes(content[:3000])
    assert "its header is truncated" in cpu.refusal("convert", "a.nc")


def test_a_path_that_looks_like_a_url_is_a_path(cpu: Tessera) -> None:
    save(cpu.folder / "plain.nc", CLASSIC, v=("x", np.array([1.5])))
    (cpu.folder / "file:").mkdir()
    (cpu.folder / "plain.nc").rename(cpu.folder / "file:/a#mode=nczarr,file.nc")
    assert cpu.run("convert", "file://a#mode=nczarr,file.nc").stdout == "1.5\n"
