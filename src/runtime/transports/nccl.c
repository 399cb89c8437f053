/* The transport that NCCL carries.
 *
 * NCCL runs a rank's transfers one after another, and each waits for its peer. Ranks that launch
 * theirs in different orders therefore hang, and channels have no order among themselves. So the
 * two ranks of a piece first agree, by three empty MPI messages, that it is the next for both:
 *
 * 1. The follower says that it is ready.
 * 2. The leader asks for the transfer, and launches no other until it has the answer.
 * 3. The follower answers as soon as it awaits no answer itself. Both then launch.
 *
 * The moments of the answers order all transfers of all ranks. A leader waits only for ranks that
 * come after it in a fixed order, so no cycle of waits can form. */
#include "runtime/comm.h"
#include "runtime/transports/transport.h"

enum { FIRST_TAG = 200 }; /* above those of channels and of ts_comm_exchange */
enum { NEW, AWAITS_PEER, HEARD_PEER, AWAITS_ANSWER };

/* In the order of their numbers, the ranks of a ring would each wait for the next, and its
 * transfers would run one by one. This order scatters neighbours, which keeps such chains short. */
static bool leads(const ts_endpoint *end) {
    const uint32_t golden_ratio = 0x9e3779b1;
    return (uint32_t)ts_comm_rank() * golden_ratio < (uint32_t)end->peer * golden_ratio;
}

/* Two ranks may have a channel of one tag in each direction. */
static int tag_of(const ts_endpoint *end) {
    return FIRST_TAG + 2 * end->tag + (leads(end) == (end->direction == TS_CHANNEL_SEND));
}

static void expect(const ts_endpoint *end, ts_piece *piece) {
    MPI_Irecv(NULL, 0, MPI_BYTE, end->peer, tag_of(end), MPI_Comm_f2c(ts_comm_handle()),
              &piece->requests[0]);
}

static void tell(const ts_endpoint *end, ts_piece *piece) {
    MPI_Isend(NULL, 0, MPI_BYTE, end->peer, tag_of(end), MPI_Comm_f2c(ts_comm_handle()),
              &piece->requests[1]);
}

static bool is_quiet(ts_piece *piece) {
    int done;
    MPI_Status unused[TS_LENGTH(piece->requests)]; /* GCC warns of MPICH's MPI_STATUSES_IGNORE */
    MPI_Testall(TS_LENGTH(piece->requests), piece->requests, &done, unused);
    return done;
}

/* Takes the handshake as far as it can go, and says whether the piece may be launched now. */
static bool has_turn(ts_endpoint *end, ts_piece *piece) {
    bool *is_promised = &end->transport->is_promised;
    if (piece->stage == NEW) {
        piece->requests[1] = MPI_REQUEST_NULL;
        expect(end, piece);
        if (!leads(end))
            tell(end, piece);
        piece->stage = AWAITS_PEER;
    }
    if (piece->stage == AWAITS_PEER && is_quiet(piece))
        piece->stage = HEARD_PEER;
    if (piece->stage == HEARD_PEER && !*is_promised && !leads(end)) {
        /* A first launch blocks until the peer connects, so the answer must have left by then. */
        tell(end, piece);
        MPI_Wait(&piece->requests[1], MPI_STATUS_IGNORE);
        return true;
    }
    if (piece->stage == HEARD_PEER && !*is_promised) {
        expect(end, piece);
        tell(end, piece);
        *is_promised = true;
        piece->stage = AWAITS_ANSWER;
    }
    if (piece->stage != AWAITS_ANSWER || !is_quiet(piece))
        return false;
    *is_promised = false;
    return true;
}

static void launch(ts_endpoint *end, ts_piece *piece) {
    const ts_device *device = end->transport->device;
    piece->stage = NEW;
    device->backend->nccl->move(device->nccl, end->direction == TS_CHANNEL_SEND, end->peer,
                                piece->on_device, piece->bytes, piece->event);
}

static bool has_arrived(ts_endpoint *end, ts_piece *piece) {
    const ts_device *device = end->transport->device;
    return device->backend->nccl->has_moved(device->nccl, piece->event);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the table fixes the signature. */
static void open_channel(ts_endpoint *end, int64_t staging, ts_status *status) {
    (void)staging, (void)status;
    for (int p = 0; p < TS_PIECES_IN_FLIGHT; p++)
        end->pieces[p].event = ts_device_event(end->transport->device);
}

const ts_transport_kind ts_nccl_transport = {
    "nccl",
    open_channel,
    {[TS_CHANNEL_SEND] = {{NULL, has_turn}, {launch, has_arrived}},
     [TS_CHANNEL_RECEIVE] = {{NULL, has_turn}, {launch, has_arrived}}}};
