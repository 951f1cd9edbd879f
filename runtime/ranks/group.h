// A group: the processes, or ranks, that train or run one model together.
//
// Every exchange starts with a round in which each rank says that it is sound, and what it is
// about to do. So a rank that has failed need only join the next such round, whatever the others
// meant it for, and then all have its error and none is left waiting.
//
// A task is anything that all ranks must begin and end together, such as a run or a save. Tasks
// nest. Once one has failed, every exchange fails at once until the outermost has ended.
// One thread at a time may use a group.
#ifndef WF_RUNTIME_RANKS_GROUP_H
#define WF_RUNTIME_RANKS_GROUP_H

#include <stdbool.h>

#include "backends/collectives.h"
#include "base/memory.h"

typedef struct weft_group wf_group;

// Takes over `ranks`, even if it fails.
wf_error *wf_group_create(const wf_collectives *collectives, wf_ranks *ranks, int rank, int size,
                          wf_group **group);
wf_group *wf_group_retain(wf_group *group);
// The last release tells ranks that are still at work that this one has left.
void wf_group_release(wf_group *group);

// From here on NULL stands for a process on its own, except in exchanges.
size_t wf_group_rank(const wf_group *group);
size_t wf_group_size(const wf_group *group);
// How many other ranks run on this one's cores (runtime/ranks/neighbours.h).
size_t wf_group_neighbours(const wf_group *group);
void wf_group_set_neighbours(wf_group *group, size_t count);

void wf_group_begin(wf_group *group);
bool wf_group_is_in_task(const wf_group *group);
// Takes this rank's outcome, and gives the task's: NULL on all ranks, or an error on all of them.
// That is the error of the first rank to have one, after its number.
wf_error *wf_group_end(wf_group *group, wf_error *error);
// The same in the midst of a task.
wf_error *wf_group_agree(wf_group *group, wf_error *error);

// Fails the task that the other ranks are about to begin. Without an error it does nothing.
static inline wf_error *wf_group_share_failure(wf_group *group, wf_error *error) {
    if (!error)
        return NULL;
    wf_group_begin(group);
    return wf_group_end(group, error);
}

// ---- Exchanges, which are made within a task. `purpose` names the step, such as "saving". Ranks
// whose purposes differ all fail.

// What came from each rank, every piece 8-byte aligned. A zeroed struct is empty.
typedef struct {
    wf_buffer words, places, sizes;
} wf_mail;

const void *wf_mail_from(const wf_mail *mail, size_t rank, size_t *bytes);
void wf_mail_free(wf_mail *mail);

// The bytes of a buffer that go to one rank. They start at a multiple of 8, and the buffer goes on
// to the next one after them.
typedef struct {
    size_t start, bytes;
} wf_parcel;

wf_error *wf_group_swap(wf_group *group, const char *purpose, const void *sent,
                        const wf_parcel *parcels, wf_mail *mail);
// Every rank gets every rank's bytes, which need no alignment. So one rank broadcasts if the others
// give none.
wf_error *wf_group_gather(wf_group *group, const char *purpose, const void *sent, size_t bytes,
                          wf_mail *mail);
// Leaves every rank with the same sums.
wf_error *wf_group_add(wf_group *group, const char *purpose, float *values, size_t count);

// The same for one count, in a single round. It takes NULL for a group.
wf_error *wf_group_count(wf_group *group, const char *purpose, uint64_t *count);

// What this rank has sent to others so far.
uint64_t wf_group_sent_bytes(const wf_group *group);

#endif
