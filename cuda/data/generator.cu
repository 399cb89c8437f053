#include "cuda/runtime/common.cuh"

extern "C" {
#include "data/generator.h"
#include "data/generator_values.h"
}

static __global__ void generate_box(const __grid_constant__ ts_generation generation,
                                    int64_t elements) {
    const ts_generator *generator = &generation.generator;
    ts_range columns = generation.box.range[generation.box.axes - 1];
    for (int64_t i = ts_cuda_thread(); i < elements; i += ts_cuda_threads()) {
        ts_generator_line line = ts_generator_locate(&generation, i / columns.count);
        int64_t column = columns.start + i % columns.count;
        double value = ts_narrow(ts_generator_value(generator, generator->kind, line, column),
                                 generator->dtype);
        int64_t skipped = generation.skip ? i / generation.run * generation.skip : 0;
        if (ts_dtype_is_complex(generator->dtype))
            ts_element_set_complex(
                generation.to, generation.dtype, i + skipped, value,
                ts_narrow(ts_generator_imag(generator, line, column), generator->dtype));
        else
            ts_element_set_real(generation.to, generation.dtype, i + skipped, value);
    }
}

static void generate(ts_queue *queue, const ts_generation *generation) {
    int64_t elements = ts_box_elements(&generation->box);
    ts_cuda_launch_each(generate_box, elements, queue, "generating an operand", *generation,
                        elements);
}

const ts_generator_kernels ts_cuda_generator = {.generate = generate};
