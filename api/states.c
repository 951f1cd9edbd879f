// Listing what a model holds, or what a graph's would.
#include <string.h>

#include "api/list.h"
#include "ops/table_access.h"
#include "ops/variable.h"

typedef struct {
    const wf_graph *graph;
    const wf_session *session; // or NULL
    wf_info_list *list;
    weft_state_info *info; // the one in hand
    bool is_trained;       // whether its node can have optimizers
} listing;

// An optimizer's tensors are NODE:OPTIMIZER:WHAT or, in a click table, end in :squares.
static bool is_optimizer_state(const wf_graph *graph, const char *name) {
    const char *first = strchr(name, ':');
    const char *last = strrchr(name, ':');
    const wf_node *second = first != last ? wf_graph_find_node(graph, first + 1) : NULL;
    return (second && wf_node_is_update(second)) || (last && strcmp(last, ":squares") == 0);
}

static wf_error *add_tensor(void *context, const char *name, const wf_type *type) {
    const listing *l = context;
    weft_state_info *info = l->info;
    size_t bytes = wf_shape_count(&type->shape) * wf_dtype_size(type->dtype);
    if (l->is_trained && is_optimizer_state(l->graph, name)) {
        info->optimizer_bytes += bytes;
        return NULL;
    }
    if (info->bytes == 0 && type->dtype != WF_BYTE)
        info->type = wf_to_public_type(type);
    info->bytes += bytes;
    return NULL;
}

// A lookup table or vocabulary gives its size when it runs, which takes no inputs.
static wf_error *measure_lookup(const wf_session *session, const wf_node *node, wf_type *type) {
    const wf_fit_def *fit = node->op->state->fit;
    wf_value output = {.type = {WF_LOOKUP, type->dtype, WF_SHAPE(0)}};
    wf_run run = {.node = node, .state = session->states[node->index], .outputs = &output};
    if (!fit || !fit->is_pending(run.state))
        WF_TRY(node->op->run(&run));
    *type = output.type;
    return NULL;
}

// A read-only session's weights can be saved only as an export.
static wf_error *add_exported_tensors(listing *l, const wf_node *node, wf_dtype precision) {
    wf_tensor_writer *writer = NULL;
    WF_TRY(wf_tensor_writer_create(&writer));
    *wf_tensor_writer_form(writer) = (wf_save_form){.for_serving = true, .rows = precision};
    wf_error *error = node->op->state->save(l->session->states[node->index], node, writer);
    if (!error)
        error = wf_tensor_writer_visit(writer, add_tensor, l);
    wf_tensor_writer_free(writer);
    return error;
}

static wf_error *measure(listing *l, const wf_node *node) {
    wf_type type = node->outputs[0].type;
    l->is_trained = type.kind == WF_TABLE || node->op == &wf_variable_op;
    l->info->type = (weft_type){.rank = 1};
    wf_dtype precision = WF_FLOAT32;
    if (type.kind == WF_TABLE) {
        wf_table_facts facts = wf_table_describe(l->session->states[node->index]);
        type.shape = WF_SHAPE((int64_t)facts.rows, (int64_t)facts.dim);
        precision = facts.precision;
    } else if (type.kind == WF_LOOKUP) {
        WF_TRY(measure_lookup(l->session, node, &type));
    }
    l->info->precision = precision == WF_INT8      ? WEFT_INT8
                         : precision == WF_FLOAT16 ? WEFT_FP16
                                                   : WEFT_FP32;
    WF_TRY(l->is_trained && l->session->env.read_only
               ? add_exported_tensors(l, node, precision)
               : wf_session_visit_state(l->session, node, add_tensor, l));
    if (l->is_trained || type.kind == WF_LOOKUP)
        l->info->type = wf_to_public_type(&type);
    return NULL;
}

// What can be said of a state before it exists.
static wf_type declared_type(const wf_node *node) {
    const wf_type *output = &node->outputs[0].type;
    if (output->kind == WF_TABLE || output->kind == WF_LOOKUP || node->op == &wf_variable_op)
        return *output;
    return wf_dense_type(WF_FLOAT32, WF_SHAPE(WF_RUNTIME_DIM));
}

static wf_error *describe(listing *l, const wf_node *node) {
    WF_TRY(wf_arena_format(&l->list->arena, &l->info->name, "%s", node->name));
    WF_TRY(wf_arena_format(&l->list->arena, &l->info->op, "%s", node->op->name));
    if (l->session)
        return measure(l, node);
    wf_type type = declared_type(node);
    l->info->type = wf_to_public_type(&type);
    return NULL;
}

static wf_error *list_states(void *argument) {
    listing *l = argument;
    const wf_graph *graph = l->graph;
    const weft_state_info **items = l->list->items;
    for (size_t i = 0, count = 0; i < graph->node_count; i++) {
        const wf_node *node = graph->nodes[i];
        if (!wf_node_learns(node))
            continue;
        WF_TRY(WF_ARENA_NEW(&l->list->arena, &l->info, 1));
        WF_TRY(wf_node_blame(node, describe(l, node)));
        items[count++] = l->info;
    }
    return NULL;
}

static wf_error *make_list(const wf_graph *graph, wf_session *session,
                           const weft_state_info *const **states) {
    listing l = {.graph = graph, .session = session};
    *states = NULL;
    WF_TRY(wf_info_list_create(graph->node_count, &l.list));
    wf_error *error = session ? wf_session_look(session, list_states, &l) : list_states(&l);
    if (error)
        weft_states_free(l.list->items);
    else
        *states = l.list->items;
    return error;
}

weft_error *weft_session_list_states(weft_session *session, const weft_state_info *const **states) {
    WF_REQUIRE(session);
    WF_REQUIRE(states);
    return make_list(session->graph, session, states);
}

weft_error *weft_graph_list_states(const weft_graph *graph, const weft_state_info *const **states) {
    WF_REQUIRE(graph);
    WF_REQUIRE(states);
    return make_list(wf_from_public_graph(graph), NULL, states);
}

void weft_states_free(const weft_state_info *const *states) {
    wf_info_list_free(states);
}
