#include "runtime/call.h"

#include "runtime/constants.h"
#include "runtime/fit.h"
#include "runtime/gpu/frame_gpus.h"
#include "runtime/gpu/mirrors.h"
#include "runtime/gpu/spans.h"
#include "runtime/not_finite.h"
#include "runtime/ranks/standing.h"
#include "runtime/threads/thread.h"

static size_t source_count(const wf_call *call) {
    return call->plan->stages[WF_STAGE_SOURCE].count;
}

// Prefers one without inputs, since the others may only transform what it reads.
static const wf_run *find_reader(const wf_call *call) {
    const wf_step_list *steps = &call->plan->stages[WF_STAGE_RUN];
    const wf_run *found = NULL;
    for (size_t i = 0; i < steps->count && (!found || found->node->input_count); i++) {
        const wf_run *run = &call->frame.runs[steps->items[i]];
        if ((run->node->op->flags & WF_OP_MAY_END) && (!found || !run->node->input_count))
            found = run;
    }
    return found;
}

// Refuses to repeat or resume what would silently not be.
static wf_error *check_single_pass(const wf_context *context, const wf_node *node) {
    if (!(node->origin->op->flags & WF_OP_MAY_END))
        return NULL;
    const char *refused = context->options.sources.epochs > 1                 ? "repeated"
                          : context->options.resume && context->session->step ? "resumed"
                                                                              : NULL;
    if (!refused)
        return NULL;
    return wf_node_blame(
        node, wf_fail(WF_INVALID_ARGUMENT, "it makes one pass, which cannot be %s", refused));
}

static wf_error *check_passes(const wf_call *call) {
    const wf_step_list *sources = &call->plan->stages[WF_STAGE_SOURCE];
    for (size_t i = 0; i < sources->count; i++)
        WF_TRY(check_single_pass(call->context, call->plan->steps[sources->items[i]].node));
    bool reads = call->reader && (sources->count == 0 || call->reader->node->input_count == 0);
    return reads ? check_single_pass(call->context, call->reader->node) : NULL;
}

wf_error *wf_call_init(wf_call *call, wf_context *context, const wf_request *request) {
    wf_session *session = context->session;
    *call = (wf_call){.context = context, .env = session->env};
    call->env.fitting = context->options.sources.fitting;
    WF_TRY(wf_session_plan(session, request, &call->plan));
    const wf_step_list *steps = &call->plan->stages[WF_STAGE_RUN];
    for (size_t i = 0; i < steps->count; i++)
        WF_TRY(wf_context_require_local(context, call->plan->steps[steps->items[i]].node->origin));
    WF_TRY(wf_frame_init(&call->frame, call->plan, &call->env, session->states, context->locals));
    WF_TRY(wf_executor_init(&call->executor, session->pool, &call->frame));
    WF_TRY(WF_ARENA_NEW(&call->frame.arena, &call->feed_rows, request->feed_count));
    call->reader = find_reader(call);
    // What such a node has yielded cannot be put back, so a run that has begun must use it.
    call->frame.cancel = call->reader ? NULL : context->cancel;
    WF_TRY(check_passes(call));
    if (source_count(call) == 0)
        return NULL;
    WF_TRY(WF_ARENA_NEW(&call->frame.arena, &call->streams, source_count(call)));
    return wf_ahead_init(&call->ahead, session->pool, &call->frame, call->streams, &call->env,
                         context->options.max_bad_rows > 0);
}

void wf_call_free(wf_call *call) {
    if (call->context && call->context->reading == &call->ahead)
        call->context->reading = NULL;
    wf_ahead_free(&call->ahead);
    wf_frame_free(&call->frame);
    wf_mail_free(&call->standings);
    *call = (wf_call){0};
}

// The time, for a run that is being recorded.
static uint64_t stamp(const wf_call *call) {
    return call->frame.log ? wf_clock_nanoseconds() : 0;
}

// A batch may be peeked at many times before its run, and only the first of them can wait.
static wf_error *await_batch(wf_call *call, size_t source, wf_batch **batch) {
    wf_stream *stream = call->streams[source];
    if (!wf_watch_is_on(&call->context->session->watch) || wf_stream_peek(stream, 0))
        return wf_stream_head(stream, batch);
    wf_interval *wait = &call->record.source_wait;
    wait->begin = wait->begin ? wait->begin : wf_clock_nanoseconds();
    wf_error *error = wf_stream_head(stream, batch);
    wait->end = wf_clock_nanoseconds();
    if (error || !*batch)
        *wait = (wf_interval){0};
    return error;
}

