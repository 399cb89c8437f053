/* Medians of any window. A tile's cells are sorted once. For each position along each axis, a mask
 * of bits then says which of the sorted cells the window has there, and a pixel's median is the
 * middle bit that its three masks share. */
#include <stdlib.h>

#include "core/vectorised.h"
#include "image/cpu/image.h"
#include "runtime/cpu/cpu.h"
#include "runtime/halt.h"

enum { LONGEST_TILE = 64, PLACE_BITS = 21, DIGITS = 256 };

typedef struct {
    uint64_t key, place; /* its position in the tile's cells along each axis */
} cell;

typedef struct {
    cell *cells, *spare;
    uint64_t *masks[TS_FILTERED_AXES]; /* `words` for each position, and for one more */
    uint64_t *row_mask;
    int64_t count, words;
} workspace;

/* Larger tiles sort fewer cells twice, but have longer masks to scan. */
static void choose_tile(const ts_median *job, int64_t *tile) {
    for (int axis = 0; axis < TS_FILTERED_AXES; axis++) {
        int size = job->window.size[axis], is_volume = job->window.size[TS_Z] > 1;
        int64_t usual = is_volume ? 6 + size : 14 + 2 * size;
        tile[axis] = size == 1 && axis != TS_X ? 1 : ts_min(usual, LONGEST_TILE);
        tile[axis] = ts_min(tile[axis], job->box.range[axis].count);
    }
}

TS_SHARED void read_typed(const ts_cells *from, ts_dtype dtype, const ts_range *range, cell *to) {
    for (int64_t i = 0; i < range[TS_Z].count; i++) {
        for (int64_t j = 0; j < range[TS_Y].count; j++) {
            int64_t offset =
                ts_cell(from, range[TS_Z].start + i, range[TS_Y].start + j, range[TS_X].start);
            for (int64_t k = 0; k < range[TS_X].count; k++)
                *to++ = (cell){ts_median_key(from->data, dtype, offset + k * from->strides[TS_X]),
                               (uint64_t)((k << PLACE_BITS | j) << PLACE_BITS | i)};
        }
    }
}

/* By one byte of the keys after another, leaving out those that all share. */
static void sort(workspace *space, int bytes) {
    for (int shift = 0; shift < 8 * bytes; shift += 8) {
        uint32_t starts[DIGITS + 1] = {0};
        for (int64_t i = 0; i < space->count; i++)
            starts[(space->cells[i].key >> shift & 0xff) + 1]++;
        if (starts[(space->cells->key >> shift & 0xff) + 1] == space->count)
            continue;
        for (int digit = 1; digit < DIGITS; digit++)
            starts[digit] += starts[digit - 1];
        cell *sorted = space->spare;
        for (int64_t i = 0; i < space->count; i++)
            sorted[starts[space->cells[i].key >> shift & 0xff]++] = space->cells[i];
        space->spare = space->cells;
        space->cells = sorted;
    }
}

/* A cell's bit is flipped where the window first has it and where it loses it. */
static void make_masks(const workspace *space, int axis, int size, int64_t positions) {
    uint64_t *masks = space->masks[axis];
    int64_t words = space->words;
    memset(masks, size == 1 && positions == 1 ? 0xff : 0, (positions + 1) * words * sizeof *masks);
    if (size == 1 && positions == 1)
        return;
    for (int64_t rank = 0; rank < space->count; rank++) {
        int64_t at =
            (int64_t)(space->cells[rank].place >> axis * PLACE_BITS & ((1 << PLACE_BITS) - 1));
        masks[ts_max(at - size + 1, 0) * words + rank / 64] ^= (uint64_t)1 << rank % 64;
        masks[ts_min(at + 1, positions) * words + rank / 64] ^= (uint64_t)1 << rank % 64;
    }
    for (int64_t word = words; word < positions * words; word++)
        masks[word] ^= masks[word - words];
}

/* The position of bit number `rank` among those that both masks have. */
TS_SHARED int64_t select_bit(const uint64_t *a, const uint64_t *b, int64_t rank) {
    int64_t word = 0;
    for (int count; (count = __builtin_popcountll(a[word] & b[word])) <= rank; word++)
        rank -= count;
    uint64_t bits = a[word] & b[word];
    for (; rank > 0; rank--)
        bits &= bits - 1;
    return 64 * word + __builtin_ctzll(bits);
}

