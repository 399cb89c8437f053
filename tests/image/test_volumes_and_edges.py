"""Volumes from microscopes' files, and the hard cases of medians and of Canny's edges."""

import numpy as np
import pytest
import tifffile
import xarray

from filters import assert_right, by_scipy, filtered, picture
from harness import assert_same_bits


def test_a_stack_is_filtered_along_its_own_axes_and_keeps_its_voxel_size(tessera):
    stack, kernels = picture((2, 9, 3, 40, 50), "u2"), ["median:3", "gaussian:0.5x1x1"]
    facts = {"axes": "TZCYX", "spacing": 2.5, "unit": "um"}
    tifffile.imwrite(
        tessera.folder / "a.tif", stack, imagej=True, resolution=(4, 4), metadata=facts
    )
    options = *(f"--kernel={kernel}" for kernel in kernels), "--check", "-o", "b.tif"
    tessera.run("filter", "a.tif", *options, ranks=3)
    with tifffile.TiffFile(tessera.folder / "b.tif") as file:
        assert_right(file.asarray(), by_scipy(stack, kernels, axes="tzcyx"))
        assert file.series[0].axes == "TZCYX" and file.imagej_metadata["spacing"] == 2.5
        assert file.pages[0].resolution == (4, 4)


@pytest.mark.parametrize("name", ["a.tif", "a.h5", "a.zarr"])
@pytest.mark.parametrize("axes", ["yxc", "zyx", "tyx", "cyx", "xyz"])
def test_a_result_states_its_axes_for_the_next_filter(cpu, axes, name):
    cpu.run("filter", "gen:normal,shape=9x10x11", "--axes", axes, "--kernel=box:3", "-o", name)
    assert cpu.record("filter", name, "--kernel=box:3", "-o", "b.npy")["result"]["axes"] == axes


def test_the_option_corrects_planes_that_a_file_calls_channels(cpu):
    tifffile.imwrite(cpu.folder / "a.tif", picture((6, 20, 30), "u1"), imagej=True)
    cpu.run("filter", "a.tif", "--axes=zyx", "--kernel=box:3", "-o", "b.tif")
    with tifffile.TiffFile(cpu.folder / "b.tif") as file:
        assert file.series[0].axes == "ZYX"
    cpu.run("filter", "gen:normal,shape=9x9", "--axes=yx", "--kernel=box:3", "-o", "c.ome.zarr")


@pytest.mark.parametrize("axes", ["tczyx", "zyx", "yzx", "yxzc"])
@pytest.mark.parametrize("kernels", [["sobel", "min:3x2"], ["canny:1:0.1:1"]])
def test_a_single_plane_is_no_volume(cpu, axes, kernels):
    shape = [{"t": 2, "c": 3, "z": 1, "y": 70, "x": 90}[letter] for letter in axes]
    image = picture(shape, "f8")
    xarray.DataArray(image, dims=list(axes)).to_netcdf(cpu.folder / "a.nc")
    found = filtered(cpu, "a.nc", kernels, "--border=constant", "--memory=400K", ranks=2)[0]
    z = axes.index("z")
    expected = by_scipy(image.squeeze(z), kernels, "constant", axes=axes.replace("z", ""))
    assert_right(found.squeeze(z).astype("f8"), expected)


def test_the_alpha_of_a_planar_stack_is_kept(tessera):
    stack = picture((5, 4, 30, 40), "u1")
    layout = {"photometric": "rgb", "planarconfig": "separate", "extrasamples": ["unassalpha"]}
    tifffile.imwrite(tessera.folder / "a.tif", stack, **layout, metadata={"axes": "ZSYX"})
    found = filtered(tessera, "a.tif[1:]", ["box:3"], ranks=2)[0]
    assert_right(found[:, :3], by_scipy(stack[1:, :3], ["box:3"], axes="zcyx"))
    assert_same_bits(found[:, 3], stack[1:, 3])


def test_channels_keep_their_names(cpu):
    zarr = pytest.importorskip("zarr")
    names = ["DAPI", 'α-tubulin <"488">', "RFP"]
    facts = {"axes": "ZCYX", "Channel": {"Name": names}, "PhysicalSizeZ": 2.0}
    tifffile.imwrite(cpu.folder / "a.ome.tif", picture((4, 3, 9, 10), "u2"), metadata=facts)

    def assert_named(source):
        cpu.run("convert", source, "-o", "last.tif", "--force")
        with tifffile.TiffFile(cpu.folder / "last.tif") as file:
            pixels = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]["Pixels"]
        assert [channel["Name"] for channel in pixels["Channel"]] == names

    for name in "b.tif", "b.h5", "b.zarr", "b.ome.zarr":
        cpu.run("filter", "a.ome.tif", "--kernel=median:3", "-o", name)
        assert_named(name)
    group, names = zarr.open(cpu.folder / "b.ome.zarr"), ["one", "two", "three"]
    group.attrs["ome"] |= {"omero": {"channels": [{"label": name} for name in names]}}
    assert_named("b.ome.zarr")


