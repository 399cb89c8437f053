/* The plan of the panels pattern. */
#include "linalg/panels_plan.h"
#include "linalg/vector_stats.h"
#include "plans/query.h"

enum { MOST_PANELS = 1 << 22 };

/* Each ring of a side, as its ranks in the order in which they pass a panel on. */
static json_t *rings_of(const ts_panels_plan *plan, int side) {
    json_t *rings = json_array();
    for (int first = 0; first < plan->problem.ranks; first++) {
        if (ts_panels_ring_position(plan, first, side) != 0)
            continue;
        json_t *ring = json_array();
        for (int step = 0; step < ts_panels_ring_size(plan, side); step++)
            json_array_append_new(ring,
                                  json_integer(ts_panels_ring_neighbour(plan, first, side, step)));
        json_array_append_new(rings, ring);
    }
    return rings;
}

static json_t *panels_of(const ts_panels_plan *plan) {
    json_t *panels = json_array();
    for (int64_t index = 0; index < plan->chunks; index++) {
        ts_range chunk = ts_panels_chunk(plan, 0, index);
        for (int64_t start = chunk.start; start < ts_range_end(chunk);) {
            ts_panel panel = ts_panels_panel(plan, chunk, start);
            json_array_append_new(panels,
                                  json_pack("[I, i, i]", (json_int_t)panel.depth.count,
                                            panel.owner[TS_SIDE_A], panel.owner[TS_SIDE_B]));
            start += panel.depth.count;
        }
    }
    return panels;
}

static json_t *blocks_of(const ts_panels_plan *plan) {
    json_t *blocks = json_array();
    for (int rank = 0; rank < plan->problem.ranks; rank++)
        json_array_append_new(
            blocks, json_pack("[I, I]", (json_int_t)ts_panels_block(plan, rank, TS_SIDE_A).count,
                              (json_int_t)ts_panels_block(plan, rank, TS_SIDE_B).count));
    return blocks;
}

/* For each rank, the elements of its block whose mirror images lie in other ranks' blocks. */
static json_t *mirrored_of(const ts_panels_plan *plan) {
    json_t *mirrored = json_array();
    for (int rank = 0; rank < plan->problem.ranks; rank++) {
        ts_box block = ts_panels_result(plan, rank);
        ts_box mirror = ts_box_matrix(block.range[1], block.range[0]);
        ts_box kept = ts_box_intersect(&block, &mirror);
        json_array_append_new(mirrored,
                              json_integer(ts_box_elements(&block) - ts_box_elements(&kept)));
    }
    return mirrored;
}

/* For each layer, how much of k it has. */
static json_t *layers_of(const ts_panels_plan *plan) {
    json_t *layers = json_array();
    for (int layer = 0; layer < plan->layers; layer++)
        json_array_append_new(layers, json_integer(ts_panels_depth(plan, layer).count));
    return layers;
}

json_t *ts_query_panels(ts_query *query) {
    ts_panels_problem problem = {.ranks = query->ranks, .memory = INT64_MAX};
    int64_t m = ts_query_integer(query, "m", 0, TS_MAX_ELEMENTS);
    int64_t k = problem.k = ts_query_integer(query, "k", 0, TS_MAX_ELEMENTS);
    int64_t n = ts_query_integer(query, "n", 0, TS_MAX_ELEMENTS);
    problem.extent[TS_SIDE_A] = m;
    problem.extent[TS_SIDE_B] = n;
    problem.element_size = ts_query_integer(query, "element_bytes", 1, sizeof(ts_complex));
    problem.panel_depth = ts_query_integer(query, "panel_depth", 1, TS_MAX_ELEMENTS);
    if ((double)m * (double)n + (double)k * (double)(m + n) > (double)TS_QUERY_MOST_ELEMENTS)
        ts_query_refuse(query, "the problem's matrices have more than 2^56 elements");
    if (query->status)
        return NULL;
    ts_panels_plan plan = ts_panels_plan_make(&problem);
    if (plan.tiles[TS_SIDE_A] > 1 || plan.tiles[TS_SIDE_B] > 1)
        return ts_query_refuse(query, "a rank's block is too long for one product, so it streams");
    if (k / plan.panel > MOST_PANELS)
        return ts_query_refuse(query, "the plan has more than %d panels", MOST_PANELS);
    return json_pack(
        "{s:o, s:[o, o], s:o, s:[I, I], s:i, s:o, s:o}", "blocks", blocks_of(&plan), "rings",
        rings_of(&plan, TS_SIDE_A), rings_of(&plan, TS_SIDE_B), "panels", panels_of(&plan),
        "piece_bytes", (json_int_t)ts_panels_piece_bytes(&plan, TS_SIDE_A),
        (json_int_t)ts_panels_piece_bytes(&plan, TS_SIDE_B), "stats_bytes",
        (int)sizeof(ts_vector_stats), "layers", layers_of(&plan), "mirrored", mirrored_of(&plan));
}
