#include "linalg/resumption.h"

#include <stdlib.h>

#include "core/tiling.h"
#include "runtime/comm.h"
#include "runtime/halt.h"

/* The number of the addend's digest. Those of the factors are their sides. */
enum { ADDEND = TS_SIDES };

static json_t *identity_of(const ts_panels *product) {
    const ts_panels_problem *problem = &product->plan.problem;
    const ts_panels_factor *a = &product->factors[TS_SIDE_A], *b = &product->factors[TS_SIDE_B];
    return json_pack("{s:I, s:I, s:I, s:s, s:b, s:b, s:b, s:b, s:s, s:s, s:s, s:b}", "m",
                     (json_int_t)problem->extent[TS_SIDE_A], "k", (json_int_t)problem->k, "n",
                     (json_int_t)problem->extent[TS_SIDE_B], "--dtype",
                     ts_dtype_name(product->dtype), "--transpose-a", a->k_first, "--transpose-b",
                     !b->k_first, "--conjugate-a", a->is_conjugated, "--conjugate-b",
                     b->is_conjugated, "--alpha", ts_text_complex(product->alpha).text, "--beta",
                     ts_text_complex(product->beta).text, "--method",
                     product->method ? "modular" : "blas", "whether A and B are one operand",
                     problem->is_gram);
}

typedef struct {
    ts_shape shape;
    ts_dtype dtype;
    uint64_t digest;
} host_digest;

static void digest_slab(void *context, const ts_box *box, const void *elements) {
    host_digest *sum = context;
    ts_view slab = ts_view_dense(elements, sum->dtype, box);
    ts_cpu_backend.survey->digest(NULL, &sum->shape, &slab, &sum->digest);
}

/* Takes the digest of some boxes of an operand, which the ranks share out. Reads through a buffer
 * of the drain, which is idle. */
static ts_status verify_operand(const ts_resumption *self, int number, ts_source *source,
                                const ts_box *boxes, int64_t count, bool conjugates) {
    ts_engine *engine = self->journal->engine;
    host_digest sum = {source->shape, self->product->dtype, 0};
    void *buffer = engine->drain.slots->staging;
    int64_t most = ts_loader_slab_elements(&engine->loader, source, sum.dtype), turn = 0;
    for (int64_t b = 0; b < count; b++) {
        ts_tiling slabs = ts_tiling_make(&boxes[b], &source->block, most);
        for (int64_t s = 0; s < slabs.count; s++) {
            ts_box slab = ts_tiling_tile(&slabs, s);
            if (turn++ % ts_comm_size() != ts_comm_rank() || ts_box_elements(&slab) == 0)
                continue;
            ts_loader_read(&engine->loader, source, &slab, sum.dtype, buffer);
            ts_view view = ts_view_dense(buffer, sum.dtype, &slab);
            if (conjugates)
                ts_cpu_backend.product->copy(NULL,
                                             &(ts_matrix_copy){view, view, .conjugates = true});
            digest_slab(&sum, &slab, buffer);
        }
    }
    ts_status status = ts_halt_agree();
    return status ? status : ts_journal_verify(self->journal, number, sum.digest, source->text);
}

static const char *const DIGESTED[TS_SIDES] = {"rows of A", "columns of B"};

static ts_status verify_factor(ts_resumption *self, int side) {
    const ts_panels_factor *factor = &self->product->factors[side];
    const ts_panels_problem *problem = &self->whole.problem;
    const json_t *saved = json_object_get(self->journal->notes, DIGESTED[side]);
    ts_ranges *set = &self->digested[side];
    for (size_t at = 0; at + 1 < json_array_size(saved); at += 2)
        ts_ranges_add(set, ts_range_between(
                               ts_max(json_integer_value(json_array_get(saved, at)), 0),
                               ts_min(ts_max(json_integer_value(json_array_get(saved, at + 1)), 0),
                                      problem->extent[side])));
    ts_box *boxes = ts_calloc(set->count, sizeof *boxes);
    for (int64_t r = 0; r < set->count; r++)
        boxes[r] = ts_panels_factor_box(factor, set->items[r], (ts_range){0, problem->k});
    ts_status status = verify_operand(self, side, factor->source, boxes, set->count,
                                      ts_panels_conjugates_on_load(factor, side));
    free(boxes);
    return status;
}

