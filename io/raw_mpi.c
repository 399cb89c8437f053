/* Writes a contiguous array through MPI-IO, independently on each rank. */
#include <errno.h>
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

#include "comm/comm.h"
#include "io/raw.h"

typedef struct {
    ts_writer writer;
    ts_output_file output;
    int64_t offset;
    MPI_File file;
} mpi_writer;

/* MPI-IO may report a full disk as an unknown error, and leave the cause in errno. */
static const char *true_cause(const char *reported) {
    bool is_of_disk = errno == ENOSPC || errno == EDQUOT || errno == EFBIG || errno == EIO;
    return is_of_disk ? strerror(errno) : reported;
}

static ts_status outcome(const char *name, int code) {
    if (code == MPI_SUCCESS)
        return TS_OK;
    char cause[MPI_MAX_ERROR_STRING];
    int length;
    MPI_Error_string(code, cause, &length);
    return ts_fail(TS_FAILED, "cannot write %s: %s", name, true_cause(cause));
}

/* Open MPI reports a full disk by the count alone. */
static ts_status write_run(const mpi_writer *self, int64_t position, const char *from, int bytes) {
    MPI_Status done;
    int written = 0;
    errno = 0;
    int code = MPI_File_write_at(self->file, position, from, bytes, MPI_BYTE, &done);
    if (code != MPI_SUCCESS)
        return outcome(self->output.name, code);
    MPI_Get_count(&done, MPI_BYTE, &written);
    if (written != bytes)
        return ts_fail(TS_FAILED, "cannot write %s: %s", self->output.name,
                       strerror(errno ? errno : EIO));
    return TS_OK;
}

/* The box must be below 2 GiB, as slabs are. */
static ts_status write_box(ts_writer *writer, const ts_box *box, const void *from) {
    const mpi_writer *self = (mpi_writer *)writer;
    ts_box whole = ts_box_whole(&self->output.shape);
    ts_runs runs = ts_box_runs(box, &whole);
    int64_t size = ts_dtype_size(self->output.dtype), run_bytes = runs.length * size;
    ts_status status = TS_OK;
    for (int64_t run = 0; !status && run < runs.count; run++)
        status = write_run(self, self->offset + ts_runs_offset(&runs, run) * size,
                           (const char *)from + run * run_bytes, (int)run_bytes);
    return status;
}

static ts_status close_writer(ts_writer *writer) {
    mpi_writer *self = (mpi_writer *)writer;
    errno = 0;
    ts_status status = outcome(self->output.name, MPI_File_sync(self->file));
    int closed = MPI_File_close(&self->file);
    status = status ? status : outcome(self->output.name, closed);
    free(self);
    return status;
}

/* Open MPI 4 adds ".locktest.RANK" to the path in a buffer of 256 bytes. */
ts_status ts_raw_admit_mpi(const char *path, const char *name) {
    enum { LONGEST_PATH = 238 };
    if (strlen(path) > LONGEST_PATH && strstr(ts_comm_library(), "Open MPI v4."))
        return ts_fail(TS_BAD_INPUT,
                       "%s: the path is too long for the MPI-IO of Open MPI 4; use a folder with "
                       "a shorter one",
                       name);
    return TS_OK;
}

ts_status ts_raw_attach_mpi(const ts_output_file *output, int64_t offset, ts_writer **writer) {
    MPI_File file;
    errno = 0;
    int code = MPI_File_open(MPI_COMM_WORLD, output->path, MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    if (code != MPI_SUCCESS)
        return outcome(output->name, code);
    mpi_writer *self = ts_calloc(1, sizeof *self);
    *self = (mpi_writer){{.write = write_box, .close = close_writer}, *output, offset, file};
    *writer = &self->writer;
    return TS_OK;
}
