// Streams and events. A wait does only the work that it depends on, so that whatever depends on
// more than it says finds that undone.
#include <signal.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "tests/cuda/stand_in/internal.h"

typedef struct item {
    struct item *next;
    stand_in_work *work;
    bool is_for_device;
    alignas(max_align_t) char arguments[];
} item;

struct CUstream_st {
    int gpu;
    item *first, *last;
    size_t callbacks;
    struct CUstream_st *next_calling; // among those that have callbacks
};

// One recording of an event.
typedef struct {
    cudaStream_t stream; // NULL once it has been reached
    uint64_t time;
    size_t holders;
} mark;

struct CUevent_st {
    int gpu;
    bool is_timed;
    mark *latest;
};

int working_gpu;

static item *append(cudaStream_t stream, stand_in_work *work, const void *arguments, size_t size) {
    item *added = must_allocate(sizeof *added + size);
    added->work = work;
    memcpy(added->arguments, arguments, size);
    *(stream->first ? &stream->last->next : &stream->first) = added;
    return stream->last = added;
}

void enqueue(cudaStream_t stream, stand_in_work *work, const void *arguments, size_t size) {
    append(stream, work, arguments, size)->is_for_device = true;
}

void enqueue_always(cudaStream_t stream, stand_in_work *work, const void *arguments, size_t size) {
    append(stream, work, arguments, size);
}

static void do_next(cudaStream_t stream) {
    item *next = stream->first;
    stream->first = next->next;
    working_gpu = stream->gpu;
    if (!next->is_for_device) {
        next->work(next->arguments);
    } else if (!device_failure) {
        open_device_memory(true);
        next->work(next->arguments);
        open_device_memory(false);
    }
    free(next);
}

cudaError_t check_stream(cudaStream_t stream) {
    return stream && stream->gpu == current_gpu ? cudaSuccess : cudaErrorInvalidResourceHandle;
}

static cudaError_t submit(cudaStream_t stream, stand_in_work *work, const void *arguments,
                          size_t size) {
    cudaError_t status = check_stream(stream);
    if (!status)
        enqueue(stream, work, arguments, size);
    return status ? status : cudaPeekAtLastError();
}

cudaError_t stand_in_submit(cudaStream_t stream, stand_in_work *work, const void *arguments,
                            size_t size) {
    RETURN_CALL(PLAIN_CALL, submit(stream, work, arguments, size));
}

// ---- Streams

static cudaError_t create_stream(cudaStream_t *stream) {
    *stream = new_object(sizeof **stream);
    (*stream)->gpu = current_gpu;
    return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags) {
    (void)flags; // They matter only beside a default stream.
    RETURN_CALL(ALLOCATION, create_stream(stream));
}

static cudaError_t drain(cudaStream_t stream) {
    while (stream->first)
        do_next(stream);
    return device_failure;
}

// Even a wait that fails leaves no work running.
cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    cudaError_t refusal = begin_call(PLAIN_CALL);
    cudaError_t status = drain(stream);
    return end_call(status ? status : refusal);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    begin_call(RELEASE);
    cudaError_t status = drain(stream);
    free_object(stream);
    return end_call(status);
}

// ---- Events

static void let_go(mark *held) {
    if (held && --held->holders == 0)
        free(held);
}

static cudaError_t reach(const mark *awaited) {
    while (awaited && awaited->stream)
        do_next(awaited->stream);
    return device_failure;
}

static void pass_mark(const void *arguments) {
    mark *passed = *(mark *const *)arguments;
    passed->stream = NULL;
    passed->time = wf_clock_nanoseconds();
    let_go(passed);
}

static void await_mark(const void *arguments) {
    mark *awaited = *(mark *const *)arguments;
    reach(awaited);
    let_go(awaited);
}

static cudaError_t create_event(cudaEvent_t *event, unsigned flags) {
    *event = new_object(sizeof **event);
    **event = (struct CUevent_st){current_gpu, !(flags & cudaEventDisableTiming), NULL};
    return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags) {
    RETURN_CALL(PLAIN_CALL, create_event(event, flags));
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
    begin_call(RELEASE);
    let_go(event->latest);
    free_object(event);
    return end_call(device_failure);
}

