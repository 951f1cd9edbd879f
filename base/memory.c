#include "base/memory.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

// No machine has this much, and below it the sums and doublings in this file cannot overflow.
#define MOST_BYTES (SIZE_MAX >> 24)

WF_FAILS static wf_error *refuse(size_t count, size_t size) {
    double mebibytes = (double)count * (double)size / (1 << 20);
    if (mebibytes < 1)
        return wf_fail(WF_NO_MEMORY, "out of memory: cannot allocate %zu bytes", count * size);
    return wf_fail(WF_NO_MEMORY, "out of memory: cannot allocate %.0f MiB", mebibytes);
}

static bool total_bytes(size_t count, size_t size, size_t *bytes) {
    return !__builtin_mul_overflow(count, size, bytes) && *bytes <= MOST_BYTES;
}

static void set_pointer(void *pointer, void *memory) {
    memcpy(pointer, &memory, sizeof memory);
}

wf_error *wf_alloc(void *pointer, size_t count, size_t size) {
    size_t bytes = 0;
    void *memory = total_bytes(count, size, &bytes) ? calloc(WF_MAX(bytes, 1), 1) : NULL;
    set_pointer(pointer, memory);
    return memory ? NULL : refuse(count, size);
}

void wf_free(void *memory) {
    free(memory);
}

wf_error *wf_grow(void *pointer, size_t *capacity, size_t count, size_t size) {
    if (count <= *capacity)
        return NULL;
    size_t grown = WF_MAX(count, WF_MAX(*capacity * 2, 8));
    size_t bytes = 0;
    void *memory = NULL;
    memcpy(&memory, pointer, sizeof memory);
    memory = total_bytes(grown, size, &bytes) ? realloc(memory, WF_MAX(bytes, 1)) : NULL;
    if (!memory)
        return refuse(grown, size);
    set_pointer(pointer, memory);
    *capacity = grown;
    return NULL;
}

static void *alloc_lines(size_t bytes) {
    return aligned_alloc(WF_CACHE_LINE, wf_round_up(WF_MAX(bytes, 1), WF_CACHE_LINE));
}

// Mapped memory goes back to the system when it is freed, where an allocator might keep it.
enum { LEAST_MAPPED = 64 << 10 };

static char *map_pages(size_t bytes, int flags) {
    char *mapped =
        mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
    return mapped == MAP_FAILED ? NULL : mapped;
}

// The kernel gives huge pages only to aligned ranges, so map one too many and trim both ends.
// A tail of less than one keeps small pages, rather than wasting the rest.
static void *map_huge_pages(size_t bytes) {
    size_t size = wf_round_up(bytes, (size_t)sysconf(_SC_PAGESIZE));
    char *mapped = map_pages(size + WF_HUGE_PAGE, 0);
    if (!mapped)
        return NULL;
    size_t lead = wf_round_up((uintptr_t)mapped, WF_HUGE_PAGE) - (uintptr_t)mapped;
    if (lead)
        munmap(mapped, lead);
    munmap(mapped + lead + size, WF_HUGE_PAGE - lead);
    madvise(mapped + lead, size, MADV_HUGEPAGE);
    return mapped + lead;
}

wf_error *wf_pages_alloc(void *pointer, size_t count, size_t size) {
    size_t bytes = 0;
    void *memory = NULL;
    if (total_bytes(count, size, &bytes))
        memory = bytes >= WF_HUGE_PAGE   ? map_huge_pages(bytes)
                 : bytes >= LEAST_MAPPED ? map_pages(bytes, MAP_POPULATE)
                                         : alloc_lines(bytes);
    if (memory && bytes < LEAST_MAPPED)
        memset(memory, 0, bytes);
    set_pointer(pointer, memory);
    return memory ? NULL : refuse(count, size);
}

void wf_pages_free(void *memory, size_t bytes) {
    if (memory && bytes >= LEAST_MAPPED)
        munmap(memory, bytes);
    else
        free(memory);
}

