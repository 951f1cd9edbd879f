#include "runtime/session.h"

#include "runtime/gpu/mirrors.h"
#include "runtime/gpu/tables.h"
#include "runtime/model/fresh_state.h"
#include "runtime/model/warm_start.h"
#include "runtime/ranks/replicas.h"
#include "runtime/threads/thread.h"

// No node's name starts with $, so these cannot clash with a node's tensors.
static const char seed_name[] = "$seed", step_name[] = WF_STEP_TENSOR;
static const wf_type seed_type = {.dtype = WF_ID}, step_type = {.dtype = WF_INT64};

static wf_error *start_pool(wf_session *session, const wf_machine_options *machine) {
    wf_seating seating;
    WF_TRY(wf_machine_seat(session->graph, machine, session->env.read_only, &seating,
                           &session->gpus, &session->env.device));
    session->env.gpus = &session->gpus;
    if (machine->pool)
        session->pool = wf_pool_retain(machine->pool);
    else
        WF_TRY(wf_pool_create(&seating, &session->pool));
    session->env.workers = wf_pool_workers(session->pool);
    session->env.homes = &wf_pool_seating(session->pool)->homes;
    return NULL;
}

static wf_error *restore_counters(wf_session *session, const wf_tensor_file *saved) {
    wf_value seed;
    wf_value step;
    WF_TRY(wf_tensor_file_get(saved, seed_name, &seed_type, &seed));
    WF_TRY(wf_tensor_file_get(saved, step_name, &step_type, &step));
    session->env.seed = *(const uint64_t *)seed.data;
    session->step = *(const int64_t *)step.data;
    return NULL;
}

static wf_error *start_warm(wf_session *session, const wf_tensor_file *saved,
                            const wf_warm_start *options) {
    wf_value seed;
    WF_TRY(wf_tensor_file_get(saved, seed_name, &seed_type, &seed));
    return wf_warm_start_states(session, saved, *(const uint64_t *)seed.data, options);
}

static wf_error *create_state(wf_session *session, const wf_node *node,
                              const wf_tensor_file *saved) {
    const wf_state_def *def = node->op->state;
    void **state = &session->states[node->index];
    bool restarts = wf_graph_restarts(session->graph, node);
    WF_TRY(saved && !restarts ? wf_state_create(def, node, &session->env, saved, state)
                              : wf_fresh_state_create(session, node));
    // Said now, since a server would otherwise open well and then fail every request.
    if (restarts && session->env.read_only && def->fit && def->fit->is_pending(*state))
        return wf_node_blame(node, wf_fail(WF_INVALID_ARGUMENT,
                                           "a setting calls for a new fit, which a read-only model "
                                           "cannot make; train with that setting first"));
    return NULL;
}

static wf_error *set_up(wf_session *session, const wf_session_options *options,
                        const wf_tensor_file *saved) {
    const wf_graph *graph = session->graph;
    WF_TRY(wf_cpu_kernels_find(options->kernels, &session->env.cpu));
    session->env.seed = options->seed;
    WF_TRY(wf_replicas_copy(options->group, "seeding", &session->env.seed, sizeof options->seed));
    session->env.read_only = options->read_only;
    WF_TRY(start_pool(session, &options->machine));
    WF_TRY(WF_NEW(&session->states, graph->node_count));
    if (session->gpus.accelerator)
        WF_TRY(wf_mirrors_create(graph, session->states, &session->gpus, &session->env.mirrors));
    if (saved && options->warm_start.path)
        return start_warm(session, saved, &options->warm_start);
    if (saved)
        WF_TRY(restore_counters(session, saved));
    for (size_t i = 0; i < graph->node_count; i++)
        if (graph->nodes[i]->op->state)
            WF_TRY(create_state(session, graph->nodes[i], saved));
    return NULL;
}

static wf_request complete_request(const wf_session *session, wf_request request) {
    request.read_only = session->env.read_only;
    request.seating = wf_pool_seating(session->pool);
    request.gpus = &session->gpus;
    request.ranks = wf_group_size(session->env.group);
    request.device = session->env.device;
    return request;
}

static wf_error *place_tables(wf_session *session) {
    const wf_request common = complete_request(session, (wf_request){0});
    return wf_place_tables(session->graph, session->states, &common, &session->gpus);
}

wf_error *wf_session_create(wf_graph *graph, const wf_session_options *options,
                            const wf_tensor_file *saved, wf_session **session) {
    WF_TRY(WF_NEW(session, 1));
    // By default a steady flow of readers would keep a commit waiting for ever. Writers cannot do
    // the same to readers, since there is one at a time and it computes between its commits.
    **session = (wf_session){.references = 1,
                             .graph = wf_graph_retain(graph),
                             .env.group = wf_group_retain(options->group),
                             .generation = 1,
                             .watch.mutex = PTHREAD_MUTEX_INITIALIZER,
                             .updating = PTHREAD_MUTEX_INITIALIZER,
                             .reading = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
                             .fitting = PTHREAD_MUTEX_INITIALIZER,
                             .plans.mutex = PTHREAD_MUTEX_INITIALIZER};
    wf_error *error = set_up(*session, options, saved);
    error = error ? error : place_tables(*session);
    if (error) {
        wf_session_release(*session);
        *session = NULL;
    }
    return error;
}

