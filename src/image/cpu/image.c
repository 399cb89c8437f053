/* The table of kernels, and those that work on each cell by itself. */
#include "image/cpu/image.h"

#include "core/vectorised.h"
#include "runtime/cpu/cpu.h"

static int64_t rows_of(const ts_image_box *box) {
    return ts_image_volumes(box) * box->range[TS_Z].count * box->range[TS_Y].count;
}

typedef struct {
    int64_t volume, z, y;
} row_place;

static row_place place_of(const ts_image_box *box, int64_t row) {
    const ts_range *range = box->range;
    int64_t plane = row / range[TS_Y].count;
    return (row_place){plane / range[TS_Z].count, range[TS_Z].start + plane % range[TS_Z].count,
                       range[TS_Y].start + row % range[TS_Y].count};
}

static void extend(const void *arguments) {
    const ts_extension *extension = arguments;
    const int64_t *size = extension->size;
    ts_range columns = extension->box.range[TS_X];
#pragma omp parallel for schedule(static, 16) if (rows_of(&extension->box) * columns.count >       \
                                                      TS_CPU_PARALLEL_ELEMENTS)
    for (int64_t row = 0; row < rows_of(&extension->box); row++) {
        row_place at = place_of(&extension->box, row);
        ts_cells cells = ts_cells_of(&extension->cells, &extension->box, at.volume);
        bool is_inside = at.z >= 0 && at.z < size[TS_Z] && at.y >= 0 && at.y < size[TS_Y];
        for (int64_t x = columns.start; x < ts_range_end(columns); x++) {
            if (is_inside && x >= 0 && x < size[TS_X])
                x = size[TS_X] - 1;
            else
                ts_extension_set(extension, &cells, at.z, at.y, x);
        }
    }
}

enum { RUN = 256 };

/* A constant type and stride give a loop that is vectorised. */
TS_SHARED void read_run(const void *data, ts_dtype dtype, int64_t offset, int64_t stride, int count,
                        double *restrict values) {
    if (stride == 1)
        for (int i = 0; i < count; i++)
            values[i] = ts_element_real(data, dtype, offset + i);
    else
        for (int i = 0; i < count; i++)
            values[i] = ts_element_real(data, dtype, offset + i * stride);
}

/* Returns how many values saturate. */
TS_VECTORISED static int blend_run(const ts_blend *job, row_place at, int64_t x, int count) {
    double so_far[RUN] = {0}, values[RUN];
    ts_blend_op op = job->op;
    for (int number = 0; number < ts_blend_operands(op); number++) {
        ts_cells operand = ts_blend_operand(job, number),
                 from = ts_cells_of(&operand, &job->box, at.volume);
        int64_t offset = ts_cell(&from, at.z, at.y, x), stride = from.strides[TS_X];
        if (from.dtype == TS_U8)
            read_run(from.data, TS_U8, offset, stride, count, values);
        else if (from.dtype == TS_U16)
            read_run(from.data, TS_U16, offset, stride, count, values);
        else if (from.dtype == TS_F32)
            read_run(from.data, TS_F32, offset, stride, count, values);
        else
            read_run(from.data, from.dtype, offset, stride, count, values);
        for (int i = 0; i < count; i++)
            so_far[i] = ts_blend_take(op, number, so_far[i], values[i]);
    }
    ts_cells to = ts_cells_of(&job->to, &job->box, at.volume);
    int64_t offset = ts_cell(&to, at.z, at.y, x), size = ts_dtype_size(to.dtype);
    int clipped = 0;
    for (int i = 0; job->takes_magnitude && i < count; i++)
        so_far[i] = fabs(so_far[i]);
    void *dense = to.strides[TS_X] == 1 ? (char *)to.data + offset * size : (char *)values;
    if (ts_narrow_reals(dense, to.dtype, so_far, count) && !ts_dtype_is_float(to.dtype))
        for (int i = 0; i < count; i++)
            clipped += !ts_integer_holds(to.dtype, rint(so_far[i]));
    for (int i = 0; dense == values && i < count; i++)
        memcpy((char *)to.data + (offset + i * to.strides[TS_X]) * size, (char *)dense + i * size,
               size);
    return clipped;
}

static void blend(const void *arguments) {
    const ts_blend *job = arguments;
    ts_range columns = job->box.range[TS_X];
    int64_t clipped = 0;
#pragma omp parallel for reduction(+ : clipped) if (rows_of(&job->box) * columns.count >           \
                                                        TS_CPU_PARALLEL_ELEMENTS)
    for (int64_t row = 0; row < rows_of(&job->box); row++)
        for (int64_t x = columns.start; x < ts_range_end(columns); x += RUN)
            clipped += blend_run(job, place_of(&job->box, row), x,
                                 (int)ts_min(RUN, ts_range_end(columns) - x));
    if (job->clipped)
        *job->clipped += clipped;
}

/* A wider stencil would filter too many columns beside a tile. */
static int widest_separable(ts_dtype working, int spacing) {
    (void)working, (void)spacing;
    return 1025;
}

#define DEFINE_QUEUED(name, Job, function)                                                         \
    static void queue_##name(ts_queue *queue, const Job *job) {                                    \
        ts_cpu_submit(queue, function, job, sizeof *job);                                          \
    }
DEFINE_QUEUED(pass, ts_image_pass, ts_cpu_pass)
DEFINE_QUEUED(extend, ts_extension, extend)
DEFINE_QUEUED(blend, ts_blend, blend)
DEFINE_QUEUED(median, ts_median, ts_cpu_median)
DEFINE_QUEUED(fourier, ts_fourier, ts_cpu_fourier)
DEFINE_QUEUED(gradient, ts_gradient, ts_cpu_gradient)
DEFINE_QUEUED(flood, ts_flood, ts_cpu_flood)

const ts_image_kernels ts_cpu_image = {widest_separable, queue_pass,   queue_extend,
                                       queue_blend,      queue_median, queue_fourier,
                                       queue_gradient,   queue_flood,  ts_cpu_fourier_transform};
