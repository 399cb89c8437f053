#include "io/zarr/layout.h"

#include <endian.h>
#include <string.h>

#include "core/parse.h"

enum { MOST_CHUNKS_IN_SHARD = 1 << 24 };
static const int64_t LARGEST_CHUNK = (int64_t)3 << 30;

static ts_status wrong(const char *field) {
    return ts_fail(TS_BAD_INPUT, "its metadata is damaged: '%s' is missing or wrong", field);
}

static ts_status parse_sizes(const json_t *object, const char *key, ts_shape *shape) {
    const json_t *list = json_object_get(object, key);
    if (json_array_size(list) > TS_MAX_AXES)
        return ts_fail(TS_BAD_INPUT, "an array has at most %d axes; reshape it", TS_MAX_AXES);
    *shape = (ts_shape){.axes = (int)json_array_size(list)};
    bool is_sound = json_is_array(list);
    for (int axis = 0; axis < shape->axes; axis++) {
        is_sound &= json_is_integer(json_array_get(list, axis));
        shape->size[axis] = json_integer_value(json_array_get(list, axis));
    }
    return is_sound ? ts_shape_validate(shape, key) : wrong(key);
}

/* Of a chunk or a shard. zarr-python gives those of an empty array a size of 0. */
static ts_status parse_cell(const json_t *object, const char *key, const ts_shape *array,
                            ts_shape *cell) {
    ts_status status = parse_sizes(object, key, cell);
    if (status)
        return status;
    if (cell->axes != array->axes || (ts_shape_elements(cell) == 0 && ts_shape_elements(array) > 0))
        return wrong(key);
    for (int axis = 0; axis < cell->axes; axis++)
        cell->size[axis] = ts_max(cell->size[axis], 1);
    return TS_OK;
}

static ts_status parse_separator(const json_t *object, const char *key, ts_zarr_layout *layout) {
    const char *separator = ts_zarr_text(object, key);
    if (*separator && ts_choice_position(separator, ".|/") < 0)
        return wrong(key);
    layout->separator = *(*separator ? separator : layout->key_has_prefix ? "/" : ".");
    return TS_OK;
}

/* A codec that takes bytes, or one that needs no decoding. */
static ts_status add_codec(const char *name, const json_t *settings, const ts_zarr_type *type,
                           ts_zarr_codecs *codecs) {
    const char *plain = name + (ts_text_starts(name, "numcodecs.") ? strlen("numcodecs.") : 0);
    if (strcmp(plain, "bitround") == 0 ||
        (type->kind == TS_ZARR_STRING && strcmp(plain, "vlen-utf8") == 0))
        return TS_OK;
    int kind = ts_choice_position(plain, TS_ZARR_CODEC_NAMES);
    bool is_at_start = strcmp(ts_zarr_text(settings, "location"), "start") == 0;
    if (kind < 0 || is_at_start)
        return ts_fail(TS_BAD_INPUT,
                       "its codec or filter '%.60s'%s is not read; write it again with blosc, zstd "
                       "or gzip alone",
                       name, is_at_start ? " with the checksum first" : "");
    const json_t *width = json_object_get(settings, "elementsize");
    if (codecs->count == TS_LENGTH(codecs->list))
        return ts_fail(TS_BAD_INPUT, "it has more than %d codecs", TS_LENGTH(codecs->list));
    codecs->list[codecs->count++] =
        (ts_zarr_codec){kind, width ? ts_max(json_integer_value(width), 1) : 4};
    return TS_OK;
}

static ts_status parse_version_2(const json_t *document, ts_zarr_layout *layout) {
    ts_status status = parse_cell(document, "chunks", &layout->shape, &layout->chunk);
    layout->file = layout->chunk;
    int order = ts_choice_position(ts_zarr_text(document, "order"), "C|F");
    for (int axis = 0; order == 1 && axis < layout->shape.axes; axis++)
        layout->order.axis[axis] = layout->shape.axes - 1 - axis;
    if (!status)
        status =
            order < 0 ? wrong("order") : parse_separator(document, "dimension_separator", layout);
    const json_t *filters = json_object_get(document, "filters");
    if (!status && filters && !json_is_null(filters) && !json_is_array(filters))
        return wrong("filters");
    for (size_t f = 0; !status && f <= json_array_size(filters); f++) {
        const json_t *codec = f < json_array_size(filters)
                                  ? json_array_get(filters, f)
                                  : json_object_get(document, "compressor");
        if (codec && !json_is_null(codec))
            status = add_codec(ts_zarr_text(codec, "id"), codec, &layout->type, &layout->codecs);
    }
    return status;
}

