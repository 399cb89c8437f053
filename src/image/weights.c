#include "image/weights.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/text.h"

int ts_term_weights(const ts_term *term) {
    const int *size = term->window.size;
    return term->form == TS_TERM_WEIGHTS     ? (int)ts_window_cells(&term->window)
           : term->form == TS_TERM_SEPARABLE ? size[TS_Z] + size[TS_Y] + size[TS_X]
                                             : 0;
}

/* Where weight number `index` of a TS_TERM_WEIGHTS lies along an axis. */
static int place_of(const ts_window *window, int index, int axis) {
    for (int later = TS_X; later > axis; later--)
        index /= window->size[later];
    return index % window->size[axis];
}

ts_term ts_term_make(ts_term_form form, const int size[TS_FILTERED_AXES]) {
    ts_term term = {.form = form};
    for (int axis = 0; axis < TS_FILTERED_AXES; axis++) {
        term.window.size[axis] = size[axis];
        term.window.before[axis] = size[axis] / 2;
    }
    term.weights = ts_calloc(ts_term_weights(&term), sizeof(double));
    return term;
}

void ts_term_turn_centre(ts_term *term) {
    for (int axis = 0; axis < TS_FILTERED_AXES; axis++)
        term->window.before[axis] = term->window.size[axis] - 1 - term->window.before[axis];
}

ts_status ts_kernel_for_operand(const char *text, const ts_shape *shape, int axes,
                                ts_kernel *kernel) {
    int64_t count = ts_shape_elements(shape);
    int size[] = {1, 1, 1};
    bool fits = shape->axes <= axes && count > 0 && count <= TS_KERNEL_MOST_WEIGHTS;
    for (int axis = 0; fits && axis < shape->axes; axis++) {
        size[TS_FILTERED_AXES - shape->axes + axis] = (int)shape->size[axis];
        fits = shape->size[axis] <= TS_KERNEL_LONGEST;
    }
    if (!fits)
        return ts_fail(
            TS_BAD_INPUT,
            "--kernel %s is %s, but a kernel for %s axes, from 1 to 2^20 weights, and at "
            "most %d along each",
            text, ts_text_shape(shape).text,
            axes == 2 ? "an image has up to two" : "a volume has up to three", TS_KERNEL_LONGEST);
    *kernel = (ts_kernel){.count = 1, .terms = {ts_term_make(TS_TERM_WEIGHTS, size)}};
    return TS_OK;
}

ts_status ts_kernel_finish(const char *text, bool correlates, ts_kernel *kernel) {
    ts_term *term = kernel->terms;
    int count = ts_term_weights(term);
    double *weights = term->weights;
    for (int i = 0; i < count; i++) {
        if (isfinite(weights[i]))
            continue;
        char plane[32] = "";
        if (term->window.size[TS_Z] > 1)
            snprintf(plane, sizeof plane, "plane %d, ", place_of(&term->window, i, TS_Z));
        return ts_fail(TS_BAD_INPUT,
                       "--kernel %s has %s at %srow %d, column %d (from 0); every weight must be "
                       "finite",
                       text, ts_text_real(weights[i]).text, plane, place_of(&term->window, i, TS_Y),
                       place_of(&term->window, i, TS_X));
    }
    for (int i = 0; !correlates && i < count / 2; i++) {
        double first = weights[i];
        weights[i] = weights[count - 1 - i];
        weights[count - 1 - i] = first;
    }
    if (!correlates)
        ts_term_turn_centre(term);
    return TS_OK;
}

static void replace(ts_term *term, ts_term by) {
    free(term->weights);
    *term = by;
}

