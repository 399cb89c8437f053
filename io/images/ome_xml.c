#include "io/images/ome_xml.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/json.h"
#include "core/parse.h"
#include "core/text.h"
#include "io/cf/units.h"
#include "io/files/path.h"
#include "io/images/xml.h"

enum { OUTER_AXES = 3 };

bool ts_ome_xml_is(const char *notes) {
    static const char MARK_AND_SPACE[] = "\ufeff \t\r\n";
    return notes[strspn(notes, MARK_AND_SPACE)] == '<' && ts_xml_find(notes, NULL, "OME");
}

/* -1 for an attribute that is no count. */
static int64_t count_in(const char *element, const char *name, int64_t absent) {
    char *text = ts_xml_attribute(element, name);
    int64_t count = absent;
    if (text && ts_parse_integer(name, text, 0, INT32_MAX, &count))
        count = -1;
    free(text);
    return count;
}

/* Of an attribute whose name ends in an axis, such as SizeZ. */
static int64_t count_along(const char *element, const char *start, char letter, int64_t absent) {
    ts_text name;
    snprintf(name.text, sizeof name.text, "%s%c", start, toupper(letter));
    return count_in(element, name.text, absent);
}

static bool has_size(const char *pixels, int64_t rows, int64_t columns) {
    return count_in(pixels, "SizeY", 0) == rows && count_in(pixels, "SizeX", 0) == columns;
}

typedef struct {
    const char *name;
    char *uuid; /* the file's own, or NULL */
    ts_tiff_plane plane;
    ts_ome_pages pages;
} ome_file;

/* One element Pixels, and where its planes are. */
typedef struct {
    const char *start, *end;
    ts_tiff_stacking all; /* with its axes of length 1 */
    bool is_here, is_elsewhere, is_faulty;
    int64_t *order; /* NULL, or the pages of its first planes, with -1 for none */
} ome_image;

static void read_axes(ome_image *image, int64_t samples) {
    char *order = ts_xml_attribute(image->start, "DimensionOrder");
    bool is_known = order && ts_choice_position(order, "XYZCT|XYZTC|XYCTZ|XYCZT|XYTCZ|XYTZC") >= 0;
    image->all.outer = ts_shape_ones(OUTER_AXES);
    image->is_faulty = !is_known;
    for (int axis = 0; is_known && axis < OUTER_AXES; axis++) {
        char letter = image->all.letters[axis] = (char)tolower(order[4 - axis]);
        int64_t length = count_along(image->start, "Size", letter, 1);
        image->is_faulty |= length < 1;
        image->all.outer.size[axis] = ts_max(letter == 'c' ? length / samples : length, 1);
    }
    free(order);
}

static bool is_in_this_file(const ome_file *file, const char *data, const char *end) {
    const char *element = ts_xml_find(data, end, "UUID");
    if (!element)
        return true;
    char *uuid = ts_xml_content(element), *name = ts_xml_attribute(element, "FileName");
    bool is_here = file->uuid && *uuid ? strcmp(uuid, file->uuid) == 0
                                       : !name || strcmp(name, ts_path_name(file->name)) == 0;
    free(uuid);
    free(name);
    return is_here;
}

/* An element without attributes stands for all pages in their order. */
static void place_planes(const ome_file *file, const char *data, ome_image *image) {
    int64_t pages = file->pages.count, page = count_in(data, "IFD", 0);
    int64_t count = count_in(data, "IFD", -1) < 0 ? pages : 1;
    count = count_in(data, "PlaneCount", count_in(data, "NumPlanes", count));
    count = count == 0 ? pages : count;
    int64_t first = 0;
    for (int axis = 0; axis < OUTER_AXES; axis++) {
        int64_t index = count_along(data, "First", image->all.letters[axis], 0);
        image->is_faulty |= index < 0 || index >= image->all.outer.size[axis];
        first = ts_min(first * image->all.outer.size[axis] + ts_max(index, 0), INT32_MAX);
    }
    image->is_faulty |= page < 0 || count < 0;
    for (int64_t n = 0; page >= 0 && n < count && page + n < pages; n++) {
        image->is_here |= file->pages.is_plane[page + n];
        if (!image->order)
            break;
        if (first + n < pages)
            image->order[first + n] = page + n;
    }
}

