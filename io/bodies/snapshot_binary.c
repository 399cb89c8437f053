/* Snapshots in GADGET's binary formats. A file is a row of Fortran records, each with its length in
 * the four bytes before and after it: the header, and then a block for each field, with the bodies
 * in the order of their types. Format 1 has the blocks in a fixed order. Format 2 puts a record
 * with a label before each. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "io/bodies/snapshot_library.h"
#include "io/files/file.h"
#include "io/files/raw.h"

enum { TYPES = TS_USUAL_BODY_TYPES, MARK_BYTES = 4, LABEL_BYTES = 8, HEADER_BYTES = 256 };

/* Offsets in the header. Writers disagree on what follows these, so the high words of the totals
 * are not read. */
enum {
    COUNTS = 0,
    MASSES = 24,
    TIME = 72,
    REDSHIFT = 80,
    TOTALS = 96,
    FILES = 124,
    BOX_SIZE = 128,
    OMEGA = 136,
    HUBBLE = 152
};

/* In the order of format 1. */
static const ts_body_field BLOCKS[] = {TS_POSITIONS, TS_VELOCITIES, TS_IDS, TS_MASSES};
static const char *const LABELS[] = {
    [TS_POSITIONS] = "POS", [TS_VELOCITIES] = "VEL", [TS_IDS] = "ID", [TS_MASSES] = "MASS"};

typedef struct {
    int64_t offset, bytes; /* of its content; the offset is 0 for a record that a file lacks */
} record;

typedef struct {
    const char *path;
    int descriptor;
    int64_t bytes, next; /* `next` is where the next record starts */
    bool is_swapped, has_labels;
    char header[HEADER_BYTES];
} binary_file;

static double number(const binary_file *file, const char *stored, ts_number_kind kind, int size) {
    _Alignas(double) char aligned[sizeof(double)];
    double value;
    memcpy(aligned, stored, size);
    ts_decode(&value, TS_F64, aligned, (ts_encoding){kind, size, file->is_swapped}, 1);
    return value;
}

static double header_count(const binary_file *file, int offset) {
    return number(file, file->header + offset, TS_UNSIGNED, 4);
}

static double header_real(const binary_file *file, int offset) {
    return number(file, file->header + offset, TS_FLOATING, 8);
}

static ts_status read_bytes(const binary_file *file, void *to, int64_t bytes, int64_t offset) {
    if (offset + bytes > file->bytes)
        return ts_fail(TS_BAD_INPUT,
                       "%s: a record of this binary GADGET snapshot runs past its %" PRId64
                       " bytes, so it is cut short or damaged; copy it again",
                       file->path, file->bytes);
    errno = ts_raw_move(file->descriptor, to, bytes, offset, false);
    return errno ? ts_file_unreadable(file->path) : TS_OK;
}

static ts_status next_record(binary_file *file, record *found) {
    char before[MARK_BYTES], after[MARK_BYTES];
    ts_status status = read_bytes(file, before, MARK_BYTES, file->next);
    if (status)
        return status;
    *found =
        (record){file->next + MARK_BYTES, (int64_t)number(file, before, TS_UNSIGNED, MARK_BYTES)};
    status = read_bytes(file, after, MARK_BYTES, found->offset + found->bytes);
    if (!status && memcmp(before, after, MARK_BYTES) != 0)
        return ts_fail(TS_BAD_INPUT,
                       "%s: the lengths before and after the record at byte %" PRId64
                       " differ; a binary GADGET snapshot has each in 4 bytes, so this one is "
                       "damaged, or a block is too long for them",
                       file->path, file->next);
    file->next = found->offset + found->bytes + MARK_BYTES;
    return status;
}

/* In format 2, it also reads the block's label, and drops its padding. */
static ts_status next_block(binary_file *file, record *found, char label[5]) {
    ts_status status = next_record(file, found);
    if (status || !file->has_labels)
        return status;
    if (found->bytes != LABEL_BYTES)
        return ts_fail(
            TS_BAD_INPUT,
            "%s: the block at byte %" PRId64
            " has no label, which GADGET's format 2 gives each; write the snapshot again",
            file->path, found->offset - MARK_BYTES);
    memset(label, 0, 5);
    status = read_bytes(file, label, 4, found->offset);
    label[strcspn(label, " ")] = 0;
    return status ? status : next_record(file, found);
}

