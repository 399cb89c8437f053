#include <float.h>
#include <math.h>

#include "arrays/reducing.h"
#include "core/parse.h"
#include "runtime/comm.h"

/* The midpoint, its square, the sum with 1, the quotient, and its addition. */
enum { OPERATIONS_PER_INTERVAL = 6 };

/* By the Euler-Maclaurin formula the rule gives pi + h^2/12, and a remainder of at most
 * h^4 max|f''''| / 384 = h^4 / 4. */
static void check_against_theory(ts_record *record, double value, int64_t intervals) {
    double h = 1 / (double)intervals;
    double rounding = (ceil(log2((double)intervals)) + 16) * (DBL_EPSILON / 2) +
                      (ts_real_is_single(record->dtype) ? FLT_EPSILON / 2 : 0);
    ts_check_add(&record->check, fabs(value - M_PI - h * h / 12), pow(h, 4) / 4 + rounding * M_PI);
}

static ts_status run_pi(ts_run *run, const void *arguments) {
    int64_t intervals = *(const int64_t *)arguments;
    if (ts_count_validate("--intervals", intervals, 1, TS_MAX_ELEMENTS))
        return TS_BAD_INPUT;
    ts_reduction reduction = {.op = TS_FOLD_PI, .dtype = TS_F64, .shape = {1, {intervals}}};
    run->record.unit = "GFLOP/s";
    run->record.work = OPERATIONS_PER_INTERVAL * (double)intervals;
    double value;
    ts_status status = ts_run_float_dtype(run, false, &reduction.result_dtype);
    if (!status)
        status = ts_reducing_run(run, reduction, &value);
    if (!status && run->options.check && ts_comm_rank() == 0)
        check_against_theory(&run->record, value, intervals);
    return status;
}

ts_status ts_pi(ts_context *context, int64_t intervals, const ts_options *options,
                ts_array *result) {
    return ts_run_operation(context,
                            &(ts_operation){"pi", run_pi, &intervals, options, .result = result});
}
