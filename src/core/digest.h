/* The digest of bytes in host memory; core/bits.h has its terms. */
#pragma once

#include "core/box.h"

/* `position` is that of the first byte in a longer sequence, and a multiple of 8. The digests of
 * the pieces of a sequence then add up to that of the whole. */
uint64_t ts_digest_bytes(const void *bytes, int64_t count, int64_t position);

/* Of a buffer that holds a box of an array. The digests of boxes that do not overlap add up to that
 * of their union. On all the rank's threads. */
uint64_t ts_digest_box(const ts_shape *shape, const ts_box *box, const void *elements,
                       ts_dtype dtype);
