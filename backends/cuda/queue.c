#include "backends/cuda/queue_parts.h"

#include <cublas_v2.h>

static void open_stream(wf_queue *queue) {
    cudaStream_t stream = NULL;
    cudaEvent_t mark = NULL;
    // A stream that blocks would wait for whatever else the program does on the default one.
    if (WF_IN_TURN(queue, cudaStreamCreateWithFlags, &stream, cudaStreamNonBlocking))
        queue->stream = stream;
    if (!WF_IN_TURN(queue, cudaEventCreateWithFlags, &mark, cudaEventDisableTiming))
        return;
    queue->mark = mark;
    wf_queue_note(queue, wf_cuda_pooled_open(queue->gpu, stream, &queue->pooled));
    queue->scratch.allocator = queue->counters.allocator = &queue->pooled.allocator;
}

wf_error *wf_queue_create(int gpu, bool tf32, wf_queue **queue) {
    WF_TRY(WF_NEW(queue, 1));
    **queue = (wf_queue){.gpu = gpu, .tf32 = tf32, .mutex = PTHREAD_MUTEX_INITIALIZER};
    wf_queue_begin_turn(*queue);
    open_stream(*queue);
    wf_error *error = wf_queue_end_turn(*queue);
    if (error) {
        wf_queue_free(*queue);
        *queue = NULL;
    }
    return error;
}

static void close_stream(cudaStream_t stream) {
    if (!stream)
        return;
    wf_cuda_released(cudaStreamSynchronize(stream));
    wf_cuda_released(cudaStreamDestroy(stream));
}

void wf_queue_free(wf_queue *queue) {
    if (!queue)
        return;
    wf_queue_begin_turn(queue);
    wf_buffer_free(&queue->scratch);
    wf_buffer_free(&queue->counters);
    if (queue->blas) {
        wf_cuda_released(cudaStreamSynchronize(queue->stream));
        wf_queue_check_blas(queue, cublasDestroy(queue->blas), "cublasDestroy");
    }
    close_stream(queue->stream);
    close_stream(queue->callbacks);
    if (queue->mark)
        wf_cuda_released(cudaEventDestroy(queue->mark));
    wf_cuda_timers_free(&queue->timers);
    wf_cuda_pooled_close(&queue->pooled);
    wf_error_free(wf_queue_end_turn(queue));
    pthread_mutex_destroy(&queue->mutex);
    wf_free(queue);
}

wf_allocator *wf_queue_pooled(wf_queue *queue) {
    return &queue->pooled.allocator;
}

// ---- Turns

void wf_queue_begin_turn(wf_queue *queue) {
    pthread_mutex_lock(&queue->mutex);
    queue->failure = wf_cuda_enter(queue->gpu, &queue->visit);
}

wf_error *wf_queue_end_turn(wf_queue *queue) {
    wf_error *error = wf_cuda_leave(&queue->visit, queue->failure);
    queue->failure = NULL;
    pthread_mutex_unlock(&queue->mutex);
    return error;
}

cudaStream_t wf_queue_stream(const wf_queue *queue) {
    return queue->stream;
}

bool wf_queue_note(wf_queue *queue, wf_error *error) {
    if (error)
        queue->failure = wf_error_first(queue->failure, error);
    return !queue->failure;
}

bool wf_queue_check(wf_queue *queue, cudaError_t status, const char *call) {
    return wf_queue_note(queue, wf_cuda_check(queue->gpu, status, call));
}

void wf_queue_copy(wf_queue *queue, wf_direction direction, void *to, const void *from,
                   size_t bytes) {
    enum cudaMemcpyKind kind = direction == WF_TO_GPU     ? cudaMemcpyHostToDevice
                               : direction == WF_FROM_GPU ? cudaMemcpyDeviceToHost
                                                          : cudaMemcpyDeviceToDevice;
    if (bytes)
        (void)WF_IN_TURN(queue, cudaMemcpyAsync, to, from, bytes, kind, queue->stream);
}

void wf_queue_zero(wf_queue *queue, void *to, size_t bytes) {
    if (bytes)
        (void)WF_IN_TURN(queue, cudaMemsetAsync, to, 0, bytes, queue->stream);
}

void *wf_queue_scratch(wf_queue *queue, size_t bytes) {
    if (queue->failure || !wf_queue_note(queue, wf_buffer_reserve(&queue->scratch, bytes, 1)))
        return NULL;
    return queue->scratch.data;
}

unsigned *wf_queue_counters(wf_queue *queue) {
    wf_buffer *counters = &queue->counters;
    if (!counters->data && !queue->failure &&
        wf_queue_note(queue, wf_buffer_reserve(counters, WF_QUEUE_COUNTERS, sizeof(unsigned)))) {
        wf_queue_zero(queue, counters->data, counters->capacity);
        if (queue->failure)
            wf_buffer_free(counters);
    }
    return queue->failure ? NULL : counters->data;
}

// ---- cuBLAS

bool wf_queue_check_blas(wf_queue *queue, int status, const char *call) {
    if (status == CUBLAS_STATUS_SUCCESS)
        return !queue->failure;
    if (status == CUBLAS_STATUS_ALLOC_FAILED)
        return wf_queue_check(queue, cudaErrorMemoryAllocation, call);
    return wf_queue_note(queue, wf_fail(WF_UNAVAILABLE, "cuda:%d failed in %s: %s", queue->gpu,
                                        call, cublasGetStatusString((cublasStatus_t)status)));
}

// With a handle to each stream, and atomics left off, cuBLAS gives the same bits on every run.
static void open_blas(wf_queue *queue) {
    cublasHandle_t blas = NULL;
    cublasMath_t math = queue->tf32 ? CUBLAS_TF32_TENSOR_OP_MATH : CUBLAS_DEFAULT_MATH;
    if (!wf_queue_check_blas(queue, cublasCreate(&blas), "cublasCreate"))
        return;
    if (wf_queue_check_blas(queue, cublasSetStream(blas, queue->stream), "cublasSetStream") &&
        wf_queue_check_blas(queue, cublasSetMathMode(blas, math), "cublasSetMathMode"))
        queue->blas = blas;
    else
        wf_queue_check_blas(queue, cublasDestroy(blas), "cublasDestroy");
}

struct cublasContext *wf_queue_blas(wf_queue *queue) {
    if (!queue->blas && !queue->failure)
        open_blas(queue);
    return queue->failure ? NULL : queue->blas;
}
