#include "runtime/destination.h"

#include <string.h>

static bool overlap(wf_destination a, wf_destination b) {
    uintptr_t x = (uintptr_t)a.data;
    uintptr_t y = (uintptr_t)b.data;
    return a.bytes && b.bytes && (x - y < b.bytes || y - x < a.bytes);
}

static wf_error *check_buffer(const wf_type *type, wf_destination wanted) {
    if (type->kind != WF_DENSE || type->dtype == WF_STRING)
        return wf_fail(WF_INVALID_ARGUMENT,
                       "only dense numbers and ids can be written to a buffer, and it is %s",
                       wf_type_text(type).text);
    size_t alignment = WF_MIN(wf_dtype_size(type->dtype), sizeof(uint64_t));
    if ((uintptr_t)wanted.data % alignment)
        return wf_fail(WF_INVALID_ARGUMENT, "its buffer must be aligned to %zu bytes", alignment);
    return NULL;
}

wf_error *wf_destinations_check(const wf_destination *destinations, const wf_request *request,
                                size_t index, wf_destination wanted) {
    if (index >= request->fetch_count)
        return wf_fail(WF_INVALID_ARGUMENT, "the call has no fetch %zu: it has %zu, from 0", index,
                       request->fetch_count);
    if (!wanted.data)
        return wanted.bytes ? wf_fail(WF_INVALID_ARGUMENT, "a NULL buffer has no bytes") : NULL;
    for (size_t i = 0; i < request->fetch_count; i++)
        if (i != index && overlap(destinations[i], wanted))
            return wf_fail(WF_INVALID_ARGUMENT, "the buffers of fetches %zu and %zu overlap", i,
                           index);
    wf_port fetch = request->fetches[index];
    return wf_node_blame(fetch.node, check_buffer(wf_port_type(fetch), wanted));
}

static size_t bytes_of(const wf_value *value) {
    return wf_value_entries(value) * wf_dtype_size(value->type.dtype);
}

bool wf_destinations_overlap(const wf_destination *destinations, const wf_frame *frame,
                             const wf_value *value) {
    for (size_t i = 0; i < frame->plan->program.fetch_count; i++)
        if (overlap(destinations[i], (wf_destination){value->data, bytes_of(value)}))
            return true;
    return false;
}

// No other value uses this storage (see memory_plan.c). NULL for a value that outlasts a run,
// or that comes from a GPU.
static wf_storage *storage_of_fetch(const wf_frame *frame, size_t fetch) {
    const wf_plan *plan = frame->plan;
    wf_port port = plan->program.fetches[fetch];
    while (port.index == 0 && (port.node->op->flags & WF_OP_ALWAYS_VIEWS))
        port = port.node->inputs[0];
    if (plan->steps[port.node->index].stage != WF_STAGE_RUN || wf_node_gpu(port.node) != WF_HOST)
        return NULL;
    return &frame->storage[plan->storage_of[wf_plan_value(plan, port)]];
}

void wf_destinations_lend(const wf_destination *destinations, wf_frame *frame) {
    for (size_t i = 0; i < frame->plan->program.fetch_count; i++) {
        wf_storage *storage = storage_of_fetch(frame, i);
        if (storage)
            storage->lent = (wf_buffer){0};
    }
    // Several fetches may have one storage, and only some of them a destination.
    for (size_t i = 0; i < frame->plan->program.fetch_count; i++) {
        wf_storage *storage = destinations[i].data ? storage_of_fetch(frame, i) : NULL;
        if (storage)
            storage->lent = (wf_buffer){destinations[i].data, destinations[i].bytes, NULL};
    }
}

static wf_error *fill(wf_destination destination, const wf_value *result, size_t fetch) {
    size_t bytes = bytes_of(result);
    if (bytes > destination.bytes)
        return wf_fail(WF_INVALID_ARGUMENT,
                       "fetch %zu is %s, which takes %zu bytes, but its buffer has %zu", fetch,
                       wf_type_text(&result->type).text, bytes, destination.bytes);
    if (bytes && result->data != destination.data)
        memcpy(destination.data, result->data, bytes);
    return NULL;
}

wf_error *wf_destinations_fill(const wf_destination *destinations, const wf_frame *frame) {
    const wf_program *program = &frame->plan->program;
    for (size_t i = 0; i < program->fetch_count; i++) {
        wf_port fetch = program->fetches[i];
        const wf_value *result = &frame->values[wf_plan_value(frame->plan, fetch)];
        if (destinations[i].data)
            WF_TRY(wf_node_blame(fetch.node, fill(destinations[i], result, i)));
    }
    return NULL;
}