/* In version 3, a codec or a grid is a name, or an object with a name and a configuration. */
static const char *name_of(const json_t *part) {
    return json_is_string(part) ? json_string_value(part) : ts_zarr_text(part, "name");
}

static const json_t *settings_of(const json_t *part) {
    return json_object_get(part, "configuration");
}

static ts_status transpose(const json_t *settings, int axes, ts_zarr_order *order) {
    const json_t *list = json_object_get(settings, "order");
    ts_zarr_order before = *order;
    bool is_taken[TS_MAX_AXES] = {0};
    for (int position = 0; position < axes; position++) {
        const json_t *entry = json_array_get(list, position);
        json_int_t from = json_is_integer(entry) ? json_integer_value(entry) : -1;
        if (from < 0 || from >= axes || is_taken[from] || json_array_size(list) != (size_t)axes)
            return wrong("transpose");
        is_taken[from] = true;
        order->axis[position] = before.axis[from];
    }
    return TS_OK;
}

static ts_status parse_byte_order(const json_t *settings, ts_encoding *encoding) {
    const char *name = ts_zarr_text(settings, "endian");
    int order = *name ? ts_choice_position(name, "little|big") : 0;
    encoding->swapped = encoding->size > 1 && order != (BYTE_ORDER == BIG_ENDIAN);
    return order < 0 ? wrong("endian") : TS_OK;
}

static ts_status parse_index(const json_t *settings, ts_zarr_layout *layout) {
    const char *location = ts_zarr_text(settings, "index_location");
    if (*location && ts_choice_position(location, "start|end") < 0)
        return wrong("index_location");
    layout->index.is_first = *location == 's';
    layout->index.order = layout->order;
    const json_t *list = json_object_get(settings, "index_codecs");
    ts_encoding entry = {.size = 8};
    ts_status status = json_array_size(list) ? TS_OK : wrong("index_codecs");
    for (size_t c = 0; !status && c < json_array_size(list); c++) {
        const json_t *codec = json_array_get(list, c);
        if (strcmp(name_of(codec), c ? "crc32c" : "bytes") != 0)
            return ts_fail(TS_BAD_INPUT, "its codec '%.60s' is not read in the index of a shard",
                           name_of(codec));
        status = c ? add_codec("crc32c", NULL, &layout->type, &layout->index.codecs)
                   : parse_byte_order(settings_of(codec), &entry);
    }
    layout->index.is_swapped = entry.swapped;
    return status;
}

/* The codec sees the axes as the transpositions before it have left them. */
static ts_status parse_shard(const json_t *settings, ts_zarr_layout *layout) {
    ts_shape seen;
    ts_status status = parse_cell(settings, "chunk_shape", &layout->shape, &seen);
    for (int position = 0; !status && position < seen.axes; position++) {
        int axis = layout->order.axis[position];
        layout->chunk.size[axis] = seen.size[position];
        if (layout->file.size[axis] % seen.size[position])
            return ts_fail(TS_BAD_INPUT, "its chunks do not divide its shards");
    }
    layout->is_sharded = true;
    if (!status && ts_zarr_chunks_per_file(layout) > MOST_CHUNKS_IN_SHARD)
        return ts_fail(TS_BAD_INPUT, "its shards have more than 2^24 chunks");
    return status ? status : parse_index(settings, layout);
}

