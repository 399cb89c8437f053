#include "io/sequences/sequence_store.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "io/files/raw.h"
#include "io/files/scratch.h"
#include "runtime/comm.h"

enum { STARTS, NAME_STARTS, RESIDUES, NAMES, QUALITIES, ARRAYS };

struct ts_sequence_store {
    const char *output;
    int64_t count;
    ts_scratch files[ARRAYS];
    int64_t bytes[ARRAYS];
    void *maps[ARRAYS];
};

ts_sequence_store *ts_sequence_store_make(const char *input, const char *output) {
    ts_sequence_store *store = ts_calloc(1, sizeof *store);
    store->output = output;
    for (int array = 0; array < ARRAYS; array++)
        store->files[array] = (ts_scratch){input, .descriptor = -1};
    return store;
}

static void free_store(ts_sequence_store *store) {
    for (int array = 0; array < ARRAYS; array++) {
        if (store->maps[array])
            munmap(store->maps[array], ts_max(store->bytes[array], 1));
        if (store->files[array].descriptor >= 0)
            close(store->files[array].descriptor);
    }
    free(store);
}

int64_t ts_sequence_store_count(const ts_sequence_store *store) {
    return store->count;
}

static ts_status move(const ts_scratch *file, void *data, ts_range bytes, bool writing) {
    return ts_scratch_outcome(
        file->input, ts_raw_move(file->descriptor, data, bytes.count, bytes.start, writing));
}

static ts_status append(ts_sequence_store *store, int array, void *data, int64_t bytes) {
    ts_range place = {store->bytes[array], bytes};
    store->bytes[array] += bytes;
    return move(&store->files[array], data, place, true);
}

/* Appends a list of `count` + 1 places, and the array that they are in. */
static ts_status append_indexed(ts_sequence_store *store, int index, int64_t *starts, int64_t count,
                                int array, void *data) {
    int64_t bytes = starts[count], first = store->count > 0;
    for (int64_t k = first; k <= count; k++)
        starts[k] += store->bytes[array];
    ts_status status =
        append(store, index, starts + first, (count + 1 - first) * (int64_t)sizeof *starts);
    return status ? status : append(store, array, data, bytes);
}

ts_status ts_sequence_store_add(ts_sequence_store *store, ts_sequence_set *set,
                                int64_t expected_bytes) {
    ts_sequences *sequences = &set->sequences;
    ts_status status = TS_OK;
    for (int array = 0; !status && store->count == 0 && array < ARRAYS; array++)
        status = ts_scratch_create(&store->files[array], store->output, expected_bytes,
                                   "its decoded copy is too large");
    if (!status && set->qualities)
        status = append(store, QUALITIES, set->qualities, ts_sequence_set_residues(set));
    if (!status)
        status = append_indexed(store, STARTS, sequences->starts, sequences->count, RESIDUES,
                                sequences->residues);
    if (!status)
        status = append_indexed(store, NAME_STARTS, set->name_starts, sequences->count, NAMES,
                                set->names);
    store->count += sequences->count;
    sequences->count = 0;
    return status;
}

/* Rank 0. Other nodes see only what has been flushed from this node's page cache. */
static ts_status flush(const ts_scratch *file) {
    return ts_scratch_outcome(file->input,
                              ts_comm_nodes() > 1 && fsync(file->descriptor) != 0 ? errno : 0);
}

static ts_status map(ts_sequence_store *store, int array) {
    const ts_scratch *file = &store->files[array];
    void *mapped =
        mmap(NULL, ts_max(store->bytes[array], 1), PROT_READ, MAP_SHARED, file->descriptor, 0);
    store->maps[array] = mapped == MAP_FAILED ? NULL : mapped;
    return ts_scratch_outcome(file->input, store->maps[array] ? 0 : errno);
}

static ts_status share_files(ts_sequence_store *store, ts_status status, ts_sequence_set *set) {
    bool is_first = ts_comm_rank() == 0;
    if (!status && is_first)
        status = ts_sequence_store_add(store, set, 0);
    ts_comm_broadcast(&store->count, sizeof store->count);
    ts_comm_broadcast(store->bytes, sizeof store->bytes);
    ts_residue_set letters = set->letters;
    ts_comm_broadcast(&letters, sizeof letters);
    for (int array = 0; array < ARRAYS; array++) {
        ts_scratch *file = &store->files[array];
        status = ts_scratch_share(file, !status && is_first ? flush(file) : status);
        status = status ? status : ts_comm_agree(map(store, array));
    }
    ts_sequence_set_free(set);
    *set = (ts_sequence_set){{store->count, store->maps[STARTS], store->maps[RESIDUES], true},
                             letters,
                             store->maps[NAMES],
                             store->maps[NAME_STARTS],
                             store->bytes[QUALITIES] ? store->maps[QUALITIES] : NULL,
                             store};
    return status;
}

ts_status ts_sequence_store_share(ts_sequence_store *store, ts_status status,
                                  ts_sequence_set *set) {
    if (ts_comm_any(store->count > 0))
        return share_files(store, status, set);
    free_store(store);
    status = ts_comm_follow(status);
    if (!status)
        ts_sequence_set_share(set);
    return status;
}

static void recode(uint8_t *residues, int64_t count, int from, int to) {
#pragma omp simd
    for (int64_t at = 0; at < count; at++)
        residues[at] = residues[at] == from ? to : residues[at];
}

static ts_status recode_file(const ts_sequence_store *store, int from, int to) {
    enum { PIECE = 1 << 20 };
    if (ts_comm_rank() != 0)
        return ts_comm_follow(TS_OK);
    const ts_scratch *file = &store->files[RESIDUES];
    ts_range all = {0, store->bytes[RESIDUES]};
    uint8_t *buffer = ts_calloc(PIECE, 1);
    ts_status status = TS_OK;
    for (int64_t index = 0; !status && index * PIECE < all.count; index++) {
        ts_range piece = ts_range_piece(all, PIECE, index);
        status = move(file, buffer, piece, false);
        recode(buffer, piece.count, from, to);
        status = status ? status : move(file, buffer, piece, true);
    }
    free(buffer);
    return ts_comm_follow(status ? status : flush(file));
}

ts_status ts_sequence_set_recode(ts_sequence_set *set, int from, int to) {
    if (!(set->letters >> from & 1))
        return TS_OK;
    set->letters = (set->letters & ~(1U << from)) | 1U << to;
    if (set->store)
        return recode_file(set->store, from, to);
    recode(set->sequences.residues, ts_sequence_set_residues(set), from, to);
    return TS_OK;
}

void ts_sequences_let_go(const ts_sequences *set) {
    if (!set->is_mapped)
        return;
    madvise(set->residues, set->starts[set->count], MADV_DONTNEED);
    madvise(set->starts, (set->count + 1) * sizeof *set->starts, MADV_DONTNEED);
}

void ts_sequence_set_let_go(const ts_sequence_set *set) {
    for (int array = 0; set->store && array < ARRAYS; array++)
        madvise(set->store->maps[array], set->store->bytes[array], MADV_DONTNEED);
}

void ts_sequence_set_close(ts_sequence_set *set) {
    if (set->store)
        free_store(set->store);
    else
        ts_sequence_set_free(set);
}
