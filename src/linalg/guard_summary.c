/* From the statistics of vectors to what the guard needs of them. guard.c has the verdict. */
#include "linalg/guard.h"

/* Covers the rounding of this file's own arithmetic, and of a complex entry's magnitude. */
static const double CAUTION = 1 + 0x1p-40;

/* Likewise where an upper bound is stored in f32. */
static const double SINGLE_CAUTION = 1 + 0x1p-20;

/* A vector's mean magnitude is from 22 to 45 units, so that few entries are 0 or pass 127. */
enum { MEAN_OVER_UNIT = 4 * TS_OCTAVE + TS_OCTAVE / 2 };

int ts_guard_sum_bits(int64_t k) {
    return (int)ts_min((62 - __builtin_ctzll(ts_ceil_power_of_two(k))) / 2, 20);
}

static void raise_to(double *most, double value) {
    *most = value > *most ? value : *most;
}

/* `norm` and `mean` are levels, as the vector was scaled for its statistics. */
static ts_vector_profile profile_of(const ts_vector_stats *vector, int bits, bool is_complex,
                                    int norm, int mean) {
    int exponent = ts_vector_exponent(vector, bits, is_complex);
    int level = norm - exponent * TS_OCTAVE;
    double scale = ts_power_of_two(-ts_level_octave(norm)) * SINGLE_CAUTION;
    double largest = ts_power_times(ts_power_make(exponent), ts_real_from_bits(vector->largest));
    return (ts_vector_profile){
        level,
        level + (int32_t)(vector->fineness - TS_FINENESS_OF_ONE) * TS_OCTAVE,
        (float)((double)vector->sum * scale),
        (float)(largest * (is_complex ? M_SQRT2 : 1) * scale),
        (float)ts_power_of_two(ts_level_octave(mean - MEAN_OVER_UNIT) - ts_level_octave(norm)),
        ts_range_between(TS_MAX_ELEMENTS - vector->lead, vector->end)};
}

static void add_totals(ts_side_totals *totals, const ts_side_totals *added) {
    totals->vectors += added->vectors;
    totals->nonzeros += added->nonzeros;
    totals->present += added->present;
    totals->spans += added->spans;
    totals->norm_over_mean += added->norm_over_mean;
    totals->spread += added->spread;
}

void ts_guard_add(ts_side_summary *summary, const ts_vector_stats *stats, int64_t count, int64_t k,
                  ts_dtype dtype, ts_vector_profile *profiles) {
    int bits = ts_guard_sum_bits(k);
    double share = 1 / (double)k, scale = ts_power_of_two(-bits);
    ts_side_summary own = *summary;
    for (int64_t index = 0; index < count; index++) {
        const ts_vector_stats *vector = &stats[index];
        profiles[index] = (ts_vector_profile){0};
        own.has_nonfinite |= !ts_vector_stats_are_finite(vector);
        if (vector->largest == 0 || own.has_nonfinite)
            continue;
        double shortfall = (double)vector->shortfall / TS_SHORTFALL_UNITS * share;
        double over_geometric_mean = ts_power_above(shortfall) * scale;
        int norm = ts_level_above(sqrt((double)vector->squares) * CAUTION);
        int mean = ts_level_above((double)vector->sum / (double)vector->nonzeros);
        ts_vector_profile profile = profiles[index] =
            profile_of(vector, bits, ts_dtype_is_complex(dtype), norm, mean);
        own.absent = ts_max(own.absent, k - vector->present);
        raise_to(&own.shortfall, shortfall);
        raise_to(&own.mean_ratio, (double)vector->sum * share * over_geometric_mean);
        raise_to(&own.norm_ratio[ts_level_phase(norm)], ts_level_value(norm) * over_geometric_mean);
        own.exact_limit = (int32_t)ts_max(own.exact_limit, profile.exact_limit);
        own.largest = ts_max(own.largest, vector->largest);
        add_totals(&own.totals,
                   &(ts_side_totals){1, vector->nonzeros, vector->present, profile.span.count,
                                     vector->present * (norm - mean),
                                     vector->present * (mean - bits * TS_OCTAVE) +
                                         vector->shortfall / (TS_SHORTFALL_UNITS / TS_OCTAVE)});
    }
    *summary = own;
}

void ts_guard_merge(void *into, const void *other) {
    ts_side_summary *summary = into;
    const ts_side_summary *added = other;
    summary->absent = ts_max(summary->absent, added->absent);
    raise_to(&summary->shortfall, added->shortfall);
    raise_to(&summary->mean_ratio, added->mean_ratio);
    for (int phase = 0; phase < TS_OCTAVE; phase++)
        raise_to(&summary->norm_ratio[phase], added->norm_ratio[phase]);
    summary->exact_limit = (int32_t)ts_max(summary->exact_limit, added->exact_limit);
    summary->has_nonfinite |= added->has_nonfinite;
    summary->largest = ts_max(summary->largest, added->largest);
    add_totals(&summary->totals, &added->totals);
}

ts_vector_bounds ts_guard_bounds(int limit, const ts_vector_profile *profile, ts_dtype dtype) {
    float scale = (float)ts_power_of_two(ts_level_octave(profile->level) +
                                         ts_guard_exponent(limit, profile->level));
    float rounding = ts_dtype_is_complex(dtype) ? 0.7072F : 0.5F;
    return (ts_vector_bounds){profile->sum * scale, profile->largest * scale,
                              limit >= profile->exact_limit ? 0 : rounding,
                              profile->span.count > 0 ? profile->unit * scale : 1};
}
