#include "arrays/expression.h"
#include "core/bits.h"
#include "core/narrow.h"
#include "core/text.h"

typedef struct {
    const ts_node *nodes;
    ts_dtype dtype;
    ts_program *program;
    int constant_count;
    int slots[TS_MOST_NODES]; /* how many each node needs, or -1 for a leaf */
    ts_status status;
} compiler;

static void refuse_length(compiler *self) {
    self->status = ts_fail(TS_BAD_INPUT,
                           "the expression is too long: it may have about %d operations and %d "
                           "different numbers; compute it in parts",
                           TS_MOST_STEPS * 3 / 4, TS_MOST_CONSTANTS);
}

static void emit(compiler *self, ts_operator op, ts_step operand) {
    ts_program *program = self->program;
    operand.op = op;
    if (program->step_count == TS_MOST_STEPS ||
        (operand.from == TS_FROM_SLOT && operand.index >= TS_MOST_SLOTS))
        refuse_length(self);
    else
        program->steps[program->step_count++] = operand;
}

static ts_step refer_to_leaf(compiler *self, const ts_node *leaf) {
    if (leaf->array >= 0)
        return (ts_step){.from = TS_FROM_ARRAY, .index = (uint8_t)leaf->array};
    double value = ts_narrow(leaf->value, self->dtype), *constants = self->program->constants;
    if (ts_overflows(leaf->value, self->dtype) || (value == 0 && leaf->value != 0))
        self->status =
            ts_fail(TS_BAD_INPUT, "the number %s is outside the range of %s; give --dtype f64",
                    ts_text_real(leaf->value).text, ts_dtype_name(self->dtype));
    int index = 0;
    while (index < self->constant_count &&
           ts_real_to_bits(constants[index]) != ts_real_to_bits(value))
        index++;
    if (index == TS_MOST_CONSTANTS)
        refuse_length(self);
    else if (index == self->constant_count)
        constants[self->constant_count++] = value;
    return (ts_step){.from = TS_FROM_CONSTANT, .index = (uint8_t)index};
}

/* Of two operands, the one that needs more slots is computed first (Sethi and Ullman). The last one
 * stays in the accumulator, and for `where` that is the condition. */
static void order_operands(const compiler *self, const ts_node *node, int order[3]) {
    int count = node->operand_count, first = count - 2;
    order[count - 1] = 0;
    if (count < 2)
        return;
    int a = self->slots[node->operands[first]], b = self->slots[node->operands[first + 1]];
    bool second_leads = a < 0 || b < 0 ? b < 0 : b > a;
    order[0] = first + second_leads;
    order[1] = first + !second_leads;
}

/* Leaves the node's value in the accumulator, and the slots before `slot` alone. */
static void compile(compiler *self, int number, int slot) {
    const ts_node *node = &self->nodes[number];
    if (node->op == TS_OP_LOAD) {
        emit(self, TS_OP_LOAD, refer_to_leaf(self, node));
        return;
    }
    int order[3], last = node->operand_count - 1;
    order_operands(self, node, order);
    ts_step places[2] = {{0}};
    for (int turn = 0; turn < last; turn++) {
        int operand = node->operands[order[turn]];
        ts_step *place = &places[last == 2 ? order[turn] - 1 : 0];
        if (self->nodes[operand].op == TS_OP_LOAD) {
            *place = refer_to_leaf(self, &self->nodes[operand]);
            continue;
        }
        compile(self, operand, slot);
        *place = (ts_step){.from = TS_FROM_SLOT, .index = (uint8_t)slot++};
        emit(self, TS_OP_SAVE, *place);
    }
    compile(self, node->operands[order[last]], slot);
    places[0].is_reversed = order[last] == 1;
    emit(self, node->op, places[0]);
    if (node->op == TS_OP_WHERE)
        emit(self, TS_OP_ELSE, places[1]);
}

static int count_slots(const compiler *self, const ts_node *node) {
    if (node->op == TS_OP_LOAD)
        return -1;
    int order[3], most = 0, held = 0;
    order_operands(self, node, order);
    for (int turn = 0; turn < node->operand_count; turn++) {
        int own = self->slots[node->operands[order[turn]]];
        most = (int)ts_max(most, held + ts_max(own, 0));
        held += own >= 0;
    }
    return most;
}

ts_status ts_program_compile(const ts_expression *expression, ts_dtype dtype, ts_program *program) {
    *program = (ts_program){0};
    compiler self = {expression->nodes, dtype, program, .status = TS_OK};
    for (int n = 0; n < expression->node_count; n++)
        self.slots[n] = count_slots(&self, &expression->nodes[n]);
    compile(&self, expression->node_count - 1, 0);
    return self.status;
}

ts_broadcast ts_broadcast_make(const void *data, const ts_box *own, const ts_box *box) {
    ts_broadcast operand = {.data = data};
    int64_t below = 1, end_of_group = 0;
    for (int back = 1; back <= own->axes; back++) {
        int64_t count = own->range[own->axes - back].count;
        if (count > 1 && below != end_of_group) {
            operand.groups[operand.group_count].below = below;
            operand.groups[operand.group_count++].size = 1;
        }
        below *= box->range[box->axes - back].count;
        if (count > 1) {
            operand.groups[operand.group_count - 1].size *= count;
            end_of_group = below;
        }
    }
    return operand;
}
