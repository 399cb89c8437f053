/* The fluxes through the walls and the electrodes, and other totals over the grid. They are sums in
 * fixed point (see ts_account), and so the same on any ranks. */
#include <inttypes.h>
#include <stdlib.h>

#include "core/text.h"
#include "poisson/solver.h"
#include "runtime/comm.h"

static int64_t account_bytes(bool has_mask) {
    return (TS_ACCOUNT_LABELS + (has_mask ? TS_LABEL_SLOTS : 0)) * (int64_t)sizeof(ts_account);
}

int64_t ts_laplace_flux_bytes(bool has_mask) {
    return 2 * account_bytes(has_mask);
}

void ts_laplace_open_fluxes(ts_poisson *self, ts_status *status) {
    ts_device *device = self->run->engine.device;
    ts_laplace_fluxes *fluxes = &self->fluxes;
    fluxes->accounts = ts_device_alloc(device, TS_MEMORY_DEVICE, account_bytes(self->mask), status);
    fluxes->staged = ts_device_alloc(device, TS_MEMORY_STAGING, account_bytes(self->mask), status);
    fluxes->slots = ts_calloc(TS_LABEL_SLOTS, sizeof *fluxes->slots);
    fluxes->found = ts_calloc(TS_ACCOUNT_LABELS + TS_MOST_LABELS, sizeof *fluxes->found);
}

void ts_laplace_close_fluxes(ts_poisson *self) {
    free(self->fluxes.labels);
    free(self->fluxes.slots);
    free(self->fluxes.found);
}

static void copy_accounts(ts_poisson *self, void *to, const void *from, int64_t bytes) {
    ts_engine *engine = &self->run->engine;
    ts_device_copy(engine->device, engine->device->compute, to, from, bytes);
    ts_transport_await_queue(engine->transport, engine->device->compute);
}