static wf_error *peek(wf_call *call, wf_position *position) {
    const wf_step_list *sources = &call->plan->stages[WF_STAGE_SOURCE];
    *position = (wf_position){.progress = -1};
    WF_TRY(wf_cancel_check(call->context->cancel));
    if (!call->fitted)
        WF_TRY(wf_fit_for_plan(call->context, call->plan));
    call->fitted = true;
    for (size_t i = 0; i < sources->count && !position->ended; i++) {
        const wf_node *source = call->plan->steps[sources->items[i]].node;
        wf_batch *batch = NULL;
        WF_TRY(wf_context_stream(call->context, source, &call->streams[i]));
        WF_TRY(await_batch(call, i, &batch));
        wf_context_deliver_notices(call->context, batch ? batch : wf_stream_end(call->streams[i]));
        if (batch && i == 0)
            *position = (wf_position){false, batch->rows, batch->epoch, batch->progress, false};
        position->ended = !batch;
    }
    return call->env.group && sources->count
               ? wf_agree_on_position(call->env.group, &call->standings, position)
               : NULL;
}

wf_error *wf_call_peek(wf_call *call, wf_position *position) {
    wf_group_begin(call->env.group);
    return wf_cancel_settle(call->context->cancel,
                            wf_group_end(call->env.group, peek(call, position)));
}

static wf_error *check_feed(wf_call *call, size_t index, const wf_value *value) {
    const wf_feed *feeds = call->plan->program.declared;
    WF_TRY(wf_feed_check(&feeds[index], &value->type));
    size_t rows = call->feed_rows[index] = wf_value_rows(value);
    size_t like = feeds[index].rows_like;
    if (like && rows != call->feed_rows[like - 1])
        return wf_fail(WF_INVALID_ARGUMENT, "it has %zu row%s, but %s has %zu", rows,
                       rows == 1 ? "" : "s", wf_quote(wf_feed_name(&feeds[like - 1]).text).text,
                       call->feed_rows[like - 1]);
    if (wf_frame_owns(&call->frame, value->data) ||
        (call->destinations && wf_destinations_overlap(call->destinations, &call->frame, value)))
        return wf_fail(WF_INVALID_ARGUMENT, "it is fed a result of this same call, which the run "
                                            "would overwrite; feed a copy");
    return NULL;
}

wf_error *wf_call_feed(wf_call *call, size_t index, const wf_value *value) {
    const wf_program *program = &call->plan->program;
    wf_port feed = program->feeds[index];
    WF_TRY(wf_node_blame(program->declared[index].node, check_feed(call, index, value)));
    if (feed.node->uses)
        call->frame.values[wf_plan_value(call->plan, feed)] = *value;
    return NULL;
}

static wf_error *run_steps(wf_call *call) {
    WF_TRY(wf_mirrors_update(call->env.mirrors, call->plan));
    if (call->destinations)
        wf_destinations_lend(call->destinations, &call->frame);
    call->record.nodes.begin = stamp(call);
    wf_error *error = wf_frame_gpus_settle(&call->frame, wf_executor_run(&call->executor));
    call->record.nodes.end = stamp(call);
    // Explaining repeats the run, which one rank cannot do alone.
    WF_TRY(call->env.group ? error : wf_not_finite_explain(&call->frame, error));
    return call->destinations ? wf_destinations_fill(call->destinations, &call->frame) : NULL;
}

// It waits for the GPUs, so that runs which work in other queues see all of the change.
static wf_error *commit(wf_call *call) {
    const wf_step_list *commits = &call->plan->commits;
    wf_error *error = NULL;
    for (size_t i = 0; i < commits->count && !error; i++)
        error = wf_frame_commit_step(&call->frame, commits->items[i]);
    if (commits->count)
        error = wf_error_first(error, wf_frame_gpus_finish(&call->frame));
    wf_mirrors_note_commit(call->env.mirrors, call->plan);
    if (error && call->plan->updates)
        wf_mirrors_break(call->env.mirrors, error);
    return error;
}

