#include "kernels/guard.h"

#include <float.h>

enum { HIGHEST_LIMIT = 95 * TS_OCTAVE - 1, NO_LIMIT = 1 << 20 };

/* Covers the rounding of this file's own arithmetic. */
static const double CAUTION = 1 + 0x1p-40;

/* What rounding the operands may cost, in units of roundoff. Rounding the result takes one more. */
static const double MOST_ALLOWANCE = 14.5;

static int phase_of(int level) {
    return level & (TS_OCTAVE - 1);
}

/* Roots and products are the same in every maths library, as exp2 is not. */
static double level_value(int level) {
    static double steps[TS_OCTAVE];
    if (!steps[0]) {
        double root = 2;
        for (int parts = 1; parts < TS_OCTAVE; parts *= 2)
            root = sqrt(root);
        for (int phase = 0; phase < TS_OCTAVE; phase++)
            steps[phase] = phase ? steps[phase - 1] * root : 1;
    }
    return steps[phase_of(level)] * ts_power_of_two((level - phase_of(level)) / TS_OCTAVE);
}

/* The least level that is not below a value of at least 1. */
static int level_above(double value) {
    int level = ((int)(ts_real_to_bits(value) >> 52) - 1023) * TS_OCTAVE;
    for (int step = TS_OCTAVE / 2; step >= 1; step /= 2)
        level += level_value(level + step) < value ? step : 0;
    return level + 1;
}

int ts_guard_grade_bits(int64_t k) {
    return (int)ts_min((62 - __builtin_ctzll(ts_ceil_power_of_two(k))) / 2, 20);
}

static void raise_to(double *most, double value) {
    *most = value > *most ? value : *most;
}

void ts_guard_add(ts_side_summary *summary, const ts_line_figures *figures, int64_t count,
                  int64_t k, int32_t *levels) {
    int bits = ts_guard_grade_bits(k);
    for (int64_t index = 0; index < count; index++) {
        ts_line_figures line = figures[index];
        levels[index] = 0;
        summary->has_nonfinite |= !ts_magnitude_is_finite(line.largest);
        if (line.largest == 0 || summary->has_nonfinite)
            continue;
        /* In grades: the norm is no more than this, and the mean no less. */
        double norm = sqrt((double)line.squares) * CAUTION, mean = (double)line.sum / (double)k;
        int graded = level_above(norm);
        int level = levels[index] = graded - ts_grade_exponent(line.largest, bits) * TS_OCTAVE;
        raise_to(&summary->spread, sqrt(norm * norm / ((double)k * mean * mean) - 1));
        raise_to(&summary->crest[phase_of(level)], level_value(graded) / mean);
        summary->exact_limit = (int32_t)ts_max(
            summary->exact_limit, level + (line.fineness - TS_FINENESS_OF_ONE) * TS_OCTAVE);
    }
}

void ts_guard_merge(void *into, const void *other) {
    ts_side_summary *summary = into;
    const ts_side_summary *added = other;
    raise_to(&summary->spread, added->spread);
    for (int phase = 0; phase < TS_OCTAVE; phase++)
        raise_to(&summary->crest[phase], added->crest[phase]);
    summary->exact_limit = (int32_t)ts_max(summary->exact_limit, added->exact_limit);
    summary->has_nonfinite |= added->has_nonfinite;
}

/* What rounding one side costs an element, over its (|A| |B|)_ij. It never grows with the limit. */
typedef struct {
    double in_first_octave[TS_OCTAVE];
    int exact_limit;
} loss;

static loss loss_of(const ts_side_summary *summary, double overlap) {
    loss made = {.exact_limit = summary->exact_limit};
    for (int limit = 0; limit < TS_OCTAVE; limit++) {
        double unit = 0; /* of a line's integers, over its mean */
        for (int phase = 0; phase < TS_OCTAVE; phase++)
            raise_to(&unit, summary->crest[phase] / level_value(limit - phase_of(limit - phase)));
        made.in_first_octave[limit] = overlap > 0 ? unit / 2 / overlap * CAUTION : INFINITY;
    }
    return made;
}

static double loss_at(const loss *side, int limit) {
    return limit >= side->exact_limit
               ? 0
               : side->in_first_octave[phase_of(limit)] * ts_power_of_two(-(limit / TS_OCTAVE));
}

static int least_limit(const loss *side, double allowed) {
    if (allowed < 0 || loss_at(side, HIGHEST_LIMIT) > allowed)
        return NO_LIMIT;
    int low = 0, high = HIGHEST_LIMIT;
    while (low < high) {
        int middle = (low + high) / 2;
        if (loss_at(side, middle) <= allowed)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* The two limits of least sum whose losses are allowed. */
static void share_out(const loss losses[TS_SIDES], double allowed, int limit[TS_SIDES]) {
    limit[TS_SIDE_A] = limit[TS_SIDE_B] = NO_LIMIT;
    int first = least_limit(&losses[TS_SIDE_A], allowed);
    for (int a = first; a <= ts_min(first + 3 * TS_OCTAVE, HIGHEST_LIMIT); a++) {
        int b = least_limit(&losses[TS_SIDE_B], allowed - loss_at(&losses[TS_SIDE_A], a));
        if (a + b < limit[TS_SIDE_A] + limit[TS_SIDE_B]) {
            limit[TS_SIDE_A] = a;
            limit[TS_SIDE_B] = b;
        }
    }
}

/* The most that two limits may add up to: by Cauchy and Schwarz an element is then below P / 2. */
static int capacity(int moduli) {
    return (int)((ts_moduli_bits(moduli) - 1) * TS_OCTAVE - 0.01);
}

ts_status ts_guard_judge(const ts_side_summary summaries[TS_SIDES], int64_t k, ts_dtype dtype,
                         int most_moduli, ts_guard_verdict *verdict) {
    const ts_side_summary *a = &summaries[TS_SIDE_A], *b = &summaries[TS_SIDE_B];
    if (a->has_nonfinite || b->has_nonfinite)
        return ts_fail(TS_BAD_INPUT, "%s holds NaN or infinity", a->has_nonfinite ? "A" : "B");
    double roundoff = (dtype == TS_F32 ? FLT_EPSILON : DBL_EPSILON) / 2;
    /* Few terms leave rounding no room to cancel, so they get less, to stay as good as BLAS. */
    double allowed = fmin(MOST_ALLOWANCE, sqrt((double)k) / 2) * roundoff;
    double overlap = 1 - a->spread * b->spread * CAUTION;
    loss losses[TS_SIDES] = {loss_of(a, overlap), loss_of(b, overlap)};
    int *limit = verdict->limit;
    share_out(losses, allowed, limit);
    int needed = limit[TS_SIDE_A] + limit[TS_SIDE_B];
    for (verdict->moduli = 1; verdict->moduli <= most_moduli; verdict->moduli++)
        if (capacity(verdict->moduli) >= needed)
            break;
    if (verdict->moduli > most_moduli)
        return ts_fail(TS_BAD_INPUT,
                       "the entries of a %s are too unequal in size to prove the error bound with "
                       "%d moduli",
                       a->spread >= b->spread ? "row of A" : "column of B", most_moduli);

    int spare = capacity(verdict->moduli) - needed;
    verdict->bound = 1.001 * roundoff;
    for (int side = 0; side < TS_SIDES; side++) {
        limit[side] = (int)ts_min(limit[side] + (spare + side) / 2, HIGHEST_LIMIT);
        verdict->bound += 1.001 * loss_at(&losses[side], limit[side]);
    }
    return TS_OK;
}
