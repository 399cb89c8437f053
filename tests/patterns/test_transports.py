"""Every pattern over NCCL: the real one on a GPU, and a strict stand-in on the CPU."""

import ctypes

import pytest

from harness import ROOT, WRAPPER, assert_same_bits
from listings import datasets

A, B = "gen:normal,shape=300x700", "gen:normal,shape=700x260,seed=1"
GRID, IMAGE = "gen:normal,shape=150x210", "gen:uniform,shape=200x300x3,high=255,dtype=u8"
LONG = "gen:dna,n=1,length=6000", "gen:dna,n=1,length=5000,seed=1"
PATTERNS = {
    "panels": ("matmul", A, B, "--method=modular"),
    "streamed panels": ("matmul", A, B, "--method=modular", "--memory=1M"),
    "reduction": ("reduce", "gen:normal,shape=5000x70", "--op=sum", "--axis=0"),
    "jacobi's halo": ("laplace", GRID, "--method=jacobi", "--tol=0", "--max-iter=20"),
    "multigrid's halos": ("laplace", GRID, "--tol=0", "--max-iter=2"),
    "tiles": ("filter", IMAGE, "--kernel=gaussian:3", "--border=wrap", "--repeat=1"),
    "all-pairs": ("nbody", "gen:plummer,n=5000", "--steps=1", "--dt=0.01"),
    "wavefront": ("align", *LONG),
}


@pytest.fixture
def over_nccl(tessera, monkeypatch):
    """The keywords for a run."""
    if tessera.device == "cpu":
        return {"fault": "nccl", "timeout": 100}
    try:
        ctypes.CDLL("libnccl.so.2")
    except OSError:
        pytest.skip("no NCCL")
    monkeypatch.setattr("harness.WRAPPER", [ROOT / "tests/tools/over_nccl.sh", *WRAPPER])
    return {"timeout": 900 if WRAPPER else 100}  # NCCL is slow under memcheck


@pytest.mark.parametrize("ranks", [2, 3, 4])
@pytest.mark.parametrize("pattern", PATTERNS)
def test_nccl_gives_the_bits_of_staging(tessera, over_nccl, pattern, ranks):
    found = {}
    for transport in "nccl", "staged":
        options = f"--transport={transport}", "-o", f"{transport}.h5"
        record = tessera.record(*PATTERNS[pattern], *options, ranks=ranks, **over_nccl)
        assert record["transport"] == transport
        assert sum(rank["bytes_received"] for rank in record["per_rank"]) > 0
        found[transport] = datasets(tessera.folder / f"{transport}.h5")
    for name, expected in found["staged"].items():
        assert_same_bits(found["nccl"][name], expected)


def test_nine_ranks_with_eight_neighbours_find_an_order(cpu):
    problem = *PATTERNS["tiles"], "--check", "--transport=nccl"
    assert cpu.record(*problem, ranks=9, fault="nccl", timeout=100)["check"]["passed"]


def test_auto_takes_nccl_only_where_each_rank_has_a_card(cpu):
    for fault, transport in ("nccl=own-cards", "nccl"), ("nccl=one-card", "staged"):
        done = cpu.run(*PATTERNS["panels"], "--json", ranks=2, fault=fault)
        assert f'"transport": "{transport}"' in done.stdout and "warning" not in done.stderr


def test_without_a_working_nccl_auto_stages_and_nccl_fails(cpu):
    problem = PATTERNS["panels"]
    for fault, warns, cause in [("missing", False, "LD_LIBRARY_PATH"), ("broken", True, "start")]:
        options = {"ranks": 2, "fault": f"nccl={fault}"}
        done = cpu.run(*problem, "--json", **options)
        assert '"transport": "staged"' in done.stdout and ("warning" in done.stderr) == warns
        assert cause in cpu.refusal(*problem, "--transport=nccl", "-o", "c.h5", code=1, **options)


def test_nccl_on_the_cpu_is_refused(cpu):
    assert "on the CPU" in cpu.refusal(*PATTERNS["panels"], "--transport=nccl")


def test_ranks_on_one_card_do_not_take_nccl_by_themselves(tessera):
    record = tessera.record(*PATTERNS["panels"], ranks=2)
    assert record["transport"] != "nccl" or record["gpus"] == 2 or WRAPPER
