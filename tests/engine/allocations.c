// The linker sends our objects' calls here (see --wrap in sources.am). Unlike a replacement for
// malloc, that also works where a sanitizer has replaced it.
#include "tests/engine/allocations.h"

#include <stdatomic.h>
#include <sys/types.h>

static atomic_size_t count;

size_t test_allocations(void) {
    return count;
}

// NOLINTBEGIN(bugprone-macro-parentheses): the last two arguments bring their own
#define COUNTED(name, parameters, arguments)                                                       \
    void *real_##name parameters __asm__("__real_" #name);                                         \
    void *counted_##name parameters __asm__("__wrap_" #name);                                      \
    void *counted_##name parameters {                                                              \
        atomic_fetch_add_explicit(&count, 1, memory_order_relaxed);                                \
        return real_##name arguments;                                                              \
    }
// NOLINTEND(bugprone-macro-parentheses)

COUNTED(malloc, (size_t bytes), (bytes))
COUNTED(calloc, (size_t items, size_t size), (items, size))
COUNTED(realloc, (void *memory, size_t bytes), (memory, bytes))
COUNTED(aligned_alloc, (size_t alignment, size_t bytes), (alignment, bytes))
COUNTED(mmap, (void *at, size_t bytes, int access, int flags, int file, off_t offset),
        (at, bytes, access, flags, file, offset))
