/* The ranks cut one axis. Each keeps the classes of all the rows that its later kernels read, and
 * of one more at either end. It floods those by itself, and learns from the ranks that own its
 * first and last row which pixels there are edges. That is repeated until no rank learns anything.
 */
#include "image/edges.h"

#include <stdlib.h>

#include "image/classes.h"
#include "patterns/partition.h"
#include "runtime/comm.h"
#include "runtime/halt.h"

enum { BEFORE, AFTER, PASSES };

typedef struct {
    ts_engine *engine;
    ts_image_filter filters[PASSES];
    ts_chain chains[PASSES];
    ts_tiles tiles[PASSES];
    ts_flow flows[PASSES];
    ts_box boxes[PASSES];
    int cut_axis;
    ts_classes classes;
} finder;

static void split_filter(finder *self, const ts_image_filter *filter) {
    ts_image_filter *before = &self->filters[BEFORE], *after = &self->filters[AFTER];
    *before = *after = *filter;
    before->kernel_count = ts_filter_canny(filter) + 1;
    before->dtype = after->image_dtype = TS_U8;
    before->takes_magnitude = after->makes_gray = after->has_alpha = false;
    after->reads_classes = true;
    after->kernels += before->kernel_count;
    after->kernel_count -= before->kernel_count;
    if (filter->axes.channel >= 0)
        after->shape.size[filter->axes.channel] = ts_filter_colours(filter);
}

/* An axis before y needs no messages. */
static int choose_cut(const finder *self) {
    const ts_tiles_problem *problem = &self->tiles[BEFORE].problem;
    int axis = 0;
    while (axis < problem->axes.filtered[TS_Y] &&
           (ts_tiles_keep_whole(problem, axis) || problem->image.size[axis] < ts_comm_size()))
        axis++;
    return axis;
}

static ts_box block_of(const finder *self, int rank) {
    ts_box block = ts_box_whole(&self->filters[AFTER].shape);
    block.range[self->cut_axis] =
        ts_partition(block.range[self->cut_axis], 1, ts_comm_size(), rank);
    return block;
}

static ts_box classes_of(const finder *self, int rank) {
    const ts_tiles_problem *problem = &self->tiles[AFTER].problem;
    ts_box block = block_of(self, rank), window = ts_tiles_window(problem, &block, 0);
    ts_box box = ts_tiles_unwrap(problem, &window);
    int rows = problem->axes.filtered[TS_Y];
    if (ts_box_elements(&block) > 0)
        box.range[rows] = ts_range_grow(box.range[rows], 1, problem->image.size[rows]);
    return box;
}

/* ---- Following edges */

/* Makes edges of the pixels of a row that are edges in `theirs`. Returns whether any was none. */
static bool learn_row(finder *self, const ts_box *row, const uint8_t *theirs, uint8_t *own) {
    bool has_learnt = false;
    ts_classes_move_host(&self->classes, own, row, false);
    for (int64_t i = 0, count = ts_box_elements(row); i < count; i++) {
        has_learnt |= theirs[i] == TS_EDGE && own[i] != TS_EDGE;
        own[i] = theirs[i] == TS_EDGE ? TS_EDGE : own[i];
    }
    if (has_learnt)
        ts_classes_move_host(&self->classes, own, row, true);
    return has_learnt;
}

static bool exchange_rows(finder *self) {
    const ts_shape *shape = &self->filters[AFTER].shape;
    int axis = self->cut_axis;
    int64_t bytes = ts_shape_elements(shape) / shape->size[axis];
    uint8_t *theirs = ts_calloc(2, bytes);
    bool has_learnt = false;
    ts_phase before = ts_clock_enter(TS_PHASE_EXCHANGE);
    for (int rank = 0; rank < ts_comm_size(); rank++) {
        ts_box row = classes_of(self, rank);
        ts_range rows = row.range[axis];
        for (int end = 0; end < 2 && rows.count > 0; end++) {
            int64_t y = end ? ts_range_end(rows) - 1 : rows.start;
            if (y == 0 || y == shape->size[axis] - 1) /* these have no edges */
                continue;
            int owner = ts_partition_owner((ts_range){0, shape->size[axis]}, 1, ts_comm_size(), y);
            row.range[axis] = (ts_range){y, 1};
            if (owner == ts_comm_rank())
                ts_classes_move_host(&self->classes, theirs, &row, false);
            ts_comm_broadcast_from(owner, theirs, (int)bytes);
            if (rank == ts_comm_rank())
                has_learnt |= learn_row(self, &row, theirs, theirs + bytes);
        }
    }
    free(theirs);
    has_learnt = ts_comm_any(has_learnt && !ts_halted());
    ts_clock_enter(before);
    return has_learnt;
}

static void follow_edges(finder *self) {
    bool shares_rows = ts_comm_size() > 1 && self->cut_axis == self->filters->axes.filtered[TS_Y];
    do
        ts_classes_flood(&self->classes);
    while (shares_rows && exchange_rows(self));
}