static ts_status save(const ts_resumption *self) {
    for (int side = 0; side < TS_SIDES; side++) {
        json_t *ends = json_array();
        for (int64_t r = 0; r < self->digested[side].count; r++) {
            json_array_append_new(ends, json_integer(self->digested[side].items[r].start));
            json_array_append_new(ends, json_integer(ts_range_end(self->digested[side].items[r])));
        }
        json_object_set_new(self->journal->notes, DIGESTED[side], ends);
    }
    return ts_journal_save(self->journal);
}

static ts_status verify(ts_resumption *self) {
    const ts_journal *journal = self->journal;
    ts_status status = TS_OK;
    for (int side = 0; !status && side < TS_SIDES; side++)
        status = verify_factor(self, side);
    int64_t count;
    ts_box *boxes = ts_region_boxes(&journal->finished, &count);
    if (!status && self->product->addend)
        status = verify_operand(self, ADDEND, self->product->addend, boxes, count, false);
    free(boxes);
    host_digest sum = {journal->shape, self->product->dtype, 0};
    if (!status)
        status = ts_journal_read(journal, &journal->finished, (ts_observer){digest_slab, &sum});
    return status ? status
                  : ts_journal_verify(journal, TS_JOURNAL_RESULT, sum.digest, journal->kept);
}

ts_status ts_resumption_attach(ts_resumption *self, ts_journal *journal, ts_engine *engine,
                               ts_output *output, ts_panels *product) {
    *self = (ts_resumption){journal, product, .whole = product->plan};
    product->resumption = self;
    ts_status status = ts_journal_resume(journal, engine, output, identity_of(product));
    self->pending = ts_region_copy(&journal->finished);
    return status || !journal->checkpoint->is_resumed ? status : verify(self);
}

void ts_resumption_free(ts_resumption *self) {
    ts_region_free(&self->pending);
    for (int side = 0; side < TS_SIDES; side++) {
        ts_ranges_free(&self->digested[side]);
        ts_ranges_free(&self->chosen[side]);
    }
}

ts_status ts_resumption_start(ts_resumption *self) {
    ts_journal *journal = self->journal;
    const ts_panels_method *method = self->product->method;
    json_t *choices = method ? method->choices(method->context) : json_null();
    bool is_same = json_equal(choices, json_object_get(journal->notes, "scaling"));
    json_object_set_new(journal->notes, "scaling", choices);
    if (!journal->checkpoint->is_resumed)
        return TS_OK;
    if (!is_same) {
        ts_set_error("the values of the operands have changed since the checkpoint was written");
        return ts_checkpoint_refuse(journal->checkpoint);
    }
    ts_journal_announce(journal);
    journal->engine->trials.record->work *=
        1 - (double)journal->items / (double)ts_shape_elements(&journal->shape);
    return TS_OK;
}

/* The first rows that lack columns, with all others that lack the same. */
static void choose(ts_resumption *self) {
    const ts_region *pending = &self->pending;
    ts_range all = {0, self->whole.problem.extent[TS_SIDE_B]};
    const ts_ranges *present = NULL;
    for (const ts_region_band *band = pending->bands; band < pending->bands + pending->count;
         band++) {
        if (!present && ts_ranges_gap(&band->columns, all).count > 0)
            present = &band->columns;
        if (present && ts_ranges_equal(&band->columns, present))
            ts_ranges_add(&self->chosen[TS_SIDE_A], band->rows);
    }
    for (ts_range gap, rest = all; present && (gap = ts_ranges_gap(present, rest)).count > 0;
         rest = ts_range_after(rest, gap))
        ts_ranges_add(&self->chosen[TS_SIDE_B], gap);
    for (int64_t r = 0; r < self->chosen[TS_SIDE_A].count; r++)
        ts_region_add(&self->pending, self->chosen[TS_SIDE_A].items[r], all);
}

bool ts_resumption_next(ts_resumption *self) {
    ts_panels *product = self->product;
    for (int side = 0; side < TS_SIDES; side++)
        ts_ranges_free(&self->chosen[side]);
    choose(self);
    bool has_next = self->chosen[TS_SIDE_A].count > 0;
    bool is_narrow = has_next && self->journal->checkpoint->is_resumed;
    int64_t extent[TS_SIDES];
    for (int side = 0; side < TS_SIDES; side++) {
        product->factors[side].chosen = is_narrow ? &self->chosen[side] : NULL;
        extent[side] = ts_ranges_size(&self->chosen[side]);
    }
    product->plan = is_narrow ? ts_panels_plan_narrow(&self->whole, extent) : self->whole;
    return has_next;
}

