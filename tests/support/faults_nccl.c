/* A stand-in for NCCL on the CPU, for FAULT=nccl. It is as strict as the real one: a rank's
 * transfers run one at a time, each waits for its peer, and the first with a peer blocks the
 * caller. So transfers that are launched in a bad order hang here too.
 *
 * With an argument, the CPU also poses as a GPU, which MPI cannot reach. FAULT=nccl=one-card is one
 * for all ranks. In the others each has its own: nccl=own-cards, nccl=missing where NCCL cannot be
 * loaded, and nccl=broken where it cannot start. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "faults.h"
#include "runtime/comm.h"

typedef struct transfer {
    struct transfer *next;
    bool sends;
    int peer, bytes;
    void *buffer;
    ts_event *event;
} transfer;

struct ts_nccl {
    MPI_Comm comm;
    bool (*is_connected)[2];
    transfer *queue;
    MPI_Request request; /* of the queue's first, once that has started */
};

enum { DATA, GREETING };

static ts_status load(void) {
    return strcmp(fault("nccl"), "missing") == 0 ? ts_fail(TS_FAILED, "cannot load NCCL") : TS_OK;
}

static ts_status make_id(ts_nccl_id *id) {
    *id = (ts_nccl_id){"an id"};
    return TS_OK;
}

static ts_status join(const ts_nccl_id *id, int ranks, int rank, ts_nccl **joined) {
    (void)rank;
    if (strcmp(fault("nccl"), "broken") == 0 || strcmp(id->bytes, "an id") != 0)
        return ts_fail(TS_FAILED, "NCCL cannot start");
    ts_nccl *nccl = *joined = ts_calloc(1, sizeof *nccl);
    MPI_Comm_dup(MPI_COMM_WORLD, &nccl->comm);
    nccl->is_connected = ts_calloc(ranks, sizeof *nccl->is_connected);
    nccl->request = MPI_REQUEST_NULL;
    return TS_OK;
}

static void leave(ts_nccl *nccl) {
    if (nccl->queue)
        abort();
    MPI_Comm_free(&nccl->comm);
    free(nccl->is_connected);
    free(nccl);
}

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): a later call completes the request. */
static void run_queue(ts_nccl *nccl) {
    for (transfer *first; (first = nccl->queue);) {
        if (nccl->request == MPI_REQUEST_NULL && first->sends)
            MPI_Issend(first->buffer, first->bytes, MPI_BYTE, first->peer, DATA, nccl->comm,
                       &nccl->request);
        else if (nccl->request == MPI_REQUEST_NULL)
            MPI_Irecv(first->buffer, first->bytes, MPI_BYTE, first->peer, DATA, nccl->comm,
                      &nccl->request);
        int done;
        MPI_Test(&nccl->request, &done, MPI_STATUS_IGNORE);
        if (!done)
            return;
        nccl->queue = first->next;
        free(first);
    }
}

static void greet(ts_nccl *nccl, bool sends, int peer) {
    MPI_Request both[2];
    MPI_Issend(NULL, 0, MPI_BYTE, peer, GREETING + sends, nccl->comm, &both[0]);
    MPI_Irecv(NULL, 0, MPI_BYTE, peer, GREETING + !sends, nccl->comm, &both[1]);
    for (int done = 0; !done; run_queue(nccl))
        MPI_Testall(2, both, &done, (MPI_Status[2]){0});
    nccl->is_connected[peer][sends] = true;
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

static void move(ts_nccl *nccl, bool sends, int peer, void *buffer, int64_t bytes,
                 ts_event *event) {
    if (!nccl->is_connected[peer][sends])
        greet(nccl, sends, peer);
    transfer **last = &nccl->queue;
    while (*last)
        last = &(*last)->next;
    *last = ts_calloc(1, sizeof **last);
    **last = (transfer){NULL, sends, peer, (int)bytes, buffer, event};
}

static bool has_moved(ts_nccl *nccl, ts_event *event) {
    run_queue(nccl);
    for (const transfer *waiting = nccl->queue; waiting; waiting = waiting->next)
        if (waiting->event == event)
            return false;
    return true;
}

static int64_t free_bytes(void) {
    return (int64_t)4 << 30;
}

void fault_add_nccl(ts_backend *backend, ts_device_identity *identity) {
    static const ts_nccl_library library = {load, make_id, join, leave, move, has_moved};
    const char *kind = fault("nccl");
    backend->nccl = &library;
    backend->is_host = !*kind;
    backend->free_bytes = free_bytes;
    if (*kind && strcmp(kind, "one-card") != 0)
        snprintf(identity->uuid, sizeof identity->uuid, "card-%d", ts_comm_rank());
}
