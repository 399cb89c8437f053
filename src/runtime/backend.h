/* A back end: memory, in-order asynchronous queues with events, and a table per kernel family.
 *
 * The layers above reach the CPU's and the GPU's code through these tables alone. They validate; a
 * back end only computes, communicates only by `nccl`, and aborts the job on a failure in
 * mid-flight. Only the main thread calls it. Functions that take a queue return at once, having
 * copied their arguments. */
#pragma once

#include "core/box.h"
#include "runtime/families.h"

typedef struct ts_queue ts_queue;
typedef struct ts_event ts_event;

typedef enum {
    TS_MEMORY_DEVICE,  /* what kernels work on */
    TS_MEMORY_STAGING, /* host memory that queues can copy to and from */
    TS_MEMORY_HOST,    /* host memory that no queue touches */
    TS_MEMORY_KINDS
} ts_memory;

/* `rows` runs of `width` bytes, between device and staging memory in any direction. */
typedef struct {
    void *to;
    const void *from;
    int64_t width, rows, to_pitch, from_pitch;
} ts_copy;

typedef struct {
    char name[96];
    char uuid[48]; /* tells cards apart where every rank sees its own as device 0; "" on the CPU */
    int index;     /* among the visible cards; -1 on the CPU */
    int multiprocessors;
    double least_flops[2]; /* that a large product by BLAS reaches, in f32 and f64; 0 on the CPU */
    int spared;            /* how many of those long kernels leave free for transfers */
} ts_device_identity;

/* NCCL's transfers are kernels, which may take this many multiprocessors. */
enum { TS_NCCL_MULTIPROCESSORS = 4 };

typedef struct {
    char bytes[128];
} ts_nccl_id;

typedef struct ts_nccl ts_nccl;

/* Transfers between the GPUs of ranks. runtime/transports/nccl.c puts them in order. */
typedef struct {
    /* Call it before the others. */
    ts_status (*load)(void);

    /* One rank makes an id, and all then join by it. */
    ts_status (*make_id)(ts_nccl_id *id);
    ts_status (*join)(const ts_nccl_id *id, int ranks, int rank, ts_nccl **joined);
    void (*leave)(ts_nccl *nccl);

    /* Queues a send or a receive behind this rank's earlier ones, and then records the event. The
     * first with a peer blocks until that peer has called too. */
    void (*move)(ts_nccl *nccl, bool sends, int peer, void *buffer, int64_t bytes, ts_event *event);

    /* Tests that event, and aborts the job if a connection has failed. */
    bool (*has_moved)(ts_nccl *nccl, ts_event *event);
} ts_nccl_library;

#define TS_FAMILY_FIELD(family) const struct ts_##family##_kernels *family; /* NOLINT: a name */

typedef struct {
    const char *name;
    const char *targets; /* the GPUs that the build has code for; NULL if it has none */
    bool is_host;        /* device memory is ordinary host memory */

    /* Describes a visible device, by its number modulo the count of devices. */
    ts_status (*open)(int number, ts_device_identity *identity);

    /* All the functions below are called between these two. `leave` takes what `enter` returned,
     * and restores the calling thread's state. */
    intptr_t (*enter)(const ts_device_identity *identity, int threads);
    void (*leave)(intptr_t before);

    /* Calls report(context, library, version) for each library behind this back end. */
    void (*versions)(void (*report)(void *, const char *, const char *), void *context);

    /* Bytes free on the device, for all the ranks that share it. Not for `is_host`. */
    int64_t (*free_bytes)(void);

    /* Whether kernels can use an address of the caller's. Not for `is_host`. */
    bool (*reaches)(const void *address);

    /* Device or staging memory, uninitialised; NULL when there is none. */
    void *(*allocate)(ts_memory kind, int64_t bytes);
    void (*release)(ts_memory kind, void *buffer);

    ts_queue *(*queue_create)(void);
    void (*queue_destroy)(ts_queue *queue);

    /* Blocks the caller until the queue has no more work. */
    void (*queue_finish)(ts_queue *queue);

    /* An event stands for the work before its latest record; a new one stands for none. */
    ts_event *(*event_create)(void);
    void (*event_destroy)(ts_event *event);
    void (*event_record)(ts_event *event, ts_queue *queue);

    /* Blocks the caller for at most `seconds`, and says whether the work is done. */
    bool (*event_wait)(ts_event *event, double seconds);

    /* Holds the queue's later work until what the event stands for now is done. */
    void (*queue_wait)(ts_queue *queue, ts_event *event);

    void (*copy)(ts_queue *queue, const ts_copy *copy);

    /* Fills device memory with zeros. */
    void (*clear)(ts_queue *queue, void *buffer, int64_t bytes);

    const ts_nccl_library *nccl; /* NULL on the CPU */

    TS_KERNEL_FAMILIES(TS_FAMILY_FIELD)
} ts_backend;

/* The CPU's kernels also take a NULL queue, and then run at once in the calling thread. */
extern const ts_backend ts_cpu_backend;

/* In a build without nvcc, `open` fails with that as its cause. */
extern const ts_backend ts_cuda_backend;
