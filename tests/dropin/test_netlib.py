"""Netlib's level-3 tests as Debian installs them, with every product taken."""

import re
import shutil
import sysconfig
from pathlib import Path

import pytest

from callers import preloading
from dropins import DROPIN, mpi_family, reports
from harness import ROOT, execute

LIBRARIES = Path("/usr/lib") / str(sysconfig.get_config_var("MULTIARCH"))
BLAS = LIBRARIES / "blas"
TAKE_ALL = {"TESSERA_DROPIN": "all", "TESSERA_REPORT": 1, "TESSERA_DEVICE": "cpu"}
REPORT = r"took (\d+) of \d+ calls; passed on \d+ empty or with a wrong argument"


def taken(done):
    assert done.returncode == 0, done.stderr
    return [int(re.fullmatch(REPORT, line)[1]) for line in reports(done.stderr)]


@pytest.mark.skipif(not (BLAS / "xblat3d").exists(), reason="needs libblas-test")
@pytest.mark.parametrize("letter", "sdcz")
@pytest.mark.parametrize("interface", ["blas", "cblas"])
def test_blas(folder, interface, letter):
    is_fortran = interface == "blas"
    tester = BLAS / (f"xblat3{letter}" if is_fortran else f"x{letter}cblat3")
    cases = BLAS / (f"{letter}blat3.in" if is_fortran else f"{letter}in3")
    command = ["sh", "-c", 'exec "$@" <"$0"', cases, *preloading(DROPIN), tester]
    done = execute(command, folder, TAKE_ALL | {"LD_LIBRARY_PATH": BLAS})  # the reference BLAS
    text = (folder / f"{letter}blat3.out").read_text() if is_fortran else done.stdout
    assert not re.search("FAIL|SUSPECT|FATAL|NOT DETECTED", text), text
    for routine in "gemm", "syrk":
        assert len(re.findall(f"(?i){letter}{routine} +PASSED", text)) == (2 if is_fortran else 3)

    # All with positive sizes and alpha: 2 of 3 alphas, by 3 betas and the forms.
    listed = re.search(r"(?m)^([\d ]+) VALUES OF N$", cases.read_text().split("VALUES OF N", 1)[1])
    sizes, orders = sum(size != "0" for size in listed[1].split()), 1 if is_fortran else 2
    syrk_forms = 2 * (3 if letter in "sd" else 2)
    assert taken(done) == [orders * 6 * (9 * sizes**3 + syrk_forms * sizes**2)]


@pytest.mark.parametrize("letter", "sdcz")
def test_pblas(folder, letter):
    tests = LIBRARIES / f"scalapack/{mpi_family()}-tests/PBLAS"
    if not tests.exists():
        pytest.skip("needs scalapack-mpi-test")
    cases = Path(shutil.copy(tests / f"P{letter.upper()}BLAS3TST.dat", folder))
    command = [ROOT / "jobs/mpirun.sh", 4, *preloading(DROPIN), tests / f"{letter}pb3tst"]
    done = execute(command, folder, TAKE_ALL)
    rows = re.findall(r"\| +P\w+ +(\d+) +(\d+) +0 +0$", done.stdout, re.MULTILINE)
    assert rows == [("16", "16")] * (8 if letter in "sd" else 11), done.stdout
    assert "ERROR" not in done.stdout and min(taken(done)) > 16

    # The other routines call BLAS, which is counted too. Two of the four grids have two ranks.
    cases.write_text(re.sub(r"(?m)^(P[SDCZ](?!GEMM)\w+ +)T", r"\1F", cases.read_text()))
    assert sorted(taken(execute(command, folder, TAKE_ALL))) == [8, 8, 16, 16]
