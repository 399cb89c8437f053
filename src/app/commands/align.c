#include "app/command.h"

#define FIELD(name) offsetof(ts_align_options, name)

static const ts_option options[] = {
    {.name = "pairs",
     .kind = TS_OPTION_CHOICE,
     .offset = FIELD(pairs),
     .argument = "all|zip",
     .initial = "all",
     .help = "all aligns each query with each target, and zip aligns query k with target k. With "
             "one operand, all aligns each pair of its sequences once"},
    {.name = "local",
     .kind = TS_OPTION_FLAG,
     .offset = FIELD(local),
     .help = "Align the parts of the two sequences that score best (Smith-Waterman)"},
    {.name = "strands",
     .kind = TS_OPTION_CHOICE,
     .offset = FIELD(strands),
     .argument = "forward|both",
     .initial = "forward",
     .help = "both also aligns each query's reverse complement, and keeps the better of the two"},
    {.name = "top",
     .kind = TS_OPTION_COUNT,
     .offset = FIELD(top),
     .argument = "K",
     .least = 1,
     .most = TS_MOST_HITS,
     .help = "Keep only each query's K best targets, and align only those"},
    {.name = "match",
     .kind = TS_OPTION_REAL,
     .offset = FIELD(match),
     .argument = "SCORE",
     .reals = TS_REALS_FINITE,
     .help = "The score of two equal residues (default: 1)"},
    {.name = "mismatch",
     .kind = TS_OPTION_REAL,
     .offset = FIELD(mismatch),
     .argument = "SCORE",
     .reals = TS_REALS_FINITE,
     .help = "The score of two different residues (default: -1)"},
    {.name = "matrix",
     .kind = TS_OPTION_TEXT,
     .offset = FIELD(matrix),
     .argument = "blosum62|ednafull|FILE",
     .help = "A substitution matrix, in place of --match and --mismatch. Also built in are "
             "blosum45, 50, 80 and 90, blosum80-blast, and pam30, 70 and 250. FILE must have "
             "NCBI's layout, with a row for each residue of the query"},
    {.name = "unknown",
     .kind = TS_OPTION_TEXT,
     .offset = FIELD(unknown),
     .argument = "LETTER",
     .help = "Score residues that the matrix lacks as if they were LETTER"},
    {.name = "gap-open",
     .kind = TS_OPTION_REAL,
     .offset = FIELD(gap_open),
     .argument = "COST",
     .reals = TS_REALS_FINITE,
     .help = "The cost of a gap's first residue (default: 1, and with a matrix 10). BLAST's 11 is "
             "12 here"},
    {.name = "gap-extend",
     .kind = TS_OPTION_REAL,
     .offset = FIELD(gap_extend),
     .argument = "COST",
     .reals = TS_REALS_FINITE,
     .help = "The cost of each further residue of a gap (default: 1, and with a matrix 0.5)"},
    {.name = "free-end-gaps",
     .kind = TS_OPTION_FLAG,
     .offset = FIELD(free_end_gaps),
     .help = "Gaps before or after either sequence cost nothing"},
    {.name = "score-only",
     .kind = TS_OPTION_FLAG,
     .offset = FIELD(score_only),
     .help = "Compute the scores without the alignments, which is faster"},
    {0},
};

static ts_status run_align(const ts_request *request) {
    ts_align_options *given = request->options;
    given->common = request->common;
    ts_sequence_list queries = {.operand = request->operands[0]};
    ts_sequence_list targets = {.operand = request->operands[1]};
    return ts_align(request->context, &queries, targets.operand ? &targets : NULL, given,
                    request->result);
}

const ts_command ts_align_command = {
    .name = "align",
    .operands = "QUERIES [TARGETS]",
    .operand_count = 2,
    .optional_count = 1,
    .reads_sequences = true,
    .summary = "Find optimal alignments of DNA or protein sequences, or search for the best",
    .example = "tessera align gen:dna,length=60 gen:dna,length=50,seed=1 --check",
    .options = options,
    .options_size = sizeof(ts_align_options),
    .checkpoints = true,
    .run = run_align,
};
