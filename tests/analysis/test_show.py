"""What the figures hold, and what the command does with files."""

import json
import sys

import h5py
import numpy as np
import pytest
from PIL import Image

import tessera_analysis
from harness import ROOT, execute, normal
from tessera_analysis import cli, show
from tessera_analysis.show import views


def made_up(path, command="convert", **dataset):
    """A result of any array, without the time that the program takes to start."""
    with h5py.File(path, "w") as file:
        file.attrs["tessera_format"] = 1
        data = file.create_dataset("data", **dataset)
        inputs = [{"dtype": f"{data.dtype.kind}{8 * data.dtype.itemsize}"}]
        file["run"] = json.dumps({"command": command, "ranks": 1, "seconds": {}, "inputs": inputs})
    return path


def panels(path, *index):
    with tessera_analysis.open(path) as result:
        figure = show.figure(result, index)
    figure.draw_without_rendering()
    return figure.axes


def cells(axes):
    return axes.images[0].get_array().filled(np.nan)


def run(*arguments):
    return cli.main(["show", *map(str, arguments)])


pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def test_a_large_array_is_averaged_and_one_nan_shows(folder, monkeypatch):
    monkeypatch.setattr(views, "READ_AT_ONCE", 3000)
    array = normal((801, 1601))
    array[400, 7] = np.nan
    (axes,) = panels(made_up(folder / "a.h5", data=array))
    padded = np.ma.masked_all((802, 1602))
    padded[:801, :1601] = array
    blocks = padded.reshape(401, 2, 534, 3)
    means = blocks.filled(0).sum(axis=(1, 3)) / blocks.count(axis=(1, 3))
    np.testing.assert_allclose(cells(axes), means, atol=1e-14)
    assert axes.lines[0].get_xydata().tolist() == [[7, 400.5]]
    assert axes.get_xlim() == (-0.5, 1600.5) and "blocks of 2 × 3" in axes.get_title()


def test_a_long_vector_keeps_its_spike(folder):
    vector = np.zeros(100_001)
    vector[54321], vector[-1] = 9, -4
    (axes,) = panels(made_up(folder / "v.h5", data=vector))
    assert axes.dataLim.intervaly.tolist() == [-4, 9]


@pytest.mark.parametrize(
    ("array", "words"),
    [
        (np.float32(0.1), "0.1"),
        (np.int64([[2**62 + 1]]), str(2**62 + 1)),
        (np.zeros((0, 4)), "no elements"),
        (np.full((2, 2), np.nan), "NaN or infinite"),
        (np.full(3, -np.inf), "NaN or infinite"),
        (np.full((2, 2), 7), "7"),
        (np.array([[1.7e308, -1.7e308], [0, np.inf]]), "value / 1e+308"),
        (np.array([5e-324, 0]), "value / 1e-307"),
    ],
)
def test_awkward_arrays(folder, array, words):
    (axes,) = panels(made_up(folder / "a.h5", data=array))
    assert words in [
        text.get_text() for text in axes.figure.findobj(lambda a: hasattr(a, "get_text"))
    ]


def test_the_index_picks_a_plane(folder):
    array = normal((2, 1, 3, 20, 30))
    path = made_up(folder / "a.h5", data=array)
    np.testing.assert_array_equal(cells(panels(path)[0]), array[0, 0, 0])
    np.testing.assert_array_equal(cells(panels(path, 1, 2)[0]), array[1, 0, 2])
    with pytest.raises(tessera_analysis.AnalysisError, match="from 0,0 to 1,2"):
        panels(path, 2, 0)


def test_a_volume_is_three_slices_in_proportion(cpu):
    tifffile = pytest.importorskip("tifffile")
    movie = normal((2, 10, 30, 40), "f4")
    settings = {"axes": "TZYX", "unit": "nm", "zunit": "um", "spacing": 0.5}
    tifffile.imwrite(
        cpu.folder / "a.tif", movie, imagej=True, resolution=(0.01, 0.005), metadata=settings
    )
    cpu.run("convert", "a.tif", "-o", "a.nc")
    *slices, _ = panels(cpu.folder / "a.nc", 1)
    expected = movie[1, 5], movie[1, :, :, 20].T, movie[1, :, 15]
    for axes, plane, aspect in zip(slices, expected, [6 / 4, 6 / 5, 5 / 4], strict=True):
        np.testing.assert_array_equal(cells(axes), plane)
        assert axes.bbox.height / axes.bbox.width == pytest.approx(aspect)
        assert axes.images[0].get_clim() == slices[0].images[0].get_clim()
    assert [axes.get_title() for axes in slices] == ["z = 5", "x = 20", "y = 15"]
    np.testing.assert_array_equal(cells(panels(cpu.folder / "a.nc", 1, 7)[0]), movie[1, 7])


def test_a_huge_volume_is_sampled(folder):
    path = made_up(folder / "a.h5", shape=(1000, 8000, 8000), dtype="u2", fillvalue=7)
    *slices, _ = panels(path)
    assert [cells(axes).shape for axes in slices] == [(800, 800), (800, 500), (500, 800)]


