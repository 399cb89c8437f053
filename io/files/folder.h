/* Gives a folder the name of another. */
#pragma once

#include <stdbool.h>

/* Returns 0 or an error number, which is EEXIST if `to` exists and may not be replaced. A folder
 * that is replaced takes the name `from`, for the caller to remove. */
int ts_folder_move(const char *from, const char *to, bool replace);
