#include "image/named.h"

#include <stdlib.h>
#include <string.h>

#include "core/parse.h"
#include "core/text.h"

enum { LAPLACIAN, SOBEL, SHARPEN, BOX, MEDIAN, LEAST, MOST, GAUSSIAN, LOG, DOG, CANNY };
enum { MOST_ARGUMENTS = 3, LARGEST_SIGMA = TS_KERNEL_LONGEST >> 3 };

static int name_of(const char *text) {
    char *word = ts_sprintf("%.*s", (int)strcspn(text, ":"), text);
    int name = ts_choice_position(
        word, "laplacian|sobel|sharpen|box|median|min|max|gaussian|log|dog|canny");
    free(word);
    return name;
}

bool ts_kernel_is_named(const char *text) {
    return name_of(text) >= 0;
}

bool ts_kernel_only_smooths(const char *text) {
    return name_of(text) >= BOX && name_of(text) <= GAUSSIAN;
}

static int count_of(const char *text, char separator) {
    int count = 0;
    for (; *text; text++)
        count += *text == separator;
    return count;
}

/* One size or sigma for all filtered axes, or one for each. An axis that the image lacks gets the
 * size 1 or the sigma 0. */
static ts_status parse_list(const char *subject, char *list, int axes, bool are_sizes,
                            double *values) {
    int count = count_of(list, 'x') + 1;
    if (count != 1 && count != axes)
        return ts_fail(TS_BAD_INPUT, "%s: %d axes are filtered, so give one %s or %d", subject,
                       axes, are_sizes ? "size" : "sigma", axes);
    values[TS_Z] = are_sizes;
    for (int axis = TS_FILTERED_AXES - axes; axis < TS_FILTERED_AXES; axis++) {
        const char *word = count == 1 ? list : strsep(&list, "x");
        int64_t size = 0;
        ts_status status = are_sizes ? ts_parse_integer(subject, word, 1, TS_KERNEL_LONGEST, &size)
                                     : ts_parse_real(subject, word, &values[axis]);
        if (status)
            return status;
        if (are_sizes)
            values[axis] = (double)size;
        else if (!(values[axis] >= 0 && values[axis] <= LARGEST_SIGMA))
            return ts_fail(TS_BAD_INPUT, "%s: SIGMA must lie from 0 to %d", subject, LARGEST_SIGMA);
    }
    return TS_OK;
}

/* Each line adds up to 1. A box has sizes in place of sigmas. */
static ts_term make_bell(const double *widths, bool is_box) {
    int size[TS_FILTERED_AXES];
    for (int axis = 0; axis < TS_FILTERED_AXES; axis++)
        size[axis] = is_box ? (int)widths[axis] : 2 * (int)(4 * widths[axis] + 0.5) + 1;
    ts_term term = ts_term_make(TS_TERM_SEPARABLE, size);
    for (int axis = 0; axis < TS_FILTERED_AXES; axis++) {
        double *line = ts_term_line(&term, axis).weights, sigma = widths[axis], sum = 0;
        for (int i = 0, offset = -(size[axis] / 2); i < size[axis]; i++, offset++)
            sum += line[i] =
                offset && !is_box ? exp(-0.5 * (offset / sigma) * (offset / sigma)) : 1;
        for (int i = 0; i < size[axis]; i++)
            line[i] /= sum;
    }
    return term;
}

/* A term for each axis that has a sigma, with the Gaussian's second derivative along that axis. */
static ts_status make_log(const char *subject, const double *sigmas, ts_kernel *kernel) {
    for (int axis = 0; axis < TS_FILTERED_AXES; axis++) {
        if (sigmas[axis] < 1e-15) /* as in SciPy */
            continue;
        ts_term *term = &kernel->terms[kernel->count++];
        *term = make_bell(sigmas, false);
        double *line = ts_term_line(term, axis).weights, variance = sigmas[axis] * sigmas[axis];
        for (int i = 0; i < term->window.size[axis]; i++) {
            double offset = i - term->window.before[axis];
            line[i] *= (offset * offset / variance - 1) / variance;
        }
    }
    return kernel->count ? TS_OK : ts_fail(TS_BAD_INPUT, "%s: SIGMA must be above 0", subject);
}

static void make_dog(const double *first, const double *second, ts_kernel *kernel) {
    *kernel = (ts_kernel){.count = 2, .terms = {make_bell(first, false), make_bell(second, false)}};
    ts_term line = ts_term_line(&kernel->terms[1], TS_X);
    for (int i = 0; i < line.window.size[TS_X]; i++)
        line.weights[i] = -line.weights[i];
}

