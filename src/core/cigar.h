/* Reads the text of a CIGAR, such as 2=1I2=. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Start one with `next` and `end` about the text. */
typedef struct {
    const char *next, *end;
    int64_t length; /* of the current run */
    char operation; /* 0 where the text ends in a number */
} ts_cigar_reader;

/* Moves to the next run, and says whether there is one. */
static inline bool ts_cigar_next(ts_cigar_reader *cigar) {
    if (cigar->next == cigar->end)
        return false;
    uint64_t length = 0;
    while (cigar->next < cigar->end && *cigar->next >= '0' && *cigar->next <= '9')
        length = 10 * length + (uint64_t)(*cigar->next++ - '0');
    cigar->length = (int64_t)length;
    cigar->operation = cigar->next < cigar->end ? *cigar->next++ : '\0';
    return true;
}

typedef struct {
    int64_t matches, columns;
} ts_identity;

static inline ts_identity ts_cigar_identity(const char *text, int64_t bytes) {
    ts_identity identity = {0};
    for (ts_cigar_reader run = {.next = text, .end = text + bytes}; ts_cigar_next(&run);) {
        identity.matches += run.operation == '=' ? run.length : 0;
        identity.columns += run.length;
    }
    return identity;
}
