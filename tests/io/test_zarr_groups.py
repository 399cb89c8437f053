"""The groups of xarray and of OME-Zarr, in and out again."""

import json

import numpy as np
import pytest

from harness import assert_same_bits, normal

zarr = pytest.importorskip("zarr", minversion="3.1")
xarray = pytest.importorskip("xarray")
pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata", "ignore:The data type")


def ocean():
    values = normal((4, 3, 5), "f4")
    values[1, 2, 3] = np.nan
    coordinates = {
        "time": np.arange("2001-01", "2001-05", dtype="M8[M]").astype("M8[ns]"),
        "lat": ("lat", np.float32([-10, 0, 10.5]), {"units": "degrees_north"}),
        "station": np.array(["Tromsø", "東京", "", "a", "🌊"]),
        "owner": ("station", np.array(["é", "b", "c", "dd", "e"], object)),
        "area": (("lat", "station"), normal((3, 5))),
        "depth": 2.5,
    }
    variable = ("time", "lat", "station"), values, {"units": "K", "flags": {"a": [1, 2]}}
    return xarray.Dataset({"sst": variable}, coordinates, {"title": "Océan"})


def read(cpu, *arguments):
    cpu.run("convert", *arguments, "-o", "read.npy", "--force")
    return np.load(cpu.folder / "read.npy")


@pytest.mark.parametrize("version", [2, 3])
def test_a_dataset_comes_back_with_its_coordinates(cpu, version):
    given = ocean()
    encoding = {"sst": {"_FillValue": -999.25}, "station": {"chunks": 2}, "owner": {"chunks": 3}}
    given.to_zarr(cpu.folder / "x.zarr", zarr_format=version, encoding=encoding)
    record = cpu.record("convert", "x.zarr", "-o", "y.zarr", ranks=2)
    found = xarray.open_zarr(cpu.folder / "y.zarr", consolidated=True).load()
    assert json.loads(found.attrs.pop("tessera_run"))["inputs"] == record["inputs"]
    assert found.attrs.pop("tessera_format") == 1
    for name in "station", "owner":
        assert found[name].values.tolist() == given[name].values.tolist()
    xarray.testing.assert_identical(*(x.drop_vars(["station", "owner"]) for x in (found, given)))
    for name in "x.zarr", "y.zarr":
        least, _ = cpu.result("reduce", name, "--op", "min")
        assert least == given.sst.min()


@pytest.mark.parametrize("version", [2, 3])
def test_packed_values(cpu, version):
    packing = {"dtype": "i2", "scale_factor": 0.01, "add_offset": 3.0, "_FillValue": -32768}
    ocean().to_zarr(cpu.folder / "x.zarr", zarr_format=version, encoding={"sst": packing})
    expected = xarray.open_zarr(cpu.folder / "x.zarr").sst.values
    assert np.isnan(expected).sum() == 1
    np.testing.assert_array_equal(read(cpu, "x.zarr"), expected)
    stored = zarr.open_array(cpu.folder / "x.zarr/sst")[...]
    assert_same_bits(read(cpu, "x.zarr", "--as-stored"), stored.astype("i4"))


@pytest.mark.parametrize("version", [2, 3])
def test_zero_is_not_missing_unless_xarray_says_so(cpu, version):
    counts = np.arange(6, dtype="i4")
    given = xarray.Dataset({"n": ("x", counts), "z": ("x", counts * 1j), "b": ("x", counts > 2)})
    given.to_zarr(cpu.folder / "x.zarr", zarr_format=version)
    for name in given:
        np.testing.assert_array_equal(read(cpu, f"x.zarr:{name}"), given[name])
    zarr.create_array(cpu.folder / "plain", data=counts, zarr_format=version, fill_value=0)
    assert_same_bits(read(cpu, "plain"), counts)


def test_ways_to_name_a_variable(cpu):
    given = ocean().assign(ice=lambda x: x.sst * 2)
    given.sst.attrs["worst"] = [np.nan, -np.inf, 2**64 - 1]  # not JSON, or not for every parser
    given.to_zarr(cpu.folder / "store", group="run/one")
    for operand in "store:/run/one/ice", "store/run/one/ice/", "store/run/:one/ice":
        cpu.run("convert", operand, "-o", "y.zarr", "--force")
        found = xarray.open_zarr(cpu.folder / "y.zarr")
        np.testing.assert_array_equal(found.ice, given.ice)
        np.testing.assert_array_equal(found.time, given.time)
    np.testing.assert_array_equal(read(cpu, "store/run/one/sst"), given.sst)
    message = cpu.refusal("convert", "store")
    assert "write store:/NAME for one of" in message
    assert "/run/one/ice, /run/one/lat, /run/one/sst" in message
    assert "no array or group 'two'; it has /run/one/" in cpu.refusal("convert", "store:run/two")
    assert "holds one array" in cpu.refusal("convert", "store/run/one/ice:x")


AXES = [
    {"name": "t", "type": "time", "unit": "second"},
    {"name": "c", "type": "channel"},
    *({"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"),
]


def transformations(scale, translation):
    return [{"type": "scale", "scale": scale}, {"type": "translation", "translation": translation}]


def microscope(folder, version):
    image = np.arange(2 * 2 * 3 * 8 * 6, dtype="u2").reshape(2, 2, 3, 8, 6)
    group = zarr.open_group(folder, zarr_format=version)
    levels = []
    for name, step in ("full/image", 1), ("half/image", 2):
        level = group.create_array(name, data=image[..., ::step, ::step], fill_value=0)
        level.attrs["_ARRAY_DIMENSIONS"] = list("tczyx")
        own = transformations([1, 1, 2, step / 4, step / 4], [0, 0, 0, 10, -5])
        levels.append({"path": name, "coordinateTransformations": own})
    shared = [{"type": "scale", "scale": [30, 1, 1, 1, 2]}]
    one = {"name": "cells", "axes": AXES, "datasets": levels, "coordinateTransformations": shared}
    images = {"multiscales": [one]}
    group.attrs.update({"ome": images | {"version": "0.5"}} if version == 3 else images)
    return image


@pytest.mark.parametrize(("version", "level", "step"), [(2, "", 1), (3, "/half/image", 2)])
def test_an_ome_image_keeps_its_axes_and_scale(cpu, version, level, step):
    image = microscope(cpu.folder / "x.zarr", version)
    cpu.run("convert", f"x.zarr{level}", "-o", "y.zarr")
    group = zarr.open_group(cpu.folder / "y.zarr")
    own = transformations([30, 1, 2, step / 4, step / 2], [0, 0, 0, 10, -10])
    one = {
        "name": "cells",
        "axes": AXES,
        "datasets": [{"path": "0", "coordinateTransformations": own}],
    }
    assert group.attrs["ome"] == {"version": "0.5", "multiscales": [one]}
    assert group["0"].metadata.dimension_names == tuple("tczyx")
    assert_same_bits(group["0"][...], image[..., ::step, ::step])


def test_the_only_image_of_bioformats2raw(cpu):
    root = zarr.open_group(cpu.folder / "x.zarr", zarr_format=2)
    root.create_group("OME")
    image = microscope(cpu.folder / "x.zarr/0", 2)
    assert_same_bits(read(cpu, "x.zarr"), image)
