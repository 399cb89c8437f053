"""What nbody refuses, its outputs, and its checkpoints."""

import signal

import numpy as np
import pytest

from harness import assert_same_bits, leftover
from orbits import Snapshot, cluster, evolve

BODIES = "gen:plummer,n=300"
SAVING = "--checkpoint", "state.ckpt"


@pytest.mark.parametrize(
    "arguments, message",
    [
        ([BODIES, "--dt", 1], "either --steps N or --until T"),
        ([BODIES, "--dt", 1, "--steps", 1, "--until", 1], "either --steps N or --until T"),
        ([BODIES, "--steps", 1], "--dt D"),
        ([BODIES, "--dt", 0.1, "--until", -1], "absolute time"),
        ([BODIES, "--dt", 1e-300, "--until", 1], "more than 2^52 steps"),
        ([BODIES, "--steps", 0, "--snapshot-every", 1, "-o", "a.csv"], "give -o NAME.h5"),
        ([BODIES, "--steps", 0, "--memory", "64K"], "give a larger --memory"),
        (["gen:plummer,n=1e8", "--steps", 0], "from 1 to 2^26"),
        (["gen:cube", "--steps", 0], "needs n="),
        (["gen:normal,shape=9x7", "--steps", 0], "the columns are m x y z"),
    ],
)
def test_bad_usage(cpu, arguments, message):
    assert message in cpu.refusal("nbody", *arguments)


def refusal(tessera, table, *options, **settings):
    np.save(tessera.folder / "bodies.npy", table)
    return tessera.refusal("nbody", "bodies.npy", *options, "-o", "out.h5", **settings)


def test_a_value_that_is_not_finite_is_named(cpu):
    table = cluster(20)
    table[11, 5] = np.nan
    assert "the vy of the body with ID 12 is nan" in refusal(cpu, table, "--steps", 0)
    table[:] = 0
    table[:, 1], table[3, 5] = np.arange(20), 1e300
    message = refusal(cpu, table, "--steps", 9, "--dt", 1e10)
    assert "at step 1, the position or velocity of the body with ID 4" in message


@pytest.mark.parametrize("integrator", ["leapfrog", "hermite"])
def test_bodies_at_one_point_are_named(tessera, integrator):
    table = cluster(400)
    table[390, 1:4], table[20, 1:4] = table[7, 1:4], table[200, 1:4]
    options = "--integrator", integrator, "--dt", 0.01, "--steps", 2
    message = refusal(tessera, table, *options, ranks=3)
    assert "at step 0, the bodies with IDs 8 and 391 are at one point" in message


def test_bodies_that_meet_later_are_named_with_the_step(tessera):
    table = np.zeros((300, 7))
    table[:, 2], table[:, 5] = 1 + np.arange(300), 1
    table[5, 1:], table[290, 1:] = (-3, 0, 0, 1, 0, 0), (6, 0, 0, -2, 0, 0)
    message = refusal(tessera, table, "--dt", 0.25, "--steps", 50, "--dtype", "f32", ranks=2)
    assert "at step 12, the bodies with IDs 6 and 291 are at one point" in message


def test_a_table_comes_out_as_it_can_go_in(cpu):
    whole = evolve(cpu, BODIES, "--dt", 0.1, "--until", 0.3, "--repeat", 1)
    assert whole.result["steps"] == 3
    cpu.run("nbody", BODIES, "--dt", 0.1, "--steps", 1, "-o", "first.csv", ranks=2)
    cpu.run("nbody", "first.csv", "--dt", 0.1, "--steps", 2, "-o", "last.npy")
    np.testing.assert_allclose(np.load(cpu.folder / "last.npy"), whole.table, rtol=0, atol=1e-14)
    assert whole.record["rate"]["value"] == pytest.approx(
        3 * 300**2 / whole.record["samples"][0] / 1e9
    )


