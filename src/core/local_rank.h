/* Which of its node's ranks a process is, before or without MPI. */
#pragma once

#include <stdlib.h>

#include "tessera.h"

/* As the launcher gives it, or TS_AUTO. Slurm's comes last, since another launcher's ranks inherit
 * it, and counts only in a step, since a batch script has it too. */
static inline int ts_local_rank(void) {
    static const char *const variables[] = {
        "OMPI_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_RANK",
        "MVP_COMM_WORLD_LOCAL_RANK",  "MPI_LOCALRANKID",
        "PALS_LOCAL_RANKID",          NULL};
    const char *text = NULL;
    for (const char *const *name = variables; !text && *name; name++)
        text = getenv(*name);
    if (!text && getenv("SLURM_STEP_ID"))
        text = getenv("SLURM_LOCALID");
    char *end;
    long rank = text ? strtol(text, &end, 10) : -1;
    return rank >= 0 && rank <= INT32_MAX && end != text && !*end ? (int)rank : TS_AUTO;
}
