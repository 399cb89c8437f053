"""GADGET-style snapshots and tables of bodies, through nbody."""

import h5py
import numpy as np
import pytest

from harness import assert_same_bits, normal

KPC, SUNS, KM = 3.085678e21, 1.989e43, 1e5
UNITS = {"UnitLength_in_cm": KPC, "UnitMass_in_g": SUNS, "UnitVelocity_in_cm_per_s": KM}
GIZMO_UNITS = {"UnitLength_In_CGS": KPC, "UnitMass_In_CGS": SUNS, "UnitVelocity_In_CGS": KM}
# GADGET-2's 43007.1 for these units, from its G of 6.672e-8 to that of CODATA 2018.
GALACTIC_G = 43007.1 * 6.6743 / 6.672


def swift_units(length):
    return {
        "Unit length in cgs (U_L)": [length],
        "Unit mass in cgs (U_M)": [SUNS],
        "Unit time in cgs (U_t)": [length / KM],
    }


def bodies(count, seed=0, dtype="f8", ids="u4"):
    values = normal((count, 7), dtype, seed)
    return {
        "Masses": abs(values[:, 0]),
        "Coordinates": values[:, 1:4],
        "Velocities": values[:, 4:],
        "ParticleIDs": (100 * seed + np.arange(count, 0, -1)).astype(ids),
    }


def without(fields, *names):
    return {name: values for name, values in fields.items() if name not in names}


def counts(types):
    listed = np.zeros(max([5, *types]) + 1, "u4")
    for kind, fields in types.items():
        listed[kind] = len(fields.get("Coordinates", ()))
    return listed


def write(path, types, groups=(), storage=(), **header):
    """An attribute of None is left out."""
    usual = {
        "NumPart_ThisFile": counts(types),
        "NumPart_Total": counts(types),
        "MassTable": np.zeros(len(counts(types))),
        "NumFilesPerSnapshot": 1,
        "Time": 0.0,
        "BoxSize": 0.0,
    }
    with h5py.File(path, "w") as file:
        for name, attributes in ({"Header": usual | header} | dict(groups)).items():
            known = {key: value for key, value in attributes.items() if value is not None}
            file.create_group(name).attrs.update(known)
        for kind, fields in types.items():
            group = file.create_group(f"PartType{kind}")
            for name, values in fields.items():
                group.create_dataset(name, data=values, **dict(storage))
    return path.name


def write_parts(folder, parts, **header):
    header = {"NumFilesPerSnapshot": len(parts), "NumPart_Total": sum(map(counts, parts))} | header
    for number, types in enumerate(parts):
        write(folder / f"snap.{number}.hdf5", types, **header)


def read(path):
    with h5py.File(path) as file:
        types = {
            int(name.removeprefix("PartType")): {key: data[()] for key, data in group.items()}
            for name, group in file.items()
            if name.startswith("PartType")
        }
        return types, dict(file["Header"].attrs)


def evaluate(cpu, name, *options, output="out.h5", **settings):
    """The types and the header of the output, and the warnings."""
    done = cpu.run("nbody", name, "--steps", 0, "-o", output, "--force", *options, **settings)
    warnings = [line for line in done.stderr.splitlines() if "warning:" in line]
    return *read(cpu.folder / output), warnings


def refusal(cpu, name, *options):
    return cpu.refusal("nbody", name, "--steps", 0, "--quiet", *options)


def assert_kept(found, expected):
    assert found.keys() == expected.keys()
    for kind, fields in expected.items():
        for name, values in fields.items():
            dtype = values.dtype.newbyteorder("=") if name == "ParticleIDs" else "f8"
            assert_same_bits(found[kind][name], values.astype(dtype))


def joined(types, name):
    return np.concatenate([types[kind][name] for kind in sorted(types)])


