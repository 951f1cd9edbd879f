// Seeded random choices.
#ifndef WF_TESTS_PROPERTIES_DRAW_H
#define WF_TESTS_PROPERTIES_DRAW_H

#include <stdlib.h>

#include "base/memory.h"
#include "tests/ops/model.h"

static inline size_t draw_below(uint64_t *random, size_t limit) {
    return (size_t)(test_uniform(random) * (double)limit);
}

#define DRAW_FROM(random, array) (array)[draw_below(random, WF_COUNT(array))]

// How many seeds a test tries: `usual`, times WEFT_TEST_EFFORT if that is set.
static inline uint64_t draw_seed_count(uint64_t usual) {
    const char *effort = getenv("WEFT_TEST_EFFORT");
    return usual * (effort ? strtoull(effort, NULL, 10) : 1);
}

#endif
