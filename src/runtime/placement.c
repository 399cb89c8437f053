#include "runtime/placement.h"

#include <math.h>
#include <omp.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/text.h"
#include "runtime/comm.h"
#include "runtime/log.h"
#include "runtime/system.h"

enum {
    LARGEST_SLAB = 16 << 20, /* larger ones cost more to pin than they save in calls */
    SMALLEST_SLAB = 1 << 10,
    SLABS_IN_BUDGET = 64,
    GPU_LIBRARY_RESERVE = 512 << 20, /* a rank's cuBLAS workspace and lazily loaded kernels */
};

/* The rest is for MPI, HDF5's caches and the page cache. */
static const double USABLE_HOST_SHARE = 0.8;

int ts_place_threads(void) {
    cpu_set_t mine;
    CPU_ZERO(&mine);
    sched_getaffinity(0, sizeof mine, &mine);
    cpu_set_t *all = ts_group_gather(ts_comm_node(), &mine, sizeof mine);
    double share = 0;
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        int sharers = 0;
        for (int rank = 0; rank < ts_group_size(ts_comm_node()); rank++)
            sharers += CPU_ISSET(cpu, &all[rank]) != 0;
        if (CPU_ISSET(cpu, &mine))
            share += 1.0 / sharers;
    }
    free(all);
    /* With binding on, OpenMP has already narrowed this thread's mask to one place. */
    if (!getenv("OMP_NUM_THREADS") && omp_get_proc_bind() == omp_proc_bind_false)
        return (int)ts_max((int64_t)(share + 1e-6), 1);
    return omp_get_max_threads();
}

static cpu_set_t usable_processors(void) {
    cpu_set_t usable;
    CPU_ZERO(&usable);
    sched_getaffinity(0, sizeof usable, &usable);
    /* With binding on, this thread's mask is only the first of OpenMP's places. */
    for (int place = 0; place < omp_get_num_places(); place++) {
        int count = omp_get_place_num_procs(place), *cpus = ts_calloc(count, sizeof *cpus);
        omp_get_place_proc_ids(place, cpus);
        for (int i = 0; i < count; i++)
            CPU_SET(cpus[i], &usable);
        free(cpus);
    }
    return usable;
}

ts_processor_share ts_place_processor_share(void) {
    struct {
        char host[72];
        cpu_set_t cpus, cores;
    } mine = {.cpus = usable_processors()}, *all;
    snprintf(mine.host, sizeof mine.host, "%.64s", ts_system_host().text);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &mine.cpus))
            CPU_SET(ts_system_core_of(cpu), &mine.cores);
    all = ts_group_gather(ts_comm_world(), &mine, sizeof mine);
    int neighbours = 0;
    for (int rank = 0; rank < ts_comm_size(); rank++)
        if (strcmp(all[rank].host, mine.host) == 0)
            all[neighbours++] = all[rank];
    ts_processor_share share = {0};
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        int on_cpu = 0, on_core = 0;
        for (int n = 0; n < neighbours; n++) {
            on_cpu += CPU_ISSET(cpu, &all[n].cpus) != 0;
            on_core += CPU_ISSET(cpu, &all[n].cores) != 0;
        }
        share.cpus += CPU_ISSET(cpu, &mine.cpus) ? 1.0 / on_cpu : 0;
        share.cores += CPU_ISSET(cpu, &mine.cores) ? 1.0 / on_core : 0;
    }
    free(all);
    /* So that six sixths make one. */
    return (ts_processor_share){rint(share.cpus * 1e6) / 1e6, rint(share.cores * 1e6) / 1e6};
}

static bool slurm_granted_gpus(void) {
    static const char *const variables[] = {"SLURM_JOB_GPUS", "SLURM_STEP_GPUS"};
    for (int v = 0; v < TS_LENGTH(variables); v++) {
        const char *value = getenv(variables[v]);
        if (value && *value)
            return true;
    }
    const char *count = getenv("SLURM_GPUS_ON_NODE");
    return count && strtol(count, NULL, 10) > 0;
}

static bool node_shows_a_gpu(void) {
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    return access("/dev/nvidiactl", F_OK) == 0 && (!visible || *visible);
}

int ts_place_gpu_early(int local_rank) {
    ts_device_identity card = {0};
    if (!node_shows_a_gpu() || ts_cuda_backend.open(local_rank, &card) != TS_OK)
        return TS_AUTO;
    ts_cuda_backend.enter(&card, 1);
    return card.index;
}

