#include <stdlib.h>
#include <string.h>

#include "arrays/elementwise.h"
#include "arrays/eval_check.h"
#include "arrays/kernels.h"
#include "core/parse.h"
#include "core/text.h"
#include "data/describing.h"
#include "io/cf/variable.h"

typedef struct {
    const char *text;
    const ts_variable *variables;
    int count;
} request;

typedef struct {
    ts_checked_expression checked; /* first, as the check takes the same context as the kernel */
    ts_program program;
    const ts_run *run;
    ts_shape shape;
    ts_dtype result_dtype;
} evaluator;

static void compute_tile(void *context, const ts_device *device, const ts_box *box,
                         void *const *inputs, void *output) {
    const evaluator *self = context;
    ts_evaluation evaluation = {&self->program,       self->checked.dtype,     self->result_dtype,
                                ts_box_elements(box), self->run->source_count, .to = output};
    for (int s = 0; s < evaluation.array_count; s++) {
        ts_box own = ts_box_before_broadcast(box, &self->run->sources[s].shape);
        evaluation.arrays[s] = ts_broadcast_make(inputs[s], &own, box);
    }
    device->backend->elementwise->evaluate(device->compute, &evaluation);
}

static ts_status name_operands(ts_run *run, const request *given, ts_symbol *symbols) {
    if (!given->text || (given->count > 0 && !given->variables))
        return ts_fail(TS_BAD_INPUT, "the expression or its variables are NULL");
    ts_status status =
        ts_count_validate("the number of variables", given->count, 0, TS_MAX_VARIABLES);
    for (int v = 0; !status && v < given->count; v++) {
        const ts_variable *variable = &given->variables[v];
        const char *name = variable->name ? variable->name : "";
        if (!ts_expression_is_name(name))
            return ts_fail(
                TS_BAD_INPUT,
                "'%s' cannot name an operand; use letters, digits and _, and start with a letter",
                name);
        for (int other = 0; other < v; other++)
            if (strcmp(name, symbols[other].name) == 0)
                return ts_fail(TS_BAD_INPUT, "two operands are named %s", name);
        symbols[v] = (ts_symbol){name, -1, .value = variable->value};
        if (!variable->array)
            continue;
        ts_source *source;
        ts_dtype dtype = variable->array->dtype;
        symbols[v].array = run->source_count;
        symbols[v].kind = dtype == TS_U8             ? TS_VALUE_BYTE
                          : ts_dtype_is_float(dtype) ? TS_VALUE_REAL
                                                     : TS_VALUE_WHOLE;
        status = ts_run_add_source(run, name, variable->array, &source);
    }
    return status;
}

static ts_status parse(ts_run *run, const request *given, ts_expression *expression) {
    ts_symbol symbols[TS_MAX_VARIABLES];
    unsigned used;
    ts_status status = name_operands(run, given, symbols);
    if (!status)
        status = ts_expression_parse(given->text, symbols, given->count, expression, &used);
    for (int v = 0; !status && v < given->count; v++)
        if (!(used >> v & 1))
            return ts_fail(TS_BAD_INPUT, "the expression does not use the operand %s",
                           symbols[v].name);
    return status;
}

static ts_status broadcast_shapes(const ts_run *run, ts_shape *shape) {
    int axes = 0;
    for (int s = 0; s < run->source_count; s++)
        axes = (int)ts_max(axes, run->sources[s].shape.axes);
    *shape = ts_shape_ones(axes);
    const ts_source *setter[TS_MAX_AXES] = {0};
    for (const ts_source *source = run->sources; source < run->sources + run->source_count;
         source++) {
        for (int own = 0, axis = axes - source->shape.axes; axis < axes; own++, axis++) {
            int64_t size = source->shape.size[own];
            if (size != 1 && setter[axis] && size != shape->size[axis])
                return ts_fail(
                    TS_BAD_INPUT,
                    "the shapes do not fit: %s is %s and %s is %s; counted from the last "
                    "axis, sizes must be equal or 1, and a slice such as [:,None] adds an axis",
                    setter[axis]->text, ts_text_shape(&setter[axis]->shape).text, source->text,
                    ts_text_shape(&source->shape).text);
            shape->size[axis] = size == 1 ? shape->size[axis] : size;
            setter[axis] = size == 1 ? setter[axis] : source;
        }
    }
    return ts_shape_validate(shape, "the result");
}

/* NULL unless they are certain. A number takes the units of what it is compared with or replaces,
 * but adding one may change them, as from kelvin to degrees Celsius. */
static const char *units_of(const ts_run *run, const ts_node *nodes, const ts_node *node) {
    ts_operator op = node->op;
    if (op == TS_OP_LOAD)
        return node->array < 0 ? NULL
                               : ts_description_units(run->sources[node->array].array->description);
    bool adds = op == TS_OP_add || op == TS_OP_subtract;
    bool chooses = op == TS_OP_WHERE || (op >= TS_OP_minimum && op <= TS_OP_fmax);
    if (!adds && !chooses && op != TS_OP_negative && op != TS_OP_abs)
        return NULL;
    const char *units = NULL;
    for (int o = op == TS_OP_WHERE; o < node->operand_count; o++) {
        const ts_node *operand = &nodes[node->operands[o]];
        if (chooses && operand->op == TS_OP_LOAD && operand->array < 0)
            continue;
        const char *own = units_of(run, nodes, operand);
        if (!own || (units && strcmp(own, units) != 0) || (!chooses && ts_cf_epoch(own)))
            return NULL;
        units = own;
    }
    return units;
}

static ts_status run_eval(ts_run *run, const void *arguments) {
    evaluator *self = run->kept = ts_calloc(1, sizeof *self);
    run->free_kept = free;
    self->run = run;
    run->record.unverifiable = "the last bits of a function could change the result without bound";
    ts_expression *expression = &self->checked.expression;
    ts_status status = parse(run, arguments, expression);
    if (!status)
        status = broadcast_shapes(run, &self->shape);
    if (!status)
        status = ts_run_float_dtype(run, false, &self->checked.dtype);
    if (!status)
        status = ts_program_compile(expression, self->checked.dtype, &self->program);
    if (status)
        return status;
    const ts_node *root = &expression->nodes[expression->node_count - 1];
    bool gives_bytes =
        root->kind == TS_VALUE_TRUTH || (root->kind == TS_VALUE_BYTE && root->op != TS_OP_LOAD);
    for (const ts_node *node = expression->nodes; node < root; node++) /* as in where(ok, x, nan) */
        run->target.nan_is_missing |= node->op == TS_OP_LOAD && isnan(node->value);
    self->result_dtype = gives_bytes ? TS_U8 : self->checked.dtype;
    status = ts_elementwise_describe(run, &self->shape, units_of(run, expression->nodes, root));
    return status ? status
                  : ts_elementwise_run(run, &(ts_elementwise){.shape = self->shape,
                                                              .dtype = self->checked.dtype,
                                                              .result_dtype = self->result_dtype,
                                                              .kernel = compute_tile,
                                                              .expect = ts_expression_expect,
                                                              .check_dtype = self->checked.dtype,
                                                              .may_abstain = true,
                                                              .context = self});
}

ts_status ts_eval(ts_context *context, const char *expression, const ts_variable *variables,
                  int count, const ts_options *options, ts_array *result) {
    request given = {expression, variables, count};
    return ts_run_operation(context,
                            &(ts_operation){"eval", run_eval, &given, options, .result = result});
}
