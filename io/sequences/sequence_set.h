/* Sequences with what a file says of them. */
#pragma once

#include "core/text.h"
#include "io/sequences/sequences.h"

/* A set of residues has the bit 1 << code for each. */
typedef uint32_t ts_residue_set;

typedef struct {
    ts_sequences sequences;
    ts_residue_set letters;          /* those that occur */
    char *names;                     /* each terminated; none is empty or has control characters */
    int64_t *name_starts;            /* count + 1 places in `names` */
    char *qualities;                 /* one for each residue, or NULL */
    struct ts_sequence_store *store; /* NULL unless it is mapped; see sequence_store.h */
} ts_sequence_set;

/* The name of a sequence that has none is this and its number, from 1. */
#define TS_UNNAMED_PREFIX "seq"

/* In either case; -1 for a character that is no residue. */
int ts_residue_code(int letter);
ts_residue_set ts_residues_of(const char *letters);

ts_residue_set ts_residues_complemented(ts_residue_set letters);

/* Whether one of them is an amino acid, and no code of IUPAC's for bases. */
bool ts_residues_are_protein(ts_residue_set letters);

static inline const char *ts_sequence_name(const ts_sequence_set *set, int64_t index) {
    return set->names + set->name_starts[index];
}

static inline int64_t ts_sequence_set_residues(const ts_sequence_set *set) {
    return set->sequences.starts[set->sequences.count];
}

/* "record 3 (NAME)", for a message. */
ts_text ts_sequence_label(int64_t index, const char *name);

/* The memory of a set of that size. */
double ts_sequence_set_bytes(double count, double residues, double name_bytes, bool has_qualities);

/* Collective. Fills the other ranks' zeroed sets with rank 0's, which is in memory. */
void ts_sequence_set_share(ts_sequence_set *set);

/* For a set in memory. Also takes a zeroed one, or a partly filled one. */
void ts_sequence_set_free(ts_sequence_set *set);
