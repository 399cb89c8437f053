/* The Fourier method of image/fourier.h. A block transforms a few groups of lines in shared memory.
 * The first pass reads the image, and the last writes the result. */
#include "cuda/image/image_grid.cuh"

extern "C" {
#include "image/fourier.h"
}

enum {
    GROUP = TS_FOURIER_GROUP,
    THREADS = 256,
    USUAL_CELLS = 2048,
    SURVEYED_ROWS = THREADS / TS_CUDA_WARP
};

static __global__ void place_patches(const __grid_constant__ ts_fourier job, int64_t first,
                                     int count) {
    if (ts_cuda_thread() < count)
        job.patches[ts_cuda_thread()] = ts_fourier_patch(&job, first + ts_cuda_thread());
}

/* For all the threads of a block. */
static __device__ void fetch_patch(ts_patch *shared, const ts_patch *global) {
    if (threadIdx.x < sizeof *shared / sizeof(int))
        ((int *)shared)[threadIdx.x] = ((const int *)global)[threadIdx.x];
    __syncthreads();
}

/* A warp takes a row, a segment at a time. */
static __global__ void __launch_bounds__(THREADS)
    survey_patches(const __grid_constant__ ts_fourier job) {
    static_assert((int)TS_FOURIER_SEGMENT == TS_CUDA_WARP);
    __shared__ ts_patch patch;
    ts_patch *global = &job.patches[blockIdx.y];
    fetch_patch(&patch, global);
    int row = blockIdx.x * SURVEYED_ROWS + threadIdx.x / TS_CUDA_WARP,
        lane = threadIdx.x % TS_CUDA_WARP;
    int z = row / job.length[TS_Y], y = row % job.length[TS_Y];
    ts_row_survey *own = &job.rows[blockIdx.y * ts_fourier_rows(&job) + row];
    uint64_t nonzero = 0, infinite = 0;
    double largest = 0;
    bool has_fraction = false;
#pragma unroll 4
    for (int segment = 0; segment * TS_FOURIER_SEGMENT < patch.readable[TS_X][1]; segment++) {
        double cell = ts_patch_cell(&job, &patch, z, y, segment * TS_FOURIER_SEGMENT + lane);
        double finite = ts_finite_or_zero(cell);
        unsigned cells = __ballot_sync(TS_CUDA_ALL_LANES, cell != 0);
        if (lane == 0)
            own->cells[segment] = cells;
        nonzero |= (uint64_t)(cells != 0) << segment;
        infinite |= (uint64_t)(__any_sync(TS_CUDA_ALL_LANES, cell != finite) != 0) << segment;
        largest = fmax(largest, fabs(finite));
        has_fraction |= job.is_whole && finite != rint(finite);
    }
    for (int distance = TS_CUDA_WARP / 2; distance > 0; distance /= 2)
        largest = fmax(largest, __shfl_xor_sync(TS_CUDA_ALL_LANES, largest, distance));
    has_fraction = __any_sync(TS_CUDA_ALL_LANES, has_fraction);
    if (lane > 0)
        return;
    own->nonzero = nonzero;
    own->infinite = infinite;
    if (ts_magnitude_of(largest) > patch.largest)
        atomicMax((long long *)&global->largest, ts_magnitude_of(largest));
    if (has_fraction)
        global->has_fraction = 1;
    if (infinite)
        global->has_infinity = 1;
}

/* A block's cells go through the lines of a group, then along those, and then through the groups.
 * The exchange of bits spares the butterflies on near neighbours their bank conflicts. */
struct lines {
    double *real, *imag;
    int cells;

    static __device__ int place(int cell) {
        return cell ^ (cell >> 2 & 12);
    }

    __device__ ts_phasor get(int cell) const {
        return {real[place(cell)], imag[place(cell)]};
    }

    __device__ void set(int cell, ts_phasor value) const {
        real[place(cell)] = value.real;
        imag[place(cell)] = value.imag;
    }
};

/* All butterflies on RADIX cells that are `distance` apart. */
template <int RADIX, bool IS_INVERSE>
static __device__ void take_stage(const lines &own, const ts_phasor *roots, int distance) {
    int step = TS_FOURIER_LONGEST / RADIX >> (__ffs(distance) - 1), apart = distance * GROUP;
#pragma unroll 2
    for (int b = threadIdx.x; b < own.cells / RADIX; b += THREADS) {
        int within = b & (apart - 1), first = (b - within) * RADIX + within;
        ts_phasor turns[RADIX - 1], x[RADIX];
#pragma unroll
        for (int k = 0; k < RADIX; k++) {
            x[k] = own.get(first + k * apart);
            if (k > 0)
                turns[k - 1] = roots[k * (within / GROUP) * step];
        }
        if constexpr (RADIX == 2)
            ts_butterfly_2(x, turns[0], IS_INVERSE);
        else
            ts_butterfly_4(x, turns, IS_INVERSE);
#pragma unroll
        for (int k = 0; k < RADIX; k++)
            own.set(first + k * apart, x[k]);
    }
    __syncthreads();
}

