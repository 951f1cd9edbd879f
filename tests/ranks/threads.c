#include "tests/ranks/threads.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/ranks/group.h"
#include "tests/test.h"

// Where each rank shows the others what it sends.
typedef struct {
    size_t size;
    pthread_barrier_t barrier;
    const void *sent[TEST_MOST_RANKS];
    const wf_words *to[TEST_MOST_RANKS];
    test_rank_work *work;
    void *context;
} board;

struct wf_ranks {
    board *board;
    size_t rank;
    wf_error *error;
};

static void show(const wf_ranks *own, const void *sent, const wf_words *to) {
    own->board->sent[own->rank] = sent;
    own->board->to[own->rank] = to;
    pthread_barrier_wait(&own->board->barrier);
}

static wf_error *swap(wf_ranks *own, const uint64_t *sent, const wf_words *to, uint64_t *received,
                      const wf_words *from) {
    board *b = own->board;
    bool fits = true;
    show(own, sent, to);
    for (size_t r = 0; r < b->size; r++) {
        wf_words piece = b->to[r][own->rank];
        fits &= piece.count == from[r].count;
        if (fits && piece.count)
            memcpy(received + from[r].start, (const uint64_t *)b->sent[r] + piece.start,
                   piece.count * sizeof *sent);
    }
    pthread_barrier_wait(&b->barrier);
    return fits ? NULL : wf_fail(WF_UNAVAILABLE, "two ranks disagree on a size");
}

static wf_error *swap_equal(wf_ranks *own, const uint64_t *sent, uint64_t *received, size_t count) {
    wf_words places[TEST_MOST_RANKS];
    for (size_t r = 0; r < TEST_MOST_RANKS; r++)
        places[r] = (wf_words){r * count, count};
    return swap(own, sent, places, received, places);
}

// It allocates nothing, since a rank that failed here would leave the others waiting.
static wf_error *add(wf_ranks *own, float *values, size_t count) {
    enum { PIECE = 4096 };
    for (size_t done = 0; done < count; done += PIECE) {
        float sums[PIECE] = {0};
        size_t size = WF_MIN(count - done, PIECE);
        show(own, values + done, NULL);
        for (size_t r = 0; r < own->board->size; r++)
            for (size_t i = 0; i < size; i++)
                sums[i] += ((const float *)own->board->sent[r])[i];
        pthread_barrier_wait(&own->board->barrier);
        memcpy(values + done, sums, size * sizeof *sums);
    }
    return NULL;
}

static void close_ranks(wf_ranks *own, bool is_sound) {
    (void)own, (void)is_sound;
}

static void *run_rank(void *argument) {
    static const wf_collectives collectives = {NULL, close_ranks, swap_equal, swap, add};
    wf_ranks *own = argument;
    wf_group *group = NULL;
    own->error = wf_group_create(&collectives, own, (int)own->rank, (int)own->board->size, &group);
    if (!own->error)
        own->error = own->board->work(group, own->rank, own->board->context);
    wf_group_release(group);
    return NULL;
}

weft_error *test_on_ranks(size_t size, test_rank_work *work, void *context, weft_error **errors) {
    board b = {.size = size, .work = work, .context = context};
    wf_ranks ranks[TEST_MOST_RANKS];
    pthread_t threads[TEST_MOST_RANKS];
    CHECK(size <= TEST_MOST_RANKS && pthread_barrier_init(&b.barrier, NULL, (unsigned)size) == 0);
    for (size_t r = 0; r < size; r++) {
        ranks[r] = (wf_ranks){&b, r, NULL};
        CHECK(pthread_create(&threads[r], NULL, run_rank, &ranks[r]) == 0);
    }
    wf_error *first = NULL;
    for (size_t r = 0; r < size; r++) {
        pthread_join(threads[r], NULL);
        if (errors)
            errors[r] = ranks[r].error;
        else
            first = wf_error_first(first, ranks[r].error);
    }
    pthread_barrier_destroy(&b.barrier);
    return first;
}
