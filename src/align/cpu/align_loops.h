/* The blocks of align_blocks.c, which includes this once for each type of lane: `Value`, its
 * unsigned `Word`, LANES, their numbers in LANE_NUMBERS, and NAMED(name).
 *
 * A row is striped: each lane has a run of neighbouring columns, one in each of the row's vectors.
 * A gap across costs the same at any length, so what enters a lane's run is the greatest value of
 * the runs before it. Those maxima are gathered while the row before is finished, which makes a
 * row one pass and one scan over the lanes, whatever the sequences. */

typedef Value NAMED(vector) __attribute__((vector_size(LANES * sizeof(Value))));
typedef Word NAMED(words) __attribute__((vector_size(LANES * sizeof(Word))));
#define Vector NAMED(vector)

/* A word has the moves of so many rows of one column, the last in its lowest bits. */
#define WORD_ROWS (2 * (int)sizeof(Word))

/* The current row. Values are relative to `base`. */
typedef struct {
    Vector down[ROW_VECTORS];
    Vector early[ROW_VECTORS]; /* the sum on the diagonal; without moves, raised to `down` */
} NAMED(row);

/* What local alignment adds. A cell's lifted zero is the sum of its row's and its column's parts.
 */
typedef struct {
    Vector lift[ROW_VECTORS]; /* the columns' */
    Vector zero;              /* the row's */
    Vector highest;           /* each lane's best value in the row, less its column's part */
} NAMED(floor);

TS_SHARED void NAMED(raise_to_zero)(NAMED(floor) *floor, int k, Vector *early) {
    TS_RAISE(*early, floor->zero + floor->lift[k]);
    TS_RAISE(floor->highest, *early - floor->lift[k]);
}

/* The lifted zero of the cell before the block's row `i`, relative to `base`. */
TS_SHARED int64_t NAMED(zero_before)(const ts_matrix_block *block, int i, int64_t base) {
    return block->scoring->extend * (block->rows.start + i + 1 + block->columns.start) - base;
}

TS_SHARED void NAMED(start_floor)(const ts_matrix_block *block, NAMED(floor) *floor, int i,
                                  int64_t base) {
    floor->zero = (Vector){0} + (Value)ts_max(NAMED(zero_before)(block, i, base), LOWEST);
    floor->highest = (Vector){0} + LOWEST;
}

/* Takes the best cell of row `i`, which has just been started, if it outranks the peak. No peak
 * needs a gap across, so `early` has it. */
TS_SHARED void NAMED(seek_peak)(const ts_matrix_block *block, const NAMED(row) *row,
                                const NAMED(floor) *floor, int vectors, int i, int64_t base) {
    Vector highest = floor->highest;
    Value most = LOWEST;
#pragma omp simd reduction(max : most)
    for (int lane = 0; lane < LANES; lane++)
        most = highest[lane] > most ? highest[lane] : most;
    ts_pair_result found = {.score = (double)(most - NAMED(zero_before)(block, i, base))};
    if (found.score == 0 || found.score < block->peak->score)
        return;
    int lane = 0, k = 0;
    while (highest[lane] != most)
        lane++;
    while (row->early[k][lane] - floor->lift[k][lane] != most)
        k++;
    found.row = (int32_t)(block->rows.start + i + 1);
    found.column = (int32_t)(block->columns.start + lane * vectors + k + 1);
    if (ts_peak_outranks(found, *block->peak))
        *block->peak = found;
}

/* Finishes the current row. With `scores` it also starts the next; without, it leaves the row's
 * best scores in `early`. `peaks` has each lane's best score without gaps across. `edge` holds the
 * cell to the row's left on entry, and the row's last cell on return. `floor` is NULL unless the
 * alignment is local. */
