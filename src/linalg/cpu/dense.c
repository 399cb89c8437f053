/* The dense solvers' kernels, by OpenBLAS. Its own threads would cut a call by their number, which
 * may change the bits. So each call has one thread, and a team shares out tiles of a fixed size. */
#include "linalg/cpu/own_blas.h"
#include "linalg/solve/kernels.h"
#include "runtime/cpu/cpu.h"
#include "runtime/halt.h"

enum { TILE = 1536, DIVIDED_TILE = 128, WIDEST_LU = 32, WIDEST_CPU_BLOCK = 192, QR_WORK_ROWS = 64 };

static const ts_lapack_routines *routines_for(ts_dtype dtype) {
    return &ts_own_blas()->lapack[ts_dtype_is_complex(dtype)][!ts_real_is_single(dtype)];
}

#define INT(value) (&(int){(int)(value)})

/* The back end sets them again for each operation. */
static ts_status load(ts_device *device) {
    (void)device;
    openblas_set_num_threads(1);
    return TS_OK;
}

static int64_t block(int64_t rows, int64_t columns) {
    (void)rows;
    return ts_min(ts_round_up(ts_ceil_div(columns, 16), 32), WIDEST_CPU_BLOCK);
}

static void reserve(ts_dense_work *work, ts_dtype dtype, int64_t rows, int64_t columns) {
    (void)rows;
    work->scratch_bytes = QR_WORK_ROWS * columns * ts_dtype_size(dtype);
}

static void run_multiply(const void *arguments) {
    const ts_dense_product *job = arguments;
    ts_dtype dtype = job->c.dtype;
    ts_c128 alpha = ts_dense_scalar(job->overwrites ? 1 : -1, dtype),
            beta = ts_dense_scalar(!job->overwrites, dtype);
    int64_t depth = job->form_a == TS_AS_IS ? job->a.columns : job->a.rows;
    int64_t down = ts_ceil_div(job->c.rows, TILE), tiles = down * ts_ceil_div(job->c.columns, TILE);
    const int *halt = ts_halt_flag();
#pragma omp parallel for schedule(dynamic) if (tiles > 1)
    for (int64_t tile = 0; tile < tiles; tile++) {
        ts_range rows = ts_range_piece((ts_range){0, job->c.rows}, TILE, tile % down);
        ts_range columns = ts_range_piece((ts_range){0, job->c.columns}, TILE, tile / down);
        ts_dense a = (job->form_a == TS_AS_IS ? ts_dense_rows : ts_dense_columns)(&job->a, rows);
        ts_dense b = (job->form_b == TS_AS_IS ? ts_dense_columns : ts_dense_rows)(&job->b, columns);
        ts_dense c = ts_dense_part(&job->c, rows, columns);
        if (job->c.columns == 1 && job->form_b == TS_AS_IS)
            routines_for(dtype)->gemv(&(char){(char)job->form_a}, INT(a.rows), INT(a.columns),
                                      &alpha, a.data, INT(a.pitch), b.data, INT(1), &beta, c.data,
                                      INT(1));
        else if (!ts_halt_flag_is_set(halt))
            routines_for(dtype)->gemm(&(char){(char)job->form_a}, &(char){(char)job->form_b},
                                      INT(c.rows), INT(c.columns), INT(depth), &alpha, a.data,
                                      INT(a.pitch), b.data, INT(b.pitch), &beta, c.data,
                                      INT(c.pitch));
    }
}

static void multiply(const ts_dense_work *work, const ts_dense_product *job) {
    ts_cpu_submit(work->device->compute, run_multiply, job, sizeof *job);
}

static void run_divide(const void *arguments) {
    const ts_dense_division *job = arguments;
    ts_c128 one = ts_dense_scalar(1, job->b.dtype);
    ts_range all = {0, job->from_right ? job->b.rows : job->b.columns};
    int64_t size = job->from_right ? TILE : DIVIDED_TILE, tiles = ts_ceil_div(all.count, size);
#pragma omp parallel for schedule(dynamic) if (tiles > 1)
    for (int64_t tile = 0; tile < tiles; tile++) {
        ts_range part = ts_range_piece(all, size, tile);
        ts_dense b =
            job->from_right ? ts_dense_rows(&job->b, part) : ts_dense_columns(&job->b, part);
        routines_for(b.dtype)->trsm(
            job->from_right ? "R" : "L", job->triangle == TS_UPPER ? "U" : "L",
            &(char){(char)job->form}, job->triangle == TS_UNIT_LOWER ? "U" : "N", INT(b.rows),
            INT(b.columns), &one, job->a.data, INT(job->a.pitch), b.data, INT(b.pitch));
    }
}

static void divide(const ts_dense_work *work, const ts_dense_division *job) {
    ts_cpu_submit(work->device->compute, run_divide, job, sizeof *job);
}

