/* The values of generated arrays, for the host and the GPU. */
#pragma once

#include "core/narrow.h"
#include "core/random.h"
#include "data/generator.h"
#include "data/generator_bodies.h"

/* What a line along the last axis knows of the other axes. */
typedef struct {
    int64_t first_index; /* the flat index of column 0 */
    int64_t index_sum;
    int64_t diagonal; /* the column where all indices are equal, or -1 */
} ts_generator_line;

/* Line number `line` of the box. */
TS_SHARED ts_generator_line ts_generator_locate(const ts_generation *generation, int64_t line) {
    const ts_shape *shape = &generation->generator.shape;
    ts_generator_line place = {0, 0, 0};
    int64_t stride = shape->size[shape->axes - 1];
    for (int axis = shape->axes - 2; axis >= 0; axis--) {
        ts_range range = generation->box.range[axis];
        int64_t index = range.start + (axis ? line % range.count : line);
        line /= range.count;
        place.first_index += index * stride;
        place.index_sum += index;
        place.diagonal = axis == shape->axes - 2 || index == place.diagonal ? index : -1;
        stride *= shape->size[axis];
    }
    return place;
}

TS_SHARED double ts_generator_uniform(const ts_generator *generator, double unit) {
    double value = generator->low + generator->span * unit;
    return value < generator->top ? value : generator->top;
}

/* The value before it is rounded to a type. `kind` is the generator's, and is a separate argument
 * so that a caller's loop can be compiled for one kind. */
TS_SHARED double ts_generator_value(const ts_generator *generator, ts_generator_kind kind,
                                    ts_generator_line line, int64_t column) {
    if (kind == TS_GENERATE_CONSTANT)
        return generator->value.real;
    if (kind == TS_GENERATE_IDENTITY)
        return column == line.diagonal;
    if (kind == TS_GENERATE_INDEXSUM)
        return (double)(line.index_sum + column);
    if (kind == TS_GENERATE_PLUMMER || kind == TS_GENERATE_CUBE) {
        if (column == 0)
            return 1 / (double)generator->shape.size[0];
        return kind == TS_GENERATE_CUBE
                   ? ts_cube_value(generator->seed, line.index_sum, (int)column)
                   : ts_plummer_value(generator->seed, line.index_sum, (int)column);
    }
    if (kind ==
        TS_GENERATE_DEFINITE) { /* without the shift, its eigenvalues end near 1.16 sqrt(n) */
        int64_t n = generator->shape.size[0], row = line.index_sum;
        double unit =
            ts_random_draw(generator->seed, ts_min(row, column) * n + ts_max(row, column)).first;
        return 2 * unit - 1 + (row == column ? 2 * sqrt((double)n) + 1 : 0);
    }
    ts_random_pair pair = ts_random_draw(generator->seed, line.first_index + column);
    if (kind == TS_GENERATE_NORMAL)
        return ts_random_normal(pair);
    double value = ts_generator_uniform(generator, pair.first);
    return kind == TS_GENERATE_UNIFORM || pair.second < generator->density ? value : 0;
}

/* Likewise the imaginary part, of a generator of a complex type. Random ones draw it from a seed
 * that no user can give, and a sparse array's is zero where the real part was left out. */
TS_SHARED double ts_generator_imag(const ts_generator *generator, ts_generator_line line,
                                   int64_t column) {
    ts_generator_kind kind = generator->kind;
    int64_t index = line.first_index + column;
    if (kind == TS_GENERATE_CONSTANT)
        return generator->value.imag;
    if (kind == TS_GENERATE_IDENTITY || kind == TS_GENERATE_INDEXSUM ||
        kind == TS_GENERATE_DEFINITE ||
        (kind == TS_GENERATE_SPARSE &&
         ts_random_draw(generator->seed, index).second >= generator->density))
        return 0;
    ts_random_pair pair = ts_random_draw(generator->seed | (uint64_t)1 << 63, index);
    return kind == TS_GENERATE_NORMAL ? ts_random_normal(pair)
                                      : ts_generator_uniform(generator, pair.first);
}
