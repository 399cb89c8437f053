/* SAM. Of a query's lines, that with the best score is primary and the others are secondary. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "io/sequences/alignment_lines.h"
#include "io/sequences/sam_header.h"
#include "runtime/comm.h"
#include "runtime/halt.h"

enum { UNMAPPED = 4, REVERSE = 16, SECONDARY = 256 };

/* BAM keeps a run's length in 28 bits. */
enum { LONGEST_RUN = (1 << 28) - 1 };

typedef struct {
    ts_alignment_spool *bests;  /* for each query of this rank, its best pair here */
    ts_alignment *shared;       /* the first and the last of each rank's, in order */
    bool has_bases;             /* SEQ cannot hold amino acids */
    char bases[2][TS_RESIDUES]; /* each code's letter, and its complement's */
} sam_writer;

/* Sequences with free end gaps need not overlap at all, and a local alignment may be empty. */
static bool is_mapped(const ts_alignments *all, const ts_alignment *pair) {
    return ts_sequence_length(&all->targets->sequences, pair->target) > 0 &&
           ts_cigar_core_of(pair->cigar, pair->cigar_bytes, all->has_free_ends).bytes > 0;
}

static bool outranks(const ts_alignment *a, const ts_alignment *b) {
    return a->score != b->score ? a->score > b->score : a->column < b->column;
}

/* Collective. A query's pairs may be split among ranks, but only if it is a rank's first or last
 * query. */
static void find_bests(sam_writer *self, const ts_alignments *all) {
    ts_alignment pair, ends[2] = {{.query = -1}, {.query = -1}}, *best = &ends[1];
    ts_alignment_spool_rewind(all->spool);
    while (ts_alignment_spool_next(all->spool, &pair)) {
        pair.score = is_mapped(all, &pair) ? pair.score : -INFINITY;
        pair.cigar_bytes = 0;
        if (pair.query != best->query && best->query >= 0)
            ts_alignment_spool_add(self->bests, best);
        if (pair.query != best->query || outranks(&pair, best))
            *best = pair;
        if (ends[0].query < 0 || ends[0].query == best->query)
            ends[0] = *best;
    }
    if (best->query >= 0)
        ts_alignment_spool_add(self->bests, best);
    self->shared = ts_group_gather(ts_comm_world(), ends, sizeof ends);
}

static ts_alignment next_best(const sam_writer *self) {
    const ts_alignment *own = self->shared + 2 * ts_comm_rank();
    ts_alignment best = {0};
    ts_alignment_spool_next(self->bests, &best);
    if (best.query == own[0].query || best.query == own[1].query)
        for (int end = 0; end < 2 * ts_comm_size(); end++)
            if (self->shared[end].query == best.query && outranks(&self->shared[end], &best))
                best = self->shared[end];
    return best;
}

static void put_run(int64_t length, char operation, FILE *to) {
    for (int64_t rest = length; rest > 0; rest -= LONGEST_RUN) {
        ts_put_number("", ts_min(rest, LONGEST_RUN), to);
        putc_unlocked(operation, to);
    }
}

/* What the query has beyond the core is soft-clipped. */
static void put_cigar(ts_cigar_core core, ts_identity identity, FILE *to) {
    put_run(core.query_before, 'S', to);
    ts_cigar_reader run = {.next = core.text, .end = core.text + core.bytes};
    if (identity.columns <= LONGEST_RUN)
        fwrite_unlocked(core.text, 1, core.bytes, to);
    else
        while (ts_cigar_next(&run))
            put_run(run.length, run.operation, to);
    put_run(core.query_after, 'S', to);
}

