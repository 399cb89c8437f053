/* Hidden files, .NAME.OWNER-N.partial, that an abort or a fatal signal removes. Those that outlive
 * their job are for io/leftovers.h. Main thread only. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

/* Every so many seconds rank 0 renews the time of its files, to show other hosts that it lives. */
enum { TS_TEMPORARY_PULSE = 5 };

/* The most bytes of NAME. */
enum { TS_TEMPORARY_STEM = 128 };

/* Creates and tracks an empty file in the folder of `beside`, named after it. Returns its
 * descriptor, or -1 with errno set. */
int ts_temporary_create(char path[PATH_MAX], const char *beside);

/* For a file that another rank created. */
void ts_temporary_track(const char *path);
void ts_temporary_forget(const char *path);

/* "HOST-SPACE-PID", as in the names of this process's files; see ts_system_process_space. */
const char *ts_temporary_owner(void);

/* The folder that holds `path`. The caller frees it. */
char *ts_temporary_folder(const char *path);

/* Whether two paths lead to one file, or would once it is made. */
bool ts_same_file(const char *a, const char *b);

/* The bytes free on the disk of that folder, or INT64_MAX if it does not say. */
int64_t ts_temporary_room(const char *path);