/* Reads the header. Leaves the file open only if it succeeds. */
static ts_status open_file(const char *path, binary_file *file) {
    *file = (binary_file){.path = path, .descriptor = open(path, O_RDONLY | O_CLOEXEC)};
    if (file->descriptor < 0)
        return ts_file_unreadable(path);
    file->bytes = lseek(file->descriptor, 0, SEEK_END);
    uint32_t first = 0;
    ts_status status = read_bytes(file, &first, MARK_BYTES, 0);
    file->is_swapped = first > UINT16_MAX;
    first = file->is_swapped ? __builtin_bswap32(first) : first;
    file->has_labels = first == LABEL_BYTES;

    record header = {0};
    if (!status && (file->has_labels || first == HEADER_BYTES))
        status = next_block(file, &header, (char[5]){0});
    if (!status && header.bytes != HEADER_BYTES)
        status = ts_fail(TS_BAD_INPUT,
                         "%s does not start with the %d-byte header of a binary GADGET snapshot; "
                         "GADGET-4 writes that with GADGET2_HEADER, or else use HDF5",
                         path, HEADER_BYTES);
    if (!status)
        status = read_bytes(file, file->header, HEADER_BYTES, header.offset);
    if (status)
        close(file->descriptor);
    return status;
}

static ts_status read_header(const ts_input_file *input, ts_snapshot_header *header) {
    binary_file file;
    ts_status status = open_file(input->path, &file);
    if (status)
        return status;
    close(file.descriptor);
    double files = header_count(&file, FILES), time = header_real(&file, TIME);
    if (files >= TS_MOST_SNAPSHOT_FILES || !isfinite(time))
        return ts_fail(TS_BAD_INPUT, "%s: its header has the time %g and %.0f files; correct it",
                       input->path, time, files);
    /* Writers of initial conditions may leave the number of files and all the totals 0. */
    *header =
        (ts_snapshot_header){.time = time, .files = (int)fmax(files, 1), .count_length = TYPES};
    for (int type = 0; type < TYPES; type++) {
        header->count[type] = header_count(&file, COUNTS + 4 * type);
        header->mass[type] = header_real(&file, MASSES + 8 * type);
        header->total[type] = header_count(&file, TOTALS + 4 * type);
        if (header->total[type] > 0)
            header->total_length = TYPES;
    }
    return TS_OK;
}

/* In format 1 the fourth block has masses only if some are needed, and else belongs to the gas. */
static ts_status find_blocks(binary_file *file, bool needs_masses, record *blocks) {
    int wanted = TS_LENGTH(BLOCKS) - (!needs_masses && !file->has_labels);
    for (int found = 0; found < wanted && file->next < file->bytes;) {
        record block;
        char label[5];
        ts_status status = next_block(file, &block, label);
        if (status)
            return status;
        for (int b = 0; b < wanted; b++) {
            if (!blocks[BLOCKS[b]].offset &&
                (file->has_labels ? strcmp(label, LABELS[BLOCKS[b]]) == 0 : b == found)) {
                blocks[BLOCKS[b]] = block;
                found++;
                break;
            }
        }
    }
    return TS_OK;
}

/* The header does not say whether numbers have 4 bytes or 8, so the block's length must. */
static ts_status measure_block(const binary_file *file, ts_body_field field, record block,
                               int64_t bodies, ts_binary_field *found) {
    int64_t values = bodies * ts_body_field_width(field);
    if (!block.offset)
        return ts_fail(TS_BAD_INPUT,
                       "%s has no %s block for %" PRId64 " of its bodies%s; write it again",
                       file->path, LABELS[field], bodies,
                       field == TS_MASSES ? ", whose types have no mass in the header" : "");
    if (block.bytes != 4 * values && block.bytes != 8 * values)
        return ts_fail(TS_BAD_INPUT,
                       "%s: its %s block has %" PRId64 " bytes, but the header's counts call for "
                       "%" PRId64 " numbers of 4 or 8 bytes; correct the one that is wrong",
                       file->path, LABELS[field], block.bytes, values);
    *found = (ts_binary_field){block.offset,
                               {field == TS_IDS ? TS_UNSIGNED : TS_FLOATING,
                                (int)(block.bytes / values), file->is_swapped}};
    return TS_OK;
}

