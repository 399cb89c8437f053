#include "align/scheme.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "io/sequences/sequence_store.h"
#include "runtime/log.h"

static bool has(ts_residue_set set, int code) {
    return set >> code & 1;
}

static ts_status take(const char *option, double given, double otherwise, int32_t *tenths) {
    return ts_score_to_tenths(option, isnan(given) ? otherwise : given, tenths);
}

static ts_status choose_gaps(const ts_align_options *given, ts_scheme *scheme) {
    ts_status status = take("--gap-open", given->gap_open, given->matrix ? 10 : 1, &scheme->open);
    if (!status)
        status = take("--gap-extend", given->gap_extend, given->matrix ? 0.5 : 1, &scheme->extend);
    if (status)
        return status;
    if (scheme->open < 0 || scheme->extend < 0)
        return ts_fail(TS_BAD_INPUT, "--gap-%s is a cost, which is subtracted; leave out its sign",
                       scheme->open < 0 ? "open" : "extend");
    if (scheme->extend > scheme->open)
        return ts_fail(TS_BAD_INPUT,
                       "--gap-extend, %.9g, is above --gap-open, %.9g; a gap of k residues costs "
                       "open + (k - 1) * extend, so --gap-open must be at least --gap-extend",
                       scheme->extend / 10.0, scheme->open / 10.0);
    return TS_OK;
}

static ts_status choose_match(const ts_align_options *given, ts_score_matrix *matrix) {
    if (given->unknown)
        return ts_fail(TS_BAD_INPUT, "--unknown applies only to residues that a matrix lacks; give "
                                     "--matrix too, or leave it out");
    int32_t match, mismatch;
    ts_status status = take("--match", given->match, 1, &match);
    if (status || (status = take("--mismatch", given->mismatch, -1, &mismatch)))
        return status;
    if (mismatch >= match || mismatch > 0)
        ts_log_warning("a mismatch scores %.9g and a match %.9g; for a penalty, give --mismatch a "
                       "minus sign",
                       mismatch / 10.0, match / 10.0);
    matrix->letters = ts_residues_of(TS_RESIDUE_LETTERS);
    for (int query = 0; query < TS_RESIDUES; query++)
        for (int target = 0; target < TS_RESIDUES; target++)
            matrix->tenths[query][target] = query == target ? match : mismatch;
    return TS_OK;
}

static ts_status choose_matrix(const ts_run *run, const ts_align_options *given,
                               ts_scheme *scheme) {
    if (!isnan(given->match) || !isnan(given->mismatch))
        return ts_fail(TS_BAD_INPUT, "--matrix gives all the scores; leave out either it or --%s",
                       isnan(given->match) ? "mismatch" : "match");
    ts_status status = TS_OK;
    if (!ts_score_matrix_built_in(given->matrix, &scheme->matrix))
        status = ts_score_matrix_read(
            &(ts_input_file){.path = given->matrix, .output = run->target.name}, &scheme->matrix);
    if (status || !given->unknown)
        return status;
    scheme->unknown = ts_residue_code(*given->unknown);
    if (scheme->unknown < 0 || given->unknown[1] || !has(scheme->matrix.letters, scheme->unknown))
        return ts_fail(TS_BAD_INPUT,
                       "--unknown: '%s' is not a letter of the matrix %s; give one that is, such "
                       "as X for protein or N for DNA",
                       given->unknown, given->matrix);
    return TS_OK;
}

ts_status ts_scheme_choose(const ts_run *run, const ts_align_options *given, ts_scheme *scheme) {
    *scheme = (ts_scheme){.matrix_name = given->matrix,
                          .free_ends = given->free_end_gaps,
                          .is_local = given->local,
                          .both_strands = given->strands == TS_STRANDS_BOTH,
                          .unknown = -1};
    if (scheme->free_ends && scheme->is_local)
        return ts_fail(
            TS_BAD_INPUT,
            "a local alignment has no end gaps; leave out either --local or --free-end-gaps");
    ts_status status = choose_gaps(given, scheme);
    if (status)
        return status;
    return given->matrix ? choose_matrix(run, given, scheme) : choose_match(given, &scheme->matrix);
}

/* Gives `code` the row and the column of `model`. */
static void score_as(ts_score_matrix *matrix, int code, int model) {
    for (int other = 0; other < TS_RESIDUES; other++)
        matrix->tenths[code][other] = matrix->tenths[model][other];
    for (int other = 0; other < TS_RESIDUES; other++)
        matrix->tenths[other][code] = matrix->tenths[other][model];
    matrix->letters |= 1U << code;
}

static bool tells_apart(const ts_score_matrix *matrix, int a, int b) {
    bool differ = false;
    for (int other = 0; other < TS_RESIDUES; other++)
        differ |= matrix->tenths[a][other] != matrix->tenths[b][other] ||
                  matrix->tenths[other][a] != matrix->tenths[other][b];
    return differ && has(matrix->letters, a) && has(matrix->letters, b);
}

/* A matrix says what the sequences are; without one, their own letters do. */
static ts_status merge_uracil(ts_scheme *scheme, ts_run *run) {
    ts_score_matrix *matrix = &scheme->matrix;
    int t = ts_residue_code('T'), u = ts_residue_code('U');
    if (scheme->is_protein || (scheme->matrix_name && tells_apart(matrix, t, u)))
        return TS_OK;
    if (has(matrix->letters, u) && !has(matrix->letters, t))
        score_as(matrix, t, u);
    ts_status status = TS_OK;
    for (int s = 0; !status && has(matrix->letters, t) && s < run->source_count; s++)
        status = ts_sequence_set_recode(run->sources[s].sequences, u, t);
    return status;
}

