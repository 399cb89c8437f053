#include "io/zarr/chunks.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/files/file.h"
#include "io/files/path.h"
#include "io/files/raw.h"
#include "io/zarr/crc32c.h"

ts_status ts_zarr_array_open(const ts_zarr_node *node, ts_zarr_array *array) {
    *array = (ts_zarr_array){.name = ts_sprintf("%s", node->folder),
                             .folder = open(node->folder, O_PATH | O_DIRECTORY | O_CLOEXEC)};
    char *full = array->folder < 0 ? NULL : realpath(node->folder, NULL);
    if (!full)
        return ts_file_unreadable(node->folder);
    array->metadata = ts_sprintf("%s/%s", full, node->version == 2 ? ".zarray" : "zarr.json");
    free(full);
    return ts_zarr_layout_parse(node, &array->layout);
}

void ts_zarr_array_close(ts_zarr_array *array) {
    if (array->folder >= 0)
        close(array->folder);
    free(array->name);
    free(array->metadata);
}

ts_status ts_zarr_array_require_present(const ts_zarr_array *array) {
    struct stat held, named;
    bool is_present = fstatat(array->folder, ts_path_name(array->metadata), &held, 0) == 0 &&
                      stat(array->metadata, &named) == 0 && held.st_ino == named.st_ino;
    return is_present ? TS_OK : ts_file_changed(array->name);
}

/* Puts the file's name before the last error. */
static ts_status damaged(const ts_zarr_cursor *cursor, const char *part, ts_status status) {
    if (status != TS_BAD_INPUT)
        return status;
    return ts_fail(status, "%s/%s: %s is damaged: %s; copy or write it again", cursor->array->name,
                   cursor->key.text, part, ts_last_error());
}

static ts_status damaged_chunk(const ts_zarr_cursor *cursor, ts_status status) {
    return damaged(cursor, cursor->array->layout.is_sharded ? "a chunk of the shard" : "the chunk",
                   status);
}

static ts_status unreadable(const ts_zarr_cursor *cursor, const char *cause) {
    return ts_fail(TS_BAD_INPUT, "cannot read %s/%s: %s", cursor->array->name, cursor->key.text,
                   cause);
}

static ts_status read_bytes(const ts_zarr_cursor *cursor, ts_range bytes, void *to) {
    int error = ts_raw_move(cursor->descriptor, to, bytes.count, bytes.start, false);
    return error == ENODATA ? ts_file_changed(cursor->array->name)
           : error          ? unreadable(cursor, strerror(error))
                            : TS_OK;
}

static ts_status read_stored(ts_zarr_cursor *cursor, ts_range bytes) {
    ts_zarr_buffer *stored = &cursor->decoder.stored;
    ts_status status = ts_zarr_reserve(stored, bytes.count);
    return status ? status : read_bytes(cursor, bytes, stored->data);
}

static int64_t index_bytes(const ts_zarr_layout *layout) {
    return ts_zarr_chunks_per_file(layout) * 2 * (int64_t)sizeof(uint64_t) +
           (int64_t)layout->index.codecs.count * TS_CRC32C_BYTES;
}

static ts_status load_index(ts_zarr_cursor *cursor) {
    const ts_zarr_layout *layout = &cursor->array->layout;
    int64_t bytes = index_bytes(layout);
    if (cursor->file_bytes < bytes)
        return damaged(cursor, "the shard", ts_fail(TS_BAD_INPUT, "it is shorter than its index"));
    ts_status status = ts_zarr_reserve(&cursor->index, bytes);
    if (!status)
        status = read_stored(
            cursor, (ts_range){layout->index.is_first ? 0 : cursor->file_bytes - bytes, bytes});
    if (status)
        return status;
    return damaged(cursor, "the shard's index",
                   ts_zarr_decode(&cursor->decoder, &layout->index.codecs, &bytes, cursor->index));
}

/* A link to a file or folder that is not there, as git-annex leaves, is not an absent chunk. */
static bool has_broken_link(int folder, ts_text key) {
    struct stat found;
    while (fstatat(folder, key.text, &found, AT_SYMLINK_NOFOLLOW) != 0) {
        char *slash = strrchr(key.text, '/');
        if (!slash)
            return false;
        *slash = '\0';
    }
    return S_ISLNK(found.st_mode) && fstatat(folder, key.text, &found, 0) != 0;
}

