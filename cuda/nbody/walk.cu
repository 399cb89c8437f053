/* A warp takes a group down the tree. Each lane judges one node at a time, and the nodes and points
 * that the group takes wait in queues. When one is full, its sources are staged in shared memory,
 * relative to the middle of the group.
 *
 * For the sums the lanes form SLICES teams of SEATS. Each team takes its own share of the sources,
 * and a lane takes a few bodies of the group at a time. So a group of any size leaves few lanes
 * idle. A batch's sums are added up in f64. */
#include "cuda/nbody/inverse_roots.cuh"
#include "cuda/nbody/walk.cuh"

extern "C" {
#include "nbody/tree/nodes.h"
}

#ifndef WALK_ROWS
#define WALK_ROWS 3
#endif
#ifndef WALK_BLOCKS
#define WALK_BLOCKS 5
#endif
#ifndef WALK_NODES
#define WALK_NODES 64
#endif
enum { WARPS = 4, SEATS = 8, SLICES = TS_CUDA_WARP / SEATS, MOST_ROWS = WALK_ROWS };
enum { NODE_BATCH = WALK_NODES, POINT_BATCH = NODE_BATCH * 3 / 2 };

/* An entry is a pair of children. A warp takes 16 and adds up to 32. Near the top of the stack it
 * takes one at a time, and the stack then grows by at most one for each level of the tree. */
enum { STACK = 384, PAIRS = TS_CUDA_WARP / 2, ROOMY_STACK = STACK - TS_KEY_BITS - TS_CUDA_WARP };

template <typename Real> struct alignas(16) staged_point {
    Real at[3], mass, remainder[3], softening;
};

/* The moments are stored times 3, and their trace times 3/2. */
template <typename Real> struct alignas(16) staged_node {
    Real at[3], mass, moments[6], trace, softening;
};

template <typename Real, int SUMS> struct workspace {
    ts_packet<Real, 4> own[sizeof(Real) == 4 ? 2 : 1][TS_GROUP_BODIES]; /* and their remainders */
    union {
        staged_node<Real> nodes[NODE_BATCH];
        staged_point<Real> points[POINT_BATCH];
    };
    double sums[SUMS][TS_GROUP_BODIES];
    ts_targets group;
    double middle[3];
    int32_t stack[STACK], node_queue[NODE_BATCH + TS_CUDA_WARP], point_queue[POINT_BATCH];
    uint8_t point_classes[POINT_BATCH];
};
static_assert((int)TS_GROUP_BODIES <= POINT_BATCH);

template <typename Real> struct target {
    ts_packet<Real, 4> at, remainder;
};

template <int SUMS, typename Real>
static __device__ __forceinline__ void
interact(const staged_point<Real> &other, const target<Real> &own, bool is_itself, Real *sums) {
    Real apart[3], square = other.softening;
#pragma unroll
    for (int axis = 0; axis < 3; axis++) {
        apart[axis] = other.at[axis] - own.at.at[axis];
        if (sizeof(Real) == 4)
            apart[axis] += other.remainder[axis] - own.remainder.at[axis];
        square = fma(apart[axis], apart[axis], square);
    }
    Real inverse = is_itself ? 0 : ts_inverse_root(square);
    Real depth = other.mass * inverse, strength = depth * (inverse * inverse);
#pragma unroll
    for (int axis = 0; axis < 3; axis++)
        sums[axis] = fma(strength, apart[axis], sums[axis]);
    if constexpr (SUMS > 3)
        sums[3] += depth;
}

