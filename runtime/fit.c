#include "runtime/fit.h"

#include "base/float_mode.h"
#include "runtime/call.h"

// What is known of a user's node and its ancestors.
typedef struct {
    bool wanted;                      // it is to be fitted if it is pending, and so are they
    bool needs_feed;                  // one of them does
    bool waits;                       // one of its ancestors is pending
    size_t first_source, last_source; // their indices plus 1; 0 without any
} lineage;

// Nodes that are fitted in one pass, because they read the same sources and wait for nothing.
typedef struct {
    const wf_context *context;
    const wf_graph *graph;
    const wf_plan *plan;
    lineage *lineages;
    bool *pending; // for each of the graph's nodes, on any rank
    const wf_node **nodes;
    size_t count;
    wf_port *fetches; // their inputs first
    size_t fetch_count;
} fitter;

static const wf_fit_def *fit_of(const wf_node *node) {
    return node->op->state ? node->op->state->fit : NULL;
}

static void *state_of(const fitter *f, const wf_node *node) {
    return f->context->session->states[node->index];
}

static bool is_pending(const fitter *f, const wf_node *node) {
    return f->pending[node->index];
}

// After a pass that only some ranks could finish, all must make it again.
static wf_error *find_pending(const fitter *f) {
    wf_group *group = f->context->session->env.group;
    size_t count = f->graph->node_count;
    for (size_t i = 0; i < count; i++) {
        const wf_node *node = f->graph->nodes[i];
        f->pending[i] = fit_of(node) && fit_of(node)->is_pending(state_of(f, node));
    }
    if (!group)
        return NULL;
    wf_mail mail = {0};
    wf_error *error = wf_group_gather(group, "fitting", f->pending, count * sizeof(bool), &mail);
    for (size_t r = 0, bytes = 0; !error && r < wf_group_size(group); r++) {
        const bool *theirs = wf_mail_from(&mail, r, &bytes);
        for (size_t i = 0; i < count; i++)
            f->pending[i] |= theirs[i];
    }
    wf_mail_free(&mail);
    return error;
}

static size_t inputs_in_use(const fitter *f, const wf_node *node) {
    return is_pending(f, node) ? node->input_count : wf_node_planned_inputs(node);
}

static void trace_ancestors(const fitter *f, const wf_node *node) {
    lineage *own = &f->lineages[node->index];
    size_t source = node->op->flags & WF_OP_BATCHES ? node->index + 1 : 0;
    *own = (lineage){own->wanted, node->op->flags & WF_OP_NEEDS_FEED, false, source, source};
    for (size_t i = 0; i < inputs_in_use(f, node); i++) {
        const lineage *input = &f->lineages[node->inputs[i].node->index];
        own->needs_feed |= input->needs_feed;
        own->waits |= input->waits || is_pending(f, node->inputs[i].node);
        if (input->first_source && (!own->first_source || input->first_source < own->first_source))
            own->first_source = input->first_source;
        own->last_source = WF_MAX(own->last_source, input->last_source);
    }
}

static void mark_wanted(const fitter *f) {
    const wf_plan *plan = f->plan;
    for (size_t i = 0; i < plan->program.node_count; i++) {
        const wf_node *node = plan->program.nodes[i];
        f->lineages[node->origin->index].wanted |=
            node->op != &wf_feed_op && is_pending(f, node->origin);
    }
    for (size_t i = 0; i < f->graph->node_count; i++) {
        trace_ancestors(f, f->graph->nodes[i]);
        f->lineages[i].wanted |=
            plan->updates && !f->lineages[i].needs_feed && is_pending(f, f->graph->nodes[i]);
    }
    for (size_t index = f->graph->node_count; index-- > 0;) {
        const wf_node *node = f->graph->nodes[index];
        for (size_t i = 0; f->lineages[index].wanted && i < inputs_in_use(f, node); i++)
            f->lineages[node->inputs[i].node->index].wanted = true;
    }
}

// Returns whether any node is left to fit.
static bool choose_group(fitter *f) {
    const lineage *leader = NULL;
    f->count = 0;
    for (size_t i = 0; i < f->graph->node_count; i++) {
        const wf_node *node = f->graph->nodes[i];
        const lineage *own = &f->lineages[i];
        trace_ancestors(f, node);
        if (!own->wanted || own->waits || !is_pending(f, node))
            continue;
        leader = leader ? leader : own;
        if (own->first_source == leader->first_source && own->last_source == leader->last_source) {
            f->nodes[f->count] = node;
            f->fetches[f->count++] = node->inputs[0];
        }
    }
    return f->count > 0;
}

