/* BLAST's twelve tabular columns, as its -outfmt 6 has them. A pair that aligns nothing has no
 * line. */
#include "io/sequences/alignment_lines.h"

/* From 1, with both ends in the part. */
static void put_ends(ts_range part, bool is_reverse, FILE *to) {
    ts_put_number("\t", is_reverse ? ts_range_end(part) : part.start + 1, to);
    ts_put_number("\t", is_reverse ? part.start + 1 : ts_range_end(part), to);
}

static void print_lines(const ts_alignments *all, void *context, FILE *to) {
    (void)context;
    ts_alignment_spool_rewind(all->spool);
    for (ts_alignment pair; ts_alignment_spool_next(all->spool, &pair);) {
        ts_cigar_core core = ts_alignment_core(all, &pair);
        ts_range query = ts_core_query_part(all, &pair, core);
        ts_range target = ts_core_target_part(all, &pair, core);
        if (query.count == 0 || target.count == 0)
            continue;
        ts_identity identity = ts_cigar_identity(core.text, core.bytes);
        fprintf(to, "%s\t%s\t%.3f", ts_sequence_name(all->queries, pair.query),
                ts_sequence_name(all->targets, pair.target),
                100 * (double)identity.matches / (double)identity.columns);
        ts_put_number("\t", identity.columns, to);
        ts_put_number("\t", identity.mismatches, to);
        ts_put_number("\t", identity.gaps, to);
        put_ends(query, false, to);
        put_ends(target, pair.is_reverse, to);
        if (ts_statistics_are_known(all->statistics))
            fprintf(to, "\t%.3g\t%.1f\n", ts_alignment_expect_value(all, &pair),
                    ts_bit_score(all->statistics, pair.score));
        else
            fputs_unlocked("\tnan\tnan\n", to);
    }
}

static ts_status append(const ts_output_file *file, int64_t offset, bool through_mpi) {
    return ts_alignment_lines_write(file, offset, through_mpi, print_lines, NULL);
}

const ts_format ts_m8_format = {.extensions = "m8", .append = append};
