"""What operations keep of an array's description, beside what xarray and GDAL keep."""

import numpy as np
import pandas as pd
import pytest

from harness import normal

xr = pytest.importorskip("xarray")


def ocean(start="2001-01-01", days=6, seed=0):
    values = normal((days, 5, 8), "f4", seed) + 290
    values[:, 0, 0] = values[::2, 1, 1] = np.nan
    coords = {
        "time": pd.date_range(start, periods=days),
        "lat": ("lat", np.linspace(-40, 40, 5), {"units": "degrees_north"}),
        "lon": np.arange(8, dtype="f4") * 45,
        "area": (("lat", "lon"), normal((5, 8))),
        "zone": ("lat", list("abcde")),
        "depth": 2.5,
    }
    attrs = {"units": "K", "long_name": "sea surface temperature"}
    return xr.DataArray(values, coords, ("time", "lat", "lon"), "sst", attrs)


def result_of(cpu, *arguments, name="out.nc", **options):
    cpu.run(*arguments, "-o", name, "--force", **options)
    return xr.load_dataarray(cpu.folder / name)


@pytest.fixture
def sst(cpu):
    ocean().to_netcdf(cpu.folder / "sst.nc")
    return ocean()


@pytest.mark.parametrize("text", ["[1:5:2,::-1,3:]", "[-1]", "[:,2,::3]", "[0,1,2]"])
def test_a_slice_is_that_of_xarray(cpu, sst, text):
    xr.testing.assert_identical(result_of(cpu, "convert", f"sst.nc{text}"), eval(f"sst{text}"))


@pytest.mark.parametrize(
    ("op", "axes", "ranks", "units"),
    [
        ("mean", "time", 1, "K"),
        ("std", "time", 3, "K"),
        ("var", "lon,lat", 7, "(K)^2"),
        ("count", "time,lon", 2, None),
        ("max", "lat", 5, "K"),
    ],
)
def test_a_reduction_is_that_of_xarray(cpu, sst, op, axes, ranks, units):
    found = result_of(
        cpu, "reduce", "sst.nc", "--op", op, "--axis", axes, "--memory=64K", ranks=ranks
    )
    xr.testing.assert_allclose(found, getattr(sst.astype("f8"), op)(axes.split(",")), rtol=1e-7)
    assert found.attrs.get("units") == units and found.name == "sst"
    if op == "std":
        assert found.attrs["cell_methods"] == "time: standard_deviation"


def test_a_wrong_name_lists_the_axes(cpu, sst):
    assert "one of time, lat, lon" in cpu.refusal(
        "reduce", "sst.nc", "--op=max", "--axis=t", ranks=2
    )


def test_an_expression_keeps_what_is_still_true(cpu, sst):
    cpu.run("reduce", "sst.nc", "--op=mean", "--axis=time", "-o", "mean.nc")
    for text, operand, other, units in [
        ("x - y", "mean.nc", sst.astype("f8").mean("time").astype("f4"), "K"),
        ("x - y", "sst.nc[0]", sst[0], "K"),
        ("x / y", "sst.nc[:,:,0,None]", sst[:, :, 0].drop_vars("area"), None),
    ]:
        found = result_of(cpu, "eval", text, "x=sst.nc", f"y={operand}")
        xr.testing.assert_equal(found, eval(text, {"x": sst, "y": other}))
        assert found.attrs == ({"units": units} if units else {})
    assert result_of(cpu, "eval", "x - 273.15", "x=sst.nc").attrs == {}
    assert result_of(cpu, "eval", "where(x > 290, x, nan)", "x=sst.nc").units == "K"
    change = result_of(cpu, "eval", "b - a", "a=sst.nc[:-1]", "b=sst.nc[1:]")
    assert set(change.coords) == set(sst.coords) - {"time"} and change.dims == sst.dims


def test_coordinates_that_nearly_agree_are_kept(cpu, sst):
    step = float(sst.lon[1] - sst.lon[0])
    sst.assign_coords(lon=sst.lon + 0.003 * step).to_netcdf(cpu.folder / "sst2.nc")
    for arguments in ("add", "sst.nc", "sst2.nc"), ("convert", "sst*.nc"):
        np.testing.assert_array_equal(result_of(cpu, *arguments).coords["lon"], sst.lon)


