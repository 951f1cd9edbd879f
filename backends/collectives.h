// What the runtime asks of a back end that joins processes, which is a module (runtime/module.h).
//
// Every rank makes the same calls in the same order, one thread at a time, and each blocks until
// this rank's part is done. A failure here means that the ranks can no longer reach each other.
#ifndef WF_BACKENDS_COLLECTIVES_H
#define WF_BACKENDS_COLLECTIVES_H

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

typedef struct wf_ranks wf_ranks;

// The words of a buffer that go to one rank, or come from it.
typedef struct {
    size_t start, count;
} wf_words;

typedef struct {
    // `communicator` points to the caller's MPI_Comm, of which it takes a copy. With NULL it joins
    // all the processes of the job, and starts and ends MPI unless the program has started it.
    wf_error *(*open)(const void *communicator, wf_ranks **ranks, int *rank, int *size);
    // Unless `is_sound`, it waits for no other rank.
    void (*close)(wf_ranks *ranks, bool is_sound);

    // Rank r gets this rank's `count` words from sent[r * count] on, and the other way round.
    wf_error *(*swap_equal)(wf_ranks *ranks, const uint64_t *sent, uint64_t *received,
                            size_t count);
    // The same for any numbers of words, on which both ends agree. What is sent may overlap.
    wf_error *(*swap)(wf_ranks *ranks, const uint64_t *sent, const wf_words *to, uint64_t *received,
                      const wf_words *from);
    // Leaves every rank with the same sums.
    wf_error *(*add)(wf_ranks *ranks, float *values, size_t count);
} wf_collectives;

#endif
