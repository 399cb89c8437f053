/* What only a C program can do with the library: use its callbacks, and pass it nonsense. */
#undef NDEBUG
#include <assert.h>
#include <string.h>
#include <tessera.h>

typedef struct {
    int warnings, reports, polls;
} counts;

static void count_warning(const char *text, void *data) {
    ((counts *)data)->warnings += strstr(text, "--test-every") != NULL;
}

static void count_progress(const char *activity, double fraction, void *data) {
    ((counts *)data)->reports += activity && fraction >= 0 && fraction <= 1;
}

static int stop_at_third_poll(void *data) {
    return ++((counts *)data)->polls >= 3 ? 2 : 0;
}

static void give_nothing(ts_block *block, void *data) {
    (void)block, (void)data;
}

static void expect_refusal(ts_status status, const char *cause) {
    assert(status == TS_BAD_INPUT && strstr(ts_last_error(), cause));
}

static void try_misuse(ts_context *context, ts_context *other) {
    ts_array *empty, *ones, *starved, *none;
    double values[2] = {0};
    ts_array_create(context, TS_HOST, NULL, NULL, &empty);
    ts_array_create(context, TS_HOST, give_nothing, NULL, &starved);
    ts_array_open(context, "gen:constant,shape=2,value=1", NULL, &ones);
    ts_reduce_options options = ts_reduce_defaults();
    options.op = 9;

    expect_refusal(ts_add(context, ones, NULL, NULL, empty), "B is NULL");
    expect_refusal(ts_add(context, ones, empty, NULL, NULL), "empty result");
    expect_refusal(ts_add(context, ones, ones, NULL, ones), "open for reading");
    expect_refusal(ts_add(other, ones, ones, NULL, NULL), "another context");
    expect_refusal(ts_reduce(context, ones, &options, empty), "--op");
    expect_refusal(ts_array_wrap(context, NULL, &(ts_block){.box = {1, {{0, 2}}}}, &none), "NULL");
    expect_refusal(
        ts_array_wrap(context, NULL, &(ts_block){.data = values, .box = {.axes = 99}}, &none),
        "axes");
    expect_refusal(ts_context_create_mpi(0, NULL, &other), "MPI is not running");
    assert(!none && !other && !ts_context_record(context));
    assert(ts_add(context, ones, ones, NULL, starved) == TS_FAILED);

    assert(ts_add(context, ones, ones, NULL, empty) == TS_OK);
    assert(ts_add(context, empty, ones, NULL, empty) == TS_OK);
    assert(((double *)ts_array_block(empty).data)[1] == 3);
    assert(ts_convert(context, empty, NULL, NULL) == TS_OK);
    assert(strcmp(ts_context_preview(context), "3 3\n") == 0);
    ts_array_free(starved);
    ts_array_free(ones);
    ts_array_free(empty);
}

int main(void) {
    counts seen = {0};
    ts_context_options settings = ts_context_defaults();
    settings.device = TS_DEVICE_CPU;
    ts_context *plain, *watched;
    assert(ts_context_create(&settings, &plain) == TS_OK);
    settings.data = &seen;
    settings.warning = count_warning;
    settings.progress = count_progress;
    settings.interrupted = stop_at_third_poll;
    assert(ts_context_create(&settings, &watched) == TS_OK);

    assert(ts_pi(watched, (int64_t)1 << 46, NULL, NULL) == TS_STOPPED && seen.polls == 3);
    seen = (counts){.polls = -1000000};
    ts_laplace_options options = ts_laplace_defaults();
    options.shape = (ts_shape){2, {50, 50}};
    options.left = (ts_wall){TS_WALL_FIXED, 1};
    options.test_every = 5;
    assert(ts_laplace(watched, NULL, &options, NULL) == TS_OK);
    assert(seen.warnings == 1 && seen.reports > 0);
    assert(strstr(ts_context_record(watched), "\"method\": \"multigrid\""));

    try_misuse(plain, watched);
    ts_context_free(watched);
    ts_context_free(plain);
    return 0;
}
