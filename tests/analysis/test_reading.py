"""open, records and runs, on what the program writes."""

import json
import re
import sys

import h5py
import numpy as np
import pytest

import tessera_analysis
from harness import ROOT, assert_same_bits, execute
from tessera_analysis import AnalysisError


def test_an_array_stays_on_disk_until_it_is_sliced(cpu):
    record = cpu.record("convert", "gen:indexsum,shape=3x4,dtype=i32", "-o", "a.h5")
    with tessera_analysis.open(str(cpu.folder / "a.h5")) as result:
        assert (result.record, list(result)) == (record, ["data"])
        assert isinstance(result.data, h5py.Dataset)
        assert_same_bits(result["data"][2], np.int32([2, 3, 4, 5]))
        assert (result.history, result.bodies) == ({}, {})
        with pytest.raises(KeyError, match="it has data"):
            result["score"]
    with pytest.raises(ValueError, match="closed"):
        result["data"]


def test_the_history_and_the_bodies(cpu):
    cpu.run("laplace", "--shape", "9x9", "--left", 1, "-o", "u.h5")
    with tessera_analysis.open(cpu.folder / "u.h5") as result:
        assert list(result) == ["data", "history/iteration", "history/residual"]
        assert result.history["residual"][0] == 0.25
    table = ROOT / "inputs/figure-eight.txt"
    cpu.run("nbody", table, "--steps", 0, "-o", "bodies.h5")
    with tessera_analysis.open(cpu.folder / "bodies.h5") as result:
        assert list(result.bodies) == [1]
        assert_same_bits(
            result.bodies[1]["Coordinates"], np.loadtxt(table, comments=("#", "m"))[:, 1:4]
        )


def test_names_and_cigars(cpu):
    (cpu.folder / "q.fa").write_bytes(b">a\nCCAGG\n>b\xff\nCCGG\n")
    (cpu.folder / "t.fa").write_text(">x\nCCGG\n>y\nCCAGG\n>z\nCCTGG\n")
    cpu.run("align", "q.fa", "t.fa", "-o", "all.h5")
    with tessera_analysis.open(cpu.folder / "all.h5") as result:
        assert (list(result.query_names[:]), result.target_names[2]) == (["a", "b\ufffd"], "z")
        assert [result.cigar(0, t) for t in range(3)] == ["2=1I2=", "5=", "2=1X2="]
        assert (result.cigar(-1, 1), result.data[1, 1]) == ("2=1D2=", 3)
        for index in (0, 3), (0,):
            with pytest.raises(IndexError):
                result.cigar(*index)


@pytest.mark.parametrize("more", [[], ["--top=1"]])
def test_cigars_of_the_reverse_strand_within_one_set(cpu, more):
    (cpu.folder / "set.fa").write_text(">a\nAACCAGGGGG\n>b\nCCCCCGGTT\n")
    cpu.run("align", "set.fa", "--strands=both", *more, "-o", "a.h5")
    with tessera_analysis.open(cpu.folder / "a.h5") as result:
        assert [result.cigar(0, -1), result.cigar(1, 0)] == ["5=1I4=", "4=1D5="]


def test_a_set_aligned_with_itself_has_cigars_in_both_orders(cpu):
    (cpu.folder / "set.fa").write_text(">a\nCCAGG\n>b\nCCGG\n")
    cpu.run("align", "set.fa", "-o", "all.h5")
    with tessera_analysis.open(cpu.folder / "all.h5") as result:
        assert (result.cigar(0, 1), result.cigar(1, 0)) == ("2=1I2=", "2=1D2=")


def test_runs_has_a_row_for_each_record_and_skips_the_rest(cpu):
    cpu.run("reduce", cpu.save("in.h5", [np.inf, 1]), "--op", "max", "-o", "b.h5")
    record = cpu.record("pi", "--intervals", 100, "--repeat", 3, "--check", ranks=2)
    (cpu.folder / "a.json").write_text(json.dumps(record))
    for name, text in {"list.json": "[1]", "cut.json": '{"command', "text.h5": "no"}.items():
        (cpu.folder / name).write_text(text)
    (cpu.folder / "folder.h5").mkdir()
    (cpu.folder / "cut.h5").write_bytes((cpu.folder / "b.h5").read_bytes()[:1000])
    (cpu.folder / "hollow.json").write_text(json.dumps(record | {"per_rank": [{}]}))
    with h5py.File(cpu.folder / "foreign.h5", "w") as file:
        file.attrs["tessera_format"], file["run"] = "mosaic", [1, 2]
    with pytest.warns(UserWarning) as warned:
        table = tessera_analysis.runs(cpu.folder)
    named = [re.search(r"\w+\.(h5|json)", str(one.message))[0] for one in warned]
    assert named == ["cut.h5", "cut.json", "hollow.json"]
    assert table[["file", "command", "ranks", "samples"]].values.tolist() == [
        ["a.json", "pi", 2, 3],
        ["b.h5", "reduce", 1, 1],
    ]
    assert table.median_s[0] == sorted(record["samples"])[1]
    assert table.seconds_total[0] == record["seconds"]["total"] and table.check_passed[0]
    assert table.result_value.tolist() == [pytest.approx(np.pi, abs=1e-5), np.inf]
    assert tessera_analysis.runs(cpu.folder / "folder.h5").ranks.empty
    with pytest.raises(AnalysisError, match="cannot list"):
        tessera_analysis.runs(cpu.folder / "absent")


def test_records_in_json_need_only_the_standard_library(folder):
    (folder / "r.json").write_text('{"command": "pi", "ranks": 4, "seconds": {}}')
    script = "import tessera_analysis as t; print(t.records('.')[0][1]['ranks'])"
    done = execute([sys.executable, "-S", "-c", script], folder, {"PYTHONPATH": ROOT / "analysis"})
    assert done.stdout == "4\n", done.stderr


@pytest.mark.parametrize("name", ["a.hdf5", "a.hdf", "a.HE5"])
def test_a_result_is_found_under_any_name_of_hdf5(cpu, name):
    record = cpu.record("pi", "--intervals", 1, "-o", name)
    assert tessera_analysis.records(cpu.folder) == [(cpu.folder / name, record)]
