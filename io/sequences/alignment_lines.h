/* What the text formats share: a line for each pair, which all ranks write at once, and its fields.
 */
#pragma once

#include "io/sequences/alignments.h"

/* Writes the lines of this rank's pairs. It may be called twice, and must write the same. */
typedef void ts_line_printer(const ts_alignments *all, void *context, FILE *to);

/* Collective, but its status is each rank's own. Writes all ranks' lines from `offset` on. */
ts_status ts_alignment_lines_write(const ts_output_file *file, int64_t offset, bool through_mpi,
                                   ts_line_printer *print, void *context);

/* Some text and then the number, several times as fast as fprintf. */
void ts_put_number(const char *before, int64_t number, FILE *to);

/* Each tag after a tab: AS, which is an integer of 32 bits, and sc where that may not do. */
void ts_put_score_tags(const ts_alignments *all, double score, FILE *to);
