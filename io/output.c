#include "io/output.h"

#include <stdlib.h>
#include <string.h>

#include "core/text.h"
#include "io/files/commit.h"
#include "io/files/file.h"
#include "io/files/raw.h"
#include "io/formats.h"
#include "io/output_state.h"
#include "io/text/encoder.h"
#include "runtime/comm.h"
#include "runtime/halt.h"
#include "runtime/worker.h"

char *ts_output_name(const char *given) {
    char *name = ts_sprintf("%s", given);
    for (size_t length = strlen(name); length > 1 && name[length - 1] == '/';)
        name[--length] = '\0';
    const ts_format *format;
    if (strcmp(name, given) != 0 && (ts_format_for_output(name, &format) || !format->fill_folder))
        memcpy(name, given, strlen(given));
    return name;
}

ts_status ts_output_examine(const ts_format *format, const char *name, bool replace) {
    return ts_commit_examine_as(format->require_replaceable, name, replace);
}

static void reserve_space(const void *arguments) {
    ts_output *output = *(ts_output *const *)arguments;
    output->reserve_error = ts_commit_reserve(&output->commit, output->offset + output->bytes);
}

static void await_space(ts_output *output) {
    ts_worker_stop(output->reserver);
    output->reserver = NULL;
}

/* Text is encoded from a raw copy, and takes at least a digit and a separator for an element. */
static ts_status begin_commit(ts_output *output, const ts_output_target *target) {
    const ts_output_file *file = &output->file;
    const ts_format *variant = output->format->variant ? output->format->variant(file) : NULL;
    output->format = variant ? variant : output->format;
    if (ts_dtype_is_complex(file->dtype) && !output->format->holds_complex)
        return ts_fail(TS_BAD_INPUT,
                       "%s: this format holds no complex numbers; write the result as .h5, .npy or "
                       ".mtx",
                       file->name);
    ts_status status = output->format->admit ? output->format->admit(file) : TS_OK;
    if (status)
        return status;
    if (output->format->arrange)
        output->bytes = output->format->arranged_bytes(file);
    bool is_text = output->format->encode && !output->format->admit;
    if (is_text && file->shape.axes > 2)
        return ts_fail(TS_BAD_INPUT,
                       "%s: this format holds at most 2 axes, and the result is %s; write it as "
                       ".npy or .h5",
                       file->name, ts_text_shape(&file->shape).text);
    int64_t text_bytes = is_text ? 2 * ts_shape_elements(&file->shape) : 0;
    return ts_commit_begin_as(&output->commit, output->format->require_replaceable, file->name,
                              target->replace,
                              (target->is_resumed ? 0 : output->bytes) + text_bytes);
}

ts_status ts_output_create(const ts_output_target *target, const ts_shape *shape, ts_dtype dtype,
                           ts_output **created) {
    ts_output *output = ts_calloc(1, sizeof *output);
    output->file =
        (ts_output_file){.path = output->commit.temporary,
                         .name = target->name,
                         .shape = *shape,
                         .dtype = dtype,
                         .content = target->content,
                         .has_alpha = target->has_alpha,
                         .description = target->description,
                         .nan_is_missing = target->nan_is_missing && ts_dtype_is_float(dtype) &&
                                           !ts_dtype_is_complex(dtype)};
    output->io = target->io;
    output->format = target->format;
    output->bytes =
        target->content ? target->content_bytes : ts_shape_elements(shape) * ts_dtype_size(dtype);
    ts_status status = output->format ? TS_OK : ts_format_for_output(target->name, &output->format);
    if (!status)
        status = begin_commit(output, target);
    if (status) {
        free(output);
        return status;
    }

    if (ts_comm_rank() == 0 && output->format->lay_out &&
        output->format->lay_out(&output->file, &output->offset) != TS_OK)
        status = TS_BAD_INPUT; /* no work is done yet: the output is one that cannot be had */
    status = ts_comm_follow(status);
    if (status)
        return ts_output_end(output, status, NULL, NULL);
    ts_comm_broadcast(&output->offset, sizeof output->offset);
    if (ts_comm_rank() == 0 && !target->is_resumed) {
        output->reserver = ts_worker_start();
        ts_worker_submit(output->reserver, reserve_space, &output, sizeof(ts_output *));
    }
    *created = output;
    return TS_OK;
}

