// The parallel loop that kernels use. runtime/ implements it.
#ifndef WF_BASE_PARALLEL_H
#define WF_BASE_PARALLEL_H

#include <stdbool.h>
#include <stddef.h>

typedef void wf_tile_fn(void *context, size_t begin, size_t end);

typedef struct wf_workers wf_workers;
struct wf_workers {
    void (*run_tiles)(wf_workers *workers, size_t count, size_t grain, wf_tile_fn *tile,
                      void *context, bool at_homes);
    size_t threads;
};

// For choices that change only the speed.
static inline size_t wf_workers_count(const wf_workers *workers) {
    return workers ? workers->threads : 1;
}

// Calls tile(context, begin, end) for [0, grain), [grain, 2 grain), ... up to `count`, in any order
// and on any threads, and returns when all are done. NULL `workers` runs them on this thread.
// Loops may nest. Derive `grain` from shapes alone: results must not depend on the thread count.
// A tile should take a few microseconds or more; a loop of one tile costs nothing extra.
static inline void wf_parallel_for(wf_workers *workers, size_t count, size_t grain,
                                   wf_tile_fn *tile, void *context) {
    if (workers && count > grain) {
        workers->run_tiles(workers, count, grain, tile, context, false);
        return;
    }
    for (size_t begin = 0; begin < count; begin += grain)
        tile(context, begin, count - begin < grain ? count : begin + grain);
}

// The same for items that live on NUMA nodes, such as a table's partitions. Item i goes to the
// workers of home wf_home_of(i, count, homes) (base/homes.h), and tiles are also cut where the home
// changes, so the results must not depend on where they are cut. A loop of one tile stays here.
static inline void wf_parallel_for_at_homes(wf_workers *workers, size_t count, size_t grain,
                                            wf_tile_fn *tile, void *context) {
    if (workers && count > grain)
        workers->run_tiles(workers, count, grain, tile, context, true);
    else
        wf_parallel_for(NULL, count, grain, tile, context);
}

// The grain at which items of `item_work` elements each make tiles worth handing to a thread.
static inline size_t wf_grain(size_t item_work) {
    enum { TILE_ELEMENTS = 16384 };
    return item_work >= TILE_ELEMENTS ? 1 : TILE_ELEMENTS / (item_work ? item_work : 1);
}

#endif
