/* The run record: what a command reports of itself. docs/results.md lists the keys. */
#pragma once

#include <jansson.h>

#include "core/clock.h"
#include "core/dtype.h"
#include "core/history.h"

#define TS_VERSION "0.1.0"

typedef struct {
    double error, bound; /* of the comparison nearest to its bound, or furthest past it */
    int64_t compared;
    int64_t unverified; /* comparisons that NaN or infinity left without a meaning */
} ts_check;

/* Adds one comparison. An error that is NaN counts as infinite. */
void ts_check_add(ts_check *check, double error, double bound);
void ts_check_merge(ts_check *check, const ts_check *other);

/* A check that could verify nothing of a result has not passed. */
bool ts_check_passed(const ts_check *check);

/* The part that a command fills in. */
typedef struct {
    ts_dtype dtype;
    const char *method;
    bool streamed;
    double *samples; /* seconds of each timed solve */
    int sample_count;
    double work;      /* of one solve, in what `unit` counts in billions per second */
    const char *unit; /* NULL where no rate applies */
    bool checked;
    ts_check check; /* each rank's own, until the run merges them */
    json_t *result;
    json_t *plan;           /* or NULL; what the plan depends on besides the ranks */
    json_t *counts;         /* of events in the last solve; see dist/trials.h */
    int64_t bytes_received; /* by this rank, in that solve */
    ts_history history;
    char *outcome;    /* a line for the summary, or NULL */
    bool is_doubtful; /* the outcome is a warning */
    bool missed;      /* a tolerance that the user gave; the outcome is then the error */
} ts_record;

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

/* JSON has no NaN or infinity; they become the strings "nan", "inf" and "-inf". */
json_t *ts_json_real(double value);

json_t *ts_json_shape(const ts_shape *shape);

/* Of its text; see ts_digest_term. */
uint64_t ts_json_digest(const json_t *json);

/* JSON takes only UTF-8; in any other text (a file name may be) bytes above 127 become \xNN. */
json_t *ts_json_text(const char *text);
