/* Arrays in memory, and what all arrays share. Those in files are in array_file.c. */
#include "data/array.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/parse.h"
#include "io/formats.h"
#include "runtime/comm.h"

ts_view ts_block_view(const ts_block *block) {
    ts_view view = ts_view_dense(block->data, block->dtype, &block->box);
    if (block->strides)
        memcpy(view.strides, block->strides, block->box.axes * sizeof *view.strides);
    return view;
}

static ts_status validate_box(const ts_shape *shape, const ts_box *box) {
    if (box->axes != shape->axes)
        return ts_fail(TS_BAD_INPUT, "the box has %d axes, and the array has the shape %s",
                       box->axes, ts_text_shape(shape).text);
    for (int axis = 0; axis < box->axes; axis++) {
        ts_range range = box->range[axis];
        if (range.start < 0 || range.count < 0 || range.count > shape->size[axis] - range.start)
            return ts_fail(TS_BAD_INPUT,
                           "the box has %" PRId64 " indices from %" PRId64
                           " on axis %d, which do not lie within the shape %s",
                           range.count, range.start, axis, ts_text_shape(shape).text);
    }
    return TS_OK;
}

ts_status ts_block_validate(const ts_context *context, const ts_shape *shape,
                            const ts_block *block) {
    if (ts_count_validate("the block's place", block->place, TS_HOST, TS_GPU) ||
        ts_count_validate("the block's dtype", block->dtype, 0, TS_DTYPE_COUNT - 1) ||
        validate_box(shape, &block->box))
        return TS_BAD_INPUT;
    const ts_backend *backend = context->device.backend;
    if (block->place == TS_GPU && (!backend || backend->is_host))
        return ts_fail(TS_BAD_INPUT, "the array is on a GPU, and the context computes on the CPU");
    if (ts_box_elements(&block->box) == 0)
        return TS_OK;
    if (!block->data || (uintptr_t)block->data % ts_dtype_size(ts_dtype_part(block->dtype)) != 0)
        return ts_fail(TS_BAD_INPUT, "the array's address is NULL, or not aligned for %s",
                       ts_dtype_name(block->dtype));
    if (block->place == TS_GPU && !backend->reaches(block->data))
        return ts_fail(TS_BAD_INPUT,
                       "the array is not in the memory of the context's GPU, number %d",
                       context->device.identity.index);
    return TS_OK;
}

static ts_status require_alike(const ts_array *array) {
    ts_array first = *array;
    ts_comm_broadcast(&first, sizeof first);
    if (ts_shape_equal(&first.shape, &array->shape) && first.dtype == array->dtype &&
        first.place == array->place)
        return TS_OK;
    return ts_fail(TS_BAD_INPUT, "the array is %s %s on the %s here, but %s %s on the %s on rank 0",
                   ts_text_shape(&array->shape).text, ts_dtype_name(array->dtype),
                   array->place == TS_GPU ? "GPU" : "host", ts_text_shape(&first.shape).text,
                   ts_dtype_name(first.dtype), first.place == TS_GPU ? "GPU" : "host");
}

/* Collective. Boxes that lie within the shape cover it if none overlap and their sizes add up. */
static ts_status require_cover(const ts_array *array) {
    int rank = ts_comm_rank(), other = rank + 1;
    for (; other < ts_comm_size(); other++) {
        ts_box shared = ts_box_intersect(&array->boxes[rank], &array->boxes[other]);
        if (ts_box_elements(&shared) > 0)
            break;
    }
    int64_t pair = ts_comm_least(other < ts_comm_size() ? (int64_t)rank << 32 | other : INT64_MAX);
    if (pair != INT64_MAX)
        return ts_fail(TS_BAD_INPUT,
                       "the boxes of ranks %d and %d overlap; each element of an array "
                       "belongs to one rank",
                       (int)(pair >> 32), (int)(pair & INT32_MAX));
    int64_t missing = ts_shape_elements(&array->shape);
    for (other = 0; other < ts_comm_size(); other++)
        missing -= ts_box_elements(&array->boxes[other]);
    if (missing > 0)
        return ts_fail(TS_BAD_INPUT,
                       "the ranks' boxes do not cover the shape %s: %" PRId64
                       " of its elements are missing",
                       ts_text_shape(&array->shape).text, missing);
    return TS_OK;
}

static ts_status find_shape(const ts_shape *given, const ts_block *block, ts_shape *shape) {
    if (!block)
        return ts_fail(TS_BAD_INPUT, "the block is NULL");
    if (ts_count_validate("the box's axes", block->box.axes, 0, TS_MAX_AXES))
        return TS_BAD_INPUT;
    if (!given && ts_comm_size() > 1)
        return ts_fail(TS_BAD_INPUT, "an array on several ranks needs its whole shape");
    *shape = given ? *given : ts_box_shape(&block->box);
    return ts_shape_validate(shape, "the array");
}