/* -1 at the nearest neighbours, and their number, plus `extra`, at the centre. */
static ts_term make_cross(int axes, int extra) {
    ts_term term = ts_term_make(TS_TERM_WEIGHTS, (int[]){axes == 3 ? 3 : 1, 3, 3});
    double *centre = term.weights + ts_window_cells(&term.window) / 2;
    *centre = 2 * axes + extra;
    for (int axis = 0, stride = 1; axis < axes; axis++, stride *= 3)
        centre[stride] = centre[-stride] = -1;
    return term;
}

static void make_sobel(int axes, ts_kernel *kernel) {
    if (axes == 2) {
        kernel->terms[kernel->count++] = ts_term_make(TS_TERM_SOBEL, (int[]){1, 3, 3});
        return;
    }
    kernel->kind = TS_KERNEL_LENGTH;
    for (; kernel->count < TS_FILTERED_AXES; kernel->count++) {
        ts_term *term = &kernel->terms[kernel->count];
        *term = ts_term_make(TS_TERM_SEPARABLE, (int[]){3, 3, 3});
        for (int axis = 0; axis < TS_FILTERED_AXES; axis++)
            memcpy(ts_term_line(term, axis).weights,
                   axis == kernel->count ? (double[]){-1, 0, 1} : (double[]){1, 2, 1},
                   3 * sizeof(double));
    }
}

static ts_status make_rank(const char *subject, int name, const double *sizes, ts_kernel *kernel) {
    if (name == MEDIAN && sizes[TS_Z] * sizes[TS_Y] * sizes[TS_X] > TS_KERNEL_MOST_WEIGHTS)
        return ts_fail(TS_BAD_INPUT, "%s: a median takes at most 2^20 pixels", subject);
    ts_term_form form = name == MEDIAN  ? TS_TERM_MEDIAN
                        : name == LEAST ? TS_TERM_LEAST
                                        : TS_TERM_MOST;
    kernel->terms[kernel->count++] =
        ts_term_make(form, (int[]){(int)sizes[TS_Z], (int)sizes[TS_Y], (int)sizes[TS_X]});
    return TS_OK;
}

static ts_status make_canny(const char *subject, const double *sigmas, char *const *thresholds,
                            ts_kernel *kernel) {
    if (ts_parse_real(subject, thresholds[0], &kernel->low) ||
        ts_parse_real(subject, thresholds[1], &kernel->high))
        return TS_BAD_INPUT;
    if (!(kernel->low >= 0 && kernel->low <= kernel->high))
        return ts_fail(TS_BAD_INPUT, "%s: LOW must lie from 0 to HIGH", subject);
    kernel->kind = TS_KERNEL_CANNY;
    kernel->terms[kernel->count++] = make_bell(sigmas, false);
    return TS_OK;
}

static ts_status make_named(const char *subject, int name, char *const *arguments, int axes,
                            ts_kernel *kernel) {
    double lists[2][TS_FILTERED_AXES] = {{0}};
    if (name == CANNY && axes != 2)
        return ts_fail(
            TS_BAD_INPUT,
            "%s: canny takes planes; to find the edges in each plane of a volume, call "
            "its z axis t, as in --axes tyx. If it has a t too, take one time, as in 'FILE[0]'",
            subject);
    for (int list = 0; list < (name >= BOX) + (name == DOG); list++)
        if (parse_list(subject, arguments[list], axes, name < GAUSSIAN, lists[list]))
            return TS_BAD_INPUT;
    switch (name) {
    case LAPLACIAN:
    case SHARPEN: kernel->terms[kernel->count++] = make_cross(axes, name == SHARPEN); break;
    case SOBEL: make_sobel(axes, kernel); break;
    case BOX:
    case GAUSSIAN: kernel->terms[kernel->count++] = make_bell(lists[0], name == BOX); break;
    case LOG: return make_log(subject, lists[0], kernel);
    case DOG: make_dog(lists[0], lists[1], kernel); break;
    case CANNY: return make_canny(subject, lists[0], arguments + 1, kernel);
    default: return make_rank(subject, name, lists[0], kernel);
    }
    return TS_OK;
}

ts_status ts_kernel_named(const char *text, int axes, bool correlates, ts_kernel *kernel) {
    int name = name_of(text), wanted = name == CANNY ? 3 : (name >= BOX) + (name == DOG);
    if (count_of(text, ':') != wanted)
        return ts_fail(TS_BAD_INPUT, "--kernel %s: write " TS_NAMED_KERNELS, text);
    char *subject = ts_sprintf("--kernel %s", text), *words = ts_sprintf("%s", text), *rest = words;
    char *arguments[MOST_ARGUMENTS];
    strsep(&rest, ":");
    for (int a = 0; a < MOST_ARGUMENTS; a++)
        arguments[a] = strsep(&rest, ":");
    *kernel = (ts_kernel){0};
    ts_status status = make_named(subject, name, arguments, axes, kernel);
    if (!status && name == BOX && !correlates)
        ts_term_turn_centre(kernel->terms);
    kernel->needs_f64 = name >= LOG;
    free(subject);
    free(words);
    return status;
}
