/* The rates of one rank's device. */
#include <float.h>
#include <math.h>

#include "core/narrow.h"
#include "data/generator.h"
#include "linalg/kernels.h"
#include "probe/kernels.h"
#include "probe/probe.h"
#include "runtime/comm.h"

/* Larger products are no faster, and BLAS likes whole tiles. */
enum { LARGEST_SIDE = 8192, TILE = 128 };

/* What a product may take at the rate of plain arithmetic, which on some cards is slow in f64. */
static const double PRODUCT_SECONDS = 0.04;

typedef struct job {
    ts_prober *probe;
    double (*queue_once)(struct job *); /* returns the bytes or operations that it counts for */
    ts_dtype dtype;
    char *to;
    const char *from;
    int64_t size; /* the bytes of a copy, or the side of a product */
    int64_t *done, promised;
} job;

static ts_device *device_of(const ts_prober *self) {
    return self->run->engine.device;
}

static void await(ts_prober *self) {
    ts_engine_await(&self->run->engine, device_of(self)->compute, TS_PHASE_COMPUTE);
}

/* Short calls go in growing batches, so that the waits between them cost nothing. */
static double best_rate(job *work) {
    ts_prober *self = work->probe;
    double window = self->seconds / TS_PROBE_ROUNDS, best = 0;
    work->queue_once(work);
    await(self);
    for (int round = 0; round < TS_PROBE_ROUNDS; round++) {
        ts_comm_barrier();
        double began = ts_clock_now(), seconds = 0, amount = 0;
        for (int batch = 1; seconds < window; batch *= seconds < window / 8 ? 2 : 1) {
            for (int call = 0; call < batch; call++)
                amount += work->queue_once(work);
            await(self);
            seconds = ts_clock_now() - began;
        }
        best = fmax(best, amount / seconds / 1e9);
    }
    return best;
}

static ts_generation generation_of(int64_t count, ts_dtype dtype, uint64_t seed) {
    ts_shape shape = {1, {count}};
    ts_generator uniform = {TS_GENERATE_UNIFORM, shape, dtype, seed, .span = 1, .top = 1};
    return (ts_generation){.generator = uniform, .box = ts_box_whole(&shape), .dtype = dtype};
}

void ts_probe_fill(ts_prober *self, void *to, int64_t count, ts_dtype dtype, uint64_t seed) {
    ts_generation generation = generation_of(count, dtype, seed);
    generation.to = to;
    device_of(self)->backend->generator->generate(device_of(self)->compute, &generation);
}

/* One element of such a fill, made on the host. */
static double filled_value(int64_t index, ts_dtype dtype, uint64_t seed) {
    union {
        float f32;
        double f64;
    } value;
    ts_generation generation = generation_of(index + 1, dtype, seed);
    generation.box.range[0] = (ts_range){index, 1};
    generation.to = &value;
    ts_cpu_backend.generator->generate(NULL, &generation);
    return ts_real_is_single(dtype) ? value.f32 : value.f64;
}

static double fetch(ts_prober *self, const char *array, ts_dtype dtype, int64_t index) {
    int64_t size = ts_dtype_size(dtype);
    ts_device *device = device_of(self);
    ts_device_copy(device, device->compute, self->staging, array + index * size, size);
    await(self);
    return ts_element_real(self->staging, dtype, 0);
}

void ts_probe_check_fill(ts_prober *self, const char *filled, int64_t count, uint64_t seed) {
    double found = fetch(self, filled, TS_F64, count - 1);
    ts_check_add(&self->run->record.check, fabs(found - filled_value(count - 1, TS_F64, seed)), 0);
}

static double queue_copy(job *work) {
    ts_device *device = device_of(work->probe);
    ts_device_copy(device, device->compute, work->to, work->from, work->size);
    return (double)work->size;
}

static double copy_rate(ts_prober *self, char *to, const char *from, int64_t bytes) {
    return best_rate(&(job){self, queue_copy, .to = to, .from = from, .size = bytes});
}

