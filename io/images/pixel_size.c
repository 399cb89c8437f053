/* The steps along an image's or a stack's axes: in the ImageDescription of OME, ImageJ or tifffile,
 * and in the resolution tags. The names of OME's channels go with them. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/parse.h"
#include "core/text.h"
#include "io/cf/axes.h"
#include "io/cf/units.h"
#include "io/files/path.h"
#include "io/images/imagej.h"
#include "io/images/ome_xml.h"
#include "io/images/orientation.h"
#include "io/images/shaped.h"
#include "io/images/tiff_description.h"

/* The unit of a stack's steps if they have none. */
static const char PIXEL[] = "pixel";

/* Takes over the unit. Gives an unknown grid unless the step is a size. */
static ts_axis grid_of(double step, char *unit, double origin) {
    const ts_unit *known = ts_unit_find(unit);
    ts_axis grid = {0};
    if (unit && step > 0 && isfinite(step))
        grid = (ts_axis){.origin = isfinite(origin * step) ? origin * step : 0,
                         .step = step,
                         .unit = ts_sprintf("%s", known ? known->symbol : unit)};
    free(unit);
    return grid;
}

static ts_axis read_ome(const ts_tiff_source *source, char letter) {
    char *unit = NULL;
    double step = ts_ome_xml_step(source->notes, &source->image, letter, &unit);
    return grid_of(step, unit, 0);
}

/* libtiff gives a resolution in f32. Either that or the step was probably a round number. */
static double step_of(float resolution) {
    ts_text digits;
    snprintf(digits.text, sizeof digits.text, "%.6g", 1.0 / resolution);
    double step = strtod(digits.text, NULL);
    return (float)(1 / step) == resolution ? step : 1.0 / resolution;
}

/* An axis of space has ImageJ's general unit, unless it has its own. */
static ts_axis in_imagejs_unit(const char *notes, char letter, double step, const char *otherwise) {
    ts_text key;
    snprintf(key.text, sizeof key.text, "%cunit", letter);
    char *unit = ts_imagej_text(notes, key.text);
    unit = unit || letter == 't' ? unit : ts_imagej_text(notes, "unit");
    unit = unit || !otherwise ? unit : ts_sprintf("%s", otherwise);
    snprintf(key.text, sizeof key.text, "%corigin", letter);
    return grid_of(step, unit, 0 - ts_imagej_number(notes, key.text, 0));
}

static ts_axis read_resolution(const ts_tiff_source *source, char letter) {
    float resolution = 0;
    uint16_t code = RESUNIT_NONE;
    TIFFGetField(source->tiff, letter == 'y' ? TIFFTAG_YRESOLUTION : TIFFTAG_XRESOLUTION,
                 &resolution);
    TIFFGetField(source->tiff, TIFFTAG_RESOLUTIONUNIT, &code);
    bool has_spacing = source->axes.rows > 0 && ts_imagej_number(source->notes, "spacing", 0) != 0;
    return in_imagejs_unit(source->notes, letter, isnormal(resolution) ? step_of(resolution) : 0,
                           code == RESUNIT_INCH         ? "inch"
                           : code == RESUNIT_CENTIMETER ? "cm"
                           : has_spacing                ? PIXEL
                                                        : NULL);
}

/* Both or neither. */
static bool read_sides(const ts_tiff_source *source,
                       ts_axis (*read)(const ts_tiff_source *source, char letter)) {
    ts_axis grids[] = {read(source, 'y'), read(source, 'x')};
    bool are_known = grids[0].unit && grids[1].unit;
    bool transposes = ts_orientation_transposes(source->image.orientation);
    for (int stored = 0; stored < 2; stored++) {
        ts_axis *axis =
            &source->input->description->axes[source->axes.rows + (stored ^ transposes)];
        grids[stored].name = axis->name;
        if (are_known && axis->name)
            *axis = grids[stored];
        else
            free(grids[stored].unit);
    }
    return are_known;
}

/* Of z or t. ImageJ leaves out a spacing of 1. */
static ts_axis read_between_planes(const ts_tiff_source *source, char letter) {
    const char *notes = source->notes;
    if (!ts_imagej_wrote(notes))
        return read_ome(source, letter);
    if (letter == 't')
        return in_imagejs_unit(notes, 't', ts_imagej_number(notes, "finterval", 0), "s");
    double spacing = ts_imagej_number(notes, "spacing", NAN);
    return isnan(spacing) ? in_imagejs_unit(notes, 'z', 1, NULL)
                          : in_imagejs_unit(notes, 'z', fabs(spacing), PIXEL);
}

