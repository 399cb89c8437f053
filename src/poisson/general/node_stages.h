/* The stages of a cycle on graphs, for the host and the GPU. Each is for one node of `graph`,
 * unless it says otherwise. v is `scale` times `from`. */
#pragma once

#include "poisson/general/aggregation.h"

/* Into the node, from v. */
TS_SHARED double ts_node_flow(const ts_node_job *job, int64_t node) {
    const ts_graph *graph = &job->graph;
    double centre = job->from[node], flow = -graph->anchors[node] * centre;
    for (int64_t link = graph->starts[node]; link < graph->starts[node + 1]; link++)
        flow += graph->weights[link] * (job->from[graph->others[link]] - centre);
    return job->scale * flow;
}

/* A floating part that has become one node has a diagonal of 0. */
TS_SHARED double ts_node_change(const ts_graph *graph, int64_t node, double residual) {
    return graph->diagonals[node] > 0 ? residual / graph->diagonals[node] : 0;
}

TS_SHARED double ts_node_change_left(const ts_node_job *job, int64_t node) {
    return job->change[node] + ts_node_change(&job->graph, node, ts_node_flow(job, node));
}

/* These two do as the stencils of their names. */

TS_SHARED void ts_nodes_sweep(const ts_node_job *job, int64_t node) {
    job->to[node] = job->scale * job->from[node] + job->weight * ts_node_change_left(job, node);
}

TS_SHARED void ts_nodes_defect(const ts_node_job *job, int64_t node) {
    job->to[node] = job->graph.diagonals[node] * job->change[node] + ts_node_flow(job, node);
}

/* Leaves in `change` what is left of it after v. */
TS_SHARED void ts_nodes_deduct(const ts_node_job *job, int64_t node) {
    job->change[node] = ts_node_change_left(job, node);
}

/* For a coarse node: the sum or the maximum of `from` over its members. */
TS_SHARED void ts_nodes_total(const ts_node_job *job, int64_t node) {
    double total = job->takes_maximum ? -INFINITY : 0;
    for (int32_t member = job->coarse.child[node]; member >= 0; member = job->graph.sibling[member])
        total = job->takes_maximum ? fmax(total, job->from[member]) : total + job->from[member];
    job->to[node] = total;
}

/* For a coarse node: the change that the defects of its members ask for. */
TS_SHARED void ts_nodes_coarsen(const ts_node_job *job, int64_t node) {
    double sum = 0;
    for (int32_t member = job->coarse.child[node]; member >= 0; member = job->graph.sibling[member])
        sum += job->from[member];
    job->to[node] = ts_node_change(&job->coarse, node, sum);
}

/* A sweep from 0, plus the parent's v, plus `second_scale` times its `second` if there is one. */
TS_SHARED void ts_nodes_correct(const ts_node_job *job, int64_t node) {
    int32_t parent = job->graph.parent[node], safe = parent < 0 ? 0 : parent;
    double correction =
        job->scale * job->from[safe] + (job->second ? job->second_scale * job->second[safe] : 0);
    job->to[node] = job->weight * job->change[node] + (parent < 0 ? 0 : correction);
}

/* Takes the parent's value, if there is a parent. */
TS_SHARED void ts_nodes_inherit(const ts_node_job *job, int64_t node) {
    if (job->graph.parent[node] >= 0)
        job->to[node] = job->from[job->graph.parent[node]];
}

/* `from` is a dense matrix by columns, which gives the solution for a change. */
TS_SHARED void ts_nodes_solve(const ts_node_job *job, int64_t node) {
    double sum = 0;
    for (int64_t other = 0; other < job->count; other++)
        sum += job->from[other * job->count + node] * job->change[other];
    job->to[node] = sum;
}

/* `from` has rows of `count` numbers. An item is a run of a row, and gets the sum of that run. */
enum { TS_SUMMED_RUN = 64 };

TS_SHARED void ts_nodes_add_runs(const ts_node_job *job, int64_t item) {
    int64_t runs = ts_ceil_div(job->count, TS_SUMMED_RUN), start = item % runs * TS_SUMMED_RUN;
    const double *row = job->from + item / runs * job->count;
    double sum = 0;
    for (int64_t at = start; at < ts_min(start + TS_SUMMED_RUN, job->count); at++)
        sum += row[at];
    job->to[item] = sum;
}
