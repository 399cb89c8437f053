#include "io/files/commit.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/text.h"
#include "io/files/folder.h"
#include "io/files/leftovers.h"
#include "io/files/path.h"
#include "io/files/temporary.h"
#include "runtime/comm.h"
#include "runtime/log.h"
#include "runtime/system.h"

static ts_status examine_target(ts_commit *commit) {
    struct stat existing;
    if (lstat(commit->name, &existing) == 0 && !commit->replace)
        return ts_fail(TS_BAD_INPUT, "%s exists; give --force to replace it, or another name",
                       commit->name);
    if (commit->folder_test && lstat(commit->name, &existing) == 0) {
        if (commit->folder_test(commit->name))
            return TS_BAD_INPUT;
    } else if (stat(commit->name, &existing) == 0 && !S_ISREG(existing.st_mode)) {
        return ts_fail(TS_BAD_INPUT, "%s is not a regular file; give another name", commit->name);
    }
    if (realpath(commit->name, commit->target))
        return TS_OK;
    if (errno != ENOENT)
        return ts_fail(TS_BAD_INPUT, "cannot write %s: %s", commit->name, strerror(errno));
    snprintf(commit->target, sizeof commit->target, "%s", commit->name);
    return TS_OK;
}

ts_status ts_commit_examine_as(ts_folder_test *test, const char *name, bool replace) {
    return examine_target(&(ts_commit){name, replace, .folder_test = test});
}

ts_status ts_commit_examine(const char *name, bool replace) {
    return ts_commit_examine_as(NULL, name, replace);
}

static ts_status require_space(const ts_commit *commit, int64_t bytes) {
    int64_t room = ts_path_room(commit->target);
    if (bytes > room)
        return ts_fail(TS_BAD_INPUT, "%s needs %s, but its disk has %s free; write it elsewhere",
                       commit->name, ts_text_bytes(bytes).text, ts_text_bytes(room).text);
    return TS_OK;
}

static ts_status create_temporary(ts_commit *commit) {
    int descriptor = ts_temporary_create(commit->temporary, commit->target);
    if (descriptor < 0)
        return ts_fail(TS_BAD_INPUT, "cannot write %s: %s", commit->name,
                       errno == ENOENT ? "its folder does not exist; make it first"
                                       : strerror(errno));
    struct stat replaced;
    if (stat(commit->target, &replaced) == 0) /* a private file stays private */
        fchmod(descriptor, (replaced.st_mode & 0777) | S_IRUSR | S_IWUSR);
    close(descriptor);
    return TS_OK;
}

ts_status ts_commit_begin_as(ts_commit *commit, ts_folder_test *test, const char *name,
                             bool replace, int64_t bytes) {
    *commit = (ts_commit){name, replace, .folder_test = test};
    ts_status status = TS_OK;
    if (ts_comm_rank() == 0) {
        status = examine_target(commit);
        if (!status) {
            ts_leftovers_sweep(commit->target);
            status = require_space(commit, bytes);
        }
        if (!status)
            status = create_temporary(commit);
    }
    status = ts_comm_follow(status);
    if (status)
        return status;

    ts_comm_broadcast(commit->temporary, sizeof commit->temporary);
    if (ts_comm_rank() != 0)
        ts_unfinished_add(commit->temporary);
    /* Opening, unlike stat, makes an NFS client ask the server. */
    int descriptor = open(commit->temporary, O_WRONLY | O_CLOEXEC);
    if (descriptor < 0)
        status = ts_fail(TS_BAD_INPUT, "cannot write %s: %s; all nodes must share its folder", name,
                         strerror(errno));
    else
        close(descriptor);
    return ts_comm_any(status) ? ts_commit_end(commit, status) : TS_OK;
}

ts_status ts_commit_begin(ts_commit *commit, const char *name, bool replace, int64_t bytes) {
    return ts_commit_begin_as(commit, NULL, name, replace, bytes);
}

static ts_status create_folder(ts_commit *commit) {
    if (ts_temporary_create_folder(commit->folder, commit->target) != 0) {
        *commit->folder = '\0';
        return ts_fail(TS_FAILED, "cannot write %s: %s", commit->name, strerror(errno));
    }
    struct stat replaced;
    if (stat(commit->target, &replaced) == 0)
        chmod(commit->folder, (replaced.st_mode & 07777) | S_IRWXU);
    return TS_OK;
}

