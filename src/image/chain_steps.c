#include <float.h>
#include <stdlib.h>
#include <string.h>

#include "core/narrow.h"
#include "image/chain.h"
#include "image/fourier_plan.h"

/* ---- The working type */

static bool suits_f32(ts_dtype dtype) {
    return dtype == TS_F32 || ts_dtype_size(dtype) <= 2;
}

/* Chooses f32 where it is exact, or where its rounding error stays near 10^-6 of an integer
 * result's range, or below 10^-5 of a real result's. The estimate has two parts: on a flat image a
 * sum's rounding errors all have one sign (`drift`), and weights that cancel make the terms large
 * compared with a result that does not saturate (`scatter`). */
static ts_dtype choose_working(const ts_image_filter *filter, const ts_kernel *kernels) {
    double gain = 1, cancelling = 1, depth = 0;
    bool is_whole = !filter->makes_gray;
    for (int k = 0; k < filter->kernel_count; k++) {
        ts_kernel_sums sums = ts_kernel_add_up(&kernels[k]);
        bool is_last = k + 1 == filter->kernel_count;
        depth += (double)kernels[k].method.depth;
        gain *= sums.positive + sums.negative;
        cancelling *=
            is_last ? 1 + fmin(sums.positive, sums.negative) : sums.positive + sums.negative;
        is_whole &= sums.is_whole && (is_last || !ts_kernel_components(&kernels[k]));
        if (!sums.fits_f32 || kernels[k].needs_f64)
            return TS_F64;
    }
    double drift = depth / 4 * 0x1p-24, scatter = sqrt(depth) * cancelling / 2 * 0x1p-24;
    ts_dtype image = filter->image_dtype;
    if (!suits_f32(image) || !suits_f32(filter->dtype))
        return TS_F64;
    if (is_whole && image != TS_F32 && gain * (double)ts_integer_most(image) < 0x1p24)
        return TS_F32;
    if (filter->dtype == TS_F32)
        return drift <= 5e-6 ? TS_F32 : TS_F64;
    /* A small kernel's few terms seldom reach the worst-case error. */
    bool is_small = filter->kernel_count == 1 && depth <= TS_STENCIL_SMALL * TS_STENCIL_SMALL;
    return drift + scatter / (is_small ? 8 : 1) <= 1.5e-6 ? TS_F32 : TS_F64;
}

/* The largest pixel for which no sum can overflow. It is infinite if nothing is added up. */
static double largest_pixel(const ts_image_filter *filter, const ts_kernel *kernels,
                            ts_dtype working) {
    const double for_rounding = 1.001;
    double most = working == TS_F32 ? FLT_MAX : DBL_MAX;
    bool adds = false;
    for (int k = 0; k < filter->kernel_count; k++) {
        double peak = ts_kernel_peak(&kernels[k]);
        adds |= peak > 0;
        most /= peak > 0 ? peak * for_rounding : 1;
    }
    return adds ? fmax(most, DBL_MIN) : INFINITY;
}

/* ---- The steps */

typedef struct {
    ts_chain *chain;
    ts_device *device;
    ts_tiles_problem *problem;
    int64_t size[TS_FILTERED_AXES];
    ts_dtype working;
    int next;      /* as in a step */
    unsigned kept; /* a bit for each part of the scratch that a later step reads */
    ts_status status;
} builder;

static unsigned bit_of(ts_chain_place place) {
    return place.buffer >= 0 ? 1U << place.buffer : 0;
}

/* The step stays where it is until the next is added. */
static ts_chain_step *add_step(builder *self, int kind, ts_chain_place from, ts_dtype dtype) {
    ts_chain *chain = self->chain;
    chain->steps = ts_realloc(chain->steps, ++chain->count, sizeof *chain->steps);
    ts_chain_step *step = &chain->steps[chain->count - 1];
    *step = (ts_chain_step){.kind = kind,
                            .from = {from, from},
                            .to = {__builtin_ctz(~(self->kept | bit_of(from))), dtype, 0},
                            .channels = chain->is_planar ? ts_filter_colours(chain->filter) : 0,
                            .next = self->next,
                            .window.size = {1, 1, 1}};
    return step;
}

static ts_chain_step *add_blend(builder *self, ts_blend_op op, ts_chain_place from,
                                ts_dtype dtype) {
    ts_chain_step *step = add_step(self, TS_STEP_BLEND, from, dtype);
    step->blend = op;
    return step;
}