static void measure_copies(ts_prober *self) {
    int64_t half = self->buffer_bytes / 2, slab = ts_min(device_of(self)->budget.slab, half);
    int64_t size = ts_dtype_size(TS_F64);
    char *first = self->buffer, *second = first + half;
    double *rates = self->own.rates;
    ts_probe_fill(self, first, half / size, TS_F64, 0);
    rates[TS_PROBE_DOWNLOAD] = copy_rate(self, self->staging, first, slab);
    rates[TS_PROBE_UPLOAD] = copy_rate(self, second, self->staging, slab);
    ts_probe_check_fill(self, second, slab / size, 0);
    rates[TS_PROBE_COPY] = 2 * copy_rate(self, second, first, half);
    ts_probe_check_fill(self, second, half / size, 0);
}

static double queue_arithmetic(job *work) {
    ts_device *device = device_of(work->probe);
    int64_t count =
        device->backend->arithmetic->multiply_add(device->compute, work->dtype, work->done);
    work->promised += count;
    return 2 * (double)count;
}

static double arithmetic_rate(ts_prober *self, ts_dtype dtype) {
    ts_engine *engine = &self->run->engine;
    job work = {self, queue_arithmetic, dtype, .done = ts_engine_clear_scalars(engine)};
    double rate = best_rate(&work);
    int64_t done;
    ts_engine_read_scalars(engine, &done, sizeof done);
    ts_check_add(&self->run->record.check, fabs((double)(done - work.promised)), 0);
    return rate;
}

static double queue_product(job *work) {
    ts_device *device = device_of(work->probe);
    int64_t side = work->size;
    ts_accumulator sum = {
        .dtype = work->dtype, .m = side, .n = side, .c = work->to, .state = device->blas};
    ts_box box = ts_box_whole(&(ts_shape){2, {side, side}});
    ts_view a = ts_view_dense(work->from, work->dtype, &box);
    ts_view b =
        ts_view_dense(work->from + side * side * ts_dtype_size(work->dtype), work->dtype, &box);
    device->backend->product->blas.accumulate(device->compute, &sum, &a, &b);
    device->backend->product->blas.finish(device->compute, &sum);
    return 2 * pow((double)side, 3);
}

/* The same on all ranks, or their rates could not be compared. */
static int64_t product_side(const ts_prober *self, ts_dtype dtype, double plain_rate) {
    ts_group_combine(ts_comm_world(), TS_COMBINE_MAX, &plain_rate, 1);
    int64_t in_time = ts_max((int64_t)cbrt(plain_rate * 1e9 * PRODUCT_SECONDS / 2), TILE);
    int64_t elements = self->buffer_bytes / 3 / ts_dtype_size(dtype);
    int64_t side = ts_min(ts_min(in_time, (int64_t)sqrt((double)elements)), LARGEST_SIDE);
    return side < TILE ? side : side / TILE * TILE;
}

/* Of random factors, since a card draws less power for zeros, and so runs faster. */
static double product_rate(ts_prober *self, ts_dtype dtype, int64_t side) {
    int64_t count = side * side;
    char *product = self->buffer + 2 * count * ts_dtype_size(dtype);
    ts_probe_fill(self, self->buffer, 2 * count, dtype, 0);
    job work = {self, queue_product, dtype, product, self->buffer, .size = side};
    queue_product(&work);
    double last = 0, epsilon = ts_real_is_single(dtype) ? FLT_EPSILON : DBL_EPSILON;
    for (int64_t k = 1; k <= side; k++)
        last += filled_value(count - side + k - 1, dtype, 0) *
                filled_value(count + k * side - 1, dtype, 0);
    ts_check_add(&self->run->record.check, fabs(fetch(self, product, dtype, count - 1) - last),
                 (double)side * epsilon * last);
    return best_rate(&work);
}

void ts_probe_device(ts_prober *self) {
    static const ts_dtype dtypes[] = {TS_F64, TS_F32};
    double *rates = self->own.rates;
    measure_copies(self);
    for (int d = 0; d < TS_LENGTH(dtypes); d++) {
        rates[TS_PROBE_F64 + d] = arithmetic_rate(self, dtypes[d]);
        self->product_sides[d] = product_side(self, dtypes[d], rates[TS_PROBE_F64 + d]);
        rates[TS_PROBE_F64_PRODUCT + d] = product_rate(self, dtypes[d], self->product_sides[d]);
    }
}
