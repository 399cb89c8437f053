/* The one way in which the library ends the process. */
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "runtime/comm.h"
#include "runtime/current.h"
#include "runtime/system.h"

void ts_abort(ts_status status, const char *format, ...) {
    char text[TS_MESSAGE_SIZE];
    int length = snprintf(text, sizeof text, "rank %d on %s: ", ts_comm_rank_to_blame(),
                          ts_system_host().text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + length, sizeof text - length, format, arguments);
    va_end(arguments);

    ts_remove_unfinished_files();
    const ts_context_options *options = &ts_current()->options;
    if (options->fatal)
        options->fatal(status, text, options->data);
    else
        fprintf(stderr, "tessera: error: %s\n", text);
    ts_comm_abort(status);
    /* Not exit(): libraries' exit handlers can hang or crash after a failed call. */
    _exit((int)status);
}
