// Seeded random models that train, with wide and narrow values, views, a table and pinned nodes.
#ifndef WF_TESTS_ENGINE_RANDOM_GRAPH_H
#define WF_TESTS_ENGINE_RANDOM_GRAPH_H

#include <stdatomic.h>

#include "tests/engine/engine.h"

enum { RANDOM_ROWS = 264, RANDOM_WIDTH = 32 }; // just enough for a node to go to another thread

typedef struct {
    size_t threads;
    size_t numa_nodes;        // of a synthetic machine, to which some nodes are pinned; or 0
    weft_session *pool_owner; // or NULL
} random_machine;

typedef enum { FAULT_NONE, FAULT_FAIL, FAULT_FAIL_ALL, FAULT_CANCEL } fault_kind;

// It must not move while it is open.
typedef struct {
    test_model model;
    weft_call *call;
    uint64_t hash; // of all that the runs which succeeded have fetched
    // Some nodes pass their input on, forwards and backwards, and meet the fault in the call that
    // brings `calls` to `faulty_call`.
    fault_kind fault;
    int faulty_call;
    atomic_int calls;
} random_model;

// The results depend only on the seed.
void random_model_open(random_model *self, uint64_t seed, random_machine machine);
void random_model_close(random_model *self);

// Tries one training step. It checks nothing, so it may be called on any thread.
weft_error *random_model_step(random_model *self);

#endif
