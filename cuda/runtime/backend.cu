/* A GPU as a device: queues are CUDA streams and events are CUDA events. */
#include <dlfcn.h>
#include <sched.h>
#include <stdio.h>

#include "cuda/runtime/common.cuh"

extern "C" {
#include "runtime/clock.h"
}

void ts_cuda_require(cudaError_t error, const char *doing) {
    if (error != cudaSuccess)
        ts_abort(TS_FAILED, "CUDA failed while %s: %s", doing, cudaGetErrorString(error));
}

/* Whether this kernel can be loaded tells whether the build has code for the card. */
static __global__ void any_kernel(void) {
}

static thread_local int multiprocessors, spared; /* of the entered card */

int ts_cuda_multiprocessors(void) {
    return multiprocessors - spared;
}

int ts_cuda_spared_multiprocessors(void) {
    return spared;
}

static void format_uuid(const cudaUUID_t *uuid, char *text) {
    text += sprintf(text, "GPU");
    for (int i = 0; i < 16; i++) {
        bool starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
        text += sprintf(text, starts_group ? "-%02x" : "%02x", (unsigned char)uuid->bytes[i]);
    }
}

/* The runtime has no way to put back the caller's choice of a card without also starting that card,
 * so these two come from the driver. They are used once a card has been found. */
template <typename Function> static Function from_driver(const char *name) {
    return (Function)dlsym(dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL), name);
}

static intptr_t current_cuda_context(void) {
    static auto get = from_driver<int (*)(intptr_t *)>("cuCtxGetCurrent");
    intptr_t context = 0;
    get(&context);
    return context;
}

static void leave(intptr_t before) {
    static auto set = from_driver<int (*)(intptr_t)>("cuCtxSetCurrent");
    set(before);
}

static intptr_t enter(const ts_device_identity *identity, int) {
    intptr_t before = current_cuda_context();
    ts_cuda_require(cudaSetDevice(identity->index), "choosing the GPU");
    multiprocessors = identity->multiprocessors;
    spared = identity->spared;
    return before;
}

static ts_status open_gpu(int number, ts_device_identity *identity) {
    int count = 0, driver = 0;
    cudaDriverGetVersion(&driver);
    if (driver == 0)
        return ts_fail(TS_FAILED, "no NVIDIA driver is installed");
    cudaError_t error = cudaGetDeviceCount(&count);
    if (error != cudaSuccess)
        return ts_fail(TS_FAILED, "%s", cudaGetErrorString(error));

    identity->index = number % count;
    intptr_t before = current_cuda_context();
    cudaDeviceProp properties;
    cudaFuncAttributes attributes;
    error = cudaSetDevice(identity->index);
    if (error == cudaSuccess)
        error = cudaGetDeviceProperties(&properties, identity->index);
    if (error == cudaSuccess)
        error = cudaFuncGetAttributes(&attributes, any_kernel);
    int ratio = 1;
    if (error == cudaSuccess)
        error = cudaDeviceGetAttribute(&ratio, cudaDevAttrSingleToDoublePrecisionPerfRatio,
                                       identity->index);
    leave(before);
    if (error != cudaSuccess)
        return ts_fail(TS_FAILED, "GPU %d: %s", identity->index, cudaGetErrorString(error));
    snprintf(identity->name, sizeof identity->name, "%.90s", properties.name);
    identity->multiprocessors = properties.multiProcessorCount;
    /* A multiprocessor has at least 64 lanes for multiply-adds, and runs at 1 GHz or more. */
    identity->least_flops[0] = properties.multiProcessorCount * 128e9;
    identity->least_flops[1] = identity->least_flops[0] / ratio;
    format_uuid(&properties.uuid, identity->uuid);
    return TS_OK;
}

static void versions(void (*report)(void *, const char *, const char *), void *context) {
    char text[32];
    int driver = 0;
    snprintf(text, sizeof text, "%d.%d", CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10);
    report(context, "cuda", text);
    ts_cuda_require(cudaDriverGetVersion(&driver), "asking for the driver's version");
    snprintf(text, sizeof text, "%d.%d", driver / 1000, driver % 1000 / 10);
    report(context, "cuda_driver", text);
    if (ts_cuda_blas_version())
        report(context, "cublas", ts_cuda_blas_version());
    if (ts_cuda_nccl_version())
        report(context, "nccl", ts_cuda_nccl_version());
}

static int64_t free_bytes(void) {
    size_t available, total;
    ts_cuda_require(cudaMemGetInfo(&available, &total), "asking for the free memory");
    return (int64_t)available;
}

static bool reaches(const void *address) {
    cudaPointerAttributes found;
    int card;
    ts_cuda_require(cudaPointerGetAttributes(&found, address), "asking where an array is");
    ts_cuda_require(cudaGetDevice(&card), "asking for the GPU");
    return found.type == cudaMemoryTypeManaged ||
           (found.type == cudaMemoryTypeDevice && found.device == card);
}

