#include "align/plain.h"

#include <math.h>
#include <stdlib.h>

#include "io/sequences/cigar.h"

static const int64_t NEVER = INT64_MIN / 2;

static int64_t gap_cost(const ts_scheme *scheme, int64_t length, bool is_at_an_end) {
    return is_at_an_end && scheme->free_ends ? 0 : scheme->open + (length - 1) * scheme->extend;
}

/* Keeps one row of the matrix. With free end gaps, an alignment may end anywhere in the last row or
 * the last column. A local one may start and end anywhere. */
static int64_t best_in_tenths(const ts_scheme *scheme, ts_plain_pair pair) {
    int64_t *best = ts_calloc(pair.columns + 1, sizeof *best);
    int64_t *inserted = ts_calloc(pair.columns + 1, sizeof *inserted);
    int64_t least = scheme->is_local ? 0 : NEVER, best_anywhere = 0;
    for (int64_t j = 1; j <= pair.columns; j++) {
        best[j] = ts_max(-gap_cost(scheme, j, true), least);
        inserted[j] = NEVER;
    }
    int64_t open = scheme->open, extend = scheme->extend, best_at_an_end = best[pair.columns];
    for (int64_t i = 1; i <= pair.rows; i++) {
        const int32_t *scores = scheme->matrix.tenths[pair.query[i - 1]];
        int64_t diagonal = best[0], deleted = NEVER,
                left = ts_max(-gap_cost(scheme, i, true), least);
        best[0] = left;
        for (int64_t j = 1; j <= pair.columns; j++) {
            inserted[j] = ts_max(inserted[j] - extend, best[j] - open);
            deleted = ts_max(deleted - extend, left - open);
            int64_t paired = ts_max(diagonal + scores[pair.target[j - 1]], least);
            left = ts_max(ts_max(paired, inserted[j]), deleted);
            best_anywhere = ts_max(best_anywhere, paired);
            diagonal = best[j];
            best[j] = left;
        }
        best_at_an_end = ts_max(best_at_an_end, left);
    }
    for (int64_t j = 0; j <= pair.columns; j++)
        best_at_an_end = ts_max(best_at_an_end, best[j]);
    int64_t result = scheme->is_local    ? best_anywhere
                     : scheme->free_ends ? best_at_an_end
                                         : best[pair.columns];
    free(inserted);
    free(best);
    return result;
}

static double best_of_strand(const ts_scheme *scheme, ts_plain_pair pair) {
    enum { LONGEST_ROW = 1 << 15 };
    if (pair.columns <= ts_max(pair.rows, LONGEST_ROW))
        return (double)best_in_tenths(scheme, pair) / 10;
    ts_scheme turned = *scheme;
    for (int query = 0; query < TS_RESIDUES; query++)
        for (int target = 0; target < TS_RESIDUES; target++)
            turned.matrix.tenths[query][target] = scheme->matrix.tenths[target][query];
    ts_plain_pair swapped = {pair.target, pair.query, pair.columns, pair.rows};
    return (double)best_in_tenths(&turned, swapped) / 10;
}

/* The caller frees it. */
static uint8_t *reverse_complement(const uint8_t *residues, int64_t length) {
    uint8_t *reverse = ts_calloc(length, 1);
    for (int64_t at = 0; at < length; at++)
        reverse[length - 1 - at] = ts_residue_complements()[residues[at]];
    return reverse;
}

double ts_plain_best(const ts_scheme *scheme, ts_plain_pair pair) {
    double best = best_of_strand(scheme, pair);
    if (!scheme->both_strands)
        return best;
    uint8_t *reverse = reverse_complement(pair.query, pair.rows);
    pair.query = reverse;
    best = fmax(best, best_of_strand(scheme, pair));
    free(reverse);
    return best;
}

static double score_cigar(const ts_scheme *scheme, ts_plain_pair pair, const char *cigar,
                          int64_t bytes) {
    int64_t i = 0, j = 0, tenths = 0;
    char before = '\0';
    for (ts_cigar_reader run = {.next = cigar, .end = cigar + bytes}; ts_cigar_next(&run);) {
        char operation = run.operation;
        bool is_diagonal = operation == '=' || operation == 'X';
        int64_t down = is_diagonal || operation == 'I' ? run.length : 0;
        int64_t across = is_diagonal || operation == 'D' ? run.length : 0;
        if (ts_max(down, across) <= 0 || down > pair.rows - i || across > pair.columns - j ||
            operation == before)
            return NAN;
        for (int64_t step = 0; is_diagonal && step < run.length; step++) {
            int query = pair.query[i + step], target = pair.target[j + step];
            if ((query == target) != (operation == '='))
                return NAN;
            tenths += scheme->matrix.tenths[query][target];
        }
        if (!is_diagonal)
            tenths -= gap_cost(scheme, run.length,
                               down ? j == 0 || j == pair.columns : i == 0 || i == pair.rows);
        i += down;
        j += across;
        before = operation;
    }
    return i == pair.rows && j == pair.columns ? (double)tenths / 10 : NAN;
}

static bool is_part(const ts_scheme *scheme, ts_range part, int64_t length) {
    return part.start >= 0 && part.count >= 0 && ts_range_end(part) <= length &&
           (scheme->is_local || part.count == length);
}

double ts_plain_rescore(const ts_scheme *scheme, ts_plain_pair pair, const ts_alignment *aligned) {
    ts_range query = aligned->query_part, target = aligned->target_part;
    if (!is_part(scheme, query, pair.rows) || !is_part(scheme, target, pair.columns) ||
        (aligned->is_reverse && !scheme->both_strands))
        return NAN;
    ts_plain_pair part = {pair.query + query.start, pair.target + target.start, query.count,
                          target.count};
    uint8_t *reverse = aligned->is_reverse ? reverse_complement(part.query, part.rows) : NULL;
    part.query = reverse ? reverse : part.query;
    double score = score_cigar(scheme, part, aligned->cigar, aligned->cigar_bytes);
    free(reverse);
    return score;
}
