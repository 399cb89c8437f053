/* Runs a program on pieces of the result that stay in the first cache. */
#include "arrays/cpu/evaluate.h"

#include <string.h>
#include <tgmath.h>

#include "core/vectorised.h"
#include "runtime/cpu/cpu.h"

enum { PIECE = 512 };

/* The operand's elements for the result's, from `index` on: either neighbours, or one many times.
 */
typedef struct {
    int64_t offset, length;
    bool repeats;
} run;

static run run_at(const ts_broadcast *array, int64_t index) {
    run found = {0, INT64_MAX, true};
    int64_t stride = 1;
    for (int g = 0; g < array->group_count; g++) {
        int64_t below = array->groups[g].below, size = array->groups[g].size;
        int64_t within = index / below % size;
        found.offset += within * stride;
        stride *= size;
        if (g == 0) {
            found.repeats = below > 1;
            found.length = below > 1 ? below - index % below : size - within;
        }
    }
    return found;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): arguments are types and parts of names. */

#define APPLY(name, operands, value)                                                               \
    case TS_OP_##name:                                                                             \
        for (int i = 0; i < count; i++) {                                                          \
            Real a = left[i], b = right[i];                                                        \
            (void)b;                                                                               \
            to[i] = (Real)(value);                                                                 \
        }                                                                                          \
        break;

/* `apply` may write over either operand. */
#define DEFINE_EVALUATION(Type)                                                                    \
    TS_VECTORISED static void apply_##Type(int op, Type *to, const Type *left, const Type *right,  \
                                           int count) {                                            \
        typedef Type Real;                                                                         \
        switch (op) { TS_OPERATORS(APPLY) default : break; }                                       \
    }                                                                                              \
                                                                                                   \
    TS_SHARED const Type *gather_##Type(const ts_broadcast *array, ts_range piece, Type *room) {   \
        int64_t period = ts_broadcast_period(array);                                               \
        for (int done = 0; done < ts_min(piece.count, period);) {                                  \
            run next = run_at(array, piece.start + done);                                          \
            const Type *from = (const Type *)array->data + next.offset;                            \
            int length = (int)ts_min(next.length, piece.count - done);                             \
            if (length == piece.count && !next.repeats)                                            \
                return from;                                                                       \
            for (int i = 0; i < length; i++)                                                       \
                room[done + i] = from[next.repeats ? 0 : i];                                       \
            done += length;                                                                        \
        }                                                                                          \
        for (int64_t have = period; have < piece.count; have *= 2)                                 \
            memcpy(room + have, room, ts_min(have, piece.count - have) * sizeof *room);            \
        return room;                                                                               \
    }                                                                                              \
                                                                                                   \
    TS_VECTORISED static void evaluate_##Type(const ts_evaluation *work, ts_range piece) {         \
        const ts_program *program = work->program;                                                 \
        Type room[PIECE], own[PIECE], slots[TS_MOST_SLOTS][PIECE], condition[PIECE];               \
        const Type *value = own;                                                                   \
        int count = (int)piece.count;                                                              \
        for (const ts_step *step = program->steps; step < program->steps + program->step_count;    \
             step++) {                                                                             \
            Type *spare = step->op == TS_OP_LOAD ? own : room;                                     \
            const Type *operand = step->from == TS_FROM_NOWHERE ? value                            \
                                  : step->from == TS_FROM_SLOT  ? slots[step->index]               \
                                  : step->from == TS_FROM_ARRAY                                    \
                                      ? gather_##Type(&work->arrays[step->index], piece, spare)    \
                                      : spare;                                                     \
            for (int i = 0; step->from == TS_FROM_CONSTANT && i < count; i++)                      \
                spare[i] = (Type)program->constants[step->index];                                  \
            if (step->op == TS_OP_SAVE) {                                                          \
                memcpy(slots[step->index], value, count * sizeof *value);                          \
            } else if (step->op == TS_OP_WHERE) {                                                  \
                memcpy(condition, value, count * sizeof *value);                                   \
                memcpy(own, operand, count * sizeof *value);                                       \
            } else if (step->op == TS_OP_ELSE) {                                                   \
                for (int i = 0; i < count; i++)                                                    \
                    own[i] = condition[i] != 0 ? own[i] : operand[i];                              \
            } else if (step->op != TS_OP_LOAD) {                                                   \
                apply_##Type(step->op, own, step->is_reversed ? operand : value,                   \
                             step->is_reversed ? value : operand, count);                          \
            }                                                                                      \
            value = step->op == TS_OP_LOAD ? operand : own;                                        \
        }                                                                                          \
        for (int i = 0; work->result_dtype == TS_U8 && i < count; i++)                             \
            ((uint8_t *)work->to)[piece.start + i] = (uint8_t)value[i];                            \
        if (work->result_dtype != TS_U8)                                                           \
            memmove((Type *)work->to + piece.start, value, count * sizeof *value);                 \
    }
/* NOLINTBEGIN(clang-analyzer-core.*): a program sets each buffer before it reads it. */
DEFINE_EVALUATION(float)
DEFINE_EVALUATION(double)
/* NOLINTEND(clang-analyzer-core.*) */

/* NOLINTEND(bugprone-macro-parentheses) */

static void run_evaluation(const void *arguments) {
    const ts_evaluation *work = arguments;
#pragma omp parallel for if (work->count > TS_CPU_PARALLEL_ELEMENTS)
    for (int64_t piece = 0; piece < ts_ceil_div(work->count, PIECE); piece++)
        (ts_real_is_single(work->dtype) ? evaluate_float : evaluate_double)(
            work, ts_range_piece((ts_range){0, work->count}, PIECE, piece));
}

void ts_cpu_evaluate(ts_queue *queue, const ts_evaluation *evaluation) {
    ts_cpu_submit(queue, run_evaluation, evaluation, sizeof *evaluation);
}
