#include "data/calendar.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "core/text.h"
#include "io/cf/variable.h"

typedef enum { MIXED, GREGORIAN, JULIAN, NO_LEAP, ALL_LEAP, EVEN_MONTHS, UNKNOWN } calendar;

enum { DAY_SECONDS = 86400, LATEST_YEAR = 1000000 };

static calendar calendar_of(const json_t *attributes) {
    static const struct {
        const char *name;
        calendar kind;
    } known[] = {{"standard", MIXED},    {"gregorian", MIXED},  {"proleptic_gregorian", GREGORIAN},
                 {"julian", JULIAN},     {"noleap", NO_LEAP},   {"365_day", NO_LEAP},
                 {"all_leap", ALL_LEAP}, {"366_day", ALL_LEAP}, {"360_day", EVEN_MONTHS}};
    const char *name = json_string_value(json_object_get(attributes, "calendar"));
    for (int k = 0; name && k < TS_LENGTH(known); k++)
        if (strcasecmp(name, known[k].name) == 0)
            return known[k].kind;
    return name ? UNKNOWN : MIXED;
}

/* Counts from an arbitrary day, which is the same for the Julian and the Gregorian calendar. */
static int64_t day_number(calendar kind, int64_t year, int64_t month, int64_t day) {
    if (kind == EVEN_MONTHS)
        return 360 * year + 30 * month + day;
    if (kind == MIXED)
        kind = 10000 * year + 100 * month + day < 15821015 ? JULIAN : GREGORIAN;
    /* In a year that starts in March, the leap day comes last. */
    year += 400 - (month < 3);
    int64_t within = (153 * ((month + 9) % 12) + 2) / 5 + day;
    int64_t leap_days = kind == GREGORIAN  ? year / 4 - year / 100 + year / 400 + 5
                        : kind == JULIAN   ? year / 4
                        : kind == ALL_LEAP ? year
                                           : 0;
    return 365 * year + leap_days + within;
}

/* 0 for a unit that has no fixed length, such as the month. */
static long double seconds_in(const char *unit) {
    static const struct {
        const char *start;
        long double seconds;
    } units[] = {{"day", DAY_SECONDS}, {"h", 3600},       {"min", 60},     {"s", 1},
                 {"millis", 1e-3L},    {"micros", 1e-6L}, {"nanos", 1e-9L}};
    for (int u = 0; u < TS_LENGTH(units); u++)
        if (strncasecmp(unit, units[u].start, strlen(units[u].start)) == 0)
            return units[u].seconds;
    return 0;
}

/* "12:30:00.5", "12:30" or "12", in seconds. */
static long double take_clock(char **at) {
    long double seconds = 0;
    for (int unit = 3600; isdigit((unsigned char)**at) && unit >= 1; unit /= 60) {
        seconds += strtold(*at, at) * unit;
        if (**at != ':')
            break;
        ++*at;
    }
    return seconds;
}

typedef struct {
    long double unit, clock; /* in seconds */
    int64_t day;
} time_scale;

static bool parse_units(const json_t *attributes, time_scale *scale) {
    const char *units = ts_cf_units(attributes), *epoch = ts_cf_epoch(units);
    if (!epoch)
        return false;
    char *at;
    int64_t date[3] = {strtoll(epoch, &at, 10), 1, 1};
    for (int field = 1; field < 3 && *at == '-'; field++)
        date[field] = strtoll(at + 1, &at, 10);
    if (date[0] < 0 || date[0] > LATEST_YEAR || date[1] < 1 || date[1] > 12 || date[2] < 1 ||
        date[2] > 31)
        return false;
    at += strspn(at, " T");
    *scale = (time_scale){seconds_in(units), take_clock(&at),
                          day_number(calendar_of(attributes), date[0], date[1], date[2])};
    at += strspn(at, " ");
    if (*at == '+' || *at == '-') {
        int sign = *at++ == '+' ? 1 : -1;
        long double ahead = take_clock(&at);
        scale->clock -= sign * ahead;
        return scale->unit > 0 && !*at && ahead < DAY_SECONDS;
    }
    return scale->unit > 0 && (!*at || strcmp(at, "Z") == 0 || strcmp(at, "UTC") == 0);
}

bool ts_time_change_between(const json_t *from, const json_t *to, ts_time_change *change) {
    calendar a = calendar_of(from), b = calendar_of(to);
    bool count_real_days = a <= JULIAN && b <= JULIAN;
    time_scale old, new;
    if ((a != b && !count_real_days) || a == UNKNOWN || !parse_units(from, &old) ||
        !parse_units(to, &new))
        return false;
    long double later = (long double)(old.day - new.day) * DAY_SECONDS + (old.clock - new.clock);
    *change = (ts_time_change){old.unit / new.unit, later / new.unit};
    return true;
}
