#include "linalg/kernels.h"
#include "linalg/panels_plan.h"
#include "patterns/pipeline.h"
#include "patterns/stream_plan.h"
#include "tests/unit/unit.h"

static const int64_t PLENTY = (int64_t)1 << 40;

static ts_panels_plan plan_for(int64_t m, int64_t k, int64_t n, int ranks, int64_t memory) {
    return ts_panels_plan_make(
        &(ts_panels_problem){{m, n}, k, 8, ranks, memory, .panel_depth = 512});
}

static void the_grid_suits_the_shape(void) {
    static const struct {
        int64_t m, n;
        int ranks, rows, columns;
    } cases[] = {{4096, 4096, 16, 4, 4},  {4096, 4096, 6, 3, 2},   {4096, 4096, 7, 7, 1},
                 {100000, 10, 16, 16, 1}, {10, 100000, 16, 1, 16}, {16000, 4000, 16, 8, 2}};
    for (int c = 0; c < TS_LENGTH(cases); c++) {
        ts_panels_plan plan = plan_for(cases[c].m, 1000, cases[c].n, cases[c].ranks, PLENTY);
        CU_ASSERT(plan.grid[0] == cases[c].rows && plan.grid[1] == cases[c].columns);
    }
}

static void one_rank_makes_one_call(void) {
    ts_panels_plan plan = plan_for(16384, 16384, 16384, 1, PLENTY);
    CU_ASSERT(plan.resident && plan.panel == 16384);
    CU_ASSERT_EQUAL(ts_panels_bytes(&plan), (int64_t)3 * 16384 * 16384 * 8);
}

static void assert_tiles_cover(const ts_panels_plan *plan, int side) {
    int64_t next = 0;
    for (int place = 0; place < plan->grid[side]; place++) {
        int rank = side == TS_SIDE_A ? place * plan->grid[TS_SIDE_B] : place;
        for (int64_t index = 0; index < plan->tiles[side]; index++) {
            ts_range tile = ts_panels_tile(plan, rank, side, index);
            CU_ASSERT(tile.start == next && tile.count <= plan->tile[side]);
            next += tile.count;
        }
    }
    CU_ASSERT_EQUAL(next, plan->problem.extent[side]);
}

static void assert_panels_cover(const ts_panels_plan *plan) {
    int64_t next = 0;
    for (int64_t index = 0; index < plan->layers * plan->chunks; index++) {
        ts_range chunk = ts_panels_chunk(plan, (int)(index / plan->chunks), index % plan->chunks);
        while (next < ts_range_end(chunk)) {
            ts_panel panel = ts_panels_panel(plan, chunk, next);
            CU_ASSERT_FATAL(panel.depth.count > 0 && panel.depth.count <= plan->panel);
            for (int side = 0; side < TS_SIDES; side++) {
                ts_range part = ts_panels_part(plan, chunk, side, panel.owner[side]);
                CU_ASSERT(part.start <= next && ts_range_end(panel.depth) <= ts_range_end(part));
                CU_ASSERT(part.count * plan->tile[side] <=
                          ts_panels_side_buffers(plan, side).part_elements);
            }
            next += panel.depth.count;
        }
    }
    CU_ASSERT_EQUAL(next, plan->problem.k);
}

static int64_t any_extent(void) {
    return draw((int64_t)1 << draw(16));
}

static void panel_plans_cover_the_product_within_memory(void) {
    for (int trial = 0; trial < 1500; trial++) {
        int64_t memory = 40000 + draw((int64_t)1 << (10 + draw(24)));
        int64_t m = any_extent(), k = any_extent(), n = any_extent();
        ts_panels_plan plan = plan_for(m, k, n, 1 + (int)draw(draw(2) ? 8 : 1000), memory);
        CU_ASSERT(ts_panels_bytes(&plan) <= memory);
        assert_tiles_cover(&plan, TS_SIDE_A);
        assert_tiles_cover(&plan, TS_SIDE_B);
        assert_panels_cover(&plan);
    }
}

static void sides_stay_within_what_blas_counts(void) {
    const int64_t huge = (int64_t)5 << 30;
    ts_panels_plan deep = plan_for(1, huge, 1, 1, PLENTY), tall = plan_for(huge, 1, 1, 1, PLENTY);
    CU_ASSERT(deep.chunk <= TS_PRODUCT_MAX_SIDE && !deep.resident);
    CU_ASSERT(tall.tile[TS_SIDE_A] <= TS_PRODUCT_MAX_SIDE && !tall.resident);
}

static void rings_close(void) {
    ts_panels_plan plan = plan_for(1000, 1000, 1000, 6, PLENTY); /* 3 rows of 2 */
    CU_ASSERT_EQUAL(ts_panels_ring_neighbour(&plan, 3, TS_SIDE_A, 1), 2);
    CU_ASSERT_EQUAL(ts_panels_ring_neighbour(&plan, 5, TS_SIDE_B, 1), 1);
    CU_ASSERT_EQUAL(ts_panels_ring_neighbour(&plan, 0, TS_SIDE_B, -1), 4);
}

static void streams_cover_the_array_within_memory(void) {
    for (int trial = 0; trial < 500; trial++) {
        ts_stream_problem problem = {.shape = {trial % 3, {draw(300), draw(300)}},
                                     .block = {trial % 3, {1 + draw(40), 1 + draw(40)}},
                                     .element_size = 8,
                                     .arrays = 3,
                                     .ranks = 1 + (int)draw(9),
                                     .budget = {.device = 40000 + draw(400000), .slab = 1024},
                                     .prefer_resident = draw(2)};
        int64_t covered = 0;
        for (int rank = 0; rank < problem.ranks; rank++) {
            ts_stream_plan plan = ts_stream_plan_make(&problem, rank);
            int depth = plan.resident ? 1 : TS_PIPELINE_DEPTH;
            CU_ASSERT(depth * 3 * 8 * plan.tiles.elements <= problem.budget.device);
            CU_ASSERT(!plan.resident || plan.tiles.count <= 1);
            for (int64_t t = 0; t < plan.tiles.count; t++) {
                ts_box tile = ts_tiling_tile(&plan.tiles, t);
                covered += ts_box_elements(&tile);
            }
        }
        CU_ASSERT_EQUAL(covered, ts_shape_elements(&problem.shape));
    }
}

CU_TestInfo plan_tests[] = {
    TEST(the_grid_suits_the_shape),
    TEST(one_rank_makes_one_call),
    TEST(panel_plans_cover_the_product_within_memory),
    TEST(sides_stay_within_what_blas_counts),
    TEST(rings_close),
    TEST(streams_cover_the_array_within_memory),
    CU_TEST_INFO_NULL,
};
