/* Parses an expression by precedence climbing. The precedences are Python's. */
#include "arrays/expression.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/text.h"

enum { COMPARISON = 1, BIT_OR, BIT_XOR, BIT_AND, SUM, PRODUCT, UNARY, POWER };
enum { DEEPEST = 100, NONE = -1 };

/* A longer sign stands before the one that it starts with. */
static const struct {
    const char *sign;
    int precedence;
    ts_operator op;
} INFIXES[] = {{"**", POWER, TS_OP_power},           {"//", PRODUCT, TS_OP_floor_divide},
               {"*", PRODUCT, TS_OP_multiply},       {"/", PRODUCT, TS_OP_divide},
               {"%", PRODUCT, TS_OP_remainder},      {"+", SUM, TS_OP_add},
               {"-", SUM, TS_OP_subtract},           {"&", BIT_AND, TS_OP_bitwise_and},
               {"^", BIT_XOR, TS_OP_bitwise_xor},    {"|", BIT_OR, TS_OP_bitwise_or},
               {"<=", COMPARISON, TS_OP_less_equal}, {">=", COMPARISON, TS_OP_greater_equal},
               {"==", COMPARISON, TS_OP_equal},      {"!=", COMPARISON, TS_OP_not_equal},
               {"<", COMPARISON, TS_OP_less},        {">", COMPARISON, TS_OP_greater}};

typedef struct {
    const char *text, *at;
    const ts_symbol *symbols;
    int symbol_count, depth;
    unsigned used;
    ts_expression *tree;
} parser;

/* Every function that parses returns the number of its node, or NONE after this. */
TS_PRINTF(3) static int refuse(const parser *self, const char *where, const char *format, ...) {
    enum { SHOWN = 24 };
    char cause[TS_MESSAGE_SIZE / 2];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    int shown = (int)strnlen(where, SHOWN);
    while ((where[shown] & 0xC0) == 0x80) /* within a character of UTF-8 */
        shown++;
    if (*where)
        ts_set_error("the expression, at character %d ('%.*s%s'): %s",
                     (int)(where - self->text) + 1, shown, where, where[shown] ? "..." : "", cause);
    else
        ts_set_error("the expression, at its end (character %d): %s", (int)(where - self->text) + 1,
                     cause);
    return NONE;
}

static void advance(parser *self, size_t length) {
    self->at += length;
    self->at += strspn(self->at, " \t\r\n");
}

static bool take(parser *self, const char *sign) {
    bool is_there = ts_text_starts(self->at, sign);
    if (is_there)
        advance(self, strlen(sign));
    return is_there;
}

static int name_length(const char *text) {
    int length = 0;
    while (isalpha((unsigned char)text[length]) || text[length] == '_' ||
           (length > 0 && isdigit((unsigned char)text[length])))
        length++;
    return length;
}

bool ts_expression_is_name(const char *text) {
    return *text && !text[name_length(text)];
}

static int add_node(parser *self, ts_node node) {
    if (self->tree->node_count == TS_MOST_NODES)
        return refuse(self, self->at, "it is too long; compute it in parts");
    self->tree->nodes[self->tree->node_count] = node;
    return self->tree->node_count++;
}

static int add_constant(parser *self, double value) {
    ts_value_kind kind = isfinite(value) && value == floor(value) ? TS_VALUE_WHOLE : TS_VALUE_REAL;
    return add_node(self, (ts_node){TS_OP_LOAD, kind, .array = NONE, .value = value});
}

static bool is_constant(const ts_node *node) {
    return node->op == TS_OP_LOAD && node->array == NONE;
}

static bool is_bitwise(ts_operator op) {
    return op == TS_OP_bitwise_and || op == TS_OP_bitwise_or || op == TS_OP_bitwise_xor;
}

static bool is_negated_mask(const ts_node *nodes, const ts_node *node) {
    return node->op == TS_OP_logical_not && nodes[node->operands[0]].kind == TS_VALUE_BYTE;
}

/* `a` and `b` are of the last two operands. */
static ts_value_kind kind_of(ts_operator op, ts_value_kind a, ts_value_kind b) {
    ts_value_kind wider = a > b ? a : b, narrower = a > b ? b : a;
    if (op >= TS_OP_less && op <= TS_OP_isfinite)
        return TS_VALUE_TRUTH;
    if (op == TS_OP_bitwise_and)
        return narrower == TS_VALUE_TRUTH ? narrower : wider;
    if (is_bitwise(op) || (op == TS_OP_WHERE && wider == TS_VALUE_TRUTH))
        return wider;
    bool stays_whole = op == TS_OP_add || op == TS_OP_subtract || op == TS_OP_multiply ||
                       op == TS_OP_floor_divide || op == TS_OP_remainder || op == TS_OP_WHERE;
    return stays_whole && wider != TS_VALUE_REAL ? TS_VALUE_WHOLE : TS_VALUE_REAL;
}