/* Integer weights stay as they are, so that their sums can be exact. */
static void factor(ts_term *term) {
    const ts_window *window = &term->window;
    const int *size = window->size;
    int count = ts_term_weights(term), pivot = 0;
    bool is_large = size[TS_Z] > 1 ? count > TS_STENCIL_SMALL * TS_STENCIL_SMALL
                                   : ts_min(size[TS_Y], size[TS_X]) > TS_STENCIL_SMALL;
    if (term->form != TS_TERM_WEIGHTS || !is_large || ts_term_add_up(term).is_whole)
        return;
    const double *weights = term->weights;
    for (int i = 0; i < count; i++)
        pivot = fabs(weights[i]) > fabs(weights[pivot]) ? i : pivot;
    ts_term product = ts_term_make(TS_TERM_SEPARABLE, size);
    product.window = *window;
    double *lines[TS_FILTERED_AXES];
    for (int axis = TS_X, stride = 1; axis >= 0; stride *= size[axis--]) {
        lines[axis] = ts_term_line(&product, axis).weights;
        for (int i = 0; i < size[axis]; i++)
            lines[axis][i] = weights[pivot + (i - place_of(window, pivot, axis)) * stride] /
                             (axis == TS_Y ? 1 : weights[pivot]);
    }
    bool is_product = true;
    for (int i = 0; is_product && i < count; i++) {
        double made = 1;
        for (int axis = 0; axis < TS_FILTERED_AXES; axis++)
            made *= lines[axis][place_of(window, i, axis)];
        is_product = fabs(made - weights[i]) <= 8 * DBL_EPSILON * fabs(weights[i]);
    }
    if (is_product)
        replace(term, product);
    else
        free(product.weights);
}

/* The place along an axis of the weight at `index`, among `folded` places. Negative weights go to a
 * second period, since weights that cancelled would no longer spread a NaN. */
static int folded_place(int index, double weight, int size, int folded, int64_t period) {
    return folded == size ? index : (int)(index % period + (weight < 0 ? period : 0));
}

static void fold(ts_term *term, const int64_t *period) {
    const int *size = term->window.size;
    int count = ts_term_weights(term), periods = 1, sizes[TS_FILTERED_AXES];
    for (int i = 0; i < count; i++)
        periods = term->weights[i] < 0 ? 2 : periods;
    for (int axis = 0; axis < TS_FILTERED_AXES; axis++)
        sizes[axis] = (int)ts_min(size[axis], periods * period[axis]);
    if (term->form == TS_TERM_SOBEL || term->form == TS_TERM_MEDIAN ||
        memcmp(sizes, size, sizeof sizes) == 0)
        return;
    ts_term folded = ts_term_make(term->form, sizes);
    for (int axis = 0; axis < TS_FILTERED_AXES; axis++) {
        folded.window.before[axis] =
            folded_place(term->window.before[axis], 0, size[axis], sizes[axis], period[axis]);
        for (int i = 0; term->form == TS_TERM_SEPARABLE && i < size[axis]; i++) {
            double weight = ts_term_line(term, axis).weights[i];
            ts_term_line(&folded, axis)
                .weights[folded_place(i, weight, size[axis], sizes[axis], period[axis])] += weight;
        }
    }
    for (int i = 0; term->form == TS_TERM_WEIGHTS && i < count; i++) {
        int to = 0;
        for (int axis = 0; axis < TS_FILTERED_AXES; axis++)
            to = to * sizes[axis] + folded_place(place_of(&term->window, i, axis), term->weights[i],
                                                 size[axis], sizes[axis], period[axis]);
        folded.weights[to] += term->weights[i];
    }
    replace(term, folded);
}

ts_kernel ts_kernel_simplify(const ts_kernel *kernel, const int64_t *period) {
    ts_kernel copy = *kernel;
    for (ts_term *term = copy.terms; term < copy.terms + copy.count; term++) {
        size_t bytes = ts_term_weights(term) * sizeof(double);
        term->weights = memcpy(ts_calloc(bytes, 1), term->weights, bytes);
        factor(term);
        if (period)
            fold(term, period);
    }
    return copy;
}

void ts_kernel_free(ts_kernel *kernel) {
    for (int t = 0; t < kernel->count; t++)
        free(kernel->terms[t].weights);
}

ts_term ts_term_line(const ts_term *term, int axis) {
    bool has_weights = term->form == TS_TERM_SEPARABLE;
    ts_term line = {has_weights ? TS_TERM_WEIGHTS : term->form, {{1, 1, 1}, {0}}, term->weights};
    for (int earlier = 0; has_weights && earlier < axis; earlier++)
        line.weights += term->window.size[earlier];
    line.window.size[axis] = term->window.size[axis];
    line.window.before[axis] = term->window.before[axis];
    return line;
}

bool ts_term_is_identity(const ts_term *term) {
    bool is_identity = ts_window_cells(&term->window) == 1;
    for (int i = 0; is_identity && i < ts_term_weights(term); i++)
        is_identity = term->weights[i] == 1;
    return is_identity;
}

bool ts_term_is_linear(const ts_term *term) {
    return term->form <= TS_TERM_SOBEL;
}