/* ---- The passes */

static void classify_tile(void *context, const ts_device *device, const ts_tile_work *work) {
    finder *self = context;
    ts_chain_run(&self->chains[BEFORE], device, work);
    ts_box box = work->box;
    int channel = self->filters->axes.channel;
    if (work->problem->joins_channels)
        box.range[channel] = work->output.box.range[channel];
    ts_classes_move(&self->classes, &work->output, &box, true);
}

static void filter_tile(void *context, const ts_device *device, const ts_tile_work *work) {
    finder *self = context;
    const ts_tiles_problem *problem = work->problem;
    ts_box window = ts_tiles_window(problem, &work->box, 0), image = ts_box_whole(&problem->image);
    int64_t offset[TS_MAX_AXES];
    for (int64_t copy = 0;
         ts_halo_copy(&window, problem->wraps ? &problem->image : NULL, copy, offset); copy++) {
        ts_view input = work->input;
        ts_box part = ts_halo_shift(&window, offset, -1);
        input.box = ts_halo_shift(&input.box, offset, -1);
        part = ts_box_intersect(&part, &image);
        ts_classes_move(&self->classes, &input, &part, false);
    }
    ts_chain_run(&self->chains[AFTER], device, work);
}

static void load(void *context) {
    const finder *self = context;
    for (int pass = 0; pass < PASSES; pass++)
        self->flows[pass].load(self->flows[pass].context);
}

static ts_status run_passes(void *context) {
    finder *self = context;
    const ts_flow *before = &self->flows[BEFORE], *after = &self->flows[AFTER];
    ts_status status = (before->resident ? before->compute : before->stream)(before->context);
    follow_edges(self);
    return status ? status : (after->resident ? after->compute : after->stream)(after->context);
}

static void store(void *context) {
    const finder *self = context;
    self->flows[AFTER].store(self->flows[AFTER].context);
}

static ts_status prepare(finder *self, const ts_image_filter *filter, const ts_tiles *given,
                         const char *output) {
    ts_device *device = self->engine->device;
    ts_tiles *before = &self->tiles[BEFORE], *after = &self->tiles[AFTER];
    split_filter(self, filter);
    ts_status status = TS_OK;
    for (int pass = 0; !status && pass < PASSES; pass++)
        status =
            ts_chain_open(&self->chains[pass], &self->filters[pass], device, &self->tiles[pass]);
    if (status)
        return status;
    self->cut_axis = choose_cut(self);
    self->boxes[AFTER] = block_of(self, ts_comm_rank());
    self->boxes[BEFORE] = classes_of(self, ts_comm_rank());
    status =
        ts_classes_open(&self->classes, self->engine, &filter->axes, &self->boxes[BEFORE], output);
    if (before->problem.joins_channels)
        self->boxes[BEFORE].range[filter->axes.channel].count = ts_filter_image_channels(filter);
    before->checked = given->checked;
    before->source = given->source;
    before->keeps_output = true;
    before->kernel = classify_tile;
    after->check = given->check;
    after->resumption = given->resumption;
    after->drops_channels = ts_filter_drops_channels(filter);
    after->kernel = filter_tile;
    for (int pass = 0; pass < PASSES; pass++) {
        self->tiles[pass].own = &self->boxes[pass];
        self->tiles[pass].context = self;
        self->tiles[pass].problem.budget = device->budget;
    }
    /* The second pass needs little, unless it has kernels. */
    after->problem.budget.device /= after->problem.kernel_count ? 2 : 4;
    before->problem.budget.device -= after->problem.budget.device;
    return status;
}

ts_status ts_edges_run(ts_run *run, const ts_image_filter *filter, const ts_tiles *given,
                       int64_t *count) {
    finder *self = ts_calloc(1, sizeof *self);
    ts_engine *engine = self->engine = &run->engine;
    ts_status status = ts_comm_agree(prepare(self, filter, given, run->target.name));
    if (!status) {
        bool resident = ts_tiles_should_reside(engine, &self->tiles[BEFORE]) &&
                        ts_tiles_should_reside(engine, &self->tiles[AFTER]);
        ts_tiler *tilers[PASSES];
        for (int pass = 0; pass < PASSES; pass++) {
            tilers[pass] = ts_tiler_open(engine, &self->tiles[pass], resident, &status);
            self->flows[pass] = ts_tiler_flow(tilers[pass]);
        }
        if (!status)
            status = ts_flow_run(engine, &(ts_flow){self, resident, given->check, load, run_passes,
                                                    store, run_passes});
        *count = status ? 0 : ts_tiles_read_count(engine);
        for (int pass = 0; pass < PASSES; pass++)
            ts_tiler_close(tilers[pass]);
    }
    ts_classes_close(&self->classes);
    for (int pass = 0; pass < PASSES; pass++)
        ts_chain_close(&self->chains[pass]);
    free(self);
    return status;
}