static ts_status open_file(ts_zarr_cursor *cursor) {
    const ts_zarr_array *array = cursor->array;
    cursor->descriptor = openat(array->folder, cursor->key.text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (cursor->descriptor < 0 && errno == ENOENT)
        return has_broken_link(array->folder, cursor->key)
                   ? unreadable(cursor, "a link there leads to no file")
                   : TS_OK;
    struct stat file;
    if (cursor->descriptor < 0 || fstat(cursor->descriptor, &file) != 0)
        return unreadable(cursor, strerror(errno));
    if (!S_ISREG(file.st_mode))
        return unreadable(cursor, "it is not a regular file");
    cursor->file_bytes = file.st_size;
    return array->layout.is_sharded ? load_index(cursor) : TS_OK;
}

static ts_status look_up(ts_zarr_cursor *cursor, const ts_box *chunk) {
    const ts_zarr_layout *layout = &cursor->array->layout;
    uint64_t entry[2];
    memcpy(entry, cursor->index.data + ts_zarr_index_entry(layout, chunk) * sizeof entry,
           sizeof entry);
    for (int e = 0; layout->index.is_swapped && e < 2; e++)
        entry[e] = __builtin_bswap64(entry[e]);
    cursor->is_absent = entry[0] == UINT64_MAX && entry[1] == UINT64_MAX;
    uint64_t first = layout->index.is_first ? index_bytes(layout) : 0;
    uint64_t end = cursor->file_bytes - index_bytes(layout) + first;
    if (!cursor->is_absent && (entry[0] < first || entry[0] > end || entry[1] > end - entry[0]))
        return damaged(cursor, "the shard",
                       ts_fail(TS_BAD_INPUT, "it is cut short, or its index is wrong"));
    cursor->bytes = (ts_range){(int64_t)entry[0], (int64_t)entry[1]};
    return TS_OK;
}

ts_status ts_zarr_seek(ts_zarr_cursor *cursor, const ts_box *chunk) {
    const ts_zarr_layout *layout = &cursor->array->layout;
    int64_t file = ts_zarr_cell_of(&layout->shape, &layout->file, chunk);
    if (!cursor->has_file || cursor->file != file) {
        ts_zarr_cursor_rest(cursor);
        cursor->has_file = true;
        cursor->file = file;
        cursor->key = ts_zarr_key(layout, chunk);
        ts_status status = open_file(cursor);
        if (status) {
            ts_zarr_cursor_rest(cursor);
            return status;
        }
    }
    cursor->is_absent = cursor->descriptor < 0;
    cursor->bytes = (ts_range){0, cursor->file_bytes};
    return layout->is_sharded && !cursor->is_absent ? look_up(cursor, chunk) : TS_OK;
}

static ts_status wrong_size(const ts_zarr_cursor *cursor, int64_t bytes, int64_t expected) {
    return damaged_chunk(cursor, ts_fail(TS_BAD_INPUT,
                                         "it holds %" PRId64 " bytes, and its shape takes %" PRId64,
                                         bytes, expected));
}

ts_status ts_zarr_fetch(ts_zarr_cursor *cursor, ts_zarr_buffer *to) {
    const ts_zarr_layout *layout = &cursor->array->layout;
    int64_t bytes = cursor->bytes.count, room = to->bytes;
    if (bytes > ts_zarr_encoded_bound(room))
        return wrong_size(cursor, bytes, room);
    if (layout->codecs.count == 0 && bytes == room)
        return read_bytes(cursor, cursor->bytes, to->data);
    ts_status status = read_stored(cursor, cursor->bytes);
    if (!status)
        status =
            damaged_chunk(cursor, ts_zarr_decode(&cursor->decoder, &layout->codecs, &bytes, *to));
    if (!status && bytes != room && layout->type.kind != TS_ZARR_STRING)
        return wrong_size(cursor, bytes, room);
    to->bytes = bytes;
    return status;
}

ts_status ts_zarr_fetch_part(ts_zarr_cursor *cursor, const ts_box *chunk, const ts_box *part,
                             void *to) {
    const ts_zarr_layout *layout = &cursor->array->layout;
    if (cursor->bytes.count != ts_zarr_chunk_bytes(layout))
        return wrong_size(cursor, cursor->bytes.count, ts_zarr_chunk_bytes(layout));
    ts_raw_array raw = {cursor->array->name,
                        cursor->descriptor,
                        cursor->bytes.start,
                        layout->type.encoding.size,
                        {.axes = chunk->axes}};
    ts_box stored = {.axes = chunk->axes};
    for (int position = 0; position < chunk->axes; position++) {
        int axis = layout->order.axis[position];
        raw.shape.size[position] = chunk->range[axis].count;
        stored.range[position] = part->range[axis];
        stored.range[position].start -= chunk->range[axis].start;
    }
    return ts_raw_read(&raw, &stored, to);
}

void ts_zarr_cursor_rest(ts_zarr_cursor *cursor) {
    if (cursor->has_file && cursor->descriptor >= 0)
        close(cursor->descriptor);
    cursor->has_file = false;
}

void ts_zarr_cursor_free(ts_zarr_cursor *cursor) {
    ts_zarr_cursor_rest(cursor);
    ts_zarr_decoder_free(&cursor->decoder);
    free(cursor->index.data);
}
