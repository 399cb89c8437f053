/* Hidden files that an abort or a fatal signal removes. Main thread only. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

/* Creates and tracks an empty file in the folder of `beside`, named after it. Returns its
 * descriptor, or -1 with errno set. */
int ts_temporary_create(char path[PATH_MAX], const char *beside);

/* For a file that another rank created. `path` itself is kept until it is forgotten. */
void ts_temporary_track(const char *path);
void ts_temporary_forget(const char *path);

/* "HOST-PID", as in the names of this process's files. */
const char *ts_temporary_owner(void);

/* Removes the files for `beside` whose owners are gone: on this host as the system says, and on
 * others if they are `gone`, or that is NULL. */
void ts_temporary_sweep(const char *beside, const char *gone);

/* The folder that holds `path`. The caller frees it. */
char *ts_temporary_folder(const char *path);

/* Whether two paths lead to one file, or would once it is made. */
bool ts_same_file(const char *a, const char *b);

/* The bytes free on the disk of that folder, or INT64_MAX if it does not say. */
int64_t ts_temporary_room(const char *path);
