/* Recomputes the residual on the host, plane by plane, with none of the solver's kernels, tables or
 * ghosts. It reads the operands again, and works in the user's units. */
#include <float.h>

#include "core/narrow.h"
#include "core/tiling.h"
#include "poisson/general/levels.h"
#include "runtime/comm.h"

/* The solution and k, one after the other. */
typedef struct {
    double *u, *k;
} plane;

typedef struct {
    ts_poisson *laplace;
    int64_t size[TS_GRID_AXES], points; /* of the grid, and in a plane */
    plane window[3];                    /* before, at and after the plane that is checked */
    plane after_band;
    double *source, *mask, *given;
} checker;

static ts_box box_of(const checker *self, int64_t index) {
    ts_box box = self->laplace->finest->own;
    box.range[0] = (ts_range){index, 1};
    return box;
}

/* A tile of one plane is contiguous in it. */
static void read_plane(const checker *self, ts_source *source, int64_t index, double otherwise,
                       double *to) {
    for (int64_t i = 0; !source && i < self->points; i++)
        to[i] = otherwise;
    if (!source)
        return;
    ts_loader *loader = &self->laplace->run->engine.loader;
    ts_box box = box_of(self, index);
    ts_shape grain = ts_shape_ones(box.axes);
    ts_tiling tiles = ts_tiling_make(&box, &grain, ts_loader_slab_elements(loader, source, TS_F64));
    for (int64_t t = 0; t < tiles.count; t++) {
        ts_box tile = ts_tiling_tile(&tiles, t);
        ts_runs runs = ts_box_runs(&tile, &box);
        if (ts_box_elements(&tile) > 0)
            ts_loader_read(loader, source, &tile, TS_F64, to + ts_runs_offset(&runs, 0));
    }
}

static void fetch(const checker *self, int64_t index, const plane *to) {
    ts_engine *engine = &self->laplace->run->engine;
    ts_view solution = ts_laplace_dense(self->laplace);
    ts_box box = box_of(self, index);
    ts_device_gather(engine->device, engine->device->compute, to->u, &box, solution.data,
                     &solution.box, TS_F64);
    read_plane(self, self->laplace->coefficient, index, 1, to->k);
    ts_engine_await(engine, engine->device->compute, TS_PHASE_CHECK);
}

/* Sends the band's plane on one side, and receives the one past its other side. */
static void fetch_beyond(const checker *self, int side, const plane *to) {
    enum { MOST_POINTS = 1 << 24 };
    const int *neighbours = self->laplace->general->neighbours;
    ts_range band = self->laplace->finest->own.range[0];
    const plane *sent = ts_comm_size() > 1 ? &self->window[1] : to;
    fetch(self, side ? ts_range_end(band) - 1 : band.start, sent);
    for (int64_t done = 0; sent != to && done < 2 * self->points; done += MOST_POINTS) {
        int bytes = (int)ts_min(2 * self->points - done, MOST_POINTS) * (int)sizeof(double);
        ts_comm_exchange(sent->u + done, neighbours[side] < 0 ? 0 : bytes, neighbours[side],
                         to->u + done, neighbours[!side] < 0 ? 0 : bytes, neighbours[!side]);
    }
}

/* What a point's equation has, for each unit of volume. */
typedef struct {
    double inflow, load, diagonal;
    bool has_number, has_nan; /* at the far end of a link */
    const ts_wall *owner;     /* the fixed wall that has the point, or NULL */
} balance;

static void add_axis(const checker *self, const int64_t *at, int64_t own, int axis, balance *sum) {
    const ts_poisson *laplace = self->laplace;
    const plane *here = &self->window[1];
    const ts_wall *walls = &laplace->walls[2 * axis];
    int64_t size = self->size[axis], stride = axis == 1 ? self->size[2] : 1;
    double h = laplace->spacing[axis];
    bool is_on_wall = walls->kind != TS_WALL_PERIODIC && (at[axis] == 0 || at[axis] == size - 1);
    double width = is_on_wall ? h / 2 : h;
    for (int side = 0; size > 1 && side < 2; side++) {
        int64_t next = at[axis] + 2 * side - 1;
        if (is_on_wall && (next < 0 || next == size)) {
            sum->owner = walls[side].kind == TS_WALL_FLUX ? sum->owner : &walls[side];
            sum->load += walls[side].kind == TS_WALL_FLUX ? walls[side].value / width : 0;
            continue;
        }
        const plane *there = axis ? here : &self->window[2 * side];
        int64_t other = axis ? own + ((next < 0       ? size - 1
                                       : next == size ? 0
                                                      : next) -
                                      at[axis]) *
                                         stride
                             : own;
        if (there->k[other] == 0)
            continue;
        double weight = 2 / (1 / here->k[own] + 1 / there->k[other]) / (h * width);
        sum->inflow += weight * (there->u[other] - here->u[own]);
        sum->diagonal += weight;
        *(isnan(there->u[other]) ? &sum->has_nan : &sum->has_number) = true;
    }
}

