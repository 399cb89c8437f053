"""Submits the real job scripts to a private four-node Slurm, on the CPU back end."""

import csv
import json
import os
import random
import re
import shlex
import shutil
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from harness import BUILD, ROOT, Tessera, assert_same_bits, execute, install, normal
from listings import datasets
from manual import PAGES, follow, name_of, needs_slurm
from scripts import program, wrapper

COMMANDS = sorted(path.stem for path in ROOT.glob("jobs/*.slurm"))
ENDLESS = "--method", "jacobi", "--shape", "512x512", "--left", 1, "--tol", 0, "--max-iter", 10**12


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
        assert len(daemons) == 6
        assert not any(is_running(daemon) for daemon in daemons)


def is_running(process):
    try:
        return bool(Path(f"/proc/{process}/cmdline").read_bytes())
    except FileNotFoundError:
        return False


def use_this_python(jobs):
    with (jobs / "site.sh").open("a") as site:
        print(f"TESSERA_PYTHON={shlex.quote(sys.executable)}", file=site)


def make_checkout(parent):
    """What the job scripts need of a built checkout, under an awkward name."""
    root = parent / "my tessera"
    shutil.copytree(ROOT / "jobs", root / "jobs")
    (root / "build").symlink_to(BUILD)
    (root / "analysis").symlink_to(ROOT / "analysis")
    use_this_python(root / "jobs")
    return Tessera(root, "cpu")


@pytest.fixture
def checkout(tmp_path):
    return make_checkout(tmp_path)


def attempt(cluster, *command, folder=ROOT):
    script = 'source "$0" && exec "$@"'
    # A job keeps sbatch's TMPDIR, so that must outlive sbatch.
    return execute(
        ["bash", "-c", script, cluster / "env.sh", *command], folder, {"TMPDIR": cluster}
    )


def slurm(cluster, *command, folder=ROOT):
    """The output of a Slurm command."""
    done = attempt(cluster, *command, folder=folder)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


def submit(cluster, folder, *arguments):
    return slurm(cluster, "sbatch", "--parsable", *arguments, folder=folder)


def describe(cluster, job):
    """Each value as far as its first space."""
    return dict(re.findall(r"(\S+?)=(\S*)", slurm(cluster, "scontrol", "show", "job", job)))


def wait_for_queue(cluster):
    """`sbatch --wait` looks too seldom, and does not follow a run to its next job."""
    wait_until(lambda: not slurm(cluster, "squeue", "--noheader"))


def final_log(cluster, folder, job):
    wait_for_queue(cluster)
    (log,) = folder.glob(f"tessera-*-{job}.out")
    return log.read_text()


def sbatch(cluster, folder, *arguments):
    """The job's exit code, id and log."""
    job = submit(cluster, folder, *arguments)
    log = final_log(cluster, folder, job)
    code, signal = map(int, describe(cluster, job)["ExitCode"].split(":"))
    return 128 + signal if signal else code, job, log


@pytest.fixture(autouse=True)
def empty_queue(cluster):
    """An endless job of a failed test would hold up the others."""
    yield
    slurm(cluster, "scancel", "--partition=local")


def wrap_program(checkout, body):
    """Has the job scripts run these lines of sh before each rank."""
    site = checkout.folder / "jobs/site.sh"
    site.write_text(site.read_text() + "TESSERA=$here/wrapper\n")
    wrapper(checkout.folder / "jobs/wrapper", body)


@pytest.fixture(scope="module")
def examples(cluster, tmp_path_factory):
    """A checkout and the job of each script. They run side by side, which hides Slurm's delays."""
    checkout = make_checkout(tmp_path_factory.mktemp("examples"))
    jobs = {name: submit(cluster, checkout.folder, f"jobs/{name}.slurm") for name in COMMANDS}
    wait_for_queue(cluster)
    return checkout, jobs


@pytest.mark.parametrize("command", [name for name in COMMANDS if name != "scaling"])
def test_a_script_works_as_typed(cluster, examples, command):
    checkout, job = examples[0], examples[1][command]
    log = final_log(cluster, checkout.folder, job)
    assert describe(cluster, job)["JobState"] == "COMPLETED", log
    record = checkout.run_of(f"results/{command}-{job}.h5")
    assert record["check"]["passed"] and "check passed" in log
    assert record["slurm"]["job_id"] == job


def study_rows(folder):
    with (folder / "report.csv").open() as file:
        return [row for row in csv.DictReader(file) if row["source"] != "model"]


