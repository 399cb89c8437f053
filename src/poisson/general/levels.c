/* The general solver: its plan, and its grids in device memory. */
#include "poisson/general/levels.h"

#include <float.h>
#include <stdlib.h>

#include "core/text.h"
#include "runtime/comm.h"

enum { LEAST_CPU_CELLS = 1 << 12, LEAST_GPU_CELLS = 1 << 18 };

/* What the graphs take for each point where all conduct, and k is smooth over a few points. */
enum { USUAL_GRAPH_BYTES = 24 };

static ts_status make_plan(ts_poisson *laplace) {
    ts_run *run = laplace->run;
    ts_general *self = laplace->general = ts_calloc(1, sizeof *self);
    bool is_host = run->engine.device->backend->is_host;
    int64_t memory = ts_laplace_memory(laplace);
    ts_general_problem problem = {
        .ranks = ts_comm_size(),
        .has_materials = laplace->coefficient || laplace->mask,
        .has_labels = laplace->mask,
        .has_load = laplace->source ||
                    (ts_laplace_has_inflow(laplace) && !ts_laplace_has_fixed_wall(laplace)),
        .has_checkpoint = run->checkpoint.path,
        .has_levels = laplace->stopping.method != TS_BY_SWEEPS,
        .check_planes = is_host && run->options.check ? TS_CHECK_PLANES : 0,
        .least_cells = ts_min(is_host ? LEAST_CPU_CELLS : LEAST_GPU_CELLS, memory / 2000)};
    ts_laplace_axes(laplace, problem.axes);
    *self = (ts_general){laplace, &run->engine, .plan = ts_general_plan_make(&problem)};
    self->work_size = self->plan.has_graphs ? sizeof(double) : sizeof(float);
    laplace->most_sweeps = 1;
    run->record.plan =
        json_pack("{s:I, s:s}", "granule", (json_int_t)self->plan.granule, "dtype", "f64");
    if (ts_general_bytes(&self->plan, 0) > memory)
        return ts_laplace_refuse_size(laplace, ts_general_bytes(&self->plan, USUAL_GRAPH_BYTES),
                                      ts_general_ranks_needed(&problem, USUAL_GRAPH_BYTES, memory));
    int64_t plane = problem.axes[1].size * ts_round_up(problem.axes[2].size, TS_PACKET);
    if (self->plan.has_graphs && (ts_general_band(&self->plan, 0, 0).count + 2) * plane > INT32_MAX)
        return ts_fail(
            TS_BAD_INPUT,
            "with materials a rank holds at most 2^31 points of a grid; run it on more ranks");
    self->taken = problem.check_planes * plane * (int64_t)sizeof(double);
    return TS_OK;
}

void *ts_general_take(ts_general *self, void *buffer, int64_t bytes, ts_status *status) {
    if (buffer || *status)
        return buffer;
    ts_device *device = self->engine->device;
    bytes = ts_max(bytes, sizeof(double)); /* so even an empty vector has an element 0 */
    self->taken += bytes;
    if (self->taken > ts_laplace_memory(self->laplace))
        *status =
            ts_fail(TS_BAD_INPUT,
                    "with the coarse levels that its materials need, a grid of %s does not fit "
                    "in %s on each of %d rank%s; run it on more ranks%s",
                    ts_text_shape(&self->laplace->shape).text,
                    ts_text_bytes(ts_laplace_memory(self->laplace)).text, ts_comm_size(),
                    ts_text_plural(ts_comm_size()),
                    ts_current()->options.memory ? ", or give a larger --memory" : "");
    buffer = ts_device_alloc(device, TS_MEMORY_DEVICE, bytes, status);
    if (buffer)
        device->backend->clear(device->compute, buffer, bytes);
    return buffer;
}

static ts_range stored_indices(const ts_general_level *level, int axis) {
    const ts_lattice *lattice = &level->lattice;
    return axis ? (ts_range){0, axis == 1 ? lattice->rows : lattice->pitch}
                : (ts_range){level->origin, lattice->planes};
}

