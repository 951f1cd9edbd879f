#include "runtime/gpu/mirrors.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct {
    atomic_uint current; // a bit for each place whose copy is up to date
    void *on[WF_MOST_GPUS];
} mirrored;

struct wf_mirrors {
    const wf_graph *graph;
    void *const *states;
    const wf_gpus *gpus;
    mirrored *nodes; // for each of the graph's
    _Atomic(wf_error *) broken;

    pthread_mutex_t mutex; // held to make a mirror, and to copy to or from one
    wf_queue *queues[WF_MOST_GPUS];
};

static unsigned place_bit(int gpu) {
    return WF_BIT(gpu + 1);
}

static const wf_mirror_def *def_of(const wf_node *node) {
    return node->op->state ? node->op->state->mirror : NULL;
}

wf_error *wf_mirrors_create(const wf_graph *graph, void *const *states, const wf_gpus *gpus,
                            wf_mirrors **mirrors) {
    WF_TRY(WF_NEW(mirrors, 1));
    **mirrors = (wf_mirrors){graph, states, gpus, .mutex = PTHREAD_MUTEX_INITIALIZER};
    WF_TRY(WF_NEW(&(*mirrors)->nodes, graph->node_count));
    wf_mirrors_note_change(*mirrors);
    return NULL;
}

void wf_mirrors_free(wf_mirrors *mirrors) {
    if (!mirrors)
        return;
    for (int gpu = 0; gpu < WF_MOST_GPUS; gpu++) {
        if (!mirrors->queues[gpu])
            continue;
        mirrors->gpus->accelerator->queue_free(mirrors->queues[gpu]);
        for (size_t i = 0; i < mirrors->graph->node_count; i++) {
            if (mirrors->nodes[i].on[gpu])
                def_of(mirrors->graph->nodes[i])->destroy(mirrors->nodes[i].on[gpu]);
            wf_free(mirrors->nodes[i].on[gpu]);
        }
    }
    wf_error_free(mirrors->broken);
    wf_free(mirrors->nodes);
    wf_free(mirrors);
}

static wf_error *make_mirror(wf_mirrors *mirrors, const wf_node *node, int gpu) {
    void **mirror = &mirrors->nodes[node->index].on[gpu];
    if (!mirrors->queues[gpu])
        WF_TRY(mirrors->gpus->accelerator->queue_create(gpu, false, &mirrors->queues[gpu]));
    return *mirror ? NULL : wf_alloc(mirror, 1, def_of(node)->size);
}

wf_error *wf_mirrors_get(wf_mirrors *mirrors, const wf_node *node, int gpu, void **mirror) {
    pthread_mutex_lock(&mirrors->mutex);
    wf_error *error = make_mirror(mirrors, node, gpu);
    *mirror = mirrors->nodes[node->index].on[gpu];
    pthread_mutex_unlock(&mirrors->mutex);
    return error;
}

static wf_error *carry(wf_mirrors *mirrors, const wf_node *node, int gpu, bool to_gpu) {
    mirrored *own = &mirrors->nodes[node->index];
    wf_mirroring job = {node,
                        mirrors->states[node->index],
                        own->on[gpu],
                        mirrors->gpus->accelerator,
                        mirrors->queues[gpu],
                        gpu};
    wf_error *error = to_gpu ? def_of(node)->upload(&job) : def_of(node)->download(&job);
    WF_TRY(wf_error_first(error, job.accelerator->finish(job.queue)));
    own->current |= place_bit(to_gpu ? gpu : WF_HOST);
    return NULL;
}

// From one GPU to another, it goes by way of the host.
static wf_error *carry_to(wf_mirrors *mirrors, const wf_node *node, int gpu) {
    const atomic_uint *current = &mirrors->nodes[node->index].current;
    if (!(*current & (place_bit(WF_HOST) | place_bit(gpu))))
        WF_TRY(carry(mirrors, node, __builtin_ctz(*current) - 1, false));
    return *current & place_bit(gpu) ? NULL : carry(mirrors, node, gpu, true);
}

static wf_error *update(wf_mirrors *mirrors, const wf_node *node, int gpu) {
    if (mirrors->nodes[node->index].current & place_bit(gpu))
        return NULL;
    pthread_mutex_lock(&mirrors->mutex);
    wf_error *error = carry_to(mirrors, node, gpu);
    pthread_mutex_unlock(&mirrors->mutex);
    return wf_node_blame(node, error);
}

static wf_error *check_whole(const wf_mirrors *mirrors) {
    const wf_error *cause = mirrors->broken;
    return cause ? wf_fail(WF_UNAVAILABLE,
                           "the session's model is no longer whole, since a GPU failed while "
                           "updating it (%s); go on from its last checkpoint",
                           wf_error_message(cause))
                 : NULL;
}

wf_error *wf_mirrors_update(wf_mirrors *mirrors, const wf_plan *plan) {
    if (!mirrors)
        return NULL;
    WF_TRY(check_whole(mirrors));
    for (size_t i = 0; i < plan->mirrored.count; i++) {
        const wf_node *node = plan->steps[plan->mirrored.items[i]].node;
        WF_TRY(update(mirrors, node->origin, wf_node_gpu(node)));
    }
    return NULL;
}

void wf_mirrors_note_commit(wf_mirrors *mirrors, const wf_plan *plan) {
    for (size_t c = 0; mirrors && plan->updates && c < plan->commits.count; c++) {
        const wf_node *node = plan->steps[plan->commits.items[c]].node;
        for (size_t i = 0; i < node->input_count; i++) {
            const wf_node *input = node->inputs[i].node;
            if (wf_node_changes(node, i) && def_of(input))
                mirrors->nodes[input->origin->index].current = place_bit(wf_node_gpu(input));
        }
    }
}

wf_error *wf_mirrors_update_host(wf_mirrors *mirrors) {
    if (!mirrors)
        return NULL;
    WF_TRY(check_whole(mirrors));
    for (size_t i = 0; i < mirrors->graph->node_count; i++)
        WF_TRY(update(mirrors, mirrors->graph->nodes[i], WF_HOST));
    return NULL;
}

void wf_mirrors_note_change(wf_mirrors *mirrors) {
    for (size_t i = 0; mirrors && i < mirrors->graph->node_count; i++)
        mirrors->nodes[i].current = place_bit(WF_HOST);
}

wf_table_health wf_mirrors_health(const wf_mirrors *mirrors, const wf_node *node,
                                  const void *state) {
    unsigned current = mirrors ? mirrors->nodes[node->index].current : place_bit(WF_HOST);
    if (current & place_bit(WF_HOST))
        return node->op->state->health(state);
    return def_of(node)->health(mirrors->nodes[node->index].on[__builtin_ctz(current) - 1]);
}

void wf_mirrors_break(wf_mirrors *mirrors, const wf_error *cause) {
    if (!mirrors->broken)
        mirrors->broken = wf_error_copy(cause);
}
