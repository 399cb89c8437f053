#include "linalg/forecast.h"

/* As fractions of BLAS's time: the most that the guard may waste when it refuses, and the least
 * that the modular product must save. */
static const double MOST_WASTE = 0.09, LEAST_SAVING = 0.03;

/* The guard's seconds on the host: for its launches and waits, and for each vector. */
static const double GUARD_LATENCY = 80e-6, GUARD_VECTOR = 20e-9;

/* The share of a full product's time that BLAS takes for a Gram matrix. */
static const double BLAS_GRAM_SHARE = 0.6;

enum {
    TILE = 256,      /* the product of residues works in whole tiles, */
    TILE_DEPTH = 600 /* and a tile's start and store cost as much as this much of k */
};

int ts_forecast_usual_moduli(ts_dtype dtype, int64_t k) {
    return (ts_real_is_single(dtype) ? 8 : 15 + (k > 16384)) + ts_dtype_is_complex(dtype);
}

int ts_forecast_moduli(const ts_product_rates *rates, const ts_panels_plan *plan, ts_dtype dtype) {
    double parts = ts_dtype_parts(dtype), size = (double)ts_dtype_size(dtype);
    double k = (double)ts_panels_depth(plan, 0).count, panels = ceil(k / (double)plan->panel);
    double m = (double)plan->tile[TS_SIDE_A], n = (double)plan->tile[TS_SIDE_B];
    double blas = 2 * m * n * k * parts * parts / rates->blas[!ts_real_is_single(dtype)];
    double area = (double)(ts_round_up(plan->tile[0], TILE) * ts_round_up(plan->tile[1], TILE));
    if (plan->problem.is_gram) {
        blas *= BLAS_GRAM_SHARE;
        area = (area + TILE * m) / 2;
    }
    double cut = ts_panels_shares_parts(plan) ? 0 : n; /* the vectors of B that are not A's */
    double elements = (m + cut) * k + m * n;
    double measured = (m / plan->grid[TS_SIDE_B] + cut / plan->grid[TS_SIDE_A]) * k;
    double guard = GUARD_LATENCY + GUARD_VECTOR * (m + cut) + 2 * measured * size / rates->bytes;
    double each =
        parts * (2 * area * (k + TILE_DEPTH * panels) / rates->integers + elements / rates->bytes);
    double moduli = ((1 - LEAST_SAVING) * blas - guard - elements * size / rates->bytes) / each;
    bool is_worth_asking =
        guard <= MOST_WASTE * blas && moduli >= ts_forecast_usual_moduli(dtype, plan->problem.k);
    return is_worth_asking ? (int)fmin(moduli, ts_moduli_most(dtype)) : 0;
}
