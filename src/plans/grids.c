/* The plans of the halo pattern, for an image, Jacobi and multigrid. Each is made of steps: an
 * exchange, during which the ranks compute their inner boxes, and then the rest of their blocks. */
#include <stdlib.h>

#include "image/tiles_plan.h"
#include "plans/query.h"
#include "poisson/plain/plan.h"

enum { DEEPEST_HALO = 1 << 24, MOST_COPIES = 1 << 20 };

/* Whether a wanted range may take in any of a held one, on an axis that repeats unless `period` is
 * 0. */
static bool may_meet(ts_range held, ts_range wanted, int64_t period) {
    if (held.count == 0 || wanted.count == 0)
        return false;
    return (period && (wanted.start < 0 || ts_range_end(wanted) > period)) ||
           (held.start < ts_range_end(wanted) && wanted.start < ts_range_end(held));
}

/* Appends the messages that each rank receives. ts_route_make tries all the ranks that it is given,
 * which for all receivers would take quadratic time. So it gets only the receiver, as its rank 0,
 * and the ranks in the nearby rows and columns of blocks. */
static void add_messages(json_t *messages, const ts_blocks *blocks, const ts_box *has,
                         const ts_box *wants, const ts_shape *period) {
    int width = blocks->parts[1], ranks = blocks->parts[0] * width;
    int *peers = ts_calloc(ranks, sizeof *peers);
    ts_box *near_has = ts_calloc(ranks, sizeof *has), *near_wants = ts_calloc(ranks, sizeof *has);
    for (int to = 0; to < ranks; to++) {
        int count = 1;
        peers[0] = to;
        near_wants[0] = wants[to];
        for (int first = 0; first < ranks; first += width) {
            if (!may_meet(has[first].range[0], wants[to].range[0], period ? period->size[0] : 0))
                continue;
            for (int peer = first; peer < first + width; peer++)
                if (peer != to &&
                    may_meet(has[peer].range[1], wants[to].range[1], period ? period->size[1] : 0))
                    peers[count++] = peer;
        }
        for (int near = 0; near < count; near++)
            near_has[near] = has[peers[near]];
        for (int near = 1; near < count; near++)
            near_wants[near] = (ts_box){.axes = 2};
        ts_route route = ts_route_make(near_has, near_wants, count, 0, period);
        for (int m = 0; m < route.count[TS_CHANNEL_RECEIVE]; m++) {
            const ts_halo_message *message = &route.messages[TS_CHANNEL_RECEIVE][m];
            json_array_append_new(messages, json_pack("[i, i, I]", peers[message->peer], to,
                                                      (json_int_t)ts_box_elements(&message->box)));
        }
        ts_route_free(&route);
    }
    free(peers);
    free(near_has);
    free(near_wants);
}

static json_t *extents_of(const ts_box *box) {
    ts_shape shape = ts_box_shape(box);
    return ts_json_shape(&shape);
}

/* A rank's block, its inner box, and then the boxes of the boundary that lies between them. */
static json_t *boxes_of(const ts_box *block, const ts_box *inner) {
    json_t *boxes = json_pack("[o, o]", extents_of(block), extents_of(inner));
    ts_box boundary[TS_MOST_STRIPS];
    for (int b = 0, count = ts_halo_boundary_strips(block, inner, boundary); b < count; b++)
        json_array_append_new(boxes, extents_of(&boundary[b]));
    return boxes;
}

static json_t *step_of(json_t *messages, json_t *boxes) {
    return json_pack("{s:o, s:o}", "messages", messages, "boxes", boxes);
}

