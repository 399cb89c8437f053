#include "runtime/comm.h"

#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/box.h"
#include "runtime/current.h"
#include "runtime/mpi_library.h"
#include "runtime/system.h"

/* A group of one rank never uses its communicator. */
struct ts_group {
    MPI_Comm comm;
    int rank, size;
};

struct ts_ranks {
    ts_group world, node;
    int node_count;
    MPI_Op merge_op;
    bool takes_device_buffers;
};

/* MPI passes an operation no context. */
static _Thread_local void (*current_merge)(void *into, const void *other);

static _Thread_local bool goes_alone;

void ts_comm_go_alone(bool is_alone) {
    goes_alone = is_alone;
}

static const struct ts_ranks *ranks(void) {
    static const struct ts_ranks alone = {{.size = 1}, {.size = 1}, .node_count = 1};
    const struct ts_ranks *own = ts_current()->ranks;
    return own && !goes_alone ? own : &alone;
}

static ts_group describe(MPI_Comm comm) {
    ts_group group = {.comm = comm};
    MPI_Comm_rank(comm, &group.rank);
    MPI_Comm_size(comm, &group.size);
    return group;
}

/* Another thread may not call MPI. It exits instead, and the launcher then ends the other ranks. */
static bool is_mpi_running(void) {
    int has_started, has_ended;
    MPI_Initialized(&has_started);
    MPI_Finalized(&has_ended);
    return has_started && !has_ended;
}

int ts_comm_rank_to_blame(void) {
    int rank = ts_comm_rank();
    if (ts_comm_size() == 1 && is_mpi_running())
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    return rank;
}

void ts_comm_abort(ts_status status) {
    if (ts_comm_size() > 1 && pthread_equal(pthread_self(), ts_current()->caller))
        MPI_Abort(ts_comm_world()->comm, (int)status);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): MPI fixes the signature. */
static void on_mpi_error(MPI_Comm *comm, int *code, ...) {
    (void)comm;
    char cause[MPI_MAX_ERROR_STRING];
    int length;
    MPI_Error_string(*code, cause, &length);
    ts_abort(TS_FAILED, "MPI failed: %s", cause);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): MPI fixes the signature. */
static void merge_items(void *in, void *in_out, int *count, MPI_Datatype *type) {
    int size;
    MPI_Type_size(*type, &size);
    for (int64_t i = 0; i < *count; i++)
        current_merge((char *)in_out + i * size, (const char *)in + i * size);
}

/* MPI may put ranks that share a machine into different node groups, and does so for all of them
 * under some versions of PMIx. They would each take the first GPU and all the memory, so groups
 * that name one machine are joined. */
static ts_group find_node(void) {
    const char *slurm_node = getenv("SLURMD_NODENAME"); /* several may be on one host */
    ts_text own = {{0}};
    snprintf(own.text, sizeof own.text, "%.64s %.36s %.64s", ts_system_host().text,
             ts_system_boot().text, slurm_node ? slurm_node : "");
    MPI_Comm comm;
    MPI_Comm_split_type(ts_comm_world()->comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &comm);
    MPI_Bcast(&own, sizeof own, MPI_BYTE, 0, comm);
    MPI_Comm_free(&comm);

    ts_text *names = ts_group_gather(ts_comm_world(), &own, sizeof own);
    int first = 0;
    while (strcmp(names[first].text, own.text) != 0)
        first++;
    free(names);
    MPI_Comm_split(ts_comm_world()->comm, first, ts_comm_rank(), &comm);
    return describe(comm);
}

ts_status ts_comm_join(int communicator) {
    if (!is_mpi_running())
        return ts_fail(TS_BAD_INPUT, "MPI is not running; call MPI_Init first, or make a context "
                                     "of one rank, without a communicator");
    MPI_Comm given = MPI_Comm_f2c(communicator), own;
    int is_inter = 0;
    if (given && given != MPI_COMM_NULL)
        MPI_Comm_test_inter(given, &is_inter);
    if (!given || given == MPI_COMM_NULL || is_inter)
        return ts_fail(TS_BAD_INPUT, "the communicator is null, unknown or an intercommunicator");
    MPI_Comm_dup(given, &own);
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(on_mpi_error, &handler);
    MPI_Comm_set_errhandler(own, handler);
    MPI_Errhandler_free(&handler);

    struct ts_ranks *joined = ts_calloc(1, sizeof *joined);
    joined->world = describe(own);
    ts_current()->ranks = joined;
    joined->node = find_node();
    joined->node_count = (int)ts_comm_total(joined->node.rank == 0);
    joined->takes_device_buffers = ts_mpi_library_takes_device_buffers();
    MPI_Op_create(merge_items, 1, &joined->merge_op);
    return TS_OK;
}

