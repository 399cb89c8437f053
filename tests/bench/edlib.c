/* Times edlib's global edit distance. MODE is "score", or "cigar" for the alignment too. */
#include <edlib.h>

#include "tests/bench/peer_pair.h"

static int align(const peer_pair *pair) {
    EdlibAlignTask task = strcmp(pair->mode, "score") == 0 ? EDLIB_TASK_DISTANCE : EDLIB_TASK_PATH;
    EdlibAlignResult result = edlibAlign(pair->query, pair->rows, pair->target, pair->columns,
                                         edlibNewAlignConfig(-1, EDLIB_MODE_NW, task, NULL, 0));
    edlibFreeAlignResult(result);
    return result.editDistance;
}

int main(int argc, char **argv) {
    return peer_time_pair(argc, argv, align);
}
