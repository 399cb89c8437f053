#include <inttypes.h>

#include "comm/comm.h"
#include "commands/matmul/freivalds.h"
#include "commands/run.h"
#include "core/text.h"
#include "kernels/product.h"

typedef struct {
    bool transposed[TS_SIDES];
    int method;
} matmul_options;

static const ts_option options[] = {
    {.name = "transpose-a",
     .kind = TS_OPTION_FLAG,
     .offset = offsetof(matmul_options, transposed[TS_SIDE_A]),
     .help = "Use the transpose of A"},
    {.name = "transpose-b",
     .kind = TS_OPTION_FLAG,
     .offset = offsetof(matmul_options, transposed[TS_SIDE_B]),
     .help = "Use the transpose of B"},
    {.name = "method",
     .kind = TS_OPTION_CHOICE,
     .offset = offsetof(matmul_options, method),
     .argument = "auto|blas",
     .initial = "auto",
     .help = "blas is cuBLAS on a GPU and OpenBLAS on the CPU; auto picks it"},
    {0},
};

/* Sets the factors and the problem's m, k and n. */
static ts_status fit_shapes(ts_run *run, ts_panels *product, ts_panels_problem *problem) {
    const matmul_options *own = run->request->options;
    int64_t depth[TS_SIDES];
    for (int side = 0; side < TS_SIDES; side++) {
        ts_source *source = &run->sources[side];
        if (source->shape.axes != 2)
            return ts_fail(TS_BAD_INPUT, "%s has the shape %s, but matmul needs two axes",
                           source->text, ts_text_shape(&source->shape).text);
        bool k_first = own->transposed[side] == (side == TS_SIDE_A);
        product->factors[side] = (ts_panels_factor){source, k_first};
        depth[side] = source->shape.size[k_first ? 0 : 1];
        problem->extent[side] = source->shape.size[k_first ? 1 : 0];
    }
    problem->k = depth[TS_SIDE_A];
    if (depth[TS_SIDE_B] != problem->k)
        return ts_fail(TS_BAD_INPUT,
                       "the shapes do not fit: %s%s is %" PRId64 "x%" PRId64 " and %s%s is %" PRId64
                       "x%" PRId64 ", but A needs as many columns as B has rows; see "
                       "--transpose-a and --transpose-b",
                       run->sources[0].text, own->transposed[TS_SIDE_A] ? " transposed" : "",
                       problem->extent[TS_SIDE_A], depth[TS_SIDE_A], run->sources[1].text,
                       own->transposed[TS_SIDE_B] ? " transposed" : "", depth[TS_SIDE_B],
                       problem->extent[TS_SIDE_B]);
    return TS_OK;
}

static void record_plan(ts_record *record, const ts_panels_plan *plan) {
    const ts_panels_problem *problem = &plan->problem;
    json_int_t m = problem->extent[TS_SIDE_A], k = problem->k, n = problem->extent[TS_SIDE_B];
    record->method = "blas";
    record->unit = "GFLOP/s";
    record->work = 2 * (double)m * (double)k * (double)n;
    json_object_update_new(record->result,
                           json_pack("{s:I, s:I, s:I, s:[i, i], s:[I, I], s:I}", "m", m, "k", k,
                                     "n", n, "grid", plan->grid[TS_SIDE_A], plan->grid[TS_SIDE_B],
                                     "tile", (json_int_t)plan->tile[TS_SIDE_A],
                                     (json_int_t)plan->tile[TS_SIDE_B], "panel",
                                     (json_int_t)plan->panel));
}

static ts_status run_matmul(ts_run *run) {
    ts_panels product = {0};
    ts_panels_problem problem = {.ranks = ts_comm_size()};
    ts_status status = fit_shapes(run, &product, &problem);
    if (!status)
        status = ts_run_real_dtype(run, &product.dtype);
    if (!status)
        status = ts_run_begin(
            run, &(ts_shape){2, {problem.extent[TS_SIDE_A], problem.extent[TS_SIDE_B]}},
            product.dtype);
    if (status)
        return status;

    const ts_device *device = &run->engine.device;
    problem.element_size = ts_dtype_size(product.dtype);
    problem.memory = device->budget.device;
    problem.panel_depth = device->backend->product->panel_depth;
    if (run->request->check)
        problem.most_tile_rows = ts_freivalds_most_rows(&device->budget, problem.extent[TS_SIDE_B]);
    product.plan = ts_panels_plan_make(&problem);
    record_plan(&run->record, &product.plan);

    ts_freivalds *check = NULL;
    if (run->request->check)
        status = ts_freivalds_attach(&run->engine, &product, &run->record.check, &check);
    if (!status)
        status = ts_panels_run(&run->engine, &product);
    ts_freivalds_free(check);
    return status;
}

const ts_command ts_matmul_command = {
    .name = "matmul",
    .operands = "A B",
    .operand_count = 2,
    .summary = "Multiply two matrices",
    .example = "mpirun -np 2 build/tessera matmul inputs/a.h5 inputs/b.h5 -o c.h5 --check",
    .options = options,
    .options_size = sizeof(matmul_options),
    .run = run_matmul,
};
