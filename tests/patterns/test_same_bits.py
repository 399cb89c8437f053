"""Random problems give the same bits on any ranks, threads and --memory.

TESSERA_CASES=COUNT[:SEED] sets how many there are, which the commands take in turn.
"""

import os
import random
import shlex

import pytest

from harness import DTYPES, assert_same_bits, normal
from listings import datasets
from sequences import AMINO_ACIDS, family, fasta

REALS = "f32", "f64"


class Draw(random.Random):
    def __init__(self, seed, tessera):
        super().__init__(seed)
        self.tessera = tessera

    def size(self, most, least=1):
        """Even in its logarithm, and often at or beside a power of two."""
        size = round(least * (most / least) ** self.random())
        if self.random() < 0.3:
            size = 2 ** (size.bit_length() - 1) + self.choice([-1, 0, 1])
        return min(max(size, least), most)

    def shape(self, axes, elements, least=1):
        sizes, room = [], max(self.size(elements), self.size(elements))
        for _ in range(axes - 1):
            sizes.append(self.size(max(room, least), least))
            room //= sizes[-1]
        return self.sample([*sizes, max(room, least)], axes)

    def some(self, *options):
        return [option for option in options if self.random() < 0.4]

    def array(self, shape, dtypes=tuple(DTYPES)):
        """A generator, or a file that is contiguous or in compressed chunks."""
        dtype, seed = self.choice(dtypes), self.randrange(10**6)
        if self.random() < 0.5:
            kind = "normal" if dtype in REALS else "uniform,high=255"
            return f"gen:{kind},shape={text_of(shape)},dtype={dtype},seed={seed}"
        values = normal(shape, seed=seed)
        values = (values if dtype in REALS else abs(values) * 60 % 256).astype(DTYPES[dtype])
        chunks = tuple(self.size(size, max(size // 8, 1)) for size in shape)
        storage = self.choice([{}, {"chunks": chunks, "compression": 1}])
        return self.tessera.save(f"{text_of(shape)}-{dtype}-{seed}.h5", values, **storage)

    def arrays(self, count):
        shape = self.shape(self.randint(1, 4), 300_000)
        return [self.array(shape) for _ in range(count)]


def text_of(shape):
    return "x".join(map(str, shape))


def convert(draw):
    return [*draw.arrays(1), f"--dtype={draw.choice(list(DTYPES))}"]


def add(draw):
    return [*draw.arrays(2), *draw.some("--dtype=f32")]


def scale(draw):
    return [*draw.arrays(1), f"--by={draw.uniform(-9, 9)}"]


def axpy(draw):
    return [*draw.arrays(2), f"--alpha={draw.uniform(-9, 9)}"]


def reduce(draw):
    shape = draw.shape(draw.randint(1, 4), 500_000)
    op = draw.choice(["min", "max", "sum", "sum", "mean", "std", "var", "count"])
    axes = ",".join(map(str, draw.sample(range(len(shape)), draw.randint(0, len(shape)))))
    return [
        draw.array(shape, (*DTYPES, *REALS, *REALS)),
        f"--op={op}",
        *[f"--axis={axes}"] * bool(axes),
    ]


def eval_(draw):
    shape = draw.shape(draw.randint(1, 4), 300_000)
    x, y = (draw.array([draw.choice([1, size, size]) for size in shape]) for _ in "xy")
    return ["where(x > y, (x - y) / 3, sqrt(abs(x * y)) % 0.7)", f"x={x}", f"y={y}[::-1]"]


def matvec(draw):
    shape, transpose = draw.shape(2, 500_000), draw.some("--transpose")
    return [draw.array(shape, REALS), draw.array([shape[not transpose]], REALS), *transpose]


def pi(draw):
    return [f"--intervals={draw.size(3_000_000)}"]


def matmul(draw):
    m, k, n = draw.shape(3, 2_000_000)
    flags, dtypes = draw.some("--transpose-a", "--transpose-b"), [draw.choice([*REALS, "u8"])]
    a = draw.array((k, m) if "--transpose-a" in flags else (m, k), dtypes)
    b = draw.array((n, k) if "--transpose-b" in flags else (k, n), dtypes)
    return [a, b, "--method=modular", *flags]


def laplace(draw):
    shape, method = draw.shape(2, 100_000, least=3), draw.choice(["multigrid", "jacobi"])
    options = [f"--method={method}", "--tol=0"]
    options.append(f"--max-iter={draw.size(45 if method == 'jacobi' else 4)}")
    if method == "jacobi":
        options.append(f"--test-every={draw.size(30)}")
    if draw.random() < 0.5:
        options += ["--source", draw.array(shape, REALS), f"--spacing={draw.uniform(0.01, 2)}"]
    return [draw.array(shape, REALS), *options]


def nbody(draw):
    integrator = draw.choice(["leapfrog", "euler", "hermite"])
    count = draw.size(600 if integrator == "hermite" else 2500)
    return [
        f"gen:{draw.choice(['plummer', 'cube'])},n={count},seed={draw.randrange(1000)}",
        f"--integrator={integrator}",
        f"--dtype={draw.choice(REALS)}",
        f"--steps={draw.randint(0, 3)}",
        "--dt=0.01",
        *draw.some("--softening=0.05", "--log-every=1"),
    ]


def filter_(draw):
    shape = draw.shape(2, 60_000) + draw.choice([[], [], [2], [3]])
    options = [f"--border={draw.choice(['nearest', 'reflect', 'mirror', 'wrap', 'constant'])}"]
    for _ in range(draw.size(3)):
        named = "laplacian", "sobel", "sharpen", f"box:{draw.size(20)}"
        weights = f"gen:normal,shape={draw.size(11)}x{draw.size(11)}"
        options += ["--kernel", draw.choice([*named, f"gaussian:{draw.size(40) / 10}", weights])]
    options += draw.some("--correlate", "--abs", *(["--gray"] if shape[2:] == [3] else []))
    return [draw.array(shape), *options]


def spiral(draw):
    return [f"--shape={text_of(draw.shape(2, 200_000))}", f"--seed={draw.randrange(1000)}"]


def align(draw):
    letters, count = draw.choice(["ACGT", AMINO_ACIDS]), draw.size(30)
    pairs = draw.choice(["all", "zip", "within"])
    counts = {"all": [count, draw.size(30)], "zip": [count, count], "within": [count + 1]}[pairs]
    operands, longest = [], 2500 // max(counts)
    for name, n in zip(["q.fa", "t.fa"], counts, strict=False):
        lengths = [max(draw.size(longest), draw.size(longest)) for _ in range(n)]
        operands.append(fasta(draw.tessera, name, family(draw.randrange(1000), lengths, letters)))
    extend = draw.randint(0, 20)
    return [
        *operands,
        *(["--pairs=zip"] if pairs == "zip" else []),
        f"--match={draw.size(5000)}" if letters == "ACGT" else "--matrix=blosum62",
        f"--gap-extend={extend / 10}",
        f"--gap-open={(extend + draw.randint(0, 100)) / 10}",
        *draw.some(draw.choice(["--free-end-gaps", "--local"]), "--score-only"),
        *draw.some(*["--strands=both"] * (letters == "ACGT"), *["--top=3"] * (pairs != "zip")),
    ]


COMMANDS = {
    command.__name__.rstrip("_"): command
    for command in (
        *(convert, add, scale, axpy, eval_, reduce, matvec, pi),
        *(matmul, laplace, nbody, filter_, spiral, align),
    )
}
COUNT, _, SEED = os.environ.get("TESSERA_CASES", str(2 * len(COMMANDS))).partition(":")
CASES = [f"{list(COMMANDS)[k % len(COMMANDS)]}-{SEED or 0}-{k}" for k in range(int(COUNT))]


def run(tessera, arguments, ranks=1, threads=1, code=0):
    """pytest shows what is printed if the test fails."""
    line = shlex.join(["build/tessera", *arguments, f"--device={tessera.device}"])
    print(f"OMP_NUM_THREADS={threads} jobs/mpirun.sh {ranks} {line}")
    return tessera.run(*arguments, ranks=ranks, env={"OMP_NUM_THREADS": threads}, code=code)


@pytest.mark.parametrize("case", CASES)
def test_the_same_bits(tessera, case):
    command, draw = case.partition("-")[0], Draw(case, tessera)
    problem = [command, *COMMANDS[command](draw)]
    run(tessera, [*problem, "--check", "-o", "one.h5"])

    ranks, threads = draw.choice([1, 2, 2, 3, 3, 4, 5, 6]), draw.randint(1, 3)
    problem += ["-o", "many.h5", *draw.some("--transport=staged", "--repeat=1", "--io=mpiio")]
    kibibytes = draw.size(2**14, least=64)
    while (
        done := run(tessera, [*problem, f"--memory={kibibytes}K"], ranks, threads, None)
    ).returncode:
        assert done.returncode == 2 and "memory" in done.stderr and kibibytes < 2**18, done.stderr
        kibibytes *= 3

    expected, found = datasets(tessera.folder / "one.h5"), datasets(tessera.folder / "many.h5")
    assert expected and found.keys() == expected.keys()
    for name in expected:
        assert_same_bits(found[name], expected[name])
