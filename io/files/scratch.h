/* Files for an input's decoded copy, which rank 0 writes and all ranks read. They lie in
 * $TESSERA_SCRATCH, or else beside the output, and lose their names once all ranks have them open.
 */
#pragma once

#include <limits.h>

#include "core/text.h"

typedef struct {
    const char *input; /* for messages */
    int descriptor;    /* -1 until it is open */
    char path[PATH_MAX];
} ts_scratch;

/* Rank 0. Refuses a folder that has no room for `bytes`, with `excess` as the cause. `output` is
 * the run's, or NULL. */
ts_status ts_scratch_create(ts_scratch *file, const char *output, int64_t bytes,
                            const char *excess);

/* Collective; returns the agreed status. Opens the file on the other ranks, if rank 0 passes TS_OK,
 * and removes its name in any case. */
ts_status ts_scratch_share(ts_scratch *file, ts_status status);

/* The status of a read or a write that ended with that error number, or with 0. */
ts_status ts_scratch_outcome(const char *input, int error);
