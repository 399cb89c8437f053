/* An operand of sequences: a FASTA or FASTQ file, gen:dna,... or gen:protein,... */
#pragma once

#include "io/fasta.h"
#include "operand/source.h"

/* Collective; returns the agreed status. Gives every rank the source's `sequences`, whole, and
 * takes their memory from `needs->room`. `input` has all but the path. */
ts_status ts_source_open_sequences(ts_source *source, const char *text, ts_input_file input,
                                   ts_sequence_needs *needs);
