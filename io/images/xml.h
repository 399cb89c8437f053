/* The little of XML that GDAL's and OME's metadata need. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* The text before the first of the `ends`, with its entities replaced. The caller frees it. */
char *ts_xml_text(const char *text, const char *ends);

/* The value of an attribute of the element that starts at `element`, likewise; NULL if it lacks it.
 */
char *ts_xml_attribute(const char *element, const char *name);

/* The first word of an element's text, likewise. */
char *ts_xml_content(const char *element);

/* The next element of that name, with any prefix, that starts from `from` on and before `end`,
 * which may be NULL. The result points into its tag, so a search from there finds the one after. */
const char *ts_xml_find(const char *from, const char *end, const char *name);

/* With `is_twice`, the ampersand of each entity is escaped again, as GDAL does in its items. */
void ts_xml_put(FILE *to, const char *text, bool is_twice);
