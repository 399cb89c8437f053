#include "arrays/reduction.h"

#include "arrays/node_stack.h"
#include "patterns/flow.h"
#include "patterns/redistribution.h"
#include "runtime/comm.h"
#include "runtime/halt.h"

/* The device buffers of one tile in flight. */
typedef struct {
    char *elements, *weights;
    ts_event *loaded, *folded;
} stage;

typedef struct {
    ts_engine *engine;
    const ts_reduction *reduction;
    ts_reduction_plan plan;
    ts_fold_spec spec;
    ts_range share;
    ts_tiling bands;
    stage stages[2];
    int64_t tiles_done;
    void *workspace, *result;
    ts_fold_findings *findings; /* the host's copy of the spec's */
    ts_event *spare;

    /* The band in hand. */
    int64_t band_index;
    ts_box band;
    ts_node_stack stack;
} folder;

static ts_skip skip_of(const ts_reduction *reduction) {
    return reduction->source ? reduction->source->skip : TS_SKIP_NOTHING;
}

static ts_reduction_plan make_plan(const ts_engine *engine, const ts_reduction *reduction) {
    const ts_source *source = reduction->source;
    int64_t size = ts_dtype_size(reduction->dtype);
    ts_budget budget = engine->device->budget;
    if (source && source->merged && source->shape.axes > 1) /* for the loader's transit */
        budget.device -= 2 * budget.slab;
    return ts_reduction_plan_make(&(ts_reduction_problem){
        .shape = reduction->shape,
        .block = source ? source->block : ts_shape_ones(reduction->shape.axes),
        .axis = reduction->axis,
        .element_size = source ? size : 0,
        .weight_size = reduction->weights ? size : 0,
        .node_size = ts_fold_node_size(reduction->op, skip_of(reduction), reduction->dtype),
        .result_size = ts_dtype_size(reduction->result_dtype),
        .ranks = ts_comm_size(),
        .budget = budget,
        .prefer_resident = engine->prefers_resident && source,
        .most_outputs = reduction->most_outputs});
}

static bool has_result(const folder *self) {
    return !self->plan.splits_axis || ts_comm_rank() == 0;
}

/* All the terms that this rank folds. */
static ts_box terms_of_rank(const folder *self) {
    return ts_box_with_axis(&self->bands.box, self->reduction->axis, self->share);
}

static ts_status name_boxes(const folder *self) {
    const ts_reduction *reduction = self->reduction;
    ts_box terms = terms_of_rank(self), outputs = self->bands.box;
    outputs.range[0].count *= has_result(self);
    ts_status status = ts_claim_result(self->engine, &outputs);
    if (!status && reduction->source)
        status = ts_fetch_operand(self->engine, reduction->source, &terms);
    if (!status && reduction->weights)
        status = ts_fetch_operand(self->engine, reduction->weights, &(ts_box){1, {self->share}});
    return status;
}

/* Whether the one stage of a resident plan holds the terms in row-major order; see stage_for. */
static bool stage_is_dense(const folder *self) {
    bool is_one_node = !self->plan.splits_axis && self->plan.longest_node >= self->spec.length;
    return self->plan.resident && (self->reduction->axis == 0 || is_one_node);
}

static ts_status allocate(folder *self) {
    ts_engine *engine = self->engine;
    ts_device *device = engine->device;
    const ts_reduction *reduction = self->reduction;
    ts_reduction_buffers bytes = ts_reduction_plan_buffers(&self->plan);
    ts_box terms = terms_of_rank(self);
    ts_status status = TS_OK;
    for (int s = 0; s < bytes.tiles; s++) {
        stage *buffers = &self->stages[s];
        buffers->elements = ts_loader_buffer(&engine->loader, reduction->source,
                                             stage_is_dense(self) ? &terms : NULL, reduction->dtype,
                                             bytes.tile, &status);
        buffers->weights = ts_device_alloc(device, TS_MEMORY_DEVICE, bytes.weights, &status);
        buffers->loaded = ts_device_event(device);
        buffers->folded = ts_device_event(device);
    }
    ts_node_stack_open(&self->stack, self->engine, &self->plan, &self->spec, &status);
    self->workspace = ts_device_alloc(device, TS_MEMORY_DEVICE, bytes.workspace, &status);
    self->result = ts_device_alloc(device, TS_MEMORY_DEVICE, bytes.result, &status);
    self->spec.findings =
        ts_device_alloc(device, TS_MEMORY_DEVICE, sizeof *self->findings, &status);
    self->findings = ts_device_alloc(device, TS_MEMORY_STAGING, sizeof *self->findings, &status);
    self->spare = ts_device_event(device);
    return ts_comm_agree(status);
}

