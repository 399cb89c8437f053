#include <stdlib.h>
#include <string.h>

#include "app/command.h"

static ts_status open_variable(const ts_request *request, const char *word, ts_variable *variable,
                               ts_array **array) {
    const char *sign = strchr(word, '=');
    size_t length = strcspn(word, "=:/.");
    if (!sign || word + length != sign)
        return ts_fail(TS_BAD_INPUT, "give each operand a name of the expression, as in x=%s",
                       word);
    variable->name = ts_sprintf("%.*s", (int)length, word);
    if (ts_parse_real(word, sign + 1, &variable->value) == TS_OK)
        return TS_OK;
    ts_status status = ts_array_open(request->context, sign + 1, &request->reading, array);
    variable->array = *array;
    return status;
}

static ts_status run_eval(const ts_request *request) {
    ts_variable variables[TS_MAX_VARIABLES] = {{0}};
    ts_array *arrays[TS_MAX_VARIABLES] = {0};
    int count = request->operand_count - 1;
    ts_status status = TS_OK;
    for (int v = 0; !status && v < count; v++)
        status = open_variable(request, request->operands[1 + v], &variables[v], &arrays[v]);
    if (!status)
        status = ts_eval(request->context, request->operands[0], variables, count, &request->common,
                         request->result);
    for (int v = 0; v < count; v++) {
        ts_array_free(arrays[v]);
        free((char *)variables[v].name);
    }
    return status;
}

const ts_command ts_eval_command = {
    .name = "eval",
    .operands = "EXPRESSION NAME=OPERAND...",
    .operand_count = 1 + TS_MAX_VARIABLES,
    .optional_count = TS_MAX_VARIABLES,
    .takes_expression = true,
    .summary = "Compute an element-wise expression, with NumPy's broadcasting",
    .example = "tessera eval 'where(x > 1, x / y, 0)' x=gen:indexsum,shape=2x3 y=4 -o quarters.csv",
    .run = run_eval,
};
