/* The inner loops of gravity.c, for each `Real` (core/each_real.h).
 *
 * A sum runs in LANES parts, whatever the width of the processor's vectors, so all give the same
 * bits. */

/* From the fields of one source to a source in its group, along an axis. In f32 every pair is taken
 * for a close one. */
TS_SHARED Real NAMED(apart)(const Real *own, const Real *other, int axis) {
    Real apart = other[axis * TS_GROUP] - own[axis];
    if (_Generic(apart, float: true, double: false))
        apart += other[(TS_SOURCE_REMAINDERS + axis) * TS_GROUP] - own[TS_SOURCE_REMAINDERS + axis];
    return apart;
}

/* Adds to the sums of a tile's bodies the pull of another's, and with `both` the reverse. Without
 * it the tiles are one. `sums` are for rows and then for columns, each [quantity][body]. */
TS_SHARED void NAMED(pair_loops)(const tile_pair *pair, int quantities, bool both,
                                 Real sums[2][3][LARGEST_TILE]) {
    enum { LANES = 64 / sizeof(Real) };
    const Real *sources = pair->field->sources, softening = (Real)pair->softening;
    for (int i = 0; i < pair->rows.count; i++) {
        const Real *row = sources + ts_grouped(pair->rows.start + i, TS_SOURCE_FIELDS(Real));
        Real own[TS_SOURCE_FIELDS(float)] = {0};
        for (int field = 0; field < TS_SOURCE_FIELDS(Real); field++)
            own[field] = row[field * TS_GROUP];
        Real mass = own[TS_SOURCE_MASS];
        Real lanes[3][LANES] = {{0}};
        for (int j = 0; j < pair->columns.count; j += LANES) {
            const Real *other =
                sources + ts_grouped(pair->columns.start + j, TS_SOURCE_FIELDS(Real));
#pragma omp simd
            for (int l = 0; l < LANES; l++) {
                Real dx = NAMED(apart)(own, other + l, 0), dy = NAMED(apart)(own, other + l, 1);
                Real dz = NAMED(apart)(own, other + l, 2);
                Real square = (dx * dx + dy * dy) + (dz * dz + softening);
                Real strength =
                    1 / (quantities == 1 ? TS_CPU_ROOT(square) : square * TS_CPU_ROOT(square));
                strength = !both && j + l == i ? 0 : strength;
                Real on_row = other[TS_SOURCE_MASS * TS_GROUP + l] * strength,
                     on_column = mass * strength;
                lanes[0][l] += quantities == 1 ? on_row : on_row * dx;
                if (quantities == 3) {
                    lanes[1][l] += on_row * dy;
                    lanes[2][l] += on_row * dz;
                }
                if (both)
                    sums[1][0][j + l] += quantities == 1 ? on_column : -on_column * dx;
                if (both && quantities == 3) {
                    sums[1][1][j + l] -= on_column * dy;
                    sums[1][2][j + l] -= on_column * dz;
                }
            }
        }
        for (int q = 0; q < quantities; q++) {
            Real sum = 0;
            for (int l = 0; l < LANES; l++)
                sum += lanes[q][l];
            sums[0][q][i] = sum;
        }
    }
}

TS_VECTORISED static void NAMED(pair_tiles)(const tile_pair *pair) {
    const ts_field *field = pair->field;
    bool both = pair->rows.start != pair->columns.start;
    int quantities = field->sums.quantities;
    _Alignas(64) Real sums[2][3][LARGEST_TILE];
    for (int side = 0; side < 2; side++)
        for (int q = 0; q < quantities; q++)
            memset(sums[side][q], 0, ts_round_up(pair->rows.count, TS_GROUP) * sizeof(Real));
    if (quantities == 1 && both)
        NAMED(pair_loops)(pair, 1, true, sums);
    else if (quantities == 1)
        NAMED(pair_loops)(pair, 1, false, sums);
    else if (both)
        NAMED(pair_loops)(pair, 3, true, sums);
    else
        NAMED(pair_loops)(pair, 3, false, sums);

    for (int side = 0; side <= both; side++) {
        ts_range bodies = side ? pair->columns : pair->rows;
        pthread_mutex_t *lock = lock_of(bodies);
        pthread_mutex_lock(lock);
        for (int q = 0; q < quantities; q++)
            for (int i = 0; i < bodies.count; i++)
                ts_wide_add(field->sums, bodies.start + i, q, sums[side][q][i], TS_WIDE_SPAN(Real));
        pthread_mutex_unlock(lock);
    }
}
