#include "data/survey.h"
#include "core/vectorised.h"
#include "runtime/cpu/cpu.h"

enum { PIECE = 1 << 14 };

typedef struct {
    ts_shape shape;
    ts_view part;
    ts_survey *survey;
} survey_task;

static ts_survey survey_piece(const ts_shape *shape, const ts_view *part, ts_range piece) {
    ts_range rows = part->box.range[0], columns = part->box.range[1];
    int64_t row = piece.start / columns.count, column = piece.start % columns.count;
    ts_survey survey = {0};
    for (int64_t i = piece.start; i < ts_range_end(piece); i++) {
        ts_survey_add(&survey, shape, rows.start + row, columns.start + column,
                      ts_element_real(part->data, part->dtype, row * part->strides[0] + column));
        if (++column == columns.count) {
            column = 0;
            row++;
        }
    }
    return survey;
}

static void run_survey(const void *arguments) {
    const survey_task *task = arguments;
    ts_range all = {0, ts_box_elements(&task->part.box)};
#pragma omp parallel for if (all.count > TS_CPU_PARALLEL_ELEMENTS)
    for (int64_t piece = 0; piece < ts_ceil_div(all.count, PIECE); piece++) {
        ts_survey own = survey_piece(&task->shape, &task->part, ts_range_piece(all, PIECE, piece));
#pragma omp critical(survey)
        ts_survey_merge(task->survey, &own);
    }
}

static void queue_survey(ts_queue *queue, const ts_shape *shape, const ts_view *part,
                         ts_survey *survey) {
    ts_cpu_submit(queue, run_survey, &(survey_task){*shape, *part, survey}, sizeof(survey_task));
}

typedef struct {
    int64_t width;
    ts_view part;
    uint64_t *digest;
} digest_task;

TS_VECTORISED static uint64_t digest_run(const digest_task *task, int64_t row, ts_range columns) {
    const ts_view *part = &task->part;
    int64_t index = row * task->width + columns.start, at = ts_view_cell(part, row, columns.start);
    uint64_t sum = 0;
    if (ts_real_is_single(part->dtype))
        for (int64_t j = 0; j < columns.count; j++)
            sum += ts_survey_digest_term(index + j, ((const float *)part->data)[at + j]);
    else
        for (int64_t j = 0; j < columns.count; j++)
            sum += ts_survey_digest_term(index + j, ((const double *)part->data)[at + j]);
    return sum;
}

static void run_digest(const void *arguments) {
    const digest_task *task = arguments;
    ts_range rows = task->part.box.range[0], columns = task->part.box.range[1];
    int64_t pieces = ts_ceil_div(columns.count, PIECE);
    uint64_t sum = 0;
#pragma omp parallel for collapse(2)                                                               \
    reduction(+ : sum) if (rows.count * columns.count > TS_CPU_PARALLEL_ELEMENTS)
    for (int64_t row = 0; row < rows.count; row++)
        for (int64_t piece = 0; piece < pieces; piece++)
            sum += digest_run(task, rows.start + row, ts_range_piece(columns, PIECE, piece));
    *task->digest += sum;
}

static void queue_digest(ts_queue *queue, const ts_shape *shape, const ts_view *part,
                         uint64_t *digest) {
    ts_cpu_submit(queue, run_digest,
                  &(digest_task){shape->size[1] * ts_dtype_parts(part->dtype),
                                 ts_survey_as_reals(part), digest},
                  sizeof(digest_task));
}

const ts_survey_kernels ts_cpu_survey = {queue_survey, queue_digest};
