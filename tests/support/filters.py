"""Random images and kernels, and what scipy.ndimage and scikit-image make of them."""

import random

import numpy as np
from scipy import ndimage

from harness import normal

BORDERS = "nearest", "reflect", "mirror", "wrap", "constant"
PADDING = {"nearest": "edge", "reflect": "symmetric", "mirror": "reflect"}
RANKS = {
    "median": ndimage.median_filter,
    "min": ndimage.minimum_filter,
    "max": ndimage.maximum_filter,
}


def picture(shape, dtype, seed=0):
    if np.dtype(dtype).kind == "f":
        return normal(shape, dtype, seed)
    return np.random.default_rng(seed).integers(0, min(np.iinfo(dtype).max, 2**40), shape, dtype)


def filtered(tessera, image, kernels, *options, **settings):
    """Runs the command with --check. Arrays are saved for it."""
    arguments = []
    for number, kernel in enumerate([image, *kernels]):
        if not isinstance(kernel, str):
            np.save(tessera.folder / f"{number}.npy", kernel)
        arguments += ["--kernel", kernel if isinstance(kernel, str) else f"{number}.npy"]
    found, record = tessera.result("filter", *arguments[1:], "--check", *options, **settings)
    assert record["check"]["passed"]
    return found, record


def padded(operation, image, sizes, border):
    """SciPy's own borders go wrong for a window that is much larger than the image."""
    wide = np.pad(image, [(n // 2, n // 2) for n in sizes], PADDING.get(border, border))
    inside = (slice(n // 2, n // 2 + length) for n, length in zip(sizes, image.shape, strict=True))
    return operation(wide)[tuple(inside)]


def apply_kernel(image, kernel, border, weigh):
    if not isinstance(kernel, str):
        weights = kernel.reshape((1,) * (image.ndim - kernel.ndim) + kernel.shape)
        return padded(lambda wide: weigh(wide, weights), image, weights.shape, border)
    name, *words = kernel.split(":")
    lists = [np.broadcast_to(np.float64(word.split("x")), image.ndim) for word in words]
    if name in RANKS:
        sizes = lists[0].astype(int)
        return padded(lambda wide: RANKS[name](wide, sizes), image, sizes, border)
    if name == "box":
        return apply_kernel(image, np.ones(lists[0].astype(int)) / lists[0].prod(), border, weigh)
    if name == "gaussian":
        return ndimage.gaussian_filter(image, lists[0], mode=border)
    if name == "log":
        along = np.flatnonzero(lists[0]).tolist()
        orders = ([2 * (a == axis) for a in range(image.ndim)] for axis in along)
        if len(along) < image.ndim:
            return sum(ndimage.gaussian_filter(image, lists[0], o, mode=border) for o in orders)
        return ndimage.gaussian_laplace(image, lists[0], mode=border)
    if name == "dog":
        return np.subtract(*(ndimage.gaussian_filter(image, s, mode=border) for s in lists))
    if name == "canny":
        from skimage.feature import canny

        return 255.0 * canny(image, lists[0], lists[1][0], lists[2][0], mode=border)
    if name == "sobel":
        squares = 0
        for axis in range(image.ndim):
            lines = ([-1, 0, 1.0] if a == axis else [1, 2, 1] for a in range(image.ndim))
            weights = np.prod(np.meshgrid(*lines, indexing="ij"), axis=0)
            squares += apply_kernel(image, weights, border, weigh) ** 2
        return np.sqrt(squares)
    cross = -1.0 * ndimage.generate_binary_structure(image.ndim, 1)
    cross[(1,) * image.ndim] = 2 * image.ndim + {"laplacian": 0, "sharpen": 1}[name]
    return apply_kernel(image, cross, border, weigh)


def by_scipy(image, kernels, border="nearest", weigh=ndimage.convolve, axes=None):
    """In f64."""
    axes = axes or "yxc"[: image.ndim]
    for axis, letter in enumerate(axes):
        if letter in "tc":
            rest = axes.replace(letter, "")
            parts = [by_scipy(p, kernels, border, weigh, rest) for p in np.moveaxis(image, axis, 0)]
            return np.stack(parts, axis)
    image = image.astype("f8")
    for kernel in kernels:
        image = apply_kernel(image, kernel, border, weigh)
    return image


def assert_right(found, expected, scale=None):
    """`scale` is the size of the values that were added up, if the result's range is no guide."""
    assert found.shape == expected.shape
    if found.dtype.kind == "f":
        tolerance = (1e-5 if found.dtype == "f4" else 1e-13) * (scale or np.ptp(expected))
        np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance)
        return
    limits = np.iinfo(found.dtype)
    near_tie = abs(expected % 1 - 0.5) < (1e-6 * limits.max if limits.bits <= 16 else 1e-3)
    differs = found - np.clip(np.rint(expected), limits.min, limits.max)
    assert not differs[~near_tie].any() and abs(differs).max() <= 1


class Case:
    """An image of about that many values, with kernels and options for it."""

    def __init__(self, seed, names, values=20_000):
        self.draw = draw = random.Random(seed)
        self.seed = seed
        orders = ["yx", "yx", "yxc", "yxc", "cyx", "tyx", "yxct"]
        orders += ["zyx", "zyx", "zyx", "zyxc", "tzcyx", "xyz", "czyx"] * ("canny" not in names)
        self.axes = draw.choice(orders)
        self.filtered = sum(letter in "zyx" for letter in self.axes)
        lengths = {"t": [1, 2, 3], "c": [1, 2, 3, 3, 4, 5, 35]}
        shape = [draw.choice(lengths.get(a, [1, 2, 7, 19, 33, 70, 150, 300])) for a in self.axes]
        while np.prod(shape) > values:
            shape[shape.index(max(shape))] //= 2
        self.image = picture(shape, draw.choice(["u1", "u1", "u2", "f4", "f4", "f8", "i4"]), seed)
        self.kernels = [self.kernel(draw.choice(names)) for _ in range(draw.choice([1, 1, 2, 3]))]
        self.options = {"axes": self.axes, "border": draw.choice(BORDERS)}

    def each(self, choices):
        count = self.draw.choice([1, self.filtered])
        return "x".join(str(self.draw.choice(choices)) for _ in range(count))

    def kernel(self, name):
        draw, flat = self.draw, self.filtered == 2
        if name in ("small", "large"):
            sides = [1, 2, 3, 3, 5, 7, 12] if name == "small" else [18, 21, 40] if flat else [7, 8]
            axes = draw.randint(2, self.filtered) if name == "small" else self.filtered
            same = draw.choice([0, draw.choice(sides)])
            shape = [same or draw.choice(sides) for _ in range(axes)]
            weights = normal(shape, seed=self.seed)
            weights[abs(weights) < draw.choice([0, 0, 0.3])] = 0
            return weights / max(abs(weights).sum(), 1)
        if name in ("box", "min", "max", "median"):
            return f"{name}:{self.each([1, 2, 3, 3, 3, 4, 5] + [5, 6, 7, 7, 8, 9, 11, 20] * flat)}"
        sigmas = [0.5, 1, 1.7] + [3, 3.7, 17] * flat
        if name == "gaussian":
            return f"gaussian:{self.each([0, *sigmas])}"
        if name in ("log", "dog"):
            return ":".join([name, *(self.each(sigmas) for _ in range(1 + (name == "dog")))])
        return name

    def expected(self):
        return by_scipy(self.image, self.kernels, self.options["border"], axes=self.axes)

    def __str__(self):
        kernels = [k if isinstance(k, str) else k.shape for k in self.kernels]
        return f"seed {self.seed}: {self.image.shape} {self.image.dtype} {kernels} {self.options}"


LINEAR = [*["small", "gaussian"] * 2, "large", "box", "log", "dog", "sobel", "laplacian", "sharpen"]


def canny_case(seed):
    """The thresholds leave most ridges weak, so that edges must be followed far."""
    case = Case(seed, ["canny"], 60_000)
    sigma = case.draw.choice([0, 1, 1, 2.5])
    if sigma == 0:  # whole numbers would tie, which rounding then decides
        case.image = picture(case.image.shape, case.draw.choice(["f4", "f8"]), seed)
    usual = 5 * float(case.image.std()) / (1 + 3 * sigma**2)
    before = case.draw.choice([[], [], ["gaussian:0.7"]])
    after = case.draw.choice([[], [], ["max:3"], ["median:5x2", "max:2"]])
    case.kernels = [*before, f"canny:{sigma}:{usual / 8}:{usual * 1.5}", *after]
    return case
