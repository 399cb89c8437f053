/* The formats that hold alignments. Each takes a ts_alignments as its output's content. */
#pragma once

#include "io/format.h"
#include "io/sequences/alignment_spool.h"
#include "io/sequences/cigar.h"
#include "io/sequences/pair_order.h"
#include "io/sequences/sequence_store.h"
#include "io/sequences/statistics.h"

typedef struct {
    const ts_sequence_set *queries, *targets;
    ts_pair_order order;
    bool is_protein, is_local;
    int strands; /* 1 or 2 */
    ts_statistics statistics;
    bool has_free_ends; /* then only the core of an alignment counts; see io/sequences/cigar.h */
    bool has_fractions; /* a score may not be whole */

    /* These two may be set after the output is created. */
    ts_alignment_spool
        *spool; /* this rank's pairs, which follow the previous rank's; NULL for scores alone */
    int64_t buffer_bytes; /* a format takes two such buffers */
} ts_alignments;

/* The core of a pair's alignment, with the residues of the whole sequences that lie on either side
 * of it. The query's are those of the strand that is aligned. */
ts_cigar_core ts_alignment_core(const ts_alignments *all, const ts_alignment *pair);

/* The query's residues in that core, on the strand that was given. */
ts_range ts_core_query_part(const ts_alignments *all, const ts_alignment *pair, ts_cigar_core core);
ts_range ts_core_target_part(const ts_alignments *all, const ts_alignment *pair,
                             ts_cigar_core core);

/* Of a search of the pair's query against all its targets, if the statistics are known. */
double ts_alignment_expect_value(const ts_alignments *all, const ts_alignment *pair);

/* The HDF5 format has the scores as its array; the others are text, and have no array. */
extern const ts_format ts_alignments_h5_format, ts_sam_format, ts_paf_format, ts_m8_format;

bool ts_alignments_are_text(const ts_format *format);

/* By extension: one of those, or a format for the array of scores alone. */
ts_status ts_alignments_format(const char *path, const ts_format **format);

/* No file of those formats is smaller. */
int64_t ts_alignments_least_bytes(const ts_format *format, const ts_pair_order *order, bool traces);