json_t *ts_query_image(ts_query *query) {
    ts_tiles_problem problem = {ts_query_shape(query, "shape", 2, 1), ts_image_axes_of("yx"),
                                .kernel_count = 1, .margins = {{.unit = {1, 1, 1}}},
                                .ranks = query->ranks};
    int64_t *size = problem.image.size, *reach = problem.margins->reach + TS_Y;
    problem.wraps = ts_query_flag(query, "wraps");
    ts_query_integers(query, "reach", 0, DEEPEST_HALO, reach, 2, 2);
    ts_query_integers(query, "read_grain", 1, (int64_t)1 << 40, problem.read_grain.size, 2, 2);
    ts_query_integers(query, "write_grain", 1, (int64_t)1 << 40, problem.write_grain.size, 2, 2);
    if (problem.wraps && (2 * reach[0] / size[0] + 1) * (2 * reach[1] / size[1] + 1) > MOST_COPIES)
        ts_query_refuse(query, "the halo wraps round the image more than %d times", MOST_COPIES);
    if (query->status)
        return NULL;
    ts_blocks blocks = ts_tiles_cut(&problem);
    json_t *messages = json_array(), *boxes = json_array();
    ts_box *has = ts_calloc(query->ranks, 2 * sizeof *has), *wants = has + query->ranks;
    for (int rank = 0; rank < query->ranks; rank++) {
        has[rank] = ts_tiles_block(&problem, &blocks, rank);
        wants[rank] = ts_tiles_window(&problem, &has[rank], 0);
        ts_box inner = ts_tiles_inner(&problem, &has[rank]);
        json_array_append_new(boxes, boxes_of(&has[rank], &inner));
    }
    add_messages(messages, &blocks, has, wants, problem.wraps ? &problem.image : NULL);
    free(has);
    return json_pack("{s:o}", "sweep", step_of(messages, boxes));
}

/* One of the routes of ts_laplace_route, for all ranks. */
static void add_route(json_t *messages, const ts_laplace_plan *plan, int level,
                      ts_laplace_part from, ts_laplace_part to) {
    int ranks = plan->problem.ranks;
    ts_box *has = ts_calloc(ranks, 2 * sizeof *has), *wants = has + ranks;
    for (int rank = 0; rank < ranks; rank++) {
        has[rank] = ts_laplace_box(plan, level, rank, from);
        wants[rank] = ts_laplace_box(plan, level, rank, to);
    }
    add_messages(messages, &plan->blocks, has, wants, NULL);
    free(has);
}

/* A step on a level whose cells lie in the ranks' boxes `from`. If it `corrects`, it also reads the
 * next coarser level, and a rank that has none of that can start nothing before the exchange. */
static json_t *level_step(const ts_laplace_plan *plan, int level, ts_laplace_part from,
                          bool corrects) {
    json_t *messages = json_array(), *boxes = json_array();
    add_route(messages, plan, level, from, TS_LAPLACE_AROUND);
    if (corrects)
        add_route(messages, plan, level + 1, TS_LAPLACE_OWN, TS_LAPLACE_INTERPOLATED);
    for (int rank = 0; rank < plan->problem.ranks; rank++) {
        ts_box own = ts_laplace_box(plan, level, rank, TS_LAPLACE_OWN);
        ts_box held = ts_laplace_box(plan, level, rank, from);
        ts_box inner = ts_halo_inner(&held, &plan->levels[level].shape, plan->problem.depth);
        inner = ts_box_intersect(&inner, &own);
        ts_box coarse = corrects ? ts_laplace_box(plan, level + 1, rank, TS_LAPLACE_OWN) : own;
        json_array_append_new(boxes, boxes_of(&own, ts_box_elements(&coarse) ? &inner : &coarse));
    }
    return step_of(messages, boxes);
}

static ts_laplace_problem read_grid(ts_query *query) {
    ts_laplace_problem problem = {.shape = ts_query_shape(query, "shape", 2, 3),
                                  .ranks = query->ranks};
    problem.depth = (int)ts_query_integer(query, "halo", 1, DEEPEST_HALO);
    return problem;
}

json_t *ts_query_jacobi(ts_query *query) {
    ts_laplace_problem problem = read_grid(query);
    if (query->status)
        return NULL;
    ts_laplace_plan plan = ts_laplace_plan_make(&problem);
    return json_pack("{s:o}", "sweep", level_step(&plan, 0, TS_LAPLACE_OWN, false));
}

json_t *ts_query_multigrid(ts_query *query) {
    ts_laplace_problem problem = read_grid(query);
    problem.has_coarser_levels = true;
    problem.least_block = ts_query_integer(query, "least_block", 0, TS_MAX_ELEMENTS);
    if (query->status)
        return NULL;
    ts_laplace_plan plan = ts_laplace_plan_make(&problem);
    json_t *levels = json_array();
    for (int level = 0; level < plan.level_count; level++) {
        json_t *down = level_step(&plan, level, TS_LAPLACE_RESTRICTED, false);
        json_t *up = level_step(&plan, level, TS_LAPLACE_OWN, level + 1 < plan.level_count);
        json_array_append_new(levels, json_pack("[o, o]", down, up));
    }
    return json_pack("{s:o, s:o}", "sweep", level_step(&plan, 0, TS_LAPLACE_OWN, false), "levels",
                     levels);
}
