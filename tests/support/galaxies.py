"""Systems that are hard for a tree code, as tables of bodies, and their direct sums in NumPy."""

import numpy as np


def directions(random, count):
    vectors = random.standard_normal((count, 3))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def plummer(random, count):
    radii = (random.uniform(0, 0.999, (count, 1)) ** (-2 / 3) - 1) ** -0.5
    return radii * directions(random, count)


def cube(random, count):
    return random.uniform(-0.5, 0.5, (count, 3))


def cusp(random, count):
    """Jaffe's, whose density goes as 1/r², away from the origin."""
    inner = random.uniform(0, 0.99, (count, 1))
    return inner / (1 - inner) * directions(random, count) + [0.3, -1.1, 0.7]


def disc(random, count):
    radii, angles = random.gamma(2, 1, count), random.uniform(0, 2 * np.pi, count)
    heights = random.laplace(0, 0.02, count)
    return np.column_stack([radii * np.cos(angles), radii * np.sin(angles), heights])


def sheet(random, count):
    """A disc without thickness."""
    return disc(random, count) * [1, 1, 0]


def stream(random, count):
    """A thin tidal stream, along most of a circle."""
    angles = random.normal(0, 1, count)
    circle = np.column_stack([np.cos(angles), np.sin(angles), 0.3 * np.sin(angles)])
    return circle + random.normal(0, 1e-3, (count, 3))


def satellite(random, count):
    positions = plummer(random, count)
    positions[::4] = positions[::4] * 0.01 + [3e4, 1e4, -2e3]
    return positions


def outliers(random, count):
    positions = plummer(random, count)
    positions[::200] *= 10 ** random.uniform(1, 9, (len(positions[::200]), 1))
    return positions


def clumps(random, count):
    """Clusters within clusters, like the haloes of a cosmological run."""
    positions = np.zeros((1, 3))
    for level in range(int(np.ceil(np.log(count) / np.log(6)))):
        positions = np.repeat(positions, 6, axis=0)
        positions += random.standard_normal(positions.shape) * 0.35**level
    return positions[:count]


def lattice(_, count):
    side = int(np.ceil(count ** (1 / 3)))
    return np.indices((side,) * 3).reshape(3, -1).T[:count] / side


def shell(random, count):
    """With a tenth of the bodies inside it, where its forces cancel."""
    positions = directions(random, count)
    positions[::10] *= random.uniform(0, 0.9, (len(positions[::10]), 1))
    return positions


def binaries(random, count):
    positions = np.repeat(plummer(random, (count + 1) // 2), 2, axis=0)[:count]
    return positions + 1e-7 * directions(random, count)


def coincident(random, count):
    positions = plummer(random, count)
    positions[: count // 2] = positions[random.integers(0, 5, count // 2)]
    return positions


def moons(random, count):
    """A star, a far planet in the plane z = 0, tracers close about it, and others far out."""
    positions = random.normal(0, 30, (count, 3))
    positions[::10] = [39, 5, 0] + 1e-5 * directions(random, len(positions[::10]))
    positions[:2] = [0, 0, 0], [39, 5, 0]
    return positions


def star_and_planet(_, count):
    return np.concatenate([[1, 1e-8], np.zeros(count - 2)])


def equal(_, count):
    return np.ones(count)


def unequal(random, count):
    """A power law, whose few heaviest bodies have most of the mass."""
    return random.uniform(0, 1, count) ** -1.5


def with_tracers(_, count):
    return (np.arange(count) % 10 != 0) * 1.0


# The positions, the masses and the softening length.
SYSTEMS = {
    "plummer": (plummer, equal, 1e-4),
    "cube": (cube, equal, 1e-4),
    "cusp": (cusp, equal, 0),
    "disc": (disc, equal, 0.01),
    "sheet": (sheet, equal, 0.05),
    "stream": (stream, equal, 0.02),
    "satellite": (satellite, equal, 0),
    "outliers": (outliers, equal, 1e-4),
    "clumps": (clumps, equal, 0),
    "lattice": (lattice, equal, 0),
    "shell": (shell, with_tracers, 1e-3),
    "binaries": (binaries, equal, 0),
    "coincident": (coincident, equal, 0.01),
    "moons": (moons, star_and_planet, 0),
    "unequal": (plummer, unequal, 1e-4),
    "soft": (plummer, equal, 0.5),
    "soft cube": (cube, equal, 0.05),
}


def system(name, count, seed=0):
    """Returns a table of bodies at rest, and its softening."""
    place, weigh, softening = SYSTEMS[name]
    random = np.random.default_rng(seed)
    table = np.zeros((count, 7))
    table[:, 1:4], table[:, 0] = place(random, count), weigh(random, count)
    table[:, 0] /= table[:, 0].sum()
    return table, softening


def direct_sums(table, softening, sample):
    """The accelerations and potentials of some bodies. `softening` may be one for each body."""
    mass, *position = np.ascontiguousarray(table[:, :4].T)
    squares = np.broadcast_to(np.square(softening, dtype=float), mass.shape)
    accelerations, potentials = np.empty((len(sample), 3)), np.empty(len(sample))
    for row, body in enumerate(sample):
        apart = [axis - axis[body] for axis in position]
        square = sum((axis * axis for axis in apart), np.maximum(squares, squares[body]))
        square[body] = np.inf
        depth = mass / np.sqrt(square)
        accelerations[row], potentials[row] = np.dot(apart, depth / square), -depth.sum()
    return accelerations, potentials


def relative_errors(found, expected):
    return np.linalg.norm(found - expected, axis=1) / np.linalg.norm(expected, axis=1)