/* The series of the softened potential to second order. */
template <int SUMS, typename Real>
static __device__ __forceinline__ void interact(const staged_node<Real> &other,
                                                const target<Real> &own, bool, Real *sums) {
    Real apart[3], square = other.softening;
#pragma unroll
    for (int axis = 0; axis < 3; axis++) {
        apart[axis] = other.at[axis] - own.at.at[axis];
        square = fma(apart[axis], apart[axis], square);
    }
    Real inverse = ts_inverse_root(square), per_square = inverse * inverse;
    Real depth = other.mass * inverse, strength = depth * per_square;
    Real x = apart[0] * per_square, y = apart[1] * per_square, z = apart[2] * per_square;
    const Real *m = other.moments;
    Real turned[] = {fma(m[0], x, fma(m[3], y, m[4] * z)), fma(m[3], x, fma(m[1], y, m[5] * z)),
                     fma(m[4], x, fma(m[5], y, m[2] * z))};
    Real along = fma(apart[0], turned[0], fma(apart[1], turned[1], apart[2] * turned[2]));
    Real radial = fma(per_square, fma((Real)2.5, along, -other.trace), (Real)1);
#pragma unroll
    for (int axis = 0; axis < 3; axis++)
        sums[axis] = fma(strength, fma(radial, apart[axis], -turned[axis]), sums[axis]);
    if constexpr (SUMS > 3)
        sums[3] += fma(strength, fma((Real)0.5, along, other.trace * (Real)(-1.0 / 3)), depth);
}

