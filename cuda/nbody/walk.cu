/* A warp takes a group down the tree, and each lane judges one node at a time. It adds a far node
 * to its own part of the group's series at once. Other nodes, and points, wait in queues. When one
 * is full, its sources are staged in shared memory, relative to the middle of the group.
 *
 * For the sums the lanes form SLICES teams of SEATS. Each team takes its own share of the sources,
 * and a lane takes a few bodies of the group at a time. So a group of any size leaves few lanes
 * idle. A batch's sums are added up in f64. */
#include "cuda/nbody/inverse_roots.cuh"
#include "cuda/nbody/walk.cuh"

extern "C" {
#include "nbody/tree/nodes.h"
}

/* These sizes were the fastest on Hopper. A series is added up after FAR_BATCH rounds. */
enum { WARPS = 4, SEATS = 8, SLICES = TS_CUDA_WARP / SEATS };
enum { NODE_BATCH = 64, POINT_BATCH = 96, FAR_BATCH = 128 };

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
    double sums[SUMS][TS_GROUP_BODIES], series[TS_TERMS];
    ts_walker group;
    Real close[3]; /* how far from its middle a point counts as close */
    int32_t stack[STACK], node_queue[NODE_BATCH + TS_CUDA_WARP], point_queue[POINT_BATCH];
    uint8_t point_classes[POINT_BATCH];
};
static_assert((int)TS_GROUP_BODIES <= POINT_BATCH && TS_GROUP_BODIES % (3 * SEATS) == 0);

template <typename Real> struct target {
    ts_packet<Real, 4> at, remainder;
};

/* In f32, points need the remainders of their coordinates only if one is close to the group. */
enum nearness { APART, CLOSE, OWN };

