/* Insulators and electrodes may cut a grid into parts that have no link to one another. Each is
 * solved by itself, and some have no solution, or many. */
#include "core/text.h"
#include "poisson/general/levels.h"
#include "runtime/comm.h"

/* A load that adds up to this share of its size counts as balanced. The rounding of a source that
 * was stored in f32 stays below it. */
static const double BALANCED = 1e-6;

/* Every part ends as one node of some level. So a total goes down the levels, and back from there
 * to all the part's points. */
static void total_by_graphs(ts_general *self, ts_point_term term, double *patch) {
    ts_laplace_visit(self->laplace,
                     (ts_point_job){TS_POINTS_list_terms, .term = term, .patch = patch});
    bool takes_maximum = term == TS_TERM_HIGHEST || term == TS_TERM_LOWEST;
    ts_general_level *levels = self->levels;
    for (int level = 0; level + 1 < self->level_count; level++) {
        const ts_general_level *coarse = &levels[level + 1];
        ts_general_nodes(self, level,
                         (ts_node_job){TS_NODES_total, .to = coarse->solution,
                                       .from = level ? levels[level].solution : patch,
                                       .takes_maximum = takes_maximum},
                         coarse->band.made);
        ts_bands_gather(self, coarse->band.shares, coarse->solution, sizeof(double));
    }
    for (int level = self->level_count - 2; level >= 0; level--)
        ts_general_nodes(self, level,
                         (ts_node_job){TS_NODES_inherit,
                                       .to = level ? levels[level].solution : patch,
                                       .from = levels[level + 1].solution},
                         levels[level].band.own);
}

/* Sets a job's first totals. No term is larger than `bound`. Without graphs there is one part. */
static void find_totals(ts_general *self, ts_point_job *job, const ts_point_term *terms, int count,
                        double bound) {
    double *const patches[] = {self->levels->change, self->levels->solution, self->levels->spare};
    for (int t = 0; t < count; t++) {
        double size, most = terms[t] == TS_TERM_VOLUME || terms[t] == TS_TERM_ONE ? 1 : bound;
        if (self->plan.has_graphs)
            total_by_graphs(self, terms[t], patches[t]);
        job->totals[t] =
            self->plan.has_graphs
                ? (ts_part_total){.each = patches[t]}
                : (ts_part_total){.all = ts_laplace_total(self->laplace, terms[t], most, &size)};
    }
}

static void settle(ts_general *self) {
    ts_poisson *laplace = self->laplace;
    ts_laplace_flux fixed = ts_laplace_fixed_range(laplace);
    ts_point_job job = {TS_POINTS_settle,
                        .totals = {{.all = fixed.highest}, {.all = -fixed.lowest}}};
    laplace->percolates = true;
    if (self->plan.has_graphs)
        find_totals(self, &job, (ts_point_term[]){TS_TERM_HIGHEST, TS_TERM_LOWEST}, 2, 0);
    else if (laplace->progress.spread > 0)
        return;
    ts_point_findings found = ts_laplace_visit(laplace, job);
    laplace->cut_off = found.count;
    laplace->percolates = found.largest > 0;
}

static double total_at(const ts_general *self, const ts_part_total *total, const ts_box *point) {
    if (!total->each)
        return total->all;
    double value = 0;
    if (ts_box_contains(&self->patches.own, point)) {
        const ts_device *device = self->engine->device;
        ts_device_gather(device, device->compute, ts_engine_clear_scalars(self->engine), point,
                         total->each, &self->patches.cells.box, TS_F64);
        ts_engine_read_scalars(self->engine, &value, sizeof value);
    }
    ts_group_combine(ts_comm_world(), TS_COMBINE_SUM, &value, 1);
    return value;
}

static ts_status balance(ts_general *self) {
    ts_poisson *laplace = self->laplace;
    ts_point_job job = {TS_POINTS_balance, .factor = BALANCED};
    find_totals(self, &job, (ts_point_term[]){TS_TERM_LOAD, TS_TERM_LOAD_SIZE, TS_TERM_VOLUME}, 3,
                ts_laplace_largest_load(laplace));
    ts_point_findings found = ts_laplace_visit(laplace, job);
    self->shift = ts_real_from_bits(found.largest);
    if (!found.from_first_bad)
        return TS_OK;
    ts_box point;
    ts_text position = ts_laplace_position(laplace, found.from_first_bad, &point);
    double net = total_at(self, &job.totals[0], &point),
           volume = total_at(self, &job.totals[2], &point);
    bool has_parts = laplace->insulators > 0;
    return ts_fail(
        TS_BAD_INPUT,
        "no value is fixed, so the source and the walls' inflow must add up to 0%s%s, but "
        "they add up to %.6g; fix a wall or a point, or add %.9g to f everywhere",
        has_parts ? " in the connected part that has " : "", has_parts ? position.text : "",
        net * ts_laplace_unit_of_flux(laplace),
        -net / volume * (laplace->unit_of_k / laplace->area));
}

void ts_general_centre(ts_general *self, double largest) {
    ts_point_job job = {.stage = TS_POINTS_centre};
    find_totals(self, &job, (ts_point_term[]){TS_TERM_VALUE, TS_TERM_ONE}, 2, largest);
    ts_laplace_visit(self->laplace, job);
}

ts_status ts_general_prepare_parts(ts_general *self) {
    if (!self->floats) {
        settle(self);
        return TS_OK;
    }
    ts_status status = balance(self);
    double largest = ts_real_from_bits(self->laplace->first_grid.largest);
    if (!status && largest > 0)
        ts_general_centre(self, largest);
    return status;
}
