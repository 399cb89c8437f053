#include "io/output.h"

#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>

#include "comm/comm.h"
#include "core/text.h"
#include "core/worker.h"
#include "io/commit.h"
#include "io/raw.h"

struct ts_output {
    const ts_format *format;
    ts_output_file file;
    ts_io_mode io;
    ts_commit commit;
    int64_t offset, bytes;
    ts_worker *reserver;
    int reserve_error;
    ts_writer *writer;
};

static void reserve_space(const void *arguments) {
    ts_output *output = *(ts_output *const *)arguments;
    output->reserve_error = ts_commit_reserve(&output->commit, output->offset + output->bytes);
}

static void await_space(ts_output *output) {
    ts_worker_stop(output->reserver);
    output->reserver = NULL;
}

ts_status ts_output_create(const char *name, bool replace, ts_io_mode io, const ts_shape *shape,
                           ts_dtype dtype, ts_output **created) {
    ts_output *output = ts_calloc(1, sizeof *output);
    output->file = (ts_output_file){output->commit.temporary, name, *shape, dtype};
    output->io = io;
    output->bytes = ts_shape_elements(shape) * ts_dtype_size(dtype);
    ts_status status = ts_format_for_output(name, &output->format);
    if (!status)
        status = ts_commit_begin(&output->commit, name, replace, output->bytes);
    if (status) {
        free(output);
        return status;
    }

    if (ts_comm_rank() == 0 && output->format->lay_out(&output->file, &output->offset) != TS_OK)
        status = TS_BAD_INPUT; /* no work is done yet: the output is one that cannot be had */
    status = ts_comm_follow(status);
    if (status)
        return ts_output_end(output, status, NULL);
    ts_comm_broadcast(&output->offset, sizeof output->offset);
    if (ts_comm_rank() == 0) {
        output->reserver = ts_worker_start();
        ts_worker_submit(output->reserver, reserve_space, &output, sizeof(ts_output *));
    }
    *created = output;
    return TS_OK;
}

/* NFS clients write whole pages back, so two nodes that share a page need MPI-IO's locks. */
static bool needs_mpi_io(const ts_output *output) {
    struct statfs system;
    return ts_comm_nodes() > 1 && statfs(output->file.path, &system) == 0 &&
           system.f_type == NFS_SUPER_MAGIC;
}

ts_status ts_output_attach(ts_output *output, ts_writer **writer) {
    await_space(output);
    ts_status status = TS_OK;
    if (output->reserve_error)
        status = ts_fail(TS_BAD_INPUT, "%s needs %s, which cannot be had (%s); write it elsewhere",
                         output->file.name, ts_text_bytes(output->bytes).text,
                         strerror(output->reserve_error));
    status = ts_comm_follow(status);
    if (status)
        return status;
    if (ts_comm_any(output->io == TS_IO_MPI || (output->io == TS_IO_AUTO && needs_mpi_io(output))))
        status = output->format->attach_mpi(&output->file, &output->writer);
    else
        status = ts_raw_attach(&output->file, output->offset, &output->writer);
    /* Closing is collective, so ranks that attached cannot back out without those that did not. */
    ts_require(status);
    *writer = output->writer;
    return TS_OK;
}

ts_status ts_output_sync(ts_output *output) {
    ts_status status = output->writer->close(output->writer);
    output->writer = NULL;
    return ts_comm_agree(status);
}

ts_status ts_output_end(ts_output *output, ts_status status, const char *record) {
    await_space(output);
    if (output->writer) { /* only after a failure, whose message is the one to keep */
        char *cause = ts_sprintf("%s", ts_failure());
        output->writer->close(output->writer);
        ts_set_failure("%s", cause);
        free(cause);
    }
    if (!status && ts_comm_rank() == 0)
        status = output->format->seal(&output->file, record);
    status = ts_commit_end(&output->commit, ts_comm_follow(status));
    free(output);
    return status;
}
