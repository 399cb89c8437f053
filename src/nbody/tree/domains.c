/* Cuts the curve into a stretch for each rank, and moves the bodies there. */
#include <stdlib.h>

#include "nbody/tree/stages.h"
#include "nbody/tree/state.h"
#include "runtime/comm.h"

/* The search for a boundary ends at a cell with this share of a rank's bodies. */
enum { FINEST_SHARE = 256 };

void ts_tree_sort(ts_tree_state *self) {
    ts_tree_each(self, TS_STAGE_key, self->tree.count);
    self->kernels->sort(self->engine->device->compute, &self->tree, self->scratch);
}

static void sort_and_weigh(ts_tree_state *self) {
    ts_tree_sort(self);
    ts_tree_each(self, TS_STAGE_weigh, self->tree.count + 1);
    self->kernels->accumulate(self->engine->device->compute, &self->tree, self->scratch);
}

/* Among this rank's bodies. */
static void locate(ts_tree_state *self, const ts_key *keys, int count, ts_position *positions) {
    ts_tree_put(self, (ts_key *)self->tree.probes, keys, count * (int64_t)sizeof *keys);
    ts_tree_each(self, TS_STAGE_locate, count);
    ts_tree_get(self, positions, self->tree.positions, count * (int64_t)sizeof *positions);
}

static void add_up(ts_position *positions, int count) {
    ts_phase before = ts_clock_enter(TS_PHASE_EXCHANGE);
    ts_comm_add(&positions->bodies, 2 * count);
    ts_clock_enter(before);
}

/* ---- Boundaries
 *
 * A boundary is the start of a cell, which is found by halving. Only cells with more bodies than a
 * group are halved, so no boundary divides a group. */

typedef struct {
    ts_key start;
    ts_position ends[2]; /* of the cell, among all bodies */
} cell;

typedef struct {
    double per_body; /* what a body weighs beside its work */
    int64_t finest;
    cell *cells; /* in which each rank starts */
} search;

static double weight_of(const search *self, ts_position position) {
    return (double)position.work + self->per_body * (double)position.bodies;
}

static bool is_settled(const search *self, const cell *within) {
    return within->ends[1].bodies - within->ends[0].bodies <= self->finest;
}

/* The key of part number `part` of a cell whose keys share `depth` bits. */
static ts_key key_of_part(ts_key start, int depth, int part) {
    start.words[depth / 64] |= (uint64_t)part << (64 - TS_PROBE_BITS - depth % 64);
    return start;
}

/* `parts` has the positions of all the cell's parts but the first. */
static void narrow(const search *self, cell *within, int depth, const ts_position *parts,
                   double wanted) {
    int part = 0;
    for (int half = (TS_PROBES + 1) / 2; half > 0 && !is_settled(self, within); half /= 2) {
        ts_position middle = parts[part + half - 1];
        bool is_later = weight_of(self, middle) <= wanted;
        within->ends[!is_later] = middle;
        part += is_later ? half : 0;
    }
    within->start = key_of_part(within->start, depth, part);
}

/* Says whether each rank then has room for its bodies. */
static bool find_boundaries(ts_tree_state *state, const search *self, ts_position all) {
    int ranks = ts_comm_size();
    ts_key *probes = ts_calloc(ranks * TS_PROBES, sizeof *probes);
    ts_position *found = ts_calloc(ranks * TS_PROBES, sizeof *found);
    for (int rank = 0; rank < ranks; rank++)
        self->cells[rank] = (cell){.ends[1] = rank ? all : (ts_position){0}};
    bool goes_on = true;
    for (int depth = 0; goes_on && depth < TS_KEY_BITS; depth += TS_PROBE_BITS) {
        for (int p = 0; p < ranks * TS_PROBES; p++)
            probes[p] = key_of_part(self->cells[p / TS_PROBES].start, depth, p % TS_PROBES + 1);
        locate(state, probes, ranks * TS_PROBES, found);
        add_up(found, ranks * TS_PROBES);
        goes_on = false;
        for (int rank = 0; rank < ranks; rank++) {
            narrow(self, &self->cells[rank], depth, found + rank * TS_PROBES,
                   weight_of(self, all) * rank / ranks);
            goes_on |= !is_settled(self, &self->cells[rank]);
        }
    }
    free(found);
    free(probes);
    bool fits = true;
    for (int rank = 0; rank < ranks; rank++)
        fits &= (rank + 1 < ranks ? self->cells[rank + 1].ends[0] : all).bodies -
                    self->cells[rank].ends[0].bodies <=
                state->capacity;
    return fits;
}

