/* The plan of the panels pattern: SUMMA (van de Geijn and Watts, 1997) on a 2-D grid. Pure.
 *
 * A rank owns one block of C, which it computes tile by tile. For each tile, k is cut into chunks.
 * The ranks of a grid row each load a part of A's chunk, and those of a grid column a part of B's;
 * the chunk is then multiplied in panels, each of which is passed round the row's or column's ring
 * from its owner. When all fits in memory there is one tile and one chunk, and the plan is
 * "resident".
 *
 * Where k is far longer than m and n, the ranks divide k instead. Each is then a "layer": a grid of
 * one rank, with its own part of k. Rank 0 adds up their tiles, and owns all of C. */
#pragma once

#include "linalg/kernels.h"

typedef struct ts_panels_plan ts_panels_plan;

typedef struct {
    int64_t extent[TS_SIDES]; /* m and n */
    int64_t k;
    int64_t element_size;
    int ranks;
    int64_t memory;         /* bytes on one rank's device */
    int64_t panel_depth;    /* what the kernel prefers */
    int64_t most_tile_rows; /* --check keeps sums for each row of a tile; 0 for no limit */
    bool must_stream;       /* even if all fits, as a run does that computes only some tiles */

    bool has_addend;     /* it is loaded beside the tile */
    bool is_gram;        /* B is the transpose of A, perhaps conjugated */
    bool is_one_operand; /* and the kernels can take both from one buffer */

    /* May be NULL. The kernel's own bytes for the plan's tile and panels. */
    int64_t (*workspace)(const void *context, const ts_panels_plan *plan);
    const void *context;
} ts_panels_problem;

struct ts_panels_plan {
    ts_panels_problem problem;
    int grid[TS_SIDES]; /* rows and columns of ranks, numbered row by row */
    int layers;         /* 1, or all ranks */
    bool resident;
    int64_t tile[TS_SIDES], tiles[TS_SIDES]; /* the largest tile, and how many make a block */
    int64_t chunk, chunks;
    int64_t panel;
};

/* `memory` must hold 32 elements, and the workspace for a tile of one element. */
ts_panels_plan ts_panels_plan_make(const ts_panels_problem *problem);

/* The plan for fewer rows and columns of C, with the same grid and buffers. */
ts_panels_plan ts_panels_plan_narrow(const ts_panels_plan *plan, const int64_t extent[TS_SIDES]);

/* A rank's grid row (side A) or grid column (side B). */
int ts_panels_coordinate(const ts_panels_plan *plan, int rank, int side);

/* A side's panels go round a ring: A's along the grid row, B's along the grid column. */
int ts_panels_ring_size(const ts_panels_plan *plan, int side);
int ts_panels_ring_position(const ts_panels_plan *plan, int rank, int side);
int ts_panels_ring_neighbour(const ts_panels_plan *plan, int rank, int side, int step);

/* The rows (side A) or columns (side B) of a rank's block, and of one of its tiles; possibly empty.
 */
ts_range ts_panels_block(const ts_panels_plan *plan, int rank, int side);
ts_range ts_panels_tile(const ts_panels_plan *plan, int rank, int side, int64_t index);

/* A rank's block of the result; empty on all layers but the first. */
ts_box ts_panels_result(const ts_panels_plan *plan, int rank);

/* The part of k that a rank's layer has, and one of its chunks. */
ts_range ts_panels_depth(const ts_panels_plan *plan, int rank);
ts_range ts_panels_chunk(const ts_panels_plan *plan, int rank, int64_t index);

/* Whether a tile on the diagonal of a Gram matrix has one part for both factors. */
bool ts_panels_shares_parts(const ts_panels_plan *plan);

/* The period of a resident Gram matrix's triangle (linalg/triangle.h). */
int ts_panels_period(const ts_panels_plan *plan);

/* The part of a chunk that the rank at a ring position loads. */
ts_range ts_panels_part(const ts_panels_plan *plan, ts_range chunk, int side, int position);

typedef struct {
    ts_range depth;
    int owner[TS_SIDES]; /* ring positions */
} ts_panel;

/* The panel of a chunk that starts at index `start` of k. */
ts_panel ts_panels_panel(const ts_panels_plan *plan, ts_range chunk, int64_t start);

/* The device buffers of a side: how many there are, and the elements of each. */
typedef struct {
    int parts, panels;
    int64_t part_elements, panel_elements;
} ts_panels_buffers;

ts_panels_buffers ts_panels_side_buffers(const ts_panels_plan *plan, int side);

/* A panel goes round its ring in pieces, so that a hop adds the time of one piece, not of all. */
int64_t ts_panels_piece_bytes(const ts_panels_plan *plan, int side);

/* All of a rank's device buffers, C's tile and the workspace included. */
int64_t ts_panels_bytes(const ts_panels_plan *plan);
