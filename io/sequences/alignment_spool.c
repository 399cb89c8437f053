#include "io/sequences/alignment_spool.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/digest.h"
#include "io/files/file.h"
#include "io/files/path.h"
#include "io/files/raw.h"
#include "io/files/temporary.h"
#include "runtime/comm.h"
#include "runtime/halt.h"

enum { UNNAMED_RUN = -1 };

/* What the file has before each CIGAR. */
typedef struct {
    int64_t query, column;
    double score;
    uint64_t cigar_bytes : 63, is_reverse : 1;
    int32_t query_start, query_count, target_start, target_count;
} entry;

struct ts_alignment_spool {
    ts_spool_settings settings;
    char temporary[PATH_MAX];
    int descriptor;
    int64_t run; /* in the name of the file, once it is kept */
    ts_spool_extent *extents;
    int64_t count;
    char *buffer;

    /* Adding, to the last extent. The buffer has its last bytes. */
    int64_t file_bytes, buffered, next_number;

    /* Reading. */
    int64_t extent, pairs_left;
    int source;
    ts_range unread, in_buffer;
    char *cigar;
    int64_t cigar_room;
};

ts_status ts_alignment_spool_open(const ts_spool_settings *settings, ts_alignment_spool **opened) {
    ts_alignment_spool *spool = ts_calloc(1, sizeof *spool);
    *spool = (ts_alignment_spool){*settings, .run = UNNAMED_RUN, .next_number = -1, .source = -1};
    spool->settings.buffer_bytes =
        ts_round_up(settings->buffer_bytes, sizeof(uint64_t)); /* for the digests */
    char *target = realpath(settings->output, NULL);
    spool->descriptor = ts_temporary_create(spool->temporary, target ? target : settings->output);
    ts_status status = spool->descriptor >= 0 ? TS_OK
                                              : ts_fail(TS_BAD_INPUT, "cannot write %s: %s",
                                                        settings->output, strerror(errno));
    free(target);
    if (status) {
        free(spool);
        return status;
    }
    if (!settings->kept) /* then not even a killed job leaves it */
        unlink(spool->temporary);
    spool->buffer = ts_calloc(spool->settings.buffer_bytes, 1);
    *opened = spool;
    return TS_OK;
}

static void require_sound(const ts_alignment_spool *spool, int error) {
    if (error)
        ts_halt_on_failure(
            ts_fail(TS_FAILED, "cannot write %s: %s", spool->settings.output, strerror(error)));
}

static void flush(ts_alignment_spool *spool) {
    if (spool->buffered == 0)
        return;
    ts_spool_extent *last = &spool->extents[spool->count - 1];
    if (spool->settings.kept)
        last->digest += ts_digest_bytes(spool->buffer, spool->buffered, last->bytes);
    require_sound(spool, ts_raw_move(spool->descriptor, spool->buffer, spool->buffered,
                                     spool->file_bytes, true));
    last->bytes += spool->buffered;
    spool->file_bytes += spool->buffered;
    spool->buffered = 0;
}

static void put(ts_alignment_spool *spool, const void *from, int64_t bytes) {
    for (int64_t done = 0, some; done < bytes; done += some) {
        if (spool->buffered == spool->settings.buffer_bytes)
            flush(spool);
        some = ts_min(bytes - done, spool->settings.buffer_bytes - spool->buffered);
        memcpy(spool->buffer + spool->buffered, (const char *)from + done, some);
        spool->buffered += some;
    }
}

static void append_extent(ts_alignment_spool *spool, ts_spool_extent extent) {
    spool->extents = ts_realloc(spool->extents, spool->count + 1, sizeof extent);
    spool->extents[spool->count++] = extent;
}

void ts_alignment_spool_add(ts_alignment_spool *spool, const ts_alignment *pair) {
    int64_t number = ts_order_number(&spool->settings.order, pair->query, pair->column);
    if (number != spool->next_number) {
        flush(spool);
        append_extent(spool, (ts_spool_extent){spool->run, ts_comm_rank(), pair->query,
                                               pair->column, .offset = spool->file_bytes});
    }
    spool->next_number = number + 1;
    spool->extents[spool->count - 1].pairs++;
    entry head = {pair->query,
                  pair->column,
                  pair->score,
                  pair->cigar_bytes,
                  pair->is_reverse,
                  (int32_t)pair->query_part.start,
                  (int32_t)pair->query_part.count,
                  (int32_t)pair->target_part.start,
                  (int32_t)pair->target_part.count};
    put(spool, &head, sizeof head);
    put(spool, pair->cigar, pair->cigar_bytes);
}

int64_t ts_alignment_spool_cigar_bytes(const ts_alignment_spool *spool) {
    int64_t bytes = spool->buffered;
    for (const ts_spool_extent *extent = spool->extents; extent < spool->extents + spool->count;
         extent++)
        bytes += extent->bytes - extent->pairs * (int64_t)sizeof(entry);
    return bytes;
}

static int compare_extents(const void *left, const void *right) {
    const ts_spool_extent *a = left, *b = right;
    int64_t order = a->query != b->query ? a->query - b->query : a->target - b->target;
    return (order > 0) - (order < 0);
}

