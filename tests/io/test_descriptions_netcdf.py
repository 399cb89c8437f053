"""Axes, coordinates and attributes in NetCDF-4 and HDF5, as xarray writes and reads them."""

import json
import signal

import h5py
import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import tessera_analysis
from harness import DTYPES

ENGINES = "netcdf4", "h5netcdf"
OUTPUTS = "out.nc", "out.h5"


def opened(path, engine="netcdf4", **options):
    return xr.load_dataset(path, engine=engine, decode_coords="all", **options)


def assert_kept(cpu, source, name, output, ranks=1, selector=""):
    """Converts a variable, and compares what xarray makes of the two files."""
    done = cpu.run("convert", source + selector, "-o", output, "--force", ranks=ranks)
    assert "warning" not in done.stderr
    for engine in ENGINES:
        wanted = opened(cpu.folder / source, engine)[name]
        found = opened(cpu.folder / output, engine)[name if output.endswith(".nc") else "data"]
        xr.testing.assert_identical(found.rename(name), wanted)
        assert [found[c].dtype for c in wanted.coords] == [wanted[c].dtype for c in wanted.coords]


def ocean():
    times = pd.date_range("2001-01-01", periods=4, freq="MS")
    values = np.arange(60, dtype="f4").reshape(4, 3, 5)
    values[1, 1, 1] = np.nan
    attributes = {
        "units": "°C",
        "long_name": "sea surface temperature",
        "comment": "",
        "sensors": ["a", "bc"],
        "counts": np.array([1, 2**40]),
        "limit": np.inf,
        "weight": np.float32(0.1),
        "table": np.arange(10000.0),
    }
    data = xr.Dataset(
        {"sst": (("time", "lat", "lon"), values, attributes)},
        {
            "time": ("time", times, {"bounds": "time_bnds"}),
            "time_bnds": (("time", "nv"), np.stack([times, times + pd.Timedelta(days=9)], 1)),
            "lat": ("lat", np.array([-0.1, 0, 0.1], "f4"), {"units": "degrees_north"}),
            "lon": ("lon", np.arange(5, dtype="i4"), {"units": "degrees_east"}),
            "area": (("lon", "lat"), np.arange(15.0).reshape(5, 3), {"units": "m2"}),
            "season": ("time", ["winter", "hiver", "frühling", ""]),
            "depth": ((), 2.5, {"units": "m"}),
            "model": "ocean 2",
        },
        {"title": "Sea", "history": "x" * 70000},
    )
    data.time.encoding["units"] = "days since 2000-01-01"
    return data


@pytest.mark.parametrize("output", OUTPUTS)
@pytest.mark.parametrize(("engine", "ranks"), [("netcdf4", 3), ("h5netcdf", 1)])
def test_a_variable_keeps_its_description(cpu, output, engine, ranks):
    ocean().to_netcdf(cpu.folder / "in.nc", engine=engine, unlimited_dims=["time"])
    assert_kept(cpu, "in.nc", "sst", output, ranks)
    found, wanted = opened(cpu.folder / output), opened(cpu.folder / "in.nc")
    xr.testing.assert_identical(found.time_bnds, wanted.time_bnds)
    assert found.attrs.items() >= wanted.attrs.items()


@pytest.mark.parametrize("output", OUTPUTS)
def test_a_result_reads_back_without_a_name(cpu, output):
    ocean().to_netcdf(cpu.folder / "in.nc")
    cpu.run("convert", "in.nc", "-o", output)
    cpu.run("convert", output, "-o", "again.nc")
    with xr.open_dataarray(cpu.folder / "again.nc", decode_coords="all") as found:
        xr.testing.assert_identical(found, opened(cpu.folder / "in.nc").sst)
    with tessera_analysis.open(cpu.folder / output) as result:
        np.testing.assert_array_equal(result.data, ocean().sst)
        assert result.record["command"] == "convert"
        assert "lat" in result and "nv" not in result


