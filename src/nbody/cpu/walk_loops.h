/* The loops of walk.c, for each `Real` (core/each_real.h).
 *
 * Coordinates are relative to the middle of the group. A sum over a batch runs in LANES parts,
 * whatever the width of the processor's vectors, and is then added in f64. */

typedef struct {
    _Alignas(64) Real rows[FIELDS][BATCH];
    int count;
    int64_t total; /* with the earlier batches */
} NAMED(batch);

typedef struct {
    NAMED(batch) far, nodes, points;
    Real own[TS_GROUP_BODIES][2][3]; /* the group's coordinates, and their remainders */
    double sums[TS_GROUP_BODIES][SUMS], series[TS_TERMS];
    ts_walker group;
    int count;
    bool finds_potentials;
} NAMED(walker);

/* Fills the last vector with massless sources, whose softening keeps their terms finite. */
static int NAMED(fill)(NAMED(batch) *batch) {
    int end = (int)ts_round_up(batch->count, 64 / sizeof(Real));
    for (int field = 0; field < FIELDS; field++)
        for (int j = batch->count; j < end; j++)
            batch->rows[field][j] = field == SOFTENING ? 1 : 0;
    batch->total += batch->count;
    batch->count = 0;
    return end;
}

TS_SHARED void NAMED(add_lanes)(double *sums, Real lanes[][64 / sizeof(Real)], int quantities) {
    for (int q = 0; q < quantities; q++) {
        for (int half = 32 / sizeof(Real); half > 0; half /= 2)
            for (int l = 0; l < half; l++)
                lanes[q][l] += lanes[q][l + half];
        sums[q] += lanes[q][0];
    }
}

/* The series of the softened potential to second order. A node's moments are stored times 3, and
 * their trace times 3/2. */
TS_SHARED void NAMED(node_loops)(NAMED(walker) *self, int end, bool finds_potentials) {
    enum { LANES = 64 / sizeof(Real) };
    for (int i = 0; i < self->count; i++) {
        const Real *own = self->own[i][0];
        Real lanes[SUMS][LANES] = {{0}};
        for (int j = 0; j < end; j += LANES) {
#define ROW(field) self->nodes.rows[field][j + l]
#pragma omp simd
            for (int l = 0; l < LANES; l++) {
                Real dx = ROW(0) - own[0], dy = ROW(1) - own[1], dz = ROW(2) - own[2];
                Real inverse = 1 / TS_CPU_ROOT((dx * dx + dy * dy) + (dz * dz + ROW(SOFTENING)));
                Real per_square = inverse * inverse, depth = ROW(MASS) * inverse;
                Real ex = dx * per_square, ey = dy * per_square, ez = dz * per_square;
                Real ux = ROW(MOMENTS) * ex + ROW(MOMENTS + 3) * ey + ROW(MOMENTS + 4) * ez;
                Real uy = ROW(MOMENTS + 3) * ex + ROW(MOMENTS + 1) * ey + ROW(MOMENTS + 5) * ez;
                Real uz = ROW(MOMENTS + 4) * ex + ROW(MOMENTS + 5) * ey + ROW(MOMENTS + 2) * ez;
                Real along = dx * ux + dy * uy + dz * uz, strength = depth * per_square;
                Real radial = 1 + per_square * ((Real)2.5 * along - ROW(TRACE));
                lanes[0][l] += strength * (radial * dx - ux);
                lanes[1][l] += strength * (radial * dy - uy);
                lanes[2][l] += strength * (radial * dz - uz);
                if (finds_potentials)
                    lanes[3][l] += depth + strength * (along / 2 - ROW(TRACE) * (Real)(1.0 / 3));
            }
#undef ROW
        }
        NAMED(add_lanes)(self->sums[i], lanes, finds_potentials ? SUMS : 3);
    }
}

/* With `is_own` the points are the group's. */
TS_SHARED void NAMED(point_loops)(NAMED(walker) *self, int end, bool is_own,
                                  bool finds_potentials) {
    enum { LANES = 64 / sizeof(Real) };
    for (int i = 0; i < self->count; i++) {
        const Real *own = self->own[i][0];
        Real lanes[SUMS][LANES] = {{0}};
        for (int j = 0; j < end; j += LANES) {
#define ROW(field) self->points.rows[field][j + l]
#define APART(axis)                                                                                \
    (sizeof(Real) == 4                                                                             \
         ? (ROW(axis) - own[axis]) + (ROW(REMAINDERS + (axis)) - self->own[i][1][axis])            \
         : ROW(axis) - own[axis])
#pragma omp simd
            for (int l = 0; l < LANES; l++) {
                Real dx = APART(0), dy = APART(1), dz = APART(2);
                Real inverse = 1 / TS_CPU_ROOT((dx * dx + dy * dy) + (dz * dz + ROW(SOFTENING)));
                inverse = is_own && j + l == i ? 0 : inverse;
                Real depth = ROW(MASS) * inverse, strength = depth * (inverse * inverse);
                lanes[0][l] += strength * dx;
                lanes[1][l] += strength * dy;
                lanes[2][l] += strength * dz;
                if (finds_potentials)
                    lanes[3][l] += depth;
            }
#undef APART
#undef ROW
        }
        NAMED(add_lanes)(self->sums[i], lanes, finds_potentials ? SUMS : 3);
    }
}