static ts_status refuse_lacking(const ts_scheme *scheme, const ts_source *source) {
    const ts_sequences *set = &source->sequences->sequences;
    int64_t at = 0, index = 0;
    while (has(scheme->matrix.letters, set->residues[at]))
        at++;
    while (set->starts[index + 1] <= at)
        index++;
    return ts_fail(
        TS_BAD_INPUT,
        "%s, %s: the matrix %s lacks %c, at position %" PRId64
        "; give --unknown %s to score such residues as that letter, or another matrix",
        source->text, ts_sequence_label(index, ts_sequence_name(source->sequences, index)).text,
        scheme->matrix_name, TS_RESIDUE_LETTERS[set->residues[at]], at - set->starts[index] + 1,
        has(scheme->matrix.letters, ts_residue_code('X'))   ? "X"
        : has(scheme->matrix.letters, ts_residue_code('N')) ? "N"
                                                            : "LETTER");
}

ts_status ts_scheme_fit(ts_scheme *scheme, ts_run *run) {
    ts_residue_set letters = 0;
    for (int s = 0; s < run->source_count; s++)
        letters |= run->sources[s].sequences->letters;
    scheme->is_protein =
        ts_residues_are_protein(scheme->matrix_name ? scheme->matrix.letters : letters);
    if (scheme->both_strands && (scheme->is_protein || ts_residues_are_protein(letters)))
        return ts_fail(TS_BAD_INPUT,
                       "--strands both is for DNA or RNA, and %s protein; leave it out",
                       scheme->matrix_name && scheme->is_protein ? "the matrix is for"
                                                                 : "these sequences are");
    if (!scheme->matrix_name && scheme->is_protein)
        ts_log_warning("these sequences look like protein, which is usually scored with a matrix; "
                       "try --matrix blosum62");
    ts_status status = merge_uracil(scheme, run);
    if (status)
        return status;
    for (int code = 0; scheme->unknown >= 0 && code < TS_RESIDUES; code++)
        if (!has(scheme->matrix.letters, code))
            score_as(&scheme->matrix, code, scheme->unknown);
    for (int s = 0; s < run->source_count; s++)
        if (run->sources[s].sequences->letters & ~scheme->matrix.letters)
            return refuse_lacking(scheme, &run->sources[s]);
    ts_residue_set lacking =
        ts_residues_complemented(run->sources->sequences->letters) & ~scheme->matrix.letters;
    if (scheme->both_strands && lacking)
        return ts_fail(TS_BAD_INPUT,
                       "%s: the matrix %s lacks %c, which a reverse strand has; give --unknown "
                       "LETTER to score it as that letter, or another matrix",
                       run->sources->text, scheme->matrix_name,
                       TS_RESIDUE_LETTERS[__builtin_ctz(lacking)]);
    return TS_OK;
}

/* As statistics.h names them. */
static ts_text name_scores(const ts_scheme *scheme) {
    const int32_t *row = scheme->matrix.tenths[0];
    ts_text name = {""};
    if (scheme->matrix_name && ts_score_matrix_built_in(scheme->matrix_name, &(ts_score_matrix){0}))
        snprintf(name.text, sizeof name.text, "%s", scheme->matrix_name);
    else if (!scheme->matrix_name && !scheme->is_protein)
        snprintf(name.text, sizeof name.text, "%.9g/%.9g", row[0] / 10.0, row[1] / 10.0);
    return name;
}

ts_statistics ts_scheme_statistics(const ts_scheme *scheme) {
    return ts_statistics_of(scheme->is_local ? name_scores(scheme).text : "", scheme->open / 10.0,
                            scheme->extend / 10.0);
}

ts_text ts_scheme_advice(const ts_scheme *scheme) {
    return ts_statistics_advice(name_scores(scheme).text, scheme->is_protein);
}

static int32_t common_divisor(int32_t a, int32_t b) {
    return b ? common_divisor(b, a % b) : abs(a);
}

ts_scoring ts_scheme_reduce(const ts_scheme *scheme, ts_residue_set letters) {
    ts_scoring scoring = {
        .letters = 1, .free_ends = scheme->free_ends, .is_local = scheme->is_local};
    int32_t unit = common_divisor(scheme->open, scheme->extend);
    for (int query = 0; query < TS_RESIDUES; query++) {
        for (int target = 0; has(letters, query) && target < TS_RESIDUES; target++) {
            scoring.score[query][target] =
                has(letters, target) ? scheme->matrix.tenths[query][target] : 0;
            unit = common_divisor(unit, scoring.score[query][target]);
            scoring.letters = query + 1;
        }
    }
    scoring.tenths = unit ? unit : 10;
    scoring.open = scheme->open / scoring.tenths;
    scoring.extend = scheme->extend / scoring.tenths;
    for (int query = 0; query < TS_RESIDUES; query++)
        for (int target = 0; target < TS_RESIDUES; target++)
            scoring.score[query][target] /= scoring.tenths;
    return scoring;
}
