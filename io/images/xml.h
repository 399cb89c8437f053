/* The little of XML that GDAL's and OME's metadata need. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* The text before the first of the `ends`, with its entities replaced. The caller frees it. */
char *ts_xml_text(const char *text, const char *ends);

/* The value of an attribute of the element that starts at `element`, likewise; NULL if it lacks it.
 */
char *ts_xml_attribute(const char *element, const char *name);

/* With `is_twice`, the ampersand of each entity is escaped again, as GDAL does in its items. */
void ts_xml_put(FILE *to, const char *text, bool is_twice);
