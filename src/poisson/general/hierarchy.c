/* Builds the graphs, each from the level before it. */
#include <stdlib.h>

#include "poisson/general/levels.h"
#include "runtime/comm.h"

/* The least strength of the bond within an aggregate. In a uniform cube it is 1/3. A higher one
 * saves iterations, but leaves more nodes. */
static const double LEAST_STRENGTH = 0.26;

/* One step from a level to the next. */
typedef struct {
    ts_general *general;
    int level;
    ts_general_level *fine, *coarse;
    bool is_divided, is_gathered; /* the coarse level; else the fine one is whole too */
    ts_range cells;               /* that this rank makes */
    ts_node_job job;
    ts_status status;
} coarsening;

/* A later trial finds its buffers there, and needs the same. */
#define TAKE(self, array, count)                                                                   \
    ((array) = ts_general_take((self)->general, array, (count) * (int64_t)sizeof *(array),         \
                               &(self)->status))

static void run_stage(const coarsening *self, ts_node_stage stage, ts_range items) {
    ts_node_job job = self->job;
    job.stage = stage;
    ts_general_nodes(self->general, self->level, job, items);
}

static void reserve_scan(coarsening *self, int64_t count) {
    ts_general *general = self->general;
    int64_t bytes = general->engine->device->backend->elliptic->scan(NULL, NULL, count + 1, NULL);
    if (bytes <= general->scan_bytes)
        return;
    general->scan_scratch = ts_general_take(general, NULL, bytes, &self->status);
    general->scan_bytes = bytes;
}

/* Turns counts into starts, with their total at the end, and reads those at four places. */
static void scan(const coarsening *self, int64_t *counts, int64_t count, int64_t places[4]) {
    ts_engine *engine = self->general->engine;
    const ts_device *device = engine->device;
    device->backend->elliptic->scan(device->compute, counts, count + 1,
                                    self->general->scan_scratch);
    int64_t *scalars = ts_engine_clear_scalars(engine);
    for (int p = 0; p < 4; p++)
        ts_device_copy(device, device->compute, scalars + p, counts + places[p], sizeof *counts);
    ts_engine_read_scalars(engine, places, 4 * sizeof *places);
}

/* `marks` are the first nodes of this rank's first plane, second plane and last plane, and the end
 * of its nodes. */
static void place_divided(coarsening *self, const int64_t marks[4]) {
    const int *neighbours = self->general->neighbours;
    int64_t(*all)[4] = ts_group_gather(ts_comm_world(), marks, 4 * sizeof *marks);
    const int64_t none[4] = {0}, *before = neighbours[0] < 0 ? none : all[neighbours[0]];
    const int64_t *after = neighbours[1] < 0 ? none : all[neighbours[1]];
    ts_band *band = &self->coarse->band;
    band->ghosts[0] = (ts_range){0, before[3] - before[2]};
    band->made = band->own = (ts_range){band->ghosts[0].count, marks[3]};
    band->ghosts[1] = (ts_range){ts_range_end(band->own), after[1]};
    band->edges[0] = (ts_range){band->own.start, neighbours[0] < 0 ? 0 : marks[1]};
    band->edges[1] = ts_range_between(band->own.start + marks[neighbours[1] < 0 ? 3 : 2],
                                      ts_range_end(band->own));
    int64_t *starts = ts_group_gather(ts_comm_world(), &band->own.start, sizeof band->own.start);
    self->job.ghost_shifts[0] = neighbours[0] < 0 ? 0 : -(starts[neighbours[0]] + before[2]);
    self->job.ghost_shifts[1] =
        neighbours[1] < 0 ? 0 : band->ghosts[1].start - starts[neighbours[1]];
    self->coarse->nodes = ts_comm_total(marks[3]);
    free(starts);
    free(all);
}

static void place_whole(coarsening *self, const int64_t marks[4]) {
    ts_band *band = &self->coarse->band;
    band->made = ts_range_between(marks[0], marks[3]);
    free(band->shares);
    band->shares = self->is_gathered ? ts_bands_shares(band->made) : NULL;
    self->coarse->nodes = self->is_gathered ? ts_comm_total(band->made.count) : band->made.count;
    band->own = (ts_range){0, self->coarse->nodes};
    band->ghosts[1].start = self->coarse->nodes;
}

