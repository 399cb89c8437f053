#include "io/temporary.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "core/status.h"
#include "core/stop.h"
#include "core/system.h"

/* The temporary files that exist now. Signal handlers read this. */
static _Atomic(const char *) unfinished[4];

static void remove_unfinished(ts_status status) {
    (void)status;
    for (int slot = 0; slot < TS_LENGTH(unfinished); slot++) {
        const char *path = unfinished[slot];
        if (path)
            unlink(path);
    }
}

static struct sigaction earlier_action[NSIG];

/* MPI's network libraries may have a handler too, for their own files. It gets its turn, and if it
 * returns the process still ends, since the output is gone. */
static void on_fatal_signal(int number) {
    remove_unfinished(TS_FAILED);
    sigaction(number, &earlier_action[number], NULL);
    raise(number);
    signal(number, SIG_DFL);
    raise(number);
}

/* A signal that `asks_to_end` is taken unless it is ignored; any other, only while it is fatal. */
static void guard_against(int number, bool asks_to_end) {
    if (ts_stop_catches(number))
        return;
    struct sigaction cleanup = {.sa_handler = on_fatal_signal, .sa_flags = SA_NODEFER};
    struct sigaction *earlier = &earlier_action[number];
    sigaction(number, NULL, earlier);
    if (earlier->sa_handler == SIG_DFL || (asks_to_end && earlier->sa_handler != SIG_IGN))
        sigaction(number, &cleanup, NULL);
}

static void guard_against_signals(void) {
    static const int ending[] = {SIGTERM, SIGINT, SIGHUP, SIGQUIT};
    static const int others[] = {SIGUSR1, SIGXCPU, SIGPIPE};
    for (int s = 0; s < TS_LENGTH(ending); s++)
        guard_against(ending[s], true);
    for (int s = 0; s < TS_LENGTH(others); s++)
        guard_against(others[s], false);
    signal(SIGXFSZ, SIG_IGN); /* a write past `ulimit -f` then fails with a cause */
}

/* Replaces `old` with `path` in the list of unfinished files; either may be NULL. */
static void track(const char *old, const char *path) {
    static bool guarded;
    if (!guarded) {
        ts_on_abort(remove_unfinished);
        guard_against_signals();
        guarded = true;
    }
    for (int slot = 0; slot < TS_LENGTH(unfinished); slot++) {
        if (unfinished[slot] == old) {
            unfinished[slot] = path;
            return;
        }
    }
}

void ts_temporary_track(const char *path) {
    track(NULL, path);
}

void ts_temporary_forget(const char *path) {
    track(path, NULL);
}

/* With its slash. */
static int folder_length(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash - path) + 1 : 0;
}

char *ts_temporary_folder(const char *path) {
    return ts_sprintf("%.*s.", folder_length(path), path);
}

static bool both_exist_as_one(const char *a, const char *b) {
    struct stat x, y;
    return stat(a, &x) == 0 && stat(b, &y) == 0 && x.st_dev == y.st_dev && x.st_ino == y.st_ino;
}

bool ts_same_file(const char *a, const char *b) {
    char *folders[] = {ts_temporary_folder(a), ts_temporary_folder(b)};
    bool same = both_exist_as_one(a, b) || (both_exist_as_one(folders[0], folders[1]) &&
                                            !strcmp(a + folder_length(a), b + folder_length(b)));
    free(folders[0]);
    free(folders[1]);
    return same;
}

int64_t ts_temporary_room(const char *path) {
    char *folder = ts_temporary_folder(path);
    struct statvfs disk;
    bool known = statvfs(folder, &disk) == 0 && disk.f_blocks > 0;
    free(folder);
    double room = known ? (double)disk.f_bavail * (double)disk.f_frsize : 0x1p63;
    return room < 0x1p63 ? (int64_t)room : INT64_MAX;
}

/* A host's dots would hide where the file's name ends. */
const char *ts_temporary_owner(void) {
    static char owner[96];
    const char *host = ts_system_host();
    snprintf(owner, sizeof owner, "%.*s-%d", (int)strcspn(host, "."), host, (int)getpid());
    return owner;
}

/* `rest` is what follows the file's name: "HOST-PID-N.partial". It spoils that. */
static bool is_abandoned(char *rest, const char *gone) {
    char *extension = strchr(rest, '.'), *attempt = strrchr(rest, '-');
    if (!extension || !attempt || strcmp(extension, ".partial") != 0)
        return false;
    *attempt = '\0';
    const char *process = strrchr(rest, '-');
    if (!process)
        return false;
    if (strncmp(rest, ts_temporary_owner(), process + 1 - rest) != 0)
        return !gone || strcmp(rest, gone) == 0;
    return kill((pid_t)strtol(process + 1, NULL, 10), 0) != 0 && errno == ESRCH;
}

void ts_temporary_sweep(const char *beside, const char *gone) {
    char *target = realpath(beside, NULL);
    beside = target ? target : beside;
    char *folder = ts_temporary_folder(beside);
    char *start = ts_sprintf(".%.128s.", beside + folder_length(beside));
    DIR *listing = opendir(folder);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        if (strncmp(entry->d_name, start, strlen(start)) != 0)
            continue;
        char *rest = ts_sprintf("%s", entry->d_name + strlen(start));
        if (is_abandoned(rest, gone))
            unlinkat(dirfd(listing), entry->d_name, 0);
        free(rest);
    }
    if (listing)
        closedir(listing);
    free(start);
    free(folder);
    free(target);
}

int ts_temporary_create(char path[PATH_MAX], const char *beside) {
    int folder = folder_length(beside), descriptor, attempt = 0;
    do {
        if (snprintf(path, PATH_MAX, "%.*s.%.128s.%s-%d.partial", folder, beside, beside + folder,
                     ts_temporary_owner(), attempt++) >= PATH_MAX) {
            errno = ENAMETOOLONG;
            return -1;
        }
        descriptor = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    } while (descriptor < 0 && errno == EEXIST);
    if (descriptor >= 0)
        ts_temporary_track(path);
    return descriptor;
}