def test_the_study_works_as_typed(cluster, examples):
    checkout, job = examples[0], examples[1]["scaling"]
    log = final_log(cluster, checkout.folder, job)
    assert describe(cluster, job)["JobState"] == "COMPLETED", log
    folder = checkout.folder / f"results/scaling-{job}"
    files = [row["files"] for row in study_rows(folder)]
    assert files == ["strong-0001.json", "weak-0001.json", "cpu-core.json", "cpu-node.json"]
    assert all(json.loads((folder / name).read_text())["check"]["passed"] for name in files)


def test_a_study_fills_nodes_in_turn_and_resumes_when_requeued(cluster, checkout):
    # The first start of four ranks signals the job as its time limit would, and then hangs.
    wrap_program(
        checkout,
        'echo "$1 $SLURM_NTASKS $SLURM_PROCID $SLURMD_NODENAME" >> starts\n'
        '[ "$1" != probe ] || set -- "$@" --seconds 0.001 --memory 8M\n'
        'if [ "$1 $SLURM_NTASKS ${SLURM_RESTART_COUNT:-0}" = "pi 4 0" ]; then\n'
        '    scancel --batch --signal=USR1 "$SLURM_JOB_ID"; exec sleep 300\n'
        "fi",
    )
    options = "--nodes=2", "--ntasks-per-node=3", "--cpus-per-task=1"
    study = "pi", "--size", 1000, "--kind", "weak", "--ranks", "2,4", "--no-baselines"
    code, job, log = sbatch(cluster, checkout.folder, *options, "jobs/scaling.slurm", *study)
    assert (code, describe(cluster, job)["Restarts"]) == (0, "1"), log
    starts = (checkout.folder / "starts").read_text().splitlines()
    # A point of one node may get either.
    assert sum(start.startswith("pi 2 0 ") for start in starts) == 1
    assert starts.count("probe 4 0 node1") == 1
    placed = {start for start in starts if start.startswith("pi 4")}
    assert placed == {"pi 4 0 node1", "pi 4 1 node1", "pi 4 2 node1", "pi 4 3 node2"}
    rows = study_rows(checkout.folder / f"results/scaling-{job}")
    found = [(row["ranks"], row["nodes"], row["size"]) for row in rows]
    assert found == [("2", "1", "2000 intervals"), ("4", "2", "4000 intervals")]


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


def test_installed_scripts_and_their_copies_run_outside_the_checkout(cluster, tmp_path):
    install(f"PREFIX={tmp_path}/my prefix")
    jobs = tmp_path / "my prefix/share/tessera/jobs"
    use_this_python(jobs)
    data = Tessera(tmp_path, "cpu")
    a = normal((30, 30))
    data.save("a.h5", a)
    copy = shutil.copy(jobs / "matmul.slurm", tmp_path / "mine.sh")
    product = submit(cluster, tmp_path, "--nodes=2", copy, "a.h5", "a.h5")
    study = "pi", "--size", 1000, "--kind", "weak", "--no-baselines"
    code, job, log = sbatch(cluster, tmp_path, jobs / "scaling.slurm", *study)
    assert code == 0, log
    assert len(study_rows(tmp_path / f"results/scaling-{job}")) == 1
    c, record = data.load(f"results/matmul-{product}.h5")
    np.testing.assert_allclose(c, a @ a, rtol=0, atol=1e-12)
    assert record["nodes"] == 2


def test_the_probe_measures_links_within_and_across_nodes(cluster, checkout):
    options = "--nodes=2", "--ntasks-per-node=2", "--cpus-per-task=1"
    arguments = "--seconds", 0.001, "--memory", "8M", "--check", "-o", "p.h5"
    code, _, log = sbatch(cluster, checkout.folder, *options, "jobs/probe.slurm", *arguments)
    assert code == 0 and "2 links across nodes" in log, log
    links = checkout.run_of("p.h5")["result"]["links"]
    found = [(link["from"], link["to"], link["same_node"]) for link in links]
    assert found == [(0, 1, True), (2, 3, True), (0, 2, False), (1, 3, False)]