static bool has_findings(const folder *self) {
    return self->spec.skip || !ts_dtype_is_float(self->spec.dtype);
}

static void clear_findings(const folder *self) {
    const ts_device *device = self->engine->device;
    if (has_findings(self))
        device->backend->clear(device->compute, self->spec.findings, sizeof *self->findings);
}

/* In a resident plan the nodes' tiles follow each other in the one stage. */
static stage stage_for(const folder *self, ts_range node) {
    if (!self->plan.resident)
        return self->stages[self->tiles_done % 2];
    stage buffers = self->stages[0];
    int64_t skipped = node.start - self->share.start;
    buffers.elements += skipped * ts_box_elements(&self->band) * self->plan.problem.element_size;
    buffers.weights += skipped * self->plan.problem.weight_size;
    return buffers;
}

static void load_tile(folder *self, ts_range node) {
    ts_engine *engine = self->engine;
    const ts_reduction *reduction = self->reduction;
    stage buffers = stage_for(self, node);
    ts_box box = ts_reduction_box(&self->plan, &self->band, node);
    ts_box along = {1, {box.range[reduction->axis]}};
    ts_transport_await(engine->transport, buffers.folded);
    if (reduction->source)
        ts_loader_fill(&engine->loader, reduction->source, &box, reduction->dtype,
                       buffers.elements);
    if (reduction->weights)
        ts_loader_fill(&engine->loader, reduction->weights, &along, reduction->dtype,
                       buffers.weights);
    ts_engine_order(engine, engine->device->upload, engine->device->compute, buffers.loaded);
}

static void fold_tile(folder *self, ts_range node) {
    const ts_device *device = self->engine->device;
    stage buffers = stage_for(self, node);
    ts_box box = ts_reduction_box(&self->plan, &self->band, node);
    bool is_root = !self->plan.splits_axis && node.count >= self->spec.length;
    ts_fold fold = {.outer = 1,
                    .length = box.range[self->reduction->axis].count,
                    .inner = 1,
                    .first = node.start,
                    .from = buffers.elements,
                    .weights = buffers.weights,
                    .to = is_root ? self->result : ts_node_stack_top(&self->stack),
                    .finishes = is_root,
                    .workspace = self->workspace};
    for (int axis = 0; axis < self->band.axes; axis++)
        *(axis < self->reduction->axis ? &fold.outer : &fold.inner) *= self->band.range[axis].count;
    ts_fold_run(device->backend, device->compute, &self->spec, &fold);
    if (!self->plan.resident) {
        device->backend->event_record(buffers.folded, device->compute);
        self->tiles_done++;
    }
    if (!is_root)
        ts_node_stack_push(&self->stack, node);
}

/* Calls `visit` for each node of the rank's share. An empty axis still has its root. */
static void visit_nodes(folder *self, void (*visit)(folder *, ts_range)) {
    int64_t end = self->spec.length ? ts_range_end(self->share) : 1;
    for (int64_t start = self->share.start; start < end && !ts_halted();) {
        ts_range node = ts_reduction_node(&self->plan, self->share, start, self->plan.longest_node);
        visit(self, node);
        start += node.count;
    }
}

/* Collective where the ranks merge their nodes, as a rank that has halted lacks some. */
static bool has_halted(const folder *self) {
    return self->plan.splits_axis ? ts_halt_agree() != TS_OK : ts_halted();
}

/* Leaves the band's results on the device, once `visit` has folded every node. */
static void reduce_band(folder *self, void (*visit)(folder *, ts_range)) {
    ts_node_stack_reset(&self->stack, ts_box_elements(&self->band));
    visit_nodes(self, visit);
    if (has_halted(self))
        return;
    if (self->plan.splits_axis)
        ts_node_stack_merge(&self->stack);
    if (has_result(self) && self->stack.depth > 0) /* else one tile was the root */
        ts_node_stack_finish(&self->stack, self->result);
}

