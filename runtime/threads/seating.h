// Which of a pool's threads run on which NUMA node.
#ifndef WF_RUNTIME_THREADS_SEATING_H
#define WF_RUNTIME_THREADS_SEATING_H

#include <stdint.h>

#include "runtime/threads/topology.h"

// Threads are numbered home by home. Thread 0 is the caller, for whom a seat is kept but who is
// never bound to it.
typedef struct {
    wf_homes homes;
    size_t first_thread[WF_MOST_HOMES + 1]; // the one past the last home's is the number of threads
    cpu_set_t cpus[WF_MOST_HOMES];
} wf_seating;

static inline size_t wf_seating_threads(const wf_seating *seating) {
    return seating->first_thread[seating->homes.count];
}

static inline size_t wf_seating_threads_at(const wf_seating *seating, size_t home) {
    return seating->first_thread[home + 1] - seating->first_thread[home];
}

size_t wf_seating_home_of_thread(const wf_seating *seating, size_t thread);

// One home, and no binding.
wf_seating wf_seating_plain(size_t threads);

// Uses the nodes whose index has a bit in `wanted`, and then as few more as hold the threads, from
// the caller's own on. Each gets threads in proportion to its cores.
wf_seating wf_seating_choose(const wf_topology *topology, size_t threads, uint32_t wanted);

#endif