static void upload_tables(ts_general *self, int index) {
    const ts_device *device = self->engine->device;
    const ts_general_level *level = &self->levels[index];
    ts_grid_axis axes[TS_GRID_AXES];
    ts_laplace_axes(self->laplace, axes);
    for (int axis = 0; axis < TS_GRID_AXES; axis++) {
        ts_range indices = stored_indices(level, axis);
        int64_t count = TS_TABLE_COLUMNS * indices.count;
        double *table = ts_calloc(count + 1, sizeof *table);
        float *singles = ts_calloc(count + 1, sizeof *singles);
        ts_general_table(&axes[axis], self->plan.levels[index].halvings[axis], indices, table);
        for (int64_t i = 0; i < TS_TABLE_INFLOW * indices.count; i++)
            singles[i] = (float)table[i];
        ts_device_copy(device, device->compute, (void *)level->lattice.tables[axis], table,
                       count * (int64_t)sizeof *table);
        ts_device_copy(device, device->compute, (void *)level->lattice.single_tables[axis], singles,
                       count * (int64_t)sizeof *singles);
        device->backend->queue_finish(device->compute);
        free(table);
        free(singles);
    }
}

/* Returns the elements of each of its vectors. */
static int64_t open_grid(ts_general *self, int index, ts_status *status) {
    const ts_general_plan *plan = &self->plan;
    const int64_t *size = plan->levels[index].size;
    ts_general_level *level = &self->levels[index];
    bool is_divided = index < plan->first_whole,
         is_gathered = index > 0 && index == plan->first_whole;
    ts_range planes =
        is_divided ? ts_general_band(plan, index, ts_comm_rank()) : (ts_range){0, size[0]};
    int ghosts[] = {is_divided && self->neighbours[0] >= 0, is_divided && self->neighbours[1] >= 0};
    level->origin = planes.start - ghosts[0];
    level->lattice = (ts_lattice){planes.count + ghosts[0] + ghosts[1], size[1], size[2],
                                  .pitch = ts_round_up(size[2], TS_PACKET)};
    int64_t plane = size[1] * level->lattice.pitch, elements = level->lattice.planes * plane;
    ts_range own = {ghosts[0] * plane, planes.count * plane};
    level->band = (ts_band){own,
                            {{own.start, ghosts[0] * plane},
                             {ts_range_end(own) - ghosts[1] * plane, ghosts[1] * plane}},
                            {{0, own.start}, {ts_range_end(own), ghosts[1] * plane}},
                            .made = own};
    if (is_gathered) {
        ts_range made = ts_general_band(plan, index, ts_comm_rank());
        level->band.made = (ts_range){made.start * plane, made.count * plane};
        level->band.shares = ts_bands_shares(level->band.made);
    }
    for (int axis = 0; axis < TS_GRID_AXES; axis++) {
        int64_t entries = TS_TABLE_COLUMNS * stored_indices(level, axis).count;
        level->lattice.tables[axis] =
            ts_general_take(self, NULL, entries * (int64_t)sizeof(double), status);
        level->lattice.single_tables[axis] =
            ts_general_take(self, NULL, entries * (int64_t)sizeof(float), status);
    }
    void **vectors[] = {&level->change, &level->solution, &level->spare, &level->earlier};
    for (int v = 0; plan->problem.has_levels && v < (index ? 3 : 4); v++)
        *vectors[v] = ts_general_take(self, NULL, elements * self->work_size, status);
    return elements;
}

static void open_patches(ts_general *self, int64_t elements, ts_status *status) {
    ts_poisson *laplace = self->laplace;
    const ts_general_problem *problem = &self->plan.problem;
    ts_general_level *finest = self->levels;
    ts_laplace_patches *patches = laplace->finest = &self->patches;
    ts_box stored = patches->own = ts_box_whole(&laplace->shape);
    patches->own.range[0] = ts_general_band(&self->plan, 0, ts_comm_rank());
    stored.range[0] = stored_indices(finest, 0);
    stored.range[stored.axes - 1] = stored_indices(finest, 2);
    int64_t bytes = elements * (int64_t)sizeof(double);
    ts_view *views[] = {&patches->cells, &patches->spare, &patches->source};
    for (int v = 0; v < 2 + problem->has_load; v++)
        *views[v] = ts_view_dense(ts_general_take(self, NULL, bytes, status), TS_F64, &stored);
    if (problem->has_labels)
        laplace->labels = ts_general_take(self, NULL, elements * (int64_t)sizeof(uint16_t), status);
    if (problem->has_levels && problem->has_checkpoint)
        self->state = ts_general_take(self, NULL, 2 * bytes, status);
    if (!self->plan.has_graphs)
        return;
    finest->lattice.conductivity = laplace->conductivity =
        ts_general_take(self, NULL, bytes, status);
    finest->graph = (ts_graph){.own = finest->band.own,
                               .parent = ts_general_take(self, NULL, bytes / 2, status),
                               .sibling = ts_general_take(self, NULL, bytes / 2, status)};
    memcpy(finest->graph.shape, self->plan.levels[0].size, sizeof finest->graph.shape);
}