def test_netcdf_can_add_to_a_result(cpu):
    cpu.run("laplace", "--shape", "9x8", "-o", "out.nc")
    with netCDF4.Dataset(cpu.folder / "out.nc", "a") as file:
        file["data"].units = "V"
        assert json.loads(file.tessera_run)["command"] == "laplace"
        field = file["data"][:]
    np.testing.assert_array_equal(cpu.result("convert", "out.nc")[0], field)
    assert opened(cpu.folder / "result.h5")["data"].units == "V"


def test_packing_is_applied_and_not_passed_on(cpu):
    data = ocean().assign_coords(
        time=pd.to_datetime(["2001-01-01 00:00:00.000000001", *[None] * 3])
    )
    packed = {"dtype": "i2", "scale_factor": 0.5, "add_offset": 3.0, "_FillValue": -99}
    nanoseconds = {"units": "nanoseconds since 1970-01-01", "dtype": "i8", "_FillValue": -1}
    encoding = {"sst": packed, "area": packed, "time": nanoseconds, "season": {"dtype": "S1"}}
    data.drop_vars("time_bnds").to_netcdf(cpu.folder / "in.nc", encoding=encoding)
    cpu.run("convert", "in.nc", "-o", "out.nc")
    found = opened(cpu.folder / "out.nc")
    xr.testing.assert_equal(found.sst, data.sst)
    assert "scale_factor" not in found.sst.encoding
    cpu.run("convert", "in.nc", "--as-stored", "-o", "stored.nc")
    assert "units" not in opened(cpu.folder / "stored.nc").sst.attrs


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_value_of_a_type_is_data(cpu, dtype):
    kind = np.dtype(DTYPES[dtype])
    values = np.array([[0, 1, netCDF4.default_fillvals[DTYPES[dtype]]]], kind)
    np.save(cpu.folder / "in.npy", values)
    cpu.run("convert", "in.npy", "-o", "out.nc")
    for found in opened(cpu.folder / "out.nc")["data"], cpu.result("convert", "out.nc")[0]:
        np.testing.assert_array_equal(found, values, strict=True)


@pytest.mark.parametrize("output", OUTPUTS)
@pytest.mark.parametrize("part", [{"time": 0, "lat": 0, "lon": 1}, {"time": slice(0)}])
def test_scalars_and_empty_arrays(cpu, output, part):
    ocean().drop_vars("season").isel(part).to_netcdf(cpu.folder / "in.nc")
    assert_kept(cpu, "in.nc", "sst", output)


def test_names_that_clash(cpu):
    coordinates = {"data": [5, 6], "run": [7, 8, 9], "history": ("run", [1, 2, 3])}
    wanted = xr.DataArray(np.arange(6.0).reshape(2, 3), coordinates, ("data", "run"), "t")
    wanted.to_netcdf(cpu.folder / "in.nc")
    renamed = {"out.nc": {"history"}, "out.h5": {"data", "run", "history"}}
    for output, names in renamed.items():
        cpu.run("convert", "in.nc", "-o", output)
        found = opened(cpu.folder / output)["t" if output == "out.nc" else "data"]
        xr.testing.assert_equal(found, wanted.rename({name: f"{name}_1" for name in names}))
        np.testing.assert_array_equal(cpu.result("convert", output)[0], wanted)
        with tessera_analysis.open(cpu.folder / output) as result:
            np.testing.assert_array_equal(result.data, wanted)


def test_a_coordinate_as_the_array_and_a_dimension_used_twice(cpu):
    with netCDF4.Dataset(cpu.folder / "in.nc", "w") as file:
        file.createDimension("x", 2)
        file.createVariable("x", "f8", "x")[:] = [3, 4]
        file.createVariable("covariance", "f8", ("x", "x"))[:] = np.eye(2)
    cpu.run("convert", "in.nc:x", "-o", "x.nc")
    xr.testing.assert_equal(
        opened(cpu.folder / "x.nc")["data"], xr.DataArray([3, 4], [("x", [3, 4])])
    )
    cpu.run("convert", "in.nc", "-o", "out.nc")
    wanted = xr.DataArray(np.eye(2), [("x", [3, 4]), ("x_1", [3, 4])])
    xr.testing.assert_equal(opened(cpu.folder / "out.nc").covariance, wanted)


