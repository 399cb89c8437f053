import numpy as np
import pytest

import tessera
from callers import host, in_program, split
from expressions import by_numpy
from harness import assert_same_bits, normal


@in_program()
def test_random_expressions_have_the_values_of_numpy(xp):
    from expressions import Texts, by_numpy

    for seed in range(400):
        draw, dtype = Texts(seed), ["f4", "f8"][seed % 2]
        text = (draw.real if seed % 5 else draw.condition)(draw.randint(0, 4))
        names = set(compile(text, "", "eval").co_names) & set("xyz")
        shapes = dict(zip("xyz", draw.broadcast_shapes(), strict=True))
        arrays = {n: np.round(normal(shapes[n], dtype, seed=ord(n)) * 3, 1) for n in names}
        for array in arrays.values():
            if array.size > 50:
                array.flat[[3, 17, 40]] = np.nan, np.inf, 0
        given = {name: xp.asarray(array) for name, array in arrays.items()}
        memory = {"memory": "100K"} if seed % 7 == 0 else {}
        found = tessera.eval(text, given, check=seed % 3 == 0, **memory)
        np.testing.assert_array_equal(host(found), by_numpy(text, **arrays), text, strict=True)


@in_program()
def test_functions_are_within_a_few_roundings(xp):
    from scipy import special

    from expressions import LIBRARY, by_numpy

    texts = [f"{name}(x)" for name in LIBRARY.split()]
    texts += ["hypot(x, 2)", "arctan2(x, -0.5)", "2 ** x", "x ** 3", "x ** -1.5", "x // 0.25"]
    for dtype in "f4", "f8":
        x = np.append(normal(5000, dtype) * 2, np.array([0, 1, -1, np.inf, np.nan], dtype))
        wide = x.astype("f8")
        expected = {text: by_numpy(text, x=wide) for text in texts}
        expected |= {"erf(x)": special.erf(wide), "erfc(x / 4)": special.erfc(wide / 4)}
        for text, values in expected.items():
            found = host(tessera.eval(text, x=xp.asarray(x), check=True))
            np.testing.assert_allclose(found, values, 8 * np.finfo(dtype).eps, err_msg=text)
        for text in "floor(10 * sin(x)) / (exp(log(x)) - x)", "where(exp(log(x)) == x, tan(x), 1)":
            with pytest.warns(tessera.TesseraWarning, match="skipped"):
                tessera.eval(text, x=xp.asarray(x), check=True)


@in_program(ranks=4)
def test_operands_may_lie_in_any_boxes(xp, comm):
    x, m, s = normal((50, 6, 7)), normal((6, 1), seed=1), normal(7, "f4", seed=2)
    for settings in {}, {"memory": "64K"}:
        with tessera.Context(comm, **settings) as ts:
            spread = split(ts, comm, xp, x, [[], [2], [3]])
            found = ts.eval("(x - m) / s", x=spread, m=split(ts, comm, xp, m, [[1, 2], []]), s=s)
            assert_same_bits(found.gather(), (x - m) / s)
            means = ts.reduce(spread, op="mean", axis=(0, 2), check=True).gather()
            np.testing.assert_allclose(host(means), x.mean((0, 2)), atol=1e-15)


@pytest.mark.parametrize("ranks", [1, 3, 7])
def test_files_stream_with_broadcasting(tessera, ranks):
    x, m, s = normal((90, 40, 33), "f4"), normal((40, 33), "f4", 1), normal((90, 1, 1), "f4", 2)
    tessera.save("in.h5", x, "x", chunks=(7, 40, 10), compression=1)
    tessera.save("in.h5", m, "m")
    tessera.save("in.h5", s[:, 0, 0], "s")
    text = "where(x > 0, (x - m) / s, -k)"
    operands = "x=in.h5:/x", "m=in.h5:/m", "s=in.h5:/s[:,None,None]", "k=0.1"
    found, record = tessera.result("eval", text, *operands, "--check", "--memory=200K", ranks=ranks)
    assert_same_bits(found, by_numpy(text, x=x, m=m, s=s, k=0.1))
    assert record["streamed"] and record["check"]["passed"]
    assert [given["shape"] for given in record["inputs"]] == [[90, 40, 33], [40, 33], [90, 1, 1]]