def test_operands_that_do_not_line_up_are_refused(cpu, sst):
    sst[:, ::-1].to_netcdf(cpu.folder / "flipped.nc")
    sst[:5].to_netcdf(cpu.folder / "five.nc")
    sst[:5].mean("lat").to_netcdf(cpu.folder / "zonal.nc")
    assert "different coordinates along lat" in cpu.refusal("add", "sst.nc", "flipped.nc", ranks=2)
    xr.testing.assert_equal(result_of(cpu, "add", "sst.nc", "flipped.nc[:,::-1]"), sst + sst)
    assert "time is axis 0 of one, and axis 1 of the other" in cpu.refusal(
        "eval", "x - m", "x=five.nc", "m=zonal.nc"
    )
    found = result_of(cpu, "eval", "x - m", "x=five.nc", "m=zonal.nc[:,None]")
    xr.testing.assert_equal(found, sst[:5] - sst[:5].mean("lat"))


def test_other_names_and_slices_do_not_hide_a_flipped_axis(cpu, sst):
    other = sst[:, ::-1, :5].rename(lat="latitude", lon="longitude")
    other.to_netcdf(cpu.folder / "flipped.nc")
    other[0].T.to_netcdf(cpu.folder / "turned.nc")
    assert "along lat" in cpu.refusal("add", "sst.nc[0,:,:5]", "flipped.nc[0]")
    assert "lat is axis 0 of one" in cpu.refusal("add", "sst.nc[0,:,:5]", "turned.nc")


def test_maps_of_other_places_are_neither_paired_nor_stacked(cpu):
    rasterio = pytest.importorskip("rasterio")
    for name, east, code in ("a1", 0, 32633), ("a2", 300, 32633), ("b1", 0, 32634):
        profile = {"width": 4, "height": 3, "count": 1, "dtype": "float32", "crs": f"EPSG:{code}"}
        place = rasterio.Affine(30, 0, 500_000 + east, 0, -30, 4_100_000)
        with rasterio.open(cpu.folder / f"{name}.tif", "w", transform=place, **profile) as file:
            file.write(np.ones((1, 3, 4), "f4"))
    cpu.run("convert", "a1.tif", "-o", "a1.nc")
    assert (cpu.result("add", "a1.nc", "a1.tif")[0] == 2).all()
    for operands in ["a1.nc", "a2.tif"], ["a1.tif", "a2.tif"], ["a?.tif", "a?.tif"]:
        assert "different coordinates along x" in cpu.refusal("add", *operands)
    for operands in ["a1.nc", "b1.tif"], ["?1.tif", "?1.tif"]:
        assert "different map projections" in cpu.refusal("add", *operands)


@pytest.mark.parametrize("calendar", ["standard", "noleap", "360_day", "julian", "all_leap"])
def test_joined_files_may_count_time_each_from_its_own_start(cpu, calendar):
    units = [
        "days since 1500-02-01",
        "hours since 1900-3-1 06:30:00",
        "seconds since 2000-02-29T00:00Z",
    ]
    units[2] = units[2].replace("29", "28") if calendar == "noleap" else units[2]
    parts = []
    for number, (year, unit) in enumerate(zip((1899, 1900, 2001), units, strict=True)):
        times = xr.date_range(
            f"{year}-02-26", periods=6, freq="18h", calendar=calendar, use_cftime=True
        )
        parts.append(ocean(seed=number).assign_coords(time=times))
        encoding = {"time": {"units": unit, "dtype": "f8"}}
        parts[-1].to_netcdf(cpu.folder / f"sst-{number * 5}.nc", encoding=encoding)
    cpu.run("convert", "sst-*.nc:/sst", "-o", "all.nc", ranks=3)
    coder = xr.coders.CFDatetimeCoder(use_cftime=True)
    found = xr.load_dataarray(cpu.folder / "all.nc", decode_times=coder)
    xr.testing.assert_identical(found, xr.concat(parts, "time"))


