#include "io/files/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/status.h"

static bool exists(const char *path) {
    return lstat(path, &(struct stat){0}) == 0;
}

/* Between the first two steps the old folder has a name that no sweep removes. */
static int exchange_in_steps(const char *from, const char *to) {
    char *aside = ts_sprintf("%s.replaced-%d", to, (int)getpid());
    int error = rename(to, aside) == 0 ? 0 : errno;
    if (!error) {
        error = rename(from, to) == 0 ? 0 : errno;
        rename(aside, error ? to : from);
    }
    free(aside);
    return error;
}

/* NFS and Lustre know neither flag. A plain rename replaces only an empty folder. */
int ts_folder_move(const char *from, const char *to, bool replace) {
    bool exchanges = replace && exists(to);
    if (renameat2(AT_FDCWD, from, AT_FDCWD, to, exchanges ? RENAME_EXCHANGE : RENAME_NOREPLACE) ==
        0)
        return 0;
    if (errno != EINVAL && errno != ENOSYS && errno != EOPNOTSUPP)
        return errno;
    if (exchanges)
        return exchange_in_steps(from, to);
    return exists(to) ? EEXIST : rename(from, to) == 0 ? 0 : errno;
}
