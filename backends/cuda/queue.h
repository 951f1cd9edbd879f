// A queue, as the code that puts work there sees it. All of this is for use during a turn.
#ifndef WF_BACKENDS_CUDA_QUEUE_H
#define WF_BACKENDS_CUDA_QUEUE_H

#include <cuda_runtime_api.h>

#include "backends/accelerator.h"

cudaStream_t wf_queue_stream(const wf_queue *queue);

// The turn keeps its first failure, and takes no more work after one. This takes `error`, which may
// be NULL, and returns whether the turn is still sound.
bool wf_queue_note(wf_queue *queue, wf_error *error);
// The same for what the CUDA function named `call` returned.
bool wf_queue_check(wf_queue *queue, cudaError_t status, const char *call);

static inline bool wf_queue_is_sound(wf_queue *queue) {
    return wf_queue_note(queue, NULL);
}

// Device memory for the work of one call of a kernel table's function, which the next may reuse.
// NULL if the turn has failed.
void *wf_queue_scratch(wf_queue *queue, size_t bytes);

// Counters on the device, which a kernel finds at 0 and must leave at 0. NULL likewise.
enum { WF_QUEUE_COUNTERS = 512 };
unsigned *wf_queue_counters(wf_queue *queue);

// A cublasHandle_t that works in the queue, with its choice of TF32. NULL if the turn has failed.
struct cublasContext *wf_queue_blas(wf_queue *queue);
// wf_queue_check for a cublasStatus_t.
bool wf_queue_check_blas(wf_queue *queue, int status, const char *call);

#endif
