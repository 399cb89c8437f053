"""Submits the real job scripts to a private two-node Slurm, on the CPU back end."""

import random
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest

from harness import BUILD, ROOT, Tessera, execute, normal


@pytest.fixture(scope="module")
def cluster():
    # A short path, because the daemons keep sockets in it.
    with tempfile.TemporaryDirectory() as folder:
        settings = {
            "TESSERA_CLUSTER": folder,
            "TESSERA_CLUSTER_PORT": random.randrange(20000, 30000),
            "TMPDIR": folder,
        }
        script = ROOT / "jobs/local-cluster.sh"
        done = execute([script, "start"], ROOT, settings)
        assert done.returncode == 0, done.stderr
        daemons = [int(path.read_text()) for path in Path(folder).glob("*.pid")]
        yield Path(folder)
        assert execute([script, "stop"], ROOT, settings).returncode == 0
        assert len(daemons) == 4
        assert not any(is_running(daemon) for daemon in daemons)


def is_running(process):
    try:
        return bool(Path(f"/proc/{process}/cmdline").read_bytes())
    except FileNotFoundError:
        return False


@pytest.fixture
def checkout(tmp_path):
    """What the job scripts need of a built checkout, under an awkward name."""
    root = tmp_path / "my tessera"
    shutil.copytree(ROOT / "jobs", root / "jobs")
    (root / "build").symlink_to(BUILD)
    return Tessera(root, "cpu")


def sbatch(cluster, folder, *arguments):
    """The job's exit code, id and log."""
    script = 'source "$0" && exec sbatch --wait --parsable "$@"'
    done = execute(["bash", "-c", script, cluster / "env.sh", *arguments], folder)
    assert done.stdout, done.stderr
    job = done.stdout.strip()
    (log,) = folder.glob(f"tessera-*-{job}.out")
    return done.returncode, job, log.read_text()


@pytest.mark.parametrize("command", sorted(path.stem for path in ROOT.glob("jobs/*.slurm")))
def test_a_script_works_as_typed(cluster, checkout, command):
    code, job, log = sbatch(cluster, checkout.folder, f"jobs/{command}.slurm")
    assert code == 0, log
    record = checkout.load(f"results/{command}-{job}.h5")[1]
    assert record["check"]["passed"] and "check passed" in log
    assert record["slurm"]["job_id"] == job


def test_two_nodes_from_another_folder_with_own_arguments(cluster, checkout, tmp_path):
    data = Tessera(tmp_path, "cpu")
    a, b = normal((301, 700), seed=1), normal((203, 700), seed=2)
    options = "--nodes=2", "--ntasks-per-node=2", "--gpus-per-node=2"
    arguments = data.save("a 1.h5", a), data.save("b.h5", b), "--transpose-b", "-o", "c.h5"
    code, _, log = sbatch(cluster, tmp_path, *options, "my tessera/jobs/matmul.slurm", *arguments)
    assert code == 0, log
    c, record = data.load("c.h5")
    np.testing.assert_allclose(c, a @ b.T, rtol=0, atol=1e-11)
    assert (record["ranks"], record["nodes"]) == (4, 2)


def test_bad_input_fails_the_job_with_one_message(cluster, checkout):
    code, _, log = sbatch(
        cluster, checkout.folder, "--nodes=2", "jobs/matmul.slurm", "x.h5", "y.h5"
    )
    assert code != 0
    assert log.count("x.h5: No such file") == 1
    assert not list(checkout.folder.glob("results/*"))


def test_granted_gpus_are_not_silently_left_idle(cluster, checkout):
    options = "--export=ALL,TESSERA_DEVICE=auto", "--gpus-per-node=2"
    hidden = checkout.folder / "jobs/site.sh"
    hidden.write_text(hidden.read_text() + "TESSERA=$here/no-gpu\n")
    wrapper = checkout.folder / "jobs/no-gpu"
    wrapper.write_text(f'#!/bin/sh\nCUDA_VISIBLE_DEVICES= exec "{BUILD}/tessera" "$@"\n')
    wrapper.chmod(0o755)
    code, _, log = sbatch(cluster, checkout.folder, *options, "jobs/matmul.slurm")
    assert code != 0
    assert "Slurm granted this job GPUs" in log
    assert "--ntasks-per-node=2 to use all" in log
