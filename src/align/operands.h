/* An operand of sequences: a FASTA or FASTQ file, gen:dna,..., gen:protein,... or strings. */
#pragma once

#include "data/source.h"
#include "io/sequences/fasta.h"

/* Collective; returns the agreed status. Gives every rank the source's `sequences`, and
 * takes any memory that they need from `needs->room`. `name` stands for strings in messages, and
 * `output` is the run's file or NULL. Close the source whatever the status. */
ts_status ts_sequences_open(ts_source *source, const ts_sequence_list *list, const char *name,
                            const char *output, ts_sequence_needs *needs);

void ts_sequences_close(ts_source *source);
