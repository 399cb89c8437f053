#include "linalg/scales.h"

#include <stdlib.h>

#include "runtime/comm.h"
#include "runtime/halt.h"

/* For `auto`: testing the elements takes about as long as this many products of residues. */
enum { PRODUCTS_FOR_TESTS = 2 };

static int64_t plane_size(int64_t m, int64_t n) {
    return m * ts_residue_pitch(n);
}

/* The bytes for each element of a tile: those that the plan has room for, and those of a verdict.
 */
static int64_t reserved_bytes(const ts_scales *self) {
    return (int64_t)self->most_moduli * ts_dtype_parts(self->dtype) + (int64_t)sizeof(uint32_t);
}

static int64_t state_bytes(const ts_scales *self) {
    return ts_ordered_state_size(ts_dtype_parts(self->dtype), self->verdict.ordered.is_wide) *
           (int64_t)sizeof(double);
}

static int64_t needed_bytes(const ts_scales *self) {
    int64_t residues = (int64_t)self->verdict.moduli * ts_dtype_parts(self->dtype);
    return self->verdict.tests_elements
               ? (int64_t)sizeof(uint32_t) + ts_max(residues, state_bytes(self))
               : residues;
}

static int64_t usual_work_bytes(const ts_scales *self, const ts_panels_plan *plan) {
    return self->kernels->work_bytes(plan->tile[TS_SIDE_A], plan->tile[TS_SIDE_B],
                                     ts_min(plan->panel, self->kernels->panel_depth),
                                     TS_USUAL_GROUP);
}

static int64_t sums_bytes(const ts_panels_plan *plan, int64_t for_element) {
    return plane_size(plan->tile[TS_SIDE_A], plan->tile[TS_SIDE_B]) * for_element;
}

static int64_t workspace(const void *context, const ts_panels_plan *plan) {
    const ts_scales *self = context;
    return sums_bytes(plan, reserved_bytes(self)) * (plan->layers > 1 ? 2 : 1) +
           usual_work_bytes(self, plan) + ts_profiles_tile_bytes(plan) +
           2 * (int64_t)sizeof *self->doubts;
}

void ts_scales_reserve(const ts_scales *scales, ts_panels_problem *problem) {
    ts_profiles_reserve(problem);
    problem->workspace = workspace;
    problem->context = scales;
    problem->panel_depth = scales->kernels->panel_depth;
}

/* The plan has room for `most_moduli`. The memory that fewer moduli leave free, and the rest of the
 * budget, go to the kernel's workspace, which makes it faster. */
static ts_status allocate_workspace(ts_scales *self) {
    ts_device *device = self->profiles.engine->device;
    const ts_panels_plan *plan = &self->profiles.product->plan;
    ts_modular_tile *tile = &self->tile;
    tile->moduli = ts_moduli_make(self->verdict.moduli, self->dtype);
    int64_t room = plan->problem.memory - ts_panels_bytes(plan) +
                   sums_bytes(plan, reserved_bytes(self) - needed_bytes(self)) +
                   usual_work_bytes(self, plan);
    tile->work_bytes =
        ts_min(self->kernels->work_bytes(plan->tile[TS_SIDE_A], plan->tile[TS_SIDE_B], plan->panel,
                                         tile->moduli.count * tile->moduli.parts),
               room);
    ts_status status = TS_OK;
    tile->work = ts_device_alloc(device, TS_MEMORY_DEVICE, tile->work_bytes, &status);
    self->sums_bytes = needed_bytes(self);
    self->sums =
        ts_device_alloc(device, TS_MEMORY_DEVICE, sums_bytes(plan, self->sums_bytes), &status);
    tile->doubts = ts_device_alloc(device, TS_MEMORY_DEVICE, sizeof *tile->doubts, &status);
    self->doubts = ts_device_alloc(device, TS_MEMORY_STAGING, sizeof *self->doubts, &status);
    return ts_comm_agree(status);
}

