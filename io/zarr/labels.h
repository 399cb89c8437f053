/* Arrays of text, such as the names of stations. */
#pragma once

#include "io/zarr/node.h"

/* All its strings in row-major order, or NULL if they cannot be read. */
json_t *ts_zarr_labels_read(const ts_zarr_node *node);

/* As one chunk of the vlen-utf8 codec. The caller frees it. */
char *ts_zarr_labels_encode(const json_t *labels, int64_t *bytes);
