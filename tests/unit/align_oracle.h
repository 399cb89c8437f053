/* What the suites of the alignment kernels share: problems, their answers by Gotoh's three matrices
 * as the textbooks have them, and buffers that show stray writes. */
#pragma once

#include "align/kernels.h"
#include "tests/unit/rig.h"

enum { LITTER = 0xa5 };

/* Kinds of matrix and gap cost take turns with `trial`. No value is past 20 * scale in size. */
ts_scoring draw_scoring(int trial, int32_t scale);

/* The same for local alignment, which has no traceback. */
ts_scoring localise(ts_scoring scoring);

/* Mostly next to a multiple of a power of two. */
int32_t draw_length(int32_t most);

/* Random, of low complexity, or a copy of `model` with changes and gaps. */
void draw_sequence(const ts_scoring *scoring, uint8_t *residues, int64_t length,
                   const uint8_t *model, int64_t model_length);

/* The best scores of alignments that end in two residues, in an I and in a D. */
typedef struct {
    int64_t ending[3];
} oracle_cell;

typedef struct {
    const ts_scoring *scoring;
    const uint8_t *query, *target;
    int64_t rows, columns;
    oracle_cell *cells; /* valid until the next is solved */
} oracle;

oracle oracle_solve(const ts_scoring *scoring, const uint8_t *query, int64_t rows,
                    const uint8_t *target, int64_t columns);
double oracle_score(const oracle *solved);

/* Whether a kernel's result is right. A local one is the peak of those rows and columns. */
bool oracle_has_result(const oracle *solved, ts_range rows, ts_range columns, ts_pair_result found);

/* The narrowest band in which a kernel must find the global alignment that the traceback takes. */
ts_range oracle_band(const oracle *solved);

/* What a row's or a column's edge holds for cell (i, j). */
void oracle_edge(const oracle *solved, int64_t i, int64_t j, bool is_row, int64_t values[2]);

bool oracle_has_cigar(const oracle *solved, const char *text, int64_t length);

/* Device memory full of litter, with more before and after it. */
void *guarded(int64_t bytes);

/* Its copy on the host. Asserts that the litter around it is whole. */
const void *unguarded(const void *memory, int64_t bytes);

bool is_litter(const void *memory, int64_t bytes);
