#include "io/files/spool.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/text.h"
#include "io/files/raw.h"
#include "io/files/scratch.h"
#include "runtime/comm.h"

enum { LARGEST_IN_MEMORY = 16 << 20, BATCH = 1 << 16 };

/* Additions to elements at most this far apart share one read and one write. */
enum { NEAR_ELEMENTS = 512 };

typedef struct {
    int64_t index;
    int order; /* of arrival, in which the terms of one element are summed */
    ts_number value;
} addition;

struct ts_spool {
    ts_raw_array array;
    ts_dtype dtype;
    int64_t bytes, written, most_in_memory;
    int value_count, addition_count;
    ts_number values[BATCH]; /* those appended, or the elements that additions go to */
    addition additions[BATCH];
};

static bool is_in_memory(const ts_spool *spool) {
    return spool->bytes <= spool->most_in_memory;
}

static ts_status outcome(const ts_spool *spool, int error) {
    if (error && is_in_memory(spool))
        return ts_fail(TS_FAILED, "%s: cannot keep its decoded copy (%s)", spool->array.name,
                       strerror(error));
    return ts_scratch_outcome(spool->array.name, error);
}

ts_status ts_spool_move(ts_spool *spool, ts_range elements, void *buffer, bool writing) {
    int64_t size = spool->array.element_size;
    return outcome(spool, ts_raw_move(spool->array.descriptor, buffer, elements.count * size,
                                      elements.start * size, writing));
}

static ts_status move_values(ts_spool *spool, int64_t first, int64_t count, bool writing) {
    const int64_t size = sizeof(ts_number);
    return outcome(spool, ts_raw_move(spool->array.descriptor, spool->values, count * size,
                                      first * size, writing));
}

static ts_status set_size(const ts_spool *spool) {
    return outcome(spool, ftruncate(spool->array.descriptor, spool->bytes) == 0 ? 0 : errno);
}

static ts_status create_in_memory(ts_spool *spool) {
    spool->array.descriptor = memfd_create("tessera-spool", MFD_CLOEXEC);
    return spool->array.descriptor < 0 ? outcome(spool, errno) : set_size(spool);
}

static ts_status create_on_disk(ts_spool *spool, const char *output) {
    ts_scratch file = {spool->array.name, .descriptor = -1};
    ts_status status = TS_OK;
    if (ts_comm_rank() == 0 && !(status = ts_scratch_create(&file, output, spool->bytes,
                                                            "as a dense array it is too large")))
        status = outcome(spool, ftruncate(file.descriptor, spool->bytes) == 0 ? 0 : errno);
    status = ts_scratch_share(&file, status);
    spool->array.descriptor = file.descriptor;
    return status;
}

void ts_spool_discard(ts_spool *spool) {
    if (spool->array.descriptor >= 0)
        close(spool->array.descriptor);
    free(spool);
}

ts_status ts_spool_create(const ts_input_file *input, const ts_shape *shape, ts_dtype dtype,
                          ts_spool **created) {
    ts_spool *spool = ts_calloc(1, sizeof *spool);
    spool->array = (ts_raw_array){input->path, -1, 0, ts_dtype_size(dtype), *shape};
    spool->dtype = dtype;
    spool->most_in_memory = input->is_one_of_many ? TS_LEAST_MEMORY : LARGEST_IN_MEMORY;
    spool->bytes = ts_shape_elements(shape) * spool->array.element_size;
    ts_status status = is_in_memory(spool) ? ts_comm_agree(create_in_memory(spool))
                                           : create_on_disk(spool, input->output);
    if (status)
        ts_spool_discard(spool);
    else
        *created = spool;
    return status;
}

ts_dtype ts_spool_dtype(const ts_spool *spool) {
    return spool->dtype;
}

static ts_status flush_values(ts_spool *spool) {
    int64_t first = spool->written, count = spool->value_count;
    spool->written += count;
    spool->value_count = 0;
    return move_values(spool, first, count, true);
}

ts_status ts_spool_append(ts_spool *spool, ts_number value) {
    spool->values[spool->value_count++] = value;
    return spool->value_count == BATCH ? flush_values(spool) : TS_OK;
}

static int compare_additions(const void *left, const void *right) {
    const addition *a = left, *b = right;
    return a->index != b->index ? (a->index > b->index) - (a->index < b->index)
                                : a->order - b->order;
}

/* The additions are sorted, and span less than a batch. */
static ts_status apply_additions(ts_spool *spool, const addition *additions, int count) {
    int64_t first = additions[0].index, span = additions[count - 1].index - first + 1;
    ts_status status = move_values(spool, first, span, false);
    for (int a = 0; !status && a < count; a++) {
        ts_number *sum = &spool->values[additions[a].index - first], term = additions[a].value;
        if (sum->integer == 0) /* so that -0 keeps its sign */
            *sum = term;
        else if (ts_dtype_is_float(spool->dtype))
            sum->real += term.real;
        else if (__builtin_add_overflow(sum->integer, term.integer, &sum->integer))
            status = ts_fail(
                TS_BAD_INPUT,
                "%s: the entries of one element add up to more than i64 holds; declare them real",
                spool->array.name);
    }
    return status ? status : move_values(spool, first, span, true);
}

static ts_status flush_additions(ts_spool *spool) {
    addition *all = spool->additions;
    int count = spool->addition_count;
    spool->addition_count = 0;
    qsort(all, count, sizeof *all, compare_additions);
    ts_status status = TS_OK;
    for (int first = 0, end; !status && first < count; first = end) {
        end = first + 1;
        while (end < count && all[end].index - all[end - 1].index <= NEAR_ELEMENTS &&
               all[end].index - all[first].index < BATCH)
            end++;
        status = apply_additions(spool, all + first, end - first);
    }
    return status;
}

ts_status ts_spool_add(ts_spool *spool, int64_t index, ts_number value) {
    int order = spool->addition_count++;
    spool->additions[order] = (addition){index, order, value};
    return spool->addition_count == BATCH ? flush_additions(spool) : TS_OK;
}

/* Rank 0. Other nodes see only what has been flushed from this node's page cache. */
static ts_status flush(ts_spool *spool) {
    ts_status status = spool->addition_count ? flush_additions(spool) : flush_values(spool);
    if (!status && ts_comm_nodes() > 1 && fsync(spool->array.descriptor) != 0)
        status = outcome(spool, errno);
    return status;
}

static ts_status copy_to_all(ts_spool *spool) {
    int descriptor = spool->array.descriptor;
    ts_status status = TS_OK;
    for (int64_t first = 0; first < spool->bytes; first += sizeof spool->values) {
        int64_t bytes = ts_min(sizeof spool->values, spool->bytes - first);
        if (!status && ts_comm_rank() == 0)
            status = outcome(spool, ts_raw_move(descriptor, spool->values, bytes, first, false));
        ts_comm_broadcast(spool->values, (int)bytes);
        if (!status && ts_comm_rank() != 0)
            status = outcome(spool, ts_raw_move(descriptor, spool->values, bytes, first, true));
    }
    return ts_comm_agree(status);
}

ts_status ts_spool_finish(ts_spool *spool, ts_status status, ts_reader **reader) {
    status = ts_comm_follow(!status && ts_comm_rank() == 0 ? flush(spool) : status);
    if (!status && is_in_memory(spool))
        status = copy_to_all(spool);
    if (!status) {
        *reader = ts_raw_reader(&spool->array, ts_encoding_of(spool->dtype));
        spool->array.descriptor = -1;
    }
    ts_spool_discard(spool);
    return status;
}