TS_SHARED void NAMED(finish_row)(const ts_matrix_block *block, NAMED(row) *row, int vectors,
                                 int last, Vector *peaks, const Vector *scores, bool starts_next,
                                 NAMED(words) *moves, bool traces, NAMED(floor) *floor,
                                 int64_t base, ts_edge_cell *edge) {
    const Vector zero = {0}, lanes = {LANE_NUMBERS};
    Vector gap_open = zero + (Value)block->open_across;
    Vector open_down = LANES > 1 ? gap_open : zero + (Value)block->open_down;
    Vector across = zero + (Value)(edge->gap - base), best = zero + (Value)(edge->best - base);
#if LANES > 1
    Vector leaving = *peaks + gap_open;
    TS_RAISE(leaving, across);
#pragma GCC unroll 5
    for (Value half = 1; half < LANES; half *= 2) {
        Vector is_upper = (lanes & half) != 0;
        Vector places = (is_upper & ((lanes & (Value)-half) - 1)) | (~is_upper & lanes);
        TS_RAISE(leaving, TS_PICK(leaving, leaving, places));
    }
    /* A gap that leaves a cell is no better than the cell, so it can stand for one that enters. */
    Vector ending = row->early[vectors - 1];
    TS_RAISE(ending, row->down[vectors - 1]);
    TS_RAISE(ending, leaving);
    across = TS_PICK(across, leaving, lanes + (LANES - 1));
    best = TS_PICK(best, ending, lanes + (LANES - 1));
    Value gap = leaving[LANES - 1];
    Value own = ts_max(((Value *)row->early)[last], ((Value *)row->down)[last]);
    *edge = (ts_edge_cell){ts_max(own, gap) + base, gap + base};
#endif
    Vector peak = zero + LOWEST;
#pragma GCC unroll 2
    for (int k = 0; k < vectors; k++) {
        Vector diagonal = best, sum = row->early[k], down = row->down[k], early = sum;
        if (traces)
            TS_RAISE(early, down);
        best = early;
        TS_RAISE(best, across);
        if (traces) {
            /* A comparison that holds is -1. */
            Vector move = sum < best;
            Vector keeps_down = best + open_down < down - move;
            move = move + move + (down < best);
            move = move + move + keeps_down;
            move = move + move + (best + gap_open < across);
            moves[k] = (moves[k] << 4) - (NAMED(words))move;
        }
        /* Unless opening a gap raises the score, `early` gives the same result, and does not wait
         * for `across`. */
        TS_RAISE(across, (LANES > 1 ? early : best) + gap_open);
        TS_RAISE(down, best + open_down);
        row->down[k] = down;
        if (starts_next) {
            early = sum = diagonal + scores[k];
            TS_RAISE(early, down);
            if (floor)
                NAMED(raise_to_zero)(floor, k, &early);
            TS_RAISE(peak, early);
        }
        row->early[k] = !starts_next ? best : traces ? sum : early;
    }
    *peaks = peak;
    if (LANES == 1)
        *edge = (ts_edge_cell){best[0] + base, across[0] + base};
    (void)lanes, (void)last;
}

