/* Writes a snapshot as one file, with what yt and pynbody look for in its header. Rank 0
 * writes, and the others send it their bodies in batches. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "io/bodies/snapshot.h"
#include "io/bodies/snapshot_library.h"
#include "runtime/comm.h"

enum { BATCH = 1 << 16 }; /* bodies */
enum { GAS = 0 };

static const double GIGAYEAR = 3.15576e16; /* seconds */

/* Boundaries are open, so there is no box, and yt takes the extent of the bodies instead. It fails
 * on bodies in a plane of constant x, y or z, which therefore get a box wider than they are. */
static double box_size(const ts_snapshot_content *content) {
    double most[2][3]; /* of the coordinates, and of their negatives */
    for (int axis = 0; axis < 3; axis++)
        most[0][axis] = most[1][axis] = -INFINITY;
    for (int64_t body = 0; body < content->own.count; body++)
        for (int axis = 0; axis < 3; axis++) {
            double value = content->rows[body * content->stride + 1 + axis];
            most[0][axis] = value > most[0][axis] ? value : most[0][axis];
            most[1][axis] = -value > most[1][axis] ? -value : most[1][axis];
        }
    ts_group_combine(ts_comm_world(), TS_COMBINE_MAX, &most[0][0], 6);
    bool is_flat = false;
    double reach = 0;
    for (int axis = 0; axis < 3; axis++) {
        is_flat |= most[0][axis] == -most[1][axis];
        reach = fmax(reach, fmax(most[0][axis], most[1][axis]));
    }
    return !is_flat ? 0 : reach > 0 ? 4 * reach : 1;
}

/* One number if all types have the same length, and else a list. */
static bool write_softening(hid_t header, const ts_snapshot_content *content) {
    double lengths[TS_MOST_BODY_TYPES], least = NAN, most = NAN;
    int types = content->catalogue->type_count;
    for (int type = 0; type < types; type++) {
        lengths[type] = fmax(content->softening[type], 0);
        least = fmin(least, content->softening[type]);
        most = fmax(most, content->softening[type]);
    }
    return ts_h5_write_attribute(header, TS_SOFTENING_ATTRIBUTE, H5T_IEEE_F64LE,
                                 least == most ? &most : lengths, least == most ? 0 : types);
}

