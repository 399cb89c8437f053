#include "patterns/journal.h"

#include <dirent.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/tiling.h"
#include "io/files/path.h"
#include "runtime/comm.h"
#include "runtime/halt.h"
#include "runtime/log.h"

/* All of a journal is in the checkpoint's notes. */
static const ts_shape NO_SHAPE = {2, {0, 0}};
static const ts_view NO_STATE = {.dtype = TS_F64, .box.axes = 2};

/* Beside the file that the output will replace, so that a rename can publish it. The id comes from
 * the checkpoint's first name, so runs with one output but checkpoints of their own keep apart. */
static char *kept_path(const ts_checkpoint *checkpoint) {
    const char *saved = json_string_value(json_object_get(checkpoint->notes, "id"));
    json_t *name = ts_json_text(checkpoint->path);
    uint32_t id = saved ? strtoul(saved, NULL, 16) : ts_json_digest(name);
    char *resolved = realpath(checkpoint->output, NULL);
    char *path =
        ts_sprintf("%s.unfinished-%08" PRIx32, resolved ? resolved : checkpoint->output, id);
    free(resolved);
    json_decref(name);
    return path;
}

static bool read_boxes(ts_journal *journal, const json_t *boxes) {
    ts_box whole = ts_box_whole(&journal->shape);
    for (size_t b = 0; b < json_array_size(boxes); b++) {
        json_int_t at[4];
        if (json_unpack(json_array_get(boxes, b), "[IIII]", at, at + 1, at + 2, at + 3) != 0)
            return false;
        ts_box box = ts_box_matrix((ts_range){at[0], at[1]}, (ts_range){at[2], at[3]});
        for (int axis = 0; axis < 2; axis++) {
            ts_range range = box.range[axis];
            if (range.start < 0 || range.count < 0 ||
                range.count > whole.range[axis].count - range.start)
                return false;
        }
        ts_region_add(&journal->finished, box.range[0], box.range[1]);
    }
    return true;
}

/* Called once the checkpoint's identity and digest have been accepted. */
static ts_status read_notes(ts_journal *journal) {
    const char *digests[TS_JOURNAL_DIGESTS];
    json_t *boxes, *own;
    if (json_unpack(journal->checkpoint->notes, "{s:o, s:[ssss], s:o}", "finished", &boxes,
                    "digests", digests, digests + 1, digests + 2, digests + 3, "operation",
                    &own) != 0 ||
        !read_boxes(journal, boxes))
        return ts_fail(TS_BAD_INPUT, "its list of finished work is damaged");
    for (int d = 0; d < TS_JOURNAL_DIGESTS; d++)
        journal->digests[d] = strtoull(digests[d], NULL, 16);
    json_object_update(journal->notes, own);
    journal->items = journal->checkpoint->step;
    return TS_OK;
}

void ts_journal_open(ts_journal *journal, ts_checkpoint *checkpoint, const ts_shape *shape) {
    *journal = (ts_journal){.checkpoint = checkpoint,
                            .shape = *shape,
                            .kept = kept_path(checkpoint),
                            .finished = ts_region_make(shape->size[0]),
                            .notes = json_object(),
                            .fresh = ts_region_make(shape->size[0])};
}

static json_t *format_name(const char *output) {
    const char *dot = strrchr(ts_path_name(output), '.');
    return ts_json_text(dot ? dot : "");
}

ts_status ts_journal_resume(ts_journal *journal, ts_engine *engine, ts_output *output,
                            json_t *identity) {
    ts_checkpoint *checkpoint = journal->checkpoint;
    journal->engine = engine;
    journal->output = output;
    json_object_set_new(identity, "output's extension", format_name(checkpoint->output));
    ts_status status = ts_checkpoint_resume(checkpoint, engine, identity, &NO_SHAPE, &NO_STATE);
    if (status || !checkpoint->is_resumed)
        return status;
    if (read_notes(journal))
        return ts_checkpoint_refuse(checkpoint);
    if (!output || !ts_output_adopt(output, journal->kept))
        return TS_OK;
    ts_set_error("%s; that file should hold the finished work, so give the same -o as before",
                 ts_last_error());
    return ts_checkpoint_refuse(checkpoint);
}

