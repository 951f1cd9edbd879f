// A map from byte strings to pointers, for names at load and plan time. A zeroed struct is empty.
#ifndef WF_BASE_MAP_H
#define WF_BASE_MAP_H

#include <stddef.h>

#include "base/error.h"

typedef struct {
    struct wf_map_slot *slots;
    size_t count, capacity;
} wf_map;

// NULL if the key is absent.
void *wf_map_get(const wf_map *map, const void *key, size_t size);
// Adds or replaces. The key is not copied, and `value` is not NULL.
wf_error *wf_map_put(wf_map *map, const void *key, size_t size, void *value);
void wf_map_free(wf_map *map);

#endif
