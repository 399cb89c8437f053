/* Sweeps and traces of the tiles of one pair, against the oracle. */
#include <stdlib.h>
#include <string.h>

#include "tests/unit/align_oracle.h"

enum { LONGEST = 5000, GLOBAL_TRIALS = 144, LOCAL_TRIALS = 72 };

typedef struct {
    ts_scoring scoring;
    oracle solved;
    ts_alignment_tile whole;
    ts_tile_edges lines; /* of the whole */
} problem;

static int64_t edge_bytes(const problem *pair, int64_t cells) {
    return ts_edge_bytes(cells, pair->whole.is_wide);
}

static uint8_t query[LONGEST], target[LONGEST];

/* From the pair's scoring, and so much of `query` and `target`. Opens the device. */
static void pose_problem(problem *pair, int64_t rows, int64_t columns) {
    pair->solved = oracle_solve(&pair->scoring, query, rows, target, columns);
    open_device();
    pair->whole = (ts_alignment_tile){
        .scoring = &pair->scoring,
        .is_wide = ts_score_span(ts_scoring_limits(&pair->scoring), rows, columns) > TS_SPAN_32,
        .query_length = rows,
        .target_length = columns,
        .rows = {0, rows},
        .columns = {0, columns},
        .query = on_device(query, rows),
        .target = on_device(target, columns)};
}

/* Scores are small, or fill 32 bits, or need more. */
static void draw_problem(problem *pair, int trial) {
    static const int32_t shapes[][2] = {{1300, 1300}, {530, 530},  {LONGEST, 40}, {40, LONGEST},
                                        {260, 1030},  {1030, 260}, {140, 140},    {780, 780}};
    const int32_t *shape = shapes[trial % TS_LENGTH(shapes)];
    int64_t rows = draw_length(shape[0]), columns = draw_length(shape[1]);
    if (draw(3) == 0) {
        rows = ts_max(rows, shape[0] - shape[0] % TS_TILE_GRAIN);
        columns = ts_max(columns, shape[1] - draw(20));
    }
    if (trial % 36 == 35) { /* enough for a team of threads */
        rows = 770 + draw(300);
        columns = 2800 + draw(300);
    }
    int64_t largest = ts_min(TS_SPAN_32 / (32 * (rows + columns) + 64), 500000);
    int64_t scales[] = {1, 1, 1, 1, 3, 11, 150, largest, 500000, 500000};
    pair->scoring = draw_scoring(trial, (int32_t)scales[draw(TS_LENGTH(scales))]);
    pair->scoring = trial >= GLOBAL_TRIALS ? localise(pair->scoring) : pair->scoring;
    draw_sequence(&pair->scoring, query, rows, NULL, 0);
    draw_sequence(&pair->scoring, target, columns, query, rows);
    pose_problem(pair, rows, columns);
}

/* `count` lines, `pitch` cells apart, that follow each `spacing` rows or columns of the tile. */
static void check_lines(const problem *pair, const ts_alignment_tile *tile, const void *lines,
                        bool are_rows, int64_t count, int64_t spacing, int64_t pitch) {
    if (!lines)
        return;
    const char *found = unguarded(lines, edge_bytes(pair, count * pitch));
    int64_t length = are_rows ? tile->columns.count : tile->rows.count, wrong = 0;
    for (int64_t line = 0; line < count; line++, found += edge_bytes(pair, pitch)) {
        for (int64_t k = 0; k < length; k++) {
            int64_t values[2], place = (line + 1) * spacing;
            oracle_edge(&pair->solved, tile->rows.start + (are_rows ? place : k + 1),
                        tile->columns.start + (are_rows ? k + 1 : place), are_rows, values);
            for (int v = 0; v < 2; v++)
                wrong += values[v] != (tile->is_wide ? ((const int64_t *)found)[2 * k + v]
                                                     : ((const int32_t *)found)[2 * k + v]);
        }
        wrong += !is_litter(found + edge_bytes(pair, length), edge_bytes(pair, pitch - length));
    }
    CU_ASSERT(wrong == 0);
}

