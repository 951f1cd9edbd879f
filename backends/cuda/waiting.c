// The three ways to wait for a queue: in another queue, on a thread, and with a callback.
#include "backends/cuda/queue_parts.h"

// A wait is for the event as it was last recorded, so one event serves them all.
static bool wait_in(wf_queue *queue, cudaStream_t stream, const wf_queue *awaited) {
    return WF_IN_TURN(queue, cudaEventRecord, awaited->mark, awaited->stream) &&
           WF_IN_TURN(queue, cudaStreamWaitEvent, stream, awaited->mark, 0);
}

void wf_queue_follow(wf_queue *queue, wf_queue *other) {
    if (other != queue)
        wait_in(queue, queue->stream, other);
}

wf_error *wf_queue_finish(wf_queue *queue) {
    wf_cuda_visit visit;
    wf_error *error = wf_cuda_enter(queue->gpu, &visit);
    // Whatever else has failed, the caller may go on to free what the work touches.
    error = wf_error_first(error, WF_CUDA(queue->gpu, cudaStreamSynchronize, queue->stream));
    pthread_mutex_lock(&queue->mutex);
    queue->timers.started = 0;
    queue->timers.anchor_time = 0;
    pthread_mutex_unlock(&queue->mutex);
    return wf_cuda_leave(&visit, error);
}

typedef struct {
    wf_queue_callback *callback;
    void *context;
    int gpu;
} notice;

// Nothing here may need the driver, so it cannot use wf_cuda_fail.
static void deliver(cudaStream_t stream, cudaError_t status, void *data) {
    (void)stream;
    notice own = *(notice *)data;
    wf_free(data);
    own.callback(own.context, status == cudaSuccess ? NULL
                                                    : wf_fail(WF_UNAVAILABLE, "cuda:%d failed: %s",
                                                              own.gpu, cudaGetErrorString(status)));
}

static bool open_callbacks(wf_queue *queue) {
    cudaStream_t stream = NULL;
    if (!queue->callbacks &&
        WF_IN_TURN(queue, cudaStreamCreateWithFlags, &stream, cudaStreamNonBlocking))
        queue->callbacks = stream;
    return !queue->failure;
}

// A callback holds up its stream, so it gets one to itself. Unlike cudaLaunchHostFunc's, this kind
// is also called if the device fails.
wf_error *wf_queue_notify(wf_queue *queue, wf_queue_callback *callback, void *context) {
    notice *sent = NULL;
    WF_TRY(WF_NEW(&sent, 1));
    *sent = (notice){callback, context, queue->gpu};
    wf_queue_begin_turn(queue);
    bool is_sent = open_callbacks(queue) && wait_in(queue, queue->callbacks, queue) &&
                   WF_IN_TURN(queue, cudaStreamAddCallback, queue->callbacks, deliver, sent, 0);
    wf_error *error = wf_queue_end_turn(queue);
    if (!is_sent) {
        wf_free(sent);
        return error;
    }
    wf_error_free(error); // It is about another device, and the callback is on its way.
    return NULL;
}
