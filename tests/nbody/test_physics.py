"""Softening by type and external potentials, with both force methods."""

import numpy as np
import pytest

from galaxies import direct_sums, relative_errors
from orbits import cluster, evolve
from snapshot_files import joined, read, write

METHODS = {
    "direct": [],
    "direct in f32": ["--dtype", "f32"],
    "hermite": ["--integrator", "hermite"],
    "tree": ["--gravity", "tree", "--accuracy", 1e-6],
}
LENGTHS = {0: 0.3, 1: 0.05, 2: 0.05, 3: 0.0, 4: 0.3}


def typed_bodies(folder, counts):
    """Writes a snapshot that states LENGTHS. Returns its table, and each body's length."""
    table, types = cluster(sum(counts)), {}
    for kind, rows in zip(LENGTHS, np.split(table, np.cumsum(counts)[:-1]), strict=True):
        types[kind] = {"Masses": rows[:, 0], "Coordinates": rows[:, 1:4], "Velocities": rows[:, 4:]}
    stated = {f"SofteningComovingClass{kind}": length for kind, length in LENGTHS.items()}
    write(folder / "in.hdf5", types, {"Parameters": stated})
    return table, np.repeat(list(LENGTHS.values()), counts)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("counts", [(3, 2, 1, 2, 1), (1024, 5000, 901, 7, 2300)])
def test_a_pair_takes_the_larger_of_its_types_lengths(tessera, method, counts):
    table, lengths = typed_bodies(tessera.folder, counts)
    problem = "nbody", "--steps", 0, "--G", 1, "--check", *METHODS[method]
    record = tessera.record(*problem, "in.hdf5", "-o", "one.h5")
    assert record["result"]["softening"] == {str(kind): size for kind, size in LENGTHS.items()}
    tessera.run(*problem, "one.h5", "-o", "three.h5", ranks=3)
    one, three = (read(tessera.folder / name)[0] for name in ("one.h5", "three.h5"))
    sample = np.flatnonzero((np.arange(len(table)) % 13 == 0) | (lengths == 0))
    accelerations, potentials = direct_sums(table, lengths, sample)
    errors = relative_errors(joined(one, "Acceleration")[sample], accelerations)
    assert errors.max() < (1e-12 if method in ("direct", "hermite") else 1e-5)
    np.testing.assert_allclose(joined(one, "Potential")[sample], potentials, 1e-6)
    for name in "Acceleration", "Potential", "ParticleIDs":
        assert joined(one, name).tobytes() == joined(three, name).tobytes()


def test_the_option_overrules_the_types_that_it_names(cpu):
    typed_bodies(cpu.folder, (3, 2, 1, 2, 1))
    problem = "nbody", "in.hdf5", "--steps", 0, "--G", 1, "--softening"
    found = cpu.record(*problem, "3=0.5,1=0.25,7=9")["result"]["softening"]
    assert found == {"0": 0.3, "1": 0.25, "2": 0.05, "3": 0.5, "4": 0.3}
    assert cpu.record(*problem, 0.125)["result"]["softening"] == 0.125


@pytest.mark.parametrize(
    "options, cause",
    [
        (["--softening", "1=0.1,0.2"], "'0.2' is not TYPE=LENGTH"),
        (["--softening", "1=0.1,1=0.2"], "type 1 is given twice"),
        (["--softening", "halo=0.1"], "the type"),
        (["--softening", "1=-1"], "--softening"),
        (["--external", "kepler,mass=1"], "plummer"),
        (["--external", "nfw,mass=1"], "give mass= and a="),
        (["--external", "nfw,mass=1,a=0"], "--external nfw,mass=1,a=0: a"),
        (["--external", "plummer,mass=1,a=1,b=1"], "'b'"),
        (["--external", "plummer,mass=nan,a=1"], "mass"),
        (["--external", "plummer,mass=1,a=1"] * 9, "at most 8"),
    ],
)
def test_mistakes_are_named(cpu, options, cause):
    assert cause in cpu.refusal("nbody", "gen:cube,n=9", "--steps", 0, *options)


def test_a_mistyped_type_is_named(cpu):
    done = cpu.run("nbody", "gen:cube,n=9", "--steps", 0, "--softening", "2=0.1", code=2)
    assert "names type 2" in done.stderr and "length for its bodies of type 1" in done.stderr


