#include "arrays/reduction_check.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "runtime/comm.h"

/* The running total of some terms, for any operation. All zeros stand for no terms. */
typedef struct ts_running_total {
    __int128 whole;            /* the sum of integers, or the extreme one */
    long double mean, squares; /* for a variance: of the terms less `real`, and about that mean */
    double real, lost;         /* likewise for reals, and the sum's rounding error */
    double magnitude;          /* the sum of the terms' sizes */
    int64_t terms;
    ts_fold_op op;
} total;

enum { PARALLEL_TERMS = 1 << 14, PARALLEL_OUTPUTS = 64 };

static bool is_below(double a, double b) {
    return a < b || (a == b && signbit(a) && !signbit(b));
}

static inline void merge(total *into, const total *other) {
    if (!into->terms || !other->terms) {
        *into = into->terms ? *into : *other;
        return;
    }
    into->terms += other->terms;
    if (ts_fold_is_spread(into->op)) { /* the update of Chan, Golub and LeVeque */
        long double apart = ((long double)other->real - into->real) + (other->mean - into->mean);
        long double move = apart * other->terms / into->terms;
        into->squares += other->squares + apart * move * (into->terms - other->terms);
        into->mean += move;
    } else if (ts_fold_is_extreme(into->op)) {
        bool least = into->op == TS_FOLD_MIN;
        if (least ? other->whole < into->whole : other->whole > into->whole)
            into->whole = other->whole;
        if (isnan(other->real) ||
            (least ? is_below(other->real, into->real) : is_below(into->real, other->real)))
            into->real = other->real;
    } else { /* Knuth's two-sum */
        double sum = into->real + other->real, taken = sum - into->real;
        into->lost += (into->real - (sum - taken)) + (other->real - taken) + other->lost;
        into->real = sum;
        into->magnitude += other->magnitude;
        into->whole += other->whole;
    }
}

static void merge_any(void *into, const void *other) {
    total a, b; /* MPI's buffers may lack a total's alignment */
    memcpy(&a, into, sizeof a);
    memcpy(&b, other, sizeof b);
    merge(&a, &b);
    memcpy(into, &a, sizeof a);
}

#pragma omp declare reduction(merged:total : merge(&omp_out, &omp_in)) initializer(omp_priv = {0})

static inline void add_real(total *into, ts_fold_op op, double value) {
    merge(into, &(total){.real = value, .magnitude = fabs(value), .terms = 1, .op = op});
}

/* To the total of the real (0) or the imaginary (1) part. */
static inline void add_term(const ts_reduction_check *self, total *into, int part, int64_t index,
                            int64_t l) {
    const ts_reduction *reduction = self->reduction;
    ts_dtype dtype = reduction->dtype;
    if (!ts_dtype_is_float(dtype)) {
        merge(into, &(total){.whole = ts_element_integer(self->elements, dtype, index),
                             .terms = 1,
                             .op = reduction->op});
        return;
    }
    if (ts_skips_element(reduction->source->skip, self->elements, dtype, index))
        return;
    ts_complex x = ts_element_complex(self->elements, dtype, index);
    if (!reduction->weights) {
        add_real(into, reduction->op, part ? x.imag : x.real);
        return;
    }
    ts_complex weight = ts_element_complex(self->weights, dtype, l);
    add_real(into, reduction->op, x.real * (part ? weight.imag : weight.real));
    if (ts_dtype_is_complex(dtype))
        add_real(into, reduction->op, x.imag * (part ? weight.real : -weight.imag));
}

/* Each output has a total for each of its parts. */
static int parts_of(const ts_reduction_check *self) {
    return ts_dtype_parts(self->reduction->dtype);
}

static void add_slab(ts_reduction_check *self, const ts_box *slab, int part) {
    int axis = self->reduction->axis;
    ts_box outputs = ts_box_without_axis(slab, axis);
    ts_runs runs = ts_box_runs(&outputs, &self->band);
    int64_t count = ts_box_elements(&outputs), length = slab->range[axis].count;
    int64_t inner = ts_box_elements_from(slab, axis + 1);
#pragma omp parallel for if (count >= PARALLEL_OUTPUTS && count * length > PARALLEL_TERMS)
    for (int64_t output = 0; output < count; output++) {
        int64_t first = output / inner * length * inner + output % inner;
        total own = {0};
        if (count < PARALLEL_OUTPUTS && length > PARALLEL_TERMS) {
#pragma omp parallel for reduction(merged : own)
            for (int64_t l = 0; l < length; l++)
                add_term(self, &own, part, first + l * inner, l);
        } else {
            for (int64_t l = 0; l < length; l++)
                add_term(self, &own, part, first + l * inner, l);
        }
        merge(&self->totals[ts_runs_element(&runs, output) * parts_of(self) + part], &own);
    }
}

void ts_reduction_check_band(ts_reduction_check *check, const ts_box *band, ts_range share,
                             bool shared) {
    const ts_reduction *reduction = check->reduction;
    ts_loader *loader = &check->engine->loader;
    check->band = *band;
    int64_t totals = ts_box_elements(band) * parts_of(check);
    memset(check->totals, 0, totals * sizeof(total));
    ts_box box = ts_box_with_axis(band, reduction->axis, share);
    ts_tiling slabs = ts_tiling_make(&box, &reduction->source->block,
                                     check->engine->device->budget.slab / ts_dtype_size(TS_C128));
    for (int64_t index = 0; index < slabs.count; index++) {
        ts_box slab = ts_tiling_tile(&slabs, index), along = {1, {slab.range[reduction->axis]}};
        if (ts_box_elements(&slab) == 0)
            continue;
        ts_loader_read(loader, reduction->source, &slab, reduction->dtype, check->elements);
        if (reduction->weights)
            ts_loader_read(loader, reduction->weights, &along, reduction->dtype, check->weights);
        for (int part = 0; part < parts_of(check); part++)
            add_slab(check, &slab, part);
    }
    if (shared)
        ts_group_merge(ts_comm_world(), check->totals, totals, sizeof(total), merge_any);
}

