"""TIFF stacks and OME-Zarr, against tifffile and zarr. A test runs all its cases in one process."""

import itertools
import pathlib

import numpy as np
import pytest

import tessera
from callers import call_in_program, split
from harness import assert_same_bits
from image_files import noise
from stack_files import (
    GREY,
    PLANES,
    RGB,
    described,
    grids,
    names,
    ome,
    pages,
    pixels,
    refused,
    with_axes,
    write,
)

tifffile = pytest.importorskip("tifffile")

PRELUDE = "import itertools, pathlib, tifffile\nfrom stack_files import *\n"


def in_one_process(ranks=0, needs="tifffile"):
    def make_test(function):
        def run(cpu):
            pytest.importorskip(needs)
            call_in_program(cpu, function, ranks, PRELUDE)

        return run

    return make_test


@in_one_process()
def test_stacks_read_as_in_tifffile(xp):
    planar = {"planarconfig": "separate", **RGB}
    plain, imagej = {"metadata": None}, {"imagej": True}
    cases = [
        ((5, 37, 41), "u2", "zyx", plain),
        ((5, 37, 41), "f4", "zyx", {**plain, "byteorder": ">", "bigtiff": True, "rowsperstrip": 3}),
        ((5, 37, 41), "u2", "zyx", {"compression": "zlib", "predictor": True, "rowsperstrip": 4}),
        ((5, 37, 41), "f8", "zyx", {"tile": (16, 32)}),
        ((5, 37, 41, 3), "u1", "zyxc", {**RGB, "tile": (16, 16), "compression": "zlib"}),
        ((5, 3, 37, 41), "u2", "zcyx", {**planar, **plain, "compression": "zlib"}),
        ((5, 3, 37, 41), "u1", "zcyx", {**planar, "truncate": True}),
        ((2, 1, 5, 37, 41), "i4", "???yx", {}),
        ((5, 37, 41, 1), "u1", "zyxc", {}),
        ((2, 5, 37, 41), "u1", "tcyx", {"metadata": {"axes": "TCYX", "gain": np.nan}}),
        ((5, 37, 41), "u1", "xyz", {"metadata": {"axes": "XYZ"}}),
        ((5, 37, 41), "u2", "cyx", imagej),
        ((2, 3, 2, 37, 41), "f4", "tzcyx", imagej),
        ((2, 3, 2, 37, 41), "u2", "tzcyx", {**imagej, "truncate": True, "byteorder": ">"}),
        ((5, 37, 41, 3), "u1", "zyxc", {**imagej, **RGB, "metadata": {"axes": "ZYXS"}}),
        ((2, 5, 37, 41, 3), "u1", "zcyxs", {**RGB, "ome": True, "metadata": {"axes": "ZCYXS"}}),
        ((5, 3, 37, 41), "u1", "tcyx", {**planar, "ome": True, "metadata": {"axes": "TSYX"}}),
    ]
    for order in map("".join, itertools.permutations("tzc")):
        options = {"ome": True, "metadata": {"axes": f"{order}yx".upper()}}
        cases.append(((2, 3, 4, 9, 8), "u2", f"{order}yx", options))
    for shape, dtype, axes, options in cases:
        expected = tifffile.imread(write(noise(shape, dtype), **options))
        assert_same_bits(tessera.convert("in.tif", memory="100K"), expected)
        assert_same_bits(tessera.convert("in.tif[::-2,1:,2:]"), expected[::-2, 1:, 2:])
        assert_same_bits(tessera.convert("in.tif[...,1::3]"), expected[..., 1::3])
        assert names("in.tif") == axes

    for text, axes in [
        ("ImageJ=1.54\nimages=4\n", "zyx"),
        ("ImageJ=1.54\nimages=4\nchannels=2\nslices=2\norder=zct\n", "czyx"),
        ("shape=(2,2,6,7)", "??yx"),
        ('{"shape": [4, 99, 99]}', "zyx"),
    ]:
        expected = PLANES.reshape(tifffile.imread(described(text)).shape)
        assert_same_bits(tessera.convert("in.tif"), expected)
        assert names("in.tif") == axes

    places = {3: (0, 0), 0: (0, 1), 1: (1, 0), 2: (1, 1)}
    uuid = "<UUID FileName='old name.tif'>urn:uuid:1</UUID></TiffData>"
    data = [f'<TiffData IFD="{p}" FirstC="{c}" FirstZ="{z}">{uuid}' for p, (c, z) in places.items()]
    elsewhere = pixels("<TiffData><UUID>urn:uuid:2</UUID></TiffData>", z=4)
    text = ome(elsewhere, pixels("".join(data), z=2, c=2), root=' UUID="urn:uuid:1"')
    for xml in text, text.replace("<Pix", "<ome:Pix").replace("</Pix", "</ome:Pix"):
        assert_same_bits(tessera.convert(described(xml)), PLANES[list(places)].reshape(2, 2, 6, 7))

    write(PLANES, imagej=True, truncate=True)
    assert_same_bits(tessera.convert("in.tif:3"), PLANES[3])
    refused("in.tif:4", "its last is in.tif:3")