static ome_image survey(const ome_file *file, const char *pixels, int64_t *order) {
    ome_image image = {pixels, .end = ts_xml_find(pixels, NULL, "Pixels")};
    image.order = order;
    read_axes(&image, file->plane.samples);
    const char *data = ts_xml_find(pixels, image.end, "TiffData");
    if (!data)
        place_planes(file, "", &image);
    for (const char *next; data; data = next) {
        next = ts_xml_find(data, image.end, "TiffData");
        if (is_in_this_file(file, data, next ? next : image.end))
            place_planes(file, data, &image);
        else
            image.is_elsewhere = true;
    }
    return image;
}

static ts_status refuse(const ome_file *file, const char *cause) {
    return ts_fail(TS_BAD_INPUT,
                   "%s: %s; save the image as one file of its own, as bfconvert does, or name one "
                   "page as %s:N",
                   file->name, cause, file->name);
}

/* Each plane needs a page of its own, and each page a plane. */
static ts_status require_whole(const ome_file *file, const ome_image *image, int64_t listed) {
    int64_t planes = ts_tiff_stacking_planes(&image->all), found = 0;
    bool *is_used = ts_calloc(file->pages.count, sizeof *is_used);
    for (int64_t plane = 0; plane < ts_min(planes, file->pages.count); plane++) {
        int64_t page = image->order[plane];
        if (page >= 0 && file->pages.is_plane[page] && !is_used[page]) {
            is_used[page] = true;
            found++;
        }
    }
    free(is_used);
    if (found == planes && planes == listed)
        return TS_OK;
    if (found < planes && image->is_elsewhere)
        return refuse(file, "its OME image has planes in other files");
    ts_text cause;
    snprintf(cause.text, sizeof cause.text,
             "its OME-XML describes %" PRId64 " plane%s, but %s %" PRId64, planes,
             ts_text_plural(planes), found < planes ? "there are pages for only" : "its pages are",
             found < planes ? found : listed);
    return refuse(file, cause.text);
}

static ts_status find_stack(const ome_file *file, const char *notes, ts_tiff_stacking *stacking,
                            int64_t *order) {
    int64_t images = 0, listed = 0;
    const char *own = NULL;
    for (const char *at = notes; (at = ts_xml_find(at, NULL, "Pixels"));)
        if (survey(file, at, NULL).is_here && images++ == 0)
            own = at;
    for (int64_t page = 0; page < file->pages.count; page++) {
        listed += file->pages.is_plane[page];
        order[page] = -1;
    }
    ome_image image = own ? survey(file, own, order) : (ome_image){0};
    bool fits = own && !image.is_faulty && has_size(own, file->plane.rows, file->plane.columns);
    if (listed == 1 && (!fits || image.is_elsewhere || ts_tiff_stacking_planes(&image.all) == 1))
        return TS_OK;
    if (images > 1)
        return refuse(file, "it holds several OME images");
    if (!own)
        return refuse(file, "its OME-XML is in another file, or describes none of its pages");
    if (!fits)
        return refuse(file, "its OME-XML does not fit its pages");
    static const char *const FOLDS[] = {"ModuloAlongZ", "ModuloAlongT", "ModuloAlongC"};
    for (int f = 0; f < TS_LENGTH(FOLDS); f++)
        if (ts_xml_find(notes, NULL, FOLDS[f]))
            return ts_fail(TS_BAD_INPUT,
                           "%s: its OME-XML folds further axes into z, t or c (%s); save it "
                           "without them, or name one page as %s:N",
                           file->name, FOLDS[f], file->name);
    for (int axis = 0; axis < OUTER_AXES; axis++)
        ts_tiff_stacking_add(stacking, image.all.letters[axis], image.all.outer.size[axis]);
    return require_whole(file, &image, listed);
}

ts_status ts_ome_xml_stacking(const char *name, const char *notes, ts_tiff_plane plane,
                              ts_ome_pages pages, ts_tiff_stacking *stacking, int64_t *order) {
    ome_file file = {name, ts_xml_attribute(ts_xml_find(notes, NULL, "OME"), "UUID"), plane, pages};
    ts_status status = find_stack(&file, notes, stacking, order);
    free(file.uuid);
    return status;
}

static ts_text step_attribute(char letter, const char *end) {
    ts_text name;
    if (letter == 't')
        snprintf(name.text, sizeof name.text, "TimeIncrement%s", end);
    else
        snprintf(name.text, sizeof name.text, "PhysicalSize%c%s", toupper(letter), end);
    return name;
}

