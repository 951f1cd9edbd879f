// What the runtime asks of a GPU back end, which is a module (see runtime/module.h).
//
// Work goes into queues. A queue does its work in order, some time after it was put there, so
// whatever the work touches must stay as it is until the queue has been waited for.
#ifndef WF_BACKENDS_ACCELERATOR_H
#define WF_BACKENDS_ACCELERATOR_H

#include <stdbool.h>
#include <stdint.h>

#include "base/clock.h"
#include "base/memory.h"

typedef struct wf_queue wf_queue;
typedef struct wf_tensor_kernels wf_tensor_kernels; // backends/tensor.h
typedef struct wf_sparse_kernels wf_sparse_kernels; // backends/sparse.h

typedef struct {
    char name[64];
    size_t free_bytes;
    double flops;                        // a second, in fp32
    double memory_bytes, transfer_bytes; // a second: within the device, and to or from the host
} wf_gpu_facts;

typedef enum { WF_TO_GPU, WF_FROM_GPU, WF_WITHIN_GPU } wf_direction;

// Called once, on a thread of the driver's, where it must neither block nor use a queue. It owns
// `error`, which is NULL unless the device failed.
typedef void wf_queue_callback(void *context, wf_error *error);

typedef struct {
    // Fails with WF_UNAVAILABLE, saying why, if there is no driver or no such device.
    wf_error *(*describe)(int gpu, wf_gpu_facts *facts);

    // With `tf32`, matrix products may round their operands to 10 bits.
    wf_error *(*queue_create)(int gpu, bool tf32, wf_queue **queue);
    // Waits for its work first. All that came from its `pooled` must have been given back.
    void (*queue_free)(wf_queue *queue);

    // ---- Memory. Any thread may use these allocators, inside a turn or not.

    // On the device, for this queue's work and that of queues which follow it. It never blocks.
    wf_allocator *(*pooled)(wf_queue *queue);
    // On the device, for any queue, and for as long as the process. It may wait for the device.
    wf_allocator *(*lasting)(int gpu);
    // On the host, where copies need no staging and kernels may write. It may wait likewise.
    wf_allocator *(*pinned)(int gpu);

    // ---- A thread takes a turn at a queue to put work there.

    void (*begin_turn)(wf_queue *queue);
    // Gives the turn's first failure. The thread's current device is what it was before the turn.
    wf_error *(*end_turn)(wf_queue *queue);

    // Unless the host's side is pinned, it may wait for the queue.
    void (*copy)(wf_queue *queue, wf_direction direction, void *to, const void *from, size_t bytes);
    void (*zero)(wf_queue *queue, void *to, size_t bytes);
    // Sets rows[i] to first + i * width.
    void (*point_at_rows)(wf_queue *queue, float **rows, float *first, size_t count, size_t width);
    // Later work waits for all that is in `other` now. No thread may be taking a turn there.
    void (*follow)(wf_queue *queue, wf_queue *other);
    // Times the work put there between these two. They are numbered from 0 after each `finish`.
    size_t (*start_timer)(wf_queue *queue);
    void (*stop_timer)(wf_queue *queue, size_t timer);

    const wf_tensor_kernels *tensor;
    const wf_sparse_kernels *sparse;

    // ---- Outside turns

    // Blocks until the work so far is done.
    wf_error *(*finish)(wf_queue *queue);
    // Has `callback` called then instead, also if the work fails; but not if this itself does.
    wf_error *(*notify)(wf_queue *queue, wf_queue_callback *callback, void *context);
    // After `finish` and before the next turn: when that work ran, by wf_clock_nanoseconds.
    wf_error *(*read_timer)(wf_queue *queue, size_t timer, wf_interval *interval);
} wf_accelerator;

#endif
