#include "linalg/guard.h"

#include <float.h>

enum { HIGHEST_LIMIT = 95 * TS_OCTAVE - 1, NO_LIMIT = 1 << 20 };

/* Covers the rounding of this file's own arithmetic. */
static const double CAUTION = 1 + 0x1p-40;

/* The error allowed for rounding the operands, in units of roundoff. Rounding the result adds one
 * unit. */
static const double MOST_ALLOWANCE = 14.9;

/* For a product whose elements are tested, in levels. A factor's spread is 19 if it is normally
 * distributed, and 27 if exponentially. Its limit rises with the spread up to MOST_SPREAD, beyond
 * which more moduli would prove little more. */
enum { REGULAR_SPREAD = 43, MOST_SPREAD = 4 * TS_OCTAVE, SPARE = 2 * TS_OCTAVE };

/* The tests cost about as much as this many moduli. */
enum { COST_OF_TESTS = 3 };

/* The error that rounding one factor causes in an element, divided by (|A| |B|)_ij. It never grows
 * as the limit rises. */
typedef struct {
    double in_first_octave[TS_OCTAVE];
    int exact_limit;
} loss;

static loss loss_of(const ts_side_summary *summary, double factor) {
    loss made = {.exact_limit = summary->exact_limit};
    for (int limit = 0; limit < TS_OCTAVE; limit++) {
        double unit = 0; /* the rounding step of a vector, over its geometric mean */
        for (int phase = 0; phase < TS_OCTAVE; phase++)
            unit = fmax(unit, summary->norm_ratio[phase] /
                                  ts_level_value(limit - ts_level_phase(limit - phase)));
        made.in_first_octave[limit] = isfinite(factor) ? unit / 2 * factor * CAUTION : INFINITY;
    }
    return made;
}

