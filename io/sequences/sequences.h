/* A set of sequences. Every rank sees all of it: in its memory, or mapped from shared files. */
#pragma once

#include "core/box.h"

/* A residue's code is its place here. Nucleotides come first and then the usual amino acids, so
 * that a table over the codes in use is small. */
#define TS_RESIDUE_LETTERS "ACGTNRDQEHILKMFPSWYVBZX*UOJ"
enum { TS_RESIDUES = sizeof TS_RESIDUE_LETTERS - 1 };

/* Kernels count rows and columns in 32 bits, and add a little to them. */
#define TS_LONGEST_SEQUENCE ((int64_t)2000000000)

typedef struct {
    int64_t count;
    int64_t *starts;   /* count + 1 places in `residues` */
    uint8_t *residues; /* codes */
    bool is_mapped;
} ts_sequences;

static inline int64_t ts_sequence_length(const ts_sequences *set, int64_t index) {
    return set->starts[index + 1] - set->starts[index];
}

static inline const uint8_t *ts_sequence_residues(const ts_sequences *set, int64_t index) {
    return set->residues + set->starts[index];
}

/* For each code, that of its complement in IUPAC's letters for bases; or else the same code. */
const uint8_t *ts_residue_complements(void);

/* Gives up the pages of a mapped set that this process has read. They are read again if needed. */
void ts_sequences_let_go(const ts_sequences *set);

/* Which pairs are aligned. Their order is by query, and then by target. */
typedef enum {
    TS_PAIRING_ALL,
    TS_PAIRING_ZIP,   /* query k with target k */
    TS_PAIRING_WITHIN /* the two sets are one, and a query meets the targets after it */
} ts_pairing;