static cudaError_t record(cudaEvent_t event, cudaStream_t stream) {
    if (!stream || event->gpu != stream->gpu)
        return cudaErrorInvalidResourceHandle;
    let_go(event->latest);
    event->latest = must_allocate(sizeof *event->latest);
    *event->latest = (mark){.stream = stream, .holders = 2};
    enqueue_always(stream, pass_mark, &event->latest, sizeof event->latest);
    return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    RETURN_CALL(PLAIN_CALL, record(event, stream));
}

static cudaError_t wait_for(cudaStream_t stream, cudaEvent_t event) {
    if (event->latest) {
        event->latest->holders++;
        enqueue_always(stream, await_mark, &event->latest, sizeof event->latest);
    }
    return cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
    RETURN_CALL(PLAIN_CALL, flags ? cudaErrorInvalidValue : wait_for(stream, event));
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
    RETURN_CALL(PLAIN_CALL, reach(event->latest));
}

static cudaError_t measure(float *milliseconds, cudaEvent_t start, cudaEvent_t end) {
    if (!start->is_timed || !end->is_timed || !start->latest || !end->latest)
        return cudaErrorInvalidResourceHandle;
    if (start->latest->stream || end->latest->stream)
        return cudaErrorNotReady;
    *milliseconds = (float)((double)(int64_t)(end->latest->time - start->latest->time) * 1e-6);
    return cudaSuccess;
}

cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t end) {
    RETURN_CALL(PLAIN_CALL, measure(milliseconds, start, end));
}

// ---- Callbacks. Nobody need wait for one, so a thread does the work that leads up to it.

typedef struct {
    cudaStream_t stream;
    cudaStreamCallback_t function;
    void *data;
} callback_call;

static cudaStream_t calling;
static pthread_cond_t callback_added = PTHREAD_COND_INITIALIZER;
static pthread_t server;
static bool has_server;

static void call_back(const void *arguments) {
    const callback_call *call = arguments;
    cudaStream_t *link = &calling;
    while (*link != call->stream)
        link = &(*link)->next_calling;
    if (--call->stream->callbacks == 0)
        *link = call->stream->next_calling;
    is_in_callback = true;
    call->function(call->stream, device_failure, call->data);
    is_in_callback = false;
}

static void *serve_callbacks(void *unused) {
    pthread_mutex_lock(&the_lock);
    while (has_server) {
        if (calling)
            do_next(calling);
        else
            pthread_cond_wait(&callback_added, &the_lock);
    }
    pthread_mutex_unlock(&the_lock);
    return unused;
}

static bool start_server(void) {
    sigset_t all;
    sigset_t own;
    sigfillset(&all);
    sigdelset(&all, SIGSEGV);
    pthread_sigmask(SIG_SETMASK, &all, &own);
    bool is_started = pthread_create(&server, NULL, serve_callbacks, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &own, NULL);
    return is_started;
}

// ThreadSanitizer sleeps for a second at the end of a process that still has other threads.
__attribute__((destructor)) static void stop_server(void) {
    pthread_mutex_lock(&the_lock);
    bool had_server = has_server;
    has_server = false;
    pthread_cond_signal(&callback_added);
    pthread_mutex_unlock(&the_lock);
    if (had_server)
        pthread_join(server, NULL);
}

static cudaError_t add_callback(callback_call call) {
    has_server = has_server || start_server();
    if (!has_server)
        return cudaErrorMemoryAllocation;
    enqueue_always(call.stream, call_back, &call, sizeof call);
    if (call.stream->callbacks++ == 0) {
        call.stream->next_calling = calling;
        calling = call.stream;
    }
    pthread_cond_signal(&callback_added);
    return cudaSuccess;
}

cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t callback, void *data,
                                  unsigned flags) {
    callback_call call = {stream, callback, data};
    RETURN_CALL(PLAIN_CALL, flags ? cudaErrorInvalidValue : add_callback(call));
}