template <bool IS_INVERSE>
static __device__ void transform(const lines &own, const ts_phasor *roots, int length) {
    bool halves_first = __ffs(length) % 2 == 0;
    int longest = length / (halves_first ? 8 : 4);
    if (halves_first && !IS_INVERSE)
        take_stage<2, false>(own, roots, length / 2);
    for (int distance = IS_INVERSE ? 1 : longest; distance >= 1 && distance <= longest;
         distance = IS_INVERSE ? distance * 4 : distance / 4)
        take_stage<4, IS_INVERSE>(own, roots, distance);
    if (halves_first && IS_INVERSE)
        take_stage<2, true>(own, roots, length / 2);
}

enum role { READS_IMAGE, STAYS_IN_WORK, WRITES_RESULT };

template <role ROLE>
static __global__ void __launch_bounds__(THREADS, 4)
    take_pass(const __grid_constant__ ts_fourier job, ts_fourier_pass pass, int cells) {
    extern __shared__ double memory[];
    lines own = {memory, memory + cells, cells};
    int length = job.length[pass.axis], stride = ts_fourier_stride(&job, pass.axis),
        shift = __ffs(length) - 1;
    ts_phasor *work = job.work + (int64_t)blockIdx.y * ts_fourier_cells(&job);
    const ts_patch *patch = &job.patches[blockIdx.y];
    int block = ts_fourier_block(&job, TS_X), row_shift = __ffs(job.length[TS_Y]) - 1;
    auto for_cells = [&](auto visit) {
#pragma unroll 4
        for (int cell = threadIdx.x; cell < cells; cell += THREADS) {
            int i = cell / GROUP & (length - 1);
            int line = ((blockIdx.x * cells + cell) / GROUP >> shift) * GROUP + cell % GROUP;
            visit(cell, ts_fourier_line_start(line, length, stride) + i * stride, line >> row_shift,
                  line & (job.length[TS_Y] - 1), i);
        }
    };

    if constexpr (ROLE == READS_IMAGE) {
        ts_patch kept = *patch;
        for_cells([&](int cell, int, int z, int y, int x) {
            own.set(cell, {ts_finite_or_zero(ts_patch_cell(&job, &kept, z, y, x)),
                           ts_finite_or_zero(ts_patch_cell(&job, &kept, z, y, block + x))});
        });
    } else {
        for_cells([&](int cell, int offset, int, int, int) { own.set(cell, work[offset]); });
    }
    __syncthreads();
    if (ROLE != WRITES_RESULT && pass.is_forward)
        transform<false>(own, job.roots, length);
    if (ROLE == STAYS_IN_WORK && pass.is_forward && pass.is_inverse) {
        for_cells([&](int cell, int offset, int, int, int) {
            own.set(cell, ts_phasor_turn(own.get(cell), job.spectrum[offset], 1));
        });
        __syncthreads();
    }
    if (ROLE != READS_IMAGE && pass.is_inverse)
        transform<true>(own, job.roots, length);
    if constexpr (ROLE == WRITES_RESULT) {
        const ts_row_survey *rows = job.rows + blockIdx.y * ts_fourier_rows(&job);
        ts_patch kept = *patch;
        int clipped = 0;
#pragma unroll 1
        for (int part = 0; part < 2 * cells; part += THREADS) {
            int cell = (part + threadIdx.x) & (cells - 1), x = cell / GROUP & (length - 1);
            int line = ((blockIdx.x * cells + cell) / GROUP >> shift) * GROUP + cell % GROUP;
            if (x < block)
                clipped += ts_patch_put(&job, &kept, rows, line >> row_shift,
                                        line & (job.length[TS_Y] - 1), part < cells ? x : block + x,
                                        (part < cells ? own.real : own.imag)[lines::place(cell)]);
        }
        if (!ts_dtype_is_float(job.to.dtype) && (clipped = ts_cuda_warp_sum(clipped)) &&
            threadIdx.x % TS_CUDA_WARP == 0)
            atomicAdd((unsigned long long *)job.clipped, clipped);
    } else {
        for_cells([&](int cell, int offset, int, int, int) { work[offset] = own.get(cell); });
    }
}

void ts_cuda_fourier(ts_queue *queue, const ts_fourier *job) {
    const char *doing = "transforming an image";
    ts_fourier_pass passes[2 * TS_FILTERED_AXES];
    int pass_count = ts_fourier_passes(job, passes), all = ts_fourier_cells(job);
    int64_t patches = ts_fourier_patch_count(job), batch = ts_min(job->batch, UINT16_MAX);
    for (int64_t first = 0; first < patches; first += batch) {
        unsigned count = (unsigned)ts_min(patches - first, batch);
        ts_cuda_launch_each(place_patches, count, queue, doing, *job, first, (int)count);
        ts_cuda_launch(survey_patches, {dim3(ts_fourier_rows(job) / SURVEYED_ROWS, count), THREADS},
                       queue, doing, *job);
        for (int p = 0; p < pass_count; p++) {
            int cells = min(max(USUAL_CELLS, GROUP * job->length[passes[p].axis]), all);
            ts_cuda_launch(p == 0               ? take_pass<READS_IMAGE>
                           : p + 1 < pass_count ? take_pass<STAYS_IN_WORK>
                                                : take_pass<WRITES_RESULT>,
                           {dim3(all / cells, count), THREADS, cells * (int)sizeof(ts_phasor)},
                           queue, doing, *job, passes[p], cells);
        }
    }
}