ts_status ts_place_device(ts_device *device, ts_device_choice choice, int gpu, int threads) {
    int number = gpu == TS_AUTO ? ts_group_rank(ts_comm_node()) : gpu;
    if (ts_comm_any(choice != TS_DEVICE_CPU)) {
        ts_status status = ts_device_open(device, &ts_cuda_backend, number, threads);
        if (!status && gpu != TS_AUTO && device->identity.index != gpu)
            status = ts_fail(TS_FAILED, "there is no GPU number %d", gpu);
        status = ts_comm_agree(status);
        if (!status)
            return TS_OK;
        ts_device_close(device);
        if (ts_comm_any(choice == TS_DEVICE_CUDA))
            return ts_fail(TS_FAILED, "--device cuda: no usable GPU: %s", ts_last_error());
        if (ts_comm_any(slurm_granted_gpus()))
            return ts_fail(TS_FAILED,
                           "Slurm granted this job GPUs, but none is usable: %s; give --device cpu "
                           "to run without them",
                           ts_last_error());
        if (ts_comm_any(node_shows_a_gpu()))
            ts_log_warning("running on the CPU, as no GPU is usable: %s", ts_last_error());
    }
    return ts_comm_agree(ts_device_open(device, &ts_cpu_backend, number, threads));
}

/* Slurm states a job's limit also where it enforces it by polling, without a cgroup. */
static int64_t slurm_node_memory(void) {
    static const char *const variables[][2] = {{"SLURM_MEM_PER_NODE", NULL},
                                               {"SLURM_MEM_PER_CPU", "SLURM_CPUS_ON_NODE"},
                                               {"SLURM_MEM_PER_GPU", "SLURM_GPUS_ON_NODE"}};
    for (int v = 0; v < TS_LENGTH(variables); v++) {
        const char *each = getenv(variables[v][0]);
        const char *count = variables[v][1] ? getenv(variables[v][1]) : "1";
        int64_t mebibytes = each && count ? strtoll(each, NULL, 10) * strtoll(count, NULL, 10) : -1;
        if (mebibytes >= 0)
            return mebibytes > 0 ? mebibytes << 20 : INT64_MAX;
    }
    return INT64_MAX;
}

int64_t ts_place_host_share(void) {
    int64_t node = ts_min(ts_system_free_memory(""), slurm_node_memory());
    return (int64_t)((double)node * USABLE_HOST_SHARE) / ts_group_size(ts_comm_node());
}

int ts_place_ranks_on_card(const ts_device_identity *mine) {
    ts_device_identity *all = ts_group_gather(ts_comm_node(), mine, sizeof *mine);
    int count = 1;
    for (int rank = 0; rank < ts_group_size(ts_comm_node()); rank++)
        if (rank != ts_group_rank(ts_comm_node()) && strcmp(all[rank].uuid, mine->uuid) == 0)
            count++;
    free(all);
    return count;
}

ts_budget ts_budget_divide(int64_t host, int64_t device, bool is_host, ts_memory_needs needs) {
    if (needs.cap) {
        host = ts_min(host, needs.cap);
        device = ts_min(device, needs.cap);
    }
    int64_t slab = ts_min(ts_min(host / SLABS_IN_BUDGET, LARGEST_SLAB), needs.largest_array);
    ts_budget budget = {.slab = ts_max(slab / SMALLEST_SLAB, 1) * SMALLEST_SLAB,
                        .check = needs.check ? host / TS_CHECK_SHARE : 0};
    budget.host = host - TS_STAGING_SLABS * budget.slab - budget.check;
    budget.device = is_host ? budget.host : device;
    return budget;
}

ts_status ts_place_memory(const ts_device *device, ts_free_memory *found) {
    /* The gather is also the barrier after which every rank on the card has its context. */
    int sharers = ts_place_ranks_on_card(&device->identity);
    bool is_host = device->backend->is_host;
    const int64_t *idle = device->pool.idle_bytes;
    int64_t host = ts_place_host_share() + idle[TS_MEMORY_STAGING] + idle[TS_MEMORY_HOST];
    int64_t own = idle[TS_MEMORY_DEVICE] +
                  (is_host ? host : device->backend->free_bytes() / sharers - GPU_LIBRARY_RESERVE);
    host = is_host ? own : host;
    ts_status status = TS_OK;
    if (ts_min(host, own) < TS_LEAST_MEMORY)
        status = ts_fail(TS_FAILED, "the %s has no memory free for %d rank%s",
                         own < host ? "GPU" : "node", sharers, ts_text_plural(sharers));
    found->host = ts_comm_least(host);
    found->device = ts_comm_least(own);
    found->total = ts_comm_total(ts_max(host, own));
    return ts_comm_agree(status);
}
