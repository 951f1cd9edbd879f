// Checking each of a kernel's loads and stores. The compiler calls these functions, which are the
// ones that it expects of a sanitizer (see sources.am).
#include "tests/cuda/stand_in/internal.h"

// The module's own memory holds constants, parameters and __shared__ variables.
extern const char module_begin[] __asm__("__ehdr_start") __attribute__((visibility("hidden")));
extern const char module_end[] __asm__("_end") __attribute__((visibility("hidden")));

static struct {
    void *at;
    size_t bytes;
} shared_writes[1 << 14];
static size_t shared_write_count;

size_t offset_in_module(const void *code) {
    return (uintptr_t)code - (uintptr_t)module_begin;
}

void poison_shared_memory(void) {
    for (size_t i = 0; i < shared_write_count; i++)
        stand_in_poison(shared_writes[i].at, shared_writes[i].bytes);
    shared_write_count = 0;
}

static bool is_on_fiber(const void *at) {
    return stacks && (uintptr_t)at - (uintptr_t)stacks < ALL_STACK_BYTES;
}

__attribute__((noinline)) static void check_slowly(void *at, size_t bytes, bool writes,
                                                   const void *code) {
    const char *wrong = judge_access(at, bytes);
    if (!wrong)
        return;
    fail_device(cudaErrorIllegalAddress,
                "thread %u of block %u %s %zu bytes %s, in the code at %#zx", threadIdx.x,
                blockIdx.x, writes ? "wrote" : "read", bytes, wrong, offset_in_module(code) - 1);
    abandon_kernel();
}

// The host's code in the same files comes here too, but not on a fiber.
static inline void check(void *at, size_t bytes, bool writes, const void *code) {
    if (is_on_fiber(at) || !is_on_fiber(__builtin_frame_address(0)))
        return;
    if (offset_in_module(at) < offset_in_module(module_end)) {
        if (writes && shared_write_count < WF_COUNT(shared_writes)) {
            shared_writes[shared_write_count].at = at;
            shared_writes[shared_write_count++].bytes = bytes;
        }
        return;
    }
    size_t offset = (uintptr_t)at - (uintptr_t)arena;
    granule g = arena && offset < ARENA_BYTES ? granules[offset / GRANULE] : (granule){0, 0};
    if (offset % GRANULE + bytes > g.usable || g.owner != working_gpu)
        check_slowly(at, bytes, writes, code);
}

// NOLINTBEGIN(bugprone-macro-parentheses): `parameters` brings its own
#define HOOK(name, parameters, bytes, writes)                                                      \
    void check_##name parameters __asm__("__asan_" #name "_noabort");                              \
    void check_##name parameters {                                                                 \
        check(at, bytes, writes, __builtin_return_address(0));                                     \
    }
// NOLINTEND(bugprone-macro-parentheses)
#define HOOKS(bytes)                                                                               \
    HOOK(load##bytes, (void *at), bytes, false)                                                    \
    HOOK(store##bytes, (void *at), bytes, true)

HOOKS(1)
HOOKS(2)
HOOKS(4)
HOOKS(8)
HOOKS(16)
HOOK(loadN, (void *at, size_t bytes), bytes, false)
HOOK(storeN, (void *at, size_t bytes), bytes, true)

// There is no shadow of the stack to clear.
void before_no_return(void) __asm__("__asan_handle_no_return");
void before_no_return(void) {
}

typedef struct {
    const char *file;
    uint32_t line;
} source_place;

void refuse_pointer(const source_place *place,
                    const void *at) __asm__("__ubsan_handle_type_mismatch_v1");
void refuse_pointer(const source_place *place, const void *at) {
    fail_device(cudaErrorMisalignedAddress, "%s:%u used the misaligned address %p", place->file,
                place->line, at);
    if (is_on_fiber(__builtin_frame_address(0)))
        abandon_kernel();
}