TS_SHARED void NAMED(compute_rows)(const ts_matrix_block *shared, bool traces, bool is_local,
                                   int64_t base, ts_edge_cell *top, ts_edge_cell *left) {
    const ts_matrix_block block = *shared;
    int rows = (int)block.rows.count, columns = (int)block.columns.count;
    int vectors = (columns + LANES - 1) / LANES;
    NAMED(row) row;
    Value *early = (Value *)row.early, *down = (Value *)row.down;

    /* Columns past the last act as a gap from it would, so they raise nothing. */
    Vector letters[ROW_VECTORS];
    Value before = 0;
    NAMED(floor) local, *floor = is_local ? &local : NULL;
    for (int lane = 0, j = 0; lane < LANES; lane++)
        for (int place = lane; place < vectors * LANES; place += LANES, j++) {
            ((Value *)letters)[place] = j < columns ? block.target[j] : TS_RESIDUES;
            early[place] = before;
            down[place] = (Value)(j < columns ? top[j].gap - base : before + block.open_down);
            before = (Value)(j < columns ? top[j].best - base : before);
            if (is_local)
                ((Value *)local.lift)[place] =
                    (Value)(block.scoring->extend * ts_min(j + 1, columns));
        }

    Vector profile[TS_RESIDUES][ROW_VECTORS];
    uint32_t present = 0;
    for (int i = 0; i < rows; i++)
        present |= 1U << block.query[i];
    for (int letter = 0; present >> letter; letter++) {
        if (!(present >> letter & 1))
            continue;
        union {
            Value each[2 * LANES > 32 ? 2 * LANES : 32];
            Vector halves[2];
        } scores = {.each[TS_RESIDUES] = (Value)block.open_down};
        for (int other = 0; other < block.scoring->letters; other++)
            scores.each[other] = (Value)ts_lifted_score(block.scoring, letter, other);
        for (int k = 0; k < vectors; k++)
            profile[letter][k] = 2 * LANES > TS_RESIDUES
                                     ? TS_PICK(scores.halves[0], scores.halves[1], letters[k])
                                     : TS_EACH_LANE(Vector, scores.each[letters[k][lane]]);
    }

    Vector peaks = (Vector){0} + LOWEST;
    if (is_local)
        NAMED(start_floor)(&block, floor, 0, base);
    for (int k = 0; k < vectors; k++) {
        Vector sum = row.early[k] + profile[block.query[0]][k], raised = sum;
        TS_RAISE(raised, row.down[k]);
        if (is_local)
            NAMED(raise_to_zero)(floor, k, &raised);
        TS_RAISE(peaks, raised);
        row.early[k] = traces ? sum : raised;
    }
    int last = (columns - 1) % vectors * LANES + (columns - 1) / vectors;
    for (int i = 0; i < rows; i++) {
        NAMED(words) *moves = traces ? (NAMED(words) *)block.moves + i / WORD_ROWS * vectors : NULL;
        if (is_local) {
            NAMED(seek_peak)(&block, &row, floor, vectors, i, base);
            NAMED(start_floor)(&block, floor, i + 1, base);
        }
        if (i + 1 < rows)
            NAMED(finish_row)(&block, &row, vectors, last, &peaks, profile[block.query[i + 1]],
                              true, moves, traces, floor, base, &left[i]);
        else
            NAMED(finish_row)(&block, &row, vectors, last, &peaks, NULL, false, moves, traces, NULL,
                              base, &left[i]);
    }

    for (int lane = 0, j = 0; lane < LANES; lane++)
        for (int place = lane; place < vectors * LANES && j < columns; place += LANES, j++)
            top[j] = (ts_edge_cell){early[place] + base, down[place] + base};
}

/* The 32 lanes are compiled for one instruction set, and store no moves. */
#if LANES > 1 && LANES < 32
TS_VECTORISED
#endif
static void NAMED(compute)(const ts_matrix_block *block, int64_t corner, ts_edge_cell *top,
                           ts_edge_cell *left) {
    if (block->moves && LANES < 32)
        NAMED(compute_rows)(block, true, false, corner, top, left);
    else if (block->scoring->is_local)
        NAMED(compute_rows)(block, false, true, corner, top, left);
    else
        NAMED(compute_rows)(block, false, false, corner, top, left);
}

#if LANES < 32
static void NAMED(trace_back)(const ts_matrix_block *block, ts_traceback *shared, char *text_end) {
    ts_traceback traceback = *shared;
    int vectors = (int)ts_ceil_div(block->columns.count, LANES);
    int i = (int)(traceback.row - block->rows.start - 1);
    int j = (int)(traceback.column - block->columns.start - 1), lane = j / vectors, k = j % vectors;
    while (i >= 0 && j >= 0) {
        Word word = ((const Word *)block->moves)[(i / WORD_ROWS * vectors + k) * LANES + lane];
        int64_t later = ts_min(i | (WORD_ROWS - 1), block->rows.count - 1) - i;
        int step = ts_move_next(word >> 4 * later & 15, traceback.operation);
        if (step == 'M')
            step = block->query[i] == block->target[j] ? '=' : 'X';
        ts_traceback_add(&traceback, text_end, step, 1);
        i -= step != 'D';
        j -= step != 'I';
        if (step != 'I' && k-- == 0) {
            k = vectors - 1;
            lane--;
        }
    }
    *shared = traceback;
}
#endif

#undef Vector
#undef WORD_ROWS
#undef Value
#undef Word
#undef LOWEST
#undef LANES
#undef LANE_NUMBERS
#undef NAMED