ts_status ts_output_open_writer(ts_output *output) {
    ts_output_file stored = output->file;
    if (output->format->arrange) {
        stored.shape = (ts_shape){1, {output->bytes}};
        stored.dtype = TS_U8;
    }
    ts_status status = (output->through_mpi ? ts_raw_attach_mpi : ts_raw_attach)(
        &stored, output->offset, &output->writer);
    /* Closing is collective, so ranks that attached cannot back out without those that did not. */
    if (ts_abort_unless_alone(status))
        return status;
    if (output->format->arrange)
        output->writer = output->format->arrange(&output->file, output->writer);
    return TS_OK;
}

ts_status ts_output_close_writer(ts_output *output) {
    ts_status status = output->writer->close(output->writer);
    output->writer = NULL;
    return ts_comm_agree(status);
}

static ts_status write_box(ts_writer *front, const ts_box *box, const void *from) {
    ts_writer *writer = ((ts_output *)front)->writer;
    return writer ? writer->write(writer, box, from) : TS_OK; /* the run has failed already */
}

ts_status ts_output_attach(ts_output *output, ts_writer **writer) {
    await_space(output);
    ts_status status = TS_OK;
    if (output->reserve_error)
        status = ts_fail(
            TS_BAD_INPUT,
            "%s needs %s, which cannot be reserved on its disk (%s); write it elsewhere",
            output->file.name, ts_text_bytes(output->bytes).text, strerror(output->reserve_error));
    status = ts_comm_follow(status);
    if (status)
        return status;
    output->through_mpi = ts_comm_any(output->io == TS_IO_MPI);
    status = ts_output_open_writer(output);
    if (status)
        return status;
    output->front =
        (ts_writer){output->writer->any_thread, write_box, .block = output->writer->block};
    *writer = &output->front;
    return TS_OK;
}

/* From the raw file into the temporary one, which replaces it unless it is kept. */
static ts_status encode(ts_output *output) {
    const char *raw = output->file.path;
    output->file.path = output->commit.temporary;
    output->is_kept = false;
    return ts_comm_follow(ts_comm_rank() == 0 ? ts_encoder_run(output->format, raw, &output->file)
                                              : TS_OK);
}

/* From the raw file, which stays until the end, or after that if it is kept. */
static ts_status fill_folder(ts_output *output) {
    ts_reader *raw;
    ts_status status = ts_output_read_back(output, &output->file.shape, &raw);
    if (status)
        return status;
    status = ts_commit_make_folder(&output->commit);
    output->file.path = output->commit.folder;
    output->is_kept = false;
    if (!status)
        status = output->format->fill_folder(&output->file, raw);
    raw->close(raw);
    return status;
}

ts_status ts_output_sync(ts_output *output) {
    output->writer->is_scratch = output->format->fill_folder && !output->is_kept;
    ts_status status = ts_output_close_writer(output);
    if (!status && output->is_adopted)
        status = ts_comm_follow(ts_comm_rank() == 0 ? ts_output_restore_layout(output) : TS_OK);
    if (!status && output->format->append)
        status = ts_comm_agree(
            output->format->append(&output->file, output->offset, output->through_mpi));
    if (!status && output->format->fill_folder)
        return fill_folder(output);
    return status || !output->format->encode ? status : encode(output);
}

ts_status ts_output_end(ts_output *output, ts_status status, const char *record,
                        const ts_history *history) {
    await_space(output);
    if (!status)
        status = ts_halt_agree();
    if (output->writer) { /* only after a failure, whose message is the one to keep */
        char *cause = ts_sprintf("%s", ts_last_error());
        output->writer->close(output->writer);
        ts_set_error("%s", cause);
        free(cause);
    }
    if (!status && ts_comm_rank() == 0 && output->format->seal)
        status = output->format->seal(&output->file, record, history);
    if (!status && ts_comm_rank() == 0 && output->is_kept &&
        rename(output->file.path, output->commit.temporary) != 0)
        status = ts_file_unwritable(output->file.name);
    status = ts_commit_end(&output->commit, ts_comm_follow(status));
    free(output);
    return status;
}