/* As ts_stencil has them. A separable term leaves out its line along z. */
static void place_weights(builder *self, const ts_term *term, ts_stencil *stencil) {
    const int *size = stencil->window.size;
    bool is_separable = term->form == TS_TERM_SEPARABLE, is_row = ts_stencil_is_row(stencil);
    const double *weights = is_separable ? ts_term_line(term, TS_Y).weights : term->weights;
    int rows = size[TS_Y], columns = size[TS_X], line = ts_stencil_line(rows);
    int count = is_separable ? rows + columns : (int)ts_window_cells(&stencil->window);
    int64_t places = is_separable || is_row ? line + ts_stencil_line(columns)
                                            : (int64_t)size[TS_Z] * columns * line;
    void *lines = ts_calloc(places, ts_dtype_size(self->working));
    for (int i = 0; i < count; i++) {
        int to = is_separable ? (i < rows ? i : line + i - rows)
                 : is_row
                     ? i
                     : (i / columns / rows * columns + i % columns) * line + i / columns % rows;
        double weight = ts_narrow(weights[i], self->working);
        ts_element_set_real(lines, self->working, to, weight);
        stencil->has_zeros |= weight == 0;
        if (count <= TS_LENGTH(stencil->small))
            stencil->small[i] = weight;
    }
    stencil->lines = ts_device_constant(self->device, lines, places * ts_dtype_size(self->working),
                                        &self->status);
    free(lines);
}

/* `term` is a line, has weights for all its cells, or else goes along y and x at once. */
static ts_chain_place add_pass(builder *self, const ts_term *term, ts_chain_place from,
                               const int64_t *later) {
    bool is_linear = ts_term_is_linear(term);
    ts_chain_step *step =
        add_step(self, TS_STEP_PASS, from, is_linear ? self->working : from.dtype);
    ts_window window = term->window;
    bool is_line = ts_window_cells(&window) ==
                   ts_max(window.size[TS_Z], ts_max(window.size[TS_Y], window.size[TS_X]));
    bool is_separable = is_linear ? term->form == TS_TERM_SEPARABLE : !is_line;
    if (is_separable) {
        window.size[TS_Z] = 1;
        window.before[TS_Z] = 0;
    }
    step->window = window;
    memcpy(step->later, later, sizeof step->later);
    if (ts_window_is_along_z(&window))
        window = (ts_window){{1, window.size[TS_Z], 1}, {0, window.before[TS_Z], 0}};
    step->stencil = (ts_stencil){.form = term->form == TS_TERM_SOBEL ? TS_STENCIL_SOBEL
                                         : is_separable              ? TS_STENCIL_SEPARABLE
                                                                     : TS_STENCIL_WEIGHTS,
                                 .fold = term->form == TS_TERM_LEAST  ? TS_STENCIL_LEAST
                                         : term->form == TS_TERM_MOST ? TS_STENCIL_MOST
                                                                      : TS_STENCIL_SUM,
                                 .window = window};
    if (is_linear && term->form != TS_TERM_SOBEL)
        place_weights(self, term, &step->stencil);
    return step->to;
}

/* A pass along z, and then one along y and x, or one for each. All compute `margin` more along y
 * and x. */
static ts_chain_place add_lines(builder *self, const ts_term *term, ts_chain_place held,
                                int64_t margin) {
    const ts_tiles_problem *problem = self->problem;
    int spacing = self->chain->is_planar ? 1 : (int)ts_tiles_pixel_values(problem, &problem->image);
    ts_dtype working = ts_term_is_linear(term) ? self->working
                       : suits_f32(held.dtype) ? TS_F32
                                               : TS_F64;
    ts_term lines[TS_FILTERED_AXES];
    for (int axis = 0; axis < TS_FILTERED_AXES; axis++)
        lines[axis] = ts_term_line(term, axis);
    bool fuses =
        !ts_term_is_identity(&lines[TS_Y]) && !ts_term_is_identity(&lines[TS_X]) &&
        term->window.size[TS_X] <= self->device->backend->image->widest_separable(working, spacing);
    int64_t later[] = {0, margin + ts_window_reach(&term->window, TS_Y),
                       margin + ts_window_reach(&term->window, TS_X)};
    for (int axis = 0; axis < (fuses ? TS_Y : TS_FILTERED_AXES); axis++) {
        later[axis] = axis == TS_Z ? 0 : margin;
        if (!ts_term_is_identity(&lines[axis]))
            held = add_pass(self, &lines[axis], held, later);
    }
    if (!fuses)
        return held;
    ts_term plane = *term;
    if (!ts_term_is_linear(term))
        plane.window.size[TS_Z] = 1;
    return add_pass(self, &plane, held, (int64_t[]){0, margin, margin});
}

static ts_chain_place add_term(builder *self, const ts_term *term, ts_chain_place held) {
    if (ts_term_is_identity(term))
        return held;
    if (term->form == TS_TERM_MEDIAN) {
        ts_chain_step *step = add_step(self, TS_STEP_MEDIAN, held, held.dtype);
        step->window = term->window;
        return step->to;
    }
    return term->form == TS_TERM_WEIGHTS || term->form == TS_TERM_SOBEL
               ? add_pass(self, term, held, (int64_t[TS_FILTERED_AXES]){0})
               : add_lines(self, term, held, 0);
}