/* The change that a Jacobi sweep would make, or infinity if the point breaks a rule. */
static double error_at(const checker *self, const int64_t *at, int64_t own) {
    const ts_poisson *laplace = self->laplace;
    double u = self->window[1].u[own];
    if (self->window[1].k[own] == 0)
        return isnan(u) ? 0 : INFINITY;
    balance sum = {.load = self->source[own]};
    for (int axis = 0; axis < TS_GRID_AXES; axis++)
        add_axis(self, at, own, axis, &sum);
    if (self->mask[own] != 0 || (sum.owner && sum.owner->kind == TS_WALL_OF_GRID))
        return u == self->given[own] ? 0 : INFINITY;
    if (sum.owner)
        return u == sum.owner->value ? 0 : INFINITY;
    if (isnan(u)) /* so all that it is connected to must be NaN, and no fixed value is */
        return sum.has_number || laplace->general->floats ? INFINITY : 0;
    if (sum.has_nan || (sum.diagonal == 0 && !laplace->general->floats))
        return INFINITY;
    double excused = laplace->general->shift * (laplace->unit_of_k / laplace->area);
    excused += 8 * DBL_EPSILON * (excused + fabs(sum.load) + fabs(self->source[own]));
    return sum.diagonal > 0 ? fmax(fabs(sum.inflow + sum.load) - excused, 0) / sum.diagonal
                            : fabs(u);
}

static ts_magnitude check_plane(const checker *self, int64_t index, uint64_t *digest) {
    ts_poisson *laplace = self->laplace;
    read_plane(self, laplace->source, index, 0, self->source);
    read_plane(self, laplace->mask, index, 0, self->mask);
    read_plane(self, laplace->grid, index, 0, self->given);
    ts_magnitude largest = 0;
    uint64_t sum = 0;
#pragma omp parallel for collapse(2) reduction(max : largest)                                      \
    reduction(+ : sum) if (self->points > 1 << 12)
    for (int64_t row = 0; row < self->size[1]; row++) {
        for (int64_t column = 0; column < self->size[2]; column++) {
            int64_t own = row * self->size[2] + column;
            largest = ts_max(largest,
                             ts_magnitude_of(error_at(self, (int64_t[]){index, row, column}, own)));
            sum += ts_survey_digest_term(
                index * self->points + own,
                ts_narrow(self->window[1].u[own], laplace->run->record.dtype));
        }
    }
    *digest += sum;
    return largest;
}

/* A sweep never raises the residual, but each may round by a few times eps of the sizes involved.
 */
static double bound_of(const ts_laplace_progress *progress) {
    double residual = ts_laplace_residual(progress);
    double sweeps = (double)(progress->iterations - ts_laplace_tested(progress) + 1);
    return residual +
           16 * sweeps * DBL_EPSILON * fmax(progress->scale + sweeps * residual, DBL_MIN);
}

ts_status ts_general_check(ts_poisson *laplace, uint64_t *digest) {
    ts_grid_axis axes[TS_GRID_AXES];
    ts_laplace_axes(laplace, axes);
    int64_t points = axes[1].size * axes[2].size;
    checker self = {laplace, {axes[0].size, axes[1].size, axes[2].size}, .points = points};
    ts_status status = TS_OK;
    double *next = ts_device_alloc(laplace->run->engine.device, TS_MEMORY_STAGING,
                                   TS_CHECK_PLANES * points * (int64_t)sizeof(double), &status);
    if ((status = ts_comm_agree(status)))
        return status;
    for (int p = 0; p < 4; p++, next += 2 * points)
        *(p < 3 ? &self.window[p] : &self.after_band) = (plane){next, next + points};
    self.source = next;
    self.mask = next + points;
    self.given = next + 2 * points;

    ts_range band = laplace->finest->own.range[0];
    if (band.count > 0) {
        fetch_beyond(&self, 1, &self.window[0]);
        fetch_beyond(&self, 0, &self.after_band);
        fetch(&self, band.start, &self.window[1]);
    }
    ts_magnitude largest = 0;
    for (int64_t index = band.start; index < ts_range_end(band); index++) {
        if (index + 1 < ts_range_end(band))
            fetch(&self, index + 1, &self.window[2]);
        else
            self.window[2] = self.after_band;
        largest = ts_max(largest, check_plane(&self, index, digest));
        memcpy(self.window, (plane[]){self.window[1], self.window[2], self.window[0]},
               sizeof self.window);
    }
    ts_check_add(&laplace->run->record.check, ts_real_from_bits(largest),
                 bound_of(&laplace->progress));
    return TS_OK;
}
