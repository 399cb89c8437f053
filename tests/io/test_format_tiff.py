import io
import zlib

import h5py
import numpy as np
import pytest

from conversions import put, read, refusal
from harness import assert_same_bits
from image_files import noise, pack_rows, smooth, tiff

tifffile = pytest.importorskip("tifffile")
Image = pytest.importorskip("PIL.Image")

GREY = {"photometric": "minisblack"}
RGB = {"photometric": "rgb"}
PLANAR = {"planarconfig": "separate", **RGB}
DEFLATE = {"compression": "zlib", "predictor": True}


def save(cpu, image, name="in.tif", **storage):
    is_planar = storage.get("planarconfig") == "separate"
    tifffile.imwrite(cpu.folder / name, np.moveaxis(image, 2, 0) if is_planar else image, **storage)
    return name


def jpeg_tiles(image, side):
    """Those at the edges are not padded, as from some slide scanners."""
    tiles = []
    for top in range(0, image.shape[0], side):
        for left in range(0, image.shape[1], side):
            stream = io.BytesIO()
            Image.fromarray(image[top : top + side, left : left + side]).save(stream, "JPEG")
            tiles.append(stream.getvalue())
    return tiles


@pytest.mark.parametrize(
    ("shape", "dtype", "widened", "storage"),
    [
        ((301, 1013), "u1", "u1", GREY),
        ((203, 157, 3), "u2", "u2", {**PLANAR, "rowsperstrip": 7, "byteorder": ">"}),
        ((203, 157), "f8", "f8", {**GREY, "tile": (32, 48), "byteorder": ">", "bigtiff": True}),
        ((203, 157, 3), "f4", "f4", {**RGB, "tile": (64, 16), "byteorder": ">"}),
        ((203, 157, 3), "u2", "u2", {**RGB, **DEFLATE, "tile": (128, 128), "byteorder": ">"}),
        ((203, 157, 3), "i2", "i4", {**PLANAR, **DEFLATE, "tile": (16, 32)}),
        ((203, 157), "u4", "i8", {**GREY, "compression": "lzma", "rowsperstrip": 100}),
        ((33, 57, 5), "f2", "f4", {**GREY, "planarconfig": "contig", "compression": "zlib"}),
    ],
)
def test_layouts_are_read_in_pieces(cpu, shape, dtype, widened, storage):
    image = noise(shape, dtype)
    found = read(cpu, save(cpu, image, **storage), "--memory", "1M")
    assert_same_bits(found, image.astype(widened))


@pytest.mark.parametrize("storage", [RGB, {**PLANAR, **DEFLATE, "tile": (16, 16)}])
def test_ranks_read_parts_across_any_axis(cpu, storage):
    image = noise((5, 211, 3), "u2")
    found, _ = cpu.result("reduce", save(cpu, image, **storage), "--op=sum", "--axis=0", ranks=3)
    assert_same_bits(found, image.sum(axis=0, dtype="i8"))


@pytest.mark.parametrize(
    ("mode", "compression"),
    [("RGB", "tiff_lzw"), ("P", "packbits"), ("1", "group4"), ("YCbCr", "jpeg")],
)
def test_compressed_strips(cpu, mode, compression):
    image = Image.fromarray(smooth(75, 61)).convert(mode)
    image.save(cpu.folder / "in.tif", compression=compression, strip_size=4000)
    with Image.open(cpu.folder / "in.tif") as stored:
        expected = np.asarray(stored.convert("L" if mode == "1" else "RGB"))
    assert_same_bits(read(cpu, "in.tif"), expected)


def test_the_predictor_for_floats(cpu):
    image = noise((9, 13), "f4")
    planes = image.astype(">f4").view("u1").reshape(9, 13, 4).transpose(0, 2, 1).reshape(9, -1)
    strip = zlib.compress(np.diff(planes, prepend=np.uint8(0)).tobytes())
    content = tiff([strip], 9, 13, bits=32, sample_format=3, compression=8, predictor=3)
    assert_same_bits(read(cpu, put(cpu, "in.tif", content)), image)


def test_jpeg_tiles_become_rgb_and_partial_ones_are_refused(cpu):
    tiles = jpeg_tiles(smooth(50, 70), 32)
    tags = {"tile": 32, "bits": [8] * 3, "samples": 3, "compression": 7, "photometric": 6}
    decoded = [np.asarray(Image.open(io.BytesIO(tile))) for tile in tiles]
    expected = np.vstack([np.hstack(decoded[:3]), np.hstack(decoded[3:])])
    assert_same_bits(read(cpu, put(cpu, "in.svs", tiff(tiles, 50, 70, **tags))), expected)
    narrow = tiff([tiles[2], *tiles[1:]], 50, 70, **tags)
    assert "got 6x32" in refusal(cpu, put(cpu, "narrow.tif", narrow))
    tiles[4] = tiles[4][:-60]
    message = refusal(cpu, put(cpu, "cut.tif", tiff(tiles, 50, 70, **tags)))
    assert "cut.tif is damaged: " in message and "premature end" in message.lower()


