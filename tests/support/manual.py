"""Runs the examples of a page of the manual, in order, as a reader would.

| Fence     | What happens                                                                  |
|-----------|-------------------------------------------------------------------------------|
| console   | Each line after "$ " runs, and must print the lines below it, in any order    |
| sh        | It runs                                                                       |
| python, c | It is saved if its first line is a comment with a file's name; else it runs   |
| text      | If it directly follows another block, it has lines that that block must print |

In lines to be printed, "..." stands for any text. On a reference page only `console` blocks run.
"""

import re
import shlex
import shutil
import sys
import sysconfig
from pathlib import Path

from harness import BUILD, LIBRARY, ROOT, execute

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
FENCE = re.compile(r"^```(\w*)\n(.*?)^```\n(?:```text\n(.*?)^```\n)?", re.DOTALL | re.MULTILINE)
ANALYSIS = "from tessera_analysis.cli import main; exit(main())"
END = "--- end of a step ---"

# The tests are themselves a run of `make setup test`, and use the build that it made.
PRELUDE = """
set -e
exec 2>&1
make() {
    local goals=() word
    for word; do [[ $word == setup || $word == test ]] || goals+=("$word"); done
    ((${#goals[@]} == 0)) || MAKEFLAGS= command make -o build/tessera -o build/libtessera.so \\
        -o build/libtessera-dropin.so -o build/tessera.1 -o build/tessera.bash "${goals[@]}"
}
mpirun() { jobs/mpirun.sh "${@:2}"; }
sbatch() {
    command sbatch "$@"
    while [[ -n $(squeue --noheader) ]]; do sleep 0.2; done
    ! scontrol --oneliner show jobs | grep -F " WorkDir=$PWD " | grep JobState=FAILED
}
"""


def name_of(page):
    return str(page.relative_to(ROOT))


def is_followed_whole(page):
    return page.parent.name == "recipes" or name_of(page) in ("README.md", "docs/tutorial.md")


def steps_of(page):
    """Each is some lines of bash, and the lines that they must print."""
    steps = []
    for kind, body, printed in FENCE.findall(page.read_text()):
        if kind == "console":
            for step in re.split(r"^\$ ", body, flags=re.MULTILINE)[1:]:
                command, *lines = step.splitlines()
                steps.append((command, lines))
        elif kind != "text" and is_followed_whole(page):
            file = re.match(r"(?:#|/\*) (\w+\.(?:py|c))\b", body)
            reader = f"cat >{file[1]}" if file else {"python": "python3 -", "sh": None}[kind]
            command = f"{reader} <<'SNIPPET'\n{body}SNIPPET" if reader else body
            steps.append((command, printed.splitlines()))
    return steps


def needs_slurm(page):
    return any("sbatch" in command for command, _ in steps_of(page))


def make_checkout(folder):
    for name in "Makefile", "README.md", "CHANGELOG.md", "src", "io", "cuda", "docs", "inputs":
        (folder / name).symlink_to(ROOT / name)
    for name in "jobs", "analysis":
        shutil.copytree(ROOT / name, folder / name)
    (folder / "build").symlink_to(BUILD)


def set_up(page, folder):
    """The lines of bash that give a page what it assumes. The tutorial installs by itself, though
    from the packages that the tests already have."""
    packages = sysconfig.get_path("purelib")
    lines = [f'export PATH={shlex.quote(str(Path(sys.executable).parent))}:"$PATH"']
    if page.name == "tutorial.md":
        lines.append(f"export PYTHONPATH={shlex.quote(packages)}")
        return [*lines, "export PIP_NO_INDEX=1 PIP_NO_BUILD_ISOLATION=false"]
    return [
        *lines,
        f"export PATH={shlex.quote(str(folder))}/build:$PATH PYTHONPATH=analysis",
        *(f"export {name}={shlex.quote(value)}" for name, value in LIBRARY.items()),
        f'tessera-analysis() {{ python3 -c "{ANALYSIS}" "$@"; }}',
    ]


def follow(page, folder, first=""):
    make_checkout(folder)
    steps = steps_of(page)
    script = [PRELUDE, first, *set_up(page, folder)]
    script += [f"{command}\necho '{END}'" for command, _ in steps]
    done = execute(["bash", "-c", "\n".join(script)], folder, timeout=600)
    outputs = done.stdout.split(END + "\n")
    assert done.returncode == 0, f"{steps[len(outputs) - 1][0]}\n{outputs[-1]}"
    for (command, lines), output in zip(steps, outputs, strict=False):
        for line in lines:
            pattern = ".*".join(map(re.escape, line.split("...")))
            assert re.search(f"^{pattern}$", output, re.MULTILINE), f"{command}\n{line}\n{output}"
