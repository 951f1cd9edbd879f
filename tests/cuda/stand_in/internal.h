// What the stand-in's files share. One lock guards all of it, and is held while work is done.
#ifndef WF_TESTS_CUDA_STAND_IN_INTERNAL_H
#define WF_TESTS_CUDA_STAND_IN_INTERNAL_H

#include <pthread.h>
#include <stand_in.h>

#include "base/memory.h"
#include "tests/cuda/control.h"

#pragma GCC visibility push(hidden)

// ---- calls.c

enum { MOST_GPUS = 16 };

extern pthread_mutex_t the_lock;
extern stand_in_settings settings;
extern stand_in_counts counts;
extern cudaError_t device_failure; // It takes all devices with it.
extern _Thread_local int current_gpu;
extern _Thread_local bool is_in_callback;

typedef enum { PLAIN_CALL, ALLOCATION, RELEASE } call_kind;

// Takes the lock, and gives what the call must fail with, if anything.
cudaError_t begin_call(call_kind kind);
cudaError_t end_call(cudaError_t status);

// The body of a function of the runtime's, which evaluates `action` unless the call fails first.
#define RETURN_CALL(kind, action)                                                                  \
    cudaError_t refusal = begin_call(kind);                                                        \
    return end_call(refusal ? refusal : (action))

void fail_device(cudaError_t status, const char *format, ...) WF_PRINTF(2, 3);

// Zeroed memory for the stand-in's own use. It aborts if there is none.
void *must_allocate(size_t bytes);
void *must_map(size_t bytes);
// The same as must_allocate and free, for what the caller of the runtime could leak.
void *new_object(size_t bytes);
void free_object(void *object);

// ---- streams.c

extern int working_gpu; // whose work is being done

// Refuses a stream that is not the current device's.
cudaError_t check_stream(cudaStream_t stream);
// Such work is dropped if the device has failed by then.
void enqueue(cudaStream_t stream, stand_in_work *work, const void *arguments, size_t size);
// Such work is not.
void enqueue_always(cudaStream_t stream, stand_in_work *work, const void *arguments, size_t size);

// ---- memory.c

enum { GRANULE = 256, PINNED = MOST_GPUS };
#define ARENA_BYTES ((size_t)16 << 30)

// Device memory is the arena's first half, and pinned memory its second.
extern char *arena;
typedef struct {
    uint16_t usable : 9; // bytes, from its start
    uint16_t owner : 7;  // a GPU, or PINNED
} granule;
extern granule *granules;

// Lets this thread touch device memory, or stops it.
void open_device_memory(bool is_open);
// Says what is wrong with the working GPU touching these bytes, or gives NULL.
const char *judge_access(const void *memory, size_t bytes);

// ---- blocks.c

enum { MOST_THREADS = 1024, STACK_BYTES = 68 << 10 };
#define ALL_STACK_BYTES ((size_t)MOST_THREADS * STACK_BYTES)

extern char *stacks; // of kernels' threads

// Leaves the running kernel, once the device has failed.
_Noreturn void abandon_kernel(void);

// ---- accesses.c

// Keeps the next block from finding what this one wrote.
void poison_shared_memory(void);
// Where code lies in the module, for addr2line.
size_t offset_in_module(const void *code);

#pragma GCC visibility pop

#endif
