/* What a caller asks of align, once it is validated and the sequences are read. */
#pragma once

#include "align/display.h"
#include "align/hits.h"
#include "align/scheme.h"

typedef struct {
    const ts_sequence_list *queries, *targets;
    ts_align_options options;
} ts_align_arguments;

typedef struct {
    ts_scheme scheme;
    ts_scoring scoring;
    ts_pair_order scored; /* all the pairs */
    ts_alignments all;    /* those that the result has: the same, or the hits */
    ts_hits hits;         /* with no table unless --top is given */
    bool traces;
    ts_display *display; /* NULL if the result is kept */
} ts_align_request;

/* Collective; returns the agreed status. Fills a zeroed request, which must stay where it is, and
 * the run's sources and format. Free it whatever the status. */
ts_status ts_align_request_take(ts_align_request *request, ts_run *run,
                                const ts_align_arguments *arguments);

void ts_align_request_free(ts_align_request *request, ts_run *run);

bool ts_format_holds_cigars(const ts_format *format);
