/* Units of length and time, which each format for images spells in its own way. */
#pragma once

#include <stdbool.h>

typedef struct {
    const char *symbol; /* in ASCII, as descriptions have it: "um" */
    const char *zarr;   /* OME-Zarr's word, or NULL */
    const char *xml;    /* OME-XML's symbol, escaped */
    const char *imagej;
    bool is_time;
    bool is_of_images; /* a length that measures pixels, and never a map */
    const char *others;
} ts_unit;

/* By any of its spellings. NULL if it is not known, or `text` is NULL. */
const ts_unit *ts_unit_find(const char *text);
