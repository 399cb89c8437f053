/* The kernels of the general solver: stencils on a grid, transfers between grids, and stages on the
 * graphs that are the coarse levels of a grid with materials.
 *
 * The iterate is always f64. The preconditioner's vectors are f64 on a grid that has a patch of
 * conductivities and on its graphs, and else f32. That is their "working type". */
#pragma once

#include "poisson/grid.h"
#include "poisson/kernels.h"

/* ---- Stencils. */

/* A row of a patch is padded with zeros to whole packets. A sum over a plane is made of those over
 * its groups of packets, so that its order depends on neither the ranks nor the back end. */
enum { TS_PACKET = 4, TS_PACKETS_IN_GROUP = 32, TS_POINTS_IN_GROUP = 128 };

/* The columns of an axis's table. At a point, the operator is the sum of what its three entries
 * give, and the volume is the product of their widths. */
enum {
    TS_TABLE_BEFORE, /* the weights of the links */
    TS_TABLE_AFTER,
    TS_TABLE_ANCHOR, /* that of the links to fixed walls, which a coarse grid has no points on */
    TS_TABLE_WIDTH,  /* 0 for a fixed point, and for padding */
    TS_TABLE_INFLOW,
    TS_TABLE_COLUMNS
};

/* One rank's part of a level that is a grid. Planes count from the first stored one. A stencil
 * wraps round at the end of every axis, where a weight of 0 stands for a wall. */
typedef struct {
    int64_t planes, rows, columns, pitch;
    const double *tables[TS_GRID_AXES]; /* [column][index]; the last is `pitch` long */
    const float *single_tables[TS_GRID_AXES];
    const double *conductivity; /* as in ts_grid */
} ts_lattice;

/* The "change" at a point is its residual over the diagonal: what a Jacobi sweep would add. Below,
 * v is `from` plus `second_scale` times `second` for the first two, `from` for JACOBI, and else
 * `scale` times `from`. */
typedef enum {
    TS_STENCIL_ADVANCE,    /* to = v, in f64, and change = `weight` times the change of v */
    TS_STENCIL_DIRECTION,  /* to = v, and the sum is its energy */
    TS_STENCIL_JACOBI,     /* to = v + the change of v, in f64 */
    TS_STENCIL_SWEEP,      /* to = v + `weight` times what is left of `change` after v */
    TS_STENCIL_LAST_SWEEP, /* likewise, and the sum is of the residual times `to` */
    TS_STENCIL_DEFECT      /* to = what is left of the cell's residual after v */
} ts_stencil_kind;

typedef struct {
    ts_stencil_kind kind;
    ts_lattice lattice;
    ts_range planes;
    const void *from, *second;
    void *change, *to;
    const double *load; /* may be NULL */
    double scale, second_scale, weight;
    double *sums; /* [plane][group] */

    /* Rises to the largest magnitude of `to`, unless this is a plain sweep, a defect or a
     * direction. ADVANCE and JACOBI also give the largest change as the residual. */
    ts_multigrid_measure *measure;
} ts_stencil_job;

TS_SHARED bool ts_stencil_is_on_iterate(ts_stencil_kind kind) {
    return kind == TS_STENCIL_ADVANCE || kind == TS_STENCIL_JACOBI;
}

TS_SHARED bool ts_stencil_has_second(ts_stencil_kind kind) {
    return kind == TS_STENCIL_ADVANCE || kind == TS_STENCIL_DIRECTION;
}

TS_SHARED bool ts_stencil_has_sum(ts_stencil_kind kind) {
    return kind == TS_STENCIL_DIRECTION || kind == TS_STENCIL_LAST_SWEEP;
}

TS_SHARED bool ts_stencil_measures(ts_stencil_kind kind) {
    return ts_stencil_is_on_iterate(kind) || kind == TS_STENCIL_LAST_SWEEP;
}

TS_SHARED int64_t ts_lattice_groups(const ts_lattice *lattice) {
    return ts_ceil_div(lattice->rows * lattice->pitch, TS_POINTS_IN_GROUP);
}

