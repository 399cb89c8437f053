"""Writes TIFF stacks with tifffile, and asks the library what it finds in them."""

import h5py
import pytest

import tessera
from image_files import noise

tifffile = pytest.importorskip("tifffile")

GREY, RGB = {"photometric": "minisblack"}, {"photometric": "rgb"}
PLAIN = {"metadata": None, "software": "", **GREY}
PLANES = noise((4, 6, 7))


def write(array, name="in.tif", **options):
    tifffile.imwrite(name, array, **GREY | options)
    return name


def pages(*images, **options):
    """An image may come in a pair with options of its own."""
    with tifffile.TiffWriter("in.tif") as file:
        for image in images:
            image, own = image if isinstance(image, tuple) else (image, {})
            file.write(image, **PLAIN | options | own)
    return "in.tif"


def described(text, count=4):
    return pages((PLANES[0], {"description": text}), *PLANES[1:count])


def ome(*images, root=""):
    inside = "".join(f"<Image>{image}</Image>" for image in images)
    return f'<?xml version="1.0"?><!-- <Pixels > --><OME{root}>{inside}</OME>'


def pixels(inside="<TiffData/>", z=1, c=1):
    sizes = f'SizeX="7" SizeY="6" SizeZ="{z}" SizeC="{c}" SizeT="1"'
    return f'<Pixels DimensionOrder="XYZCT" Type="uint8" {sizes}>{inside}</Pixels>'


def grids(operand):
    """Each axis as an HDF5 output has it: "z", or with its step and unit "z 2 um"."""
    tessera.convert(operand, output="grids.h5", force=True)
    found = []
    with h5py.File("grids.h5") as file:
        for axis in file["data"].dims:
            scale = axis[0]
            found.append(scale.name[1:])
            if "units" in scale.attrs:
                found[-1] += f" {scale[1] - scale[0]:.9g} {scale.attrs['units']}"
    return found


def names(operand):
    """With ? for an axis that has none."""
    return "".join("?" if grid.startswith("dim_") else grid[0] for grid in grids(operand))


def refused(operand, cause, **options):
    with pytest.raises(tessera.Error, match=cause):
        tessera.convert(operand, **options)


def with_axes(array, axes, name="in.h5"):
    with h5py.File(name, "w") as file:
        for axis, label in zip(file.create_dataset("data", data=array).dims, axes, strict=True):
            axis.label = label.strip("?")
    return name
