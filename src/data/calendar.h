/* Times as the CF conventions give them: numbers with units such as "days since 1850-01-01". */
#pragma once

#include "core/description.h"

/* A time t in one coordinate's units is t * factor + offset in another's. */
typedef struct {
    long double factor, offset;
} ts_time_change;

/* From the attributes `units` and `calendar` of the two. False if either is no time in a known
 * calendar, or if the calendars differ. */
bool ts_time_change_between(const json_t *from, const json_t *to, ts_time_change *change);
