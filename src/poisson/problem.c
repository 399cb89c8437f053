/* The problem that the options describe: its shape, its walls and its spacings. */
#include <inttypes.h>

#include "core/narrow.h"
#include "core/parse.h"
#include "core/text.h"
#include "poisson/solver.h"
#include "runtime/comm.h"

/* Two a side, from the first of three axes to the last. */
static const char *const WALL_OPTIONS[] = {"--front",  "--back", "--top",
                                           "--bottom", "--left", "--right"};

/* Where a wall is in WALL_OPTIONS; -1 on the axis that a 2-D grid lacks. */
static int option_of(const ts_poisson *self, int wall) {
    return self->shape.axes == 3 || wall >= 4 ? wall : wall < 2 ? wall + 2 : -1;
}

const char *ts_laplace_wall_name(const ts_poisson *self, int wall) {
    int option = option_of(self, wall);
    return option < 0 ? NULL : WALL_OPTIONS[option] + 2;
}

/* Only rank 0 knows. */
static ts_status refuse_channels(const ts_source *source) {
    const ts_description *description = source->array->description;
    if (source->shape.axes == 3 && description && ts_description_axis(description, "c") == 2)
        return ts_fail(TS_BAD_INPUT,
                       "%s is an image of %" PRId64
                       " channels, and not a volume; take one of them, "
                       "by putting [...,0] after its name",
                       source->text, source->shape.size[2]);
    return TS_OK;
}

static ts_status take_shape(ts_poisson *self, const ts_laplace_options *given) {
    const ts_source *giver = self->grid          ? self->grid
                             : given->shape.axes ? NULL
                             : self->coefficient ? self->coefficient
                                                 : self->source;
    if (self->grid && given->shape.axes)
        return ts_fail(TS_BAD_INPUT, "give GRID or --shape, not both");
    if (!giver && !given->shape.axes)
        return ts_fail(TS_BAD_INPUT,
                       "laplace needs GRID or --shape, or a --coefficient or --source to take the "
                       "shape from, as in --shape 1000x777 --left 1");
    if (self->mask && !self->grid)
        return ts_fail(TS_BAD_INPUT, "--fixed says which points keep their values from GRID, so "
                                     "give GRID, with the values that they are to have");
    const ts_shape *shape = giver ? &giver->shape : &given->shape;
    bool is_grid = shape->axes == 2 || shape->axes == 3;
    for (int axis = 0; axis < shape->axes; axis++)
        is_grid &= shape->size[axis] >= 3;
    if (!is_grid)
        return ts_fail(TS_BAD_INPUT,
                       "%s is %s, but a grid has two axes or three, and is at least 3x3 or 3x3x3: "
                       "the first and the last points along an axis are its walls",
                       giver ? giver->text : "--shape", ts_text_shape(shape).text);
    const struct {
        const char *option;
        const ts_source *source;
    } arrays[] = {
        {"--source", self->source}, {"--coefficient", self->coefficient}, {"--fixed", self->mask}};
    for (int a = 0; a < TS_LENGTH(arrays); a++)
        if (arrays[a].source && !ts_shape_equal(&arrays[a].source->shape, shape))
            return ts_fail(TS_BAD_INPUT,
                           "%s %s is %s, but must have the grid's shape, %s, walls included",
                           arrays[a].option, arrays[a].source->text,
                           ts_text_shape(&arrays[a].source->shape).text, ts_text_shape(shape).text);
    self->shape = *shape;
    ts_status status = TS_OK;
    for (int s = 0; !status && s < self->run->source_count; s++)
        status = refuse_channels(&self->run->sources[s]);
    return ts_comm_follow(status);
}

