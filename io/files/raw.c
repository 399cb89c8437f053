#include "io/files/raw.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The most bytes in one read: small enough to share a slab among threads, and large enough to hide
 * the cost of the system call. */
enum { READ_PIECE_BYTES = 1 << 18 };

/* Copying a page costs about as much as a system call, so runs that are closer are read at once,
 * with what lies between them, into a window that stays in the cache. */
enum { SHORT_BYTES = 4096, WINDOW_BYTES = 1 << 16, WINDOW_RUNS = 2048 };

int ts_raw_move(int descriptor, void *buffer, int64_t bytes, int64_t offset, bool writing) {
    for (char *next = buffer; bytes > 0;) {
        ssize_t moved = writing ? pwrite(descriptor, next, bytes, offset)
                                : pread(descriptor, next, bytes, offset);
        if (moved < 0 && errno == EINTR)
            continue;
        if (moved <= 0)
            return moved < 0 ? errno : writing ? EIO : ENODATA;
        next += moved;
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

static int read_long_runs(const ts_raw_array *array, const ts_runs *runs, char *to) {
    int64_t run_bytes = runs->length * array->element_size;
    int64_t pieces = ts_ceil_div(run_bytes, READ_PIECE_BYTES);
    int error = 0;
#pragma omp parallel for collapse(2)                                                               \
    reduction(max : error) if (runs->count * run_bytes > READ_PIECE_BYTES)
    for (int64_t run = 0; run < runs->count; run++) {
        for (int64_t p = 0; p < pieces; p++) {
            ts_range piece = ts_range_piece((ts_range){0, run_bytes}, READ_PIECE_BYTES, p);
            if (error <= 0) /* a thread's copy starts at INT_MIN */
                error =
                    ts_raw_move(array->descriptor, to + run * run_bytes + piece.start, piece.count,
                                run_position(array, runs, run) + piece.start, false);
        }
    }
    return error;
}

/* Reads `count` runs that start at the rising positions `at`. */
static int read_through_window(int descriptor, const int64_t *at, int64_t count, int64_t run_bytes,
                               char *to) {
    char window[WINDOW_BYTES];
    for (int64_t first = 0, end; first < count; first = end) {
        end = first + 1;
        while (end < count && at[end] - at[end - 1] - run_bytes <= SHORT_BYTES &&
               at[end] - at[first] + run_bytes <= WINDOW_BYTES)
            end++;
        int error =
            ts_raw_move(descriptor, window, at[end - 1] - at[first] + run_bytes, at[first], false);
        if (error)
            return error;
        for (int64_t run = first; run < end; run++)
            memcpy(to + run * run_bytes, window + (at[run] - at[first]), run_bytes);
    }
    return 0;
}

static int read_short_runs(const ts_raw_array *array, const ts_runs *runs, char *to) {
    int64_t run_bytes = runs->length * array->element_size;
    int64_t each = ts_min(WINDOW_RUNS, READ_PIECE_BYTES / run_bytes);
    int error = 0;
#pragma omp parallel for reduction(max : error) if (runs->count > each)
    for (int64_t first = 0; first < runs->count; first += each) {
        int64_t at[WINDOW_RUNS], count = ts_min(each, runs->count - first);
        for (int64_t r = 0; r < count; r++)
            at[r] = r > 0 && (first + r) % runs->stack
                        ? at[r - 1] + runs->pitch * array->element_size
                        : run_position(array, runs, first + r);
        if (error <= 0)
            error = read_through_window(array->descriptor, at, count, run_bytes,
                                        to + first * run_bytes);
    }
    return error;
}

ts_status ts_raw_read(const ts_raw_array *array, const ts_box *box, void *to) {
    ts_runs runs = runs_in_file(array, box);
    bool is_short = runs.count > 1 && runs.length * array->element_size < SHORT_BYTES;
    int error = is_short ? read_short_runs(array, &runs, to) : read_long_runs(array, &runs, to);
    if (error == ENODATA)
        return ts_fail(TS_BAD_INPUT, "%s: the file ends inside the array; was it cut short?",
                       array->name);
    return error ? ts_fail(TS_FAILED, "cannot read %s: %s", array->name, strerror(error)) : TS_OK;
}

typedef struct {
    ts_reader reader;
    ts_raw_array array;
} raw_reader;

static ts_status read_box(ts_reader *reader, const ts_box *box, void *to) {
    return ts_raw_read(&((raw_reader *)reader)->array, box, to);
}

static void close_reader(ts_reader *reader) {
    close(((raw_reader *)reader)->array.descriptor);
    free(reader);
}

ts_reader *ts_raw_reader(const ts_raw_array *array, ts_encoding encoding) {
    raw_reader *self = ts_calloc(1, sizeof *self);
    *self = (raw_reader){{.shape = array->shape,
                          .block = ts_shape_ones(array->shape.axes),
                          .encoding = encoding,
                          .read = read_box,
                          .close = close_reader},
                         *array};
    return &self->reader;
}

typedef struct {
    ts_writer writer;
    ts_raw_array array;
} raw_writer;

static ts_status write_failure(const ts_raw_array *array, int error) {
    return ts_fail(TS_FAILED, "cannot write %s: %s", array->name, strerror(error));
}

/* On one thread, since Linux takes a file's buffered writes one at a time. */
static ts_status write_box(ts_writer *writer, const ts_box *box, const void *from) {
    const ts_raw_array *array = &((raw_writer *)writer)->array;
    ts_runs runs = runs_in_file(array, box);
    int64_t run_bytes = runs.length * array->element_size;
    for (int64_t run = 0; run < runs.count; run++) {
        int error = ts_raw_move(array->descriptor, (char *)from + run * run_bytes, run_bytes,
                                run_position(array, &runs, run), true);
        if (error)
            return write_failure(array, error);
    }
    return TS_OK;
}

static ts_status close_writer(ts_writer *writer) {
    const ts_raw_array *array = &((raw_writer *)writer)->array;
    ts_status status =
        writer->is_scratch || fsync(array->descriptor) == 0 ? TS_OK : write_failure(array, errno);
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
    if (ts_raw_is_shared_over_nfs(array.descriptor)) {
        *writer = ts_raw_nfs_writer(&array, file->path);
        return TS_OK;
    }
    raw_writer *self = ts_calloc(1, sizeof *self);
    *self = (raw_writer){{.any_thread = true, .write = write_box, .close = close_writer}, array};
    *writer = &self->writer;
    return TS_OK;
}