static ts_status require_gain(const ts_scales *self) {
    const ts_guard_verdict *verdict = &self->verdict;
    int tests = verdict->tests_elements * PRODUCTS_FOR_TESTS / ts_dtype_parts(self->dtype);
    if (verdict->expects_doubts || verdict->moduli + tests > self->affordable ||
        needed_bytes(self) > reserved_bytes(self))
        return ts_fail(TS_BAD_INPUT,
                       "the entries of the rows of A or the columns of B are too unequal in "
                       "size for the modular method to be faster");
    return TS_OK;
}

static ts_status prepare(void *context, ts_summa *summa) {
    ts_scales *self = context;
    const ts_panels_problem *problem = &self->profiles.product->plan.problem;
    ts_side_summary summaries[TS_SIDES] = {0};
    ts_profiles_measure(&self->profiles, summa, summaries);
    self->redone = 0;
    ts_status status =
        ts_guard_judge(summaries, problem->k, self->dtype, problem->is_gram, &self->verdict);
    if (!status && self->must_gain)
        status = require_gain(self);
    if (status && !self->refusal)
        self->refusal = ts_sprintf("%s", ts_last_error());
    if (status)
        return self->may_fall_back ? TS_OK : status;
    if (!self->sums)
        return allocate_workspace(self);
    if (self->verdict.moduli != self->tile.moduli.count || needed_bytes(self) != self->sums_bytes)
        return ts_fail(TS_FAILED, "an operand changed between two timed runs");
    return TS_OK;
}

/* The verdict of the whole product stands, and only the profiles are wanted. */
static void narrow(void *context, ts_summa *summa) {
    ts_profiles_measure(&((ts_scales *)context)->profiles, summa, (ts_side_summary[TS_SIDES]){0});
}

static json_t *choices(void *context) {
    const ts_guard_verdict *verdict = &((const ts_scales *)context)->verdict;
    return json_pack("[iiibi]", verdict->moduli, verdict->limit[TS_SIDE_A],
                     verdict->limit[TS_SIDE_B], verdict->tests_elements,
                     verdict->ordered.shift[TS_SIDE_A] - verdict->ordered.is_wide);
}

static void approach_tile(void *context, ts_summa *summa, const int64_t tile[TS_SIDES]) {
    ts_scales *self = context;
    if (!self->refusal)
        ts_profiles_approach(&self->profiles, summa, tile);
}

static ts_range hull(ts_range a, ts_range b) {
    if (a.count == 0 || b.count == 0)
        return a.count ? a : b;
    return ts_range_between(ts_min(a.start, b.start), ts_max(ts_range_end(a), ts_range_end(b)));
}

/* Uploads what the kernels need of a tile's vectors, through the buffers of their statistics. */
static void describe_vectors(ts_scales *self, int side, ts_range vectors) {
    const ts_guard_verdict *verdict = &self->verdict;
    const ts_side_profiles *buffers = &self->profiles.sides[side];
    const ts_vector_profile *profiles = ts_profiles_from(&self->profiles, side, vectors.start);
    int limit = verdict->limit[side];
    ts_vector_bounds *bounds = (ts_vector_bounds *)buffers->staged;
    ts_range *spans = (ts_range *)(bounds + verdict->tests_elements * vectors.count);
    int32_t *exponents =
        (int32_t *)(spans + verdict->has_spans * ts_ceil_div(vectors.count, TS_SPAN_VECTORS));
    for (int64_t v = 0; v < vectors.count; v++) {
        exponents[v] = ts_guard_exponent(limit, profiles[v].level);
        if (verdict->tests_elements)
            bounds[v] = ts_guard_bounds(limit, &profiles[v], self->dtype);
        if (verdict->has_spans)
            spans[v / TS_SPAN_VECTORS] = hull(
                profiles[v].span, v % TS_SPAN_VECTORS ? spans[v / TS_SPAN_VECTORS] : (ts_range){0});
    }
    const ts_device *device = self->profiles.engine->device;
    char *from = (char *)buffers->staged, *to = (char *)buffers->stats;
    ts_device_copy(device, device->compute, to, from, (char *)(exponents + vectors.count) - from);
    self->tile.bits[side] = limit / TS_OCTAVE + 1;
    self->tile.bounds[side] = (const ts_vector_bounds *)to;
    self->tile.spans[side] =
        verdict->has_spans ? (const ts_range *)(to + ((char *)spans - from)) : NULL;
    self->tile.exponents[side] = (const int32_t *)(to + ((char *)exponents - from));
}

