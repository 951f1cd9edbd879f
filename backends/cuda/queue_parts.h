// A queue's insides, and the functions of backends/accelerator.h that work on them.
#ifndef WF_BACKENDS_CUDA_QUEUE_PARTS_H
#define WF_BACKENDS_CUDA_QUEUE_PARTS_H

#include <pthread.h>

#include "backends/cuda/memory.h"
#include "backends/cuda/queue.h"

typedef struct {
    cudaEvent_t *events; // a start and a stop for each timer
    size_t event_count, capacity;
    size_t started; // since the last finish
    // An event whose time on the host's clock is known, unless that is 0.
    cudaEvent_t anchor;
    uint64_t anchor_time;
} wf_cuda_timers;

struct wf_queue {
    int gpu;
    bool tf32;
    cudaStream_t stream;
    cudaEvent_t mark; // the end of the work so far, for whoever is about to wait for it
    wf_cuda_allocator pooled;

    pthread_mutex_t mutex; // held for a turn, and guards the rest
    wf_cuda_visit visit;
    wf_error *failure;
    wf_buffer scratch;
    wf_cuda_timers timers;
    // Most queues never need these, so they are made on demand.
    wf_buffer counters;
    struct cublasContext *blas;
    cudaStream_t callbacks;
};

// Calls a CUDA function unless the turn has failed, and gives whether the turn is still sound.
#define WF_IN_TURN(queue, function, ...)                                                           \
    (!(queue)->failure && wf_queue_check(queue, function(__VA_ARGS__), #function))

// queue.c
wf_error *wf_queue_create(int gpu, bool tf32, wf_queue **queue);
void wf_queue_free(wf_queue *queue);
wf_allocator *wf_queue_pooled(wf_queue *queue);
void wf_queue_begin_turn(wf_queue *queue);
wf_error *wf_queue_end_turn(wf_queue *queue);
void wf_queue_copy(wf_queue *queue, wf_direction direction, void *to, const void *from,
                   size_t bytes);
void wf_queue_zero(wf_queue *queue, void *to, size_t bytes);

// waiting.c
void wf_queue_follow(wf_queue *queue, wf_queue *other);
wf_error *wf_queue_finish(wf_queue *queue);
wf_error *wf_queue_notify(wf_queue *queue, wf_queue_callback *callback, void *context);

// timers.c
size_t wf_queue_start_timer(wf_queue *queue);
void wf_queue_stop_timer(wf_queue *queue, size_t timer);
wf_error *wf_queue_read_timer(wf_queue *queue, size_t timer, wf_interval *interval);
void wf_cuda_timers_free(wf_cuda_timers *timers);

#endif
