#include "image/excerpt.h"

#include <stdlib.h>
#include <string.h>

/* An edge is followed so far from a pixel. */
enum { FOLLOWED = 8 };

typedef struct {
    ts_border border;
    int64_t size[TS_FILTERED_AXES];
} geometry;

static geometry geometry_of(const ts_image_filter *filter) {
    geometry made = {.border = filter->border};
    ts_image_sizes(&filter->axes, &filter->shape, made.size);
    return made;
}

/* Maps an index into the image, one reflection at a time. Returns -1 for the constant border. */
static int64_t inside(ts_border border, int64_t index, int64_t size) {
    while (index < 0 || index >= size) {
        bool is_low = index < 0;
        switch (border) {
        case TS_BORDER_CONSTANT: return -1;
        case TS_BORDER_NEAREST: return is_low ? 0 : size - 1;
        case TS_BORDER_WRAP: index += is_low ? size : -size; break;
        case TS_BORDER_REFLECT: index = is_low ? -1 - index : 2 * size - 1 - index; break;
        case TS_BORDER_MIRROR:
            index = size == 1 ? 0 : is_low ? -index : 2 * size - 2 - index;
            break;
        }
    }
    return index;
}

static int compare_indices(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

static int compare_values(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* -1 if the set lacks it. */
static int64_t position_of(ts_index_set set, int64_t index) {
    const int64_t *at = bsearch(&index, set.indices, set.count, sizeof index, compare_indices);
    return at ? at - set.indices : -1;
}

/* An index that follows its neighbour adds only its last tap. */
static int64_t new_taps(ts_index_set set, int64_t i, int64_t taps) {
    return i > 0 && set.indices[i] == set.indices[i - 1] + 1 ? 1 : taps;
}

static ts_index_set widen(ts_index_set of, int64_t reach, ts_border border, int64_t size) {
    int64_t taps = 2 * reach + 1, most = 0, found = 0;
    for (int64_t i = 0; i < of.count; i++)
        most += new_taps(of, i, taps);
    int64_t *all = ts_calloc(most, sizeof *all);
    for (int64_t i = 0; i < of.count; i++) {
        for (int64_t tap = taps - new_taps(of, i, taps); tap < taps; tap++) {
            all[found] = inside(border, of.indices[i] + tap - reach, size);
            found += all[found] >= 0;
        }
    }
    ts_index_set set = {0, all};
    qsort(all, found, sizeof *all, compare_indices);
    for (int64_t i = 0; i < found; i++)
        if (i == 0 || all[i] != all[set.count - 1])
            all[set.count++] = all[i];
    return set;
}

int64_t ts_excerpt_reach(const ts_kernel *kernel, int axis) {
    return ts_kernel_reach(kernel, axis) +
           (kernel->kind == TS_KERNEL_CANNY && axis != TS_Z ? FOLLOWED : 0);
}

ts_index_set ts_excerpt_needs(const ts_image_filter *filter, const ts_kernel *kernel, int axis,
                              ts_index_set of) {
    return widen(of, ts_excerpt_reach(kernel, axis), filter->border,
                 geometry_of(filter).size[axis]);
}

ts_excerpt ts_excerpt_make(const ts_index_set *sets, int64_t channels) {
    ts_excerpt made = {{sets[TS_Z], sets[TS_Y], sets[TS_X]}, channels, NULL};
    made.values = ts_calloc(ts_excerpt_values(&made), sizeof(double));
    return made;
}

int64_t ts_excerpt_values(const ts_excerpt *excerpt) {
    const ts_index_set *sets = excerpt->sets;
    return sets[TS_Z].count * sets[TS_Y].count * sets[TS_X].count * excerpt->channels;
}

double *ts_excerpt_pixel(const ts_excerpt *excerpt, int64_t i, int64_t j, int64_t k) {
    const ts_index_set *sets = excerpt->sets;
    return excerpt->values +
           ((i * sets[TS_Y].count + j) * sets[TS_X].count + k) * excerpt->channels;
}

/* ---- Terms */

/* Where in `from` each tap of each of the indices lies; -1 for the constant. */
static int32_t *locate_taps(const geometry *image, const ts_window *window, int axis,
                            ts_index_set of, ts_index_set from) {
    int taps = window->size[axis];
    int32_t *positions = ts_calloc(of.count * taps, sizeof *positions);
    for (int64_t n = 0; n < of.count * taps; n++)
        positions[n] = (int32_t)position_of(
            from, inside(image->border, of.indices[n / taps] + n % taps - window->before[axis],
                         image->size[axis]));
    return positions;
}

static double correlate(const double *weights, const double *cells, int64_t count) {
    double sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += weights[i] != 0 ? weights[i] * cells[i] : 0;
    return sum;
}

/* It may reorder the cells. */
static double respond(const ts_term *term, double *cells, int64_t count) {
    static const double across[] = {-1, 0, 1, -2, 0, 2, -1, 0, 1},
                        down[] = {-1, -2, -1, 0, 0, 0, 1, 2, 1};
    if (term->form == TS_TERM_SOBEL)
        return hypot(correlate(across, cells, count), correlate(down, cells, count));
    if (term->form == TS_TERM_WEIGHTS)
        return correlate(term->weights, cells, count);
    for (int64_t i = 0; i < count; i++)
        if (isnan(cells[i]))
            return NAN;
    qsort(cells, count, sizeof *cells, compare_values);
    return cells[term->form == TS_TERM_LEAST  ? 0
                 : term->form == TS_TERM_MOST ? count - 1
                                              : count / 2];
}

static ts_excerpt apply_window(const geometry *image, const ts_term *term, const ts_excerpt *from,
                               const ts_index_set *sets) {
    const int *size = term->window.size;
    ts_excerpt to = ts_excerpt_make(sets, from->channels);
    double *cells = ts_calloc(ts_window_cells(&term->window), sizeof *cells);
    int32_t *taps[TS_FILTERED_AXES];
    for (int axis = 0; axis < TS_FILTERED_AXES; axis++)
        taps[axis] = locate_taps(image, &term->window, axis, sets[axis], from->sets[axis]);
    for (int64_t n = 0; n < ts_excerpt_values(&to); n++) {
        const int32_t *at[TS_FILTERED_AXES];
        int64_t pixel = n / to.channels, count = 0;
        for (int axis = TS_X; axis >= 0; pixel /= sets[axis--].count)
            at[axis] = taps[axis] + pixel % sets[axis].count * size[axis];
        for (const int32_t *i = at[TS_Z]; i < at[TS_Z] + size[TS_Z]; i++)
            for (const int32_t *j = at[TS_Y]; j < at[TS_Y] + size[TS_Y]; j++)
                for (const int32_t *k = at[TS_X]; k < at[TS_X] + size[TS_X]; k++)
                    cells[count++] = *i < 0 || *j < 0 || *k < 0
                                         ? 0
                                         : ts_excerpt_pixel(from, *i, *j, *k)[n % to.channels];
        to.values[n] = respond(term, cells, count);
    }
    for (int axis = 0; axis < TS_FILTERED_AXES; axis++)
        free(taps[axis]);
    free(cells);
    return to;
}

static ts_excerpt apply(const geometry *image, const ts_term *term, const ts_excerpt *from,
                        const ts_index_set *sets) {
    if (term->form != TS_TERM_SEPARABLE && term->form != TS_TERM_LEAST &&
        term->form != TS_TERM_MOST)
        return apply_window(image, term, from, sets);
    ts_excerpt held = *from;
    for (int axis = 0; axis < TS_FILTERED_AXES; axis++) {
        ts_term line = ts_term_line(term, axis);
        ts_excerpt before = held;
        held.sets[axis] = sets[axis];
        held = apply_window(image, &line, &before, held.sets);
        if (axis > 0)
            free(before.values);
    }
    return held;
}

/* ---- Canny's edges, in one channel of one plane */

enum { IS_RIDGE = 1, IS_EDGE = 2 };

/* NaN where the excerpt lacks it. */
static double value_at(const ts_excerpt *from, int64_t y, int64_t x, int64_t channel) {
    int64_t j = position_of(from->sets[TS_Y], y), k = position_of(from->sets[TS_X], x);
    return j < 0 || k < 0 ? NAN : ts_excerpt_pixel(from, 0, j, k)[channel];
}

/* The smoothed image's gradient along y and x, and its length. */
typedef struct {
    ts_excerpt along[2], length;
} gradient;

static gradient find_gradient(geometry image, const ts_excerpt *smooth, const ts_index_set *sets) {
    gradient found = {.length = ts_excerpt_make(sets, smooth->channels)};
    image.border = TS_BORDER_REFLECT;
    for (int axis = 0; axis < 2; axis++) {
        double down[] = {1, -1, 0, 1, 1, 2, 1}, across[] = {1, 1, 2, 1, -1, 0, 1};
        ts_term sobel = {TS_TERM_SEPARABLE, {{1, 3, 3}, {0, 1, 1}}, axis ? across : down};
        found.along[axis] = apply(&image, &sobel, smooth, sets);
    }
    for (int64_t n = 0; n < ts_excerpt_values(&found.length); n++)
        found.length.values[n] = hypot(found.along[0].values[n], found.along[1].values[n]);
    return found;
}

/* With a positive `slack`, what the pixel may be; with a negative one, what it surely is. */
static int classify(const geometry *image, const ts_kernel *kernel, const gradient *slope,
                    int64_t y, int64_t x, int64_t channel, double slack) {
    if (y == 0 || x == 0 || y + 1 == image->size[TS_Y] || x + 1 == image->size[TS_X])
        return 0;
    double down = value_at(&slope->along[0], y, x, channel),
           across = value_at(&slope->along[1], y, x, channel);
    double own = value_at(&slope->length, y, x, channel);
    if (isnan(own) && slack > 0) /* infinities may have given either */
        return IS_RIDGE | IS_EDGE;
    if (!(own + slack >= kernel->low && own + slack > 0))
        return 0;
    bool is_steep = fabs(down) > fabs(across);
    double share = is_steep ? fabs(across / down) : fabs(down / across);
    for (int side = -1; side <= 1; side += 2) {
        int64_t row = y + (down < 0 ? -side : side), column = x + (across < 0 ? -side : side);
        double far = value_at(&slope->length, row, column, channel);
        double near = value_at(&slope->length, is_steep ? row : y, is_steep ? x : column, channel);
        double excess = far * share + near * (1 - share) - own;
        if (isnan(excess) ? slack < 0 : excess > slack * (2 + 4 * fmax(far, near) / own))
            return 0;
    }
    return IS_RIDGE | (own + slack >= kernel->high ? IS_EDGE : 0);
}

/* The edges among the pixels of `sets`. With a positive `slack`, all beyond them count as edges. */
static ts_excerpt follow(const geometry *image, const ts_kernel *kernel, const gradient *slope,
                         const ts_index_set *sets, double slack) {
    ts_excerpt classes = ts_excerpt_make(sets, slope->length.channels);
    for (bool is_first = true, has_changed = true; has_changed; is_first = false) {
        has_changed = is_first;
        for (int64_t n = 0; n < ts_excerpt_values(&classes); n++) {
            int64_t channel = n % classes.channels, pixel = n / classes.channels;
            int64_t y = sets[TS_Y].indices[pixel / sets[TS_X].count];
            int64_t x = sets[TS_X].indices[pixel % sets[TS_X].count];
            if (is_first)
                classes.values[n] = classify(image, kernel, slope, y, x, channel, slack);
            for (int near = 0; !is_first && classes.values[n] == IS_RIDGE && near < 9; near++) {
                double other = value_at(&classes, y + near / 3 - 1, x + near % 3 - 1, channel);
                if (isnan(other) ? slack > 0 : other > IS_RIDGE) {
                    classes.values[n] = IS_RIDGE | IS_EDGE;
                    has_changed = true;
                }
            }
        }
    }
    return classes;
}

/* With zeros around the image, it is divided by what an image of ones would become. */
static ts_excerpt smooth_for_canny(const geometry *image, const ts_term *bell,
                                   const ts_excerpt *from, const ts_index_set *sets) {
    ts_excerpt smooth = apply(image, bell, from, sets);
    if (image->border != TS_BORDER_CONSTANT)
        return smooth;
    ts_excerpt ones = ts_excerpt_make(from->sets, 1);
    for (int64_t n = 0; n < ts_excerpt_values(&ones); n++)
        ones.values[n] = 1;
    ts_excerpt shares = apply(image, bell, &ones, sets);
    for (int64_t n = 0; n < ts_excerpt_values(&smooth); n++)
        smooth.values[n] /= shares.values[n / smooth.channels];
    free(ones.values);
    free(shares.values);
    return smooth;
}

static ts_excerpt find_edges(const geometry *image, const ts_kernel *kernel, const ts_excerpt *from,
                             const ts_index_set *sets, double doubt) {
    ts_index_set wider[3][TS_FILTERED_AXES]; /* for the classes, the gradient and the image */
    for (int ring = 0; ring < 3; ring++)
        for (int axis = 0; axis < TS_FILTERED_AXES; axis++)
            wider[ring][axis] =
                widen(sets[axis], FOLLOWED + ring, TS_BORDER_CONSTANT, image->size[axis]);
    ts_excerpt smooth = smooth_for_canny(image, kernel->terms, from, wider[2]);
    gradient slope = find_gradient(*image, &smooth, wider[1]);
    const double gain = 16; /* Sobel's weights add up to 8 along each axis */
    ts_excerpt sure = follow(image, kernel, &slope, wider[0], -gain * doubt - 0x1p-1000);
    ts_excerpt possible = follow(image, kernel, &slope, wider[0], gain * doubt + 0x1p-1000);
    ts_excerpt edges = ts_excerpt_make(sets, from->channels);
    for (int64_t n = 0; n < ts_excerpt_values(&edges); n++) {
        int64_t channel = n % edges.channels, pixel = n / edges.channels;
        int64_t y = sets[TS_Y].indices[pixel / sets[TS_X].count];
        int64_t x = sets[TS_X].indices[pixel % sets[TS_X].count];
        edges.values[n] = value_at(&sure, y, x, channel) > IS_RIDGE       ? TS_EDGE
                          : value_at(&possible, y, x, channel) > IS_RIDGE ? NAN
                                                                          : 0;
    }
    double *buffers[] = {smooth.values,       slope.along[0].values, slope.along[1].values,
                         slope.length.values, sure.values,           possible.values};
    for (int b = 0; b < TS_LENGTH(buffers); b++)
        free(buffers[b]);
    for (int n = 0; n < 3 * TS_FILTERED_AXES; n++)
        free(wider[n / TS_FILTERED_AXES][n % TS_FILTERED_AXES].indices);
    return edges;
}

ts_excerpt ts_excerpt_filter(const ts_image_filter *filter, const ts_kernel *kernel,
                             const ts_excerpt *from, const ts_index_set *sets, double doubt) {
    geometry image = geometry_of(filter);
    if (kernel->kind == TS_KERNEL_CANNY)
        return find_edges(&image, kernel, from, sets, doubt);
    ts_excerpt result = apply(&image, kernel->terms, from, sets);
    for (int t = 1; t < kernel->count; t++) {
        ts_excerpt own = apply(&image, &kernel->terms[t], from, sets);
        for (int64_t n = 0; n < ts_excerpt_values(&own); n++)
            result.values[n] = kernel->kind == TS_KERNEL_SUM
                                   ? result.values[n] + own.values[n]
                                   : hypot(result.values[n], own.values[n]);
        free(own.values);
    }
    return result;
}
