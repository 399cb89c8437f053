#include "io/bodies/catalogue_library.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

ts_catalogue *ts_catalogue_plain(int64_t count) {
    ts_catalogue *catalogue = ts_calloc(1, sizeof *catalogue);
    catalogue->gravity = 1;
    for (int type = 0; type < TS_MOST_BODY_TYPES; type++)
        catalogue->types[type].softening = (ts_softening){NAN, NAN};
    catalogue->type_count = TS_USUAL_BODY_TYPES;
    catalogue->types[1].count = count;
    return catalogue;
}

void ts_catalogue_free(ts_catalogue *catalogue) {
    if (!catalogue)
        return;
    for (int p = 0; p < catalogue->path_count; p++)
        free(catalogue->paths[p]);
    free(catalogue->paths);
    ts_h5_release(catalogue->attributes);
    free(catalogue->ids);
    free(catalogue);
}

int64_t ts_catalogue_count(const ts_catalogue *catalogue, int type) {
    return catalogue->types[type].count;
}

double ts_catalogue_time(const ts_catalogue *catalogue) {
    return catalogue->time;
}

double ts_catalogue_gravity(const ts_catalogue *catalogue) {
    return catalogue->gravity;
}

ts_softening ts_catalogue_softening(const ts_catalogue *catalogue, int type) {
    return catalogue->types[type].softening;
}

bool ts_catalogue_had_externals(const ts_catalogue *catalogue) {
    return catalogue->had_externals;
}

const char *ts_catalogue_cosmology(const ts_catalogue *catalogue) {
    if (catalogue->is_comoving)
        return catalogue->is_periodic ? "periodic and comoving" : "comoving";
    return catalogue->is_periodic ? "periodic" : NULL;
}

uint64_t ts_catalogue_id(const ts_catalogue *catalogue, int64_t body) {
    return catalogue->ids ? catalogue->ids[body - catalogue->held.start] : (uint64_t)body + 1;
}

ts_text ts_catalogue_id_text(const ts_catalogue *catalogue, int64_t body) {
    const ts_body_type *type = catalogue->types;
    for (int64_t end = type->count; end <= body; end += type->count)
        type++;
    uint64_t id = ts_catalogue_id(catalogue, body);
    bool is_negative = type->has_signed_ids && id > INT64_MAX;
    ts_text out;
    snprintf(out.text, sizeof out.text, "%s%" PRIu64, is_negative ? "-" : "",
             is_negative ? -id : id);
    return out;
}
