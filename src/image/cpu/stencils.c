#include <string.h>

#include "core/vectorised.h"
#include "image/cpu/image.h"
#include "runtime/cpu/cpu.h"
#include "runtime/cpu/tiles.h"

enum { VECTOR_BYTES = 32, BLOCK_BYTES = 256, RING_BYTES = 128 << 10, WIDEST_TILE_BYTES = 8 << 10 };

static int64_t working_size(const ts_image_pass *pass) {
    return pass->from.dtype == TS_F64 ? sizeof(double) : sizeof(float);
}

static int64_t ring_rows(const ts_image_pass *pass) {
    return (int64_t)pass->stencil.window.size[TS_Z] * pass->stencil.window.size[TS_Y];
}

/* Sized so that the ring buffer of rows stays in the L2 cache. */
static int64_t tile_bytes(const ts_image_pass *pass) {
    int64_t blocks = RING_BYTES / ring_rows(pass) / BLOCK_BYTES;
    return ts_min(ts_max(blocks, 1) * BLOCK_BYTES, WIDEST_TILE_BYTES);
}

/* Of a row as it is read, or after it has been filtered across. An odd number of cache lines keeps
 * the ring buffer's rows in different cache sets. */
static int64_t line_bytes(const ts_image_pass *pass, bool is_filtered) {
    int64_t halo = is_filtered ? 0 : (int64_t)pass->stencil.window.size[TS_X] * pass->spacing;
    return (ts_ceil_div(tile_bytes(pass) + halo * working_size(pass) + BLOCK_BYTES, 64) | 1) * 64;
}

static int64_t most_taps(const ts_stencil *stencil) {
    const int *size = stencil->window.size;
    return stencil->form == TS_STENCIL_SEPARABLE ? ts_max(size[TS_Y], size[TS_X])
                                                 : ts_window_cells(&stencil->window);
}

#define LOOPS "image/cpu/stencil_loops.h"
#include "core/each_real.h"

/* The rows of all planes of all volumes are numbered through. */
static void walk_planes(const void *task, ts_range rows, ts_range columns, void *scratch) {
    const ts_image_pass *pass = task;
    const ts_range *range = pass->box.range;
    while (rows.count > 0) {
        int64_t plane = rows.start / range[TS_Y].count, first = rows.start % range[TS_Y].count;
        int64_t count = ts_min(rows.count, range[TS_Y].count - first);
        (pass->from.dtype == TS_F64 ? walk_tile_f64 : walk_tile_f32)(
            pass, plane / range[TS_Z].count, range[TS_Z].start + plane % range[TS_Z].count,
            (ts_range){range[TS_Y].start + first, count}, columns, scratch);
        rows = (ts_range){rows.start + count, rows.count - count};
    }
}

void ts_cpu_pass(const void *arguments) {
    const ts_image_pass *pass = arguments;
    const ts_range *range = pass->box.range;
    bool is_separable = pass->stencil.form == TS_STENCIL_SEPARABLE;
    ts_cpu_stencil stencil = {
        tile_bytes(pass) / working_size(pass),
        ring_rows(pass) * line_bytes(pass, is_separable) + 2 * line_bytes(pass, false) +
            most_taps(&pass->stencil) * (int64_t)(sizeof(void *) + sizeof(double)),
        walk_planes};
    ts_box box = ts_box_matrix(
        (ts_range){0, ts_image_volumes(&pass->box) * range[TS_Z].count * range[TS_Y].count},
        range[TS_X]);
    ts_cpu_walk_tiles(&stencil, pass, &box);
}
