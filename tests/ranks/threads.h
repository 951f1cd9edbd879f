// Groups whose ranks are threads of the test, so that most of their tests need no MPI.
#ifndef WF_TESTS_RANKS_THREADS_H
#define WF_TESTS_RANKS_THREADS_H

#include "api/weft.h"

enum { TEST_MOST_RANKS = 4 };

// A rank's work. It must not use the CHECK macros, which belong to the test's own thread.
typedef weft_error *test_rank_work(weft_group *group, size_t rank, void *context);

// Runs `work` on each of `size` ranks, and frees their groups. Each rank's error goes in `errors`
// or, if that is NULL, the first is returned.
weft_error *test_on_ranks(size_t size, test_rank_work *work, void *context, weft_error **errors);

#endif