static ts_status parse_codecs(const json_t *list, ts_zarr_layout *layout) {
    bool has_bytes = false;
    ts_status status = TS_OK;
    for (size_t c = 0; !status && c < json_array_size(list); c++) {
        const char *name = name_of(json_array_get(list, c));
        const json_t *settings = settings_of(json_array_get(list, c));
        enum { TRANSPOSE, BYTES, SHARDING };
        int kind = ts_choice_position(name, "transpose|bytes|sharding_indexed");
        if (kind >= 0 && (has_bytes || layout->codecs.count > 0))
            return wrong("codecs");
        if (kind == SHARDING && layout->is_sharded)
            return ts_fail(TS_BAD_INPUT, "'%s' within a shard is not read", name);
        if (kind == SHARDING && c + 1 < json_array_size(list))
            return ts_fail(TS_BAD_INPUT, "its codec '%.60s' of whole shards is not read",
                           name_of(json_array_get(list, c + 1)));
        if (kind == SHARDING) {
            status = parse_shard(settings, layout);
            return status ? status : parse_codecs(json_object_get(settings, "codecs"), layout);
        }
        has_bytes |= kind == BYTES || strcmp(name, "vlen-utf8") == 0;
        status = kind == TRANSPOSE ? transpose(settings, layout->shape.axes, &layout->order)
                 : kind == BYTES   ? parse_byte_order(settings, &layout->type.encoding)
                                   : add_codec(name, settings, &layout->type, &layout->codecs);
    }
    return status || has_bytes ? status : wrong("codecs");
}

/* An extension may change what the chunks mean, unless it says that it does not. */
static ts_status refuse_extensions(json_t *document) {
    const char *key;
    json_t *value = json_array_get(json_object_get(document, "storage_transformers"), 0);
    if (value)
        return ts_fail(TS_BAD_INPUT, "its storage transformer '%.60s' is not read", name_of(value));
    json_object_foreach(document, key, value) {
        if (ts_choice_position(key, "zarr_format|node_type|shape|data_type|chunk_grid|"
                                    "chunk_key_encoding|fill_value|codecs|attributes|"
                                    "storage_transformers|dimension_names") < 0 &&
            !json_is_false(json_object_get(value, "must_understand")))
            return ts_fail(TS_BAD_INPUT, "its extension '%.60s' is not read", key);
    }
    return TS_OK;
}

static ts_status parse_version_3(json_t *document, ts_zarr_layout *layout) {
    const json_t *grid = json_object_get(document, "chunk_grid");
    const json_t *keys = json_object_get(document, "chunk_key_encoding");
    if (strcmp(name_of(grid), "regular") != 0)
        return ts_fail(TS_BAD_INPUT, "its chunk_grid '%.60s' is not read", name_of(grid));
    if (ts_choice_position(name_of(keys), "default|v2") < 0)
        return ts_fail(TS_BAD_INPUT, "its chunk_key_encoding '%.60s' is not read", name_of(keys));
    layout->key_has_prefix = strcmp(name_of(keys), "default") == 0;
    if (refuse_extensions(document) || parse_separator(settings_of(keys), "separator", layout) ||
        parse_cell(settings_of(grid), "chunk_shape", &layout->shape, &layout->file))
        return TS_BAD_INPUT;
    layout->chunk = layout->file;
    return parse_codecs(json_object_get(document, "codecs"), layout);
}

static ts_status parse(const ts_zarr_node *array, ts_zarr_layout *layout) {
    json_t *document = array->document;
    bool is_old = array->version == 2;
    ts_shape shape;
    if (parse_sizes(document, "shape", &shape))
        return TS_BAD_INPUT;
    layout->shape = shape;
    if (ts_zarr_type_parse(json_object_get(document, is_old ? "dtype" : "data_type"),
                           array->version, &layout->type) ||
        (is_old ? parse_version_2(document, layout) : parse_version_3(document, layout)))
        return TS_BAD_INPUT;
    if (ts_shape_elements(&layout->chunk) > LARGEST_CHUNK / layout->type.encoding.size)
        return ts_fail(TS_BAD_INPUT, "its chunks of %s exceed %s; write it with smaller ones",
                       ts_text_shape(&layout->chunk).text, ts_text_bytes(LARGEST_CHUNK).text);
    if (layout->type.kind != TS_ZARR_NUMBER)
        return TS_OK;
    return ts_zarr_fill_parse(json_object_get(document, "fill_value"), layout->type.encoding,
                              layout->fill);
}

ts_status ts_zarr_layout_parse(const ts_zarr_node *array, ts_zarr_layout *layout) {
    *layout = (ts_zarr_layout){0};
    for (int axis = 0; axis < TS_MAX_AXES; axis++)
        layout->order.axis[axis] = axis;
    if (parse(array, layout))
        return ts_fail(TS_BAD_INPUT, "%s: %s", array->folder, ts_last_error());
    return TS_OK;
}