static int compare_reals(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* The hash table borrows the memory of the accounts. */
ts_status ts_laplace_take_mask(ts_poisson *self, double *patch) {
    ts_laplace_fluxes *fluxes = &self->fluxes;
    const ts_device *device = self->run->engine.device;
    const int64_t bytes = TS_LABEL_SLOTS * sizeof *fluxes->slots;
    device->backend->clear(device->compute, fluxes->accounts, bytes);
    ts_laplace_visit(self, (ts_point_job){TS_POINTS_take_mask, .patch = patch,
                                          .label_table = (uint64_t *)fluxes->accounts});
    copy_accounts(self, fluxes->staged, fluxes->accounts, bytes);
    memcpy(fluxes->slots, fluxes->staged, bytes);

    double *own = (double *)fluxes->staged;
    int64_t count = 0;
    for (int slot = 0; slot < TS_LABEL_SLOTS; slot++)
        if (fluxes->slots[slot])
            own[count++] = ts_real_from_bits(fluxes->slots[slot]);
    free(fluxes->labels);
    double *all = fluxes->labels = ts_comm_collect(own, sizeof *own, &count);
    qsort(all, count, sizeof *all, compare_reals);
    fluxes->label_count = 0;
    for (int64_t i = 0; i < count; i++)
        if (i == 0 || all[i] != all[i - 1])
            all[fluxes->label_count++] = all[i];
    if (fluxes->label_count > TS_MOST_LABELS)
        return ts_fail(TS_BAD_INPUT,
                       "--fixed %s has more than %d different values, and each would be an "
                       "electrode with a flux of its own; give 1 for all the points that are fixed",
                       self->mask->text, TS_MOST_LABELS);
    return TS_OK;
}

static const ts_account NO_TERMS = {.highest = INT64_MIN, .lowest = INT64_MIN};

static void merge_accounts(void *into, const void *other) {
    ts_account *own = into;
    const ts_account *more = other;
    for (int limb = 0; limb < TS_ACCOUNT_LIMBS; limb++) {
        own->total[limb] += more->total[limb];
        own->size[limb] += more->size[limb];
    }
    own->highest = ts_max(own->highest, more->highest);
    own->lowest = ts_max(own->lowest, more->lowest);
}

/* Runs a stage, and returns the accounts of all the ranks, with the labels in their order. The
 * caller frees them. */
static ts_account *keep_accounts(ts_poisson *self, ts_point_job job, bool is_everywhere,
                                 double *largest) {
    ts_laplace_fluxes *fluxes = &self->fluxes;
    int64_t bytes = account_bytes(self->mask);
    for (int64_t a = 0; a < bytes / (int64_t)sizeof NO_TERMS; a++)
        fluxes->staged[a] = NO_TERMS;
    copy_accounts(self, job.accounts = fluxes->accounts, fluxes->staged, bytes);
    *largest = ts_real_from_bits(
        (is_everywhere ? ts_laplace_visit : ts_laplace_visit_walls)(self, job).largest);
    copy_accounts(self, fluxes->staged, fluxes->accounts, bytes);

    int count = TS_ACCOUNT_LABELS + fluxes->label_count;
    ts_account *all = ts_calloc(count, sizeof *all);
    for (int a = 0; a < count; a++)
        all[a] = a < TS_ACCOUNT_LABELS ? fluxes->staged[a] : NO_TERMS;
    for (int slot = 0; self->mask && slot < TS_LABEL_SLOTS; slot++) {
        double label = ts_real_from_bits(fluxes->slots[slot]);
        const double *found =
            bsearch(&label, fluxes->labels, fluxes->label_count, sizeof label, compare_reals);
        if (found)
            all[TS_ACCOUNT_LABELS + (found - fluxes->labels)] =
                fluxes->staged[TS_ACCOUNT_LABELS + slot];
    }
    ts_group_merge(ts_comm_world(), all, count, sizeof *all, merge_accounts);
    return all;
}

/* It carries in place. */
static double sum_of(int64_t limbs[TS_ACCOUNT_LIMBS]) {
    const int64_t base = 1 << TS_ACCOUNT_BITS;
    for (int limb = TS_ACCOUNT_LIMBS - 1; limb > 0; limb--) {
        limbs[limb - 1] += limbs[limb] / base;
        limbs[limb] %= base;
    }
    double sum = 0;
    for (int limb = 0; limb < TS_ACCOUNT_LIMBS; limb++)
        sum = sum * (double)base + (double)limbs[limb];
    return ldexp(sum, -TS_ACCOUNT_BITS * TS_ACCOUNT_LIMBS);
}

static double value_of_key(int64_t key) {
    return key == INT64_MIN ? -INFINITY
           : key < 0        ? -ts_real_from_bits(-key)
                            : ts_real_from_bits(key);
}

/* A power of two that brings `bound` below 1, or as near as f64 can. */
static double factor_below(double bound) {
    return ts_power_of_two((int)ts_max(1022 - (ts_magnitude_of(bound) >> 52), -1022));
}

double ts_laplace_total(ts_poisson *self, ts_point_term term, double bound, double *size) {
    double factor = factor_below(bound);
    ts_account *all = keep_accounts(self, (ts_point_job){TS_POINTS_add_terms, .term = term, factor},
                                    true, &bound);
    double total = sum_of(all[TS_ACCOUNT_TOTAL].total) / factor;
    *size = sum_of(all[TS_ACCOUNT_TOTAL].size) / factor;
    free(all);
    return total;
}

double ts_laplace_largest_load(const ts_poisson *self) {
    ts_grid_axis axes[TS_GRID_AXES];
    ts_laplace_axes(self, axes);
    double load = ts_real_from_bits(self->first_source.largest) * (self->area / self->unit_of_k);
    load = self->source ? load : 0;
    for (int wall = 0; wall < TS_GRID_WALLS; wall++)
        load +=
            self->walls[wall].kind == TS_WALL_FLUX ? fabs(axes[wall / 2].walls[wall % 2].value) : 0;
    return load;
}

double ts_laplace_unit_of_flux(const ts_poisson *self) {
    const double *h = self->spacing;
    return self->unit_of_k * (h[0] / h[2]) * (self->shape.axes == 3 ? h[1] : 1);
}

void ts_laplace_find_fluxes(ts_poisson *self, double largest) {
    ts_laplace_fluxes *fluxes = &self->fluxes;
    ts_grid_axis axes[TS_GRID_AXES];
    ts_laplace_axes(self, axes);
    double load = ts_laplace_largest_load(self), unit = ts_laplace_unit_of_flux(self);
    double couplings = axes[0].coupling + axes[1].coupling + axes[2].coupling;
    double factor = factor_below(8 * couplings * largest + load);
    self->solver->exchange(self, &self->finest->cells);
    ts_account *all = keep_accounts(self, (ts_point_job){TS_POINTS_add_fluxes, .factor = factor},
                                    self->mask, &(double){0});
    double size = 0, source = self->finest->source.data
                                  ? ts_laplace_total(self, TS_TERM_SOURCE, 2 * load, &size)
                                  : 0;
    double net = source;
    /* A flux between values that round alike, or below the last limb, may seem to be 0. */
    double hidden = (sum_of(all[TS_ACCOUNT_TOTAL].total) + 0x1p-160) / factor;
    for (int a = 0; a < TS_ACCOUNT_LABELS + fluxes->label_count; a++) {
        double inflow = a == TS_ACCOUNT_TOTAL ? 0 : sum_of(all[a].total) / factor;
        fluxes->found[a] = (ts_laplace_flux){inflow * unit, -value_of_key(all[a].lowest),
                                             value_of_key(all[a].highest)};
        net += inflow;
        /* Along a wall of varying values, as much may leave as enters. At one value, what seems to
         * do so may be the iterate's error times a large k, and must not hide an imbalance. */
        if (fluxes->found[a].lowest < fluxes->found[a].highest)
            size += sum_of(all[a].size) / factor;
        else if (a >= TS_GRID_WALLS || self->walls[a].kind != TS_WALL_PERIODIC)
            size += fabs(inflow);
    }
    free(all);
    fluxes->source = source * unit;
    fluxes->iteration = self->progress.iterations;
    self->progress.imbalance = net != 0 ? fabs(net) / (size / 2) : 0;
    fluxes->doubt = self->percolates && largest > 0 ? hidden / (size / 2) : 0;
}

/* Of the values times *factor, which it chooses. */
static double find_dissipation(ts_poisson *self, double *factor) {
    ts_grid_axis axes[TS_GRID_AXES];
    ts_laplace_axes(self, axes);
    double largest, dissipation = 0;
    *factor = factor_below(8 * self->progress.scale *
                           sqrt(axes[0].coupling + axes[1].coupling + axes[2].coupling));
    for (int pass = 0; pass < 2; pass++) {
        *factor *= pass && largest > 0 ? factor_below(2 * sqrt(largest)) : 1;
        ts_account *all = keep_accounts(
            self, (ts_point_job){TS_POINTS_add_dissipation, .factor = *factor}, true, &largest);
        dissipation = sum_of(all[TS_ACCOUNT_TOTAL].total);
        free(all);
    }
    return dissipation;
}

/* Whether the only fixed values are those of two accounts, one each, and nothing else flows in. */
static bool find_terminals(const ts_poisson *self, ts_laplace_flux *terminals[2]) {
    int count = 0;
    for (int a = 0; a < TS_ACCOUNT_LABELS + self->fluxes.label_count; a++) {
        ts_laplace_flux *own = &self->fluxes.found[a];
        if (own->lowest < own->highest || (own->lowest == own->highest && count == 2))
            return false;
        if (own->lowest == own->highest)
            terminals[count++] = own;
    }
    return count == 2 && self->progress.spread > 0 && isfinite(self->progress.spread);
}

/* Where a good conductor touches a terminal, f64 may not resolve the drop within it. Between two
 * terminals, the flux is also the dissipation over their difference. Its error is the energy of the
 * iterate's, and so far smaller. */
void ts_laplace_judge_fluxes(ts_poisson *self) {
    const double NEGLIGIBLE = 1e-8;
    ts_laplace_progress *progress = &self->progress;
    ts_laplace_flux *terminals[2];
    progress->imbalance = fmax(progress->imbalance, self->fluxes.doubt);
    if (self->fluxes.doubt < NEGLIGIBLE || !find_terminals(self, terminals))
        return;
    double factor, dissipation = find_dissipation(self, &factor),
                   error = factor * progress->residual_norm;
    double doubt =
        ts_estimate_gain(progress->history, progress->scale) * error * error / dissipation;
    if (!(doubt < progress->imbalance))
        return;
    double drop = factor * (terminals[0]->highest - terminals[1]->highest);
    terminals[0]->inflow = dissipation / drop / factor * ts_laplace_unit_of_flux(self);
    terminals[1]->inflow = -terminals[0]->inflow;
    progress->imbalance = doubt;
}

ts_laplace_flux ts_laplace_fixed_range(const ts_poisson *self) {
    ts_laplace_flux range = {0, INFINITY, -INFINITY};
    for (int a = 0; a < TS_ACCOUNT_LABELS + self->fluxes.label_count; a++) {
        range.lowest = fmin(range.lowest, self->fluxes.found[a].lowest);
        range.highest = fmax(range.highest, self->fluxes.found[a].highest);
    }
    return range;
}
