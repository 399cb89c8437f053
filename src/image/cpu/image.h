/* The CPU's kernels for images that have files of their own. Each takes its job of image/kernels.h.
 */
#pragma once

#include "image/fourier.h"

void ts_cpu_pass(const void *pass);
void ts_cpu_median(const void *median);
void ts_cpu_fourier(const void *fourier);
void ts_cpu_gradient(const void *gradient);
void ts_cpu_flood(const void *flood);

/* The forward transform of one patch, with that job's lengths. All is in host memory. */
void ts_cpu_fourier_transform(const ts_fourier *job, const ts_phasor *roots, ts_phasor *cells);
