/* The arithmetic of a stencil at one point, for core/each_real.h. Both back ends use it, and so
 * give the same bits. */

typedef struct {
    Real centre, around[TS_GRID_LINKS]; /* of v; the index is 2 * axis + side */
    Real links[TS_GRID_LINKS], anchor, volume;
    Real given; /* the load and the inflow on the iterate, and else the change */
} NAMED(ts_star);

typedef struct {
    Real to;
    Real term; /* of the sum, or on the iterate its change */
} NAMED(ts_outcome);

/* From the conductivities at a point and around it. */
TS_SHARED void NAMED(ts_star_conduct)(NAMED(ts_star) *star, double own, const double *around) {
    TS_UNROLLED for (int link = 0; link < TS_GRID_LINKS; link++) star->links[link] *=
        (Real)ts_harmonic_mean(fabs(own), fabs(around[link]));
    star->volume *= own > 0 ? 1 : 0;
}

/* The operator is applied to differences. A product with the diagonal would round away the small
 * flow into a region of large k. */
TS_SHARED NAMED(ts_outcome)
    NAMED(ts_star_apply)(const NAMED(ts_star) *star, ts_stencil_kind kind, Real weight) {
    Real flow = -star->anchor * star->centre, diagonal = star->anchor;
    TS_UNROLLED for (int link = 0; link < TS_GRID_LINKS; link++) {
        flow += star->links[link] * (star->around[link] - star->centre);
        diagonal += star->links[link];
    }
    /* 1 at an unknown point, and else 0. A branch would keep the host's loop from its vectors. */
    Real is_unknown = star->volume * diagonal > 0 ? 1 : 0;
    Real divisor = diagonal + (1 - is_unknown);
    NAMED(ts_outcome) outcome = {star->centre, 0};
    if (ts_stencil_is_on_iterate(kind)) {
        outcome.term = is_unknown * (flow + star->given) / divisor;
        outcome.to += kind == TS_STENCIL_JACOBI ? outcome.term : 0;
    } else if (kind == TS_STENCIL_DIRECTION) {
        outcome.term = -star->volume * star->centre * flow;
    } else if (kind == TS_STENCIL_DEFECT) {
        outcome.to = star->volume * (diagonal * star->given + flow);
    } else {
        outcome.to += weight * (star->given + is_unknown * flow / divisor);
        outcome.term = star->volume * diagonal * star->given * outcome.to;
    }
    return outcome;
}
