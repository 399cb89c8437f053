/* Loads the operands. Each comes densely into the spare patch, and goes from there to its own. */
#include "arrays/kernels.h"
#include "core/narrow.h"
#include "core/text.h"
#include "poisson/solver.h"
#include "runtime/comm.h"

static ts_survey read_operand(ts_poisson *self, ts_source *source) {
    ts_engine *engine = &self->run->engine;
    ts_view dense = ts_laplace_dense(self);
    ts_engine_await(engine, engine->device->compute, TS_PHASE_SETUP);
    ts_loader_fill(&engine->loader, source, &dense.box, dense.dtype, dense.data);
    ts_engine_await(engine, engine->device->upload, TS_PHASE_READ);
    return ts_laplace_survey(self, &dense);
}

/* `if_finite` is the reason for refusing a finite value. */
static ts_status refuse_value(ts_poisson *self, ts_source *source, int64_t from_first_bad,
                              const char *if_finite) {
    ts_box point;
    ts_text position = ts_laplace_position(self, from_first_bad, &point);
    double value = 0;
    if (ts_box_contains(&self->finest->own, &point))
        ts_loader_read(&self->run->engine.loader, source, &point, TS_F64, &value);
    ts_group_combine(ts_comm_world(), TS_COMBINE_SUM, &value, 1);
    return ts_fail(TS_BAD_INPUT, "%s has %s at %s; %s", source->text, ts_text_real(value).text,
                   position.text, isfinite(value) ? if_finite : "every value must be finite");
}

static ts_status require_finite(ts_poisson *self, ts_source *source, int64_t from_first_bad) {
    return from_first_bad ? refuse_value(self, source, from_first_bad,
                                         "f32 cannot hold it, so give --dtype f64")
                          : TS_OK;
}

static ts_status read_finite(ts_poisson *self, ts_source *source, ts_survey *survey) {
    *survey = read_operand(self, source);
    return require_finite(self, source, survey->from_first_bad);
}

static void clear(const ts_poisson *self, void *patch) {
    const ts_device *device = self->run->engine.device;
    device->backend->clear(device->compute, patch,
                           ts_box_elements(&self->finest->cells.box) * ts_dtype_size(self->dtype));
}

static ts_status load_coefficient(ts_poisson *self) {
    ts_point_job job = {TS_POINTS_take_coefficient, .factor = 1};
    if (self->coefficient) {
        ts_status status = read_finite(self, self->coefficient, &self->first_coefficient);
        if (status)
            return status;
        int exponent = (int)(self->first_coefficient.largest >> 52) - 1023;
        self->unit_of_k = ts_power_of_two((int)ts_min(ts_max(exponent, -1022), 1022));
        job.factor = 1 / self->unit_of_k;
        ts_laplace_unpack(self, job.patch = self->conductivity);
    }
    ts_point_findings found = ts_laplace_visit(self, job);
    self->insulators = found.count;
    if (found.from_first_bad)
        return refuse_value(self, self->coefficient, found.from_first_bad,
                            "k must be 0, for an insulator, or more");
    if (found.count == ts_shape_elements(&self->shape))
        return ts_fail(TS_BAD_INPUT, "%s is 0 everywhere, so nothing conducts",
                       self->coefficient->text);
    return TS_OK;
}

static ts_status load_mask(ts_poisson *self) {
    ts_status status = read_finite(self, self->mask, &self->first_mask);
    if (status)
        return status;
    ts_laplace_unpack(self, self->finest->cells.data);
    return ts_laplace_take_mask(self, self->finest->cells.data);
}

static ts_status load_source(ts_poisson *self) {
    const ts_laplace_patches *finest = self->finest;
    if (!self->source) { /* the solver may want the patch all the same */
        clear(self, finest->source.data);
        return TS_OK;
    }
    ts_status status = read_finite(self, self->source, &self->first_source);
    if (status)
        return status;
    const ts_device *device = self->run->engine.device;
    ts_linear scaling = {TS_LINEAR_SCALE,
                         self->dtype,
                         {ts_narrow(self->area / self->unit_of_k, self->dtype), 0},
                         .count = ts_box_elements(&finest->own),
                         .x = finest->spare.data,
                         .to = finest->cells.data};
    if (!isnormal(self->area / self->unit_of_k))
        return ts_fail(TS_BAD_INPUT,
                       "f64 cannot hold the square of the spacing over k; use other units");
    device->backend->elementwise->linear(device->compute, &scaling);
    ts_device_scatter(device, device->compute, finest->source.data, &finest->source.box, scaling.to,
                      &finest->own, self->dtype);
    self->solver->exchange(self, &finest->source);
    return TS_OK;
}

static ts_status load_grid(ts_poisson *self) {
    const ts_view *cells = &self->finest->cells;
    clear(self, cells->data);
    if (self->grid) {
        read_operand(self, self->grid);
        ts_laplace_unpack(self, cells->data);
    }
    ts_laplace_visit_walls(self, (ts_point_job){.stage = TS_POINTS_set_walls});
    if (self->general)
        ts_laplace_visit(self, (ts_point_job){.stage = TS_POINTS_take_guess});
    self->first_grid = ts_laplace_survey(self, cells);
    return require_finite(self, self->grid, self->first_grid.from_first_bad);
}

/* The grid comes last, because the others overwrite the iterate. */
ts_status ts_laplace_load(ts_poisson *self) {
    ts_status status = self->conductivity ? load_coefficient(self) : TS_OK;
    if (!status && self->mask)
        status = load_mask(self);
    if (!status && self->conductivity) {
        ts_view patch = self->finest->cells;
        patch.data = self->conductivity;
        self->solver->exchange(self, &patch);
    }
    if (!status && self->finest->source.data)
        status = load_source(self);
    return status ? status : load_grid(self);
}
