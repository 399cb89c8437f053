/* The stages that build a coarser graph, for the host and the GPU.
 *
 * A coarse cell covers 2 x 2 x 2 finer ones, and one thread joins the nodes in it into aggregates.
 * Each aggregate becomes a node, whose links are the sums of its members'. Nothing here depends on
 * how the nodes are numbered, but for their order within a coarse cell, so all ranks together build
 * what one would. */
#pragma once

#include "poisson/general/kernels.h"

/* The links of one node. Those of the finest level are worked out into the last two fields,
 * and may have a weight of 0. */
typedef struct {
    int count;
    const int32_t *others;
    const double *weights;
    double anchor;
    int32_t own_others[TS_GRID_LINKS];
    double own_weights[TS_GRID_LINKS];
} ts_row;

/* `is_inside` is a constant, and spares the tests for walls. */
TS_SHARED void ts_row_add_links(const ts_grid *grid, const ts_grid_point *point, bool is_inside,
                                ts_row *row) {
    double volume = is_inside ? 1 : ts_grid_volume(grid, point), anchor = 0;
    TS_UNROLLED for (int link = 0; link < TS_GRID_LINKS; link++) {
        int axis = link / 2, side = link % 2;
        const ts_grid_axis *along = &grid->axes[axis];
        int64_t other =
            point->index + (along->size > 1) * (2 * side - 1) * ts_grid_stride(grid, axis);
        double weight = is_inside
                            ? along->coupling * ts_harmonic_mean(grid->conductivity[point->index],
                                                                 fabs(grid->conductivity[other]))
                            : volume * ts_grid_link(grid, point, axis, side, &other);
        bool is_anchor = is_inside ? grid->conductivity[other] < 0
                                   : ts_grid_ends_fixed(grid, point, axis, side, other);
        anchor += is_anchor ? weight : 0;
        row->own_others[link] = (int32_t)other;
        row->own_weights[link] = is_anchor ? 0 : weight;
    }
    row->count = TS_GRID_LINKS;
    row->anchor = anchor;
}

TS_SHARED void ts_row_of_point(const ts_grid *grid, int32_t node, ts_row *row) {
    row->count = 0;
    row->others = row->own_others;
    row->weights = row->own_weights;
    row->anchor = 0;
    if (grid->conductivity[node] <= 0)
        return;
    uint32_t pitch = (uint32_t)grid->stored[2].count, rows = (uint32_t)grid->stored[1].count;
    uint32_t line = (uint32_t)node / pitch;
    ts_grid_point point = {{grid->stored[0].start + line / rows, line % rows, node - line * pitch},
                           node};
    if (ts_grid_is_inside(grid, &point))
        ts_row_add_links(grid, &point, true, row);
    else if (ts_grid_owner(grid, &point) < 0)
        ts_row_add_links(grid, &point, false, row);
}

TS_SHARED void ts_row_of(const ts_node_job *job, int32_t node, ts_row *row) {
    const ts_graph *graph = &job->graph;
    if (!graph->first) {
        ts_row_of_point(&job->grid, node, row);
        return;
    }
    int64_t start = graph->starts[node];
    row->count = (int)(graph->starts[node + 1] - start);
    row->others = graph->others + start;
    row->weights = graph->weights + start;
    row->anchor = graph->anchors[node];
}

/* The nodes under a coarse cell: a range for each of its finer rows. */
enum { TS_CELL_ROWS = 4 };

typedef struct {
    int32_t start[TS_CELL_ROWS], end[TS_CELL_ROWS];
    bool is_inside; /* it is at no end of an axis */
} ts_cell;

TS_SHARED ts_cell ts_cell_of(const ts_node_job *job, int64_t index) {
    const ts_graph *graph = &job->graph;
    const int64_t *shape = graph->shape, *coarse = job->coarse.shape;
    int64_t line = index / coarse[2], x = 2 * (index - line * coarse[2]);
    int64_t row_end = graph->first ? shape[2] : job->grid.stored[2].count; /* with the padding */
    int64_t width = x + 2 < shape[2] ? 2 : row_end - x;
    int64_t plane = job->coarse.origin + line / coarse[1], row = line % coarse[1];
    ts_cell cell = {{0},
                    {0},
                    plane > 0 && plane + 1 < coarse[0] && x > 0 && x + 2 < shape[2] &&
                        (shape[1] == 1 || (row > 0 && row + 1 < coarse[1]))};
    for (int part = 0; part < TS_CELL_ROWS; part++) {
        int64_t z = 2 * plane + part / 2;
        int64_t y = 2 * row + part % 2;
        if (z >= shape[0] || y >= shape[1])
            continue;
        int64_t at = graph->first ? ((z - graph->origin) * shape[1] + y) * shape[2] + x
                                  : ts_grid_point_at(&job->grid, z, y, x).index;
        cell.start[part] = (int32_t)(graph->first ? graph->own.start + graph->first[at] : at);
        cell.end[part] =
            (int32_t)(graph->first ? graph->own.start + graph->first[at + width] : at + width);
    }
    return cell;
}