/* ---- Moving */

/* Sends each rank a range of the sorted bodies. They go a few numbers at a time, so that no second
 * copy of them is needed. Returns how many this rank has then. */
static int32_t move(ts_tree_state *self, const ts_range *leaving) {
    int ranks = ts_comm_size();
    ts_phase before = ts_clock_enter(TS_PHASE_EXCHANGE);
    ts_range *arriving = ts_comm_transpose(leaving, sizeof *leaving);
    ts_clock_enter(before);
    int64_t count = 0;
    for (int rank = 0; rank < ranks; count += arriving[rank++].count)
        arriving[rank].start = count;
    ts_tree *tree = &self->tree;
    for (tree->column = 0; tree->column < TS_BODY_NUMBERS; tree->column += TS_POINT_NUMBERS) {
        ts_tree_each(self, TS_STAGE_send, tree->count);
        ts_tree_exchange(self, (ts_parcels){tree->points, leaving},
                         (ts_parcels){tree->arrived, arriving}, sizeof(ts_point));
        ts_tree_each(self, TS_STAGE_receive, count);
    }
    free(arriving);
    return (int32_t)count;
}

/* Each rank gets the bodies from its key up to the next one's. */
static void move_to(ts_tree_state *self, const ts_key *starts) {
    int ranks = ts_comm_size();
    ts_position *found = ts_calloc(ranks, sizeof *found);
    ts_range *leaving = ts_calloc(ranks, sizeof *leaving);
    locate(self, starts, ranks, found);
    for (int rank = 0; rank < ranks; rank++)
        leaving[rank] = ts_range_between(
            found[rank].bodies, rank + 1 < ranks ? found[rank + 1].bodies : self->tree.count);
    self->tree.count = move(self, leaving);
    free(leaving);
    free(found);
}

/* Where equal work would overfill a rank, bodies themselves count for more and more. */
void ts_tree_balance(ts_tree_state *self) {
    static const double BODY_WEIGHTS[] = {0, 0.25, 1, 4, 1e6}; /* as multiples of the mean work */
    int ranks = ts_comm_size();
    sort_and_weigh(self);
    ts_position all = {self->tree.count, 0};
    ts_tree_get(self, &all.work, self->tree.work_before + all.bodies, sizeof all.work);
    add_up(&all, 1);
    search own = {.finest = ts_max(TS_GROUP_BODIES, all.bodies / ranks / FINEST_SHARE),
                  .cells = ts_calloc(ranks, sizeof(cell))};
    for (int w = 0; w < TS_LENGTH(BODY_WEIGHTS); w++) {
        own.per_body = BODY_WEIGHTS[w] * (double)all.work / (double)all.bodies;
        if (find_boundaries(self, &own, all))
            break;
    }
    ts_key *starts = ts_calloc(ranks, sizeof *starts);
    for (int rank = 0; rank < ranks; rank++)
        starts[rank] = own.cells[rank].start;
    move_to(self, starts);
    self->is_home = false;
    free(starts);
    free(own.cells);
}

/* The first move takes the bodies to their ranks, and the second only puts them in order. */
void ts_tree_return(ts_tree_state *self, ts_range own) {
    ts_key *starts =
        ts_group_gather(ts_comm_world(), &(ts_key){{(uint64_t)own.start}}, sizeof *starts);
    self->tree.is_by_index = true;
    for (int turn = 0; turn < 2; turn++) {
        sort_and_weigh(self);
        move_to(self, starts);
    }
    self->tree.is_by_index = false;
    self->is_home = true;
    free(starts);
}
