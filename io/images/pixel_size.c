/* The size of a pixel: in OME's XML, or in the resolution tags, whose unit ImageJ may give. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/parse.h"
#include "core/text.h"
#include "io/cf/axes.h"
#include "io/images/orientation.h"
#include "io/images/tiff_description.h"
#include "io/images/xml.h"

static const char MICROMETRES[] = "um|\u00b5m|\u03bcm|\\u00B5m|\\u00b5m|\xb5m|micron|microns|"
                                  "micrometer|micrometers|micrometre|micrometres";

static void set_size(ts_axis *axis, double step, const char *unit) {
    free(axis->unit);
    axis->step = step;
    axis->unit = ts_sprintf("%s", ts_choice_position(unit, MICROMETRES) >= 0 ? "um" : unit);
}

/* 0 if it lacks the attribute. */
static double number_in(const char *element, const char *name) {
    char *text = ts_xml_attribute(element, name);
    double number = text ? strtod(text, NULL) : 0;
    free(text);
    return number;
}

/* A file may hold several images. Those that have the page's size must agree. */
static bool read_ome(const ts_tiff_source *source, ts_axis *grids) {
    static const char *const NAMES[][2] = {{"PhysicalSizeY", "PhysicalSizeYUnit"},
                                           {"PhysicalSizeX", "PhysicalSizeXUnit"}};
    const char *at = strstr(source->notes, "OME");
    while (at && (at = ts_text_after(at, "Pixels "))) {
        if (number_in(at - 1, "SizeY") != (double)source->image.rows ||
            number_in(at - 1, "SizeX") != (double)source->image.columns)
            continue;
        for (int axis = 0; axis < 2; axis++) {
            double step = number_in(at - 1, NAMES[axis][0]);
            if (!(step > 0) || isinf(step) || (grids[axis].unit && step != grids[axis].step))
                return false;
            char *unit = ts_xml_attribute(at - 1, NAMES[axis][1]);
            set_size(&grids[axis], step, unit ? unit : "um");
            free(unit);
        }
    }
    return grids->unit;
}

/* libtiff gives a resolution in f32. Either that or the step was probably a round number. */
static double step_of(float resolution) {
    ts_text digits;
    snprintf(digits.text, sizeof digits.text, "%.6g", 1.0 / resolution);
    double step = strtod(digits.text, NULL);
    return (float)(1 / step) == resolution ? step : 1.0 / resolution;
}

static bool read_resolution(const ts_tiff_source *source, ts_axis *grids) {
    float resolutions[2] = {0};
    uint16_t code = RESUNIT_NONE;
    TIFFGetField(source->tiff, TIFFTAG_YRESOLUTION, &resolutions[0]);
    TIFFGetField(source->tiff, TIFFTAG_XRESOLUTION, &resolutions[1]);
    TIFFGetField(source->tiff, TIFFTAG_RESOLUTIONUNIT, &code);
    bool is_imagej = ts_text_starts(source->notes, "ImageJ=");
    for (int axis = 0; axis < 2; axis++) {
        const char *own = is_imagej && axis == 0 ? ts_text_after(source->notes, "\nyunit=") : NULL;
        const char *given = is_imagej && !own ? ts_text_after(source->notes, "\nunit=") : own;
        given = given                        ? given
                : code == RESUNIT_INCH       ? "inch"
                : code == RESUNIT_CENTIMETER ? "cm"
                                             : NULL;
        if (!given || !isnormal(resolutions[axis]) || resolutions[axis] < 0)
            return false;
        char *unit = ts_sprintf("%.*s", (int)strcspn(given, "\n"), given);
        set_size(&grids[axis], step_of(resolutions[axis]), unit);
        free(unit);
        double origin = ts_imagej_setting(source->notes, axis ? "\nxorigin=" : "\nyorigin=", 0);
        grids[axis].origin = isfinite(origin) ? 0 - origin * grids[axis].step : 0;
    }
    return true;
}

void ts_pixel_size_read(const ts_tiff_source *source) {
    ts_axis grids[2] = {0};
    bool is_known = read_ome(source, grids) || read_resolution(source, grids);
    bool transposes = ts_orientation_transposes(source->image.orientation);
    for (int stored = 0; stored < 2; stored++) {
        ts_axis *axis = &source->input->description->axes[stored ^ transposes];
        if (is_known) {
            set_size(axis, grids[stored].step, grids[stored].unit);
            axis->origin = grids[stored].origin;
        }
        ts_axis_clear(&grids[stored]);
    }
}

/* The nearest fraction of 32-bit numbers, by a continued fraction. Says whether it is near. */
static bool to_rational(double value, uint32_t *fraction) {
    double now[] = {1, 0}, before[] = {0, 1}, rest = value;
    while (!(fabs(now[0] - value * now[1]) < 1e-12 * now[0])) {
        double whole = floor(rest);
        double next[] = {whole * now[0] + before[0], whole * now[1] + before[1]};
        if (!(next[0] <= UINT32_MAX && next[1] <= UINT32_MAX))
            break;
        memcpy(before, now, sizeof now);
        memcpy(now, next, sizeof now);
        rest = 1 / (rest - whole);
    }
    fraction[0] = (uint32_t)now[0];
    fraction[1] = (uint32_t)now[1];
    return fabs(now[0] - value * now[1]) < 1e-6 * now[0];
}

static const char *imagej_unit(const char *unit) {
    return ts_choice_position(unit, MICROMETRES) >= 0 ? "micron" : unit;
}

/* ImageJ counts its origin in pixels. */
static void put_imagej(const ts_axis *grids, ts_tiff_tags *tags) {
    char *text =
        ts_sprintf("ImageJ=1.11a\nunit=%s\nyunit=%s\nxorigin=%.12g\nyorigin=%.12g\n",
                   imagej_unit(grids[1].unit), imagej_unit(grids[0].unit),
                   0 - grids[1].origin / grids[1].step, 0 - grids[0].origin / grids[0].step);
    ts_tiff_tags_add_text(tags, TIFFTAG_IMAGEDESCRIPTION, text);
    free(text);
}

void ts_pixel_size_write(const ts_output_file *file, ts_tiff_tags *tags) {
    ts_axis grids[2];
    uint32_t resolutions[2][2];
    for (int axis = 0; axis < 2; axis++) {
        ts_axis *grid = &grids[axis];
        if (!ts_cf_grid(file->description, axis, grid) || !grid->unit ||
            strpbrk(grid->unit, " \n") || grid->skew != 0 ||
            !to_rational(1 / fabs(grid->step), resolutions[axis]))
            return;
        if (grid->step < 0) /* a resolution has no direction */
            *grid = (ts_axis){.step = -grid->step, .unit = grid->unit};
    }
    int choice =
        strcmp(grids[0].unit, grids[1].unit) == 0 ? ts_choice_position(grids->unit, "inch|cm") : -1;
    uint16_t code = choice < 0 ? RESUNIT_NONE : RESUNIT_INCH + choice;
    if (choice < 0)
        put_imagej(grids, tags);
    ts_tiff_tags_add(tags, TIFFTAG_XRESOLUTION, TIFF_RATIONAL, 1, resolutions[1]);
    ts_tiff_tags_add(tags, TIFFTAG_YRESOLUTION, TIFF_RATIONAL, 1, resolutions[0]);
    ts_tiff_tags_add(tags, TIFFTAG_RESOLUTIONUNIT, TIFF_SHORT, 1, &code);
}
