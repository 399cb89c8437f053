#include <string.h>

#include "core/vectorised.h"
#include "image/cpu/image.h"
#include "image/edge_cells.h"
#include "runtime/cpu/cpu.h"

enum { TILE_ROWS = 14, TILE_COLUMNS = 254 };

TS_VECTORISED static void classify_tile(const ts_gradient *job, int64_t volume, ts_range rows,
                                        ts_range columns) {
    ts_cells from = ts_cells_of(&job->from, &job->box, volume),
             to = ts_cells_of(&job->to, &job->box, volume);
    enum { PITCH = TILE_COLUMNS + 2 };
    double line[PITCH + 2] = {0}, lengths[TILE_ROWS + 2][PITCH];
    ts_sobel_row ring[3][PITCH];
    ts_slope slopes[TILE_ROWS + 2][PITCH];
    for (int i = 0; i < rows.count + 4; i++) {
        int64_t y = ts_gradient_clamp(job, TS_Y, rows.start - 2 + i);
        for (int j = 0; j < columns.count + 4; j++) {
            int64_t x = ts_gradient_clamp(job, TS_X, columns.start - 2 + j);
            line[j] = ts_element_real(from.data, from.dtype, ts_cell(&from, 0, y, x));
            if (job->sums[TS_Y])
                line[j] /= ts_gradient_share(job, TS_Y, y) * ts_gradient_share(job, TS_X, x);
        }
        for (int j = 0; j < columns.count + 2; j++)
            ring[i % 3][j] = ts_sobel_row_of(line[j], line[j + 1], line[j + 2]);
        for (int j = 0; i >= 2 && j < columns.count + 2; j++) {
            slopes[i - 2][j] =
                ts_slope_of(ring[(i - 2) % 3][j], ring[(i - 1) % 3][j], ring[i % 3][j]);
            lengths[i - 2][j] = ts_slope_length(slopes[i - 2][j]);
        }
    }
    for (int i = 0; i < rows.count; i++) {
        for (int j = 0; j < columns.count; j++) {
            int64_t y = rows.start + i, x = columns.start + j;
            bool is_inside = ts_range_has(ts_gradient_inside(job, TS_Y), y) &&
                             ts_range_has(ts_gradient_inside(job, TS_X), x);
            const double *length = (const double *)lengths + (i + 1) * PITCH + j + 1;
            ((uint8_t *)to.data)[ts_cell(&to, 0, y, x)] =
                is_inside ? ts_edge_class(job, slopes[i + 1][j + 1], length, PITCH) : TS_EDGE_NONE;
        }
    }
}

void ts_cpu_gradient(const void *arguments) {
    const ts_gradient *job = arguments;
    ts_range rows = job->box.range[TS_Y], columns = job->box.range[TS_X];
    int64_t volumes = ts_image_volumes(&job->box);
#pragma omp parallel for collapse(3) if (volumes * rows.count * columns.count >                    \
                                             TS_CPU_PARALLEL_ELEMENTS)
    for (int64_t volume = 0; volume < volumes; volume++)
        for (int64_t down = 0; down < ts_ceil_div(rows.count, TILE_ROWS); down++)
            for (int64_t across = 0; across < ts_ceil_div(columns.count, TILE_COLUMNS); across++)
                classify_tile(job, volume, ts_range_piece(rows, TILE_ROWS, down),
                              ts_range_piece(columns, TILE_COLUMNS, across));
}

void ts_cpu_flood(const void *arguments) {
    const ts_flood *job = arguments;
    ts_range rows = job->box.range[TS_Y], columns = job->box.range[TS_X];
    int64_t volumes = ts_image_volumes(&job->box);
    int is_unfinished = 0;
#pragma omp parallel for collapse(2) reduction(                                                    \
        | : is_unfinished) if (volumes * rows.count * columns.count > TS_CPU_PARALLEL_ELEMENTS)
    for (int64_t volume = 0; volume < volumes; volume++) {
        for (int64_t y = rows.start; y < ts_range_end(rows); y++) {
            ts_cells classes = ts_cells_of(&job->classes, &job->box, volume);
            for (int64_t x = columns.start; x < ts_range_end(columns); x++) {
                uint8_t *pixel = (uint8_t *)classes.data + ts_cell(&classes, 0, y, x);
                if (TS_CLASS_AT(pixel) == TS_EDGE_WEAK)
                    is_unfinished |= ts_flood_from(job, pixel, y, x);
            }
        }
    }
    *job->is_unfinished |= is_unfinished;
}
