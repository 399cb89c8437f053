#include <inttypes.h>

#include "core/parse.h"
#include "core/text.h"
#include "linalg/forecast.h"
#include "linalg/freivalds.h"
#include "linalg/resumption.h"
#include "linalg/scales.h"
#include "patterns/run.h"
#include "runtime/comm.h"

/* Sets the factors and the problem's m, k and n. */
static ts_status fit_shapes(ts_run *run, const ts_matmul_options *given, ts_panels *product,
                            ts_panels_problem *problem) {
    const bool transposed[] = {given->transpose_a, given->transpose_b};
    int64_t depth[TS_SIDES];
    for (int side = 0; side < TS_SIDES; side++) {
        ts_source *source = &run->sources[side];
        if (source->shape.axes != 2)
            return ts_fail(TS_BAD_INPUT, "%s has the shape %s, but matmul needs two axes",
                           source->text, ts_text_shape(&source->shape).text);
        bool k_first = transposed[side] == (side == TS_SIDE_A);
        product->factors[side] = (ts_panels_factor){source, k_first, NULL};
        depth[side] = source->shape.size[k_first ? 0 : 1];
        problem->extent[side] = source->shape.size[k_first ? 1 : 0];
    }
    problem->k = depth[TS_SIDE_A];
    if (depth[TS_SIDE_B] != problem->k)
        return ts_fail(TS_BAD_INPUT,
                       "the shapes do not fit: %s%s is %" PRId64 "x%" PRId64 " and %s%s is %" PRId64
                       "x%" PRId64 ", but A needs as many columns as B has rows; see "
                       "--transpose-a and --transpose-b",
                       run->sources[0].text, transposed[TS_SIDE_A] ? " transposed" : "",
                       problem->extent[TS_SIDE_A], depth[TS_SIDE_A], run->sources[1].text,
                       transposed[TS_SIDE_B] ? " transposed" : "", depth[TS_SIDE_B],
                       problem->extent[TS_SIDE_B]);
    return TS_OK;
}

static void record_plan(ts_record *record, const ts_panels_plan *plan) {
    const ts_panels_problem *problem = &plan->problem;
    json_int_t m = problem->extent[TS_SIDE_A], k = problem->k, n = problem->extent[TS_SIDE_B];
    record->unit = "GFLOP/s";
    record->work = 2 * (double)m * (double)k * (double)n;
    json_object_update_new(
        record->result,
        json_pack("{s:I, s:I, s:I, s:[i, i], s:[I, I], s:I, s:I}", "m", m, "k", k, "n", n, "grid",
                  plan->grid[TS_SIDE_A], plan->grid[TS_SIDE_B], "tile",
                  (json_int_t)plan->tile[TS_SIDE_A], (json_int_t)plan->tile[TS_SIDE_B], "panel",
                  (json_int_t)plan->panel, "panel_depth", (json_int_t)problem->panel_depth));
}

/* For `auto`: the most moduli that are faster than BLAS on every rank and leave all in memory. */
static int count_worthwhile(const ts_device *device, ts_panels_problem problem, ts_scales *scales) {
    const ts_product_rates *rates = scales->kernels->rates(&device->identity);
    scales->most_moduli = 1; /* the workspace of each plan below follows this */
    ts_scales_reserve(scales, &problem);
    ts_panels_plan plan = ts_panels_plan_make(&problem);
    scales->most_moduli = (int)ts_comm_least(rates ? ts_forecast_moduli(rates, &plan) : 0);
    while (scales->most_moduli > 0 && !ts_panels_plan_make(&problem).resident)
        scales->most_moduli--;
    return scales->most_moduli < ts_forecast_usual_moduli(&problem) ? 0 : scales->most_moduli;
}

/* 0 for BLAS. */
static int most_moduli(const ts_device *device, int method, const ts_panels_problem *problem,
                       ts_scales *scales) {
    if (method == TS_MATMUL_BLAS || problem->k == 0)
        return 0;
    return method == TS_MATMUL_AUTO ? count_worthwhile(device, *problem, scales) : TS_MOST_MODULI;
}

