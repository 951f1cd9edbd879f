#include "runtime/profile/totals.h"

#include <string.h>

#include "runtime/gpu/transfer.h"

// Where a step's figures go.
typedef struct {
    wf_node_totals *node;
    wf_node_totals *source; // for a source, and for work ahead on its batches
    size_t phase;
} account;

typedef struct {
    wf_run_facts facts; // whose plan is its key
    account *accounts;  // for each step
} plan_totals;

wf_error *wf_totals_init(wf_totals *totals, const wf_graph *graph, size_t threads) {
    *totals = (wf_totals){.graph = graph};
    WF_TRY(wf_arena_alloc(&totals->arena, (void *)&totals->nodes, graph->node_count,
                          sizeof(wf_node_totals *)));
    WF_TRY(WF_ARENA_NEW(&totals->arena, &totals->last_readers, graph->node_count));
    return WF_ARENA_NEW(&totals->arena, &totals->busy, threads);
}

void wf_totals_free(wf_totals *totals) {
    wf_timeline_free(&totals->timeline);
    wf_map_free(&totals->plans);
    wf_map_free(&totals->ops);
    wf_arena_free(&totals->arena);
}

// ---- A plan's first run

// Node 0 reads nothing, so a last reader of 0 is none.
static wf_error *list_producers(wf_totals *totals, wf_node_totals *own) {
    const wf_node *node = own->node;
    WF_TRY(wf_arena_alloc(&totals->arena, (void *)&own->producers, node->input_count,
                          sizeof(const wf_node *)));
    for (size_t i = 0; i < wf_node_planned_inputs(node); i++) {
        const wf_node *producer = node->inputs[i].node;
        if (totals->last_readers[producer->index] != node->index)
            own->producers[own->producer_count++] = producer;
        totals->last_readers[producer->index] = node->index;
    }
    return NULL;
}

static wf_error *use_node(wf_totals *totals, const wf_node *node) {
    if (totals->nodes[node->index])
        return NULL;
    const char *op = node->op->name;
    wf_run_times *op_times = wf_map_get(&totals->ops, op, strlen(op));
    if (!op_times) {
        WF_TRY(WF_ARENA_NEW(&totals->arena, &op_times, 1));
        WF_TRY(wf_map_put(&totals->ops, op, strlen(op), op_times));
    }
    wf_node_totals *own = NULL;
    WF_TRY(WF_ARENA_NEW(&totals->arena, &own, 1));
    own->node = node;
    own->op_times = op_times;
    WF_TRY(list_producers(totals, own));
    totals->nodes[node->index] = own;
    return NULL;
}

// Some nodes leave no step of their own, so this follows the user's graph up to the feeds.
static wf_error *use_ancestors(wf_totals *totals, const wf_plan *plan) {
    const wf_graph *graph = totals->graph;
    enum { UNUSED, NEEDED, FED, COMPUTED } *uses = NULL;
    WF_TRY(WF_ARENA_NEW(&totals->arena, &uses, graph->node_count));
    for (size_t i = 0; i < plan->program.node_count; i++) {
        size_t origin = plan->steps[i].node->origin->index;
        uses[origin] = plan->steps[i].stage == WF_STAGE_FED || uses[origin] == FED ? FED : COMPUTED;
    }
    for (size_t i = graph->node_count; i-- > 0;) {
        const wf_node *node = graph->nodes[i];
        if (uses[i] == UNUSED)
            continue;
        WF_TRY(use_node(totals, wf_node_credited(node)));
        for (size_t k = 0; uses[i] != FED && k < wf_node_planned_inputs(node); k++)
            if (uses[node->inputs[k].node->index] == UNUSED)
                uses[node->inputs[k].node->index] = NEEDED;
    }
    return NULL;
}

static wf_error *note_fused(wf_totals *totals, const wf_node *step, const wf_node *part) {
    const wf_node *whole = wf_node_credited(step);
    part = wf_node_credited(part);
    WF_TRY(use_node(totals, part));
    wf_node_totals *own = totals->nodes[part->index];
    if (part == whole || own->fused_into || step->is_backward)
        return NULL;
    own->fused_into = whole;
    wf_node_totals **link = &totals->nodes[whole->index]->first_fused;
    while (*link && (*link)->node->index < part->index)
        link = &(*link)->next_fused;
    own->next_fused = *link;
    *link = own;
    return NULL;
}

