#include "align/check.h"

#include <math.h>
#include <stdlib.h>

#include "align/hits.h"
#include "align/plain.h"
#include "core/random.h"
#include "runtime/comm.h"
#include "runtime/halt.h"
#include "runtime/log.h"

enum { LARGEST_SAMPLE = 1 << 14, SEED = 0x616c6967 };

/* A prime above LARGEST_SAMPLE. Its multiples visit all strata, in an order that spreads them. */
enum { SCATTER = 26513 };

typedef struct {
    int64_t query, column;
    double score;
    double priority; /* random; the sample is tested in this order until time runs out */
} kept_score;

typedef struct {
    kept_score *items;
    int64_t count, capacity;
} kept_scores;

typedef enum { NO_FAULT, OF_CIGAR, OF_SCORE, OF_SEARCH, OF_HITS } fault_kind;

typedef struct {
    fault_kind kind;
    int64_t query, target;
    double score, expected; /* NaN for a CIGAR that is no alignment */
} fault;

struct ts_alignment_check {
    ts_check *verdict;
    const ts_alignments *all;
    const ts_scheme *scheme;
    int64_t seen;
    fault first_fault;

    /* A stratified sample: one pair from every `stride` consecutive ones. `undrawn` is a range of
     * pairs known to hold none of the sample. */
    int64_t stride;
    ts_range undrawn;
    kept_scores sample;

    /* Without CIGARs: the pairs with the most cells so far, of which one will be aligned again with
     * traceback. */
    bool wants_recheck;
    int64_t most_cells;
    kept_scores largest;
};

ts_alignment_check *ts_alignment_check_open(ts_run *run, const ts_alignments *all,
                                            const ts_scheme *scheme, bool wants_recheck) {
    int64_t room = run->engine.device->budget.check / (2 * (int64_t)sizeof(kept_score));
    ts_alignment_check *check = ts_calloc(1, sizeof *check);
    *check = (ts_alignment_check){
        .verdict = &run->record.check,
        .all = all,
        .scheme = scheme,
        .stride = ts_ceil_div(ts_order_count(&all->order), ts_min(room, LARGEST_SAMPLE)),
        .wants_recheck = wants_recheck,
        .most_cells = TS_PLAIN_CELLS + 1};
    return check;
}

static ts_plain_pair pair_of(const ts_alignment_check *check, int64_t query, int64_t target) {
    const ts_sequences *queries = &check->all->queries->sequences;
    const ts_sequences *targets = &check->all->targets->sequences;
    return (ts_plain_pair){ts_sequence_residues(queries, query),
                           ts_sequence_residues(targets, target),
                           ts_sequence_length(queries, query), ts_sequence_length(targets, target)};
}

static int64_t target_of(const ts_alignment_check *check, int64_t query, int64_t column) {
    return ts_order_target(&check->all->order, query, column);
}

static int64_t cost_of(const ts_alignment_check *check, ts_plain_pair pair) {
    return pair.rows * pair.columns * check->all->strands;
}

static double reference_score(const ts_alignment_check *check, ts_plain_pair pair) {
    double score = ts_plain_best(check->scheme, pair);
    ts_sequences_let_go(&check->all->queries->sequences);
    ts_sequences_let_go(&check->all->targets->sequences);
    return score;
}

static void compare(ts_alignment_check *check, fault found) {
    ts_check_add(check->verdict, fabs(found.score - found.expected), 0);
    if (found.score != found.expected && !check->first_fault.kind)
        check->first_fault = found;
}

static void rescore(ts_alignment_check *check, const ts_alignment *pair, double score) {
    compare(check, (fault){OF_CIGAR, pair->query, pair->target, score,
                           ts_plain_rescore(check->scheme,
                                            pair_of(check, pair->query, pair->target), pair)});
}

void ts_alignment_check_cigar(ts_alignment_check *check, const ts_alignment *pair) {
    const ts_pair_order *order = &check->all->order;
    rescore(check, pair, pair->score);
    if (order->hits)
        compare(check, (fault){OF_SEARCH, pair->query, pair->target, pair->score,
                               ts_order_hit(order, pair->query, pair->column).score});
}

static void keep(kept_scores *list, kept_score item) {
    if (list->count == list->capacity) {
        list->capacity = 2 * list->count + 1;
        list->items = ts_realloc(list->items, list->capacity, sizeof item);
    }
    list->items[list->count++] = item;
}

static void keep_largest(ts_alignment_check *check, int64_t query, int64_t column, double score) {
    ts_plain_pair pair = pair_of(check, query, target_of(check, query, column));
    int64_t cells = pair.rows * pair.columns;
    if (cells > check->most_cells) {
        check->most_cells = cells;
        check->largest.count = 0;
    }
    if (cells == check->most_cells)
        keep(&check->largest, (kept_score){.query = query, .column = column, .score = score});
}

