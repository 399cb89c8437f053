/* What the peers that run on several ranks share. */
#pragma once

#include <mpi.h>

#include "tests/bench/peer.h"

static inline void peer_require(bool holds, const char *what) {
    if (!holds) {
        fprintf(stderr, "peer: %s\n", what);
        MPI_Abort(MPI_COMM_WORLD, 1);
        exit(1);
    }
}

/* Seconds, once all the ranks have come this far. */
static inline double peer_time(void) {
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Wtime();
}
