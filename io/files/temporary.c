#include "io/files/temporary.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/status.h"
#include "io/files/path.h"
#include "runtime/system.h"

/* With these a whole name stays below 210 bytes; see ts_raw_attach_mpi. */
enum { LONGEST_STEM = 128, LONGEST_HOST = 40 };

/* A host's dots would hide where the file's name ends. */
ts_text ts_temporary_owner(void) {
    ts_text owner, host = ts_system_host();
    snprintf(owner.text, sizeof owner.text, "%.*s-%016" PRIx64 "-%d",
             (int)ts_min((int64_t)strcspn(host.text, "."), LONGEST_HOST), host.text,
             ts_system_process_space(), (int)getpid());
    return owner;
}

ts_text ts_temporary_stem(const char *beside) {
    ts_text stem;
    snprintf(stem.text, sizeof stem.text, "%.*s", LONGEST_STEM, ts_path_name(beside));
    for (char *colon = stem.text; (colon = strchr(colon, ':'));)
        *colon = '_';
    return stem;
}

static int create(char path[PATH_MAX], const char *beside, bool is_folder) {
    int folder = (int)(ts_path_name(beside) - beside), descriptor, attempt = 0;
    do {
        if (snprintf(path, PATH_MAX, "%.*s.%s.%s-%d.partial", folder, beside,
                     ts_temporary_stem(beside).text, ts_temporary_owner().text,
                     attempt++) >= PATH_MAX) {
            errno = ENAMETOOLONG;
            return -1;
        }
        descriptor =
            is_folder ? mkdir(path, 0777) : open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    } while (descriptor < 0 && errno == EEXIST);
    if (descriptor >= 0)
        ts_unfinished_add(path);
    return descriptor;
}

int ts_temporary_create(char path[PATH_MAX], const char *beside) {
    return create(path, beside, false);
}

int ts_temporary_create_folder(char path[PATH_MAX], const char *beside) {
    return create(path, beside, true);
}
