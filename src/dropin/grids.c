#include "dropin/grids.h"

#include <dlfcn.h>
#include <mpi.h>
#include <pthread.h>

#include "dropin/originals.h"

/* What Cblacs_get is asked, for the handle of a grid's own communicator. */
enum { GRID_COMMUNICATOR = 10 };

/* The MPI that libtessera is linked with, and the attribute under which a grid's communicator keeps
 * its context. */
static struct {
    __typeof__(MPI_Comm_size) *size;
    __typeof__(MPI_Comm_get_attr) *get;
    __typeof__(MPI_Comm_set_attr) *set;
    int key;
} mpi;

bool ts_grid_find(int handle, const void *scalapack, ts_grid *grid) {
    void (*describe)(int, int *, int *, int *, int *);
    *grid = (ts_grid){handle, .scalapack = scalapack};
    if (TS_FIND_BESIDE(describe, "Cblacs_gridinfo", scalapack) &&
        TS_FIND_BESIDE(grid->igamx2d, "Cigamx2d", scalapack))
        describe(handle, &grid->size[0], &grid->size[1], &grid->place[0], &grid->place[1]);
    return grid->size[0] > 0 && grid->size[1] > 0;
}

int ts_grid_greatest(const ts_grid *grid, int value) {
    grid->igamx2d(grid->handle, "All", " ", 1, 1, &value, 1, NULL, NULL, -1, -1, -1);
    return value;
}

static bool find_communicator(const ts_grid *grid, MPI_Comm *communicator) {
    void (*get)(int, int, int *);
    MPI_Comm (*translate)(int);
    int handle;
    if (!TS_FIND_BESIDE(get, "Cblacs_get", grid->scalapack) ||
        !TS_FIND_BESIDE(translate, "Cblacs2sys_handle", grid->scalapack))
        return false;
    get(grid->handle, GRID_COMMUNICATOR, &handle);
    *communicator = translate(handle);
    return true;
}

/* NOLINTBEGIN(readability-non-const-parameter): MPI fixes the signatures. */
static int do_not_copy(MPI_Comm from, int key, void *state, void *value, void *copy, int *copies) {
    (void)from, (void)key, (void)state, (void)value, (void)copy;
    *copies = 0;
    return MPI_SUCCESS;
}

static int free_context(MPI_Comm communicator, int key, void *context, void *state) {
    (void)communicator, (void)key, (void)state;
    ts_library.context_free(context);
    return MPI_SUCCESS;
}
/* NOLINTEND(readability-non-const-parameter) */

#define OF_LIBRARY(name) ((__typeof__(name) *)dlsym(ts_library.handle, #name))

static void bind_mpi(void) {
    mpi.size = OF_LIBRARY(PMPI_Comm_size);
    mpi.get = OF_LIBRARY(PMPI_Comm_get_attr);
    mpi.set = OF_LIBRARY(PMPI_Comm_set_attr);
    OF_LIBRARY(PMPI_Comm_create_keyval)(do_not_copy, free_context, &mpi.key, NULL);
}

bool ts_grid_is_reachable(const ts_grid *grid) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    MPI_Comm communicator;
    int ranks = 0;
    if (ts_original_find("PMPI_Init", grid->scalapack) != (void *)OF_LIBRARY(PMPI_Init) ||
        !find_communicator(grid, &communicator))
        return false;
    pthread_once(&once, bind_mpi);
    mpi.size(communicator, &ranks);
    return ranks == grid->size[0] * grid->size[1];
}

static int fortran_handle(MPI_Comm communicator) {
#ifdef MPI_Comm_c2f
    return MPI_Comm_c2f(communicator);
#else
    return OF_LIBRARY(MPI_Comm_c2f)(communicator);
#endif
}

ts_context *ts_grid_context(const ts_grid *grid, const ts_context_options *options) {
    MPI_Comm communicator;
    ts_context *context = NULL;
    int is_kept = 0;
    if (!find_communicator(grid, &communicator))
        return NULL;
    mpi.get(communicator, mpi.key, &context, &is_kept);
    if (!is_kept && !ts_library.context_create_mpi(fortran_handle(communicator), options, &context))
        mpi.set(communicator, mpi.key, context);
    return context;
}
