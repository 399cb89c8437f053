/* Grids and batches of whole pairs, against the oracle. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tests/unit/align_oracle.h"

enum { MOST_SEQUENCES = 300, LONGEST = 1300 };

static uint8_t residues[MOST_SEQUENCES * (LONGEST + 3)];
static int32_t residue_count;

/* It may resemble `model`, unless that is empty. */
static ts_grid_entry add_sequence(const ts_scoring *scoring, int32_t length, ts_grid_entry model) {
    ts_grid_entry entry = {residue_count, length, 0};
    draw_sequence(scoring, residues + entry.start, length,
                  model.length ? residues + model.start : NULL, model.length);
    residue_count += length;
    return entry;
}

static int by_falling_length(const void *a, const void *b) {
    return ((const ts_grid_entry *)b)->length - ((const ts_grid_entry *)a)->length;
}

static void check_grid(const ts_scoring *scoring, ts_grid_entry *rows, int32_t row_count,
                       ts_grid_entry *columns, int32_t column_count) {
    int32_t pitch = column_count + 1;
    for (int32_t i = 0; i < row_count; i++)
        rows[i].place = i * pitch;
    for (int32_t j = 0; j < column_count; j++)
        columns[j].place = j;
    qsort(rows, row_count, sizeof *rows, by_falling_length);
    qsort(columns, column_count, sizeof *columns, by_falling_length);
    CU_ASSERT_FATAL(scoring->is_local || ts_score_span(ts_scoring_limits(scoring), rows->length,
                                                       columns->length) <= TS_SPAN_16);

    open_device();
    int64_t bytes = backend->alignment->grid_bytes(rows->length, columns->length);
    bytes += draw(2) ? 0 : ts_round_up(draw(4 * bytes + 1), TS_ALIGNMENT_UNIT);
    int64_t score_bytes = row_count * pitch * (int64_t)sizeof(double), wrong = 0;
    ts_alignment_grid grid = {scoring,
                              on_device(residues, residue_count),
                              on_device(rows, row_count * (int64_t)sizeof *rows),
                              on_device(columns, column_count * (int64_t)sizeof *columns),
                              row_count,
                              column_count,
                              rows->length,
                              columns->length,
                              guarded(score_bytes),
                              guarded(bytes),
                              bytes};
    backend->alignment->score_grid(device.compute, &grid);
    const double *scores = unguarded(grid.scores, score_bytes);
    unguarded(grid.work, bytes);
    for (int32_t i = 0; i < row_count; i++) {
        for (int32_t j = 0; j < column_count; j++) {
            oracle solved = oracle_solve(scoring, residues + rows[i].start, rows[i].length,
                                         residues + columns[j].start, columns[j].length);
            double found = scores[rows[i].place + columns[j].place], right = oracle_score(&solved);
            bool may_overflow =
                scoring->is_local && ts_score_in_units(scoring, right) > TS_LOCAL_SCORE_16;
            wrong += found != right && !(may_overflow && isnan(found));
        }
        wrong += !is_litter(&scores[rows[i].place + column_count], sizeof(double));
    }
    CU_ASSERT(wrong == 0);
    ts_device_close(&device);
}

