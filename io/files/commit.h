/* Makes a file or a folder appear whole or not at all.
 *
 * The ranks write a hidden temporary file beside the target, and rank 0 renames it once all have
 * synced and agreed. An abort or a fatal signal on any rank removes the temporary file. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#include "core/status.h"

/* Refuses what exists at the path, unless a new folder of some kind may replace it. */
typedef ts_status ts_folder_test(const char *path);

typedef struct {
    const char *name; /* the user's */
    bool replace;
    ts_folder_test *folder_test; /* NULL unless the target is a folder */
    char target[PATH_MAX];       /* with links resolved */
    char temporary[PATH_MAX];
    char folder[PATH_MAX]; /* "" until ts_commit_make_folder */
} ts_commit;

/* Rank 0. Refuses, as ts_commit_begin would, a target that may not be replaced. */
ts_status ts_commit_examine(const char *name, bool replace);

/* Collective. Refuses a target that exists (unless `replace`), or that cannot be written or take
 * `bytes`; else creates the temporary file, empty. It first removes the temporary files that dead
 * jobs left in that folder. */
ts_status ts_commit_begin(ts_commit *commit, const char *name, bool replace, int64_t bytes);

/* The same two for a target that is a folder, or a file if `test` is NULL. The temporary file then
 * only serves the caller until the end. */
ts_status ts_commit_examine_as(ts_folder_test *test, const char *name, bool replace);
ts_status ts_commit_begin_as(ts_commit *commit, ts_folder_test *test, const char *name,
                             bool replace, int64_t bytes);

/* Collective; returns the agreed status. Creates the empty folder that will be published. */
ts_status ts_commit_make_folder(ts_commit *commit);

/* Rank 0, any thread. Has the file system set `bytes` aside where it can, so that a full disk or
 * quota shows before the work. Returns 0 or an error number. */
int ts_commit_reserve(const ts_commit *commit, int64_t bytes);

/* Collective, once every writer has synced. Publishes the file if all ranks pass TS_OK, else
 * removes it. Returns the agreed status. */
ts_status ts_commit_end(ts_commit *commit, ts_status status);
