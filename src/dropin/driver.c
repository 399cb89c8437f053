#include "dropin/driver.h"

#include <dlfcn.h>
#include <pthread.h>

struct ts_driver ts_driver;
static int gpus;

static void load(void) {
    void *handle = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL);
#define BIND(name) (ts_driver.name = (__typeof__(ts_driver.name))dlsym(handle, #name))
    bool is_whole = handle && BIND(cuInit) && BIND(cuDeviceGetCount) &&
                    BIND(cuDevicePrimaryCtxRetain) && BIND(cuCtxGetCurrent) &&
                    BIND(cuCtxSetCurrent) && BIND(cuCtxGetDevice) && BIND(cuCtxGetId) &&
                    BIND(cuStreamIsCapturing) && BIND(cuStreamSynchronize) &&
                    BIND(cuThreadExchangeStreamCaptureMode) && BIND(cuMemGetInfo_v2) &&
                    BIND(cuMemcpyDtoHAsync_v2);
    if (!is_whole || ts_driver.cuInit(0) || ts_driver.cuDeviceGetCount(&gpus))
        gpus = 0;
}

int ts_driver_count_gpus(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return gpus < TS_MOST_GPUS ? gpus : TS_MOST_GPUS;
}

int ts_driver_current_gpu(void) {
    int count = ts_driver_count_gpus(), gpu;
    return count > 0 && !ts_driver.cuCtxGetDevice(&gpu) && gpu < count ? gpu : -1;
}

bool ts_driver_settle(void *stream) {
    int is_capturing;
    return !ts_driver.cuStreamIsCapturing(stream, &is_capturing) && !is_capturing &&
           !ts_driver.cuStreamSynchronize(stream);
}
