/* Units, G, periodicity and expansion, as each family of codes states them. */
#include <math.h>
#include <stdlib.h>

#include "io/bodies/snapshot.h"
#include "io/bodies/snapshot_library.h"

/* CODATA 2018, in cm^3 / (g s^2). */
static const double CGS_GRAVITY = 6.6743e-8;

/* Where the descendants of GADGET keep their settings. */
static const char *const GROUPS[] = {"Header", "Parameters", "Units", "RuntimePars"};

static bool has(hid_t file, const char *group, const char *name) {
    return H5Aexists_by_name(file, group, name, H5P_DEFAULT) > 0;
}

/* A numeric attribute, or NaN if there is none. For a vector, as BoxSize may be, its first element.
 * SWIFT stores its parameters as text. */
static double number_in(hid_t file, const char *group_name, const char *name) {
    if (!has(file, group_name, name))
        return NAN;
    hid_t group = H5Oopen(file, group_name, H5P_DEFAULT);
    double values[3];
    if (ts_h5_number_attribute(group, name, values, TS_LENGTH(values)) < 1) {
        char *text = ts_h5_text_attribute(group, name), *end;
        values[0] = strtod(text, &end);
        values[0] = end == text ? NAN : values[0];
        free(text);
    }
    ts_h5_release(group);
    return values[0];
}

double ts_snapshot_setting(hid_t file, const char *name) {
    double value = NAN;
    for (int g = 0; g < TS_LENGTH(GROUPS) && isnan(value); g++)
        value = number_in(file, GROUPS[g], name);
    return value;
}

/* The codes write 0 for a unit or a G that they leave open. */
static double stated(double value) {
    return isfinite(value) && value > 0 ? value : 0;
}

static bool is_complete(ts_snapshot_units units) {
    return units.length > 0 && units.mass > 0 && units.velocity > 0;
}

/* The unit of G, in cgs. */
static double gravity_unit(ts_snapshot_units units) {
    return units.length * units.velocity * units.velocity / units.mass;
}

static ts_snapshot_units swift_units(hid_t file, const char *group) {
    double length = number_in(file, group, "Unit length in cgs (U_L)");
    return (ts_snapshot_units){
        .length = stated(length),
        .mass = stated(number_in(file, group, "Unit mass in cgs (U_M)")),
        .velocity = stated(length / number_in(file, group, "Unit time in cgs (U_t)"))};
}

/* GIZMO's and SWIFT's units have no h left in them. */
static ts_snapshot_units read_units(hid_t file) {
    ts_snapshot_units gizmo = {.length = stated(ts_snapshot_setting(file, "UnitLength_In_CGS")),
                               .mass = stated(ts_snapshot_setting(file, "UnitMass_In_CGS")),
                               .velocity =
                                   stated(ts_snapshot_setting(file, "UnitVelocity_In_CGS"))};
    ts_snapshot_units swift = swift_units(file, "Units");
    ts_snapshot_units gadget = {.length = stated(ts_snapshot_setting(file, "UnitLength_in_cm")),
                                .mass = stated(ts_snapshot_setting(file, "UnitMass_in_g")),
                                .velocity =
                                    stated(ts_snapshot_setting(file, "UnitVelocity_in_cm_per_s")),
                                .hubble = stated(ts_snapshot_setting(file, "HubbleParam"))};
    if (gadget.velocity == 0)
        gadget.velocity = stated(gadget.length / ts_snapshot_setting(file, "UnitTime_in_s"));
    if (is_complete(gadget))
        return gadget;
    return gizmo.length > 0 ? gizmo : swift.length > 0 ? swift : gadget;
}

static double read_gravity(hid_t file, ts_snapshot_units units) {
    double own = stated(ts_snapshot_setting(file, "GravityConstantInternal"));
    if (own == 0) /* GIZMO's spelling */
        own = stated(ts_snapshot_setting(file, "Gravitational_Constant_In_Code_Inits"));
    if (own > 0)
        return own;

    /* SWIFT may write its snapshots in other units than it computes in. */
    own = stated(number_in(file, "PhysicalConstants/InternalUnits", "newton_G"));
    ts_snapshot_units internal = swift_units(file, "InternalCodeUnits");
    if (own > 0 && is_complete(units) && is_complete(internal))
        return own * (gravity_unit(internal) / gravity_unit(units));
    if (own > 0)
        return own;
    return is_complete(units) ? CGS_GRAVITY / gravity_unit(units) : NAN;
}

/* Isolated systems often have a BoxSize too, so it counts only if nothing else tells. */
static bool is_periodic(hid_t file) {
    if (has(file, "Config", "GRAVITY_NOT_PERIODIC"))
        return false;
    double flag = ts_snapshot_setting(file, "PeriodicBoundariesOn");
    if (isnan(flag))
        flag = number_in(file, "Parameters", "InitialConditions:periodic");
    if (!isnan(flag))
        return flag != 0;
    if (H5Lexists(file, "Config", H5P_DEFAULT) > 0)
        return has(file, "Config", "PERIODIC") || has(file, "Config", "VORONOI");
    return ts_snapshot_setting(file, "BoxSize") > 0;
}

/* In a comoving run of GADGET-2, Time is the scale factor, which is 1 at redshift 0. */
bool ts_snapshot_seems_comoving(double time, double redshift, double omega) {
    return redshift > 0 || (omega > 0 && fabs(time - 1) < 1e-6);
}

static bool is_comoving(hid_t file, double time) {
    double flag = ts_snapshot_setting(file, "ComovingIntegrationOn");
    if (isnan(flag))
        flag = number_in(file, "Cosmology", "Cosmological run");
    if (!isnan(flag))
        return flag != 0;
    return ts_snapshot_seems_comoving(time, ts_snapshot_setting(file, "Redshift"),
                                      ts_snapshot_setting(file, "Omega0"));
}

double ts_snapshot_swift_length(hid_t file) {
    double ratio =
        swift_units(file, "InternalCodeUnits").length / swift_units(file, "Units").length;
    return stated(ratio) > 0 ? ratio : 1;
}

void ts_snapshot_read_physics(hid_t file, ts_catalogue *catalogue) {
    catalogue->units = read_units(file);
    catalogue->gravity = read_gravity(file, catalogue->units);
    catalogue->is_periodic = is_periodic(file);
    catalogue->is_comoving = is_comoving(file, catalogue->time);
}
