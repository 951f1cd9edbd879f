#include "backends/mpi/exchange.h"

#include <sched.h>
#include <time.h>

#include "backends/mpi/ranks.h"
#include "base/memory.h"

// MPI counts in ints, so more than this goes in several messages.
enum { MOST_ITEMS = 1 << 27 };

static const char action[] = "reach the other ranks";

// MPI's own wait spins, which starves whoever shares the core: the rank that is waited for, or a
// thread that reads ahead. Bytes move only while it is polled, so only a wait for a few may doze.
static wf_error *wait_for(const wf_ranks *ranks, int count, bool may_doze) {
    static const double wakeful_seconds = 0.02;
    static const struct timespec doze = {.tv_nsec = 200000};
    for (double start = MPI_Wtime();;) {
        int is_done = 0;
        WF_TRY(wf_mpi_check(MPI_Testall(count, ranks->requests, &is_done, MPI_STATUSES_IGNORE),
                            action));
        if (is_done)
            return NULL;
        if (may_doze && MPI_Wtime() - start > wakeful_seconds)
            (void)nanosleep(&doze, NULL);
        else
            (void)sched_yield();
    }
}

wf_error *wf_mpi_swap_equal(wf_ranks *ranks, const uint64_t *sent, uint64_t *received,
                            size_t count) {
    int has_ended = 0; // Every exchange starts here, and MPI would abort.
    (void)MPI_Finalized(&has_ended);
    if (has_ended)
        return wf_fail(WF_UNAVAILABLE, "cannot %s: MPI has been ended", action);
    if (count > MOST_ITEMS)
        return wf_fail(WF_INVALID_ARGUMENT, "cannot send %zu words to every rank at once", count);
    WF_TRY(wf_mpi_check(MPI_Ialltoall(sent, (int)count, MPI_UINT64_T, received, (int)count,
                                      MPI_UINT64_T, ranks->communicator, ranks->requests),
                        action));
    return wait_for(ranks, 1, true);
}

static int next_count(size_t count, size_t done) {
    return count > done ? (int)WF_MIN(count - done, (size_t)MOST_ITEMS) : 0;
}

// Each rank starts with itself and goes round, so that not all send to one at the same time.
static wf_error *post_messages(const wf_ranks *ranks, const uint64_t *sent, const wf_words *to,
                               uint64_t *received, const wf_words *from, size_t done, int *posted) {
    for (int i = 0; i < ranks->size; i++) {
        int peer = (ranks->rank + ranks->size - i) % ranks->size;
        int count = next_count(from[peer].count, done);
        if (count)
            WF_TRY(
                wf_mpi_check(MPI_Irecv(received + from[peer].start + done, count, MPI_UINT64_T,
                                       peer, 0, ranks->communicator, &ranks->requests[(*posted)++]),
                             action));
    }
    for (int i = 0; i < ranks->size; i++) {
        int peer = (ranks->rank + i) % ranks->size;
        int count = next_count(to[peer].count, done);
        if (count)
            WF_TRY(wf_mpi_check(MPI_Isend(sent + to[peer].start + done, count, MPI_UINT64_T, peer,
                                          0, ranks->communicator, &ranks->requests[(*posted)++]),
                                action));
    }
    return NULL;
}

// MPI_Alltoallv cannot reach past the first 2^31 items of a buffer.
wf_error *wf_mpi_swap(wf_ranks *ranks, const uint64_t *sent, const wf_words *to, uint64_t *received,
                      const wf_words *from) {
    for (size_t done = 0;; done += MOST_ITEMS) {
        int posted = 0;
        WF_TRY(post_messages(ranks, sent, to, received, from, done, &posted));
        if (posted == 0)
            return NULL;
        WF_TRY(wait_for(ranks, posted, false));
    }
}

// The ranks have just met, so this need not wait long, and Open MPI tunes only the blocking form.
wf_error *wf_mpi_add(wf_ranks *ranks, float *values, size_t count) {
    for (size_t done = 0; done < count; done += MOST_ITEMS)
        WF_TRY(wf_mpi_check(MPI_Allreduce(MPI_IN_PLACE, values + done, next_count(count, done),
                                          MPI_FLOAT, MPI_SUM, ranks->communicator),
                            action));
    return NULL;
}