int64_t ts_term_depth(const ts_term *term) {
    if (term->form == TS_TERM_SEPARABLE)
        return ts_term_weights(term) - (term->window.size[TS_Z] == 1);
    return ts_term_is_linear(term) ? ts_window_cells(&term->window) : 0;
}

int64_t ts_window_reach(const ts_window *window, int axis) {
    return ts_max(window->before[axis], window->size[axis] - 1 - window->before[axis]);
}

int64_t ts_kernel_reach(const ts_kernel *kernel, int axis) {
    int64_t reach = 0;
    for (int t = 0; t < kernel->count; t++)
        reach = ts_max(reach, ts_window_reach(&kernel->terms[t].window, axis));
    return reach + (kernel->kind == TS_KERNEL_CANNY && axis != TS_Z ? 2 : 0);
}

ts_kernel_sums ts_term_add_up(const ts_term *term) {
    if (term->form == TS_TERM_SOBEL)
        return (ts_kernel_sums){4, 4, true, true};
    ts_kernel_sums sums = {1, 0, true, true};
    for (int axis = 0; term->form == TS_TERM_SEPARABLE && axis < TS_FILTERED_AXES; axis++) {
        ts_term line = ts_term_line(term, axis);
        ts_kernel_sums own = ts_term_add_up(&line);
        sums = (ts_kernel_sums){sums.positive * own.positive + sums.negative * own.negative,
                                sums.positive * own.negative + sums.negative * own.positive,
                                sums.is_whole && own.is_whole, sums.fits_f32 && own.fits_f32};
    }
    if (term->form != TS_TERM_WEIGHTS)
        return sums;
    sums.positive = 0;
    for (int i = 0; i < ts_term_weights(term); i++) {
        *(term->weights[i] > 0 ? &sums.positive : &sums.negative) += fabs(term->weights[i]);
        sums.is_whole &= term->weights[i] == rint(term->weights[i]);
    }
    double size = sums.positive + sums.negative;
    sums.fits_f32 = size == 0 || (size > 0x1p-80 && size < 0x1p80);
    return sums;
}

ts_kernel_sums ts_kernel_add_up(const ts_kernel *kernel) {
    ts_kernel_sums sums = ts_term_add_up(kernel->terms);
    for (int t = 1; kernel->kind == TS_KERNEL_SUM && t < kernel->count; t++) {
        ts_kernel_sums own = ts_term_add_up(&kernel->terms[t]);
        sums = (ts_kernel_sums){sums.positive + own.positive, sums.negative + own.negative,
                                sums.is_whole && own.is_whole, sums.fits_f32 && own.fits_f32};
    }
    return sums;
}

/* A separable term's lines may be applied in any order. */
static double peak_of(const ts_term *term) {
    double peak = 1;
    for (int axis = 0; axis < (term->form == TS_TERM_SEPARABLE ? TS_FILTERED_AXES : 1); axis++) {
        ts_term part = term->form == TS_TERM_SEPARABLE ? ts_term_line(term, axis) : *term;
        ts_kernel_sums sums = ts_term_add_up(&part);
        peak *= fmax(sums.positive + sums.negative, 1);
    }
    return peak;
}

double ts_kernel_peak(const ts_kernel *kernel) {
    enum { SOBEL_PEAK = 16 };
    double peak = 0;
    for (const ts_term *term = kernel->terms; term < kernel->terms + kernel->count; term++)
        if (term->form == TS_TERM_SOBEL)
            peak += SOBEL_PEAK;
        else if (ts_term_is_linear(term) && (kernel->count > 1 || !ts_term_is_identity(term)))
            peak += peak_of(term);
    return kernel->kind == TS_KERNEL_CANNY ? fmax(peak, 1) * SOBEL_PEAK : peak;
}

int ts_kernel_components(const ts_kernel *kernel) {
    return kernel->kind == TS_KERNEL_LENGTH       ? kernel->count
           : kernel->terms->form == TS_TERM_SOBEL ? 2
                                                  : 0;
}

void ts_kernel_respond(const ts_kernel *kernel, double *least, double *most) {
    ts_kernel_sums sums = ts_kernel_add_up(kernel);
    double low = sums.positive * *least - sums.negative * *most;
    double high = sums.positive * *most - sums.negative * *least;
    int components = ts_kernel_components(kernel);
    *least = components ? 0 : low;
    *most = components ? sqrt(components) * high : high;
}
