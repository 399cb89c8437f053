import numpy as np
import pytest
from scipy import ndimage

from filters import BORDERS, assert_right, by_scipy, filtered, picture
from harness import DTYPES, assert_same_bits, normal


@pytest.mark.parametrize(
    "dtype, shape, kernels",
    [
        ("u8", (301, 517), ["laplacian"]),
        ("u8", (300, 500, 3), ["gaussian:3"]),
        ("u8", (200, 300), ["gaussian:1.2", "sobel"]),
        ("u8", (200, 300), [normal((7, 7)) / 7]),
        ("u16", (130, 290, 2), ["box:4", "sharpen"]),
        ("u16", (130, 290), [np.outer(np.hanning(11), np.hanning(9) + 0.1) / 25]),
        ("f32", (130, 290, 5), [normal((5, 5)), "box:3"]),
        ("f32", (400, 300), ["gaussian:20"]),
        ("f64", (90, 150), [normal((15, 12)), "sobel", "gaussian:0"]),
        ("i64", (40, 50), ["box:3"]),
    ],
)
def test_values_follow_scipy(tessera, dtype, shape, kernels):
    image = picture(shape, DTYPES[dtype])
    options = "--dtype", dtype, "--axes", "yxc"[: image.ndim]
    found, record = filtered(tessera, image, kernels, *options, fault="poison")
    assert found.dtype == image.dtype and record["rate"]["unit"] == "Gpixel/s"
    assert_right(found, by_scipy(image, kernels))


@pytest.mark.parametrize("border", BORDERS)
def test_any_tiling_gives_the_same_bytes(tessera, border):
    image, kernels = picture((211, 333, 2), "f4"), [normal((4, 9)), "box:2", "gaussian:1.5"]
    correlates = border in ("wrap", "mirror")
    options = "--border", border, *["--correlate"] * correlates
    whole, record = filtered(tessera, image, kernels, *options, "--repeat", 1, fault="poison")
    operation = ndimage.correlate if correlates else ndimage.convolve
    assert_right(whole, by_scipy(image, kernels, border, operation))
    blocks, record = filtered(tessera, image, kernels, *options, ranks=4, fault="poison")
    assert_same_bits(blocks, whole)
    assert not record["streamed"] and all(rank["bytes_received"] for rank in record["per_rank"])
    tessera.save("chunks.h5", image, chunks=(16, 48, 2))
    bands, record = filtered(tessera, "chunks.h5", kernels, *options, "--memory", "400K", ranks=2)
    assert_same_bits(bands, whole)
    assert record["streamed"] and all(
        rank["peak_bytes"] <= 400 << 10 for rank in record["per_rank"]
    )


