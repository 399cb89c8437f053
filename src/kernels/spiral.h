/* The spiral, pixel by pixel, for the host and the GPU. docs/filter.md has the formula. */
#pragma once

#include <math.h>

#include "kernels/backend.h"

typedef enum { TS_SPIRAL_LOG, TS_SPIRAL_SIN, TS_SPIRAL_COS, TS_SPIRAL_TAN } ts_spiral_mode;
#define TS_SPIRAL_MODES "log|sin|cos|tan"

typedef struct {
    double x, y, symmetry, curve, radius;
    ts_spiral_mode mode;
} ts_spiral;

TS_SHARED uint8_t ts_spiral_pixel(const ts_spiral *spiral, int64_t row, int64_t column) {
    double x = (double)column - spiral->x, y = spiral->y - (double)row, r = sqrt(x * x + y * y);
    if (!(r <= spiral->radius))
        return 0;
    double f = spiral->mode == TS_SPIRAL_LOG   ? log(r)
               : spiral->mode == TS_SPIRAL_SIN ? sin(r / 100)
               : spiral->mode == TS_SPIRAL_COS ? cos(r / 100)
                                               : tan(r / 100);
    double angle = 180 * atan2(x, y) / M_PI + spiral->curve * r / spiral->radius * f;
    if (!isfinite(angle))
        return 0;
    angle = fmod(angle, 360.0);
    angle += angle < 0 ? 360 : 0;
    double period = 360 / spiral->symmetry;
    int value = (int)fmin(fmod(angle, period) * 256 / period, 255.0);
    return (uint8_t)(sin(angle * spiral->symmetry / 100) < 0.5 ? 255 - value : value);
}

typedef struct {
    ts_spiral spiral;
    ts_range rows, columns;
    uint8_t *to; /* holds them */
} ts_spiral_tile;

typedef struct ts_spiral_kernels {
    void (*render)(ts_queue *queue, const ts_spiral_tile *tile);
} ts_spiral_kernels;