static void a_grid_has_the_score_of_every_pair(void) {
    /* Rows, their greatest length, columns, and theirs. */
    static const int32_t shapes[][4] = {{1, 1, 1, 1},       {1, 130, 67, 130}, {3, 40, 259, 40},
                                        {33, 70, 1, 260},   {9, 66, 33, 66},   {2, 1300, 17, 40},
                                        {3, 20, 19, 1300},  {2, 530, 3, 530},  {37, 18, 35, 18},
                                        {1, 1030, 2, 1030}, {5, 260, 16, 70},  {2, 12, 3, 9000},
                                        {21, 300, 2, 33}};
    static ts_grid_entry sides[2][MOST_SEQUENCES];
    for (int trial = 0; trial < 8 * TS_LENGTH(shapes); trial++) {
        const int32_t *shape = shapes[trial % TS_LENGTH(shapes)];
        ts_scoring scoring = draw_scoring(trial, shape[1] + shape[3] < 200 && draw(2) ? 23 : 1);
        bool is_even = draw(4) == 0;
        residue_count = 0;
        for (int side = 0; side < 2; side++) {
            int32_t most = shape[2 * side + 1] - (int32_t)draw(ts_min(shape[2 * side + 1], 20));
            for (int32_t k = 0; k < shape[2 * side]; k++)
                sides[side][k] = add_sequence(&scoring, is_even || !k ? most : draw_length(most),
                                              side || k ? sides[0][0] : (ts_grid_entry){0});
        }
        scoring = trial / TS_LENGTH(shapes) % 3 == 1 ? localise(scoring) : scoring;
        check_grid(&scoring, sides[0], shape[0], sides[1], shape[2]);
    }
}

/* The pairs reach both ends of the range: all residues match in one, and none in another. */
static void a_grid_uses_all_of_16_bits(void) {
    static const int32_t lengths[] = {1, 2, 33, 128, 255, 512, 600};
    for (int trial = 0; trial < 2 * TS_LENGTH(lengths); trial++) {
        int32_t length = lengths[trial / 2];
        ts_scoring scoring = {.open = 7, .extend = 2, .tenths = 10, 2, .free_ends = trial % 2};
        int32_t match = (trial % 4 < 2 ? 65000 : 40000) / length - 8;
        scoring.score[0][0] = scoring.score[1][1] = match;
        scoring.score[0][1] = -20;
        scoring.score[0][1] -=
            TS_SPAN_16 - (int32_t)ts_score_span(ts_scoring_limits(&scoring), length, length);
        CU_ASSERT(ts_score_span(ts_scoring_limits(&scoring), length, length) == TS_SPAN_16);

        ts_grid_entry sides[2][7];
        residue_count = 0;
        for (int k = 0; k < 7; k++)
            sides[0][k] = sides[1][k] = add_sequence(&scoring, length, (ts_grid_entry){0});
        memset(residues, 0, length);
        memset(residues + length, 1, length);
        check_grid(&scoring, sides[0], 3, sides[1], 7);
    }
}

static void a_local_grid_notices_an_overflow(void) {
    for (int32_t length = 13; length < 60; length += length < 18 ? 1 : 8) {
        ts_scoring scoring = {.open = TS_LOCAL_STEP_16,
                              .extend = TS_LOCAL_STEP_16,
                              .tenths = 10,
                              2,
                              .is_local = true};
        scoring.score[0][0] = scoring.score[1][1] = TS_LOCAL_STEP_16 - length % 2;
        scoring.score[0][1] = scoring.score[1][0] = -TS_LOCAL_STEP_16;
        ts_grid_entry sides[2][9];
        residue_count = 0;
        for (int k = 0; k < 9; k++)
            sides[0][k] = sides[1][k] = add_sequence(&scoring, length, (ts_grid_entry){0});
        check_grid(&scoring, sides[0], 3, sides[1], 9);
    }
}

