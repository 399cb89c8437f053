#include "poisson/kernels.h"

/* Over-relaxation makes red-black Gauss-Seidel a better smoother (Yavneh, SIAM J. Sci. Comput. 17,
 * 1996): a cycle cuts the residual about 50-fold with it, and 14-fold without. */
static const double OVER_RELAXATION = 1.2;

bool ts_multigrid_is_coarsest(const ts_shape *shape) {
    return ts_min(shape->size[0], shape->size[1]) == 3;
}

ts_multigrid_level ts_multigrid_level_make(const ts_shape *shape, const double *gap) {
    ts_multigrid_level level = {.shape = *shape};
    double factor = ts_multigrid_is_coarsest(shape) ? 1 : OVER_RELAXATION, along[2][2];
    for (int axis = 0; axis < 2; axis++) {
        along[axis][0] = 2;
        along[axis][1] = 1 + 1 / gap[axis];
        level.weight[axis][0] = 0.5;
        level.weight[axis][1] = gap[axis] / (1 + gap[axis]);
    }
    for (int row = 0; row < 2; row++) {
        for (int column = 0; column < 2; column++) {
            level.diagonal[row][column] = along[0][row] + along[1][column];
            level.gain[row][column] = factor / level.diagonal[row][column];
        }
    }
    return level;
}
