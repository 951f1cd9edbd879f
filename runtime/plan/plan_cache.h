// A session's plans, by the feeds and fetches that they were made for.
#ifndef WF_RUNTIME_PLAN_PLAN_CACHE_H
#define WF_RUNTIME_PLAN_PLAN_CACHE_H

#include <pthread.h>

#include "runtime/plan/plan.h"

// Start with {.mutex = PTHREAD_MUTEX_INITIALIZER}.
typedef struct {
    pthread_mutex_t mutex; // guards the rest
    wf_map by_request;
    struct wf_cached_plan *newest;
} wf_plan_cache;

// Finds or makes a plan, which lives as long as the cache. The graph, and the part of a request
// that the session sets, must be the same each time.
wf_error *wf_plan_cache_get(wf_plan_cache *cache, const wf_graph *graph, const wf_request *request,
                            const wf_plan **plan);
void wf_plan_cache_free(wf_plan_cache *cache);

#endif