@in_one_process()
def test_what_goes_with_the_planes(xp):
    small = PLANES[0, ::2, ::2], {"subfiletype": 1}
    mixed = (PLANES[1], {"compression": "zlib", "rowsperstrip": 2}), (PLANES[2], {"tile": (16, 16)})
    assert_same_bits(tessera.convert(pages(small, PLANES[0], *mixed, small, PLANES[3])), PLANES)
    with tifffile.TiffWriter("in.tif", ome=True) as file:
        file.write(PLANES, subifds=1, metadata={"axes": "ZYX"}, **GREY)
        file.write(PLANES[:, ::2, ::2], subfiletype=1, **GREY)
        file.write(small[0], subfiletype=1)
    assert_same_bits(tessera.convert("in.tif"), PLANES)

    masks = [(plane > 99, {"photometric": "mask", "subfiletype": 4}) for plane in PLANES]
    both = list(itertools.chain(*zip(PLANES, masks, strict=True)))
    assert_same_bits(tessera.convert(pages(*both)), np.where(PLANES > 99, PLANES, np.nan))
    refused(pages(*both[:-1]), "after each interleaved plane")

    turned = pages(*PLANES, extratags=[(274, "H", 1, 6)])
    assert_same_bits(tessera.convert(f"{turned}[1:,2:]"), np.rot90(PLANES, -1, (1, 2))[1:, 2:])
    inks = noise((2, 6, 7, 4))
    stack = tessera.convert(pages(*inks, photometric="separated"))
    assert_same_bits(stack[1], tessera.convert("in.tif:1"))
    signed = {"cf": 0, "c0": -32768.0, "c1": 1.0}
    write(PLANES.astype("u2"), imagej=True, metadata=signed)
    assert_same_bits(tessera.convert("in.tif"), PLANES - 32768.0)
    assert_same_bits(tessera.convert("in.tif:2"), PLANES[2] - 32768.0)

    volume = noise((4, 64, 64), "u2")
    with tifffile.TiffFile(write(volume, compression="zlib")) as file:
        damaged = file.pages[1].dataoffsets[0]
    with open("in.tif", "r+b") as file:
        file.seek(damaged)
        file.write(bytes(40))
    assert_same_bits(tessera.convert("in.tif[::2]"), volume[::2])
    refused("in.tif", "is damaged")


