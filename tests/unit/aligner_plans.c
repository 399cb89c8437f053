/* How pairs are shared among ranks, and how one pair is cut into tiles. */
#include <stdlib.h>

#include "align/aligner/shares.h"
#include "align/aligner/wavefront_plan.h"
#include "tests/unit/unit.h"

enum { MOST = 24 };

static ts_sequences draw_lengths(int64_t count, int64_t *starts) {
    int64_t usual = 1 + draw(3000);
    starts[0] = 0;
    for (int64_t k = 0; k < count; k++)
        starts[k + 1] = starts[k] + (draw(10) == 0 ? draw(2) * draw(100000) : draw(usual));
    return (ts_sequences){.count = count, .starts = starts};
}

static bool is_wanted(ts_pairing pairing, int64_t query, int64_t target) {
    return pairing == TS_PAIRING_ALL ||
           (pairing == TS_PAIRING_ZIP ? query == target : query < target);
}

static void check_shares(const ts_alignment_problem *problem, int ranks) {
    int64_t next = 0, pairs = 0, cells = 0, largest = 0, targets = problem->targets->count;
    for (int64_t k = 0; k < problem->queries->count * targets; k++) {
        if (!is_wanted(problem->order.pairing, k / targets, k % targets))
            continue;
        int64_t own = ts_pair_cells(problem, (ts_pair_index){k / targets, k % targets});
        pairs++;
        cells += own;
        largest = ts_max(largest, own);
    }
    int64_t taken = 0;
    for (int rank = 0; rank < ranks; rank++) {
        ts_shares shares = ts_shares_make(problem, ranks, rank);
        CU_ASSERT(shares.pairs == pairs && shares.cells == (double)cells);
        CU_ASSERT_EQUAL(ts_pair_cells(problem, shares.largest), largest);
        ts_range queries = ts_shares_queries(&shares, problem);
        for (int64_t query = queries.start; query < ts_range_end(queries); query++) {
            ts_range own = ts_shares_targets(&shares, problem, query);
            for (int64_t target = own.start; target < ts_range_end(own); target++, taken++) {
                CU_ASSERT(is_wanted(problem->order.pairing, query, target));
                CU_ASSERT(ts_shares_owns(&shares, (ts_pair_index){query, target}));
                CU_ASSERT(query * targets + target >= next);
                next = query * targets + target + 1;
            }
        }
        /* An even share, one pair that is too small or thin to be joint, and the pairs' overheads.
         */
        double even = (double)cells / ranks;
        CU_ASSERT(shares.own_cells <=
                  1.25 * even + 0x1p22 + 128e5 * ranks + 16 * 2e5 * (double)pairs / ranks);
        ts_shares_free(&shares);
    }
    CU_ASSERT_EQUAL(taken, pairs);
}

static void ranks_take_each_pair_once_in_order_and_evenly(void) {
    for (int trial = 0; trial < 3000; trial++) {
        int64_t starts[2][MOST + 3] = {{0}};
        ts_pairing pairing = (ts_pairing)(trial % 3);
        ts_sequences queries = draw_lengths(1 + (trial % 3 == 2) + draw(MOST), starts[0]);
        ts_sequences targets =
            draw_lengths(pairing == TS_PAIRING_ZIP ? queries.count : 1 + draw(MOST), starts[1]);
        check_shares(
            &(ts_alignment_problem){
                .queries = &queries,
                .targets = pairing == TS_PAIRING_WITHIN ? &queries : &targets,
                .order = {pairing, queries.count,
                          pairing == TS_PAIRING_WITHIN ? queries.count : targets.count}},
            1 + (int)draw(9));
    }
}

static void thin_pairs_go_to_different_ranks(void) {
    ts_sequences queries = {.count = 4, .starts = (int64_t[]){0, 120, 240, 360, 480}};
    ts_sequences target = {.count = 1, .starts = (int64_t[]){0, 3000000}};
    ts_alignment_problem problem = {
        .queries = &queries, .targets = &target, .order = {TS_PAIRING_ALL, 4, 1}};
    ts_shares shares = ts_shares_make(&problem, 2, 1);
    CU_ASSERT(shares.joint_count == 0 && shares.own_cells == 240 * 3e6);
    ts_shares_free(&shares);
}

/* The CUDA table's sizes need no card. */
static const ts_alignment_kernels *kernels_for(int trial) {
    return trial % 2 && ts_cuda_backend.alignment ? ts_cuda_backend.alignment
                                                  : ts_cpu_backend.alignment;
}

static void tiles_shrink_to_a_leaf_and_memory_is_linear(void) {
    for (int trial = 0; trial < 2000; trial++) {
        ts_wavefront_task task = {1 + draw(TS_LONGEST_SEQUENCE >> draw(24)),
                                  1 + draw(TS_LONGEST_SEQUENCE >> draw(24)), 1 + (int)draw(8),
                                  false, true};
        int64_t linear = 80 * (task.rows + task.columns) + (64 << 10);
        int64_t budget = linear << draw(8);
        ts_wavefront_plan plan = ts_wavefront_plan_make(kernels_for(trial), &task, budget);
        CU_ASSERT(plan.bytes <= budget);
        CU_ASSERT(plan.levels <= TS_MOST_LEVELS && plan.chunk % TS_TILE_GRAIN == 0);
        int64_t side = ts_max(task.rows, task.columns);
        for (int level = 0; level < plan.levels; level++) {
            CU_ASSERT(plan.level[level].spacing < side);
            side = plan.level[level].spacing;
            CU_ASSERT(side > 0 && side % TS_TILE_GRAIN == 0);
        }
    }
}

static void two_million_bases_each_take_under_two_gigabytes_of_any_card(void) {
    ts_wavefront_task task = {2000000, 2000000, 1, false, true};
    CU_ASSERT(ts_wavefront_plan_make(kernels_for(1), &task, (int64_t)1 << 40).bytes < 2000000000);
}

static int64_t ramp_of_a_million_rows(int64_t rows) {
    return ts_min(rows / 8, 1 << 17);
}

/* Against a search for the width that makes (chunks + 63) (rounds width + ramp) least. */
static void a_stripe_of_several_rounds_gets_narrower_chunks(void) {
    ts_alignment_kernels kernels = *ts_cpu_backend.alignment;
    kernels.ramp_columns = ramp_of_a_million_rows;
    CU_ASSERT(ts_wavefront_rows_at_once(&kernels) == 1 << 20);
    for (int64_t rounds = 1; rounds <= 16; rounds *= 4) {
        ts_wavefront_task task = {rounds << 26, 1 << 28, 64, false, false};
        int64_t best = 0, least = INT64_MAX;
        for (int64_t chunks = 1; chunks <= 2048; chunks++) {
            int64_t width = task.columns / chunks;
            int64_t time = (chunks + 63) * (rounds * width + (1 << 17));
            best = time < least ? width : best;
            least = ts_min(least, time);
        }
        int64_t chunk = ts_wavefront_plan_make(&kernels, &task, (int64_t)1 << 40).chunk;
        CU_ASSERT(chunk > best - best / 50 && chunk < best + best / 50);
    }
}

CU_TestInfo aligner_plan_tests[] = {
    TEST(ranks_take_each_pair_once_in_order_and_evenly),
    TEST(thin_pairs_go_to_different_ranks),
    TEST(tiles_shrink_to_a_leaf_and_memory_is_linear),
    TEST(two_million_bases_each_take_under_two_gigabytes_of_any_card),
    TEST(a_stripe_of_several_rounds_gets_narrower_chunks),
    CU_TEST_INFO_NULL,
};
