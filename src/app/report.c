#include "app/report.h"

#include <errno.h>
#include <jansson.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "app/console.h"
#include "core/text.h"

static double number(const json_t *object, const char *key) {
    return json_number_value(json_object_get(object, key));
}

static const char *text(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

static void print_rate(const json_t *record) {
    int ranks = (int)number(record, "ranks"), gpus = (int)number(record, "gpus");
    int threads = (int)number(record, "threads");
    ts_text where;
    if (gpus)
        snprintf(where.text, sizeof where.text, "%d GPU%s", gpus, ts_text_plural(gpus));
    else
        snprintf(where.text, sizeof where.text, "CPU, %d thread%s per rank", threads,
                 ts_text_plural(threads));
    const json_t *sizes = json_object_get(record, "shape"), *rate = json_object_get(record, "rate");
    ts_shape shape = {.axes = (int)json_array_size(sizes)};
    for (int axis = 0; axis < shape.axes; axis++)
        shape.size[axis] = json_integer_value(json_array_get(sizes, axis));
    double value = number(rate, "value");
    ts_console_note("%s: %s %s on %d rank%s (%s), %s: %.*g %s", text(record, "command"),
                    ts_text_shape(&shape).text, text(record, "dtype"), ranks, ts_text_plural(ranks),
                    where.text,
                    json_is_true(json_object_get(record, "streamed")) ? "streamed" : "in memory",
                    value < 1000 ? 3 : 9, value < 1000 ? value : rint(value), text(rate, "unit"));
}

static void print_summary(const json_t *record, const char *outcome) {
    print_rate(record);
    for (const char *line = outcome; line && *line; line += *line == '\n') {
        int length = (int)strcspn(line, "\n");
        ts_console_note("%.*s", length, line);
        line += length;
    }
    const json_t *seconds = json_object_get(record, "seconds");
    const json_t *first_rank = json_array_get(json_object_get(record, "per_rank"), 0);
    ts_console_note("%.2f s in total (read %.2f, compute %.2f, exchange %.2f, write %.2f), %s of "
                    "buffers per rank",
                    number(seconds, "total"), number(seconds, "read"), number(seconds, "compute"),
                    number(seconds, "exchange"), number(seconds, "write"),
                    ts_text_bytes((int64_t)number(first_rank, "peak_bytes")).text);
}

/* A check that failed is the run's error. */
static void print_check(const json_t *check) {
    if (!check)
        ts_console_note("--check had nothing to compare");
    else if (json_is_true(json_object_get(check, "passed")))
        ts_console_note("check passed: error %.3g, bound %.3g", number(check, "error"),
                        text(check, "bound") ? INFINITY : number(check, "bound"));
}

ts_status ts_flush_output(void) {
    if (fflush(stdout) != 0 || ferror(stdout))
        return ts_fail(TS_FAILED, "cannot write to standard output: %s", strerror(errno));
    return TS_OK;
}

ts_status ts_print_report(const ts_request *request, const char *record) {
    if (request->json)
        puts(record);
    else
        fputs(ts_context_preview(request->context), stdout);
    ts_status status = ts_flush_output();
    json_t *json = json_loads(record, 0, NULL);
    if (json_is_object(json_object_get(json, "rate")))
        print_summary(json, ts_context_outcome(request->context));
    if (request->output)
        ts_console_note("wrote %s", request->output);
    if (!status && request->common.check)
        print_check(json_object_get(json, "check"));
    json_decref(json);
    return status;
}