def test_each_task_of_an_array_has_its_own_files(cluster, checkout):
    for index in 1, 2:
        checkout.save(f"{index:03}%a.h5", np.full(5, index))
    sums = "jobs/reduce.slurm", "%3a%%a.h5", "--op", "sum", "-o", "sum-%A-%a.h5"
    array = submit(cluster, checkout.folder, "--array=1-2", "--output=%a.log", *sums)
    submit(cluster, checkout.folder, "--array=1-2", "jobs/laplace.slurm", "--shape", "8x8")
    wait_for_queue(cluster)
    for index in 1, 2:
        assert f"result: {5 * index}\n" in (checkout.folder / f"{index}.log").read_text()
        assert checkout.load(f"sum-{array}-{index}.h5")[0] == 5 * index
    commands = [checkout.run_of(path)["argv"] for path in checkout.folder.glob("results/*.h5")]
    assert len({words[words.index("--checkpoint") + 1] for words in commands}) == 2
    assert len(list(checkout.folder.glob("tessera-laplace-*.out"))) == 2


# Options of sbatch, and what the job then has: ranks, GPUs, and the MiB of a core or a node.
WAYS = {
    "--nodes=4 --ntasks-per-node=4 --gpus-per-node=4 --mem=0": (16, 16, 0),
    "-n 8": (8, None, 1024),  # a GPU on as many nodes as Slurm chooses
    "--gpus=6 --gpus-per-node=0": (6, 6, 1024),
    "-n 5 --gpus=5 --gpus-per-node=0": (5, 5, 1024),
    "-n 3 --gpus-per-task=1 --gpus-per-node=0": (3, 3, 1024),
    "--nodes=2 --gpus-per-node=2": (4, 4, 1024),
    "--gpus=2": (2, 2, 1024),
    "--gres=gpu:2": (2, 2, 1024),
    "-n 2 --gpus-per-node=0": (2, 0, 1024),
    "--mem-per-cpu=2G": (1, 1, 2048),
    "--mem=3G": (1, 1, 3072),
    "--array=7": (1, 1, 1024),
    "": (1, 1, 1024),
}
# In place of the program: each rank notes what it has, and the first leg ends as if stopped.
TWO_LEGS = """
leg=1; [ ! -e "$SLURM_JOB_NAME/1-$SLURM_PROCID" ] || leg=2
echo "$SLURMD_NODENAME;$CUDA_VISIBLE_DEVICES;${SLURM_MEM_PER_CPU:-${SLURM_MEM_PER_NODE:-0}};$*" \\
    >"$SLURM_JOB_NAME/$leg-$SLURM_PROCID"
[ $leg = 2 ] || exit 75
"""
# Requeueing takes seconds, and Slurm then keeps the request itself, so one way of each kind does.
REQUEUED = "-n 8", "--gpus=6", "--gpus-per-task", "--mem-per-cpu", "--array"
CASES = [(way, "--requeue") for way in WAYS if any(option in way for option in REQUEUED)]
CASES += [(way, "--no-requeue") for way in WAYS]


@pytest.fixture(scope="module")
def legs(cluster, tmp_path_factory):
    """The folder of a job for each way of submitting, and of starting again."""
    root = make_checkout(tmp_path_factory.mktemp("ways")).folder
    export = f"--export=ALL,TESSERA={program(root / 'rank', TWO_LEGS)}"
    folders = {}
    for number, (way, again) in enumerate(CASES):
        folders[way, again] = root / str(number)
        folders[way, again].mkdir()
        options = export, again, f"--job-name={number}", f"--output={number}/log", *way.split()
        submit(cluster, root, *options, "jobs/laplace.slurm", "%%a-%a.h5")
    wait_for_queue(cluster)
    return folders


@pytest.mark.parametrize(("way", "again"), CASES)
def test_a_way_of_submitting_holds_for_both_legs_of_a_run(legs, way, again):
    ranks, gpus, memory = WAYS[way]
    log = (legs[way, again] / "log").read_text()
    assert ("requeueing job" if again == "--requeue" else "goes on as job") in log
    commands = set()
    for leg in 1, 2:
        found = [path.read_text().split(";") for path in legs[way, again].glob(f"{leg}-*")]
        assert len(found) == ranks, log
        nodes = Counter(node for node, *_ in found)
        cards = {(node, card) for node, seen, *_ in found for card in seen.split(",") if card}
        assert len(cards) == (len(nodes) if gpus is None else gpus)
        if "-n" not in way.split():
            assert Counter(node for node, _ in cards) == nodes
        assert {int(rank[2]) for rank in found} == {memory}
        commands |= {rank[3] for rank in found}
    (command,) = commands  # so both legs have one checkpoint and one output
    assert command.split()[-1] == ("%a-7.h5" if "--array" in way else "%%a-%a.h5")