// Which rows are bad depends on the columns that are read, and those that the plan will skip must
// not count here either.
static void fetch_the_plans_columns(fitter *f) {
    const wf_step_list *ahead = &f->plan->stages[WF_STAGE_AHEAD];
    const lineage *group = &f->lineages[f->nodes[0]->index];
    for (size_t a = 0; a < ahead->count; a++) {
        const wf_step *step = &f->plan->steps[ahead->items[a]];
        const wf_node *reader = step->node->origin;
        bool is_read =
            reader->index + 1 == group->first_source || reader->index + 1 == group->last_source;
        for (size_t i = 0; is_read && i < step->node->output_count; i++)
            if (f->plan->wanted[step->first_value + i])
                f->fetches[f->fetch_count++] = wf_node_port(reader, i);
    }
}

// Evaluating or predicting with state learned from that very data is seldom what was meant.
static void mention_fitting(const fitter *f) {
    const wf_context_options *options = &f->context->options;
    if (!options->on_notice || !options->sources.in_order ||
        !f->lineages[f->nodes[0]->index].first_source)
        return;
    wf_text line = {0};
    wf_text_format(&line, "\"%s\" was never fitted, and is being fitted on this data",
                   f->nodes[0]->name);
    if (!line.error)
        options->on_notice(line.bytes, options->user);
    wf_text_free(&line);
}

static wf_error *add_batches(const fitter *f, wf_call *call) {
    do {
        bool ended = false;
        wf_error *error = wf_call_run(call, &ended);
        if (error || ended)
            return wf_error_wrap(error, "while fitting \"%s\"", f->nodes[0]->name);
        for (size_t i = 0; i < f->count; i++) {
            const wf_node *node = f->nodes[i];
            WF_TRY(wf_node_blame(
                node, fit_of(node)->add(state_of(f, node), node, wf_call_result(call, i))));
        }
    } while (wf_call_reads_data(call));
    return NULL;
}

static wf_error *make_pass(const fitter *f, wf_context *context, wf_call *call) {
    WF_USE_EXACT_FLOATS();
    if (f->context->session->env.read_only)
        return wf_node_blame(
            f->nodes[0],
            wf_fail(WF_BAD_MODEL, "it was never fitted, and a read-only session cannot fit it"));
    wf_context_options options = f->context->options;
    options.sources.in_order = options.sources.fitting = true;
    options.resume = false;
    options.on_notice = NULL; // The pass that follows gives the same ones.
    WF_TRY(wf_context_init(context, f->context->session, &options));
    context->cancel = f->context->cancel;
    wf_error *error = wf_call_init(call, context,
                                   &(wf_request){.fetches = f->fetches,
                                                 .fetch_count = f->fetch_count,
                                                 .gathered_fetches = f->count});
    WF_TRY(wf_error_wrap(error, "cannot fit \"%s\"", f->nodes[0]->name));
    call->fitted = true;
    for (size_t i = 0; i < f->count; i++)
        WF_TRY(wf_node_blame(f->nodes[i],
                             fit_of(f->nodes[i])->begin(state_of(f, f->nodes[i]), f->nodes[i])));
    WF_TRY(add_batches(f, call));
    for (size_t i = 0; i < f->count; i++)
        WF_TRY(wf_node_blame(f->nodes[i],
                             fit_of(f->nodes[i])->finish(state_of(f, f->nodes[i]), f->nodes[i])));
    return NULL;
}

static wf_error *fit_all(fitter *f, wf_arena *arena) {
    WF_TRY(WF_ARENA_NEW(arena, &f->lineages, f->graph->node_count));
    WF_TRY(WF_ARENA_NEW(arena, &f->nodes, f->graph->node_count));
    WF_TRY(WF_ARENA_NEW(arena, &f->fetches, f->graph->node_count + f->plan->value_count));
    WF_TRY(WF_ARENA_NEW(arena, &f->pending, f->graph->node_count));
    WF_TRY(find_pending(f));
    mark_wanted(f);
    wf_error *error = NULL;
    while (!error && choose_group(f)) {
        wf_context context = {0};
        wf_call call = {0};
        f->fetch_count = f->count;
        if (f->context->options.max_bad_rows)
            fetch_the_plans_columns(f);
        mention_fitting(f);
        error = make_pass(f, &context, &call);
        wf_call_free(&call);
        wf_context_free(&context);
        for (size_t i = 0; i < f->count; i++)
            f->pending[f->nodes[i]->index] = false;
    }
    return error;
}

wf_error *wf_fit_for_plan(const wf_context *context, const wf_plan *plan) {
    wf_session *session = context->session;
    fitter f = {.context = context, .graph = session->graph, .plan = plan};
    bool may_be_needed = false;
    for (size_t i = 0; i < f.graph->node_count; i++)
        may_be_needed |= fit_of(f.graph->nodes[i]) != NULL;
    if (!may_be_needed)
        return NULL;
    wf_arena arena = {0};
    WF_TRY(wf_cancel_lock(context->cancel, &session->fitting));
    wf_error *error = fit_all(&f, &arena);
    pthread_mutex_unlock(&session->fitting);
    wf_arena_free(&arena);
    // No rank may take its call for fitted unless all do.
    return wf_group_agree(session->env.group, error);
}
