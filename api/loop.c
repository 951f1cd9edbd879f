// Training and evaluating: running collections over the data, and reporting as they go.
#include <math.h>
#include <string.h>

#include "api/checkpoints.h"
#include "api/hooks.h"
#include "api/tally.h"
#include "api/validation.h"
#include "base/clock.h"
#include "base/float_mode.h"

typedef struct {
    weft_loop_options options;
    wf_call call;
    wf_arena *memory;
    weft_report *report;
    int64_t earlier_steps; // before the interruption that the context resumes
    wf_tally tally;
    wf_hooks hooks;
    wf_checkpoints checkpoints;
    wf_validation validation;
    double started, reported;
    double validating; // the seconds of this epoch's validation, which its report leaves out
    double measuring;  // the seconds that the last report's metrics took
    bool stopped;
} loop;

// Stands in for `train` in an evaluation, and for `metrics` in training without any.
static const wf_collection no_collection;

static wf_error *find_collections(const wf_graph *graph, bool training,
                                  const wf_collection **metrics, const wf_collection **train) {
    *train = &no_collection;
    wf_error *error = wf_graph_find_collection(graph, "metrics", metrics);
    if (!training)
        return error;
    if (error)
        *metrics = &no_collection;
    wf_error_free(error);
    return wf_graph_find_collection(graph, "train", train);
}

static wf_error *make_report(loop *l, const wf_collection *metrics) {
    WF_TRY(wf_tally_init(&l->tally, metrics, l->memory));
    WF_TRY(WF_ARENA_NEW(l->memory, &l->report, 1));
    *l->report = (weft_report){.epoch = 1,
                               .progress = -1,
                               .metric_count = l->tally.count,
                               .metric_names = metrics->references.items,
                               .metric_values = l->tally.values};
    return NULL;
}

static bool is_optimizer(const wf_node *node) {
    return node->op->family && strcmp(node->op->family, "Training") == 0 &&
           node->outputs[0].type.kind == WF_UPDATE;
}

// Forgetting one in `train` would leave its weights as they start, with no other sign. One that
// another collection lists is meant for other runs.
static wf_error *tell_of_idle_optimizers(const wf_context *context, const wf_request *request,
                                         wf_arena *memory) {
    const wf_graph *graph = context->session->graph;
    if (!context->options.on_notice || wf_group_rank(context->session->env.group) > 0)
        return NULL;
    bool *is_used = NULL;
    WF_TRY(WF_ARENA_NEW(memory, &is_used, graph->node_count));
    for (size_t i = 0; i < request->fetch_count; i++)
        is_used[request->fetches[i].node->index] = true;
    for (size_t c = 0; c < graph->collection_count; c++)
        for (size_t i = 0; i < graph->collections[c].references.count; i++)
            is_used[graph->collections[c].ports[i].node->index] = true;
    for (size_t i = 0; i < graph->node_count; i++) {
        if (is_used[i] || !is_optimizer(graph->nodes[i]))
            continue;
        const char *notice = NULL;
        WF_TRY(wf_arena_format(memory, &notice,
                               "the optimizer %s is in no collection, so it trains nothing; list "
                               "it in \"train\"",
                               wf_quote(graph->nodes[i]->name).text));
        context->options.on_notice(notice, context->options.user);
    }
    return NULL;
}

static wf_error *prepare(loop *l, wf_context *context, bool training) {
    const wf_graph *graph = context->session->graph;
    const wf_collection *metrics = NULL;
    const wf_collection *train = NULL;
    WF_TRY(find_collections(graph, training, &metrics, &train));
    WF_TRY(make_report(l, metrics));
    size_t first = metrics->references.count;
    wf_request request = {.fetch_count = first + train->references.count};
    request.quiet_fetches = request.fetch_count;
    wf_port *fetches = NULL;
    WF_TRY(WF_ARENA_NEW(l->memory, &fetches, request.fetch_count));
    for (size_t i = 0; i < request.fetch_count; i++)
        fetches[i] = i < first ? metrics->ports[i] : train->ports[i - first];
    request.fetches = fetches;
    WF_TRY(wf_hooks_init(&l->hooks, &l->options, graph, &request, &l->call, l->memory));
    request.gathered_fetches = context->options.gathers ? request.fetch_count : first;
    if (training)
        WF_TRY(tell_of_idle_optimizers(context, &request, l->memory));
    return wf_call_init(&l->call, context, &request);
}

static wf_error *check_plan(const loop *l, bool training) {
    const wf_graph *graph = l->call.context->session->graph;
    if (!training && l->call.plan->updates)
        return wf_fail(WF_INVALID_ARGUMENT, "an evaluation's `fetches` cannot update the model");
    if (training && !l->call.plan->updates)
        return wf_fail(WF_BAD_GRAPH, "%s: the collection \"train\" holds no optimizer",
                       graph->file);
    if (l->options.steps == 0 && !wf_call_reads_data(&l->call))
        return wf_fail(WF_INVALID_ARGUMENT,
                       "%s reads no data and would never end: give a number of steps", graph->file);
    return NULL;
}

static void add_batch(loop *l, const wf_position *position) {
    WF_USE_EXACT_FLOATS();
    wf_tally_add(&l->tally, &l->call);
    weft_report *report = l->report;
    report->valid = NULL;
    l->validating = 0;
    report->steps++;
    report->rows += (int64_t)l->call.all_rows;
    report->progress = position->progress;
    if (l->options.steps)
        report->progress = fmax(report->progress, (double)(l->earlier_steps + report->steps) /
                                                      (double)l->options.steps);
}