static void run_survey(const void *arguments) {
    const ts_dense_survey job = *(const ts_dense_survey *)arguments;
    int64_t count = job.takes_rows ? job.matrix.rows : job.matrix.columns;
    int64_t length = job.takes_rows ? job.matrix.columns : job.matrix.rows;
#pragma omp parallel for firstprivate(job) if (count * length > TS_CPU_PARALLEL_ELEMENTS)
    for (int64_t vector = 0; vector < count; vector++) {
        ts_vector_summary summary = {0};
        for (int64_t index = 0; index < length; index++)
            ts_summary_add(&job, vector, index, &summary);
        job.summaries[vector] = summary;
    }
}

static void survey(const ts_dense_work *work, const ts_dense_survey *job) {
    ts_cpu_submit(work->device->compute, run_survey, job, sizeof *job);
}

static void run_change(const void *arguments) {
    const ts_dense_change job = *(const ts_dense_change *)arguments;
#pragma omp parallel for firstprivate(job) if (job.matrix.rows * job.matrix.columns >              \
                                                   TS_CPU_PARALLEL_ELEMENTS)
    for (int64_t column = 0; column < job.matrix.columns; column++)
        for (int64_t row = 0; row < job.matrix.rows; row++)
            ts_change_element(&job, row, column);
}

static void change(const ts_dense_work *work, const ts_dense_change *job) {
    ts_cpu_submit(work->device->compute, run_change, job, sizeof *job);
}

typedef struct {
    ts_dense matrix;
    int32_t *pivots;
    ts_range rows;
    bool undoes;
    void *taus;
    ts_dense_work work;
} task;

TS_SHARED void swap_in_column(const task *job, char *column, int size) {
    for (int64_t turn = 0; turn < job->rows.count; turn++) {
        int64_t row = job->undoes ? ts_range_end(job->rows) - 1 - turn : job->rows.start + turn;
        char held[sizeof(ts_c128)], *own = column + row * size,
                                    *other = column + (int64_t)job->pivots[row] * size;
        memcpy(held, own, size);
        memmove(own, other, size);
        memcpy(other, held, size);
    }
}

static void run_swap(const void *arguments) {
    const task *job = arguments;
    int64_t size = ts_dtype_size(job->matrix.dtype);
#pragma omp parallel for if (job->rows.count * job->matrix.columns > TS_CPU_PARALLEL_ELEMENTS)
    for (int64_t index = 0; index < job->matrix.columns; index++) {
        char *column = (char *)job->matrix.data + index * job->matrix.pitch * size;
        size == 4   ? swap_in_column(job, column, 4)
        : size == 8 ? swap_in_column(job, column, 8)
                    : swap_in_column(job, column, 16);
    }
}

static void swap_rows(const ts_dense_work *work, const ts_dense *matrix, const int32_t *pivots,
                      ts_range rows, bool undoes) {
    ts_cpu_submit(work->device->compute, run_swap,
                  &(task){*matrix, (int32_t *)pivots, rows, .undoes = undoes}, sizeof(task));
}

static int64_t widest_lu(ts_dtype dtype, int64_t rows) {
    (void)dtype;
    (void)rows;
    return WIDEST_LU;
}

static void run_lu(const void *arguments) {
    const task *job = arguments;
    const ts_dense *panel = &job->matrix;
    routines_for(panel->dtype)
        ->getrf(INT(panel->rows), INT(panel->columns), panel->data, INT(panel->pitch), job->pivots,
                INT(0));
    for (int64_t row = 0; row < panel->columns; row++) /* NaN may leave any pivot */
        job->pivots[row] =
            (int32_t)(job->rows.start + ts_min(ts_max(job->pivots[row] - 1, row), panel->rows - 1));
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the task writes there. */
static void factor_lu(const ts_dense_work *work, const ts_dense *panel, int32_t *pivots,
                      int64_t first) {
    ts_cpu_submit(work->device->compute, run_lu, &(task){*panel, pivots, .rows = {first, 0}},
                  sizeof(task));
}

static void run_cholesky(const void *arguments) {
    const ts_dense *square = arguments;
    int failure;
    routines_for(square->dtype)
        ->potrf("L", INT(square->rows), square->data, INT(square->pitch), &failure);
    if (failure)
        ts_dense_set(square, 0, 0, NAN, 0);
}

static void factor_cholesky(const ts_dense_work *work, const ts_dense *square) {
    ts_cpu_submit(work->device->compute, run_cholesky, square, sizeof *square);
}

static void run_qr(const void *arguments) {
    const task *job = arguments;
    const ts_dense *panel = &job->matrix;
    routines_for(panel->dtype)
        ->geqrf(INT(panel->rows), INT(panel->columns), panel->data, INT(panel->pitch), job->taus,
                job->work.scratch, INT(QR_WORK_ROWS * panel->columns), INT(0));
}

static void factor_qr(const ts_dense_work *work, const ts_dense *panel, void *taus) {
    ts_cpu_submit(work->device->compute, run_qr, &(task){*panel, .taus = taus, *work},
                  sizeof(task));
}

const ts_dense_kernels ts_cpu_dense = {
    load,   block,     reserve,   multiply,  divide,          survey,
    change, swap_rows, widest_lu, factor_lu, factor_cholesky, .factor_qr = factor_qr};
