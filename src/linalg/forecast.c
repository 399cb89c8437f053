#include "linalg/forecast.h"

#include "core/parse.h"
#include "runtime/comm.h"
#include "runtime/context.h"

/* As fractions of BLAS's time: the most that the guard may waste when it refuses, and the least
 * that the modular product must save. */
static const double MOST_WASTE = 0.09, LEAST_SAVING = 0.03;

/* The guard's seconds on the host: for its launches and waits, and for each vector. */
static const double GUARD_LATENCY = 80e-6, GUARD_VECTOR = 20e-9;

/* Of allocating and freeing a workspace that the context does not keep: seconds, and bytes a
 * second. */
static const double ALLOCATION_LATENCY = 0.5e-3, ALLOCATION_RATE = 1e12;

/* The share of a full product's time that BLAS takes for a Gram matrix. */
static const double BLAS_GRAM_SHARE = 0.6;

enum {
    TILE = 256,      /* the product of residues works in whole tiles, */
    TILE_DEPTH = 600 /* and a tile's start and store cost as much as this much of k */
};

int ts_forecast_usual_moduli(ts_dtype dtype, int64_t k) {
    return (ts_real_is_single(dtype) ? 8 : 15 + (k > 16384)) + ts_dtype_is_complex(dtype);
}

/* In seconds. The modular product takes `guard` and `fixed`, and `each` for every modulus. */
typedef struct {
    double blas, guard, fixed, each;
} costs;

static costs costs_of(const ts_product_rates *rates, const ts_panels_plan *plan, ts_dtype dtype) {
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
    return (costs){blas, guard, elements * size / rates->bytes, each};
}

int ts_forecast_moduli(const ts_product_rates *rates, const ts_panels_plan *plan, ts_dtype dtype) {
    costs of = costs_of(rates, plan, dtype);
    double moduli = ((1 - LEAST_SAVING) * of.blas - of.guard - of.fixed) / of.each;
    bool is_worth_asking = of.guard <= MOST_WASTE * of.blas &&
                           moduli >= ts_forecast_usual_moduli(dtype, plan->problem.k);
    return is_worth_asking ? (int)fmin(moduli, INT16_MAX) : 0;
}

static double allocation_seconds(const ts_device *device, const ts_panels_plan *plan,
                                 int64_t planes) {
    int64_t m = plan->tile[TS_SIDE_A], n = plan->tile[TS_SIDE_B];
    int64_t bytes =
        m * n * planes + device->backend->modular->work_bytes(m, n, plan->panel, (int)planes);
    return bytes > device->pool.most_kept ? ALLOCATION_LATENCY + (double)bytes / ALLOCATION_RATE
                                          : 0;
}

static ts_matmul_times forecast(const ts_device *device, ts_dtype dtype, int64_t m, int64_t k,
                                int64_t n) {
    const ts_modular_kernels *kernels = device->backend->modular;
    const ts_product_rates *rates = kernels->rates(&device->identity);
    ts_panels_problem problem = {{m, n},         k,         ts_dtype_size(dtype),
                                 ts_comm_size(), INT64_MAX, .panel_depth = kernels->panel_depth};
    ts_panels_plan plan = ts_panels_plan_make(&problem);
    int sharers = ts_place_ranks_on_card(&device->identity), parts = ts_dtype_parts(dtype);
    if (!rates) {
        double flops = device->identity.least_flops[!ts_real_is_single(dtype)] / sharers;
        double work = 2 * (double)m * (double)k * (double)n * parts * parts / ts_comm_size();
        return (ts_matmul_times){flops > 0 ? work / flops : INFINITY, INFINITY, false};
    }
    costs of = costs_of(rates, &plan, dtype);
    int moduli = ts_forecast_usual_moduli(dtype, k);
    double turns = (double)(sharers * plan.tiles[TS_SIDE_A] * plan.tiles[TS_SIDE_B]);
    double modular = of.guard + of.fixed + moduli * of.each +
                     allocation_seconds(device, &plan, (int64_t)moduli * parts);
    return (ts_matmul_times){turns * of.blas, turns * modular,
                             ts_forecast_moduli(rates, &plan, dtype) > 0 &&
                                 modular <= (1 - LEAST_SAVING) * of.blas};
}

static ts_status validate(ts_dtype dtype, int64_t m, int64_t k, int64_t n) {
    const ts_shape shapes[] = {{2, {m, k}}, {2, {k, n}}, {2, {m, n}}};
    ts_status status = ts_count_validate("the dtype", dtype, TS_F32, TS_C128);
    for (int s = 0; !status && s < TS_LENGTH(shapes); s++)
        status = ts_shape_validate(&shapes[s], "a matrix");
    return status;
}

ts_status ts_matmul_forecast(ts_context *context, ts_dtype dtype, int64_t m, int64_t k, int64_t n,
                             ts_matmul_times *times) {
    ts_context_enter(context);
    ts_status status = ts_comm_agree(validate(dtype, m, k, n));
    if (!status)
        status = ts_context_open_device(context);
    if (!status)
        *times = forecast(&context->device, dtype, m, k, n);
    ts_context_leave(context);
    return status;
}
