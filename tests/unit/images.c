/* Image stencils of every kind, type and alignment against plain sums. The buffers are as tight as
 * the layout allows, with NaN or other litter wherever a stencil has no claim to read. */
#include <stdlib.h>

#include "core/narrow.h"
#include "image/tiles_plan.h"
#include "image/weights.h"
#include "tests/unit/rig.h"

enum { LITTER = 0xff, LONGEST = 70 };

/* Of the stencil that was drawn last, whatever its form. */
static double weights[LONGEST][LONGEST];

/* Sixteenths and small pixels keep every sum exact, so any order gives the same. */
static double draw_weight(bool may_be_zero) {
    return may_be_zero && draw(3) == 0 ? 0 : (double)(draw(3) ? 1 + draw(6) : -1 - draw(6)) / 16;
}

/* A square has a side of 3, 5 or 7. */
enum { SQUARE, CROSS, SOBEL, ANY, SEPARABLE, LINE };

static ts_stencil draw_stencil(int kind, ts_dtype working) {
    ts_stencil stencil = {.form = kind == SOBEL       ? TS_STENCIL_SOBEL
                                  : kind == SEPARABLE ? TS_STENCIL_SEPARABLE
                                                      : TS_STENCIL_WEIGHTS};
    stencil.window.size[TS_Z] = 1;
    int side = kind == SQUARE ? 3 + 2 * (int)draw(3) : 3, *size = stencil.window.size + TS_Y;
    for (int axis = 0, across = (int)draw(2); axis < 2; axis++) {
        size[axis] = kind < ANY ? side : 1 + (int)draw(kind == ANY ? 20 : kind == LINE ? 40 : 65);
        size[axis] = kind == LINE && axis == across ? 1 : size[axis];
        size[axis] = kind == SEPARABLE && axis == 1 && draw(2) ? size[0] : size[axis];
        stencil.window.before[TS_Y + axis] = kind < ANY ? side / 2 : (int)draw(size[axis]);
    }
    bool has_zeros = stencil.has_zeros = draw(3) == 0;
    stencil.has_zeros |= kind == CROSS;
    int line = ts_stencil_line(size[0]);
    int64_t bytes = (line * size[1] + ts_stencil_line(size[1])) * ts_dtype_size(working);
    void *lines = ts_calloc(bytes, 1);
    double along[2][LONGEST];
    for (int i = 0; i < 2 * LONGEST; i++)
        along[i % 2][i / 2] = draw_weight(has_zeros);
    for (int i = 0; i < size[0]; i++) {
        for (int j = 0; j < size[1]; j++) {
            weights[i][j] = kind == SEPARABLE ? along[0][i] * along[1][j]
                            : kind == CROSS   ? (i == 1 || j == 1) * draw_weight(false)
                                              : draw_weight(has_zeros);
            ts_element_set_real(lines, working,
                                kind == SEPARABLE ? i
                                : size[0] == 1    ? j
                                                  : j * line + i,
                                kind == SEPARABLE ? along[0][i] : weights[i][j]);
            if (kind == SEPARABLE) {
                ts_element_set_real(lines, working, line + j, along[1][j]);
                stencil.small[i] = along[0][i];
                stencil.small[ts_min(size[0] + j, TS_STENCIL_FEW - 1)] = along[1][j];
            } else if (size[0] * size[1] <= TS_LENGTH(stencil.small))
                stencil.small[i * size[1] + j] = weights[i][j];
        }
    }
    stencil.lines = on_device(lines, bytes);
    free(lines);
    return stencil;
}

/* A pass over one plane of each of a few channels, with its buffers' boxes. */
typedef struct {
    ts_image_pass pass;
    ts_view from, to;
} trial;

static int64_t bytes_of(const ts_view *view) {
    return ts_box_elements(&view->box) * ts_dtype_size(view->dtype);
}

static void *littered(int64_t bytes) {
    return memset(ts_calloc(bytes, 1), LITTER, bytes);
}

/* Of cell (i, j) of a pixel's window. */
static int64_t offset_of(const ts_image_pass *pass, int64_t channel, int64_t i, int64_t j) {
    const int *before = pass->stencil.window.before;
    return channel * pass->from.channel_stride +
           ts_cell(&pass->from, 0, i - before[TS_Y], j - before[TS_X]);
}

static double expected_value(const ts_image_pass *pass, const void *cells, int64_t channel,
                             int64_t row, int64_t column) {
    const ts_stencil *stencil = &pass->stencil;
    double sum = 0, across = 0, down = 0;
    for (int i = 0; i < stencil->window.size[TS_Y]; i++) {
        for (int j = 0; j < stencil->window.size[TS_X]; j++) {
            double cell = ts_element_real(cells, pass->from.dtype,
                                          offset_of(pass, channel, row + i, column + j));
            sum += weights[i][j] != 0 ? weights[i][j] * cell : 0;
            across += j != 1 ? (j - 1) * (i == 1 ? 2 : 1) * cell : 0;
            down += i != 1 ? (i - 1) * (j == 1 ? 2 : 1) * cell : 0;
        }
    }
    return stencil->form == TS_STENCIL_SOBEL ? hypot(across, down)
           : pass->takes_magnitude           ? fabs(sum)
                                             : sum;
}

static void *draw_cells(const trial *self) {
    const ts_image_pass *pass = &self->pass;
    void *cells = littered(bytes_of(&self->from));
    const int *size = pass->stencil.window.size;
    ts_range rows = pass->box.range[TS_Y], columns = pass->box.range[TS_X];
    for (int64_t channel = 0; channel < pass->box.channels; channel++)
        for (int64_t i = 0; i < rows.count + size[TS_Y] - 1; i++)
            for (int64_t j = 0; j < columns.count + size[TS_X] - 1; j++)
                ts_element_set_real(cells, pass->from.dtype,
                                    offset_of(pass, channel, rows.start + i, columns.start + j),
                                    draw(5000) ? (double)draw(256) : NAN);
    return cells;
}

