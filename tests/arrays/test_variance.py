"""std, var and count, and reductions along several axes."""

import numpy as np
import pytest

import tessera
from callers import host, in_program
from harness import assert_same_bits, normal


@in_program()
def test_random_reductions_agree_with_numpy(xp):
    import random
    import warnings

    warnings.simplefilter("ignore", RuntimeWarning)  # NumPy's, where all are NaN
    for seed in range(250):
        draw = random.Random(seed)
        shape = [draw.choice([1, 2, 3, 5, 17, 40, 600]) for _ in range(draw.randint(1, 4))]
        while np.prod(shape) > 300_000:
            shape.remove(max(shape))
        axes = tuple(draw.sample(range(len(shape)), draw.randint(1, len(shape))))
        x = (abs(normal(shape, seed=seed)) * 30).astype(draw.choice(["f4", "f8", "f8", "u2", "i8"]))
        skips = x.dtype.kind == "f" and draw.random() < 0.6
        if skips:
            x[normal(shape, seed=seed + 1) > draw.choice([-1, 0, 2])] = np.nan
        op = draw.choice(["std", "std", "var", "count", "mean", "sum", "max"])
        ddof = {"ddof": draw.randint(0, 2)} if op in ("std", "var") else {}
        if op == "count":
            expected = (x == x).sum(axes)
        else:
            expected = getattr(np, "nan" + op)(x.astype("f8"), axes, **ddof)
        options = {"op": op, "axis": axes, "skip_nan": skips, **ddof}
        found = host(tessera.reduce(xp.asarray(x), **options, check=True))
        np.testing.assert_allclose(
            found, expected, 1e-7 if x.dtype == "f4" else 1e-13, err_msg=seed
        )
        assert_same_bits(tessera.reduce(x, **options, device="cpu"), found)
        assert_same_bits(tessera.reduce(x, **options, memory="300K"), found)


@in_program()
def test_a_variance_is_accurate_with_a_large_mean_or_an_outlier(xp):
    from fractions import Fraction

    for count in 3, 513, 2**17 + 1:
        noise = normal(count)
        first, last = np.full(count, 0.1), noise / 1e9
        first[0], last[-1] = 1e6 / 3, 1 / 3
        for x in noise + 1e15, noise * 1e-3 - 1e9, first, last, np.arange(count) + 1e12:
            terms = [int(value * 2.0**200) for value in x.tolist()]
            exact = Fraction(count * sum(t * t for t in terms) - sum(terms) ** 2, count**2 * 2**400)
            for copies in 1, 20:  # a narrow array and a wide one are summed in different orders
                columns = xp.asarray(np.tile(x[:, None], copies))
                found = host(tessera.reduce(columns, op="var", axis=0, check=True))
                np.testing.assert_allclose(found, float(exact), rtol=4e-15)
        assert tessera.reduce(xp.full(count, 1e300 / 3), op="std") == 0


@in_program()
def test_what_has_no_variance_gives_nan(xp):
    for values, ddof in ([], 0), ([1.0], 1), ([np.inf], 0), ([1, np.inf], 0), ([1, np.nan, 2], 0):
        assert np.isnan(
            host(tessera.reduce(xp.array(values), op="var", ddof=ddof, check=bool(values)))
        )
    assert tessera.reduce(xp.array([1, np.inf, np.nan]), op="count") == 2


@pytest.mark.parametrize(("ranks", "axes"), [(2, "0,2"), (3, "1,2"), (4, "0,1"), (7, "3,0,1")])
def test_several_axes_of_a_file_have_the_same_bits_on_any_ranks(tessera, ranks, axes):
    x = normal((9, 31, 70, 5)) + 100
    tessera.save("x.h5", x, chunks=(2, 10, 70, 2), compression=1)
    arguments = "reduce", "x.h5", "--op=std", "--ddof=1", f"--axis={axes}", "--check"
    found, _ = tessera.result(*arguments, "--memory=150K", ranks=ranks)
    np.testing.assert_allclose(found, x.std(tuple(map(int, axes.split(","))), ddof=1), rtol=1e-13)
    assert_same_bits(found, tessera.result(*arguments, "--device=cpu")[0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--op sum --axis 0,-2", "names axis 0 twice"),
        ("--op sum --axis time", "its axes have no names"),
        ("--op sum --axis 0,", "no axis of that name"),
        ("--op mean --ddof 1", "--ddof is for --op std and --op var"),
        ("--op var --dtype i32", "a variance is f32 or f64"),
        ("--op std --dtype c64", "only sum or mean"),
    ],
)
def test_wrong_options_are_refused(cpu, options, message):
    assert message in cpu.refusal("reduce", "gen:normal,shape=3x4", *options.split())