static wf_error *open_account(wf_totals *totals, const wf_step *step, account *accounts) {
    const wf_node *node = step->node;
    account *own = &accounts[node->index];
    WF_TRY(use_node(totals, wf_node_credited(node)));
    own->node = totals->nodes[wf_node_credited(node)->index];
    own->phase = step->stage == WF_STAGE_AHEAD ? WF_PHASE_AHEAD : wf_node_phase(node);
    if (wf_step_reads(step)) {
        own->source = own->node;
        own->node->is_source = true;
    }
    for (size_t i = 0; step->stage == WF_STAGE_AHEAD && !own->source && i < node->input_count; i++)
        own->source = accounts[node->inputs[i].node->index].source;
    for (size_t i = 0; i < node->fused_count; i++)
        WF_TRY(note_fused(totals, node, node->fused[i]));
    return note_fused(totals, node, node->origin);
}

static wf_error *find_plan(wf_totals *totals, const wf_plan *plan, plan_totals **found) {
    *found = wf_map_get(&totals->plans, (const void *)&plan, sizeof(wf_plan *));
    if (*found)
        return NULL;
    WF_TRY(WF_ARENA_NEW(&totals->arena, found, 1));
    WF_TRY(WF_ARENA_NEW(&totals->arena, &(*found)->accounts, plan->program.node_count));
    WF_TRY(wf_run_facts_init(&(*found)->facts, plan, &totals->arena));
    WF_TRY(use_ancestors(totals, plan));
    for (size_t i = 0; i < plan->program.node_count; i++)
        WF_TRY(open_account(totals, &plan->steps[i], (*found)->accounts));
    return wf_map_put(&totals->plans, (const void *)&(*found)->facts.plan, sizeof(wf_plan *),
                      *found);
}

// ---- Every run

static void add_traffic(wf_totals *totals, const wf_node *node, const wf_table_traffic *traffic) {
    wf_table_traffic *sum = &totals->nodes[wf_node_credited(node->inputs[0].node)->index]->traffic;
    sum->ids += traffic->ids;
    sum->distinct += traffic->distinct;
    sum->misses += traffic->misses;
    sum->admissions += traffic->admissions;
    sum->evictions += traffic->evictions;
}

// Only work on the host counts toward the rates that are set beside its peaks.
static void add_work(wf_totals *totals, const account *to, const wf_node *node,
                     const wf_step_facts *step) {
    if (wf_node_gpu(node) == WF_HOST) {
        to->node->figures.flops += step->work.flops;
        to->node->figures.bytes += step->work.bytes;
        return;
    }
    wf_gpu_figures own = {step->on_gpu, .flops = step->work.flops, .bytes = step->work.bytes};
    if (wf_is_transfer(node))
        own = (wf_gpu_figures){.copies = step->on_gpu, .copied_bytes = step->work.bytes};
    else
        to->node->gpu = node->placed;
    wf_gpu_figures_add(&to->node->figures.gpu, &own);
    wf_gpu_figures_add(&totals->gpus[wf_node_gpu(node)], &own);
    if (to->source)
        to->source->source.on_gpus += step->on_gpu;
}

static void add_step(wf_totals *totals, const account *to, const wf_step_facts *step) {
    wf_node_totals *node = to->node;
    uint64_t time = step->running + step->committing + step->helped;
    node->times.ran = node->op_times->ran = true;
    node->figures.queued += step->queued;
    node->figures.critical += step->committing;
    node->buffer_bytes_now += step->buffer_bytes;
    totals->critical += step->committing;
    totals->far_bytes += step->far_bytes;
    totals->work += to->phase == WF_PHASE_AHEAD ? 0 : time;
    if (to->source && to->phase != WF_PHASE_AHEAD) { // The run waits for as long as it reads.
        node->source.reading += time;
        node->source.waited += time;
        totals->reading += time;
        return;
    }
    if (to->source)
        to->source->source.preparing += time;
    node->figures.phases[to->phase] += time;
    node->times.now += time;
    node->op_times->now += time;
}

