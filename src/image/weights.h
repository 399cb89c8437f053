/* A --kernel as the user means it: weights in f64, turned into a correlation. Pure. */
#pragma once

#include "image/kernels.h"

enum { TS_KERNEL_LONGEST = 16385, TS_KERNEL_MOST_WEIGHTS = 1 << 20 };

typedef enum {
    TS_TERM_WEIGHTS,   /* in row-major order */
    TS_TERM_SEPARABLE, /* the lines along z, y and x follow each other */
    TS_TERM_SOBEL,     /* of an image; this and the rest have no weights */
    TS_TERM_LEAST,
    TS_TERM_MOST,
    TS_TERM_MEDIAN
} ts_term_form;

typedef struct {
    ts_term_form form;
    ts_window window;
    double *weights;
} ts_term;

/* The sum of its terms, or their Euclidean length, or Canny's edges of its one term. */
typedef struct {
    enum { TS_KERNEL_SUM, TS_KERNEL_LENGTH, TS_KERNEL_CANNY } kind;
    int count;
    ts_term terms[TS_FILTERED_AXES];
    double low, high; /* Canny's thresholds */
    bool needs_f64;   /* its result turns on small differences of smoothed values */

    /* How the device computes it, for the check. ts_chain_open sets this. */
    struct {
        ts_dtype working;
        int64_t depth; /* the number of products that lead to one value */
        bool is_transformed;
        double transform_error; /* as in a ts_fourier */
    } method;
} ts_kernel;

/* With room for its weights, and centred as a correlation is. */
ts_term ts_term_make(ts_term_form form, const int size[TS_FILTERED_AXES]);

/* The number that it stores. */
int ts_term_weights(const ts_term *term);

/* A convolution is the correlation with the weights flipped about number size / 2. This moves the
 * centre accordingly. */
void ts_term_turn_centre(ts_term *term);

/* Refuses an operand that cannot be a kernel for so many filtered axes; else gives one with room
 * for its weights. */
ts_status ts_kernel_for_operand(const char *text, const ts_shape *shape, int axes,
                                ts_kernel *kernel);

/* Call it once the operand's weights have been read into the kernel. */
ts_status ts_kernel_finish(const char *text, bool correlates, ts_kernel *kernel);

/* A copy that is cheaper, and gives the same result up to rounding. A large term of rank one
 * becomes separable. With a `period` for each axis, weights that fall on the same pixel are added.
 */
ts_kernel ts_kernel_simplify(const ts_kernel *kernel, const int64_t *period);

void ts_kernel_free(ts_kernel *kernel);

/* A separable term's line along one axis, which borrows its weights; or the least or most along
 * it. */
ts_term ts_term_line(const ts_term *term, int axis);

/* Whether it leaves the image as it is. */
bool ts_term_is_identity(const ts_term *term);

bool ts_term_is_linear(const ts_term *term);

/* The number of products that lead to one value. */
int64_t ts_term_depth(const ts_term *term);

/* On the longer side, so that a border's cells come from among those that are read anyway. */
int64_t ts_window_reach(const ts_window *window, int axis);
int64_t ts_kernel_reach(const ts_kernel *kernel, int axis);

typedef struct {
    double positive, negative; /* the total magnitude of the weights of each sign */
    bool is_whole, fits_f32;
} ts_kernel_sums;

ts_kernel_sums ts_term_add_up(const ts_term *term);

/* For a length, those of one term. */
ts_kernel_sums ts_kernel_add_up(const ts_kernel *kernel);

/* A bound on every partial sum, as a multiple of the largest pixel; 0 if it adds nothing up. */
double ts_kernel_peak(const ts_kernel *kernel);

/* The number of terms of which it takes the length; else 0. */
int ts_kernel_components(const ts_kernel *kernel);

/* Given bounds on the pixels, replaces them with bounds on the kernel's responses. Both ranges
 * include 0. */
void ts_kernel_respond(const ts_kernel *kernel, double *least, double *most);
