#include "image/check.h"

#include <float.h>
#include <stdlib.h>

#include "core/narrow.h"
#include "core/random.h"
#include "core/tiling.h"
#include "image/excerpt.h"

enum { CORNERS = 4, OTHERS = 4, SAMPLE_CHANNELS = 4 };
static const int64_t SAMPLE_SIDES[] = {2, 4, 4};

/* The check may cost ALLOWANCE products, plus SHARE of the filter's own products. */
static const double ALLOWANCE = 5e7, SHARE = 0.01, PRODUCTS_FOR_A_READ = 20;

/* The consecutive indices from that position on. */
static ts_range run_at(ts_index_set set, int64_t position) {
    ts_range run = {set.indices[position], 1};
    while (position + run.count < set.count &&
           set.indices[position + run.count] == ts_range_end(run))
        run.count++;
    return run;
}

static ts_range channels_of(const ts_image_axes *axes, const ts_box *box) {
    return axes->channel < 0 ? (ts_range){0, 1} : box->range[axes->channel];
}

/* Reads a box of one frame, whose first pixel has those positions in the excerpt. */
static void read_box(const ts_filter_check *self, const ts_box *box, const ts_excerpt *to,
                     const int64_t *first) {
    const ts_image_filter *filter = self->filter;
    ts_source *source = self->run->sources;
    ts_loader *loader = &self->run->engine.loader;
    ts_tiling slabs = ts_tiling_make(box, &source->block,
                                     ts_loader_slab_elements(loader, source, filter->image_dtype));
    void *read = ts_calloc(slabs.elements, ts_dtype_size(filter->image_dtype));
    ts_image_box whole = ts_image_box_of(&filter->axes, box);
    for (int64_t s = 0; s < slabs.count; s++) {
        ts_box slab = ts_tiling_tile(&slabs, s);
        ts_loader_read(loader, source, &slab, filter->image_dtype, read);
        ts_view view = ts_view_dense(read, filter->image_dtype, &slab);
        ts_cells cells = ts_image_cells_of(&filter->axes, &view);
        ts_image_box part = ts_image_box_of(&filter->axes, &slab);
        int64_t skipped =
            channels_of(&filter->axes, &slab).start - channels_of(&filter->axes, box).start;
        for (int64_t n = 0; n < ts_box_elements(&slab); n++) {
            int64_t at[TS_FILTERED_AXES], place[TS_FILTERED_AXES], rest = n;
            for (int axis = TS_X; axis >= 0; rest /= part.range[axis--].count) {
                at[axis] = part.range[axis].start + rest % part.range[axis].count;
                place[axis] = first[axis] + at[axis] - whole.range[axis].start;
            }
            ts_excerpt_pixel(to, place[TS_Z], place[TS_Y], place[TS_X])[skipped + rest] =
                ts_element_real(read, view.dtype,
                                ts_cell(&cells, at[TS_Z], at[TS_Y], at[TS_X]) +
                                    rest * cells.channel_stride);
        }
    }
    free(read);
}

/* Goes through the runs of the sets from that axis on. */
static void read_runs(const ts_filter_check *self, ts_box box, const ts_excerpt *to, int64_t *first,
                      int axis) {
    if (axis == TS_FILTERED_AXES) {
        read_box(self, &box, to, first);
        return;
    }
    for (first[axis] = 0; first[axis] < to->sets[axis].count;) {
        ts_range run = run_at(to->sets[axis], first[axis]);
        if (self->filter->axes.filtered[axis] >= 0)
            box.range[self->filter->axes.filtered[axis]] = run;
        read_runs(self, box, to, first, axis + 1);
        first[axis] += run.count;
    }
}

/* Of the sample's frame and channels. */
static ts_excerpt read_excerpt(const ts_filter_check *self, ts_box sample,
                               const ts_index_set *sets) {
    const ts_image_filter *filter = self->filter;
    if (ts_filter_joins_channels(filter))
        sample.range[filter->axes.channel] = (ts_range){0, ts_filter_image_channels(filter)};
    ts_excerpt image = ts_excerpt_make(sets, channels_of(&filter->axes, &sample).count);
    read_runs(self, sample, &image, (int64_t[TS_FILTERED_AXES]){0}, TS_Z);
    return image;
}

/* Some values, the largest that they and any others of the image can be, and how far the device's
 * may be off. */
typedef struct {
    ts_excerpt excerpt;
    double largest, ceiling, error;
} bounded;

/* With --gray, leaves that in the first channel. */
static bounded take_image(const ts_image_filter *filter, ts_excerpt image) {
    ts_dtype dtype = filter->image_dtype;
    bounded taken = {image, .ceiling = ts_dtype_is_float(dtype)
                                           ? (double)INFINITY
                                           : (double)ts_integer_most(dtype) + 1};
    for (int64_t n = 0; n < ts_excerpt_values(&image); n++)
        taken.largest =
            isfinite(image.values[n]) ? fmax(taken.largest, fabs(image.values[n])) : taken.largest;
    for (double *pixel = image.values;
         filter->makes_gray && pixel < image.values + ts_excerpt_values(&image);
         pixel += image.channels)
        pixel[0] = 0.299 * pixel[0] + 0.587 * pixel[1] + 0.114 * pixel[2];
    if (filter->makes_gray)
        taken.error = taken.largest *
                      (filter->kernels->method.working == TS_F32 ? FLT_EPSILON : 4 * DBL_EPSILON);
    return taken;
}