/* The operands are the last trees that were made. */
static int add_operation(parser *self, const char *where, ts_operator op, const int *operands,
                         int count) {
    ts_node node = {op, .operand_count = count}, *nodes = self->tree->nodes;
    double values[3] = {0};
    bool are_constant = true;
    for (int o = 0; o < count; o++) {
        if (operands[o] == NONE)
            return NONE;
        node.operands[o] = operands[o];
        values[o] = nodes[operands[o]].value;
        are_constant &= is_constant(&nodes[operands[o]]);
    }
    const ts_node *a = &nodes[operands[count > 2]], *b = &nodes[operands[count - 1]];
    bool has_real = a->kind == TS_VALUE_REAL || b->kind == TS_VALUE_REAL;
    if (op == TS_OP_bitwise_xor && *where == '^' && (has_real || is_constant(b)))
        return refuse(self, where,
                      "^ is the exclusive or of two conditions; write a power as **, and use "
                      "bitwise_xor with a number");
    if (is_bitwise(op) && has_real)
        return refuse(self, where,
                      "& and | join conditions or integers; put each comparison in "
                      "parentheses, as in (x > 0) & (x < 1), and give --as-stored for flags that "
                      "have a no-data value");
    if (is_bitwise(op) && (is_negated_mask(nodes, a) || is_negated_mask(nodes, b)) &&
        (a->kind == TS_VALUE_WHOLE || b->kind == TS_VALUE_WHOLE))
        return refuse(self, where,
                      "~ negates a mask, and not its bits; to test a bit, write (q & 8) == 0");
    node.kind = kind_of(op, a->kind, b->kind);
    if (are_constant) {
        self->tree->node_count -= count;
        return add_node(self, (ts_node){TS_OP_LOAD, node.kind, .array = NONE,
                                        .value = ts_operator_apply(op, values)});
    }
    if (is_bitwise(op) && a->kind == TS_VALUE_TRUTH && b->kind == TS_VALUE_TRUTH)
        node.op = TS_OP_logical_and + (op - TS_OP_bitwise_and);
    if (op == TS_OP_power && is_constant(b) &&
        (b->value == 2 || b->value == 0.5)) { /* as NumPy does */
        node.op = b->value == 2 ? TS_OP_square : TS_OP_sqrt;
        node.operand_count = 1;
        self->tree->node_count--;
    }
    return add_node(self, node);
}

static int parse_above(parser *self, int precedence);

static int parse_argument(parser *self, const char *function, int index, int count) {
    int node = parse_above(self, 0);
    if (node == NONE || take(self, index + 1 < count ? "," : ")"))
        return node;
    if (*self->at == ',' || *self->at == ')')
        return refuse(self, self->at, "%s takes %d argument%s", function, count,
                      ts_text_plural(count));
    return refuse(self, self->at, "expected %s", index + 1 < count ? "a comma" : "')'");
}

static int parse_call(parser *self, const char *where, const char *name) {
    int operands[3] = {NONE, NONE, NONE}, count;
    ts_operator op;
    if (strcmp(name, "clip") == 0) {
        operands[0] = parse_argument(self, name, 0, 3);
        for (int bound = 1; bound < 3 && operands[0] != NONE; bound++) {
            operands[1] = parse_argument(self, name, bound, 3);
            operands[0] =
                add_operation(self, where, bound == 1 ? TS_OP_maximum : TS_OP_minimum, operands, 2);
        }
        return operands[0];
    }
    if (!ts_operator_find(name, &op, &count))
        return refuse(
            self, where, "there is no function %s; %s", name,
            strcmp(name, "min") == 0 || strcmp(name, "max") == 0
                ? "use minimum or maximum for two values, and reduce along an axis"
                : "docs/reference/eval.md lists the element-wise functions of NumPy that eval has");
    for (int o = 0; o < count && (o == 0 || operands[o - 1] != NONE); o++)
        operands[o] = parse_argument(self, name, o, count);
    return add_operation(self, where, op, operands, count);
}

