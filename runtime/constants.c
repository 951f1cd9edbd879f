#include "runtime/constants.h"

#include <pthread.h>

// Values that fit a core's cache are read faster if no other core holds the same lines.
enum { MOST_PRIVATE_BYTES = 2 << 20 };

struct wf_constants {
    pthread_mutex_t folding;
    wf_frame frame; // empty until the values are there
};

wf_error *wf_constants_create(wf_constants **constants) {
    WF_TRY(WF_NEW(constants, 1));
    **constants = (wf_constants){.folding = PTHREAD_MUTEX_INITIALIZER};
    return NULL;
}

void wf_constants_free(wf_constants *constants) {
    if (constants)
        wf_frame_free(&constants->frame);
    wf_free(constants);
}

static wf_error *fold(wf_frame *own, const wf_environment *env, const wf_frame *like) {
    wf_error *error = wf_frame_init(own, like->plan, env, like->states, NULL);
    if (!error)
        error = wf_frame_run_stage(own, WF_STAGE_FOLDED);
    if (error)
        wf_frame_free(own);
    return error;
}

static size_t held_bytes(const wf_frame *frame) {
    size_t bytes = 0;
    for (size_t i = 0; i < frame->plan->storage_count; i++)
        bytes += frame->storage[i].data.capacity;
    return bytes;
}

wf_error *wf_constants_lend(wf_constants *constants, const wf_environment *env, wf_frame *frame) {
    pthread_mutex_lock(&constants->folding);
    bool is_first = !constants->frame.plan;
    wf_error *error = is_first ? fold(&constants->frame, env, frame) : NULL;
    pthread_mutex_unlock(&constants->folding);
    WF_TRY(error);
    if (!is_first && held_bytes(&constants->frame) <= MOST_PRIVATE_BYTES)
        return wf_frame_run_stage(frame, WF_STAGE_FOLDED);
    wf_frame_borrow(frame, &constants->frame, WF_STAGE_FOLDED);
    return NULL;
}
