#include "io/catalogue.h"

#include <math.h>
#include <stdlib.h>

#include "io/temporary.h"

ts_catalogue *ts_catalogue_plain(int64_t count) {
    ts_catalogue *catalogue = ts_calloc(1, sizeof *catalogue);
    catalogue->gravity = NAN;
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
    free(catalogue->ids);
    free(catalogue);
}

double ts_catalogue_time(const ts_catalogue *catalogue) {
    return catalogue->time;
}

double ts_catalogue_gravity(const ts_catalogue *catalogue) {
    return catalogue->gravity;
}

uint64_t ts_catalogue_id(const ts_catalogue *catalogue, int64_t body) {
    return catalogue->ids ? catalogue->ids[body] : (uint64_t)body + 1;
}

bool ts_catalogue_reads(const ts_catalogue *catalogue, const char *path) {
    for (int p = 0; p < catalogue->path_count; p++)
        if (ts_same_file(catalogue->paths[p], path))
            return true;
    return false;
}
