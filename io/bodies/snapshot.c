/* Presents the datasets of a snapshot as one table of bodies. A snapshot may have thousands of
 * files, so only the datasets of the segment that was read last stay open. */
#include <stdlib.h>

#include "io/bodies/snapshot.h"
#include "io/bodies/snapshot_library.h"
#include "io/files/signature.h"

static const ts_range COLUMNS[] = {
    [TS_MASSES] = {0, 1}, [TS_POSITIONS] = {1, 3}, [TS_VELOCITIES] = {4, 3}};

typedef struct {
    ts_reader reader;
    ts_snapshot_index index;
    const ts_segment *current;
    ts_reader *fields[TS_LENGTH(COLUMNS)]; /* of that segment, each opened when first read */
} snapshot_reader;

static void close_fields(snapshot_reader *self) {
    for (int field = 0; field < TS_LENGTH(COLUMNS); field++) {
        if (self->fields[field])
            self->fields[field]->close(self->fields[field]);
        self->fields[field] = NULL;
    }
}

/* Fills a buffer that holds `part`, a box of the table within one field of the current segment. */
static ts_status read_field(snapshot_reader *self, ts_body_field field, const ts_box *part,
                            double *values) {
    const ts_segment *segment = self->current;
    int64_t count = ts_box_elements(part);
    if (!segment->datasets[field]) {
        for (int64_t i = 0; i < count; i++)
            values[i] = segment->mass;
        return TS_OK;
    }
    ts_reader *dataset = self->fields[field];
    ts_status status =
        dataset ? TS_OK : self->index.container->open_field(&self->index, segment, field, &dataset);
    if (status)
        return status;
    self->fields[field] = dataset;
    if (dataset->shape.axes > 2 || dataset->shape.size[0] != segment->bodies.count ||
        ts_shape_elements(&dataset->shape) != segment->bodies.count * COLUMNS[field].count)
        return ts_file_changed(self->index.catalogue->paths[segment->part]);
    ts_box box = *part;
    box.axes = dataset->shape.axes;
    box.range[0].start -= segment->bodies.start;
    box.range[1].start -= COLUMNS[field].start;
    void *stored = ts_calloc(count, dataset->encoding.size);
    status = dataset->read(dataset, &box, stored);
    if (!status)
        ts_decode(values, TS_F64, stored, dataset->encoding, count);
    free(stored);
    return status;
}

static void place(double *to, const ts_box *box, const double *values, const ts_box *part) {
    int64_t pitch = box->range[1].count;
    to += (part->range[0].start - box->range[0].start) * pitch + part->range[1].start -
          box->range[1].start;
    for (int64_t row = 0; row < part->range[0].count; row++)
        for (int64_t column = 0; column < part->range[1].count; column++)
            to[row * pitch + column] = *values++;
}

static ts_status read_box(ts_reader *reader, const ts_box *box, void *to) {
    snapshot_reader *self = (snapshot_reader *)reader;
    ts_status status = TS_OK;
    for (int s = 0; !status && s < self->index.segment_count; s++) {
        const ts_segment *segment = &self->index.segments[s];
        for (int field = 0; !status && field < TS_LENGTH(COLUMNS); field++) {
            ts_box held = ts_box_matrix(segment->bodies, COLUMNS[field]);
            ts_box part = ts_box_intersect(box, &held);
            if (ts_box_elements(&part) == 0)
                continue;
            if (segment != self->current)
                close_fields(self);
            self->current = segment;
            double *values = ts_calloc(ts_box_elements(&part), sizeof *values);
            status = read_field(self, field, &part, values);
            if (!status)
                place(to, box, values, &part);
            free(values);
        }
    }
    return status;
}

static void close_reader(ts_reader *reader) {
    snapshot_reader *self = (snapshot_reader *)reader;
    close_fields(self);
    ts_catalogue_free(self->index.catalogue);
    free(self->index.segments);
    free(self);
}

static ts_status open_snapshot(const ts_input_file *input, ts_reader **reader) {
    snapshot_reader *self = ts_calloc(1, sizeof *self);
    bool is_binary = ts_signature_has(input->path, TS_GADGET_FILE);
    self->index =
        (ts_snapshot_index){.input = *input,
                            .container = is_binary ? &ts_binary_snapshots : &ts_h5_snapshots,
                            .catalogue = ts_catalogue_plain(0)};
    ts_status status = ts_snapshot_survey(&self->index);
    self->reader = (ts_reader){.shape = {2, {self->index.bodies, TS_BODY_COLUMNS}},
                               .block = {2, {1, TS_BODY_COLUMNS}},
                               .encoding = ts_encoding_of(TS_F64),
                               .read = read_box,
                               .close = close_reader};
    if (status)
        close_reader(&self->reader);
    else
        *reader = &self->reader;
    return status;
}

bool ts_snapshot_recognise(const char *path) {
    return ts_signature_has(path, TS_GADGET_FILE) || ts_snapshot_recognise_h5(path);
}

const ts_catalogue *ts_snapshot_catalogue(const ts_reader *reader) {
    return ((const snapshot_reader *)reader)->index.catalogue;
}

ts_status ts_snapshot_load_ids(ts_reader *reader, ts_range own) {
    return ts_snapshot_read_ids(&((snapshot_reader *)reader)->index, own);
}

const ts_format ts_snapshot_format = {.extensions = "h5|hdf5|hdf|he5",
                                      .open = open_snapshot,
                                      .append = ts_snapshot_write,
                                      .seal = ts_h5_seal};