def test_the_ranks_of_each_way_form_one_run(cluster, checkout):
    ways = {
        "-n 8": 8,
        "--gpus=5 --gpus-per-node=0": 5,
        "-n 2 --gpus-per-task=1 --gpus-per-node=0 --mem-per-cpu=500M": 2,
    }
    script = "jobs/pi.slurm", "--intervals", 1
    jobs = {way: submit(cluster, checkout.folder, *way.split(), *script) for way in ways}
    for way, job in jobs.items():
        assert "tessera: result: 3.2\n" in final_log(cluster, checkout.folder, job)
        assert checkout.run_of(f"results/pi-{job}.h5")["ranks"] == ways[way]


def test_a_study_has_a_rank_for_each_gpu(cluster, checkout):
    wrap_program(checkout, '[ "$1" != probe ] || set -- "$@" --seconds 0.001 --memory 8M')
    study = "jobs/scaling.slurm", "pi", "--size", 1000, "--kind", "weak", "--no-baselines"
    code, job, log = sbatch(cluster, checkout.folder, "--gpus=2", *study)
    assert code == 0, log
    rows = study_rows(checkout.folder / f"results/scaling-{job}")
    assert [(row["ranks"], row["nodes"]) for row in rows] == [("1", "1"), ("2", "2")]


def test_copies_and_links_of_a_script_find_the_checkout(cluster, checkout, tmp_path):
    original = checkout.folder / "jobs/pi.slurm"
    (tmp_path / "a link").symlink_to(original)
    text = original.read_text().replace("--intervals 1e9", "--intervals 1")
    (tmp_path / "copy.sh").write_text(text)
    named = text.replace("jobs=./jobs", f"jobs={shlex.quote(str(original.parent))}")
    (tmp_path / "named.sh").write_text(named)
    on_path = f"--export=ALL,PATH={ROOT}/build:{os.environ['PATH']}"
    jobs = [
        (tmp_path, ["a link", "--intervals", 1, "-o", "./x.slurm.h5"]),
        (tmp_path, ["named.sh"]),
        (tmp_path, [on_path, "copy.sh"]),
        (checkout.folder, [tmp_path / "copy.sh"]),
    ]
    for folder, job in [(folder, submit(cluster, folder, *words)) for folder, words in jobs]:
        assert "result: 3.2\n" in final_log(cluster, folder, job)


def pi(name):
    return f"--intervals 1 --quiet -o {name}.h5"


def test_a_batch_script_of_ones_own(cluster, checkout):
    lines = [
        "#SBATCH --ntasks=2 --output=tessera-own-%j.out",
        "set -e",
        f"build/tessera pi {pi('alone')}",
        f"srun --mpi=pmix build/tessera pi {pi('srun')}",
        f"bash jobs/pi.slurm {pi('script')}",
    ]
    script = program(checkout.folder / "own", "\n".join(lines))
    code, _, log = sbatch(cluster, checkout.folder, script)
    assert code == 0, log
    ranks = [checkout.run_of(f"{name}.h5")["ranks"] for name in ("alone", "srun", "script")]
    assert ranks == [1, 2, 2]


def test_the_shell_of_salloc(cluster, checkout):
    lines = f"build/tessera pi {pi('alone')} && bash jobs/pi.slurm {pi('script')}"
    slurm(cluster, "salloc", "-n2", "sh", "-c", lines, folder=checkout.folder)
    assert [checkout.run_of(f"{name}.h5")["ranks"] for name in ("alone", "script")] == [1, 2]


def on_a_terminal(cluster, folder, command):
    return slurm(
        cluster, "script", "--quiet", "--return", "-c", command, "/dev/null", folder=folder
    )


@pytest.mark.parametrize("plugin", ["none", "pmix"])
def test_an_interactive_shell_in_a_step(cluster, checkout, plugin):
    session = {
        "alone": (f"build/tessera pi {pi('alone')}", 1),
        "captured": (f"text=$(build/tessera pi {pi('captured')})", 1),
        "script": (f"bash jobs/pi.slurm {pi('script')}", 2),
        "job": (f"sbatch --mem=1G jobs/pi.slurm {pi('job')}", 1),
        "wrapped": (f"sbatch --wrap 'build/tessera pi {pi('wrapped')}'", 1),
    }
    (checkout.folder / "typed").write_text("\n".join(line for line, _ in session.values()))
    # Only the task with the terminal prompts, and so runs these lines.
    shell = f"srun -n2 --gpus=1 --mpi={plugin} --pty bash --norc"
    log = on_a_terminal(cluster, checkout.folder, f"PROMPT_COMMAND='. ./typed; exit' {shell}")
    wait_for_queue(cluster)
    for name, (_, ranks) in session.items():
        assert (checkout.folder / f"{name}.h5").exists(), log
        assert checkout.run_of(f"{name}.h5")["ranks"] == ranks


