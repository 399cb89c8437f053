/* A pass of the tree of kernels/fold.h, cut into tasks whose nodes stay in the cache. */
#include "cpu/cpu.h"
#include "cpu/fold_loops.h"

enum {
    SCRATCH_BYTES = 160 << 10, /* holds a leaf of the widest nodes */
    STACK_ROWS = 10,           /* of a task above the leaves */
    SHORT_LINE_NODES = 2048,
    SHORT_LINE = 128, /* elements; shorter lines are joined many at a time */
};

typedef struct {
    const ts_fold_pass *pass;
    const ts_fold_loops *loops;
    char *scratch;
} worker;

/* Where the terms of one group start, and where its nodes go. */
typedef struct {
    int64_t offset, l, index;
    int rows;
} group;

static group group_at(const ts_fold_pass *pass, int64_t number) {
    const ts_fold *fold = &pass->fold;
    int64_t outer = number / pass->groups, l = number % pass->groups * pass->span;
    return (group){.offset = (outer * fold->length + l) * fold->inner,
                   .l = l,
                   .index = number * fold->inner,
                   .rows = (int)ts_min(pass->span, fold->length - l)};
}

/* Joins `width` adjacent columns of a leaf. Its rows follow each other in memory unless the
 * columns are taken singly, so each level is one flat loop. */
static void join_leaf_columns(const worker *self, group leaf, int column, int width) {
    const ts_fold_pass *pass = self->pass;
    int rows = leaf.rows;
    if (rows == TS_FOLD_NARROW_LEAF) {
        self->loops->start_leaf(pass, self->scratch, leaf.offset + column, leaf.l, width);
        rows = TS_STARTED_LEAF;
    } else {
        ts_terms terms = {leaf.offset + column, width == 1 ? pass->fold.inner : 1, leaf.l,
                          .along = true};
        self->loops->gather(pass, self->scratch, terms, rows * width);
    }
    self->loops->halve(pass, self->scratch, rows, width);
    self->loops->store(pass, self->scratch, leaf.index + column, 1, width);
}

static void join_leaf(const worker *self, int64_t number) {
    int inner = (int)self->pass->fold.inner;
    int width = self->pass->spec.op == TS_FOLD_DOT ? 1 : inner; /* a weight belongs to a row */
    group leaf = group_at(self->pass, number);
    for (int column = 0; column < inner; column += width)
        join_leaf_columns(self, leaf, column, width);
}

static int64_t lines_per_task(const ts_fold *fold) {
    return SHORT_LINE_NODES / (ts_max(fold->length, 1) * fold->inner);
}

/* Vectorises across the outer axis, where one line would not fill a vector. */
static void join_short_lines(const worker *self, int64_t task) {
    const ts_fold_pass *pass = self->pass;
    const ts_fold *fold = &pass->fold;
    ts_range lines = ts_range_piece((ts_range){0, fold->outer}, lines_per_task(fold), task);
    int64_t line = fold->length * fold->inner, row_bytes = lines.count * self->loops->node_size;
    int count = (int)lines.count;
    for (int64_t e = 0; e < line; e++)
        self->loops->gather(pass, self->scratch + e * row_bytes,
                            (ts_terms){lines.start * line + e, line, e / fold->inner, false},
                            count);
    self->loops->halve(pass, self->scratch, (int)fold->length, count * (int)fold->inner);
    for (int64_t i = 0; i < fold->inner; i++)
        self->loops->store(pass, self->scratch + i * row_bytes, lines.start * fold->inner + i,
                           fold->inner, count);
}

static int64_t strip_width(const ts_fold_loops *loops) {
    return SCRATCH_BYTES / STACK_ROWS / loops->node_size;
}

/* Joins neighbouring rows of a strip of columns, with a stack that works as a binary counter. */
static void join_strip(const worker *self, int64_t task) {
    const ts_fold_pass *pass = self->pass;
    int64_t inner = pass->fold.inner, widest = strip_width(self->loops);
    int64_t strips = ts_ceil_div(inner, widest);
    ts_range columns = ts_range_piece((ts_range){0, inner}, widest, task % strips);
    group own = group_at(pass, task / strips);
    int width = (int)columns.count, depth = 0;
    int64_t row_bytes = width * self->loops->node_size;
    for (int done = 0; done < own.rows;) {
        ts_terms terms = {own.offset + done * inner + columns.start, 1, own.l + done, false};
        char *top = self->scratch + depth++ * row_bytes;
        int taken = own.rows - done >= 4 ? 4 : 1;
        if (taken == 4)
            self->loops->join_four(pass, top, terms.offset, terms.l, width);
        else
            self->loops->gather(pass, top, terms, width);
        done += taken;
        int kept = done == own.rows ? 1 : __builtin_popcount(done);
        for (; depth > kept; depth--)
            self->loops->halve(pass, self->scratch + (depth - 2) * row_bytes, 2, width);
    }
    self->loops->halve(pass, self->scratch, depth, width);
    self->loops->store(pass, self->scratch, own.index + columns.start, 1, width);
}

static void run_pass(const void *arguments) {
    const ts_fold_pass *pass = arguments;
    const ts_fold *fold = &pass->fold;
    const ts_fold_loops *loops = &ts_cpu_fold_loops[pass->reducer];
    int64_t tasks = fold->outer * pass->groups;
    void (*run)(const worker *, int64_t) = join_leaf;
    if (!pass->halving) {
        run = join_strip;
        tasks *= ts_ceil_div(fold->inner, strip_width(loops));
    } else if (fold->length * fold->inner < SHORT_LINE) {
        run = join_short_lines;
        tasks = ts_ceil_div(fold->outer, lines_per_task(fold));
    }
#pragma omp parallel if (fold->outer * fold->length * fold->inner > TS_CPU_PARALLEL_ELEMENTS)
    {
        _Alignas(64) ts_wide scratch[SCRATCH_BYTES / sizeof(ts_wide)];
        worker self = {pass, loops, (char *)scratch};
#pragma omp for
        for (int64_t task = 0; task < tasks; task++)
            run(&self, task);
    }
}

static void queue_pass(ts_queue *queue, const ts_fold_pass *pass) {
    ts_cpu_submit(queue, run_pass, pass, sizeof *pass);
}

const ts_fold_kernels ts_cpu_fold = {.pass = queue_pass};