TS_SHARED bool ts_cell_has(const ts_cell *cell, int32_t node) {
    bool has = false;
    for (int part = 0; part < TS_CELL_ROWS; part++)
        has |= (node >= cell->start[part]) & (node < cell->end[part]);
    return has;
}

/* `count` if it is not there. */
TS_SHARED int ts_place_among(const int32_t *nodes, int count, int32_t node) {
    int place = 0;
    while (place < count && nodes[place] != node)
        place++;
    return place;
}

#define TS_EACH_NODE(node, cell)                                                                   \
    for (int part = 0; part < TS_CELL_ROWS; part++)                                                \
        for (int32_t node = (cell).start[part]; (node) < (cell).end[part]; (node)++)

/* While a cell's aggregates grow, each is known by its first member, which is the parent of all.
 * The level's vectors hold these for it. */
typedef struct {
    double *diagonal, *anchor; /* the sums of its members' */
    double *grown_in;          /* the pass in which it last took in another */
} ts_aggregates;

/* The aggregate that is best to join, or -1. The measure is that of Notay (SIAM J. Sci. Comput. 34,
 * 2012): two can be one if what holds them together is not far weaker than their diagonals. So a
 * region of large k may take in its weak neighbours, but never another such region. */
TS_SHARED int32_t ts_aggregate_choose(const ts_node_job *job, const ts_cell *cell,
                                      const ts_aggregates *all, int32_t own) {
    enum { MOST_CANDIDATES = 16 }; /* the others may still choose this one */
    const ts_graph *graph = &job->graph;
    int32_t candidates[MOST_CANDIDATES];
    double shared[MOST_CANDIDATES];
    int count = 0;
    for (int32_t member = own; member >= 0; member = graph->sibling[member]) {
        ts_row row;
        ts_row_of(job, member, &row);
        for (int link = 0; link < row.count; link++) {
            int32_t other =
                ts_cell_has(cell, row.others[link]) ? graph->parent[row.others[link]] : own;
            if (other == own || row.weights[link] == 0)
                continue;
            int place = ts_place_among(candidates, count, other);
            if (place == MOST_CANDIDATES)
                continue;
            candidates[place] = other;
            shared[place] = (place < count ? shared[place] : 0) + row.weights[link];
            count += place == count;
        }
    }
    int32_t best = -1;
    double best_strength = job->weight;
    for (int place = 0; place < count; place++) {
        int32_t other = candidates[place];
        double bond = shared[place] + ts_harmonic_mean(all->anchor[own], all->anchor[other]) / 2;
        double strength = bond / all->diagonal[own] + bond / all->diagonal[other];
        best = strength > best_strength ? other : best;
        best_strength = strength > best_strength ? strength : best_strength;
    }
    return best;
}

TS_SHARED void ts_aggregate_join(const ts_graph *graph, const ts_aggregates *all, int32_t own,
                                 int32_t other) {
    int32_t last = own;
    for (int32_t member = own; member >= 0; member = graph->sibling[member]) {
        graph->parent[member] = other;
        last = member;
    }
    graph->sibling[last] = graph->sibling[other];
    graph->sibling[other] = own;
    all->diagonal[other] += all->diagonal[own];
    all->anchor[other] += all->anchor[own];
}

/* The corners of a cube that links reach from `reached`, among those `present`. Each is a bit. */
TS_SHARED unsigned ts_cube_spread(unsigned reached, unsigned present) {
    for (int step = 0; step < 4; step++) /* no shortest way within a cube is longer */
        reached |= ((reached & 0x55) << 1 | (reached & 0xaa) >> 1 | (reached & 0x33) << 2 |
                    (reached & 0xcc) >> 2 | (reached & 0x0f) << 4 | (reached & 0xf0) >> 4) &
                   present;
    return reached;
}

/* Most cells of the finest level have one material, and links of about one weight. There each
 * connected part is an aggregate. Returns their number, or -1 for any other cell. */
TS_SHARED int ts_aggregate_one_material(const ts_node_job *job, const ts_cell *cell) {
    const ts_graph *graph = &job->graph;
    int corners = graph->shape[1] > 1 ? 8 : 4, rows_apart = graph->shape[1] > 1 ? 1 : 2;
    int32_t nodes[8];
    double lowest = INFINITY, highest = 0;
    unsigned present = 0;
    for (int corner = 0; corner < corners; corner++) {
        nodes[corner] = cell->start[corner / 2 * rows_apart] + corner % 2;
        double k = job->grid.conductivity[nodes[corner]];
        present |= (unsigned)(k > 0) << corner;
        lowest = k > 0 && k < lowest ? k : lowest;
        highest = k > highest ? k : highest;
        graph->parent[nodes[corner]] = -1;
    }
    if (highest > 2 * lowest)
        return -1;
    int count = 0;
    for (; present; count++) {
        unsigned members = ts_cube_spread(present & -present, present);
        int32_t next = -1;
        present &= ~members;
        for (int corner = corners - 1; corner >= 0; corner--) {
            bool is_member = members >> corner & 1;
            graph->sibling[nodes[corner]] = is_member ? next : graph->sibling[nodes[corner]];
            next = is_member ? nodes[corner] : next;
        }
        graph->parent[next] = next; /* ts_nodes_number gives the others theirs */
    }
    return count;
}