def test_a_continued_run_does_not_lose_its_external_potentials(cpu):
    halo = "--external", "nfw,mass=50,a=5"
    first = evolve(cpu, cluster(9), "--steps", 0, *halo)
    again = "nbody", "result.h5", "--steps", 0
    assert "give them again with --external" in cpu.refusal(*again)
    assert cpu.record(*again, *halo)["result"]["energy"] == first.result["energy"]
    assert cpu.record(*again, "--external", "none")["result"]["energy"] > first.result["energy"] + 1


def test_a_body_on_an_external_point_mass_is_named(cpu):
    np.save(cpu.folder / "one.npy", [[1.0, 1, 0, 0, 0, 0, 0], [1, 0, 0, 0, 0, 0, 0]])
    message = cpu.refusal("nbody", "one.npy", "--steps", 0, "--external", "plummer,mass=1,a=0")
    assert "ID 2 is at the centre of an --external point mass" in message


# The option's text; and galpy's class and parameters, for G = 2.
EXTERNALS = {
    "plummer,mass=0.75,a=0.4": ("PlummerPotential", {"amp": 1.5, "b": 0.4}),
    "hernquist,mass=1.5,a=0.7": ("HernquistPotential", {"amp": 6, "a": 0.7}),
    "nfw,mass=6,a=3": ("NFWPotential", {"amp": 12, "a": 3}),
    "miyamoto-nagai,mass=1,a=0.6,b=0.2": ("MiyamotoNagaiPotential", {"amp": 2, "a": 0.6, "b": 0.2}),
}
STARTS = np.array([[1, 0, 0.2, 0.1, 0.9, 0.3], [-0.4, 1.5, -0.6, -0.5, -0.2, 0.1]])


@pytest.mark.parametrize("method", ["direct", "hermite", "tree"])
@pytest.mark.parametrize("terms", [*([term] for term in EXTERNALS), list(EXTERNALS)], ids=str)
def test_orbits_follow_galpy(tessera, method, terms):
    potential = pytest.importorskip("galpy.potential")
    from galpy.orbit import Orbit

    field = [getattr(potential, EXTERNALS[term][0])(**EXTERNALS[term][1]) for term in terms]
    field = sum(field[1:], field[0])
    x, y, z, vx, vy, vz = STARTS.T
    radius, angle = np.hypot(x, y), np.arctan2(y, x)
    cylindrical = radius, (x * vx + y * vy) / radius, (x * vy - y * vx) / radius, z, vz, angle
    orbits = Orbit(np.column_stack(cylindrical))
    orbits.integrate(np.linspace(0, 2, 21), field, method="dop853_c", progressbar=False)
    expected = [getattr(orbits, name)(2.0) for name in ("x", "y", "z", "vx", "vy", "vz")]

    light = 1e-15
    table = np.column_stack([[light, light], STARTS])
    steps = ["--dt", 0.5, "--eta", 2e-4] if method == "hermite" else ["--dt", 2e-3]
    externals = [word for term in terms for word in ("--external", term)]
    options = *METHODS[method], *steps, *externals, "--until", 2, "--G", 2, "--check"
    found = evolve(tessera, table, *options, "--log-every", 1000)
    tolerance = 1e-7 if method == "hermite" else 1e-4
    np.testing.assert_allclose(found.table[:, 1:], np.transpose(expected), rtol=0, atol=tolerance)
    np.testing.assert_allclose(found.history["energy"], light * orbits.E(0).sum(), tolerance)
    assert found.result["external"] == terms


@pytest.mark.parametrize("method", ["direct", "hermite", "tree"])
def test_the_energy_of_a_cluster_in_a_halo_is_kept(tessera, method):
    table = cluster(300) + np.array([0, 8, 0, 0, 0, 1, 0])
    options = "--dt", 0.005, "--steps", 60, "--softening", 0.1, "--check"
    options += "--external", "nfw,mass=50,a=5", "--external", "miyamoto-nagai,mass=5,a=3,b=0.3"
    found = evolve(tessera, table, *METHODS[method], *options)
    assert abs(found.result["energy_drift"]) < 1e-6
    assert abs(np.diff(found.history["kinetic_energy"][[0, -1]])) > 1e-3
    assert evolve(tessera, table, *METHODS[method], *options, ranks=2).bits() == found.bits()
