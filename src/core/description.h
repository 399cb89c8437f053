/* What an array's values mean: the names of its axes, their coordinates, its units, its pixel size
 * and its place on Earth. The model is that of the CF conventions, with a regular grid added for
 * images.
 *
 * Only rank 0 holds descriptions, as coordinates may be large and only rank 0 writes metadata. A
 * description owns all that it points to. */
#pragma once

#include "core/json.h"

typedef struct {
    char *name; /* "time", "lat" or "x"; NULL if the axis has none */

    /* Of evenly spaced samples, such as pixels: the centre of index i lies at origin + i * step. */
    double origin, step; /* the step is 0 where it is not known */
    double skew;         /* on a rotated map, how far one index moves along the map's other axis */
    char *unit;          /* of those three; may be NULL */
} ts_axis;

/* In `along`: an axis that the array does not have, such as the two ends of each cell's bounds. */
enum { TS_OWN_AXIS = -1 };

/* An image's last axis that has no name is taken for channels up to this length. */
enum { TS_MOST_USUAL_CHANNELS = 4 };

/* Values that label the array's elements: the times of an axis, the latitudes of a curvilinear
 * grid, or the bounds of its cells. One with no axes holds for the whole array: the time of a map,
 * or a map projection, which has only its attributes. */
typedef struct {
    char *name;
    ts_shape shape;
    int along[TS_MAX_AXES]; /* for each of its axes, the array's axis or TS_OWN_AXIS */
    char *own_axis;         /* the name of that own axis, or NULL */
    ts_dtype dtype;
    void *values;       /* dense; NULL where it has labels */
    json_t *labels;     /* an array of strings, in row-major order, or NULL */
    json_t *attributes; /* an object, such as {"units": "days since 2000-01-01"} */
} ts_coordinate;

typedef struct {
    char *name; /* of the variable, such as "sst"; may be NULL */
    ts_axis axes[TS_MAX_AXES];
    int coordinate_count;
    ts_coordinate *coordinates;

    /* Objects, of the variable and of its file. They have no attribute that says how values are
     * stored, such as scale_factor, and none that links variables, such as grid_mapping. */
    json_t *attributes, *file_attributes;
} ts_description;

/* One that says nothing yet. */
ts_description *ts_description_create(void);

/* Both take NULL. */
ts_description *ts_description_copy(const ts_description *description);
void ts_description_free(ts_description *description);

/* Takes over what the coordinate points to, and gives it empty attributes if it has none. */
void ts_description_add(ts_description *description, ts_coordinate coordinate);
void ts_description_remove(ts_description *description, int coordinate);

/* NULL if there is no coordinate of that name. */
ts_coordinate *ts_description_find(const ts_description *description, const char *name);

/* The coordinate that has the name of an axis and runs along only that; else NULL. */
ts_coordinate *ts_description_index(const ts_description *description, int axis);

/* The names of the elements along an axis, as an array of strings. NULL if it has none, as has the
 * axis -1. */
json_t *ts_description_labels(const ts_description *description, int axis);

/* Takes over the array, and keeps it if the axis has a name, and the array a string for each of
 * `count` elements, of which one is not empty. */
void ts_description_label(ts_description *description, int axis, int64_t count, json_t *labels);

/* -1 if no axis has that name. */
int ts_description_axis(const ts_description *description, const char *name);

ts_coordinate ts_coordinate_copy(const ts_coordinate *coordinate);
void ts_coordinate_free(ts_coordinate *coordinate);

ts_axis ts_axis_copy(const ts_axis *axis);
void ts_axis_clear(ts_axis *axis);
