/* Measures the vectors of both factors over all ranks, for the guard (linalg/guard.h), and keeps
 * their profiles. Functions are collective unless they say otherwise. */
#pragma once

#include "linalg/guard.h"
#include "linalg/panels.h"

/* One factor on one rank. */
typedef struct {
    ts_group *ring;              /* the ranks that have the other parts of its vectors */
    ts_vector_profile *profiles; /* on the host; for all tiles if `keeps_all`, else for one */
    bool keeps_all;
    int64_t first_tile; /* in `profiles` */

    /* For one tile, on the device and in staging memory. They are free once it is measured. */
    ts_vector_stats *stats, *staged;
    ts_event *measured;
} ts_side_profiles;

typedef struct {
    ts_engine *engine;
    const ts_panels *product;
    ts_side_profiles sides[TS_SIDES];
} ts_profiles;

/* Not collective. Takes the memory for the profiles out of the problem's. */
void ts_profiles_reserve(ts_panels_problem *problem);

/* Not collective. What else they take, for a plan. */
int64_t ts_profiles_tile_bytes(const ts_panels_plan *plan);

/* *status works as in ts_device_alloc. */
ts_profiles ts_profiles_open(ts_engine *engine, const ts_panels *product, ts_status *status);

/* Also takes zeroed profiles. */
void ts_profiles_free(ts_profiles *profiles);

/* Measures all vectors. The summaries start as zeros. */
void ts_profiles_measure(ts_profiles *self, ts_summa *summa, ts_side_summary summaries[TS_SIDES]);

/* Measures the vectors of a tile again, if their profiles were not kept. */
void ts_profiles_approach(ts_profiles *self, ts_summa *summa, const int64_t tile[TS_SIDES]);

/* Not collective. The profiles from a vector of that tile on. */
const ts_vector_profile *ts_profiles_from(const ts_profiles *self, int side, int64_t vector);