@in_one_process()
def test_what_is_no_stack_is_refused(xp):
    a, b = PLANES[:2]
    refused(pages(a, b, b[1:]), "planes 0 and 2 differ in their size; name one page as in.tif:N")
    assert_same_bits(tessera.convert("in.tif:2"), b[1:])
    refused(pages(a, b.astype("i1")), "differ in their type")
    refused(pages(a, (b, {"photometric": "miniswhite"})), "differ in their colours")
    refused(pages(a, (b, {"extratags": [(42113, "s", 0, "7")]})), "no-data value")
    refused(pages(a, b, extratags=[(34412, "B", 8, bytes(8))]), "Zeiss LSM")
    refused(pages(PLANES, PLANES[:2], metadata={}), "several arrays")
    refused(
        pages((a[::2], {"subfiletype": 1, "subifds": 1}), a, (b[::2], {"subifds": 1}), b), "Sub"
    )
    other = '<TiffData IFD="0" FirstC="1"><UUID FileName="b.tif">urn:uuid:2</UUID></TiffData>'
    halves = [pixels(f'<TiffData IFD="{first}" PlaneCount="2"/>', z=2) for first in (0, 2)]
    for text, cause in [
        ("ImageJ=1.54\nimages=5\nslices=5\n", "describes 5 planes but has pages for 4"),
        ("ImageJ=1.54\nimages=4\nslices=3\n", "slices and frames for 3"),
        ("ImageJ=1.54\nslices=1e30\n", "out of range"),
        ('{"shape": [9223372036854775807, 9, 6, 7]}', "unfinished"),
        ('{"shape": [1, 1, 1, 1, 1, 1, 4, 6, 7]}', "has 9 axes"),
        (ome(*halves), "several OME images"),
        (ome(halves[0]), "describes 2 planes, but its pages are 4"),
        (ome(pixels(z=5)), "describes 5 planes, but there are pages for only 4"),
        (ome(pixels('<TiffData PlaneCount="3"/><TiffData IFD="0" FirstZ="3"/>', z=4)), "only 3"),
        (ome(pixels(f"<TiffData/>{other}", z=4, c=2)), "planes in other files"),
        (ome(pixels('<TiffData FirstZ="4"/>', z=4)), "does not fit"),
        (ome(pixels(z=4) + "<ModuloAlongZ/>"), "further axes"),
        ("<OME><BinaryOnly/></OME>", "in another file"),
    ]:
        refused(described(text), cause)
    assert_same_bits(tessera.convert(described(ome(pixels(f"<TiffData/>{other}", c=2)), 1)), a)
    refused(described(ome(pixels(z=4)), 1), "pages for only 1")
    whole = pathlib.Path(write(PLANES, imagej=True, truncate=True))
    whole.write_bytes(whole.read_bytes()[:-1])
    refused("in.tif", "holds 3 of the planes")


@in_one_process(ranks=2)
def test_ranks_write_stacks_in_any_boxes(xp, comm):
    cases = [
        ((5, 9, 8), "u2", "???", "a.tif", "imagej", "ZYX"),
        ((5, 9, 3), "f4", "zyx", "a.tif", "imagej", "ZYX"),
        ((2, 3, 2, 9, 7), "u1", "tzcyx", "a.tif", "imagej", "TZCYX"),
        ((5, 9, 7, 3), "u1", "????", "a.tif", "imagej", "ZYXS"),
        ((5, 9, 7), "f4", "tyx", "a.ome.tif", "ome", "TYX"),
        ((5, 9, 7), "f8", "???", "a.tif", "ome", "ZYX"),
        ((2, 3, 4, 9, 7), "i4", "tczyx", "a.tif", "ome", "TCZYX"),
        ((5, 9, 7, 2), "u2", "zyxc", "a.tif", "ome", "ZYXS"),
        ((2, 3, 9, 7), "i8", "czyx", "a.tif", "shaped", "CZYX"),
        ((5, 9, 7), "u1", "tzx", "a.tif", "shaped", "TZX"),
        ((2, 3, 9, 7), "u1", "????", "a.tif", "shaped", "QQYX"),
        ((5, 9, 7), "u1", "yxc", "a.tif", "uniform", "YXS"),
    ]
    with tessera.Context(comm, memory="100K") as ts:
        for shape, dtype, axes, name, kind, stored in cases:
            array = noise(shape, dtype)
            if comm.rank == 0:
                with_axes(array, axes)
            comm.Barrier()
            cuts = [[]] * (len(shape) - 1) + [[1]]
            source = "in.h5" if axes.strip("?") else split(ts, comm, xp, array, cuts)
            ts.convert(source, output=name, force=True, check=True)
            with tifffile.TiffFile(name) as file:
                (series,) = file.series
                assert (series.kind.replace("generic", "uniform"), series.axes) == (kind, stored)
                assert_same_bits(series.asarray(), array)
                assert_same_bits(file.pages[-1].asarray().ravel()[-9:], array.ravel()[-9:])
            assert_same_bits(ts.convert(name).gather(), array)
            comm.Barrier()