def test_masks_and_flags(tessera):
    flags = np.arange(40, dtype="u2") * 1000
    tessera.save("flags.h5", flags)
    tessera.run("eval", "(q & 8) != 0", "q=flags.h5", "-o", "mask.h5")
    assert_same_bits(tessera.load("mask.h5")[0], ((flags & 8) != 0).astype("u1"))
    found, _ = tessera.result("eval", "~m & (q > 9000)", "m=mask.h5", "q=flags.h5", "--check")
    assert_same_bits(found, (((flags & 8) == 0) & (flags > 9000)).astype("u1"))


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("-2 ** 2", -4),
        ("2 ** -1 ** 2", 0.5),
        ("2 ** 3 ** 2", 512),
        ("-7 // 2 + -7 % 3", -2),
        ("1 | 6 & 3 + 1", 5),
        ("cos(pi) * log(e)", -1),
        ("1 + 2 > 2", 1),
    ],
)
def test_precedence_is_that_of_python(cpu, text, value):
    assert cpu.result("eval", text)[0] == value


def test_values_that_an_expression_masks_are_missing(cpu):
    cpu.run("eval", "where(x > 2, x, nan)", "x=gen:indexsum,shape=6", "-o", "masked.h5")
    assert cpu.result("reduce", "masked.h5", "--op=mean")[0] == 4


def test_a_function_that_is_exactly_0_can_be_checked(tessera):
    assert (
        tessera.result("eval", "sqrt(log(x))", "x=gen:constant,shape=1,value=1", "--check")[0] == 0
    )


def test_the_bits_of_a_mask_are_not_negated(cpu):
    assert "(q & 8) == 0" in cpu.refusal("eval", "~q & 8", "q=gen:indexsum,shape=9,dtype=u8")


def test_an_empty_operand_gives_an_empty_result(tessera):
    operands = "x=gen:normal,shape=3x4[:0]", "y=gen:normal,shape=4"
    assert tessera.result("eval", "x + y", *operands)[0].shape == (0, 4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x + * 2", "character 5 ('* 2'): expected a number, a name or '('"),
        ("(x + 1", "at its end (character 7): expected the ')' for the '(' at character 1"),
        ("x + 1)", "character 6 (')'): no '(' goes with it"),
        ("2x", "character 2 ('x'): expected an operator"),
        ("x + why", "character 5 ('why'): no operand is named why"),
        ("x > 0 & x < 1", "character 7 ('& x < 1'): & and | join conditions"),
        ("0 < x < 1", "comparisons do not chain"),
        ("x > 0 and x < 1", "write 'and' as &"),
        ("x ^ 2", "write a power as **"),
        ("~x", "~ takes a condition"),
        ("x − 1", "in plain ASCII"),
        ("x[0]", "a slice belongs to the operand"),
        ("np.sin(x)", "leave out 'np.'"),
        ("max(x, 0)", "use minimum or maximum"),
        ("where(x, 1)", "character 11 (')'): where takes 3 arguments"),
        ("system(x)", "there is no function system"),
        ("x * 1e40", "outside the range of f32"),
        ("1", "does not use the operand x"),
        ("", "at its end (character 1)"),
        pytest.param("(" * 5000 + "x", "nested too deeply", id="deep"),
        pytest.param("x" + "+x" * 5000, "too long", id="long"),
        pytest.param("x" + "".join(f"+{n}" for n in range(99)), "too long", id="many numbers"),
    ],
)
def test_a_mistake_is_shown_with_its_position(cpu, text, message):
    assert message in cpu.refusal("eval", text, "x=gen:normal,shape=3,dtype=f32", "-o", "out.h5")


@pytest.mark.parametrize(
    ("operands", "message"),
    [
        ("x=gen:normal,shape=3x4 y=gen:normal,shape=3", "is 3x4 and gen:normal,shape=3 is 3"),
        ("x=1 gen:normal,shape=3", "give each operand a name"),
        ("x=1 x=2", "two operands are named x"),
        ("x=1 2y=2", "'2y' cannot name an operand"),
        ("x=1 y=gen:normal,shape=3,dtype=c64", "is complex"),
    ],
)
def test_wrong_operands_are_refused(cpu, operands, message):
    assert message in cpu.refusal("eval", "x + y", *operands.split())
