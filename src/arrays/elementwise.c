#include "arrays/elementwise.h"

#include <math.h>

#include "core/tiling.h"
#include "runtime/comm.h"

typedef struct {
    ts_run *run;
    const ts_elementwise *operation;
    int64_t capacity;                        /* of each buffer, in elements */
    ts_view operands[TS_STREAM_MAX_SOURCES]; /* each as it is broadcast over the piece in hand */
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
    for (int s = 0; s < self->run->source_count; s++) {
        const ts_view *view = &self->operands[s];
        operands[s] = exact_element(view->data, view->dtype,
                                    view->box.axes ? ts_view_offset(view, index) : index);
    }
    for (int part = 0; part < ts_dtype_parts(operation->dtype); part++) {
        double bound;
        long double expected = operation->expect(operation->context, operands, part, &bound);
        long double found = element.part[part];
        /* An expected NaN must be NaN, and a value that overflows the type must be that infinity.
         */
        double stored = ts_real_is_single(operation->dtype) ? (float)expected : (double)expected;
        if (isinf(bound) && operation->may_abstain)
            check->unverified++;
        else if (isfinite(stored))
            ts_check_add(check, (double)fabsl(found - expected), bound);
        else
            ts_check_add(check, found == stored || (isnan(found) && isnan(stored)) ? 0 : INFINITY,
                         0);
    }
}

/* A view that needs no broadcasting gets no axes, and is indexed directly. */
static void read_operand(checker *self, int index, const ts_box *piece) {
    ts_source *source = &self->run->sources[index];
    ts_view *view = &self->operands[index];
    ts_box own = ts_box_before_broadcast(piece, &source->shape);
    ts_loader_read(&self->run->engine.loader, source, &own, view->dtype, view->data);
    view->box = ts_box_elements(&own) < ts_box_elements(piece) ? *piece : (ts_box){0};
    for (int axis = 0, its = own.axes - piece->axes; axis < piece->axes; axis++, its++)
        view->strides[axis] =
            its >= 0 && own.range[its].count > 1 ? ts_box_elements_from(&own, its + 1) : 0;
}

static void check_piece(checker *self, const ts_box *piece, const ts_box *slab,
                        const void *result) {
    ts_run *run = self->run;
    for (int s = 0; s < run->source_count; s++)
        read_operand(self, s, piece);
    ts_runs runs = ts_box_runs(piece, slab);
#pragma omp parallel
    {
        ts_check own = {0};
        for (int64_t r = 0; r < runs.count; r++) {
            int64_t offset = ts_runs_offset(&runs, r);
#pragma omp for nowait
            for (int64_t i = 0; i < runs.length; i++)
                compare(self, r * runs.length + i,
                        exact_element(result, self->operation->result_dtype, offset + i), &own);
        }
#pragma omp critical
        ts_check_merge(&run->record.check, &own);
    }
}

/* Reads the operands once more, on the host, and compares every element. */
static void check_slab(void *context, const ts_box *slab, const void *result) {
    checker *self = context;
    const ts_source *first = self->run->sources;
    ts_shape grain = self->run->source_count > 0 && first->block.axes == slab->axes
                         ? first->block
                         : ts_shape_ones(slab->axes);
    ts_tiling pieces = ts_tiling_make(slab, &grain, self->capacity);
    for (int64_t index = 0; index < pieces.count; index++) {
        ts_box piece = ts_tiling_tile(&pieces, index);
        check_piece(self, &piece, slab, result);
    }
}

static ts_status prepare_check(checker *self) {
    ts_device *device = self->run->engine.device;
    int64_t bytes = 2 * device->budget.slab / ts_max(self->run->source_count, 2);
    self->capacity = bytes / ts_dtype_size(TS_C128);
    ts_status status = TS_OK;
    for (int s = 0; s < self->run->source_count; s++)
        self->operands[s] = (ts_view){ts_device_alloc(device, TS_MEMORY_HOST, bytes, &status),
                                      .dtype = self->operation->check_dtype};
    return ts_comm_agree(status);
}

ts_status ts_elementwise_run(ts_run *run, const ts_elementwise *operation) {
    ts_stream stream = {.sources = run->sources,
                        .source_count = run->source_count,
                        .shape = operation->shape,
                        .dtype = operation->dtype,
                        .kernel = operation->kernel,
                        .context = operation->context};
    run->record.unit = "GB/s";
    run->record.work =
        (double)(ts_shape_elements(&stream.shape) * ts_dtype_size(operation->result_dtype));
    for (int s = 0; s < run->source_count; s++)
        run->record.work +=
            (double)(ts_shape_elements(&run->sources[s].shape) * ts_dtype_size(stream.dtype));
    ts_status status = ts_run_begin(run, &stream.shape, operation->result_dtype);
    checker check = {.run = run, .operation = operation};
    if (!status && run->options.check) {
        status = prepare_check(&check);
        stream.check = (ts_observer){check_slab, &check};
    }
    return status ? status : ts_stream_run(&run->engine, &stream);
}