static ts_status find_nodes(coarsening *self) {
    ts_general *general = self->general;
    ts_graph *graph = &self->coarse->graph;
    int64_t plane = graph->shape[1] * graph->shape[2];
    int64_t listed = self->is_divided ? self->cells.count : graph->shape[0] * plane;
    TAKE(self, graph->first, listed + 1);
    reserve_scan(self, listed);
    if ((self->status = ts_comm_agree(self->status)))
        return self->status;
    run_stage(self, TS_NODES_aggregate, self->cells);
    ts_range *shares = self->is_gathered ? ts_bands_shares(self->cells) : NULL;
    ts_bands_gather(general, shares, graph->first, sizeof *graph->first);
    free(shares);
    int64_t start = self->cells.start, end = ts_range_end(self->cells);
    int64_t marks[] = {start, ts_min(start + plane, end), ts_max(end - plane, start), end};
    scan(self, graph->first, listed, marks);
    (self->is_divided ? place_divided : place_whole)(self, marks);
    graph->own = self->coarse->band.own;
    return TS_OK;
}

static ts_status take_nodes(coarsening *self) {
    ts_general_level *coarse = self->coarse;
    ts_graph *graph = &coarse->graph;
    int64_t count = ts_range_end(coarse->band.ghosts[1]);
    if (count > INT32_MAX)
        self->status =
            ts_fail(TS_BAD_INPUT,
                    "a coarse level has more than 2^31 nodes on one rank; run it on more ranks");
    TAKE(self, graph->starts, count + 1);
    TAKE(self, graph->anchors, count);
    TAKE(self, graph->diagonals, count);
    TAKE(self, graph->parent, count);
    TAKE(self, graph->sibling, count);
    TAKE(self, graph->child, count);
    void **vectors[] = {&coarse->change, &coarse->solution, &coarse->spare, &coarse->earlier};
    for (int v = 0; v < TS_LENGTH(vectors); v++)
        *vectors[v] = ts_general_take(self->general, *vectors[v], count * (int64_t)sizeof(double),
                                      &self->status);
    reserve_scan(self, count);
    return self->status = ts_comm_agree(self->status);
}

static ts_status find_links(coarsening *self) {
    ts_general *general = self->general;
    ts_graph *graph = &self->coarse->graph;
    const ts_band *band = &self->coarse->band;
    run_stage(self, TS_NODES_number, self->cells);
    ts_bands_exchange(general, &self->fine->band, self->fine->graph.parent, sizeof(int32_t));
    run_stage(self, TS_NODES_count_links, band->made);
    ts_bands_gather(general, band->shares, graph->starts, sizeof *graph->starts);
    int64_t made = band->made.start - band->own.start;
    int64_t marks[] = {made, made + band->made.count, band->own.count, 0};
    scan(self, graph->starts + band->own.start, band->own.count, marks);
    TAKE(self, graph->others, marks[2]);
    TAKE(self, graph->weights, marks[2]);
    if ((self->status = ts_comm_agree(self->status)))
        return self->status;
    run_stage(self, TS_NODES_fill_links, band->made);
    ts_range *shares =
        self->is_gathered ? ts_bands_shares(ts_range_between(marks[0], marks[1])) : NULL;
    ts_bands_gather(general, shares, graph->others, sizeof *graph->others);
    ts_bands_gather(general, shares, graph->weights, sizeof *graph->weights);
    ts_bands_gather(general, band->shares, graph->anchors, sizeof *graph->anchors);
    ts_bands_gather(general, band->shares, graph->diagonals, sizeof *graph->diagonals);
    free(shares);
    return TS_OK;
}

static bool is_isotropic(const ts_grid_axis *axes) {
    double middle = axes[1].size > 1 ? axes[1].coupling : 1; /* the last is 1 */
    return fmax(fmax(axes[0].coupling, middle), 1) <= 2 * fmin(fmin(axes[0].coupling, middle), 1);
}

/* Once the grid is one cell, ever weaker bonds count, so that each connected part becomes one
 * node. */
