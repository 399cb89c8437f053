/* Chooses and prepares the Fourier method of image/fourier.h for a kernel. */
#pragma once

#include "image/fourier.h"
#include "image/weights.h"
#include "runtime/device.h"

/* Pure. Whether transforms are faster than the direct sum, on an image of those sizes. If so, sets
 * the job's window and lengths. */
bool ts_fourier_choose(const ts_term *term, const int64_t *size, ts_fourier *job);

/* Then puts the weights, their spectrum and the workspace for that many values on the device, out
 * of its budget. */
void ts_fourier_prepare(ts_fourier *job, const ts_term *term, double values, ts_device *device,
                        ts_status *status);
