"""The tree code: its accuracy against direct sums in NumPy, and its bits on any ranks."""

import signal

import numpy as np
import pytest

from galaxies import SYSTEMS, direct_sums, relative_errors, system
from orbits import Snapshot, cluster, evolve, split_steps

TREE = "--gravity", "tree"


def errors_of(found, table, softening, count=600):
    sample = np.random.default_rng(1).permutation(len(table))[:count]
    accelerations, potentials = direct_sums(table, softening, sample)
    return (
        relative_errors(found.acceleration[sample], accelerations),
        abs(found.potential[sample] / potentials - 1),
    )


@pytest.mark.parametrize("name", SYSTEMS)
def test_the_default_accuracy_holds(tessera, name):
    table, softening = system(name, 30000)
    options = "--softening", softening, "--steps", 0, "--dtype", "f32", "--check"
    found = evolve(tessera, table, *TREE, *options, fault="poison")
    forces, potentials = errors_of(found, table, softening)
    assert np.quantile(forces, 0.99) < 1e-3 and np.quantile(potentials, 0.99) < 1e-4
    assert found.record["check"]["passed"]


@pytest.mark.parametrize(
    "accuracy, dtype", [(0.1, "f32"), (1e-2, "f64"), (1e-4, "f32"), (1e-6, "f32"), (1e-9, "f64")]
)
def test_any_accuracy_holds_and_the_check_reports_it(tessera, accuracy, dtype):
    table, softening = system("disc", 2000 if accuracy > 1e-3 else 20000)
    options = "--softening", softening, "--steps", 0, "--dtype", dtype, "--accuracy", accuracy
    found = evolve(tessera, table, *TREE, *options, "--check")
    measured = np.quantile(errors_of(found, table, softening, 2000)[0], 0.99)
    assert measured < accuracy == found.result["accuracy"] == found.record["check"]["bound"]
    if accuracy > 1e-3:  # the check then takes all bodies too
        assert found.result["force_error"]["percentile_99"] == pytest.approx(measured, rel=0.05)


def test_few_tracers_close_to_a_far_planet_keep_the_accuracy_in_f32(tessera):
    table, _ = system("moons", 400)
    found = evolve(tessera, table, *TREE, "--steps", 0, "--dtype", "f32", ranks=2)
    assert errors_of(found, table, 0)[0].max() < 1e-3 and found.result["arithmetic"] == "f32"


def test_forces_that_cancel_too_far_for_f32_are_found_in_f64(tessera):
    angles, table = np.arange(3000) * 2 * np.pi / 3000, np.zeros((3000, 7))
    table[:, 0], table[:, 1], table[:, 2] = 1 / 3000, np.cos(angles), np.sin(angles)
    problem = table, *TREE, "--accuracy", 1e-6, "--dtype", "f32", "--dt", 1e-6, "--check"
    found = evolve(tessera, *problem, "--steps", 2)
    assert found.result["arithmetic"] == "f64"
    assert np.quantile(errors_of(found, found.table, 0)[0], 0.99) < 1e-6
    evolve(tessera, *problem, "--steps", 1, "--checkpoint", "state.ckpt")
    assert (
        evolve(tessera, *problem, "--steps", 2, "--checkpoint", "state.ckpt").bits() == found.bits()
    )


def test_the_check_fails_on_forces_that_miss_the_accuracy(cpu):
    problem = "nbody", "gen:plummer,n=5000", *TREE, "--steps", 0, "--check"
    assert "check failed" in cpu.run(*problem, fault="weak-tree", code=3).stderr
    cpu.run(*problem, "--accuracy", 0.01, fault="weak-tree")


def test_the_accuracy_holds_when_the_forces_change_much_in_a_step(tessera):
    table, _ = system("plummer", 20000)
    table[:, 4:] = 30 * table[:, 1:4]
    options = "--dt", 1, "--steps", 1, "--max-drift", "inf", "--softening", 0.01
    found = evolve(tessera, table, *TREE, *options)
    assert np.quantile(errors_of(found, found.table, 0.01)[0], 0.99) < 1e-3