@pytest.mark.parametrize("kernel", ["dog:4:6", "log:0x3"])
def test_small_differences_on_a_large_background_keep_their_digits(tessera, kernel):
    image = 290 + picture((80, 90), "f4") / 20
    assert_right(filtered(tessera, image, [kernel])[0], by_scipy(image, [kernel]))


def test_halos_cross_ranks_along_all_axes(tessera):
    volume, kernels = picture((40, 40, 40), "f4"), ["median:3", "log:0.8"]
    options = "--axes", "zyx", "--border", "wrap", "--repeat", 1
    found, record = filtered(tessera, volume, kernels, *options, ranks=8, fault="poison")
    assert_right(found, by_scipy(volume, kernels, "wrap", axes="zyx"))
    assert not record["streamed"] and all(rank["bytes_received"] for rank in record["per_rank"])
    assert_same_bits(found, filtered(tessera, volume, kernels, *options)[0])


@pytest.mark.parametrize("kernel", ["median:3", "median:4", "median:13", "min:3", "max:9x40"])
def test_a_rank_is_nan_where_its_window_has_one(tessera, kernel):
    image = picture((60, 90), "f4")
    image[30, 40], image[5, 5], image[50, 80] = np.nan, np.inf, -np.inf
    expected = by_scipy(np.where(np.isnan(image), 0, image), [kernel])
    expected[by_scipy(np.isnan(image), ["max:" + kernel.split(":")[1]]) > 0] = np.nan
    np.testing.assert_array_equal(filtered(tessera, image, [kernel])[0], expected)


@pytest.mark.parametrize(
    "dtype, shape, sizes", [("u1", (12, 40), (131, 70)), ("f8", (5, 6, 20), (17, 18, 19))]
)
def test_a_median_of_thousands_of_pixels(tessera, dtype, shape, sizes):
    image, kernel = picture(shape, dtype), "median:" + "x".join(map(str, sizes))
    options = "--axes", "zyx"[-len(shape) :], "--border", "wrap"
    wide = np.pad(image, [(n // 2, n - 1 - n // 2) for n in sizes], "wrap")
    windows = np.lib.stride_tricks.sliding_window_view(wide, sizes).reshape(*shape, -1)
    expected = np.sort(windows)[..., windows.shape[-1] // 2]
    assert_same_bits(filtered(tessera, image, [kernel], *options)[0], expected)


def serpent():
    """A faint band that winds up and down a noisy image, and is bright only at its head."""
    band = np.zeros((400, 330))
    for turn, x in enumerate(range(10, 300, 20)):
        band[10:390, x : x + 10] = 1
        band[(380, 10)[turn % 2] :][:10, x : x + 30] = 1
    band[10:60, 10:20] *= np.linspace(4, 1, 50)[:, None]
    return band + 1e-3 * picture(band.shape, "f8")


@pytest.mark.parametrize("ranks, memory", [(1, "1G"), (5, "1G"), (1, "200K"), (3, "200K")])
def test_an_edge_is_followed_back_and_forth_across_ranks_and_tiles(tessera, ranks, memory):
    image = serpent()
    found = filtered(tessera, image, ["canny:1:1:6"], "--memory", memory, ranks=ranks)[0]
    assert found[200, 285:305].any()  # its tail
    image[10:60, 10:20] = 1
    assert not filtered(tessera, image, ["canny:1:1:6"])[0].any()
    pytest.importorskip("skimage")
    np.testing.assert_array_equal(found, by_scipy(serpent(), ["canny:1:1:6"]))


def test_edges_of_a_picture_have_no_alpha(cpu):
    pillow = pytest.importorskip("PIL.Image")
    image, kernels = picture((70, 90, 4), "u1"), ["canny:1.5:10:40"]
    pillow.fromarray(image).save(cpu.folder / "a.png")
    colours = image[..., :3]
    np.testing.assert_array_equal(filtered(cpu, "a.png", kernels)[0], by_scipy(colours, kernels))
    gray = by_scipy(colours @ [0.299, 0.587, 0.114], kernels)
    np.testing.assert_array_equal(filtered(cpu, "a.png", kernels, "--gray", ranks=2)[0], gray)
