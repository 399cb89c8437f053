#include "io/cf/units.h"

#include <string.h>

#include "core/parse.h"

static const ts_unit UNITS[] = {
    {"pixel", NULL, "pixel", "pixel", .is_of_images = true, "pixels"},
    {"pm", "picometer", "pm", "pm", .is_of_images = true, "picometre"},
    {"angstrom", "angstrom", "&#197;", "\\u00C5", .is_of_images = true, "\u00c5|\u212b|Angstrom"},
    {"nm", "nanometer", "nm", "nm", .is_of_images = true, "nanometers|nanometre|nanometres"},
    {"um", "micrometer", "&#181;m", "micron", .is_of_images = true,
     "\u00b5m|\u03bcm|\\u00B5m|\\u00b5m|\xb5m|microns|micrometers|micrometre|micrometres"},
    {"mm", "millimeter", "mm", "mm", .is_of_images = true, "millimeters|millimetre|millimetres"},
    {"cm", "centimeter", "cm", "cm", .is_of_images = true, "centimeters|centimetre|centimetres"},
    {"inch", "inch", "in", "inch", .is_of_images = true, "in|inches"},
    {"m", "meter", "m", "m", .others = "meters|metre|metres"},
    {"km", "kilometer", "km", "km", .others = "kilometers|kilometre|kilometres"},
    {"ns", "nanosecond", "ns", "ns", true, .others = "nanoseconds"},
    {"us", "microsecond", "&#181;s", "us", true, .others = "\u00b5s|\u03bcs|microseconds"},
    {"ms", "millisecond", "ms", "ms", true, .others = "msec|milliseconds"},
    {"s", "second", "s", "sec", true, .others = "seconds"},
    {"min", "minute", "min", "min", true, .others = "minutes"},
    {"h", "hour", "h", "hr", true, .others = "hours"},
    {"d", "day", "d", "day", true, .others = "days"},
};

const ts_unit *ts_unit_find(const char *text) {
    for (const ts_unit *unit = UNITS; text && unit < UNITS + TS_LENGTH(UNITS); unit++)
        if (strcmp(text, unit->symbol) == 0 || (unit->zarr && strcmp(text, unit->zarr) == 0) ||
            strcmp(text, unit->imagej) == 0 || ts_choice_position(text, unit->others) >= 0)
            return unit;
    return NULL;
}
