#include "runtime/profile/run_facts.h"

#include <string.h>

#include "runtime/gpu/spans.h"

wf_error *wf_run_facts_init(wf_run_facts *facts, const wf_plan *plan, wf_arena *arena) {
    size_t most_inputs = 0;
    for (size_t i = 0; i < plan->program.node_count; i++)
        most_inputs = WF_MAX(most_inputs, plan->steps[i].node->input_count);
    facts->plan = plan;
    WF_TRY(WF_ARENA_NEW(arena, &facts->steps, plan->program.node_count));
    WF_TRY(WF_ARENA_NEW(arena, &facts->input_sizes, most_inputs));
    return wf_arena_alloc(arena, (void *)&facts->inputs, most_inputs, sizeof(wf_value_size *));
}

static void read_spans(wf_run_facts *facts, const wf_frame *frame, uint64_t since) {
    for (size_t i = 0, count = wf_frame_span_count(frame); i < count; i++) {
        const wf_timed_span *span = &frame->log->spans[i];
        wf_step_facts *step = &facts->steps[span->step];
        uint64_t length = span->end - span->begin;
        if (span->begin < since)
            continue;
        if (span->kind == WF_SPAN_RUN) { // A step that waits for its GPU has two.
            step->run = (wf_interval){step->ran ? step->run.begin : span->begin, span->end};
            step->ran = true;
            step->home = (int)span->home;
            step->running += length;
        } else {
            *(span->kind == WF_SPAN_COMMIT ? &step->committing : &step->helped) += length;
        }
    }
    for (size_t i = 0, count = wf_frame_gpu_span_count(frame); i < count; i++) {
        const wf_gpu_span *span = &frame->log->gpu_spans[i];
        facts->steps[span->step].on_gpu += wf_interval_length(span->when);
    }
}

static const wf_frame *frame_of(const wf_run_record *record, const wf_step *step) {
    return step->stage == WF_STAGE_AHEAD ? record->ahead : record->frame;
}

// A later step may have reused the memory of what ran just now, but not of what was there before.
static const wf_value_size *size_of(const wf_run_facts *facts, const wf_run_record *record,
                                    wf_port port, wf_value_size *room) {
    size_t value = wf_plan_value(facts->plan, port);
    if (facts->steps[port.node->index].ran)
        return &frame_of(record, &facts->plan->steps[port.node->index])->log->sizes[value];
    const wf_value *held = &record->frame->values[value];
    bool may_be_reused = held->type.kind == WF_SPARSE &&
                         facts->plan->steps[port.node->index].stage != WF_STAGE_FED &&
                         facts->plan->steps[port.node->index].stage != WF_STAGE_FOLDED;
    *room = may_be_reused ? (wf_value_size){.shape = held->type.shape} : wf_value_size_of(held);
    return room;
}

static size_t capacity_of(const wf_storage *storage) {
    return storage->data.capacity + storage->offsets.capacity + storage->weights.capacity +
           storage->positions.capacity + storage->extra.capacity;
}

static void measure_work(wf_run_facts *facts, const wf_run_record *record, size_t index) {
    const wf_step *planned = &facts->plan->steps[index];
    const wf_frame *frame = frame_of(record, planned);
    const wf_node *node = planned->node;
    wf_step_facts *step = &facts->steps[index];
    for (size_t i = 0; i < node->input_count; i++) {
        const wf_step_facts *producer = &facts->steps[node->inputs[i].node->index];
        facts->inputs[i] = size_of(facts, record, node->inputs[i], &facts->input_sizes[i]);
        bool on_host = wf_node_gpu(node) == WF_HOST && wf_node_gpu(node->inputs[i].node) == WF_HOST;
        if (on_host && producer->ran && producer->home != step->home &&
            node->inputs[i].node->input_count)
            step->far_bytes += (double)facts->inputs[i]->bytes;
    }
    const wf_value_size *outputs = &frame->log->sizes[planned->first_value];
    step->work = wf_node_work(&(wf_node_sizes){node, facts->inputs, outputs});
    const wf_homed_items *items = &frame->log->items[index];
    if (items->strayed)
        step->far_bytes += step->work.bytes * (double)items->strayed / (double)items->homed;
    for (size_t i = 0; i < node->output_count; i++) // A view takes no memory.
        step->buffer_bytes += WF_MIN(outputs[i].bytes, capacity_of(frame->runs[index].storage[i]));
}

static void follow_inputs(wf_run_facts *facts, size_t index, uint64_t ready) {
    const wf_node *node = facts->plan->steps[index].node;
    wf_step_facts *step = &facts->steps[index];
    step->before = WF_NO_STEP;
    for (size_t i = 0; i < node->input_count; i++) {
        size_t from = node->inputs[i].node->index;
        if (facts->plan->steps[from].stage != WF_STAGE_RUN)
            continue;
        ready = WF_MAX(ready, facts->steps[from].run.end);
        if (facts->steps[from].path >= step->path) {
            step->path = facts->steps[from].path;
            step->before = from;
        }
    }
    step->path += step->running;
    step->queued = step->run.begin - WF_MIN(ready, step->run.begin);
    if (facts->last == WF_NO_STEP || step->path >= facts->steps[facts->last].path)
        facts->last = index;
}

void wf_run_facts_read(wf_run_facts *facts, const wf_run_record *record, uint64_t since) {
    const wf_plan *plan = facts->plan;
    memset(facts->steps, 0, plan->program.node_count * sizeof *facts->steps);
    facts->last = WF_NO_STEP;
    read_spans(facts, record->ahead, since);
    read_spans(facts, record->frame, since);
    for (size_t i = 0; i < plan->program.node_count; i++) {
        if (facts->steps[i].ran)
            measure_work(facts, record, i);
        if (plan->steps[i].stage == WF_STAGE_RUN)
            follow_inputs(facts, i, record->nodes.begin);
    }
}
