/* The kernels of the dense solvers. Their matrices are column-major, as LAPACK's are, and all their
 * work goes to the device's compute queue. A call's bits depend only on its sizes and its data. */
#pragma once

#include "core/complex.h"
#include "core/narrow.h"
#include "runtime/device.h"

typedef struct {
    void *data;
    ts_dtype dtype; /* of floats */
    int64_t rows, columns;
    int64_t pitch; /* from one column to the next */
} ts_dense;

TS_SHARED ts_dense ts_dense_part(const ts_dense *whole, ts_range rows, ts_range columns) {
    ts_dense part = {(char *)whole->data +
                         (rows.start + columns.start * whole->pitch) * ts_dtype_size(whole->dtype),
                     whole->dtype, rows.count, columns.count, whole->pitch};
    return part;
}

TS_SHARED ts_dense ts_dense_rows(const ts_dense *whole, ts_range rows) {
    return ts_dense_part(whole, rows, ts_range_between(0, whole->columns));
}

TS_SHARED ts_dense ts_dense_columns(const ts_dense *whole, ts_range columns) {
    return ts_dense_part(whole, ts_range_between(0, whole->rows), columns);
}

/* A real number as BLAS takes it, in any type. */
TS_SHARED ts_c128 ts_dense_scalar(double value, ts_dtype dtype) {
    ts_c128 scalar = {0, 0};
    ts_element_set_real(&scalar, dtype, 0, value);
    return scalar;
}

/* What is done to a factor, by BLAS's letters. An adjoint is the conjugate transpose. */
typedef enum { TS_AS_IS = 'N', TS_TRANSPOSED = 'T', TS_ADJOINT = 'C' } ts_form;

/* c -= a b, or c = a b if it `overwrites`. */
typedef struct {
    ts_dense c, a, b;
    ts_form form_a, form_b;
    bool overwrites;
} ts_dense_product;

typedef enum { TS_UPPER, TS_LOWER, TS_UNIT_LOWER } ts_triangular;

/* b becomes a^-1 b, or b a^-1 if it is `from_right`. */
typedef struct {
    ts_dense b, a;
    ts_triangular triangle;
    ts_form form;
    bool from_right;
} ts_dense_division;

typedef struct {
    ts_magnitude largest; /* of the parts of its elements */
    double sum;           /* of their magnitudes */

    /* These two add up to the same over a matrix if it is Hermitian, and else almost never. */
    uint64_t digest, mirror_digest;
    double diagonal; /* the real part of its element on the diagonal, or 0 */
} ts_vector_summary;

/* Summarises each column, or each row. */
typedef struct {
    ts_dense matrix;
    bool takes_rows;
    const double *scales; /* by which the elements along a vector are multiplied; may be NULL */
    bool finds_digests;
    int64_t first; /* the number of the first vector */
    ts_vector_summary *summaries;
} ts_dense_survey;

TS_SHARED void ts_summary_add(const ts_dense_survey *job, int64_t vector, int64_t index,
                              ts_vector_summary *summary) {
    const ts_dense *matrix = &job->matrix;
    int64_t at = job->takes_rows ? vector + index * matrix->pitch : index + vector * matrix->pitch;
    ts_complex value = ts_element_complex(matrix->data, matrix->dtype, at);
    double scale = job->scales ? job->scales[index] : 1;
    double real = value.real * scale + 0, imag = value.imag * scale + 0;
    summary->largest =
        ts_max(summary->largest, ts_max(ts_magnitude_of(real), ts_magnitude_of(imag)));
    summary->sum += ts_dtype_is_complex(matrix->dtype) ? hypot(real, imag) : fabs(real);
    if (!job->finds_digests)
        return;
    int64_t number = job->first + vector;
    summary->diagonal += index == number ? real : 0;
    summary->digest +=
        ts_digest_bits(number << 31 | index, ts_real_to_bits(real) + ts_digest_term(0, imag));
    summary->mirror_digest +=
        ts_digest_bits(index << 31 | number, ts_real_to_bits(real) + ts_digest_term(0, 0 - imag));
}

TS_SHARED void ts_summary_merge(ts_vector_summary *summary, const ts_vector_summary *other) {
    summary->largest = ts_max(summary->largest, other->largest);
    summary->sum += other->sum;
    summary->digest += other->digest;
    summary->mirror_digest += other->mirror_digest;
    summary->diagonal += other->diagonal;
}

/* A change to each element by itself. */
typedef enum {
    TS_SCALE,             /* by its row's factor, and then by its column's if there are any */
    TS_SPLIT_REFLECTORS,  /* moves the upper triangle to `other`, and leaves the vectors whole */
    TS_COUPLE_REFLECTORS, /* sets the diagonal to 1 / tau */
    TS_MARK_FAILURE       /* makes it NaN if `failure` is not 0 */
} ts_element_step;

