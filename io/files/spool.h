/* An anonymous raw file that rank 0 fills with a sequential format's elements, for all ranks to
 * read.
 *
 * A small one is copied into each rank's memory. A large one lies in a folder that all share, and
 * is unlinked before it is filled, so that no failure leaves it behind. */
#pragma once

#include "io/format.h"

/* One element of a spool of i64 or f64, or one part of an element of c128. */
typedef union {
    int64_t integer;
    double real;
} ts_number;

typedef struct ts_spool ts_spool;

/* Collective. All elements start as zero. */
ts_status ts_spool_create(const ts_input_file *input, const ts_shape *shape, ts_dtype dtype,
                          ts_spool **created);

ts_dtype ts_spool_dtype(const ts_spool *spool);

/* Rank 0. Writes a run of elements of any type, or reads it back. */
ts_status ts_spool_move(ts_spool *spool, ts_range elements, void *buffer, bool writing);

/* Rank 0. A spool of those numbers may instead be filled either in order, or by adding to them in
 * any order. `index` counts numbers. Writes are batched, so a failure may be that of an earlier
 * call. */
ts_status ts_spool_append(ts_spool *spool, ts_number value);
ts_status ts_spool_add(ts_spool *spool, int64_t index, ts_number value);

/* Collective. Frees the spool; if rank 0 passes TS_OK, gives a reader of its elements. */
ts_status ts_spool_finish(ts_spool *spool, ts_status status, ts_reader **reader);

/* In place of that, for a spool that no other rank shares. */
void ts_spool_discard(ts_spool *spool);
