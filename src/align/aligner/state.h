/* What the parts of the aligner share. All of them use one workspace, in the compute queue's
 * order. */
#pragma once

#include "align/aligner/job.h"
#include "align/aligner/wavefront_plan.h"
#include "patterns/links.h"

/* A buffer in staging memory, and its copy on the device. */
typedef struct {
    char *host, *device;
    int64_t bytes;
} ts_staged_buffer;

/* The buffers of one launch. While the device works on one slot, the host empties and refills
 * another. Batches may be so short that the copies to and fro need a third. */
enum { TS_BATCH_SLOTS = 3 };

typedef struct {
    ts_staged_buffer in, out;
    ts_event *event;
} ts_slot;

typedef struct {
    ts_slot slot;
    ts_stage stage;
    ts_job *jobs; /* all that it passes on: those that were done before, too */
    int64_t count;
} ts_batch_slot;

typedef struct {
    ts_slot slot;
    ts_range queries, targets;
    double cells;         /* of its grid */
    bool may_have_others; /* pairs that are not for a grid, or whose scores overflow in it */
} ts_grid_slot;

/* The pairs that wait to be aligned together. While the last batches of one round are on the
 * device, the next round gathers in the other list. */
typedef struct {
    ts_job *lists[2]; /* each with room for a job for each strand of `capacity` pairs */
    ts_pair_index *pairs;
    ts_alignment *aligned; /* of a batch, on their way to the sink */
    int64_t count, capacity;
    double cells;
} ts_round;

/* How a joint pair is being aligned; zeros for any other pair. */
typedef struct {
    int ranks;         /* that its whole matrix could have */
    bool is_together;  /* all ranks take the same steps; otherwise this one tries a band alone */
    bool has_given_up; /* on that band */
    bool has_had_trials;
} ts_joint_role;

struct ts_aligner {
    ts_engine *engine;
    const ts_alignment_kernels *kernels;
    ts_alignment_problem problem;
    ts_scoring transposed; /* for a grid whose rows are targets */
    ts_scoring global;     /* for tracing the parts that a local alignment covers */
    ts_score_limits limits;
    int64_t longest;    /* of all sequences */
    bool may_join_hits; /* there may be one so large, and the memory allows it */
    ts_shares shares;

    char *work;
    int64_t work_bytes;
    int64_t work_budget;      /* the most that it may grow to */
    int64_t batch_work_bytes; /* the part of it that batches and grids use */
    ts_round round;
    ts_batch_slot batches[TS_BATCH_SLOTS]; /* from the oldest launch on; the first is free */
    ts_grid_slot grids[2];
    int64_t longest_in_grid; /* 0 without grids */
    char *staging;           /* staging for a long pair's sequences and text */
    int64_t staging_bytes;
    ts_links links; /* zeroed if no pair needs them */

    const ts_alignment_sink *sink; /* where pairs go now; never NULL */
    double cells_done, cells_computed;
    double most_cells; /* in a round or a box of a grid */
    ts_joint_role role;
};

static inline int ts_strand_count(const ts_alignment_problem *problem) {
    return problem->both_strands ? 2 : 1;
}

static inline ts_band_matrix ts_job_matrix(const ts_aligner *self, const ts_job *job,
                                           const ts_stage *stage) {
    return (ts_band_matrix){stage->scoring, self->limits.gain, job->query.length,
                            job->target.length};
}

/* ---- aligner.c */

extern const ts_alignment_sink ts_sink_nowhere;

void ts_aligner_pause_at(const ts_aligner *self, ts_aligner_pause pause);

/* Collective. Broadcasts host memory from a rank. */
void ts_aligner_broadcast(const ts_aligner *self, int rank, void *data, int64_t bytes);

/* Shows progress, and lets the sink pause. */
void ts_aligner_advance(ts_aligner *self, double cells);

/* The ranks that share the pair at hand. */
int ts_aligner_team(const ts_aligner *self);

/* Whether the run has halted, or a band is given up. It is collective in a team, whose ranks must
 * all take the same path.
 */
bool ts_aligner_stops(const ts_aligner *self);

/* Whether a loop of the host's over so many pairs, or as much work, should use all threads. */
bool ts_aligner_spreads(const ts_aligner *self, int64_t count);

/* ---- memory.c */

/* Sizes and takes the buffers. Returns this rank's status. */
ts_status ts_aligner_allocate(ts_aligner *aligner);