void ts_comm_leave(void) {
    struct ts_ranks *joined = ts_current()->ranks;
    ts_current()->ranks = NULL;
    int has_ended = 1;
    if (joined)
        MPI_Finalized(&has_ended);
    if (!has_ended) {
        MPI_Op_free(&joined->merge_op);
        MPI_Comm_free(&joined->node.comm);
        MPI_Comm_free(&joined->world.comm);
    }
    free(joined);
}

int ts_comm_handle(void) {
    return MPI_Comm_c2f(ts_comm_world()->comm);
}

int ts_comm_rank(void) {
    return ts_comm_world()->rank;
}

int ts_comm_size(void) {
    return ts_comm_world()->size;
}

int ts_comm_nodes(void) {
    return ranks()->node_count;
}

ts_text ts_comm_library(void) {
    return ts_mpi_library_name();
}

bool ts_comm_takes_device_buffers(void) {
    return ranks()->takes_device_buffers;
}

static ts_status adopt_status(int rank, ts_status status) {
    ts_comm_broadcast_from(rank, &status, sizeof status);
    if (!status)
        return TS_OK;
    char message[TS_MESSAGE_SIZE];
    snprintf(message, sizeof message, "%s", ts_last_error());
    ts_comm_broadcast_from(rank, message, sizeof message);
    return ts_fail(status, "%s", message);
}

ts_status ts_comm_agree(ts_status status) {
    int64_t failures = ts_comm_total(status != TS_OK);
    if (failures == 0)
        return TS_OK;
    int first = (int)ts_comm_least(status ? ts_comm_rank() : ts_comm_size());
    if (ts_comm_rank() == first && failures < ts_comm_size())
        ts_set_error("rank %d on %s: %s", first, ts_system_host().text, ts_last_error());
    return adopt_status(first, status);
}

ts_status ts_comm_follow(ts_status status) {
    return adopt_status(0, status);
}

const ts_group *ts_comm_world(void) {
    return &ranks()->world;
}

const ts_group *ts_comm_node(void) {
    return &ranks()->node;
}

ts_group *ts_group_split(int colour) {
    ts_group *group = ts_calloc(1, sizeof *group);
    *group = (ts_group){MPI_COMM_NULL, .size = 1};
    if (ts_comm_size() > 1) {
        MPI_Comm_split(ts_comm_world()->comm, colour, ts_comm_rank(), &group->comm);
        *group = describe(group->comm);
    }
    return group;
}

void ts_group_free(ts_group *group) {
    if (group && group->comm != MPI_COMM_NULL)
        MPI_Comm_free(&group->comm);
    free(group);
}

int ts_group_rank(const ts_group *group) {
    return group->rank;
}

int ts_group_size(const ts_group *group) {
    return group->size;
}

void *ts_group_gather(const ts_group *group, const void *mine, int bytes) {
    void *all = ts_calloc(group->size, bytes);
    if (group->size == 1)
        return memcpy(all, mine, bytes);
    MPI_Allgather(mine, bytes, MPI_BYTE, all, bytes, MPI_BYTE, group->comm);
    return all;
}

static void reduce_in_pieces(const ts_group *group, char *items, int64_t count, int size,
                             MPI_Datatype type, MPI_Op op) {
    const int64_t piece = 1 << 17; /* bounds MPI's own temporary buffers as well as the count */
    for (int64_t done = 0; group->size > 1 && done < count; done += piece)
        MPI_Allreduce(MPI_IN_PLACE, items + done * size, (int)ts_min(piece, count - done), type, op,
                      group->comm);
}

void ts_group_merge(const ts_group *group, void *items, int64_t count, int size,
                    void (*merge)(void *, const void *)) {
    if (group->size == 1)
        return;
    MPI_Datatype item;
    MPI_Type_contiguous(size, MPI_BYTE, &item);
    MPI_Type_commit(&item);
    current_merge = merge;
    reduce_in_pieces(group, items, count, size, item, ranks()->merge_op);
    MPI_Type_free(&item);
}

static void merge_norms(void *into, const void *other) {
    *(double *)into = hypot(*(double *)into, *(const double *)other);
}