void ts_pixel_size_read(const ts_tiff_source *source) {
    ts_description *description = source->input->description;
    if (!read_sides(source, read_ome))
        read_sides(source, read_resolution);
    for (const char *letter = "zt"; *letter; letter++) {
        int axis = ts_tiff_axis(&source->axes, *letter);
        if (axis >= 0 && axis < source->axes.rows) {
            ts_axis grid = read_between_planes(source, *letter);
            grid.name = description->axes[axis].name;
            description->axes[axis] = grid;
        }
    }
    ts_description_label(description, ts_tiff_axis(&source->axes, 'c'),
                         ts_tiff_axis_length(&source->axes, 'c'),
                         ts_ome_xml_channel_names(source->notes));
    if (!ts_orientation_transposes(source->image.orientation))
        ts_shaped_read_grids(source->notes, &source->axes.shape, description);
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

/* As a TIFF can hold it, else with a step of 0. It borrows its unit, which is `unitless` if the
 * axis has none. */
static ts_axis stored_grid(const ts_description *description, int axis, const char *unitless) {
    ts_axis grid;
    if (!description || !ts_cf_grid(description, axis, &grid))
        return (ts_axis){0};
    grid.unit = grid.unit ? grid.unit : (char *)unitless;
    if (!grid.unit || strpbrk(grid.unit, " \n") || grid.skew != 0 || !isfinite(grid.step))
        return (ts_axis){0};
    /* A resolution has no direction. */
    return grid.step < 0 ? (ts_axis){.step = -grid.step, .unit = grid.unit} : grid;
}

/* Of the rows and the columns. Returns the code of their unit, or 0 if they cannot be stored. */
static int put_resolution(const ts_axis *grids, ts_tiff_tags *tags) {
    uint32_t resolutions[2][2];
    for (int side = 0; side < 2; side++)
        if (grids[side].step == 0 || !to_rational(1 / grids[side].step, resolutions[side]))
            return 0;
    const ts_unit *unit = ts_unit_find(grids[0].unit);
    int choice = unit && unit == ts_unit_find(grids[1].unit)
                     ? ts_choice_position(unit->symbol, "inch|cm")
                     : -1;
    uint16_t code = choice < 0 ? RESUNIT_NONE : RESUNIT_INCH + choice;
    ts_tiff_tags_add(tags, TIFFTAG_XRESOLUTION, TIFF_RATIONAL, 1, resolutions[1]);
    ts_tiff_tags_add(tags, TIFFTAG_YRESOLUTION, TIFF_RATIONAL, 1, resolutions[0]);
    ts_tiff_tags_add(tags, TIFFTAG_RESOLUTIONUNIT, TIFF_SHORT, 1, &code);
    return code;
}

/* Takes over the text. */
static void put_notes(char *text, ts_tiff_tags *tags) {
    if (text)
        ts_tiff_tags_add_text(tags, TIFFTAG_IMAGEDESCRIPTION, text);
    free(text);
}

void ts_pixel_size_write(const ts_output_file *file, ts_tiff_tags *tags) {
    ts_axis grids[] = {stored_grid(file->description, 0, NULL),
                       stored_grid(file->description, 1, NULL)};
    if (put_resolution(grids, tags) == RESUNIT_NONE)
        put_notes(ts_imagej_compose(&(ts_tiff_axes){.letters = "yx", .samples = -1}, grids), tags);
}

void ts_stack_notes_write(const ts_output_file *file, const ts_tiff_axes *axes,
                          ts_tiff_tags *of_all, ts_tiff_tags *of_first) {
    ts_tiff_tags none = {0}; /* a stack gets no place on Earth, and this warns of that */
    bool is_map = file->description && ts_geotiff_write(file, &none);
    ts_tiff_tags_free(&none);
    ts_axis grids[TS_MAX_AXES] = {0};
    for (int axis = 0; axis < axes->shape.axes; axis++)
        if (strchr(is_map ? "tz" : "tzyx", axes->letters[axis]))
            grids[axis] =
                stored_grid(file->description, axis, axes->letters[axis] == 't' ? NULL : PIXEL);
    bool has_resolution = put_resolution(grids + axes->rows, of_all);
    bool suits_ome = ts_ome_xml_holds(axes, file->dtype);
    const json_t *names = ts_description_labels(file->description, ts_tiff_axis(axes, 'c'));
    bool asks_for_ome = names || strcasestr(ts_path_name(file->name), ".ome.");
    if (ts_imagej_holds(axes, file) && !(suits_ome && asks_for_ome)) {
        if (!has_resolution)
            grids[axes->rows].step = grids[axes->rows + 1].step = 0;
        put_notes(ts_imagej_compose(axes, grids), of_first);
    } else {
        put_notes(suits_ome ? ts_ome_xml_compose(axes, grids, names, file->dtype)
                            : ts_shaped_compose(axes, grids),
                  of_first);
    }
}