wf_session *wf_session_retain(wf_session *session) {
    atomic_fetch_add(&session->references, 1);
    return session;
}

void wf_session_release(wf_session *session) {
    if (!session || atomic_fetch_sub(&session->references, 1) > 1)
        return;
    wf_plan_cache_free(&session->plans);
    wf_mirrors_free(session->env.mirrors);
    for (size_t i = 0; session->states && i < session->graph->node_count; i++)
        wf_state_free(session->graph->nodes[i]->op->state, session->states[i]);
    wf_free(session->states);
    wf_gpus_free(&session->gpus);
    wf_model_files_close(session->files);
    wf_pool_release(session->pool);
    wf_group_release(session->env.group);
    wf_graph_release(session->graph);
    wf_free(session);
}

static wf_error *refuse_change(void) {
    return wf_fail(WF_INVALID_ARGUMENT, "the session is read-only, so its model cannot be changed");
}

static wf_error *refuse_update(const wf_plan *plan) {
    size_t last = plan->commits.items[plan->commits.count - 1];
    return wf_node_blame(plan->steps[last].node, refuse_change());
}

wf_error *wf_session_plan(wf_session *session, const wf_request *request, const wf_plan **plan) {
    const wf_request own = complete_request(session, *request);
    WF_TRY(wf_plan_cache_get(&session->plans, session->graph, &own, plan));
    return own.read_only && (*plan)->updates ? refuse_update(*plan) : NULL;
}

wf_error *wf_session_change(wf_session *session, wf_error *(*change)(void *argument),
                            void *argument) {
    if (session->env.read_only)
        return refuse_change();
    pthread_mutex_lock(&session->fitting);
    pthread_mutex_lock(&session->updating);
    pthread_rwlock_wrlock(&session->reading);
    wf_error *error = wf_mirrors_update_host(session->env.mirrors);
    if (!error) {
        error = change(argument);
        wf_mirrors_note_change(session->env.mirrors);
    }
    session->generation++;
    pthread_rwlock_unlock(&session->reading);
    pthread_mutex_unlock(&session->updating);
    pthread_mutex_unlock(&session->fitting);
    return error;
}

static wf_error *hold(wf_session *session, wf_mirrors *updated, wf_error *(*look)(void *argument),
                      void *argument) {
    pthread_mutex_lock(&session->fitting);
    pthread_mutex_lock(&session->updating);
    wf_error *error = wf_mirrors_update_host(updated);
    error = error ? error : look(argument);
    pthread_mutex_unlock(&session->updating);
    pthread_mutex_unlock(&session->fitting);
    return error;
}

wf_error *wf_session_look(wf_session *session, wf_error *(*look)(void *argument), void *argument) {
    return hold(session, session->env.mirrors, look, argument);
}

wf_error *wf_session_hold(wf_session *session, wf_error *(*look)(void *argument), void *argument) {
    return hold(session, NULL, look, argument);
}

wf_error *wf_session_visit_state(const wf_session *session, const wf_node *node,
                                 wf_tensor_visitor *visit, void *context) {
    wf_tensor_writer *writer = NULL;
    WF_TRY(wf_tensor_writer_create(&writer));
    wf_error *error = node->op->state->save(session->states[node->index], node, writer);
    if (!error)
        error = wf_tensor_writer_visit(writer, visit, context);
    wf_tensor_writer_free(writer);
    return error;
}

typedef struct {
    const wf_session *session;
    wf_tensor_writer *writer;
    wf_error *(*write)(wf_tensor_writer *writer, void *argument);
    void *argument;
} state_file;

static wf_error *write_state(void *argument) {
    state_file *out = argument;
    const wf_session *session = out->session;
    wf_tensor_writer *writer = out->writer;
    int64_t step = session->step;
    WF_TRY(wf_tensor_writer_add(writer, seed_name, &seed_type, NULL, &session->env.seed, 0));
    WF_TRY(wf_tensor_writer_add(writer, step_name, &step_type, NULL, &step, 0));
    for (size_t i = 0; i < session->graph->node_count; i++) {
        const wf_node *node = session->graph->nodes[i];
        if (node->op->state)
            WF_TRY(wf_node_blame(node, node->op->state->save(session->states[i], node, writer)));
    }
    return out->write(writer, out->argument);
}

wf_error *wf_session_write_state(wf_session *session, wf_save_form form,
                                 wf_error *(*write)(wf_tensor_writer *writer, void *argument),
                                 void *argument) {
    state_file out = {session, NULL, write, argument};
    WF_TRY(wf_tensor_writer_create(&out.writer));
    *wf_tensor_writer_form(out.writer) = form;
    wf_float_mode mode = wf_float_mode_enter();
    wf_error *error = wf_session_look(session, write_state, &out);
    wf_float_mode_restore(mode);
    wf_tensor_writer_free(out.writer);
    return error;
}
