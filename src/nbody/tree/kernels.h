/* The tree code's data on the device, and its kernels. docs/design/tree.md explains the method.
 *
 * The tree is the binary radix tree of all bodies' keys (nbody/tree/keys.h). A leaf, a group and a
 * zone are each a largest node with at most so many bodies, within one solid cube. All bodies of a
 * group walk the tree together. Nodes, groups and the order of every sum depend on the bodies
 * alone, and no group is divided between ranks. So the forces do not depend on the ranks. */
#pragma once

#include "nbody/tree/keys.h"
#include "runtime/backend.h"

enum { TS_LEAF_BODIES = 16, TS_GROUP_BODIES = 96 };

/* The ways to cut a rank's sorted bodies. Each one's pieces are made of those of the one before. */
enum { TS_LEAVES, TS_GROUPS, TS_ZONES, TS_CUTS };

/* Lengths and masses are in the units of ts_units. */
typedef struct __attribute__((aligned(16))) {
    double at[3], mass;
} ts_point;

typedef struct __attribute__((aligned(16))) {
    ts_point centre;   /* of mass */
    uint32_t first;    /* along the curve, among the bodies of all ranks */
    uint32_t count;    /* of its bodies */
    int32_t link;      /* the first of its two children; or for a leaf ~(its first point) */
    int32_t softening; /* its class */

    /* About the sum of mass * distance^3; infinite if the node can never be taken whole. */
    double error;
    float extents[2][3]; /* how far its bodies with mass lie below and above the centre */
    double moments[6];   /* the means of xx, yy, zz, xy, xz and yz, by mass */
} ts_node;

/* What decides which nodes a group opens. One that covers several groups opens all that they do. */
typedef struct {
    double low[3], high[3];
    double softening; /* squared */
    double tolerance; /* the error that one node may add; negative if they do not walk */
    double margin;    /* within which a source is too close to the box for f32 without remainders */
} ts_targets;

/* A node that lies on one rank and whose parent does not. */
typedef struct {
    int32_t slot, level; /* the level is that of its left boundary */
} ts_branch;

enum { TS_MOST_BRANCHES = 2 * (TS_KEY_BITS + 1) };

/* A node that goes to another rank, at `place` among those that do. */
typedef struct {
    int32_t slot, peer, place;
    int32_t link; /* as in a node, but counted within what goes there; 0 if it stays closed */
} ts_export;

/* Its zones come in bundles, each after a zone that covers the bundle. */
enum { TS_BUNDLE = 16 };

typedef struct {
    int32_t first_zone, zone_count;
    int32_t nodes, points;           /* that go to it */
    int32_t first_node, first_point; /* where those lie in this rank's packets */
    int32_t node_base, point_base;   /* and where they will lie in its own tree */
} ts_peer;

/* Where a key falls among a rank's sorted bodies. */
typedef struct {
    int64_t bodies, work; /* before it */
} ts_position;

/* What a walk finds. An audit walks more strictly, and only counts how far the accelerations of the
 * last walk were off. */
typedef enum { TS_WALK_FORCES, TS_WALK_POTENTIALS, TS_WALK_AUDIT } ts_walk_goal;

/* Errors are counted in multiples of the accuracy, from 1/16 to 16, in 8 bins for each doubling. */
enum { TS_ERROR_BINS = 64 };

/* Of one walk. */
typedef struct {
    int64_t work;
    int64_t short_bodies; /* whose scales were smaller than their groups had assumed */
    int64_t errors[TS_ERROR_BINS];
} ts_walk_counts;

/* Small results, which the host reads. */
typedef struct {
    int32_t pieces[TS_CUTS];
    int32_t branch_count, export_count;
    ts_walk_counts counts;
    ts_key ends[2]; /* of the first and the last body */
    ts_branch branches[TS_MOST_BRANCHES];
} ts_tree_findings;

