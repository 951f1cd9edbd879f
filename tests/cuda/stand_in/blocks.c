// Running a kernel. Blocks run one at a time, and a block's threads are fibers that each run until
// they must wait. A thread that never does passes its stack straight on to the next.
//
// Every other launch runs its blocks and threads backwards, to expose a reliance on their order.
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "base/float_mode.h"
#include "tests/cuda/stand_in/internal.h"

enum { LANES = 32, MOST_ARGUMENT_BYTES = 4096 + 16 };

// For __builtin_setjmp, which unlike swapcontext makes no system call.
typedef void *place[5];

typedef struct {
    place paused;
    uint3 index;
    unsigned mask, source; // of the exchange that it waits in
    uint64_t offered;
    stand_in_exchanged got;
} thread;

typedef struct {
    unsigned waiting, gone; // lanes
} warp;

typedef struct {
    uint3 grid, block;
    stand_in_work *work;
    size_t size;
    bool backwards;
    alignas(max_align_t) char arguments[MOST_ARGUMENT_BYTES];
} launch;

uint3 threadIdx, blockIdx, blockDim, gridDim;
char *stacks;

static launch kernel; // In the module's own memory, which kernels may read.
static place launcher;
static thread threads[MOST_THREADS];
static size_t thread_count;

static place fiber_starts[MOST_THREADS];
static size_t fibers_made;

static struct {
    size_t running, started, ended;
    warp warps[MOST_THREADS / LANES];
    size_t ready_begin, ready_end; // in a ring
    size_t at_barrier, votes;
    size_t fibers_used, spare_count;
} block;
static uint16_t ready[MOST_THREADS], at_barrier[MOST_THREADS], spare_fibers[MOST_THREADS];

__attribute__((noinline)) _Noreturn static void go_to(place target) {
    __builtin_longjmp(target, 1);
}

void abandon_kernel(void) {
    go_to(launcher);
}

// ---- Who runs next

static void make_ready(size_t number) {
    ready[block.ready_end++ % MOST_THREADS] = (uint16_t)number;
}

static bool can_start_thread(void) {
    return block.ready_begin == block.ready_end && block.started < thread_count;
}

static void run_fiber(void);

_Noreturn static void make_fiber(size_t fiber) {
    char *stack = stacks + fiber * STACK_BYTES;
    mprotect(stack, 4096, PROT_NONE);
    ucontext_t context;
    getcontext(&context);
    // Staggered, so that the stacks' tops do not all compete for the same lines of the cache.
    context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_BYTES - fiber % 16 * 256};
    context.uc_link = NULL;
    makecontext(&context, run_fiber, 0);
    setcontext(&context);
    abort();
}

_Noreturn static void run_another(void) {
    if (block.ready_begin != block.ready_end) {
        block.running = ready[block.ready_begin++ % MOST_THREADS];
        threadIdx = threads[block.running].index;
        go_to(threads[block.running].paused);
    }
    if (block.started < thread_count) {
        size_t fiber = block.spare_count ? spare_fibers[--block.spare_count] : block.fibers_used++;
        if (fiber == fibers_made)
            make_fiber(fiber);
        go_to(fiber_starts[fiber]);
    }
    if (block.ended < thread_count)
        fail_device(cudaErrorLaunchFailure, "the threads of block %u wait for each other forever",
                    blockIdx.x);
    go_to(launcher);
}

__attribute__((noinline)) static void pause_thread(void) {
    if (!__builtin_setjmp(threads[block.running].paused))
        run_another();
}

// ---- Barriers and exchanges. Neither waits for a thread that has ended.

static void try_barrier(void) {
    if (block.at_barrier + block.ended < thread_count)
        return;
    for (size_t i = 0; i < block.at_barrier; i++) {
        threads[at_barrier[i]].got.votes = (unsigned)block.votes;
        make_ready(at_barrier[i]);
    }
    block.at_barrier = block.votes = 0;
}

unsigned stand_in_barrier(bool vote) {
    at_barrier[block.at_barrier++] = (uint16_t)block.running;
    block.votes += vote;
    try_barrier();
    pause_thread();
    return threads[block.running].got.votes;
}

static void try_exchange(size_t warp_number, unsigned mask) {
    warp *w = &block.warps[warp_number];
    thread *lanes = &threads[warp_number * LANES];
    unsigned present = mask & ~w->gone;
    if ((w->waiting & present) != present)
        return;
    unsigned votes = 0;
    for (unsigned left = present; left; left &= left - 1) {
        const thread *t = &lanes[__builtin_ctz(left)];
        if (t->mask != mask)
            return;
        votes |= t->offered ? left & -left : 0;
    }
    w->waiting &= ~present;
    for (unsigned i = 0; i < LANES; i++) {
        unsigned lane = kernel.backwards ? LANES - 1 - i : i;
        thread *t = &lanes[lane];
        if (!(present >> lane & 1))
            continue;
        t->got = (stand_in_exchanged){lanes[t->source].offered, votes};
        if (!(present >> t->source & 1))
            stand_in_poison(&t->got.value, sizeof t->got.value);
        make_ready(warp_number * LANES + lane);
    }
}

