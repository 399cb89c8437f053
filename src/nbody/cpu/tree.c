/* The tree code's kernels, but for the walk. */
#include "nbody/cpu/walk.h"
#include "nbody/tree/stages.h"
#include "runtime/cpu/cpu.h"
#include "runtime/halt.h"

enum { MANY_ITEMS = 4096, FEW_ITEMS = 12 };

typedef struct {
    ts_tree tree;
    ts_scratch scratch;
    int number; /* of a cut or a stage */
    ts_range items;
} task;

static int64_t scratch_bytes(int64_t count) {
    return count * (int64_t)sizeof(ts_sort_item);
}

static inline bool precedes(const ts_body *bodies, ts_sort_item a, ts_sort_item b) {
    return a.word != b.word ? a.word < b.word : ts_tie_precedes(&bodies[a.slot], &bodies[b.slot]);
}

static void insertion_sort(const ts_body *bodies, ts_sort_item *items, int64_t count) {
    for (int64_t i = 1, j; i < count; i++) {
        ts_sort_item item = items[i];
        for (j = i; j > 0 && precedes(bodies, item, items[j - 1]); j--)
            items[j] = items[j - 1];
        items[j] = item;
    }
}

/* Sorts into `to`. Both arrays start with the same items. */
static void merge_sort(const ts_body *bodies, ts_sort_item *to, ts_sort_item *from, int64_t count) {
    if (count <= FEW_ITEMS) {
        insertion_sort(bodies, to, count);
        return;
    }
    int64_t half = count / 2, left = 0, right = half;
    if (count > MANY_ITEMS) {
#pragma omp task
        merge_sort(bodies, from, to, half);
        merge_sort(bodies, from + half, to + half, count - half);
#pragma omp taskwait
    } else {
        merge_sort(bodies, from, to, half);
        merge_sort(bodies, from + half, to + half, count - half);
    }
    while (left < half && right < count) {
        bool takes_right = precedes(bodies, from[right], from[left]);
        *to++ = from[takes_right ? right : left];
        right += takes_right;
        left += !takes_right;
    }
    memcpy(to, from + (left < half ? left : right), (half - left + count - right) * sizeof *to);
}

static void run_sort(const void *arguments) {
    const task *job = arguments;
    const ts_tree *tree = &job->tree;
    memcpy(job->scratch.data, tree->items, scratch_bytes(tree->count));
#pragma omp parallel if (tree->count > MANY_ITEMS)
#pragma omp single
    merge_sort(tree->bodies, tree->items, job->scratch.data, tree->count);
}

static void queue_sort(ts_queue *queue, const ts_tree *tree, ts_scratch scratch) {
    ts_cpu_submit(queue, run_sort, &(task){*tree, .scratch = scratch}, sizeof(task));
}

static void run_accumulate(const void *arguments) {
    const ts_tree *tree = arguments;
    for (int64_t i = 0, sum = 0; i <= tree->count; i++) {
        sum += tree->work_before[i];
        tree->work_before[i] = sum - tree->work_before[i];
    }
}

static void queue_accumulate(ts_queue *queue, const ts_tree *tree, ts_scratch scratch) {
    (void)scratch;
    ts_cpu_submit(queue, run_accumulate, tree, sizeof *tree);
}

static void run_cut(const void *arguments) {
    const task *job = arguments;
    const ts_tree *tree = &job->tree;
    int32_t pieces = 0, *starts = tree->starts[job->number];
    for (int32_t i = 0; i < tree->count; i++) {
        starts[pieces] = i;
        pieces += tree->marks[i] > job->number;
    }
    tree->findings->pieces[job->number] = pieces;
}

static void queue_cut(ts_queue *queue, const ts_tree *tree, int cut, ts_scratch scratch) {
    (void)scratch;
    ts_cpu_submit(queue, run_cut, &(task){*tree, .number = cut}, sizeof(task));
}

static void run_each(const void *arguments) {
#define STAGE(name) ts_stage_##name,
    static void (*const stages[])(const ts_tree *, int64_t) = {TS_TREE_STAGES(STAGE)};
    const task *job = arguments;
#pragma omp parallel for schedule(guided, 256) if (job->items.count > MANY_ITEMS)
    for (int64_t i = job->items.start; i < ts_range_end(job->items); i++)
        stages[job->number](&job->tree, i);
}

static void queue_each(ts_queue *queue, const ts_tree *tree, ts_tree_stage stage, ts_range items) {
    ts_cpu_submit(queue, run_each, &(task){*tree, .number = stage, items}, sizeof(task));
}

static void run_sample(const void *arguments) {
    const ts_sampling *job = arguments;
    int64_t items =
        ts_halted() ? 0 : ts_ceil_div(job->body_count, TS_SAMPLE_RUN) * job->sample_count;
#pragma omp parallel for
    for (int64_t item = 0; item < items; item++)
        ts_sample_add(job, item);
}

static void queue_sample(ts_queue *queue, const ts_sampling *job) {
    ts_cpu_submit(queue, run_sample, job, sizeof *job);
}

static void queue_walk(ts_queue *queue, const ts_tree *tree) {
    ts_cpu_submit(queue, ts_cpu_walk, tree, sizeof *tree);
}

const ts_tree_kernels ts_cpu_tree = {scratch_bytes, queue_sort, queue_accumulate, queue_cut,
                                     queue_each,    queue_walk, queue_sample};