typedef struct {
    ts_element_step step;
    ts_dense matrix, other;
    const double *row_scales, *column_scales;
    const void *taus; /* a reflector whose tau is 0 does nothing, and gets a vector of zeros */
    const int *failure;
} ts_dense_change;

TS_SHARED void ts_dense_set(const ts_dense *matrix, int64_t row, int64_t column, double real,
                            double imag) {
    if (ts_dtype_is_complex(matrix->dtype))
        ts_element_set_complex(matrix->data, matrix->dtype, row + column * matrix->pitch, real,
                               imag);
    else
        ts_element_set_real(matrix->data, matrix->dtype, row + column * matrix->pitch, real);
}

TS_SHARED void ts_change_element(const ts_dense_change *job, int64_t row, int64_t column) {
    const ts_dense *matrix = &job->matrix;
    ts_complex value =
        ts_element_complex(matrix->data, matrix->dtype, row + column * matrix->pitch);
    if (job->step == TS_SCALE) {
        double first = job->row_scales[row],
               second = job->column_scales ? job->column_scales[column] : 1;
        ts_dense_set(matrix, row, column, value.real * first * second, value.imag * first * second);
    } else if (job->step == TS_MARK_FAILURE) {
        if (*job->failure)
            ts_dense_set(matrix, row, column, NAN, 0);
    } else if (row <= column) {
        ts_complex tau = ts_element_complex(job->taus, matrix->dtype, column);
        double square = tau.real * tau.real + tau.imag * tau.imag;
        if (job->step == TS_SPLIT_REFLECTORS) {
            ts_dense_set(&job->other, row, column, value.real, value.imag);
            ts_dense_set(matrix, row, column, row == column && square > 0, 0);
        } else if (row == column) {
            ts_dense_set(matrix, row, column, square > 0 ? tau.real / square : 1,
                         square > 0 ? -tau.imag / square : 0);
        }
    }
}

/* The most columns in a block. */
enum { TS_WIDEST_BLOCK = 16384 };

/* Device memory for the kernels, as `reserve` sizes it. */
typedef struct {
    ts_device *device;
    void *scratch, *residues;
    int64_t scratch_bytes, residue_bytes;
} ts_dense_work;

typedef struct ts_dense_kernels {
    /* Loads the libraries. Call it first. */
    ts_status (*load)(ts_device *device);

    /* The columns of a block, for a matrix of that size. */
    int64_t (*block)(int64_t rows, int64_t columns);

    /* Sets the bytes for panels of up to that size. There are no residues unless the modular
     * product would be faster. */
    void (*reserve)(ts_dense_work *work, ts_dtype dtype, int64_t rows, int64_t columns);

    void (*multiply)(const ts_dense_work *work, const ts_dense_product *job);
    void (*divide)(const ts_dense_work *work, const ts_dense_division *job);
    void (*survey)(const ts_dense_work *work, const ts_dense_survey *job);
    void (*change)(const ts_dense_work *work, const ts_dense_change *job);

    /* Exchanges each row of a range, in turn, with the one that its pivot names; or undoes that. */
    void (*swap_rows)(const ts_dense_work *work, const ts_dense *matrix, const int32_t *pivots,
                      ts_range rows, bool undoes);

    /* LU with partial pivoting of a panel of at most `widest_lu` columns. Its pivots count from 0,
     * with its first row as number `first`. A column of zeros leaves a 0 on the diagonal. */
    int64_t (*widest_lu)(ts_dtype dtype, int64_t rows);
    void (*factor_lu)(const ts_dense_work *work, const ts_dense *panel, int32_t *pivots,
                      int64_t first);

    /* Of the lower triangle of a square. If it is not positive definite, it starts with NaN. */
    void (*factor_cholesky)(const ts_dense_work *work, const ts_dense *square);

    /* As LAPACK's geqrf. */
    void (*factor_qr)(const ts_dense_work *work, const ts_dense *panel, void *taus);

    /* Only with residues. `cut_panel` takes the factor that all the updates of a step share. Each
     * then has a product whose `a` is that panel from a row on, which is a multiple of 64. If the
     * updates are symmetric, `b` is the adjoint of the first rows of `a`, and only the lower
     * triangle of `c` is wanted. */
    void (*cut_panel)(const ts_dense_work *work, const ts_dense *panel, bool is_symmetric);
    void (*multiply_cut)(const ts_dense_work *work, const ts_dense_product *job, int64_t first_row);
} ts_dense_kernels;