void ts_group_combine(const ts_group *group, ts_combine how, double *values, int64_t count) {
    if (how == TS_COMBINE_NORM)
        ts_group_merge(group, values, count, sizeof *values, merge_norms);
    else
        reduce_in_pieces(group, (char *)values, count, sizeof *values, MPI_DOUBLE,
                         how == TS_COMBINE_SUM ? MPI_SUM : MPI_MAX);
}

void ts_comm_add(int64_t *integers, int64_t count) {
    reduce_in_pieces(ts_comm_world(), (char *)integers, count, sizeof *integers, MPI_INT64_T,
                     MPI_SUM);
}

void ts_comm_share(void *items, int size, ts_range own) {
    if (ts_comm_size() == 1)
        return;
    int *starts = ts_group_gather(ts_comm_world(), &(int){(int)own.start}, sizeof(int));
    int *counts = ts_group_gather(ts_comm_world(), &(int){(int)own.count}, sizeof(int));
    MPI_Datatype item;
    MPI_Type_contiguous(size, MPI_BYTE, &item);
    MPI_Type_commit(&item);
    MPI_Allgatherv(MPI_IN_PLACE, 0, item, items, counts, starts, item, ts_comm_world()->comm);
    MPI_Type_free(&item);
    free(starts);
    free(counts);
}

int64_t ts_comm_least(int64_t value) {
    reduce_in_pieces(ts_comm_world(), (char *)&value, 1, sizeof value, MPI_INT64_T, MPI_MIN);
    return value;
}

int64_t ts_comm_total(int64_t value) {
    reduce_in_pieces(ts_comm_world(), (char *)&value, 1, sizeof value, MPI_INT64_T, MPI_SUM);
    return value;
}

uint64_t ts_comm_total_digest(uint64_t part) {
    uint64_t *parts = ts_group_gather(ts_comm_world(), &part, sizeof part), total = 0;
    for (int rank = 0; rank < ts_comm_size(); rank++)
        total += parts[rank];
    free(parts);
    return total;
}

bool ts_comm_any(bool condition) {
    return ts_comm_total(condition) > 0;
}

void ts_comm_barrier(void) {
    if (ts_comm_size() > 1)
        MPI_Barrier(ts_comm_world()->comm);
}

void ts_comm_broadcast_from(int root, void *data, int bytes) {
    if (ts_comm_size() > 1)
        MPI_Bcast(data, bytes, MPI_BYTE, root, ts_comm_world()->comm);
}

void ts_comm_broadcast(void *data, int bytes) {
    ts_comm_broadcast_from(0, data, bytes);
}

void ts_comm_exchange(const void *out, int out_bytes, int to, void *in, int in_bytes, int from) {
    enum { TAG = 100 }; /* above those of channels */
    MPI_Sendrecv(out, out_bytes, MPI_BYTE, out_bytes ? to : MPI_PROC_NULL, TAG, in, in_bytes,
                 MPI_BYTE, in_bytes ? from : MPI_PROC_NULL, TAG, ts_comm_world()->comm,
                 MPI_STATUS_IGNORE);
}

void *ts_comm_collect(const void *own, int size, int64_t *count) {
    int64_t *counts = ts_group_gather(ts_comm_world(), count, sizeof *count);
    ts_range mine = {0, *count};
    *count = 0;
    for (int rank = 0; rank < ts_comm_size(); rank++) {
        mine.start += rank < ts_comm_rank() ? counts[rank] : 0;
        *count += counts[rank];
    }
    free(counts);
    char *all = ts_calloc(*count, size);
    if (mine.count > 0)
        memcpy(all + mine.start * size, own, mine.count * size);
    ts_comm_share(all, size, mine);
    return all;
}

void *ts_comm_transpose(const void *items, int size) {
    void *theirs = ts_calloc(ts_comm_size(), size);
    if (ts_comm_size() == 1)
        return memcpy(theirs, items, size);
    MPI_Alltoall(items, size, MPI_BYTE, theirs, size, MPI_BYTE, ts_comm_world()->comm);
    return theirs;
}

void ts_comm_await_turn(void *state, int bytes) {
    memset(state, 0, bytes);
    if (ts_comm_rank() > 0)
        ts_comm_exchange(NULL, 0, 0, state, bytes, ts_comm_rank() - 1);
}

void ts_comm_end_turn(void *state, int bytes) {
    int last = ts_comm_size() - 1;
    if (ts_comm_rank() < last)
        ts_comm_exchange(state, bytes, ts_comm_rank() + 1, NULL, 0, 0);
    ts_comm_broadcast_from(last, state, bytes);
}
