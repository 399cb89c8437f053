/* The code of the stages that poisson/points.h lists, for the host and the GPU. */
#pragma once

#include "core/atomics.h"
#include "core/narrow.h"
#include "poisson/points.h"

/* What one thread gathers from its points, until ts_point_tally_merge. It starts as zeros. */
typedef struct {
    int64_t total[TS_ACCOUNT_SHORT_LIMBS], size[TS_ACCOUNT_SHORT_LIMBS];
    ts_point_findings findings;
} ts_point_tally;

TS_SHARED void ts_point_tally_merge(const ts_point_job *job, const ts_point_tally *tally) {
    for (int limb = 0; limb < TS_ACCOUNT_SHORT_LIMBS; limb++) {
        if (tally->size[limb] == 0)
            continue;
        ts_atomic_tally(&job->accounts[TS_ACCOUNT_TOTAL].total[limb], tally->total[limb]);
        ts_atomic_tally(&job->accounts[TS_ACCOUNT_TOTAL].size[limb], tally->size[limb]);
    }
    if (tally->findings.count)
        ts_atomic_tally(&job->findings->count, tally->findings.count);
    ts_atomic_raise(&job->findings->from_first_bad, tally->findings.from_first_bad);
    ts_atomic_raise(&job->findings->largest, tally->findings.largest);
}

TS_SHARED void ts_point_object(const ts_grid *grid, const ts_grid_point *point,
                               ts_point_tally *tally) {
    const ts_grid_axis *axes = grid->axes;
    int64_t rest =
        ((axes[0].size - point->at[0]) * axes[1].size - point->at[1]) * axes[2].size - point->at[2];
    tally->findings.from_first_bad = ts_max(tally->findings.from_first_bad, rest);
}

/* Takes the next limb off the front of a term. */
TS_SHARED int64_t ts_account_digit(double *term) {
    double shifted = *term * (1 << TS_ACCOUNT_BITS);
    int64_t digit = (int64_t)shifted;
    *term = shifted - (double)digit;
    return digit;
}

TS_SHARED void ts_account_add(ts_account *account, double term) {
    for (int limb = 0; limb < TS_ACCOUNT_LIMBS && term != 0; limb++) {
        int64_t digit = ts_account_digit(&term);
        if (digit == 0)
            continue;
        ts_atomic_tally(&account->total[limb], digit);
        ts_atomic_tally(&account->size[limb], digit < 0 ? -digit : digit);
    }
}

TS_SHARED double ts_part_total_at(const ts_part_total *total, const ts_grid_point *point) {
    return total->each ? total->each[point->index] : total->all;
}

/* ---- Loading. */

TS_SHARED void ts_points_set_walls(const ts_point_job *job, const ts_grid_point *point,
                                   ts_point_tally *tally) {
    (void)tally;
    const ts_grid *grid = &job->grid;
    int owner = ts_grid_owner(grid, point);
    if (owner < 0 || ts_grid_is_masked(grid, point->index))
        return;
    const ts_wall *wall = &grid->axes[owner / 2].walls[owner % 2];
    if (wall->kind == TS_WALL_FIXED)
        ts_element_set_real(grid->values, grid->dtype, point->index, wall->value);
}

/* Multiplies `patch` by the factor, or takes 1 without it. Objects to a negative k, and counts the
 * insulators. */
TS_SHARED void ts_points_take_coefficient(const ts_point_job *job, const ts_grid_point *point,
                                          ts_point_tally *tally) {
    double given = job->patch ? job->patch[point->index] : 1;
    if (given < 0)
        ts_point_object(&job->grid, point, tally);
    job->grid.conductivity[point->index] = given * job->factor;
    tally->findings.count += given * job->factor == 0;
}