@in_one_process(needs="zarr")
def test_axes_and_voxel_sizes_pass_between_formats(xp):
    import zarr

    def convert(operand, name):
        tessera.convert(operand, output=name, force=True)
        return name

    def multiscale(name):
        group = zarr.open_group(name)
        (image,) = group.attrs["ome"]["multiscales"]
        scale = image["datasets"][0]["coordinateTransformations"][0]["scale"]
        return [(a["name"], s, a.get("unit")) for a, s in zip(image["axes"], scale, strict=True)]

    movie = noise((2, 5, 6, 7), "u2")
    settings = {"axes": "TZYX", "spacing": 2.5, "unit": "um", "finterval": 30}
    write(movie, "ij.tif", imagej=True, resolution=(1 / 0.65, 4), metadata=settings)
    sizes = {"PhysicalSizeX": 0.65, "PhysicalSizeY": 0.25, "PhysicalSizeZ": 2.5}
    write(movie, "in.ome.tif", metadata={"axes": "TZYX", "TimeIncrement": 30, **sizes})
    expected = ["t 30 s", "z 2.5 um", "y 0.25 um", "x 0.65 um"]
    in_zarr = [("t", 30, "second")]
    in_zarr += [(a, s, "micrometer") for a, s in zip("zyx", [2.5, 0.25, 0.65], strict=True)]
    assert grids("ij.tif") == grids("in.ome.tif") == expected
    assert multiscale(convert("ij.tif", "a.zarr")) == in_zarr
    assert multiscale(convert(convert("a.zarr", "a.h5"), "b.zarr")) == in_zarr
    for source in "a.h5", "b.zarr":
        with tifffile.TiffFile(convert(source, "b.tif")) as file:
            found = file.imagej_metadata
            assert (found["spacing"], found["unit"], found["finterval"]) == (2.5, "micron", 30)
            assert file.pages[3].resolution == pytest.approx((1 / 0.65, 4), rel=1e-12)
        with tifffile.TiffFile(convert(source, "b.ome.tif")) as file:
            found = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]["Pixels"]
            assert found.items() >= {**sizes, "PhysicalSizeZUnit": "µm"}.items()
        assert grids("b.tif") == grids("b.ome.tif") == expected
    assert grids(convert("ij.tif[1,::2,:,::-3]", "c.tif")) == ["z 5 um", "y 0.25 um", "x 1.95 um"]
    for axis, name in itertools.product(range(4), ["c.tif", "c.h5"]):
        tessera.reduce("ij.tif", op="max", axis="tzyx"[axis], output=name, force=True)
        assert grids(name) == expected[:axis] + expected[axis + 1 :]
        assert_same_bits(tessera.convert(name), movie.max(axis=axis))

    write(movie[0], imagej=True, resolution=(2, 2), metadata={"axes": "ZYX", "unit": "nm"})
    assert grids("in.tif") == ["z 1 nm", "y 0.5 nm", "x 0.5 nm"]
    for number in range(3):
        convert(f"in.tif[{number}]", f"plane{number}.tif")
    assert grids(convert("plane?.tif", "c.tif")) == ["z", "y 0.5 nm", "x 0.5 nm"]

    write(movie, imagej=True, metadata={"axes": "ZCYX", "spacing": 3})
    in_order = [("c", 1, None), ("z", 3, None), ("y", 1, None), ("x", 1, None)]
    assert multiscale(convert("in.tif", "d.ome.zarr")) == in_order
    assert_same_bits(zarr.open_group("d.ome.zarr")["0"][...], movie.swapaxes(0, 1))
    refused(with_axes(movie, "??yx"), "are not named so", output="e.ome.zarr")

    # Files that do not go together are refused with the letters that their readers have.
    long = with_axes(noise((2, 2, 3, 6, 7)), ["time", "channel", "z", "y", "x"])
    for suffix in "h5", "nc", "zarr", "tif":
        tessera.convert(long, output=f"1.{suffix}")
        tessera.convert(write(PLANES), output=f"2.{suffix}")
        refused(f"?.{suffix}", "it is 4x6x7 zyx, and the first is 2x2x3x6x7 tczyx")
