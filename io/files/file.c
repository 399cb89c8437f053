#include "io/files/file.h"

#include <errno.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>

ts_status ts_file_open(const char *path, FILE **file, int64_t *bytes) {
    struct stat about;
    *file = stat(path, &about) == 0 ? fopen(path, "re") : NULL;
    if (!*file)
        return ts_file_unreadable(path);
    *bytes = about.st_size;
    return TS_OK;
}

ts_status ts_file_finish(FILE *file, const char *name, ts_status status) {
    bool failed = ferror(file);
    return (fclose(file) != 0 || failed) && !status ? ts_file_unwritable(name) : status;
}

ts_status ts_file_unreadable(const char *name) {
    return ts_fail(TS_BAD_INPUT, "cannot read %s: %s", name, strerror(errno));
}

ts_status ts_file_unwritable(const char *name) {
    return ts_fail(TS_FAILED, "cannot write %s: %s", name, strerror(errno));
}

ts_status ts_file_changed(const char *name) {
    return ts_fail(TS_BAD_INPUT, "%s changed while it was read; run again once it is complete",
                   name);
}

ts_status ts_file_require_size(int descriptor, int64_t bytes, const char *name) {
    struct stat now;
    return fstat(descriptor, &now) == 0 && now.st_size < bytes ? ts_file_changed(name) : TS_OK;
}

ts_text ts_file_identity(const char *path) {
    struct stat file;
    ts_text identity = {""};
    if (stat(path, &file) == 0)
        snprintf(identity.text, sizeof identity.text, "%jx-%jx", (uintmax_t)file.st_dev,
                 (uintmax_t)file.st_ino);
    return identity;
}

ts_status ts_file_judge_kept(const char *path, int error, bool has_digest) {
    if (error && error != ENODATA)
        return ts_fail(TS_BAD_INPUT,
                       "cannot read %s: %s; that file should hold the finished work, so give the "
                       "same -o as before",
                       path, strerror(error));
    return error || !has_digest ? ts_fail(TS_BAD_INPUT, "%s has changed since it was written", path)
                                : TS_OK;
}