// Whatever can fail comes before the first change.
static wf_error *reserve_and_commit(wf_call *call) {
    const wf_step_list *commits = &call->plan->commits;
    wf_error *error = NULL;
    for (size_t i = 0; i < commits->count && !error; i++)
        error = wf_frame_reserve_step(&call->frame, commits->items[i]);
    if (commits->count) // All ranks commit, or none.
        error = wf_group_agree(call->env.group, error);
    return error ? wf_error_first(error, wf_frame_gpus_finish(&call->frame)) : commit(call);
}

static void remember_positions(const wf_call *call) {
    const wf_step_list *sources = &call->plan->stages[WF_STAGE_SOURCE];
    for (size_t i = 0; i < sources->count; i++) {
        const wf_run *source = &call->frame.runs[sources->items[i]];
        if (source->node->op->source->resumes)
            wf_stream_remember(call->streams[i], !call->sits_out, source->state);
    }
}

static wf_error *run_and_update(wf_call *call) {
    wf_session *session = call->context->session;
    pthread_mutex_lock(&session->updating);
    call->env.step = session->step;
    call->env.training = call->plan->trains;
    wf_error *error = run_steps(call);
    if (!error) {
        pthread_rwlock_wrlock(&session->reading);
        error = reserve_and_commit(call);
        session->step += !error;
        if (!error)
            remember_positions(call);
        pthread_rwlock_unlock(&session->reading);
    }
    pthread_mutex_unlock(&session->updating);
    return error;
}

static wf_error *run_and_read(wf_call *call) {
    wf_session *session = call->context->session;
    bool may_change = !session->env.read_only;
    if (may_change)
        pthread_rwlock_rdlock(&session->reading);
    call->env.step = session->step;
    wf_error *error = run_steps(call);
    if (!error)
        error = reserve_and_commit(call);
    if (may_change)
        pthread_rwlock_unlock(&session->reading);
    return error;
}

static wf_error *take_batches(wf_call *call, wf_bad_rows **skipped) {
    wf_context *context = call->context;
    if (context->reading && context->reading != &call->ahead)
        wf_ahead_discard(context->reading);
    context->reading = &call->ahead;
    call->record.ahead_wait.begin = stamp(call);
    wf_error *error = wf_ahead_take(&call->ahead, skipped);
    call->record.ahead_wait.end = stamp(call);
    return error;
}

// Says where in the data an op met a value that it could not take: at its row if that is known, or
// else, where `or_batch` is set, at the start of its batch.
static wf_error *blame_data(const wf_call *call, wf_error *error, bool or_batch) {
    const wf_plan *plan = call->plan;
    const wf_source_def *source =
        plan->steps[plan->stages[WF_STAGE_SOURCE].items[0]].node->op->source;
    if (!error || source_count(call) > 1 || !source->blame_row ||
        (wf_error_code(error) != WF_BAD_DATA && wf_error_code(error) != WF_NOT_FINITE))
        return error;
    const wf_batch *batch = wf_stream_peek(call->streams[0], 0);
    wf_batch_row known = wf_error_row(error);
    if (known.rows == batch->rows)
        return source->blame_row(batch, known.row, "", error);
    return or_batch ? source->blame_row(batch, 0, "in the batch from ", error) : error;
}

static wf_error *execute(wf_call *call) {
    return call->plan->updates ? run_and_update(call) : run_and_read(call);
}

static wf_error *fold(wf_call *call) {
    uint64_t generation = call->context->session->generation;
    if (call->folded == generation)
        return NULL;
    wf_ahead_discard(&call->ahead); // It was made from the old values.
    wf_constants *shared = call->plan->constants;
    WF_TRY(shared ? wf_constants_lend(shared, &call->context->session->env, &call->frame)
                  : wf_frame_run_stage(&call->frame, WF_STAGE_FOLDED));
    call->folded = generation;
    return NULL;
}

static void start_record(wf_call *call) {
    const wf_session *session = call->context->session;
    bool is_watched = wf_watch_is_on(&session->watch);
    if (is_watched || call->frame.log)
        wf_frame_set_log(&call->frame, is_watched ? session->pool : NULL);
    call->record.whole.begin = stamp(call);
}