static ts_status wrap(ts_array *array, const ts_shape *shape, const ts_block *block) {
    ts_status status = ts_comm_agree(find_shape(shape, block, &array->shape));
    if (!status && ts_comm_any(block->place == TS_GPU))
        status = ts_context_open_device(array->context);
    if (!status)
        status = ts_comm_agree(ts_block_validate(array->context, &array->shape, block));
    if (status)
        return status;
    array->dtype = block->dtype;
    array->place = block->place;
    array->local = ts_block_view(block);
    status = ts_comm_agree(require_alike(array));
    if (status)
        return status;
    array->boxes = ts_group_gather(ts_comm_world(), &block->box, sizeof block->box);
    return array->shape.axes > 0 ? require_cover(array) : TS_OK;
}

ts_status ts_array_wrap(ts_context *context, const ts_shape *shape, const ts_block *block,
                        ts_array **array) {
    ts_context_enter(context);
    ts_array *made = ts_calloc(1, sizeof *made);
    *made = (ts_array){context, .kind = TS_ARRAY_MEMORY};
    ts_status status = wrap(made, shape, block);
    if (status)
        ts_array_release(made);
    *array = status ? NULL : made;
    ts_context_leave(context);
    return status;
}

ts_status ts_array_create(ts_context *context, ts_place place, ts_allocator *allocator, void *data,
                          ts_array **array) {
    *array = NULL;
    if (ts_count_validate("the place", place, TS_HOST, TS_GPU))
        return TS_BAD_INPUT;
    *array = ts_calloc(1, sizeof **array);
    **array = (ts_array){context, TS_ARRAY_EMPTY, .place = place, .allocator = allocator,
                         .allocator_data = data};
    return TS_OK;
}

static ts_memory memory_kind(const ts_array *array) {
    return array->place == TS_GPU || array->context->device.backend->is_host ? TS_MEMORY_DEVICE
                                                                             : TS_MEMORY_HOST;
}

static int64_t local_bytes(const ts_array *array) {
    return ts_box_elements(&array->local.box) * ts_dtype_size(array->dtype);
}

ts_status ts_array_allocate(ts_array *array, const ts_shape *shape, ts_dtype dtype,
                            const ts_box *box) {
    ts_device *device = &array->context->device;
    array->kind = TS_ARRAY_MEMORY;
    array->shape = *shape;
    array->dtype = dtype;
    array->place = device->backend->is_host ? TS_HOST : array->place;
    array->local = ts_view_dense(NULL, dtype, box);
    array->boxes = ts_group_gather(ts_comm_world(), box, sizeof *box);
    ts_block block = {NULL, array->place, dtype, *box, NULL};
    if (array->allocator)
        array->allocator(&block, array->allocator_data);
    else
        block.data = ts_pool_take(&device->pool, memory_kind(array), local_bytes(array));
    array->local.data = block.data;
    array->owns_memory = !array->allocator && block.data;
    if (!block.data && local_bytes(array) > 0)
        return ts_comm_agree(ts_fail(TS_FAILED, "cannot allocate %s of %s memory for the result",
                                     ts_text_bytes(local_bytes(array)).text,
                                     array->place == TS_GPU ? "GPU" : "host"));
    return ts_comm_agree(ts_block_validate(array->context, shape, &block));
}

void ts_array_empty(ts_array *array) {
    if (array->owns_memory)
        ts_pool_put_back(&array->context->device.pool, memory_kind(array), array->local.data,
                         local_bytes(array));
    free(array->boxes);
    ts_description_free(array->description);
    *array = (ts_array){array->context, TS_ARRAY_EMPTY, .place = array->place,
                        .allocator = array->allocator, .allocator_data = array->allocator_data};
}

void ts_array_release(ts_array *array) {
    if (!array)
        return;
    if (array->reader) {
        ts_format_enter();
        array->reader->close(array->reader);
        ts_format_leave();
    }
    json_decref(array->drawn_on);
    free(array->text);
    free(array->path);
    free(array->selector);
    free(array->slices);
    ts_array_empty(array);
    free(array);
}

void ts_array_free(ts_array *array) {
    ts_context *context = array && (array->reader || array->owns_memory) ? array->context : NULL;
    if (context)
        ts_context_enter(context);
    /* The caller's kernels may still be reading it, and the pool will lend it out again. */
    if (context && array->place == TS_GPU)
        context->device.backend->queue_finish(context->stream);
    ts_array_release(array);
    if (context)
        ts_context_leave(context);
}

ts_shape ts_array_shape(const ts_array *array) {
    return array->shape;
}

ts_dtype ts_array_dtype(const ts_array *array) {
    return array->dtype;
}

ts_block ts_array_block(const ts_array *array) {
    return (ts_block){array->local.data, array->place, array->dtype, array->local.box,
                      array->local.strides};
}
