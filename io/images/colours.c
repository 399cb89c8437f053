#include "io/images/colours.h"

#include "core/narrow.h"
#include "io/arrays/wrapper.h"

enum { BLACK = 3, PARALLEL_PIXELS = 1 << 14 };

typedef struct {
    ts_wrapper wrapper;
    bool are_inks, are_premultiplied;
    int axis; /* of the channels, which is the last */
    ts_dtype dtype;
    double full; /* the value of full intensity */
} colour_reader;

/* `first` is the index of the pixel's first sample in the scratch. */
static double straight_sample(const colour_reader *self, int64_t first, int64_t channel) {
    int64_t last = self->wrapper.inner->shape.size[self->axis] - 1;
    double value = ts_element_real(self->wrapper.scratch, self->dtype, first + channel);
    double alpha = ts_element_real(self->wrapper.scratch, self->dtype, first + last);
    return self->are_premultiplied && channel < last && alpha > 0 ? value * self->full / alpha
                                                                  : value;
}

/* Each ink takes away its share of the light, as where no colour profile is used. */
static double plain_sample(const colour_reader *self, int64_t first, int64_t channel) {
    if (!self->are_inks || channel >= BLACK)
        return straight_sample(self, first, channel + self->are_inks);
    return (self->full - straight_sample(self, first, channel)) *
           (self->full - straight_sample(self, first, BLACK)) / self->full;
}

static ts_status read_box(ts_reader *reader, const ts_box *box, void *to) {
    colour_reader *self = (colour_reader *)reader;
    ts_range channels = box->range[self->axis];
    ts_box whole_pixels = *box;
    whole_pixels.range[self->axis] = (ts_range){0, self->wrapper.inner->shape.size[self->axis]};
    ts_status status = ts_wrapper_fetch(&self->wrapper, &whole_pixels);
    int64_t pixels =
        status ? 0 : ts_box_elements(&whole_pixels) / whole_pixels.range[self->axis].count;
#pragma omp parallel for if (pixels > PARALLEL_PIXELS)
    for (int64_t pixel = 0; pixel < pixels; pixel++)
        for (int64_t c = 0; c < channels.count; c++)
            ts_element_set_real(to, self->dtype, pixel * channels.count + c,
                                plain_sample(self, pixel * whole_pixels.range[self->axis].count,
                                             channels.start + c));
    return status;
}

ts_reader *ts_plain_colours_reader(ts_reader *stored, bool are_inks, bool are_premultiplied) {
    if (!are_inks && !are_premultiplied)
        return stored;
    ts_dtype dtype = ts_encoding_dtype(stored->encoding);
    colour_reader *self = ts_calloc(1, sizeof *self);
    *self = (colour_reader){ts_wrapper_make(stored, read_box),
                            are_inks,
                            are_premultiplied,
                            stored->shape.axes - 1,
                            dtype,
                            ts_dtype_is_float(dtype) ? 1 : (double)ts_integer_most(dtype)};
    ts_reader *reader = &self->wrapper.reader;
    reader->shape.size[self->axis] -= are_inks;
    reader->block.size[self->axis] =
        ts_min(reader->block.size[self->axis], reader->shape.size[self->axis]);
    return reader;
}
