/* FASTA and FASTQ, plain or in gzip. */
#pragma once

#include "io/sequences/sequence_store.h"

typedef struct {
    int64_t room;      /* the bytes that the set may take */
    int64_t most_held; /* a file of more goes to the store */
    bool keeps_qualities;
} ts_sequence_needs;

/* On one rank, in one pass, so the file may be a pipe. The set gets the sequences that come after
 * those in the store. Free it also after a failure. */
ts_status ts_fasta_read(const char *path, ts_sequence_needs needs, ts_sequence_store *store,
                        ts_sequence_set *set);
