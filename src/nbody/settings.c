/* The constants of the physics, from the options and the snapshot. */
#include <stdlib.h>

#include "core/parse.h"
#include "nbody/system.h"
#include "runtime/log.h"

/* Lengths that differ by less are one, as when a file has them in f32 and in f64. */
static const double SAME_LENGTH = 1e-6;

static bool is_one_length(ts_softening lengths) {
    return lengths.most - lengths.least <= SAME_LENGTH * lengths.most;
}

/* ---- Softening */

static ts_status parse_type_length(char *field, double lengths[TS_MOST_BODY_TYPES]) {
    const char *name = strsep(&field, "=");
    if (!field)
        return ts_fail(TS_BAD_INPUT, "--softening: '%s' is not TYPE=LENGTH", name);
    int64_t type;
    if (ts_parse_integer("--softening: the type", name, 0, TS_MOST_BODY_TYPES - 1, &type))
        return TS_BAD_INPUT;
    if (!isnan(lengths[type]))
        return ts_fail(TS_BAD_INPUT, "--softening: type %s is given twice", name);
    ts_status status = ts_parse_real("--softening", field, &lengths[type]);
    return status ? status : ts_real_validate("--softening", lengths[type], TS_REALS_NOT_NEGATIVE);
}

/* Sets the lengths that the options give, and leaves the others NaN. */
static ts_status take_given_lengths(ts_simulation *self, const ts_nbody_options *given) {
    double *lengths = self->type_lengths;
    for (int type = 0; type < TS_MOST_BODY_TYPES; type++)
        lengths[type] = NAN;
    char *copy = given->type_softening ? ts_sprintf("%s", given->type_softening) : NULL;
    ts_status status = TS_OK;
    for (char *rest = copy; !status && rest;)
        status = parse_type_length(strsep(&rest, ","), lengths);
    free(copy);
    for (int type = 0; !status && type < TS_MOST_BODY_TYPES; type++)
        if (isnan(lengths[type]))
            lengths[type] = given->softening;
        else if (ts_catalogue_count(self->catalogue, type) == 0)
            ts_log_warning("--softening names type %d, of which %s has no bodies", type,
                           self->run->sources->text);
    return status;
}

/* A snapshot that states only one length means it for all types. */
static ts_status take_stated_length(const ts_simulation *self, bool names_types, int type,
                                    double *length) {
    const char *name = self->run->sources->text;
    ts_softening own = ts_catalogue_softening(self->catalogue, type), all = {NAN, NAN};
    for (int other = 0; other < TS_MOST_BODY_TYPES; other++) {
        ts_softening stated = ts_catalogue_softening(self->catalogue, other);
        all = (ts_softening){fmin(all.least, stated.least), fmax(all.most, stated.most)};
    }
    *length = is_one_length(all) ? all.most : isnan(all.most) && !names_types ? 0 : own.most;
    if (isnan(*length))
        return ts_fail(TS_BAD_INPUT,
                       "%s states no softening length for its bodies of type %d; give one, as in "
                       "--softening %d=LENGTH",
                       name, type, type);
    if (!isnan(own.most) && !is_one_length(own))
        return ts_fail(TS_BAD_INPUT,
                       "%s states softening lengths from %g to %g for type %d, and nbody takes one "
                       "for each type; give --softening %d=LENGTH",
                       name, own.least, own.most, type, type);
    return TS_OK;
}

static ts_status choose_softening(ts_simulation *self, const ts_nbody_options *given) {
    ts_status status = take_given_lengths(self, given);
    int64_t end = 0;
    for (int type = 0; !status && type < TS_MOST_BODY_TYPES; type++) {
        int64_t count = ts_catalogue_count(self->catalogue, type);
        double *length = &self->type_lengths[type];
        if (count == 0) {
            *length = NAN;
            continue;
        }
        if (isnan(*length) && take_stated_length(self, given->type_softening, type, length))
            return TS_BAD_INPUT;
        bool starts_run = self->runs == 0 || self->lengths[self->runs - 1] != *length;
        if (starts_run && self->runs == TS_MOST_SOFTENINGS)
            return ts_fail(TS_BAD_INPUT,
                           "the softening length changes more than %d times from type to type; "
                           "give neighbouring types the same length",
                           TS_MOST_SOFTENINGS - 1);
        self->runs += starts_run;
        self->lengths[self->runs - 1] = *length;
        self->run_ends[self->runs - 1] = end += count;
    }
    return status;
}

double ts_nbody_softening_of(const ts_simulation *self, int64_t body) {
    return self->lengths[ts_softening_run(&self->units.softenings, body)];
}

