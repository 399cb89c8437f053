"""Snapshots in GADGET's binary formats 1 and 2."""

import struct

import numpy as np
import pytest

from harness import assert_same_bits
from snapshot_files import (
    assert_forces,
    assert_kept,
    bodies,
    counts,
    evaluate,
    joined,
    refusal,
    without,
    write,
)

FIELDS = {"POS": "Coordinates", "VEL": "Velocities", "ID": "ParticleIDs", "MASS": "Masses"}
G = "--G", 1


def galaxy(dtype="f4", ids="u4", sizes=(5, 9, 4), seed=0):
    """Gas and stars with masses of their own, around a halo whose mass is in the header."""
    types = {k: bodies(n, seed + k, dtype, ids) for k, n in zip((0, 1, 4), sizes, strict=True)}
    types[1]["Masses"][:] = 0.25
    return types


def blocks_of(types, table):
    blocks = {label: joined(types, name) for label, name in FIELDS.items()}
    blocks["MASS"] = blocks["MASS"][np.repeat(np.equal(table, 0), counts(types))]
    gas = np.full(counts(types)[0], 7, "f4")
    return {label: values for label, values in (blocks | {"U": gas}).items() if values.size}


def save(path, types, table=(0, 0.25, 0, 0, 0, 0), version=1, order="<", change=dict, **header):
    """`change` takes the blocks, by label, and gives those to write."""
    usual = {"time": 0, "redshift": 0, "totals": counts(types), "files": 1, "box": 0, "omega": 0}
    h = usual | header
    values = *counts(types), *table, h["time"], h["redshift"], 0, 0, *h["totals"], 0, h["files"]
    head = struct.pack(order + "6I8d2i6I2i4d", *values, h["box"], h["omega"], 0, 0.7)

    def record(content):
        return (mark := struct.pack(order + "I", len(content))) + content + mark

    contents = {"HEAD": head.ljust(256, b"\xa5")}  # a writer's uninitialised memory
    for label, block in change(blocks_of(types, table)).items():
        contents[label] = block.astype(block.dtype.newbyteorder(order)).tobytes()
    with path.open("wb") as file:
        for label, content in contents.items():
            if version == 2:
                file.write(
                    record(struct.pack(order + "4sI", b"%-4s" % label.encode(), len(content) + 8))
                )
            file.write(record(content))
    return path.name


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(("dtype", "ids"), [("f4", "u4"), ("f8", "u8")])
def test_either_format_byte_order_and_precision(cpu, version, order, dtype, ids):
    types = galaxy(dtype, ids)
    types[4]["ParticleIDs"][0] = np.iinfo(ids).max - 1
    name = save(cpu.folder / "ics.dat", types, version=version, order=order, time=1.5)
    found, header, warnings = evaluate(cpu, name, "--G", 3)
    assert_kept(found, types)
    assert_forces(found, 3)
    assert header["Time"] == 1.5 and header["HubbleParam"] == 0.7 and not warnings


def test_a_run_has_the_bits_of_one_from_hdf5(cpu):
    types = galaxy(sizes=(300, 701, 150))
    steps = *G, "--softening", 0.1, "--dt", 1e-3, "--steps", 2
    cpu.run("nbody", save(cpu.folder / "ics", types), *steps, "-o", "binary.npy", ranks=3)
    cpu.run("nbody", write(cpu.folder / "ics.h5", types), *steps, "-o", "hdf5.npy")
    assert_same_bits(np.load(cpu.folder / "binary.npy"), np.load(cpu.folder / "hdf5.npy"))


def test_files_as_other_writers_make_them(cpu):
    types = galaxy(sizes=(5, 9, 4))  # so 18 masses in f32 are as long as the other 9 in f64
    all_masses = joined(types, "Masses")
    for options in [
        {"totals": [0] * 6, "files": 0},
        {"table": [0] * 6},
        {"change": lambda b: b | {"POS": b["POS"].astype("f8")}},
        {"change": lambda b: b | {"MASS": all_masses}},
        {"change": lambda b: b | {"MASS": all_masses.astype("f8")}},
        {"change": lambda b: b | {"MASS": np.where(all_masses == 0.25, 0, all_masses)}},
        {"version": 2, "change": lambda b: dict(reversed(b.items()))},
        {"version": 2, "change": lambda b: {"IDU": b["U"], "POSX": b["U"]} | b},
    ]:
        assert_kept(evaluate(cpu, save(cpu.folder / "ics", types, **options), *G)[0], types)


def test_the_gas_block_after_the_ids_is_not_taken_for_masses(cpu):
    types = {0: bodies(4, dtype="f4") | {"Masses": np.full(4, 0.5)}}
    name = save(cpu.folder / "ics", types, table=(0.5, 0, 0, 0, 0, 0))
    assert_kept(evaluate(cpu, name, *G)[0], types)


def test_bodies_without_ids_are_numbered(cpu):
    name = save(cpu.folder / "ics", galaxy(), version=2, change=lambda b: without(b, "ID"))
    assert list(joined(evaluate(cpu, name, *G)[0], "ParticleIDs")) == list(range(1, 19))


