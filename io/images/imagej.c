#include "io/images/imagej.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/parse.h"
#include "core/text.h"
#include "io/cf/units.h"

static const struct {
    char letter;
    const char *key;
} COUNTS[] = {{'c', "channels"}, {'z', "slices"}, {'t', "frames"}};

bool ts_imagej_wrote(const char *notes) {
    return ts_text_starts(notes, "ImageJ=") || ts_text_starts(notes, "SCIFIO=");
}

char *ts_imagej_text(const char *notes, const char *key) {
    char *start = ts_sprintf("\n%s=", key);
    const char *line = ts_imagej_wrote(notes) ? strstr(notes, start) : NULL;
    const char *value = line ? line + strlen(start) : NULL;
    free(start);
    return value ? ts_sprintf("%.*s", (int)strcspn(value, "\r\n"), value) : NULL;
}

double ts_imagej_number(const char *notes, const char *key, double absent) {
    char *text = ts_imagej_text(notes, key);
    double number = text ? strtod(text, NULL) : absent;
    free(text);
    return number;
}

/* 0 for one that is no count. */
static int64_t count_of(const char *notes, const char *key) {
    double number = ts_imagej_number(notes, key, 1);
    return number >= 1 && number <= INT32_MAX ? (int64_t)number : 0;
}

/* Some writers count the colours of RGB planes as channels. */
static bool are_samples(const char *notes, ts_tiff_plane plane, int64_t pages) {
    int64_t others = count_of(notes, "slices") * count_of(notes, "frames");
    return count_of(notes, "channels") == plane.samples &&
           (plane.is_planar || others == pages || others == count_of(notes, "images"));
}

ts_status ts_imagej_stacking(const char *name, const char *notes, ts_tiff_plane plane,
                             int64_t pages, ts_tiff_stacking *stacking) {
    char *given = ts_imagej_text(notes, "order"); /* the fastest axis first */
    const char *order =
        given && ts_choice_position(given, "ctz|zct|ztc|tcz|tzc") >= 0 ? given : "czt";
    bool has_no_channels = are_samples(notes, plane, pages);
    for (int place = 2; place >= 0; place--)
        for (int c = has_no_channels; c < TS_LENGTH(COUNTS); c++)
            if (COUNTS[c].letter == order[place])
                ts_tiff_stacking_add(stacking, order[place], count_of(notes, COUNTS[c].key));
    free(given);
    int64_t images = count_of(notes, "images"), planes = ts_tiff_stacking_planes(stacking);
    if (planes == 0 || images == 0)
        return ts_image_damaged(name, "its ImageJ description has a count that is out of range");
    if (images == 1 || images == planes ||
        (has_no_channels && images % plane.samples == 0 && images / plane.samples == planes))
        return TS_OK;
    if (planes > 1)
        return ts_fail(TS_BAD_INPUT,
                       "%s: its ImageJ description has %" PRId64
                       " images, but channels, slices and frames for %" PRId64
                       "; save it again, or name one page as %s:N",
                       name, images, planes, name);
    ts_tiff_stacking_add(stacking, 'q', images);
    return TS_OK;
}

bool ts_imagej_holds(const ts_tiff_axes *axes, const ts_output_file *file) {
    const char *rest = axes->letters;
    for (const char *letter = "tzc"; *letter; letter++)
        rest += *rest == *letter;
    bool is_rgb = ts_tiff_axis_length(axes, 's') == 3 && file->dtype == TS_U8 && !file->has_alpha;
    bool has_type = file->dtype == TS_U8 || file->dtype == TS_U16 || file->dtype == TS_F32;
    return has_type && strcmp(rest, is_rgb ? "yxs" : "yx") == 0;
}

static void put_unit(FILE *to, const char *key, const char *unit) {
    const ts_unit *known = ts_unit_find(unit);
    fprintf(to, "%s=%s\n", key, known ? known->imagej : unit);
}

/* ImageJ counts its origin in pixels. The steps along x and y are in the resolution tags. */
static void put_grid(FILE *to, char letter, const ts_axis *grid) {
    if (letter == 't') {
        fprintf(to, "finterval=%s\n", ts_text_real(grid->step).text);
        put_unit(to, "tunit", grid->unit);
        return;
    }
    if (letter == 'z')
        fprintf(to, "spacing=%s\n", ts_text_real(grid->step).text);
    put_unit(to, letter == 'x' ? "unit" : letter == 'y' ? "yunit" : "zunit", grid->unit);
    fprintf(to, "%corigin=%.12g\n", letter, 0 - grid->origin / grid->step);
}

char *ts_imagej_compose(const ts_tiff_axes *axes, const ts_axis *grids) {
    char *text = NULL;
    size_t length;
    FILE *to = open_memstream(&text, &length);
    if (!to)
        return NULL;
    fputs("ImageJ=1.11a\n", to);
    if (axes->rows > 0)
        fprintf(to, "images=%" PRId64 "\nhyperstack=true\n", ts_tiff_axes_planes(axes));
    for (int c = 0; c < TS_LENGTH(COUNTS); c++)
        if (ts_tiff_axis(axes, COUNTS[c].letter) >= 0)
            fprintf(to, "%s=%" PRId64 "\n", COUNTS[c].key,
                    ts_tiff_axis_length(axes, COUNTS[c].letter));
    if (ts_tiff_axis(axes, 'c') >= 0 && axes->samples < 0)
        fputs("mode=grayscale\n", to);
    for (const char *letter = "xyzt"; *letter; letter++) {
        int axis = ts_tiff_axis(axes, *letter);
        if (axis >= 0 && grids[axis].step != 0)
            put_grid(to, *letter, &grids[axis]);
        else if (axis >= 0 && *letter == 'z' && grids[axes->rows].step != 0)
            fputs("spacing=0\n", to); /* without this line it would be 1 */
    }
    fclose(to);
    return text;
}