/* Asks for a random choice of the edges, but for both kinds of line if `needs_lines`. */
static ts_tile_edges check_sweep(const problem *pair, ts_alignment_tile tile, int64_t spacing,
                                 bool needs_lines) {
    int64_t rows = tile.rows.count, columns = tile.columns.count;
    int64_t row_lines = spacing ? (rows - 1) / spacing : 0;
    int64_t column_lines = spacing ? columns / spacing : 0;
    ts_tile_edges edges = {.spacing = spacing, .row_pitch = columns + draw(2) * draw(9)};
    if (rows % TS_TILE_GRAIN == 0 && draw(4))
        edges.bottom = guarded(edge_bytes(pair, columns));
    if (draw(4))
        edges.right = guarded(edge_bytes(pair, rows));
    if ((pair->scoring.is_local || (ts_range_end(tile.rows) == tile.query_length &&
                                    ts_range_end(tile.columns) == tile.target_length)) &&
        draw(8))
        edges.result = guarded(sizeof *edges.result);
    if (spacing && (needs_lines || draw(4)))
        edges.row_lines = guarded(edge_bytes(pair, row_lines * edges.row_pitch));
    if (spacing && (needs_lines || draw(4)))
        edges.column_lines = guarded(edge_bytes(pair, column_lines * rows));
    int64_t bytes = backend->alignment->tile_bytes(rows, columns, tile.is_wide, false);
    tile.work = guarded(bytes);
    backend->alignment->sweep(device.compute, &tile, &edges);

    unguarded(tile.work, bytes);
    if (edges.result)
        CU_ASSERT(oracle_has_result(
            &pair->solved, tile.rows, tile.columns,
            *(const ts_pair_result *)unguarded(edges.result, sizeof *edges.result)));
    check_lines(pair, &tile, edges.bottom, true, 1, rows, columns);
    check_lines(pair, &tile, edges.right, false, 1, columns, rows);
    check_lines(pair, &tile, edges.row_lines, true, row_lines, spacing, edges.row_pitch);
    check_lines(pair, &tile, edges.column_lines, false, column_lines, spacing, rows);
    return edges;
}

/* The tile from where two of the whole's lines meet, up to cell (row, column). */
static ts_alignment_tile tile_before(const problem *pair, int64_t row, int64_t column) {
    int64_t spacing = pair->lines.spacing;
    int64_t above = (row - 1) / spacing, before = (column - 1) / spacing;
    above -= draw(3) ? 0 : draw(above + 1);
    before -= draw(3) ? 0 : draw(before + 1);
    ts_alignment_tile tile = pair->whole;
    tile.rows = (ts_range){above * spacing, row - above * spacing};
    tile.columns = (ts_range){before * spacing, column - before * spacing};
    tile.query += tile.rows.start;
    tile.target += tile.columns.start;
    if (above)
        tile.top = (const char *)pair->lines.row_lines +
                   edge_bytes(pair, (above - 1) * pair->lines.row_pitch + tile.columns.start);
    if (before)
        tile.left = (const char *)pair->lines.column_lines +
                    edge_bytes(pair, (before - 1) * tile.query_length + tile.rows.start);
    if (above && before)
        tile.corner = (const char *)(draw(2) ? tile.top : tile.left) - edge_bytes(pair, 1);
    return tile;
}

static int64_t draw_spacing(void) {
    return TS_TILE_GRAIN * (draw(3) ? 1 + draw(4) : 1);
}

/* The matrix's end, a cut at the grain, or anywhere. */
static int64_t draw_end(int64_t length) {
    int64_t end = 1 + draw(length);
    return draw(3) == 0 ? length : draw(2) ? end : ts_min(ts_round_up(end, TS_TILE_GRAIN), length);
}

/* Takes the traceback through one tile, and puts its text before *text. */
static void follow(ts_alignment_tile tile, ts_traceback *traceback, char **text) {
    int64_t bytes =
        backend->alignment->tile_bytes(tile.rows.count, tile.columns.count, tile.is_wide, true);
    int64_t room = ts_traceback_bytes(tile.rows.count, tile.columns.count);
    char *piece = guarded(room);
    ts_traceback *to = guarded(sizeof *to);
    tile.work = guarded(bytes);
    backend->alignment->trace(device.compute, &tile, *traceback, to, piece + room);

    unguarded(tile.work, bytes);
    *traceback = *(const ts_traceback *)unguarded(to, sizeof *to);
    CU_ASSERT_FATAL(traceback->row >= tile.rows.start && traceback->column >= tile.columns.start);
    CU_ASSERT_FATAL(traceback->row == tile.rows.start || traceback->column == tile.columns.start);
    CU_ASSERT_FATAL(traceback->written >= 0 && traceback->written <= room);
    *text -= traceback->written;
    memcpy(*text, (const char *)unguarded(piece, room) + room - traceback->written,
           traceback->written);
    traceback->written = 0;
}

