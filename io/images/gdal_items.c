/* GDAL's tag has items of the image, as <Item name="SENSOR">MSI</Item>, and of its bands, as
 * <Item name="UNITTYPE" sample="0" role="unittype">K</Item>. */
#include <stdlib.h>
#include <string.h>

#include "core/parse.h"
#include "core/text.h"
#include "io/cf/group.h"
#include "io/images/tiff_description.h"
#include "io/images/xml.h"

/* These are no longer true of a result, or are stored in another way. */
static bool is_left_out(const char *name) {
    return ts_text_starts(name, "STATISTICS_") || ts_text_starts(name, "NETCDF_") ||
           strchr(name, '#') || ts_choice_position(name, "AREA_OR_POINT|OVR_RESAMPLING_ALG") >= 0;
}

static json_t *value_of(const char *element) {
    char *once = ts_xml_text(strchr(element, '>') + 1, "<"), *twice = ts_xml_text(once, "");
    json_t *value = ts_cf_string(twice, (int64_t)strlen(twice));
    free(twice);
    free(once);
    return value;
}

enum { UNITS, NAMES, ROLES };

static void read_item(const char *element, json_t *attributes, json_t **of_bands) {
    char *name = ts_xml_attribute(element, "name"), *band = ts_xml_attribute(element, "sample");
    char *role = ts_xml_attribute(element, "role"), *domain = ts_xml_attribute(element, "domain");
    int kind = role ? ts_choice_position(role, "unittype|description") : -1;
    if (band && kind >= 0)
        json_array_set_new(of_bands[kind], strtoul(band, NULL, 10), value_of(element));
    else if (name && !band && !domain && !is_left_out(name))
        json_object_set_new(attributes, name, value_of(element));
    free(name);
    free(band);
    free(role);
    free(domain);
}

static bool are_all(const json_t *values, const char *text) {
    for (size_t v = 0; v < json_array_size(values); v++)
        if (strcmp(json_string_value(json_array_get(values, v)), text) != 0)
            return false;
    return true;
}

void ts_gdal_items_read(const ts_tiff_source *source) {
    ts_description *description = source->input->description;
    int64_t bands = source->image.channels;
    int axis = source->axes.samples;
    char *text = ts_tiff_text(source->tiff, TS_GDAL_METADATA_TAG);
    json_t *items = json_object(), *of_bands[ROLES];
    for (int role = 0; role < ROLES; role++)
        of_bands[role] = ts_cf_labels("", bands, 0);
    for (const char *at = text; (at = ts_text_after(at, "<Item")) && strchr(at, '>');
         at = strchr(at, '>'))
        read_item(at, items, of_bands);
    ts_cf_copy_attributes(items, false, description->attributes);

    const char *unit = json_string_value(json_array_get(of_bands[UNITS], 0));
    const char *name = json_string_value(json_array_get(of_bands[NAMES], 0));
    if (*unit && are_all(of_bands[UNITS], unit))
        json_object_set_new(description->attributes, "units", json_string(unit));
    if (source->input->options.as_stored && strstr(text, "role=\"scale\""))
        json_object_del(description->attributes, "units");
    if (*name && are_all(of_bands[NAMES], name))
        json_object_set_new(description->attributes, "long_name", json_string(name));
    else
        ts_description_label(description, axis, bands, json_incref(of_bands[NAMES]));
    for (int role = 0; role < ROLES; role++)
        json_decref(of_bands[role]);
    json_decref(items);
    free(text);
}

static void put_of_band(FILE *to, const char *name, int64_t band, const char *role,
                        const char *text) {
    if (!text || !*text)
        return;
    fprintf(to, "<Item name=\"%s\" sample=\"%lld\" role=\"%s\">", name, (long long)band, role);
    ts_xml_put(to, text, true);
    fputs("</Item>\n", to);
}

static void put_attributes(FILE *to, json_t *attributes, bool has_labels) {
    const char *name;
    json_t *value;
    json_object_foreach(attributes, name, value) {
        if (is_left_out(name) ||
            ts_choice_position(name, has_labels ? "units" : "units|long_name") >= 0)
            continue;
        char *dumped = json_is_string(value) ? NULL : json_dumps(value, JSON_ENCODE_ANY);
        fputs("<Item name=\"", to);
        ts_xml_put(to, name, false);
        fputs("\">", to);
        ts_xml_put(to, dumped ? dumped : json_string_value(value), true);
        fputs("</Item>\n", to);
        free(dumped);
    }
}

void ts_gdal_items_write(const ts_output_file *file, int bands, ts_tiff_tags *tags) {
    json_t *attributes = file->description->attributes;
    const json_t *labels = ts_description_labels(file->description, bands);
    char *items = NULL;
    size_t length;
    FILE *to = open_memstream(&items, &length);
    if (!to)
        return;
    put_attributes(to, attributes, labels);
    for (int64_t band = 0; band < (bands >= 0 ? file->shape.size[bands] : 1); band++) {
        put_of_band(to, "UNITTYPE", band, "unittype", ts_cf_text(attributes, "units"));
        put_of_band(to, "DESCRIPTION", band, "description",
                    labels ? json_string_value(json_array_get(labels, band))
                           : ts_cf_text(attributes, "long_name"));
    }
    if (fclose(to) == 0 && length > 0) {
        char *text = ts_sprintf("<GDALMetadata>\n%s</GDALMetadata>\n", items);
        ts_tiff_tags_add_text(tags, TS_GDAL_METADATA_TAG, text);
        free(text);
    }
    free(items);
}