def test_a_filtered_series_is_no_picture(cpu):
    import xarray

    maps = normal((5, 30, 40))
    xarray.DataArray(maps, dims=["time", "lat", "lon"]).to_netcdf(cpu.folder / "a.nc")
    cpu.run("filter", "a.nc", "--kernel=box:1", "-o", "b.h5")
    np.testing.assert_array_equal(cells(panels(cpu.folder / "b.h5")[0]), maps[0])


def test_images(folder):
    def drawn(pixels, *index):
        return panels(made_up(folder / "i.h5", "filter", data=pixels), *index)[0]

    rgba = np.uint8([[[255, 0, 51, 255], [255, 0, 51, 0]]])
    opaque, clear = cells(drawn(rgba))[0]
    assert opaque.tolist() == [1, 0, 0.2] and len(set(clear)) == 1
    assert cells(drawn(np.uint16([[[4000, 1000, 0]]])))[0, 0].tolist() == [1, 0.25, 0]
    assert cells(drawn(np.uint16([[[10, 65535], [5, 65535]]])))[0, 1].tolist() == [0.5] * 3
    assert drawn(np.uint8([[10, 20]])).images[0].get_clim() == (0, 255)
    bands = normal((20, 20, 6))
    np.testing.assert_array_equal(cells(drawn(bands, 4)), bands[..., 4])


def test_a_field_with_its_residuals(cpu):
    grid, _ = cpu.result("laplace", "--shape", "20x30", "--left", 1)
    field, history = panels(cpu.folder / "result.h5")
    np.testing.assert_array_equal(cells(field), grid)
    np.testing.assert_array_equal(history.lines[0].get_ydata(), cpu.history()["residual"])
    assert (history.get_yscale(), history.get_xlabel()) == ("log", "cycle")


def test_a_field_in_three_dimensions_with_insulators(cpu):
    k = np.ones((9, 12, 4))
    k[4, 5:7] = 0
    grid, _ = cpu.result("laplace", "--coefficient", cpu.save("k.h5", k), "--front", 1)
    above = panels(cpu.folder / "result.h5")[0]
    np.testing.assert_array_equal(np.ma.filled(cells(above), np.nan), grid[4])
    cpu.result("laplace", "--coefficient", "k.h5[4]", "--left", 1)
    assert "error estimated at" in panels(cpu.folder / "result.h5")[1].get_title()


def test_bodies_with_units_and_their_animation(cpu):
    with h5py.File(cpu.folder / "in.h5", "w") as file:
        units = {"UnitLength_in_cm": 3.085678e21, "UnitVelocity_in_cm_per_s": 1e5}
        file.create_group("Header").attrs.update(units | {"UnitMass_in_g": 1.989e43})
        file["PartType1/Coordinates"] = [[-1.0, 0, 0], [1, 0, 0]]
        file["PartType1/Velocities"] = [[0, 0, -80.0], [0, 0, 80]]
        file["PartType1/Masses"] = [1.0, 1]
    steps = "--dt", 0.001, "--snapshot-every", 2, "--log-every", 1, "--steps"
    cpu.run("nbody", "in.h5", *steps, 10, "-o", "run.h5")
    record = cpu.record("nbody", "in.h5", *steps, 6, "-o", "run.h5", "--force")
    sky, drift = panels(cpu.folder / "run.h5")
    with h5py.File(cpu.folder / "run.h5") as file:
        assert sky.lines[0].get_xydata().tolist() == file["PartType1/Coordinates"][:, ::2].tolist()
    assert (sky.get_ylabel(), drift.get_xlabel()) == ("z (kpc)", "time (0.978 Gyr)")
    assert drift.lines[0].get_ydata()[-1] == pytest.approx(record["result"]["energy_drift"])
    assert len(panels(cpu.folder / "run_000001.h5")) == 1

    assert run(cpu.folder / "run.h5", "-o", cpu.folder / "run.gif") == 0
    with Image.open(cpu.folder / "run.gif") as animation:
        assert animation.n_frames == 4  # without the two that the longer run left


def test_scores_with_names_and_the_path_of_a_pair(cpu):
    (cpu.folder / "s.fa").write_text(">$x^$\nCCAGG\n>b\nCCGG\n>c\nCCTGG\n")
    cpu.run("align", "s.fa", "-o", "$a^$.h5")
    (scores,) = panels(cpu.folder / "$a^$.h5")
    assert cells(scores)[0, 1:].tolist() == [3, 3]
    assert [name.get_text() for name in scores.get_yticklabels()] == [r"\$x^\$", "b", "c"]
    (path,) = panels(cpu.folder / "$a^$.h5", 1, 0)
    equal, _, inserted, _ = (np.array(runs.get_segments()).tolist() for runs in path.collections)
    assert (equal, inserted) == ([[[0, 0], [2, 2]], [[2, 3], [4, 5]]], [[[2, 2], [2, 3]]])
    assert "identity 80.0%" in path.get_title()


