#include "arrays/elementwise.h"

#include <math.h>

#include "core/tiling.h"
#include "runtime/comm.h"

typedef struct {
    ts_run *run;
    const ts_elementwise *operation;
    int64_t capacity; /* of each buffer, in elements */
    void *operands[TS_STREAM_MAX_SOURCES];
} checker;

static ts_exact exact_element(const void *array, ts_dtype dtype, int64_t index) {
    if (!ts_dtype_is_float(dtype))
        return (ts_exact){{(long double)ts_element_integer(array, dtype, index), 0}};
    ts_complex value = ts_element_complex(array, dtype, index);
    return (ts_exact){{value.real, value.imag}};
}

static void compare(const checker *self, int64_t index, ts_exact element, ts_check *check) {
    const ts_elementwise *operation = self->operation;
    ts_exact operands[TS_STREAM_MAX_SOURCES];
    for (int s = 0; s < self->run->source_count; s++)
        operands[s] = exact_element(self->operands[s], operation->check_dtype, index);
    for (int part = 0; part < ts_dtype_parts(operation->dtype); part++) {
        double bound;
        long double expected = operation->expect(operation->context, operands, part, &bound);
        long double found = element.part[part];
        /* An expected NaN must be NaN, and a value that overflows the type must be that infinity.
         */
        double stored = ts_real_is_single(operation->dtype) ? (float)expected : (double)expected;
        if (isfinite(stored))
            ts_check_add(check, (double)fabsl(found - expected), bound);
        else
            ts_check_add(check, found == stored || (isnan(found) && isnan(stored)) ? 0 : INFINITY,
                         0);
    }
}

static void check_piece(checker *self, const ts_box *piece, const ts_box *slab,
                        const void *result) {
    ts_run *run = self->run;
    for (int s = 0; s < run->source_count; s++)
        ts_loader_read(&run->engine.loader, &run->sources[s], piece, self->operation->check_dtype,
                       self->operands[s]);
    ts_runs runs = ts_box_runs(piece, slab);
#pragma omp parallel
    {
        ts_check own = {0};
        for (int64_t r = 0; r < runs.count; r++) {
            int64_t offset = ts_runs_offset(&runs, r);
#pragma omp for nowait
            for (int64_t i = 0; i < runs.length; i++)
                compare(self, r * runs.length + i,
                        exact_element(result, self->operation->dtype, offset + i), &own);
        }
#pragma omp critical
        ts_check_merge(&run->record.check, &own);
    }
}

/* Reads the operands once more, on the host, and compares every element. */
static void check_slab(void *context, const ts_box *slab, const void *result) {
    checker *self = context;
    ts_tiling pieces = ts_tiling_make(slab, &self->run->sources[0].block, self->capacity);
    for (int64_t index = 0; index < pieces.count; index++) {
        ts_box piece = ts_tiling_tile(&pieces, index);
        check_piece(self, &piece, slab, result);
    }
}

static ts_status prepare_check(checker *self) {
    ts_device *device = self->run->engine.device;
    self->capacity = device->budget.slab / ts_dtype_size(TS_C128);
    ts_status status = TS_OK;
    for (int s = 0; s < self->run->source_count; s++)
        self->operands[s] = ts_device_alloc(device, TS_MEMORY_HOST, device->budget.slab, &status);
    return ts_comm_agree(status);
}

ts_status ts_elementwise_run(ts_run *run, const ts_elementwise *operation) {
    ts_stream stream = {.sources = run->sources,
                        .source_count = run->source_count,
                        .shape = run->sources[0].shape,
                        .dtype = operation->dtype,
                        .kernel = operation->kernel,
                        .context = operation->context};
    run->record.unit = "GB/s";
    run->record.work = (double)(ts_shape_elements(&stream.shape) * ts_dtype_size(stream.dtype)) *
                       (stream.source_count + 1);
    ts_status status = ts_run_begin(run, &stream.shape, stream.dtype);
    checker check = {.run = run, .operation = operation};
    if (!status && run->options.check) {
        status = prepare_check(&check);
        stream.check = (ts_observer){check_slab, &check};
    }
    return status ? status : ts_stream_run(&run->engine, &stream);
}
