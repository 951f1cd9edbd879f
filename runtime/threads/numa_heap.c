#include "runtime/threads/numa_heap.h"

#if __has_include(<jemalloc/jemalloc.h>)

#include <jemalloc/jemalloc.h>
#include <pthread.h>

#include "base/numa.h"

#pragma weak mallctl

typedef struct node_arena {
    extent_hooks_t hooks; // first, so that their address is the arena's
    const extent_hooks_t *defaults;
    int node;
    unsigned index; // jemalloc's
    struct node_arena *next;
} node_arena;

static pthread_mutex_t arenas_mutex = PTHREAD_MUTEX_INITIALIZER;
static node_arena *arenas;

static void *alloc_extent(extent_hooks_t *hooks, void *wanted, size_t size, size_t alignment,
                          bool *zero, bool *commit, unsigned index) {
    const node_arena *arena = (node_arena *)hooks;
    void *pages = arena->defaults->alloc(hooks, wanted, size, alignment, zero, commit, index);
    if (pages)
        wf_numa_bind(pages, size, arena->node);
    return pages;
}

// Where the system does not overcommit, this maps the pages anew, which forgets their node.
static bool commit_extent(extent_hooks_t *hooks, void *extent, size_t size, size_t offset,
                          size_t length, unsigned index) {
    const node_arena *arena = (node_arena *)hooks;
    bool failed = arena->defaults->commit(hooks, extent, size, offset, length, index);
    if (!failed)
        wf_numa_bind((char *)extent + offset, length, arena->node);
    return failed;
}

static bool create_arena(node_arena *arena) {
    size_t size = sizeof(void *);
    if (mallctl("arena.0.extent_hooks", &arena->defaults, &size, NULL, 0) != 0)
        return false;
    extent_hooks_t *hooks = &arena->hooks;
    *hooks = *arena->defaults;
    hooks->alloc = alloc_extent;
    hooks->commit = hooks->commit ? commit_extent : NULL;
    size = sizeof arena->index;
    return mallctl("arenas.create", &arena->index, &size, &hooks, sizeof(void *)) == 0;
}

// NULL if it cannot be made.
static node_arena *find_or_create(int node) {
    node_arena *arena = arenas;
    while (arena && arena->node != node)
        arena = arena->next;
    if (arena)
        return arena;
    wf_error_free(WF_NEW(&arena, 1));
    if (!arena)
        return NULL;
    *arena = (node_arena){.node = node, .next = arenas};
    if (create_arena(arena))
        return arenas = arena;
    wf_free(arena);
    return NULL;
}

void wf_numa_heap_enter(int node) {
    if (!mallctl)
        return;
    pthread_mutex_lock(&arenas_mutex);
    node_arena *arena = find_or_create(node);
    pthread_mutex_unlock(&arenas_mutex);
    if (!arena || mallctl("thread.arena", NULL, NULL, &arena->index, sizeof arena->index) != 0)
        return;
    // A thread's cache hands out whatever the thread has freed, from any arena. It is little loss,
    // since a run allocates only while its buffers grow.
    (void)mallctl("thread.tcache.enabled", NULL, NULL, &(bool){false}, sizeof(bool));
}

#else

void wf_numa_heap_enter(int node) {
    (void)node;
}

#endif
