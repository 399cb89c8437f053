"""What an image file says about its numbers, beside them."""

import struct

import numpy as np
import pytest

from conversions import put, read, refusal
from harness import assert_same_bits
from image_files import noise, png

tifffile = pytest.importorskip("tifffile")
Image = pytest.importorskip("PIL.Image")
ImageOps = pytest.importorskip("PIL.ImageOps")

NAN = np.nan
ORIENTATION, GDAL_METADATA, GDAL_NODATA = 274, 42112, 42113
HEIGHTS = np.int16([[10, -9999, 20], [30, 40, -9999]])
KNOWN_HEIGHTS = np.where(HEIGHTS == -9999, NAN, HEIGHTS)


def save(cpu, image, tags=(), **options):
    extra = [(tag, "s", 0, text, True) for tag, text in dict(tags).items()]
    tifffile.imwrite(cpu.folder / "in.tif", image, extratags=extra, **options)
    return "in.tif"


@pytest.mark.parametrize(
    "image, mark, expected",
    [
        (HEIGHTS, "-9999", KNOWN_HEIGHTS),
        (HEIGHTS, "-32768", HEIGHTS.astype("i4")),
        (np.uint8([[0, 255]]), "-1", np.uint8([[0, 255]])),
        (np.float32([[1, -3.4028235e38]]), "-3.40282e+38", np.float32([[1, NAN]])),
        (np.float32([[1, 0.1]]), "0.1", np.float32([[1, NAN]])),
        (np.float32([[1, NAN]]), "nan", np.float32([[1, NAN]])),
    ],
)
def test_gdals_no_data_is_missing(cpu, image, mark, expected):
    assert_same_bits(read(cpu, save(cpu, image, {GDAL_NODATA: mark}), ranks=2), expected)
    assert float(cpu.run("reduce", "in.tif", "--op", "min").stdout) == np.nanmin(expected)


def test_gdals_scales_are_those_of_each_band(cpu):
    items = (
        '<GDALMetadata><Item name="SCALE" sample="0" role="scale">0.5</Item>'
        '<Item name="OFFSET" sample="2" role="offset">-10</Item></GDALMetadata>'
    )
    image = noise((70, 90, 3), "u2")
    name = save(cpu, image, {GDAL_METADATA: items}, photometric="rgb")
    assert_same_bits(read(cpu, name, ranks=2), image * [0.5, 1, 1] + [0, 0, -10])
    assert_same_bits(read(cpu, name, "--as-stored"), image)


def test_gdals_file_beside_the_image_counts(cpu):
    band = '<PAMRasterBand band="1"><NoDataValue>-9.999E+03</NoDataValue><Scale>2</Scale>'
    put(cpu, "in.tif.aux.xml", f"<PAMDataset>{band}</PAMRasterBand></PAMDataset>")
    assert_same_bits(read(cpu, save(cpu, HEIGHTS)), 2 * KNOWN_HEIGHTS)


def test_gdals_no_data_and_scale_count_in_a_png(cpu):
    Image.fromarray(np.uint16([[7, 0, 300]])).save(cpu.folder / "a.png", transparency=0)
    assert_same_bits(read(cpu, "a.png", ranks=2), np.array([[7, NAN, 300]]))
    band = '<PAMRasterBand band="1"><Scale>0.5</Scale></PAMRasterBand>'
    put(cpu, "a.png.aux.xml", f"<PAMDataset>{band}</PAMDataset>")
    assert_same_bits(read(cpu, "a.png", ranks=2), np.array([[3.5, NAN, 150]]))
    assert_same_bits(read(cpu, "a.png", "--as-stored"), np.uint16([[7, 0, 300]]))


def test_a_page_of_masks_marks_missing_pixels(cpu):
    with tifffile.TiffWriter(cpu.folder / "in.tif") as file:
        file.write(HEIGHTS, metadata=None)
        file.write(HEIGHTS > 0, photometric="mask", subfiletype=4, metadata=None)
    assert_same_bits(read(cpu, "in.tif"), KNOWN_HEIGHTS)


def test_imagejs_calibration_is_applied_or_refused(cpu):
    stored = np.uint16([[0, 32768, 40000]])
    signed = {"cf": 0, "c0": -32768.0, "c1": 1.0}
    found = read(cpu, save(cpu, stored, imagej=True, metadata=signed))
    assert found.tolist() == [[-32768, 0, 7232]]
    name = save(cpu, stored, imagej=True, metadata=signed | {"cf": 4})
    assert "--as-stored" in refusal(cpu, name)
    assert_same_bits(read(cpu, name, "--as-stored"), stored)


def test_tables_for_display_change_no_measurement(cpu):
    counts, table = noise((5, 7), "u1"), noise((3, 256), "u2")
    assert_same_bits(read(cpu, save(cpu, counts, imagej=True, colormap=table)), counts)
    assert_same_bits(read(cpu, save(cpu, counts, imagej=True, photometric="miniswhite")), counts)
    classes = save(cpu, counts, {GDAL_NODATA: "-1"}, colormap=table, metadata=None, software="")
    assert_same_bits(read(cpu, classes), counts)
    assert_same_bits(read(cpu, save(cpu, counts > 99)), (counts > 99).astype("u1"))


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["in.tif", "in.png", "in.jpg"])
def test_a_picture_stays_the_same_way_up(cpu, name, orientation):
    exif = Image.Exif()
    exif[ORIENTATION] = orientation
    Image.fromarray(noise((150, 210, 3))).save(cpu.folder / name, exif=exif)
    with Image.open(cpu.folder / name) as picture:
        upright = np.asarray(ImageOps.exif_transpose(picture))
    found = read(cpu, name, "--memory", "1M", ranks=1 + orientation % 2)
    np.testing.assert_allclose(found, upright.astype(int), rtol=0, atol=name == "in.jpg")


def test_premultiplied_colours_and_inks_become_plain_rgb(cpu):
    pixel = np.uint8([[[50, 25, 0, 51]]])
    found = read(cpu, save(cpu, pixel, photometric="rgb", extrasamples=["assocalpha"]))
    assert found.tolist() == [[[250, 125, 0, 51]]]
    inks = Image.fromarray(noise((9, 9, 4))).tobytes()
    picture = Image.frombytes("CMYK", (9, 9), inks)
    picture.save(cpu.folder / "inks.tif")
    np.testing.assert_allclose(read(cpu, "inks.tif"), np.int16(picture.convert("RGB")), atol=1)


def test_a_png_with_frames_or_a_calibration_is_not_taken_for_a_plain_one(cpu):
    frames = noise((2, 4, 5))
    first, second = map(Image.fromarray, frames)
    first.save(cpu.folder / "film.png", save_all=True, append_images=[second])
    assert "film.png:0" in refusal(cpu, "film.png")
    assert_same_bits(read(cpu, "film.png:0"), frames[0])
    line = b"height\0" + struct.pack(">iiBB", 0, 255, 0, 2) + b"m\0" + b"0\0" + b"1000"
    assert "--as-stored" in refusal(cpu, put(cpu, "in.png", png(frames[0], 8, 0, pCAL=line)))
    assert_same_bits(read(cpu, "in.png", "--as-stored"), frames[0])