template <int SUMS, nearness NEARNESS, typename Real>
static __device__ __forceinline__ void
interact(const staged_point<Real> &other, const target<Real> &own, bool is_itself, Real *sums) {
    Real apart[3], square = other.softening;
#pragma unroll
    for (int axis = 0; axis < 3; axis++) {
        apart[axis] = other.at[axis] - own.at.at[axis];
        if (sizeof(Real) == 4 && NEARNESS != APART)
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
template <int SUMS, nearness, typename Real>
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
    int queued_nodes = 0, queued_points = 0, nodes_taken = 0, points_taken = 0, far_nodes = 0;
    Real terms[TS_TERMS] = {};

    /* For the group's bodies from `first` on. */
    template <int ROWS, nearness NEARNESS, typename Source>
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
                interact<SUMS, NEARNESS>(other, own[r], NEARNESS == OWN && j == seat + r * SEATS,
                                         sums[r]);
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
    template <nearness NEARNESS, typename Source>
    __device__ void sum(const Source *sources, int end) {
        __syncwarp();
        int first = 0;
#pragma unroll 1
        for (; count - first > 2 * SEATS; first += 3 * SEATS)
            sum_rows<3, NEARNESS>(sources, end, first);
        if (count - first > SEATS)
            sum_rows<2, NEARNESS>(sources, end, first);
        else if (count > first)
            sum_rows<1, NEARNESS>(sources, end, first);
        __syncwarp();
    }

    __device__ Real softening_with(int softening_class) const {
        return (Real)ts_larger(shared.group.targets.softening,
                               tree.units.softenings.squares[softening_class]);
    }

    __device__ staged_point<Real> stage(ts_point point, Real softening) const {
        staged_point<Real> staged = {{}, (Real)point.mass, {}, softening};
#pragma unroll
        for (int axis = 0; axis < 3; axis++) {
            double at = point.at[axis] - shared.group.middle[axis];
            staged.at[axis] = (Real)at;
            staged.remainder[axis] = (Real)(at - staged.at[axis]);
        }
        return staged;
    }

    __device__ staged_node<Real> stage(ts_node node) const {
        staged_node<Real> staged = {{}, (Real)node.centre.mass};
#pragma unroll
        for (int axis = 0; axis < 3; axis++)
            staged.at[axis] = (Real)(node.centre.at[axis] - shared.group.middle[axis]);
#pragma unroll
        for (int m = 0; m < 6; m++)
            staged.moments[m] = 3 * (Real)node.moments[m];
        staged.trace = (staged.moments[0] + staged.moments[1] + staged.moments[2]) / 2;
        staged.softening = softening_with(node.softening);
        return staged;
    }

    __device__ void add_far(staged_node<Real> node) {
        Real square = node.softening, radius = (Real)shared.group.radius;
#pragma unroll
        for (int axis = 0; axis < 3; axis++)
            square = fma(node.at[axis], node.at[axis], square);
        if constexpr (sizeof(Real) == 4)
            ts_series_add_node_f32(node.at, ts_inverse_root(square), node.mass, node.moments,
                                   node.trace, radius, terms, 1);
        else
            ts_series_add_node_f64(node.at, ts_inverse_root(square), node.mass, node.moments,
                                   node.trace, radius, terms, 1);
    }

    __device__ void flush_far() {
        Real own = 0;
#pragma unroll
        for (int t = 0; t < TS_TERMS; t++) {
#pragma unroll
            for (int distance = TS_CUDA_WARP / 2; distance > 0; distance /= 2)
                terms[t] += __shfl_xor_sync(TS_CUDA_ALL_LANES, terms[t], distance);
            own = lane == t ? terms[t] : own;
            terms[t] = 0;
        }
        if (lane < TS_TERMS)
            shared.series[lane] += own;
    }

    /* What fills a batch up has no mass, and a softening that keeps its terms finite. */
    __device__ void flush_points() {
        int end = (int)ts_round_up(queued_points, SLICES);
        __syncwarp();
        bool is_close = false;
#pragma unroll
        for (int j = lane; j < lane + POINT_BATCH; j += TS_CUDA_WARP) {
            staged_point<Real> staged = {{}, 0, {}, 1};
            if (j < queued_points) {
                staged = stage(tree.points[shared.point_queue[j]],
                               softening_with(shared.point_classes[j]));
                is_close |= fabs(staged.at[0]) <= shared.close[0] &&
                            fabs(staged.at[1]) <= shared.close[1] &&
                            fabs(staged.at[2]) <= shared.close[2];
            }
            shared.points[j] = staged;
        }
        if (sizeof(Real) == 4 && __any_sync(TS_CUDA_ALL_LANES, is_close))
            sum<CLOSE>(shared.points, end);
        else
            sum<APART>(shared.points, end);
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
        for (int j = lane; j < lane + NODE_BATCH; j += TS_CUDA_WARP)
            shared.nodes[j] = j < taken ? stage(tree.nodes[shared.node_queue[queued_nodes + j]])
                                        : staged_node<Real>{{}, 0, {}, 0, 1};
        sum<APART>(shared.nodes, (int)ts_round_up(taken, SLICES));
    }

    /* Takes the group's bodies, and their pull on each other. Seats beyond them repeat the last. */
    __device__ void start(int number, int first) {
        if (lane == 0) {
            shared.group = ts_walker_of(&tree, number, {first, count});
            const ts_targets &box = shared.group.targets;
            for (int axis = 0; axis < 3; axis++)
                shared.close[axis] =
                    (Real)(box.high[axis] - shared.group.middle[axis] + box.margin);
            shared.stack[0] = tree.top;
        }
        if (lane < TS_TERMS)
            shared.series[lane] = 0;
        __syncwarp();
        for (int i = lane; i < TS_GROUP_BODIES; i += TS_CUDA_WARP) {
            staged_point<Real> own =
                stage(tree.points[first + min(i, count - 1)], (Real)shared.group.targets.softening);
            shared.own[sizeof(Real) == 4][i] = {
                {own.remainder[0], own.remainder[1], own.remainder[2], 0}};
            shared.own[0][i] = {{own.at[0], own.at[1], own.at[2], 0}};
            shared.points[i] = i < count ? own : staged_point<Real>{{}, 0, {}, 1};
            for (int q = 0; q < SUMS; q++)
                shared.sums[q][i] = 0;
        }
        sum<OWN>(shared.points, (int)ts_round_up(count, SLICES));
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

    __device__ void descend() {
        for (int depth = 1, round = 1; depth > 0; round++) {
            int pairs = depth > ROOMY_STACK ? 1 : min(depth, (int)PAIRS), place;
            depth -= pairs;
            int32_t slot = 0, link = 0, bodies = 0, softening_class = 0;
            ts_verdict verdict = TS_NODE_SKIPPED;
            if (lane < 2 * pairs) {
                slot = shared.stack[depth + lane / 2] + lane % 2;
                ts_node node = tree.nodes[slot];
                verdict = ts_node_judge(&tree, &node, &shared.group);
                link = node.link, bodies = (int32_t)node.count, softening_class = node.softening;
                if (verdict == TS_NODE_FAR)
                    add_far(stage(node));
            }
            __syncwarp();
            far_nodes += line_up(verdict == TS_NODE_FAR, &place);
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
            if (depth == 0 || round % FAR_BATCH == 0)
                flush_far();
            __syncwarp();
        }
    }
};

template <typename Real, int SUMS>
static __global__ void __launch_bounds__(WARPS *TS_CUDA_WARP, sizeof(Real) == 4 ? 5 : 3)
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
    self.descend();
    int64_t work = ts_walk_work(&shared.group, self.far_nodes, self.nodes_taken, self.points_taken);
    for (int i = lane; i < self.count; i += TS_CUDA_WARP) {
        double sums[] = {shared.sums[0][i], shared.sums[1][i], shared.sums[2][i],
                         shared.sums[SUMS - 1][i]};
        ts_tree_deliver(&tree, &shared.group, shared.series, bodies.start + i, sums, work);
    }
    if (lane == 0)
        atomicAdd((unsigned long long *)&tree.findings->counts.work, work * self.count);
}

template <typename Real, int SUMS> static void launch(ts_queue *queue, const ts_tree *tree) {
    ts_cuda_launch(walk_groups<Real, SUMS>,
                   {(unsigned)ts_ceil_div(tree->pieces[TS_GROUPS], WARPS), WARPS * TS_CUDA_WARP,
                    WARPS * sizeof(workspace<Real, SUMS>)},
                   queue, "walking a tree", *tree);
}

void ts_cuda_walk(ts_queue *queue, const ts_tree *tree) {
    if (tree->pieces[TS_GROUPS] > 0)
        (tree->goal == TS_WALK_POTENTIALS ? launch<double, 4>
         : ts_real_is_single(tree->dtype) ? launch<float, 3>
                                          : launch<double, 3>)(queue, tree);
}