def assert_forces(types, gravity, tolerance=1e-12):
    mass, position = joined(types, "Masses"), joined(types, "Coordinates")
    apart = position[None] - position[:, None]
    distance = np.linalg.norm(apart, axis=2)
    np.fill_diagonal(distance, np.inf)
    pull = gravity * np.einsum("ij,ijk->ik", mass / distance**3, apart)
    np.testing.assert_allclose(
        joined(types, "Acceleration"), pull, atol=tolerance * abs(pull).max()
    )
    np.testing.assert_allclose(
        joined(types, "Potential"), -gravity * (mass / distance).sum(1), rtol=tolerance
    )


@pytest.mark.parametrize(("ranks", "io"), [(1, "posix"), (3, "mpiio")])
def test_types_ids_and_time_are_kept(cpu, ranks, io):
    types = {
        0: bodies(5, 1, "f4", ">i2"),
        2: bodies(40, 2, ">f8", "u8"),
        5: bodies(1, 0, ids="u1"),
        11: bodies(3, 4, ids="i8"),
    }
    types[2]["ParticleIDs"] += np.uint64(2**64 - 1000)
    types[11]["ParticleIDs"][:] = [2**53 + 1, -7, 2**63 - 1]
    name = write(cpu.folder / "in.hdf5", types | {3: {}, 4: bodies(0)}, Time=0.1)
    found, header, warnings = evaluate(cpu, name, "--io", io, ranks=ranks)
    assert_kept(found, types)
    assert_forces(found, 1)
    assert (header["Time"], warnings) == (0.1, [])
    assert list(header["NumPart_ThisFile"]) == list(header["NumPart_Total"]) == list(counts(types))
    assert not [key for key in header if key.startswith("Unit")]


def test_masses_in_the_header_and_missing_ids(cpu):
    name = write(
        cpu.folder / "in.hdf5",
        {1: without(bodies(3), "Masses", "ParticleIDs")},
        MassTable=[0, 2, 0, 0, 0, 0],
    )
    found = evaluate(cpu, name)[0][1]
    assert list(found["Masses"]) == [2, 2, 2]
    assert list(found["ParticleIDs"]) == [1, 2, 3]


def test_loosely_written_files(cpu):
    halo, disk = bodies(30, 1), bodies(4, 2)
    stored = {
        1: halo | {"Masses": halo["Masses"][:, None], "ParticleIDs": halo["ParticleIDs"] + 0.0},
        2: {
            "Coordinates": disk["Coordinates"],
            "Velocity": disk["Velocities"],
            "Mass": disk["Masses"],
        },
    }
    name = write(
        cpu.folder / "in.h5",
        stored,
        storage={"compression": "gzip", "shuffle": True},
        NumPart_ThisFile=[0.0, 30.0, 4.0, 0.0, 0.0, 0.0, 0.0],
        NumPart_Total=None,
        NumFilesPerSnapshot=[1.0],
        Time=[2.5],
    )
    found, header, _ = evaluate(cpu, name)
    halo["ParticleIDs"] = halo["ParticleIDs"].astype("i8")
    disk["ParticleIDs"] = np.arange(131, 135, dtype="u8")
    assert_kept(found, {1: halo, 2: disk})
    assert header["Time"] == 2.5


def test_any_part_stands_for_the_whole_snapshot(cpu):
    parts = [
        {1: bodies(7, 1)},
        {},
        {0: bodies(2, 2), 1: bodies(9, 3, "f4", "u8")},
        {0: bodies(3, 4)},
    ]
    write_parts(cpu.folder, parts)
    whole = {
        kind: {
            name: np.concatenate([part[kind][name] for part in parts if kind in part])
            for name in bodies(0)
        }
        for kind in (0, 1)
    }
    assert_kept(evaluate(cpu, "snap.1.hdf5")[0], whole)
    assert_kept(evaluate(cpu, "snap.3.hdf5", ranks=3)[0], whole)
    assert "is an input" in refusal(cpu, "snap.0.hdf5", "-o", "snap.2.hdf5", "--force")


