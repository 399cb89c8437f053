#include "align/scoring.h"

ts_score_limits ts_scoring_limits(const ts_scoring *scoring) {
    int64_t least = 0, most = 0;
    for (int query = 0; query < scoring->letters; query++)
        for (int target = 0; target < scoring->letters; target++) {
            least = ts_min(least, ts_lifted_score(scoring, query, target));
            most = ts_max(most, ts_lifted_score(scoring, query, target));
        }
    /* Any cell can be reached with two gaps, and from there a third may open or a residue be
     * scored. That gives the floor. */
    int64_t gap_open = ts_lifted_open(scoring, false);
    return (ts_score_limits){.floor = 2 * gap_open + ts_min(gap_open, least),
                             .gain = most,
                             .drift = ts_starts_freely(scoring) ? scoring->extend : 0};
}
