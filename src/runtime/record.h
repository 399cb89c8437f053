/* The run record: what a command reports of itself. docs/reference/results.md lists the keys. */
#pragma once

#include "core/check.h"
#include "core/dtype.h"
#include "core/history.h"
#include "core/json.h"
#include "runtime/clock.h"

typedef struct {
    char *operand, *path, *dataset; /* the last two may be NULL */
    ts_shape shape;
    ts_dtype dtype;
    int64_t residues; /* of sequences; else -1 */
} ts_input_record;

/* The part that an operation fills in. */
typedef struct {
    const char *command; /* the operation's name */
    ts_input_record *inputs;
    int input_count;
    ts_shape shape; /* of the result */
    ts_dtype dtype;
    bool streamed, checked;
    const char *method, *transport;
    double *samples; /* seconds of each timed trial */
    int sample_count;
    double work;      /* of one trial, in what `unit` counts in billions per second */
    const char *unit; /* NULL where no rate applies */
    ts_check check;   /* each rank's own, until the run merges them */
    json_t *result;
    json_t *plan;           /* or NULL; what the plan depends on besides the ranks */
    json_t *counts;         /* of events in the last trial; see patterns/trials.h */
    int64_t bytes_received; /* by this rank, in that trial */
    ts_history history;
    char *outcome;            /* lines for the summary, or NULL */
    const char *unverifiable; /* where the check skips comparisons; NULL for the usual cause */
    bool is_doubtful;         /* the outcome is a warning */
    bool missed;              /* a tolerance, given or default; the outcome is then the error */

    /* This rank's measurements, as of the last ts_run_measure. */
    double seconds[TS_PHASE_COUNT];
    int64_t peak_bytes, peak_host_bytes;
} ts_record;

/* Also takes a zeroed record, and leaves one. */
void ts_record_free(ts_record *record);

/* What one rank measured. Plain data, so that it can be gathered as bytes. */
typedef struct {
    char host[72], cpu[96], gpu[96], gpu_uuid[48];
    int threads;
    double cpus, cores; /* its share of the host's logical processors and physical cores */
    double total, seconds[TS_PHASE_COUNT];
    int64_t bytes_received, peak_bytes, peak_host_bytes, resident_bytes;
} ts_rank_record;

/* In `unit`, from the median sample. */
double ts_record_rate(const ts_record *record);

/* Adds the command's part and the ranks' measurements to a JSON object. */
void ts_record_to_json(const ts_record *record, const ts_rank_record *ranks, int rank_count,
                       json_t *json);
