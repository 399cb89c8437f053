/* Solves with the factors. The columns that are solved for go from block to block, and so from rank
 * to rank, once forwards and once back. */
#include "linalg/solve/solver.h"
#include "runtime/comm.h"

/* With the block's part of L or of Q. LU's exchanges of rows were never applied to earlier blocks,
 * so they come block by block too. */
static void apply_lower(const ts_solver *self, int64_t block, const ts_dense *x, ts_form form) {
    const ts_dense_kernels *kernels = self->kernels;
    ts_panel panel = ts_solver_panel(self, block);
    bool is_lu = self->method == TS_SOLVE_LU, is_adjoint = form == TS_ADJOINT;
    if (self->method == TS_SOLVE_QR) {
        ts_solver_reflect(self, &panel, x, is_adjoint ? TS_AS_IS : TS_ADJOINT);
        return;
    }
    int64_t width = panel.columns.count;
    ts_dense own = ts_dense_rows(x, panel.columns),
             rest = ts_dense_rows(x, ts_range_between(ts_range_end(panel.columns), x->rows));
    ts_dense below = ts_dense_rows(&panel.lower, (ts_range){width, rest.rows});
    if (is_adjoint && rest.rows > 0)
        kernels->multiply(&self->work,
                          &(ts_dense_product){own, below, rest, TS_ADJOINT, .form_b = TS_AS_IS});
    if (is_lu && !is_adjoint)
        kernels->swap_rows(&self->work, x, self->pivots, panel.columns, false);
    kernels->divide(&self->work,
                    &(ts_dense_division){own, ts_dense_rows(&panel.lower, (ts_range){0, width}),
                                         is_lu ? TS_UNIT_LOWER : TS_LOWER, .form = form});
    if (is_lu && is_adjoint)
        kernels->swap_rows(&self->work, x, self->pivots, panel.columns, true);
    if (!is_adjoint && rest.rows > 0)
        kernels->multiply(&self->work,
                          &(ts_dense_product){rest, below, own, TS_AS_IS, .form_b = TS_AS_IS});
}

/* With the block's part of U or R. */
static void apply_upper(const ts_solver *self, int64_t block, const ts_dense *x, ts_form form) {
    const ts_dense_kernels *kernels = self->kernels;
    ts_range columns = ts_solve_block(&self->plan, block), before = {0, columns.start};
    ts_dense whole = ts_solver_block(self, block), above = ts_dense_rows(&whole, before);
    ts_dense own = ts_dense_rows(x, columns), rest = ts_dense_rows(x, before);
    if (form == TS_ADJOINT && rest.rows > 0)
        kernels->multiply(&self->work,
                          &(ts_dense_product){own, above, rest, TS_ADJOINT, .form_b = TS_AS_IS});
    kernels->divide(&self->work, &(ts_dense_division){own, ts_solver_upper(self, block), TS_UPPER,
                                                      .form = form});
    if (form == TS_AS_IS && rest.rows > 0)
        kernels->multiply(&self->work,
                          &(ts_dense_product){rest, above, own, TS_AS_IS, .form_b = TS_AS_IS});
}

void ts_solver_substitute(ts_solver *self, int64_t columns, ts_form form) {
    ts_dense x = ts_solver_columns(self, 0, columns);
    int64_t blocks = self->plan.blocks, bytes = x.pitch * columns * ts_dtype_size(x.dtype);
    for (int64_t turn = 0, holder = 0; turn < 2 * blocks; turn++) {
        bool goes_back = turn >= blocks;
        int64_t block = goes_back ? 2 * blocks - 1 - turn : turn;
        int owner = ts_solver_owner(self, block);
        ts_ring_pass(self, (int)holder, owner, x.data, bytes);
        holder = owner;
        if (owner != ts_comm_rank())
            continue;
        if (self->method == TS_SOLVE_CHOLESKY)
            apply_lower(self, block, &x, goes_back ? TS_ADJOINT : TS_AS_IS);
        else
            (goes_back == (form == TS_ADJOINT) ? apply_lower : apply_upper)(self, block, &x, form);
    }
}
