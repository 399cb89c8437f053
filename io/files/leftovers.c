#include "io/files/leftovers.h"

#include <dirent.h>
#include <fcntl.h>
#include <regex.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/status.h"
#include "io/files/path.h"
#include "io/files/temporary.h"
#include "runtime/system.h"

enum { MINUTE = 60, WEEK = 7 * 24 * 60 * MINUTE };

static const char NAME_PATTERN[] =
    "^\\.(.+)\\.([^.]*-([0-9a-f]{16})-([0-9]{1,9}))-[0-9]+\\.partial$";
enum { TARGET = 1, OWNER, SPACE, PROCESS, NAME_PARTS };

typedef struct {
    const char *beside;
    const char *target, *owner; /* as in the files' names; NULL takes any */
    time_t patience;
    time_t now; /* 0 until it is needed */
} sweep;

/* A file server's clock need not agree with this node's. Gives 0 if no file can be made. */
static time_t time_beside(const char *beside) {
    char path[PATH_MAX];
    int descriptor = ts_temporary_create(path, beside);
    if (descriptor < 0)
        return 0;
    struct stat made;
    time_t now = fstat(descriptor, &made) == 0 ? made.st_mtime : 0;
    close(descriptor);
    unlink(path);
    ts_unfinished_forget(path);
    return now;
}

/* Opening, unlike stat, makes an NFS client ask the server. */
static bool examine(int folder, const char *name, struct stat *file) {
    int descriptor = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    bool is_known = descriptor >= 0 && fstat(descriptor, file) == 0;
    if (descriptor >= 0)
        close(descriptor);
    return is_known;
}

static bool part_is(const char *name, regmatch_t part, const char *text) {
    size_t length = part.rm_eo - part.rm_so;
    return !text || (strlen(text) == length && memcmp(name + part.rm_so, text, length) == 0);
}

static bool is_abandoned(sweep *self, int folder, const char *name, const regmatch_t *parts) {
    struct stat file;
    if (!part_is(name, parts[TARGET], self->target) || !part_is(name, parts[OWNER], self->owner) ||
        !examine(folder, name, &file) || !(S_ISREG(file.st_mode) || S_ISDIR(file.st_mode)) ||
        !(file.st_mode & S_IWUSR))
        return false;
    uint64_t space = strtoull(name + parts[SPACE].rm_so, NULL, 16);
    if (space && space == ts_system_process_space())
        return !ts_system_process_lives((int)strtol(name + parts[PROCESS].rm_so, NULL, 10));
    if (!self->now)
        self->now = time_beside(self->beside);
    return self->now - file.st_mtime > self->patience;
}

static void clear_folder(sweep *self, const char *folder) {
    regex_t pattern;
    if (regcomp(&pattern, NAME_PATTERN, REG_EXTENDED) != 0)
        ts_abort(TS_FAILED, "out of host memory");
    DIR *listing = opendir(folder);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        regmatch_t parts[NAME_PARTS];
        if (entry->d_name[0] == '.' &&
            regexec(&pattern, entry->d_name, NAME_PARTS, parts, 0) == 0 &&
            is_abandoned(self, dirfd(listing), entry->d_name, parts)) {
            char *path = ts_sprintf("%s/%s", folder, entry->d_name);
            ts_unfinished_remove(path);
            free(path);
        }
    }
    if (listing)
        closedir(listing);
    regfree(&pattern);
}

void ts_leftovers_sweep(const char *beside) {
    /* Remembers several folders: snapshots and checkpoints may alternate between them, and listing
     * a large folder each time would be slow. */
    static char *cleared[4]; /* under the lock of ts_format_enter */
    char *folder = ts_path_folder(beside);
    for (int slot = 0; slot < TS_LENGTH(cleared); slot++) {
        if (cleared[slot] && strcmp(cleared[slot], folder) == 0)
            break;
        if (!cleared[slot]) {
            cleared[slot] = folder;
            clear_folder(&(sweep){.beside = beside, .patience = WEEK}, folder);
            return;
        }
    }
    free(folder);
}

void ts_leftovers_take_over(const char *target, const char *owner) {
    char *resolved = realpath(target, NULL);
    const char *path = resolved ? resolved : target;
    char *folder = ts_path_folder(path);
    ts_text stem = ts_temporary_stem(path);
    clear_folder(&(sweep){path, stem.text, owner, .patience = MINUTE}, folder);
    free(folder);
    free(resolved);
}

void ts_leftovers_spare(const char *path) {
    struct stat file;
    if (stat(path, &file) == 0)
        chmod(path, file.st_mode & 0555);
}
