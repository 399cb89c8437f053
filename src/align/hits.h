/* Each query's best targets, for --top. Every rank keeps a table of the best that it has scored,
 * and the tables are then merged. A higher score is better, and of equal ones the earlier target,
 * so the result does not depend on the order in which scores come. */
#pragma once

#include "align/aligner.h"

typedef struct {
    int64_t queries, count; /* `count` hits for each query, which it has enough targets for */
    bool skips_self;        /* the queries are the targets */
    ts_hit *table;
} ts_hits;

int64_t ts_hits_bytes(const ts_hits *hits);

/* Empties the table. */
void ts_hits_clear(ts_hits *hits);

/* The hits must stay where they are while the sink is in use. */
ts_alignment_sink ts_hits_sink(ts_hits *hits);

/* Collective. Gives every rank the best of all, with each query's in order. More may come after. */
void ts_hits_merge(ts_hits *hits);

bool ts_hit_outranks(ts_hit a, ts_hit b);

/* Collective; both return the agreed status. Rank 0 writes a merged table durably to a file, or
 * reads it into its own, and refuses it unless it has the digest that it had then. */
ts_status ts_hits_save(const ts_hits *hits, const char *path, uint64_t *digest);
ts_status ts_hits_load(ts_hits *hits, const char *path, uint64_t digest);
