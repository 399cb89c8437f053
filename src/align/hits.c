#include "align/hits.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/digest.h"
#include "io/files/file.h"
#include "io/files/path.h"
#include "io/files/raw.h"
#include "runtime/comm.h"

static const ts_hit NO_HIT = {INT64_MAX, -INFINITY};

int64_t ts_hits_bytes(const ts_hits *hits) {
    return hits->queries * hits->count * (int64_t)sizeof(ts_hit);
}

void ts_hits_clear(ts_hits *hits) {
    for (int64_t k = 0; k < hits->queries * hits->count; k++)
        hits->table[k] = NO_HIT;
}

bool ts_hit_outranks(ts_hit a, ts_hit b) {
    return a.score != b.score ? a.score > b.score : a.target < b.target;
}

/* A query's hits are a heap with the worst at its root. It is stored from its end, so that a list
 * in order is a heap too. */
static void replace_worst(ts_hit *root, int64_t count, ts_hit hit) {
    int64_t at = 0;
    for (int64_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && ts_hit_outranks(root[-child], root[-child - 1]);
        if (ts_hit_outranks(root[-child], hit))
            break;
        root[-at] = root[-child];
    }
    root[-at] = hit;
}

static void put_scores(void *context, ts_range queries, ts_range targets, const double *scores) {
    const ts_hits *hits = context;
    for (int64_t query = queries.start; query < ts_range_end(queries); query++) {
        ts_hit *worst = hits->table + (query + 1) * hits->count - 1;
        for (int64_t target = targets.start; target < ts_range_end(targets); target++, scores++)
            if (*scores >= worst->score && ts_hit_outranks((ts_hit){target, *scores}, *worst) &&
                !(hits->skips_self && target == query))
                replace_worst(worst, hits->count, (ts_hit){target, *scores});
    }
}

static void put_pair(void *context, const ts_alignment *pair) {
    put_scores(context, (ts_range){pair->query, 1}, (ts_range){pair->target, 1}, &pair->score);
}

ts_alignment_sink ts_hits_sink(ts_hits *hits) {
    return (ts_alignment_sink){hits, put_pair, put_scores, NULL};
}

static int compare_hits(const void *left, const void *right) {
    const ts_hit *a = left, *b = right;
    return ts_hit_outranks(*b, *a) - ts_hit_outranks(*a, *b);
}

/* For merge_lists, which gets no context. */
static _Thread_local struct {
    int64_t count;
    ts_hit *copy;
} merging;

/* After an earlier merge, both lists may have the same hit. */
static void merge_lists(void *into, const void *other) {
    const ts_hit *a = memcpy(merging.copy, into, merging.count * sizeof *a), *b = other;
    for (ts_hit *to = into; to < (ts_hit *)into + merging.count; to++) {
        int order = compare_hits(a, b);
        *to = order <= 0 ? *a : *b;
        a += order <= 0;
        b += order >= 0;
    }
}

void ts_hits_merge(ts_hits *hits) {
    for (int64_t query = 0; hits->count > 1 && query < hits->queries; query++)
        qsort(hits->table + query * hits->count, hits->count, sizeof(ts_hit), compare_hits);
    merging.count = hits->count;
    merging.copy = ts_calloc(hits->count, sizeof(ts_hit));
    ts_group_merge(ts_comm_world(), hits->table, hits->queries, (int)(hits->count * sizeof(ts_hit)),
                   merge_lists);
    free(merging.copy);
}

/* Returns 0 or an error number. */
static int move_table(const ts_hits *hits, const char *path, bool writing) {
    int file = open(path, O_CLOEXEC | (writing ? O_WRONLY | O_CREAT | O_TRUNC : O_RDONLY), 0666);
    if (file < 0)
        return errno;
    int error = ts_raw_move(file, hits->table, ts_hits_bytes(hits), 0, writing);
    if (!error && writing && fsync(file) != 0)
        error = errno;
    close(file);
    return error;
}

ts_status ts_hits_save(const ts_hits *hits, const char *path, uint64_t *digest) {
    *digest = ts_digest_bytes(hits->table, ts_hits_bytes(hits), 0);
    if (ts_comm_rank() != 0)
        return ts_comm_follow(TS_OK);
    int error = move_table(hits, path, true);
    ts_path_sync_folder(path);
    return ts_comm_follow(error ? ts_fail(TS_FAILED, "cannot write %s: %s", path, strerror(error))
                                : TS_OK);
}

ts_status ts_hits_load(ts_hits *hits, const char *path, uint64_t digest) {
    if (ts_comm_rank() != 0)
        return ts_comm_follow(TS_OK);
    int error = move_table(hits, path, false);
    bool has_digest = digest == ts_digest_bytes(hits->table, ts_hits_bytes(hits), 0);
    return ts_comm_follow(ts_file_judge_kept(path, error, has_digest));
}
