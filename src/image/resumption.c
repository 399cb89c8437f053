#include "image/resumption.h"

#include <stdlib.h>

#include "core/digest.h"
#include "core/tiling.h"
#include "patterns/halo_plan.h"
#include "runtime/comm.h"
#include "runtime/halt.h"

enum { IMAGE, RESULT };
static const char *const LISTS[] = {"read", "written"};
static const int DIGESTS[] = {0, TS_JOURNAL_RESULT};

/* ---- Lists of boxes */

/* A box is joined to one of the last few if they make a box, so that a strip of tiles is one item.
 */
static void list_add(ts_box_list *list, ts_box box) {
    enum { RECENT = 16 };
    for (int64_t b = list->count - 1; b >= ts_max(list->count - RECENT, 0); b--) {
        ts_box hull = ts_box_hull(&list->items[b], &box),
               shared = ts_box_intersect(&list->items[b], &box);
        if (ts_box_elements(&shared) == 0 &&
            ts_box_elements(&hull) == ts_box_elements(&list->items[b]) + ts_box_elements(&box)) {
            list->items[b] = list->items[--list->count];
            list_add(list, hull);
            return;
        }
    }
    list->items = ts_realloc(list->items, list->count + 1, sizeof box);
    list->items[list->count++] = box;
}

/* The number of a box's elements that the list's items from `first` on lack. */
static int64_t count_lacking(const ts_box_list *list, int64_t first, const ts_box *box) {
    for (; first < list->count; first++) {
        ts_box shared = ts_box_intersect(&list->items[first], box), strips[TS_MOST_STRIPS];
        if (ts_box_elements(&shared) == 0)
            continue;
        int64_t lacking = 0;
        for (int s = ts_halo_boundary_strips(box, &shared, strips) - 1; s >= 0; s--)
            lacking += count_lacking(list, first + 1, &strips[s]);
        return lacking;
    }
    return ts_box_elements(box);
}

/* Each box is a list of its starts and counts. */
static void write_list(json_t *notes, const char *name, const ts_box_list *own) {
    int64_t count = own->count;
    ts_box *all = ts_comm_collect(own->items, sizeof *all, &count);
    if (!json_object_get(notes, name))
        json_object_set_new(notes, name, json_array());
    for (int64_t b = 0; b < count; b++) {
        json_t *ranges = json_array();
        for (const ts_range *range = all[b].range; range < all[b].range + all[b].axes; range++)
            json_array_append_new(
                ranges, json_pack("[II]", (json_int_t)range->start, (json_int_t)range->count));
        json_array_append_new(json_object_get(notes, name), ranges);
    }
    free(all);
}

static bool read_list(const json_t *boxes, const ts_shape *shape, ts_box_list *list) {
    for (size_t b = 0; b < json_array_size(boxes); b++) {
        ts_box box = {.axes = shape->axes};
        for (int axis = 0; axis < box.axes; axis++) {
            json_int_t start, count;
            if (json_unpack(json_array_get(json_array_get(boxes, b), axis), "[II]", &start,
                            &count) ||
                start < 0 || count < 1 || count > shape->size[axis] - start)
                return false;
            box.range[axis] = (ts_range){start, count};
        }
        list_add(list, box);
    }
    return true;
}

/* ---- Saving */

static uint64_t digest_of(const ts_filter_resumption *self, int array, const ts_box *box,
                          const void *elements) {
    return ts_digest_box(&self->arrays[array].shape, box, elements, self->arrays[array].dtype);
}

/* Returns how many of the slab's elements are new. */
static int64_t note_slab(ts_filter_resumption *self, int array, const ts_box *box,
                         const void *elements) {
    int64_t lacking = count_lacking(&self->arrays[array].earlier, 0, box);
    if (lacking > 0) {
        list_add(&self->arrays[array].fresh, *box);
        self->run->journal.fresh_digests[DIGESTS[array]] += digest_of(self, array, box, elements);
    }
    return lacking;
}

