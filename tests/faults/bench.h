// What the journeys through one sample start from.
#ifndef WF_TESTS_FAULTS_BENCH_H
#define WF_TESTS_FAULTS_BENCH_H

#include "tests/faults/samples.h"
#include "tests/faults/sweep.h"

typedef struct {
    const sample *sample;
    weft_session_options setup; // shares a pool of one thread, since hwloc is slow
    weft_graph *graph;
    // It is saved as "model" and exported as "amended", and was exported a step ago as "export".
    weft_session *trained;
} bench;

#define WAY(function)                                                                              \
    { .name = #function, .make = (function) }

// Sweeps the allocations of `ways`, which are given a bench and end with one that has no name.
void sweep_sample(const sample *chosen, const journey *ways);

// Notes all of the state of the trip's session.
void note_state(trip *t);

#endif