double ts_ome_xml_step(const char *notes, const ts_image *image, char letter, char **unit) {
    const char *first = NULL, *at = ts_ome_xml_is(notes) ? notes : "";
    double step = 0;
    while ((at = ts_xml_find(at, NULL, "Pixels"))) {
        if (!has_size(at, image->rows, image->columns))
            continue;
        char *text = ts_xml_attribute(at, step_attribute(letter, "").text);
        double own = text ? strtod(text, NULL) : 0;
        free(text);
        if (!(own > 0) || isinf(own) || (first && own != step))
            return 0;
        first = first ? first : at;
        step = own;
    }
    if (first && !(*unit = ts_xml_attribute(first, step_attribute(letter, "Unit").text)))
        *unit = ts_sprintf(letter == 't' ? "s" : "um");
    return step;
}

json_t *ts_ome_xml_channel_names(const char *notes) {
    json_t *names = json_array();
    for (const char *at = ts_ome_xml_is(notes) ? notes : "";
         (at = ts_xml_find(at, NULL, "Channel"));) {
        char *name = ts_xml_attribute(at, "Name");
        json_array_append_new(names, ts_json_text(name ? name : ""));
        free(name);
    }
    return names;
}

/* NULL if OME lacks it. */
static const char *type_name(ts_dtype dtype) {
    static const char *const names[] = {[TS_U8] = "uint8",
                                        [TS_U16] = "uint16",
                                        [TS_I32] = "int32",
                                        [TS_F32] = "float",
                                        [TS_F64] = "double"};
    return (int)dtype < TS_LENGTH(names) ? names[dtype] : NULL;
}

bool ts_ome_xml_holds(const ts_tiff_axes *axes, ts_dtype dtype) {
    return type_name(dtype) && strspn(axes->letters, "tzc") == (size_t)axes->rows &&
           ts_text_starts(axes->letters + axes->rows, "yx");
}

/* The schema has a list of units, and a reader may refuse a file with any other. */
static void put_step(FILE *to, char letter, const ts_axis *grid) {
    const ts_unit *unit = ts_unit_find(grid->unit);
    if (grid->step != 0 && unit && unit->is_time == (letter == 't'))
        fprintf(to, " %s=\"%s\" %s=\"%s\"", step_attribute(letter, "").text,
                ts_text_real(grid->step).text, step_attribute(letter, "Unit").text, unit->xml);
}

char *ts_ome_xml_compose(const ts_tiff_axes *axes, const ts_axis *grids,
                         const json_t *channel_names, ts_dtype dtype) {
    static const char SCHEMA[] = "http://www.openmicroscopy.org/Schemas/OME/2016-06";
    int64_t samples = ts_tiff_axis_length(axes, 's');
    char *text = NULL;
    size_t length;
    FILE *to = open_memstream(&text, &length);
    if (!to)
        return NULL;
    fprintf(to,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?><OME xmlns=\"%s\" Creator=\"Tessera\">"
            "<Image ID=\"Image:0\"><Pixels ID=\"Pixels:0\" Type=\"%s\" Interleaved=\"%s\" "
            "BigEndian=\"%s\" DimensionOrder=\"XY",
            SCHEMA, type_name(dtype), samples > 1 ? "true" : "false",
            __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? "true" : "false");
    for (int axis = axes->rows - 1; axis >= 0; axis--)
        fputc(toupper(axes->letters[axis]), to);
    for (const char *letter = "czt"; *letter; letter++)
        if (ts_tiff_axis(axes, *letter) < 0)
            fputc(toupper(*letter), to);
    fputc('"', to);
    for (const char *letter = "xyzct"; *letter; letter++) {
        fprintf(to, " Size%c=\"%" PRId64 "\"", toupper(*letter),
                ts_tiff_axis_length(axes, *letter) * (*letter == 'c' ? samples : 1));
        if (*letter != 'c' && ts_tiff_axis(axes, *letter) >= 0)
            put_step(to, *letter, &grids[ts_tiff_axis(axes, *letter)]);
    }
    fputc('>', to);
    for (int64_t channel = 0; channel < ts_tiff_axis_length(axes, 'c'); channel++) {
        fprintf(to, "<Channel ID=\"Channel:0:%" PRId64 "\" SamplesPerPixel=\"%" PRId64 "\"",
                channel, samples);
        if (channel_names) {
            fputs(" Name=\"", to);
            ts_xml_put(to, json_string_value(json_array_get(channel_names, channel)), false);
            fputc('"', to);
        }
        fputs("/>", to);
    }
    fprintf(to, "<TiffData IFD=\"0\" PlaneCount=\"%" PRId64 "\"/></Pixels></Image></OME>",
            ts_tiff_axes_planes(axes));
    fclose(to);
    return text;
}