json_t *ts_nbody_softening_json(const ts_simulation *self) {
    if (self->runs == 1)
        return json_real(self->lengths[0]);
    json_t *lengths = json_object();
    for (int type = 0; type < TS_MOST_BODY_TYPES; type++) {
        char name[16];
        snprintf(name, sizeof name, "%d", type);
        if (!isnan(self->type_lengths[type]))
            json_object_set_new(lengths, name, json_real(self->type_lengths[type]));
    }
    return lengths;
}

/* ---- External potentials */

enum { PLUMMER, HERNQUIST, NFW, MIYAMOTO_NAGAI };
enum { MASS, A, B, KEYS };

static ts_status parse_parameters(char *rest, const char *keys, double values[KEYS]) {
    while (rest) {
        char *field = strsep(&rest, ",");
        const char *key = strsep(&field, "=");
        int position;
        if (!field)
            return ts_fail(TS_BAD_INPUT, "'%s' is not key=value", key);
        if (ts_parse_choice("key", key, keys, &position))
            return TS_BAD_INPUT;
        if (!isnan(values[position]))
            return ts_fail(TS_BAD_INPUT, "%s is given twice", key);
        if (ts_parse_real(key, field, &values[position]) ||
            ts_real_validate(key, values[position], TS_REALS_NOT_NEGATIVE))
            return TS_BAD_INPUT;
    }
    return TS_OK;
}

static ts_status parse_external(char *text, double gravity, ts_external *term) {
    int kind;
    if (ts_parse_choice("kind", strsep(&text, ","), "plummer|hernquist|nfw|miyamoto-nagai", &kind))
        return TS_BAD_INPUT;
    bool is_disc = kind == MIYAMOTO_NAGAI;
    double values[KEYS] = {NAN, NAN, is_disc ? NAN : 0};
    if (parse_parameters(text, is_disc ? "mass|a|b" : "mass|a", values))
        return TS_BAD_INPUT;
    if (isnan(values[MASS] + values[A] + values[B]))
        return ts_fail(TS_BAD_INPUT, "give %s", is_disc ? "mass=, a= and b=" : "mass= and a=");
    double strength = gravity * values[MASS];
    if (is_disc || kind == PLUMMER)
        *term = (ts_external){TS_EXTERNAL_DISC, strength, is_disc ? values[A] : 0,
                              values[is_disc ? B : A]};
    else
        *term = (ts_external){kind == NFW ? TS_EXTERNAL_NFW : TS_EXTERNAL_HERNQUIST, strength,
                              values[A], 0};
    return kind == NFW ? ts_real_validate("a", values[A], TS_REALS_POSITIVE) : TS_OK;
}

static ts_status choose_externals(ts_simulation *self, const ts_nbody_options *given) {
    self->external_texts = json_array();
    if (!given->external[0] && ts_catalogue_had_externals(self->catalogue))
        return ts_fail(TS_BAD_INPUT,
                       "%s is from a run with external potentials, which its record lists; give "
                       "them again with --external, or give --external none",
                       self->run->sources->text);
    if (given->external[0] && strcmp(given->external[0], "none") == 0 && !given->external[1])
        return TS_OK;
    for (int e = 0; e < TS_MAX_EXTERNALS && given->external[e]; e++) {
        char *copy = ts_sprintf("%s", given->external[e]);
        ts_status status = parse_external(copy, self->G, &self->externals.terms[e]);
        free(copy);
        if (status)
            return ts_fail(status, "--external %s: %s", given->external[e], ts_last_error());
        self->externals.count++;
        json_array_append_new(self->external_texts, ts_json_text(given->external[e]));
    }
    return TS_OK;
}

/* ---- G */

ts_status ts_nbody_take_constants(ts_simulation *self, const ts_nbody_options *given) {
    const char *name = self->run->sources->text,
               *cosmology = ts_catalogue_cosmology(self->catalogue);
    self->G = isnan(given->G) ? ts_catalogue_gravity(self->catalogue) : given->G;
    if (cosmology && !given->isolated)
        return ts_fail(TS_BAD_INPUT,
                       "%s is %s, and nbody has open boundaries and no expansion; give --isolated "
                       "to take its values as those of an isolated system",
                       name, cosmology);
    self->assumes_G = isnan(given->G) && self->plain_catalogue;
    if (self->assumes_G && self->table_has_units)
        return ts_fail(
            TS_BAD_INPUT,
            "the columns of %s have units, so give --G in those units; in SI it is 6.6743e-11",
            name);
    if (isnan(self->G))
        return ts_fail(
            TS_BAD_INPUT,
            "%s states neither G nor its units of length, mass and velocity; give --G, "
            "which is 43007.1 for kpc, 1e10 solar masses and km/s, and 1 in N-body units",
            name);
    ts_status status = choose_softening(self, given);
    return status ? status : choose_externals(self, given);
}
