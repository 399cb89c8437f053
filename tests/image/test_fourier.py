"""The promises of large kernels, which filter applies by Fourier transforms."""

import numpy as np
import pytest
from scipy import ndimage

from filters import filtered, picture
from harness import assert_same_bits, normal


def transformed(tessera, image, kernel, *options, **settings):
    found, record = filtered(tessera, image, [kernel], *options, **settings)
    assert record["result"]["method"] == "fourier"
    return found


def convolve(image, kernel):
    return ndimage.convolve(image.astype("f8"), kernel, mode="nearest")


@pytest.mark.parametrize("dtype, most", [("u2", 1000), ("i4", 1000), ("i4", 3)])
def test_whole_weights_give_exact_sums(tessera, dtype, most):
    """With i4 and large weights the transform's error passes a half, and must not show."""
    image = picture((150, 260), dtype)
    kernel = np.random.default_rng(1).integers(-most, most, (31, 24)).astype("f8")
    found = transformed(tessera, image, kernel, "--dtype", "f64")
    assert_same_bits(found, convolve(image, kernel))  # its sums are below 2^53


def test_nan_and_infinity_spread_only_through_weights_that_are_not_zero(tessera):
    image = picture((200, 300), "f4")
    image[20, 30], image[100, 100], image[110, 105], image[199, 299] = (
        np.nan,
        np.inf,
        -np.inf,
        np.inf,
    )
    ring = abs(np.hypot(*np.mgrid[-15:16, -15:16]) - 11) < 3
    kernel = ring * normal(ring.shape)
    found, expected = transformed(tessera, image, kernel), convolve(image, kernel)
    assert 0 < np.isnan(expected).mean() < 0.05 and np.isinf(expected).any()
    np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-6, equal_nan=True)


@pytest.mark.parametrize("outlier", [1e9, -1e37])
def test_an_outlier_spoils_no_value_that_it_does_not_reach(tessera, outlier):
    image, kernel = picture((200, 300), "f4"), normal((25, 25))
    kernel[:3], kernel[12, 12] = 0, 0
    image[:, 200:] = 0
    image[50, 50] = outlier
    found, expected = transformed(tessera, image, kernel), convolve(image, kernel)
    np.testing.assert_allclose(found, expected, rtol=1e-6, atol=2**-24 * abs(kernel).sum() * 5)
    assert not found[:, 213:].any()


@pytest.mark.parametrize("kind", ["stars", "mask"])
def test_stars_and_masked_images_keep_the_bound(tessera, kind):
    """Only the far tails of the kernel reach most of the zeros."""
    y, x = np.mgrid[-20:21, -20:21]
    kernel, image = np.exp(-(y * y + x * x + x * y) / 6), 1 + abs(picture((250, 400), "f8"))
    image *= (normal(image.shape, seed=1) > 3) if kind == "stars" else np.arange(400) % 128 < 48
    found, expected = transformed(tessera, image, kernel), convolve(image, kernel)
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-12)
    assert not found[ndimage.maximum_filter(image, 41, mode="nearest") == 0].any()


@pytest.mark.parametrize("shape, side", [((300, 700), 33), ((50, 60, 130), 9)])
def test_any_ranks_and_memory_give_the_same_bytes(tessera, shape, side):
    image, kernel = picture(shape, "f8"), normal((side,) * len(shape))
    axes = "--axes", "zyx"[-len(shape) :]
    whole = transformed(tessera, image, kernel, *axes, "--repeat", 1)
    np.testing.assert_allclose(whole, convolve(image, kernel), rtol=0, atol=1e-12)
    assert_same_bits(transformed(tessera, image, kernel, *axes, ranks=3), whole)
    assert_same_bits(transformed(tessera, image, kernel, *axes, "--memory", "14M", ranks=2), whole)


def test_direct_adds_the_products_in_their_order(tessera):
    """Powers of two have exact products, so NumPy's sums round as fused multiply-adds do."""
    image = picture((90, 120), "f8")
    kernel = 2.0 ** np.random.default_rng(1).integers(-5, 5, (19, 20))
    options = "--method", "direct", "--correlate", "--border", "constant"
    found, record = filtered(tessera, image, [kernel], *options)
    assert record["result"]["method"] == "direct"
    wide, expected = np.pad(image, [(9, 9), (10, 9)]), np.zeros_like(image)
    places = np.ndindex(kernel.shape)
    for y, x in places if tessera.device == "cpu" else sorted(places, key=lambda at: at[1]):
        expected += kernel[y, x] * wide[y : y + 90, x : x + 120]
    assert_same_bits(found, expected)
