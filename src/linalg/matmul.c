#include <inttypes.h>

#include "core/parse.h"
#include "core/text.h"
#include "data/describing.h"
#include "data/identity.h"
#include "linalg/forecast.h"
#include "linalg/freivalds.h"
#include "linalg/resumption.h"
#include "linalg/scales.h"
#include "patterns/redistribution.h"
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
        product->factors[side] = (ts_panels_factor){source, .k_first = k_first};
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

static ts_status add_addend(ts_run *run, const ts_matmul_options *given, const ts_shape *shape,
                            ts_panels *product) {
    bool has_beta = given->beta.real != 0 || given->beta.imag != 0;
    if (!given->plus && has_beta && (given->beta.real != 1 || given->beta.imag != 0))
        return ts_fail(TS_BAD_INPUT, "--beta multiplies C; give --plus C too");
    if (!given->plus)
        return TS_OK;
    ts_source *source;
    ts_status status = ts_run_add_source(run, "C", given->plus, &source);
    if (status)
        return status;
    if (!ts_shape_equal(&source->shape, shape))
        return ts_fail(
            TS_BAD_INPUT,
            "the shapes do not fit: %s is %s and the product is %s, but --plus needs them equal",
            source->text, ts_text_shape(&source->shape).text, ts_text_shape(shape).text);
    product->addend = has_beta ? source : NULL;
    product->beta = given->beta;
    return TS_OK;
}

/* Sets the type, and what depends on it. */
static ts_status choose_type(const ts_run *run, const ts_matmul_options *given,
                             ts_panels *product) {
    product->alpha = given->alpha;
    ts_status status = ts_run_float_dtype(run, product->alpha.imag != 0 || product->beta.imag != 0,
                                          &product->dtype);
    if (!status)
        status = ts_run_narrow_factor(&product->alpha, product->dtype);
    if (!status)
        status = ts_run_narrow_factor(&product->beta, product->dtype);
    product->factors[TS_SIDE_A].is_conjugated =
        given->conjugate_a && ts_dtype_is_complex(product->dtype);
    product->factors[TS_SIDE_B].is_conjugated =
        given->conjugate_b && ts_dtype_is_complex(product->dtype);
    return status;
}

/* If B is the transpose of A, both factors read one array. Of two views of the same memory, that is
 * the one whose rows are contiguous, and `twin` is a second source of it. */
static void find_gram(ts_panels *product, ts_panels_problem *problem, ts_source *twin) {
    ts_panels_factor *a = &product->factors[TS_SIDE_A], *b = &product->factors[TS_SIDE_B];
    problem->is_gram =
        problem->extent[TS_SIDE_A] > 0 && problem->k > 0 &&
        ts_arrays_are_one(a->source->array, b->source->array, a->k_first != b->k_first);
    if (!problem->is_gram)
        return;
    const ts_view *view = &a->source->local.view;
    bool takes_b = a->k_first != b->k_first &&
                   ts_comm_any(ts_box_elements(&view->box) > 0 && !ts_view_is_dense(view));
    const ts_panels_factor *kept = takes_b ? b : a;
    if (a->k_first != b->k_first) {
        ts_source_init(twin, kept->source->array, kept->source->text);
        a->k_first = b->k_first = kept->k_first;
        a->source = kept->source;
        b->source = twin;
    }
    problem->is_one_operand =
        !ts_panels_conjugates_on_load(a, TS_SIDE_A) && !ts_panels_conjugates_on_load(b, TS_SIDE_B);
}

