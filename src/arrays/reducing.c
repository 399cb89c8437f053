#include "arrays/reducing.h"

#include "arrays/reduction_check.h"

typedef struct {
    ts_dtype dtype;
    json_t *result;
    double value;
    ts_reduction_check *check; /* may be NULL */
} results_seen;

static void check_band(void *context, const ts_box *band, ts_range share, bool shared) {
    ts_reduction_check_band(((results_seen *)context)->check, band, share, shared);
}

static void see_results(void *context, const ts_box *box, const void *elements) {
    results_seen *self = context;
    if (self->check)
        ts_reduction_check_compare(self->check, box, elements);
    if (box->axes > 0)
        return;
    ts_complex value = ts_element_complex(elements, self->dtype, 0);
    self->value = value.real;
    json_object_set_new(self->result, "value",
                        ts_dtype_is_complex(self->dtype)
                            ? json_pack("[oo]", ts_json_real(value.real), ts_json_real(value.imag))
                        : ts_dtype_is_float(self->dtype)
                            ? ts_json_real(value.real)
                            : json_integer(ts_element_integer(elements, self->dtype, 0)));
}

ts_status ts_reducing_run(ts_run *run, ts_reduction reduction, double *value) {
    ts_shape shape = ts_reduction_result_shape(&reduction.shape, reduction.axis);
    if (reduction.source) {
        int64_t read = ts_shape_elements(&reduction.shape) +
                       (reduction.weights ? reduction.weights->shape.size[0] : 0);
        run->record.unit = "GB/s";
        run->record.work =
            (double)(read * ts_dtype_size(reduction.dtype) +
                     ts_shape_elements(&shape) * ts_dtype_size(reduction.result_dtype));
    }
    ts_status status = ts_run_begin(run, &shape, reduction.result_dtype);
    results_seen seen = {.dtype = reduction.result_dtype, .result = run->record.result};
    ts_reduction_check check;
    if (!status && run->options.check && reduction.source) {
        status = ts_reduction_check_init(&check, &run->engine, &reduction, &run->record.check);
        reduction.most_outputs = check.capacity;
        reduction.check_band = check_band;
        seen.check = &check;
    }
    if (seen.check || shape.axes == 0)
        reduction.observer = (ts_observer){see_results, &seen};
    if (!status)
        status = ts_reduction_run(&run->engine, &reduction);
    if (value)
        *value = seen.value;
    return status;
}
