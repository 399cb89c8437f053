/* A checkpoint is taken between two steps. Its matrix has a row for each column of the blocks,
 * which for QR goes on with that column of the block's squares. Its notes have the method and the
 * pivots. */
#include <stdlib.h>

#include "core/parse.h"
#include "core/text.h"
#include "linalg/solve/solver.h"
#include "runtime/comm.h"

/* Returns this rank's pieces of that matrix, which the caller frees. */
static ts_view *list_pieces(ts_solver *self, ts_shape *shape) {
    const ts_solve_plan *plan = &self->plan;
    bool has_squares = self->method == TS_SOLVE_QR;
    ts_range own = {0, plan->pitch},
             more = {plan->pitch, has_squares ? 2 * plan->problem.block : 0};
    *shape = (ts_shape){2, {plan->problem.columns, ts_range_end(more)}};
    self->run->checkpoint.more_pieces = (int)plan->most_blocks * (1 + has_squares) - 1;
    ts_view *pieces = ts_calloc(2 * plan->most_blocks, sizeof *pieces), *next = pieces;
    for (int64_t round = 0; round < plan->most_blocks; round++) {
        int64_t block = round * plan->problem.ranks + ts_comm_rank();
        ts_box box = ts_box_matrix(ts_solve_block(plan, block), own);
        *next++ = ts_view_dense(ts_solver_block(self, block).data, plan->problem.dtype, &box);
        box.range[1] = more;
        if (has_squares)
            *next++ = ts_view_dense(ts_solver_squares(self, block).data, plan->problem.dtype, &box);
    }
    return pieces;
}

static int64_t pivot_count(const ts_solver *self, int64_t steps_done) {
    const ts_solve_problem *problem = &self->plan.problem;
    return self->method == TS_SOLVE_LU ? ts_min(steps_done * problem->block, problem->columns) : 0;
}

ts_solve_method ts_solver_saved_method(const ts_solver *self) {
    const char *name = json_string_value(json_object_get(self->run->checkpoint.notes, "method"));
    for (ts_solve_method method = TS_SOLVE_LU; name && method <= TS_SOLVE_QR; method++)
        if (strcmp(name, ts_solve_method_names[method]) == 0)
            return method;
    return TS_SOLVE_AUTO;
}

ts_status ts_solver_resume(ts_solver *self) {
    ts_checkpoint *checkpoint = &self->run->checkpoint;
    json_t *identity = json_pack(
        "{s:s, s:s, s:s, s:I, s:o}", "shape", ts_text_shape(&self->a->shape).text, "--dtype",
        ts_dtype_name(self->matrix.dtype), "--method", ts_solve_method_names[self->asked],
        "--block", (json_int_t)self->plan.problem.block, "digest of A",
        ts_checkpoint_digest(self->digest));
    ts_shape shape;
    ts_view *pieces = list_pieces(self, &shape);
    ts_status status = ts_checkpoint_resume(checkpoint, self->engine, identity, &shape, pieces);
    free(pieces);
    int32_t *pivots = self->vector;
    int64_t count = status ? 0 : pivot_count(self, checkpoint->step);
    for (int64_t row = 0; row < count; row++)
        pivots[row] = (int32_t)json_integer_value(
            json_array_get(json_object_get(checkpoint->notes, "pivots"), row));
    ts_solver_transfer(self, self->pivots, pivots, count * (int64_t)sizeof *pivots);
    return status;
}

ts_status ts_solver_save(ts_solver *self, int64_t steps_done) {
    int32_t *pivots = self->vector;
    int64_t count = pivot_count(self, steps_done);
    ts_solver_transfer(self, pivots, self->pivots, count * (int64_t)sizeof *pivots);
    json_t *list = json_array();
    for (int64_t row = 0; row < count; row++)
        json_array_append_new(list, json_integer(pivots[row]));
    ts_checkpoint *checkpoint = &self->run->checkpoint;
    ts_view *pieces = list_pieces(self, &checkpoint->shape);
    ts_status status = ts_checkpoint_save(
        checkpoint, self->engine, steps_done,
        json_pack("{s:s, s:o}", "method", ts_solve_method_names[self->method], "pivots", list),
        pieces);
    free(pieces);
    return status;
}
