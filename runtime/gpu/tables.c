#include "runtime/gpu/tables.h"

#include "backends/cpu/table.h"
#include "base/float_mode.h"
#include "graph/graph.h"
#include "runtime/gpu/choice.h"
#include "runtime/state.h"

// The rest of a GPU's free memory is for the runs' buffers.
static const double share_for_state = 0.9;

typedef struct {
    const wf_graph *graph;
    void *const *states;
    const wf_request *common;
    wf_gpus *gpus;
    double room[WF_MOST_GPUS];
} ledger;

// A read-only model has no optimizer's state, and a GPU holds its weights as float32.
static double bytes_needed(const ledger *l, const wf_node *node) {
    const wf_state_def *def = node->op->state;
    const wf_shape *shape = &node->outputs[0].type.shape;
    wf_footprint footprint = def->footprint(node);
    double rows = l->states && def->health ? (double)def->health(l->states[node->index]).rows : 0;
    if (!l->common->read_only)
        return (double)footprint.bytes + rows * (double)footprint.id_bytes;
    if (wf_shape_is_static(shape))
        return (double)wf_shape_count(shape) * sizeof(float);
    return rows * ((double)shape->dims[1] * sizeof(float) + WF_MOST_INDEX_BYTES_AN_ID);
}

// A bit for each GPU on which some run may want the node's state.
static unsigned wanted_gpus(const ledger *l, const wf_node *node, bool *is_named) {
    unsigned wanted = 0;
    for (int updates = 0; updates <= !l->common->read_only; updates++) {
        wf_device device = wf_wished_device(node, l->common, updates);
        *is_named |= device.kind == WF_DEVICE_CUDA;
        if (device.kind != WF_DEVICE_CPU)
            wanted |= WF_BIT(device.kind == WF_DEVICE_CUDA ? wf_device_gpu(device)
                                                           : wf_gpus_first(l->gpus));
    }
    return wanted;
}

// The order in which state gets room. Within each, it is the graph's.
typedef enum { VARIABLES, NAMED_TABLES, OTHER_TABLES } turn;

static void make_room(ledger *l, const wf_node *node, turn now) {
    wf_node planned = *node;
    planned.is_frozen = l->common->read_only;
    if (!node->op->state || !node->op->state->footprint || !wf_has_kernel(&planned) ||
        wf_is_sharded_array(node, l->common))
        return;
    bool is_named = false;
    unsigned wanted = wanted_gpus(l, node, &is_named);
    if (now != (!wf_node_is_table(node) ? VARIABLES : is_named ? NAMED_TABLES : OTHER_TABLES))
        return;
    double bytes = bytes_needed(l, node);
    for (size_t gpu = 0; gpu < WF_MOST_GPUS; gpu++) {
        if (!wf_has_bit(wanted, gpu))
            continue;
        if (wf_node_is_table(node) && bytes > l->room[gpu])
            l->gpus->tables[node->index].too_large |= WF_BIT(gpu);
        else
            l->room[gpu] -= bytes;
    }
}

static bool has_table_to_settle(const ledger *l) {
    for (size_t i = 0; i < l->graph->node_count && !l->common->read_only; i++) {
        const wf_node *node = l->graph->nodes[i];
        if (wf_node_is_table(node) &&
            (wf_wished_device(node, l->common, true).kind == WF_DEVICE_AUTO ||
             wf_wished_device(node, l->common, false).kind == WF_DEVICE_AUTO))
            return true;
    }
    return false;
}

static void settle_as_in(const ledger *l, const wf_program *program) {
    for (size_t i = 0; i < program->node_count; i++) {
        const wf_node *node = program->nodes[i];
        wf_table_place *place = &l->gpus->tables[node->origin->index];
        if (wf_node_is_table(node))
            *place = (wf_table_place){place->too_large, true, wf_node_gpu(node)};
    }
}

// Where the choice is the cost model's, tables go where a run of all the graph's updates would have
// them. If there can be no such run, whichever plan meets the reason reports it.
static wf_error *settle_for_training(const ledger *l) {
    wf_port *updates = NULL;
    WF_TRY(WF_NEW(&updates, l->graph->node_count));
    wf_request request = *l->common;
    request.feed_count = request.fetch_count = 0;
    request.fetches = updates;
    for (size_t i = 0; i < l->graph->node_count; i++)
        if (wf_node_is_update(l->graph->nodes[i]) &&
            !(l->graph->nodes[i]->op->flags & WF_OP_UPKEEP))
            updates[request.fetch_count++] = wf_node_port(l->graph->nodes[i], 0);
    wf_plan plan = {0};
    wf_error *error = wf_plan_build_program(&plan, l->graph, &request);
    if (!error)
        settle_as_in(l, &plan.program);
    wf_program_free(&plan.program);
    wf_free(updates);
    if (error && wf_error_code(error) == WF_NO_MEMORY)
        return error;
    wf_error_free(error);
    return NULL;
}

wf_error *wf_place_tables(const wf_graph *graph, void *const *states, const wf_request *common,
                          wf_gpus *gpus) {
    if (!gpus->present)
        return NULL;
    WF_USE_EXACT_FLOATS();
    WF_TRY(WF_NEW(&gpus->tables, graph->node_count));
    ledger l = {graph, states, common, gpus, {0}};
    for (size_t gpu = 0; gpu < WF_MOST_GPUS; gpu++)
        l.room[gpu] = share_for_state * (double)gpus->facts[gpu].free_bytes;
    for (int now = VARIABLES; now <= OTHER_TABLES; now++)
        for (size_t i = 0; i < graph->node_count; i++)
            make_room(&l, graph->nodes[i], (turn)now);
    return has_table_to_settle(&l) ? settle_for_training(&l) : NULL;
}
