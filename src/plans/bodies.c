/* The plan of the all-pairs pattern, and the sizes of what nbody sends. */
#include <stdlib.h>

#include "nbody/pairs_plan.h"
#include "plans/query.h"

enum { FORCE_QUANTITIES = 3, POTENTIAL_QUANTITIES = 1, LARGEST_TILE = 1 << 20 };

/* The square of this still fits in 64 bits. */
static const int64_t MOST_BODIES = (int64_t)1 << 31;

/* For each rank: its block in whole tiles, and the bodies that are in it. */
typedef struct {
    int64_t *slots, *bodies;
} blocks;

/* Of a rank's block with that at a distance, which is 0 for its own. A pair serves two
 * interactions, and opposite ranks count as taking equal halves of theirs. */
static int64_t interactions(const ts_pairs_plan *plan, const int64_t *counts, int rank,
                            int distance) {
    int partner = ts_pairs_peer(plan, rank, distance);
    bool is_mutual = ts_pairs_peer(plan, partner, distance) == rank;
    return counts[rank] * counts[partner] * (is_mutual ? 1 : 2);
}

static json_t *describe_rank(const ts_pairs_plan *plan, const blocks *all, int rank) {
    json_int_t sources = 0, work = interactions(plan, all->bodies, rank, 0);
    int partners = 0, users = 0;
    for (int distance = 1; all->slots[rank] && distance <= ts_pairs_reach(plan); distance++) {
        int64_t theirs = all->slots[ts_pairs_peer(plan, rank, distance)];
        sources += theirs;
        partners += theirs > 0;
        users += all->slots[ts_pairs_peer(plan, rank, -distance)] > 0;
        work += interactions(plan, all->bodies, rank, distance);
    }
    return json_pack("{s:I, s:I, s:I, s:I, s:i, s:i}", "bodies", (json_int_t)all->bodies[rank],
                     "slots", (json_int_t)all->slots[rank], "interactions", work, "sources",
                     sources, "partners", partners, "users", users);
}

/* For one body. */
static int sum_bytes(int quantities) {
    return (int)(ts_wide_integers(quantities, TS_GROUP) / TS_GROUP * (int64_t)sizeof(int64_t));
}

static json_t *describe_bytes(void) {
    return json_pack("{s:i, s:i, s:i, s:i}", "source", TS_SOURCE_BYTES, "force",
                     sum_bytes(FORCE_QUANTITIES), "potential", sum_bytes(POTENTIAL_QUANTITIES),
                     "pull", sum_bytes(TS_FORCE_QUANTITIES));
}

json_t *ts_query_bodies(ts_query *query) {
    ts_pairs_plan plan = {.count = ts_query_integer(query, "bodies", 0, MOST_BODIES),
                          .ranks = query->ranks};
    plan.tile = ts_query_integer(query, "tile", 1, LARGEST_TILE);
    if (query->status)
        return NULL;
    blocks all = {ts_calloc(plan.ranks, sizeof(int64_t)), ts_calloc(plan.ranks, sizeof(int64_t))};
    for (int rank = 0; rank < plan.ranks; rank++) {
        ts_range block = ts_pairs_block(&plan, rank);
        all.slots[rank] = block.count;
        all.bodies[rank] =
            ts_range_between(block.start, ts_min(ts_range_end(block), plan.count)).count;
    }
    json_t *ranks = json_array(), *rounds = json_array();
    for (int rank = 0; rank < plan.ranks; rank++)
        json_array_append_new(ranks, describe_rank(&plan, &all, rank));
    for (int distance = 0; distance <= ts_pairs_reach(&plan); distance++)
        json_array_append_new(rounds, json_integer(interactions(&plan, all.slots, 0, distance)));
    free(all.slots);
    free(all.bodies);
    return json_pack("{s:o, s:o, s:i, s:o}", "ranks", ranks, "rounds", rounds, "group", TS_GROUP,
                     "bytes", describe_bytes());
}
