/* Gives each rank its threads, its device and its share of memory. */
#pragma once

#include "runtime/device.h"

/* --check gets one of so many parts of the host's memory. */
enum { TS_CHECK_SHARE = 8 };

/* Collective. Returns this rank's number of OpenMP threads: its processors, divided among
 * the ranks that share them, unless OMP_NUM_THREADS is set. */
int ts_place_threads(void);

typedef struct {
    double cpus, cores; /* logical processors, and physical cores */
} ts_processor_share;

/* Collective. What this rank may run on, each divided among the ranks that may use it too. Ranks
 * meet by their host's name, since one machine can pose as several nodes. */
ts_processor_share ts_place_processor_share(void);

/* For a program, before MPI starts. Makes the card of this rank of a node the thread's own, for
 * good, and returns its number. Returns TS_AUTO if there is none to use, and leaves it to
 * ts_place_device to say why. */
int ts_place_gpu_early(int local_rank);

/* Collective; returns the agreed status. All ranks end up on the same kind of device. `gpu` may be
 * TS_AUTO. */
ts_status ts_place_device(ts_device *device, ts_device_choice choice, int gpu, int threads);

/* Collective. How many ranks use this rank's device. */
int ts_place_ranks_on_card(const ts_device_identity *mine);

typedef struct {
    int64_t cap;           /* --memory, or 0 */
    int64_t largest_array; /* in bytes; no slab needs to be larger */
    bool check;
} ts_memory_needs;

/* In bytes. The first two are those of the rank that has least. */
typedef struct {
    int64_t host, device;
    int64_t total; /* of all ranks together */
} ts_free_memory;

/* Collective; returns the agreed status. What the device's pool keeps idle counts as free. */
ts_status ts_place_memory(const ts_device *device, ts_free_memory *found);

/* Pure. Divides what one rank may use. Where the device is the host, `host` alone counts. */
ts_budget ts_budget_divide(int64_t host, int64_t device, bool is_host, ts_memory_needs needs);

/* The bytes of its node's free memory that this rank may take. */
int64_t ts_place_host_share(void);
