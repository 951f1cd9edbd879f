// Counting what the library and the tests ask of the allocator and of mmap, on any thread.
#ifndef WF_TESTS_ENGINE_ALLOCATIONS_H
#define WF_TESTS_ENGINE_ALLOCATIONS_H

#include <stddef.h>

size_t test_allocations(void);

#endif
