"""The job scripts without Slurm. tests/slurm submits them to one."""

import numpy as np
import pytest

from harness import BUILD, ROOT, execute


def bash(tessera, script, *arguments):
    settings = {"TESSERA": BUILD / "tessera", "TESSERA_DEVICE": tessera.device, "TESSERA_RANKS": 2}
    return execute(["bash", ROOT / "jobs" / script, *arguments], tessera.folder, settings)


@pytest.mark.parametrize("script", sorted(path.name for path in ROOT.glob("jobs/*.slurm")))
def test_a_script_runs_its_checked_example(tessera, script):
    done = bash(tessera, script)
    assert done.returncode == 0, done.stderr
    command = script.removesuffix(".slurm")
    (result,) = tessera.folder.glob(f"results/{command}-*.h5")
    record = tessera.load(result)[1]
    assert (record["command"], record["ranks"], record["device"]) == (command, 2, tessera.device)
    assert record["check"]["passed"]


def test_arguments_replace_the_example_and_stay_whole(cpu):
    name = cpu.save("my $(a) * b.h5", 2 * np.eye(3))
    assert bash(cpu, "matmul.slurm", name, name, "-o", "my result.h5").returncode == 0
    np.testing.assert_array_equal(cpu.load("my result.h5")[0], 4 * np.eye(3))
    assert not (cpu.folder / "results").exists()
    assert bash(cpu, "matmul.slurm", name).returncode == 2
