/* Factors one block of columns, on the rank that has it. */
#include "linalg/solve/solver.h"

/* `columns` count within the block, whose first is number `origin` of the matrix. Halving them
 * leaves most of the work to large products. */
/* NOLINTNEXTLINE(misc-no-recursion): it halves the width. */
static void factor_lu(const ts_solver *self, const ts_dense *block, int64_t origin,
                      ts_range columns) {
    const ts_dense_kernels *kernels = self->kernels;
    ts_range rows = ts_range_between(origin + columns.start, block->rows);
    int64_t widest = kernels->widest_lu(block->dtype, rows.count);
    if (columns.count <= widest) {
        ts_dense leaf = ts_dense_part(block, rows, columns);
        kernels->factor_lu(&self->work, &leaf, self->pivots + rows.start, rows.start);
        return;
    }
    ts_range first = {columns.start, ts_round_up(columns.count / 2, widest)},
             second = ts_range_after(columns, first);
    ts_range top = {rows.start, first.count}, bottom = ts_range_after(rows, top);
    ts_dense left = ts_dense_columns(block, first), right = ts_dense_columns(block, second);
    factor_lu(self, block, origin, first);
    kernels->swap_rows(&self->work, &right, self->pivots, top, false);
    kernels->divide(&self->work,
                    &(ts_dense_division){ts_dense_rows(&right, top), ts_dense_rows(&left, top),
                                         TS_UNIT_LOWER, .form = TS_AS_IS});
    kernels->multiply(&self->work, &(ts_dense_product){
                                       ts_dense_rows(&right, bottom), ts_dense_rows(&left, bottom),
                                       ts_dense_rows(&right, top), TS_AS_IS, .form_b = TS_AS_IS});
    factor_lu(self, block, origin, second);
    kernels->swap_rows(&self->work, &left, self->pivots, (ts_range){bottom.start, second.count},
                       false);
}

static void factor_cholesky(const ts_solver *self, const ts_dense *lower) {
    ts_dense square = ts_dense_rows(lower, (ts_range){0, lower->columns});
    ts_dense below = ts_dense_rows(lower, ts_range_between(lower->columns, lower->rows));
    self->kernels->factor_cholesky(&self->work, &square);
    if (below.rows > 0)
        self->kernels->divide(&self->work,
                              &(ts_dense_division){below, square, TS_LOWER, TS_ADJOINT, true});
}

/* The inverse of T is the upper triangle of V' V, with 1 / tau on its diagonal (Joffrain et al.,
 * ACM TOMS 32, 2006). So it takes one product, where T itself takes one for each column. */
static void factor_qr(const ts_solver *self, const ts_panel *panel, ts_dense upper) {
    const ts_dense_kernels *kernels = self->kernels;
    ts_dense top = ts_dense_rows(&panel->lower, (ts_range){0, panel->columns.count});
    kernels->factor_qr(&self->work, &panel->lower, self->small);
    kernels->change(&self->work,
                    &(ts_dense_change){TS_SPLIT_REFLECTORS, top, upper, .taus = self->small});
    kernels->multiply(&self->work, &(ts_dense_product){panel->coupling, panel->lower, panel->lower,
                                                       TS_ADJOINT, TS_AS_IS, true});
    kernels->change(&self->work,
                    &(ts_dense_change){TS_COUPLE_REFLECTORS, panel->coupling, .taus = self->small});
}

void ts_solver_factor_panel(const ts_solver *self, int64_t block) {
    ts_panel panel = ts_solver_panel(self, block);
    ts_dense whole = ts_solver_block(self, block);
    if (self->method == TS_SOLVE_LU)
        factor_lu(self, &whole, panel.columns.start, (ts_range){0, whole.columns});
    else if (self->method == TS_SOLVE_CHOLESKY)
        factor_cholesky(self, &panel.lower);
    else
        factor_qr(self, &panel, ts_solver_upper(self, block));
}

void ts_solver_reflect(const ts_solver *self, const ts_panel *panel, const ts_dense *columns,
                       ts_form form) {
    const ts_dense_kernels *kernels = self->kernels;
    ts_dense rest = ts_dense_rows(columns, ts_range_between(panel->columns.start, columns->rows));
    ts_dense weights = {self->small, rest.dtype, panel->columns.count, rest.columns,
                        panel->columns.count};
    kernels->multiply(&self->work,
                      &(ts_dense_product){weights, panel->lower, rest, TS_ADJOINT, TS_AS_IS, true});
    kernels->divide(&self->work,
                    &(ts_dense_division){weights, panel->coupling, TS_UPPER, .form = form});
    kernels->multiply(&self->work, &(ts_dense_product){rest, panel->lower, weights, TS_AS_IS,
                                                       .form_b = TS_AS_IS});
}