static wf_error *end_run_times(wf_totals *totals, wf_run_times *times) {
    if (times->ran)
        WF_TRY(wf_histogram_add(&times->all, times->now, &totals->arena));
    times->ran = false;
    times->now = 0;
    return NULL;
}

static wf_error *add_steps(wf_totals *totals, const plan_totals *plan, const wf_span_log *log) {
    const wf_run_facts *facts = &plan->facts;
    const wf_program *program = &facts->plan->program;
    for (size_t i = 0; i < program->node_count; i++) {
        const wf_op *op = program->nodes[i]->op;
        if (facts->steps[i].ran || op->source) {
            add_step(totals, &plan->accounts[i], &facts->steps[i]);
            add_work(totals, &plan->accounts[i], program->nodes[i], &facts->steps[i]);
        }
        if (op->lookups || (op->flags & WF_OP_UPDATES))
            add_traffic(totals, program->nodes[i], &log->traffic[i]);
    }
    for (size_t at = facts->last; at != WF_NO_STEP; at = facts->steps[at].before) {
        plan->accounts[at].node->figures.critical += facts->steps[at].running;
        totals->critical += facts->steps[at].running;
    }
    for (size_t i = 0; i < program->node_count; i++) {
        wf_node_totals *node = plan->accounts[i].node;
        WF_TRY(end_run_times(totals, &node->times));
        WF_TRY(end_run_times(totals, node->op_times));
        node->figures.buffer_bytes = WF_MAX(node->figures.buffer_bytes, node->buffer_bytes_now);
        node->buffer_bytes_now = 0;
    }
    return NULL;
}

static void add_threads(wf_totals *totals, const wf_frame *frame) {
    for (size_t i = 0, count = wf_frame_span_count(frame); i < count; i++) {
        const wf_timed_span *span = &frame->log->spans[i];
        if (span->begin >= totals->began)
            totals->busy[span->thread] += span->end - span->begin;
    }
}

static wf_interval since(uint64_t moment, wf_interval interval) {
    return (wf_interval){WF_MAX(interval.begin, moment), WF_MAX(interval.end, moment)};
}

// Returns the source whose batch came last, to which the waiting is put down; NULL without any.
static const wf_node *add_sources(wf_totals *totals, const plan_totals *plan,
                                  const wf_run_record *record) {
    const wf_step_list *sources = &plan->facts.plan->stages[WF_STAGE_SOURCE];
    wf_node_totals *last = NULL;
    uint64_t latest = 0;
    for (size_t i = 0; i < sources->count; i++) {
        wf_node_totals *node = plan->accounts[sources->items[i]].node;
        wf_interval making = wf_stream_peek(record->streams[i], 0)->making;
        node->source.reading += wf_interval_length(since(totals->began, making));
        if (making.end >= latest)
            last = node;
        latest = WF_MAX(latest, making.end);
    }
    if (!last)
        return NULL;
    uint64_t waited = wf_interval_length(since(totals->began, record->source_wait));
    last->source.waited += waited + wf_interval_length(record->ahead_wait);
    totals->starved += waited + record->ahead_idle;
    return last->node;
}

static void add_caller(wf_totals *totals, wf_interval interval) {
    totals->between_runs += interval.begin - WF_MIN(interval.begin, totals->run_end);
    totals->overlap +=
        wf_interval_length(interval) - wf_interval_length(since(totals->run_end, interval));
    totals->run_end = WF_MAX(totals->run_end, interval.end);
}

wf_error *wf_totals_add(wf_totals *totals, const wf_run_record *record) {
    plan_totals *plan = NULL;
    WF_TRY(find_plan(totals, record->frame->plan, &plan));
    wf_run_facts_read(&plan->facts, record, totals->began);
    WF_TRY(add_steps(totals, plan, record->frame->log));
    add_threads(totals, record->frame);
    add_threads(totals, record->ahead);
    add_caller(totals, since(totals->began, record->source_wait));
    add_caller(totals, record->whole);
    totals->gpu_wait += record->frame->log->gpu_wait;
    totals->steps++;
    totals->rows += record->rows;
    totals->callers_idle += record->nodes_idle;
    totals->running += wf_interval_length(record->whole) - wf_interval_length(record->ahead_wait);
    return wf_timeline_add(&totals->timeline, record, &plan->facts,
                           add_sources(totals, plan, record));
}
