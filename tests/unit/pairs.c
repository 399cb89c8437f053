/* The plan of the all-pairs pattern, the sums that make its order irrelevant, and nbody's steps. */
#include <stdlib.h>

#include "io/bodies/snapshot.h"
#include "nbody/pairs_plan.h"
#include "nbody/schedule.h"
#include "nbody/system.h"
#include "tests/unit/unit.h"

enum { TILE = 32, MOST_TILES = 60 };

static int64_t count_pairs(ts_pair_block block, int taken[MOST_TILES][MOST_TILES]) {
    bool is_triangle = block.rows.start == block.columns.start;
    int64_t rows = block.rows.count / TILE, columns = block.columns.count / TILE;
    int64_t pairs = rows && columns ? ts_pairs_of_tiles(is_triangle, rows, columns) : 0;
    for (int64_t index = 0, row, column; index < pairs; index++) {
        ts_pair_of_tiles(is_triangle, rows, index, &row, &column);
        taken[block.rows.start / TILE + row][block.columns.start / TILE + column]++;
    }
    return pairs;
}

static void each_pair_of_tiles_is_taken_once_and_the_work_is_even(void) {
    for (int trial = 0; trial < 500; trial++) {
        ts_pairs_plan plan = {1 + draw(TILE * MOST_TILES), TILE, 1 + (int)draw(12)};
        int taken[MOST_TILES][MOST_TILES] = {{0}};
        int64_t tiles = ts_ceil_div(plan.count, TILE), most = 0;
        for (int rank = 0; rank < plan.ranks; rank++) {
            int64_t pairs = 0;
            for (int part = 0; part < TS_PAIRS_OWN_PARTS; part++)
                pairs += count_pairs(ts_pairs_own_part(&plan, rank, part), taken);
            for (int distance = 1; distance <= ts_pairs_reach(&plan); distance++)
                pairs += count_pairs(ts_pairs_with_partner(&plan, rank, distance), taken);
            most = ts_max(most, pairs);
        }
        bool is_exact = true;
        for (int row = 0; row < MOST_TILES; row++)
            for (int column = 0; column < MOST_TILES; column++)
                is_exact &= taken[row][column] == (row <= column && column < tiles);
        CU_ASSERT(is_exact);
        int64_t block = ts_ceil_div(tiles, plan.ranks);
        CU_ASSERT(2 * most <= block * (plan.ranks * block + 2));
    }
}

static void the_largest_triangle_is_numbered_exactly(void) {
    for (int64_t column = 1, found[2]; column <= ts_direct.most_bodies / 256; column++) {
        ts_pair_of_tiles(true, 0, column * (column + 1) / 2 - 1, &found[0], &found[1]);
        CU_ASSERT_FATAL(found[0] == column - 1 && found[1] == column - 1);
        ts_pair_of_tiles(true, 0, column * (column + 1) / 2, &found[0], &found[1]);
        CU_ASSERT_FATAL(found[0] == 0 && found[1] == column);
    }
}

static double draw_term(int least, int most) {
    double fraction = (double)(draw(1 << 26) << 27 | draw(1 << 27)) * 0x1p-53;
    return ldexp(draw(2) ? 1 + fraction : -1 - fraction, least + (int)draw(most - least + 1));
}

static void a_wide_sum_loses_nothing_under_terms_that_cancel(void) {
    enum { TERMS = 200, ITEM = 37 };
    ts_wide_sums sums = {ts_calloc(ts_wide_integers(3, ITEM + 1), sizeof(int64_t)), 3};
    for (int trial = 0; trial < 2000; trial++) {
        double kept = draw_term(-64, 102), others[TERMS];
        for (int t = 0; t < TERMS; t++) {
            others[t] = t % 2 ? draw_term(-130, 102) : (float)draw_term(-120, 102);
            ts_wide_add(sums, ITEM, 1, others[t], t % 2 ? 3 : 2);
        }
        ts_wide_add(sums, ITEM, 1, kept, 3);
        for (int t = 0; t < TERMS; t++)
            ts_wide_add(sums, ITEM, 1, -others[t], 3);
        CU_ASSERT(ts_wide_take(sums, ITEM, 1) == kept && !ts_wide_take_poison(sums, ITEM));
    }
    for (int t = 0; t < 1 << 18; t++)
        ts_wide_add(sums, ITEM, 2, 0x1.fffffffffffp103, 3);
    CU_ASSERT(ts_wide_take(sums, ITEM, 2) == 0x1.fffffffffffp121);
    const double poisons[] = {0x1p104, -INFINITY, NAN};
    for (int p = 0; p < TS_LENGTH(poisons); p++) {
        ts_wide_add(sums, ITEM, 0, poisons[p], 3);
        CU_ASSERT(ts_wide_take_poison(sums, ITEM));
    }
    for (int64_t i = 0; i < ts_wide_integers(3, ITEM + 1); i++)
        CU_ASSERT(sums.integers[i] == 0);
    free(sums.integers);
}

static void a_schedule_ends_on_time(void) {
    ts_schedule schedule;
    CU_ASSERT(!ts_schedule_make(10, 0.1, -1, 10.3, &schedule) && schedule.steps == 3);
    CU_ASSERT(schedule.whole_steps == 3 && ts_schedule_time(&schedule, 3) == 10.3);
    CU_ASSERT(!ts_schedule_make(1, -0.25, -1, 0.125, &schedule) && schedule.steps == 4);
    CU_ASSERT(ts_schedule_step_length(&schedule, 2) == -0.25 &&
              ts_schedule_step_length(&schedule, 3) == -0.125);
    CU_ASSERT(!ts_schedule_make(2, 1, -1, 2, &schedule) && schedule.steps == 0);
}

CU_TestInfo pair_tests[] = {
    TEST(each_pair_of_tiles_is_taken_once_and_the_work_is_even),
    TEST(the_largest_triangle_is_numbered_exactly),
    TEST(a_wide_sum_loses_nothing_under_terms_that_cancel),
    TEST(a_schedule_ends_on_time),
    CU_TEST_INFO_NULL,
};
