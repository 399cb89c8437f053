/* Keeps MPI's own leaks from LeakSanitizer, through MPI's profiling interface. Suppressions cannot
 * name them: Open MPI unloads its components at the end, and with them their symbols. */
#include <mpi.h>
#include <sanitizer/lsan_interface.h>

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided) {
    __lsan_disable();
    int code = PMPI_Init_thread(argc, argv, required, provided);
    __lsan_enable();
    return code;
}

/* This check takes the place of the one at exit. */
int MPI_Finalize(void) {
    __lsan_do_leak_check();
    return PMPI_Finalize();
}
