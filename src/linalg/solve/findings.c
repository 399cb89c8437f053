/* The determinant, the condition number and the residual. */
#include <stdlib.h>

#include "linalg/solve/solver.h"
#include "runtime/comm.h"

/* Every rank gets the whole diagonal of U, R or L, with a pivot's sign turned if its row was
 * exchanged. The caller frees it. */
static ts_c128 *gather_diagonal(ts_solver *self) {
    const ts_solve_plan *plan = &self->plan;
    const ts_device *device = self->engine->device;
    ts_dtype dtype = plan->problem.dtype;
    int64_t size = ts_dtype_size(dtype), count = plan->problem.columns;
    memset(self->vector, 0, count * size);
    for (int64_t block = ts_comm_rank(); block < plan->blocks; block += plan->problem.ranks) {
        ts_dense upper = ts_solver_upper(self, block);
        device->backend->copy(
            device->compute,
            &(ts_copy){(char *)self->vector + ts_solve_block(plan, block).start * size, upper.data,
                       size, upper.columns, size, (upper.pitch + 1) * size});
    }
    ts_transport_await_queue(self->engine->transport, device->compute);
    ts_c128 *diagonal = ts_calloc(count, sizeof *diagonal);
    for (int64_t i = 0; i < count; i++)
        diagonal[i] = TS_AS_C128(ts_element_complex(self->vector, dtype, i));
    ts_group_combine(ts_comm_world(), TS_COMBINE_SUM, (double *)diagonal,
                     2 * count); /* of one term each */
    const int32_t *pivots = self->vector;
    if (self->method == TS_SOLVE_LU)
        ts_solver_transfer(self, self->vector, self->pivots, count * (int64_t)sizeof *pivots);
    for (int64_t i = 0; self->method == TS_SOLVE_LU && i < count; i++)
        if (pivots[i] != i)
            diagonal[i] = ts_c128_of(-diagonal[i].real, -diagonal[i].imag);
    return diagonal;
}

ts_determinant ts_solver_determinant(ts_solver *self) {
    ts_c128 *diagonal = gather_diagonal(self), sign = {1, 0};
    ts_determinant found = {.first_zero = -1};
    int64_t octaves = 0;
    for (int64_t i = 0; i < self->plan.problem.columns; i++) {
        double size = hypot(diagonal[i].real, diagonal[i].imag);
        if (found.first_zero < 0 && !(size > 0 && isfinite(size)))
            found.first_zero = i;
        found.logarithm += (self->method == TS_SOLVE_CHOLESKY ? 2 : 1) * log(size);
        octaves += ilogb(self->host_scales[0][i]) + ilogb(self->host_scales[1][i]);
        sign = ts_c128_product(
            sign,
            size > 0 ? ts_c128_of(diagonal[i].real / size, diagonal[i].imag / size) : diagonal[i]);
    }
    free(diagonal);
    found.logarithm -= (double)octaves * M_LN2;
    found.sign = (ts_complex){sign.real + 0, sign.imag + 0};
    return found;
}

/* ---- The condition number, by Hager's method (see Higham, ACM TOMS 14, 1988). Rank 0 has
 * the vector. */

typedef struct {
    double sum;      /* of the magnitudes */
    int64_t largest; /* where the first of the largest is */
} vector_norms;

/* Applies the inverse or its adjoint to the host's vector, and leaves the signs of the product. */
static vector_norms apply_inverse(ts_solver *self, ts_form form) {
    const ts_solve_problem *problem = &self->plan.problem;
    ts_dense vector = {self->vector, problem->dtype, problem->rows, 1, problem->rows};
    int64_t bytes = ts_comm_rank() == 0 ? vector.rows * ts_dtype_size(vector.dtype) : 0;
    for (int64_t i = problem->columns; form == TS_ADJOINT && i < vector.rows; i++)
        ts_dense_set(&vector, i, 0, 0, 0);
    ts_solver_transfer(self, self->buffers[0], vector.data, bytes);
    ts_solver_substitute(self, 1, form);
    ts_solver_transfer(self, vector.data, self->buffers[0], bytes);
    vector_norms norms = {0};
    double most = 0;
    for (int64_t i = 0; bytes && i < (form == TS_ADJOINT ? problem->rows : problem->columns); i++) {
        ts_complex value = ts_element_complex(vector.data, vector.dtype, i);
        double size = hypot(value.real, value.imag);
        norms.sum += size;
        norms.largest = size > most ? i : norms.largest;
        most = fmax(most, size);
        ts_dense_set(&vector, i, 0, size > 0 ? value.real / size : 1,
                     size > 0 ? value.imag / size : 0);
    }
    ts_comm_broadcast(&norms, sizeof norms);
    return norms;
}

