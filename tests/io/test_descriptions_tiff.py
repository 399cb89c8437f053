"""Maps and pixel sizes in TIFF, as GDAL, rioxarray and tifffile write and read them."""

import numpy as np
import pytest
import rasterio
import rasterio.warp
import rioxarray
import tifffile
import xarray as xr
from PIL import Image
from rasterio import Affine
from rasterio.control import GroundControlPoint

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

VALUES = np.arange(20, dtype="f4").reshape(4, 5)
UPRIGHT = Affine(30, 0, 400000.1, 0, -20, 500000.3)
DEGREES = Affine(0.1, 0, -10.3, 0, -0.1, 50.7)
ROTATED = UPRIGHT * Affine.rotation(20)
UTM = "EPSG:32633"


def write_map(path, crs, transform=UPRIGHT, values=VALUES[None], tags=(), **options):
    count, height, width = values.shape
    with rasterio.open(
        path, "w", "GTiff", width, height, count, crs, transform, values.dtype, **options
    ) as file:
        file.write(values)
        file.update_tags(**dict(tags))
    return path


def on_earth(crs, transform):
    """The longitudes and latitudes of three corners."""
    corners = [transform * corner for corner in [(0, 0), (5, 0), (0, 4)]]
    return rasterio.warp.transform(crs, "EPSG:4326", *zip(*corners, strict=True))


def assert_in_place(crs, transform, source):
    with rasterio.open(source) as wanted:
        place = on_earth(wanted.crs, wanted.transform)
    np.testing.assert_allclose(on_earth(crs, transform), place, rtol=0, atol=1e-9)


def assert_same_map(path, source):
    with rasterio.open(path) as found, rasterio.open(source) as wanted:
        assert (found.crs, found.transform) == (wanted.crs, wanted.transform)
        assert found.tags() == wanted.tags()
        np.testing.assert_array_equal(found.read(), wanted.read())


def load(path, name="data"):
    return xr.load_dataset(path, engine="netcdf4")[name]


MAPS = {
    "utm": (UTM, UPRIGHT),
    "south": ("EPSG:32760", UPRIGHT),
    "degrees": ("EPSG:4326", DEGREES),
    "degrees of another datum": ("EPSG:4277", DEGREES),
    "national grid": ("EPSG:27700", UPRIGHT),
    "rotated": (UTM, ROTATED),
    "south up": (UTM, UPRIGHT * Affine.scale(1, -1)),
    "modis": ("+proj=sinu +R=6371007.181", UPRIGHT),
    "albers": ("+proj=aea +lat_0=23 +lon_0=-96 +lat_1=29.5 +lat_2=45.5 +datum=NAD83", UPRIGHT),
    "feet": ("+proj=lcc +lat_1=40 +lat_0=40 +k_0=.99 +x_0=9 +datum=WGS84 +units=us-ft", UPRIGHT),
    "polar": ("+proj=stere +lat_0=-90 +lat_ts=-71 +lon_0=-40 +datum=WGS84", UPRIGHT),
    "shifted": ("+proj=merc +lat_ts=20 +ellps=intl +towgs84=100,200,300", UPRIGHT),
    "own zone": ("+proj=utm +zone=7 +south +ellps=bessel", UPRIGHT),
    "cited": ("+proj=moll +lon_0=10 +datum=WGS84", UPRIGHT),
}


@pytest.mark.parametrize("name", MAPS)
def test_a_map_stays_in_place_through_netcdf(cpu, name):
    source = write_map(cpu.folder / "in.tif", *MAPS[name])
    cpu.run("convert", "in.tif", "-o", "out.nc")
    found = load(cpu.folder / "out.nc")
    assert_in_place(found.rio.crs, found.rio.transform(), source)
    with rasterio.open(cpu.folder / "out.nc") as file:
        rows = file.read(1)
        upright = Affine(1, 0, 0, 0, -1, 4) if rows[0, 0] else Affine.identity()
        assert_in_place(file.crs, file.transform * upright, source)
    cpu.run("convert", "out.nc", "-o", "out.tif")
    assert_same_map(cpu.folder / "out.tif", source)


@pytest.mark.parametrize(("ranks", "io"), [(1, "posix"), (3, "mpiio")])
def test_bands_keep_their_names_and_units(cpu, ranks, io):
    values = np.arange(1800, dtype="u2").reshape(2, 300, 3)
    tags = {"AREA_OR_POINT": "Point", "sensor": 'a <b> & "é"'}
    source = write_map(cpu.folder / "in.tif", "EPSG:32633+5773", values=values, tags=tags)
    with rasterio.open(source, "r+") as file:
        file.descriptions, file.units = ("red", "near & infrared"), ("W/m2", "W/m2")
    cpu.run("convert", "in.tif", "-o", "out.tif", "--io", io, ranks=ranks)
    assert_same_map(cpu.folder / "out.tif", source)
    with rasterio.open(cpu.folder / "out.tif") as file:
        assert (file.descriptions, file.units) == (("red", "near & infrared"), ("W/m2", "W/m2"))
    cpu.run("convert", "in.tif", "-o", "out.h5")
    found = load(cpu.folder / "out.h5")
    np.testing.assert_array_equal(found.sel(band="red"), values[0])
    assert found.attrs["sensor"] == tags["sensor"] and found.units == "W/m2"
    assert_in_place(found.rio.crs, found.rio.transform(), source)
    with rasterio.open(f'NETCDF:"{cpu.folder}/out.h5":data') as file:
        assert_in_place(file.crs, file.transform, source)


