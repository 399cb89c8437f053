/* How the planes of a TIFF make up an array. A plane is one image, with all its samples.
 *
 * Axes have tifffile's letters, in lower case: those of "tzcyx", s for the samples of a pixel, and
 * q for an axis of unknown meaning. */
#pragma once

#include "io/images/image.h"

typedef struct {
    int64_t rows, columns, samples;
    bool is_planar; /* there are several samples, and each is stored by itself */
} ts_tiff_plane;

/* What a file says of its planes. All zeros stand for one plane. */
typedef struct {
    ts_shape outer;                /* the planes follow each other in its row-major order */
    char letters[TS_MAX_AXES + 1]; /* of those axes, and of the others if the file names them */
    int trailing_ones;             /* axes of length 1 after those of a plane */
} ts_tiff_stacking;

/* Adds an outer axis, unless its length is 1. */
void ts_tiff_stacking_add(ts_tiff_stacking *stacking, char letter, int64_t length);

/* Saturates, as the lengths may be any that a file claims. */
int64_t ts_tiff_stacking_planes(const ts_tiff_stacking *stacking);

/* The whole array. All axes before `rows`, but for that of the samples, count planes. */
typedef struct {
    ts_shape shape;
    char letters[TS_MAX_AXES + 1];
    int rows;    /* the axis of the rows; that of the columns follows it */
    int samples; /* their axis, or -1 */
} ts_tiff_axes;

/* One plane is an image, with its samples last. In a stack, planar samples come before the rows. */
ts_tiff_axes ts_tiff_axes_of(const ts_tiff_stacking *stacking, ts_tiff_plane plane);

/* The axes with which an output is stored. It is an image if `rows` is 0, and else a stack. Only
 * rank 0 has the description, and so the right answer. */
ts_tiff_axes ts_tiff_axes_for(const ts_output_file *file);

int64_t ts_tiff_axes_planes(const ts_tiff_axes *axes);

/* The first axis with that letter, or -1. */
int ts_tiff_axis(const ts_tiff_axes *axes, char letter);

/* 1 if there is no such axis. */
int64_t ts_tiff_axis_length(const ts_tiff_axes *axes, char letter);

/* Sets a letter of "tzyxc" for each axis, or "" if any has none. */
void ts_tiff_axes_spell(const ts_tiff_axes *axes, char *letters);

/* Names the axes whose meaning is known. */
void ts_tiff_axes_name(const ts_tiff_axes *axes, ts_description *description);
