/* The types of a Zarr array's elements, and single elements as JSON. */
#pragma once

#include "core/json.h"
#include "core/text.h"
#include "io/encoding.h"

typedef struct {
    /* Text has a fixed width in bytes or in UTF-32, or else each string has its own length. */
    enum { TS_ZARR_NUMBER, TS_ZARR_BYTE_TEXT, TS_ZARR_WIDE_TEXT, TS_ZARR_STRING } kind;
    ts_encoding encoding; /* of text, only the size and the byte order */
} ts_zarr_type;

/* From the dtype of version 2, or the data_type of version 3, which has no byte order. */
ts_status ts_zarr_type_parse(const json_t *name, int version, ts_zarr_type *type);

/* As version 3 has it. */
ts_text ts_zarr_type_name(ts_dtype dtype);

/* Gives a fill_value as a chunk would store it. Null is 0. */
ts_status ts_zarr_fill_parse(const json_t *value, ts_encoding encoding, char stored[16]);