static double loss_at(const loss *side, int limit) {
    return limit >= side->exact_limit ? 0
                                      : side->in_first_octave[ts_level_phase(limit)] *
                                            ts_power_of_two(-(limit / TS_OCTAVE));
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

/* Finds the two limits with the least sum whose losses together are at most `allowed`. */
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

/* The most that the two limits may add up to: by the Cauchy-Schwarz inequality, an element is then
 * below P / 2. The margin covers the rounding of a vector, which may raise its norm by 15 u, and
 * ts_moduli_rebuild. */
static int capacity(int moduli, ts_dtype dtype) {
    return (int)((ts_moduli_bits(moduli, dtype) - 1) * TS_OCTAVE - 0.01);
}

/* Any row and column have at least `common` indices at which both entries are present. By the AM-GM
 * inequality, the sum of the products' magnitudes there is at least k times both geometric means,
 * divided by the factor returned. */
static double sparsity_of(const ts_side_summary *a, const ts_side_summary *b, int64_t k) {
    int64_t common = k - a->absent - b->absent;
    if (common <= 0)
        return INFINITY;
    double thinning = (double)k / (double)common;
    return thinning * ts_power_above((a->shortfall + b->shortfall) * (thinning - 1));
}

/* Takes the fewest moduli for the verdict's limits, and shares what they have to spare. Returns
 * false if the list is too short, and then lowers the limits. */
static bool choose_moduli(ts_guard_verdict *verdict, ts_dtype dtype, bool is_gram) {
    int *limit = verdict->limit, needed = limit[TS_SIDE_A] + limit[TS_SIDE_B];
    verdict->moduli = 1;
    while (verdict->moduli < ts_moduli_most(dtype) && capacity(verdict->moduli, dtype) < needed)
        verdict->moduli++;
    int spare = capacity(verdict->moduli, dtype) - needed;
    for (int side = 0; side < TS_SIDES; side++)
        limit[side] = (int)ts_min(limit[side] + ((spare + (side && !is_gram)) >> 1), HIGHEST_LIMIT);
    return spare >= 0;
}

static double roundoff_of(ts_dtype dtype) {
    return (ts_real_is_single(dtype) ? FLT_EPSILON : DBL_EPSILON) / 2;
}

/* Rounding both parts of a complex entry moves it so much further than a real one. */
static double reach_of(ts_dtype dtype) {
    return ts_dtype_is_complex(dtype) ? M_SQRT2 : 1;
}

/* Tries to prove the promise for all elements at once. */
static bool prove(const ts_side_summary *a, const ts_side_summary *b, int64_t k, ts_dtype dtype,
                  bool is_gram, ts_guard_verdict *verdict) {
    double factor = sparsity_of(a, b, k) * reach_of(dtype);
    loss losses[TS_SIDES] = {loss_of(a, b->mean_ratio * factor),
                             loss_of(b, a->mean_ratio * factor)};
    int *limit = verdict->limit;
    if (is_gram)
        limit[TS_SIDE_A] = limit[TS_SIDE_B] = least_limit(&losses[TS_SIDE_A], verdict->allowed / 2);
    else
        share_out(losses, verdict->allowed, limit);
    if (!choose_moduli(verdict, dtype, is_gram))
        return false;
    /* The thousandth covers the products of two errors. */
    verdict->bound = 1.001 * roundoff_of(dtype);
    for (int side = 0; side < TS_SIDES; side++)
        verdict->bound += 1.001 * loss_at(&losses[side], limit[side]);
    return true;
}

/* Of the entries of its nonzero vectors, the share that are not zero. */
static double density_of(const ts_side_totals *totals, int64_t k) {
    return totals->vectors ? (double)totals->nonzeros / (double)(totals->vectors * k) : 1;
}

static int64_t spread_of(const ts_side_totals *totals) {
    return ts_min(totals->spread / ts_max(totals->present, 1), MOST_SPREAD);
}

static bool is_regular(const ts_side_totals *totals) {
    return spread_of(totals) <= REGULAR_SPREAD &&
           totals->present >= totals->nonzeros - totals->nonzeros / 16;
}

/* What the first proof would need of a typical vector, if its zeros met the other factor's at
 * random. It is high enough that rounding cannot raise a norm by more than `capacity` allows. */
static int estimate_limit(const ts_side_summary *own, const ts_side_summary *other, int64_t k,
                          double allowed) {
    const ts_side_totals *totals = &own->totals;
    int64_t ratio = totals->norm_over_mean / ts_max(totals->present, 1) +
                    ts_level_above(1 / density_of(totals, k));
    int64_t limit = ts_max(ratio, ts_level_above(sqrt((double)k))) + spread_of(totals) +
                    spread_of(&other->totals) + ts_level_above(2 / allowed) + SPARE;
    return (int)ts_min(ts_min(limit, own->exact_limit), HIGHEST_LIMIT);
}

/* Raises the products by 2^64 if that cannot overflow, so that underflow costs nothing. */
static ts_ordered_scaling ordered_scaling(const ts_side_summary *a, const ts_side_summary *b) {
    enum { SHIFT = 64, HIGHEST_SUM = 900, BIAS = 1023 };
    int of_a = (int)(a->largest >> 52) - BIAS, of_b = (int)(b->largest >> 52) - BIAS;
    if (of_a + of_b > HIGHEST_SUM)
        return (ts_ordered_scaling){.is_wide = true};
    int shift = of_a == of_b ? SHIFT / 2 : of_a < of_b ? SHIFT : 0;
    return (ts_ordered_scaling){{shift, SHIFT - shift}, false};
}

/* For a product whose elements are tested. It keeps the promise whatever the limits are. */
static void estimate(const ts_side_summary *a, const ts_side_summary *b, int64_t k, ts_dtype dtype,
                     bool is_gram, ts_guard_verdict *verdict) {
    verdict->limit[TS_SIDE_A] = estimate_limit(a, b, k, verdict->allowed / reach_of(dtype));
    verdict->limit[TS_SIDE_B] = estimate_limit(b, a, k, verdict->allowed / reach_of(dtype));
    choose_moduli(verdict, dtype, is_gram);
    verdict->tests_elements = true;
    verdict->expects_doubts = !is_regular(&a->totals) || !is_regular(&b->totals);
    verdict->ordered = ordered_scaling(a, b);
    verdict->bound = fmax(verdict->allowed + 1.001 * roundoff_of(dtype),
                          TS_ORDERED_BOUND(ts_dtype_is_complex(dtype)) * roundoff_of(TS_F64));
}

static bool has_short_spans(const ts_side_totals *totals, int64_t k) {
    return (double)totals->spans < 0.9 * (double)(totals->vectors * k);
}

ts_status ts_guard_judge(const ts_side_summary summaries[TS_SIDES], int64_t k, ts_dtype dtype,
                         bool is_gram, ts_guard_verdict *verdict) {
    const ts_side_summary *a = &summaries[TS_SIDE_A], *b = &summaries[TS_SIDE_B];
    if (a->has_nonfinite || b->has_nonfinite)
        return ts_fail(TS_BAD_INPUT, "%s holds NaN or infinity", a->has_nonfinite ? "A" : "B");
    /* Rounding errors cannot cancel in a short sum, so a small k gets a smaller allowance. That
     * keeps the result as accurate as BLAS's. */
    ts_guard_verdict proved = {
        .allowed = fmin(MOST_ALLOWANCE, sqrt((double)k) / 2) * roundoff_of(dtype),
        .has_spans = has_short_spans(&a->totals, k) || has_short_spans(&b->totals, k)};
    ts_guard_verdict tested = proved;
    bool is_proved = prove(a, b, k, dtype, is_gram, &proved);
    estimate(a, b, k, dtype, is_gram, &tested);
    bool has_many_zeros = density_of(&a->totals, k) * density_of(&b->totals, k) < 0.75;
    bool is_cheaper =
        has_many_zeros && !tested.expects_doubts && tested.moduli + COST_OF_TESTS <= proved.moduli;
    *verdict = is_proved && !is_cheaper ? proved : tested;
    return TS_OK;
}
