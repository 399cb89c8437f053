#include "app/command.h"

static const ts_option options[] = {
    {.name = "op",
     .kind = TS_OPTION_CHOICE,
     .offset = offsetof(ts_reduce_options, op),
     .argument = "min|max|sum|mean|std|var|count",
     .required = true,
     .help = "The reduction. min and max keep the data type, a sum of integers is an exact i64, "
             "and count is of the values that are not NaN"},
    {.name = "axis",
     .kind = TS_OPTION_TEXT,
     .offset = offsetof(ts_reduce_options, axes),
     .argument = "AXES",
     .help =
         "Reduce along these axes, by number or by name: 0, -1, 0,2 or time (default: all axes)"},
    {.name = "ddof",
     .kind = TS_OPTION_COUNT,
     .offset = offsetof(ts_reduce_options, ddof),
     .argument = "N",
     .most = TS_MAX_ELEMENTS,
     .help = "For std and var, divide by the number of values less N (default: 0)"},
    {.name = "skip-nan",
     .kind = TS_OPTION_FLAG,
     .offset = offsetof(ts_reduce_options, skip_nan),
     .help = "Ignore every NaN, as well as the values that the file marks as missing"},
    {.name = "keep-missing",
     .kind = TS_OPTION_FLAG,
     .offset = offsetof(ts_reduce_options, keep_missing),
     .help = "Do not ignore missing values, so that any result that includes one is NaN"},
    {0},
};

static ts_status run_reduce(const ts_request *request) {
    ts_reduce_options *given = request->options;
    given->common = request->common;
    given->axis = TS_UNSET;
    return ts_reduce(request->context, request->arrays[0], given, request->result);
}

const ts_command ts_reduce_command = {
    .name = "reduce",
    .operands = "SRC",
    .operand_count = 1,
    .summary = "Take the extreme, sum, mean, deviation or count along some axes",
    .example = "tessera reduce gen:uniform,shape=5x2x3 --op min --axis 0",
    .options = options,
    .options_size = sizeof(ts_reduce_options),
    .run = run_reduce,
};
