#include "io/formats.h"

#include <pthread.h>
#include <zlib.h>

#include "io/arrays/mtx.h"
#include "io/arrays/npy.h"
#include "io/arrays/npz.h"
#include "io/arrays/stack.h"
#include "io/files/path.h"
#include "io/hdf5/h5.h"
#include "io/images/bmp.h"
#include "io/images/jpeg.h"
#include "io/images/png.h"
#include "io/images/tiff.h"
#include "io/images/tiff_setup.h"
#include "io/tables/table.h"
#include "io/text/lines.h"
#include "io/zarr/zarr.h"

static const ts_format *const formats[] = {
    &ts_h5_format,  &ts_npy_format,    &ts_mtx_format,    &ts_csv_format,   &ts_tsv_format,
    &ts_txt_format, &ts_matlab_format, &ts_netcdf_format, &ts_stack_format, &ts_tiff_format,
    &ts_png_format, &ts_jpeg_format,   &ts_bmp_format,    &ts_zarr_format,  &ts_npz_format};

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static int depth;

void ts_format_enter(void) {
    pthread_mutex_lock(&lock);
    if (depth++ == 0) {
        ts_h5_enter();
        ts_tiff_enter();
    }
}

void ts_format_leave(void) {
    if (--depth == 0) {
        ts_tiff_leave();
        ts_h5_leave();
    }
    pthread_mutex_unlock(&lock);
}

static const ts_format *by_extension(const char *path) {
    for (int f = 0; f < TS_LENGTH(formats); f++)
        if (ts_path_has_extension(path, formats[f]->extensions))
            return formats[f];
    return NULL;
}

const ts_format *ts_format_for_input(const char *path) {
    static const ts_format *const text[] = {&ts_csv_format, &ts_tsv_format, &ts_txt_format,
                                            &ts_mtx_format, &ts_stack_format};
    for (int f = 0; f < TS_LENGTH(text); f++)
        if (ts_lines_has_extension(path, text[f]->extensions))
            return text[f];
    const ts_format *format = ts_zarr_recognise(path) ? &ts_zarr_format : by_extension(path);
    return format ? format : &ts_h5_format;
}

static bool is_written(const ts_format *format) {
    return format->lay_out || format->append || format->encode || format->fill_folder;
}

ts_status ts_format_for_output(const char *path, const ts_format **format) {
    *format = by_extension(path);
    if (*format && is_written(*format))
        return TS_OK;
    ts_set_error("%s: %s; use one of ", path,
                 *format ? "this format is read but not written"
                         : "the extension gives the output's format");
    for (int f = 0; f < TS_LENGTH(formats); f++)
        if (is_written(formats[f]))
            ts_set_error("%s%s%s", ts_last_error(), f ? "|" : "", formats[f]->extensions);
    return TS_BAD_INPUT;
}

void ts_format_versions(void (*report)(void *, const char *, const char *), void *context) {
    report(context, "hdf5", ts_h5_version().text);
    report(context, "libtiff", ts_tiff_version().text);
    report(context, "libpng", ts_png_version());
    report(context, "libjpeg", ts_jpeg_version());
    report(context, "zlib", zlibVersion());
}
