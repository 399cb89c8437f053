#include "dropin/host.h"

#include <stdlib.h>
#include <string.h>

#include "dropin/devices.h"
#include "dropin/driver.h"
#include "dropin/offload.h"

/* Bytes a second at which one core fills new memory, and copies it back. */
static const double TRIANGLE_RATE = 1e9;

typedef enum { WHOLE, UPPER, LOWER } part_of_c;

static void copy_triangle(const ts_gemm *gemm, part_of_c part, ts_matrix to, ts_matrix from) {
    int64_t size = ts_dtype_size(gemm->dtype);
    for (int64_t column = 0; column < gemm->n; column++) {
        ts_range rows =
            part == UPPER ? (ts_range){0, column + 1} : ts_range_between(column, gemm->n);
        memcpy((char *)to.data + (column * to.pitch + rows.start) * size,
               (const char *)from.data + (column * from.pitch + rows.start) * size,
               rows.count * size);
    }
}

/* The library writes a whole matrix, so it gets a copy of C. */
static ts_call_fate multiply_triangle(ts_context *context, const ts_gemm *gemm, part_of_c part,
                                      int method) {
    double bytes = ts_gemm_bytes(gemm, TS_C);
    void *copy = bytes <= (double)ts_library.context_free_host_bytes(context) / 2
                     ? calloc((size_t)bytes, 1)
                     : NULL;
    if (!copy)
        return ts_call_refuse("the host has no memory for a copy of C");
    ts_gemm whole = *gemm;
    whole.matrices[TS_C] = (ts_matrix){copy, .pitch = gemm->n};
    if (ts_gemm_reads_c(gemm))
        copy_triangle(gemm, part, whole.matrices[TS_C], gemm->matrices[TS_C]);
    ts_call_fate fate = ts_gemm_multiply(context, &whole, TS_HOST, method, NULL);
    if (fate == TS_CALL_TAKEN)
        copy_triangle(gemm, part, gemm->matrices[TS_C], whole.matrices[TS_C]);
    free(copy);
    return fate;
}

static ts_call_fate serve(const ts_gemm *gemm, part_of_c part) {
    ts_dropin_mode mode = ts_dropin_mode_now();
    if (mode == TS_DROPIN_OFF)
        return TS_CALL_OFF;
    if (!ts_gemm_is_valid(gemm) || !ts_gemm_has_usual_scalars(gemm))
        return TS_CALL_NO_PRODUCT;
    ts_host_work work = ts_offload_work(gemm, 1);
    if (part != WHOLE)
        work = (ts_host_work){work.flops / 2, work.copied_bytes - ts_gemm_bytes(gemm, TS_B),
                              ts_gemm_bytes(gemm, TS_C) / TRIANGLE_RATE};
    if (mode == TS_DROPIN_AUTO && !ts_offload_may_gain(gemm, work, ts_offload_cores()))
        return TS_CALL_NO_GAIN;
    int gpu = ts_device_for_host(), method;
    if (mode == TS_DROPIN_AUTO && gpu == TS_ON_CPU)
        return TS_CALL_NO_GPU;

    ts_loan loan;
    ts_call_fate fate = ts_device_borrow(gpu, &loan);
    if (fate != TS_CALL_TAKEN)
        return fate;
    fate = ts_offload_decide(loan.context, gemm, work, &method);
    if (fate == TS_CALL_TAKEN && gpu != TS_ON_CPU && !ts_driver_settle(NULL))
        fate = TS_CALL_UNSUPPORTED;
    if (fate == TS_CALL_TAKEN)
        fate = part == WHOLE ? ts_gemm_multiply(loan.context, gemm, TS_HOST, method, NULL)
                             : multiply_triangle(loan.context, gemm, part, method);
    ts_device_return(&loan);
    return fate;
}

ts_call_fate ts_host_gemm(const ts_gemm *gemm) {
    return serve(gemm, WHOLE);
}

ts_call_fate ts_host_syrk(const ts_gemm *gemm, bool is_upper) {
    return serve(gemm, is_upper ? UPPER : LOWER);
}
