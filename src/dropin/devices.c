#include "dropin/devices.h"

#include <pthread.h>
#include <string.h>

#include "core/local_rank.h"
#include "dropin/driver.h"

/* The most workspace that stays allocated between calls. */
enum { KEPT_BYTES = 64 << 20 };

typedef struct {
    pthread_mutex_t lock, next_in_turn;
    ts_context *context;
    void *primary; /* the CUDA context */
    unsigned long long primary_id;
} device;

static device *device_of(int gpu) {
    static device all[1 + TS_MOST_GPUS] = {
        [0 ... TS_MOST_GPUS] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER}};
    return &all[1 + gpu];
}

int ts_device_for_host(void) {
    const char *choice = getenv("TESSERA_DEVICE");
    int count = choice && strcmp(choice, "cpu") == 0 ? 0 : ts_driver_count_gpus();
    if (count == 0)
        return TS_ON_CPU;
    int current = ts_driver_current_gpu(), rank = ts_local_rank();
    return current >= 0 ? current : rank > 0 ? rank % count : 0;
}

/* False if the program has reset the GPU, and with it all that the library had there. */
static bool has_primary(device *own, int gpu) {
    void *primary;
    if (!own->primary && !ts_driver.cuDevicePrimaryCtxRetain(&primary, gpu) &&
        !ts_driver.cuCtxGetId(primary, &own->primary_id))
        own->primary = primary;
    unsigned long long id;
    return own->primary && !ts_driver.cuCtxGetId(own->primary, &id) && id == own->primary_id;
}

/* Another thread may be capturing a graph, which by default forbids all threads to allocate. */
static void enter_gpu(const device *own, ts_loan *loan) {
    ts_driver.cuCtxGetCurrent(&loan->cuda_context);
    loan->was_current = loan->cuda_context == own->primary;
    ts_driver.cuCtxSetCurrent(own->primary);
    loan->capture_mode = TS_CAPTURE_RELAXED;
    ts_driver.cuThreadExchangeStreamCaptureMode(&loan->capture_mode);
}

/* Streams and kernels take memory too, and the library cannot go on if CUDA refuses it those. */
static bool has_room_to_start(void) {
    size_t available, total;
    return !ts_driver.cuMemGetInfo_v2(&available, &total) && available >= KEPT_BYTES;
}

/* A thread that multiplies in a loop would otherwise take the lock again before one that waits. */
static void lock_in_turn(device *own) {
    pthread_mutex_lock(&own->next_in_turn);
    pthread_mutex_lock(&own->lock);
    pthread_mutex_unlock(&own->next_in_turn);
}

static void lock_cpu(void) {
    lock_in_turn(device_of(TS_ON_CPU));
}

static void unlock_cpu(void) {
    pthread_mutex_unlock(&device_of(TS_ON_CPU)->lock);
}

/* The thread that was next in turn is not there. */
static void unlock_in_child(void) {
    pthread_mutex_init(&device_of(TS_ON_CPU)->next_in_turn, NULL);
    unlock_cpu();
}

/* OpenBLAS stops its threads before a fork, and hangs if a product is using them. So a fork waits
 * for ours. This comes after OpenBLAS is loaded, because the last handler runs first. */
static void hold_forks_back(void) {
    pthread_atfork(lock_cpu, unlock_cpu, unlock_in_child);
}

ts_call_fate ts_device_borrow(int gpu, ts_loan *loan) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!ts_library_load())
        return TS_CALL_UNSUPPORTED;
    pthread_once(&once, hold_forks_back);
    device *own = device_of(gpu);
    lock_in_turn(own);
    if (gpu != TS_ON_CPU && !has_primary(own, gpu)) {
        pthread_mutex_unlock(&own->lock);
        return TS_CALL_NO_GPU;
    }
    *loan = (ts_loan){.options = ts_library.context_defaults(), .gpu = gpu};
    loan->options.device = gpu == TS_ON_CPU ? TS_DEVICE_CPU : TS_DEVICE_CUDA;
    loan->options.gpu = gpu == TS_ON_CPU ? TS_AUTO : gpu;
    loan->options.kept_memory = KEPT_BYTES;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &loan->cancel_state);
    sched_getaffinity(0, sizeof loan->processors,
                      &loan->processors); /* OpenMP may bind the thread */
    /* The program may trap exceptions, flush subnormals or round another way. */
    fegetenv(&loan->arithmetic);
    fesetenv(FE_DFL_ENV);
    if (gpu != TS_ON_CPU)
        enter_gpu(own, loan);
    bool is_full = !own->context && gpu != TS_ON_CPU && !has_room_to_start();
    if (is_full || (!own->context && ts_library.context_create(&loan->options, &own->context))) {
        ts_device_return(loan);
        return ts_call_refuse(is_full ? "the GPU's memory is full" : ts_library.last_error());
    }
    loan->context = own->context;
    ts_library.context_set_stream(loan->context, NULL);
    return TS_CALL_TAKEN;
}

void ts_device_return(ts_loan *loan) {
    if (loan->gpu != TS_ON_CPU) {
        ts_driver.cuThreadExchangeStreamCaptureMode(&loan->capture_mode);
        ts_driver.cuCtxSetCurrent(loan->cuda_context);
    }
    fesetenv(&loan->arithmetic);
    if (CPU_COUNT(&loan->processors) > 0)
        sched_setaffinity(0, sizeof loan->processors, &loan->processors);
    pthread_mutex_unlock(&device_of(loan->gpu)->lock);
    pthread_setcancelstate(loan->cancel_state, NULL);
}