def test_any_part_gives_the_whole(cpu):
    parts = [
        galaxy(sizes=sizes, seed=9 * n) for n, sizes in enumerate([(0, 3, 0), (0, 0, 0), (2, 4, 5)])
    ]
    header = {"files": 3, "totals": sum(map(counts, parts))}
    for number, types in enumerate(parts):
        save(cpu.folder / f"snap_012.{number}", types, **header)
    whole = {
        kind: {name: np.concatenate([p[kind][name] for p in parts]) for name in FIELDS.values()}
        for kind in parts[0]
    }
    for number in range(3):
        assert_kept(evaluate(cpu, f"snap_012.{number}", *G, ranks=1 + number)[0], whole)

    save(cpu.folder / "snap_012.2", parts[2], time=1, **header)
    assert "differ in their header's Time" in refusal(cpu, "snap_012.0", *G)
    (cpu.folder / "snap_012.2").write_text("something else")
    assert "snap_012.2 does not start with" in refusal(cpu, "snap_012.0", *G)
    (cpu.folder / "snap_012.2").unlink()
    assert "snap_012.2 cannot be read" in refusal(cpu, "snap_012.0", *G)


def test_what_the_file_leaves_open_is_asked_for(cpu):
    assert "give --G" in refusal(cpu, save(cpu.folder / "ics", galaxy()))
    for header, word in [
        ({"box": 50}, "periodic"),
        ({"redshift": 49, "time": 0.02}, "comoving"),
        ({"omega": 0.3, "time": 1}, "comoving"),
    ]:
        assert f"is {word}," in refusal(cpu, save(cpu.folder / "ics", galaxy(), **header), *G)
    assert_kept(evaluate(cpu, "ics", *G, "--isolated")[0], galaxy())


def test_contradictions_are_refused_with_their_cause(cpu):
    for options, cause in [
        ({"totals": [5, 90, 0, 0, 4, 0]}, "90 bodies of type 1"),
        ({"files": 2}, "one of 2 files"),
        ({"files": -1}, "4294967295 files"),
        ({"time": np.nan}, "the time nan"),
        ({"change": lambda b: b | {"VEL": b["VEL"][1:]}}, "VEL block has 204 bytes"),
        ({"change": lambda b: without(b, "MASS")}, "MASS block has 20 bytes"),
        ({"change": lambda b: without(b, "MASS"), "version": 2}, "no MASS block for 9"),
        ({"change": lambda b: without(b, "VEL"), "version": 2}, "no VEL block"),
        ({"change": lambda b: b | {"MASS": np.ones(18, "f4")}}, "mass 0.25, and MASS has 1"),
        ({"change": lambda b: b | {"MASS": b["MASS"].astype("f8")}}, "mass 0.25, and MASS has"),
    ]:
        assert cause in refusal(cpu, save(cpu.folder / "ics", galaxy(), **options), *G)


@pytest.mark.parametrize("version", [1, 2])
def test_a_damaged_file_is_refused(cpu, version):
    path = cpu.folder / "ics"
    save(path, galaxy(), version=version, change=lambda b: without(b, "U"))
    whole = path.read_bytes()
    for length in 9, 200, 400, len(whole) - 1:
        path.write_bytes(whole[:length])
        assert "cut short" in refusal(cpu, "ics", *G)
    path.write_bytes(whole[:-4] + bytes(4))
    assert "lengths before and after" in refusal(cpu, "ics", *G)


def test_other_commands_say_what_the_file_is(cpu):
    name = save(cpu.folder / "ics", galaxy())
    assert "only nbody takes it" in cpu.refusal("convert", name, "-o", "a.h5")


@pytest.mark.parametrize(("version", "order"), [(1, "<"), (2, ">")])
def test_yt_reads_the_same_bodies(cpu, version, order):
    yt = pytest.importorskip("yt")
    types = galaxy()
    gas = {"RHO": np.ones(5, "f4"), "HSML": np.ones(5, "f4")}
    name = save(cpu.folder / "ics", types, version=version, order=order, change=lambda b: b | gas)
    with (cpu.folder / name).open("r+b") as file:  # yt reads the rest of the header too
        file.seek(164 + 16 * (version - 1))
        file.write(bytes(96))
    data = yt.load(str(cpu.folder / name), bounding_box=[[-9, 9]] * 3).all_data()
    found = evaluate(cpu, name, *G)[0]
    for kind, family in {0: "Gas", 1: "Halo", 4: "Stars"}.items():
        for field in FIELDS.values():
            theirs = data[family, "Mass" if field == "Masses" else field]
            np.testing.assert_array_equal(found[kind][field], theirs.d)


@pytest.mark.filterwarnings("ignore")
def test_a_file_from_pynbody(cpu):
    pynbody = pytest.importorskip("pynbody")
    types = galaxy()
    snapshot = pynbody.new(gas=5, dm=9, star=4, order="gas,dm,star")
    for key, field in zip(("pos", "vel", "iord", "mass"), FIELDS.values(), strict=True):
        snapshot[key] = joined(types, field)
    snapshot["pos"].units = "kpc"
    snapshot.properties.update(boxsize=pynbody.units.Unit("100 kpc"), omegaM0=0, omegaL0=0, h=1)
    snapshot.write(fmt=pynbody.snapshot.gadget.GadgetSnap, filename=str(cpu.folder / "ics"))
    found = evaluate(cpu, "ics", *G, "--isolated")[0]
    for field in FIELDS.values():
        np.testing.assert_array_equal(joined(found, field), joined(types, field))