def test_wrapped_ranks_on_a_terminal_form_one_run(cluster, checkout):
    command = f"srun -n2 --mpi=pmix --pty sh -c 'build/tessera pi {pi('pi')}; true'"
    on_a_terminal(cluster, checkout.folder, command)
    assert checkout.run_of("pi.h5")["ranks"] == 2


@pytest.mark.parametrize(
    ("launch", "remedy"),
    [
        ("srun -n2 --mpi=none build/tessera pi", "give srun --mpi=pmi"),
        ("env TESSERA_MPI=none salloc -n2 bash jobs/pi.slurm", "set TESSERA_MPI"),
        ("srun -n2 bash jobs/pi.slurm", "give it to sbatch"),
    ],
)
def test_a_launch_of_separate_runs_is_refused(cluster, checkout, launch, remedy):
    done = attempt(cluster, *launch.split(), *pi("pi").split(), folder=checkout.folder)
    assert done.returncode != 0 and remedy in done.stderr, done.stderr
    assert not (checkout.folder / "pi.h5").exists()


@pytest.mark.parametrize("plugin", ["none", "pmi2"])
def test_one_task_runs_with_any_plugin(cluster, plugin):
    assert (
        slurm(cluster, "srun", f"--mpi={plugin}", BUILD / "tessera", "pi", "--intervals", 1)
        == "3.2"
    )


def test_bad_input_fails_the_job_with_one_message(cluster, checkout):
    code, _, log = sbatch(
        cluster, checkout.folder, "--nodes=2", "jobs/matmul.slurm", "x.h5", "y.h5"
    )
    assert code != 0
    assert log.count("x.h5: No such file") == 1
    assert not list(checkout.folder.glob("results/*"))


def test_granted_gpus_are_not_silently_left_idle(cluster, checkout):
    options = "--export=ALL,TESSERA_DEVICE=auto", "--gpus-per-node=2", "--ntasks=1"
    wrap_program(checkout, "export CUDA_VISIBLE_DEVICES=")
    code, _, log = sbatch(cluster, checkout.folder, *options, "jobs/matmul.slurm")
    assert code != 0
    assert "Slurm granted this job GPUs" in log
    assert "--ntasks-per-node=2 to use all" in log


def run_in_two_legs(cluster, checkout, options, arguments=()):
    """Signals an endless run, which once resumed ends at its next test of the residual. So neither
    leg depends on the machine's speed. Gives the first job's id and log."""
    wrap_program(
        checkout,
        'if [ -e "started-$SLURM_PROCID" ]; then set -- "$@" --atol 1; fi\n'
        'touch "started-$SLURM_PROCID"',
    )
    job = submit(cluster, checkout.folder, *options, "jobs/laplace.slurm", *ENDLESS, *arguments)
    wait_until((checkout.folder / "started-0").exists)
    slurm(cluster, "scancel", "--batch", "--signal=USR1", job)
    return job, final_log(cluster, checkout.folder, job)


def assert_unbroken(checkout, output):
    """Gives the resumed run's record."""
    grid, record = checkout.load(output)
    sweeps = record["result"]["iterations"]
    assert 0 < record["result"]["resumed_from"] <= sweeps
    assert_same_bits(grid, checkout.result("laplace", *ENDLESS[:-1], sweeps)[0])
    return record


def test_a_signalled_job_requeues_and_ends_as_if_unbroken(cluster, checkout):
    job, log = run_in_two_legs(cluster, checkout, ["--nodes=2", "--cpus-per-task=1"])
    ended = describe(cluster, job)
    assert (ended["JobState"], ended["Restarts"]) == ("COMPLETED", "1"), log
    assert f"requeueing job {job}" in log  # so the second leg has kept the first one's log
    assert (checkout.folder / f"results/laplace-{job}.checkpoint").exists()
    assert assert_unbroken(checkout, f"results/laplace-{job}.h5")["ranks"] == 2


