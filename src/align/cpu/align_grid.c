/* A grid's scores: one sequence against as many as a vector has lanes, a few of their residues at a
 * time. A score is the same with query and target exchanged, so the lanes take the side that fills
 * them better, and here that side is called the columns. */
#include <math.h>
#include <omp.h>

#include "align/cpu/align.h"
#include "align/cpu/align_lanes.h"
#include "core/vectorised.h"
#include "runtime/halt.h"

enum { LANES = 16, STRIP = 4, LONGEST_ROW = 1024 };

/* With fewer lanes at work, one pair at a time is faster. */
enum { FEWEST_LANES = 5 };

/* Values are relative to the floor. Unsigned sums wrap, which makes negative scores work, and
 * leaves garbage only in lanes that are past the end of their sequence. */
typedef uint16_t vector __attribute__((vector_size(LANES * sizeof(uint16_t))));

typedef struct {
    const ts_alignment_grid *grid;
    bool is_exchanged;
    int64_t floor;
    ts_block_kernel blocks;
    vector scores[TS_RESIDUES][2]; /* for a row's residue, by the column's; lifted unless local */
} grid_plan;

typedef struct {
    vector best, gap;
} cell;

/* Computes one row of a strip: `above` advances one row down, and `side` from the strip's left edge
 * to its right.
 *
 * Without `opens_down`, all gaps cost the same. A D and then an I then score no more than in the
 * other order, so no gap need start from `across`, and the cells hardly wait for each other. */
TS_SHARED void compute_row(cell *above, vector *corner, cell *side, const vector *scores,
                           const vector *opens_down, uint16_t gap_open) {
    vector diagonal = *corner, across = side->gap;
    *corner = side->best;
#pragma GCC unroll 4
    for (int c = 0; c < STRIP; c++) {
        vector early = diagonal + scores[c];
        TS_RAISE(early, above[c].gap);
        diagonal = above[c].best;
        above[c].best = early;
        TS_RAISE(above[c].best, across);
        TS_RAISE(across, (opens_down ? above[c].best : early) + gap_open);
        TS_RAISE(above[c].gap, opens_down ? above[c].best + opens_down[c] : early + gap_open);
    }
    *side = (cell){above[STRIP - 1].best, across};
}

TS_VECTORISED static void score_lanes(const grid_plan *plan, ts_grid_entry row,
                                      const ts_grid_entry *columns, int count) {
    const ts_scoring *scoring = plan->grid->scoring;
    const uint8_t *residues = plan->grid->residues, *letters = residues + row.start;
    const vector zero = {0};
    uint16_t gap_open = ts_lifted_open(scoring, false),
             last_gap_open = ts_lifted_open(scoring, true);
    cell side[LONGEST_ROW];
    for (int i = 0; i < row.length; i++) {
        side[i].best = zero + (uint16_t)(ts_border_best(scoring, i + 1) - plan->floor);
        side[i].gap = side[i].best + (uint16_t)(i + 1 < row.length ? gap_open : last_gap_open);
    }
    for (int32_t first = 0; count > 0; first += STRIP) {
        vector codes[STRIP] = {0}, gap_opens[STRIP], profile[TS_RESIDUES][STRIP];
        cell above[STRIP];
        for (int c = 0; c < STRIP; c++)
            gap_opens[c] = zero + gap_open;
        for (int lane = 0; lane < count; lane++) {
            int32_t left = columns[lane].length - first;
            for (int c = 0; c < STRIP; c++)
                codes[c][lane] = c < left ? residues[columns[lane].start + first + c] : 0;
            if (left <= STRIP)
                gap_opens[left - 1][lane] = last_gap_open;
        }
#pragma GCC unroll 4
        for (int c = 0; c < STRIP; c++) {
            for (int letter = 0; letter < scoring->letters; letter++)
                profile[letter][c] =
                    TS_PICK(plan->scores[letter][0], plan->scores[letter][1], codes[c]);
            vector best = zero + (uint16_t)(ts_border_best(scoring, first + c + 1) - plan->floor);
            above[c] = (cell){best, best + gap_opens[c]};
        }

        vector corner = zero + (uint16_t)(ts_border_best(scoring, first) - plan->floor);
        bool has_end = columns[count - 1].length <= first + STRIP;
        int i = 0;
        if (!has_end || !scoring->free_ends) {
#pragma GCC unroll 2
            for (; i < row.length - 1; i++)
                compute_row(above, &corner, &side[i], profile[letters[i]], NULL, gap_open);
        }
        for (; i < row.length; i++)
            compute_row(above, &corner, &side[i], profile[letters[i]], gap_opens,
                        i + 1 < row.length ? gap_open : last_gap_open);

        vector ends[STRIP] = {above[0].best, above[1].best, above[2].best, above[3].best};
        for (; count > 0 && columns[count - 1].length <= first + STRIP; count--) {
            ts_grid_entry column = columns[count - 1];
            int64_t best = ends[column.length - first - 1][count - 1] + plan->floor;
            plan->grid->scores[row.place + column.place] =
                ts_final_score(scoring, best, (int64_t)row.length + column.length);
        }
    }
}

typedef int16_t signed_vector __attribute__((vector_size(sizeof(vector))));

/* Local scores need no lifting and no floor. Past its end, a lane has a letter that scores 0. A sum
 * wraps only after the peak has passed TS_LOCAL_SCORE_16. */
