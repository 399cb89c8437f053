/* The softening lengths and the external potentials, for the host and the GPU. */
#pragma once

#include <math.h>

#include "core/box.h"

/* Bodies are in the order of their types, so they fall into runs that have one length each. */
enum { TS_MOST_SOFTENINGS = 8 };

typedef struct {
    int runs;
    int64_t ends[TS_MOST_SOFTENINGS];
    double squares[TS_MOST_SOFTENINGS];
} ts_softenings;

/* Padding counts as part of the last run. */
TS_SHARED int ts_softening_run(const ts_softenings *softenings, int64_t body) {
    int run = 0;
    while (run + 1 < softenings->runs && body >= softenings->ends[run])
        run++;
    return run;
}

TS_SHARED double ts_softening_square(const ts_softenings *softenings, int64_t body) {
    return softenings->squares[ts_softening_run(softenings, body)];
}

/* A Plummer sphere is a Miyamoto-Nagai disc with a = 0. */
typedef enum { TS_EXTERNAL_DISC, TS_EXTERNAL_HERNQUIST, TS_EXTERNAL_NFW } ts_external_kind;

/* In the user's units. */
typedef struct {
    ts_external_kind kind;
    double strength; /* G times the mass */
    double a, b;
} ts_external;

typedef struct {
    int count;
    ts_external terms[TS_MAX_EXTERNALS];
} ts_externals;

/* A bound on the relative error of their forces, which NFW's difference of two terms sets. */
#define TS_EXTERNAL_ROUNDING 4e-12

typedef struct {
    double potential, acceleration[3], jerk[3];
} ts_pull;

TS_SHARED void ts_disc_pull(const ts_external *disc, const double *x, const double *v,
                            ts_pull *pull) {
    double height = sqrt(x[2] * x[2] + disc->b * disc->b), raised = disc->a + height;
    double square = x[0] * x[0] + x[1] * x[1] + raised * raised;
    double depth = disc->strength / sqrt(square), per_height = height > 0 ? 1 / height : 0;
    double towards[] = {x[0], x[1], x[2] * raised * per_height};
    double turning = 1 + disc->a * per_height * (disc->b * per_height) * (disc->b * per_height);
    double rate = 3 * (towards[0] * v[0] + towards[1] * v[1] + towards[2] * v[2]) / square;
    pull->potential -= depth;
    for (int axis = 0; axis < 3; axis++) {
        pull->acceleration[axis] -= depth / square * towards[axis];
        pull->jerk[axis] -=
            depth / square * (v[axis] * (axis == 2 ? turning : 1) - rate * towards[axis]);
    }
}

/* At the centre of a cusp, the force counts as 0. */
TS_SHARED void ts_sphere_pull(const ts_external *sphere, const double *x, const double *v,
                              ts_pull *pull) {
    double r = sqrt(x[0] * x[0] + x[1] * x[1] + x[2] * x[2]), a = sphere->a;
    if (r == 0) {
        pull->potential -= sphere->strength / a;
        return;
    }
    /* The share of the mass that lies within r, and its derivative by ln r. */
    double u = r / a, inner = r / (r + a), within = inner * inner, growth = within;
    if (sphere->kind == TS_EXTERNAL_HERNQUIST) {
        pull->potential -= sphere->strength / (r + a);
        growth *= 2 * a / (r + a);
    } else {
        pull->potential -= sphere->strength * log1p(u) / r;
        within = u < 1e-3 ? u * u * (0.5 - u * (2.0 / 3 - u * (0.75 - u * 0.8))) : log1p(u) - inner;
    }
    double per_cube = sphere->strength / r / r / r;
    double rate = (growth - 3 * within) * (x[0] * v[0] + x[1] * v[1] + x[2] * v[2]) / r / r;
    for (int axis = 0; axis < 3; axis++) {
        pull->acceleration[axis] -= per_cube * within * x[axis];
        pull->jerk[axis] -= per_cube * (within * v[axis] + rate * x[axis]);
    }
}

/* On a body at `x` that moves with `v`. */
TS_SHARED ts_pull ts_external_pull(const ts_externals *externals, const double *x,
                                   const double *v) {
    ts_pull pull = {0, {0, 0, 0}, {0, 0, 0}};
    for (int e = 0; e < externals->count; e++)
        if (externals->terms[e].kind == TS_EXTERNAL_DISC)
            ts_disc_pull(&externals->terms[e], x, v, &pull);
        else
            ts_sphere_pull(&externals->terms[e], x, v, &pull);
    return pull;
}
