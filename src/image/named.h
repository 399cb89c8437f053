/* The built-in kernels, such as gaussian:2. Pure. */
#pragma once

#include "image/weights.h"

#define TS_NAMED_KERNELS                                                                           \
    "laplacian, sobel, sharpen, box:N, gaussian:SIGMA, log:SIGMA, dog:SIGMA1:SIGMA2, median:N, "   \
    "min:N, max:N or canny:SIGMA:LOW:HIGH"

/* Whether the text is a built-in kernel's name, with or without valid arguments. */
bool ts_kernel_is_named(const char *text);

/* Whether it names one whose result is the same quantity as the image. */
bool ts_kernel_only_smooths(const char *text);

/* For two or three filtered axes. */
ts_status ts_kernel_named(const char *text, int axes, bool correlates, ts_kernel *kernel);