static void record_plan(ts_record *record, const ts_panels *product) {
    const ts_panels_plan *plan = &product->plan;
    const ts_panels_problem *problem = &plan->problem;
    json_int_t m = problem->extent[TS_SIDE_A], k = problem->k, n = problem->extent[TS_SIDE_B];
    record->unit = "GFLOP/s";
    record->work =
        (ts_dtype_is_complex(product->dtype) ? 8 : 2) * (double)m * (double)k * (double)n;
    json_object_update_new(
        record->result,
        json_pack("{s:I, s:I, s:I, s:b, s:[i, i], s:i, s:[I, I], s:I, s:I}", "m", m, "k", k, "n", n,
                  "gram", problem->is_gram, "grid", plan->grid[TS_SIDE_A], plan->grid[TS_SIDE_B],
                  "layers", plan->layers, "tile", (json_int_t)plan->tile[TS_SIDE_A],
                  (json_int_t)plan->tile[TS_SIDE_B], "panel", (json_int_t)plan->panel,
                  "panel_depth", (json_int_t)problem->panel_depth));
}

/* For `auto`: the most moduli that are faster than BLAS on every rank and leave all in memory. */
static int count_worthwhile(const ts_device *device, ts_panels_problem problem, ts_scales *scales) {
    const ts_product_rates *rates = scales->kernels->rates(&device->identity);
    if (ts_comm_any(!rates))
        return 0;
    scales->most_moduli = 1; /* the workspace of each plan below follows this */
    ts_scales_reserve(scales, &problem);
    ts_panels_plan plan = ts_panels_plan_make(&problem);
    scales->affordable = (int)ts_comm_least(ts_forecast_moduli(rates, &plan, scales->dtype));
    scales->most_moduli = (int)ts_min(scales->affordable, ts_moduli_most(scales->dtype));
    while (scales->most_moduli > 0 && !ts_panels_plan_make(&problem).resident)
        scales->most_moduli--;
    return scales->most_moduli < ts_forecast_usual_moduli(scales->dtype, problem.k)
               ? 0
               : scales->most_moduli;
}

/* 0 for BLAS. */
static int most_moduli(const ts_device *device, int method, const ts_panels_problem *problem,
                       ts_scales *scales) {
    if (method == TS_MATMUL_BLAS || problem->k == 0)
        return 0;
    return scales->must_gain ? count_worthwhile(device, *problem, scales)
                             : ts_moduli_most(scales->dtype);
}

static void record_method(ts_record *record, const ts_scales *scales, int method) {
    bool is_modular = method == TS_MATMUL_MODULAR || (scales->most_moduli && !scales->refusal);
    const ts_guard_verdict *verdict = &scales->verdict;
    record->method = is_modular ? "modular" : "blas";
    if (is_modular) {
        json_object_update_new(record->result, json_pack("{s:i, s:f}", "moduli", verdict->moduli,
                                                         "error_bound", verdict->bound));
        if (verdict->tests_elements)
            json_object_set_new(record->result, "redone",
                                json_integer(ts_comm_total(scales->redone)));
        record->outcome =
            ts_sprintf("modular, with %d moduli: each element is within %.2g (|A| |B|)",
                       verdict->moduli, verdict->bound);
    } else if (scales->refusal) {
        json_object_set_new(record->result, "guard", json_string(scales->refusal));
        record->outcome = ts_sprintf("multiplied by BLAS, because %s", scales->refusal);
    }
}

/* Validates the arguments, and describes the product but for its memory. */
static ts_status describe(ts_run *run, const ts_matmul_options *given, ts_panels *product,
                          ts_panels_problem *problem, ts_shape *shape) {
    ts_status status = ts_count_validate("--method", given->method, 0, TS_MATMUL_MODULAR_IF_FASTER);
    if (!status)
        status = fit_shapes(run, given, product, problem);
    *shape = (ts_shape){2, {problem->extent[TS_SIDE_A], problem->extent[TS_SIDE_B]}};
    if (!status)
        status = ts_shape_validate(shape, "the result");
    if (!status)
        status = add_addend(run, given, shape, product);
    if (!status)
        status = choose_type(run, given, product);
    if (status)
        return status;
    problem->element_size = ts_dtype_size(product->dtype);
    problem->has_addend = product->addend;
    run->description =
        ts_description_of_product(run->sources[0].array->description, given->transpose_a,
                                  run->sources[1].array->description, !given->transpose_b);
    return TS_OK;
}

