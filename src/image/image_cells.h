/* The work of image/kernels.h on one cell, for the host and the GPU. */
#pragma once

#include "core/bits.h"
#include "core/narrow.h"
#include "image/kernels.h"

TS_SHARED void ts_element_copy(void *to, int64_t to_index, const void *from, int64_t from_index,
                               int64_t size) {
    switch (size) {
    case 1: ((uint8_t *)to)[to_index] = ((const uint8_t *)from)[from_index]; break;
    case 2: ((uint16_t *)to)[to_index] = ((const uint16_t *)from)[from_index]; break;
    case 4: ((uint32_t *)to)[to_index] = ((const uint32_t *)from)[from_index]; break;
    default: ((uint64_t *)to)[to_index] = ((const uint64_t *)from)[from_index]; break;
    }
}

/* Maps an index to the one within [0, size) that the border rule takes its value from; -1 if the
 * value is zero. */
TS_SHARED int64_t ts_border_index(ts_border border, int64_t index, int64_t size) {
    if (index >= 0 && index < size)
        return index;
    if (border == TS_BORDER_CONSTANT)
        return -1;
    if (border == TS_BORDER_NEAREST || size == 1)
        return index < 0 ? 0 : size - 1;
    int64_t repeats_edge = border == TS_BORDER_REFLECT, period = 2 * (size - 1 + repeats_edge);
    int64_t phase = (index % period + period) % period;
    return phase < size ? phase : period - repeats_edge - phase;
}

/* Sets one ghost cell of one volume. */
TS_SHARED void ts_extension_set(const ts_extension *extension, const ts_cells *cells, int64_t z,
                                int64_t y, int64_t x) {
    int64_t to = ts_cell(cells, z, y, x);
    z = ts_border_index(extension->border, z, extension->size[TS_Z]);
    y = ts_border_index(extension->border, y, extension->size[TS_Y]);
    x = ts_border_index(extension->border, x, extension->size[TS_X]);
    if (z < 0 || y < 0 || x < 0)
        ts_element_set_integer(cells->data, cells->dtype, to, 0);
    else
        ts_element_copy(cells->data, to, cells->data, ts_cell(cells, z, y, x),
                        ts_dtype_size(cells->dtype));
}

TS_SHARED int ts_blend_operands(ts_blend_op op) {
    return op == TS_BLEND_GRAY ? 3 : op == TS_BLEND_SUM || op == TS_BLEND_LENGTH ? 2 : 1;
}

TS_SHARED ts_cells ts_blend_operand(const ts_blend *blend, int number) {
    ts_cells cells = blend->from[blend->op == TS_BLEND_GRAY ? 0 : number];
    cells.origin += blend->op == TS_BLEND_GRAY ? number * cells.channel_stride : 0;
    return cells;
}

/* Takes operand `number` into the value so far. */
TS_SHARED double ts_blend_take(ts_blend_op op, int number, double so_far, double value) {
    switch (op) {
    case TS_BLEND_COPY: break;
    case TS_BLEND_SUM: return number ? so_far + value : value;
    case TS_BLEND_LENGTH: return number ? hypot(so_far, value) : value;
    case TS_BLEND_GRAY:
        return number ? so_far + (number == 1 ? 0.587 : 0.114) * value : 0.299 * value;
    case TS_BLEND_EDGES: return value == TS_EDGE ? TS_EDGE : 0;
    }
    return value;
}

/* Stores a value, and returns whether it saturates. */
TS_SHARED bool ts_cell_put(const ts_cells *cells, int64_t offset, double value) {
    ts_element_set_real(cells->data, cells->dtype, offset, value);
    return !ts_dtype_is_float(cells->dtype) && !ts_integer_holds(cells->dtype, rint(value));
}

/* An integer of the type's size that sorts as the cell does. That of NaN is all ones. */
TS_SHARED uint64_t ts_median_key(const void *data, ts_dtype dtype, int64_t offset) {
    if (!ts_dtype_is_float(dtype))
        return (uint64_t)ts_element_integer(data, dtype, offset);
    if (ts_real_is_single(dtype)) {
        float value = ((const float *)data)[offset] + 0.0F;
        uint32_t bits;
        memcpy(&bits, &value, sizeof bits);
        return value != value ? UINT32_MAX : bits >> 31 ? ~bits : bits | 1U << 31;
    }
    double value = ((const double *)data)[offset] + 0.0;
    uint64_t bits = ts_real_to_bits(value);
    return value != value ? UINT64_MAX : bits >> 63 ? ~bits : bits | (uint64_t)1 << 63;
}

/* Stores the value of a key. */
TS_SHARED void ts_median_put(const ts_cells *cells, int64_t offset, uint64_t key) {
    int64_t size = ts_dtype_size(cells->dtype);
    uint64_t sign = (uint64_t)1 << (size == 4 ? 31 : 63);
    uint64_t bits = !ts_dtype_is_float(cells->dtype) ? key : key & sign ? key ^ sign : ~key;
    if (size == 1)
        ((uint8_t *)cells->data)[offset] = (uint8_t)bits;
    else if (size == 2)
        ((uint16_t *)cells->data)[offset] = (uint16_t)bits;
    else if (size == 4)
        ((uint32_t *)cells->data)[offset] = (uint32_t)bits;
    else
        ((uint64_t *)cells->data)[offset] = bits;
}