@pytest.mark.parametrize(
    "command, arguments",
    [
        ("matmul", [*["gen:normal,shape=400x400"] * 2, "--method=modular"]),
        ("align", ["gen:dna,n=200,length=60"]),
        ("filter", ["gen:normal,shape=60x50x40", "--axes=zyx", "--kernel=box:3"]),
    ],
)
def test_commands_that_keep_finished_pieces_requeue_too(cluster, checkout, command, arguments):
    # In the first leg, the ranks get the signal at their first kernel.
    first_leg = f'FAULT=signal=10 exec "{BUILD}/tessera-faulty" "$@"'
    wrap_program(checkout, f'[ "${{SLURM_RESTART_COUNT:-0}}" = 1 ] || {first_leg}')
    (checkout.folder / "out").mkdir()
    script = f"jobs/{command}.slurm", *arguments, "--memory=300K", "-o", "out/found.h5"
    code, job, log = sbatch(cluster, checkout.folder, "--nodes=2", *script)
    assert (code, describe(cluster, job)["Restarts"]) == (0, "1"), log
    assert f"resuming from out/{command}-{job}.checkpoint" in log
    assert os.listdir(checkout.folder / "out") == ["found.h5"]
    checkout.run(command, *arguments, "-o", "unbroken.h5")
    found, expected = (datasets(checkout.folder / n) for n in ("out/found.h5", "unbroken.h5"))
    for name in expected:
        assert_same_bits(found[name], expected[name])


def test_a_job_that_cannot_requeue_submits_its_like(cluster, checkout):
    options = ["--no-requeue", "--ntasks-per-node=2", "--gpus-per-node=2", "--cpus-per-task=1"]
    options += ["--time=1-02:03:00", "--mem=3G", "--account=physics", "--nodelist=node2"]
    name = """my $(a) "b's" *.state"""
    job, log = run_in_two_legs(cluster, checkout, options, ["--checkpoint", name])
    successors = re.findall(r"goes on as job (\d+)", log)
    assert len(successors) == 1, log
    first, second = describe(cluster, job), describe(cluster, successors[0])
    assert (first["ExitCode"], second["JobState"]) == ("75:0", "COMPLETED"), log
    asked = "NumNodes NumTasks CPUs/Task TresPerNode TimeLimit MinMemoryNode Account ReqNodeList"
    for key in [*asked.split(), "Partition", "Requeue", "JobName"]:
        assert first[key] == second[key], key
    assert len(list(checkout.folder.glob("*.out"))) == 1
    record = assert_unbroken(checkout, f"results/laplace-{job}.h5")
    assert record["slurm"]["job_id"] == successors[0]
    assert name in record["argv"] and (checkout.folder / name).exists()


def test_scancel_ends_a_job_after_a_checkpoint(cluster, checkout):
    arguments = "jobs/laplace.slurm", *ENDLESS, "--checkpoint-every", 1
    job = submit(cluster, checkout.folder, "--nodes=2", "--cpus-per-task=1", *arguments)
    # The first periodic checkpoint shows that the ranks have started.
    checkpoint = checkout.folder / f"results/laplace-{job}.checkpoint"
    wait_until(checkpoint.exists)
    periodic = checkpoint.read_bytes()
    slurm(cluster, "scancel", job)
    log = final_log(cluster, checkout.folder, job)
    ended = describe(cluster, job)
    assert (ended["JobState"], ended["Restarts"]) == ("CANCELLED", "0"), log
    assert "to resume: sbatch" in log
    assert list(checkpoint.parent.iterdir()) == [checkpoint]
    assert checkpoint.read_bytes() != periodic


def test_a_run_that_fails_after_the_signal_is_not_started_again(cluster, checkout):
    wrap_program(checkout, 'scancel --batch --signal=USR1 "$SLURM_JOB_ID"')
    code, job, log = sbatch(cluster, checkout.folder, "jobs/laplace.slurm", "x.h5")
    assert (code, describe(cluster, job)["Restarts"]) == (2, "0"), log
    assert log.count("x.h5: No such file") == 1


def test_a_killed_rank_ends_a_resumable_job(cluster, checkout):
    wrap_program(checkout, '[ "$SLURM_PROCID" = 0 ] || (sleep 2; date +%s >killed; kill -9 $$) &')
    options = "--nodes=2", "--cpus-per-task=1"
    code, _, log = sbatch(cluster, checkout.folder, *options, "jobs/laplace.slurm", *ENDLESS)
    assert time.time() - int((checkout.folder / "killed").read_text()) < 15  # sbatch polls
    assert code not in (0, 75) and "task 1: Killed" in log


@pytest.mark.parametrize("page", [page for page in PAGES if needs_slurm(page)], ids=name_of)
def test_the_manuals_examples_run(cluster, folder, page):
    follow(page, folder, first=f"source {cluster}/env.sh; export TMPDIR={cluster}")