static void send_report(loop *l, weft_moment moment) {
    double began = wf_clock_seconds();
    wf_tally_measure(&l->tally, l->call.context);
    l->measuring = wf_clock_seconds() - began;
    l->report->moment = moment;
    l->report->seconds = wf_clock_seconds() - l->started - l->validating;
    l->report->bad_rows = l->call.context->bad_rows;
    if (l->options.on_report && !l->options.on_report(l->report, l->options.user))
        l->stopped = true;
    l->reported = wf_clock_seconds();
}

// A metric that keeps its rows takes ever longer to read, and must not crowd out the work.
static bool report_is_due(const loop *l) {
    enum { WORK_PER_MEASURING = 10 };
    return l->options.on_report && l->options.report_seconds > 0 &&
           wf_clock_seconds() - l->reported >=
               fmax(l->options.report_seconds, WORK_PER_MEASURING * l->measuring);
}

static wf_error *validate(loop *l) {
    if (!l->options.valid || l->report->steps == 0 || l->report->valid)
        return NULL;
    double began = wf_clock_seconds();
    WF_TRY(wf_validation_run(&l->validation, l->report));
    l->validating = wf_clock_seconds() - began;
    return NULL;
}

static bool is_new_epoch(const loop *l, const wf_position *position) {
    return l->report->steps > 0 && position->epoch + 1 != l->report->epoch;
}

static wf_error *end_epoch(loop *l) {
    WF_TRY(validate(l));
    l->stopped = l->report->stopped_early = wf_validation_is_out_of_patience(&l->validation);
    if (!l->stopped)
        send_report(l, WEFT_MOMENT_EPOCH_END);
    return NULL;
}

// Looking at the data also proves it the same, even if no step is left to take.
static wf_error *count_earlier_steps(loop *l) {
    const wf_context *context = l->call.context;
    wf_position position;
    if (!context->options.resume)
        return NULL;
    WF_TRY(wf_call_peek(&l->call, &position));
    bool has_source = l->call.plan->stages[WF_STAGE_SOURCE].count > 0;
    l->earlier_steps = has_source ? context->resumed_batches : context->session->step;
    return NULL;
}

static wf_error *run_step(loop *l, const wf_position *position) {
    if (is_new_epoch(l, position))
        WF_TRY(wf_tally_restart(&l->tally, &l->call));
    l->report->epoch = position->epoch + 1;
    WF_TRY(wf_call_run(&l->call, &l->stopped));
    if (l->stopped) { // A node has ended the data, which peeking cannot foresee.
        l->report->progress = 1;
        return NULL;
    }
    add_batch(l, position);
    WF_TRY(wf_hooks_after_step(&l->hooks, &l->stopped));
    if (l->call.plan->updates)
        WF_TRY(wf_checkpoints_save_if_due(&l->checkpoints));
    if (report_is_due(l))
        send_report(l, WEFT_MOMENT_UNDER_WAY);
    return NULL;
}

// A hook or a report's reader may stop one rank, and that stops all.
static wf_error *agree_on_stopping(loop *l) {
    uint64_t stopped = l->stopped;
    WF_TRY(wf_group_count(l->call.env.group, "going on", &stopped));
    l->stopped = stopped > 0;
    return NULL;
}

static wf_error *take_step(loop *l) {
    wf_position position;
    WF_TRY(wf_call_peek(&l->call, &position));
    l->stopped = position.ended;
    if (position.ended)
        l->report->progress = 1;
    else if (is_new_epoch(l, &position))
        WF_TRY(end_epoch(l));
    if (!l->stopped)
        WF_TRY(wf_hooks_before_step(&l->hooks, &position, &l->stopped));
    WF_TRY(agree_on_stopping(l));
    if (l->stopped)
        return NULL;
    WF_TRY(run_step(l, &position));
    return agree_on_stopping(l);
}

static wf_error *prepare_and_run(loop *l, wf_context *context, const weft_loop_options *options,
                                 bool training) {
    WF_TRY(wf_read_options(options, &l->options, sizeof l->options));
    if (l->options.steps < 0)
        return wf_fail(WF_INVALID_ARGUMENT, "a number of steps cannot be negative");
    if (!training && l->options.valid)
        return wf_fail(WF_INVALID_ARGUMENT, "`valid` is for training");
    WF_TRY(wf_checkpoints_init(&l->checkpoints, &l->options, context->session));
    WF_TRY(prepare(l, context, training));
    WF_TRY(check_plan(l, training));
    WF_TRY(wf_validation_init(&l->validation, context, &l->options, l->hooks.feeds, l->memory));
    WF_TRY(wf_tally_restart(&l->tally, &l->call));
    WF_TRY(count_earlier_steps(l));
    l->started = l->reported = wf_clock_seconds();
    while (!l->stopped &&
           (l->options.steps == 0 || l->report->steps < l->options.steps - l->earlier_steps))
        WF_TRY(take_step(l));
    WF_TRY(validate(l));
    send_report(l, WEFT_MOMENT_FINISHED);
    return NULL;
}

static wf_error *run_loop(weft_context *context, const weft_loop_options *options, bool training,
                          const weft_report **report) {
    wf_arena_free(&context->report_memory);
    loop l = {.memory = &context->report_memory};
    wf_group *group = context->session->env.group;
    wf_group_begin(group);
    wf_error *error =
        wf_group_end(group, prepare_and_run(&l, &context->context, options, training));
    wf_call_free(&l.call);
    if (report)
        *report = error ? NULL : l.report;
    return error;
}

weft_error *weft_train(weft_context *context, const weft_loop_options *options,
                       const weft_report **report) {
    WF_REQUIRE(context);
    return run_loop(context, options, true, report);
}

weft_error *weft_evaluate(weft_context *context, const weft_loop_options *options,
                          const weft_report **report) {
    WF_REQUIRE(context);
    return run_loop(context, options, false, report);
}