@pytest.mark.parametrize("integrator, opening_share", [("leapfrog", 0.5), ("euler", 1)])
def test_steps_follow_the_integrator(tessera, integrator, opening_share):
    table = cluster(700)
    options = "--integrator", integrator, "--dt", 0.01, "--steps", 3, "--softening", 0.05
    found = evolve(tessera, table, *TREE, *options, "--accuracy", 1e-8, ranks=2)
    expected = split_steps(table, [0.01] * 3, opening_share, 0.05)
    np.testing.assert_allclose(found.table, expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    "name, count, dtype",
    [("plummer", 20000, "f32"), ("outliers", 5000, "f64"), ("coincident", 3000, "f32")],
)
def test_any_ranks_give_the_same_bits(tessera, name, count, dtype):
    table, softening = system(name, count)
    table[:, 4:] = np.random.default_rng(2).normal(0, 0.3, (count, 3)) * (name != "coincident")
    options = "--softening", softening, "--dt", 0.02, "--steps", 3, "--log-every", 2
    options += "--dtype", dtype, "--max-drift", "inf"
    alone = evolve(tessera, table, *TREE, *options)
    for ranks in (2, 3, 4, 7) if name == "plummer" else (3,):
        found = evolve(tessera, table, *TREE, *options, "--check", ranks=ranks, fault="poison")
        assert found.bits() == alone.bits()


@pytest.mark.parametrize("count", [1, 2, 65, 200])
def test_ranks_may_have_few_bodies_or_none(tessera, count):
    problem = cluster(count), *TREE, "--dt", 0.01, "--steps", 2, "--softening", 0.05, "--check"
    assert evolve(tessera, *problem, ranks=4).bits() == evolve(tessera, *problem).bits()


def test_a_stopped_run_resumes_on_other_ranks(tessera):
    direct = "nbody", "gen:plummer,n=5000", "--dt", 0.01, "--steps", 8, "--softening", 0.02
    direct += "--snapshot-every", 3, "--dtype", "f32"
    problem = *direct, *TREE
    saving = "--checkpoint", "state.ckpt", "-o", "parts.h5"
    tessera.run(*problem, "-o", "whole.h5")
    stop = {"fault": f"signal={int(signal.SIGUSR1)}", "env": {"FAULT_RANK": 1, "FAULT_AT": 8}}
    tessera.run(*problem, *saving, ranks=3, code=75, **stop)
    assert "tree of --accuracy 0.001" in tessera.refusal(*problem, *saving, "--accuracy", 0.01)
    assert "tree of --accuracy 0.001" in tessera.refusal(*direct, *saving)
    assert 0 < tessera.record(*problem, *saving, ranks=2)["result"]["resumed_from"] < 8
    for end in "", "_000001", "_000002":
        parts, whole = (Snapshot(tessera.folder / f"{stem}{end}.h5") for stem in ("parts", "whole"))
        assert parts.bits() == whole.bits()


def test_ranks_share_the_work_and_the_memory(cpu):
    problem = "nbody", "gen:plummer,n=200000", *TREE, "--dt", 1e-3, "--steps", 1, "--dtype", "f32"
    problem += "--softening", 0.01, "--memory", "200M"
    alone, four = cpu.record(*problem), cpu.record(*problem, ranks=4)
    work = four["counts"]["work"]
    assert sum(work) == sum(alone["counts"]["work"]) and max(work) < 1.05 * np.mean(work)
    most = max(rank["peak_bytes"] for rank in four["per_rank"])
    assert most < 0.6 * alone["per_rank"][0]["peak_bytes"]


def test_a_tree_that_outgrows_the_memory_ends_the_run(cpu):
    """At this accuracy every rank needs nearly all bodies."""
    problem = "nbody", "gen:plummer,n=40000", *TREE, "--accuracy", 1e-9, "--steps", 0
    message = cpu.refusal(*problem, "--memory", "10M", "-o", "out.h5", ranks=4, code=1)
    assert "the tree needs at least" in message


def test_bodies_that_meet_are_named(tessera):
    table = cluster(3000)
    table[2500, 1:4] = table[7, 1:4]
    np.save(tessera.folder / "bodies.npy", table)
    message = tessera.refusal("nbody", "bodies.npy", *TREE, "--steps", 0, ranks=3)
    assert "IDs 8 and 2501 are at the same position" in message


@pytest.mark.parametrize(
    "options, cause",
    [
        (["--accuracy", 0.01], "give --gravity tree"),
        ([*TREE, "--integrator", "hermite"], "needs --gravity direct"),
        ([*TREE, "--accuracy", 0.5], "from 1e-6 to 0.1"),
        ([*TREE, "--accuracy", 1e-7, "--dtype", "f32"], "with --dtype f64 from 1e-9"),
    ],
)
def test_impossible_options_are_refused(cpu, options, cause):
    assert cause in cpu.refusal("nbody", "gen:cube,n=9", "--steps", 0, *options)