static ts_chain_place add_fourier(builder *self, ts_kernel *kernel, ts_fourier job,
                                  ts_chain_place held) {
    const ts_term *term = kernel->terms;
    ts_margin *margin = &self->problem->margins[self->next - 1];
    for (int axis = 0; axis < TS_FILTERED_AXES; axis++)
        margin->unit[axis] = ts_fourier_patch_side(&job, axis);
    ts_fourier_prepare(&job, term, (double)ts_shape_elements(&self->problem->image), self->device,
                       &self->status);
    ts_chain_step *step = add_step(self, TS_STEP_FOURIER, held, self->working);
    step->window = term->window;
    step->fourier = job;
    kernel->method.transform_error = job.error;
    return step->to;
}

static const double *running_sums(builder *self, const ts_term *line, int count) {
    double *sums = ts_calloc(count + 1, sizeof *sums);
    for (int i = 0; i < count; i++)
        sums[i + 1] = sums[i] + line->weights[i];
    const double *placed =
        ts_device_constant(self->device, sums, (count + 1) * (int64_t)sizeof *sums, &self->status);
    free(sums);
    return placed;
}

static ts_chain_place add_canny(builder *self, const ts_kernel *kernel, ts_chain_place held) {
    const ts_term *bell = kernel->terms;
    ts_gradient job = {.low = kernel->low, .high = kernel->high};
    memcpy(job.size, self->size, sizeof job.size);
    bool takes_zeros =
        self->chain->filter->border == TS_BORDER_CONSTANT && !ts_term_is_identity(bell);
    for (int axis = TS_Y; takes_zeros && axis <= TS_X; axis++) {
        ts_term line = ts_term_line(bell, axis);
        job.radius[axis] = bell->window.before[axis];
        job.sums[axis] = running_sums(self, &line, bell->window.size[axis]);
    }
    held = add_lines(self, bell, held, 2);
    ts_chain_step *step = add_step(self, TS_STEP_GRADIENT, held, TS_U8);
    step->gradient = job;
    return step->to;
}

/* The type in which a kernel takes values of that type. */
static ts_dtype taken_as(const builder *self, const ts_kernel *kernel, ts_dtype dtype) {
    bool computes = ts_term_is_linear(kernel->terms) &&
                    !(kernel->count == 1 && ts_term_is_identity(kernel->terms));
    bool is_narrow = suits_f32(dtype) && !(computes && self->working == TS_F64);
    return is_narrow || kernel->method.is_transformed ? dtype : TS_F64;
}

static ts_chain_place add_kernel(builder *self, ts_kernel *kernel, ts_chain_place held) {
    ts_fourier job;
    kernel->method.is_transformed =
        !self->chain->filter->is_direct && ts_fourier_choose(kernel->terms, self->size, &job);
    ts_dtype dtype = taken_as(self, kernel, held.dtype);
    if (dtype != held.dtype || (self->chain->is_planar && held.buffer == TS_CHAIN_INPUT))
        held = add_blend(self, TS_BLEND_COPY, held, dtype)->to;
    ts_margin *margin = &self->problem->margins[self->next++];
    for (int axis = 0; axis < TS_FILTERED_AXES; axis++) {
        margin->reach[axis] = ts_kernel_reach(kernel, axis);
        margin->unit[axis] = 1;
    }
    if (kernel->method.is_transformed)
        return add_fourier(self, kernel, job, held);
    if (kernel->kind == TS_KERNEL_CANNY)
        return add_canny(self, kernel, held);
    ts_chain_place so_far = held;
    for (int t = 0; t < kernel->count; t++) {
        self->kept = (t + 1 < kernel->count ? bit_of(held) : 0) | (t > 0 ? bit_of(so_far) : 0);
        ts_chain_place own = add_term(self, &kernel->terms[t], held);
        if (t > 0) {
            ts_chain_step *step =
                add_blend(self, kernel->kind == TS_KERNEL_SUM ? TS_BLEND_SUM : TS_BLEND_LENGTH, own,
                          self->working);
            step->from[1] = so_far;
            own = step->to;
        }
        so_far = own;
    }
    self->kept = 0;
    return so_far;
}

static bool may_be_final(const ts_chain_step *step, const ts_image_filter *filter) {
    ts_dtype from = step->from->dtype, to = filter->dtype;
    switch (step->kind) {
    case TS_STEP_PASS:
        return from == TS_F64 || to == from || to == TS_F32 || (from == TS_F32 && suits_f32(to));
    case TS_STEP_MEDIAN: return to == from && !filter->takes_magnitude;
    case TS_STEP_BLEND:
    case TS_STEP_FOURIER:
    case TS_STEP_GRADIENT: break;
    }
    return true;
}

