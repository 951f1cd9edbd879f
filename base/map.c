#include "base/map.h"

#include <string.h>

#include "base/hash.h"
#include "base/memory.h"

struct wf_map_slot {
    const void *key;
    size_t size;
    void *value;
};

// The slot that holds the key, or the empty one where it belongs.
static struct wf_map_slot *find(const wf_map *map, const void *key, size_t size) {
    size_t mask = map->capacity - 1;
    for (size_t i = wf_hash_bytes(key, size, 0) & mask;; i = (i + 1) & mask) {
        struct wf_map_slot *slot = &map->slots[i];
        if (!slot->value || (slot->size == size && memcmp(slot->key, key, size) == 0))
            return slot;
    }
}

void *wf_map_get(const wf_map *map, const void *key, size_t size) {
    return map->count ? find(map, key, size)->value : NULL;
}

static wf_error *double_capacity(wf_map *map) {
    wf_map grown = {NULL, map->count, WF_MAX(map->capacity * 2, 16)};
    WF_TRY(WF_NEW(&grown.slots, grown.capacity));
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].value)
            *find(&grown, map->slots[i].key, map->slots[i].size) = map->slots[i];
    wf_free(map->slots);
    *map = grown;
    return NULL;
}

wf_error *wf_map_put(wf_map *map, const void *key, size_t size, void *value) {
    if (map->count * 2 >= map->capacity)
        WF_TRY(double_capacity(map));
    struct wf_map_slot *slot = find(map, key, size);
    map->count += !slot->value;
    *slot = (struct wf_map_slot){key, size, value};
    return NULL;
}

void wf_map_free(wf_map *map) {
    wf_free(map->slots);
    *map = (wf_map){0};
}
