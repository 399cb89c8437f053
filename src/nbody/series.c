/* The numbered snapshots beside the output. Scripts read a series by a pattern, so it must not hold
 * any that an earlier run left. */
#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "io/files/commit.h"
#include "io/files/leftovers.h"
#include "io/files/path.h"
#include "io/hdf5/h5.h"
#include "nbody/system.h"
#include "patterns/report.h"
#include "runtime/comm.h"
#include "runtime/log.h"

int64_t ts_nbody_snapshot_bytes(const ts_simulation *self) {
    enum { NUMBERS_A_BODY = 12 };
    return self->count * NUMBERS_A_BODY * (int64_t)sizeof(double);
}

/* The caller frees it. */
static char *name_of(const ts_simulation *self, int64_t number) {
    const char *output = self->run->target.name, *extension = strrchr(output, '.');
    return ts_sprintf("%.*s_%06" PRId64 "%s", (int)(extension - output), output, number, extension);
}

typedef enum { FOREIGN, EARLIER_RUN, THIS_RUN } author;

/* A resumed run owns the snapshots of its lineage, including those written after its last
 * checkpoint. */
static author author_of(const ts_simulation *self, const char *name) {
    char *text;
    if (ts_h5_read_record(name, &text))
        return FOREIGN;
    json_t *record = json_loads(text, 0, NULL), *own = ts_checkpoint_digest(self->lineage);
    json_t *lineage = json_object_get(json_object_get(record, "result"), "lineage");
    bool is_kin = self->run->checkpoint.is_resumed && json_equal(lineage, own);
    author found = is_kin ? THIS_RUN : lineage ? EARLIER_RUN : FOREIGN;
    json_decref(own);
    json_decref(record);
    free(text);
    return found;
}

/* The numbers that the run has still to write. */
static ts_range numbers_ahead(const ts_simulation *self) {
    int64_t every = self->snapshot_every;
    int64_t first =
        ts_ceil_div(ts_max(self->step + (self->tick > 0), self->snapshot_step + 1), every);
    return (ts_range){self->snapshots, self->schedule.whole_steps / every + 1 - first};
}

/* Of a file that exists. */
static ts_status examine_file(const ts_simulation *self, const char *name, int64_t number) {
    bool replaces = self->run->target.replace;
    bool is_ahead = ts_range_has(numbers_ahead(self), number);
    author written_by = author_of(self, name);
    if (written_by == THIS_RUN)
        return is_ahead ? ts_commit_examine(name, true) : TS_OK;
    if (ts_inputs_include(self->run->drawn_on, name))
        return ts_fail(TS_BAD_INPUT,
                       "%s is an input, and has a name in this run's series of snapshots; give -o "
                       "another name",
                       name);
    if (written_by == FOREIGN && (is_ahead || !replaces))
        return ts_fail(
            TS_BAD_INPUT,
            "%s has a name in this run's series of snapshots, and nbody did not write it; "
            "move it, or give -o another name",
            name);
    if (!replaces)
        return ts_fail(TS_BAD_INPUT,
                       "%s is a snapshot of an earlier run; give --force to remove that run's "
                       "snapshots, or give -o another name",
                       name);
    return is_ahead ? ts_commit_examine(name, true) : TS_OK;
}

static ts_status remove_if_earlier(const ts_simulation *self, const char *name, int64_t number) {
    (void)number;
    author written_by = author_of(self, name);
    if (written_by == FOREIGN)
        ts_log_warning("%s is not removed, because nbody did not write it", name);
    if (written_by == EARLIER_RUN && unlink(name) != 0)
        return ts_fail(TS_BAD_INPUT, "cannot remove %s: %s", name, strerror(errno));
    return TS_OK;
}

typedef ts_status file_action(const ts_simulation *self, const char *name, int64_t number);

/* The folder is listed, since a long run has far more names than files. */
static ts_status for_each_file(const ts_simulation *self, file_action *action) {
    char *folder = ts_path_folder(self->run->target.name);
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, versionsort);
    ts_status status = TS_OK;
    for (int e = 0; e < count; e++) {
        const char *found = entries[e]->d_name, *digits = strrchr(found, '_');
        int64_t number = digits ? strtoll(digits + 1, NULL, 10) : -1;
        char *name = name_of(self, number);
        if (!status && number >= 0 && strcmp(ts_path_name(name), found) == 0)
            status = action(self, name, number);
        free(name);
        free(entries[e]);
    }
    free(entries);
    free(folder);
    return status;
}

static ts_status spare_checkpoint(const ts_simulation *self, const char *name) {
    const char *checkpoint = self->run->options.checkpoint;
    if (checkpoint && ts_same_file(name, checkpoint))
        return ts_fail(TS_BAD_INPUT,
                       "%s is both the checkpoint and a snapshot; give them different names", name);
    return TS_OK;
}

static ts_status examine_series(const ts_simulation *self) {
    const char *checkpoint = self->run->options.checkpoint;
    const char *digits = checkpoint ? strrchr(checkpoint, '_') : NULL;
    char *name = name_of(self, digits ? strtoll(digits + 1, NULL, 10) : 0);
    ts_status status = spare_checkpoint(self, name);
    free(name);
    return status ? status : for_each_file(self, examine_file);
}

ts_status ts_series_examine(const ts_simulation *self) {
    return ts_comm_follow(ts_comm_rank() == 0 && self->snapshot_every ? examine_series(self)
                                                                      : TS_OK);
}

ts_status ts_series_clear(const ts_simulation *self) {
    bool clears = ts_comm_rank() == 0 && self->snapshot_every && self->run->target.replace;
    return ts_comm_follow(clears ? for_each_file(self, remove_if_earlier) : TS_OK);
}

ts_status ts_series_write(ts_simulation *self, double row[TS_LOG_WIDTH]) {
    ts_run *run = self->run;
    ts_phase before = ts_clock_enter(TS_PHASE_WRITE);
    char *name = name_of(self, self->snapshots);
    bool is_own = ts_comm_rank() == 0 && author_of(self, name) == THIS_RUN;
    if (ts_comm_rank() == 0 && self->meets_earlier_run) {
        ts_leftovers_take_over(name, NULL);
        self->meets_earlier_run = is_own;
    }
    ts_output_target target = run->target;
    target.name = name;
    target.replace = ts_comm_any(is_own);
    ts_output *output;
    ts_status status = ts_output_create(&target, &run->record.shape, TS_F64, &output);
    if (!status) {
        ts_writer *unused;
        status = ts_output_attach(output, &unused);
        if (!status)
            status = ts_output_sync(output);
        ts_nbody_report(self, row);
        ts_run_measure(run);
        char *text = ts_report_text(run->context, &run->record);
        status = ts_output_end(output, status, text, &(ts_history){ts_nbody_columns, 1, 1, row});
        free(text);
    }
    if (!status) {
        self->snapshots++;
        self->snapshot_step = self->step;
    }
    free(name);
    ts_clock_enter(before);
    return status;
}