def test_scales_and_labels_of_plain_hdf5(cpu):
    with h5py.File(cpu.folder / "in.h5", "w") as file:
        counts = file.create_dataset("scan/counts", data=np.ones((2, 3, 2, 1)))
        counts.attrs.update(units="1/s", calibrated=True, link=file.ref, corners=np.eye(2))
        scales = {"a/t": (0, [1, 2]), "b/t": (2, [3, 4]), "a/energy": (0, [0.5, 0.25])}
        for path, (axis, values) in scales.items():
            file[path] = values
            file[path].make_scale()
            counts.dims[axis].attach_scale(file[path])
        counts.dims[1].label = "pixel/row"
    cpu.run("convert", "in.h5:/scan/counts", "-o", "out.nc")
    found = opened(cpu.folder / "out.nc").counts
    coordinates = {"t": [1, 2], "t_1": [3, 4], "energy": ("t", [0.5, 0.25])}
    dimensions = "t", "pixel_row", "t_1", "dim_3"
    attributes = {"calibrated": 1, "corners": np.eye(2).ravel(), "units": "1/s"}
    wanted = xr.DataArray(np.ones((2, 3, 2, 1)), coordinates, dimensions, "counts", attributes)
    xr.testing.assert_identical(found, wanted)


def test_an_odd_description_does_not_stop_a_read(cpu):
    with h5py.File(cpu.folder / "in.h5", "w") as file:
        data = file.create_dataset("data", data=np.arange(6.0).reshape(2, 3))
        file["short"], file["fine"], file["packed"] = [1.0], np.ones((2, 3)), np.ones((2, 3))
        file["packed"].attrs["scale_factor"] = "none"
        file["fine"].attrs["bounds"] = "fine"
        file["short"].make_scale()
        data.dims[0].attach_scale(file["short"])
        file["broken"], file["pair"] = h5py.SoftLink("/nowhere"), np.zeros((2, 3), "i4,i4")
        file.create_dataset("vast", (10**6, 10**6), "f8", chunks=(100, 100))
        data.attrs["coordinates"] = "absent broken vast / data pair packed fine"
        data.attrs.update(grid_mapping=7, DIMENSION_LABELS=[1, 2], note=np.bytes_(b"5 \xb5m"))
    assert "packed cannot be read" in cpu.run("convert", "in.h5", "-o", "out.nc").stderr
    found = opened(cpu.folder / "out.nc")["data"]
    np.testing.assert_array_equal(found, np.arange(6.0).reshape(2, 3))
    assert list(found.coords) == ["fine"] and found.attrs == {"note": "5 µm"}


def test_a_vast_coordinate_is_not_read(cpu):
    with h5py.File(cpu.folder / "in.h5", "w") as file:
        data = file.create_dataset("data", (0, 10**10), "f4")
        file.create_dataset("t", (10**10,), "f8", chunks=(1000,), fillvalue=1).make_scale()
        data.dims[1].attach_scale(file["t"])
    assert "t is left out" in cpu.run("convert", "in.h5", "-o", "out.h5", timeout=20).stderr


def test_an_array_with_no_description_stays_plain(cpu):
    cpu.run("convert", "gen:normal,shape=2x3", "-o", "out.h5")
    with h5py.File(cpu.folder / "out.h5") as file:
        assert set(file) == {"data", "run"} and not file["data"].attrs


def test_a_netcdf_output_resumes_from_a_checkpoint(cpu):
    a, b = np.arange(4200.0).reshape(420, 10) % 7, np.arange(3800.0).reshape(10, 380) % 5
    product = "matmul", cpu.save("a.h5", a), cpu.save("b.h5", b), "--memory=128K", "-o", "c.nc"
    saving = *product, "--checkpoint", "state.ckpt"
    cpu.run(*saving, code=75, fault=f"signal={int(signal.SIGUSR1)}", env={"FAULT_AT": 3})
    assert cpu.record(*saving, ranks=2)["result"]["resumed_from"] > 0
    np.testing.assert_array_equal(opened(cpu.folder / "c.nc")["data"], a @ b)
