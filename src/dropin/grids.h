/* BLACS process grids, each with a context of the library. */
#pragma once

#include "dropin/devices.h"

typedef struct {
    int handle; /* the BLACS context */
    int size[2], place[2];
    const void *scalapack; /* any address in that library */
    void (*igamx2d)(int, char *, char *, int, int, int *, int, int *, int *, int, int, int);
} ts_grid;

/* False if this process is in no grid with that handle. */
bool ts_grid_find(int handle, const void *scalapack, ts_grid *grid);

/* Collective. The greatest of the ranks' values, which are not negative. Of fates, that is
 * TS_CALL_TAKEN only if all ranks say so. */
int ts_grid_greatest(const ts_grid *grid, int value);

/* Once the library is loaded: whether it has the same MPI as the grid, and can reach its ranks. */
bool ts_grid_is_reachable(const ts_grid *grid);

/* Collective, for a grid that all ranks can reach. The context lasts until the program frees the
 * grid. NULL if there is none, and the library's last error then says why. */
ts_context *ts_grid_context(const ts_grid *grid, const ts_context_options *options);