@pytest.mark.parametrize("border", BORDERS)
def test_a_kernel_larger_than_the_image(tessera, border):
    image, kernel = picture((3, 7), "f8"), normal((20, 33))
    names = {"nearest": "edge", "reflect": "symmetric", "mirror": "reflect"}

    def convolve(values, weights):
        widths = [(n - 1 - n // 2, n // 2) for n in weights.shape]
        padded = np.pad(values, widths, names.get(border, border))
        windows = np.lib.stride_tricks.sliding_window_view(padded, weights.shape)
        return np.einsum("ijkl,kl->ij", windows, weights[::-1, ::-1])

    found = filtered(tessera, image, [kernel, "box:16"], "--border", border, ranks=5)[0]
    expected = convolve(convolve(image, kernel), np.full((16, 16), 1 / 256))
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-12)


def test_wrap_is_round_the_image_and_not_a_tile(tessera):
    options = "--border", "wrap", "--correlate"
    found = filtered(tessera, np.arange(1, 9)[None], [np.array([1, 0, 0])], *options, ranks=2)[0]
    assert found.tolist() == [[8, 1, 2, 3, 4, 5, 6, 7]]


def test_integers_round_to_even_and_saturate(tessera):
    image = np.zeros((3, 8), "u1")
    image[1, 1] = 100
    found, record = filtered(tessera, image, ["laplacian"], "--dtype", "u8", ranks=2)
    assert (found[1, 1], found.sum(), record["result"]["clipped"]) == (255, 255, 5 / 24)
    assert filtered(tessera, image, ["laplacian"], "--abs", "--dtype", "u8")[0].sum() == 655
    halves = filtered(tessera, np.arange(6, dtype="u1")[None], [np.array([[0.5]])])[0]
    assert halves.tolist() == [[0, 0, 1, 2, 2, 2]]


@pytest.mark.parametrize(
    "stored, kernels, dtype",
    [
        ("u1", ["gaussian:2", "box:3"], "u1"),
        ("u1", ["laplacian"], "f4"),
        ("u2", [np.ones((2, 2))], "f4"),
        ("u2", [np.full((2, 2), 0.2)], "u2"),
        ("i4", ["sobel"], "f8"),
    ],
)
def test_the_default_type_holds_every_response(tessera, stored, kernels, dtype):
    image = picture((60, 70), stored)
    found, record = filtered(tessera, image, kernels)
    assert found.dtype == dtype and not record["result"].get("clipped")
    assert_right(found, by_scipy(image, kernels))


def test_a_format_of_integers_saturates_and_says_so(cpu):
    np.save(cpu.folder / "a.npy", np.uint8([[0, 200, 0]]))
    done = cpu.run("filter", "a.npy", "--kernel", "laplacian", "-o", "b.png")
    assert "clipped" in done.stderr
    assert cpu.run("convert", "b.png").stdout.split() == ["0", "255", "0"]


@pytest.mark.parametrize("dtype", ["u8", "i32", "f32"])
def test_only_the_result_is_rounded(tessera, dtype):
    image = 1e9 + np.tile([0, 0.4, 1.2], (3, 5))
    kernels = [np.array([[100.0, -100]])]
    assert_right(filtered(tessera, image, kernels, "--dtype", dtype)[0], by_scipy(image, kernels))


def test_weights_that_wrap_onto_each_other_keep_a_nan(tessera):
    image, kernels = np.array([[np.nan, 1]]), [np.array([[1.0, 0, -1]])]
    found = filtered(tessera, image, kernels, "--border", "wrap")[0]
    np.testing.assert_array_equal(found, by_scipy(image, kernels, "wrap"))


def test_a_volume_is_not_taken_for_channels(cpu):
    command = "filter", "gen:normal,shape=40x32x32", "--kernel", "box:3"
    assert "--axes zyx for a volume" in cpu.refusal(*command)
    for axes in "yx", "tcx", "zyy", "ijk":
        assert "a letter of its own" in cpu.refusal(*command, "--axes", axes)


@pytest.mark.parametrize("case", ["disk", "box", "cancelling", "real"])
def test_long_or_cancelling_sums_keep_their_accuracy(tessera, case):
    image = 50000 + picture((40, 50), "u2") % 8
    disk = np.hypot(*np.mgrid[-25:26, -25:26]) <= 25
    whole = np.rint(1000 * normal((5, 5)))
    whole[2, 2] += 1 - whole.sum()
    kernel = {"box": "box:301", "cancelling": whole}.get(case, disk / disk.sum())
    dtype = "f32" if case == "real" else "u16"
    found, record = filtered(tessera, image.astype(DTYPES[dtype]), [kernel], "--dtype", dtype)
    if case == "box":
        expected = ndimage.uniform_filter(image.astype("f8"), 301, mode="nearest")
    else:
        expected = by_scipy(image, [kernel])
    most = 0.002 if case == "real" else 0.5001
    assert abs(found - expected.clip(0, 65535)).max() <= most and record["check"]["bound"] < 0.501


def test_a_zero_weight_spreads_no_nan(tessera):
    image = picture((20, 30), "f4")
    image[9, 9] = np.nan
    kernels = ["laplacian", np.eye(5), "sobel"]
    found, expected = filtered(tessera, image, kernels)[0], by_scipy(image, kernels)
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-3, equal_nan=True)


def test_alpha_is_kept_with_and_without_gray(tessera):
    pillow = pytest.importorskip("PIL.Image")
    image = picture((70, 90, 4), "u1")
    pillow.fromarray(image).save(tessera.folder / "a.png")
    found = filtered(tessera, "a.png", ["sharpen"], "--dtype", "u8", ranks=2)[0]
    assert_right(found, np.dstack([by_scipy(image[..., :3], ["sharpen"]), image[..., 3]]))
    tessera.run("filter", "a.png", "--kernel", "box:3", "--gray", "--check", "-o", "b.png")
    gray = by_scipy(image[..., :3] @ [0.299, 0.587, 0.114], ["box:3"])
    assert_right(np.array(pillow.open(tessera.folder / "b.png")), np.dstack([gray, image[..., 3]]))