def test_control_points_stay_with_their_pixels(cpu):
    given = [(0, 0, 10, 50), (0.5, 5, 11, 50.5), (4, 1, 10.25, 49)]
    points = [GroundControlPoint(*point) for point in given]
    write_map(cpu.folder / "in.tif", "EPSG:4326", None, gcps=points)
    cpu.run("convert", "in.tif", "-o", "out.nc")
    assert load(cpu.folder / "out.nc").rio.crs is None
    cpu.run("convert", "out.nc", "-o", "out.tif")
    with rasterio.open(cpu.folder / "out.tif") as file:
        assert file.transform.is_identity and file.gcps[1] == "EPSG:4326"
        assert [(p.row, p.col, p.x, p.y) for p in file.gcps[0]] == given


@pytest.mark.parametrize("options", [{}, {"TFW": "YES"}], ids=["aux.xml", "world file"])
def test_a_place_in_a_file_beside_the_image(cpu, options):
    crs = None if options else UTM
    write_map(cpu.folder / "in.tif", crs, PROFILE="BASELINE", **options)
    if options:
        (cpu.folder / "in.tif.aux.xml").unlink(missing_ok=True)
    cpu.run("convert", "in.tif", "-o", "out.tif")
    with rasterio.open(cpu.folder / "out.tif") as file:
        assert file.crs == crs and file.transform.almost_equals(UPRIGHT)


@pytest.mark.parametrize("orientation", [2, 6, 7])
def test_a_turned_map_keeps_each_pixel_in_place(cpu, orientation):
    tags = [(33550, "d", 3, (30, 20, 0)), (33922, "d", 6, (1, 2, 0, 130, 460, 0))]
    tifffile.imwrite(cpu.folder / "in.tif", VALUES, extratags=[*tags, (274, "H", 1, orientation)])
    cpu.run("convert", "in.tif", "-o", "out.tif")
    with rasterio.open(cpu.folder / "out.tif") as file:
        for (row, column), value in np.ndenumerate(file.read(1)):
            assert file.xy(row, column) == (115 + value % 5 * 30, 490 - value // 5 * 20)


def globe(latitudes=None):
    latitudes = np.float32(60.05 + 0.1 * np.arange(4)) if latitudes is None else latitudes
    longitudes = np.float32(170.05 + 0.1 * np.arange(5))
    return xr.DataArray(VALUES, [("lat", latitudes), ("lon", longitudes)], name="t")


@pytest.mark.parametrize("order", [("lat", "lon"), ("lon", "lat")])
def test_latitudes_from_the_south_in_f32(cpu, order):
    globe().transpose(*order).to_netcdf(cpu.folder / "in.nc")
    cpu.run("convert", "in.nc", "-o", "out.tif")
    with rasterio.open(cpu.folder / "out.tif") as file:
        assert file.crs == "EPSG:4326"
        for (row, column), value in np.ndenumerate(file.read(1)):
            wanted = 170.05 + int(value) % 5 / 10, 60.05 + int(value) // 5 / 10
            assert file.xy(row, column) == pytest.approx(wanted, rel=1e-14)


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (globe([1, 2, 3, 4.1]), "known to be evenly spaced"),
        (globe().expand_dims("time"), "its first two axes"),
    ],
)
def test_no_place_is_better_than_a_wrong_one(cpu, array, cause):
    array.to_netcdf(cpu.folder / "in.nc")
    assert f"lat and lon are not {cause}" in cpu.run("convert", "in.nc", "-o", "out.tif").stderr
    with rasterio.open(cpu.folder / "out.tif") as file:
        assert file.crs is None and file.transform.is_identity


@pytest.mark.parametrize("crs", ["EPSG:3035", MAPS["albers"][0]])
def test_a_part_that_xarray_took_has_a_stale_transform(cpu, crs):
    whole = write_map(cpu.folder / "in.tif", crs, values=np.ones((1, 9, 9), "f4"))
    with rioxarray.open_rasterio(whole) as array:
        array[0, 1::2, 4:].rename("t").to_netcdf(cpu.folder / "in.nc")
    cpu.run("convert", "in.nc", "-o", "out.tif")
    wanted = write_map(cpu.folder / "wanted.tif", crs, UPRIGHT * Affine(1, 0, 4, 0, 2, 0.5))
    with rasterio.open(cpu.folder / "out.tif") as file:
        assert_in_place(file.crs, file.transform, wanted)