static void make_plan(const ts_run *run, int method, ts_panels_problem problem, ts_panels *product,
                      ts_scales *scales) {
    const ts_device *device = run->engine.device;
    problem.memory = device->budget.device - (run->checkpoint.path ? TS_SCALAR_RESERVE : 0);
    if (problem.is_gram && problem.ranks > 1)
        problem.memory -= TS_MOVER_SLABS * device->budget.slab;
    problem.must_stream = run->checkpoint.is_resumed;
    problem.panel_depth = device->backend->product->panel_depth;
    if (run->options.check)
        ts_freivalds_reserve(&device->budget, product->dtype, &problem);
    *scales = (ts_scales){device->backend->modular, product->dtype,
                          .must_gain = method != TS_MATMUL_MODULAR,
                          .may_fall_back = method == TS_MATMUL_AUTO};
    scales->most_moduli = most_moduli(device, method, &problem, scales);
    if (scales->most_moduli)
        ts_scales_reserve(scales, &problem);
    product->plan = ts_panels_plan_make(&problem);
    product->writes_mirrors = problem.is_gram && !product->plan.resident &&
                              (!run->engine.result || product->plan.layers == problem.ranks);
}

static ts_status run_matmul(ts_run *run, const void *arguments) {
    const ts_matmul_options *given = arguments;
    int method = given->method;
    ts_panels product = {0};
    ts_panels_problem problem = {.ranks = ts_comm_size()};
    ts_shape shape;
    ts_status status = describe(run, given, &product, &problem, &shape);
    if (!status)
        status = ts_run_open_journal(run, &shape, "element", ts_shape_elements(&shape));
    if (!status)
        status = ts_run_begin(run, &shape, product.dtype);
    if (status)
        return status;

    ts_source twin;
    find_gram(&product, &problem, &twin);
    ts_scales scales;
    make_plan(run, method, problem, &product, &scales);
    record_plan(&run->record, &product);
    if (method == TS_MATMUL_MODULAR_IF_FASTER && !scales.most_moduli)
        return ts_fail(TS_BAD_INPUT, "the modular method would not be faster than BLAS for this "
                                     "shape, device and free memory");
    /* A product that fits has all its operands on the GPU before it stores anything on the host. */
    if (product.plan.resident && !run->options.check && run->engine.result &&
        run->engine.result->place == TS_HOST && !run->engine.device->backend->is_host)
        run->engine.result_overlaps_operand = false;

    ts_freivalds *check = NULL;
    if (run->options.check)
        status = ts_freivalds_attach(&run->engine, &product, run->checkpoint.is_resumed,
                                     &run->record.check, &check);
    if (!status && scales.most_moduli)
        status = ts_scales_attach(&scales, &run->engine, &product);
    /* A product that fits is one tile, and has nothing to save. */
    ts_resumption resumption = {0};
    if (!status && run->checkpoint.path && !product.plan.resident && ts_shape_elements(&shape) > 0)
        status =
            ts_resumption_attach(&resumption, &run->journal, &run->engine, run->output, &product);
    if (!status)
        status = ts_panels_run(&run->engine, &product);
    if (status && scales.refusal && method == TS_MATMUL_MODULAR)
        ts_set_error("--method modular cannot multiply these operands: %s; use --method blas",
                     scales.refusal);
    record_method(&run->record, &scales, method);
    ts_resumption_free(&resumption);
    ts_scales_free(&scales);
    ts_freivalds_free(check);
    return status;
}

ts_matmul_options ts_matmul_defaults(void) {
    return (ts_matmul_options){.common = ts_defaults(), .alpha = {1, 0}, .beta = {1, 0}};
}

ts_status ts_matmul(ts_context *context, const ts_array *a, const ts_array *b,
                    const ts_matmul_options *options, ts_array *result) {
    ts_matmul_options given = options ? *options : ts_matmul_defaults();
    return ts_run_operation(context,
                            &(ts_operation){"matmul", run_matmul, &given, &given.common, result,
                                            .operands = {{"A", a}, {"B", b}},
                                            .takes_checkpoint = true, .takes_complex = true});
}