void ts_alignment_spool_rewind(ts_alignment_spool *spool) {
    flush(spool);
    if (spool->count > 0)
        qsort(spool->extents, spool->count, sizeof *spool->extents, compare_extents);
    spool->next_number = -1;
    spool->extent = spool->pairs_left = 0;
}

/* The caller frees it. */
static char *kept_path(const ts_alignment_spool *spool, int64_t run, int64_t rank) {
    return ts_sprintf("%s-%" PRId64 "-%" PRId64, spool->settings.kept, run, rank);
}

/* Returns 0 or an error number. */
static int start_reading(ts_alignment_spool *spool, const ts_spool_extent *extent) {
    if (spool->source >= 0)
        close(spool->source);
    char *path = extent->run == spool->run ? NULL : kept_path(spool, extent->run, extent->rank);
    spool->source =
        path ? open(path, O_RDONLY | O_CLOEXEC) : fcntl(spool->descriptor, F_DUPFD_CLOEXEC, 0);
    int error = spool->source < 0 ? errno : 0;
    free(path);
    spool->unread = (ts_range){extent->offset, extent->bytes};
    spool->in_buffer = (ts_range){0, 0};
    return error;
}

/* Returns 0 or an error number. */
static int refill(ts_alignment_spool *spool) {
    ts_range next = ts_range_piece(spool->unread, spool->settings.buffer_bytes, 0);
    spool->unread = ts_range_after(spool->unread, next);
    spool->in_buffer = (ts_range){0, next.count};
    return next.count ? ts_raw_move(spool->source, spool->buffer, next.count, next.start, false)
                      : ENODATA;
}

/* Returns 0 or an error number. */
static int take(ts_alignment_spool *spool, void *to, int64_t bytes) {
    for (int64_t done = 0, some; done < bytes; done += some) {
        int error = spool->in_buffer.count == 0 ? refill(spool) : 0;
        if (error)
            return error;
        some = ts_min(bytes - done, spool->in_buffer.count);
        memcpy((char *)to + done, spool->buffer + spool->in_buffer.start, some);
        spool->in_buffer = (ts_range){spool->in_buffer.start + some, spool->in_buffer.count - some};
    }
    return 0;
}

bool ts_alignment_spool_next(ts_alignment_spool *spool, ts_alignment *pair) {
    if (spool->pairs_left == 0 && spool->extent == spool->count)
        return false;
    int error = 0;
    if (spool->pairs_left == 0) {
        spool->pairs_left = spool->extents[spool->extent].pairs;
        error = start_reading(spool, &spool->extents[spool->extent++]);
    }
    spool->pairs_left--;
    entry head = {0};
    error = error ? error : take(spool, &head, sizeof head);
    int64_t bytes = (int64_t)head.cigar_bytes;
    if (!error && bytes >= spool->cigar_room) {
        spool->cigar_room = bytes + 1;
        spool->cigar = ts_realloc(spool->cigar, spool->cigar_room, 1);
    }
    require_sound(spool, error ? error : take(spool, spool->cigar, bytes));
    *pair = (ts_alignment){head.query,
                           ts_order_target(&spool->settings.order, head.query, head.column),
                           head.score,
                           spool->cigar,
                           bytes,
                           head.column,
                           {head.query_start, head.query_count},
                           {head.target_start, head.target_count},
                           head.is_reverse};
    return !ts_halted();
}

const ts_spool_extent *ts_alignment_spool_keep(ts_alignment_spool *spool, int64_t run,
                                               int64_t *count) {
    flush(spool);
    spool->next_number = -1; /* a digest cannot go on from the middle of a word */
    require_sound(spool, fsync(spool->descriptor) == 0 ? 0 : errno);
    if (spool->run == UNNAMED_RUN && spool->file_bytes > 0) {
        char *path = kept_path(spool, run, ts_comm_rank());
        require_sound(spool, rename(spool->temporary, path) == 0 ? 0 : errno);
        ts_path_sync_folder(path);
        free(path);
        spool->run = run;
        for (ts_spool_extent *extent = spool->extents; extent < spool->extents + spool->count;
             extent++)
            extent->run = extent->run == UNNAMED_RUN ? run : extent->run;
    }
    *count = spool->count;
    return spool->extents;
}

ts_status ts_alignment_spool_adopt(ts_alignment_spool *spool, const ts_spool_extent *extent) {
    int error = start_reading(spool, extent);
    uint64_t digest = 0;
    for (int64_t done = 0; !error && done < extent->bytes && !(error = refill(spool));
         done += spool->in_buffer.count)
        digest += ts_digest_bytes(spool->buffer, spool->in_buffer.count, done);
    char *path = kept_path(spool, extent->run, extent->rank);
    ts_status status = ts_file_judge_kept(path, error, digest == extent->digest);
    if (!status)
        append_extent(spool, *extent);
    free(path);
    return status;
}

void ts_alignment_spool_close(ts_alignment_spool *spool) {
    if (!spool)
        return;
    close(spool->descriptor);
    if (spool->source >= 0)
        close(spool->source);
    unlink(spool->temporary);
    ts_unfinished_forget(spool->temporary);
    free(spool->extents);
    free(spool->buffer);
    free(spool->cigar);
    free(spool);
}