TS_SHARED bool shares_from(const uint64_t *a, const uint64_t *b, int64_t first, int64_t words) {
    uint64_t shared = 0;
    for (int64_t word = first / 64; word < words; word++)
        shared |= a[word] & b[word] & (word == first / 64 ? UINT64_MAX << first % 64 : UINT64_MAX);
    return shared != 0;
}

TS_VECTORISED static void filter_tile(const ts_median *job, int64_t volume, const ts_range *tile,
                                      workspace *space) {
    ts_cells from = ts_cells_of(&job->from, &job->box, volume),
             to = ts_cells_of(&job->to, &job->box, volume);
    ts_range read[TS_FILTERED_AXES];
    space->count = 1;
    for (int axis = 0; axis < TS_FILTERED_AXES; axis++) {
        read[axis] = (ts_range){tile[axis].start - job->window.before[axis],
                                tile[axis].count + job->window.size[axis] - 1};
        space->count *= read[axis].count;
    }
    int64_t words = space->words = ts_ceil_div(space->count, 64), size = ts_dtype_size(from.dtype);
    if (from.dtype == TS_U16)
        read_typed(&from, TS_U16, read, space->cells);
    else
        read_typed(&from, from.dtype, read, space->cells);
    sort(space, (int)size);
    for (int axis = 0; axis < TS_FILTERED_AXES; axis++)
        make_masks(space, axis, job->window.size[axis], tile[axis].count);
    uint64_t nan = UINT64_MAX >> (64 - 8 * size);
    int64_t numbers = space->count, middle = ts_window_cells(&job->window) / 2;
    while (ts_dtype_is_float(from.dtype) && numbers > 0 && space->cells[numbers - 1].key == nan)
        numbers--;

    for (int64_t row = 0; row < tile[TS_Z].count * tile[TS_Y].count; row++) {
        int64_t i = row / tile[TS_Y].count, j = row % tile[TS_Y].count;
        for (int64_t word = 0; word < words; word++)
            space->row_mask[word] =
                space->masks[TS_Z][i * words + word] & space->masks[TS_Y][j * words + word];
        int64_t offset = ts_cell(&to, tile[TS_Z].start + i, tile[TS_Y].start + j, tile[TS_X].start);
        for (int64_t k = 0; k < tile[TS_X].count; k++) {
            const uint64_t *mask = space->masks[TS_X] + k * words;
            bool has_nan =
                numbers < space->count && shares_from(space->row_mask, mask, numbers, words);
            ts_median_put(&to, offset + k * to.strides[TS_X],
                          has_nan ? nan
                                  : space->cells[select_bit(space->row_mask, mask, middle)].key);
        }
    }
}

void ts_cpu_median(const void *arguments) {
    const ts_median *job = arguments;
    const ts_range *range = job->box.range;
    int64_t sides[TS_FILTERED_AXES], tiles = ts_image_volumes(&job->box), cells = 1;
    choose_tile(job, sides);
    for (int axis = 0; axis < TS_FILTERED_AXES; axis++) {
        tiles *= ts_ceil_div(range[axis].count, sides[axis]);
        cells *= sides[axis] + job->window.size[axis] - 1;
    }
    int64_t words = ts_ceil_div(cells, 64);
    const int *halt = ts_halt_flag();
#pragma omp parallel if (tiles > 1 && tiles * cells > TS_CPU_PARALLEL_ELEMENTS)
    {
        workspace space = {ts_calloc(cells, sizeof(cell)), ts_calloc(cells, sizeof(cell)),
                           .row_mask = ts_calloc(words, sizeof(uint64_t))};
        for (int axis = 0; axis < TS_FILTERED_AXES; axis++)
            space.masks[axis] = ts_calloc((sides[axis] + 1) * words, sizeof(uint64_t));
#pragma omp for schedule(guided)
        for (int64_t index = 0; index < tiles; index++) {
            ts_range tile[TS_FILTERED_AXES];
            int64_t rest = index;
            for (int axis = TS_X; axis >= 0; axis--) {
                int64_t count = ts_ceil_div(range[axis].count, sides[axis]);
                tile[axis] = ts_range_piece(range[axis], sides[axis], rest % count);
                rest /= count;
            }
            if (!ts_halt_flag_is_set(halt))
                filter_tile(job, rest, tile, &space);
        }
        for (int axis = 0; axis < TS_FILTERED_AXES; axis++)
            free(space.masks[axis]);
        free(space.cells);
        free(space.spare);
        free(space.row_mask);
    }
}
