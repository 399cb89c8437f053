/* A correlation by Fourier transforms in f64, for the host and the GPU. docs/design/image.md has
 * the method and its error.
 *
 * The image is cut into patches on a grid from its origin, so a value does not depend on the box
 * that it is computed in. A patch is two blocks side by side, which are the real and the imaginary
 * parts of one transform. Transforms are in place. They leave the frequencies in a scrambled order,
 * which the inverse transform undoes. */
#pragma once

#include "image/image_cells.h"

/* Lines are transformed in groups of neighbours. */
enum { TS_FOURIER_LONGEST = 1024, TS_FOURIER_GROUP = 4, TS_FOURIER_SEGMENT = 32 };

struct __attribute__((aligned(16))) ts_phasor {
    double real, imag;
};

/* Its cells count from the first that it reads, and its values from the first that it gives. */
typedef struct {
    int64_t from, to;                  /* their offsets */
    int readable[TS_FILTERED_AXES][2]; /* the first and the end of the cells that are not 0 */
    int wanted[TS_FILTERED_AXES][2];   /* likewise of the values in the box */

    /* What its cells are like, once they have been read. NaN counts as infinite. */
    ts_magnitude largest; /* of those that are finite */
    int has_fraction, has_infinity;
} ts_patch;

/* Of one of its rows, which has at most 64 segments. */
typedef struct {
    uint64_t nonzero, infinite; /* a bit for each segment that has such a cell */
    uint32_t cells[64];         /* of those segments: a bit for each cell that is not 0 */
} ts_row_survey;

struct ts_fourier {
    ts_window window;
    int length[TS_FILTERED_AXES]; /* of a transform: powers of two, and 1 where the window is */
    bool is_whole;                /* all weights are */
    double gain;                  /* the sum of their magnitudes */
    double error;                 /* the most that a value is off, where the largest cell is 1 */

    /* On the device. The weights are row by row, and the spectrum is scaled for the inverse. */
    const double *weights;
    const ts_phasor *spectrum, *roots; /* exp(-2 pi i k / TS_FOURIER_LONGEST) */

    /* On the device, for `batch` patches at a time. */
    int64_t batch;
    ts_phasor *work;
    ts_patch *patches;
    ts_row_survey *rows;

    /* Cells outside `readable` count as 0. It is the same for all boxes. Types are any. */
    ts_range readable[TS_FILTERED_AXES];
    ts_cells from, to;
    ts_image_box box;
    bool takes_magnitude;
    int64_t *clipped;
};

/* The values that one block gives along an axis. */
TS_SHARED int ts_fourier_block(const ts_fourier *job, int axis) {
    return job->length[axis] - job->window.size[axis] + 1;
}

TS_SHARED int ts_fourier_patch_side(const ts_fourier *job, int axis) {
    return ts_fourier_block(job, axis) * (axis == TS_X ? 2 : 1);
}

TS_SHARED int ts_fourier_rows(const ts_fourier *job) {
    return job->length[TS_Z] * job->length[TS_Y];
}

TS_SHARED int ts_fourier_cells(const ts_fourier *job) {
    return ts_fourier_rows(job) * job->length[TS_X];
}

/* The patches along an axis that the box meets, in steps of their side. */
TS_SHARED ts_range ts_fourier_patches_along(const ts_fourier *job, int axis) {
    int64_t side = ts_fourier_patch_side(job, axis);
    ts_range covered = ts_range_align(job->box.range[axis], side);
    ts_range patches = {covered.start / side, covered.count / side};
    return patches;
}

TS_SHARED int64_t ts_fourier_patch_count(const ts_fourier *job) {
    int64_t count = ts_image_volumes(&job->box);
    for (int axis = 0; axis < TS_FILTERED_AXES; axis++)
        count *= ts_fourier_patches_along(job, axis).count;
    return count;
}

TS_SHARED void ts_patch_clip(int *ends, ts_range range, int64_t first, int count) {
    ends[0] = (int)ts_min(ts_max(range.start - first, 0), count);
    ends[1] = (int)ts_min(ts_max(ts_range_end(range) - first, 0), count);
}

