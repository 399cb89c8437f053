#include "io/temporary.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "core/log.h"
#include "core/status.h"
#include "core/stop.h"
#include "core/system.h"

/* The temporary files that exist now. Signal handlers and other threads read this at any moment, so
 * it has its own copies of the paths. */
static struct {
    atomic_bool exists;
    char path[PATH_MAX];
} unfinished[4];

static void remove_unfinished(ts_status status) {
    (void)status;
    for (int slot = 0; slot < TS_LENGTH(unfinished); slot++)
        if (unfinished[slot].exists)
            unlink(unfinished[slot].path);
}

static void *keep_fresh(void *unused) {
    while (true) {
        sleep(TS_TEMPORARY_PULSE);
        for (int slot = 0; slot < TS_LENGTH(unfinished); slot++)
            if (unfinished[slot].exists)
                utimensat(AT_FDCWD, unfinished[slot].path, NULL, 0);
    }
    return unused;
}

static void start_pulse(void) {
    pthread_t thread;
    int error = pthread_create(&thread, NULL, keep_fresh, NULL);
    if (error)
        ts_abort(TS_FAILED, "cannot start a thread: %s", strerror(error));
    pthread_detach(thread);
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
    static const int others[] = {SIGUSR1, SIGUSR2, SIGXCPU, SIGPIPE};
    for (int s = 0; s < TS_LENGTH(ending); s++)
        guard_against(ending[s], true);
    for (int s = 0; s < TS_LENGTH(others); s++)
        guard_against(others[s], false);
    signal(SIGXFSZ, SIG_IGN); /* a write past `ulimit -f` then fails with a cause */
}

void ts_temporary_track(const char *path) {
    static bool guarded;
    if (!guarded) {
        ts_on_abort(remove_unfinished);
        guard_against_signals();
        if (ts_log_rank() == 0) /* the others' files are its own too, or have no name for long */
            start_pulse();
        guarded = true;
    }
    int slot = 0;
    while (unfinished[slot].exists) {
        slot++;
        assert(slot < TS_LENGTH(unfinished));
    }
    snprintf(unfinished[slot].path, PATH_MAX, "%s", path);
    unfinished[slot].exists = true;
}

void ts_temporary_forget(const char *path) {
    for (int slot = 0; slot < TS_LENGTH(unfinished); slot++)
        if (strcmp(unfinished[slot].path, path) == 0)
            unfinished[slot].exists = false;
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
    if (!*owner)
        snprintf(owner, sizeof owner, "%.*s-%016" PRIx64 "-%d", (int)strcspn(host, "."), host,
                 ts_system_process_space(), (int)getpid());
    return owner;
}

int ts_temporary_create(char path[PATH_MAX], const char *beside) {
    int folder = folder_length(beside), descriptor, attempt = 0;
    do {
        if (snprintf(path, PATH_MAX, "%.*s.%.*s.%s-%d.partial", folder, beside, TS_TEMPORARY_STEM,
                     beside + folder, ts_temporary_owner(), attempt++) >= PATH_MAX) {
            errno = ENAMETOOLONG;
            return -1;
        }
        descriptor = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    } while (descriptor < 0 && errno == EEXIST);
    if (descriptor >= 0)
        ts_temporary_track(path);
    return descriptor;
}