static ts_status take_walls(ts_poisson *self, const ts_laplace_options *given, ts_dtype dtype) {
    const ts_wall walls[] = {given->front,  given->back, given->top,
                             given->bottom, given->left, given->right};
    for (int option = 0; option < TS_GRID_WALLS; option++) {
        const char *name = WALL_OPTIONS[option];
        ts_wall wall = walls[option];
        if (ts_count_validate(name, wall.kind, 0, TS_WALL_PERIODIC) ||
            ts_real_validate(name, wall.value, TS_REALS_FINITE))
            return TS_BAD_INPUT;
        if (wall.kind == TS_WALL_OF_GRID && wall.value != 0)
            return ts_fail(TS_BAD_INPUT, "%s has a value, but no kind; give it TS_WALL_FIXED",
                           name);
        if (option < 2 && self->shape.axes == 2 && wall.kind != TS_WALL_OF_GRID)
            return ts_fail(TS_BAD_INPUT,
                           "%s is for the first of three axes, but the grid is %s; its walls are "
                           "--top, --bottom, --left and --right",
                           name, ts_text_shape(&self->shape).text);
        if (wall.kind == TS_WALL_PERIODIC && walls[option ^ 1].kind != TS_WALL_PERIODIC)
            return ts_fail(TS_BAD_INPUT, "%s is periodic, so give %s periodic too", name,
                           WALL_OPTIONS[option ^ 1]);
        if (wall.kind == TS_WALL_FIXED && isinf(ts_narrow(wall.value, dtype)))
            return ts_fail(TS_BAD_INPUT, "%s: f32 cannot hold %g; give --dtype f64", name,
                           wall.value);
    }
    for (int wall = 0; wall < TS_GRID_WALLS; wall++) {
        int option = option_of(self, wall);
        self->walls[wall] = option < 0 ? (ts_wall){TS_WALL_PERIODIC, 0} : walls[option];
    }
    return TS_OK;
}

static ts_status take_spacing(ts_poisson *self, const double *given) {
    const double MOST_RATIO = 1e12;
    int count = given[2] != 0 ? 3 : given[1] != 0 ? 2 : 1;
    for (int axis = 0; axis < count; axis++)
        if (ts_real_validate("--spacing", given[axis], TS_REALS_POSITIVE))
            return TS_BAD_INPUT;
    if (count > 1 && count != self->shape.axes)
        return ts_fail(TS_BAD_INPUT, "--spacing has %d values, but the grid is %s; give one, or %d",
                       count, ts_text_shape(&self->shape).text, self->shape.axes);
    double last = given[count - 1];
    memcpy(self->spacing, (double[]){given[0], count == 3 ? given[1] : last, last},
           sizeof self->spacing);
    self->area = last * last;
    for (int axis = 0; axis < TS_GRID_AXES; axis++)
        if (fmax(self->spacing[axis] / last, last / self->spacing[axis]) > MOST_RATIO)
            return ts_fail(TS_BAD_INPUT, "--spacing: %g and %g are more than %g times apart",
                           self->spacing[axis], last, MOST_RATIO);
    return TS_OK;
}

ts_status ts_laplace_take_problem(ts_poisson *self, const ts_laplace_options *given,
                                  ts_dtype dtype) {
    self->unit_of_k = 1;
    ts_status status = take_shape(self, given);
    if (!status)
        status = take_walls(self, given, dtype);
    return status ? status : take_spacing(self, given->spacing);
}

void ts_laplace_axes(const ts_poisson *self, ts_grid_axis axes[TS_GRID_AXES]) {
    const int64_t *size = self->shape.size;
    for (int axis = 0; axis < TS_GRID_AXES; axis++) {
        double ratio = self->spacing[2] / self->spacing[axis];
        axes[axis] = self->shape.axes == 3 || axis == 0
                         ? (ts_grid_axis){.size = size[axis], ratio * ratio}
                     : axis == 2 ? (ts_grid_axis){.size = size[1], 1}
                                 : (ts_grid_axis){.size = 1};
        for (int side = 0; side < 2; side++) {
            ts_wall *wall = &axes[axis].walls[side];
            *wall = self->walls[2 * axis + side];
            if (wall->kind == TS_WALL_FLUX)
                wall->value = 2 * ratio * self->spacing[2] * (wall->value / self->unit_of_k);
        }
    }
}

