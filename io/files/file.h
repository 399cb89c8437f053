/* Opening and closing the streams of inputs and outputs, and the messages when that fails. */
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "core/text.h"

/* A byte of deflate stands for at most so many. */
enum { TS_BEST_DEFLATE_RATIO = 1032 };

/* For reading. Gives a stream, or NULL on failure, and the file's size. */
ts_status ts_file_open(const char *path, FILE **file, int64_t *bytes);

/* Closes a stream that was written. Returns `status` if that is a failure, and else fails if a
 * write or the closing did. */
ts_status ts_file_finish(FILE *file, const char *name, ts_status status);

/* Both fail with errno as the cause: TS_BAD_INPUT for the first, and TS_FAILED for the second. */
ts_status ts_file_unreadable(const char *name);
ts_status ts_file_unwritable(const char *name);

/* The status of reading a file in which a checkpoint keeps finished work, given the error number or
 * 0, and whether what was read has the saved digest. */
ts_status ts_file_judge_kept(const char *path, int error, bool has_digest);

/* Fails because the file has changed since it was first read. */
ts_status ts_file_changed(const char *name);

/* Fails as ts_file_changed does, if the open file is now shorter than `bytes`. */
ts_status ts_file_require_size(int descriptor, int64_t bytes, const char *name);

/* The same text for all paths that lead to one file, and "" for a path that leads to none. */
ts_text ts_file_identity(const char *path);