void ts_resumption_begin_tile(ts_resumption *self) {
    _Static_assert(TS_JOURNAL_DIGESTS * sizeof(uint64_t) <= TS_SCALAR_BYTES,
                   "room for the digests");
    self->digests = ts_engine_clear_scalars(self->journal->engine);
}

static void queue_digest(const ts_resumption *self, int digest, const ts_shape *shape,
                         const void *data, ts_box held, ts_box box) {
    const ts_device *device = self->journal->engine->device;
    ts_view buffer = ts_view_dense(data, self->product->dtype, &held),
            part = ts_view_part(&buffer, &box);
    device->backend->survey->digest(device->compute, shape, &part, self->digests + digest);
}

void ts_resumption_see_part(ts_resumption *self, int side, const ts_factor_part *part) {
    const ts_panels_factor *factor = &self->product->factors[side];
    TS_EACH_RUN (at, factor, part->outer)
        for (ts_range gap, rest = at.run;
             (gap = ts_ranges_gap(&self->digested[side], rest)).count > 0;
             rest = ts_range_after(rest, gap))
            queue_digest(self, side, &factor->source->shape, part->data,
                         ts_panels_factor_box(factor, at.held, part->depth),
                         ts_panels_factor_box(factor, gap, part->depth));
}

void ts_resumption_see_result(ts_resumption *self, const void *result, const void *addend,
                              const ts_box *box, const ts_box *held) {
    ts_journal *journal = self->journal;
    queue_digest(self, TS_JOURNAL_RESULT, &journal->shape, result, *held, *box);
    if (addend)
        queue_digest(self, ADDEND, &journal->shape, addend, *held, *box);
    ts_journal_add(journal, box->range[0], box->range[1], ts_box_elements(box));
}

void ts_resumption_end_tile(ts_resumption *self, const int64_t tile[TS_SIDES]) {
    ts_journal *journal = self->journal;
    const ts_panels_plan *plan = &self->product->plan;
    const ts_panels_factor *factors = self->product->factors;
    uint64_t digests[TS_JOURNAL_DIGESTS];
    ts_engine_read_scalars(journal->engine, digests, sizeof digests);
    for (int d = 0; d < TS_JOURNAL_DIGESTS; d++)
        journal->fresh_digests[d] += digests[d];
    journal->has_advanced = true; /* on all ranks, even where the tile is empty */
    for (int side = 0; side < TS_SIDES; side++) {
        int stride = side == TS_SIDE_A ? plan->grid[TS_SIDE_B] : 1;
        for (int place = 0; place < plan->grid[side]; place++) {
            ts_range outer = ts_panels_tile(plan, place * stride, side, tile[side]);
            TS_EACH_RUN (at, &factors[side], outer)
                ts_ranges_add(&self->digested[side], at.run);
        }
    }
}

ts_status ts_resumption_pause(ts_resumption *self, bool is_between_tiles) {
    ts_journal *journal = self->journal;
    bool is_due = journal->has_advanced && ts_checkpoint_is_due(journal->checkpoint);
    return is_due && (is_between_tiles || journal->checkpoint->stop_signal) ? save(self) : TS_OK;
}

static ts_status check_file(const ts_resumption *self) {
    const ts_journal *journal = self->journal;
    const ts_panels_check *check = self->product->check;
    ts_reader *reader;
    ts_status status = ts_output_read_back(journal->output, &journal->shape, &reader);
    if (status)
        return status;
    ts_phase before = ts_clock_enter(TS_PHASE_CHECK);
    for (int64_t band = 0; band < self->whole.tiles[TS_SIDE_A]; band++) {
        ts_box own = ts_box_matrix(ts_panels_tile(&self->whole, ts_comm_rank(), TS_SIDE_A, band),
                                   ts_panels_block(&self->whole, ts_comm_rank(), TS_SIDE_B));
        check->begin_band(check->observer.context, own.range[0]);
        if (!status && (self->whole.layers == 1 || ts_comm_rank() == 0))
            status = ts_journal_read_box(journal, reader, &own, check->observer);
        check->end_band(check->observer.context);
    }
    ts_clock_enter(before);
    reader->close(reader);
    return ts_comm_agree(status);
}

ts_status ts_resumption_finish(ts_resumption *self) {
    ts_journal *journal = self->journal;
    bool reads_back = self->product->check && journal->checkpoint->is_resumed;
    ts_status status = ts_journal_is_due_at_end(journal) || reads_back ? save(self) : TS_OK;
    return status || !reads_back ? status : check_file(self);
}
