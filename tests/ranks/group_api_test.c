#include "runtime/ranks/neighbours.h"
#include "runtime/threads/topology.h"
#include "tests/ranks/threads.h"
#include "tests/test.h"

enum { RANKS = 3 };

static weft_error *gather_letters(weft_group *group, size_t rank, void *context) {
    char own = (char)('a' + weft_group_rank(group));
    return weft_group_gather(group, &own, 1, ((char(*)[RANKS + 1]) context)[rank]);
}

TEST(every_rank_gathers_the_bytes_of_all) {
    char heard[RANKS][RANKS + 1] = {""};
    CHECK_OK(test_on_ranks(RANKS, gather_letters, heard, NULL));
    for (size_t rank = 0; rank < RANKS; rank++)
        CHECK_TEXT(heard[rank], "abc");
}

static weft_error *gather_unequally(weft_group *group, size_t rank, void *context) {
    (void)context;
    char all[RANKS * RANKS];
    return weft_group_gather(group, "abc", rank + 1, all);
}

TEST(ranks_cannot_gather_unequal_sizes) {
    CHECK_FAILS(test_on_ranks(RANKS, gather_unequally, NULL, NULL), "but rank 1 gathers 2");
}

// The last rank never comes to the gathering. Afterwards all three can gather again.
static weft_error *fail_alone(weft_group *group, size_t rank, void *context) {
    weft_group_begin(group);
    weft_error *error = rank == RANKS - 1 ? weft_error_create(WEFT_IO_FAILED, "the disk is full")
                                          : gather_letters(group, rank, context);
    error = weft_group_end(group, error);
    return wf_error_first(gather_letters(group, rank, context), error);
}

TEST(a_failure_of_the_callers_own_reaches_every_rank) {
    char heard[RANKS][RANKS + 1] = {""};
    weft_error *errors[RANKS];
    CHECK_OK(test_on_ranks(RANKS, fail_alone, heard, errors));
    for (size_t rank = 0; rank < RANKS; rank++) {
        CHECK(weft_error_code(errors[rank]) == WEFT_IO_FAILED);
        CHECK_TEXT(weft_error_message(errors[rank]), "rank 2: the disk is full");
        CHECK_TEXT(heard[rank], "abc");
        weft_error_free(errors[rank]);
    }
}

static weft_error *end_unbegun(weft_group *group, size_t rank, void *context) {
    (void)rank, (void)context;
    return weft_group_end(group, NULL);
}

TEST(an_end_needs_a_beginning) {
    CHECK_FAILS(test_on_ranks(2, end_unbegun, NULL, NULL), "nothing was begun");
}

static weft_error *serve(weft_group *group, size_t rank, void *context) {
    (void)rank, (void)context;
    weft_session_options options = {.size = sizeof options, .group = group};
    weft_server *server = NULL;
    return weft_server_open("model", &options, &server);
}

TEST(a_server_refuses_a_group) {
    CHECK_FAILS(test_on_ranks(2, serve, NULL, NULL), "a server cannot span a `group`");
}

static weft_error *count_neighbours(weft_group *group, size_t rank, void *context) {
    WF_TRY(wf_neighbours_meet(group));
    ((size_t *)context)[rank] = wf_neighbours_share_of_cores(group);
    return NULL;
}

TEST(ranks_on_the_same_cores_divide_them) {
    size_t shares[2] = {0}, half = wf_topology_detect().cores / 2;
    CHECK_OK(test_on_ranks(2, count_neighbours, shares, NULL));
    CHECK(shares[0] == WF_MAX(half, 1) && shares[1] == shares[0]);
    CHECK_OK(test_on_ranks(1, count_neighbours, shares, NULL));
    CHECK(shares[0] == 0);
}