static void see_image(void *context, const ts_box *box, const void *elements) {
    note_slab(context, IMAGE, box, elements);
}

static void see_result(void *context, const ts_box *box, const void *elements) {
    ts_filter_resumption *self = context;
    ts_journal_add(&self->run->journal, (ts_range){0}, (ts_range){0},
                   note_slab(self, RESULT, box, elements));
    if (self->check.see)
        self->check.see(self->check.context, box, elements);
}

static void save(ts_filter_resumption *self) {
    ts_journal *journal = &self->run->journal;
    int64_t clipped;
    ts_drain_flush(&journal->engine->drain);
    ts_engine_read_scalars(journal->engine, &clipped, sizeof clipped);
    json_object_set_new(journal->notes, "clipped",
                        json_integer(self->clipped + ts_comm_total(clipped)));
    json_object_set_new(journal->notes, "computed",
                        json_integer(self->computed + ts_comm_total(self->own_computed)));
    for (int array = IMAGE; array <= RESULT; array++) {
        write_list(journal->notes, LISTS[array], &self->arrays[array].fresh);
        self->arrays[array].fresh.count = 0;
    }
    /* Finished tiles are not loaded again, so what their pixels have lost must come out now. */
    ts_status status = ts_run_judge_operands(self->run);
    ts_halt(status ? status : ts_journal_save(journal));
}

void ts_filter_resumption_advance(ts_filter_resumption *self) {
    self->run->journal.has_advanced = true;
    if (!ts_halted() && ts_journal_is_due(&self->run->journal, true))
        save(self);
}

ts_status ts_filter_resumption_finish(ts_filter_resumption *self) {
    ts_journal *journal = &self->run->journal;
    while (!ts_halted() && ts_journal_is_due(journal, false))
        save(self);
    if (!ts_halted() && ts_journal_is_due_at_end(journal))
        save(self);
    return TS_OK;
}

/* ---- Resuming */

static uint64_t digest_kernels(const ts_image_filter *filter) {
    uint64_t digest = 0;
    for (const ts_kernel *kernel = filter->kernels; kernel < filter->kernels + filter->kernel_count;
         kernel++) {
        double facts[] = {kernel->kind, kernel->low, kernel->high};
        digest = ts_digest_bits(0, digest + ts_digest_bytes(facts, sizeof facts, 0));
        for (const ts_term *term = kernel->terms; term < kernel->terms + kernel->count; term++)
            digest = ts_digest_bits(
                term->form,
                digest + ts_digest_bytes(&term->window, sizeof term->window, 0) +
                    3 * ts_digest_bytes(term->weights,
                                        ts_term_weights(term) * (int64_t)sizeof(double), 0));
    }
    return digest;
}

static json_t *identity_of(const ts_run *run, const ts_image_filter *filter) {
    static const char *const borders[] = {"nearest", "reflect", "mirror", "wrap", "constant"};
    const ts_source *image = run->sources;
    return json_pack(
        "{s:s, s:s, s:o, s:s, s:s, s:s, s:b, s:b, s:b, s:s, s:s, s:o}", "image's shape",
        ts_text_shape(&filter->shape).text, "image's type", ts_dtype_name(image->dtype), "image",
        ts_json_text(image->reader ? "a file" : image->text), "--axes", filter->axes.letters,
        "--dtype", ts_dtype_name(filter->dtype), "--border", borders[filter->border],
        "alpha channel", filter->has_alpha, "--gray", filter->makes_gray, "--abs",
        filter->takes_magnitude, "--method", filter->is_direct ? "direct" : "auto", "--device",
        run->engine.device->backend->name, "kernels' digest",
        ts_checkpoint_digest(digest_kernels(filter)));
}

