/* The stencils of stencils.c, for each `Real` (core/each_real.h).
 *
 * A tile keeps the rows under the stencil in a ring buffer, in the working type. Every kind of
 * stencil is then a list of lines, each with a weight. */

/* In whole blocks, so the lines need room past `count`. */
TS_VECTORISED static void NAMED(weigh)(const Real *const *lines, const Real *weights, int64_t taps,
                                       int64_t count, Real *restrict sums) {
    typedef Real vector __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(Real))));
    enum { WIDTH = VECTOR_BYTES / sizeof(Real), VECTORS = BLOCK_BYTES / VECTOR_BYTES };
    for (int64_t first = 0; first < count; first += VECTORS * WIDTH) {
        vector block[VECTORS] = {{0}};
        for (int64_t t = 0; t < taps; t++) {
#pragma GCC unroll 8
            for (int v = 0; v < VECTORS; v++)
                block[v] += weights[t] * ((const vector *)(lines[t] + first))[v];
        }
#pragma GCC unroll 8
        for (int v = 0; v < VECTORS; v++)
            ((vector *)(sums + first))[v] = block[v];
    }
}

/* A NaN wins over all else. */
TS_VECTORISED static void NAMED(pick)(const Real *const *lines, int64_t taps, int64_t count,
                                      bool is_most, Real *restrict picked) {
    memcpy(picked, lines[0], count * sizeof *picked);
    for (int64_t t = 1; t < taps; t++) {
        const Real *restrict line = lines[t];
        if (is_most)
            for (int64_t i = 0; i < count; i++)
                picked[i] = ((line[i] > picked[i]) | (line[i] != line[i])) ? line[i] : picked[i];
        else
            for (int64_t i = 0; i < count; i++)
                picked[i] = ((line[i] < picked[i]) | (line[i] != line[i])) ? line[i] : picked[i];
    }
}

TS_VECTORISED static void NAMED(load)(const ts_cells *from, int64_t offset, int64_t count,
                                      Real *restrict line) {
    const uint8_t *bytes = (const uint8_t *)from->data + offset * ts_dtype_size(from->dtype);
    if (from->dtype == TS_U8)
        for (int64_t i = 0; i < count; i++)
            line[i] = bytes[i];
    else if (from->dtype == TS_U16)
        for (int64_t i = 0; i < count; i++)
            line[i] = ((const uint16_t *)bytes)[i];
    else
        memcpy(line, bytes, count * sizeof *line);
    memset(line + count, 0, BLOCK_BYTES); /* stale bits could be slow subnormals */
}

/* Rounds half to even and saturates, in place. Returns how many values saturate. */
TS_SHARED int NAMED(saturate)(Real *values, int count, Real most) {
    const Real shifter = sizeof(Real) == 4 ? (Real)0x1.8p23 : (Real)0x1.8p52;
    int clipped = 0;
    for (int i = 0; i < count; i++) {
        Real whole = values[i] + shifter - shifter, above_zero = whole > 0 ? whole : 0;
        values[i] = above_zero < most ? above_zero : most;
        clipped += values[i] != whole;
    }
    return clipped;
}

/* Returns how many values saturate. */
TS_VECTORISED static int NAMED(store)(const ts_image_pass *pass, int64_t offset, int count,
                                      Real *restrict sums) {
    ts_dtype dtype = pass->to.dtype;
    void *restrict to = (char *)pass->to.data + offset * ts_dtype_size(dtype);
    int clipped = 0;
    if (pass->takes_magnitude)
        for (int i = 0; i < count; i++)
            sums[i] = (Real)fabs((double)sums[i]);
    if (dtype == TS_U8) {
        clipped = NAMED(saturate)(sums, count, UINT8_MAX);
        for (int i = 0; i < count; i++)
            ((uint8_t *)to)[i] = (uint8_t)(int32_t)sums[i];
    } else if (dtype == TS_U16) {
        clipped = NAMED(saturate)(sums, count, UINT16_MAX);
        for (int i = 0; i < count; i++)
            ((uint16_t *)to)[i] = (uint16_t)(int32_t)sums[i];
    } else if (dtype == TS_F32) {
        for (int i = 0; i < count; i++)
            ((float *)to)[i] = (float)sums[i];
    } else if (dtype == TS_F64) {
        memcpy(to, sums, count * sizeof *sums);
    } else {
        for (int i = 0; i < count; i++) {
            clipped += !ts_integer_holds(dtype, rint((double)sums[i]));
            ts_element_set_real(to, dtype, i, sums[i]);
        }
    }
    return clipped;
}

/* The gradient's magnitude, computed in f64, where the squares of an f32 cannot overflow. f64
 * values go through hypot only if their squares might overflow or underflow. */