/* A lower bound on the inverse's norm. The steps start from equal entries, or from random ones. */
static double climb(ts_solver *self, bool is_random) {
    enum { MOST_STEPS = 5 };
    int64_t rows = self->plan.problem.rows, tried = -1;
    ts_dense vector = {self->vector, self->matrix.dtype, rows, 1, rows};
    double norm = 0;
    for (int step = 0; step < MOST_STEPS; step++) {
        for (int64_t i = 0; i < rows; i++) {
            double first = (is_random ? ts_solver_random(i) / 2 : 1) / (double)rows;
            ts_dense_set(&vector, i, 0, tried < 0 ? first : i == tried, 0);
        }
        double sum = apply_inverse(self, TS_AS_IS).sum;
        if (!isfinite(sum))
            return INFINITY;
        if (step > 0 && sum <= norm)
            break;
        norm = sum;
        int64_t next = apply_inverse(self, TS_ADJOINT).largest;
        if (next == tried)
            break;
        tried = next;
    }
    return norm;
}

/* Equal entries are the best start for most matrices, but cannot show that two rows are the same.
 */
double ts_solver_condition(ts_solver *self) {
    double usual = climb(self, false);
    return fmax(usual, climb(self, true)) * self->scaled_norm;
}

/* ---- The residual. The factors have replaced A, so each rank reads its band again. */

/* For each column of X: its largest magnitude, and those of its columns of B and of the residual.
 */
enum { OF_X, OF_B, OF_RESIDUAL, SIZES };

/* `sizes` is [column][size]. */
static void measure(const ts_solver *self, ts_dense_survey job, double *sizes, int which) {
    const ts_vector_summary *found = ts_solver_survey(self, job);
    for (int64_t i = 0; i < (job.takes_rows ? job.matrix.rows : job.matrix.columns); i++) {
        double size = ts_real_from_bits(found[i].largest), *most = &sizes[i * SIZES + which];
        *most = isnan(size) ? INFINITY : fmax(*most, size);
    }
}

/* Of a slab of B or of the residual, as it is and with its rows scaled. */
static void measure_slab(const ts_solver *self, const ts_dense *slab, int64_t first_row,
                         double *const sizes[2], int which) {
    for (int is_scaled = 0; is_scaled < 2; is_scaled++)
        measure(self,
                (ts_dense_survey){*slab, true,
                                  .scales = is_scaled ? self->scales[0] + first_row : NULL},
                sizes[is_scaled], which);
}

static double backward_error(const double *sizes, double norm) {
    if (!isfinite(sizes[OF_RESIDUAL] + sizes[OF_X]))
        return INFINITY;
    return sizes[OF_RESIDUAL] > 0 ? sizes[OF_RESIDUAL] / (norm * sizes[OF_X] + sizes[OF_B]) : 0;
}

void ts_solver_finish_sides(ts_solver *self, ts_range sides, ts_residuals *worst) {
    const ts_solve_plan *plan = &self->plan;
    const ts_device *device = self->engine->device;
    ts_range band = ts_solve_band(plan, ts_comm_rank()), unknowns = {0, plan->problem.columns};
    ts_dense x = ts_solver_columns(self, 0, sides.count);
    x.rows = unknowns.count;
    device->backend->event_record(self->ready[0], device->compute);
    ts_ring_broadcast(self, 0, x.data, x.pitch * x.columns * ts_dtype_size(x.dtype),
                      self->ready[0]);
    ts_ring_finish(self);

    double *given = ts_calloc(2 * SIZES * sides.count, sizeof *given),
           *scaled = given + SIZES * sides.count;
    double *const sizes[] = {given, scaled};
    measure(self, (ts_dense_survey){.matrix = x}, scaled, OF_X);
    self->kernels->change(&self->work,
                          &(ts_dense_change){TS_SCALE, x, .row_scales = self->scales[1]});
    measure(self, (ts_dense_survey){.matrix = x}, given, OF_X);
    for (int64_t slab = 0; slab * plan->slab < band.count; slab++) {
        ts_range rows = ts_range_piece(band, plan->slab, slab);
        ts_dense a = ts_solver_read(self, self->a, rows, unknowns, self->buffers[1]);
        ts_dense b = ts_solver_read(self, self->b, rows, sides, self->small);
        measure_slab(self, &b, rows.start, sizes, OF_B);
        self->kernels->multiply(&self->work,
                                &(ts_dense_product){b, x, a, TS_TRANSPOSED, .form_b = TS_AS_IS});
        measure_slab(self, &b, rows.start, sizes, OF_RESIDUAL);
    }
    ts_group_combine(ts_comm_world(), TS_COMBINE_MAX, given, 2 * SIZES * sides.count);
    for (int64_t at = 0; at < SIZES * sides.count; at += SIZES) {
        bool has_vanished = given[at + OF_X] == 0 && scaled[at + OF_X] > 0;
        worst->given =
            fmax(worst->given, has_vanished ? INFINITY : backward_error(given + at, self->norm));
        worst->scaled = fmax(worst->scaled, backward_error(scaled + at, self->scaled_norm));
    }
    free(given);
}