ts_status ts_commit_make_folder(ts_commit *commit) {
    ts_status status = ts_comm_follow(ts_comm_rank() == 0 ? create_folder(commit) : TS_OK);
    if (status)
        return status;
    ts_comm_broadcast(commit->folder, sizeof commit->folder);
    if (ts_comm_rank() != 0)
        ts_unfinished_add(commit->folder);
    return TS_OK;
}

int ts_commit_reserve(const ts_commit *commit, int64_t bytes) {
    int descriptor = open(commit->temporary, O_WRONLY | O_CLOEXEC);
    if (descriptor < 0)
        return errno;
    int error = fallocate(descriptor, FALLOC_FL_KEEP_SIZE, 0, bytes) == 0 ? 0 : errno;
    close(descriptor);
    return error == ENOSPC || error == EDQUOT || error == EFBIG ? error : 0;
}

/* Returns 0 or an error number. */
static int sync_path(const char *path) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    int error = descriptor >= 0 && fsync(descriptor) == 0 ? 0 : errno;
    if (descriptor >= 0)
        close(descriptor);
    return error;
}

/* link() takes a name only if it is free, also on NFS and Lustre. On NFS it may report a failure
 * although it worked, and some file systems have no links. */
static int move_into_place(const ts_commit *commit) {
    struct stat rival;
    if (!commit->replace) {
        int error = link(commit->temporary, commit->target) == 0 ? 0 : errno;
        if (!error || ts_same_file(commit->temporary, commit->target)) {
            unlink(commit->temporary);
            return 0;
        }
        if (error == EEXIST || lstat(commit->target, &rival) == 0)
            return EEXIST;
    }
    return rename(commit->temporary, commit->target) == 0 ? 0 : errno;
}

static const char *result_of(const ts_commit *commit) {
    return *commit->folder ? commit->folder : commit->temporary;
}

/* Keeps a complete result under another name, when it cannot be renamed to its target. */
static ts_status keep_aside(const ts_commit *commit, const char *cause) {
    char *kept = ts_sprintf("%s.%s-%d", commit->target, ts_system_host().text, (int)getpid());
    bool is_moved = rename(result_of(commit), kept) == 0;
    if (!is_moved)
        ts_leftovers_spare(result_of(commit));
    ts_set_error("cannot name the result %s: %s; the result is complete, and is kept as %s",
                 commit->name, cause, is_moved ? kept : result_of(commit));
    free(kept);
    return TS_FAILED;
}

static ts_status publish(const ts_commit *commit) {
    bool is_folder = *commit->folder;
    int error = sync_path(result_of(commit));
    if (error && !(is_folder && error == EINVAL)) { /* not every file system syncs folders */
        ts_unfinished_remove(result_of(commit));
        return ts_fail(TS_FAILED, "cannot write %s: %s", commit->name, strerror(error));
    }
    /* The folder to replace may have gained files during the run. */
    bool replaces = is_folder && commit->replace && lstat(commit->target, &(struct stat){0}) == 0;
    if (replaces && commit->folder_test(commit->target))
        return keep_aside(commit, ts_last_error());
    error = is_folder ? ts_folder_move(commit->folder, commit->target, replaces)
                      : move_into_place(commit);
    if (error)
        return keep_aside(commit, error == EEXIST ? "another program made that file meanwhile"
                                                  : strerror(error));
    ts_path_sync_folder(commit->target);
    if (replaces && !ts_unfinished_remove(commit->folder))
        ts_log_warning(
            "some of the old %s cannot be removed, and is left in a hidden folder beside it",
            commit->name);
    return TS_OK;
}

ts_status ts_commit_end(ts_commit *commit, ts_status status) {
    status = ts_comm_agree(status);
    if (ts_comm_rank() == 0 && *commit->folder)
        unlink(commit->temporary);
    if (ts_comm_rank() == 0 && status)
        ts_unfinished_remove(result_of(commit));
    else if (ts_comm_rank() == 0)
        status = publish(commit);
    status = ts_comm_follow(status);
    ts_unfinished_forget(commit->temporary);
    if (*commit->folder)
        ts_unfinished_forget(commit->folder);
    return status;
}
