/* In the vlen-utf8 codec, a chunk is the count of its strings and then each one's length and bytes.
 * The numbers have 4 bytes, and are little-endian. */
#include "io/zarr/labels.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

#include "core/view.h"
#include "io/cf/variable.h"
#include "io/zarr/chunks.h"
#include "io/zarr/strided.h"

enum { LARGEST_CHUNK = 32 << 20, WORD = sizeof(uint32_t) };

static uint32_t word_at(const char *bytes) {
    uint32_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

static json_t *from_utf32(const char *stored, ts_encoding encoding) {
    char *text = ts_calloc(encoding.size, 1), *end = text;
    for (int at = 0; at + WORD <= encoding.size; at += WORD) {
        uint32_t code = word_at(stored + at);
        code = encoding.swapped ? __builtin_bswap32(code) : code;
        int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
        *end++ = (char)(more ? 0xff80 >> more | code >> 6 * more : code);
        while (more-- > 0)
            *end++ = (char)(0x80 | (code >> 6 * more & 0x3f));
    }
    json_t *string = ts_cf_string(text, end - text);
    free(text);
    return string;
}

/* Fewer than `count` if the chunk is damaged. */
static json_t *split(ts_zarr_buffer chunk, ts_zarr_type type, int64_t count) {
    if (type.kind == TS_ZARR_BYTE_TEXT)
        return ts_cf_labels(chunk.data, count, type.encoding.size);
    json_t *strings = json_array();
    for (int64_t i = 0; type.kind == TS_ZARR_WIDE_TEXT && i < count; i++)
        json_array_append_new(strings,
                              from_utf32(chunk.data + i * type.encoding.size, type.encoding));
    for (int64_t at = WORD; type.kind == TS_ZARR_STRING && at + WORD <= chunk.bytes;) {
        int64_t length = le32toh(word_at(chunk.data + at));
        at += WORD + length;
        if (at <= chunk.bytes)
            json_array_append_new(strings, ts_cf_string(chunk.data + at - length, length));
    }
    return strings;
}

/* Puts the strings of the cursor's chunk in their places. */
static bool read_chunk(ts_zarr_cursor *cursor, const ts_box *chunk, ts_zarr_buffer room,
                       json_t *labels) {
    const ts_zarr_layout *layout = &cursor->array->layout;
    if (ts_zarr_fetch(cursor, &room))
        return false;
    json_t *strings = split(room, layout->type, ts_box_elements(chunk));
    bool is_whole = (int64_t)json_array_size(strings) == ts_box_elements(chunk);
    ts_box whole = ts_box_whole(&layout->shape), part = ts_box_intersect(chunk, &whole);
    ts_runs runs = ts_box_runs(&part, &whole);
    ts_view stored = {.box = part};
    memcpy(stored.strides, ts_strided_dense(NULL, 1, chunk, &layout->order).strides,
           sizeof stored.strides);
    for (int64_t i = 0; is_whole && i < ts_box_elements(&part); i++)
        json_array_set(labels, ts_runs_element(&runs, i),
                       json_array_get(strings, ts_view_offset(&stored, i)));
    json_decref(strings);
    return is_whole;
}

static bool read_chunks(const ts_zarr_array *array, json_t *labels) {
    const ts_zarr_layout *layout = &array->layout;
    int64_t bytes = ts_zarr_chunk_bytes(layout);
    ts_zarr_cursor cursor = {.array = array};
    ts_zarr_buffer room = {0};
    bool is_read =
        bytes <= LARGEST_CHUNK &&
        !ts_zarr_reserve(&room, layout->type.kind == TS_ZARR_STRING ? LARGEST_CHUNK : bytes);
    for (int64_t c = 0; is_read && c < ts_zarr_cell_count(&layout->shape, &layout->chunk); c++) {
        ts_box chunk = ts_zarr_cell_box(&layout->shape, &layout->chunk, c);
        is_read = !ts_zarr_seek(&cursor, &chunk) &&
                  (cursor.is_absent || read_chunk(&cursor, &chunk, room, labels));
    }
    free(room.data);
    ts_zarr_cursor_free(&cursor);
    return is_read;
}

json_t *ts_zarr_labels_read(const ts_zarr_node *node) {
    ts_zarr_array array;
    json_t *labels = NULL;
    if (!ts_zarr_array_open(node, &array)) {
        /* Bytes have theirs in base 64, and it is taken as empty. */
        bool has_fill = array.layout.type.kind != TS_ZARR_BYTE_TEXT;
        json_t *fill = json_string(has_fill ? ts_zarr_text(node->document, "fill_value") : "");
        labels = json_array();
        for (int64_t i = 0; i < ts_shape_elements(&array.layout.shape); i++)
            json_array_append(labels, fill);
        json_decref(fill);
    }
    if (labels && !read_chunks(&array, labels)) {
        json_decref(labels);
        labels = NULL;
    }
    ts_zarr_array_close(&array);
    return labels;
}

static char *put_word(char *to, size_t number) {
    uint32_t word = htole32(number);
    return mempcpy(to, &word, sizeof word);
}

char *ts_zarr_labels_encode(const json_t *labels, int64_t *bytes) {
    size_t count = json_array_size(labels);
    *bytes = WORD;
    for (size_t i = 0; i < count; i++)
        *bytes += WORD + (int64_t)json_string_length(json_array_get(labels, i));
    char *chunk = ts_calloc(*bytes, 1), *end = put_word(chunk, count);
    for (size_t i = 0; i < count; i++) {
        const json_t *label = json_array_get(labels, i);
        size_t length = json_string_length(label);
        end = mempcpy(put_word(end, length), json_string_value(label), length);
    }
    return chunk;
}