wf_error *wf_pages_map(void *pointer, size_t count, size_t size) {
    size_t bytes = 0;
    void *memory = NULL;
    if (total_bytes(count, size, &bytes))
        memory = bytes >= WF_HUGE_PAGE ? map_huge_pages(bytes) : map_pages(WF_MAX(bytes, 1), 0);
    set_pointer(pointer, memory);
    return memory ? NULL : refuse(count, size);
}

void wf_pages_forget(void *memory, size_t bytes) {
    if (bytes % (size_t)sysconf(_SC_PAGESIZE) == 0)
        madvise(memory, bytes, MADV_DONTNEED);
}

void wf_pages_start_small(void *memory, size_t bytes) {
    if (bytes >= WF_HUGE_PAGE)
        madvise(memory, WF_HUGE_PAGE, MADV_NOHUGEPAGE);
}

static wf_error *take(wf_allocator *allocator, size_t bytes, void **memory) {
    if (allocator)
        return allocator->take(allocator, WF_MAX(bytes, 1), memory);
    *memory = alloc_lines(bytes);
    return *memory ? NULL : refuse(bytes, 1);
}

static wf_error *enlarge(wf_buffer *buffer, size_t count, size_t size, bool keep) {
    size_t bytes = 0;
    if (!total_bytes(count, size, &bytes))
        return refuse(count, size);
    if (buffer->data && bytes <= buffer->capacity)
        return NULL;
    // The first size is exact. One that then changes will change again, so it gets headroom.
    size_t capacity = WF_MAX(bytes, buffer->capacity + buffer->capacity / 2);
    void *data = NULL;
    WF_TRY(take(buffer->allocator, capacity, &data));
    if (keep && buffer->data)
        memcpy(data, buffer->data, buffer->capacity);
    wf_buffer_free(buffer);
    buffer->data = data;
    buffer->capacity = capacity;
    return NULL;
}

wf_error *wf_buffer_reserve(wf_buffer *buffer, size_t count, size_t size) {
    return enlarge(buffer, count, size, false);
}

wf_error *wf_buffer_extend(wf_buffer *buffer, size_t count, size_t size) {
    return enlarge(buffer, count, size, true);
}

void wf_buffer_free(wf_buffer *buffer) {
    if (!buffer->allocator)
        free(buffer->data);
    else if (buffer->data)
        buffer->allocator->give_back(buffer->allocator, buffer->data);
    *buffer = (wf_buffer){.allocator = buffer->allocator};
}

struct wf_arena_block {
    struct wf_arena_block *next;
    size_t capacity;
    alignas(max_align_t) char bytes[];
};

wf_error *wf_arena_alloc(wf_arena *arena, void *pointer, size_t count, size_t size) {
    enum { BLOCK_BYTES = 16 << 10 };
    size_t bytes = 0;
    if (!total_bytes(count, size, &bytes))
        return refuse(count, size);
    bytes = wf_round_up(bytes, alignof(max_align_t));
    if (!arena->blocks || bytes > arena->blocks->capacity - arena->used) {
        size_t capacity = WF_MAX(bytes, BLOCK_BYTES);
        struct wf_arena_block *block = calloc(sizeof *block + capacity, 1);
        if (!block)
            return refuse(capacity, 1);
        block->next = arena->blocks;
        block->capacity = capacity;
        *arena = (wf_arena){block, 0};
    }
    set_pointer(pointer, arena->blocks->bytes + arena->used);
    arena->used += bytes;
    return NULL;
}

wf_error *wf_arena_format(wf_arena *arena, const char **text, const char *format, ...) {
    va_list args;
    va_start(args, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, args) + 1;
    va_end(args);
    char *bytes = NULL;
    WF_TRY(WF_ARENA_NEW(arena, &bytes, size));
    va_start(args, format);
    (void)vsnprintf(bytes, size, format, args);
    va_end(args);
    *text = bytes;
    return NULL;
}

void wf_arena_free(wf_arena *arena) {
    while (arena->blocks) {
        struct wf_arena_block *next = arena->blocks->next;
        free(arena->blocks);
        arena->blocks = next;
    }
    arena->used = 0;
}