def test_gray_of_a_generated_image_in_bands(tessera):
    operand = "gen:uniform,shape=150x170x3,dtype=u16,high=65535"
    options = "--gray", "--border", "wrap", "--memory", "200K"
    found = filtered(tessera, operand, ["gaussian:2"], *options)[0]
    gray = tessera.result("convert", operand)[0] @ [0.299, 0.587, 0.114]
    assert_right(found, by_scipy(gray, ["gaussian:2"], "wrap"))


@pytest.mark.parametrize(
    "arguments",
    [
        ("filter", "gen:normal,shape=9x9", "--kernel", "box:3"),
        ("spiral", "--shape", "1x9", "--radius", 99),
    ],
)
def test_the_check_catches_a_spoiled_corner(tessera, arguments):
    assert "--check failed" in tessera.run(*arguments, "--check", fault="copy", code=3).stderr


@pytest.mark.parametrize(
    "arguments, message",
    [
        ([], "needs --kernel"),
        (["--kernel", "gausian:2"], "or give laplacian, sobel"),
        (["--kernel", "box"], "box:N"),
        (["--kernel", "median:3x3x3"], "give one size or 2"),
        (["--kernel", "median:2000"], "at most 2^20 pixels"),
        (["--kernel", "log:0"], "above 0"),
        (["--kernel", "canny:1:5:2"], "from 0 to HIGH"),
        (["--kernel", "canny:1:1:2", "--axes", "zyx"], "--axes tyx"),
        (["--kernel", "canny:1:1:2"] * 2, "only one"),
        (["--kernel", "box:0"], "from 1 to 16385"),
        (["--kernel", "gaussian:-1"], "from 0 to 2048"),
        (["--kernel", "gen:normal,shape=2x2x2"], "up to two axes"),
        (["--kernel", "gen:constant,shape=2x2,value=nan"], "nan at row 0, column 0"),
        (["--kernel", "sobel", "--gray"], "red, green and blue"),
        (["--kernel", "gaussian:30", "--memory", "1M"], "give a larger --memory"),
    ],
)
def test_bad_usage(cpu, arguments, message):
    image = "gen:normal,shape=30x30x5", *["--axes", "yxc"] * ("--axes" not in arguments)
    assert message in cpu.refusal("filter", *image, *arguments, "-o", "a.h5")


def with_no_data(dtype):
    image = normal((150, 1300)).astype(dtype)
    image[140:, 1280:] = np.finfo(dtype).min
    return image


@pytest.mark.parametrize("kernel", ["gaussian:2", "laplacian", "sobel"])
def test_pixels_whose_sums_would_overflow_are_refused(tessera, kernel):
    image = with_no_data("f4")
    tessera.save("image.h5", image)
    run = "filter", "image.h5", "--kernel", kernel, "-o", "out.npy"
    assert "give --dtype f64" in tessera.refusal(*run, ranks=2)
    assert "could overflow" in tessera.refusal(*run, "--memory", "600K", "--checkpoint", "c.h5")
    found, _ = filtered(tessera, image, [kernel], "--dtype", "f64")
    assert_right(found, by_scipy(image, [kernel]))
    tessera.save("doubles.h5", with_no_data("f8"))
    assert "scale them down" in tessera.refusal("filter", "doubles.h5", *run[2:])


def test_large_pixels_that_cannot_overflow_are_taken(tessera):
    image = with_no_data("f4")
    found, _ = filtered(tessera, image, ["median:3"])
    assert_same_bits(found, ndimage.median_filter(image, 3, mode="nearest"))
    image[140:, 1280:], image[0, 0] = 3e38, np.inf
    found, _ = filtered(tessera, image, ["gaussian:2"])
    expected = ndimage.gaussian_filter(image, 2, mode="nearest")
    assert np.array_equal(np.isfinite(found), np.isfinite(expected))


def test_large_weights_do_not_overflow_on_integers(tessera):
    image, weights = picture((40, 50), "u2"), np.full((1, 2), 2.0**62)
    found, _ = filtered(tessera, image, [weights, weights, 1 / weights])
    assert_right(found, by_scipy(image, [np.ones((1, 2))] * 3) * 2.0**62)
