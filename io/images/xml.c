#include "io/images/xml.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "core/status.h"
#include "core/text.h"

static const char SPACE[] = " \t\r\n", ESCAPED[] = "&<>\"'";
static const char *const ENTITIES[] = {"amp;", "lt;", "gt;", "quot;", "apos;"};

/* Returns the entity's length after the ampersand, or 0. Numbers are known as far as they take two
 * bytes in UTF-8. */
static size_t read_entity(const char *text, long *code) {
    for (int e = 0; e < TS_LENGTH(ENTITIES); e++) {
        *code = (unsigned char)ESCAPED[e];
        if (ts_text_starts(text, ENTITIES[e]))
            return strlen(ENTITIES[e]);
    }
    if (*text != '#')
        return 0;
    char *end;
    *code = text[1] == 'x' ? strtol(text + 2, &end, 16) : strtol(text + 1, &end, 10);
    return *end == ';' && *code > 0 && *code < 0x800 ? end + 1 - text : 0;
}

char *ts_xml_text(const char *text, const char *ends) {
    const char *end = text + strcspn(text, ends);
    char *plain = ts_calloc(end - text + 1, 1), *to = plain;
    while (text < end) {
        long code;
        size_t length = *text == '&' ? read_entity(text + 1, &code) : 0;
        if (length && code >= 0x80) {
            *to++ = (char)(0xc0 | code >> 6);
            code = 0x80 | (code & 0x3f);
        }
        *to++ = (char)(length ? code : *text);
        text += 1 + length;
    }
    return plain;
}

char *ts_xml_attribute(const char *element, const char *name) {
    size_t length = strlen(name);
    for (const char *at = element; *at && *at != '>'; at++) {
        if (!isspace((unsigned char)*at) || strncmp(at + 1, name, length) != 0)
            continue;
        const char *sign = at + 1 + length;
        if (*sign == '=' && (sign[1] == '"' || sign[1] == '\''))
            return ts_xml_text(sign + 2, (char[]){sign[1], '\0'});
    }
    return NULL;
}

char *ts_xml_content(const char *element) {
    const char *end = strchr(element, '>');
    return ts_xml_text(end && end[-1] != '/' ? end + 1 + strspn(end + 1, SPACE) : "", "< \t\r\n");
}

const char *ts_xml_find(const char *from, const char *end, const char *name) {
    size_t length = strlen(name);
    for (const char *at = from; at && (at = strchr(at, '<')) && (!end || at < end);) {
        if (ts_text_starts(++at, "!--")) {
            at = strstr(at, "-->");
            continue;
        }
        size_t prefix = strcspn(at, ":<>/ \t\r\n");
        at += at[prefix] == ':' ? prefix + 1 : 0;
        if (strncmp(at, name, length) == 0 && at[length] && strchr(">/ \t\r\n", at[length]))
            return at;
    }
    return NULL;
}

void ts_xml_put(FILE *to, const char *text, bool is_twice) {
    for (; *text; text++) {
        const char *special = strchr(ESCAPED, *text);
        if (special && *special != '\'')
            fprintf(to, "&%s%s", is_twice ? "amp;" : "", ENTITIES[special - ESCAPED]);
        else
            fputc(*text, to);
    }
}