/* The products or comparisons that the check makes for one value. */
static double taps_of(const ts_kernel *kernel) {
    double taps = 0;
    for (const ts_term *term = kernel->terms; term < kernel->terms + kernel->count; term++) {
        const int *size = term->window.size;
        bool has_lines = term->form == TS_TERM_SEPARABLE || term->form == TS_TERM_LEAST ||
                         term->form == TS_TERM_MOST;
        taps += has_lines ? size[TS_Z] + size[TS_Y] + size[TS_X]
                          : (double)ts_window_cells(&term->window);
    }
    return taps;
}

static bounded take_kernel(const ts_image_filter *filter, const ts_kernel *kernel, bounded from,
                           const ts_index_set *sets) {
    const double extra = 8; /* roundings beside those of the sums */
    ts_kernel_sums sums = ts_kernel_add_up(kernel);
    double gain = (sums.positive + sums.negative) * sqrt(fmax(ts_kernel_components(kernel), 1));
    double rounding =
        (taps_of(kernel) + extra) * DBL_EPSILON +
        (kernel->method.working == TS_F32 ? ((double)kernel->method.depth + extra) * FLT_EPSILON / 2
                                          : 0);
    bounded to = {.largest = gain * from.largest, .ceiling = gain * from.ceiling};
    to.error = gain * from.error + (ts_term_is_linear(kernel->terms) ? rounding * to.largest : 0);
    if (kernel->method.is_transformed)
        to.error += fmin(kernel->method.transform_error * from.ceiling, 0x1p-24 * to.largest);
    to.excerpt = ts_excerpt_filter(filter, kernel, &from.excerpt, sets, to.error);
    free(from.excerpt.values);
    return kernel->kind == TS_KERNEL_CANNY ? (bounded){to.excerpt, TS_EDGE, TS_EDGE, 0} : to;
}

int64_t ts_filter_check_bytes(const ts_image_filter *filter, int64_t slab) {
    int64_t size[TS_FILTERED_AXES], tables = 0;
    ts_image_sizes(&filter->axes, &filter->shape, size);
    double values =
        (double)ts_min(ts_filter_image_channels(filter), SAMPLE_CHANNELS) * sizeof(double);
    for (int axis = 0; axis < TS_FILTERED_AXES; axis++) {
        int64_t side = ts_min(SAMPLE_SIDES[axis], size[axis]), most = 0;
        for (int k = filter->kernel_count - 1; k >= 0; k--) {
            int64_t taps = 2 * ts_excerpt_reach(&filter->kernels[k], axis) + 1;
            most = ts_max(most, side * taps * (int)sizeof(int32_t));
            side = ts_min(side + taps - 1, size[axis]);
            tables += (side + taps) * (int)sizeof(int64_t);
        }
        tables += most;
        values *= (double)side;
    }
    /* One kernel makes few values of many, but in a chain each may make nearly as many as it takes.
     */
    double made = filter->kernel_count > 1 ? 3 * values : values / 8;
    return tables + (int64_t)fmin(values + fmax(made, fmin(values, (double)slab)), 0x1p56);
}

ts_box ts_filter_check_window(const ts_image_filter *filter, const ts_box *box) {
    ts_box window = *box;
    for (int along = 0; ts_box_elements(box) > 0 && along < TS_FILTERED_AXES; along++) {
        int axis = filter->axes.filtered[along];
        for (int k = 0; axis >= 0 && k < filter->kernel_count; k++) {
            int64_t reach = ts_excerpt_reach(&filter->kernels[k], along);
            window.range[axis] =
                filter->border == TS_BORDER_WRAP
                    ? ts_range_widen(window.range[axis], reach)
                    : ts_range_grow(window.range[axis], reach, filter->shape.size[axis]);
        }
    }
    return window;
}

static void compare(ts_check *check, ts_dtype dtype, double found, double expected, double bound) {
    if (!ts_dtype_is_float(dtype))
        ts_check_add(check,
                     fabs(found - fmin(fmax(expected, (double)ts_integer_least(dtype)),
                                       (double)ts_integer_most(dtype))),
                     0.5 + bound);
    else if (isfinite(ts_narrow(expected, dtype)))
        ts_check_add(check, fabs(found - expected),
                     bound + (ts_real_is_single(dtype) ? FLT_MIN + fabs(expected) * FLT_EPSILON / 2
                                                       : DBL_MIN));
    else
        ts_check_add(check, isfinite(found) ? INFINITY : 0, 0);
}

