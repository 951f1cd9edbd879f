// The program's own malloc serves its libraries too: libc, cJSON, xxHash, zlib and zstd.
#include <errno.h>
#include <hwloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/memory.h"
#include "tests/faults/inject.h"

static _Atomic int64_t blocks, mapped_pages;

// ---- The heap, which is a sanitizer's if there is one

#define EXPORTED __attribute__((visibility("default"))) UNSANITIZED
#define NEXT(name) (sanitizers_##name ? sanitizers_##name : libcs_##name)
// NOLINTBEGIN(bugprone-macro-parentheses): the last argument brings its own
#define DECLARE_NEXT(result, name, parameters)                                                     \
    __attribute__((weak)) result sanitizers_##name parameters __asm__("__interceptor_" #name);     \
    result libcs_##name parameters __asm__("__libc_" #name)
// NOLINTEND(bugprone-macro-parentheses)

DECLARE_NEXT(void *, malloc, (size_t bytes));
DECLARE_NEXT(void *, calloc, (size_t items, size_t size));
DECLARE_NEXT(void *, realloc, (void *memory, size_t bytes));
DECLARE_NEXT(void *, memalign, (size_t alignment, size_t bytes));
DECLARE_NEXT(void, free, (void *memory));
__attribute__((weak)) size_t
sanitizers_bytes(void) __asm__("__sanitizer_get_current_allocated_bytes");

UNSANITIZED static void *refuse(void) {
    errno = ENOMEM;
    return NULL;
}

UNSANITIZED static void *count(void *memory) {
    blocks += memory != NULL;
    return memory;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved
EXPORTED void *malloc(size_t bytes) {
    return fault_strikes(MEMORY_FAULT) ? refuse() : count(NEXT(malloc)(bytes));
}

EXPORTED void *calloc(size_t items, size_t size) {
    return fault_strikes(MEMORY_FAULT) ? refuse() : count(NEXT(calloc)(items, size));
}

EXPORTED void *aligned_alloc(size_t alignment, size_t bytes) {
    return fault_strikes(MEMORY_FAULT) ? refuse() : count(NEXT(memalign)(alignment, bytes));
}

EXPORTED void *realloc(void *memory, size_t bytes) {
    if (fault_strikes(MEMORY_FAULT))
        return refuse();
    blocks -= memory != NULL;
    return count(NEXT(realloc)(memory, bytes));
}

EXPORTED void free(void *memory) {
    blocks -= memory != NULL;
    NEXT(free)(memory);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

// LeakSanitizer excuses what the dynamic linker keeps, but only if that calls its malloc directly.
EXPORTED const char *excused_leaks(void) __asm__("__lsan_default_suppressions");
EXPORTED const char *excused_leaks(void) {
    return "leak:ld-linux";
}

// ---- Mappings and threads

static int64_t pages_in(size_t bytes) {
    return (int64_t)wf_divide_up(bytes, (size_t)sysconf(_SC_PAGESIZE));
}

WRAPPED(void *, mmap, (void *at, size_t bytes, int access, int flags, int file, off_t offset)) {
    if (fault_strikes(MEMORY_FAULT)) {
        errno = ENOMEM;
        return MAP_FAILED;
    }
    void *memory = real_mmap(at, bytes, access, flags, file, offset);
    mapped_pages += memory == MAP_FAILED ? 0 : pages_in(bytes);
    return memory;
}

WRAPPED(int, munmap, (void *memory, size_t bytes)) {
    mapped_pages -= pages_in(bytes);
    return real_munmap(memory, bytes);
}

typedef struct {
    void *(*body)(void *);
    void *argument;
} thread_job;

// What libc and a sanitizer allocate for a thread, before and after its body, is not to fail.
static void *follow_thread(void *given) {
    thread_job job = *(thread_job *)given;
    free(given);
    faults_follow_thread(true);
    void *result = job.body(job.argument);
    faults_follow_thread(false);
    return result;
}

// It allocates only if no earlier thread's stack is free, which would shift the later points.
WRAPPED(int, pthread_create,
        (pthread_t * thread, const pthread_attr_t *setup, void *(*body)(void *), void *argument)) {
    if (!faults_watch_thread())
        return real_pthread_create(thread, setup, body, argument);
    thread_job *job = malloc(sizeof *job);
    if (!job)
        return EAGAIN;
    *job = (thread_job){body, argument};
    faults_spare(true);
    int failure = real_pthread_create(thread, setup, follow_thread, job);
    faults_spare(false);
    if (failure)
        free(job);
    return failure;
}

// ---- hwloc does not survive a failed allocation, so it fails only as a whole

WRAPPED(int, hwloc_topology_init, (hwloc_topology_t * machine)) {
    if (fault_strikes(MEMORY_FAULT))
        return -1;
    faults_spare(true);
    return real_hwloc_topology_init(machine);
}

WRAPPED(void, hwloc_topology_destroy, (hwloc_topology_t machine)) {
    real_hwloc_topology_destroy(machine);
    faults_spare(false);
}

// A sanitizer's strdup and the like go round malloc, so its own count is the true one. TSan's
// creeps up with each session on a synthetic topology, where ASan's and the plain one stay exact,
// so the heap is left to those two builds.
static int64_t count_heap(void) {
#ifdef __SANITIZE_THREAD__
    return 0;
#else
    return sanitizers_bytes ? (int64_t)sanitizers_bytes() : blocks;
#endif
}

holdings faults_count_holdings(void) {
    return (holdings){count_heap(), mapped_pages, faults_count_descriptors()};
}
