/* The few functions of CUDA's driver that the drop-in asks about the program's state. They are
 * declared here, so that it builds without CUDA. Each returns 0 on success. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { TS_MOST_GPUS = 64, TS_CAPTURE_RELAXED = 2 };

extern struct ts_driver {
    int (*cuInit)(unsigned flags);
    int (*cuDeviceGetCount)(int *count);
    int (*cuDevicePrimaryCtxRetain)(void **context, int gpu);
    int (*cuCtxGetCurrent)(void **context);
    int (*cuCtxSetCurrent)(void *context);
    int (*cuCtxGetDevice)(int *gpu);
    int (*cuCtxGetId)(void *context, unsigned long long *id);
    int (*cuStreamIsCapturing)(void *stream, int *status);
    int (*cuStreamSynchronize)(void *stream);
    int (*cuThreadExchangeStreamCaptureMode)(int *mode);
    int (*cuMemGetInfo_v2)(size_t *available, size_t *total);
    int (*cuMemcpyDtoHAsync_v2)(void *to, const void *from, size_t bytes, void *stream);
} ts_driver;

/* How many GPUs can be used. Unless that is 0, ts_driver is filled. */
int ts_driver_count_gpus(void);

/* The GPU of the thread's CUDA context, or -1. */
int ts_driver_current_gpu(void);

/* Waits for a stream of the current context. False if it is being captured, or has failed. */
bool ts_driver_settle(void *stream);
