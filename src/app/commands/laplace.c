#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "app/command.h"
#include "core/text.h"

enum { WALLS = 6, ARRAYS = 3 };

typedef struct {
    ts_laplace_options library;
    const char *walls[WALLS], *arrays[ARRAYS], *spacing;
} laplace_options;

#define FIELD(name) offsetof(laplace_options, library.name)
#define TEXT(option, field, value, text)                                                           \
    {.name = (option),                                                                             \
     .kind = TS_OPTION_TEXT,                                                                       \
     .offset = offsetof(laplace_options, field),                                                   \
     .argument = (value),                                                                          \
     .help = (text)}

/* The walls come first, in the order of `walls`. */
static const ts_option options[] = {
    TEXT("left", walls[0], "WALL",
         "The wall at the start of the last axis. A WALL is a fixed value; flux:Q, for an inflow "
         "of Q "
         "for each unit of its area, so that flux:0 insulates; or periodic, as the opposite wall "
         "must then be (default: fixed at the values of GRID, or at 0)"),
    TEXT("right", walls[1], "WALL", "The wall at the end of the last axis; see --left"),
    TEXT("top", walls[2], "WALL", "The wall at the start of the axis before the last; see --left"),
    TEXT("bottom", walls[3], "WALL", "The wall opposite --top; see --left"),
    TEXT("front", walls[4], "WALL", "The wall at the start of the first of three axes; see --left"),
    TEXT("back", walls[5], "WALL", "The wall opposite --front; see --left"),
    {.name = "shape",
     .kind = TS_OPTION_SHAPE,
     .offset = FIELD(shape),
     .argument = "SHAPE",
     .help = "In place of GRID, start from zeros on RxC or PxRxC points. As in GRID, the first and "
             "the last points along each axis are its walls"},
    TEXT("source", arrays[0], "F",
         "The right-hand side f, an operand of the grid's shape (default: 0)"),
    TEXT("coefficient", arrays[1], "K",
         "The conductivity k at each point, where 0 is an insulator. It can also give the grid's "
         "shape (default: 1)"),
    TEXT("fixed", arrays[2], "MASK",
         "Keep the values of GRID wherever MASK is not 0, and report the flux from each value of "
         "MASK"),
    TEXT("spacing", spacing, "H",
         "The distance between neighbouring points, or one for each axis, as in 0.2x0.1 (default: "
         "1)"),
    {.name = "method",
     .kind = TS_OPTION_CHOICE,
     .offset = FIELD(method),
     .argument = "multigrid|jacobi",
     .initial = "multigrid",
     .help = "Multigrid needs a few cycles at any size, while Jacobi needs about R x C sweeps"},
    {.name = "tol",
     .kind = TS_OPTION_REAL,
     .offset = FIELD(tol),
     .argument = "T",
     .reals = TS_REALS_NOT_NEGATIVE,
     .help = "Stop when the residual has fallen to T times the initial residual; 0 turns this test "
             "off. Without --tol and --atol, the run stops when its error is within 1e-6 max|u|"},
    {.name = "atol",
     .kind = TS_OPTION_REAL,
     .offset = FIELD(atol),
     .argument = "T",
     .reals = TS_REALS_NOT_NEGATIVE,
     .help = "Stop when the residual has fallen to T. The residual is the largest change that one "
             "Jacobi sweep would make"},
    {.name = "max-iter",
     .kind = TS_OPTION_COUNT,
     .offset = FIELD(max_iter),
     .argument = "N",
     .most = (int64_t)1 << 53,
     .help = "Stop after N multigrid cycles or Jacobi sweeps (default: 1000 cycles, or sweeps "
             "enough to leave only "
             "rounding error)"},
    {.name = "test-every",
     .kind = TS_OPTION_COUNT,
     .offset = FIELD(test_every),
     .argument = "K",
     .least = 1,
     .most = (int64_t)1 << 53,
     .help = "Jacobi tests the residual on sweeps 0, K, 2K, ... (default: 100)"},
    {0},
};

static ts_status parse_wall(const char *name, const char *text, ts_wall *wall) {
    const char flux[] = "flux:";
    wall->kind = !strcmp(text, "periodic")    ? TS_WALL_PERIODIC
                 : ts_text_starts(text, flux) ? TS_WALL_FLUX
                                              : TS_WALL_FIXED;
    const char *number = text + (wall->kind == TS_WALL_FLUX ? strlen(flux) : 0);
    if (wall->kind != TS_WALL_PERIODIC &&
        (ts_parse_real(name, number, &wall->value) || !isfinite(wall->value)))
        return ts_fail(TS_BAD_INPUT,
                       "--%s: '%s' is not a finite number, flux:Q or periodic; flux:0 insulates",
                       name, text);
    return TS_OK;
}

static ts_status parse_spacing(const char *text, double spacing[3]) {
    char *copy = ts_sprintf("%s", text), *rest = copy;
    ts_status status = TS_OK;
    for (int axis = 0; !status && rest; axis++) {
        if (axis == 3)
            status = ts_fail(TS_BAD_INPUT, "--spacing: '%s' has more than three values", text);
        else if (ts_parse_real("--spacing", strsep(&rest, "x"), &spacing[axis]) ||
                 ts_real_validate("--spacing", spacing[axis], TS_REALS_POSITIVE))
            status = TS_BAD_INPUT;
    }
    free(copy);
    return status;
}

static ts_status run_laplace(const ts_request *request) {
    laplace_options *given = request->options;
    ts_laplace_options *library = &given->library;
    library->common = request->common;
    ts_wall *const walls[] = {&library->left,   &library->right, &library->top,
                              &library->bottom, &library->front, &library->back};
    ts_status status = parse_spacing(given->spacing ? given->spacing : "1", library->spacing);
    for (int w = 0; !status && w < WALLS; w++)
        status = given->walls[w] ? parse_wall(options[w].name, given->walls[w], walls[w]) : TS_OK;
    ts_array *arrays[ARRAYS] = {0};
    for (int a = 0; !status && a < ARRAYS; a++)
        if (given->arrays[a])
            status =
                ts_array_open(request->context, given->arrays[a], &request->reading, &arrays[a]);
    library->source = arrays[0];
    library->coefficient = arrays[1];
    library->fixed = arrays[2];
    if (!status)
        status = ts_laplace(request->context, request->arrays[0], library, request->result);
    for (int a = 0; a < ARRAYS; a++)
        ts_array_free(arrays[a]);
    return status;
}

const ts_command ts_laplace_command = {
    .name = "laplace",
    .operands = "[GRID]",
    .operand_count = 1,
    .optional_count = 1,
    .checkpoints = true,
    .summary = "Solve -div(k grad u) = f on a 2-D or 3-D grid",
    .example = "mpirun -np 2 tessera laplace --shape 1000x777 --left 1 --check -o u.h5",
    .options = options,
    .options_size = sizeof(laplace_options),
    .run = run_laplace,
};