static void check_batch(const ts_scoring *scoring, ts_alignment_pair *pairs, int32_t count,
                        bool traces) {
    open_device();
    ts_alignment_batch batch = {scoring, on_device(residues, residue_count), .count = count};
    int32_t text_bytes = 0, wrong_scores = 0, wrong_cigars = 0;
    for (int32_t p = 0; p < count; p++) {
        ts_pair_needs needs = backend->alignment->pair_needs(pairs[p].rows, pairs[p].columns,
                                                             pairs[p].band.count, traces);
        CU_ASSERT(needs.bytes % TS_ALIGNMENT_UNIT == 0);
        text_bytes += (int32_t)ts_traceback_bytes(pairs[p].rows, pairs[p].columns);
        pairs[p].first_task = batch.tasks;
        pairs[p].text_end = text_bytes;
        pairs[p].work = batch.work_bytes;
        batch.tasks += (int32_t)needs.tasks;
        batch.work_bytes += needs.bytes;
    }
    batch.work_bytes += TS_ALIGNMENT_UNIT;
    batch.pairs = on_device(pairs, count * (int64_t)sizeof *pairs);
    batch.results = guarded(count * (int64_t)sizeof *batch.results);
    batch.text = traces ? guarded(text_bytes) : NULL;
    batch.work = guarded(batch.work_bytes);
    backend->alignment->align_batch(device.compute, &batch);

    const ts_pair_result *results = unguarded(batch.results, count * (int64_t)sizeof *results);
    const char *text = traces ? unguarded(batch.text, text_bytes) : NULL;
    unguarded(batch.work, batch.work_bytes);
    for (int32_t p = 0; p < count; p++) {
        oracle solved = oracle_solve(scoring, residues + pairs[p].query, pairs[p].rows,
                                     residues + pairs[p].target, pairs[p].columns);
        int64_t written = results[p].written;
        wrong_scores += !oracle_has_result(&solved, (ts_range){0, solved.rows},
                                           (ts_range){0, solved.columns}, results[p]);
        wrong_cigars +=
            traces && !oracle_has_cigar(&solved, text + pairs[p].text_end - written, written);
    }
    CU_ASSERT(wrong_scores == 0);
    CU_ASSERT(wrong_cigars == 0);
    ts_device_close(&device);
}

static void a_batch_has_every_score_and_cigar(void) {
    /* Pairs, and the greatest lengths of queries and targets. */
    static const int32_t shapes[][3] = {{1, 1, 1},       {131, 34, 34},  {37, 150, 150},
                                        {3, 530, 530},   {19, 1300, 20}, {19, 20, 1300},
                                        {1, 1300, 1300}, {17, 260, 130}, {9, 160, 160}};
    static ts_alignment_pair pairs[MOST_SEQUENCES / 2];
    for (int trial = 0; trial < 9 * TS_LENGTH(shapes); trial++) {
        const int32_t *shape = shapes[trial % TS_LENGTH(shapes)];
        int32_t largest = TS_SPAN_32 / (32 * (shape[1] + shape[2]) + 64);
        int32_t scales[] = {1, 1, 1, 9, (int32_t)ts_min(largest, 500000)};
        ts_scoring scoring = draw_scoring(trial, scales[draw(TS_LENGTH(scales))]);
        bool is_even = draw(4) == 0;
        residue_count = 0;
        for (int32_t p = 0; p < shape[0]; p++) {
            ts_grid_entry query = add_sequence(&scoring, is_even ? shape[1] : draw_length(shape[1]),
                                               (ts_grid_entry){0});
            ts_grid_entry target =
                add_sequence(&scoring, is_even ? shape[2] : draw_length(shape[2]), query);
            pairs[p] = (ts_alignment_pair){query.start, target.start, query.length,
                                           .columns = target.length};
        }
        check_batch(&scoring, pairs, shape[0], true);
        if (trial % 3 == 0 || draw(4) == 0)
            check_batch(&scoring, pairs, shape[0], false);
        ts_scoring local = localise(scoring);
        if (trial % 2)
            check_batch(&local, pairs, shape[0], false);
        for (ts_alignment_pair *pair = pairs; trial % 2 == 0 && pair < pairs + shape[0]; pair++) {
            oracle solved = oracle_solve(&scoring, residues + pair->query, pair->rows,
                                         residues + pair->target, pair->columns);
            pair->band = oracle_band(&solved);
        }
        if (trial % 2 == 0)
            check_batch(&scoring, pairs, shape[0], trial % 8 > 0);
    }
}

CU_TestInfo align_pair_tests[] = {
    TEST(a_grid_has_the_score_of_every_pair),
    TEST(a_grid_uses_all_of_16_bits),
    TEST(a_local_grid_notices_an_overflow),
    TEST(a_batch_has_every_score_and_cigar),
    CU_TEST_INFO_NULL,
};