/* The stencils that exist: X(kind, whether there are conductivities, the type of v). */
#define TS_STENCILS(X)                                                                             \
    X(ADVANCE, false, double)                                                                      \
    X(ADVANCE, true, double)                                                                       \
    X(JACOBI, false, double)                                                                       \
    X(JACOBI, true, double)                                                                        \
    X(DIRECTION, false, float)                                                                     \
    X(DIRECTION, true, double)                                                                     \
    X(SWEEP, false, float)                                                                         \
    X(LAST_SWEEP, false, float)                                                                    \
    X(LAST_SWEEP, true, double)                                                                    \
    X(DEFECT, false, float)                                                                        \
    X(DEFECT, true, double)

/* ---- Transfers between two grids, in f32. A coarse point stands for one or two fine points along
 * each axis. */

typedef struct {
    bool restricts; /* adds up defects, and gives their change; else adds a correction */
    ts_lattice fine, coarse;
    float *fine_values, *coarse_values;
    int halved[TS_GRID_AXES];           /* 1 or 0 */
    int64_t fine_origin, coarse_origin; /* where the first stored planes are on their levels */
    ts_range fine_planes;               /* this rank's, counted on their level */
} ts_transfer;

/* ---- Graphs. */

/* One rank's part of a level. Its nodes are in the order of the cells of a grid, and each cell may
 * have any number. Ghost nodes come before and after the rank's own.
 *
 * The finest level counts as a graph too. Its nodes are the elements of its patches, and it has no
 * arrays of cells or links. */
typedef struct {
    int64_t shape[TS_GRID_AXES];
    int64_t origin;  /* the first plane that `first` lists */
    int64_t *first;  /* [cell]: its first node, counted from `own.start` */
    ts_range own;    /* the nodes that have rows */
    int64_t *starts; /* [node]: its first link */
    int32_t *others;
    double *weights;
    double *anchors;   /* [node]: the weight of its links to fixed values */
    double *diagonals; /* [node]: that of all its links */

    /* [node]: the node of the next level whose aggregate it is in, or -1 if it has no link. The
     * members of an aggregate are a list, which starts at that node's `child`. */
    int32_t *parent, *sibling, *child;
} ts_graph;

#define TS_NODE_STAGES(X)                                                                          \
    X(aggregate)                                                                                   \
    X(number)                                                                                      \
    X(count_links)                                                                                 \
    X(fill_links)                                                                                  \
    X(sweep)                                                                                       \
    X(defect)                                                                                      \
    X(deduct)                                                                                      \
    X(coarsen)                                                                                     \
    X(correct)                                                                                     \
    X(solve)                                                                                       \
    X(total)                                                                                       \
    X(inherit)                                                                                     \
    X(add_runs)

#define TS_NODE_STAGE(name) TS_NODES_##name,
typedef enum { TS_NODE_STAGES(TS_NODE_STAGE) } ts_node_stage;

/* poisson/general/node_stages.h and aggregation.h say what each stage uses. */
typedef struct {
    ts_node_stage stage;
    ts_range items;
    ts_graph graph, coarse;
    double *to, *change, *from, *second;
    double scale, second_scale, weight;
    bool takes_maximum;
    int64_t count;

    /* For building the coarse level. */
    ts_grid grid;
    bool is_isotropic;       /* the level is the finest, and its spacings are about equal */
    int64_t ghost_shifts[2]; /* from the parents of ghost nodes, as their ranks number them */
} ts_node_job;

typedef struct ts_elliptic_kernels {
    void (*stencil)(ts_queue *queue, const ts_stencil_job *stencil);
    void (*transfer)(ts_queue *queue, const ts_transfer *transfer);
    void (*nodes)(ts_queue *queue, const ts_node_job *job);

    /* Replaces each number by the sum of those before it. Without `scratch`, it only returns the
     * bytes of that which it needs. */
    int64_t (*scan)(ts_queue *queue, int64_t *numbers, int64_t count, void *scratch);
} ts_elliptic_kernels;