static void compare_rounded(ts_reduction_check *self, const total *expected, double found) {
    const ts_reduction *reduction = self->reduction;
    double terms = (double)reduction->shape.size[reduction->axis];
    double divisor = reduction->op == TS_FOLD_MEAN ? (double)expected->terms : 1;
    double value = expected->real + (double)expected->whole, magnitude = expected->magnitude;
    if (isfinite(value))
        value += expected->lost;
    value /= divisor;
    bool single = ts_real_is_single(reduction->result_dtype);
    double stored = single ? (float)value : value;
    if (!isfinite(stored) && (found == stored || (isnan(found) && isnan(stored)))) {
        ts_check_add(self->verdict, 0, 0);
        return;
    }
    /* The promised bound, then the last rounding and this test's own. */
    double promised =
        (ceil(log2(fmax(terms, 1))) + 16) * (DBL_EPSILON / 2) * fmin(magnitude, DBL_MAX) / divisor;
    double last = single ? fmax(fabs(value) * FLT_EPSILON, FLT_TRUE_MIN) / 2 : 0;
    double bound = promised + last + 2 * DBL_EPSILON * fabs(value) + DBL_TRUE_MIN;
    double error = fabs(found - value);
    bound = isfinite(bound) ? bound : 0;
    if (isinf(magnitude) && !(error <= bound))
        self->verdict->unverified++; /* whether a sum overflows on the way depends on its order */
    else
        ts_check_add(self->verdict, error, bound);
}

static void compare_spread(ts_reduction_check *self, const total *expected, double found) {
    const ts_reduction *reduction = self->reduction;
    int64_t divisor = expected->terms - reduction->ddof;
    long double variance =
        divisor > 0 && isfinite(expected->real) ? expected->squares / divisor : NAN;
    double value = (double)(reduction->op == TS_FOLD_STD ? sqrtl(variance) : variance);
    bool single = ts_real_is_single(reduction->result_dtype);
    if (!isfinite(value) || (single && isinf((float)value))) {
        ts_check_add(self->verdict, isfinite(found) ? INFINITY : 0, 0);
        return;
    }
    if (expected->squares > DBL_MAX / 4) { /* the sum of squares may overflow on the way */
        self->verdict->unverified++;
        return;
    }
    /* The promised bound, then the last rounding, this test's own, and squares that underflow. */
    double terms = (double)expected->terms;
    double relative = 4 * (ceil(log2(terms)) + 16) * DBL_EPSILON + (single ? FLT_EPSILON / 2 : 0) +
                      terms * (double)LDBL_EPSILON;
    double least = single ? FLT_TRUE_MIN : reduction->op == TS_FOLD_STD ? sqrt(DBL_MIN) : DBL_MIN;
    ts_check_add(self->verdict, fabs(found - value), relative * value + least);
}

void ts_reduction_check_compare(ts_reduction_check *check, const ts_box *box, const void *results) {
    ts_dtype dtype = ts_dtype_part(check->reduction->result_dtype);
    int parts = parts_of(check);
    ts_runs runs = ts_box_runs(box, &check->band);
    for (int64_t index = 0; index < ts_box_elements(box) * parts; index++) {
        const total *expected =
            &check->totals[ts_runs_element(&runs, index / parts) * parts + index % parts];
        double found = ts_element_real(results, dtype, index);
        double real = expected->terms ? expected->real : NAN;
        if (ts_fold_is_spread(check->reduction->op)) {
            compare_spread(check, expected, found);
        } else if (!ts_dtype_is_float(dtype)) {
            __int128 difference =
                ts_element_integer(results, dtype, index) -
                (check->reduction->op == TS_FOLD_COUNT ? expected->terms : expected->whole);
            ts_check_add(check->verdict, fabs((double)difference), 0);
        } else if (ts_fold_is_extreme(check->reduction->op)) {
            bool same =
                isnan(real) ? isnan(found) : found == real && !signbit(found) == !signbit(real);
            ts_check_add(check->verdict, same ? 0 : fmax(fabs(found - real), DBL_TRUE_MIN), 0);
        } else {
            compare_rounded(check, expected, found);
        }
    }
}

ts_status ts_reduction_check_init(ts_reduction_check *check, ts_engine *engine,
                                  const ts_reduction *reduction, ts_check *verdict) {
    ts_device *device = engine->device;
    ts_shape result = ts_reduction_result_shape(&reduction->shape, reduction->axis);
    int64_t each = ts_dtype_parts(reduction->dtype) * (int64_t)sizeof(total);
    int64_t room = (device->budget.check - 2 * device->budget.slab) / each;
    *check = (ts_reduction_check){.engine = engine,
                                  .reduction = reduction,
                                  .verdict = verdict,
                                  .capacity = ts_max(ts_min(room, ts_shape_elements(&result)), 1)};
    ts_status status = TS_OK;
    check->totals = ts_device_alloc(device, TS_MEMORY_HOST, check->capacity * each, &status);
    check->elements = ts_device_alloc(device, TS_MEMORY_HOST, device->budget.slab, &status);
    check->weights = ts_device_alloc(device, TS_MEMORY_HOST, device->budget.slab, &status);
    return ts_comm_agree(status);
}
