#include "io/sequences/sequence_set.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/comm.h"

int ts_residue_code(int letter) {
    static const char letters[] = TS_RESIDUE_LETTERS;
    const char *found = memchr(letters, toupper((unsigned char)letter), TS_RESIDUES);
    return found ? (int)(found - letters) : -1;
}

ts_residue_set ts_residues_of(const char *letters) {
    ts_residue_set set = 0;
    for (int code = 0; code < TS_RESIDUES; code++)
        set |= strchr(letters, TS_RESIDUE_LETTERS[code]) ? 1U << code : 0;
    return set;
}

const uint8_t *ts_residue_complements(void) {
    /* In the order of TS_RESIDUE_LETTERS, the codes of TGCANYHQEDILMKFPSWRBVZX*AOJ. */
    static const uint8_t complements[TS_RESIDUES] = {3, 2,  1,  0,  4,  18, 9,  7,  8,
                                                     6, 10, 11, 13, 12, 14, 15, 16, 17,
                                                     5, 20, 19, 21, 22, 23, 0,  25, 26};
    return complements;
}

ts_residue_set ts_residues_complemented(ts_residue_set letters) {
    ts_residue_set set = 0;
    for (int code = 0; code < TS_RESIDUES; code++)
        set |= (letters >> code & 1) << ts_residue_complements()[code];
    return set;
}

/* X and * are no evidence of protein: they also mask and pad nucleotide sequences. */
bool ts_residues_are_protein(ts_residue_set letters) {
    return letters & ts_residues_of("EFIJLOPQZ");
}

ts_text ts_sequence_label(int64_t index, const char *name) {
    ts_text label;
    snprintf(label.text, sizeof label.text, "record %" PRId64 " (%.100s)", index + 1, name);
    return label;
}

double ts_sequence_set_bytes(double count, double residues, double name_bytes, bool has_qualities) {
    return count * 2 * sizeof(int64_t) + residues * (1 + has_qualities) + name_bytes;
}

/* Returns rank 0's array, or a copy of it. */
static void *share(void *array, int64_t bytes) {
    const int64_t piece = 1 << 30;
    char *held = ts_comm_rank() == 0 ? array : ts_calloc(bytes, 1);
    for (int64_t done = 0; done < bytes; done += piece)
        ts_comm_broadcast(held + done, (int)ts_min(piece, bytes - done));
    return held;
}

void ts_sequence_set_share(ts_sequence_set *set) {
    ts_sequences *sequences = &set->sequences;
    bool has_qualities = ts_comm_any(set->qualities);
    ts_comm_broadcast(&sequences->count, sizeof sequences->count);
    ts_comm_broadcast(&set->letters, sizeof set->letters);
    int64_t index_bytes = (sequences->count + 1) * (int64_t)sizeof(int64_t);
    sequences->starts = share(sequences->starts, index_bytes);
    sequences->residues = share(sequences->residues, ts_sequence_set_residues(set));
    set->name_starts = share(set->name_starts, index_bytes);
    set->names = share(set->names, set->name_starts[sequences->count]);
    if (has_qualities)
        set->qualities = share(set->qualities, ts_sequence_set_residues(set));
}

void ts_sequence_set_free(ts_sequence_set *set) {
    free(set->sequences.starts);
    free(set->sequences.residues);
    free(set->names);
    free(set->name_starts);
    free(set->qualities);
    *set = (ts_sequence_set){0};
}
