// wf_parallel_for on a pool.
#ifndef WF_RUNTIME_LOOP_H
#define WF_RUNTIME_LOOP_H

#include "runtime/pool.h"

void wf_loop_run(wf_pool *pool, size_t count, size_t grain, wf_tile_fn *tile, void *context);

#endif