def test_more_bodies_than_are_written_at_once(cpu):
    types = {1: bodies(3, 1), 2: bodies(2**14 + 5, 2, "f4")}
    name = write(cpu.folder / "in.hdf5", types, storage={"chunks": True})
    assert_kept(evaluate(cpu, name, "--dtype", "f32")[0], types)


def test_a_part_is_never_taken_for_the_whole(cpu):
    parts = [{1: bodies(2, 1)}, {1: bodies(3, 2)}]
    second = cpu.folder / "snap.1.hdf5"
    write_parts(cpu.folder, parts)
    second.write_bytes(second.read_bytes()[:1000])
    assert "snap.1.hdf5: truncated" in refusal(cpu, "snap.0.hdf5")
    write_parts(cpu.folder, parts)
    second.rename(cpu.folder / "renamed.hdf5")
    assert "snap.1.hdf5 cannot be read" in refusal(cpu, "snap.0.hdf5")
    assert "one of 2 files" in refusal(cpu, "renamed.hdf5")
    write(second, parts[1], NumFilesPerSnapshot=2, NumPart_Total=[0, 5], Time=1.0)
    assert "differ in their header's Time" in refusal(cpu, "snap.0.hdf5")


THREE = bodies(3)
FLAWS = {
    "NumPart_ThisFile has 4": (THREE, {"NumPart_ThisFile": [0, 4]}),
    "no /PartType2/Coordinates": (THREE, {"NumPart_ThisFile": [0, 3, 1]}),
    "NumPart_Total has 9 of type 1, and 3": (THREE, {"NumPart_Total": [0, 9]}),
    "NumPart_Total has 4294967299": (THREE, {"NumPart_Total_HighWord": [0, 1]}),
    "NumPart_ThisFile holds 2.5": (THREE, {"NumPart_ThisFile": [0, 2.5]}),
    "Time is not one number": (THREE, {"Time": "noon"}),
    "Velocities has 2 rows, and Masses has 3": (
        THREE | {"Velocities": np.ones((2, 3))},
        {"NumPart_ThisFile": None},
    ),
    "Coordinates has the shape 3x2": (THREE | {"Coordinates": np.ones((3, 2))}, {}),
    "ParticleIDs holds 1.5": (THREE | {"ParticleIDs": [1, 1.5, 2]}, {}),
    "no /PartType1/Masses": (without(THREE, "Masses"), {}),
    "no bodies": ({}, {}),
}


@pytest.mark.parametrize("cause", FLAWS)
def test_flaws_are_refused_with_their_cause(cpu, cause):
    fields, header = FLAWS[cause]
    message = refusal(cpu, write(cpu.folder / "in.hdf5", {1: fields}, **header))
    assert "in.hdf5" in message
    assert cause in message


def test_messages_give_ids_as_they_are_stored(cpu):
    types = {0: bodies(2, ids="u8"), 3: bodies(2, seed=1, ids="i4")}
    types[0]["ParticleIDs"][1], types[3]["ParticleIDs"][0] = 2**64 - 7, -7
    types[3]["Coordinates"][0] = types[0]["Coordinates"][1]
    message = refusal(cpu, write(cpu.folder / "in.hdf5", types))
    assert f"IDs {2**64 - 7} and -7 are at one point" in message
    types[3]["Velocities"][0] = np.nan
    assert "ID -7 is nan" in refusal(cpu, write(cpu.folder / "in.hdf5", types))


SWIFT = {
    "Units": swift_units(KPC),
    "InternalCodeUnits": swift_units(1000 * KPC),
    "PhysicalConstants/InternalUnits": {"newton_G": [43.0]},
}
# The header's attributes, other groups, and G.
DIALECTS = {
    "gadget-4": ({}, {"Parameters": UNITS | {"GravityConstantInternal": 0.0}}, GALACTIC_G),
    "arepo": (UNITS, {"Parameters": {"GravityConstantInternal": 3.0}}, 3),
    "gizmo": (GIZMO_UNITS | {"Gravitational_Constant_In_Code_Inits": 43007.1}, {}, 43007.1),
    "swift": ({}, SWIFT, 43000),
    "swift-start": ({}, {"Units": SWIFT["Units"]}, GALACTIC_G),
}