/* From `patch`. Counts the labels, and stops once there are too many. */
TS_SHARED void ts_points_take_mask(const ts_point_job *job, const ts_grid_point *point,
                                   ts_point_tally *tally) {
    (void)tally;
    double label = job->patch[point->index];
    if (label == 0)
        return;
    job->grid.conductivity[point->index] *= -1;
    uint64_t bits = ts_real_to_bits(label), slot = ts_digest_bits(0, bits) % TS_LABEL_SLOTS;
    for (; *(volatile int64_t *)&job->findings->count <= TS_MOST_LABELS;
         slot = (slot + 1) % TS_LABEL_SLOTS) {
        uint64_t held = ts_atomic_claim(&job->label_table[slot], bits);
        if (held == 0)
            ts_atomic_tally(&job->findings->count, 1);
        if (held == 0 || held == bits)
            break;
    }
    job->grid.labels[point->index] = (uint16_t)slot;
}

/* An earlier result has NaN where it has no solution, and may serve as the grid. So with materials,
 * NaN stays to be refused only as a fixed value. */
TS_SHARED void ts_points_take_guess(const ts_point_job *job, const ts_grid_point *point,
                                    ts_point_tally *tally) {
    (void)tally;
    const ts_grid *grid = &job->grid;
    double *value = (double *)grid->values + point->index;
    if (ts_grid_conductivity(grid, point->index) == 0 ||
        (*value != *value && grid->conductivity && !ts_grid_is_fixed(grid, point)))
        *value = 0;
    *value += 0; /* a negative zero would show in which order the back ends work */
}

/* ---- Totals. */

TS_SHARED double ts_point_load(const ts_grid *grid, const ts_grid_point *point) {
    double load = ts_grid_load(grid, point->index);
    for (int axis = 0; axis < TS_GRID_AXES; axis++)
        load += ts_axis_inflow(&grid->axes[axis], point->at[axis]);
    return load;
}

TS_SHARED double ts_point_highest_anchor(const ts_grid *grid, const ts_grid_point *point,
                                         double sign) {
    double highest = -INFINITY;
    if (!grid->labels && ts_grid_is_inside(grid, point))
        return highest;
    TS_UNROLLED for (int link = 0; link < TS_GRID_LINKS; link++) {
        int64_t other;
        if (ts_grid_link(grid, point, link / 2, link % 2, &other) > 0 &&
            ts_grid_ends_fixed(grid, point, link / 2, link % 2, other))
            highest = fmax(highest, sign * ts_grid_value(grid, other));
    }
    return highest;
}

TS_SHARED double ts_point_term_of(const ts_grid *grid, const ts_grid_point *point,
                                  ts_point_term term) {
    if (ts_grid_conductivity(grid, point->index) == 0 || ts_grid_is_masked(grid, point->index))
        return 0;
    switch (term) {
    case TS_TERM_SOURCE: return ts_grid_volume(grid, point) * ts_grid_load(grid, point->index);
    case TS_TERM_LOAD: return ts_grid_volume(grid, point) * ts_point_load(grid, point);
    case TS_TERM_LOAD_SIZE: return ts_grid_volume(grid, point) * fabs(ts_point_load(grid, point));
    case TS_TERM_VOLUME: return ts_grid_volume(grid, point);
    case TS_TERM_VALUE: return ts_grid_value(grid, point->index);
    case TS_TERM_ONE: return 1;
    case TS_TERM_HIGHEST: return ts_point_highest_anchor(grid, point, 1);
    case TS_TERM_LOWEST:
        return ts_point_load(grid, point) != 0 ? INFINITY
                                               : ts_point_highest_anchor(grid, point, -1);
    }
    return 0;
}

/* Into `patch`. */
TS_SHARED void ts_points_list_terms(const ts_point_job *job, const ts_grid_point *point,
                                    ts_point_tally *tally) {
    (void)tally;
    job->patch[point->index] = ts_point_term_of(&job->grid, point, job->term);
}