/* Writes bytes from the first or from the last on, as they are or as `letters` has them. */
static void put_letters(const uint8_t *bytes, int64_t count, bool is_reverse, const char *letters,
                        FILE *to) {
    for (int64_t done = 0; done < count;) {
        char piece[4096];
        int64_t some = ts_min(count - done, sizeof piece);
        for (int64_t at = 0; at < some; at++, done++) {
            uint8_t byte = bytes[is_reverse ? count - 1 - done : done];
            piece[at] = (char)(letters ? letters[byte] : byte);
        }
        fwrite_unlocked(piece, 1, some, to);
    }
    if (count == 0)
        putc_unlocked('*', to);
}

/* SEQ and QUAL. */
static void put_query(const sam_writer *self, const ts_sequence_set *set, int64_t query,
                      bool is_reverse, FILE *to) {
    int64_t length = self->has_bases ? ts_sequence_length(&set->sequences, query) : 0;
    put_letters(ts_sequence_residues(&set->sequences, query), length, is_reverse,
                self->bases[is_reverse], to);
    putc_unlocked('\t', to);
    if (set->qualities)
        put_letters((const uint8_t *)set->qualities + set->sequences.starts[query], length,
                    is_reverse, NULL, to);
    else
        putc_unlocked('*', to);
}

static void print_lines(const ts_alignments *all, void *context, FILE *to) {
    const sam_writer *self = context;
    ts_alignment pair, best = {.query = -1};
    ts_alignment_spool_rewind(all->spool);
    ts_alignment_spool_rewind(self->bests);
    while (ts_alignment_spool_next(all->spool, &pair)) {
        if (pair.query != best.query)
            best = next_best(self);
        bool mapped = is_mapped(all, &pair);
        bool is_reverse = mapped && pair.is_reverse;
        ts_cigar_core core = ts_alignment_core(all, &pair);
        ts_identity identity = ts_cigar_identity(core.text, core.bytes);
        ts_sam_put_name(ts_sequence_name(all->queries, pair.query), false, to);
        ts_put_number("\t",
                      (mapped ? 0 : UNMAPPED) | (is_reverse ? REVERSE : 0) |
                          (pair.column == best.column ? 0 : SECONDARY),
                      to);
        putc_unlocked('\t', to);
        if (mapped) {
            ts_sam_put_name(ts_sequence_name(all->targets, pair.target), true, to);
            ts_put_number("\t", core.target_before + 1, to);
            fputs_unlocked("\t255\t", to);
            put_cigar(core, identity, to);
        } else {
            fputs_unlocked("*\t0\t0\t*", to);
        }
        fputs_unlocked("\t*\t0\t0\t", to);
        put_query(self, all->queries, pair.query, is_reverse, to);
        if (mapped)
            ts_put_number("\tNM:i:", identity.columns - identity.matches, to);
        ts_put_score_tags(all, pair.score, to);
        putc_unlocked('\n', to);
    }
}

static ts_status append(const ts_output_file *file, int64_t offset, bool through_mpi) {
    const ts_alignments *all = file->content;
    ts_residue_set letters = all->queries->letters | all->targets->letters;
    sam_writer self = {.has_bases = !all->is_protein && !ts_residues_are_protein(letters)};
    char *forward = memcpy(self.bases[0], TS_RESIDUE_LETTERS, TS_RESIDUES);
    forward[ts_residue_code('U')] = 'T';
    forward[ts_residue_code('X')] = forward[ts_residue_code('*')] = 'N';
    for (int code = 0; code < TS_RESIDUES; code++)
        self.bases[1][code] = forward[ts_residue_complements()[code]];
    ts_spool_settings one_a_query = {
        file->name, {.pairing = TS_PAIRING_ZIP}, all->buffer_bytes, NULL};
    if (ts_abort_unless_alone(ts_alignment_spool_open(&one_a_query, &self.bests)))
        return TS_FAILED;
    find_bests(&self, all);
    ts_status status = ts_alignment_lines_write(file, offset, through_mpi, print_lines, &self);
    free(self.shared);
    ts_alignment_spool_close(self.bests);
    return status;
}

const ts_format ts_sam_format = {.extensions = "sam", .lay_out = ts_sam_lay_out, .append = append};
