/* The checkpoint of an operation that fills its result piece by piece.
 *
 * Finished pieces stay where they were written: the unfinished output is kept beside its target, as
 * OUTPUT.unfinished-ID, and becomes the output when it is whole. The checkpoint file only lists the
 * finished boxes of the result, seen as a matrix, with digests that prove them and the operands
 * unchanged. So a save costs a sync and no copy. When the output is published, both are removed.
 *
 * Unless they say otherwise, functions are collective and return the agreed status. */
#pragma once

#include "core/region.h"
#include "io/output.h"
#include "patterns/checkpoint.h"
#include "runtime/vote.h"

/* The operands' digests come first, by their number. */
enum { TS_JOURNAL_RESULT = 3, TS_JOURNAL_DIGESTS };

typedef struct {
    ts_checkpoint *checkpoint;
    ts_engine *engine;
    ts_output *output; /* NULL if the operation keeps its results in files of its own */
    ts_shape shape;
    char *kept; /* the path of the unfinished output, with which those files' paths start too */

    /* As of the last save, on all ranks. `notes` is an object for the operation's own use. */
    ts_region finished;
    int64_t items;
    uint64_t digests[TS_JOURNAL_DIGESTS];
    json_t *notes;

    /* This rank's since then. The operation adds to the digests itself. */
    ts_region fresh;
    int64_t fresh_items;
    uint64_t fresh_digests[TS_JOURNAL_DIGESTS];

    bool has_advanced; /* this rank has finished something in this run */
    ts_vote vote;
} ts_journal;

/* Not collective. For a checkpoint that is open, and has an output. */
void ts_journal_open(ts_journal *journal, ts_checkpoint *checkpoint, const ts_shape *shape);

/* Takes over `identity`, as ts_checkpoint_resume does. If there is saved work, `output` goes on in
 * the file that has it; the operation must then verify the digests. */
ts_status ts_journal_resume(ts_journal *journal, ts_engine *engine, ts_output *output,
                            json_t *identity);

/* Shows the boxes of a region of the kept output to an observer, each slab on one rank. */
ts_status ts_journal_read(const ts_journal *journal, const ts_region *region, ts_observer observer);

/* Not collective. Shows one box of an open reader. */
ts_status ts_journal_read_box(const ts_journal *journal, ts_reader *reader, const ts_box *box,
                              ts_observer observer);

/* Refuses the checkpoint unless the ranks' parts of a digest add up to the saved one. */
ts_status ts_journal_verify(const ts_journal *journal, int digest, uint64_t part, const char *name);

/* Not collective. Tells the user and the record that the saved work is accepted. */
void ts_journal_announce(const ts_journal *journal);

/* Not collective. Lists a box, with so many items, that is written or in the drain. */
void ts_journal_add(ts_journal *journal, ts_range rows, ts_range columns, int64_t items);

/* Not collective. For an operation in two parts, once all ranks have done the first, of so many
 * items: the second part's boxes are then listed in place of the first's. */
void ts_journal_start_again(ts_journal *journal, int64_t items);

/* For ranks that do not work in step, in place of ts_checkpoint_is_due. Each calls it often while
 * `is_working`, and after that until it returns false. It returns true on all ranks for the same
 * save, and waits for the others only after a signal or once this rank has no more work. */
bool ts_journal_is_due(ts_journal *journal, bool is_working);

/* Once all the work is done: whether to save it before the output is completed, which may take
 * long. */
bool ts_journal_is_due_at_end(ts_journal *journal);

/* Returns TS_STOPPED after a signal; see ts_checkpoint_save. */
ts_status ts_journal_save(ts_journal *journal);

/* Not collective. Removes the files if `is_published`. Also takes a zeroed journal. */
void ts_journal_close(ts_journal *journal, bool is_published);
