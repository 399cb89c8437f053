/* The stencils of the general solver. A thread has one packet of a row, and takes it through a run
 * of planes with the planes before and after in registers. The caches bring it the other rows. */
#include "cuda/poisson/stencil.cuh"

#include <type_traits>

extern "C" {
#include "core/atomics.h"
#define LOOPS "poisson/general/star.h"
#include "core/each_real.h"
}

enum { LONG_RUN = 32 };

template <typename Real> using packet = ts_packet<Real, TS_PACKET>;

template <typename Real> static __device__ packet<Real> load(const void *patch, int64_t index) {
    return *(const packet<Real> *)((const Real *)patch + index);
}

/* A quantity at a thread's packet and around it. */
template <typename Real> struct neighbourhood {
    packet<Real> centre, beside[4]; /* along the first two axes */
    Real west, east;

    /* The last point of a row need not be the last of its packet. */
    __device__ Real around(int link, int c, int last) const {
        if (link < 4)
            return beside[link].at[c];
        if (link == 4)
            return c ? centre.at[c ? c - 1 : 0] : west;
        return c == last || c == TS_PACKET - 1 ? east : centre.at[(c + 1) % TS_PACKET];
    }
};

/* From a thread's packet to the rows before and after it, and to the points at its two sides. */
struct offsets {
    int64_t north, south, west, east;
};

/* `Source` has packet_at and element_at. */
template <typename Real, typename Source>
static __device__ void slide(neighbourhood<Real> &window, const Source &source, int64_t own,
                             int64_t after, const offsets &to) {
    window.beside[0] = window.centre;
    window.centre = window.beside[1];
    window.beside[1] = source.packet_at(after);
    window.beside[2] = source.packet_at(own + to.north);
    window.beside[3] = source.packet_at(own + to.south);
    window.west = source.element_at(own + to.west);
    window.east = source.element_at(own + to.east);
}

struct conductivities {
    const double *patch;

    __device__ packet<double> packet_at(int64_t index) const {
        return load<double>(patch, index);
    }

    __device__ double element_at(int64_t index) const {
        return patch[index];
    }
};

/* What poisson/general/kernels.h calls v. */
template <ts_stencil_kind KIND, typename Real, typename Work> struct combination {
    const ts_stencil_job &job;

    __device__ Real combine(Real value, Work second) const {
        if (ts_stencil_has_second(KIND))
            return value + (Real)job.second_scale * (Real)second;
        return ts_stencil_is_on_iterate(KIND) ? value : (Real)job.scale * value;
    }

    __device__ packet<Real> packet_at(int64_t index) const {
        packet<Real> values = load<Real>(job.from, index);
        packet<Work> seconds = {};
        if (ts_stencil_has_second(KIND))
            seconds = load<Work>(job.second, index);
#pragma unroll
        for (int c = 0; c < TS_PACKET; c++)
            values.at[c] = combine(values.at[c], seconds.at[c]);
        return values;
    }

    __device__ Real element_at(int64_t index) const {
        return combine(((const Real *)job.from)[index],
                       ts_stencil_has_second(KIND) ? ((const Work *)job.second)[index] : 0);
    }
};

static __device__ const float *table_of(const ts_lattice &lattice, int axis, float) {
    return lattice.single_tables[axis];
}

static __device__ const double *table_of(const ts_lattice &lattice, int axis, double) {
    return lattice.tables[axis];
}

static __device__ ts_outcome_f32 apply(const ts_star_f32 &star, ts_stencil_kind kind,
                                       double weight) {
    return ts_star_apply_f32(&star, kind, (float)weight);
}

static __device__ ts_outcome_f64 apply(const ts_star_f64 &star, ts_stencil_kind kind,
                                       double weight) {
    return ts_star_apply_f64(&star, kind, weight);
}

/* The bits of a magnitude, no wider than its type. */
static __device__ int bits_of(float value) {
    return __float_as_int(value) & INT32_MAX;
}

static __device__ ts_magnitude bits_of(double value) {
    return ts_magnitude_of(value);
}

template <typename Bits> static __device__ void raise_to(ts_magnitude *most, Bits own) {
    for (int distance = TS_CUDA_WARP / 2; distance > 0; distance /= 2)
        own = max(own, __shfl_xor_sync(TS_CUDA_ALL_LANES, own, distance));
    if (threadIdx.x % TS_CUDA_WARP == 0)
        ts_atomic_raise(most, sizeof own == 4 ? ts_magnitude_of(__int_as_float((int)own)) : own);
}

