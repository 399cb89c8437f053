/* The all-pairs pattern: runs a plan of nbody/pairs_plan.h. Sources arrive, and sums go back to
 * their owners, while the device evaluates other pairs. */
#pragma once

#include "nbody/pairs_plan.h"
#include "patterns/links.h"

typedef struct ts_pairs {
    ts_engine *engine;
    ts_pairs_plan plan;
    ts_range own;
    void *sources;
    int64_t *sums;     /* room for three quantities; zero between evaluations */
    int64_t *returned; /* the own block's sums from each rank that has it as a partner */
    ts_links links;
    ts_event *done[2];
    int64_t *tickets;
} ts_pairs;

/* What ts_pairs_open takes on a rank's device, at most. */
int64_t ts_pairs_bytes(const ts_pairs_plan *plan);

/* Collective. *status works as in ts_device_alloc. */
void ts_pairs_open(ts_pairs *pairs, ts_engine *engine, const ts_pairs_plan *plan,
                   ts_status *status);

/* Also takes a zeroed one. */
void ts_pairs_close(ts_pairs *pairs);

/* Collective. The field must use the pattern's buffers, and the work that writes this rank's
 * sources must be in the compute queue. Returns once all the work that completes this rank's sums
 * is in that queue. The caller must then read and clear those sums. */
void ts_pairs_evaluate(ts_pairs *pairs, const ts_field *field);
