/* Times WFA2's exact global alignment, with its default costs: 4 for a mismatch, and 6 + 2k for a
 * gap of k. MODE is "score", or for the alignment too its use of memory: "high" or "ultralow". */
#include <stdbool.h>
#include <stdint.h>

#include "tests/bench/peer_pair.h"
#include "wavefront/wavefront_align.h"

static int align(const peer_pair *pair) {
    wavefront_aligner_attr_t settings = wavefront_aligner_attr_default;
    settings.heuristic.strategy = wf_heuristic_none;
    settings.alignment_scope = strcmp(pair->mode, "score") == 0 ? compute_score : compute_alignment;
    settings.memory_mode =
        strcmp(pair->mode, "high") == 0 ? wavefront_memory_high : wavefront_memory_ultralow;
    wavefront_aligner_t *aligner = wavefront_aligner_new(&settings);
    wavefront_align(aligner, pair->query, pair->rows, pair->target, pair->columns);
    int score = settings.alignment_scope == compute_score
                    ? aligner->cigar->score
                    : cigar_score_gap_affine(aligner->cigar, &settings.affine_penalties);
    wavefront_aligner_delete(aligner);
    return -score;
}

int main(int argc, char **argv) {
    return peer_time_pair(argc, argv, align);
}
