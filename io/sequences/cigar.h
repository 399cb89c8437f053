/* Reads the text of a CIGAR, such as 2=1I2=. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Initialise `next` and `end` to the bounds of the text. */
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
    int64_t mismatches, gaps; /* a gap is a run */
} ts_identity;

static inline ts_identity ts_cigar_identity(const char *text, int64_t bytes) {
    ts_identity identity = {0};
    for (ts_cigar_reader run = {.next = text, .end = text + bytes}; ts_cigar_next(&run);) {
        identity.matches += run.operation == '=' ? run.length : 0;
        identity.mismatches += run.operation == 'X' ? run.length : 0;
        identity.gaps += run.operation == 'I' || run.operation == 'D';
        identity.columns += run.length;
    }
    return identity;
}

/* The part of an alignment that lies between its free end gaps. Its ends are counted in residues.
 */
typedef struct {
    const char *text;
    int64_t bytes;
    int64_t query_before, target_before, query_after, target_after;
} ts_cigar_core;

/* With `has_free_ends`, a gap that is the first run or the last is no part of it. A gap next to
 * that one has been paid for, and stays. */
static inline ts_cigar_core ts_cigar_core_of(const char *text, int64_t bytes, bool has_free_ends) {
    ts_cigar_core core = {text, bytes, 0, 0, 0, 0};
    ts_cigar_reader run = {.next = text, .end = text + bytes};
    if (has_free_ends && ts_cigar_next(&run) && (run.operation == 'I' || run.operation == 'D')) {
        *(run.operation == 'I' ? &core.query_before : &core.target_before) = run.length;
        core.text = run.next;
        core.bytes = run.end - run.next;
    }
    if (!has_free_ends || core.bytes == 0 || (run.end[-1] != 'I' && run.end[-1] != 'D'))
        return core;
    for (core.bytes--;
         core.bytes > 0 && core.text[core.bytes - 1] >= '0' && core.text[core.bytes - 1] <= '9';)
        core.bytes--;
    run.next = core.text + core.bytes;
    ts_cigar_next(&run);
    *(run.operation == 'I' ? &core.query_after : &core.target_after) = run.length;
    return core;
}