@pytest.mark.parametrize(
    ("bits", "tags", "meaning"),
    [
        (1, {"photometric": 0, "fill_order": 2}, lambda v: (255 - 255 * v).astype("u1")),
        (4, {"photometric": 1}, lambda v: (17 * v).astype("u1")),
        (8, {"photometric": 0}, lambda v: (255 - v).astype("u1")),
        (12, {"photometric": 1}, lambda v: v),
        (
            2,
            {"photometric": 3, "palette": 257 * np.arange(10, 22)},
            lambda v: np.dstack([v + 10, v + 14, v + 18]).astype("u1"),
        ),
    ],
)
def test_packed_samples(cpu, bits, tags, meaning):
    samples = noise((3, 20011), "u2", below=1 << bits)
    packed = pack_rows(samples, bits)
    if "fill_order" in tags:
        packed = np.packbits(np.unpackbits(packed), bitorder="little")
    put(cpu, "in.tif", tiff([packed.tobytes()], *samples.shape, bits=bits, **tags))
    assert_same_bits(read(cpu, "in.tif", "--memory", "1M"), meaning(samples))


def test_huge_compressed_strips_are_decoded_once(cpu):
    image = np.tile(noise((7, 2000, 3), "i2"), (215, 1, 1))
    save(cpu, image, **PLANAR, compression="zlib", compressionargs={"level": 0}, rowsperstrip=1450)
    found, _ = cpu.result("reduce", "in.tif", "--op=sum", "--axis=1", "--memory=4M", ranks=2)
    assert_same_bits(found, image.sum(axis=1, dtype="i8"))


@pytest.mark.parametrize("kind", ["aperio", "levels as children", "preview first"])
def test_a_pyramid_gives_its_full_size(cpu, kind):
    image, tiled = noise((130, 197, 3)), {"tile": (32, 32), "metadata": None}
    with tifffile.TiffWriter(cpu.folder / "in.tif") as file:
        if kind == "aperio":
            file.write(image, description="Aperio Image Library", **tiled)
            file.write(image[::8, ::8])
            file.write(image[::4, ::4], **tiled)
            file.write(noise((40, 20, 3)))
            file.write(noise((30, 300, 3)), subfiletype=1)
        elif kind == "levels as children":
            file.write(image, subifds=1, **tiled)
            file.write(image[::2, ::2], subfiletype=1, **tiled)
        else:
            file.write(image[::8, ::8], subfiletype=1, subifds=1)
            file.write(image, **tiled)
    assert_same_bits(read(cpu, "in.tif"), image)


STRIP = zlib.compress(bytes(range(64)))
BYTES = {"bits": 8, "photometric": 1}
COLOURS = {"bits": 8, "photometric": 3, "palette": np.arange(768)}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (tiff([bytes(64)], 8, 8, **BYTES)[:50], "is truncated"),
        (tiff([bytes(64)], 8, 8, **COLOURS)[:-9], "is truncated"),
        (tiff([STRIP[:30] + bytes(9) + STRIP[39:]], 8, 8, compression=8, **BYTES), "is damaged"),
        (tiff([STRIP, b""], 16, 8, strip_rows=8, compression=8, **BYTES), "2 of 2 is missing"),
        (tiff([bytes(64)], 10**9, 10**9, **BYTES), "claims 1000000000x1000000000"),
        (tiff([STRIP], 8, 8, compression=33005, **BYTES), "JPEG 2000"),
    ],
    ids=["directory", "palette", "checksum", "missing strip", "huge", "compression"],
)
def test_faulty_files_are_refused(cpu, content, cause):
    assert cause in refusal(cpu, put(cpu, "in.tif", content))


def test_a_file_cut_in_its_last_tile_gets_one_message_from_many_ranks(cpu):
    whole = (cpu.folder / save(cpu, noise((64, 64)), tile=(16, 16))).read_bytes()
    message = cpu.refusal("reduce", put(cpu, "in.tif", whole[:-1]), "--op=max", ranks=2)
    assert "in.tif is truncated: tile 16 of 16" in message


@pytest.mark.parametrize(
    ("shape", "dtype", "ranks", "options"),
    [
        ((601, 777), "u1", 3, ["--memory=1M"]),
        ((2, 1001, 3), "u2", 3, ["--io=mpiio"]),
        ((1, 1, 4), "i4", 2, []),
        ((300, 530, 2), "f8", 1, ["--check"]),
    ],
)
def test_outputs_are_tiled(cpu, shape, dtype, ranks, options):
    image = noise(shape, dtype)
    cpu.run("convert", cpu.save("in.h5", image), "-o", "out.tif", *options, ranks=ranks)
    with tifffile.TiffFile(cpu.folder / "out.tif") as file:
        (page,) = file.pages
        assert page.is_tiled and not file.is_bigtiff and not any(page.extrasamples)
        assert page.photometric == (2 if shape[2:] in [(3,), (4,)] else 1)
        assert_same_bits(page.asarray(), image)


@pytest.mark.large
def test_an_output_past_4_gib_is_bigtiff(cpu):
    """One row is padded to the 16 of a tile, so that most of the file is never written."""
    columns, channels = 513, 65535
    with h5py.File(cpu.folder / "in.h5", "w") as file:
        data = file.create_dataset("data", (1, columns, channels), "f8", chunks=(1, 1, channels))
        data[0, -1] = np.arange(channels)
        data.dims[2].label = "c"
    cpu.run("convert", "in.h5", "-o", "out.tif")
    with tifffile.TiffFile(cpu.folder / "out.tif") as file:
        last = file.pages[0].dataoffsets[-1]
        assert file.is_bigtiff and last > 2**32
    pixel = np.fromfile(cpu.folder / "out.tif", "f8", channels, offset=last)
    assert_same_bits(pixel, np.arange(channels, dtype="f8"))
    assert cpu.record("reduce", "out.tif", "--op=max")["result"]["value"] == channels - 1
