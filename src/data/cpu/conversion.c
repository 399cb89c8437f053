#include "data/conversion.h"

#include <string.h>

#include "runtime/cpu/cpu.h"

/* A tile stays in the cache, also where one view runs across the other. */
enum { TILE_ROWS = 32, TILE_COLUMNS = 256 };

static void convert_run(const ts_conversion *conversion, int64_t first, int64_t count,
                        ts_conversion_counts *own) {
    const ts_view *to = &conversion->to, *from = &conversion->from;
    int last = to->box.axes - 1;
    int64_t to_offset = ts_view_offset(to, first), from_offset = ts_view_offset(from, first);
    if (to->dtype == from->dtype && !conversion->skip && to->strides[last] == 1 &&
        from->strides[last] == 1) {
        int64_t size = ts_dtype_size(to->dtype);
        memmove((char *)to->data + to_offset * size, (char *)from->data + from_offset * size,
                count * size);
        return;
    }
    for (int64_t i = 0; i < count; i++)
        ts_convert_counting(conversion, to_offset + i * to->strides[last],
                            from_offset + i * from->strides[last], own);
}

static void run_convert(const void *arguments) {
    const ts_conversion *conversion = arguments;
    const ts_box *box = &conversion->to.box;
    int64_t elements = ts_box_elements(box), columns = box->range[box->axes - 1].count;
    int64_t rows = elements / columns, lost = 0, skipped = 0;
#pragma omp parallel for collapse(2) reduction(| : lost)                                           \
    reduction(+ : skipped) if (elements > TS_CPU_PARALLEL_ELEMENTS)
    for (int64_t top = 0; top < rows; top += TILE_ROWS) {
        for (int64_t left = 0; left < columns; left += TILE_COLUMNS) {
            ts_conversion_counts own = {0};
            for (int64_t row = top; row < ts_min(top + TILE_ROWS, rows); row++)
                convert_run(conversion, row * columns + left, ts_min(TILE_COLUMNS, columns - left),
                            &own);
            lost |= own.lost;
            skipped += own.skipped;
        }
    }
    if (conversion->counts) {
        conversion->counts->lost |= lost;
        conversion->counts->skipped += skipped;
    }
}

static void convert(ts_queue *queue, const ts_conversion *conversion) {
    ts_cpu_submit(queue, run_convert, conversion, sizeof *conversion);
}

const ts_conversion_kernels ts_cpu_conversion = {.convert = convert};