TS_VECTORISED static void score_lanes_locally(const grid_plan *plan, ts_grid_entry row,
                                              const ts_grid_entry *columns, int count) {
    const ts_scoring *scoring = plan->grid->scoring;
    const uint8_t *residues = plan->grid->residues, *letters = residues + row.start;
    const signed_vector zero = {0};
    int16_t open = (int16_t)scoring->open, extend = (int16_t)scoring->extend;
    signed_vector side[LONGEST_ROW][2], peak = zero;
    for (int i = 0; i < row.length; i++)
        side[i][0] = side[i][1] = zero;
    for (int32_t first = 0; first < columns->length; first += STRIP) {
        vector profile[TS_RESIDUES][STRIP];
        for (int c = 0; c < STRIP; c++) {
            vector codes = (vector){0} + TS_RESIDUES;
            for (int lane = 0; lane < count && first + c < columns[lane].length; lane++)
                codes[lane] = residues[columns[lane].start + first + c];
            for (int letter = 0; letter < scoring->letters; letter++)
                profile[letter][c] =
                    TS_PICK(plan->scores[letter][0], plan->scores[letter][1], codes);
        }
        signed_vector best[STRIP] = {0}, down[STRIP] = {0}, corner = zero;
        for (int i = 0; i < row.length; i++) {
            signed_vector diagonal = corner, across = side[i][1];
            corner = side[i][0];
#pragma GCC unroll 4
            for (int c = 0; c < STRIP; c++) {
                signed_vector early = (signed_vector)((vector)diagonal + profile[letters[i]][c]);
                TS_RAISE(early, zero);
                TS_RAISE(peak, early);
                TS_RAISE(early, down[c]);
                diagonal = best[c];
                best[c] = early;
                TS_RAISE(best[c], across);
                across -= extend;
                down[c] -= extend;
                TS_RAISE(across, early - open);
                TS_RAISE(down[c], early - open);
            }
            side[i][0] = best[STRIP - 1];
            side[i][1] = across;
        }
    }
    for (int lane = 0; lane < count; lane++)
        plan->grid->scores[row.place + columns[lane].place] =
            peak[lane] > TS_LOCAL_SCORE_16 ? NAN : ts_final_score(scoring, peak[lane], 0);
}

static void score_pair(const grid_plan *plan, ts_grid_entry row, ts_grid_entry column, void *work) {
    const ts_alignment_grid *grid = plan->grid;
    ts_grid_entry query = plan->is_exchanged ? column : row;
    ts_grid_entry target = plan->is_exchanged ? row : column;
    ts_alignment_pair pair = {query.start, target.start, query.length, .columns = target.length};
    ts_pair_result result;
    ts_alignment_batch one = {grid->scoring, grid->residues, &pair, .results = &result,
                              .work = work};
    ts_cpu_align_pair(&plan->blocks, &one, 0);
    grid->scores[row.place + column.place] = result.score;
}

/* Columns that are far longer than the rest go one by one. */
static void score_group(const grid_plan *plan, ts_grid_entry row, const ts_grid_entry *columns,
                        int count, void *work) {
    int64_t total = 0;
    for (int lane = 0; lane < count; lane++)
        total += columns[lane].length;
    for (; count > 0; count--, columns++) {
        if (row.length <= LONGEST_ROW && total >= FEWEST_LANES * (int64_t)columns->length) {
            (plan->grid->scoring->is_local ? score_lanes_locally : score_lanes)(plan, row, columns,
                                                                                count);
            return;
        }
        score_pair(plan, row, *columns, work);
        total -= columns->length;
    }
}

/* How many lanes are at work on average, if they take `count` sequences against others. */
static double busy_lanes(int32_t count, int32_t longest_other) {
    return longest_other > LONGEST_ROW ? 1 : (double)count / (double)ts_ceil_div(count, LANES);
}

void ts_cpu_score_grid(const ts_alignment_grid *grid) {
    const ts_scoring *scoring = grid->scoring;
    bool exchanges = busy_lanes(grid->row_count, grid->longest_column) >
                     1.25 * busy_lanes(grid->column_count, grid->longest_row);
    grid_plan plan = {grid, exchanges, ts_scoring_limits(scoring).floor,
                      .blocks = ts_cpu_choose_blocks(scoring)};
    for (int own = 0; own < scoring->letters; own++)
        for (int other = 0; other < scoring->letters; other++)
            plan.scores[own][other / LANES][other % LANES] =
                ts_lifted_score(scoring, exchanges ? other : own, exchanges ? own : other) -
                (scoring->is_local ? 2 * scoring->extend : 0);
    const ts_grid_entry *rows = exchanges ? grid->columns : grid->rows;
    const ts_grid_entry *columns = exchanges ? grid->rows : grid->columns;
    int64_t row_count = exchanges ? grid->column_count : grid->row_count;
    int64_t column_count = exchanges ? grid->row_count : grid->column_count;

    /* Where pairs go one by one anyway, each is a task. */
    int64_t group = rows->length > LONGEST_ROW && row_count < LANES ? 1 : LANES;
    int64_t tasks = row_count * ts_ceil_div(column_count, group);
    int64_t bytes = ts_cpu_pair_bytes(grid->longest_row, grid->longest_column, 0, false);
    int64_t slots = bytes ? ts_min(grid->work_bytes / bytes, tasks) : tasks;
    slots = ts_min(slots, omp_get_max_threads()); /* NOLINT(clang-analyzer-deadcode.DeadStores) */
    const int *halt = ts_halt_flag();
#pragma omp parallel for schedule(dynamic) num_threads(slots)
    for (int64_t task = 0; task < tasks; task++) {
        if (ts_halt_flag_is_set(halt))
            continue;
        int64_t first = task / row_count * group;
        score_group(&plan, rows[task % row_count], columns + first,
                    (int)ts_min(group, column_count - first),
                    (char *)grid->work + omp_get_thread_num() * bytes);
    }
}
