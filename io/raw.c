#include "io/raw.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* One call's most: small enough to share a slab among threads, large enough to hide the call. */
enum { READ_PIECE_BYTES = 1 << 18 };

/* No error number has this value. */
enum { ENDED_EARLY = 1 << 20 };

/* Returns 0 or an error number. */
static int move_fully(int descriptor, char *buffer, int64_t bytes, int64_t offset, bool writing) {
    while (bytes > 0) {
        ssize_t moved = writing ? pwrite(descriptor, buffer, bytes, offset)
                                : pread(descriptor, buffer, bytes, offset);
        if (moved < 0 && errno == EINTR)
            continue;
        if (moved <= 0)
            return moved < 0 ? errno : ENDED_EARLY;
        buffer += moved;
        bytes -= moved;
        offset += moved;
    }
    return 0;
}

static ts_runs runs_in_file(const ts_raw_array *array, const ts_box *box) {
    ts_box whole = ts_box_whole(&array->shape);
    return ts_box_runs(box, &whole);
}

static int64_t run_position(const ts_raw_array *array, const ts_runs *runs, int64_t run) {
    return array->offset + ts_runs_offset(runs, run) * array->element_size;
}

int64_t ts_raw_run_bytes(const ts_raw_array *array, const ts_box *box) {
    return runs_in_file(array, box).length * array->element_size;
}

ts_status ts_raw_read(const ts_raw_array *array, const ts_box *box, void *to) {
    ts_runs runs = runs_in_file(array, box);
    int64_t run_bytes = runs.length * array->element_size;
    int64_t pieces = ts_ceil_div(run_bytes, READ_PIECE_BYTES);
    int error = 0;
#pragma omp parallel for collapse(2)                                                               \
    reduction(max : error) if (runs.count * run_bytes > READ_PIECE_BYTES)
    for (int64_t run = 0; run < runs.count; run++) {
        for (int64_t p = 0; p < pieces; p++) {
            ts_range piece = ts_range_piece((ts_range){0, run_bytes}, READ_PIECE_BYTES, p);
            if (error <= 0) /* a thread's copy starts at INT_MIN */
                error =
                    move_fully(array->descriptor, (char *)to + run * run_bytes + piece.start,
                               piece.count, run_position(array, &runs, run) + piece.start, false);
        }
    }
    if (error == ENDED_EARLY)
        return ts_fail(TS_BAD_INPUT, "%s: the file ends inside the array; was it cut short?",
                       array->name);
    return error ? ts_fail(TS_FAILED, "cannot read %s: %s", array->name, strerror(error)) : TS_OK;
}

typedef struct {
    ts_writer writer;
    ts_raw_array array;
} raw_writer;

static ts_status write_failure(const ts_raw_array *array, int error) {
    return ts_fail(TS_FAILED, "cannot write %s: %s", array->name,
                   strerror(error == ENDED_EARLY ? EIO : error));
}

/* On one thread, since Linux takes a file's buffered writes one at a time. */
static ts_status write_box(ts_writer *writer, const ts_box *box, const void *from) {
    const ts_raw_array *array = &((raw_writer *)writer)->array;
    ts_runs runs = runs_in_file(array, box);
    int64_t run_bytes = runs.length * array->element_size;
    for (int64_t run = 0; run < runs.count; run++) {
        int error = move_fully(array->descriptor, (char *)from + run * run_bytes, run_bytes,
                               run_position(array, &runs, run), true);
        if (error)
            return write_failure(array, error);
    }
    return TS_OK;
}

static ts_status close_writer(ts_writer *writer) {
    const ts_raw_array *array = &((raw_writer *)writer)->array;
    ts_status status = fsync(array->descriptor) == 0 ? TS_OK : write_failure(array, errno);
    if (close(array->descriptor) != 0 && !status)
        status = write_failure(array, errno);
    free(writer);
    return status;
}

ts_status ts_raw_attach(const ts_output_file *file, int64_t offset, ts_writer **writer) {
    ts_raw_array array = {file->name, open(file->path, O_WRONLY | O_CLOEXEC), offset,
                          ts_dtype_size(file->dtype), file->shape};
    if (array.descriptor < 0)
        return write_failure(&array, errno);
    raw_writer *self = ts_calloc(1, sizeof *self);
    *self = (raw_writer){{.any_thread = true, .write = write_box, .close = close_writer}, array};
    *writer = &self->writer;
    return TS_OK;
}
