/* Inverts the coarsest graph on the host, in plain loops, which give the same bits everywhere.
 *
 * The elimination keeps each row as its weights and its anchor, and takes the pivot as their sum
 * (Grassmann, Taksar and Heyman, 1985). So it never subtracts, and is accurate at any contrast. A
 * floating part ends in a pivot of exactly 0, whose node then stays at 0. */
#include <stdlib.h>

#include "core/vectorised.h"
#include "poisson/general/levels.h"

static void *download(const ts_general *self, const void *array, int64_t count, int size) {
    const ts_device *device = self->engine->device;
    void *copy = ts_calloc(count + 1, size);
    ts_device_copy(device, device->compute, copy, array, count * size);
    device->backend->queue_finish(device->compute);
    return copy;
}

TS_VECTORISED static void add_multiple(double *restrict to, double factor,
                                       const double *restrict from, int64_t count) {
    for (int64_t i = 0; factor != 0 && i < count; i++)
        to[i] += factor * from[i];
}

/* Turns the rows of `sides` into those of the solution. */
static void eliminate(int64_t n, double *weights, double *anchors, double *sides) {
    double *pivots = ts_calloc(n, sizeof *pivots);
    for (int64_t k = 0; k < n; k++) {
        pivots[k] = anchors[k];
        for (int64_t j = k + 1; j < n; j++)
            pivots[k] += weights[k * n + j];
        for (int64_t i = k + 1; pivots[k] > 0 && i < n; i++) {
            double factor = weights[i * n + k] / pivots[k];
            add_multiple(weights + i * n + k + 1, factor, weights + k * n + k + 1, n - k - 1);
            add_multiple(sides + i * n, factor, sides + k * n, k + 1);
            anchors[i] += factor * anchors[k];
        }
    }
    for (int64_t k = n - 1; k >= 0; k--) {
        for (int64_t j = k + 1; j < n; j++)
            add_multiple(sides + k * n, weights[k * n + j], sides + j * n, n);
        for (int64_t j = 0; j < n; j++)
            sides[k * n + j] = pivots[k] > 0 ? sides[k * n + j] / pivots[k] : 0;
    }
    free(pivots);
}

void ts_general_invert(ts_general *self) {
    const ts_graph *graph = &self->levels[self->coarsest].graph;
    int64_t n = graph->own.count, *starts = download(self, graph->starts, n + 1, sizeof *starts);
    int32_t *others = download(self, graph->others, starts[n], sizeof *others);
    double *weights = download(self, graph->weights, starts[n], sizeof *weights);
    double *anchors = download(self, graph->anchors, n, sizeof *anchors);
    double *diagonals = download(self, graph->diagonals, n, sizeof *diagonals);
    double *matrix = ts_calloc(2 * n * n, sizeof *matrix), *sides = matrix + n * n;
    for (int64_t i = 0; i < n; i++) {
        sides[i * n + i] = diagonals[i]; /* since the inverse is applied to a change */
        for (int64_t link = starts[i]; link < starts[i + 1]; link++)
            matrix[i * n + others[link]] += weights[link];
    }
    eliminate(n, matrix, anchors, sides);
    for (int64_t i = 0; i < n * n; i++)
        matrix[i] = sides[i % n * n + i / n];
    const ts_device *device = self->engine->device;
    ts_device_copy(device, device->compute, self->inverse, matrix, n * n * (int64_t)sizeof *matrix);
    device->backend->queue_finish(device->compute);
    free(starts);
    free(others);
    free(weights);
    free(anchors);
    free(diagonals);
    free(matrix);
}