static void *allocate(ts_memory kind, int64_t bytes) {
    void *buffer;
    cudaError_t error =
        kind == TS_MEMORY_DEVICE ? cudaMalloc(&buffer, bytes) : cudaMallocHost(&buffer, bytes);
    if (error == cudaErrorMemoryAllocation) {
        cudaGetLastError(); /* clears it, or the next launch would be blamed */
        return NULL;
    }
    ts_cuda_require(error, "allocating memory");
    return buffer;
}

static void release(ts_memory kind, void *buffer) {
    ts_cuda_require(kind == TS_MEMORY_DEVICE ? cudaFree(buffer) : cudaFreeHost(buffer),
                    "freeing memory");
}

static ts_queue *queue_create(void) {
    cudaStream_t stream;
    ts_cuda_require(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "making a stream");
    return (ts_queue *)stream;
}

static void queue_destroy(ts_queue *queue) {
    ts_cuda_require(cudaStreamDestroy(ts_cuda_stream(queue)), "destroying a stream");
}

static void queue_finish(ts_queue *queue) {
    ts_cuda_require(cudaStreamSynchronize(ts_cuda_stream(queue)), "running a kernel or a copy");
}

static ts_event *event_create(void) {
    cudaEvent_t event;
    ts_cuda_require(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "making an event");
    return (ts_event *)event;
}

static void event_destroy(ts_event *event) {
    ts_cuda_require(cudaEventDestroy((cudaEvent_t)event), "destroying an event");
}

static void event_record(ts_event *event, ts_queue *queue) {
    ts_cuda_require(cudaEventRecord((cudaEvent_t)event, ts_cuda_stream(queue)),
                    "recording an event");
}

/* CUDA has no timed wait, and a sleep would overshoot short kernels, so this polls. */
static bool event_wait(ts_event *event, double seconds) {
    double deadline = ts_clock_now() + seconds;
    cudaError_t state;
    while ((state = cudaEventQuery((cudaEvent_t)event)) == cudaErrorNotReady) {
        if (ts_clock_now() >= deadline)
            return false;
        sched_yield();
    }
    ts_cuda_require(state, "running a kernel or a copy");
    return true;
}

static void queue_wait(ts_queue *queue, ts_event *event) {
    ts_cuda_require(cudaStreamWaitEvent(ts_cuda_stream(queue), (cudaEvent_t)event, 0),
                    "ordering two streams");
}

static void queue_copy(ts_queue *queue, const ts_copy *copy) {
    cudaStream_t stream = ts_cuda_stream(queue);
    /* A 2-D copy takes no pitch of 2 GiB, but such a buffer has few rows. */
    if (copy->rows > 1 && ts_max(copy->to_pitch, copy->from_pitch) <= INT32_MAX) {
        ts_cuda_require(cudaMemcpy2DAsync(copy->to, copy->to_pitch, copy->from, copy->from_pitch,
                                          copy->width, copy->rows, cudaMemcpyDefault, stream),
                        "copying");
        return;
    }
    for (int64_t row = 0; row < copy->rows; row++)
        ts_cuda_require(cudaMemcpyAsync((char *)copy->to + row * copy->to_pitch,
                                        (const char *)copy->from + row * copy->from_pitch,
                                        copy->width, cudaMemcpyDefault, stream),
                        "copying");
}

void ts_cuda_clear(ts_queue *queue, void *buffer, int64_t bytes) {
    ts_cuda_require(cudaMemsetAsync(buffer, 0, bytes, ts_cuda_stream(queue)), "clearing memory");
}

#define QUOTE(...) #__VA_ARGS__
#define TEXT_OF(...) QUOTE(__VA_ARGS__)

#define FAMILY(family) .family = &ts_cuda_##family,

extern "C" const ts_backend ts_cuda_backend = {.name = "cuda",
                                               .targets = TEXT_OF(__CUDA_ARCH_LIST__),
                                               .is_host = false,
                                               .open = open_gpu,
                                               .enter = enter,
                                               .leave = leave,
                                               .versions = versions,
                                               .free_bytes = free_bytes,
                                               .reaches = reaches,
                                               .allocate = allocate,
                                               .release = release,
                                               .queue_create = queue_create,
                                               .queue_destroy = queue_destroy,
                                               .queue_finish = queue_finish,
                                               .event_create = event_create,
                                               .event_destroy = event_destroy,
                                               .event_record = event_record,
                                               .event_wait = event_wait,
                                               .queue_wait = queue_wait,
                                               .copy = queue_copy,
                                               .clear = ts_cuda_clear,
                                               .nccl = &ts_cuda_nccl,
                                               TS_KERNEL_FAMILIES(FAMILY)};