TS_VECTORISED static void NAMED(flush_far)(NAMED(walker) *self) {
    enum { LANES = 64 / sizeof(Real) };
    int end = NAMED(fill)(&self->far);
    Real lanes[TS_TERMS][LANES] = {{0}}, radius = (Real)self->group.radius;
    for (int j = 0; j < end; j += LANES) {
#define ROW(field) self->far.rows[field][j + l]
        for (int l = 0; l < LANES; l++) {
            Real apart[] = {ROW(0), ROW(1), ROW(2)};
            Real moments[] = {ROW(MOMENTS),     ROW(MOMENTS + 1), ROW(MOMENTS + 2),
                              ROW(MOMENTS + 3), ROW(MOMENTS + 4), ROW(MOMENTS + 5)};
            Real square = (ROW(0) * ROW(0) + ROW(1) * ROW(1)) + (ROW(2) * ROW(2) + ROW(SOFTENING));
            NAMED(ts_series_add_node)(apart, 1 / TS_CPU_ROOT(square), ROW(MASS), moments,
                                      ROW(TRACE), radius, &lanes[0][0] + l, LANES);
        }
#undef ROW
    }
    NAMED(add_lanes)(self->series, lanes, TS_TERMS);
}

TS_VECTORISED static void NAMED(flush_nodes)(NAMED(walker) *self) {
    int end = NAMED(fill)(&self->nodes);
    if (self->finds_potentials)
        NAMED(node_loops)(self, end, true);
    else
        NAMED(node_loops)(self, end, false);
}

TS_VECTORISED static void NAMED(flush_points)(NAMED(walker) *self, bool is_own) {
    int end = NAMED(fill)(&self->points);
    if (is_own || self->finds_potentials)
        NAMED(point_loops)(self, end, is_own, true);
    else
        NAMED(point_loops)(self, end, false, false);
}

/* Returns its place in the batch. */
static int NAMED(add_source)(const NAMED(walker) *self, NAMED(batch) *batch, const ts_point *point,
                             double softening) {
    int j = batch->count++;
    for (int axis = 0; axis < 3; axis++) {
        double at = point->at[axis] - self->group.middle[axis];
        batch->rows[axis][j] = (Real)at;
        batch->rows[REMAINDERS + axis][j] = (Real)(at - (Real)at);
    }
    batch->rows[MASS][j] = (Real)point->mass;
    batch->rows[SOFTENING][j] = (Real)softening;
    return j;
}

static void NAMED(add_node)(NAMED(walker) *self, const ts_node *node, double softening,
                            bool is_far) {
    NAMED(batch) *batch = is_far ? &self->far : &self->nodes;
    int j = NAMED(add_source)(self, batch, &node->centre, softening);
    for (int m = 0; m < 6; m++)
        batch->rows[MOMENTS + m][j] = (Real)(3 * node->moments[m]);
    batch->rows[TRACE][j] = (Real)(1.5 * ts_node_spread(node));
    if (batch->count == BATCH)
        (is_far ? NAMED(flush_far) : NAMED(flush_nodes))(self);
}

static void NAMED(add_points)(NAMED(walker) *self, const ts_point *points, int count,
                              double softening) {
    for (int i = 0; i < count; i++) {
        NAMED(add_source)(self, &self->points, &points[i], softening);
        if (self->points.count == BATCH)
            NAMED(flush_points)(self, false);
    }
}

/* Takes the group's bodies, and their pull on each other. */
static void NAMED(start)(NAMED(walker) *self, const ts_tree *tree, int32_t number,
                         ts_range bodies) {
    self->far.count = self->nodes.count = self->points.count = 0;
    self->far.total = self->nodes.total = self->points.total = 0;
    self->group = ts_walker_of(tree, number, bodies);
    self->count = (int)bodies.count;
    self->finds_potentials = tree->goal == TS_WALK_POTENTIALS;
    memset(self->series, 0, sizeof self->series);
    NAMED(add_points)(self, tree->points + bodies.start, self->count,
                      self->group.targets.softening);
    for (int i = 0; i < self->count; i++) {
        memset(self->sums[i], 0, sizeof self->sums[i]);
        for (int axis = 0; axis < 3; axis++) {
            self->own[i][0][axis] = self->points.rows[axis][i];
            self->own[i][1][axis] = self->points.rows[REMAINDERS + axis][i];
        }
    }
    NAMED(flush_points)(self, true);
}

/* Returns its work. */
static int64_t NAMED(walk_group)(const ts_tree *tree, int32_t number) {
    const ts_targets *group = &tree->groups[number];
    const ts_softenings *softenings = &tree->units.softenings;
    ts_range bodies = ts_tree_piece(tree, TS_GROUPS, number);
    NAMED(walker) self;
    NAMED(start)(&self, tree, number, bodies);
    int32_t stack[TS_KEY_BITS + 3] = {tree->top + 1};
    for (int depth = 1; depth > 0;) {
        const ts_node *node = &tree->nodes[stack[--depth]];
        ts_verdict verdict = ts_node_judge(tree, node, &self.group);
        double softening = ts_larger(group->softening, softenings->squares[node->softening]);
        if (verdict == TS_NODE_FAR || verdict == TS_NODE_TAKEN) {
            NAMED(add_node)(&self, node, softening, verdict == TS_NODE_FAR);
        } else if (verdict == TS_NODE_OPENED && node->link < 0) {
            NAMED(add_points)(&self, tree->points + ~node->link, (int)node->count, softening);
        } else if (verdict == TS_NODE_OPENED) {
            stack[depth++] = node->link + 1;
            stack[depth++] = node->link;
        }
    }
    NAMED(flush_far)(&self);
    NAMED(flush_nodes)(&self);
    NAMED(flush_points)(&self, false);
    int64_t work = ts_walk_work(&self.group, self.far.total, self.nodes.total, self.points.total);
    for (int i = 0; i < self.count; i++)
        ts_tree_deliver(tree, &self.group, self.series, bodies.start + i, self.sums[i], work);
    return work * self.count;
}
