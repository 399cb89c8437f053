/* Moves and removes whole folders. */
#pragma once

#include <stdbool.h>

/* Removes a file, or a folder with all in it. It follows no link.
 * Says whether the name is gone. */
bool ts_folder_remove(const char *path);

/* Returns 0 or an error number, which is EEXIST if `to` exists and may not be replaced. A folder
 * that is replaced takes the name `from`, for the caller to remove. */
int ts_folder_move(const char *from, const char *to, bool replace);
