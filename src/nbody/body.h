/* A body's state, and the units in which pair kernels see it. For the host and the GPU. */
#pragma once

#include <math.h>

#include "core/box.h"
#include "nbody/physics.h"
#include "nbody/wide.h"

/* In the user's units. A checkpoint holds these as rows of f64, so their order is its format. */
typedef struct {
    double mass, position[3], velocity[3];
    double acceleration[3], potential;
    union {
        double jerk[3];   /* for Hermite */
        struct {          /* for the tree, in which bodies change places */
            double index; /* in the input */
            double pull;  /* the size of the last acceleration by other bodies; at first infinite */
            double work;  /* that the last forces took */
        } tree;
    };
    double tick, level; /* for Hermite; see nbody/kernels.h */
    double fault;       /* 0, or 1 + the step at which the body failed; it has not moved since. */
} ts_body;

/* The units are powers of two, so scaling is exact. They are near the system's own scales, so that
 * f32 and the wide sums have enough range whatever the user's units. In f32, positions and
 * velocities are relative to the centre of mass, which moves in a straight line. */
typedef struct {
    double per_length, per_speed, per_mass;
    double centre[3], drift[3];
    ts_softenings softenings;             /* in those units */
    double potential, acceleration, jerk; /* factors to the user's units, including G */
} ts_units;

/* `elapsed` is the time since the start. */
TS_SHARED double ts_units_position(const ts_units *units, ts_dtype dtype, int axis, double position,
                                   double elapsed) {
    if (ts_real_is_single(dtype))
        position -= units->centre[axis] + units->drift[axis] * elapsed;
    return position * units->per_length;
}

/* Pair kernels read bodies in groups of TS_GROUP, each stored as a structure of arrays. Returns the
 * index of a body's first field; its other fields follow at a stride of TS_GROUP. */
TS_SHARED int64_t ts_grouped(int64_t body, int fields) {
    int64_t within = body & (TS_GROUP - 1);
    return (body - within) * fields + within;
}

TS_SHARED void ts_grouped_set(void *groups, ts_dtype dtype, int64_t body, int fields,
                              const double *values) {
    for (int field = 0; field < fields; field++) {
        int64_t at = ts_grouped(body, fields) + field * TS_GROUP;
        if (ts_real_is_single(dtype))
            ((float *)groups)[at] = (float)values[field];
        else
            ((double *)groups)[at] = values[field];
    }
}

/* The last tile is padded with massless bodies at this coordinate, where no real one is. */
#define TS_FAR_AWAY 1e18

TS_SHARED bool ts_vector_is_finite(const double *vector) {
    return isfinite(vector[0]) && isfinite(vector[1]) && isfinite(vector[2]);
}

TS_SHARED double ts_vector_length(const double *vector) {
    return sqrt(vector[0] * vector[0] + vector[1] * vector[1] + vector[2] * vector[2]);
}
