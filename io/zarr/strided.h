/* Copies boxes between buffers whose axes lie in any order. Any thread. */
#pragma once

#include "io/zarr/layout.h"

/* Unlike a ts_view, it has elements of any size. With no strides it repeats one element. */
typedef struct {
    char *data;
    ts_box box;
    int64_t strides[TS_MAX_AXES]; /* in bytes */
} ts_strided;

/* Of a buffer that has the box's elements alone; in row-major order if `order` is NULL. */
ts_strided ts_strided_dense(const void *data, int64_t size, const ts_box *box,
                            const ts_zarr_order *order);

/* Where a box's first element lies. */
char *ts_strided_at(const ts_strided *buffer, const ts_box *part);

void ts_strided_copy(const ts_strided *to, const ts_strided *from, const ts_box *part,
                     int64_t size);
