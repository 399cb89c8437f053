/* Snapshots in HDF5: a group for each type of body, with a dataset for each field. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "core/text.h"
#include "io/bodies/snapshot_library.h"

/* GADGET's names, then EAGLE's, and SWIFT's for the masses of black holes. */
static const char *const DATASETS[TS_BODY_FIELDS][4] = {
    [TS_MASSES] = {"Masses", "Mass", "DynamicalMasses"}, [TS_POSITIONS] = {"Coordinates"},
    [TS_VELOCITIES] = {"Velocities", "Velocity"},        [TS_IDS] = {"ParticleIDs"},
    [TS_SOFTENINGS] = {"Softenings", "Softening"},
};

static ts_status read_header(const ts_input_file *input, ts_snapshot_header *header) {
    hid_t file = H5I_INVALID_HID;
    ts_status status = ts_h5_open_file(input, &file);
    if (!status)
        status = ts_snapshot_read_header(file, input->path, header);
    ts_h5_release(file);
    return status;
}

static ts_status open_field(const ts_snapshot_index *index, const ts_segment *segment,
                            ts_body_field field, ts_reader **reader) {
    char *dataset = ts_sprintf("/PartType%d/%s", segment->type, segment->datasets[field]);
    ts_input_file input = ts_snapshot_part(index, segment->part);
    input.selector = dataset;
    input.options.as_stored |= field == TS_IDS; /* or long ones could be rounded */
    ts_status status = ts_h5_open_alone(&input, reader);
    if (!status && (*reader)->encoding.kind == TS_COMPLEX) {
        (*reader)->close(*reader);
        *reader = NULL;
        status = ts_fail(TS_BAD_INPUT, "%s:%s is complex, and a snapshot holds real numbers",
                         input.path, dataset);
    }
    free(dataset);
    return status;
}

static void find_datasets(hid_t file, ts_catalogue *catalogue, ts_segment *segment) {
    static const char *const RESULTS[] = {"Acceleration", "Potential"};
    char *name = ts_sprintf("PartType%d", segment->type);
    hid_t group = H5Gopen2(file, name, H5P_DEFAULT);
    for (int field = 0; group >= 0 && field < TS_BODY_FIELDS; field++)
        for (const char *const *known = DATASETS[field]; *known && !segment->datasets[field];
             known++)
            if (H5Lexists(group, *known, H5P_DEFAULT) > 0)
                segment->datasets[field] = *known;
    for (int field = 0; field <= TS_IDS; field++)
        if (segment->datasets[field])
            ts_snapshot_keep_attributes(catalogue, group, segment->datasets[field], segment->type,
                                        DATASETS[field][0]);
    for (int r = 0; group >= 0 && r < TS_LENGTH(RESULTS); r++)
        ts_snapshot_keep_attributes(catalogue, group, RESULTS[r], segment->type, RESULTS[r]);
    ts_h5_release(group);
    free(name);
}

static ts_status count_rows(const ts_snapshot_index *index, const ts_segment *segment,
                            ts_body_field field, int64_t *rows) {
    ts_reader *reader;
    ts_status status = open_field(index, segment, field, &reader);
    if (status)
        return status;
    ts_shape shape = reader->shape;
    reader->close(reader);
    int width = ts_body_field_width(field);
    *rows = ts_shape_elements(&shape) / width;
    if (ts_shape_elements(&shape) == 0 ||
        (shape.axes == 2 ? shape.size[1] == width : shape.axes == 1 && width == 1))
        return TS_OK;
    return ts_fail(
        TS_BAD_INPUT,
        "%s: /PartType%d/%s has the shape %s; give it a row of %d number%s for each body",
        index->catalogue->paths[segment->part], segment->type, segment->datasets[field],
        ts_text_shape(&shape).text, width, ts_text_plural(width));
}

/* The count is the header's, or without one the first dataset's. */
static ts_status count_bodies(const ts_snapshot_index *index, const ts_snapshot_header *header,
                              ts_segment *segment) {
    const char *count_source = header->count_length ? "the header's NumPart_ThisFile" : NULL;
    segment->bodies.count = (int64_t)header->count[segment->type];
    for (int field = 0; field < TS_BODY_FIELDS; field++) {
        if (!segment->datasets[field])
            continue;
        int64_t rows;
        ts_status status = count_rows(index, segment, field, &rows);
        if (status)
            return status;
        if (field == TS_MASSES && rows == 0 && segment->mass != 0) {
            segment->datasets[field] = NULL; /* some writers leave it empty rather than out */
        } else if (!count_source) {
            count_source = segment->datasets[field];
            segment->bodies.count = rows;
        } else if (rows != segment->bodies.count) {
            return ts_fail(TS_BAD_INPUT,
                           "%s: /PartType%d/%s has %" PRId64 " row%s, and %s has %" PRId64
                           "; correct the one that is wrong, or copy the snapshot again",
                           index->catalogue->paths[segment->part], segment->type,
                           segment->datasets[field], rows, ts_text_plural(rows), count_source,
                           segment->bodies.count);
        }
    }
    return TS_OK;
}

static ts_status require_datasets(const ts_segment *segment, const char *path) {
    for (int field = TS_POSITIONS; field <= TS_VELOCITIES; field++)
        if (!segment->datasets[field])
            return ts_fail(TS_BAD_INPUT,
                           "%s: there is no /PartType%d/%s for the %" PRId64
                           " bodies of that type; add it, or remove the type and its counts",
                           path, segment->type, DATASETS[field][0], segment->bodies.count);
    if (!segment->datasets[TS_MASSES] && segment->mass == 0)
        return ts_fail(TS_BAD_INPUT,
                       "%s: there is no /PartType%d/Masses, and the header's MassTable has no mass "
                       "for that type; add either (for tracers, Masses of 0)",
                       path, segment->type);
    return TS_OK;
}

static ts_status find_segments(ts_snapshot_index *index, int part,
                               const ts_snapshot_header *header) {
    ts_input_file input = ts_snapshot_part(index, part);
    hid_t file = H5I_INVALID_HID;
    ts_status status = ts_h5_open_file(&input, &file);
    for (int type = 0; !status && type < TS_MOST_BODY_TYPES; type++) {
        ts_segment segment = {.part = part, .type = type, .mass = header->mass[type]};
        if (header->has_group[type])
            find_datasets(file, index->catalogue, &segment);
        status = count_bodies(index, header, &segment);
        if (status || segment.bodies.count == 0)
            continue;
        status = require_datasets(&segment, input.path);
        if (!status)
            status = ts_snapshot_add_segment(index, &segment);
    }
    ts_h5_release(file);
    return status;
}

static ts_status read_settings(const ts_snapshot_index *index, const ts_input_file *input) {
    ts_catalogue *catalogue = index->catalogue;
    hid_t file = H5I_INVALID_HID;
    ts_status status = ts_h5_open_file(input, &file);
    if (!status) {
        ts_snapshot_read_physics(file, catalogue);
        catalogue->had_externals = ts_snapshot_setting(file, TS_EXTERNALS_ATTRIBUTE) > 0;
        double expansion = 1 / (1 + fmax(ts_snapshot_setting(file, "Redshift"), 0));
        status = ts_snapshot_read_softening(index, file, catalogue->is_comoving ? expansion : NAN);
    }
    ts_h5_release(file);
    return status;
}

const ts_snapshot_container ts_h5_snapshots = {read_header, find_segments, open_field,
                                               read_settings};