/* For a coarse cell. Leaves the number of its aggregates in `first`. `weight` is the least strength
 * of a bond, and `to`, `change` and `from` are scratch. Three passes join a cube of eight. */
TS_SHARED void ts_nodes_aggregate(const ts_node_job *job, int64_t index) {
    enum { PASSES = 4 };
    const ts_graph *graph = &job->graph;
    ts_cell cell = ts_cell_of(job, index);
    ts_aggregates all = {job->to, job->change, job->from};
    int64_t count =
        job->is_isotropic && cell.is_inside ? ts_aggregate_one_material(job, &cell) : -1;
    job->coarse.first[index] = count;
    if (count >= 0)
        return;
    count = 0;
    int64_t before = -1;
    TS_EACH_NODE(node, cell) {
        ts_row row;
        ts_row_of(job, node, &row);
        double linked = 0;
        for (int link = 0; link < row.count; link++)
            linked += row.weights[link];
        all.diagonal[node] = row.anchor + linked;
        all.anchor[node] = row.anchor;
        all.grown_in[node] = 0;
        graph->parent[node] = linked > 0 ? node : -1;
        graph->sibling[node] = -1;
        count += linked > 0;
    }
    for (int pass = 1; pass <= PASSES && count != before; pass++) {
        before = count;
        TS_EACH_NODE(node, cell) {
            if (count < 2 || graph->parent[node] != node || all.grown_in[node] == pass)
                continue;
            int32_t other = ts_aggregate_choose(job, &cell, &all, node);
            if (other < 0)
                continue;
            ts_aggregate_join(graph, &all, node, other);
            all.grown_in[other] = pass;
            count--;
        }
    }
    job->coarse.first[index] = count;
}

/* For a coarse cell, once `first` is complete. Makes its aggregates the parents. */
TS_SHARED void ts_nodes_number(const ts_node_job *job, int64_t index) {
    const ts_graph *graph = &job->graph, *coarse = &job->coarse;
    ts_cell cell = ts_cell_of(job, index);
    int64_t first = coarse->own.start + coarse->first[index], end = first;
    TS_EACH_NODE(node, cell) {
        if (graph->parent[node] == node)
            coarse->child[end++] = node;
    }
    for (int64_t parent = first; parent < end; parent++)
        for (int32_t node = coarse->child[parent]; node >= 0; node = graph->sibling[node])
            graph->parent[node] = (int32_t)parent;
}

/* Returns the number of a coarse node's links, and stores them if it `fills`. Past its first 32
 * neighbours, links to the same node stay apart, which changes no sum. */
TS_SHARED int64_t ts_aggregate_links(const ts_node_job *job, int64_t own, bool fills) {
    enum { REMEMBERED = 32 };
    const ts_graph *graph = &job->graph, *coarse = &job->coarse;
    int32_t seen[REMEMBERED];
    int64_t count = 0, start = fills ? coarse->starts[own] : 0;
    double anchor = 0, linked = 0;
    for (int32_t member = coarse->child[own]; member >= 0; member = graph->sibling[member]) {
        ts_row row;
        ts_row_of(job, member, &row);
        anchor += row.anchor;
        for (int link = 0; link < row.count; link++) {
            int32_t end = row.others[link];
            int64_t other = graph->parent[end];
            other += ts_range_has(graph->own, end) ? 0 : job->ghost_shifts[end >= graph->own.start];
            if (other == own || row.weights[link] == 0)
                continue;
            int known = (int)ts_min(count, REMEMBERED);
            int64_t place = ts_place_among(seen, known, (int32_t)other);
            bool is_new = place == known;
            place = is_new ? count++ : place;
            if (place < REMEMBERED)
                seen[place] = (int32_t)other;
            if (!fills)
                continue;
            linked += row.weights[link];
            coarse->others[start + place] = (int32_t)other;
            coarse->weights[start + place] =
                (is_new ? 0 : coarse->weights[start + place]) + row.weights[link];
        }
    }
    if (fills) {
        coarse->anchors[own] = anchor;
        coarse->diagonals[own] = anchor + linked;
    }
    return count;
}

TS_SHARED void ts_nodes_count_links(const ts_node_job *job, int64_t node) {
    job->coarse.starts[node] = ts_aggregate_links(job, node, false);
}

TS_SHARED void ts_nodes_fill_links(const ts_node_job *job, int64_t node) {
    ts_aggregate_links(job, node, true);
}