static void report_record(wf_call *call) {
    wf_run_record *record = &call->record;
    if (!call->frame.log)
        return;
    wf_frame_close_gpu_log(&call->frame);
    wf_frame_close_gpu_log(wf_ahead_taken(&call->ahead));
    record->whole.end = stamp(call);
    record->frame = &call->frame;
    record->ahead = wf_ahead_taken(&call->ahead);
    record->streams = call->streams;
    record->rows = call->rows;
    record->is_fitting = call->env.fitting;
    record->ahead_idle = call->ahead.idle;
    record->nodes_idle = call->executor.idle;
    wf_watch_report(&call->context->session->watch, record);
}

// The rank still serves its rows, and takes part in the sums.
static wf_error *sit_out(wf_call *call, int64_t epoch) {
    const wf_step_list *sources = &call->plan->stages[WF_STAGE_SOURCE];
    for (size_t i = 0; i < sources->count; i++) {
        const wf_step *step = &call->plan->steps[sources->items[i]];
        call->frame.values[step->first_value] = step->node->op->source->no_rows(step->node);
    }
    wf_skipped_elsewhere elsewhere;
    WF_TRY(wf_ahead_sit_out(&call->frame, call->env.group));
    WF_TRY(wf_share_skipped_rows(call, 0, &elsewhere));
    WF_TRY(execute(call));
    wf_context_count_bad_rows(call->context, epoch, &(wf_bad_rows){0}, elsewhere.others);
    return NULL;
}

static wf_error *run_stages(wf_call *call, const wf_position *position) {
    start_record(call);
    WF_TRY(fold(call));
    if (source_count(call) == 0) {
        WF_TRY(execute(call));
        call->rows = call->reader ? wf_value_rows(&call->reader->outputs[0]) : 0;
        report_record(call);
        return NULL;
    }
    if (call->sits_out)
        return sit_out(call, position->epoch);
    wf_bad_rows *skipped = NULL;
    WF_TRY(blame_data(call, take_batches(call, &skipped), false)); // Parsers name their own lines.
    wf_skipped_elsewhere elsewhere;
    WF_TRY(wf_share_skipped_rows(call, skipped->count, &elsewhere));
    WF_TRY(wf_context_check_bad_rows(call->context, wf_stream_peek(call->streams[0], 0), skipped,
                                     elsewhere.lower));
    WF_TRY(blame_data(call, execute(call), true));
    wf_context_count_bad_rows(call->context, position->epoch, skipped, elsewhere.others);
    call->rows -= WF_MIN(call->rows, skipped->count);
    report_record(call);
    wf_ahead_advance(&call->ahead);
    return NULL;
}

wf_error *wf_call_warm(wf_call *call) {
    wf_position position;
    WF_TRY(wf_call_peek(call, &position));
    wf_float_mode mode = wf_float_mode_enter();
    wf_error *error = fold(call);
    error = error ? error : wf_mirrors_update(call->env.mirrors, call->plan);
    wf_float_mode_restore(mode);
    return error;
}

static wf_error *peek_and_run(wf_call *call, bool *ended) {
    wf_position position;
    WF_TRY(peek(call, &position));
    *ended = position.ended;
    call->all_rows = call->rows = position.rows;
    call->sits_out = position.sits_out;
    call->env.ahead = source_count(call) && !call->sits_out ? &call->ahead : NULL;
    if (position.ended)
        return NULL;
    wf_float_mode mode = wf_float_mode_enter();
    wf_error *error = run_stages(call, &position);
    call->record.source_wait = (wf_interval){0};
    wf_float_mode_restore(mode);
    call->all_rows = call->rows;
    return error ? error : wf_group_count(call->env.group, "counting rows", &call->all_rows);
}

wf_error *wf_call_run(wf_call *call, bool *ended) {
    wf_group_begin(call->env.group);
    wf_error *error = wf_group_end(call->env.group, peek_and_run(call, ended));
    if (!error)
        return NULL;
    wf_ahead_discard(&call->ahead);
    *ended = wf_error_code(error) == WF_END_OF_DATA;
    if (!*ended)
        return wf_cancel_settle(call->context->cancel, error);
    wf_error_free(error);
    call->all_rows = call->rows = 0;
    return NULL;
}
