#include "data/identity.h"

#include <string.h>

#include "io/files/path.h"
#include "runtime/comm.h"

/* Of the dataset or page that was opened. */
static const char *part_name(const ts_array *file) {
    return file->reader->dataset ? file->reader->dataset : file->selector ? file->selector : "";
}

static bool is_same_dataset(const ts_array *a, const ts_array *b) {
    const ts_read_options *x = &a->reading, *y = &b->reading;
    return a->format == b->format && json_equal(a->drawn_on, b->drawn_on) &&
           ts_same_file(a->path, b->path) && strcmp(part_name(a), part_name(b)) == 0 &&
           x->as_stored == y->as_stored && x->header == y->header && x->separator == y->separator &&
           x->decimal == y->decimal;
}

static bool is_same_generator(const ts_generator *a, const ts_generator *b) {
    return a->kind == b->kind && a->seed == b->seed && a->low == b->low && a->span == b->span &&
           a->top == b->top && a->density == b->density && a->value.real == b->value.real &&
           a->value.imag == b->value.imag;
}

static bool is_same_view(const ts_view *a, const ts_view *b) {
    if (ts_box_elements(&a->box) == 0 || ts_box_elements(&b->box) == 0)
        return ts_box_elements(&a->box) == ts_box_elements(&b->box);
    bool is_same = a->data == b->data;
    for (int axis = 0; axis < a->box.axes; axis++) {
        ts_range x = a->box.range[axis], y = b->box.range[axis];
        is_same &= x.start == y.start && x.count == y.count &&
                   (x.count == 1 || a->strides[axis] == b->strides[axis]);
    }
    return is_same;
}

static bool seem_one(const ts_array *a, const ts_array *b, bool is_transposed) {
    ts_shape shape = is_transposed ? (ts_shape){2, {b->shape.size[1], b->shape.size[0]}} : b->shape;
    if (a->kind != b->kind || a->dtype != b->dtype || !ts_shape_equal(&a->shape, &shape))
        return false;
    if (a->kind == TS_ARRAY_MEMORY) {
        ts_view other = is_transposed ? ts_view_transpose(&b->local) : b->local;
        return a->place == b->place && is_same_view(&a->local, &other);
    }
    return !is_transposed && strcmp(a->slices ? a->slices : "", b->slices ? b->slices : "") == 0 &&
           (a->kind == TS_ARRAY_FILE ? is_same_dataset(a, b)
                                     : is_same_generator(&a->generator, &b->generator));
}

bool ts_arrays_are_one(const ts_array *a, const ts_array *b, bool is_transposed) {
    return !ts_comm_any(!seem_one(a, b, is_transposed));
}
