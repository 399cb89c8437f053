/* Finds the files of a snapshot and the bodies in each, and checks every count against the others,
 * so that a part is never taken for the whole. */
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/text.h"
#include "io/bodies/snapshot.h"
#include "io/bodies/snapshot_library.h"
#include "io/files/path.h"

static const char COPY_AGAIN[] = "correct the header, or copy the snapshot again";

ts_input_file ts_snapshot_part(const ts_snapshot_index *index, int part) {
    ts_input_file input = index->input;
    input.path = index->catalogue->paths[part];
    return input;
}

ts_status ts_snapshot_visit_field(const ts_snapshot_index *index, const ts_segment *segment,
                                  ts_body_field field,
                                  void (*see)(void *context, const double *values, int64_t count),
                                  void *context) {
    enum { BATCH = 1 << 16 };
    ts_reader *reader;
    ts_status status = index->container->open_field(index, segment, field, &reader);
    if (status)
        return status;
    double *values = ts_calloc(2 * BATCH, sizeof *values), *stored = values + BATCH;
    ts_box box = ts_box_whole(&reader->shape);
    for (int64_t first = 0; !status && first < segment->bodies.count; first += BATCH) {
        box.range[0] = (ts_range){first, ts_min(BATCH, segment->bodies.count - first)};
        status = reader->read(reader, &box, stored);
        ts_decode(values, TS_F64, stored, reader->encoding, box.range[0].count);
        see(context, values, status ? 0 : box.range[0].count);
    }
    free(values);
    reader->close(reader);
    return status;
}

/* The K of NAME.K.EXTENSION or of NAME.K, or NULL. */
static const char *find_part_number(const char *path) {
    const char *name = ts_path_name(path);
    const char *end = name + strlen(name);
    for (int tried = 0; tried < 2; tried++) {
        const char *dot = memrchr(name, '.', end - name);
        if (!dot)
            break;
        if (dot + 1 < end && dot + 1 + strspn(dot + 1, "0123456789") == end)
            return dot + 1;
        end = dot;
    }
    return NULL;
}

static ts_status name_parts(ts_catalogue *catalogue, const char *path, int files) {
    catalogue->paths = ts_calloc(files, sizeof *catalogue->paths);
    if (files == 1) {
        catalogue->paths[catalogue->path_count++] = ts_sprintf("%s", path);
        return TS_OK;
    }
    const char *number = find_part_number(path);
    bool is_among_them = false;
    for (int part = 0; number && part < files; part++) {
        char *name = ts_sprintf("%.*s%d%s", (int)(number - path), path, part,
                                number + strspn(number, "0123456789"));
        catalogue->paths[catalogue->path_count++] = name;
        is_among_them |= strcmp(name, path) == 0;
    }
    if (!is_among_them)
        return ts_fail(TS_BAD_INPUT,
                       "%s: its header says that it is one of %d files, but its name does not say "
                       "which; name them NAME.0 to NAME.%d, with any extension",
                       path, files, files - 1);
    for (int part = 0; part < files; part++)
        if (access(catalogue->paths[part], R_OK) != 0)
            return ts_fail(TS_BAD_INPUT,
                           "%s: the snapshot is split over %d files, and %s cannot be read (%s); "
                           "put them all in one folder",
                           path, files, catalogue->paths[part], strerror(errno));
    return TS_OK;
}

/* Compares a dataset's masses with the one that the header's mass table gives for that type. */
typedef struct {
    double tabled, other; /* `other` is the first nonzero mass that differs */
    bool has_zeros;
} mass_comparison;

static void compare_masses(void *context, const double *masses, int64_t count) {
    mass_comparison *self = context;
    for (int64_t i = 0; i < count; i++) {
        self->has_zeros |= masses[i] == 0;
        if (self->other == 0 && !(fabs(masses[i] - self->tabled) <= 1e-6 * fabs(self->tabled)))
            self->other = masses[i];
    }
}

