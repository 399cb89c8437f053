/* Filters of images and volumes. Kernels read cells whose ghost cells have been filled, so they
 * know nothing of edges or tiles. A value is a fixed sequence of operations on its neighbours, and
 * so does not depend on the box that it is computed in. */
#pragma once

#include <math.h>

#include "core/view.h"
#include "runtime/backend.h"

/* The filtered axes. An image has one index along z. */
enum { TS_Z, TS_Y, TS_X, TS_FILTERED_AXES };

/* A buffer's first column and its pitch are multiples of this. One that stencils read has that
 * many spare columns at either side, whose contents do not matter. */
enum { TS_IMAGE_ALIGNMENT = 16 };

/* Each channel of each frame is filtered by itself, and is called a volume even if it is flat. */
typedef struct {
    int64_t frames, channels;
    ts_range range[TS_FILTERED_AXES];
} ts_image_box;

/* A buffer, addressed by the image's own coordinates, which may lie outside the image. Frames and
 * channels count from the box's first. Offsets and strides are in elements. */
typedef struct {
    void *data;
    ts_dtype dtype;
    int64_t origin, frame_stride, channel_stride, strides[TS_FILTERED_AXES];
} ts_cells;

TS_SHARED int64_t ts_image_volumes(const ts_image_box *box) {
    return box->frames * box->channels;
}

/* The cells of one of a box's volumes. */
TS_SHARED ts_cells ts_cells_of(const ts_cells *cells, const ts_image_box *box, int64_t volume) {
    ts_cells own = *cells;
    if (volume > 0)
        own.origin +=
            volume / box->channels * own.frame_stride + volume % box->channels * own.channel_stride;
    return own;
}

TS_SHARED int64_t ts_cell(const ts_cells *cells, int64_t z, int64_t y, int64_t x) {
    return cells->origin + z * cells->strides[TS_Z] + y * cells->strides[TS_Y] +
           x * cells->strides[TS_X];
}

/* Where the buffers interleave the same channels or frames, makes each value a column. Returns the
 * distance between pixels. */
static inline int ts_image_flatten(ts_image_box *box, ts_cells *const *buffers, int count) {
    int64_t spacing = buffers[0]->strides[TS_X];
    for (int b = 1; b < count; b++)
        spacing = buffers[b]->strides[TS_X] == spacing ? spacing : 1;
    if (spacing == 1)
        return 1;
    box->frames = buffers[0]->frame_stride < spacing ? 1 : box->frames;
    box->channels = buffers[0]->channel_stride < spacing ? 1 : box->channels;
    box->range[TS_X].start *= spacing;
    box->range[TS_X].count *= spacing;
    for (int b = 0; b < count; b++)
        buffers[b]->strides[TS_X] = 1;
    return (int)spacing;
}

/* Cell (i, j, k) of a window lies i - before[0], j - before[1] and k - before[2] from its pixel. */
typedef struct {
    int size[TS_FILTERED_AXES], before[TS_FILTERED_AXES];
} ts_window;

TS_SHARED int64_t ts_window_cells(const ts_window *window) {
    return (int64_t)window->size[TS_Z] * window->size[TS_Y] * window->size[TS_X];
}

/* Sets the cells of a box that lie outside the image, from those inside. Not for `wrap`, whose
 * ghost cells come from the opposite edge of the image. */
typedef struct {
    ts_cells cells;
    ts_image_box box;
    int64_t size[TS_FILTERED_AXES];
    ts_border border;
} ts_extension;

/* ---- Stencils */

typedef enum { TS_STENCIL_WEIGHTS, TS_STENCIL_SEPARABLE, TS_STENCIL_SOBEL } ts_stencil_form;
typedef enum { TS_STENCIL_SUM, TS_STENCIL_LEAST, TS_STENCIL_MOST } ts_stencil_fold;
enum { TS_STENCIL_LINE = 16, TS_STENCIL_SMALL = 7, TS_STENCIL_FEW = 66 };

/* A correlation, or the least or most of a window, which has no weights. A weight of 0 is skipped,
 * so it spreads no NaN. Only TS_STENCIL_WEIGHTS may reach along z. */
typedef struct {
    ts_stencil_form form;
    ts_stencil_fold fold;
    ts_window window;
    bool has_zeros;

    /* On the device, in the working type, as lines padded with zeros to a multiple of
     * TS_STENCIL_LINE: each column of weights of each plane; or if separable the line down and the
     * line across; or the only row. */
    const void *lines;
    double small[TS_STENCIL_FEW]; /* row by row, or line after line, if they fit */
} ts_stencil;