/* The ranks share out the slabs. They read through a buffer of the drain, which is idle. */
static ts_status verify(ts_filter_resumption *self, int array, ts_reader *result) {
    ts_run *run = self->run;
    ts_engine *engine = &run->engine;
    ts_source *image = run->sources;
    const ts_box_list *list = &self->arrays[array].earlier;
    ts_dtype dtype = self->arrays[array].dtype;
    void *buffer = engine->drain.slots->staging;
    int64_t turn = 0, most = result ? engine->device->budget.slab / ts_dtype_size(dtype)
                                    : ts_loader_slab_elements(&engine->loader, image, dtype);
    uint64_t digest = 0;
    ts_status status = TS_OK;
    ts_phase before = ts_clock_enter(TS_PHASE_READ);
    for (const ts_box *box = list->items; box != NULL && box < list->items + list->count; box++) {
        ts_tiling slabs = ts_tiling_make(box, result ? &result->block : &image->block, most);
        for (int64_t s = 0; !status && s < slabs.count; s++) {
            ts_box slab = ts_tiling_tile(&slabs, s);
            if (turn++ % ts_comm_size() != ts_comm_rank() || ts_box_elements(&slab) == 0)
                continue;
            if (result)
                status = result->read(result, &slab, buffer);
            else
                ts_loader_read(&engine->loader, image, &slab, dtype, buffer);
            digest += digest_of(self, array, &slab, buffer);
            if (result && !status && self->check.see)
                self->check.see(self->check.context, &slab, buffer);
        }
    }
    ts_clock_enter(before);
    if (ts_comm_agree(status))
        return ts_checkpoint_refuse(&run->checkpoint);
    status = ts_halt_agree();
    return status ? status
                  : ts_journal_verify(&run->journal, DIGESTS[array], digest,
                                      result ? run->journal.kept : image->text);
}

static ts_status resume(ts_filter_resumption *self) {
    ts_run *run = self->run;
    const json_t *notes = run->journal.notes;
    for (int array = IMAGE; array <= RESULT; array++) {
        if (!read_list(json_object_get(notes, LISTS[array]), &self->arrays[array].shape,
                       &self->arrays[array].earlier)) {
            ts_set_error("its list of finished work is damaged");
            return ts_checkpoint_refuse(&run->checkpoint);
        }
    }
    self->clipped = json_integer_value(json_object_get(notes, "clipped"));
    self->computed = json_integer_value(json_object_get(notes, "computed"));
    ts_reader *result;
    ts_status status = verify(self, IMAGE, NULL);
    if (status)
        return status;
    if (ts_output_read_back(run->output, &run->record.shape, &result))
        return ts_checkpoint_refuse(&run->checkpoint);
    status = verify(self, RESULT, result);
    result->close(result);
    if (status)
        return status;
    ts_journal_announce(&run->journal);
    run->record.work *= 1 - (double)run->journal.items / (double)run->checkpoint.items;
    return TS_OK;
}

ts_status ts_filter_open_journal(ts_run *run, const ts_shape *result) {
    return ts_run_open_journal(run, &(ts_shape){2, {1, 1}}, "value", ts_shape_elements(result));
}

void ts_filter_resumption_init(ts_filter_resumption *self, ts_run *run,
                               const ts_image_filter *filter, ts_observer *check) {
    *self =
        (ts_filter_resumption){run, filter, *check,
                               .arrays = {{.shape = filter->shape, .dtype = filter->image_dtype},
                                          {.shape = run->record.shape, .dtype = filter->dtype}}};
    run->engine.loader.observer = (ts_observer){see_image, self};
    *check = (ts_observer){see_result, self};
}

ts_status ts_filter_resumption_start(ts_filter_resumption *self) {
    ts_run *run = self->run;
    ts_status status =
        ts_journal_resume(&run->journal, &run->engine, run->output, identity_of(run, self->filter));
    return status || !run->checkpoint.is_resumed ? status : resume(self);
}

bool ts_filter_resumption_has(const ts_filter_resumption *self, const ts_box *box) {
    return count_lacking(&self->arrays[RESULT].earlier, 0, box) == 0;
}

void ts_filter_resumption_free(ts_filter_resumption *self) {
    for (int array = IMAGE; array <= RESULT; array++) {
        free(self->arrays[array].earlier.items);
        free(self->arrays[array].fresh.items);
    }
}
