#include "io/files/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "io/files/leftovers.h"
#include "io/files/path.h"
#include "io/files/temporary.h"
#include "runtime/comm.h"

static const char REMEDY[] = "set TESSERA_SCRATCH to a folder with room that all nodes share";

ts_status ts_scratch_create(ts_scratch *file, const char *output, int64_t bytes,
                            const char *excess) {
    const char *scratch = getenv("TESSERA_SCRATCH");
    char *folder =
        scratch && *scratch ? ts_sprintf("%s", scratch) : ts_path_folder(output ? output : "");
    char *beside = ts_sprintf("%s/tessera-spool", folder);
    ts_leftovers_sweep(beside);
    int64_t room = ts_path_room(beside);
    ts_status status = TS_OK;
    if (bytes > room)
        status = ts_fail(TS_BAD_INPUT, "%s: %s: it needs %s, and the folder '%s' has %s free; %s",
                         file->input, excess, ts_text_bytes(bytes).text, folder,
                         ts_text_bytes(room).text, REMEDY);
    else if ((file->descriptor = ts_temporary_create(file->path, beside)) < 0)
        status =
            ts_fail(TS_BAD_INPUT, "%s: cannot keep its decoded copy in the folder '%s' (%s); %s",
                    file->input, folder, strerror(errno), REMEDY);
    free(beside);
    free(folder);
    return status;
}

static ts_status open_shared(ts_scratch *file) {
    ts_unfinished_add(file->path);
    file->descriptor = open(file->path, O_RDONLY | O_CLOEXEC);
    if (file->descriptor < 0)
        return ts_fail(TS_BAD_INPUT, "%s: cannot open its decoded copy %s (%s); %s", file->input,
                       file->path, strerror(errno), REMEDY);
    return TS_OK;
}

ts_status ts_scratch_share(ts_scratch *file, ts_status status) {
    bool is_first = ts_comm_rank() == 0;
    status = ts_comm_follow(status);
    if (!status) {
        ts_comm_broadcast(file->path, sizeof file->path);
        status = ts_comm_agree(is_first ? TS_OK : open_shared(file));
    }
    if (is_first && file->descriptor >= 0)
        unlink(file->path);
    ts_unfinished_forget(file->path);
    return status;
}

ts_status ts_scratch_outcome(const char *input, int error) {
    return error ? ts_fail(TS_FAILED, "%s: cannot keep its decoded copy (%s); %s", input,
                           strerror(error), REMEDY)
                 : TS_OK;
}