/* GADGET takes the table's mass where it has one, and some writers add a dataset of zeros. */
static ts_status choose_masses(const ts_snapshot_index *index, ts_segment *segment) {
    mass_comparison found = {.tabled = segment->mass};
    if (segment->mass == 0 || !segment->datasets[TS_MASSES])
        return TS_OK;
    ts_status status = ts_snapshot_visit_field(index, segment, TS_MASSES, compare_masses, &found);
    if (!status && found.other != 0)
        return ts_fail(
            TS_BAD_INPUT,
            "%s: the header's MassTable gives type %d the mass %g, and %s has %g for that type; "
            "set the table's to 0, or remove the other masses",
            index->catalogue->paths[segment->part], segment->type, segment->mass,
            segment->datasets[TS_MASSES], found.other);
    if (found.has_zeros)
        segment->datasets[TS_MASSES] = NULL;
    return status;
}

ts_status ts_snapshot_add_segment(ts_snapshot_index *index, ts_segment *segment) {
    ts_catalogue *catalogue = index->catalogue;
    ts_status status = choose_masses(index, segment);
    if (status)
        return status;
    index->segments = ts_realloc(index->segments, index->segment_count + 1, sizeof *segment);
    index->segments[index->segment_count++] = *segment;
    catalogue->types[segment->type].count += segment->bodies.count;
    catalogue->type_count = (int)ts_max(catalogue->type_count, segment->type + 1);
    return TS_OK;
}

/* The header's first attribute that two parts of one snapshot would share and these do not. */
static const char *find_difference(const ts_snapshot_header *a, const ts_snapshot_header *b) {
    if (a->time != b->time)
        return "Time";
    if (a->files != b->files)
        return "NumFilesPerSnapshot";
    for (int type = 0; type < TS_MOST_BODY_TYPES; type++)
        if (a->total[type] != b->total[type])
            return "NumPart_Total";
    return NULL;
}

static ts_status survey_part(ts_snapshot_index *index, int part, const ts_snapshot_header *named) {
    ts_input_file input = ts_snapshot_part(index, part);
    ts_snapshot_header header;
    ts_status status = ts_input_spare(&input, input.path);
    if (!status)
        status = index->container->read_header(&input, &header);
    const char *difference = status ? NULL : find_difference(&header, named);
    if (difference)
        status = ts_fail(TS_BAD_INPUT,
                         "%s and %s differ in their header's %s, so they are not parts of one "
                         "snapshot; %s",
                         input.path, index->input.path, difference, COPY_AGAIN);
    return status ? status : index->container->find_segments(index, part, &header);
}

static int compare_segments(const void *left, const void *right) {
    const ts_segment *a = left, *b = right;
    return a->type != b->type ? a->type - b->type : a->part - b->part;
}

static ts_status number_bodies(ts_snapshot_index *index, const ts_snapshot_header *header) {
    const char *path = index->input.path;
    if (index->segment_count > 0)
        qsort(index->segments, index->segment_count, sizeof *index->segments, compare_segments);
    for (int s = 0; s < index->segment_count; s++) {
        index->segments[s].bodies.start = index->bodies;
        index->bodies += index->segments[s].bodies.count;
        if (index->bodies > TS_MAX_ELEMENTS / TS_BODY_COLUMNS)
            return ts_fail(TS_BAD_INPUT, "%s has more bodies than an array can hold", path);
    }
    for (int type = 0; header->total_length && type < TS_MOST_BODY_TYPES; type++) {
        int64_t found = index->catalogue->types[type].count;
        if (found != (int64_t)header->total[type])
            return ts_fail(TS_BAD_INPUT,
                           "%s: the header's NumPart_Total has %.0f bodies of type %d, and %" PRId64
                           " are in its %d file%s (NumFilesPerSnapshot); %s",
                           path, header->total[type], type, found, header->files,
                           ts_text_plural(header->files), COPY_AGAIN);
    }
    if (index->bodies == 0)
        return ts_fail(
            TS_BAD_INPUT,
            "%s: the snapshot has no bodies; in HDF5 they belong in groups such as /PartType1",
            path);
    return TS_OK;
}

ts_status ts_snapshot_survey(ts_snapshot_index *index) {
    ts_snapshot_header header;
    ts_status status = index->container->read_header(&index->input, &header);
    if (!status)
        status = name_parts(index->catalogue, index->input.path, header.files);
    for (int part = 0; !status && part < header.files; part++)
        status = survey_part(index, part, &header);
    if (!status)
        status = number_bodies(index, &header);
    if (status)
        return status;
    index->catalogue->time = header.time;
    ts_input_file first = ts_snapshot_part(index, 0); /* so it does not matter which was named */
    return index->container->read_settings(index, &first);
}