/* `slab` has an axis of channels if the image does. */
static void compare_sample(const ts_filter_check *self, const ts_view *slab, const ts_box *sample,
                           const bounded *expected, const ts_excerpt *original) {
    const ts_image_filter *filter = self->filter;
    ts_view view = ts_view_part(slab, sample);
    ts_cells found = ts_image_cells_of(&filter->axes, &view);
    ts_image_box box = ts_image_box_of(&filter->axes, sample);
    int64_t first = ts_filter_joins_channels(filter) ? channels_of(&filter->axes, sample).start : 0;
    for (int64_t n = 0; n < ts_box_elements(sample); n++) {
        int64_t at[TS_FILTERED_AXES], channel = n, offset = 0;
        for (int axis = TS_X; axis >= 0; channel /= box.range[axis--].count) {
            at[axis] = channel % box.range[axis].count;
            offset += at[axis] * found.strides[axis];
        }
        bool is_alpha = filter->keeps_alpha && first + channel == ts_filter_colours(filter);
        const double *pixel = ts_excerpt_pixel(is_alpha ? original : &expected->excerpt, at[TS_Z],
                                               at[TS_Y], at[TS_X]);
        double value = pixel[is_alpha ? original->channels - 1 : first + channel];
        if (isnan(value) && ts_filter_canny(filter) >= 0)
            continue;
        compare(&self->run->record.check, filter->dtype,
                ts_element_real(view.data, filter->dtype, offset + channel * found.channel_stride),
                filter->takes_magnitude && !is_alpha ? fabs(value) : value,
                is_alpha ? 0 : expected->error);
    }
}

static void check_sample(ts_filter_check *self, const ts_view *slab, const ts_box *sample) {
    const ts_image_filter *filter = self->filter;
    int count = filter->kernel_count;
    ts_index_set sets[TS_MAX_KERNELS + 1][TS_FILTERED_AXES];
    ts_image_box box = ts_image_box_of(&filter->axes, sample);
    for (int axis = 0; axis < TS_FILTERED_AXES; axis++) {
        ts_index_set own = {box.range[axis].count,
                            ts_calloc(box.range[axis].count, sizeof(int64_t))};
        for (int64_t i = 0; i < own.count; i++)
            own.indices[i] = box.range[axis].start + i;
        sets[count][axis] = own;
        for (int k = count - 1; k >= 0; k--)
            sets[k][axis] = ts_excerpt_needs(filter, &filter->kernels[k], axis, sets[k + 1][axis]);
    }
    ts_excerpt original =
        filter->keeps_alpha ? read_excerpt(self, *sample, sets[count]) : (ts_excerpt){0};
    bounded values = take_image(filter, read_excerpt(self, *sample, sets[0]));
    self->credit -= PRODUCTS_FOR_A_READ * (double)ts_excerpt_values(&values.excerpt);
    for (int k = 0; k < count; k++) {
        values = take_kernel(filter, &filter->kernels[k], values, sets[k + 1]);
        self->credit -= (double)ts_excerpt_values(&values.excerpt) * taps_of(&filter->kernels[k]);
    }
    compare_sample(self, slab, sample, &values, &original);
    free(values.excerpt.values);
    free(original.values);
    for (int k = 0; k <= count; k++)
        for (int axis = 0; axis < TS_FILTERED_AXES; axis++)
            free(sets[k][axis].indices);
}

/* The first samples of each round lie in corners of the slab, and the rest anywhere. */
static ts_box choose_sample(const ts_image_axes *axes, ts_box box, uint64_t number) {
    int which = (int)(number % (CORNERS + OTHERS));
    for (int axis = 0; axis < box.axes; axis++) {
        int64_t side = axis == axes->channel ? SAMPLE_CHANNELS : 1;
        for (int along = 0; along < TS_FILTERED_AXES; along++)
            side = axis == axes->filtered[along] ? SAMPLE_SIDES[along] : side;
        int corner = axis == axes->filtered[TS_X]   ? which
                     : axis == axes->filtered[TS_Y] ? which >> 1
                                                    : which ^ which >> 1;
        double place = which < CORNERS ? corner & 1 : ts_random_draw(axis, number).first;
        ts_range range = box.range[axis];
        side = ts_min(side, range.count);
        box.range[axis] =
            (ts_range){range.start + (int64_t)(place * (double)(range.count - side)), side};
    }
    return box;
}

void ts_filter_check_slab(void *context, const ts_box *slab, const void *result) {
    ts_filter_check *self = context;
    const ts_image_filter *filter = self->filter;
    ts_box box = ts_filter_drops_channels(filter)
                     ? ts_box_with_axis(slab, filter->axes.channel, (ts_range){0, 1})
                     : *slab;
    ts_view view = ts_view_dense(result, filter->dtype, &box);
    self->credit += self->samples ? 0 : ALLOWANCE;
    for (int k = 0; k < filter->kernel_count; k++)
        self->credit +=
            SHARE * (double)ts_box_elements(slab) * fmin(taps_of(&filter->kernels[k]), 1000);
    for (int n = 0; n < CORNERS + OTHERS && self->credit > 0 && ts_box_elements(slab) > 0; n++) {
        ts_box sample = choose_sample(&filter->axes, box, self->samples++);
        check_sample(self, &view, &sample);
    }
}