stand_in_exchanged stand_in_exchange(unsigned mask, uint64_t value, unsigned source) {
    thread *own = &threads[block.running];
    unsigned lane = 1U << block.running % LANES;
    if (!(mask & lane)) {
        fail_device(cudaErrorLaunchFailure, "the code at %#zx left its own lane out of a mask",
                    offset_in_module(__builtin_return_address(0)));
        abandon_kernel();
    }
    own->mask = mask;
    own->offered = value;
    own->source = source % LANES;
    block.warps[block.running / LANES].waiting |= lane;
    try_exchange(block.running / LANES, mask);
    pause_thread();
    return own->got;
}

static void end_thread(void) {
    size_t number = block.running / LANES;
    warp *w = &block.warps[number];
    w->gone |= 1U << block.running % LANES;
    block.ended++;
    for (unsigned left = w->waiting; left; left &= (left - 1) & w->waiting)
        try_exchange(number, threads[number * LANES + __builtin_ctz(left)].mask);
    try_barrier();
}

// ---- Threads, blocks and grids

__attribute__((noinline)) _Noreturn static void run_threads(void) {
    size_t fiber = (size_t)((char *)__builtin_frame_address(0) - stacks) / STACK_BYTES;
    while (can_start_thread()) {
        block.running = kernel.backwards ? thread_count - 1 - block.started : block.started;
        block.started++;
        threadIdx = threads[block.running].index;
        kernel.work(kernel.arguments);
        end_thread();
    }
    spare_fibers[block.spare_count++] = (uint16_t)fiber;
    run_another();
}

// This frame lasts, so a fiber can start afresh from it, even after a kernel was abandoned.
static void run_fiber(void) {
    (void)__builtin_setjmp(fiber_starts[fibers_made++]);
    run_threads();
}

__attribute__((noinline)) static void run_block(void) {
    for (size_t i = 0; i < WF_COUNT(block.warps); i++)
        block.warps[i] = (warp){0, 0};
    if (thread_count % LANES)
        block.warps[thread_count / LANES].gone = ~0U << thread_count % LANES;
    block.started = block.ended = block.ready_begin = block.ready_end = 0;
    block.at_barrier = block.votes = block.fibers_used = block.spare_count = 0;
    if (!__builtin_setjmp(launcher))
        run_another();
}

static size_t volume(uint3 size) {
    return (size_t)size.x * size.y * size.z;
}

static uint3 index_in(uint3 size, size_t number) {
    if (size.y == 1 && size.z == 1)
        return (uint3){(unsigned)number, 0, 0};
    return (uint3){number % size.x, number / size.x % size.y, number / size.x / size.y};
}

static void run_grid(const void *arguments) {
    memcpy(&kernel, arguments, offsetof(launch, arguments) + ((const launch *)arguments)->size);
    gridDim = kernel.grid;
    blockDim = kernel.block;
    thread_count = volume(blockDim);
    for (size_t i = 0; i < thread_count; i++)
        threads[i].index = index_in(blockDim, i);
    wf_float_mode outer = wf_float_mode_enter();
    for (size_t i = 0, count = volume(gridDim); i < count && !device_failure; i++) {
        blockIdx = index_in(gridDim, kernel.backwards ? count - 1 - i : i);
        run_block();
        poison_shared_memory();
    }
    wf_float_mode_restore(outer);
}

static cudaError_t add_launch(cudaStream_t stream, launch *l) {
    if (volume(l->grid) == 0 || l->grid.x > INT32_MAX || WF_MAX(l->grid.y, l->grid.z) > 65535 ||
        volume(l->block) == 0 || volume(l->block) > MOST_THREADS)
        return cudaErrorInvalidConfiguration;
    cudaError_t status = check_stream(stream);
    if (status)
        return status;
    if (!stacks)
        stacks = must_map(ALL_STACK_BYTES);
    l->backwards = counts.launches++ % 2;
    enqueue(stream, run_grid, l, offsetof(launch, arguments) + l->size);
    return cudaSuccess;
}

cudaError_t stand_in_launch(cudaStream_t stream, uint3 grid, uint3 block_size, stand_in_work *work,
                            const void *arguments, size_t size) {
    launch made = {.grid = grid, .block = block_size, .work = work, .size = size};
    memcpy(made.arguments, arguments, size);
    RETURN_CALL(PLAIN_CALL, add_launch(stream, &made));
}
