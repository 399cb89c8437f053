/* What align prints without -o: a few short pairs in full, else a table of the first, or of the
 * hits. */
#pragma once

#include "align/aligner.h"
#include "io/sequences/alignments.h"

typedef struct ts_display ts_display;

/* Call it before the residues are recoded, so that it shows them as the user wrote them. `all` must
 * outlive the display. */
ts_display *ts_display_open(const ts_alignments *all, bool traces);

/* A pair with its CIGAR, and a query's scores in some of its columns. */
void ts_display_cigar(ts_display *display, const ts_alignment *pair);
void ts_display_scores(ts_display *display, int64_t query, ts_range columns, const double *scores);

/* Collective; rank 0 prints. */
void ts_display_print(ts_display *display, FILE *to);

/* Takes NULL. */
void ts_display_close(ts_display *display);