@pytest.mark.parametrize("code", DIALECTS)
def test_units_give_g_and_are_kept(cpu, code):
    header, groups, gravity = DIALECTS[code]
    found, header, _ = evaluate(cpu, write(cpu.folder / "in.hdf5", {1: THREE}, groups, **header))
    assert_forces(found, gravity, 1e-6)
    assert {key: header[key] for key in UNITS} == pytest.approx(UNITS, rel=1e-15)


def test_a_run_continues_from_its_output_with_its_g(cpu):
    name = write(cpu.folder / "in.hdf5", {0: bodies(4, 1), 4: bodies(5, 2)}, Time=1.0, **UNITS)
    cpu.run("nbody", name, "--G", 0.3, "--dt", 0.125, "--steps", 2, "-o", "first.h5")
    first, first_header = read(cpu.folder / "first.h5")
    again, header, warnings = evaluate(cpu, "first.h5")
    assert_kept(again, first)
    assert_forces(again, 0.3)
    np.testing.assert_equal(header, first_header)
    assert (header["Time"], warnings) == (1.25, [])


@pytest.mark.parametrize(
    ("header", "groups", "warning"),
    [
        ({"BoxSize": 10.0}, {}, "a periodic box"),
        ({"BoxSize": 10.0, "Redshift": 1.0, "Time": 0.5}, {}, "is periodic and comoving"),
        ({}, {"Parameters": {"ComovingIntegrationOn": 1}}, "is comoving"),
        ({"BoxSize": 10.0}, {"Config": {"NTYPES": 6.0}}, None),
        ({"BoxSize": [1.0, 2.0, 3.0]}, {"Parameters": {"InitialConditions:periodic": "0"}}, None),
        ({"UnitLength_in_cm": KPC}, {}, "no unit of mass"),
    ],
)
def test_other_physics_gets_one_warning(cpu, header, groups, warning):
    write_parts(cpu.folder, [{1: bodies(2, 1)}, {1: bodies(2, 2)}], groups=groups, **header)
    warnings = evaluate(cpu, "snap.0.hdf5")[2]
    assert [warning in line for line in warnings] == ([True] if warning else [])


def write_table(cpu, heading, order, separator=","):
    """`order` lists the columns, by their place in m x y z vx vy vz; 7 numbers the rows."""
    table = np.column_stack([*without(THREE, "ParticleIDs").values(), range(3)])
    rows = [separator.join(f"{row[int(at)]:.17g}" for at in order) for row in table]
    (cpu.folder / "in.txt").write_text("\n".join([heading, *rows]))
    return "in.txt"


@pytest.mark.parametrize(
    ("heading", "order", "separator", "ranks"),
    [
        ("ID,X,Y,Z,V_x,V_y,V_z,Mass [kg]\n-,m,m,m,m/s,m/s,m/s,kg", "71234560", ",", 2),
        (",vz,vy,vx,z,y,x,m", "76543210", ",", 1),
        ("# x y z vx vy vz m", "1234560", ",", 1),
        ("#X [pc] Y [pc] Z [pc] VX VY VZ M", "1234560", " ", 1),
        ("weight;x;y;z;u;v;w", "0123456", ";", 1),
        ("# three bodies of unequal mass at random", "0123456", " ", 1),
    ],
)
def test_tables_are_read_by_name(cpu, heading, order, separator, ranks):
    found = evaluate(cpu, write_table(cpu, heading, order, separator), ranks=ranks)[0]
    assert_kept(found, {1: THREE | {"ParticleIDs": np.array([1, 2, 3], "u8")}})