static int grid_count(const ts_general *self) {
    return self->plan.has_graphs ? 1 : self->plan.level_count;
}

static ts_status open_levels(ts_poisson *laplace) {
    ts_general *self = laplace->general;
    ts_status status = TS_OK;
    for (int side = 0; side < 2; side++)
        self->neighbours[side] = ts_general_neighbour(&self->plan, ts_comm_rank(), side);
    open_patches(self, open_grid(self, 0, &status), &status);
    for (int index = 1; index < grid_count(self); index++)
        open_grid(self, index, &status);
    self->coarsest = grid_count(self) - 1;
    const ts_lattice *lattice = &self->levels->lattice;
    for (int s = 0; s < TS_LENGTH(self->sums); s++)
        self->sums[s] = ts_general_take(
            self, NULL, lattice->planes * ts_lattice_groups(lattice) * (int64_t)sizeof(double),
            &status);
    self->staged_sums = ts_device_alloc(self->engine->device, TS_MEMORY_STAGING,
                                        laplace->shape.size[0] * (int64_t)sizeof(double), &status);
    ts_bands_open(self, &status);
    return ts_comm_agree(status);
}

static void close_levels(ts_poisson *laplace) {
    ts_general *self = laplace->general;
    for (int index = 0; index < TS_GENERAL_MOST_LEVELS; index++)
        free(self->levels[index].band.shares);
    ts_links_free(&self->links);
    free(self);
}

static void exchange(ts_poisson *laplace, const ts_view *patch) {
    ts_bands_exchange(laplace->general, &laplace->general->levels->band, patch->data,
                      sizeof(double));
}

/* The tables have the walls' inflow, whose unit depends on the coefficient. */
static void examine(ts_poisson *laplace) {
    ts_general *self = laplace->general;
    for (int index = 0; index < grid_count(self); index++)
        upload_tables(self, index);
    ts_laplace_find_fluxes(laplace, ts_real_from_bits(laplace->first_grid.largest));
    ts_laplace_flux fixed = ts_laplace_fixed_range(laplace);
    self->floats = !ts_laplace_has_fixed_wall(laplace) && laplace->fluxes.label_count == 0;
    bool is_between = fixed.lowest <= fixed.highest && ts_laplace_largest_load(laplace) == 0;
    laplace->progress.spread = is_between ? fixed.highest - fixed.lowest : INFINITY;
    /* In three axes, a survey's sides are only some of the walls. */
    laplace->first_grid.side_largest = ts_magnitude_of(fmax(fmax(fixed.highest, -fixed.lowest), 0));
}

static void sweep(ts_poisson *laplace, int sweeps, bool measures) {
    (void)sweeps;
    (void)measures; /* it costs nothing */
    ts_general *self = laplace->general;
    ts_general_stencil(self, 0,
                       (ts_stencil_job){TS_STENCIL_JACOBI, .from = self->patches.cells.data,
                                        .to = self->patches.spare.data,
                                        .load = self->patches.source.data,
                                        .measure = ts_engine_clear_scalars(self->engine)});
}

/* Its residual has ceased to fall, so it is stalled if that is a few rounding errors. */
static bool has_stalled(ts_poisson *laplace) {
    double largest = ts_real_from_bits(ts_laplace_survey(laplace, &laplace->finest->cells).largest);
    return ts_laplace_residual(&laplace->progress) <= 8 * DBL_EPSILON * fmax(largest, DBL_MIN);
}

static void conclude(ts_poisson *laplace) {
    if (laplace->general->floats)
        ts_general_centre(laplace->general, laplace->progress.scale);
}

const ts_laplace_solver ts_general_solver = {.plan = make_plan,
                                             .open = open_levels,
                                             .close = close_levels,
                                             .exchange = exchange,
                                             .examine = examine,
                                             .state = ts_general_state,
                                             .begin = ts_general_begin,
                                             .sweep = sweep,
                                             .has_stalled = has_stalled,
                                             .cycle = ts_general_iterate,
                                             .conclude = conclude,
                                             .check = ts_general_check};
