/* The CPU's kernels for images that have files of their own; see image/kernels.h. */
#pragma once

#include "image/fourier.h"

void ts_cpu_pass(const void *arguments);
void ts_cpu_median(const void *arguments);
void ts_cpu_fourier(const void *arguments);
void ts_cpu_gradient(const void *arguments);
void ts_cpu_flood(const void *arguments);
void ts_cpu_fourier_transform(const ts_fourier *job, const ts_phasor *roots, ts_phasor *cells);
