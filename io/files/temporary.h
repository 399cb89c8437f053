/* Hidden files, named .NAME.OWNER-N.partial. runtime/unfinished.h removes them when the job
 * aborts, and io/files/leftovers.h those that outlive their job. */
#pragma once

#include <limits.h>

#include "core/text.h"
#include "runtime/unfinished.h"

/* The NAME of a temporary file beside `beside`: that file's name, shortened, and with _ for : so
 * that MPI-IO accepts it. */
ts_text ts_temporary_stem(const char *beside);

/* Creates and tracks an empty file in the folder of `beside`, named after it. Returns its
 * descriptor, or -1 with errno set. */
int ts_temporary_create(char path[PATH_MAX], const char *beside);

/* Likewise an empty folder. Returns 0, or -1 with errno set. */
int ts_temporary_create_folder(char path[PATH_MAX], const char *beside);

/* "HOST-SPACE-PID", as in the names of this process's files; see ts_system_process_space. */
ts_text ts_temporary_owner(void);