static void compare(const trial *self, const ts_image_axes *axes, const void *cells) {
    const ts_image_pass *pass = &self->pass;
    const ts_view *to = &self->to;
    const uint8_t *found = on_host(pass->to.data, bytes_of(to));
    int64_t size = ts_dtype_size(to->dtype), clipped = 0, wrong = 0;
    for (int64_t n = 0; n < ts_box_elements(&to->box); n++) {
        int64_t at[3];
        for (int axis = 0; axis < 3; axis++)
            at[axis] =
                to->box.range[axis].start + n / to->strides[axis] % to->box.range[axis].count;
        int64_t column = at[axes->filtered[TS_X]];
        if (!ts_range_has(pass->box.range[TS_X], column)) {
            wrong += found[n * size] != LITTER;
            continue;
        }
        double exact =
            expected_value(pass, cells, at[axes->channel], at[axes->filtered[TS_Y]], column);
        double value = ts_element_real(found, to->dtype, n), stored = ts_narrow(exact, to->dtype);
        double slack =
            pass->stencil.form == TS_STENCIL_SOBEL && ts_dtype_is_float(to->dtype) ? 4e-7 : 0;
        wrong += !(fabs(value - stored) <= slack * fabs(stored) || (isnan(value) && isnan(stored)));
        clipped += !ts_dtype_is_float(to->dtype) && !isnan(exact) && stored != rint(exact);
    }
    CU_ASSERT(wrong == 0);
    CU_ASSERT(ts_dtype_is_float(pass->from.dtype) ||
              *(int64_t *)on_host(pass->clipped, 8) == clipped);
}

static void try_pass(ts_dtype from, ts_dtype to, int kind) {
    ts_dtype working = from == TS_F64 ? TS_F64 : TS_F32;
    trial self = {.pass = {.stencil = draw_stencil(kind, working), .takes_magnitude = draw(2)}};
    ts_image_pass *pass = &self.pass;
    const ts_window *window = &pass->stencil.window;
    int channels = 1 + (int)draw(kind == LINE ? 20 : 4);
    bool interleaves =
        draw(2) && (kind != SEPARABLE ||
                    window->size[TS_X] <= backend->image->widest_separable(working, channels));
    ts_tiles_problem problem = {{3, {1000, 1000, 1000}},
                                ts_image_axes_of(interleaves ? "yxc" : "cyx"),
                                .kernel_count = 1,
                                .margins = {{.unit = {1, 1, 1}}}};
    const ts_image_axes *axes = &problem.axes;
    for (int axis = TS_Y; axis <= TS_X; axis++)
        problem.margins->reach[axis] = ts_window_reach(window, axis);
    int64_t most = 2000000 / (ts_window_cells(window) + 100) / ts_ceil_div(channels, 3),
            rows = 1 + draw(70);
    ts_box box = {.axes = 3};
    box.range[axes->channel].count = channels;
    box.range[axes->filtered[TS_Y]] = (ts_range){draw(99), rows};
    box.range[axes->filtered[TS_X]] =
        (ts_range){draw(99), 1 + draw(ts_min(ts_max(most / rows, 8), 700))};
    ts_box read = ts_tiles_layout(&problem, &box, 0), written = ts_tiles_layout(&problem, &box, 1);
    self.from = ts_view_dense(NULL, from, &read);
    self.to = ts_view_dense(NULL, to, &written);
    pass->box = ts_image_box_of(axes, &box);
    pass->from = ts_image_cells_of(axes, &self.from);
    pass->to = ts_image_cells_of(axes, &self.to);
    void *cells = draw_cells(&self), *litter = littered(bytes_of(&self.to));
    pass->from.data = on_device(cells, bytes_of(&self.from));
    pass->to.data = on_device(litter, bytes_of(&self.to));
    pass->clipped = on_device(&(int64_t){0}, sizeof(int64_t));
    ts_image_pass flat = *pass;
    flat.spacing = ts_image_flatten(&flat.box, (ts_cells *[]){&flat.from, &flat.to}, 2);
    backend->image->pass(device.compute, &flat);
    compare(&self, axes, cells);
    free(cells);
    free(litter);
}

static void a_pass_equals_plain_sums(void) {
    static const ts_dtype pairs[][2] = {
        {TS_U8, TS_U8},  {TS_U8, TS_F32},  {TS_U16, TS_U16}, {TS_U16, TS_F32}, {TS_F32, TS_F32},
        {TS_F32, TS_U8}, {TS_F32, TS_U16}, {TS_F64, TS_F64}, {TS_F64, TS_I32}, {TS_F64, TS_I64},
        {TS_F64, TS_U8}, {TS_F64, TS_U16}, {TS_F64, TS_F32}};
    static const int kinds[] = {SQUARE, SQUARE, SQUARE,    SQUARE, SQUARE, CROSS,
                                SOBEL,  ANY,    SEPARABLE, LINE,   LINE};
    for (int p = 0; p < TS_LENGTH(pairs); p++) {
        open_device();
        for (int turn = 0; turn < 3 * TS_LENGTH(kinds); turn++)
            try_pass(pairs[p][0], pairs[p][1], kinds[turn % TS_LENGTH(kinds)]);
        ts_device_close(&device);
    }
}

CU_TestInfo image_tests[] = {
    TEST(a_pass_equals_plain_sums),
    CU_TEST_INFO_NULL,
};
