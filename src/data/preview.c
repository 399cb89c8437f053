#include "data/preview.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/text.h"
#include "core/vectorised.h"
#include "runtime/comm.h"
#include "runtime/log.h"

/* The text of NOTED_ELEMENTS fits in one message. */
enum { SMALL_ELEMENTS = 1000, NOTED_ELEMENTS = 100, CORNER_SIDE = 4 };

/* Plain data, so that it can be gathered as bytes. */
typedef struct {
    double least, most;
    bool has_nan;
    bool seen[SMALL_ELEMENTS];
    ts_complex elements[SMALL_ELEMENTS]; /* room for any type; holds the corner */
} findings;

typedef struct {
    ts_writer writer;
    ts_writer *file; /* or NULL */
    ts_shape shape;
    ts_dtype dtype;
    ts_box corner;
    findings found;
} preview;

TS_SHARED void scan_as(findings *found, ts_dtype dtype, const void *from, int64_t count) {
    double least = found->least, most = found->most;
    int has_nan = found->has_nan;
#pragma omp simd reduction(min : least) reduction(max : most) reduction(| : has_nan)
    for (int64_t i = 0; i < count; i++) {
        double value = ts_element_real(from, dtype, i);
        least = value < least ? value : least;
        most = value > most ? value : most;
        has_nan |= value != value;
    }
    found->least = least;
    found->most = most;
    found->has_nan = has_nan;
}

TS_VECTORISED static void scan(findings *found, ts_dtype dtype, const void *from, int64_t count) {
    if (dtype == TS_F64)
        scan_as(found, TS_F64, from, count);
    else if (dtype == TS_F32)
        scan_as(found, TS_F32, from, count);
    else
        scan_as(found, dtype, from, count);
}

/* Where the corner's element `index` lies in a buffer that holds the box, or -1. */
static int64_t locate(const ts_box *corner, int64_t index, const ts_box *box) {
    int64_t offset = 0, stride = 1;
    for (int axis = box->axes - 1; axis >= 0; axis--) {
        int64_t along = index % corner->range[axis].count - box->range[axis].start;
        if (along < 0 || along >= box->range[axis].count)
            return -1;
        offset += along * stride;
        stride *= box->range[axis].count;
        index /= corner->range[axis].count;
    }
    return offset;
}

static void keep(findings *found, int64_t index, const void *from, int64_t offset, int64_t size) {
    memcpy((char *)found->elements + index * size, (const char *)from + offset * size, size);
    found->seen[index] = true;
}

static ts_status write_box(ts_writer *writer, const ts_box *box, const void *from) {
    preview *self = (preview *)writer;
    scan(&self->found, ts_dtype_part(self->dtype), from,
         ts_box_elements(box) * ts_dtype_parts(self->dtype));
    for (int64_t index = 0; index < ts_box_elements(&self->corner); index++) {
        int64_t offset = locate(&self->corner, index, box);
        if (offset >= 0)
            keep(&self->found, index, from, offset, ts_dtype_size(self->dtype));
    }
    return self->file ? self->file->write(self->file, box, from) : TS_OK;
}

static ts_status close_preview(ts_writer *writer) {
    free(writer);
    return TS_OK;
}

ts_writer *ts_preview_create(const ts_shape *shape, ts_dtype dtype) {
    preview *self = ts_calloc(1, sizeof *self);
    self->writer = (ts_writer){.any_thread = true, .write = write_box, .close = close_preview};
    self->shape = *shape;
    self->dtype = dtype;
    self->corner = ts_box_whole(shape);
    if (ts_shape_elements(shape) > SMALL_ELEMENTS)
        for (int axis = 0; axis < shape->axes; axis++)
            self->corner.range[axis].count =
                ts_min(shape->size[axis], axis >= shape->axes - 2 ? CORNER_SIDE : 1);
    self->found.least = INFINITY;
    self->found.most = -INFINITY;
    return &self->writer;
}

ts_writer *ts_preview_before(ts_writer *file, const ts_shape *shape, ts_dtype dtype) {
    if (ts_shape_elements(shape) * ts_dtype_parts(dtype) > NOTED_ELEMENTS)
        return NULL;
    preview *self = (preview *)ts_preview_create(shape, dtype);
    self->file = file;
    self->writer.any_thread = file->any_thread;
    self->writer.block = file->block;
    return &self->writer;
}

static void merge_ranks(preview *self) {
    findings *all = ts_group_gather(ts_comm_world(), &self->found, sizeof self->found);
    for (int rank = 0; rank < ts_comm_size(); rank++) {
        self->found.least = fmin(self->found.least, all[rank].least);
        self->found.most = fmax(self->found.most, all[rank].most);
        self->found.has_nan |= all[rank].has_nan;
        for (int64_t index = 0; index < SMALL_ELEMENTS; index++)
            if (all[rank].seen[index])
                keep(&self->found, index, all[rank].elements, index, ts_dtype_size(self->dtype));
    }
    free(all);
}

/* A line for each row, right-aligned, with an empty line between the matrices of a stack. */
static void print_corner(const preview *self, FILE *stream) {
    const ts_box *corner = &self->corner;
    int64_t count = ts_box_elements(corner);
    int64_t row = corner->axes > 0 ? corner->range[corner->axes - 1].count : 1;
    int64_t matrix = corner->axes > 1 ? row * corner->range[corner->axes - 2].count : count;
    int width = 0;
    for (int64_t i = 0; i < count; i++)
        width = (int)ts_max(
            width, (int64_t)strlen(ts_text_element(self->found.elements, self->dtype, i).text));
    for (int64_t i = 0; i < count; i++)
        fprintf(stream, "%s%*s%c", i > 0 && i % matrix == 0 ? "\n" : "", width,
                ts_text_element(self->found.elements, self->dtype, i).text,
                (i + 1) % row ? ' ' : '\n');
}

void ts_preview_print(ts_writer *writer, FILE *stream) {
    preview *self = (preview *)writer;
    merge_ranks(self);
    if (ts_comm_rank() != 0)
        return;
    const findings *found = &self->found;
    if (ts_shape_elements(&self->shape) > SMALL_ELEMENTS) {
        fprintf(stream, "%s %s, ", ts_text_shape(&self->shape).text, ts_dtype_name(self->dtype));
        if (found->least <= found->most) /* adding 0 hides which of -0 and +0 came first */
            fprintf(stream, "%sfrom %g to %g%s",
                    ts_dtype_is_complex(self->dtype) ? "with parts " : "", found->least + 0.0,
                    found->most + 0.0, found->has_nan ? ", with NaN" : "");
        else
            fputs("all NaN", stream);
        fputs("; give -o FILE to keep it. It starts:\n", stream);
    }
    print_corner(self, stream);
}

void ts_preview_note(ts_writer *writer) {
    preview *self = (preview *)writer;
    merge_ranks(self);
    int64_t count = ts_shape_elements(&self->shape);
    for (int64_t index = 0; index < count; index++)
        if (!self->found.seen[index])
            return;
    char text[TS_MESSAGE_SIZE] = "";
    FILE *stream = count > 0 ? fmemopen(text, sizeof text - 1, "w") : NULL;
    if (!stream)
        return;
    print_corner(self, stream);
    fclose(stream);
    int length = (int)strlen(text) - 1; /* without the last line's end */
    ts_log_note("result:%c%.*s", memchr(text, '\n', length) ? '\n' : ' ', length, text);
}
