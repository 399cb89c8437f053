/* A thread takes a group down the tree, and collects nodes and points in batches. Vectors run along
 * a batch, for one body of the group at a time. */
#include "nbody/cpu/walk.h"

#include "core/vectorised.h"
#include "nbody/tree/nodes.h"
#include "runtime/cpu/cpu.h"
#include "runtime/halt.h"

enum { BATCH = 256, SUMS = 4 };

/* A batch has a row for each field. Nodes have six moments and their trace; points have the
 * remainders of rounding their coordinates. */
enum { MASS = 3, SOFTENING, MOMENTS, REMAINDERS = MOMENTS, TRACE = MOMENTS + 6, FIELDS };

#define LOOPS "nbody/cpu/walk_loops.h"
#include "core/each_real.h"

void ts_cpu_walk(const void *arguments) {
    const ts_tree *tree = arguments;
    const int *halt = ts_halt_flag();
    int64_t work = 0;
#pragma omp parallel for schedule(dynamic, 4) reduction(+ : work) if (tree->count > 256)
    for (int32_t group = 0; group < tree->pieces[TS_GROUPS]; group++)
        if (tree->groups[group].tolerance >= 0 && !ts_halt_flag_is_set(halt))
            work += (ts_real_is_single(tree->dtype) ? walk_group_f32 : walk_group_f64)(tree, group);
    tree->findings->counts.work = work;
}