template <typename Real, int SUMS> struct walker {
    const ts_tree &tree;
    workspace<Real, SUMS> &shared;
    int lane, count; /* of the group's bodies */
    int queued_nodes = 0, queued_points = 0, nodes_taken = 0, points_taken = 0;

    /* For the group's bodies from `first` on. With IS_OWN the sources are those bodies. */
    template <int ROWS, bool IS_OWN, typename Source>
    __device__ __forceinline__ void sum_rows(const Source *sources, int end, int first) {
        int seat = first + lane % SEATS, slice = lane / SEATS;
        target<Real> own[ROWS];
        Real sums[ROWS][SUMS] = {};
#pragma unroll
        for (int r = 0; r < ROWS; r++)
            own[r] = {shared.own[0][seat + r * SEATS],
                      shared.own[sizeof(Real) == 4][seat + r * SEATS]};
#pragma unroll 2
        for (int j = slice; j < end; j += SLICES) {
            Source other = sources[j];
#pragma unroll
            for (int r = 0; r < ROWS; r++)
                interact<SUMS>(other, own[r], IS_OWN && j == seat + r * SEATS, sums[r]);
        }
        /* Slice number q ends up with the total of sum number q. */
        static_assert(SLICES == 4);
#pragma unroll
        for (int r = 0; r < ROWS; r++) {
            Real last = SUMS > 3 ? sums[r][SUMS - 1] : 0;
            Real low =
                (slice % 2 ? sums[r][1] : sums[r][0]) +
                __shfl_xor_sync(TS_CUDA_ALL_LANES, slice % 2 ? sums[r][0] : sums[r][1], SEATS);
            Real high = (slice % 2 ? last : sums[r][2]) +
                        __shfl_xor_sync(TS_CUDA_ALL_LANES, slice % 2 ? sums[r][2] : last, SEATS);
            Real total = (slice / 2 ? high : low) +
                         __shfl_xor_sync(TS_CUDA_ALL_LANES, slice / 2 ? low : high, 2 * SEATS);
            if (slice < SUMS)
                shared.sums[slice][seat + r * SEATS] += total;
        }
    }

    /* The sources have been staged, and filled up to a multiple of SLICES. */
    template <bool IS_OWN, typename Source> __device__ void sum(const Source *sources, int end) {
        __syncwarp();
        int first = 0;
        if (!IS_OWN) {
#pragma unroll 1
            for (; count - first > (MOST_ROWS - 1) * SEATS &&
                   first + MOST_ROWS * SEATS <= TS_GROUP_BODIES;
                 first += MOST_ROWS * SEATS)
                sum_rows<MOST_ROWS, IS_OWN>(sources, end, first);
        }
#pragma unroll 1
        for (; count - first > SEATS; first += 2 * SEATS)
            sum_rows<2, IS_OWN>(sources, end, first);
        if (first < count)
            sum_rows<1, IS_OWN>(sources, end, first);
        __syncwarp();
    }

    __device__ Real softening_with(int softening_class) const {
        return (Real)ts_larger(shared.group.softening,
                               tree.units.softenings.squares[softening_class]);
    }

    __device__ staged_point<Real> stage(ts_point point, Real softening) const {
        staged_point<Real> staged = {{}, (Real)point.mass, {}, softening};
#pragma unroll
        for (int axis = 0; axis < 3; axis++) {
            double at = point.at[axis] - shared.middle[axis];
            staged.at[axis] = (Real)at;
            staged.remainder[axis] = (Real)(at - staged.at[axis]);
        }
        return staged;
    }

    /* What fills a batch up has no mass, and a softening that keeps its terms finite. */
    __device__ void flush_points() {
        int end = (int)ts_round_up(queued_points, SLICES);
        __syncwarp();
#pragma unroll
        for (int j = lane; j < lane + POINT_BATCH; j += TS_CUDA_WARP)
            shared.points[j] = j < queued_points ? stage(tree.points[shared.point_queue[j]],
                                                         softening_with(shared.point_classes[j]))
                                                 : staged_point<Real>{{}, 0, {}, 1};
        sum<false>(shared.points, end);
        points_taken += queued_points;
        queued_points = 0;
    }

    /* Takes up to a batch from the end of the queue. */
    __device__ void flush_nodes() {
        int taken = min(queued_nodes, (int)NODE_BATCH);
        queued_nodes -= taken;
        nodes_taken += taken;
        __syncwarp();
#pragma unroll
        for (int j = lane; j < lane + NODE_BATCH; j += TS_CUDA_WARP) {
            staged_node<Real> staged = {{}, 0, {}, 0, 1};
            if (j < taken) {
                ts_node node = tree.nodes[shared.node_queue[queued_nodes + j]];
                staged.mass = (Real)node.centre.mass;
                staged.trace = (Real)(1.5 * ts_node_spread(&node));
                staged.softening = softening_with(node.softening);
#pragma unroll
                for (int axis = 0; axis < 3; axis++)
                    staged.at[axis] = (Real)(node.centre.at[axis] - shared.middle[axis]);
#pragma unroll
                for (int m = 0; m < 6; m++)
                    staged.moments[m] = (Real)(3 * node.moments[m]);
            }
            shared.nodes[j] = staged;
        }
        sum<false>(shared.nodes, (int)ts_round_up(taken, SLICES));
    }

    /* Takes the group's bodies, and their pull on each other. Seats beyond them repeat the last. */
    __device__ void start(int number, int first) {
        if (lane == 0) {
            ts_targets group = shared.group = tree.groups[number];
            for (int axis = 0; axis < 3; axis++)
                shared.middle[axis] = group.low[axis] / 2 + group.high[axis] / 2;
            shared.stack[0] = tree.top;
        }
        __syncwarp();
        for (int i = lane; i < TS_GROUP_BODIES; i += TS_CUDA_WARP) {
            staged_point<Real> own =
                stage(tree.points[first + min(i, count - 1)], (Real)shared.group.softening);
            shared.own[sizeof(Real) == 4][i] = {
                {own.remainder[0], own.remainder[1], own.remainder[2], 0}};
            shared.own[0][i] = {{own.at[0], own.at[1], own.at[2], 0}};
            shared.points[i] = i < count ? own : staged_point<Real>{{}, 0, {}, 1};
            for (int q = 0; q < SUMS; q++)
                shared.sums[q][i] = 0;
        }
        sum<true>(shared.points, (int)ts_round_up(count, SLICES));
        points_taken = count;
    }

    /* The lanes that vote for something get consecutive places. Returns how many there are. */
    __device__ int line_up(bool votes, int *place) const {
        unsigned voters = __ballot_sync(TS_CUDA_ALL_LANES, votes);
        *place = __popc(voters & ((1U << lane) - 1));
        return __popc(voters);
    }

    /* Each lane has a leaf of `own` points, or 0. With `is_last` it also empties the queue. */
    __device__ void queue_points(int first, int own, int softening_class, bool is_last) {
        int end = own;
#pragma unroll
        for (int distance = 1; distance < TS_CUDA_WARP; distance *= 2) {
            int before = __shfl_up_sync(TS_CUDA_ALL_LANES, end, distance);
            end += lane >= distance ? before : 0;
        }
        int place = queued_points + end - own;
        int all = queued_points + __shfl_sync(TS_CUDA_ALL_LANES, end, TS_CUDA_WARP - 1);
        for (; all > 0; all -= POINT_BATCH, place -= POINT_BATCH) {
            for (int i = max(-place, 0); i < min(own, POINT_BATCH - place); i++) {
                shared.point_queue[place + i] = first + i;
                shared.point_classes[place + i] = (uint8_t)softening_class;
            }
            queued_points = min(all, (int)POINT_BATCH);
            if (all >= POINT_BATCH || is_last)
                flush_points();
        }
    }

    __device__ void descend(uint32_t first) {
        for (int depth = 1; depth > 0;) {
            int pairs = depth > ROOMY_STACK ? 1 : min(depth, (int)PAIRS), place;
            depth -= pairs;
            int32_t slot = 0, link = 0, bodies = 0, softening_class = 0;
            ts_verdict verdict = TS_NODE_SKIPPED;
            if (lane < 2 * pairs) {
                slot = shared.stack[depth + lane / 2] + lane % 2;
                ts_node node = tree.nodes[slot];
                verdict = ts_node_judge(&tree, &node, &shared.group, first, count);
                link = node.link, bodies = (int32_t)node.count, softening_class = node.softening;
            }
            __syncwarp();
            bool goes_down = verdict == TS_NODE_OPENED && link >= 0;
            bool is_leaf = verdict == TS_NODE_OPENED && link < 0;
            int more = line_up(goes_down, &place);
            if (goes_down)
                shared.stack[depth + place] = link;
            depth += more;
            more = line_up(verdict == TS_NODE_TAKEN, &place);
            if (verdict == TS_NODE_TAKEN)
                shared.node_queue[queued_nodes + place] = slot;
            queued_nodes += more;
            if (depth == 0 || __any_sync(TS_CUDA_ALL_LANES, is_leaf))
                queue_points(~link, is_leaf ? bodies : 0, softening_class, depth == 0);
            while (queued_nodes >= (depth > 0 ? NODE_BATCH : 1))
                flush_nodes();
            __syncwarp();
        }
    }
};