LATITUDE, LONGITUDE = "latitude_of_projection_origin", "longitude_of_projection_origin"
MERIDIAN = "longitude_of_central_meridian"
GRID_MAPPINGS = {
    "lambert_conformal_conic": {"standard_parallel": 25, LATITUDE: 25, MERIDIAN: -95},
    "polar_stereographic": {
        "standard_parallel": 70,
        LATITUDE: 90,
        "straight_vertical_longitude_from_pole": -45,
    },
    "lambert_azimuthal_equal_area": {LATITUDE: 52, LONGITUDE: 10},
    "transverse_mercator": {"scale_factor_at_central_meridian": 0.99, LATITUDE: 49, MERIDIAN: -2},
}


@pytest.mark.parametrize("name", GRID_MAPPINGS)
def test_a_projection_by_its_parameters_in_kilometres(cpu, name):
    mapping = {"grid_mapping_name": name, "earth_radius": 6371229.0, **GRID_MAPPINGS[name]}
    axes = [("y", 90.0 - 2 * np.arange(4), {"units": "km"}), ("x", range(5), {"units": "km"})]
    array = xr.DataArray(VALUES, axes, name="t", attrs={"grid_mapping": "crs"})
    array = array.assign_coords(crs=((), 0, mapping))
    array.to_netcdf(cpu.folder / "in.nc")
    cpu.run("convert", "in.nc", "-o", "out.tif")
    wanted = on_earth(array.rio.crs, Affine(1000, 0, -500, 0, -2000, 91000))
    with rasterio.open(cpu.folder / "out.tif") as file:
        np.testing.assert_allclose(on_earth(file.crs, file.transform), wanted, rtol=0, atol=1e-9)


def test_a_rotated_pole_is_not_taken_for_wgs84(cpu):
    array = globe().assign_coords(pole=((), 0, {"grid_mapping_name": "rotated_latitude_longitude"}))
    array.assign_attrs(grid_mapping="pole").to_netcdf(cpu.folder / "in.nc")
    assert "not their projection" in cpu.run("convert", "in.nc", "-o", "out.tif").stderr
    with rasterio.open(cpu.folder / "out.tif") as file:
        assert file.crs is None


PIXEL_SIZES = {
    "imagej": ({"imagej": True, "resolution": (1 / 0.65, 4), "metadata": {"unit": "um"}}, "um"),
    "ome": ({"ome": True, "metadata": {"PhysicalSizeX": 0.65, "PhysicalSizeY": 0.25}}, "um"),
    "tags": ({"resolution": (1 / 0.65, 4), "resolutionunit": "CENTIMETER"}, "cm"),
}


@pytest.mark.parametrize("name", PIXEL_SIZES)
def test_pixel_sizes(cpu, name):
    options, unit = PIXEL_SIZES[name]
    tifffile.imwrite(cpu.folder / "in.tif", np.stack([VALUES, -VALUES]), **options)
    cpu.run("convert", "in.tif:1", "-o", "out.nc")
    found = load(cpu.folder / "out.nc")
    np.testing.assert_allclose(found.x, 0.65 * np.arange(5), rtol=1e-15)
    np.testing.assert_allclose(found.y, 0.25 * np.arange(4), rtol=1e-15)
    assert found.x.units == found.y.units == unit
    for source in "in.tif:1", "out.nc":
        cpu.run("convert", source, "-o", "out.tif", "--force")
        with tifffile.TiffFile(cpu.folder / "out.tif") as file:
            np.testing.assert_array_equal(file.asarray(), -VALUES)
            assert file.pages[0].resolution == pytest.approx((1 / 0.65, 4), rel=1e-12)
            assert file.pages[0].resolutionunit == (3 if unit == "cm" else 1)
            assert unit == "cm" or file.imagej_metadata["unit"] == "micron"


@pytest.mark.parametrize("name", ["in.png", "in.bmp", "in.tif"])
def test_a_picture_has_named_axes(cpu, name):
    Image.new("RGB", (5, 4)).save(cpu.folder / name)
    cpu.run("convert", name, "-o", "out.h5")
    found = load(cpu.folder / "out.h5")
    assert found.sizes == {"y": 4, "x": 5, "c": 3} and not found.coords


def test_damaged_tags_do_not_stop_a_read(cpu):
    keys = 1, 1, 0, 900, 1026, 34737, 99, 70, 2057, 34736, 5, 1, 3072, 34735, 1, 0, 1024
    tags = [
        (33550, "H", 3, (1, 1, 0)),
        (34264, "d", 16, [np.nan] * 16),
        (34735, "H", len(keys), keys),
        (34736, "d", 1, 1.0),
        (34737, "s", 0, "a|"),
        (42112, "s", 0, '<Item sample="9" role="unittype">&#x;</Item><Item name="a'),
    ]
    tifffile.imwrite(cpu.folder / "in.tif", VALUES, extratags=tags, description="<OME><Pixels ")
    cpu.run("convert", "in.tif", "-o", "out.nc")
    xr.testing.assert_equal(load(cpu.folder / "out.nc"), xr.DataArray(VALUES, dims=("y", "x")))
