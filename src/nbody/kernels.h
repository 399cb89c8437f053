/* Gravity with each pair evaluated once, and the kicks and drifts around it.
 *
 * Bodies fall into tiles by their global index. A pair of tiles is summed in a fixed order, and
 * added to wide sums (nbody/wide.h), so no bit depends on which rank or thread takes which pair, or
 * when. */
#pragma once

#include "nbody/body.h"
#include "runtime/backend.h"

/* A source is x, y, z and mass, in groups (nbody/body.h). In f32 it has four more fields: the
 * remainders of rounding x, y and z to f32, and the squared distance below which a pair is
 * "close". */
enum { TS_SOURCE_MASS = 3, TS_SOURCE_REMAINDERS, TS_SOURCE_CLOSE = TS_SOURCE_REMAINDERS + 3 };
enum { TS_SOURCE_BYTES = 32 };
#define TS_SOURCE_FIELDS(Real) (TS_SOURCE_BYTES / (int)sizeof(Real))

/* Rounding to f32 moves a body by up to 2^-24 of its distance from the centre of mass. So a pair is
 * close, and needs the remainders, if its separation is this many times smaller than that
 * distance. */
enum { TS_CLOSE_RATIO = 128 };

/* The tree has neither sources nor integers here. It leaves its sums in the bodies. */
typedef struct {
    ts_dtype dtype;    /* of the sources and the arithmetic; f64 for potentials */
    int64_t count;     /* of all bodies */
    void *sources;     /* of all bodies, padded to whole tiles */
    ts_wide_sums sums; /* of all bodies: 3 quantities for accelerations, or 1 for -potential */
    ts_softenings softenings;
} ts_field;

/* The squared softening of all pairs between two tiles, or -1 if either tile has several. */
TS_SHARED double ts_tiles_softening(const ts_field *field, int64_t row, int64_t column,
                                    int64_t tile) {
    const ts_softenings *all = &field->softenings;
    int one = ts_softening_run(all, row), other = ts_softening_run(all, column);
    bool is_mixed = one != ts_softening_run(all, row + tile - 1) ||
                    other != ts_softening_run(all, column + tile - 1);
    return is_mixed ? -1 : fmax(all->squares[one], all->squares[other]);
}

/* Both ranges are whole tiles. Either they are equal, or the rows end before the columns start. */
typedef struct {
    ts_range rows, columns;
} ts_pair_block;

/* Updates each body of a range in up to three stages, in this order: `collects`, `moves` and
 * `stages`. */
typedef struct {
    ts_field field;
    ts_units units;
    ts_externals externals;
    ts_range range;  /* may reach into the last tile's padding */
    ts_body *bodies; /* those of the range */
    int64_t *faults; /* becomes 1 if a body has a fault */

    bool collects; /* reads the sums, which belong to `step`, and applies `closing_kick` */
    int64_t step;
    double closing_kick;

    bool moves; /* kicks and drifts, into the next step */
    double opening_kick, drift;

    bool stages; /* writes the body into the field's sources */
    double elapsed;
} ts_body_update;

/* Sums over one group of bodies, in the order of their indices. */
typedef struct {
    double kinetic, potential, momentum[3], angular_momentum[3];
} ts_totals;

typedef struct {
    const ts_body *bodies;
    int64_t count;
    ts_externals externals;
    ts_totals *groups;
} ts_totalling;

typedef struct ts_gravity_kernels {
    /* The bodies in a tile: a power of two, at least TS_GROUP, and no fewer in f32 than in f64. */
    int (*tile)(int64_t count, ts_dtype dtype);
    void (*pairs)(ts_queue *queue, const ts_field *field, ts_pair_block block);
    void (*merge)(ts_queue *queue, int64_t *into, const int64_t *other, int64_t integers);
    void (*update)(ts_queue *queue, const ts_body_update *update);
    void (*total)(ts_queue *queue, const ts_totalling *totalling);
} ts_gravity_kernels;

/* Pair number `index` of a block of so many tiles, column by column. */
TS_SHARED void ts_pair_of_tiles(bool is_triangle, int64_t rows, int64_t index, int64_t *row,
                                int64_t *column) {
    *column = is_triangle ? (int64_t)((sqrt(8 * (double)index + 1) - 1) / 2) : index / rows;
    *row = index - (is_triangle ? *column * (*column + 1) / 2 : *column * rows);
}

TS_SHARED int64_t ts_pairs_of_tiles(bool is_triangle, int64_t rows, int64_t columns) {
    return is_triangle ? rows * (rows + 1) / 2 : rows * columns;
}

/* ---- A block step of the fourth-order Hermite scheme (Makino and Aarseth, PASJ 44, 1992).
 *
 * A whole step has 2^52 ticks. A body is at its own tick, and steps by 2^(52 - level). All bodies
 * are predicted to the tick of the active ones. Those then take acceleration and jerk from each
 * tile of sources in a fixed order, into wide sums, and are corrected. */

enum { TS_HERMITE_DEEPEST = 52, TS_HERMITE_FAULT = -1 };
#define TS_HERMITE_TICKS ((int64_t)1 << TS_HERMITE_DEEPEST)

/* A predicted body, in groups (nbody/body.h). In f32 a position also has the remainder of its
 * rounding, because choosing a step takes third differences of forces. ERROR is the rounding error
 * of a target's position; a source has its squared softening there. */
enum {
    TS_PREDICTED_POSITION,
    TS_PREDICTED_VELOCITY = 3,
    TS_PREDICTED_MASS = 6,
    TS_PREDICTED_ERROR,
    TS_PREDICTED_SOFTENING = TS_PREDICTED_ERROR,
    TS_PREDICTED_REMAINDER,
    TS_PREDICTED_FIELDS = TS_PREDICTED_REMAINDER + 3
};

/* The quantities of the sums. NOISE estimates the rounding error of the acceleration. */
enum { TS_FORCE_ACCELERATION, TS_FORCE_JERK = 3, TS_FORCE_NOISE = 6, TS_FORCE_QUANTITIES };

typedef enum {
    TS_HERMITE_START,   /* sets acceleration and jerk, at tick 0 */
    TS_HERMITE_TRY,     /* sets the level to that of `tick`, if so long a first step is safe */
    TS_HERMITE_CORRECT, /* moves a body to `tick`, and chooses its next level */
    TS_HERMITE_OBSERVE  /* like START, but writes only to `seen` */
} ts_hermite_mode;

typedef struct {
    ts_hermite_mode mode;
    ts_dtype dtype;
    ts_units units;
    ts_externals externals;
    int64_t tile;
    ts_body *bodies; /* all */

    int64_t step, tick;
    double elapsed, span; /* the time at which the step starts, and its length */
    double eta;

    ts_range own; /* the sources that this rank adds: whole tiles, but for the last */
    void *sources;
    ts_body *seen; /* a copy of those bodies */

    int64_t active_count; /* the arrays below have a slot for each active body */
    const int32_t *active;
    void *targets;
    ts_wide_sums sums;
    int8_t *levels; /* the new ones, or TS_HERMITE_FAULT */
} ts_hermite_block;

typedef struct ts_hermite_kernels {
    /* Sets the sources, padded to a whole group, and the targets. */
    void (*predict)(ts_queue *queue, const ts_hermite_block *block);

    /* Sums the accelerations and jerks for a range of slots that starts at a whole group. */
    void (*sum_forces)(ts_queue *queue, const ts_hermite_block *block, ts_range slots);

    /* Reads and clears the sums, and updates the active bodies as `mode` says. */
    void (*correct)(ts_queue *queue, const ts_hermite_block *block);
} ts_hermite_kernels;