TS_VECTORISED static void NAMED(lengths)(Real *restrict x, const Real *restrict y, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        double square = (double)x[i] * x[i] + (double)y[i] * y[i];
        bool is_safe = sizeof(Real) == 4 || (square > 0x1p-900 && square < 0x1p900);
        x[i] = (Real)(is_safe ? sqrt(square) : hypot((double)x[i], (double)y[i]));
    }
}

typedef struct {
    const ts_image_pass *pass;
    Real *ring, *spare[2], *weights;
    const Real **lines;
    int64_t line_length;
} NAMED(workspace);

/* Applies a window of those sizes, whose weights are laid out as in ts_stencil, to the ring
 * buffer's rows from `top` on; or, if `line` is not NULL, along that one line. */
static void NAMED(apply)(const NAMED(workspace) *space, const Real *weights, const int *size,
                         const Real *line, int64_t top, int64_t count, Real *sums) {
    ts_stencil_fold fold = space->pass->stencil.fold;
    int rows = size[TS_Y], pitch = size[TS_Z] * rows == 1 ? 1 : ts_stencil_line(rows);
    int64_t taps = 0;
    for (int plane = 0; plane < size[TS_Z]; plane++) {
        for (int i = 0, row = (int)(top % rows); i < rows;
             i++, row = row + 1 < rows ? row + 1 : 0) {
            const Real *cells =
                line ? line : space->ring + (plane * rows + row) * space->line_length;
            for (int j = 0; j < size[TS_X]; j++) {
                space->weights[taps] = fold ? 1 : weights[(plane * size[TS_X] + j) * pitch + i];
                space->lines[taps] = cells + (int64_t)j * space->pass->spacing;
                taps += space->weights[taps] != 0;
            }
        }
    }
    if (fold)
        NAMED(pick)(space->lines, taps, count, fold == TS_STENCIL_MOST, sums);
    else
        NAMED(weigh)(space->lines, space->weights, taps, count, sums);
}

static void NAMED(walk_tile)(const ts_image_pass *pass, int64_t volume, int64_t z, ts_range rows,
                             ts_range columns, void *scratch) {
    static const Real sobel[2][3 * TS_STENCIL_LINE] = {
        {-1, -2, -1, [2 * TS_STENCIL_LINE] = 1, 2, 1},
        {-1, 0, 1, [TS_STENCIL_LINE] = -2, 0, 2, [2 * TS_STENCIL_LINE] = -1, 0, 1}};
    ts_cells from = ts_cells_of(&pass->from, &pass->box, volume);
    ts_cells to = ts_cells_of(&pass->to, &pass->box, volume);
    const ts_stencil *stencil = &pass->stencil;
    const Real *weights = stencil->lines;
    const int *size = stencil->window.size, *before = stencil->window.before;
    int height = size[TS_Y];
    int64_t clipped = 0, spacing = pass->spacing;
    bool is_separable = stencil->form == TS_STENCIL_SEPARABLE;

    NAMED(workspace) space = {pass, scratch,
                              .line_length = line_bytes(pass, is_separable) / (int)sizeof(Real)};
    space.spare[0] = space.ring + ring_rows(pass) * space.line_length;
    space.spare[1] = space.spare[0] + line_bytes(pass, false) / sizeof(Real);
    space.lines = (const Real **)(space.spare[1] + line_bytes(pass, false) / sizeof(Real));
    space.weights = (Real *)(space.lines + most_taps(stencil));

    for (int64_t i = 0; i < rows.count + height - 1; i++) {
        Real *kept = space.ring + i % height * space.line_length, *sums = space.spare[0];
        for (int plane = 0; plane < size[TS_Z]; plane++)
            NAMED(load)(&from,
                        ts_cell(&from, z + plane - before[TS_Z], rows.start + i - before[TS_Y],
                                columns.start - before[TS_X] * spacing),
                        columns.count + (size[TS_X] - 1) * spacing,
                        is_separable ? sums : kept + (int64_t)plane * height * space.line_length);
        if (is_separable)
            NAMED(apply)(&space, weights ? weights + ts_stencil_line(height) : NULL,
                         (int[]){1, 1, size[TS_X]}, sums, 0, columns.count, kept);
        int64_t top = i - (height - 1);
        if (top < 0)
            continue;
        if (stencil->form == TS_STENCIL_SOBEL) {
            for (int axis = 0; axis < 2; axis++)
                NAMED(apply)(&space, sobel[axis], size, NULL, top, columns.count,
                             space.spare[axis]);
            NAMED(lengths)(sums, space.spare[1], columns.count);
        } else {
            NAMED(apply)(&space, weights, is_separable ? (int[]){1, height, 1} : size, NULL, top,
                         columns.count, sums);
        }
        clipped += NAMED(store)(pass, ts_cell(&to, z, rows.start + top, columns.start),
                                (int)columns.count, sums);
    }
#pragma omp atomic
    *pass->clipped += clipped;
}
