#include "io/arrays/packing.h"

#include <math.h>
#include <stdlib.h>

#include "core/missing.h"
#include "core/narrow.h"
#include "core/tiling.h"
#include "core/vectorised.h"
#include "io/arrays/wrapper.h"
#include "runtime/clock.h"
#include "runtime/comm.h"
#include "runtime/log.h"

enum { BATCH = 1024, PARALLEL_ELEMENTS = 1 << 16 };

/* The search for a missing value reads so many elements at once, or less under a small --memory. */
enum { SEARCH_ELEMENTS = 1 << 21, MEMORY_PER_SEARCH_ELEMENT = 32 };

typedef struct {
    ts_wrapper wrapper;
    ts_packing packing;
} unpacker;

ts_packing ts_packing_none(void) {
    return (ts_packing){.least = -INFINITY, .most = INFINITY};
}

ts_linear_scale *ts_packing_scales(ts_packing *packing, int64_t count) {
    if (!packing->scales) {
        packing->scales = ts_calloc(count, sizeof *packing->scales);
        packing->scale_count = count;
        for (int64_t s = 0; s < count; s++)
            packing->scales[s].factor = 1;
    }
    return packing->scales;
}

void ts_packing_free(ts_packing *packing) {
    if (packing->mask)
        packing->mask->close(packing->mask);
    free(packing->scales);
    *packing = ts_packing_none();
}

static bool has_range(const ts_packing *packing) {
    return packing->least > -INFINITY || packing->most < INFINITY;
}

static bool may_have_missing(const ts_packing *packing) {
    return packing->mark_count > 0 || has_range(packing) || packing->mask;
}

/* A file may give its missing-value marks and its range in f64 for f32 data, which then match them
 * only after rounding. */
static void round_to_f32(ts_packing *packing) {
    for (int m = 0; m < packing->mark_count; m++)
        packing->marks[m] = (float)packing->marks[m];
    packing->least = (float)packing->least;
    packing->most = (float)packing->most;
}

/* `numbers` are the stored ones, which f64 holds exactly. */
TS_SHARED void find_missing(const ts_packing *packing, const double *restrict numbers,
                            int64_t count, int64_t *restrict is_missing) {
    double least = (double)packing->least, most = (double)packing->most;
    for (int64_t i = 0; i < count; i++)
        is_missing[i] = (numbers[i] < least) | (numbers[i] > most);
    for (int m = 0; m < packing->mark_count; m++) {
        double mark = (double)packing->marks[m];
        for (int64_t i = 0; i < count; i++)
            is_missing[i] |= isnan(mark) ? numbers[i] != numbers[i] : numbers[i] == mark;
    }
}

/* The same for 64-bit integers, which f64 would round. */
static void find_missing_long(const ts_packing *packing, const void *stored, ts_encoding encoding,
                              int64_t count, int64_t *is_missing) {
    for (int64_t i = 0; i < count; i++) {
        uint64_t bits = ((const uint64_t *)stored)[i];
        bits = encoding.swapped ? __builtin_bswap64(bits) : bits;
        long double number =
            encoding.kind == TS_SIGNED ? (long double)(int64_t)bits : (long double)bits;
        is_missing[i] = number < packing->least || number > packing->most;
        for (int m = 0; m < packing->mark_count; m++)
            is_missing[i] |= number == packing->marks[m];
    }
}

/* A box whose stored numbers are in the wrapper's scratch. */
typedef struct {
    const ts_box *box;
    uint8_t *mask;    /* or NULL */
    int64_t per_mask; /* elements that share one of the mask's */
} fetched_box;

TS_SHARED void scale(const ts_packing *packing, const ts_box *box, ts_range batch, double *values) {
    if (packing->scale_count == 1) {
        ts_linear_scale by = *packing->scales;
        for (int64_t i = 0; i < batch.count; i++)
            values[i] = values[i] * by.factor + by.offset;
        return;
    }
    ts_range channels = box->range[box->axes - 1];
    for (int64_t i = 0; i < batch.count; i++) {
        ts_linear_scale by = packing->scales[channels.start + (batch.start + i) % channels.count];
        values[i] = values[i] * by.factor + by.offset;
    }
}