TS_SHARED ts_patch ts_fourier_patch(const ts_fourier *job, int64_t number) {
    ts_patch patch;
    memset(&patch, 0, sizeof patch);
    for (int axis = TS_X; axis >= 0; axis--) {
        ts_range along = ts_fourier_patches_along(job, axis);
        int side = ts_fourier_patch_side(job, axis);
        int64_t first = (along.start + number % along.count) * side;
        number /= along.count;
        patch.from += (first - job->window.before[axis]) * job->from.strides[axis];
        patch.to += first * job->to.strides[axis];
        ts_patch_clip(patch.readable[axis], job->readable[axis], first - job->window.before[axis],
                      side + job->window.size[axis] - 1);
        ts_patch_clip(patch.wanted[axis], job->box.range[axis], first, side);
    }
    patch.from += ts_cells_of(&job->from, &job->box, number).origin;
    patch.to += ts_cells_of(&job->to, &job->box, number).origin;
    return patch;
}

TS_SHARED bool ts_patch_has(const int (*ends)[2], int z, int y, int x) {
    return z >= ends[TS_Z][0] && z < ends[TS_Z][1] && y >= ends[TS_Y][0] && y < ends[TS_Y][1] &&
           x >= ends[TS_X][0] && x < ends[TS_X][1];
}

TS_SHARED int64_t ts_patch_offset(const ts_cells *cells, int z, int y, int x) {
    return z * cells->strides[TS_Z] + y * cells->strides[TS_Y] + x * cells->strides[TS_X];
}

TS_SHARED double ts_patch_cell(const ts_fourier *job, const ts_patch *patch, int z, int y, int x) {
    return ts_patch_has(patch->readable, z, y, x)
               ? ts_element_real(job->from.data, job->from.dtype,
                                 patch->from + ts_patch_offset(&job->from, z, y, x))
               : 0;
}

TS_SHARED double ts_finite_or_zero(double value) {
    return fabs(value) < (double)INFINITY ? value : 0;
}

/* ---- Transforms. The parts of a group's cells are in two arrays. */

TS_SHARED ts_phasor ts_phasor_of(double real, double imag) {
    ts_phasor made = {real, imag};
    return made;
}

/* By `root`, or with a `sign` of -1 by its conjugate. */
TS_SHARED ts_phasor ts_phasor_turn(ts_phasor value, ts_phasor root, double sign) {
    double imag = sign * root.imag;
    return ts_phasor_of(value.real * root.real - value.imag * imag,
                        value.real * imag + value.imag * root.real);
}

TS_SHARED ts_phasor ts_phasor_add(ts_phasor a, ts_phasor b, double sign) {
    return ts_phasor_of(a.real + sign * b.real, a.imag + sign * b.imag);
}

/* The first step of a length that is no power of 4, on cells half a line apart. */
TS_SHARED void ts_butterfly_2(ts_phasor *x, ts_phasor root, bool is_inverse) {
    ts_phasor second = is_inverse ? ts_phasor_turn(x[1], root, -1) : x[1];
    ts_phasor difference = ts_phasor_add(x[0], second, -1);
    x[0] = ts_phasor_add(x[0], second, 1);
    x[1] = is_inverse ? difference : ts_phasor_turn(difference, root, 1);
}

/* `roots` are the first, second and third powers of one. */
TS_SHARED void ts_butterfly_4(ts_phasor *x, const ts_phasor *roots, bool is_inverse) {
    double sign = is_inverse ? -1 : 1;
    for (int k = 1; is_inverse && k < 4; k++)
        x[k] = ts_phasor_turn(x[k], roots[k - 1], sign);
    ts_phasor even = ts_phasor_add(x[0], x[2], 1), odd = ts_phasor_add(x[1], x[3], 1);
    ts_phasor step = ts_phasor_add(x[0], x[2], -1), rest = ts_phasor_add(x[1], x[3], -1);
    rest = ts_phasor_of(rest.imag, -rest.real);
    x[0] = ts_phasor_add(even, odd, 1);
    x[1] = ts_phasor_add(step, rest, sign);
    x[2] = ts_phasor_add(even, odd, -1);
    x[3] = ts_phasor_add(step, rest, -sign);
    for (int k = 1; !is_inverse && k < 4; k++)
        x[k] = ts_phasor_turn(x[k], roots[k - 1], sign);
}

/* ---- The values */

/* The position of the lowest bit of a word that is not 0. */
TS_SHARED int ts_lowest_bit(uint64_t word) {
#ifdef __CUDA_ARCH__
    return __ffsll((long long)word) - 1;
#else
    return __builtin_ctzll(word);
#endif
}

/* Adds to *sum the terms of the cells that are infinite, or else of all that are not 0. It gives
 * up, and returns false, once it has met 8 more cells that are at least `large` than others. */
