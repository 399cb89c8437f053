"""The units and the physics that a snapshot states, as each code writes them."""

import h5py
import numpy as np
import pytest

from harness import ROOT
from orbits import field
from snapshot_files import (
    KM,
    KPC,
    SUNS,
    THREE,
    UNITS,
    assert_forces,
    assert_kept,
    bodies,
    evaluate,
    read,
    refusal,
    write,
    write_parts,
)

NO_G = {"GravityConstantInternal": None}
GIZMO_UNITS = {"UnitLength_In_CGS": KPC, "UnitMass_In_CGS": SUNS, "UnitVelocity_In_CGS": KM}
# GADGET-2's 43007.1 for these units, from its G of 6.672e-8 to that of CODATA 2018.
GALACTIC_G = 43007.1 * 6.6743 / 6.672


def swift_units(length):
    return {
        "Unit length in cgs (U_L)": [length],
        "Unit mass in cgs (U_M)": [SUNS],
        "Unit time in cgs (U_t)": [length / KM],
    }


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
    name = write(cpu.folder / "in.hdf5", {1: THREE}, groups, **NO_G | header)
    found, header, _ = evaluate(cpu, name)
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


@pytest.mark.parametrize("header", [{}, {"UnitLength_in_cm": KPC}])
def test_a_snapshot_without_g_or_units_needs_the_option(cpu, header):
    name = write(cpu.folder / "in.hdf5", {1: THREE}, **NO_G | header)
    assert "give --G" in refusal(cpu, name)
    assert_forces(evaluate(cpu, name, "--G", 2)[0], 2)


@pytest.mark.parametrize(
    ("header", "groups", "cause"),
    [
        ({"BoxSize": 10.0}, {}, "periodic"),
        ({"BoxSize": 10.0, "Redshift": 1.0, "Time": 0.5}, {}, "periodic and comoving"),
        ({}, {"Parameters": {"ComovingIntegrationOn": 1}}, "comoving"),
        ({"BoxSize": 10.0}, {"Config": {"NTYPES": 6.0}}, None),
        ({"BoxSize": [1.0, 2.0, 3.0]}, {"Parameters": {"InitialConditions:periodic": "0"}}, None),
    ],
)
def test_a_box_is_an_isolated_system_only_on_request(cpu, header, groups, cause):
    write_parts(cpu.folder, [{1: bodies(2, 1)}, {1: bodies(2, 2)}], groups=groups, **header)
    if cause:
        message = refusal(cpu, "snap.0.hdf5")
        assert cause in message and "--isolated" in message
    assert_forces(evaluate(cpu, "snap.0.hdf5", *["--isolated"] * bool(cause))[0], 1)
    evaluate(cpu, "out.h5", output="again.h5")


def assert_softened(types, length):
    table = np.column_stack([THREE["Masses"], THREE["Coordinates"]])
    np.testing.assert_allclose(types[1]["Potential"], field(table, length)[1].astype("f8"), 1e-7)


GADGET_4 = {"SofteningClassOfPartType1": 2, "SofteningComovingClass2": 0.25}
GADGET_4 |= {"SofteningComovingClass0": 9.0, "SofteningComovingClass1": 9.0}


@pytest.mark.parametrize(
    "fields, groups",
    [
        ({}, {"Parameters": GADGET_4}),
        ({}, {"Parameters": {"SofteningTypeOfPartType1": 0, "SofteningComovingType0": 0.25}}),
        ({}, {"Parameters": {"SofteningGas": 9.0, "SofteningHalo": 0.25}}),
        ({}, {"Parameters": {"Gravity:max_physical_DM_softening": np.bytes_("0.25")}}),
        ({"Softenings": np.full(3, 0.25, "f4")}, {}),
    ],
)
def test_softening_comes_from_the_snapshot_and_goes_into_the_output(cpu, fields, groups):
    name = write(cpu.folder / "in.hdf5", {1: THREE | fields}, groups)
    assert_softened(evaluate(cpu, name, "--softening", 0)[0], 0)
    assert_softened(evaluate(cpu, name)[0], 0.25)
    assert_softened(evaluate(cpu, "out.h5", output="again.h5")[0], 0.25)


def test_an_output_of_format_1_has_its_softening_in_its_record(cpu):
    """The file is of gen:plummer,n=8 with --softening 0.25 --G 2. It must never be remade."""
    released = ROOT / "tests/support/released/nbody-1.h5"
    found, header, _ = evaluate(cpu, released)
    assert (header["Softening"], header["GravityConstantInternal"]) == (0.25, 2)
    expected = read(released)[0]
    np.testing.assert_allclose(found[1]["Acceleration"], expected[1]["Acceleration"], 1e-13)


def test_a_type_with_several_softenings_needs_the_option(cpu):
    uneven = THREE | {"Softenings": np.array([0.25, 9, 1], "f4")}
    name = write(cpu.folder / "in.hdf5", {0: bodies(2, 1), 1: uneven}, {"Parameters": GADGET_4})
    assert "from 0.25 to 9 for type 1" in refusal(cpu, name)
    assert list(evaluate(cpu, name, "--softening", "1=0.5")[1]["Softening"]) == [9, 0.5, 0, 0, 0, 0]


def test_the_attributes_that_give_a_datasets_units_are_kept(cpu):
    stated = {"to_cgs": KPC, "h_scaling": -1.0, "description": "comoving kpc/h"}
    with h5py.File(cpu.folder / write(cpu.folder / "in.hdf5", {1: THREE}), "r+") as file:
        file["PartType1/Coordinates"].attrs.update(stated)
    evaluate(cpu, "in.hdf5", ranks=2)
    with h5py.File(cpu.folder / "out.h5") as file:
        assert dict(file["PartType1/Coordinates"].attrs) == stated
