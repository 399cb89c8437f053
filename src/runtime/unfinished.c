#include "runtime/unfinished.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/comm.h"

enum { RENEWAL_SECONDS = 5 };

/* Signal handlers and other threads read this at any moment, so it has its own copies of the paths.
 * Only one context at a time changes it; see ts_format_enter. */
static struct {
    atomic_bool exists;
    char path[PATH_MAX];
} files[8];

static struct {
    bool runs;
    pthread_t thread;
    sem_t ends;
} renewal;

/* readdir and nftw allocate, which a signal handler must not. A listing may skip entries while it
 * shrinks, so it is repeated while that removes any. */
static bool remove_within(int parent, const char *name) {
    if (unlinkat(parent, name, 0) == 0)
        return true;
    int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    for (bool has_shrunk = folder >= 0; has_shrunk; lseek(folder, 0, SEEK_SET)) {
        struct dirent64 entries[4] = {0};
        has_shrunk = false;
        for (long bytes; (bytes = syscall(SYS_getdents64, folder, entries, sizeof entries)) > 0;) {
            for (long at = 0; at < bytes;) {
                const struct dirent64 *entry = (void *)((char *)entries + at);
                if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
                    has_shrunk |= remove_within(folder, entry->d_name);
                at += entry->d_reclen;
            }
        }
    }
    if (folder >= 0)
        close(folder);
    return unlinkat(parent, name, AT_REMOVEDIR) == 0;
}

/* A folder first loses its name, or rank 0 could publish it while another rank empties it. The new
 * name has more digits in its number, so a sweep still knows it. */
bool ts_unfinished_remove(const char *path) {
    static const char MORE[] = "00";
    if (unlink(path) == 0 || errno == ENOENT)
        return true;
    char doomed[PATH_MAX + sizeof MORE];
    const char *ending = strrchr(path, '.');
    if (!ending || strlen(path) >= PATH_MAX)
        return false;
    stpcpy(stpcpy(mempcpy(doomed, path, ending - path), MORE), ending);
    if (rename(path, doomed) != 0)
        return errno == ENOENT;
    return remove_within(AT_FDCWD, doomed);
}

void ts_remove_unfinished_files(void) {
    for (int slot = 0; slot < TS_LENGTH(files); slot++)
        if (files[slot].exists)
            ts_unfinished_remove(files[slot].path);
}

static void *renew(void *unused) {
    while (true) {
        struct timespec next;
        clock_gettime(CLOCK_REALTIME, &next);
        next.tv_sec += RENEWAL_SECONDS;
        if (sem_timedwait(&renewal.ends, &next) == 0)
            return unused;
        for (int slot = 0; slot < TS_LENGTH(files); slot++)
            if (files[slot].exists)
                utimensat(AT_FDCWD, files[slot].path, NULL, 0);
    }
}

void ts_unfinished_add(const char *path) {
    int slot = 0;
    while (files[slot].exists)
        if (++slot == TS_LENGTH(files))
            ts_abort(TS_FAILED, "too many unfinished files");
    snprintf(files[slot].path, PATH_MAX, "%s", path);
    files[slot].exists = true;
    /* The other ranks' files are rank 0's too, or lose their names at once. */
    if (!renewal.runs && ts_comm_rank() == 0) {
        sem_init(&renewal.ends, 0, 0);
        renewal.runs = pthread_create(&renewal.thread, NULL, renew, NULL) == 0;
    }
}

void ts_unfinished_forget(const char *path) {
    bool has_others = false;
    for (int slot = 0; slot < TS_LENGTH(files); slot++) {
        if (strcmp(files[slot].path, path) == 0)
            files[slot].exists = false;
        has_others |= files[slot].exists;
    }
    if (renewal.runs && !has_others) {
        sem_post(&renewal.ends);
        pthread_join(renewal.thread, NULL);
        sem_destroy(&renewal.ends);
        renewal.runs = false;
    }
}
