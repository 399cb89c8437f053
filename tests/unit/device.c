#include <math.h>
#include <string.h>

#include "data/generator.h"
#include "linalg/kernels.h"
#include "tests/unit/rig.h"

/* compute-sanitizer reports the failed call unless it is given --report-api-errors no. */
static void an_impossible_allocation_is_a_status(void) {
    open_device();
    ts_status status = TS_OK;
    CU_ASSERT_PTR_NULL(ts_device_alloc(&device, TS_MEMORY_DEVICE, (int64_t)1 << 60, &status));
    CU_ASSERT(status == TS_FAILED && strstr(ts_last_error(), "--memory"));
    ts_device_close(&device);
}

static void boxes_scatter_and_gather(void) {
    open_device();
    ts_box whole = {3, {{10, 3}, {0, 4}, {5, 5}}}, part = {3, {{11, 2}, {1, 2}, {6, 3}}};
    int32_t zeros[60] = {0}, values[12] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};
    void *spread = on_device(zeros, sizeof zeros), *back = buffer(TS_MEMORY_DEVICE, sizeof values);
    ts_device_scatter(&device, device.compute, spread, &whole, on_device(values, sizeof values),
                      &part, TS_I32);
    ts_device_gather(&device, device.compute, back, &part, spread, &whole, TS_I32);
    const int32_t *found = on_host(spread, sizeof zeros);
    for (int i = 0; i < 60; i++) {
        int64_t indices[TS_MAX_AXES];
        indices_of(&whole, i, indices);
        CU_ASSERT_EQUAL(found[i], offset_in(&part, indices) + 1);
    }
    CU_ASSERT_EQUAL(memcmp(on_host(back, sizeof values), values, sizeof values), 0);
    ts_device_close(&device);
}

static void a_queue_waits_for_another(void) {
    open_device();
    const int64_t count = 1 << 22;
    ts_generation sums = {{.kind = TS_GENERATE_INDEXSUM, .shape = {1, {count}}, .dtype = TS_I64},
                          {1, {{0, count}}},
                          TS_I64,
                          .to = buffer(TS_MEMORY_DEVICE, 8 * count)};
    ts_event *made = ts_device_event(&device);
    CU_ASSERT(backend->event_wait(made, 0));
    backend->generator->generate(device.upload, &sums);
    backend->event_record(made, device.upload);
    backend->queue_wait(device.compute, made);
    CU_ASSERT_EQUAL(*(int64_t *)on_host((int64_t *)sums.to + count - 1, 8), count - 1);
    ts_device_close(&device);
}

static void a_product_ignores_stale_memory_and_accumulates(void) {
    open_device();
    require(backend->product->load(&device));
    const double a[] = {1, 2, 3, 4, 5, 6}, b_transposed[] = {7, 9, 11, 8, 10, 12};
    const double stale[] = {NAN, NAN, NAN, NAN}, expected[] = {58, 64, 139, 154};
    const double *left = on_device(a, sizeof a), *right = on_device(b_transposed, sizeof a);
    ts_accumulator sum = {
        .state = device.blas, .dtype = TS_F64, .m = 2, .n = 2, .c = on_device(stale, sizeof stale)};
    ts_accumulator empty = {.dtype = TS_F64, .m = 2, .n = 2, .c = on_device(stale, sizeof stale)};
    for (int64_t panel = 0; panel < 2; panel++) {
        ts_range outer = {0, 2}, depth = ts_range_piece((ts_range){0, 3}, 2, panel);
        ts_view rows = {(double *)left + depth.start, TS_F64, ts_box_matrix(outer, depth), {3, 1}};
        ts_view columns = {
            (double *)right + depth.start, TS_F64, ts_box_matrix(depth, outer), {1, 3}};
        backend->product->blas.accumulate(device.compute, &sum, &rows, &columns);
    }
    backend->product->blas.finish(device.compute, &sum);
    backend->product->blas.finish(device.compute, &empty);
    const double *found = on_host(sum.c, sizeof stale), *zeros = on_host(empty.c, sizeof stale);
    for (int i = 0; i < 4; i++)
        CU_ASSERT(found[i] == expected[i] && zeros[i] == 0);
    ts_device_close(&device);
}

CU_TestInfo device_tests[] = {
    TEST(an_impossible_allocation_is_a_status),
    TEST(boxes_scatter_and_gather),
    TEST(a_queue_waits_for_another),
    TEST(a_product_ignores_stale_memory_and_accumulates),
    CU_TEST_INFO_NULL,
};
