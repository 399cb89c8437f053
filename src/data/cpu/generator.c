#include "data/generator.h"
#include "core/vectorised.h"
#include "data/generator_values.h"
#include "runtime/cpu/cpu.h"

enum { BATCH = 512 };

TS_SHARED void fill_kind(ts_generator generator, ts_generator_kind kind, ts_generator_line line,
                         ts_range columns, double *restrict values) {
    for (int64_t i = 0; i < columns.count; i++)
        values[i] = ts_generator_value(&generator, kind, line, columns.start + i);
}

/* The two kinds that large runs use get loops of their own, which the compiler vectorises. */
TS_VECTORISED static void fill(const ts_generator *generator, ts_generator_line line,
                               ts_range columns, double *restrict values) {
    if (generator->kind == TS_GENERATE_UNIFORM)
        fill_kind(*generator, TS_GENERATE_UNIFORM, line, columns, values);
    else if (generator->kind == TS_GENERATE_NORMAL)
        fill_kind(*generator, TS_GENERATE_NORMAL, line, columns, values);
    else
        fill_kind(*generator, generator->kind, line, columns, values);
}

/* Makes the box's elements [batch.start, batch.start + batch.count), which may span lines. */
static void generate_batch(const ts_generation *generation, ts_range batch, int64_t skipped) {
    const ts_generator *generator = &generation->generator;
    ts_range columns = generation->box.range[generation->box.axes - 1];
    double values[BATCH], imags[BATCH];
    bool is_complex = ts_dtype_is_complex(generator->dtype);
    for (int64_t done = 0; done < batch.count;) {
        int64_t line = (batch.start + done) / columns.count;
        int64_t column = (batch.start + done) % columns.count;
        ts_range part = {columns.start + column,
                         ts_min(columns.count - column, batch.count - done)};
        ts_generator_line place = ts_generator_locate(generation, line);
        fill(generator, place, part, values + done);
        for (int64_t i = 0; is_complex && i < part.count; i++)
            imags[done + i] = ts_generator_imag(generator, place, part.start + i);
        done += part.count;
    }
    if (generator->dtype != generation->dtype)
        for (int64_t i = 0; i < batch.count; i++)
            values[i] = ts_narrow(values[i], generator->dtype);
    char *to = (char *)generation->to + (batch.start + skipped) * ts_dtype_size(generation->dtype);
    if (!is_complex)
        ts_narrow_reals(to, generation->dtype, values, batch.count);
    for (int64_t i = 0; is_complex && i < batch.count; i++)
        ts_element_set_complex(to, generation->dtype, i, values[i],
                               ts_narrow(imags[i], generator->dtype));
}

static void run_generate(const void *arguments) {
    const ts_generation *generation = arguments;
    int64_t elements = ts_box_elements(&generation->box);
    int64_t runs = generation->skip && elements ? elements / generation->run : 1,
            length = elements / runs;
#pragma omp parallel for collapse(2) if (elements > TS_CPU_PARALLEL_ELEMENTS)
    for (int64_t run = 0; run < runs; run++)
        for (int64_t batch = 0; batch < ts_ceil_div(length, BATCH); batch++)
            generate_batch(generation,
                           ts_range_piece((ts_range){run * length, length}, BATCH, batch),
                           run * generation->skip);
}

/* Random values depend on the flat index alone, so a contiguous box of them is one line, however
 * short the array's own are. */
static ts_generation flattened(ts_generation generation) {
    ts_generator *generator = &generation.generator;
    ts_box whole = ts_box_whole(&generator->shape);
    int64_t inner = ts_box_elements_from(&whole, 1);
    if ((generator->kind != TS_GENERATE_UNIFORM && generator->kind != TS_GENERATE_NORMAL) ||
        generation.skip || ts_box_elements_from(&generation.box, 1) != inner)
        return generation;
    ts_range outer = generation.box.range[0];
    generator->shape = (ts_shape){1, {ts_box_elements(&whole)}};
    generation.box = (ts_box){1, {{outer.start * inner, outer.count * inner}}};
    return generation;
}

static void generate(ts_queue *queue, const ts_generation *generation) {
    ts_generation task = flattened(*generation);
    ts_cpu_submit(queue, run_generate, &task, sizeof task);
}

const ts_generator_kernels ts_cpu_generator = {.generate = generate};