TS_SHARED bool ts_patch_add_terms(const ts_fourier *job, const ts_patch *patch,
                                  const ts_row_survey *rows, int z, int y, int x,
                                  bool only_infinite, double large, double *sum) {
    const int *size = job->window.size;
    int last = x + size[TS_X] - 1, lead = 0;
    uint64_t under =
        (UINT64_MAX >> (63 - last / TS_FOURIER_SEGMENT)) & (UINT64_MAX << x / TS_FOURIER_SEGMENT);
    const double *weights = job->weights;
    for (int i = z; i < z + size[TS_Z]; i++) {
        for (int j = y; j < y + size[TS_Y] && *sum == *sum; j++, weights += size[TS_X]) {
            const ts_row_survey *row = &rows[i * job->length[TS_Y] + j];
            uint64_t segments = (only_infinite ? row->infinite : row->nonzero) & under;
            for (; segments; segments &= segments - 1) {
                int first = ts_lowest_bit(segments) * TS_FOURIER_SEGMENT;
                uint32_t cells = row->cells[first / TS_FOURIER_SEGMENT] &
                                 UINT32_MAX << ts_max(x - first, 0) &
                                 UINT32_MAX >> ts_max(first + TS_FOURIER_SEGMENT - 1 - last, 0);
                for (; cells; cells &= cells - 1) {
                    int k = first + ts_lowest_bit(cells);
                    double cell = ts_patch_cell(job, patch, i, j, k);
                    bool is_finite = ts_finite_or_zero(cell) == cell;
                    if (weights[k - x] != 0 && !(only_infinite && is_finite))
                        *sum += weights[k - x] * cell;
                    lead += is_finite && fabs(cell) >= large ? 1 : -1;
                    if (lead == 8)
                        return false;
                }
            }
        }
    }
    return true;
}

/* Stores what the transforms gave for one value, if the box has it. Where their error is too large
 * for the value and for most cells under its window, as near an outlier, the value is summed
 * directly. Returns whether it saturates. */
TS_SHARED bool ts_patch_put(const ts_fourier *job, const ts_patch *patch, const ts_row_survey *rows,
                            int z, int y, int x, double value) {
    if (!ts_patch_has(patch->wanted, z, y, x))
        return false;
    double largest = ts_real_from_bits((uint64_t)patch->largest), large = INFINITY, sum = 0;
    double error = largest > 0 ? fmax(job->error * largest, 0x1p-900) : 0;
    bool is_trusted = false;
    if (job->is_whole && !patch->has_fraction && job->gain * largest < 0x1p53) {
        is_trusted = error < 0.5;
        value = rint(value) + 0.0;
    } else if (fabs(value) < (double)INFINITY) {
        is_trusted = fabs(value) >= 0x1p24 * error;
        large = is_trusted ? large : 0x1p24 * error / job->gain;
    }
    if (!is_trusted && ts_patch_add_terms(job, patch, rows, z, y, x, false, large, &sum))
        value = sum;
    else if (patch->has_infinity)
        ts_patch_add_terms(job, patch, rows, z, y, x, true, INFINITY, &value);
    return ts_cell_put(&job->to, patch->to + ts_patch_offset(&job->to, z, y, x),
                       job->takes_magnitude ? fabs(value) : value);
}

/* ---- The passes over a batch. Each transforms all lines along one axis. */

typedef struct {
    int axis;
    bool is_forward, is_inverse; /* with both, it multiplies by the spectrum between them */
} ts_fourier_pass;

/* Forward from x to the first axis of the window, and back. Returns their number. */
TS_SHARED int ts_fourier_passes(const ts_fourier *job, ts_fourier_pass *passes) {
    int count = 0;
    for (int axis = TS_X; axis >= 0; axis--) {
        ts_fourier_pass pass = {axis, true, false};
        if (job->length[axis] > 1)
            passes[count++] = pass;
    }
    passes[count - 1].is_inverse = true;
    for (int p = count - 2, next = count; p >= 0; p--, next++) {
        ts_fourier_pass pass = {passes[p].axis, false, true};
        passes[next] = pass;
    }
    return 2 * count - 1;
}

/* Where a patch's line along an axis starts, and how far apart its cells are. */
TS_SHARED int ts_fourier_stride(const ts_fourier *job, int axis) {
    return axis == TS_X ? 1 : job->length[TS_X] * (axis == TS_Y ? 1 : job->length[TS_Y]);
}

TS_SHARED int ts_fourier_line_start(int line, int length, int stride) {
    return (line & -stride) * length + (line & (stride - 1));
}