/* More blocks on a multiprocessor were slower on an H100: they spill registers. */
template <ts_stencil_kind KIND, bool CONDUCTS, typename Real>
static __global__ void __launch_bounds__(TS_CUDA_BLOCK, CONDUCTS            ? 1
                                                        : sizeof(Real) == 4 ? 3
                                                                            : 2)
    apply_stencil(const __grid_constant__ ts_stencil_job job) {
    using Work = std::conditional_t<CONDUCTS, double, float>;
    using star_type = std::conditional_t<sizeof(Real) == 4, ts_star_f32, ts_star_f64>;
    const ts_lattice &lattice = job.lattice;
    const int64_t rows = lattice.rows, pitch = lattice.pitch, plane_size = rows * pitch;
    ts_range planes = ts_planes_of_block(job.planes);
    int64_t group = ts_cuda_thread() / TS_PACKETS_IN_GROUP;
    if (planes.count == 0 || group * TS_POINTS_IN_GROUP >= plane_size)
        return;

    /* Lanes past the end of the plane repeat its first packet, and keep nothing. */
    bool is_kept = ts_cuda_thread() * TS_PACKET < plane_size;
    int64_t place = is_kept ? ts_cuda_thread() * TS_PACKET : 0;
    int64_t row = place / pitch, column = place - row * pitch;
    int last = (int)ts_min(lattice.columns - 1 - column, TS_PACKET);
    offsets to = {(row ? -1 : rows - 1) * pitch, (row + 1 < rows ? 1 : 1 - rows) * pitch,
                  column ? -1 : lattice.columns - 1, last < TS_PACKET ? -column : TS_PACKET};
    Real of_row[TS_TABLE_COLUMNS];
    packet<Real> of_columns[TS_TABLE_COLUMNS];
#pragma unroll
    for (int entry = 0; entry < TS_TABLE_COLUMNS; entry++) {
        of_row[entry] = table_of(lattice, 1, Real())[entry * rows + row];
        of_columns[entry] = load<Real>(table_of(lattice, 2, Real()), entry * pitch + column);
    }

    combination<KIND, Real, Work> values = {job};
    conductivities material = {lattice.conductivity};
    neighbourhood<Real> v;
    neighbourhood<double> k;
    int64_t own = planes.start * plane_size + place;
    int64_t before = own + (planes.start ? -1 : lattice.planes - 1) * plane_size;
    v.centre = values.packet_at(before);
    v.beside[1] = values.packet_at(own);
    if (CONDUCTS) {
        k.centre = material.packet_at(before);
        k.beside[1] = material.packet_at(own);
    }
    decltype(bits_of(Real())) largest = 0, residual = 0;

    for (int64_t plane = planes.start; plane < ts_range_end(planes); plane++, own += plane_size) {
        int64_t after = plane + 1 < lattice.planes ? own + plane_size : place;
        slide(v, values, own, after, to);
        if (CONDUCTS)
            slide(k, material, own, after, to);
        packet<Real> given = {}, results, terms;
        if (ts_stencil_is_on_iterate(KIND) ? job.load != NULL : KIND != TS_STENCIL_DIRECTION)
            given = load<Real>(ts_stencil_is_on_iterate(KIND) ? job.load : job.change, own);
        Real of_plane[TS_TABLE_COLUMNS];
#pragma unroll
        for (int entry = 0; entry < TS_TABLE_COLUMNS; entry++)
            of_plane[entry] = table_of(lattice, 0, Real())[entry * lattice.planes + plane];

#pragma unroll
        for (int c = 0; c < TS_PACKET; c++) {
            auto summed = [&](int entry) {
                return (of_plane[entry] + of_row[entry]) + of_columns[entry].at[c];
            };
            star_type star = {v.centre.at[c],
                              {},
                              {of_plane[TS_TABLE_BEFORE], of_plane[TS_TABLE_AFTER],
                               of_row[TS_TABLE_BEFORE], of_row[TS_TABLE_AFTER],
                               of_columns[TS_TABLE_BEFORE].at[c], of_columns[TS_TABLE_AFTER].at[c]},
                              sizeof(Real) == 4 ? summed(TS_TABLE_ANCHOR) : 0,
                              of_plane[TS_TABLE_WIDTH] * of_row[TS_TABLE_WIDTH] *
                                  of_columns[TS_TABLE_WIDTH].at[c],
                              ts_stencil_is_on_iterate(KIND) ? given.at[c] + summed(TS_TABLE_INFLOW)
                                                             : given.at[c]};
            double around[TS_GRID_LINKS];
#pragma unroll
            for (int link = 0; link < TS_GRID_LINKS; link++) {
                star.around[link] = v.around(link, c, last);
                around[link] = CONDUCTS ? k.around(link, c, last) : 1;
            }
            if constexpr (CONDUCTS)
                ts_star_conduct_f64(&star, k.centre.at[c], around);
            auto outcome = apply(star, KIND, job.weight);
            results.at[c] = outcome.to;
            terms.at[c] = outcome.term;
            largest = max(largest, bits_of(outcome.to));
            residual = max(residual, bits_of(outcome.term));
        }

        if (is_kept)
            *(packet<Real> *)((Real *)job.to + own) = results;
        if (KIND == TS_STENCIL_ADVANCE && is_kept) {
            packet<Work> changes;
#pragma unroll
            for (int c = 0; c < TS_PACKET; c++)
                changes.at[c] = (Work)(job.weight * terms.at[c]);
            *(packet<Work> *)((Work *)job.change + own) = changes;
        }
        if (ts_stencil_has_sum(KIND)) {
            Real sum = is_kept ? (terms.at[0] + terms.at[1]) + (terms.at[2] + terms.at[3]) : 0;
            for (int distance = TS_CUDA_WARP / 2; distance > 0; distance /= 2)
                sum += __shfl_xor_sync(TS_CUDA_ALL_LANES, sum, distance);
            if (threadIdx.x % TS_CUDA_WARP == 0)
                job.sums[plane * ts_lattice_groups(&lattice) + group] = sum;
        }
    }
    if (ts_stencil_measures(KIND))
        raise_to(&job.measure->largest, largest);
    if (ts_stencil_is_on_iterate(KIND))
        raise_to(&job.measure->residual, residual);
}

void ts_cuda_stencil(ts_queue *queue, const ts_stencil_job *job) {
    const ts_lattice *lattice = &job->lattice;
    void (*kernel)(ts_stencil_job) = NULL;
#define STENCIL(name, conducts, Type)                                                              \
    if (job->kind == TS_STENCIL_##name && (lattice->conductivity != NULL) == (conducts))           \
        kernel = apply_stencil<TS_STENCIL_##name, conducts, Type>;
    TS_STENCILS(STENCIL)
    ts_cuda_launch(
        kernel, ts_planes_grid(lattice->rows * lattice->pitch / TS_PACKET, job->planes, LONG_RUN),
        queue, "applying a stencil", *job);
}
