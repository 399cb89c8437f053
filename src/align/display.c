#include "align/display.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "io/sequences/cigar.h"
#include "runtime/comm.h"

enum {
    TABLE_PAIRS = 20,
    TABLE_HITS = 200,
    DRAWN_PAIRS = 10,
    DRAWN_LENGTH = 2000,
    LINE_COLUMNS = 60
};
enum { WIDEST_NAME = 40 };

/* These two are plain data, so that the ranks can merge them. */
typedef struct {
    bool is_known;
    ts_alignment pair;    /* without its CIGAR */
    ts_identity identity; /* without free end gaps */
} shown_pair;

typedef struct {
    int64_t bytes;
    char text[4 * DRAWN_LENGTH]; /* two bytes for each column at most */
} shown_cigar;

struct ts_display {
    const ts_alignments *all;
    bool traces, draws;
    int64_t count;
    shown_pair pairs[TABLE_HITS];
    shown_cigar cigars[DRAWN_PAIRS];
    uint8_t residues[DRAWN_PAIRS][2][DRAWN_LENGTH]; /* on rank 0: of the query and the target */
};

static bool keep_residues(const ts_sequence_set *set, int64_t index, uint8_t *to) {
    int64_t length = ts_sequence_length(&set->sequences, index);
    if (length <= DRAWN_LENGTH && ts_comm_rank() == 0)
        memcpy(to, ts_sequence_residues(&set->sequences, index), length);
    return length <= DRAWN_LENGTH;
}

ts_display *ts_display_open(const ts_alignments *all, bool traces) {
    const ts_pair_order *order = &all->order;
    ts_display *display = ts_calloc(1, sizeof *display);
    display->all = all;
    display->traces = traces;
    display->count = ts_min(ts_order_count(order), order->hits ? TABLE_HITS : TABLE_PAIRS);
    display->draws = traces && !order->hits && ts_order_count(order) <= DRAWN_PAIRS;
    for (int64_t query = 0, number = 0; display->draws && query < order->queries; query++) {
        ts_range targets = ts_order_targets(order, query);
        for (int64_t target = targets.start; target < ts_range_end(targets); target++, number++)
            display->draws &= keep_residues(all->queries, query, display->residues[number][0]) &&
                              keep_residues(all->targets, target, display->residues[number][1]);
    }
    return display;
}

void ts_display_cigar(ts_display *display, const ts_alignment *pair) {
    int64_t number = ts_order_number(&display->all->order, pair->query, pair->column);
    if (number >= display->count)
        return;
    ts_cigar_core core = ts_alignment_core(display->all, pair);
    display->pairs[number] = (shown_pair){true, *pair, ts_cigar_identity(core.text, core.bytes)};
    if (!display->draws)
        return;
    shown_cigar *cigar = &display->cigars[number];
    cigar->bytes = ts_min(pair->cigar_bytes, sizeof cigar->text);
    memcpy(cigar->text, pair->cigar, cigar->bytes);
}

void ts_display_scores(ts_display *display, int64_t query, ts_range columns, const double *scores) {
    const ts_pair_order *order = &display->all->order;
    int64_t first = ts_order_number(order, query, columns.start);
    for (int64_t k = 0; k < columns.count && first + k < display->count; k++) {
        shown_pair *shown = &display->pairs[first + k];
        shown->is_known = true;
        shown->pair.query = query;
        shown->pair.target = ts_order_target(order, query, columns.start + k);
        shown->pair.score = scores[k];
    }
}

/* Spreads the letters over the alignment's columns: the query, its marks, the target. Returns their
 * number. */
static int64_t draw(const ts_display *display, int64_t number, char lines[3][2 * DRAWN_LENGTH]) {
    const ts_alignment *pair = &display->pairs[number].pair;
    const shown_cigar *cigar = &display->cigars[number];
    const uint8_t *query = display->residues[number][0], *target = display->residues[number][1];
    int64_t i = 0, j = 0, column = 0;
    for (ts_cigar_reader run = {.next = cigar->text, .end = cigar->text + cigar->bytes};
         ts_cigar_next(&run);)
        for (int64_t step = 0; step < run.length && column < 2 * DRAWN_LENGTH; step++, column++) {
            lines[0][column] = lines[2][column] = '-';
            lines[1][column] = run.operation == '=' ? '|' : run.operation == 'X' ? '.' : ' ';
            if (run.operation != 'D' && i++ < pair->query_part.count)
                lines[0][column] = TS_RESIDUE_LETTERS
                    [pair->is_reverse
                         ? ts_residue_complements()[query[ts_range_end(pair->query_part) - i]]
                         : query[pair->query_part.start + i - 1]];
            if (run.operation != 'I' && j < pair->target_part.count)
                lines[2][column] = TS_RESIDUE_LETTERS[target[pair->target_part.start + j++]];
        }
    return column;
}

static double percent(ts_identity identity) {
    return identity.columns ? 100 * (double)identity.matches / (double)identity.columns : 0;
}

static int width_for(const char *name, int least) {
    return (int)ts_max(least, (int64_t)strnlen(name, WIDEST_NAME));
}

