/* The table of kernels, and those that work on each cell by itself. */
#include "cuda/image/image_grid.cuh"

extern "C" {
#include "image/image_cells.h"
}

static void queue_pass(ts_queue *queue, const ts_image_pass *pass) {
    if (pass->stencil.form == TS_STENCIL_SEPARABLE)
        ts_cuda_separable_stencil(queue, pass);
    else if (!ts_cuda_small_stencil(queue, pass))
        ts_cuda_long_stencil(queue, pass);
}

static void queue_median(ts_queue *queue, const ts_median *median) {
    if (!ts_cuda_small_median(queue, median))
        ts_cuda_large_median(queue, median);
}

/* The ghost cells of one volume, as those that lie outside along z; then those that lie outside
 * only from y on; and then the rest. */
struct ghost_cells {
    int64_t inside[TS_FILTERED_AXES], counts[TS_FILTERED_AXES], total;
};

static __global__ void extend_cells(const __grid_constant__ ts_extension extension,
                                    const __grid_constant__ ghost_cells ghosts) {
    int64_t volume = ts_cuda_thread() / ghosts.total,
            cell = ts_cuda_thread() - volume * ghosts.total;
    if (volume >= ts_image_volumes(&extension.box))
        return;
    int outside = TS_Z;
    for (; cell >= ghosts.counts[outside]; outside++)
        cell -= ghosts.counts[outside];
    int64_t at[TS_FILTERED_AXES];
#pragma unroll
    for (int axis = TS_X; axis >= 0; axis--) {
        ts_range range = extension.box.range[axis];
        int64_t inside = ghosts.inside[axis];
        int64_t count = axis < outside    ? inside
                        : axis == outside ? range.count - inside
                                          : range.count;
        int64_t rest = axis > 0 ? cell / count : 0;
        at[axis] = (axis < outside ? ts_max(range.start, 0) : range.start) + cell - rest * count;
        at[axis] += axis == outside && at[axis] >= 0 ? inside : 0;
        cell = rest;
    }
    ts_cells cells = ts_cells_of(&extension.cells, &extension.box, volume);
    ts_extension_set(&extension, &cells, at[TS_Z], at[TS_Y], at[TS_X]);
}

static void queue_extend(ts_queue *queue, const ts_extension *extension) {
    const ts_range *range = extension->box.range;
    ghost_cells ghosts = {};
    for (int axis = 0; axis < TS_FILTERED_AXES; axis++) {
        ghosts.inside[axis] = ts_range_grow(range[axis], 0, extension->size[axis]).count;
        ghosts.counts[axis] = range[axis].count - ghosts.inside[axis];
        for (int other = 0; other < TS_FILTERED_AXES; other++)
            ghosts.counts[axis] *= other < axis   ? ghosts.inside[other]
                                   : other > axis ? range[other].count
                                                  : 1;
        ghosts.total += ghosts.counts[axis];
    }
    ts_cuda_launch_each(extend_cells, ghosts.total * ts_image_volumes(&extension->box), queue,
                        "extending an image", *extension, ghosts);
}

/* A thread takes one column of a few rows. */
enum { BLEND_ROWS = 8, BLEND_THREADS = 128 };

template <typename Element>
static __device__ void read_typed(const ts_cells &from, int64_t offset, int rows, double *values) {
    Element cells[BLEND_ROWS];
#pragma unroll
    for (int r = 0; r < BLEND_ROWS; r++)
        cells[r] = ((const Element *)from.data)[offset + min(r, rows - 1) * from.strides[TS_Y]];
#pragma unroll
    for (int r = 0; r < BLEND_ROWS; r++)
        values[r] = (double)cells[r];
}

static __device__ void read_column(const ts_cells &from, int64_t offset, int rows, double *values) {
    switch (from.dtype) {
    case TS_U8: return read_typed<uint8_t>(from, offset, rows, values);
    case TS_U16: return read_typed<uint16_t>(from, offset, rows, values);
    case TS_I32: return read_typed<int32_t>(from, offset, rows, values);
    case TS_I64: return read_typed<int64_t>(from, offset, rows, values);
    case TS_F32: return read_typed<float>(from, offset, rows, values);
    case TS_F64:
    case TS_C64:
    case TS_C128: break;
    }
    read_typed<double>(from, offset, rows, values);
}

template <ts_dtype DTYPE>
static __device__ int write_typed(ts_cells to, int64_t offset, int rows, const double *values) {
    int clipped = 0;
    to.dtype = DTYPE;
#pragma unroll
    for (int r = 0; r < BLEND_ROWS; r++)
        if (r < rows)
            clipped += ts_cell_put(&to, offset + r * to.strides[TS_Y], values[r]);
    return clipped;
}

static __device__ int write_column(const ts_cells &to, int64_t offset, int rows,
                                   const double *values) {
    switch (to.dtype) {
    case TS_U8: return write_typed<TS_U8>(to, offset, rows, values);
    case TS_U16: return write_typed<TS_U16>(to, offset, rows, values);
    case TS_I32: return write_typed<TS_I32>(to, offset, rows, values);
    case TS_I64: return write_typed<TS_I64>(to, offset, rows, values);
    case TS_F32: return write_typed<TS_F32>(to, offset, rows, values);
    case TS_F64:
    case TS_C64:
    case TS_C128: break;
    }
    return write_typed<TS_F64>(to, offset, rows, values);
}