def test_maps_of_one_time_each_are_stacked_along_time(cpu, sst):
    for day in range(6):
        sst[day].to_netcdf(cpu.folder / f"day{day}.nc")
    xr.testing.assert_identical(result_of(cpu, "convert", "day?.nc"), sst)


def test_files_of_other_units_or_grids_are_not_joined(cpu, sst):
    sst.assign_attrs(units="degC").to_netcdf(cpu.folder / "sst2.nc")
    assert "its units are degC, and theirs are K" in cpu.refusal("convert", "sst*.nc")
    sst[:, ::-1].to_netcdf(cpu.folder / "sst2.nc")
    assert "different coordinates along lat" in cpu.refusal("convert", "sst*.nc", ranks=2)


def test_one_file_cannot_hide_a_difference_between_others(cpu, sst):
    sst.drop_attrs().to_netcdf(cpu.folder / "sst2.nc")
    for last, message in [
        (sst.assign_attrs(units="degC"), "its units are degC"),
        (sst.rename(time="lev"), "its first axis is lev"),
        (sst.assign_coords(area=sst.area + 1), "its coordinate area has other values"),
    ]:
        last.to_netcdf(cpu.folder / "sst3.nc")
        assert message in cpu.refusal("convert", "sst*.nc", "--quiet")
    sst.assign_coords(depth=9.0).to_netcdf(cpu.folder / "sst3.nc")
    assert "its coordinate depth cannot be joined" in cpu.run("convert", "sst*.nc").stderr


def test_a_covariance_has_the_labels_of_the_columns(cpu):
    x = xr.DataArray(normal((30, 3)), {"well": ["a", "b", "c"]}, ("sample", "well"), "level")
    x.to_netcdf(cpu.folder / "x.nc")
    found = result_of(cpu, "matmul", "x.nc", "x.nc", "--transpose-a")
    xr.testing.assert_allclose(found, xr.dot(x, x.rename(well="well_2"), dim="sample"))
    found = result_of(cpu, "matvec", "x.nc", "gen:constant,shape=30,value=1", "--transpose")
    xr.testing.assert_allclose(found, x.sum("sample"))


@pytest.mark.parametrize("turn", [0, 20])
def test_a_map_stays_in_place(cpu, turn):
    rasterio = pytest.importorskip("rasterio")
    cos, sin = 30 * np.cos(np.radians(turn)), 30 * np.sin(np.radians(turn))
    place = rasterio.Affine(cos, sin, 500_000, sin, -cos, 4_100_000)
    profile = {"width": 40, "height": 30, "count": 1, "dtype": "float32", "crs": "EPSG:32633"}
    with rasterio.open(cpu.folder / "map.tif", "w", transform=place, **profile) as file:
        file.write(normal((1, 30, 40), "f4"))
    for arguments, rows, columns in [
        (["filter", "map.tif[5:,10:]", "--kernel=gaussian:1"], range(5, 30), range(10, 40)),
        (["eval", "x > 0", "x=map.tif[::-2,1::3]"], range(29, -1, -2), range(1, 40, 3)),
        (["reduce", "map.ti?", "--op=max", "--axis=0"], range(30), range(40)),
    ]:
        cpu.run(*arguments, "-o", "out.tif", "--force")
        with rasterio.open(cpu.folder / "out.tif") as file:
            assert file.crs == "EPSG:32633"
            for i, j in (0, 0), (3, 7):
                centre = rasterio.transform.xy(place, rows[i], columns[j])
                np.testing.assert_allclose(file.xy(i, j), centre, rtol=0, atol=1e-6)


def test_a_description_passes_through_arrays_in_memory(cpu, sst):
    import tessera

    with tessera.Context(device="cpu") as ts:
        x = ts.open(cpu.folder / "sst.nc")
        anomaly = ts.eval("x - m", x=x, m=ts.reduce(x, op="min", axis="time"))
        ts.reduce(anomaly, op="max", axis=["lon"]).save(cpu.folder / "out.nc")
    expected = (sst - sst.min("time")).max("lon")
    xr.testing.assert_equal(xr.load_dataarray(cpu.folder / "out.nc"), expected)
