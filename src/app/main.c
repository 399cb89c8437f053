/* The program: it parses a command line, calls the library, and prints what came of it. */
#include <string.h>

#include "app/cli.h"
#include "app/console.h"
#include "app/launcher.h"
#include "app/process.h"
#include "app/report.h"
#include "app/signals.h"

static ts_status create_context(ts_request *request, int communicator) {
    ts_context_options *settings = &request->settings;
    ts_console_set_quiet(request->quiet);
    ts_console_attach(settings);
    if (request->common.checkpoint) {
        ts_signals_catch_stops(); /* again, as MPI may have taken them meanwhile */
        settings->interrupted = ts_signals_received;
    }
    ts_signals_guard_files();
    settings->argc = request->argc;
    settings->argv = request->argv;
    settings->startup_seconds = ts_console_seconds();
    settings->trim_libraries = true;
    settings->gpu = ts_process_gpu();
    return ts_context_create_mpi(communicator, settings, &request->context);
}

static ts_status open_arrays(ts_request *request) {
    ts_context *context = request->context;
    ts_status status = TS_OK;
    if (request->output)
        status = ts_array_create_file(context, request->output, request->force, &request->result);
    request->reading.result = request->result;
    request->reading.bodies = request->command->reads_bodies;
    bool are_arrays = !request->command->reads_sequences && !request->command->takes_expression;
    int count = are_arrays ? request->operand_count : 0;
    for (int o = 0; !status && o < count; o++) {
        if (o > 0 && strcmp(request->operands[o], request->operands[0]) == 0)
            request->arrays[o] = request->arrays[0]; /* so that a text file is decoded once */
        else
            status = ts_array_open(context, request->operands[o], &request->reading,
                                   &request->arrays[o]);
    }
    return status;
}

static ts_status run_command(ts_request *request, int communicator) {
    ts_status status = create_context(request, communicator);
    if (!status)
        status = open_arrays(request);
    if (!status)
        status = request->command->run(request);
    if (status == TS_OK || status == TS_CHECK_FAILED) {
        const char *record = ts_context_record(request->context);
        ts_status printed =
            ts_process_follow(ts_process_is_first() ? ts_print_report(request, record) : TS_OK);
        status = printed ? printed : status;
    }
    for (int o = TS_MOST_OPERANDS - 1; o >= 0; o--)
        if (o == 0 || request->arrays[o] != request->arrays[0])
            ts_array_free(request->arrays[o]);
    ts_array_free(request->result);
    ts_context_free(request->context);
    return status;
}

int main(int argc, char **argv) {
    ts_console_start();
    /* A signal may come while MPI starts, long before the options are parsed. */
    for (int i = 1; i < argc; i++)
        if (strcmp(argv[i], "--checkpoint") == 0 || strstr(argv[i], "--checkpoint=") == argv[i])
            ts_signals_catch_stops();
    ts_launcher launcher = ts_launcher_find();
    ts_status status = ts_launcher_require_usable(&launcher);
    if (status) {
        ts_console_line("error: ", ts_last_error());
        return (int)status;
    }
    int communicator = ts_process_start(&argc, &argv);

    ts_request request = {0};
    status = ts_launcher_require_joined(&launcher);
    if (!status)
        status = ts_process_agree(ts_cli_parse(argc, argv, ts_process_is_first(), &request));
    if (!status && request.command)
        status = run_command(&request, communicator);
    else if (!status) /* the help or the version was printed */
        status = ts_process_follow(ts_flush_output());
    if (status && ts_process_is_first())
        ts_console_line(status == TS_STOPPED ? "warning: " : "error: ", ts_last_error());

    ts_cli_free(&request);
    ts_process_end();
    return (int)status;
}