/* The grid's columns are the values of `interleaved` channels in turn, so that neighbouring threads
 * write neighbouring cells. */
static __global__ void __launch_bounds__(BLEND_THREADS)
    blend_cells(const __grid_constant__ ts_blend job, const __grid_constant__ ts_image_grid grid,
                int interleaved) {
    ts_image_tile tile = grid.locate(job.from[0], job.to);
    int64_t x = tile.column + threadIdx.x, channel = 0;
    int rows = (int)ts_min(ts_range_end(job.box.range[TS_Y]) - tile.row, BLEND_ROWS), clipped = 0;
    if (ts_range_has(grid.box.range[TS_X], x)) {
        if (interleaved > 1) {
            channel = (x - grid.box.range[TS_X].start) % interleaved;
            x = (x - channel) / interleaved;
        }
        double so_far[BLEND_ROWS] = {}, values[BLEND_ROWS];
#pragma unroll 1
        for (int number = 0; number < ts_blend_operands(job.op); number++) {
            ts_cells from = ts_blend_operand(&job, number);
            read_column(from,
                        grid.locate(from, job.to).from + channel * from.channel_stride +
                            tile.row * from.strides[TS_Y] + x * from.strides[TS_X],
                        rows, values);
#pragma unroll
            for (int r = 0; r < BLEND_ROWS; r++)
                so_far[r] = ts_blend_take(job.op, number, so_far[r], values[r]);
        }
#pragma unroll
        for (int r = 0; r < BLEND_ROWS; r++)
            so_far[r] = job.takes_magnitude ? fabs(so_far[r]) : so_far[r];
        clipped = write_column(job.to,
                               tile.to + channel * job.to.channel_stride +
                                   tile.row * job.to.strides[TS_Y] + x * job.to.strides[TS_X],
                               rows, so_far);
    }
    ts_count_clipped(job.to, job.clipped, clipped);
}

/* TS_BLEND_EDGES from bytes to bytes, with a packet of one row for each thread. */
static __global__ void keep_edges(const __grid_constant__ ts_blend job,
                                  const __grid_constant__ ts_image_grid grid) {
    using Packet = ts_packet<uint8_t>;
    ts_image_tile tile = grid.locate(job.from[0], job.to);
    int64_t y = tile.row + threadIdx.x / TS_CUDA_WARP,
            x = tile.column + threadIdx.x % TS_CUDA_WARP * Packet::WIDTH;
    ts_range columns = ts_range_overlap(job.box.range[TS_X], {x, Packet::WIDTH});
    if (y >= ts_range_end(job.box.range[TS_Y]) || columns.count == 0)
        return;
    const uint8_t *from =
        (const uint8_t *)job.from[0].data + tile.from + y * job.from[0].strides[TS_Y];
    uint8_t *to = (uint8_t *)job.to.data + tile.to + y * job.to.strides[TS_Y];
    if (columns.count == Packet::WIDTH) {
        auto words = *(const ts_packet<unsigned> *)(from + x);
        for (unsigned &word : words.at)
            word = (word >> 1 & 0x01010101) * TS_EDGE;
        *(ts_packet<unsigned> *)(to + x) = words;
        return;
    }
    for (x = columns.start; x < ts_range_end(columns); x++)
        to[x] = from[x] == TS_EDGE ? TS_EDGE : 0;
}

static void queue_blend(ts_queue *queue, const ts_blend *job) {
    if (job->op == TS_BLEND_EDGES && job->to.dtype == TS_U8) {
        ts_image_grid grid(job->box, 1, TS_CUDA_BLOCK / TS_CUDA_WARP,
                           TS_CUDA_WARP * ts_packet<uint8_t>::WIDTH);
        ts_cuda_launch(keep_edges, {grid.blocks()}, queue, "finding edges", *job, grid);
        return;
    }
    ts_image_box box = job->box;
    int interleaved = job->to.channel_stride == 1 ? (int)box.channels : 1;
    box.channels /= interleaved;
    box.range[TS_X] = {box.range[TS_X].start * interleaved, box.range[TS_X].count * interleaved};
    ts_image_grid grid(box, 1, BLEND_ROWS, BLEND_THREADS);
    ts_cuda_launch(blend_cells, {grid.blocks(), BLEND_THREADS}, queue, "converting an image", *job,
                   grid, interleaved);
}

const ts_image_kernels ts_cuda_image = {.widest_separable = ts_cuda_widest_separable,
                                        .pass = queue_pass,
                                        .extend = queue_extend,
                                        .blend = queue_blend,
                                        .median = queue_median,
                                        .fourier = ts_cuda_fourier,
                                        .gradient = ts_cuda_gradient,
                                        .flood = ts_cuda_flood,
                                        .transform = NULL};
