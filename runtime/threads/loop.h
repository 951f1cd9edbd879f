// The parallel loops behind base/parallel.h.
#ifndef WF_RUNTIME_THREADS_LOOP_H
#define WF_RUNTIME_THREADS_LOOP_H

#include "runtime/threads/pool.h"

typedef struct {
    wf_pool *pool;
    size_t count, grain;
    wf_tile_fn *tile;
    void *context;
} wf_loop;

// On any of the pool's threads.
void wf_loop_run(const wf_loop *spec);

// Each item at its home (wf_home_of), or all of them at `only`, unless that is WF_NO_HOME.
void wf_loop_run_at_homes(const wf_loop *spec, int only);

#endif