def series(tessera, stem):
    return [Snapshot(path) for path in sorted(tessera.folder.glob(f"{stem}_*.h5"))]


@pytest.mark.parametrize("integrator, dt, at", [("leapfrog", 0.01, 10), ("hermite", 0.05, 200)])
def test_a_stopped_run_resumes_with_its_snapshots(tessera, integrator, dt, at):
    problem = BODIES, "--integrator", integrator, "--dt", dt, "--until", 6.5 * dt
    problem += "--snapshot-every", 2, "--dtype", "f32"
    tessera.run("nbody", *problem, "-o", "whole.h5")
    stop = {"fault": f"signal={int(signal.SIGUSR1)}", "env": {"FAULT_RANK": 1, "FAULT_AT": at}}
    tessera.run("nbody", *problem, *SAVING, "-o", "parts.h5", ranks=3, code=75, **stop)
    record = tessera.record("nbody", *problem, *SAVING, "-o", "parts.h5", ranks=2)
    assert record["result"]["resumed_from"] < 6
    assert (
        Snapshot(tessera.folder / "parts.h5").bits() == Snapshot(tessera.folder / "whole.h5").bits()
    )
    whole, parts = series(tessera, "whole"), series(tessera, "parts")
    assert [snapshot.time for snapshot in parts] == [0, 2 * dt, 4 * dt, 6 * dt]
    assert [snapshot.bits() for snapshot in parts] == [snapshot.bits() for snapshot in whole]


@pytest.mark.parametrize("integrator", ["leapfrog", "hermite"])
def test_a_run_that_ended_between_steps_is_extended_as_if_unbroken(cpu, integrator):
    problem = BODIES, "--integrator", integrator, "--dt", 0.01
    evolve(cpu, *problem, "--until", 0.025, *SAVING, "--checkpoint-every", 0)
    extended = evolve(cpu, *problem, "--steps", 12, *SAVING)
    assert extended.result["resumed_from"] == 2
    assert extended.bits() == evolve(cpu, *problem, "--steps", 12).bits()
    assert "is at step 12" in cpu.refusal("nbody", *problem, "--steps", 11, *SAVING)
    message = cpu.refusal("nbody", *problem, "--steps", 20, "--softening", 0.1, *SAVING)
    assert "whose --softening is 0.0 and not 0.1" in message
    assert "a checkpoint of nbody" in cpu.refusal("laplace", "--shape", "9x9", *SAVING)


def test_a_killed_run_owns_the_snapshots_after_its_checkpoint(cpu):
    problem = "nbody", BODIES, "--dt", 0.01, "--steps", 9, "--snapshot-every", 2, "-o", "run.h5"
    kill = {"fault": f"signal={int(signal.SIGKILL)}", "env": {"FAULT_AT": 9}}
    cpu.run(*problem, *SAVING, code=-signal.SIGKILL, **kill)
    before = series(cpu, "run")
    assert len(before) == 3
    cpu.save("run_000004.h5", [1])
    assert "run_000004.h5 exists" in cpu.run(*problem, *SAVING, code=2).stderr
    (cpu.folder / "run_000004.h5").unlink()
    leftover(cpu.folder, "run_000003.h5", age=90)
    assert cpu.record(*problem, *SAVING)["result"]["snapshots"] == 5
    assert not list(cpu.folder.glob(".*"))
    assert_same_bits(series(cpu, "run")[2].table, before[2].table)


def test_snapshots_replace_nothing_unasked_and_no_input(cpu):
    options = "--dt", 0.01, "--steps", 4, "--snapshot-every", 2
    cpu.run("nbody", BODIES, *options, "-o", "run.h5")
    (cpu.folder / "run.h5").unlink()
    assert "give --force" in cpu.refusal("nbody", BODIES, *options, "-o", "run.h5")
    message = cpu.refusal("nbody", "run_000002.h5", *options, "-o", "run.h5", "--force")
    assert "run_000002.h5 is an input" in message
