#include "tests/unit/align_oracle.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PAIRED, INSERTED, DELETED, GUARD = 4 * TS_ALIGNMENT_UNIT };

#define IMPOSSIBLE (INT64_MIN / 2)

ts_scoring draw_scoring(int trial, int32_t scale) {
    static const int32_t gaps[][2] = {{1, 1}, {5, 2}, {11, 1}, {0, 0}, {3, 0}, {20, 1}, {4, 4}};
    static const int32_t alphabets[] = {4, 4, 5, 2, 8, 9, 16, 17, 21, 24, TS_RESIDUES, 1};
    static const int32_t plain[][2] = {{1, -1}, {2, -20}, {5, -4}};
    const int32_t *gap = gaps[trial % TS_LENGTH(gaps)];
    ts_scoring scoring = {.open = gap[0] * scale,
                          .extend = gap[1] * scale,
                          .tenths = draw(2) ? 10 : 1 + (int32_t)draw(9),
                          .letters = alphabets[draw(TS_LENGTH(alphabets))],
                          .free_ends = trial % 3 == 2};
    int kind = trial % 5;
    bool is_negative = draw(6) == 0;
    for (int q = 0; q < scoring.letters; q++)
        for (int t = 0; t < scoring.letters; t++) {
            int64_t score = kind < TS_LENGTH(plain) ? plain[kind][q != t]
                            : is_negative           ? -draw(12)
                                                    : draw(11) + (q == t ? 1 : -7);
            scoring.score[q][t] = (int32_t)(score * scale + (kind == 4 ? draw(scale) : 0));
        }
    return scoring;
}

ts_scoring localise(ts_scoring scoring) {
    scoring.free_ends = false;
    scoring.is_local = true;
    return scoring;
}

int32_t draw_length(int32_t most) {
    static const int32_t units[] = {4, 16, 32, 64, 128, 256, 512};
    int64_t unit = units[draw(TS_LENGTH(units))];
    if (draw(10) == 0)
        return 1 + (int32_t)draw(ts_min(most, 3));
    if (unit > most || draw(5) == 0)
        return 1 + (int32_t)draw(most);
    return (int32_t)ts_min(unit * (1 + draw(most / unit)) + draw(3) - 1, most);
}

void draw_sequence(const ts_scoring *scoring, uint8_t *residues, int64_t length,
                   const uint8_t *model, int64_t model_length) {
    enum { RANDOM, TWO_LETTERS, REPEATS, RELATED };
    int64_t kind = draw(model ? 2 * RELATED : RELATED), period = 1 + draw(4), place = 0;
    for (int64_t i = 0, inserted = 0; i < length; i++) {
        residues[i] = draw(kind == TWO_LETTERS ? ts_min(2, scoring->letters) : scoring->letters);
        if (kind == REPEATS && i >= period && draw(50))
            residues[i] = residues[i - period];
        if (kind < RELATED || !model || inserted-- > 0)
            continue;
        if (draw(12))
            residues[i] = model[place % model_length];
        place++;
        if (draw(40) == 0)
            *(draw(2) ? &place : &inserted) += 1 + draw(draw(6) ? 4 : 300);
        inserted = ts_max(inserted, 0);
    }
}

static oracle_cell *cell_at(const oracle *solved, int64_t i, int64_t j) {
    return &solved->cells[i * (solved->columns + 1) + j];
}

/* The best way to leave cell (i, j) by `step`, less the score of any residues. Leaves the ending
 * that gives it in *ending: the first, of equals. */
TS_SHARED int64_t leave(const oracle *solved, int64_t i, int64_t j, int step, int *ending) {
    const ts_scoring *scoring = solved->scoring;
    bool is_at_end =
        step == INSERTED ? j == 0 || j == solved->columns : i == 0 || i == solved->rows;
    bool is_free = step == PAIRED || (scoring->free_ends && is_at_end);
    int64_t best = INT64_MIN;
#pragma GCC unroll 3
    for (int before = PAIRED; before <= DELETED; before++) {
        int64_t cost = is_free ? 0 : before == step ? scoring->extend : scoring->open;
        int64_t value = cell_at(solved, i, j)->ending[before] - cost;
        *ending = value > best ? before : *ending;
        best = ts_max(best, value);
    }
    return best;
}

TS_SHARED int64_t best_by(const oracle *solved, int64_t i, int64_t j, int step) {
    return i < 0 || j < 0 ? IMPOSSIBLE : leave(solved, i, j, step, &(int){0});
}