static void begin_pass(ts_scales *self, ts_modular_pass number, const ts_accumulator *sum,
                       ts_pass *pass) {
    const ts_device *device = self->profiles.engine->device;
    const ts_modular_tile *tile = &self->tile;
    const int64_t for_element[TS_PASSES] = {(int64_t)tile->moduli.count * tile->moduli.parts,
                                            sizeof(uint32_t), state_bytes(self)};
    int64_t bytes = plane_size(sum->m, sum->n) * for_element[number];
    uint8_t *first = number == TS_PASS_TERMS ? tile->residues : self->sums;
    *pass = (ts_pass){&self->kernels->passes[number], first, tile->residues + bytes - first};
    self->pass = number;
    if (tile->margins)
        device->backend->clear(device->compute, tile->doubts, sizeof *tile->doubts);
    if (number == TS_PASS_ORDERED && bytes > 0)
        device->backend->clear(device->compute, tile->residues, bytes);
}

/* The previous tile has finished, so what describes its vectors may be overwritten. */
static void begin_tile(void *context, const ts_range outer[TS_SIDES], ts_accumulator *sum,
                       ts_pass *pass) {
    ts_scales *self = context;
    const ts_panels_problem *problem = &self->profiles.product->plan.problem;
    const ts_guard_verdict *verdict = &self->verdict;
    ts_modular_tile *tile = &self->tile;
    if (self->refusal)
        return;
    for (int side = 0; sum->m > 0 && side < TS_SIDES; side++)
        describe_vectors(self, side, outer[side]);
    tile->is_gram = problem->is_gram;
    tile->margins = verdict->tests_elements ? (uint32_t *)self->sums : NULL;
    tile->residues =
        self->sums + verdict->tests_elements * plane_size(sum->m, sum->n) * sizeof *tile->margins;
    tile->k = (double)problem->k;
    tile->allowed = verdict->allowed;
    tile->ordered = verdict->ordered;
    sum->state = tile;
    begin_pass(self, TS_PASS_RESIDUES, sum, pass);
}

static bool next_pass(void *context, const ts_accumulator *sum, ts_pass *pass) {
    ts_scales *self = context;
    ts_engine *engine = self->profiles.engine;
    if (self->refusal || !self->verdict.tests_elements || self->pass == TS_PASS_ORDERED)
        return false;
    ts_device_copy(engine->device, engine->device->compute, self->doubts, self->tile.doubts,
                   sizeof *self->doubts);
    ts_engine_await(engine, engine->device->compute, TS_PHASE_COMPUTE);
    ts_transport_finish(engine->transport);
    if (!ts_comm_any(*self->doubts > 0 && !ts_halted()))
        return false;
    if (self->pass == TS_PASS_TERMS)
        self->redone += *self->doubts;
    begin_pass(self, self->pass + 1, sum, pass);
    return true;
}

ts_status ts_scales_attach(ts_scales *scales, ts_engine *engine, ts_panels *product) {
    ts_status status = TS_OK;
    scales->profiles = ts_profiles_open(engine, product, &status);
    scales->method = (ts_panels_method){scales,
                                        scales->may_fall_back,
                                        sums_bytes(&product->plan, reserved_bytes(scales)),
                                        prepare,
                                        narrow,
                                        approach_tile,
                                        begin_tile,
                                        next_pass,
                                        choices};
    product->method = &scales->method;
    return ts_comm_agree(status);
}

void ts_scales_free(ts_scales *scales) {
    ts_profiles_free(&scales->profiles);
    free(scales->refusal);
}