static void store_band(folder *self) {
    ts_engine *engine = self->engine;
    const ts_reduction *reduction = self->reduction;
    const ts_device *device = engine->device;
    if (reduction->check_band && ts_trials_is_last(&engine->trials)) {
        ts_drain_flush(&engine->drain); /* the observer must be done with the band before */
        ts_phase before = ts_clock_enter(TS_PHASE_CHECK);
        reduction->check_band(reduction->observer.context, &self->band, self->share,
                              self->plan.splits_axis);
        ts_clock_enter(before);
    }
    if (!has_result(self))
        return;
    ts_engine_order(engine, device->compute, device->download, self->spare);
    ts_drain_put(&engine->drain, &self->band, self->result);
    ts_engine_order(engine, device->download, device->compute, self->spare);
}

/* A resident share is one band, or none. */
static void load_share(void *context) {
    folder *self = context;
    if (self->bands.count == 0)
        return;
    self->band = ts_tiling_tile(&self->bands, 0);
    visit_nodes(self, load_tile);
}

static ts_status compute_share(void *context) {
    folder *self = context;
    clear_findings(self);
    if (self->bands.count > 0)
        reduce_band(self, fold_tile);
    return TS_OK;
}

static void store_share(void *context) {
    folder *self = context;
    if (self->bands.count > 0)
        store_band(self);
}

static void stream_tile(folder *self, ts_range node) {
    load_tile(self, node);
    fold_tile(self, node);
    double within = (double)(node.start - self->share.start) / (double)ts_max(self->share.count, 1);
    ts_trials_progress(&self->engine->trials,
                       ((double)self->band_index + within) / (double)self->bands.count);
}

static ts_status stream_share(void *context) {
    folder *self = context;
    ts_engine *engine = self->engine;
    clear_findings(self);
    for (self->band_index = 0; self->band_index < self->bands.count; self->band_index++) {
        self->band = ts_tiling_tile(&self->bands, self->band_index);
        reduce_band(self, stream_tile);
        if (has_halted(self))
            break;
        store_band(self);
    }
    ts_engine_await(engine, engine->device->compute, TS_PHASE_COMPUTE);
    ts_drain_flush(&engine->drain);
    return TS_OK;
}

/* Collective. Those of the last trial, on all ranks together. */
static ts_fold_findings gather_findings(const folder *self) {
    const ts_device *device = self->engine->device;
    if (!has_findings(self))
        return (ts_fold_findings){0};
    ts_device_copy(device, device->compute, self->findings, self->spec.findings,
                   sizeof *self->findings);
    ts_engine_await(self->engine, device->compute, TS_PHASE_COMPUTE);
    return (ts_fold_findings){ts_comm_total(self->findings->skipped),
                              ts_comm_any(self->findings->overflowed)};
}

static json_t *describe(const ts_reduction_plan *plan) {
    const ts_reduction_problem *problem = &plan->problem;
    return json_pack("{s:o, s:o, s:i, s:I, s:I}", "shape", ts_json_shape(&problem->shape), "block",
                     ts_json_shape(&problem->block), "axis", problem->axis, "leaf",
                     (json_int_t)plan->leaf, "node_bytes", (json_int_t)problem->node_size);
}

ts_status ts_reduction_run(ts_engine *engine, const ts_reduction *reduction) {
    int rank = ts_comm_rank();
    folder self = {.engine = engine, .reduction = reduction, .plan = make_plan(engine, reduction)};
    self.spec = (ts_fold_spec){.op = reduction->op,
                               .skip = skip_of(reduction),
                               .dtype = reduction->dtype,
                               .result_dtype = reduction->result_dtype,
                               .length = reduction->shape.size[reduction->axis],
                               .ddof = reduction->ddof,
                               .leaf = self.plan.leaf};
    self.share = ts_reduction_share(&self.plan, rank, rank + 1);
    self.bands = ts_reduction_bands(&self.plan, rank);
    ts_status status = name_boxes(&self);
    if (!status)
        status = allocate(&self);
    if (status)
        return status;

    ts_record *record = engine->trials.record;
    record->plan = describe(&self.plan);
    status = ts_flow_run(engine, &(ts_flow){&self, self.plan.resident, reduction->observer,
                                            load_share, compute_share, store_share, stream_share});
    if (!reduction->source) { /* its terms are neither read nor integers */
        record->streamed = false;
        return status;
    }

    ts_fold_findings findings = gather_findings(&self);
    reduction->source->skipped = findings.skipped;
    if (findings.overflowed)
        return ts_fail(TS_BAD_INPUT,
                       "the sum of %s overflows i64; give --dtype f64 for a rounded sum",
                       reduction->source->text);
    return status;
}
