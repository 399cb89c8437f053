/* Writes the CF conventions: the variables that hold an array and its description. */
#pragma once

#include "io/format.h"

typedef struct {
    char *name;
    ts_shape shape;
    char *dimensions[TS_MAX_AXES]; /* each has a name, and one size in all variables */
    ts_dtype dtype;

    /* As in ts_coordinate. The array itself has neither, and every other variable has one. */
    void *values;
    json_t *labels;

    json_t *attributes; /* with the links to other variables, but without _FillValue */
} ts_cf_stored;

typedef struct {
    int count;
    ts_cf_stored *variables; /* the first is the array */
    json_t *attributes;      /* of the file */
    bool names_axes; /* the description names an axis; the others are dim_0, dim_1 and so on */
} ts_cf_layout;

/* Rank 0. The array is called `name`, or if that is NULL as its description says, else "data". No
 * variable or dimension gets a name in `reserved`, which reads "run|history" or is NULL. All names
 * are legal in NetCDF and as the names of files. */
ts_cf_layout ts_cf_lay_out(const ts_output_file *output, const char *name, const char *reserved);

void ts_cf_layout_free(ts_cf_layout *layout);