/* Into TS_ACCOUNT_TOTAL. Also finds the largest term. */
TS_SHARED void ts_point_tally_add(ts_point_tally *tally, double term) {
    tally->findings.largest = ts_max(tally->findings.largest, ts_magnitude_of(term));
    for (int limb = 0; limb < TS_ACCOUNT_SHORT_LIMBS; limb++) {
        int64_t digit = ts_account_digit(&term);
        tally->total[limb] += digit;
        tally->size[limb] += digit < 0 ? -digit : digit;
    }
}

/* Times the factor. */
TS_SHARED void ts_points_add_terms(const ts_point_job *job, const ts_grid_point *point,
                                   ts_point_tally *tally) {
    ts_point_tally_add(tally, job->factor * ts_point_term_of(&job->grid, point, job->term));
}

/* Each link's weight times the square of its difference, after the values are multiplied by the
 * factor. */
TS_SHARED void ts_points_add_dissipation(const ts_point_job *job, const ts_grid_point *point,
                                         ts_point_tally *tally) {
    const ts_grid *grid = &job->grid;
    double sum = 0;
    for (int axis = 0; axis < TS_GRID_AXES; axis++) {
        int64_t other;
        double weight = ts_grid_link(grid, point, axis, 1, &other);
        double drop =
            job->factor * (ts_grid_value(grid, point->index) - ts_grid_value(grid, other));
        sum += weight > 0 ? weight * drop * drop : 0;
    }
    ts_point_tally_add(tally, ts_grid_volume(grid, point) * sum);
}

/* The weight of a fixed point's links to unknown ones. */
TS_SHARED double ts_point_exposure(const ts_grid *grid, const ts_grid_point *point) {
    double exposure = 0;
    for (int link = 0; link < TS_GRID_LINKS; link++) {
        int64_t other;
        ts_grid_point end = *point;
        double weight = ts_grid_link(grid, point, link / 2, link % 2, &other);
        end.at[link / 2] += link % 2 ? 1 : -1;
        end.index = other;
        exposure += ts_grid_is_fixed(grid, &end) ? 0 : weight;
    }
    return exposure;
}

/* What leaves a point through one link, for each unit of volume and times the factor. */
TS_SHARED double ts_point_outflow(const ts_point_job *job, const ts_grid_point *point, int axis,
                                  int side) {
    int64_t other;
    double weight = ts_grid_link(&job->grid, point, axis, side, &other);
    return weight * (job->factor * ts_grid_value(&job->grid, point->index) -
                     job->factor * ts_grid_value(&job->grid, other));
}

/* A fixed point's inflow is what its cell needs to balance. On an edge, the part along each axis
 * goes to the wall across that axis, which keeps the fluxes accurate to second order.
 * TS_ACCOUNT_TOTAL gets the most that the rounding of its neighbours can change it. */
TS_SHARED void ts_points_add_fluxes(const ts_point_job *job, const ts_grid_point *point,
                                    ts_point_tally *tally) {
    (void)tally;
    const ts_grid *grid = &job->grid;
    if (ts_grid_conductivity(grid, point->index) == 0)
        return;
    bool is_masked = ts_grid_is_masked(grid, point->index);
    int owner =
        is_masked ? TS_ACCOUNT_LABELS + grid->labels[point->index] : ts_grid_owner(grid, point);
    double volume = ts_grid_volume(grid, point), owned = 0;
    for (int axis = 0; axis < TS_GRID_AXES; axis++) {
        const ts_grid_axis *along = &grid->axes[axis];
        if (ts_axis_is_periodic(along) && point->at[axis] == 0) {
            double outflow = volume * ts_point_outflow(job, point, axis, 0);
            ts_account_add(&job->accounts[2 * axis], -outflow);
            ts_account_add(&job->accounts[2 * axis + 1], outflow);
        }
        double given = is_masked ? 0 : job->factor * ts_axis_inflow(along, point->at[axis]);
        if (given != 0)
            ts_account_add(&job->accounts[2 * axis + ts_axis_side(along, point->at[axis])],
                           volume * given);
        if (owner < 0)
            continue;
        double needed =
            ts_point_outflow(job, point, axis, 0) + ts_point_outflow(job, point, axis, 1) - given;
        int wall = is_masked ? -1 : ts_grid_fixed_wall(grid, axis, point->at[axis]);
        if (wall >= 0 && wall != owner)
            ts_account_add(&job->accounts[wall], volume * needed);
        else
            owned += needed;
    }
    if (owner < 0)
        return;
    owned -= is_masked ? 0 : job->factor * ts_grid_load(grid, point->index);
    ts_account_add(&job->accounts[owner], volume * owned);
    double value = ts_grid_value(grid, point->index);
    ts_account_add(&job->accounts[TS_ACCOUNT_TOTAL],
                   volume * ts_point_exposure(grid, point) * fabs(job->factor * value) * 0x1p-53);
    ts_atomic_raise(&job->accounts[owner].highest, ts_account_key(value));
    ts_atomic_raise(&job->accounts[owner].lowest, ts_account_key(-value));
}