TS_SHARED int ts_stencil_line(int weights) {
    return (int)ts_round_up(weights, TS_STENCIL_LINE);
}

TS_SHARED bool ts_stencil_is_row(const ts_stencil *stencil) {
    return stencil->form == TS_STENCIL_WEIGHTS &&
           ts_window_cells(&stencil->window) == stencil->window.size[TS_X];
}

/* One pass of a stencil. It reads u8, u16, f32 or f64, and computes in f64 if it reads f64, else in
 * f32. It writes the type that it reads or f32; from f32 also u8 and u16, and from f64 any type.
 * core/narrow.h gives the rounding.
 *
 * Rows are contiguous. Where channels are interleaved, a column is one value of a pixel, and a
 * pixel's neighbour is `spacing` columns away. */
typedef struct {
    ts_stencil stencil;
    ts_cells from, to;
    ts_image_box box;
    int spacing;
    bool takes_magnitude;
    int64_t *clipped; /* counts the values that saturate */
} ts_image_pass;

/* ---- Work on each cell by itself, in f64, between any types and strides */

typedef enum {
    TS_BLEND_COPY,
    TS_BLEND_SUM,
    TS_BLEND_LENGTH,
    TS_BLEND_GRAY, /* of three channels of the first operand */
    TS_BLEND_EDGES /* turns classes into 0 and 255; its rows are contiguous */
} ts_blend_op;

typedef struct {
    ts_blend_op op;
    ts_cells from[2], to;
    ts_image_box box;
    bool takes_magnitude;
    int64_t *clipped; /* may be NULL */
} ts_blend;

/* ---- Medians */

/* The value of rank cells / 2, or NaN if the window has one. It keeps the type, which is u8, u16,
 * f32 or f64, and turns -0 into 0. Both buffers have their axes in one order. */
typedef struct {
    ts_window window;
    ts_cells from, to;
    ts_image_box box;
} ts_median;

/* ---- Canny's edges; image/edge_cells.h has the arithmetic */

enum { TS_EDGE_NONE = 0, TS_EDGE_WEAK = 1, TS_EDGE = 255 };

/* Gives each pixel its class, as a u8, from the smoothed image. It reads no ghost cells. */
typedef struct {
    ts_cells from, to;
    ts_image_box box;
    int64_t size[TS_FILTERED_AXES];
    double low, high;

    /* If the image was smoothed, in f64, with zeros around it: for y and x, the Gaussian's radius,
     * and the sums of its first 0, 1, 2... weights, on the device. Else NULL. */
    int radius[TS_FILTERED_AXES];
    const double *sums[TS_FILTERED_AXES];
} ts_gradient;

/* Turns the weak pixels that are connected to an edge within the box into edges. If it leaves some,
 * it sets *is_unfinished, and must run again. */
typedef struct {
    ts_cells classes;
    ts_image_box box;
    int64_t *is_unfinished;
} ts_flood;

/* image/fourier.h has these. */
typedef struct ts_fourier ts_fourier;
typedef struct ts_phasor ts_phasor;

typedef struct ts_image_kernels {
    /* The most weights across that a separable stencil may have. */
    int (*widest_separable)(ts_dtype working, int spacing);
    void (*pass)(ts_queue *queue, const ts_image_pass *pass);
    void (*extend)(ts_queue *queue, const ts_extension *extension);
    void (*blend)(ts_queue *queue, const ts_blend *blend);
    void (*median)(ts_queue *queue, const ts_median *median);
    void (*fourier)(ts_queue *queue, const ts_fourier *fourier);
    void (*gradient)(ts_queue *queue, const ts_gradient *gradient);
    void (*flood)(ts_queue *queue, const ts_flood *flood);

    /* Only the CPU has it: the forward transform of one patch in host memory, at once. */
    void (*transform)(const ts_fourier *job, const ts_phasor *roots, ts_phasor *cells);
} ts_image_kernels;

/* ---- The spiral, pixel by pixel, for the host and the GPU. docs/design/image.md has the
 * formula. */

typedef struct {
    double x, y, symmetry, curve, radius;
    ts_spiral_mode mode;
} ts_spiral_shape;

TS_SHARED uint8_t ts_spiral_pixel(const ts_spiral_shape *spiral, int64_t row, int64_t column) {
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
    ts_spiral_shape spiral;
    ts_range rows, columns;
    uint8_t *to; /* holds them */
} ts_spiral_tile;

typedef struct ts_spiral_kernels {
    void (*render)(ts_queue *queue, const ts_spiral_tile *tile);
} ts_spiral_kernels;
