#include "io/zarr/metadata.h"

#include <endian.h>

#include "io/zarr/elements.h"

/* A chunk is decoded within a core's cache. There are enough shards for the ranks to share, and
 * few enough for a parallel file system. */
enum {
    LARGEST_CHUNK = 1 << 20,
    WANTED_SHARDS = 128,
    SMALL_SHARD = 32 << 20,
    LARGE_SHARD = 1 << 30,
};

static ts_shape at_least_one(ts_shape shape) {
    for (int axis = 0; axis < shape.axes; axis++)
        shape.size[axis] = ts_max(shape.size[axis], 1);
    return shape;
}

/* Halving leaves little padding at the array's edges, and chunks that suit a cut along any axis. */
static ts_shape choose_chunk(const ts_shape *shape, int64_t size, int single_axes) {
    ts_shape chunk = at_least_one(*shape);
    while (ts_shape_elements(&chunk) * size > LARGEST_CHUNK) {
        int cut = 0;
        for (int axis = 1; axis < chunk.axes; axis++)
            if (chunk.size[axis] > chunk.size[cut] && !(cut < single_axes && chunk.size[cut] > 1))
                cut = axis;
        chunk.size[cut] = ts_ceil_div(chunk.size[cut], 2);
    }
    return chunk;
}

/* It grows along the last axes first, where the raw elements lie together. */
static ts_shape choose_shard(const ts_shape *shape, const ts_shape *chunk, int64_t size) {
    int64_t bytes = ts_shape_elements(shape) * size / WANTED_SHARDS;
    int64_t room =
        ts_min(ts_max(bytes, SMALL_SHARD), LARGE_SHARD) / (ts_shape_elements(chunk) * size);
    ts_shape shard = *chunk;
    for (int axis = shape->axes - 1; axis >= 0; axis--) {
        int64_t chunks = ts_ceil_div(shape->size[axis], chunk->size[axis]);
        int64_t taken = ts_ceil_div(chunks, ts_ceil_div(chunks, room));
        shard.size[axis] *= taken;
        room /= taken;
    }
    return shard;
}

static json_t *codec(const char *name, json_t *settings) {
    return json_pack("{s:s, s:o*}", "name", name, "configuration", settings);
}

static json_t *host_bytes(void) {
    return codec("bytes",
                 json_pack("{s:s}", "endian", BYTE_ORDER == BIG_ENDIAN ? "big" : "little"));
}

/* Takes over the fill value and the codecs. */
static json_t *array_metadata(const ts_shape *shape, const char *type, const ts_shape *file,
                              json_t *fill, json_t *codecs) {
    return json_pack("{s:i, s:s, s:o, s:s, s:o, s:o, s:o, s:o}", "zarr_format", 3, "node_type",
                     "array", "shape", ts_json_shape(shape), "data_type", type, "chunk_grid",
                     codec("regular", json_pack("{s:o}", "chunk_shape", ts_json_shape(file))),
                     "chunk_key_encoding", codec("default", json_pack("{s:s}", "separator", ".")),
                     "fill_value", fill, "codecs", codecs);
}

json_t *ts_zarr_numbers_metadata(const ts_shape *shape, ts_dtype dtype, int single_axes) {
    int64_t size = ts_dtype_size(dtype);
    ts_shape chunk = choose_chunk(shape, size, single_axes), file = chunk;
    json_t *blosc =
        json_pack("{s:s, s:i, s:s, s:i, s:i}", "cname", TS_ZARR_COMPRESSOR, "clevel", TS_ZARR_LEVEL,
                  "shuffle", "shuffle", "typesize", (int)size, "blocksize", 0);
    json_t *codecs = json_pack("[ooo]", host_bytes(), codec("blosc", blosc), codec("crc32c", NULL));
    if (shape->axes > 0 && ts_shape_elements(shape) > 0) {
        file = choose_shard(shape, &chunk, size);
        json_t *settings = json_pack("{s:o, s:o, s:[oo], s:s}", "chunk_shape",
                                     ts_json_shape(&chunk), "codecs", codecs, "index_codecs",
                                     host_bytes(), codec("crc32c", NULL), "index_location", "end");
        codecs = json_pack("[o]", codec("sharding_indexed", settings));
    }
    json_t *fill = ts_dtype_is_complex(dtype) ? json_pack("[ss]", "NaN", "NaN")
                   : ts_dtype_is_float(dtype) ? json_string("NaN")
                                              : json_integer(0);
    return array_metadata(shape, ts_zarr_type_name(dtype).text, &file, fill, codecs);
}

json_t *ts_zarr_labels_metadata(const ts_shape *shape) {
    ts_shape file = at_least_one(*shape);
    return array_metadata(shape, "string", &file, json_string(""),
                          json_pack("[o]", codec("vlen-utf8", json_object())));
}