/* ---- The connected parts of the grid. */

/* From the totals of TS_TERM_HIGHEST and TS_TERM_LOWEST. A part that reaches no fixed value becomes
 * an insulator, and is counted. One that reaches a single value and has no load takes that value,
 * and so carries no flux at all. The findings' `largest` is 0 if no other part is left. */
TS_SHARED void ts_points_settle(const ts_point_job *job, const ts_grid_point *point,
                                ts_point_tally *tally) {
    const ts_grid *grid = &job->grid;
    if (ts_grid_conductivity(grid, point->index) == 0 || ts_grid_is_fixed(grid, point))
        return;
    double highest = ts_part_total_at(&job->totals[0], point);
    double *value = (double *)grid->values + point->index;
    if (highest == -INFINITY) {
        grid->conductivity[point->index] = *value = 0;
        tally->findings.count++;
    } else if (highest == -ts_part_total_at(&job->totals[1], point)) {
        *value = highest + 0;
    } else {
        tally->findings.largest = 1;
    }
}

/* From the totals of TS_TERM_LOAD, TS_TERM_LOAD_SIZE and TS_TERM_VOLUME. Objects to a net load of
 * more than `factor` times its size. Else takes it out evenly, and finds the largest such shift. A
 * part with no load at all is solved by 0. */
TS_SHARED void ts_points_balance(const ts_point_job *job, const ts_grid_point *point,
                                 ts_point_tally *tally) {
    const ts_grid *grid = &job->grid;
    double net = ts_part_total_at(&job->totals[0], point);
    double size = ts_part_total_at(&job->totals[1], point);
    if (size == 0) {
        ((double *)grid->values)[point->index] = 0;
    } else if (fabs(net) > job->factor * size) {
        ts_point_object(grid, point, tally);
    } else {
        double shift = net / ts_part_total_at(&job->totals[2], point);
        ((double *)grid->load)[point->index] -= shift;
        tally->findings.largest = ts_max(tally->findings.largest, ts_magnitude_of(shift));
    }
}

/* From the totals of TS_TERM_VALUE and TS_TERM_ONE. Gives each part a mean of 0. */
TS_SHARED void ts_points_centre(const ts_point_job *job, const ts_grid_point *point,
                                ts_point_tally *tally) {
    (void)tally;
    if (ts_grid_conductivity(&job->grid, point->index) > 0)
        ((double *)job->grid.values)[point->index] -=
            ts_part_total_at(&job->totals[0], point) / ts_part_total_at(&job->totals[1], point);
}

/* Insulators have no value. */
TS_SHARED void ts_points_blank(const ts_point_job *job, const ts_grid_point *point,
                               ts_point_tally *tally) {
    (void)tally;
    if (ts_grid_conductivity(&job->grid, point->index) == 0)
        ((double *)job->grid.values)[point->index] = ts_real_from_bits(0x7ff8000000000000);
}
