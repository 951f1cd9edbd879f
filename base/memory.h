// All of the library's allocation. Sizes are checked for overflow, and a failure says how much was
// asked for. Memory comes from malloc, which is jemalloc's in a process that links it.
#ifndef WF_BASE_MEMORY_H
#define WF_BASE_MEMORY_H

#include <stddef.h>

#include "base/error.h"

enum { WF_CACHE_LINE = 64, WF_HUGE_PAGE = 2 << 20 };

#define WF_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define WF_MIN(a, b) ((a) < (b) ? (a) : (b))
#define WF_MAX(a, b) ((a) > (b) ? (a) : (b))

static inline size_t wf_divide_up(size_t a, size_t b) {
    return a / b + (a % b != 0);
}

static inline size_t wf_round_up(size_t a, size_t multiple) {
    return wf_divide_up(a, multiple) * multiple;
}

// Zeroed memory for `count` items. `pointer` is the address of the pointer that receives it.
wf_error *wf_alloc(void *pointer, size_t count, size_t size);
#define WF_NEW(pointer, count) wf_alloc(pointer, count, sizeof **(pointer))
void wf_free(void *memory);

// Makes room for `count` items in a growing array, keeping its contents.
wf_error *wf_grow(void *pointer, size_t *capacity, size_t count, size_t size);
#define WF_GROW(pointer, capacity, count) wf_grow(pointer, capacity, count, sizeof **(pointer))

// Zeroed, cache-line-aligned memory that asks for huge pages when it is large enough for them.
wf_error *wf_pages_alloc(void *pointer, size_t count, size_t size);
void wf_pages_free(void *memory, size_t bytes);
// The same, but always in pages of its own, none of which has been touched. It is for munmap.
wf_error *wf_pages_map(void *pointer, size_t count, size_t size);
// Gives the system back a stretch of such memory that is done with, if it is whole pages.
void wf_pages_forget(void *memory, size_t bytes);
// Keeps small pages for the start of such memory, so that it costs little while little is used.
void wf_pages_start_small(void *memory, size_t bytes);

// Memory of another kind, such as a GPU's. It is aligned at least to a cache line.
typedef struct wf_allocator {
    wf_error *(*take)(struct wf_allocator *allocator, size_t bytes, void **memory);
    void (*give_back)(struct wf_allocator *allocator, void *memory);
} wf_allocator;

// Cache-line-aligned bytes that only ever grow, so that repeated work stops allocating.
// A zeroed struct is an empty buffer.
typedef struct {
    void *data;
    size_t capacity;
    wf_allocator *allocator; // NULL for the heap
} wf_buffer;

// Makes room for `count` items, after which `data` is not NULL. The contents are not kept.
wf_error *wf_buffer_reserve(wf_buffer *buffer, size_t count, size_t size);
// The same, but keeps the contents. Only for the heap.
wf_error *wf_buffer_extend(wf_buffer *buffer, size_t count, size_t size);
void wf_buffer_free(wf_buffer *buffer);

// Many small allocations with one lifetime. A zeroed struct is an empty arena.
typedef struct {
    struct wf_arena_block *blocks;
    size_t used;
} wf_arena;

// Zeroed memory, aligned for any type.
wf_error *wf_arena_alloc(wf_arena *arena, void *pointer, size_t count, size_t size);
#define WF_ARENA_NEW(arena, pointer, count)                                                        \
    wf_arena_alloc(arena, pointer, count, sizeof **(pointer))
wf_error *wf_arena_format(wf_arena *arena, const char **text, const char *format, ...)
    WF_PRINTF(3, 4);
void wf_arena_free(wf_arena *arena);

#endif
