/* Statistics of a matrix, gathered in one pass: enough to refuse values that are not finite, to
 * scale a tolerance, and to recognise the matrix by its digest. Its boundary is its first and last
 * row and column. No statistic depends on the order of the elements. */
#pragma once

#include "core/bits.h"
#include "core/view.h"
#include "runtime/backend.h"

/* All zeros describe no elements. */
typedef struct {
    uint64_t digest, boundary_digest;
    ts_magnitude largest, inner_largest, side_largest; /* sides: the boundary without corners */
    int64_t from_first_bad; /* elements from the first that is not finite to the end; 0 for none */
} ts_survey;

TS_SHARED void ts_survey_merge(ts_survey *survey, const ts_survey *other) {
    survey->digest += other->digest;
    survey->boundary_digest += other->boundary_digest;
    survey->largest = ts_max(survey->largest, other->largest);
    survey->inner_largest = ts_max(survey->inner_largest, other->inner_largest);
    survey->side_largest = ts_max(survey->side_largest, other->side_largest);
    survey->from_first_bad = ts_max(survey->from_first_bad, other->from_first_bad);
}

TS_SHARED void ts_survey_add(ts_survey *survey, const ts_shape *shape, int64_t row, int64_t column,
                             double value) {
    int64_t rows = shape->size[0], columns = shape->size[1], index = row * columns + column;
    int edges = (row == 0 || row == rows - 1) + (column == 0 || column == columns - 1);
    uint64_t term = ts_digest_term(index, value);
    ts_magnitude size = ts_magnitude_of(value);
    ts_survey one = {term,
                     edges ? term : 0,
                     size,
                     edges ? 0 : size,
                     edges == 1 ? size : 0,
                     size >> 52 == 0x7ff ? rows * columns - index : 0};
    ts_survey_merge(survey, &one);
}

/* Devices differ in the bits of a NaN that they convert. */
TS_SHARED uint64_t ts_survey_digest_term(int64_t index, double value) {
    return ts_digest_term(index, value == value ? value : ts_real_from_bits(INT64_MAX));
}

/* A part of a matrix as one of reals, in which a complex element takes two columns. */
static inline ts_view ts_survey_as_reals(const ts_view *part) {
    int parts = ts_dtype_parts(part->dtype);
    ts_view reals = *part;
    reals.dtype = ts_dtype_part(part->dtype);
    reals.box.range[1].start *= parts;
    reals.box.range[1].count *= parts;
    reals.strides[0] *= parts;
    return reals;
}

typedef struct ts_survey_kernels {
    /* Merges the statistics of a part of a matrix into a survey in device memory. The part's rows
     * are contiguous. */
    void (*add)(ts_queue *queue, const ts_shape *shape, const ts_view *part, ts_survey *survey);

    /* Adds only the digest, of floats, which is faster. All NaNs count as one. */
    void (*digest)(ts_queue *queue, const ts_shape *shape, const ts_view *part, uint64_t *digest);
} ts_survey_kernels;