void ts_alignment_check_scores(ts_alignment_check *check, int64_t query, ts_range targets,
                               const double *scores) {
    check->seen += targets.count;
    for (int64_t t = 0; check->wants_recheck && t < targets.count; t++)
        keep_largest(check, query, targets.start + t, scores[t]);
    ts_range numbers = {ts_order_number(&check->all->order, query, targets.start), targets.count};
    if (numbers.start >= check->undrawn.start &&
        ts_range_end(numbers) <= ts_range_end(check->undrawn))
        return;
    ts_range every = {0, ts_order_count(&check->all->order)};
    for (int64_t s = numbers.start / check->stride; s * check->stride < ts_range_end(numbers);
         s++) {
        ts_range stratum = ts_range_piece(every, check->stride, s);
        ts_random_pair draw = ts_random_draw(SEED, s);
        int64_t drawn = stratum.start + (int64_t)(draw.first * (double)stratum.count);
        int64_t t = drawn - numbers.start;
        if (ts_range_has(numbers, drawn))
            keep(&check->sample, (kept_score){query, targets.start + t, scores[t], draw.second});
        check->undrawn = drawn < ts_range_end(numbers)
                             ? ts_range_between(drawn + 1, ts_range_end(stratum))
                             : ts_range_between(stratum.start, drawn);
    }
}

static int compare_priorities(const void *a, const void *b) {
    double x = ((const kept_score *)a)->priority, y = ((const kept_score *)b)->priority;
    return (x > y) - (x < y);
}

static void test_sample(ts_alignment_check *check) {
    kept_scores *sample = &check->sample;
    if (sample->count)
        qsort(sample->items, sample->count, sizeof *sample->items, compare_priorities);
    for (int64_t s = 0, left = TS_PLAIN_CELLS; s < sample->count; s++) {
        kept_score kept = sample->items[s];
        int64_t target = target_of(check, kept.query, kept.column);
        ts_plain_pair pair = pair_of(check, kept.query, target);
        if (cost_of(check, pair) > left)
            continue;
        left -= cost_of(check, pair);
        compare(check,
                (fault){OF_SCORE, kept.query, target, kept.score, reference_score(check, pair)});
    }
}

/* A pair that outranks its query's last hit must be a hit itself. */
static void test_others(ts_alignment_check *check) {
    const ts_pair_order *order = &check->all->order;
    int64_t targets = check->all->targets->sequences.count, left = TS_PLAIN_CELLS;
    int64_t pairs = order->queries * targets, stride = ts_ceil_div(pairs, LARGEST_SAMPLE);
    int64_t strata = ts_ceil_div(pairs, stride);
    for (int64_t k = ts_comm_rank(); k < strata; k += ts_comm_size()) {
        int64_t s = k * SCATTER % strata;
        ts_range stratum = ts_range_piece((ts_range){0, pairs}, stride, s);
        int64_t drawn =
            stratum.start + (int64_t)(ts_random_draw(SEED, s).first * (double)stratum.count);
        int64_t query = drawn / targets, target = drawn % targets;
        ts_plain_pair pair = pair_of(check, query, target);
        if (cost_of(check, pair) > left ||
            (check->all->queries == check->all->targets && query == target))
            continue;
        left -= cost_of(check, pair);
        ts_hit own = {target, reference_score(check, pair)};
        const ts_hit *hit = order->hits + query * order->targets, *last = hit + order->targets - 1;
        while (hit < last && hit->target != target)
            hit++;
        if (hit->target == target)
            compare(check, (fault){OF_SCORE, query, target, hit->score, own.score});
        else if (ts_hit_outranks(own, *last))
            compare(check, (fault){OF_HITS, query, target, own.score, NAN});
    }
}

/* The CIGAR must have the score that the pair got without one, which one rank has kept. */
static void compare_recheck(void *context, const ts_alignment *pair) {
    ts_alignment_check *check = context;
    for (int64_t k = 0; k < check->largest.count; k++) {
        const kept_score *kept = &check->largest.items[k];
        if (kept->query == pair->query && kept->column == pair->column)
            rescore(check, pair, kept->score);
    }
}

static void name_first_fault(const ts_alignment_check *check) {
    fault *all = ts_group_gather(ts_comm_world(), &check->first_fault, sizeof *all), *first = all;
    while (first < all + ts_comm_size() - 1 && !first->kind)
        first++;
    static const char *const causes[] = {[OF_CIGAR] = "its CIGAR has",
                                         [OF_SCORE] = "the reference implementation finds",
                                         [OF_SEARCH] = "the search gave it",
                                         [OF_HITS] = "it is missing from"};
    if (first->kind)
        ts_log_warning(
            "query %s with target %s has the score %s, but %s %s",
            ts_sequence_label(first->query, ts_sequence_name(check->all->queries, first->query))
                .text,
            ts_sequence_label(first->target, ts_sequence_name(check->all->targets, first->target))
                .text,
            ts_text_real(first->score).text, causes[first->kind],
            first->kind == OF_HITS   ? "the hits"
            : isnan(first->expected) ? "a wrong run"
                                     : ts_text_real(first->expected).text);
    free(all);
}

static void conclude(ts_alignment_check *check, ts_aligner *aligner) {
    if (check->wants_recheck)
        ts_aligner_recheck(aligner, &(ts_alignment_sink){check, .put_pair = compare_recheck});
    test_sample(check);
    if (check->all->order.hits)
        test_others(check);
    int64_t missing = ts_order_count(&check->all->order) - ts_comm_total(check->seen);
    if (missing)
        ts_check_add(check->verdict, INFINITY, 0);
    name_first_fault(check);
}

void ts_alignment_check_close(ts_alignment_check *check, ts_aligner *aligner) {
    ts_phase before = ts_clock_enter(TS_PHASE_CHECK);
    if (!ts_halt_agree())
        conclude(check, aligner);
    free(check->largest.items);
    free(check->sample.items);
    free(check);
    ts_clock_enter(before);
}