/* Sets where each field starts. Those that the file lacks keep the offset 0. `own_masses` counts
 * the bodies whose type has no mass in the header. */
static ts_status find_fields(binary_file *file, int64_t bodies, int64_t own_masses,
                             ts_binary_field *fields, bool *has_all_masses) {
    record blocks[TS_BODY_FIELDS] = {0};
    ts_status status = find_blocks(file, own_masses > 0, blocks);
    for (ts_body_field field = TS_POSITIONS; !status && field <= TS_IDS; field++)
        if (field != TS_IDS || blocks[field].offset)
            status = measure_block(file, field, blocks[field], bodies, &fields[field]);
    if (status)
        return status;

    /* GADGET lists the masses of the types that have none in the header, but some writers list all.
     * Where the length fits both, the masses are taken to be as precise as the velocities. */
    int64_t bytes = blocks[TS_MASSES].bytes;
    *has_all_masses = bytes == bodies * fields[TS_VELOCITIES].encoding.size ||
                      (bytes != 4 * own_masses && bytes != 8 * own_masses &&
                       (bytes == 4 * bodies || bytes == 8 * bodies));
    if (own_masses == 0 && bytes == 0)
        return TS_OK;
    return measure_block(file, TS_MASSES, blocks[TS_MASSES], *has_all_masses ? bodies : own_masses,
                         &fields[TS_MASSES]);
}

static ts_status find_segments(ts_snapshot_index *index, int part,
                               const ts_snapshot_header *header) {
    int64_t bodies = 0, own_masses = 0;
    for (int type = 0; type < TYPES; type++) {
        bodies += (int64_t)header->count[type];
        own_masses += header->mass[type] == 0 ? (int64_t)header->count[type] : 0;
    }
    if (bodies == 0)
        return TS_OK;
    binary_file file;
    ts_status status = open_file(index->catalogue->paths[part], &file);
    if (status)
        return status;
    ts_binary_field next[TS_BODY_FIELDS] = {0};
    bool has_all_masses = false;
    status = find_fields(&file, bodies, own_masses, next, &has_all_masses);
    close(file.descriptor);

    for (int type = 0; !status && type < TYPES; type++) {
        int64_t count = (int64_t)header->count[type];
        ts_segment segment = {
            .part = part, .type = type, .bodies.count = count, .mass = header->mass[type]};
        for (ts_body_field field = 0; field <= TS_IDS; field++) {
            if (!next[field].offset || (field == TS_MASSES && segment.mass != 0 && !has_all_masses))
                continue;
            segment.datasets[field] = LABELS[field];
            segment.binary[field] = next[field];
            next[field].offset += count * ts_body_field_width(field) * next[field].encoding.size;
        }
        if (count > 0)
            status = ts_snapshot_add_segment(index, &segment);
    }
    return status;
}

static ts_status open_field(const ts_snapshot_index *index, const ts_segment *segment,
                            ts_body_field field, ts_reader **reader) {
    const char *path = index->catalogue->paths[segment->part];
    const ts_binary_field *stored = &segment->binary[field];
    ts_raw_array array = {path,
                          open(path, O_RDONLY | O_CLOEXEC),
                          stored->offset,
                          stored->encoding.size,
                          {2, {segment->bodies.count, ts_body_field_width(field)}}};
    if (array.descriptor < 0)
        return ts_file_unreadable(path);
    *reader = ts_raw_reader(&array, stored->encoding);
    return TS_OK;
}

/* These files state no units, G or softening. */
static ts_status read_settings(const ts_snapshot_index *index, const ts_input_file *input) {
    ts_catalogue *catalogue = index->catalogue;
    binary_file file;
    ts_status status = open_file(input->path, &file);
    if (status)
        return status;
    close(file.descriptor);
    double hubble = header_real(&file, HUBBLE);
    catalogue->units.hubble = isfinite(hubble) && hubble > 0 ? hubble : 0;
    catalogue->gravity = NAN;
    catalogue->is_periodic = header_real(&file, BOX_SIZE) > 0;
    catalogue->is_comoving = ts_snapshot_seems_comoving(
        catalogue->time, header_real(&file, REDSHIFT), header_real(&file, OMEGA));
    return TS_OK;
}

const ts_snapshot_container ts_binary_snapshots = {read_header, find_segments, open_field,
                                                   read_settings};