static ts_status add_graph(ts_general *general, int level) {
    const ts_general_plan *plan = &general->plan;
    int planned = (int)ts_min(level + 1, plan->level_count - 1);
    ts_general_level *fine = &general->levels[level], *coarse = fine + 1;
    coarsening self = {general,
                       level,
                       fine,
                       coarse,
                       level + 1 < plan->first_whole,
                       level + 1 == plan->first_whole,
                       .job = {.to = fine->solution,
                               .change = fine->change,
                               .from = fine->spare,
                               .weight = ldexp(LEAST_STRENGTH, planned - level - 1),
                               .grid = ts_laplace_grid(general->laplace)}};
    self.job.is_isotropic = level == 0 && is_isotropic(plan->problem.axes);
    ts_graph *graph = &coarse->graph;
    memcpy(graph->shape, plan->levels[planned].size, sizeof graph->shape);
    ts_range planes = level < plan->first_whole ? ts_general_band(plan, planned, ts_comm_rank())
                                                : (ts_range){0, graph->shape[0]};
    int64_t plane = graph->shape[1] * graph->shape[2];
    graph->origin = self.is_divided ? planes.start : 0;
    self.cells = (ts_range){(planes.start - graph->origin) * plane, planes.count * plane};
    return find_nodes(&self) || take_nodes(&self) ? self.status : find_links(&self);
}

/* Piecewise constant corrections fall short, more so with every level, unless a level is visited
 * twice. That is done wherever the visits cost little beside the finest level. Their weights make
 * a Chebyshev polynomial, which keeps the cycle linear (the AMLI cycle of Axelsson and
 * Vassilevski). */
static void choose_visits(ts_general *self) {
    enum { MOST_VISITS = 64 }; /* more would cost a GPU more in launches than they save */
    const double LOWEST = 0.2; /* of the eigenvalues that it is best for, beside the highest */
    double allowed = (double)(ts_shape_elements(&self->laplace->shape) - self->laplace->insulators);
    for (int level = 1, visits = 1; level < self->coarsest; level++) {
        ts_general_level *own = &self->levels[level];
        allowed *= 0.75;
        own->is_visited_twice = 2 * (double)own->nodes <= allowed && visits < MOST_VISITS;
        visits *= own->is_visited_twice ? 2 : 1;
        allowed /= own->is_visited_twice ? 2 : 1;
    }
    double highest = 1;
    for (int level = self->coarsest - 1; level > 0; level--) {
        ts_general_level *own = &self->levels[level];
        for (int visit = 0; visit < 2; visit++)
            own->visit_weights[visit] =
                2 / (highest * (1 + LOWEST + (visit ? -1 : 1) * (1 - LOWEST) * M_SQRT1_2));
        if (own->is_visited_twice)
            highest = 1 + (1 - LOWEST) * (1 - LOWEST) / ((1 + LOWEST) * (1 + LOWEST) + 4 * LOWEST);
    }
}

ts_status ts_general_build_graphs(ts_general *self) {
    ts_status status = TS_OK;
    int level = self->coarsest = 0;
    while (!status && (level == 0 || self->levels[level].nodes > 0)) {
        if (level + 2 == TS_GENERAL_MOST_LEVELS)
            return ts_fail(TS_FAILED, "the coarse levels of the grid do not shrink");
        status = add_graph(self, level++);
        const ts_general_level *added = &self->levels[level];
        const int64_t *shape = added->graph.shape;
        bool is_small =
            added->nodes <= TS_DENSE_NODES && shape[0] * shape[1] * shape[2] <= TS_DENSE_CELLS;
        if (!self->coarsest && (is_small || added->nodes == 0))
            self->coarsest = level;
    }
    if (status)
        return status;
    self->level_count = level + 1;
    choose_visits(self);
    int64_t nodes = self->levels[self->coarsest].nodes;
    self->inverse =
        ts_general_take(self, self->inverse, nodes * nodes * (int64_t)sizeof(double), &status);
    if (!(status = ts_comm_agree(status)) && nodes > 0)
        ts_general_invert(self);
    json_t *sizes = json_array();
    for (level = 1; level <= self->coarsest; level++)
        json_array_append_new(sizes, json_integer(self->levels[level].nodes));
    json_object_set_new(self->laplace->run->record.plan, "coarse_nodes", sizes);
    return status;
}
