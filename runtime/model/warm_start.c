#include "runtime/model/warm_start.h"

#include <inttypes.h>
#include <string.h>

#include "runtime/model/fresh_state.h"

// What the saved model holds under one node's name.
typedef struct {
    enum { UNCLAIMED, LOADED, REPORTED } fate;
} holding;

typedef struct {
    wf_session *session;
    const wf_tensor_file *saved;
    const wf_warm_start *options;
    uint64_t saved_seed;
    bool loaded_hash_table;
    wf_arena arena;
    wf_map holdings;               // by the node's name
    size_t used;                   // tensors taken by the node in hand
    wf_text loaded, fresh, unused; // lists of names
} warming;

static size_t owner_length(const char *tensor) {
    return strcspn(tensor, ":");
}

static holding *find_holding(const warming *w, const char *name) {
    return wf_map_get(&w->holdings, name, owner_length(name));
}

// Nobody misses the session's counters, a source's position, an optimizer's count of steps or the
// order in which a group saved an array.
static bool is_bookkeeping(const char *tensor) {
    const char *part = tensor + owner_length(tensor);
    const char *ending = strrchr(part, '_');
    return tensor[0] == '$' || strcmp(part, ":position") == 0 || strcmp(part, ":pieces") == 0 ||
           strcmp(part, ":interleave") == 0 || (ending && strcmp(ending, "_steps") == 0);
}

static wf_error *add_holding(void *context, const char *name, const wf_type *type) {
    (void)type;
    warming *w = context;
    holding *added = NULL;
    if (is_bookkeeping(name) || find_holding(w, name))
        return NULL;
    WF_TRY(WF_ARENA_NEW(&w->arena, &added, 1));
    return wf_map_put(&w->holdings, name, owner_length(name), added);
}

static void add_name(wf_text *list, const char *name, size_t size) {
    wf_text_format(list, "%s%s", list->size ? ", " : "", wf_quote_bytes(name, size).text);
}

static wf_error *tell(warming *w, const char *subject, const char *detail) {
    const char *message = NULL;
    WF_TRY(wf_arena_format(&w->arena, &message, "%s: %s", subject, detail));
    if (w->options->on_notice)
        w->options->on_notice(message, w->options->user);
    return NULL;
}

static wf_error *tell_list(warming *w, const char *subject, const wf_text *list) {
    if (list->error)
        return wf_error_copy(list->error);
    return list->size ? tell(w, subject, list->bytes) : NULL;
}

static wf_error *count_used(void *context, const char *name, const wf_type *type) {
    (void)type;
    warming *w = context;
    w->used += wf_tensor_file_was_used(w->saved, name);
    return NULL;
}

static wf_error *note_if_fresh(void *context, const char *name, const wf_type *type) {
    (void)type;
    warming *w = context;
    if (!wf_tensor_file_was_used(w->saved, name) && !is_bookkeeping(name))
        add_name(&w->fresh, name, strlen(name));
    return NULL;
}

static wf_error *note_if_unused(void *context, const char *name, const wf_type *type) {
    (void)type;
    warming *w = context;
    holding *held = is_bookkeeping(name) ? NULL : find_holding(w, name);
    if (held && held->fate == UNCLAIMED) {
        add_name(&w->unused, name, owner_length(name));
        held->fate = REPORTED;
    } else if (held && held->fate == LOADED && !wf_tensor_file_was_used(w->saved, name)) {
        add_name(&w->unused, name, strlen(name));
    }
    return NULL;
}

// WF_BAD_MODEL says why the saved state does not fit.
static wf_error *load(warming *w, const wf_node *node) {
    wf_session *session = w->session;
    if (wf_graph_restarts(session->graph, node))
        return wf_fail(WF_BAD_MODEL, "a setting has changed what it is made from");
    WF_TRY(wf_state_try(node->op->state, node, &session->env, w->saved,
                        &session->states[node->index]));
    w->used = 0;
    WF_TRY(wf_session_visit_state(session, node, count_used, w));
    if (w->used == 0)
        return wf_fail(WF_BAD_MODEL, "the model holds another kind of state under that name");
    add_name(&w->loaded, node->name, strlen(node->name));
    const wf_type *type = &node->outputs[0].type;
    w->loaded_hash_table |= type->kind == WF_TABLE && !wf_shape_is_static(&type->shape);
    return wf_session_visit_state(session, node, note_if_fresh, w);
}

static wf_error *tell_misfit(warming *w, const wf_node *node, wf_error *misfit) {
    const char *subject = NULL;
    wf_error *error =
        wf_arena_format(&w->arena, &subject, "%s starts afresh", wf_quote(node->name).text);
    if (!error)
        error = tell(w, subject, wf_error_message(misfit));
    wf_error_free(misfit);
    return error;
}

static wf_error *start_state(warming *w, const wf_node *node) {
    void **state = &w->session->states[node->index];
    holding *held = wf_node_learns(node) ? find_holding(w, node->name) : NULL;
    if (held) {
        wf_error *misfit = load(w, node);
        held->fate = misfit ? REPORTED : LOADED;
        if (!misfit || wf_error_code(misfit) != WF_BAD_MODEL)
            return wf_node_blame(node, misfit);
        wf_state_free(node->op->state, *state);
        *state = NULL;
        WF_TRY(tell_misfit(w, node, misfit));
    } else if (wf_node_learns(node)) {
        add_name(&w->fresh, node->name, strlen(node->name));
    }
    const wf_state_def *def = node->op->state;
    WF_TRY(wf_fresh_state_create(w->session, node));
    return def->inherit ? wf_node_blame(node, def->inherit(*state, node, w->saved)) : NULL;
}

static wf_error *tell_of_seed(warming *w) {
    uint64_t seed = w->session->env.seed;
    const char *subject = NULL;
    if (!w->loaded_hash_table || seed == w->saved_seed)
        return NULL;
    WF_TRY(wf_arena_format(&w->arena, &subject,
                           "the model's seed is %" PRIu64 ", and this one's %" PRIu64,
                           w->saved_seed, seed));
    return tell(w, subject, "ids without a row get other random weights than they would there");
}

static wf_error *start_states(warming *w) {
    const wf_graph *graph = w->session->graph;
    WF_TRY(wf_tensor_file_visit(w->saved, add_holding, w));
    for (size_t i = 0; i < graph->node_count; i++)
        if (graph->nodes[i]->op->state)
            WF_TRY(start_state(w, graph->nodes[i]));
    WF_TRY(wf_tensor_file_visit(w->saved, note_if_unused, w));
    if (w->loaded.size == 0)
        wf_text_append(&w->loaded, "nothing");
    WF_TRY(tell_list(w, "loaded", &w->loaded));
    WF_TRY(tell_list(w, "not in the model, so starting afresh", &w->fresh));
    WF_TRY(tell_list(w, "in the model, but not used", &w->unused));
    return tell_of_seed(w);
}

wf_error *wf_warm_start_states(wf_session *session, const wf_tensor_file *saved,
                               uint64_t saved_seed, const wf_warm_start *options) {
    warming w = {.session = session, .saved = saved, .options = options, .saved_seed = saved_seed};
    wf_error *error = start_states(&w);
    wf_text_free(&w.loaded);
    wf_text_free(&w.fresh);
    wf_text_free(&w.unused);
    wf_map_free(&w.holdings);
    wf_arena_free(&w.arena);
    return error;
}