typedef struct {
    ts_units units;
    ts_body *bodies; /* in any order */
    int32_t count;
    uint32_t first;        /* the bodies of the ranks before this one */
    bool is_by_index;      /* keys are the bodies' indices, for their way home */
    int32_t most[TS_CUTS]; /* bodies in a piece */
    ts_tree_findings *findings;

    /* For each body in sorted order. */
    ts_sort_item *items;
    int64_t *work_before; /* and one more */
    uint32_t *slots;
    ts_point *points; /* and after them the imported ones */
    float *scales;    /* |acceleration| or |potential|: guessed before a walk, found after it */
    uint8_t *levels;  /* of its left boundary; those of the rank's two ends are `end_levels` */
    uint8_t *marks;   /* the number of cuts in which it starts a piece */
    uint8_t end_levels[2];

    int32_t pieces[TS_CUTS];
    int32_t *starts[TS_CUTS]; /* of each piece */
    ts_targets *groups, *zones;

    /* The children of the node that splits before leaf j are nodes 2j and 2j + 1. Imported nodes
     * follow the rank's own. From `top` on come those above the branches, laid out likewise. */
    ts_node *nodes;

    /* For each split, while the tree is built: 0 until a child has come; then 1 + that child's far
     * end; and -1 once both have. */
    int32_t *meetings;
    int32_t top, branch_count;
    const ts_branch *branches; /* of all ranks */

    /* For the walk. */
    ts_dtype dtype;
    ts_walk_goal goal;
    double accuracy;
    int64_t audit_share; /* one group in so many takes part in an audit */
    double node_share;   /* a group's tolerance, as a share of its least scale */

    /* For moving bodies between ranks, four numbers of each at a time. */
    const ts_key *probes;
    ts_position *positions;
    int column;
    ts_point *arrived;

    /* For exporting nodes. */
    ts_peer *peers;
    const ts_targets *their_zones;
    ts_export *exports;
    ts_node *packed_nodes;
    ts_point *packed_points;
} ts_tree;

/* Work on each item by itself; nbody/tree/stages.h has it. */
#define TS_TREE_STAGES(X)                                                                          \
    X(key)                                                                                         \
    X(weigh)                                                                                       \
    X(locate)                                                                                      \
    X(send)                                                                                        \
    X(receive)                                                                                     \
    X(gather)                                                                                      \
    X(mark)                                                                                        \
    X(leaf)                                                                                        \
    X(branch)                                                                                      \
    X(group)                                                                                       \
    X(zone)                                                                                        \
    X(examine)                                                                                     \
    X(pack)                                                                                        \
    X(top)                                                                                         \
    X(review)                                                                                      \
    X(retry)

#define TS_TREE_STAGE_NAME(name) TS_STAGE_##name,
typedef enum { TS_TREE_STAGES(TS_TREE_STAGE_NAME) } ts_tree_stage;

/* For --check: adds the pull of a range of bodies on each sample, in plain f64. */
enum { TS_SAMPLE_PARTS = 64, TS_SAMPLE_RUN = 2048 };

typedef struct {
    double acceleration[3], potential, sizes; /* the last sums the terms' magnitudes */
} ts_sample_sum;

typedef struct {
    ts_units units;
    const ts_body *samples, *bodies;
    int64_t sample_count, body_count; /* the bodies are at most TS_SAMPLE_PARTS runs */
    ts_sample_sum *sums;              /* [part][sample] */
} ts_sampling;

/* Scratch memory for the kernels that take it. */
typedef struct {
    void *data;
    int64_t bytes;
} ts_scratch;

typedef struct ts_tree_kernels {
    /* What the next three need, for up to so many bodies. */
    int64_t (*scratch_bytes)(int64_t count);

    /* Sorts the items. */
    void (*sort)(ts_queue *queue, const ts_tree *tree, ts_scratch scratch);

    /* Turns `work_before` from each body's own work into the sum of those before it. */
    void (*accumulate)(ts_queue *queue, const ts_tree *tree, ts_scratch scratch);

    /* Lists the starts of a cut's pieces, and counts them in the findings. */
    void (*cut)(ts_queue *queue, const ts_tree *tree, int cut, ts_scratch scratch);

    void (*each)(ts_queue *queue, const ts_tree *tree, ts_tree_stage stage, ts_range items);

    /* Finds the forces on the groups that have a tolerance, and delivers them. */
    void (*walk)(ts_queue *queue, const ts_tree *tree);

    void (*sample)(ts_queue *queue, const ts_sampling *sampling);
} ts_tree_kernels;
