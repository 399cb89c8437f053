/* What the CPU back end's files share. */
#pragma once

#include "kernels/alignment.h"
#include "kernels/arithmetic.h"
#include "kernels/elementwise.h"
#include "kernels/fold.h"
#include "kernels/generator.h"
#include "kernels/gravity.h"
#include "kernels/hermite.h"
#include "kernels/image.h"
#include "kernels/jacobi.h"
#include "kernels/modular.h"
#include "kernels/multigrid.h"
#include "kernels/product.h"
#include "kernels/spiral.h"
#include "kernels/survey.h"

/* Loops over fewer elements than this are not worth waking a team of threads. */
enum { TS_CPU_PARALLEL_ELEMENTS = 1 << 15 };

/* In the type of its argument. */
#define TS_CPU_ROOT(value) _Generic((value), float: sqrtf, double: sqrt)(value)

/* Runs task(copy of arguments) in the queue's order, or at once if the queue is NULL. */
void ts_cpu_submit(ts_queue *queue, void (*task)(const void *), const void *arguments, size_t size);

extern const ts_generator_kernels ts_cpu_generator;
extern const ts_elementwise_kernels ts_cpu_elementwise;
extern const ts_fold_kernels ts_cpu_fold;
extern const ts_product_kernels ts_cpu_product;
extern const ts_modular_kernels ts_cpu_modular;
extern const ts_survey_kernels ts_cpu_survey;
extern const ts_jacobi_kernels ts_cpu_jacobi;
extern const ts_multigrid_kernels ts_cpu_multigrid;
extern const ts_gravity_kernels ts_cpu_gravity;
extern const ts_hermite_kernels ts_cpu_hermite;
extern const ts_image_kernels ts_cpu_image;
extern const ts_spiral_kernels ts_cpu_spiral;
extern const ts_alignment_kernels ts_cpu_alignment;
extern const ts_arithmetic_kernels ts_cpu_arithmetic;