oracle oracle_solve(const ts_scoring *scoring, const uint8_t *query, int64_t rows,
                    const uint8_t *target, int64_t columns) {
    static oracle_cell *cells;
    static int64_t room;
    if (room < (rows + 1) * (columns + 1)) {
        room = (rows + 1) * (columns + 1);
        cells = ts_realloc(cells, room, sizeof *cells);
    }
    oracle solved = {scoring, query, target, rows, columns, cells};
    for (int64_t i = 0; i <= rows; i++)
        for (int64_t j = 0; j <= columns; j++) {
            int64_t paired = best_by(&solved, i - 1, j - 1, PAIRED) +
                             (i && j ? scoring->score[query[i - 1]][target[j - 1]] : 0);
            paired = scoring->is_local ? ts_max(paired, 0) : paired;
            *cell_at(&solved, i, j) =
                (oracle_cell){{i || j ? paired : 0, best_by(&solved, i - 1, j, INSERTED),
                               best_by(&solved, i, j - 1, DELETED)}};
        }
    return solved;
}

static ts_pair_result find_peak(const oracle *solved, ts_range rows, ts_range columns) {
    int64_t best = 0;
    ts_pair_result peak = {0};
    for (int64_t j = columns.start + 1; j <= ts_range_end(columns); j++)
        for (int64_t i = rows.start + 1; i <= ts_range_end(rows); i++)
            if (best_by(solved, i, j, PAIRED) > best) {
                best = best_by(solved, i, j, PAIRED);
                peak = (ts_pair_result){(double)(best * solved->scoring->tenths) / 10, (int32_t)i,
                                        .column = (int32_t)j};
            }
    return peak;
}

double oracle_score(const oracle *solved) {
    if (solved->scoring->is_local)
        return find_peak(solved, (ts_range){0, solved->rows}, (ts_range){0, solved->columns}).score;
    int64_t best = best_by(solved, solved->rows, solved->columns, PAIRED);
    return (double)(best * solved->scoring->tenths) / 10;
}

bool oracle_has_result(const oracle *solved, ts_range rows, ts_range columns,
                       ts_pair_result found) {
    if (!solved->scoring->is_local)
        return found.score == oracle_score(solved);
    ts_pair_result peak = find_peak(solved, rows, columns);
    /* Only a peak that no other tile has is sure to be found. */
    ts_range above = {0, rows.start}, before = {0, columns.start};
    if (find_peak(solved, above, (ts_range){0, solved->columns}).score >= fmax(peak.score, 0.01) ||
        find_peak(solved, (ts_range){0, solved->rows}, before).score >= fmax(peak.score, 0.01))
        return found.score <= oracle_score(solved);
    return found.score == peak.score &&
           (peak.score == 0 || (found.row == peak.row && found.column == peak.column));
}

ts_range oracle_band(const oracle *solved) {
    int64_t i = solved->rows, j = solved->columns, first = 0, last = 0;
    for (int step = PAIRED; i > 0 || j > 0;) {
        first = ts_min(first, j - i);
        last = ts_max(last, j - i);
        leave(solved, i, j, step, &step);
        i -= step != DELETED;
        j -= step != INSERTED;
    }
    return ts_range_between(first - 1, last + 2);
}

void oracle_edge(const oracle *solved, int64_t i, int64_t j, bool is_row, int64_t values[2]) {
    int64_t extend = solved->scoring->extend;
    values[0] = best_by(solved, i, j, PAIRED) + extend * (i + j);
    values[1] = best_by(solved, i, j, is_row ? INSERTED : DELETED) + extend * (i + j + 1);
}

bool oracle_has_cigar(const oracle *solved, const char *text, int64_t length) {
    int64_t i = solved->rows, j = solved->columns, count = i + j, first = count, written = 0;
    char *steps = ts_calloc(count + 1, 1), *cigar = ts_calloc(2 * count + 1, 1);
    for (int step = PAIRED; i > 0 || j > 0;) {
        leave(solved, i, j, step, &step);
        i -= step != DELETED;
        j -= step != INSERTED;
        steps[--first] = "=IDX"[step == PAIRED && solved->query[i] != solved->target[j] ? 3 : step];
    }
    for (int64_t run; first < count; first += run) {
        run = (int64_t)strspn(steps + first, (char[]){steps[first], 0});
        written += sprintf(cigar + written, "%d%c", (int)run, steps[first]);
    }
    bool is_equal = length == written && memcmp(text, cigar, written) == 0;
    free(steps);
    free(cigar);
    return is_equal;
}

void *guarded(int64_t bytes) {
    int64_t whole = bytes + 2 * GUARD + TS_ALIGNMENT_UNIT;
    void *litter = memset(ts_calloc(whole, 1), LITTER, whole);
    char *memory = on_device(litter, whole);
    free(litter);
    return memory + -(uintptr_t)memory % TS_ALIGNMENT_UNIT + GUARD;
}

bool is_litter(const void *memory, int64_t bytes) {
    const uint8_t *found = memory;
    return bytes == 0 || (found[0] == LITTER && memcmp(found, found + 1, bytes - 1) == 0);
}

const void *unguarded(const void *memory, int64_t bytes) {
    const char *copy = on_host((const char *)memory - GUARD, bytes + 2 * GUARD);
    CU_ASSERT(is_litter(copy, GUARD));
    CU_ASSERT(is_litter(copy + GUARD + bytes, GUARD));
    return copy + GUARD;
}
