#include "api/hooks.h"

#include "api/feeds.h"

wf_error *wf_hooks_init(wf_hooks *hooks, const weft_loop_options *options, const wf_graph *graph,
                        wf_request *request, wf_call *call, wf_arena *memory) {
    *hooks = (wf_hooks){.options = options, .call = call, .first_fetch = request->fetch_count};
    wf_strings feeds;
    wf_strings fetches;
    WF_TRY(wf_read_strings(options->feeds, options->feed_count, "feeds", &feeds));
    WF_TRY(wf_read_strings(options->fetches, options->fetch_count, "fetches", &fetches));
    if (feeds.count && !options->before_step)
        return wf_fail(WF_INVALID_ARGUMENT, "`feeds` needs a `before_step` to give their values");
    WF_TRY(wf_request_set_feeds(request, graph, memory, feeds));
    WF_TRY(wf_request_add_fetches(request, graph, memory, fetches));
    WF_TRY(WF_ARENA_NEW(memory, &hooks->feeds, feeds.count));
    return WF_ARENA_NEW(memory, &hooks->results, fetches.count);
}

static wf_error *call_hook(const wf_hooks *hooks, weft_hook *hook, weft_step step, bool *stop) {
    step.session = hooks->call->context->session;
    step.epoch = hooks->epoch;
    WF_TRY(hook(&step, hooks->options->user));
    *stop = step.stop;
    return NULL;
}

static wf_error *give_feeds(const wf_hooks *hooks) {
    for (size_t i = 0; i < hooks->options->feed_count; i++) {
        wf_value value;
        WF_TRY(wf_node_blame(hooks->call->plan->program.declared[i].node,
                             wf_from_public_value(&hooks->feeds[i], &value)));
        WF_TRY(wf_call_feed(hooks->call, i, &value));
    }
    return NULL;
}

wf_error *wf_hooks_before_step(wf_hooks *hooks, const wf_position *position, bool *stop) {
    hooks->epoch = position->epoch + 1;
    if (!hooks->options->before_step)
        return NULL;
    weft_step step = {.rows = (int64_t)position->rows, .feeds = hooks->feeds};
    WF_TRY(call_hook(hooks, hooks->options->before_step, step, stop));
    return *stop ? NULL : give_feeds(hooks);
}

wf_error *wf_hooks_after_step(const wf_hooks *hooks, bool *stop) {
    if (!hooks->options->after_step)
        return NULL;
    for (size_t i = 0; i < hooks->options->fetch_count; i++)
        hooks->results[i] = wf_to_public_value(wf_call_result(hooks->call, hooks->first_fetch + i));
    weft_step step = {.rows = (int64_t)wf_call_result_rows(hooks->call), .results = hooks->results};
    return call_hook(hooks, hooks->options->after_step, step, stop);
}