/* *position is that of the last residue in the lines before, and moves by `step` with each. */
static void print_residues(const char *name, int width, const char *letters, int count, int step,
                           int *position, FILE *to) {
    int before = *position;
    for (int column = 0; column < count; column++)
        *position += letters[column] != '-' ? step : 0;
    fprintf(to, "%-*.*s %4d %.*s %d\n", width, width, name,
            *position != before ? before + step : before, count, letters, *position);
}

static void print_drawing(const ts_display *display, int64_t number, FILE *to) {
    const ts_alignments *all = display->all;
    const ts_alignment *pair = &display->pairs[number].pair;
    ts_identity identity = display->pairs[number].identity;
    const char *query = ts_sequence_name(all->queries, pair->query);
    const char *target = ts_sequence_name(all->targets, pair->target);
    fprintf(to, "%s with %s: score %s, identity %" PRId64 "/%" PRId64 " (%.1f%%)%s", query, target,
            ts_text_real(pair->score).text, identity.matches, identity.columns, percent(identity),
            pair->is_reverse ? ", reverse strand" : "");
    if (ts_statistics_are_known(all->statistics))
        fprintf(to, ", %.1f bits, E-value %.2g", ts_bit_score(all->statistics, pair->score),
                ts_alignment_expect_value(all, pair));
    fputc('\n', to);
    char lines[3][2 * DRAWN_LENGTH];
    int width = width_for(query, width_for(target, 0)), j = (int)pair->target_part.start;
    int i = (int)(pair->is_reverse ? ts_range_end(pair->query_part) + 1 : pair->query_part.start);
    for (int64_t first = 0, columns = draw(display, number, lines); first < columns;
         first += LINE_COLUMNS) {
        int count = (int)ts_min(LINE_COLUMNS, columns - first);
        fputc('\n', to);
        print_residues(query, width, lines[0] + first, count, pair->is_reverse ? -1 : 1, &i, to);
        fprintf(to, "%*s %4s %.*s\n", width, "", "", count, lines[1] + first);
        print_residues(target, width, lines[2] + first, count, 1, &j, to);
    }
}

/* From 1, with both ends in the part. */
static void print_part(ts_range part, FILE *to) {
    char text[32] = "-";
    if (part.count > 0)
        snprintf(text, sizeof text, "%d-%d", (int)part.start + 1, (int)ts_range_end(part));
    fprintf(to, "  %15s", text);
}

static void print_table(const ts_display *display, FILE *to) {
    const ts_alignments *all = display->all;
    const shown_pair *shown, *end = display->pairs + display->count;
    bool has_statistics = ts_statistics_are_known(all->statistics);
    bool has_strand = display->traces && all->strands > 1,
         has_parts = display->traces && all->is_local;
    int left = width_for("query", 0), right = width_for("target", 0);
    for (shown = display->pairs; shown < end; shown++) {
        left = width_for(ts_sequence_name(all->queries, shown->pair.query), left);
        right = width_for(ts_sequence_name(all->targets, shown->pair.target), right);
    }
    fprintf(to, "%-*s  %-*s  %10s%s%s%s%s\n", left, "query", right, "target", "score",
            has_statistics ? "     bits    E-value" : "", display->traces ? "  identity" : "",
            has_strand ? "  strand" : "", has_parts ? "         in query        in target" : "");
    for (shown = display->pairs; shown < end; shown++) {
        const ts_alignment *pair = &shown->pair;
        fprintf(to, "%-*s  %-*s  %10s", left, ts_sequence_name(all->queries, pair->query), right,
                ts_sequence_name(all->targets, pair->target), ts_text_real(pair->score).text);
        if (has_statistics)
            fprintf(to, "  %7.1f  %9.2g", ts_bit_score(all->statistics, pair->score),
                    ts_alignment_expect_value(all, pair));
        if (display->traces)
            fprintf(to, "  %7.1f%%", percent(shown->identity));
        if (has_strand)
            fprintf(to, "  %6c", pair->is_reverse ? '-' : '+');
        if (has_parts) {
            print_part(pair->query_part, to);
            print_part(pair->target_part, to);
        }
        fputc('\n', to);
    }
    int64_t more = ts_order_count(&all->order) - display->count;
    if (more)
        fprintf(to, "and %" PRId64 " more %s%s; give -o FILE to keep them all\n", more,
                all->order.hits ? "hit" : "pair", ts_text_plural(more));
}

static void take_known(void *into, const void *other) {
    if (((const shown_pair *)other)->is_known)
        memcpy(into, other, sizeof(shown_pair));
}

static void take_cigar(void *into, const void *other) {
    if (((const shown_cigar *)other)->bytes > 0)
        memcpy(into, other, sizeof(shown_cigar));
}

void ts_display_print(ts_display *display, FILE *to) {
    ts_group_merge(ts_comm_world(), display->pairs, display->count, sizeof(shown_pair), take_known);
    if (display->draws)
        ts_group_merge(ts_comm_world(), display->cigars, display->count, sizeof(shown_cigar),
                       take_cigar);
    if (ts_comm_rank() != 0)
        return;
    if (!display->draws)
        print_table(display, to);
    for (int64_t number = 0; display->draws && number < display->count; number++) {
        fputs(number ? "\n" : "", to);
        print_drawing(display, number, to);
    }
}

void ts_display_close(ts_display *display) {
    free(display);
}