@pytest.mark.parametrize(
    ("heading", "order", "cause"),
    [
        ("x,y,z,u,v,w,mass", "1234560", "no column 'vx', and column 1 is 'x'"),
        ("id,x,y,z,vx,vy,vz", "7123456", "no column 'm'"),
        ("m,x,y,z,px,py,pz", "0123456", "column 5 is 'px'"),
        ("x_pc,y_pc,z_pc,u,v,w,m_sun", "1234560", "column 1 is 'x_pc'"),
        ("m,x,y,z,vx,vy,vz,mass", "01234560", "'mass' names a second column"),
        ("# columns: x y z vx vy vz m", "1234560", "8 names for 7 columns"),
        ("# x y z vx vy vz", "1234560", "6 names for 7 columns"),
        ("", "01234567", "its shape is 3x8"),
    ],
)
def test_tables_are_not_read_against_their_names(cpu, heading, order, cause):
    assert cause in refusal(cpu, write_table(cpu, heading, order))


def test_arrays_are_read_in_order(cpu):
    table = np.column_stack(list(without(THREE, "ParticleIDs").values()))
    np.save(cpu.folder / "turned.npy", table.T)
    assert "transpose" in refusal(cpu, "turned.npy")
    assert_kept(evaluate(cpu, cpu.save("in.h5", table))[0], {1: without(THREE, "ParticleIDs")})


def outputs(cpu):
    """Each output with its bodies and header. One test takes them all, as imports take seconds."""
    flat, far = bodies(3), bodies(20)
    flat["Coordinates"][:, 2] = 0
    far["Coordinates"] -= 100
    cases = {
        "galaxy": ({0: bodies(6, 1), 1: bodies(30, 2), 4: bodies(9, 3)}, UNITS),
        "flat": ({1: flat}, {}),
        "far": ({2: far}, {"NumPart_ThisFile": [0, 0, 20, 0, 0, 0, 0]}),
    }
    for case, (types, header) in cases.items():
        evaluate(cpu, write(cpu.folder / "in.hdf5", types, Time=2.0, **header), output=f"{case}.h5")
        yield str(cpu.folder / f"{case}.h5"), types, header


def test_outputs_open_in_yt(cpu):
    yt = pytest.importorskip("yt")
    for path, types, _ in outputs(cpu):
        snapshot = yt.load(path)
        data = snapshot.all_data()
        assert snapshot.current_time.to_value("code_time") == pytest.approx(2)
        assert len(data["all", "particle_mass"]) == counts(types).sum()
        for kind, fields in types.items():
            mass = data[f"PartType{kind}", "particle_mass"].to_value("code_mass")
            position = data[f"PartType{kind}", "particle_position"].to_value("code_length")
            np.testing.assert_allclose(mass, fields["Masses"], rtol=1e-14)
            np.testing.assert_allclose(position, fields["Coordinates"], rtol=1e-14)


# It says so of every dataset without EAGLE's attributes, and then takes the header's units.
@pytest.mark.filterwarnings("ignore:(Unable to (infer units|find cosmo)|No unit information)")
def test_outputs_open_in_pynbody(cpu):
    pynbody = pytest.importorskip("pynbody")
    for path, types, header in outputs(cpu):
        snapshot = pynbody.load(path)
        order = np.argsort(snapshot["iord"])
        expected_order = np.argsort(joined(types, "ParticleIDs"))
        for key, name in {"iord": "ParticleIDs", "mass": "Masses", "pos": "Coordinates"}.items():
            np.testing.assert_array_equal(snapshot[key][order], joined(types, name)[expected_order])
        if header is UNITS:
            assert (len(snapshot.gas), len(snapshot.dm), len(snapshot.star)) == (6, 30, 9)
            in_kpc = snapshot["pos"].in_units("kpc")
            np.testing.assert_allclose(in_kpc, snapshot["pos"].view(np.ndarray), rtol=1e-6)
            # A kpc at 1 km/s takes 0.9778 Gyr.
            assert snapshot.properties["time"].in_units("Gyr") == pytest.approx(2 * 0.9778, 1e-3)
