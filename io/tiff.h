/* TIFF and BigTIFF: read through libtiff, and written as uncompressed tiles by all ranks. */
#pragma once

#include "core/text.h"
#include "io/format.h"

extern const ts_format ts_tiff_format;

/* Call once. Keeps libtiff from printing. */
void ts_tiff_start(void);

ts_text ts_tiff_version(void);
