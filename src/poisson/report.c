/* What the record and the summary say of a solution's fluxes. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/text.h"
#include "poisson/solver.h"

/* Adds to the outcome. That of a plain problem, or of a run that has not converged, keeps to one
 * line. */
static void TS_PRINTF(2) say(const ts_poisson *self, const char *format, ...) {
    ts_record *record = &self->run->record;
    if (!self->general || record->is_doubtful)
        return;
    ts_text more;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(more.text, sizeof more.text, format, arguments);
    va_end(arguments);
    char *before = record->outcome;
    record->outcome = ts_sprintf("%s%s", before, more.text);
    free(before);
}

static void report_inflows(const ts_poisson *self) {
    enum { MOST_LABELS_SAID = 6 };
    const ts_laplace_fluxes *fluxes = &self->fluxes;
    json_t *inflows = json_object();
    const char *before = "\ninflow:";
    for (int wall = 0; wall < TS_GRID_WALLS; wall++) {
        const char *name = ts_laplace_wall_name(self, wall);
        if (!name)
            continue;
        json_object_set_new(inflows, name, ts_json_real(fluxes->found[wall].inflow));
        if (self->walls[wall].kind == TS_WALL_FLUX && self->walls[wall].value == 0)
            continue;
        say(self, "%s %s %.6g", before, name, fluxes->found[wall].inflow);
        before = ",";
    }
    for (int label = 0; label < fluxes->label_count; label++) {
        ts_text name = self->mask->dtype == TS_F32
                           ? ts_text_element(&(float){(float)fluxes->labels[label]}, TS_F32, 0)
                           : ts_text_real(fluxes->labels[label]);
        double inflow = fluxes->found[TS_ACCOUNT_LABELS + label].inflow;
        json_object_set_new(inflows, name.text, ts_json_real(inflow));
        if (label < MOST_LABELS_SAID)
            say(self, "%s %.6g from electrode %s%s", before, inflow, name.text,
                label + 1 == MOST_LABELS_SAID && label + 1 < fluxes->label_count ? ", ..." : "");
        before = ",";
    }
    if (self->source)
        say(self, "%s source %.6g", before, fluxes->source);
    json_object_update_new(self->run->record.result,
                           json_pack("{s:o, s:o, s:o}", "flux", inflows, "source",
                                     ts_json_real(fluxes->source), "imbalance",
                                     ts_json_real(self->progress.imbalance)));
}

/* The one value of a fixed wall, or NaN if it has several, or takes them from a grid where no
 * point of it conducts. */
static double value_of_wall(const ts_poisson *self, int wall) {
    const ts_laplace_flux *found = &self->fluxes.found[wall];
    if (!self->grid || self->walls[wall].kind == TS_WALL_FIXED)
        return self->walls[wall].value;
    return found->lowest == found->highest ? found->lowest : NAN;
}

/* The axis whose walls alone drive the flux, or -1. */
static int driven_axis(const ts_poisson *self) {
    int driven = -1, fixed = 0;
    for (int wall = 0; wall < TS_GRID_WALLS; wall++) {
        fixed += ts_wall_is_fixed(&self->walls[wall]);
        if (wall % 2 && ts_wall_is_fixed(&self->walls[wall]) &&
            ts_wall_is_fixed(&self->walls[wall - 1]))
            driven = wall / 2;
    }
    return fixed == 2 && !self->mask && !self->source && !ts_laplace_has_inflow(self) ? driven : -1;
}

static void report_conductivity(const ts_poisson *self) {
    int driven = driven_axis(self);
    double drop =
        driven < 0 ? 0 : value_of_wall(self, 2 * driven) - value_of_wall(self, 2 * driven + 1);
    if (!(fabs(drop) > 0))
        return;
    const ts_laplace_flux *ends = &self->fluxes.found[2 * driven];
    double conductivity = (ends[0].inflow - ends[1].inflow) / 2 / drop + 0;
    ts_grid_axis axes[TS_GRID_AXES];
    ts_laplace_axes(self, axes);
    for (int axis = 0; axis < TS_GRID_AXES; axis++) {
        double length =
            (double)(axes[axis].size - !ts_axis_is_periodic(&axes[axis])) * self->spacing[axis];
        if (ts_laplace_wall_name(self, 2 * axis))
            conductivity = axis == driven ? conductivity * length : conductivity / length;
    }
    json_object_update_new(self->run->record.result,
                           json_pack("{s:o, s:b}", "effective_conductivity",
                                     ts_json_real(conductivity), "percolates", self->percolates));
    say(self, "\neffective conductivity: %.6g", conductivity);
    if (!self->percolates)
        say(self, ", as no path of k above 0 leads from the %s wall to the %s one",
            ts_laplace_wall_name(self, 2 * driven), ts_laplace_wall_name(self, 2 * driven + 1));
}

void ts_laplace_report_fluxes(const ts_poisson *self) {
    report_inflows(self);
    report_conductivity(self);
    if (!self->coefficient)
        return;
    json_object_update_new(self->run->record.result,
                           json_pack("{s:I, s:I}", "insulating_points",
                                     (json_int_t)self->insulators, "cut_off_points",
                                     (json_int_t)self->cut_off));
    if (self->insulators > 0)
        say(self,
            "\nNaN: %" PRId64 " point%s with k = 0, and %" PRId64 " cut off from every fixed value",
            self->insulators, ts_text_plural(self->insulators), self->cut_off);
}
