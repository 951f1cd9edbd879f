#include "runtime/profile/profile.h"

#include <string.h>

#include "report/findings.h"
#include "runtime/gpu/mirrors.h"
#include "runtime/ranks/group.h"

static void begin_totals(wf_profile *profile) {
    const wf_pool *pool = profile->session->pool;
    profile->totals.began = profile->totals.run_end = wf_clock_nanoseconds();
    profile->sent_first = profile->sent_last = wf_group_sent_bytes(profile->session->env.group);
    for (size_t i = 1; i < wf_pool_threads(pool); i++)
        profile->idle_first[i] = wf_pool_idle_nanoseconds(pool, i);
}

static void end_totals(wf_profile *profile) {
    const wf_pool *pool = profile->session->pool;
    for (size_t i = 1; i < wf_pool_threads(pool); i++) {
        uint64_t idle = wf_pool_idle_nanoseconds(pool, i);
        profile->idle[i] = idle - WF_MIN(idle, profile->idle_first[i]);
    }
    profile->ended = wf_clock_nanoseconds();
}

static void record_run(void *context, const wf_run_record *record) {
    wf_profile *profile = context;
    if (profile->steps_to_skip) {
        profile->steps_to_skip--;
        begin_totals(profile);
    } else if (!profile->error && record->whole.begin >= profile->totals.began) {
        profile->error = wf_totals_add(&profile->totals, record);
        profile->sent_last = wf_group_sent_bytes(profile->session->env.group);
    }
}

static wf_error *set_up(wf_profile *profile) {
    wf_session *session = profile->session;
    size_t threads = wf_pool_threads(session->pool);
    WF_TRY(wf_totals_init(&profile->totals, session->graph, threads));
    wf_arena *arena = &profile->totals.arena;
    WF_TRY(WF_ARENA_NEW(arena, &profile->idle_first, threads));
    WF_TRY(WF_ARENA_NEW(arena, &profile->idle, threads));
    WF_TRY(WF_ARENA_NEW(arena, &profile->states, session->graph->node_count));
    begin_totals(profile);
    return wf_watch_start(&session->watch, WF_WATCH_PROFILE, record_run, profile);
}

wf_error *wf_profile_start(wf_session *session, const wf_profile_options *options,
                           wf_profile **profile) {
    WF_TRY(WF_NEW(profile, 1));
    **profile = (wf_profile){.session = wf_session_retain(session),
                             .steps_to_skip = options->skip_steps,
                             .mutex = PTHREAD_MUTEX_INITIALIZER};
    wf_error *error = set_up(*profile);
    if (error) {
        (*profile)->stopped = true; // The watch is another's.
        wf_profile_free(*profile);
        *profile = NULL;
    }
    return error;
}

static wf_error *add_tensor_bytes(void *context, const char *name, const wf_type *type) {
    (void)name;
    *(size_t *)context += wf_shape_count(&type->shape) * wf_dtype_size(type->dtype);
    return NULL;
}

// Weights are not visited as a save would, which refuses them if read-only or not finite.
static wf_error *add_state_bytes(const wf_session *session, const wf_node *node, size_t *bytes) {
    const wf_state_def *def = node->op->state;
    if (def->footprint && session->env.read_only)
        return add_tensor_bytes(bytes, node->name, &node->outputs[0].type);
    if (def->footprint) {
        *bytes += def->footprint(node).bytes;
        return NULL;
    }
    if (!def->save || (def->fit && def->fit->is_pending(session->states[node->index])))
        return NULL;
    return wf_session_visit_state(session, node, add_tensor_bytes, bytes);
}

static wf_error *measure_states(void *argument) {
    wf_profile *profile = argument;
    const wf_session *session = profile->session;
    memset(profile->states, 0, session->graph->node_count * sizeof *profile->states);
    for (size_t i = 0; i < session->graph->node_count; i++) {
        const wf_node *node = session->graph->nodes[i];
        if (!wf_node_learns(node))
            continue;
        if (node->op->state->health)
            profile->states[i] = wf_mirrors_health(session->env.mirrors, node, session->states[i]);
        else
            WF_TRY(add_state_bytes(session, node,
                                   &profile->states[wf_node_credited(node)->index].bytes));
    }
    return NULL;
}

static wf_error *stop(wf_profile *profile) {
    wf_watch_stop(&profile->session->watch, WF_WATCH_PROFILE);
    profile->stopped = true;
    end_totals(profile);
    return wf_session_hold(profile->session, measure_states, profile);
}

wf_error *wf_profile_stop(wf_profile *profile) {
    pthread_mutex_lock(&profile->mutex);
    wf_error *error = profile->stopped ? NULL : stop(profile);
    pthread_mutex_unlock(&profile->mutex);
    return error;
}

static wf_error *write_figures(wf_profile *profile, wf_text *out) {
    wf_session *session = profile->session;
    if (profile->peak.flops == 0)
        WF_TRY(wf_peak_measure(session->env.cpu, wf_pool_threads(session->pool), &profile->peak));
    if (!profile->stopped)
        WF_TRY(wf_session_hold(session, measure_states, profile));
    pthread_mutex_lock(&session->watch.mutex);
    if (!profile->stopped)
        end_totals(profile);
    wf_error *error = profile->error ? wf_error_copy(profile->error) : NULL;
    if (!error)
        wf_profile_write(profile, out);
    pthread_mutex_unlock(&session->watch.mutex);
    return error;
}

static wf_error *write_with_findings(const wf_text *figures, char **json) {
    wf_json *tree = NULL;
    wf_text text = {0};
    if (figures->error)
        return wf_error_copy(figures->error);
    WF_TRY(wf_json_parse(figures->bytes, figures->size, NULL, &tree));
    wf_error *error = wf_profile_add_findings(tree);
    if (!error)
        wf_json_write(&text, tree);
    wf_json_free(tree);
    return error ? error : wf_text_finish(&text, json);
}

wf_error *wf_profile_json(wf_profile *profile, char **json) {
    wf_text text = {0};
    pthread_mutex_lock(&profile->mutex);
    wf_error *error = write_figures(profile, &text);
    pthread_mutex_unlock(&profile->mutex);
    if (!error)
        error = write_with_findings(&text, json);
    wf_text_free(&text);
    return error;
}

void wf_profile_free(wf_profile *profile) {
    if (!profile)
        return;
    if (!profile->stopped)
        wf_watch_stop(&profile->session->watch, WF_WATCH_PROFILE);
    wf_totals_free(&profile->totals);
    wf_error_free(profile->error);
    wf_session_release(profile->session);
    wf_free(profile);
}
