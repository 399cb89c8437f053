/* Keeps a large set of sequences on disk, so that no rank needs the memory for it.
 *
 * Rank 0 decodes the input into scratch files (io/files/scratch.h), one for each of the set's
 * arrays. All ranks then map them. A rank thus reads only the sequences that it aligns, as it comes
 * to them, and the ranks of a node share what it has cached. */
#pragma once

#include "io/sequences/sequence_set.h"

typedef struct ts_sequence_store ts_sequence_store;

/* It has no files until something is added. Both texts outlive it; `output` may be NULL. */
ts_sequence_store *ts_sequence_store_make(const char *input, const char *output);

/* Rank 0. Moves the sequences of a set in memory to the end of the store, and leaves the set empty.
 * `expected_bytes` is about how much will be added in all. */
ts_status ts_sequence_store_add(ts_sequence_store *store, ts_sequence_set *set,
                                int64_t expected_bytes);

/* Of the sequences that have been added. */
int64_t ts_sequence_store_count(const ts_sequence_store *store);

/* Collective; returns the agreed status. Rank 0 passes the status of its reading, and the sequences
 * that it has not added. Gives every rank the whole set: mapped, or a copy if none were added. The
 * store then belongs to the set. */
ts_status ts_sequence_store_share(ts_sequence_store *store, ts_status status, ts_sequence_set *set);

/* ---- These take a set that is mapped, or one in memory. */

/* Collective; returns the agreed status. Turns each residue `from` into `to`. Only rank 0 may have
 * read any residue before. */
ts_status ts_sequence_set_recode(ts_sequence_set *set, int from, int to);

/* As ts_sequences_let_go, for all of a set's arrays. */
void ts_sequence_set_let_go(const ts_sequence_set *set);

void ts_sequence_set_close(ts_sequence_set *set);