/* Grows the workspace, which loses what it held. After a failure the run has halted. */
bool ts_aligner_reserve(ts_aligner *self, int64_t bytes);

/* ---- slots.c */

/* Call these before and after a kernel in the compute queue. They copy the first `head` and the
 * last `tail` bytes of the slot's buffer. After ts_slot_download, the slot's event covers the
 * upload, the kernel and the download. */
void ts_slot_upload(const ts_aligner *self, const ts_slot *slot, int64_t head, int64_t tail);
void ts_slot_download(const ts_aligner *self, const ts_slot *slot, int64_t head, int64_t tail);

/* These copy between the device and pageable host memory through the staging buffer, after the work
 * in the compute queue. They return when the copy is done. */
void ts_aligner_upload(const ts_aligner *self, void *to, const void *from, int64_t bytes);
void ts_aligner_upload_span(const ts_aligner *self, void *to, ts_span span);
void ts_aligner_download(const ts_aligner *self, void *to, const void *from, int64_t bytes);

/* ---- rounds.c */

/* Aligns `count` pairs that follow each other in a query's targets, or with TS_PAIRING_ZIP in the
 * queries. The sink gets pairs in the order of these calls, at the latest in ts_rounds_finish. */
void ts_rounds_add(ts_aligner *self, ts_pair_index first, int64_t count);
void ts_rounds_finish(ts_aligner *self);

/* The most residues of one sequence that a local alignment with that score can have, if it has so
 * many of the other. */
int64_t ts_local_reach(const ts_aligner *self, int64_t others, double score);

/* ---- jobs.c */

/* Completes the jobs that are not done, each in the way that suits it. If the stage delivers, the
 * last of them may wait for ts_batches_finish. */
void ts_jobs_run(ts_aligner *self, ts_job *jobs, int64_t count, const ts_stage *stage);

/* The pair of a job that is done. `cigar` is NULL if no kernel has written one. */
ts_alignment ts_job_alignment(const ts_aligner *self, ts_job *job, const ts_stage *stage,
                              const char *cigar);

/* ---- batches.c */

/* The bytes that a pair takes of a batch's two buffers. */
int64_t ts_batch_in_bytes(int64_t rows, int64_t columns);
int64_t ts_batch_out_bytes(int64_t rows, int64_t columns, bool traces);

/* What a matrix of that size, with a band of so many diagonals, needs in a batch; no tasks unless
 * it is for one. If it is, so is every smaller one. */
ts_pair_needs ts_batches_admit(const ts_aligner *self, int64_t rows, int64_t columns,
                               int64_t diagonals, bool traces);

/* Computes the jobs that are batched, and passes the others by. */
void ts_batches_run(ts_aligner *self, ts_job *jobs, int64_t count, const ts_stage *stage);
void ts_batches_finish(ts_aligner *self);

/* Finishes those that still use any of these jobs. */
void ts_batches_release(ts_aligner *self, const ts_job *jobs, int64_t count);

/* ---- banded.c: a long pair in a band, on this rank alone */

/* Raises the job's `least` by trials. One of them may complete the job. */
void ts_banded_try(ts_aligner *self, ts_job *job, const ts_stage *stage);

/* Completes the job in the band that its `least` proves, unless that is too wide to pay or to fit
 * in memory. */
void ts_banded_align(ts_aligner *self, ts_job *job, const ts_stage *stage);

/* ---- wavefront.c: the whole matrix of a long pair */

ts_wavefront_task ts_wavefront_task_of(const ts_aligner *self, int64_t rows, int64_t columns,
                                       int team, bool traces);

/* Refuses a pair whose score f64 might round. */
ts_status ts_wavefront_require_exact(const ts_aligner *self, ts_pair_index pair);

/* Collective. Opens a channel from each rank to the next, if any pair may be aligned by all ranks.
 * *status works as in ts_device_alloc. */
void ts_wavefront_open_links(ts_aligner *self, ts_status *status);

/* Collective in a team. Completes the job on all its ranks. */
void ts_wavefront_align(ts_aligner *aligner, ts_job *job, const ts_stage *stage);

/* ---- joint.c */

/* Collective. Aligns one pair on all ranks, and gives each one's sink the result. */
void ts_joint_align(ts_aligner *self, ts_pair_index pair, const ts_alignment_sink *sink);

/* Collective. Aligns the shares' joint pairs. */
void ts_joint_align_all(ts_aligner *self);

/* ---- grids.c */

/* Scores all of this rank's pairs, in boxes. */
void ts_grids_score(ts_aligner *self);
