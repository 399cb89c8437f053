/* A block step of the fourth-order Hermite scheme (Makino and Aarseth, PASJ 44, 1992).
 *
 * A whole step has 2^52 ticks. A body is at its own tick, and steps by 2^(52 - level). All bodies
 * are predicted to the tick of the active ones. Those then take acceleration and jerk from each
 * tile of sources in a fixed order, into wide sums, and are corrected. */
#pragma once

#include "kernels/backend.h"
#include "kernels/body.h"

enum { TS_HERMITE_DEEPEST = 52, TS_HERMITE_FAULT = -1 };
#define TS_HERMITE_TICKS ((int64_t)1 << TS_HERMITE_DEEPEST)

/* A predicted body, in groups (kernels/body.h). In f32 a position has a second part for what the
 * first rounds off: choosing a step takes third differences of forces. BLUR is the rounding error
 * of the position. */
enum {
    TS_MOVER_POSITION,
    TS_MOVER_VELOCITY = 3,
    TS_MOVER_MASS = 6,
    TS_MOVER_BLUR,
    TS_MOVER_REMAINDER,
    TS_MOVER_FIELDS = TS_MOVER_REMAINDER + 3
};

/* The quantities of the sums. NOISE estimates the rounding error of the acceleration. */
enum { TS_PULL_ACCELERATION, TS_PULL_JERK = 3, TS_PULL_NOISE = 6, TS_PULL_QUANTITIES };

typedef enum {
    TS_HERMITE_START,   /* sets acceleration and jerk, at tick 0 */
    TS_HERMITE_TRY,     /* sets the level to that of `tick`, if so long a first step is safe */
    TS_HERMITE_CORRECT, /* moves a body to `tick`, and chooses its next level */
    TS_HERMITE_LOOK     /* as the first, but in `seen` alone */
} ts_hermite_mode;

typedef struct {
    ts_hermite_mode mode;
    ts_dtype dtype;
    ts_units units;
    int64_t tile;
    ts_body *bodies; /* all */

    int64_t step, tick;
    double elapsed, span; /* the time at which the step starts, and its length */
    double eta;

    ts_range own; /* the sources that this rank adds: whole tiles, but for the last */
    void *sources;
    ts_body *seen; /* a copy of those bodies */

    int64_t active_count; /* the rest have a slot for each active body */
    const int32_t *active;
    void *targets;
    ts_wide_sums sums;
    int8_t *levels; /* the new ones, or TS_HERMITE_FAULT */
} ts_hermite_block;

typedef struct ts_hermite_kernels {
    /* Sets the sources, filled up to a whole group, and the targets. */
    void (*predict)(ts_queue *queue, const ts_hermite_block *block);

    /* For some slots, which start at a whole group. */
    void (*pull)(ts_queue *queue, const ts_hermite_block *block, ts_range slots);

    /* Takes the sums. */
    void (*correct)(ts_queue *queue, const ts_hermite_block *block);
} ts_hermite_kernels;