static bool write_header(hid_t file, const ts_snapshot_content *content, double box) {
    const ts_catalogue *catalogue = content->catalogue;
    const ts_snapshot_units *units = &catalogue->units;
    double counts[TS_MOST_BODY_TYPES], zeros[TS_MOST_BODY_TYPES] = {0};
    int types = catalogue->type_count;
    for (int type = 0; type < types; type++)
        counts[type] = (double)catalogue->types[type].count;
    double hubble = units->hubble > 0 ? units->hubble : 1;
    bool has_time_unit = units->length > 0 && units->velocity > 0;
    double time_unit = has_time_unit ? units->length / hubble / units->velocity : 0;
    const struct {
        const char *name;
        double value;
        bool is_known;
    } reals[] = {
        {"Time", content->time, true},
        {"Time_GYR", content->time * time_unit / GIGAYEAR, has_time_unit}, /* pynbody's time */
        {"BoxSize", box, true},
        {"Redshift", 0, true},
        {"Omega0", 0, true},
        {"OmegaLambda", 0, true},
        {"HubbleParam", hubble, true},
        {"GravityConstantInternal", content->gravity, true},
        {TS_EXTERNALS_ATTRIBUTE, content->externals, content->externals > 0},
        {"UnitLength_in_cm", units->length, units->length > 0},
        {"UnitMass_in_g", units->mass, units->mass > 0},
        {"UnitVelocity_in_cm_per_s", units->velocity, units->velocity > 0},
    };
    hid_t group = H5Gcreate2(file, "Header", H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    bool written =
        group >= 0 && write_softening(group, content) &&
        ts_h5_write_attribute(group, "NumPart_ThisFile", H5T_STD_U64LE, counts, types) &&
        ts_h5_write_attribute(group, "NumPart_Total", H5T_STD_U64LE, counts, types) &&
        ts_h5_write_attribute(group, "NumPart_Total_HighWord", H5T_STD_U32LE, zeros, types) &&
        ts_h5_write_attribute(group, "MassTable", H5T_IEEE_F64LE, zeros, types) &&
        ts_h5_write_attribute(group, "NumFilesPerSnapshot", H5T_STD_I32LE, &(double){1}, 0) &&
        ts_h5_write_attribute(group, "PeriodicBoundariesOn", H5T_STD_I32LE, zeros, 0) &&
        ts_h5_write_attribute(group, "Flag_DoublePrecision", H5T_STD_I32LE, &(double){1}, 0);
    for (int r = 0; written && r < TS_LENGTH(reals); r++)
        if (reals[r].is_known)
            written =
                ts_h5_write_attribute(group, reals[r].name, H5T_IEEE_F64LE, &reals[r].value, 0);
    ts_h5_release(group);
    return written;
}

/* The datasets of a type. A batch has the values of each, one after the other. */
enum { IDS = -1, FIELDS = 6, BODY_BYTES = (TS_SNAPSHOT_COLUMNS + 1) * sizeof(double) };
static const struct {
    const char *name;
    int column, width;
} DATASETS[FIELDS] = {{"Coordinates", 1, 3},   {"Velocities", 4, 3},   {"Masses", 0, 1},
                      {"ParticleIDs", IDS, 1}, {"Acceleration", 7, 3}, {"Potential", 10, 1}};

static void pack(const ts_snapshot_content *content, ts_range bodies, char *to) {
    for (int f = 0; f < FIELDS; f++) {
        for (int64_t body = bodies.start; body < ts_range_end(bodies); body++) {
            const double *row = content->rows + (body - content->own.start) * content->stride;
            if (DATASETS[f].column == IDS)
                memcpy(to, &(uint64_t){ts_catalogue_id(content->catalogue, body)},
                       sizeof(uint64_t));
            else
                memcpy(to, row + DATASETS[f].column, DATASETS[f].width * sizeof *row);
            to += DATASETS[f].width * sizeof *row;
        }
    }
}

/* yt takes type 0 for gas, and fails on gas without smoothing lengths unless the file's name has
 * ".hdf5" in it. Bodies are points, and a dataset that is never written reads as zeros. */
static bool write_smoothing(hid_t group, int64_t count) {
    hid_t space = H5Screate_simple(1, &(hsize_t){count}, NULL);
    hid_t dataset = H5Dcreate2(group, "SmoothingLength", H5T_NATIVE_DOUBLE, space, H5P_DEFAULT,
                               H5P_DEFAULT, H5P_DEFAULT);
    ts_h5_release(dataset);
    ts_h5_release(space);
    return dataset >= 0;
}

static hid_t id_type(int size, bool is_signed) {
    switch (size) {
    case 1: return is_signed ? H5T_NATIVE_INT8 : H5T_NATIVE_UINT8;
    case 2: return is_signed ? H5T_NATIVE_INT16 : H5T_NATIVE_UINT16;
    case 4: return is_signed ? H5T_NATIVE_INT32 : H5T_NATIVE_UINT32;
    default: return is_signed ? H5T_NATIVE_INT64 : H5T_NATIVE_UINT64;
    }
}

static bool create_type(hid_t file, const ts_catalogue *catalogue, int number, hid_t *datasets) {
    const ts_body_type *type = &catalogue->types[number];
    char *name = ts_sprintf("PartType%d", number);
    hid_t group = H5Gcreate2(file, name, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    bool written = group >= 0;
    for (int f = 0; f < FIELDS; f++) {
        int width = DATASETS[f].width;
        hid_t space = H5Screate_simple(width > 1 ? 2 : 1, (hsize_t[]){type->count, width}, NULL);
        hid_t stored = DATASETS[f].column == IDS ? id_type(type->id_size, type->has_signed_ids)
                                                 : H5T_NATIVE_DOUBLE;
        datasets[f] = written ? H5Dcreate2(group, DATASETS[f].name, stored, space, H5P_DEFAULT,
                                           H5P_DEFAULT, H5P_DEFAULT)
                              : H5I_INVALID_HID;
        written = datasets[f] >= 0 &&
                  ts_snapshot_restore_attributes(catalogue, number, DATASETS[f].name, datasets[f]);
        ts_h5_release(space);
    }
    written = written && (number != GAS || write_smoothing(group, type->count));
    ts_h5_release(group);
    free(name);
    return written;
}

static bool write_batch(const hid_t *datasets, const ts_body_type *type, ts_range rows,
                        const char *batch) {
    bool written = true;
    for (int f = 0; written && f < FIELDS; f++) {
        int width = DATASETS[f].width;
        hid_t in_memory = DATASETS[f].column == IDS
                              ? id_type(sizeof(uint64_t), type->has_signed_ids)
                              : H5T_NATIVE_DOUBLE;
        written = ts_h5_write_box(datasets[f], in_memory,
                                  &(ts_box){width > 1 ? 2 : 1, {rows, {0, width}}}, batch);
        batch += rows.count * width * sizeof(double);
    }
    return written;
}

typedef struct {
    const ts_snapshot_content *content;
    const ts_range *blocks; /* of the ranks */
    char *batch;
    hid_t file;
    bool is_writing; /* on rank 0, until a write fails; the messages go on after that */
} writer;

static void write_type(writer *self, int number, ts_range bodies) {
    const ts_catalogue *catalogue = self->content->catalogue;
    hid_t datasets[FIELDS];
    bool has_datasets = self->is_writing;
    self->is_writing = has_datasets && create_type(self->file, catalogue, number, datasets);
    for (int rank = 0, own = ts_comm_rank(); rank < ts_comm_size(); rank++) {
        ts_range part = ts_range_overlap(bodies, self->blocks[rank]);
        for (int64_t b = 0; (own == 0 || own == rank) && b * BATCH < part.count; b++) {
            ts_range rows = ts_range_piece(part, BATCH, b);
            int bytes = (int)rows.count * BODY_BYTES;
            if (own == rank)
                pack(self->content, rows, self->batch);
            if (rank != 0 && own == 0)
                ts_comm_exchange(NULL, 0, 0, self->batch, bytes, rank);
            else if (rank != 0)
                ts_comm_exchange(self->batch, bytes, 0, NULL, 0, 0);
            rows.start -= bodies.start;
            self->is_writing = self->is_writing &&
                               write_batch(datasets, &catalogue->types[number], rows, self->batch);
        }
    }
    for (int f = 0; has_datasets && f < FIELDS; f++)
        if (self->is_writing)
            self->is_writing = H5Dclose(datasets[f]) >= 0;
        else
            ts_h5_release(datasets[f]);
}

ts_status ts_snapshot_write(const ts_output_file *output, int64_t offset, bool through_mpi) {
    (void)offset, (void)through_mpi;
    const ts_snapshot_content *content = output->content;
    ts_range *blocks = ts_group_gather(ts_comm_world(), &content->own, sizeof *blocks);
    double box = box_size(content);
    writer self = {content, blocks, ts_calloc(ts_min(BATCH, output->shape.size[0]), BODY_BYTES),
                   .file = ts_comm_rank() == 0 ? ts_h5_create_file(output->path, 1) : -1};
    self.is_writing = self.file >= 0 && write_header(self.file, content, box);
    ts_range bodies = {0, 0};
    for (int type = 0; type < content->catalogue->type_count; type++) {
        bodies = (ts_range){ts_range_end(bodies), content->catalogue->types[type].count};
        if (bodies.count > 0)
            write_type(&self, type, bodies);
    }
    free(self.batch);
    free(blocks);
    return ts_comm_rank() == 0 ? ts_h5_close_output(self.file, output->name, self.is_writing)
                               : TS_OK;
}
