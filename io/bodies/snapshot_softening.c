/* The softening lengths that a snapshot states for the types of body that it has. All codes except
 * GIZMO give the Plummer-equivalent length. */
#include <math.h>
#include <stdlib.h>

#include "core/json.h"
#include "io/bodies/snapshot.h"
#include "io/bodies/snapshot_library.h"

/* The ratio of a spline kernel's radius to the Plummer length with the same central potential. */
static const double SPLINE_REACH = 2.8;

typedef struct {
    hid_t file;
    double expansion; /* the scale factor of a comoving snapshot, else NaN */
} reading;

static void note(ts_softening *found, double length) {
    if (isfinite(length) && length >= 0) {
        found->least = fmin(found->least, length);
        found->most = fmax(found->most, length);
    }
}

/* In a comoving run, the length is the comoving one until that passes a physical limit. */
static double within_limit(const reading *self, double comoving, double physical) {
    return physical / self->expansion < comoving ? physical / self->expansion : comoving;
}

static double setting(const reading *self, const char *format, const char *word, int number) {
    char *name = ts_sprintf(format, word, number);
    double value = ts_snapshot_setting(self->file, name);
    free(name);
    return value;
}

/* GADGET-4 assigns each type to a softening "Class", and AREPO to a softening "Type". */
static double by_class(const reading *self, const char *word, int type) {
    double class = setting(self, "Softening%sOfPartType%d", word, type);
    if (!(class >= 0 && class < TS_MOST_BODY_TYPES))
        class = type;
    return within_limit(self, setting(self, "SofteningComoving%s%d", word, (int)class),
                        setting(self, "SofteningMaxPhys%s%d", word, (int)class));
}

/* GADGET-2 and 3 have a name for each type. */
static double by_name(const reading *self, int type) {
    static const char *const names[] = {"Gas", "Halo", "Disk", "Bulge", "Stars", "Bndry"};
    if (type >= TS_LENGTH(names))
        return NAN;
    return within_limit(self, setting(self, "Softening%s", names[type], 0),
                        setting(self, "Softening%sMaxPhys", names[type], 0));
}

/* One number in the header, or one for each type. */
static double from_list(const reading *self, const char *name, int type) {
    double lengths[TS_MOST_BODY_TYPES];
    hid_t header = H5Oopen(self->file, "Header", H5P_DEFAULT);
    int count = ts_h5_number_attribute(header, name, lengths, TS_MOST_BODY_TYPES);
    ts_h5_release(header);
    return count == 1 ? lengths[0] : type < count ? lengths[type] : NAN;
}

/* SWIFT has one length for dark matter and one for baryons, or formerly one for all. */
static double from_swift(const reading *self, int type) {
    const char *const kinds[] = {type == 1 || type == 2 ? "DM_" : "baryon_", ""};
    double length = NAN;
    for (int k = 0; k < TS_LENGTH(kinds) && isnan(length); k++) {
        double physical = setting(self, "Gravity:max_physical_%ssoftening", kinds[k], 0);
        double comoving = setting(self, "Gravity:comoving_%ssoftening", kinds[k], 0);
        length = isnan(self->expansion) ? physical : within_limit(self, comoving, physical);
    }
    return length * ts_snapshot_swift_length(self->file);
}

/* A Tessera output whose header has no softening length has it in its run record. */
static double from_record(const char *path) {
    char *text;
    if (ts_h5_read_record(path, &text))
        return NAN;
    json_t *record = json_loads(text, 0, NULL);
    json_t *stated = json_object_get(json_object_get(record, "result"), "softening");
    double length = json_is_number(stated) ? json_number_value(stated) : NAN;
    json_decref(record);
    free(text);
    return length;
}

static double of_type(const reading *self, int type) {
    const double stated[] = {from_list(self, TS_SOFTENING_ATTRIBUTE, type),
                             by_class(self, "Class", type),
                             by_class(self, "Type", type),
                             by_name(self, type),
                             from_list(self, "Fixed_ForceSoftening_Keplerian_Kernel_Extent", type) /
                                 SPLINE_REACH,
                             from_swift(self, type)};
    for (int s = 0; s < TS_LENGTH(stated); s++)
        if (!isnan(stated[s]))
            return stated[s];
    return NAN;
}

static void note_values(void *found, const double *lengths, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        note(found, lengths[i]);
}

ts_status ts_snapshot_read_softening(const ts_snapshot_index *index, hid_t file, double expansion) {
    ts_body_type *types = index->catalogue->types;
    reading self = {file, expansion};
    ts_status status = TS_OK;
    bool states_any = false;
    for (int s = 0; !status && s < index->segment_count; s++) {
        const ts_segment *segment = &index->segments[s];
        ts_softening *found = &types[segment->type].softening;
        if (segment->datasets[TS_SOFTENINGS])
            status = ts_snapshot_visit_field(index, segment, TS_SOFTENINGS, note_values, found);
        else if (s == 0 || segment->type != segment[-1].type)
            note(found, of_type(&self, segment->type));
        states_any |= !isnan(found->least);
    }
    if (!states_any && index->segment_count > 0)
        note(&types[index->segments->type].softening, from_record(index->catalogue->paths[0]));
    return status;
}
