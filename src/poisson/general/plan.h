/* The levels of the general solver, and which rank has which of their planes. Pure.
 *
 * Each rank has a band of whole planes, so its ghost points are contiguous and need no packing.
 * Bands start at multiples of a power of two, and so stay apart on the first coarser levels. From
 * the next one on, every rank has all of a level. */
#pragma once

#include "poisson/general/kernels.h"

enum { TS_GENERAL_MOST_LEVELS = 128 };

typedef struct {
    ts_grid_axis axes[TS_GRID_AXES];
    int ranks;
    bool has_materials; /* a coefficient or a mask */
    bool has_labels, has_load, has_checkpoint;
    bool has_levels;     /* Jacobi has none */
    int check_planes;    /* of f64, that --check takes from the same memory */
    int64_t least_cells; /* of a level that is worth dividing among the ranks */
} ts_general_problem;

typedef struct {
    ts_general_problem problem;
    bool has_graphs; /* the coarse levels are graphs, and the working type is f64 */
    int64_t granule; /* bands start at its multiples */
    int first_whole; /* the first level that is not divided */

    /* A hierarchy of graphs may go on past these, with more levels of one cell. */
    int level_count;
    struct {
        int64_t size[TS_GRID_AXES];
        int halvings[TS_GRID_AXES];
    } levels[TS_GENERAL_MOST_LEVELS];
} ts_general_plan;

/* A graph of so few nodes, in so few cells, is solved by its inverse. No such level is divided. */
enum { TS_DENSE_NODES = 256, TS_DENSE_CELLS = 4096 };

ts_general_plan ts_general_plan_make(const ts_general_problem *problem);

int64_t ts_general_cells(const ts_general_plan *plan, int level);

/* The planes of a level that lie under a rank's band, for the levels up to the first whole one. */
ts_range ts_general_band(const ts_general_plan *plan, int level, int rank);

/* The rank with the band before (side 0) or after, or -1. */
int ts_general_neighbour(const ts_general_plan *plan, int rank, int side);

/* Fills the table of an axis for a range of its indices, which may reach past its ends. */
void ts_general_table(const ts_grid_axis *axis, int halvings, ts_range indices, double *table);

/* The most bytes that a rank needs. The size of graphs depends on the materials, so for them this
 * adds `graph_bytes` for each point. */
int64_t ts_general_bytes(const ts_general_plan *plan, int graph_bytes);

/* The fewest ranks (within a thousandth) that hold the problem in `memory` bytes each, or 0. */
int ts_general_ranks_needed(const ts_general_problem *problem, int graph_bytes, int64_t memory);
