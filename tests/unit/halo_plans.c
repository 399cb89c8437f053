#include <stdlib.h>

#include "poisson/kernels.h"
#include "poisson/plain/plan.h"
#include "tests/unit/unit.h"

static ts_laplace_plan draw_plan(int64_t longest) {
    bool is_multigrid = draw(2);
    ts_shape shape = {2, {3 + draw(draw(3) ? longest : 9), 3 + draw(draw(3) ? longest : 9)}};
    return ts_laplace_plan_make(
        &(ts_laplace_problem){shape, TS_F64, 1 + (int)draw(draw(4) ? 9 : 70),
                              is_multigrid ? TS_MULTIGRID_DEPTH : 1 + (int)draw(20), draw(2),
                              is_multigrid, .least_block = (int64_t)1 << draw(14)});
}

static int64_t shared_elements(ts_box a, ts_box b) {
    ts_box shared = ts_box_intersect(&a, &b);
    return ts_box_elements(&shared);
}

static void every_cell_of_every_level_has_one_owner(void) {
    for (int trial = 0; trial < 300; trial++) {
        ts_laplace_plan plan = draw_plan(300);
        for (int level = 0; level < plan.level_count; level++) {
            ts_box whole = ts_box_whole(&plan.levels[level].shape);
            int64_t owned = 0, overlaps = 0;
            for (int rank = 0; rank < plan.problem.ranks; rank++) {
                ts_box own = ts_laplace_box(&plan, level, rank, TS_LAPLACE_OWN);
                owned += shared_elements(own, whole);
                for (int other = 0; other < rank; other++)
                    overlaps +=
                        shared_elements(own, ts_laplace_box(&plan, level, other, TS_LAPLACE_OWN));
            }
            CU_ASSERT(owned == ts_box_elements(&whole) && overlaps == 0);
        }
    }
}

static void a_route_brings_all_that_is_wanted_and_lacking(void) {
    static const ts_laplace_part has[] = {TS_LAPLACE_OWN, TS_LAPLACE_RESTRICTED, TS_LAPLACE_OWN};
    static const ts_laplace_part wants[] = {TS_LAPLACE_AROUND, TS_LAPLACE_AROUND,
                                            TS_LAPLACE_INTERPOLATED};
    for (int trial = 0; trial < 3000; trial++) {
        ts_laplace_plan plan = draw_plan(300);
        int level = (int)draw(plan.level_count), rank = (int)draw(plan.problem.ranks);
        int which = level ? (int)draw(TS_LAPLACE_ROUTES) : TS_LAPLACE_SIDEWAYS;
        ts_box wanted = ts_laplace_box(&plan, level, rank, wants[which]);
        ts_box stored = ts_laplace_box(&plan, level, rank, TS_LAPLACE_STORED);
        int64_t found = shared_elements(wanted, ts_laplace_box(&plan, level, rank, has[which]));
        ts_route route = ts_laplace_route(&plan, level, rank, which);
        for (int direction = 0; direction < 2; direction++) {
            for (int m = 0; m < route.count[direction]; m++) {
                ts_box box = route.messages[direction][m].box;
                CU_ASSERT(shared_elements(box, stored) == ts_box_elements(&box));
                found += direction == TS_CHANNEL_RECEIVE ? shared_elements(box, wanted) : 0;
            }
        }
        CU_ASSERT(found == ts_box_elements(&wanted));
        ts_route_free(&route);
    }
}

static int64_t bytes_taken(const ts_laplace_plan *plan, int rank) {
    int64_t elements = 0;
    for (int level = 0; level < plan->level_count; level++) {
        ts_box stored = ts_laplace_box(plan, level, rank, TS_LAPLACE_STORED);
        elements += (level || plan->problem.has_source ? 3 : 2) * ts_box_elements(&stored);
        for (int which = 0; which < TS_LAPLACE_ROUTES; which++) {
            ts_route route = ts_laplace_route(plan, level, rank, which);
            elements += ts_route_elements(&route);
            ts_route_free(&route);
        }
    }
    return elements * ts_dtype_size(plan->problem.dtype);
}

static void the_planned_memory_is_enough_and_not_much_more(void) {
    for (int trial = 0; trial < 600; trial++) {
        ts_laplace_plan plan = draw_plan(trial % 2 ? 200 : 100000);
        int64_t most = 0, planned = ts_laplace_bytes(&plan);
        for (int rank = 0; rank < plan.problem.ranks; rank++)
            most = ts_max(most, bytes_taken(&plan, rank));
        CU_ASSERT(most <= planned);
        CU_ASSERT(most < 1 << 30 || planned < most + most / 20);
    }
}

static void blocks_are_square_and_coarse_levels_end_on_one_rank(void) {
    ts_laplace_problem problem = {{2, {16384, 16384}}, TS_F64, 36, 6, false, true, 1 << 18};
    ts_laplace_plan plan = ts_laplace_plan_make(&problem);
    CU_ASSERT(plan.blocks.parts[0] == 6 && plan.blocks.parts[1] == 6 && plan.level_count == 14);
    ts_box coarsest = ts_laplace_box(&plan, 13, 0, TS_LAPLACE_OWN);
    CU_ASSERT(ts_box_elements(&coarsest) == 9);
    CU_ASSERT(plan.levels[2].stride == 1 && plan.levels[3].stride == 2);
    CU_ASSERT(ts_blocks_make(&(ts_shape){2, {3, 100000}}, 12, NULL).parts[1] == 12);
}

CU_TestInfo halo_plan_tests[] = {
    TEST(every_cell_of_every_level_has_one_owner),
    TEST(a_route_brings_all_that_is_wanted_and_lacking),
    TEST(the_planned_memory_is_enough_and_not_much_more),
    TEST(blocks_are_square_and_coarse_levels_end_on_one_rank),
    CU_TEST_INFO_NULL,
};
