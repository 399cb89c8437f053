/* The ranks of the current context, which are its "world", and small collective operations on
 * host memory. Only the thread that called the library may communicate.
 *
 * A collective call does not advance channels (runtime/channel.h), so finish their messages first.
 * A failure of MPI itself ends the job. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "core/text.h"

/* Collective. Gives the current context a duplicate of a communicator, by its Fortran handle.
 * Without one it has a single rank, and nothing here calls MPI. */
ts_status ts_comm_join(int communicator);
void ts_comm_leave(void);

/* The Fortran handle of that duplicate, for the files that call MPI themselves. */
int ts_comm_handle(void);

/* Ends all ranks if this thread may; otherwise it returns. */
void ts_comm_abort(ts_status status);

/* Meanwhile this thread's world is its own rank, so that it can call collective functions without
 * the others. */
void ts_comm_go_alone(bool is_alone);

int ts_comm_rank(void);
/* For messages. A process that works alone, or has no context yet, gives its rank in the job. */
int ts_comm_rank_to_blame(void);
int ts_comm_size(void);
int ts_comm_nodes(void);

/* The MPI library's name and version. */
ts_text ts_comm_library(void);

/* Whether the MPI library says, at run time, that it takes pointers to GPU memory. */
bool ts_comm_takes_device_buffers(void);

/* Collective. If any rank passes a failure, all return that of the lowest such rank, with its
 * message as their own. The message names that rank unless every rank failed. */
ts_status ts_comm_agree(ts_status status);

/* Collective, after a step that rank 0 took alone: all return its status, with its message. */
ts_status ts_comm_follow(ts_status status);

typedef enum { TS_CHANNEL_SEND, TS_CHANNEL_RECEIVE } ts_direction;

typedef struct ts_group ts_group;

const ts_group *ts_comm_world(void);

/* The ranks that share this one's memory, processors and GPUs. */
const ts_group *ts_comm_node(void);

/* Collective. Ranks that pass the same colour make a group, in their order in the world. */
ts_group *ts_group_split(int colour);
void ts_group_free(ts_group *group);

int ts_group_rank(const ts_group *group);
int ts_group_size(const ts_group *group);

/* The rest are collective over the group, or over the world where they take none. */

/* Returns every member's `bytes` in rank order, in memory that the caller frees. */
void *ts_group_gather(const ts_group *group, const void *mine, int bytes);

/* The order of a sum is MPI's and depends on the ranks: these serve checks and timings, never a
 * result. TS_COMBINE_NORM gives the root of the sum of squares, without overflow. */
typedef enum { TS_COMBINE_SUM, TS_COMBINE_MAX, TS_COMBINE_NORM } ts_combine;
void ts_group_combine(const ts_group *group, ts_combine how, double *values, int64_t count);

/* Likewise for items of `size` bytes, by a function that takes them in any order. */
void ts_group_merge(const ts_group *group, void *items, int64_t count, int size,
                    void (*merge)(void *into, const void *other));

/* Adds up the ranks' integers, which is exact and so may serve a result. */
void ts_comm_add(int64_t *integers, int64_t count);

/* Completes an array of items of `size` bytes, of which each rank has set its range. There are
 * fewer than 2^31. */
void ts_comm_share(void *items, int size, ts_range own);

/* All ranks' items of `size` bytes in rank order, which the caller frees. *count is this rank's
 * number, and becomes the total. */
void *ts_comm_collect(const void *own, int size, int64_t *count);

/* `items` has one of `size` bytes for each rank. Returns the one that each rank has for this one,
 * in memory that the caller frees. */
void *ts_comm_transpose(const void *items, int size);

int64_t ts_comm_least(int64_t value);
int64_t ts_comm_total(int64_t value);
uint64_t ts_comm_total_digest(uint64_t part); /* modulo 2^64 */
bool ts_comm_any(bool condition);
void ts_comm_barrier(void);

/* From rank 0, or from `root`. */
void ts_comm_broadcast(void *data, int bytes);
void ts_comm_broadcast_from(int root, void *data, int bytes);

/* Between these two the ranks work on some state one after another, in their order. It starts as
 * zeros, and all get the last rank's. So a sum can take its terms in one order on any ranks. */
void ts_comm_await_turn(void *state, int bytes);
void ts_comm_end_turn(void *state, int bytes);

/* Not collective. Sends to one rank while it receives from another. Either size may be 0. */
void ts_comm_exchange(const void *out, int out_bytes, int to, void *in, int in_bytes, int from);
