#include "data/conversion.h"

#include <string.h>

#include "core/vectorised.h"
#include "runtime/cpu/cpu.h"

/* A tile stays in the cache, also where one view runs across the other. */
enum { TILE_ROWS = 32, TILE_COLUMNS = 256 };

/* Returns the flags of what it lost. */
static int convert_run(const ts_conversion *conversion, int64_t first, int64_t count) {
    const ts_view *to = &conversion->to, *from = &conversion->from;
    int last = to->box.axes - 1;
    int64_t to_offset = ts_view_offset(to, first), from_offset = ts_view_offset(from, first);
    if (to->dtype == from->dtype && to->strides[last] == 1 && from->strides[last] == 1) {
        int64_t size = ts_dtype_size(to->dtype);
        memmove((char *)to->data + to_offset * size, (char *)from->data + from_offset * size,
                count * size);
        return 0;
    }
    int lost = 0;
    for (int64_t i = 0; i < count; i++)
        lost |= ts_convert_element(to, to_offset + i * to->strides[last], from,
                                   from_offset + i * from->strides[last]);
    return lost;
}

static void run_convert(const void *arguments) {
    const ts_conversion *conversion = arguments;
    const ts_box *box = &conversion->to.box;
    int64_t elements = ts_box_elements(box), columns = box->range[box->axes - 1].count;
    int64_t rows = elements / columns;
    int lost = 0;
#pragma omp parallel for collapse(2) reduction(| : lost) if (elements > TS_CPU_PARALLEL_ELEMENTS)
    for (int64_t top = 0; top < rows; top += TILE_ROWS)
        for (int64_t left = 0; left < columns; left += TILE_COLUMNS)
            for (int64_t row = top; row < ts_min(top + TILE_ROWS, rows); row++)
                lost |= convert_run(conversion, row * columns + left,
                                    ts_min(TILE_COLUMNS, columns - left));
    if (conversion->lost)
        *conversion->lost |= lost;
}

static void convert(ts_queue *queue, const ts_conversion *conversion) {
    ts_cpu_submit(queue, run_convert, conversion, sizeof *conversion);
}

TS_VECTORISED static bool run_lacks_headroom(const ts_headroom *headroom, int64_t first,
                                             int count) {
    const ts_view *view = &headroom->view;
    int64_t offset = ts_view_offset(view, first), step = view->strides[view->box.axes - 1];
    return step == 1 ? ts_lacks_headroom(headroom, offset, 1, count)
                     : ts_lacks_headroom(headroom, offset, step, count);
}

static void run_test_headroom(const void *arguments) {
    enum { RUN = 4096 };
    const ts_headroom *headroom = arguments;
    const ts_box *box = &headroom->view.box;
    int64_t elements = ts_box_elements(box), columns = box->range[box->axes - 1].count;
    int lacks = 0;
#pragma omp parallel for collapse(2) reduction(| : lacks) if (elements > TS_CPU_PARALLEL_ELEMENTS)
    for (int64_t row = 0; row < elements / columns; row++)
        for (int64_t left = 0; left < columns; left += RUN)
            lacks |= run_lacks_headroom(headroom, row * columns + left,
                                        (int)ts_min(RUN, columns - left));
    *headroom->lost |= lacks ? TS_LOST_HEADROOM : 0;
}

static void test_headroom(ts_queue *queue, const ts_headroom *headroom) {
    ts_cpu_submit(queue, run_test_headroom, headroom, sizeof *headroom);
}

const ts_conversion_kernels ts_cpu_conversion = {convert, test_headroom};
