/* PAF, as minimap2 writes it. */
#include "io/sequences/alignment_lines.h"

static void put_sequence(const ts_sequence_set *set, int64_t index, ts_range part, FILE *to) {
    fputs_unlocked(ts_sequence_name(set, index), to);
    ts_put_number("\t", ts_sequence_length(&set->sequences, index), to);
    ts_put_number("\t", part.start, to);
    ts_put_number("\t", ts_range_end(part), to);
}

static void print_lines(const ts_alignments *all, void *context, FILE *to) {
    (void)context;
    ts_alignment_spool_rewind(all->spool);
    for (ts_alignment pair; ts_alignment_spool_next(all->spool, &pair);) {
        ts_cigar_core core = ts_alignment_core(all, &pair);
        ts_identity identity = ts_cigar_identity(core.text, core.bytes);
        put_sequence(all->queries, pair.query, ts_core_query_part(all, &pair, core), to);
        fputs_unlocked(pair.is_reverse ? "\t-\t" : "\t+\t", to);
        put_sequence(all->targets, pair.target, ts_core_target_part(all, &pair, core), to);
        ts_put_number("\t", identity.matches, to);
        ts_put_number("\t", identity.columns, to);
        ts_put_number("\t255\tNM:i:", identity.columns - identity.matches, to);
        ts_put_score_tags(all, pair.score, to);
        fputs_unlocked("\tcg:Z:", to);
        fwrite_unlocked(core.text, 1, core.bytes, to);
        putc_unlocked('\n', to);
    }
}

static ts_status append(const ts_output_file *file, int64_t offset, bool through_mpi) {
    return ts_alignment_lines_write(file, offset, through_mpi, print_lines, NULL);
}

const ts_format ts_paf_format = {.extensions = "paf", .append = append};
