/* One patch at a time, so that it stays in the cache. The threads share out its groups of lines. */
#include "core/vectorised.h"
#include "image/cpu/image.h"
#include "runtime/cpu/cpu.h"
#include "runtime/halt.h"

enum { GROUP = TS_FOURIER_GROUP };

typedef struct {
    double real[TS_FOURIER_LONGEST][GROUP], imag[TS_FOURIER_LONGEST][GROUP];
} group;

/* All butterflies on `radix` cells that are `distance` apart. */
TS_SHARED void take_stage(group *lines, int length, const ts_phasor *roots, int radix, int distance,
                          bool is_inverse) {
    int step = TS_FOURIER_LONGEST / (radix * distance);
    for (int b = 0; b < length / radix; b++) {
        int within = b & (distance - 1), first = (b - within) * radix + within;
        ts_phasor turns[3];
        for (int k = 1; k < radix; k++)
            turns[k - 1] = roots[k * within * step];
#pragma GCC ivdep
#pragma GCC unroll 1
        for (int line = 0; line < GROUP; line++) {
            ts_phasor x[4] = {{0}};
            for (int k = 0; k < radix; k++)
                x[k] = ts_phasor_of(lines->real[first + k * distance][line],
                                    lines->imag[first + k * distance][line]);
            if (radix == 2)
                ts_butterfly_2(x, turns[0], is_inverse);
            else
                ts_butterfly_4(x, turns, is_inverse);
            for (int k = 0; k < radix; k++) {
                lines->real[first + k * distance][line] = x[k].real;
                lines->imag[first + k * distance][line] = x[k].imag;
            }
        }
    }
}

TS_VECTORISED static void transform(group *lines, int length, const ts_phasor *roots,
                                    bool is_inverse) {
    bool halves_first = __builtin_ctz(length) % 2;
    int longest = length / (halves_first ? 8 : 4);
    if (is_inverse) {
        for (int distance = 1; distance <= longest; distance *= 4)
            take_stage(lines, length, roots, 4, distance, true);
        if (halves_first)
            take_stage(lines, length, roots, 2, length / 2, true);
        return;
    }
    if (halves_first)
        take_stage(lines, length, roots, 2, length / 2, false);
    for (int distance = longest; distance >= 1; distance /= 4)
        take_stage(lines, length, roots, 4, distance, false);
}

static void take_pass(const ts_fourier *job, const ts_phasor *roots, ts_phasor *cells,
                      ts_fourier_pass pass) {
    int length = job->length[pass.axis], stride = ts_fourier_stride(job, pass.axis);
#pragma omp parallel for if (ts_fourier_cells(job) > TS_CPU_PARALLEL_ELEMENTS)
    for (int first = 0; first < ts_fourier_cells(job) / length; first += GROUP) {
        group lines;
        int start = ts_fourier_line_start(first, length, stride), apart = stride == 1 ? length : 1;
        for (int i = 0; i < length; i++) {
            for (int line = 0; line < GROUP; line++) {
                lines.real[i][line] = cells[start + i * stride + line * apart].real;
                lines.imag[i][line] = cells[start + i * stride + line * apart].imag;
            }
        }
        if (pass.is_forward)
            transform(&lines, length, roots, false);
        for (int i = 0; pass.is_forward && pass.is_inverse && i < length; i++) {
            for (int line = 0; line < GROUP; line++) {
                ts_phasor product =
                    ts_phasor_turn(ts_phasor_of(lines.real[i][line], lines.imag[i][line]),
                                   job->spectrum[start + i * stride + line * apart], 1);
                lines.real[i][line] = product.real;
                lines.imag[i][line] = product.imag;
            }
        }
        if (pass.is_inverse)
            transform(&lines, length, roots, true);
        for (int i = 0; i < length; i++)
            for (int line = 0; line < GROUP; line++)
                cells[start + i * stride + line * apart] =
                    ts_phasor_of(lines.real[i][line], lines.imag[i][line]);
    }
}

void ts_cpu_fourier_transform(const ts_fourier *job, const ts_phasor *roots, ts_phasor *cells) {
    for (int axis = TS_X; axis >= 0; axis--)
        if (job->length[axis] > 1)
            take_pass(job, roots, cells, (ts_fourier_pass){axis, true, false});
}

static void read_patch(const ts_fourier *job, ts_patch *patch) {
    int length = job->length[TS_X], block = ts_fourier_block(job, TS_X), has_fraction = 0,
        has_infinity = 0;
    double largest = 0;
#pragma omp parallel for reduction(max : largest) reduction(                                       \
        | : has_fraction, has_infinity) if (ts_fourier_cells(job) > TS_CPU_PARALLEL_ELEMENTS)
    for (int row = 0; row < ts_fourier_rows(job); row++) {
        int z = row / job->length[TS_Y], y = row % job->length[TS_Y];
        ts_phasor *line = job->work + (int64_t)row * length;
        ts_row_survey own = {0};
        for (int x = 0; x < block + length; x++) {
            double cell = ts_patch_cell(job, patch, z, y, x), finite = ts_finite_or_zero(cell);
            own.nonzero |= (uint64_t)(cell != 0) << x / TS_FOURIER_SEGMENT;
            own.cells[x / TS_FOURIER_SEGMENT] |= (uint32_t)(cell != 0) << x % TS_FOURIER_SEGMENT;
            own.infinite |= (uint64_t)(cell != finite) << x / TS_FOURIER_SEGMENT;
            largest = fabs(finite) > largest ? fabs(finite) : largest;
            has_fraction |= job->is_whole && finite != rint(finite);
            if (x < length)
                line[x].real = finite;
            if (x >= block)
                line[x - block].imag = finite;
        }
        job->rows[row] = own;
        has_infinity |= own.infinite != 0;
    }
    patch->largest = ts_magnitude_of(largest);
    patch->has_fraction = has_fraction;
    patch->has_infinity = has_infinity;
}

static int64_t write_patch(const ts_fourier *job, const ts_patch *patch) {
    int block = ts_fourier_block(job, TS_X);
    int64_t clipped = 0;
#pragma omp parallel for schedule(dynamic, 4)                                                      \
    reduction(+ : clipped) if (ts_fourier_cells(job) > TS_CPU_PARALLEL_ELEMENTS)
    for (int row = 0; row < ts_fourier_rows(job); row++) {
        int z = row / job->length[TS_Y], y = row % job->length[TS_Y];
        const ts_phasor *line = job->work + (int64_t)row * job->length[TS_X];
        for (int x = patch->wanted[TS_X][0]; x < patch->wanted[TS_X][1]; x++)
            clipped += ts_patch_put(job, patch, job->rows, z, y, x,
                                    x < block ? line[x].real : line[x - block].imag);
    }
    return clipped;
}

void ts_cpu_fourier(const void *arguments) {
    const ts_fourier *job = arguments;
    ts_fourier_pass passes[2 * TS_FILTERED_AXES];
    int count = ts_fourier_passes(job, passes);
    for (int64_t number = 0; number < ts_fourier_patch_count(job) && !ts_halted(); number++) {
        ts_patch patch = ts_fourier_patch(job, number);
        read_patch(job, &patch);
        for (int p = 0; p < count; p++)
            take_pass(job, job->roots, job->work, passes[p]);
        *job->clipped += write_patch(job, &patch);
    }
}