/* Sweeps the whole and then tiles within it, and traces it whole and through tiles. Closes the
 * device. */
static void check_problem(problem *pair) {
    static char cigar[8 * LONGEST];
    int64_t rows = pair->solved.rows, columns = pair->solved.columns;
    pair->lines = check_sweep(pair, pair->whole, draw_spacing(), true);
    check_sweep(pair, pair->whole, 0, false);
    for (int k = 0; k < 5; k++) {
        ts_alignment_tile tile = tile_before(pair, draw_end(rows), draw_end(columns));
        check_sweep(pair, tile, draw(2) ? draw_spacing() : 0, false);
    }
    for (int is_cut = 0; is_cut < 2 && !pair->scoring.is_local; is_cut++) {
        ts_traceback traceback = {.row = rows, .column = columns};
        char *end = cigar + sizeof cigar, *text = end;
        while (traceback.row > 0 && traceback.column > 0)
            follow(is_cut ? tile_before(pair, traceback.row, traceback.column) : pair->whole,
                   &traceback, &text);
        ts_traceback_finish(&traceback, text);
        text -= traceback.written;
        CU_ASSERT(oracle_has_cigar(&pair->solved, text, end - text));
    }
    ts_device_close(&device);
}

static void any_tiles_give_the_same_edges_and_traceback(void) {
    for (int trial = 0; trial < GLOBAL_TRIALS + LOCAL_TRIALS; trial++) {
        problem pair;
        draw_problem(&pair, trial);
        check_problem(&pair);
    }
}

/* Values climb or drop as fast as a scoring allows, by steps round those that fill 16 and 32 bits
 * in 128 or 256 cells. */
static void the_steepest_scores_do_not_overflow(void) {
    static const int32_t steps[] = {127,   128,   255,   256,   511,     512,     8191,
                                    10922, 16383, 32767, 32768, 8388607, 8388608, 10000000};
    enum { MATCH, MISMATCH, OPEN, ALL, KINDS };
    for (int trial = 0; trial < KINDS * TS_LENGTH(steps); trial++) {
        int32_t step = steps[trial / KINDS], kind = trial % KINDS;
        problem pair = {.scoring = {.open = kind >= OPEN ? step : 1,
                                    .extend = kind == ALL ? step : 0,
                                    .tenths = 10,
                                    .letters = 2,
                                    .free_ends = draw(2)}};
        pair.scoring.score[0][0] = kind == MATCH || kind == ALL ? step : 1;
        pair.scoring.score[0][1] = kind == MISMATCH || kind == ALL ? -step : -1;
        memset(query, 0, sizeof query);
        memset(target, 0, sizeof target);
        memset(target + (kind == MATCH ? 260 : draw(2) * 128), 1, 20);
        pose_problem(&pair, 258 + draw(40), 258 + draw(40));
        check_problem(&pair);
        pair.scoring = localise(pair.scoring);
        pose_problem(&pair, pair.solved.rows, pair.solved.columns);
        check_problem(&pair);
    }
}

static void a_larger_tile_needs_no_less_workspace(void) {
    for (int trial = 0; trial < 20000; trial++) {
        int64_t rows = draw_length(1 << (1 + draw(22))), columns = draw_length(1 << (1 + draw(22)));
        bool is_wide = draw(2), traces = draw(2);
        int64_t bytes = backend->alignment->tile_bytes(rows, columns, is_wide, traces);
        CU_ASSERT(backend->alignment->tile_bytes(rows + 1, columns, is_wide, traces) >= bytes);
        CU_ASSERT(backend->alignment->tile_bytes(rows, columns + 1, is_wide, traces) >= bytes);
    }
}

CU_TestInfo align_tile_tests[] = {
    TEST(any_tiles_give_the_same_edges_and_traceback),
    TEST(the_steepest_scores_do_not_overflow),
    TEST(a_larger_tile_needs_no_less_workspace),
    CU_TEST_INFO_NULL,
};
