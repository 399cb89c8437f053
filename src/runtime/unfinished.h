/* The temporary files and folders of this process, which ts_remove_unfinished_files removes when it
 * is about to end. This list belongs to no context, because a signal handler has none.
 *
 * While rank 0 has such files, a thread renews their modification time. That shows other hosts that
 * their job is alive. */
#pragma once

#include <stdbool.h>

void ts_unfinished_add(const char *path);
void ts_unfinished_forget(const char *path);

/* Removes a temporary file, or a folder with all in it, and says whether it is gone. It follows no
 * link. A signal handler may call it. */
bool ts_unfinished_remove(const char *path);
