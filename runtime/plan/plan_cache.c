#include "runtime/plan/plan_cache.h"

#include <string.h>

typedef struct wf_cached_plan {
    struct wf_cached_plan *next;
    char *key;
    wf_plan *plan;
} cached_plan;

static void append_ports(wf_text *key, const wf_port *ports, size_t count) {
    for (size_t i = 0; i < count; i++)
        wf_text_format(key, "%zu:%zu ", ports[i].node->index, ports[i].index);
}

static void append_feed(wf_text *key, const wf_feed *feed) {
    if (feed->shared)
        wf_text_append(key, WF_SHARED_PREFIX);
    if (feed->field)
        wf_text_format(key, "[%zu]", feed->field_index);
    append_ports(key, &feed->port, 1);
}

static wf_error *make_key(const wf_request *request, char **key) {
    wf_text text = {0};
    for (size_t i = 0; i < request->feed_count; i++)
        append_feed(&text, &request->feeds[i]);
    wf_text_format(&text, "(%zu quiet, %zu gathered) ", request->quiet_fetches,
                   request->gathered_fetches);
    append_ports(&text, request->fetches, request->fetch_count);
    return wf_text_finish(&text, key);
}

static void free_cached_plan(cached_plan *cached) {
    wf_plan_free(cached->plan);
    wf_free(cached->key);
    wf_free(cached);
}

// Takes over `fresh` by making it the newest, unless the plan exists already.
static wf_error *find_or_add(wf_plan_cache *cache, const wf_graph *graph, const wf_request *request,
                             cached_plan *fresh, const wf_plan **plan) {
    WF_TRY(make_key(request, &fresh->key));
    *plan = wf_map_get(&cache->by_request, fresh->key, strlen(fresh->key));
    if (*plan)
        return NULL;
    WF_TRY(wf_plan_create(graph, request, &fresh->plan));
    WF_TRY(wf_map_put(&cache->by_request, fresh->key, strlen(fresh->key), fresh->plan));
    fresh->next = cache->newest;
    cache->newest = fresh;
    *plan = fresh->plan;
    return NULL;
}

wf_error *wf_plan_cache_get(wf_plan_cache *cache, const wf_graph *graph, const wf_request *request,
                            const wf_plan **plan) {
    cached_plan *fresh = NULL;
    WF_TRY(WF_NEW(&fresh, 1));
    pthread_mutex_lock(&cache->mutex);
    wf_error *error = find_or_add(cache, graph, request, fresh, plan);
    if (cache->newest != fresh)
        free_cached_plan(fresh);
    pthread_mutex_unlock(&cache->mutex);
    return error;
}

void wf_plan_cache_free(wf_plan_cache *cache) {
    while (cache->newest) {
        cached_plan *next = cache->newest->next;
        free_cached_plan(cache->newest);
        cache->newest = next;
    }
    wf_map_free(&cache->by_request);
}