static ts_tiling slabs_of(const ts_journal *journal, const ts_reader *reader, const ts_box *box) {
    const ts_drain *drain = &journal->engine->drain;
    return ts_tiling_make(box, &reader->block,
                          drain->device->budget.slab / ts_dtype_size(drain->dtype));
}

/* Through a buffer of the drain, which is idle. */
static ts_status read_slab(const ts_journal *journal, ts_reader *reader, ts_box slab,
                           ts_observer observer) {
    void *buffer = journal->engine->drain.slots->staging;
    if (ts_box_elements(&slab) == 0)
        return TS_OK;
    ts_phase before = ts_clock_enter(TS_PHASE_READ);
    ts_status status = reader->read(reader, &slab, buffer);
    ts_clock_enter(before);
    if (!status)
        observer.see(observer.context, &slab, buffer);
    return status;
}

ts_status ts_journal_read_box(const ts_journal *journal, ts_reader *reader, const ts_box *box,
                              ts_observer observer) {
    ts_tiling slabs = slabs_of(journal, reader, box);
    ts_status status = TS_OK;
    for (int64_t s = 0; !status && s < slabs.count; s++)
        status = read_slab(journal, reader, ts_tiling_tile(&slabs, s), observer);
    return status;
}

ts_status ts_journal_read(const ts_journal *journal, const ts_region *region,
                          ts_observer observer) {
    ts_reader *reader;
    if (ts_output_read_back(journal->output, &journal->shape, &reader))
        return ts_checkpoint_refuse(journal->checkpoint);
    int64_t count, turn = 0;
    ts_box *boxes = ts_region_boxes(region, &count);
    ts_status status = TS_OK;
    for (int64_t b = 0; b < count; b++) {
        ts_tiling slabs = slabs_of(journal, reader, &boxes[b]);
        for (int64_t s = 0; !status && s < slabs.count; s++)
            if (turn++ % ts_comm_size() == ts_comm_rank())
                status = read_slab(journal, reader, ts_tiling_tile(&slabs, s), observer);
    }
    free(boxes);
    reader->close(reader);
    return ts_comm_agree(status) ? ts_checkpoint_refuse(journal->checkpoint) : TS_OK;
}

ts_status ts_journal_verify(const ts_journal *journal, int digest, uint64_t part,
                            const char *name) {
    if (ts_comm_total_digest(part) == journal->digests[digest])
        return TS_OK;
    ts_set_error(digest == TS_JOURNAL_RESULT
                     ? "%s has changed since it was written"
                     : "the values of %s have changed since the checkpoint was written",
                 name);
    return ts_checkpoint_refuse(journal->checkpoint);
}

void ts_journal_announce(const ts_journal *journal) {
    const ts_checkpoint *checkpoint = journal->checkpoint;
    ts_log_note("resuming from %s, with %" PRId64 " of %" PRId64 " %ss finished", checkpoint->path,
                journal->items, checkpoint->items, checkpoint->item);
    json_object_set_new(journal->engine->trials.record->result, "resumed_from",
                        json_integer(journal->items));
}

void ts_journal_add(ts_journal *journal, ts_range rows, ts_range columns, int64_t items) {
    ts_region_add(&journal->fresh, rows, columns);
    journal->fresh_items += items;
    journal->has_advanced |= items > 0;
}

void ts_journal_start_again(ts_journal *journal, int64_t items) {
    ts_region_free(&journal->finished);
    ts_region_free(&journal->fresh);
    journal->finished = ts_region_make(journal->shape.size[0]);
    journal->fresh = ts_region_make(journal->shape.size[0]);
    journal->items = items;
    journal->fresh_items = 0;
}

bool ts_journal_is_due(ts_journal *journal, bool is_working) {
    enum { SIGNAL, TIME_IS_UP, HAS_FRESH, HAS_ADVANCED, IS_WORKING };
    ts_checkpoint *checkpoint = journal->checkpoint;
    ts_vote *vote = &journal->vote;
    const int *votes = vote->values;
    bool waits = !is_working || (ts_interrupt() && journal->has_advanced);
    do {
        if (!vote->is_open) {
            *vote = (ts_vote){.values = {[SIGNAL] = ts_interrupt(),
                                         [TIME_IS_UP] = ts_clock_now() - checkpoint->written_at >=
                                                        checkpoint->every,
                                         [HAS_FRESH] = journal->fresh_items > 0,
                                         [HAS_ADVANCED] = journal->has_advanced,
                                         [IS_WORKING] = is_working}};
            ts_vote_open(vote);
        }
        if (!ts_vote_is_counted(vote, waits) || !votes[IS_WORKING])
            return false;
        /* A run makes some progress before it stops, or a short job would come back for ever. */
        if ((votes[SIGNAL] && votes[HAS_ADVANCED]) || (votes[TIME_IS_UP] && votes[HAS_FRESH])) {
            ts_checkpoint_is_due(checkpoint);
            return true;
        }
    } while (waits);
    return false;
}

