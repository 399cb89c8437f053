"""Random slices and expressions, as texts that NumPy evaluates too."""

import random

import numpy as np

EXACT = ["abs", "sqrt", "floor", "ceil", "trunc", "round", "sign", "square", "-", "deg2rad"]
EXACT_OF_TWO = ["minimum", "maximum", "fmin", "fmax"]
LIBRARY = (
    "cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan arcsin arccos arctan sinh cosh tanh "
    "arcsinh arccosh arctanh"
)


class Texts(random.Random):
    def item(self, size):
        if size and self.random() < 0.25:
            return str(self.randrange(-size, size))
        start, stop = (self.choice(["", "", self.randint(-size - 2, size + 2)]) for _ in "ab")
        return f"{start}:{stop}" + self.choice(["", "", ":", ":2", ":-1", ":3", ":-4", ":50"])

    def slice(self, shape):
        items = [self.item(size) for size in shape]
        first = self.randint(0, len(items))
        if self.random() < 0.3:
            items[first : self.randint(first, len(items))] = ["..."]
        elif self.random() < 0.3:
            del items[max(first, 1) :]
        if self.random() < 0.3:
            items.insert(self.randint(0, len(items)), "None")
        return f"[{self.choice([',', ', ']).join(items)}]"

    def condition(self, depth):
        if depth > 0 and self.random() < 0.4:
            a, b = self.condition(depth - 1), self.condition(depth - 1)
            return self.choice([f"({a}) & ({b})", f"({a}) | ~({b})", f"({a}) ^ ({b})"])
        if self.random() < 0.2:
            return f"{self.choice(['isnan', 'isinf', 'isfinite'])}({self.real(depth)})"
        sign = self.choice(["<", "<=", ">", ">=", "==", "!="])
        return f"{self.real(depth)} {sign} {self.real_or_number(depth)}"

    def real_or_number(self, depth):
        return (
            self.choice(["2", "0.3", "-1.5", "1e-3"]) if self.random() < 0.3 else self.real(depth)
        )

    def real(self, depth):
        """Every operation in it rounds exactly. Precedence decides where it has no parentheses."""
        if depth == 0:
            return self.choice("xyz")
        a, b, kind = self.real(depth - 1), self.real_or_number(self.randrange(depth)), self.random()
        if kind < 0.55:
            a, b = self.sample([self.choice([a, f"({a})"]), self.choice([b, f"({b})"])], 2)
            return f"{a} {self.choice(['+', '-', '*', '/', '+', '-', '*', '%'])} {b}"
        return self.choice(
            [
                f"{self.choice(EXACT)}({a})",
                f"{self.choice(EXACT_OF_TWO)}({b}, {a})",
                f"where({self.condition(depth - 1)}, {a}, {b})",
                f"where({self.condition(depth - 1)}, {b}, {a})",
                f"clip({a}, -1, {b})",
                f"-({a}) ** 2",
            ]
        )

    def broadcast_shapes(self):
        shape = [self.choice([1, 2, 3, 4, 7, 8, 33, 64, 100]) for _ in range(self.randint(1, 5))]
        while np.prod(shape) > 200_000:
            shape.remove(max(shape))
        shapes = [[self.choice([1, size, size]) for size in shape] for _ in "xy"]
        return self.sample([shape, shapes[0], shapes[1][self.randint(0, len(shape)) :]], 3)


def by_numpy(text, **arrays):
    with np.errstate(all="ignore"):
        value = np.asarray(eval(text, dict(vars(np)), arrays))
    return value.astype("u1") if value.dtype == bool else value
