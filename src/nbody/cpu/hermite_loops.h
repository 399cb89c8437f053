/* The inner loop of hermite.c, for each `Real` (core/each_real.h).
 *
 * A sum runs in LANES parts, whatever the width of the processor's vectors, so all give the same
 * bits. */

/* Adds the pull of a tile of the rank's sources to an active body's sums. */
TS_VECTORISED static void NAMED(force_tile)(const ts_hermite_block *block, int64_t slot,
                                            ts_range tile) {
    enum { LANES = 64 / sizeof(Real), SIZE = TS_FORCE_NOISE, GRADIENT };
    Real own[TS_PREDICTED_FIELDS], lanes[GRADIENT + 1][LANES] = {{0}};
    for (int f = 0; f < TS_PREDICTED_FIELDS; f++)
        own[f] =
            ((const Real *)block->targets)[ts_grouped(slot, TS_PREDICTED_FIELDS) + f * TS_GROUP];
    Real softening = (Real)ts_softening_square(&block->units.softenings, block->active[slot]);
    for (int64_t j = tile.start; j < ts_range_end(tile); j += LANES) {
        const Real *other = (const Real *)block->sources + ts_grouped(j, TS_PREDICTED_FIELDS);
        Real itself = (Real)(block->active[slot] - block->own.start - j);
#define BETWEEN(field) (other[(field) * TS_GROUP + l] - own[field])
#define APART(axis)                                                                                \
    (sizeof(Real) == 4                                                                             \
         ? BETWEEN(TS_PREDICTED_POSITION + (axis)) + BETWEEN(TS_PREDICTED_REMAINDER + (axis))      \
         : BETWEEN(TS_PREDICTED_POSITION + (axis)))
#pragma omp simd
        for (int l = 0; l < LANES; l++) {
            Real dx = APART(0), dy = APART(1), dz = APART(2), du = BETWEEN(TS_PREDICTED_VELOCITY);
            Real dv = BETWEEN(TS_PREDICTED_VELOCITY + 1), dw = BETWEEN(TS_PREDICTED_VELOCITY + 2);
            Real theirs = other[TS_PREDICTED_SOFTENING * TS_GROUP + l];
            Real larger = theirs > softening ? theirs : softening;
            Real inverse = 1 / TS_CPU_ROOT((dx * dx + dy * dy) + (dz * dz + larger));
            inverse = (Real)l == itself ? 0 : inverse;
            Real pull = other[TS_PREDICTED_MASS * TS_GROUP + l] * (inverse * inverse);
            Real strength = pull * inverse;
            Real rate = -3 * (inverse * inverse) * (dx * du + dy * dv + dz * dw);
            lanes[TS_FORCE_ACCELERATION][l] += strength * dx;
            lanes[TS_FORCE_ACCELERATION + 1][l] += strength * dy;
            lanes[TS_FORCE_ACCELERATION + 2][l] += strength * dz;
            lanes[TS_FORCE_JERK][l] += strength * (du + rate * dx);
            lanes[TS_FORCE_JERK + 1][l] += strength * (dv + rate * dy);
            lanes[TS_FORCE_JERK + 2][l] += strength * (dw + rate * dz);
            lanes[SIZE][l] += pull;
            lanes[GRADIENT][l] += strength;
        }
#undef APART
#undef BETWEEN
    }
    Real sums[GRADIENT + 1] = {0};
    for (int q = 0; q <= GRADIENT; q++)
        for (int l = 0; l < LANES; l++)
            sums[q] += lanes[q][l];
    sums[TS_FORCE_NOISE] = (Real)ts_hermite_rounding(block->dtype) * sums[SIZE] +
                           own[TS_PREDICTED_ERROR] * sums[GRADIENT];
    for (int q = 0; q < TS_FORCE_QUANTITIES; q++)
        ts_wide_add(block->sums, slot, q, sums[q], TS_WIDE_SPAN(Real));
}