/* Says whether it rounded an integer that is not missing. */
TS_VECTORISED static bool unpack_batch(const unpacker *self, const fetched_box *from,
                                       ts_range batch, double *values) {
    const ts_packing *packing = &self->packing;
    ts_encoding encoding = self->wrapper.inner->encoding;
    const char *stored = (char *)self->wrapper.scratch + batch.start * encoding.size;
    bool is_long = encoding.kind != TS_FLOATING && encoding.size == sizeof(int64_t);
    int64_t is_missing[BATCH];
    ts_decode(values, TS_F64, stored, encoding, batch.count);
    if (is_long)
        find_missing_long(packing, stored, encoding, batch.count, is_missing);
    else
        find_missing(packing, values, batch.count, is_missing);
    for (int64_t i = 0; from->mask && i < batch.count; i++)
        is_missing[i] |= !from->mask[(batch.start + i) / from->per_mask];
    bool rounds = false;
    for (int64_t i = 0; is_long && i < batch.count; i++)
        rounds |= !is_missing[i] && fabs(values[i]) >= 0x1p53;
    if (packing->scale_count > 0)
        scale(packing, from->box, batch, values);
    for (int64_t i = 0; i < batch.count; i++)
        values[i] = is_missing[i] ? ts_missing() : values[i];
    return rounds;
}

static ts_status fetch(unpacker *self, fetched_box *from) {
    ts_reader *mask = self->packing.mask;
    ts_status status = ts_wrapper_fetch(&self->wrapper, from->box);
    if (status || !mask)
        return status;
    ts_box covered = *from->box;
    covered.axes = mask->shape.axes;
    from->per_mask = ts_box_elements_from(from->box, covered.axes);
    from->mask = ts_calloc(ts_box_elements(&covered), 1);
    return mask->read(mask, &covered, from->mask);
}

static ts_status read_box(ts_reader *reader, const ts_box *box, void *to) {
    unpacker *self = (unpacker *)reader;
    fetched_box from = {.box = box};
    ts_status status = fetch(self, &from);
    ts_range all = {0, status ? 0 : ts_box_elements(box)};
    ts_dtype dtype = ts_encoding_dtype(reader->encoding);
    int rounds = 0;
#pragma omp parallel for reduction(| : rounds) if (all.count > PARALLEL_ELEMENTS)
    for (int64_t first = 0; first < all.count; first += BATCH) {
        double values[BATCH];
        ts_range batch = {first, ts_min(BATCH, all.count - first)};
        rounds |= unpack_batch(self, &from, batch, values);
        ts_narrow_reals((char *)to + first * reader->encoding.size, dtype, values, batch.count);
    }
    reader->has_rounded |= rounds;
    free(from.mask);
    return status;
}

/* Stored reals that are not scaled need no conversion, and so are marked where they lie. */
TS_VECTORISED static void mark_floats(const ts_packing *packing, float *values, int64_t count) {
    float least = (float)packing->least, most = (float)packing->most, missing = (float)ts_missing();
    if (has_range(packing))
        for (int64_t i = 0; i < count; i++)
            values[i] = ((values[i] < least) | (values[i] > most)) ? missing : values[i];
    for (int m = 0; m < packing->mark_count; m++) {
        float mark = (float)packing->marks[m];
        for (int64_t i = 0; i < count; i++)
            values[i] =
                (isnan(mark) ? values[i] != values[i] : values[i] == mark) ? missing : values[i];
    }
}

TS_VECTORISED static void mark_doubles(const ts_packing *packing, double *values, int64_t count) {
    int64_t is_missing[BATCH];
    find_missing(packing, values, count, is_missing);
    for (int64_t i = 0; i < count; i++)
        values[i] = is_missing[i] ? ts_missing() : values[i];
}

static ts_status read_reals(ts_reader *reader, const ts_box *box, void *to) {
    const unpacker *self = (unpacker *)reader;
    ts_reader *stored = self->wrapper.inner;
    ts_status status = stored->read(stored, box, to);
    int64_t all = status ? 0 : ts_box_elements(box);
    ts_dtype dtype = ts_encoding_dtype(reader->encoding);
#pragma omp parallel for if (all > PARALLEL_ELEMENTS)
    for (int64_t first = 0; first < all; first += BATCH) {
        void *values = (char *)to + first * reader->encoding.size;
        int64_t count = ts_min(BATCH, all - first);
        if (stored->encoding.swapped)
            ts_decode(values, dtype, values, stored->encoding, count);
        if (ts_real_is_single(dtype))
            mark_floats(&self->packing, values, count);
        else
            mark_doubles(&self->packing, values, count);
    }
    return status;
}

