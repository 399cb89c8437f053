/* The IDs of a snapshot's bodies, exactly. They are read at once, so that a long run needs its
 * input only at the start. */
#include <math.h>
#include <stdlib.h>

#include "core/text.h"
#include "io/bodies/snapshot.h"
#include "io/bodies/snapshot_library.h"
#include "runtime/comm.h"

enum { BATCH = 1 << 20 };

/* The narrowest type for the IDs so far and for those of one more file. */
static void widen(ts_body_type *type, int size, bool is_signed) {
    if (type->id_size && type->has_signed_ids != is_signed) {
        type->id_size = sizeof(uint64_t);
        type->has_signed_ids = true; /* until an ID says otherwise */
    } else {
        type->id_size = (int)ts_max(type->id_size, size);
        type->has_signed_ids = is_signed;
    }
}

/* Scripts that keep all columns in one array write IDs as floats. */
static ts_status decode_reals(uint64_t *ids, const void *stored, ts_encoding encoding,
                              int64_t count) {
    double *reals = ts_calloc(count, sizeof *reals);
    ts_decode(reals, TS_F64, stored, encoding, count);
    ts_status status = TS_OK;
    for (int64_t i = 0; !status && i < count; i++) {
        if (fabs(reals[i]) < 0x1p63 && reals[i] == floor(reals[i]))
            ids[i] = (uint64_t)(int64_t)reals[i];
        else
            status = ts_fail(TS_BAD_INPUT, "%s", ts_text_real(reals[i]).text);
    }
    free(reals);
    return status;
}

static ts_status read_segment(ts_catalogue *catalogue, const ts_segment *segment,
                              ts_reader *reader) {
    ts_encoding encoding = reader->encoding;
    bool is_real = encoding.kind == TS_FLOATING;
    widen(&catalogue->types[segment->type], is_real ? (int)sizeof(int64_t) : encoding.size,
          encoding.kind != TS_UNSIGNED);
    if (!is_real && encoding.size == sizeof(uint64_t))
        encoding.kind = TS_SIGNED; /* which keeps the bits of 2^63 and above */

    ts_range own = ts_range_overlap(segment->bodies, catalogue->held);
    void *stored = ts_calloc(ts_min(BATCH, own.count), encoding.size);
    ts_box box = ts_box_whole(&reader->shape);
    ts_status status = TS_OK;
    for (int64_t first = own.start; !status && first < ts_range_end(own); first += BATCH) {
        int64_t count = ts_min(BATCH, ts_range_end(own) - first);
        uint64_t *ids = catalogue->ids + (first - catalogue->held.start);
        box.range[0] = (ts_range){first - segment->bodies.start, count};
        status = reader->read(reader, &box, stored);
        if (!status && !is_real)
            ts_decode(ids, TS_I64, stored, encoding, count);
        else if (!status && decode_reals(ids, stored, encoding, count))
            status = ts_fail(TS_BAD_INPUT,
                             "%s: /PartType%d/ParticleIDs holds %s; store the IDs as integers",
                             catalogue->paths[segment->part], segment->type, ts_last_error());
    }
    free(stored);
    return status;
}

static bool is_negative(uint64_t id, bool is_signed) {
    return is_signed && id > INT64_MAX;
}

static ts_status read_given(const ts_snapshot_index *index, const ts_segment *segment,
                            uint64_t *largest) {
    ts_catalogue *catalogue = index->catalogue;
    ts_reader *reader;
    ts_status status = index->container->open_field(index, segment, TS_IDS, &reader);
    if (status)
        return status;
    bool is_signed = reader->encoding.kind != TS_UNSIGNED;
    status = read_segment(catalogue, segment, reader);
    reader->close(reader);
    ts_range own = ts_range_overlap(segment->bodies, catalogue->held);
    for (int64_t body = own.start; body < ts_range_end(own); body++) {
        uint64_t id = ts_catalogue_id(catalogue, body);
        *largest = !is_negative(id, is_signed) && id > *largest ? id : *largest;
    }
    return status;
}

static void keep_larger(void *into, const void *other) {
    if (*(const uint64_t *)other > *(uint64_t *)into)
        *(uint64_t *)into = *(const uint64_t *)other;
}

ts_status ts_snapshot_read_ids(const ts_snapshot_index *index, ts_range own) {
    ts_catalogue *catalogue = index->catalogue;
    const ts_segment *end = index->segments + index->segment_count;
    free(catalogue->ids);
    catalogue->ids = ts_calloc(own.count, sizeof *catalogue->ids);
    catalogue->held = own;
    for (int type = 0; type < catalogue->type_count; type++)
        catalogue->types[type].id_size = 0;
    uint64_t largest[TS_MOST_BODY_TYPES] = {0}, last = 0;
    ts_status status = TS_OK;
    for (const ts_segment *segment = index->segments; !status && segment < end; segment++)
        if (segment->datasets[TS_IDS])
            status = read_given(index, segment, &largest[segment->type]);
    status = ts_comm_agree(status);
    if (status)
        return status;
    ts_group_merge(ts_comm_world(), largest, TS_MOST_BODY_TYPES, sizeof *largest, keep_larger);
    for (int type = 0; type < TS_MOST_BODY_TYPES; type++)
        keep_larger(&last, &largest[type]);

    /* Bodies without IDs are numbered on from the largest, so that none is given twice. */
    for (const ts_segment *segment = index->segments; segment < end; segment++) {
        if (segment->datasets[TS_IDS])
            continue;
        if ((uint64_t)segment->bodies.count > UINT64_MAX - last)
            return ts_fail(TS_BAD_INPUT,
                           "%s: there is no /PartType%d/ParticleIDs, and no numbers are left above "
                           "the other IDs; add it",
                           catalogue->paths[segment->part], segment->type);
        ts_range part = ts_range_overlap(segment->bodies, own);
        for (int64_t body = part.start; body < ts_range_end(part); body++)
            catalogue->ids[body - own.start] = last + 1 + (uint64_t)(body - segment->bodies.start);
        largest[segment->type] = last += (uint64_t)segment->bodies.count;
        widen(&catalogue->types[segment->type], sizeof last, false);
    }
    for (int type = 0; type < catalogue->type_count; type++)
        catalogue->types[type].has_signed_ids &= largest[type] <= INT64_MAX;
    return TS_OK;
}