static void record_method(ts_record *record, const ts_scales *scales, int method) {
    bool is_modular = method == TS_MATMUL_MODULAR || (scales->most_moduli && !scales->refusal);
    const ts_guard_verdict *verdict = &scales->verdict;
    record->method = is_modular ? "modular" : "blas";
    if (is_modular) {
        json_object_update_new(record->result, json_pack("{s:i, s:f}", "moduli", verdict->moduli,
                                                         "error_bound", verdict->bound));
        record->outcome =
            ts_sprintf("modular, with %d moduli: each element is within %.2g (|A| |B|)",
                       verdict->moduli, verdict->bound);
    } else if (scales->refusal) {
        json_object_set_new(record->result, "guard", json_string(scales->refusal));
        record->outcome = ts_sprintf("multiplied by BLAS, because %s", scales->refusal);
    }
}

static ts_status run_matmul(ts_run *run, const void *arguments) {
    const ts_matmul_options *given = arguments;
    int method = given->method;
    if (ts_count_validate("--method", method, 0, TS_MATMUL_MODULAR))
        return TS_BAD_INPUT;
    ts_panels product = {0};
    ts_panels_problem problem = {.ranks = ts_comm_size()};
    ts_status status = fit_shapes(run, given, &product, &problem);
    if (!status)
        status = ts_run_float_dtype(run, false, &product.dtype);
    ts_shape shape = {2, {problem.extent[TS_SIDE_A], problem.extent[TS_SIDE_B]}};
    if (!status)
        status = ts_shape_validate(&shape, "the result");
    if (!status)
        status = ts_run_open_journal(run, &shape, "element", ts_shape_elements(&shape));
    if (!status)
        status = ts_run_begin(run, &shape, product.dtype);
    if (status)
        return status;

    const ts_device *device = run->engine.device;
    problem.element_size = ts_dtype_size(product.dtype);
    problem.memory = device->budget.device - (run->checkpoint.path ? TS_SCALAR_RESERVE : 0);
    problem.must_stream = run->checkpoint.is_resumed;
    problem.panel_depth = device->backend->product->panel_depth;
    if (run->options.check)
        problem.most_tile_rows = ts_freivalds_most_rows(&device->budget, problem.extent[TS_SIDE_B]);
    ts_scales scales = {.kernels = device->backend->modular,
                        .may_fall_back = method == TS_MATMUL_AUTO};
    scales.most_moduli = most_moduli(device, method, &problem, &scales);
    if (scales.most_moduli)
        ts_scales_reserve(&scales, &problem);
    product.plan = ts_panels_plan_make(&problem);
    record_plan(&run->record, &product.plan);

    ts_freivalds *check = NULL;
    if (run->options.check)
        status = ts_freivalds_attach(&run->engine, &product, &run->record.check, &check);
    if (!status && scales.most_moduli)
        status = ts_scales_attach(&scales, &run->engine, &product);
    /* A product that fits is one tile, and has nothing to save. */
    ts_resumption resumption = {0};
    if (!status && run->checkpoint.path && !product.plan.resident && ts_shape_elements(&shape) > 0)
        status =
            ts_resumption_attach(&resumption, &run->journal, &run->engine, run->output, &product);
    if (!status)
        status = ts_panels_run(&run->engine, &product);
    if (status && scales.refusal)
        ts_set_error("--method modular cannot multiply these operands: %s; use --method blas",
                     scales.refusal);
    record_method(&run->record, &scales, method);
    ts_resumption_free(&resumption);
    ts_scales_free(&scales);
    ts_freivalds_free(check);
    return status;
}

ts_matmul_options ts_matmul_defaults(void) {
    return (ts_matmul_options){.common = ts_defaults()};
}

ts_status ts_matmul(ts_context *context, const ts_array *a, const ts_array *b,
                    const ts_matmul_options *options, ts_array *result) {
    ts_matmul_options given = options ? *options : ts_matmul_defaults();
    return ts_run_operation(context, &(ts_operation){"matmul", run_matmul, &given, &given.common,
                                                     result, .operands = {{"A", a}, {"B", b}},
                                                     .takes_checkpoint = true});
}