bool ts_journal_is_due_at_end(ts_journal *journal) {
    enum { SECONDS_WORTH_SAVING = 60 };
    ts_checkpoint *checkpoint = journal->checkpoint;
    double seconds = ts_clock_now() - checkpoint->written_at;
    /* A run that is about to end goes on after a signal. */
    checkpoint->is_due = false;
    checkpoint->stop_signal = 0;
    return ts_comm_any(ts_interrupt() || seconds >= fmin(checkpoint->every, SECONDS_WORTH_SAVING));
}

static void merge_fresh(ts_journal *journal) {
    int64_t count;
    ts_box *own = ts_region_boxes(&journal->fresh, &count);
    ts_box *all = ts_comm_collect(own, sizeof *own, &count);
    for (int64_t b = 0; b < count; b++)
        ts_region_add(&journal->finished, all[b].range[0], all[b].range[1]);
    free(all);
    free(own);
    ts_region_free(&journal->fresh);
    journal->fresh = ts_region_make(journal->shape.size[0]);
    journal->items += ts_comm_total(journal->fresh_items);
    journal->fresh_items = 0;
    for (int d = 0; d < TS_JOURNAL_DIGESTS; d++) {
        journal->digests[d] += ts_comm_total_digest(journal->fresh_digests[d]);
        journal->fresh_digests[d] = 0;
    }
}

static json_t *notes_of(const ts_journal *journal) {
    int64_t count;
    ts_box *boxes = ts_region_boxes(&journal->finished, &count);
    json_t *finished = json_array(), *digests = json_array();
    for (int64_t b = 0; b < count; b++) {
        const ts_range *range = boxes[b].range;
        json_array_append_new(
            finished, json_pack("[IIII]", (json_int_t)range[0].start, (json_int_t)range[0].count,
                                (json_int_t)range[1].start, (json_int_t)range[1].count));
    }
    free(boxes);
    for (int d = 0; d < TS_JOURNAL_DIGESTS; d++)
        json_array_append_new(digests, ts_checkpoint_digest(journal->digests[d]));
    return json_pack("{s:s, s:o, s:o, s:o}", "id", strrchr(journal->kept, '-') + 1, "finished",
                     finished, "digests", digests, "operation", json_deep_copy(journal->notes));
}

ts_status ts_journal_save(ts_journal *journal) {
    ts_phase before = ts_clock_enter(TS_PHASE_WRITE);
    ts_drain_flush(&journal->engine->drain);
    ts_status status = ts_halt_agree(); /* a write may have failed */
    if (!status && journal->output)
        status = ts_output_keep(journal->output, journal->kept);
    if (!status) {
        merge_fresh(journal);
        status = ts_checkpoint_save(journal->checkpoint, journal->engine, journal->items,
                                    notes_of(journal), &NO_STATE);
    }
    ts_clock_enter(before);
    return status;
}

static void remove_kept_files(const char *kept) {
    char *folder = ts_path_folder(kept);
    const char *name = ts_path_name(kept);
    DIR *listing = opendir(folder);
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        if (strncmp(entry->d_name, name, strlen(name)) == 0)
            unlinkat(dirfd(listing), entry->d_name, 0);
    if (listing)
        closedir(listing);
    free(folder);
}

void ts_journal_close(ts_journal *journal, bool is_published) {
    if (is_published && journal->items > 0 && ts_comm_rank() == 0) {
        unlink(journal->checkpoint->path);
        remove_kept_files(journal->kept);
    }
    free(journal->kept);
    ts_region_free(&journal->finished);
    ts_region_free(&journal->fresh);
    json_decref(journal->notes);
}