static int parse_name(parser *self, const char *where, const char *name) {
    static const ts_symbol constants[] = {{"pi", NONE, .value = M_PI},
                                          {"e", NONE, .value = M_E},
                                          {"nan", NONE, .value = NAN},
                                          {"inf", NONE, .value = INFINITY}};
    for (int s = 0; s < self->symbol_count + TS_LENGTH(constants); s++) {
        const ts_symbol *symbol =
            s < self->symbol_count ? &self->symbols[s] : &constants[s - self->symbol_count];
        if (strcmp(name, symbol->name) != 0)
            continue;
        self->used |= 1U << s;
        return symbol->array == NONE
                   ? add_constant(self, symbol->value)
                   : add_node(self, (ts_node){TS_OP_LOAD, symbol->kind, .array = symbol->array});
    }
    if (*self->at == '.')
        return refuse(self, where, "leave out '%s.'", name);
    if (strcmp(name, "None") == 0)
        return refuse(self, where, "write a bound that is not to hold as inf or -inf");
    if (strcmp(name, "not") == 0)
        return refuse(self, where, "write 'not' as ~, as in ~(x > 0)");
    return refuse(self, where, "no operand is named %s; give %s=FILE", name, name);
}

static int parse_prefix(parser *self) {
    const char *where = self->at;
    if (take(self, "+"))
        return parse_above(self, PRODUCT);
    if (take(self, "-") || take(self, "~")) {
        int operand = parse_above(self, PRODUCT);
        if (*where == '~' && operand != NONE && self->tree->nodes[operand].kind > TS_VALUE_BYTE)
            return refuse(self, where, "~ takes a condition or a mask of u8, as in ~(x > 0)");
        return add_operation(self, where, *where == '-' ? TS_OP_negative : TS_OP_logical_not,
                             &operand, 1);
    }
    if (take(self, "(")) {
        int inside = parse_above(self, 0);
        return inside == NONE || take(self, ")")
                   ? inside
                   : refuse(self, self->at, "expected the ')' for the '(' at character %d",
                            (int)(where - self->text) + 1);
    }
    if (isdigit((unsigned char)where[*where == '.'])) {
        char *end;
        double value = strtod(where, &end);
        advance(self, end - where);
        return isinf(value) ? refuse(self, where, "the number is too large")
                            : add_constant(self, value);
    }
    int length = name_length(where);
    if (length == 0)
        return refuse(self, where, "expected a number, a name or '('%s",
                      *where & 0x80 ? ", in plain ASCII" : "");
    char *name = ts_sprintf("%.*s", length, where);
    advance(self, length);
    int node = take(self, "(") ? parse_call(self, where, name) : parse_name(self, where, name);
    free(name);
    return node;
}

static int infix_at(const char *text) {
    for (int i = 0; i < TS_LENGTH(INFIXES); i++)
        if (ts_text_starts(text, INFIXES[i].sign))
            return i;
    return NONE;
}

/* After a whole operand, and where no operator follows. */
static int require_end_of_part(const parser *self, int node) {
    const char *at = self->at;
    if (!*at || *at == ')' || *at == ',')
        return node;
    bool is_word = (ts_text_starts(at, "and") && name_length(at) == 3) ||
                   (ts_text_starts(at, "or") && name_length(at) == 2);
    return refuse(self, at, "%s",
                  is_word      ? "write 'and' as & and 'or' as |, as in (x > 0) & (x < 1)"
                  : *at == '[' ? "a slice belongs to the operand, as in x='a.h5[0]'"
                  : *at == '=' ? "compare with =="
                  : *at & 0x80 ? "expected an operator, in plain ASCII"
                               : "expected an operator");
}

/* Parses as far as the operators bind more tightly than `precedence`. */
static int parse_above(parser *self, int precedence) {
    if (++self->depth > DEEPEST)
        return refuse(self, self->at, "it is nested too deeply");
    int operands[2] = {parse_prefix(self)};
    for (bool has_compared = false; operands[0] != NONE;) {
        const char *where = self->at;
        int infix = infix_at(where);
        if (infix == NONE)
            operands[0] = require_end_of_part(self, operands[0]);
        if (infix == NONE || INFIXES[infix].precedence <= precedence)
            break;
        int own = INFIXES[infix].precedence;
        if (own == COMPARISON && has_compared)
            return refuse(
                self, where,
                "comparisons do not chain; put each in parentheses, as in (0 < x) & (x < 1)");
        has_compared = own == COMPARISON;
        take(self, INFIXES[infix].sign);
        operands[1] = parse_above(self, own == POWER ? UNARY : own);
        operands[0] = add_operation(self, where, INFIXES[infix].op, operands, 2);
    }
    self->depth--;
    return operands[0];
}

ts_status ts_expression_parse(const char *text, const ts_symbol *symbols, int symbol_count,
                              ts_expression *expression, unsigned *used) {
    parser self = {text, text, symbols, symbol_count, .tree = expression};
    expression->node_count = 0;
    advance(&self, 0);
    int root = parse_above(&self, 0);
    if (root != NONE && *self.at)
        root = refuse(&self, self.at, "%s",
                      *self.at == ')' ? "no '(' goes with it"
                                      : "a comma stands only between arguments");
    *used = self.used;
    return root == NONE ? TS_BAD_INPUT : TS_OK;
}