def test_the_path_of_a_hit_lies_where_it_is_in_both_sequences(cpu):
    (cpu.folder / "q.fa").write_text(">q\nTTGGGCATT\n")
    (cpu.folder / "t.fa").write_text(">far\nAAAA\n>near\nCTGCCCC\n")
    cpu.run("align", "q.fa", "t.fa", "--local", "--strands=both", "--top=3", "-o", "a.h5")
    (scores,) = panels(cpu.folder / "a.h5")
    assert cells(scores)[0, :2].tolist() == [5, 2] and "2 hits" in scores.get_title()
    (path,) = panels(cpu.folder / "a.h5", 0, 0)
    assert np.array(path.collections[0].get_segments()).tolist() == [[[1, 7], [6, 2]]]
    assert "near" in path.get_xlabel()


def test_a_long_path_is_read_in_pieces(cpu, monkeypatch):
    monkeypatch.setattr(views, "READ_AT_ONCE", 101)
    cpu.run("align", "gen:dna,length=3000", "gen:dna,length=2500,seed=1", "-o", "a.h5")
    path, shift = panels(cpu.folder / "a.h5")
    assert path.lines[0].get_xydata()[[0, -1]].tolist() == [[0, 0], [2500, 3000]]
    assert shift.lines[0].get_ydata()[-1] == 500


def test_the_rates_of_a_probe(cpu):
    rates, _ = cpu.result("probe", "--seconds", 0.001, "--memory", "1M")
    bars = {axes.get_ylabel(): axes.patches for axes in panels(cpu.folder / "result.h5")}
    assert bars["Memory copy (read + write) (GB/s)"][0].get_height() == rates[0, 0]


def test_a_vector_too_long_to_read_is_sampled(folder, monkeypatch):
    monkeypatch.setattr(views, "READ_WHOLE", 1000)
    monkeypatch.setattr(views, "SAMPLED_RUN", 3)
    (axes,) = panels(made_up(folder / "v.h5", data=np.arange(8000) % 10))
    assert axes.dataLim.intervaly.tolist() == [0, 2] and "first 3 of each 10" in axes.get_title()


def test_a_result_far_larger_than_memory(folder):
    """3.2 GB in a sparse file, with 1 GiB of address space."""
    path = made_up(folder / "big.h5", shape=(20_000, 20_000), dtype="f8")
    with h5py.File(path, "a") as file:
        file["data"][0, 0] = 12345
    assert path.stat().st_size > 3e9
    capped = "sh", "-c", 'ulimit -v 1048576 && exec "$@"', "sh", sys.executable, "-m"
    settings = {"PYTHONPATH": ROOT / "analysis", "OPENBLAS_NUM_THREADS": 1}
    done = execute([*capped, "tessera_analysis", "show", path, "-o", "big.svg"], folder, settings)
    assert (done.returncode, done.stderr) == (0, "")
    drawing = (folder / "big.svg").read_text()
    assert "<!-- 12000 -->" in drawing and "sample" in drawing  # a tick, and the note


def test_refusals_are_one_line_and_change_no_file(cpu, capsys, monkeypatch):
    monkeypatch.chdir(cpu.folder)
    made_up("a.h5", data=np.eye(20))
    made_up("result.png", data=np.eye(2))
    cpu.save("plain.h5", np.eye(2))
    (cpu.folder / "old.png").write_text("a picture")
    (cpu.folder / "cut.h5").write_bytes((cpu.folder / "a.h5").read_bytes()[:1000])
    with h5py.File(made_up("later.h5", data=1), "a") as file:
        file.attrs["tessera_format"] = 2
    with h5py.File(made_up("hollow.h5", data=1), "a") as file:
        del file["data"]
    made_up("words.h5", data=np.full((2, 2), b"a"))
    before = cpu.contents()
    for arguments, words in {
        "absent.h5 -o f.png": "No such file",
        ". -o f.png": "Is a directory",
        "old.png -o f.png": "not HDF5",
        "plain.h5 -o f.png": "no run record",
        "cut.h5 -o f.png": "truncated",
        "later.h5 -o f.png": "install a later",
        "hollow.h5 -o f.png": "damaged",
        "words.h5 -o f.png": "damaged",
        "a.h5 -o old.png": "--force",
        "result.png -o ./result.png --force": "the result itself",
        "a.h5 -o f.h5": ".png",
        "a.h5 -o f.gif": "--snapshot-every",
        "a.h5 -o absent/f.png": "cannot write",
        "a.h5 -o f.png --index 1": "--index does not apply",
    }.items():
        assert run(*arguments.split()) == 2
        (message,) = capsys.readouterr().err.splitlines()
        assert words in message
    assert cpu.contents() == before
    assert run("a.h5", "-o", "old.png", "--force") == 0
    with Image.open("old.png") as picture:
        assert picture.format == "PNG"