template <typename Real, int SUMS>
static __global__ void __launch_bounds__(WARPS *TS_CUDA_WARP, sizeof(Real) == 4 ? WALK_BLOCKS : 3)
    walk_groups(const __grid_constant__ ts_tree tree) {
    extern __shared__ ts_packet<char> memory[];
    int warp = __shfl_sync(TS_CUDA_ALL_LANES, threadIdx.x / TS_CUDA_WARP, 0);
    int number = blockIdx.x * WARPS + warp, lane = threadIdx.x % TS_CUDA_WARP;
    if (number >= tree.pieces[TS_GROUPS] || tree.groups[number].tolerance < 0)
        return;
    auto &shared = ((workspace<Real, SUMS> *)memory)[warp];
    ts_range bodies = ts_tree_piece(&tree, TS_GROUPS, number);
    walker<Real, SUMS> self = {tree, shared, lane, (int)bodies.count};
    self.start(number, (int)bodies.start);
    self.descend(tree.first + (uint32_t)bodies.start);
    int64_t work = ts_walk_work(self.nodes_taken, self.points_taken);
    for (int i = lane; i < self.count; i += TS_CUDA_WARP) {
        double sums[] = {shared.sums[0][i], shared.sums[1][i], shared.sums[2][i],
                         shared.sums[SUMS - 1][i]};
        ts_tree_deliver(&tree, bodies.start + i, sums, work);
    }
    if (lane == 0)
        atomicAdd((unsigned long long *)&tree.findings->work, work * self.count);
}

template <typename Real, int SUMS> static void launch(ts_queue *queue, const ts_tree *tree) {
    ts_cuda_launch(walk_groups<Real, SUMS>,
                   {(unsigned)ts_ceil_div(tree->pieces[TS_GROUPS], WARPS), WARPS * TS_CUDA_WARP,
                    WARPS * sizeof(workspace<Real, SUMS>)},
                   queue, "walking a tree", *tree);
}

void ts_cuda_walk(ts_queue *queue, const ts_tree *tree) {
    if (tree->pieces[TS_GROUPS] > 0)
        (tree->finds_potentials           ? launch<double, 4>
         : ts_real_is_single(tree->dtype) ? launch<float, 3>
                                          : launch<double, 3>)(queue, tree);
}