bool ts_laplace_has_wall(const ts_poisson *self, ts_wall_kind kind) {
    for (int wall = 0; wall < TS_GRID_WALLS; wall++)
        if (ts_laplace_wall_name(self, wall) && self->walls[wall].kind == (int)kind)
            return true;
    return false;
}

bool ts_laplace_has_fixed_wall(const ts_poisson *self) {
    return ts_laplace_has_wall(self, TS_WALL_OF_GRID) || ts_laplace_has_wall(self, TS_WALL_FIXED);
}

bool ts_laplace_has_inflow(const ts_poisson *self) {
    for (int wall = 0; wall < TS_GRID_WALLS; wall++)
        if (self->walls[wall].kind == TS_WALL_FLUX && self->walls[wall].value != 0)
            return true;
    return false;
}

static json_t *identity_of_wall(const ts_poisson *self, ts_wall wall) {
    if (wall.kind == TS_WALL_FLUX)
        return json_sprintf("flux:%s", ts_text_real(wall.value).text);
    if (wall.kind == TS_WALL_PERIODIC)
        return json_string("periodic");
    return self->grid && wall.kind == TS_WALL_OF_GRID ? json_null() : json_real(wall.value);
}

static json_t *digest_of(const ts_source *source, const ts_survey *survey) {
    return source ? ts_checkpoint_digest(survey->digest) : json_null();
}

json_t *ts_laplace_identity(const ts_poisson *self) {
    const double *spacing = self->spacing;
    json_t *identity = json_pack(
        "{s:s, s:s, s:s, s:o}", "shape", ts_text_shape(&self->shape).text, "--method",
        self->run->record.method, "--dtype", ts_dtype_name(self->dtype), "--spacing",
        spacing[0] == spacing[2] && spacing[1] == spacing[2] ? json_real(spacing[2])
        : self->shape.axes == 2 ? json_pack("[f, f]", spacing[0], spacing[2])
                                : json_pack("[f, f, f]", spacing[0], spacing[1], spacing[2]));
    for (int wall = 0; wall < TS_GRID_WALLS; wall++)
        if (option_of(self, wall) >= 0)
            json_object_set_new(identity, WALL_OPTIONS[option_of(self, wall)],
                                identity_of_wall(self, self->walls[wall]));
    json_object_update_new(
        identity, json_pack("{s:o, s:o, s:o, s:o}", "coefficient's digest",
                            digest_of(self->coefficient, &self->first_coefficient), "mask's digest",
                            digest_of(self->mask, &self->first_mask), "grid's digest",
                            ts_checkpoint_digest(self->first_grid.digest), "source's digest",
                            digest_of(self->source, &self->first_source)));
    return identity;
}

int64_t ts_laplace_memory(const ts_poisson *self) {
    return self->run->engine.device->budget.device - TS_SCALAR_RESERVE -
           ts_laplace_flux_bytes(self->mask);
}

ts_status ts_laplace_refuse_size(const ts_poisson *self, int64_t needed, int ranks) {
    int own = ts_comm_size();
    ts_set_error("a grid of %s needs %s on each of %d rank%s, which %s %s for it",
                 ts_text_shape(&self->shape).text, ts_text_bytes(needed).text, own,
                 ts_text_plural(own), own > 1 ? "have" : "has",
                 ts_text_bytes(ts_max(ts_laplace_memory(self), 0)).text);
    const char *or_more = ts_current()->options.memory ? ", or give a larger --memory" : "";
    if (!ranks)
        return ts_fail(TS_BAD_INPUT,
                       "%s; no number of such ranks can hold the grid, so make it smaller%s",
                       ts_last_error(), or_more);
    return ts_fail(TS_BAD_INPUT, "%s; run it on %d rank%s with as much memory each%s",
                   ts_last_error(), ranks, ts_text_plural(ranks), or_more);
}