static void close_reader(ts_reader *reader) {
    ts_packing_free(&((unpacker *)reader)->packing);
    ts_wrapper_close(reader);
}

/* As in the CF conventions, values have the type of their scale, if that holds the stored ones. */
static ts_dtype unpacked_dtype(ts_encoding stored, const ts_packing *packing) {
    bool is_single = ts_encoding_dtype(stored) == TS_F32;
    if (packing->scale_count > 0)
        is_single = packing->has_single_scale && (is_single || stored.size <= 2);
    return is_single ? TS_F32 : TS_F64;
}

ts_reader *ts_unpacking_reader(ts_reader *stored, ts_packing *packing) {
    if (packing->scale_count == 0 && !may_have_missing(packing))
        return stored;
    if (ts_encoding_dtype(stored->encoding) == TS_F32)
        round_to_f32(packing);
    bool only_marks = stored->encoding.kind == TS_FLOATING && stored->encoding.size > 2 &&
                      packing->scale_count == 0 && !packing->mask;
    unpacker *self = ts_calloc(1, sizeof *self);
    *self = (unpacker){ts_wrapper_make(stored, only_marks ? read_reals : read_box), *packing};
    ts_reader *reader = &self->wrapper.reader;
    reader->close = close_reader;
    reader->encoding = ts_encoding_of(unpacked_dtype(stored->encoding, packing));
    reader->marks_missing = may_have_missing(packing);
    *packing = ts_packing_none();
    return reader;
}

/* Collective. Each rank reads its share of the slabs, until any finds a missing value. */
static ts_status search_for_missing(const ts_input_file *input, ts_reader *reader, bool *found) {
    ts_box whole = ts_box_whole(&reader->shape);
    int64_t limit = input->memory > 0 ? input->memory / MEMORY_PER_SEARCH_ELEMENT : INT64_MAX;
    ts_tiling slabs = ts_tiling_make(&whole, &reader->block, ts_min(limit, SEARCH_ELEMENTS));
    int64_t rounds = ts_ceil_div(slabs.count, ts_comm_size());
    double *values = ts_calloc(slabs.elements, sizeof *values);
    ts_status status = TS_OK;
    for (int64_t round = 0; !status && !*found && round < rounds; round++) {
        int64_t index = ts_comm_rank() * rounds + round, count = 0;
        if (index < slabs.count) {
            ts_box slab = ts_tiling_tile(&slabs, index);
            count = ts_box_elements(&slab);
            status = count ? reader->read(reader, &slab, values) : TS_OK;
        }
        status = ts_comm_agree(status);
        *found = !status && ts_comm_any(ts_has_missing(values, TS_F64, count));
        ts_progress("looking for missing values", (double)(round + 1) / (double)rounds);
    }
    ts_progress_end();
    free(values);
    return status;
}

static void close_wrapper_alone(ts_reader *wrapper) {
    ((ts_wrapper *)wrapper)->inner = NULL;
    wrapper->close(wrapper);
}

static ts_status unpack_if_needed(const ts_input_file *input, ts_packing *packing,
                                  ts_reader **reader) {
    ts_reader *stored = *reader;
    bool may_stay_whole = stored->encoding.kind != TS_FLOATING && packing->scale_count == 0;
    *reader = ts_unpacking_reader(stored, packing);
    if (!ts_comm_any(may_stay_whole && *reader != stored))
        return TS_OK;
    ts_status status = ts_input_require_alike(input, *reader);
    bool has_missing = false;
    ts_phase before = ts_clock_enter(TS_PHASE_READ);
    ts_reader *part = input->part.open ? input->part.open(*reader, input->part.slice) : NULL;
    if (!status)
        status = search_for_missing(input, part ? part : *reader, &has_missing);
    if (part)
        close_wrapper_alone(part);
    ts_clock_enter(before);
    if (!status && !has_missing) {
        close_wrapper_alone(*reader);
        *reader = stored;
    }
    return status;
}

ts_status ts_unpack(const ts_input_file *input, ts_status status, ts_reader *stored,
                    ts_packing *packing, ts_reader **reader) {
    ts_reader *opened = stored;
    if (!status)
        status = unpack_if_needed(input, packing, &opened);
    ts_packing_free(packing);
    if (!status)
        *reader = opened;
    else if (opened)
        opened->close(opened);
    return status;
}