/* Has the last step round the result. Planar channels are then put together. */
static void add_ending(builder *self, ts_chain_place held) {
    ts_chain *chain = self->chain;
    const ts_image_filter *filter = chain->filter;
    if (chain->count == 0 || !may_be_final(&chain->steps[chain->count - 1], filter))
        add_blend(self, TS_BLEND_COPY, held, filter->dtype);
    ts_chain_step *last = &chain->steps[chain->count - 1];
    last->is_final = true;
    last->to.dtype = filter->dtype;
    held = last->to;
    int64_t values = ts_tiles_pixel_values(self->problem, &filter->shape) /
                     ts_filter_image_channels(filter) * ts_filter_result_channels(filter);
    if (filter->keeps_alpha) {
        ts_chain_place alpha = {TS_CHAIN_INPUT, filter->image_dtype,
                                ts_filter_image_channels(filter) - 1};
        last = add_blend(self, TS_BLEND_COPY, alpha, filter->dtype);
        last->to = (ts_chain_place){held.buffer, held.dtype, ts_filter_colours(filter)};
        last->channels = 1;
    }
    if (chain->is_planar && values > 1) {
        last = add_blend(self, TS_BLEND_COPY, held, filter->dtype);
        last->channels = ts_filter_result_channels(filter);
    }
    last->to.buffer = TS_CHAIN_OUTPUT;
}

static int64_t size_scratch(ts_chain *chain, const ts_tiles_problem *problem) {
    int64_t values = ts_tiles_pixel_values(problem, &problem->image), bytes = 0;
    if (chain->is_planar)
        values = values / ts_filter_image_channels(chain->filter) *
                 ts_filter_result_channels(chain->filter);
    for (const ts_chain_step *step = chain->steps; step < chain->steps + chain->count; step++)
        if (step->to.buffer >= 0)
            chain->part_size[step->to.buffer] =
                ts_max(chain->part_size[step->to.buffer], ts_dtype_size(step->to.dtype));
    for (int part = 0; part < TS_CHAIN_PARTS; part++)
        bytes += values * chain->part_size[part];
    return bytes;
}

ts_status ts_chain_open(ts_chain *chain, const ts_image_filter *filter, ts_device *device,
                        ts_tiles *tiles) {
    *chain = (ts_chain){filter, .is_planar = ts_filter_joins_channels(filter)};
    *tiles =
        (ts_tiles){.problem = {filter->shape, filter->axes, chain->is_planar, filter->kernel_count,
                               .wraps = filter->border == TS_BORDER_WRAP},
                   .source_dtype = filter->image_dtype,
                   .result_dtype = filter->dtype,
                   .channels = ts_filter_result_channels(filter),
                   .drops_channels = ts_filter_drops_channels(filter),
                   .kernel = ts_chain_run,
                   .context = chain};
    builder self = {.chain = chain, .device = device, .problem = &tiles->problem};
    ts_image_sizes(&filter->axes, &filter->shape, self.size);
    ts_kernel kernels[TS_MAX_KERNELS];
    for (int k = 0; k < filter->kernel_count; k++) {
        kernels[k] =
            ts_kernel_simplify(&filter->kernels[k], tiles->problem.wraps ? self.size : NULL);
        kernels[k].method.depth = 0;
        for (int t = 0; t < kernels[k].count; t++)
            kernels[k].method.depth += ts_term_depth(&kernels[k].terms[t]);
    }
    self.working = choose_working(filter, kernels);
    ts_dtype image = filter->image_dtype;
    if (!ts_dtype_is_float(image) &&
        largest_pixel(filter, kernels, self.working) < (double)ts_integer_most(image))
        self.working = TS_F64;
    double largest = largest_pixel(filter, kernels, self.working);
    if (ts_dtype_is_float(image) && largest < (image == TS_F32 ? FLT_MAX : DBL_MAX))
        tiles->largest_pixel = largest;

    ts_chain_place held = {TS_CHAIN_INPUT, filter->image_dtype, 0};
    if (filter->makes_gray)
        held = add_blend(&self, TS_BLEND_GRAY, held, self.working)->to;
    if (filter->reads_classes)
        held = add_blend(&self, TS_BLEND_EDGES, held, TS_U8)->to;
    for (int k = 0; k < filter->kernel_count; k++) {
        kernels[k].method.working = self.working;
        held = add_kernel(&self, &kernels[k], held);
        filter->kernels[k].method = kernels[k].method;
        ts_kernel_free(&kernels[k]);
    }
    add_ending(&self, held);
    tiles->problem.scratch_pixel = size_scratch(chain, &tiles->problem);
    return self.status;
}

void ts_chain_close(ts_chain *chain) {
    free(chain->steps);
}
