// Each node starts with what was asked for. Those that cannot be parted then agree, the cost model
// places what is still open, and last, nodes that do little move to where they cause no copies.
#include "runtime/gpu/choice.h"

#include "graph/graph.h"
#include "runtime/gpu/costs.h"
#include "runtime/state.h"

// Where a node's readers are, beside the places themselves.
enum { UNREAD = -2, READ_APART = -3 };

typedef struct {
    bool feeds_run;   // a node that is not constant depends on it
    bool is_host_fed; // it could be on the host with nothing coming down for it
    bool is_read_on_host;
    int readers; // the place of them all
} neighbourhood;

typedef struct {
    const wf_plan *draft;
    const wf_request *request;
    wf_node *const *nodes;
    size_t count;
    wf_choice *choices;
    neighbourhood *around;
} chooser;

static bool is_copyable(const wf_type *type) {
    return type->dtype != WF_STRING && type->kind != WF_LOOKUP && type->kind != WF_RECORDS;
}

bool wf_has_kernel(const wf_node *node) {
    const wf_gpu_def *def = node->op->gpu;
    if (!def || (def->accepts && !def->accepts(node)))
        return false;
    for (size_t i = 0; i < node->input_count; i++)
        if (!is_copyable(wf_input_type(node, i)) && !wf_has_bit(node->op->shape_inputs, i))
            return false;
    for (size_t i = 0; i < node->output_count; i++)
        if (!is_copyable(&node->outputs[i].type))
            return false;
    return true;
}

bool wf_is_sharded_array(const wf_node *node, const wf_request *request) {
    return request->ranks > 1 && wf_node_is_table(node) &&
           wf_shape_is_static(&node->outputs[0].type.shape);
}

wf_device wf_wished_device(const wf_node *node, const wf_request *request, bool updates) {
    return request->gpus->all_auto ? (wf_device){WF_DEVICE_AUTO, WF_ANY_UNIT}
                                   : wf_node_device(node, request->device, updates);
}

static wf_device wish_of(const chooser *c, const wf_node *user_node) {
    return wf_wished_device(user_node, c->request, c->draft->updates);
}

static bool is_view(const wf_node *node) {
    return node->op->flags & WF_OP_ALWAYS_VIEWS;
}

static bool is_constant(const chooser *c, size_t index) {
    return c->draft->steps[index].stage == WF_STAGE_FOLDED;
}

// ---- Nodes that name a GPU in vain

typedef enum { UNSEEN, LACKS_KERNEL, IS_SERVED } service;

// A value that is only handed over needs no kernel. A lookup's and an optimizer's are in some of
// the nodes that they lower to, which a plan need not have.
static bool needs_kernel(const chooser *c, const wf_node *node) {
    const wf_node *origin = node->origin;
    bool is_given =
        node->op == &wf_feed_op || (node->input_count == 0 && is_constant(c, node->index));
    bool is_lookup = origin->input_count && wf_input_type(origin, 0)->kind == WF_TABLE;
    return !is_given && !node->is_backward &&
           !(origin->op->lower && (is_lookup || wf_node_is_update(origin)));
}

static wf_error *refuse(const wf_node *node, wf_device device) {
    const char *what = !node->op->gpu    ? "has no kernel for this op"
                       : node->op->state ? "cannot hold it with these attributes"
                                         : "has no kernel for it with these types and attributes";
    return wf_node_blame(node, wf_fail(WF_UNAVAILABLE, "%s %s; leave it on the host",
                                       wf_device_text(device).text, what));
}

static wf_error *check_kernels(const chooser *c, service *services) {
    for (size_t i = 0; i < c->count; i++) {
        const wf_node *node = c->nodes[i];
        service *own = &services[node->origin->index];
        if (needs_kernel(c, node))
            *own = *own == IS_SERVED || wf_has_kernel(node) ? IS_SERVED : LACKS_KERNEL;
    }
    for (size_t i = 0; i < c->count && c->request->device.kind == WF_DEVICE_AUTO; i++) {
        const wf_node *origin = c->nodes[i]->origin;
        if (services[origin->index] == LACKS_KERNEL && wish_of(c, origin).kind == WF_DEVICE_CUDA)
            return refuse(c->nodes[i], wish_of(c, origin));
    }
    return NULL;
}

// ---- What was asked for

static wf_choice as_named(const chooser *c, const wf_node *user_node) {
    wf_device device = wish_of(c, user_node);
    int gpu = device.kind == WF_DEVICE_CUDA ? wf_device_gpu(device) : WF_HOST;
    if (device.kind == WF_DEVICE_AUTO)
        return (wf_choice){.gpu = WF_HOST, .reason = WF_QUICKER};
    if (c->request->device.kind != WF_DEVICE_AUTO)
        return (wf_choice){.gpu = gpu, .firmness = WF_PREFERRED, .reason = WF_OVERRIDDEN};
    return (wf_choice){0, gpu, WF_NAMED, WF_PINNED, user_node};
}

static wf_choice on_host(wf_reason reason, const wf_node *because) {
    return (wf_choice){0, WF_HOST, WF_BOUND, reason, because};
}

// Neither an optimizer nor a table has a say in where gradients are computed.
static void ask(const chooser *c, const wf_node *user_node, wf_choice *choice) {
    if (!user_node || choice->firmness != WF_OPEN)
        return;
    wf_choice named = as_named(c, user_node);
    if (named.firmness != WF_NAMED ||
        (!wf_node_is_update(user_node) && user_node->outputs[0].type.kind != WF_TABLE))
        *choice = named;
}

// A fused node goes by the first of its user's nodes that names a device, the main one first.
static wf_choice as_asked(const chooser *c, const wf_node *node) {
    wf_choice choice = {.gpu = WF_HOST, .reason = WF_QUICKER};
    ask(c, node->credited, &choice);
    ask(c, node->origin, &choice);
    for (size_t i = 0; i < node->fused_count; i++)
        ask(c, node->fused[i], &choice);
    return choice;
}

static wf_choice for_table(const chooser *c, const wf_node *table) {
    const wf_gpus *gpus = c->request->gpus;
    const wf_table_place *place = gpus->tables ? &gpus->tables[table->index] : &(wf_table_place){0};
    wf_choice choice = as_named(c, table);
    int wanted = choice.firmness == WF_OPEN ? wf_gpus_first(gpus) : choice.gpu;
    if (wanted != WF_HOST && wf_has_bit(place->too_large, (size_t)wanted))
        return on_host(WF_TOO_LARGE, table);
    if (choice.firmness == WF_OPEN && place->is_settled)
        return (wf_choice){.gpu = place->gpu, .firmness = WF_NAMED, .reason = WF_QUICKER};
    return choice;
}

// Folding serves the nodes that run again and again. A constant that is only fetched is computed
// where it was asked for.
static wf_choice first_choice(const chooser *c, size_t index) {
    const wf_node *node = c->nodes[index];
    if (!wf_has_kernel(node) || wf_is_sharded_array(node, c->request))
        return on_host(WF_NO_KERNEL, NULL);
    if (node->op->gpu->goes_with_readers)
        return (wf_choice){.gpu = WF_HOST, .reason = WF_FEWER_COPIES};
    if (wf_node_is_table(node))
        return for_table(c, node->origin);
    wf_choice choice = as_asked(c, node);
    if (is_view(node) && choice.firmness == WF_NAMED && !is_constant(c, index))
        return (wf_choice){.gpu = WF_HOST, .reason = WF_FEWER_COPIES};
    bool folds = c->around[index].feeds_run || node->input_count == 0 || choice.gpu == WF_HOST;
    return is_constant(c, index) && folds ? on_host(WF_FEWER_COPIES, NULL) : choice;
}

static void make_first_choices(const chooser *c) {
    for (size_t index = c->count; index-- > 0;) {
        const wf_node *node = c->nodes[index];
        c->choices[index] = first_choice(c, index);
        c->choices[index].group = index;
        for (size_t i = 0; i < node->input_count; i++)
            c->around[node->inputs[i].node->index].feeds_run |=
                c->around[index].feeds_run || !is_constant(c, index);
    }
}

// ---- Groups

static size_t find_group(const chooser *c, size_t index) {
    while (c->choices[index].group != index)
        index = c->choices[index].group = c->choices[c->choices[index].group].group;
    return index;
}

static void bind_group(const chooser *c, size_t member, wf_reason reason, const wf_node *because) {
    size_t group = find_group(c, member);
    if (c->choices[group].firmness != WF_BOUND)
        c->choices[group] = (wf_choice){group, WF_HOST, WF_BOUND, reason, because};
}

// The state decides, unless the node that joins it cannot leave the host. Two states that one node
// works on, and that ask for different places, meet on the host.
static void join(const chooser *c, size_t index, size_t producer) {
    size_t own = find_group(c, index);
    size_t other = find_group(c, producer);
    wf_choice a = c->choices[own];
    wf_choice b = c->choices[other];
    bool has_say = own != index || a.firmness == WF_BOUND;
    size_t group = WF_MIN(own, other);
    c->choices[group] = own != index && a.firmness > b.firmness ? a : b;
    c->choices[own].group = c->choices[other].group = group;
    if (has_say && (a.firmness == WF_BOUND || (a.firmness && b.firmness && a.gpu != b.gpu)))
        bind_group(c, group, WF_HELD, c->nodes[index]->origin);
}

static bool reads_pointers(const wf_node *node, size_t input) {
    return wf_input_type(node, input)->dtype == WF_POINTER &&
           !wf_has_bit(node->op->shape_inputs, input);
}

// Whether the node works on that input's state in place.
static bool is_tied(const wf_node *node, size_t input) {
    bool reads_table =
        wf_input_type(node, input)->kind == WF_TABLE && !wf_has_bit(node->op->shape_inputs, input);
    return node->inputs[input].node->op->state && (reads_table || wf_node_changes(node, input));
}

// Rows can be gathered and sent up, but pointers never come down.
static void join_inputs(const chooser *c, size_t index) {
    const wf_node *node = c->nodes[index];
    for (size_t i = 0; i < node->input_count; i++)
        if (is_tied(node, i))
            join(c, index, node->inputs[i].node->index);
    for (size_t i = 0; i < node->input_count; i++) {
        const wf_node *producer = node->inputs[i].node;
        if (!reads_pointers(node, i))
            continue;
        if (c->choices[index].group != index || node->outputs[0].type.dtype == WF_POINTER ||
            !producer->op->row_floats)
            join(c, index, producer->index);
        else if (c->choices[index].firmness == WF_BOUND ||
                 wf_has_bit(node->op->gpu->host_inputs, i))
            bind_group(c, producer->index, WF_HELD, node->origin);
    }
}

// Hands each group's choice to its members, and takes the readers of rows on a GPU there too.
static void follow_state(const chooser *c) {
    for (size_t index = 0; index < c->count; index++) {
        const wf_node *node = c->nodes[index];
        size_t group = find_group(c, index);
        size_t leader = group;
        for (size_t i = 0; i < node->input_count; i++) {
            const wf_choice *rows = &c->choices[node->inputs[i].node->index];
            leader = reads_pointers(node, i) && rows->gpu != WF_HOST ? rows->group : leader;
        }
        const wf_choice *led = &c->choices[leader];
        if (leader != index)
            c->choices[index] =
                (wf_choice){leader, led->gpu, led->firmness, WF_IN_PLACE, c->nodes[leader]->origin};
    }
}

// ---- Saving copies

// It is in no group, and could go to a GPU.
static bool is_loose(const chooser *c, size_t index) {
    const wf_choice *choice = &c->choices[index];
    return choice->group == index && choice->firmness != WF_BOUND && !c->nodes[index]->op->state;
}

// The host does such work in about the time that it would take to copy its inputs.
static bool is_cheap(const chooser *c, size_t index) {
    const wf_work *work = &c->draft->estimate.steps[index].work;
    return work->flops <= work->bytes;
}

static void move(const chooser *c, size_t index, int gpu) {
    wf_choice *choice = &c->choices[index];
    if (choice->gpu != gpu)
        *choice = (wf_choice){index, gpu, choice->firmness, WF_FEWER_COPIES, NULL};
    wf_node_place(c->nodes[index], gpu);
}

static int place_of_most_floats(const chooser *c, const wf_node *node) {
    double bytes[WF_MOST_GPUS + 1] = {0};
    int best = WF_HOST;
    for (size_t i = 0; i < node->input_count; i++) {
        int gpu = wf_port_gpu(node->inputs[i]);
        if (wf_input_type(node, i)->dtype == WF_FLOAT32)
            bytes[gpu + 1] +=
                (double)c->draft->estimate.sizes[wf_plan_value(c->draft, node->inputs[i])].bytes;
        best = bytes[gpu + 1] > bytes[best + 1] ? gpu : best;
    }
    return best;
}

static bool is_host_fed(const chooser *c, const wf_node *node) {
    bool may_move = is_view(node) ||
                    (c->choices[node->index].firmness == WF_PREFERRED && is_cheap(c, node->index));
    bool fed = may_move && is_loose(c, node->index);
    for (size_t i = 0; fed && i < node->input_count; i++)
        fed = wf_port_gpu(node->inputs[i]) == WF_HOST || wf_has_bit(node->op->shape_inputs, i) ||
              c->around[node->inputs[i].node->index].is_host_fed;
    return fed;
}

// Views go where their input is, and an optimizer's checks and clipping where its gradients are.
static void follow_inputs(const chooser *c, size_t index) {
    const wf_node *node = c->nodes[index];
    int gpu = c->choices[index].gpu;
    if (is_loose(c, index) && is_view(node))
        gpu = wf_port_gpu(node->inputs[0]);
    else if (is_loose(c, index) && wf_node_phase(node) == WF_PHASE_UPDATE)
        gpu = place_of_most_floats(c, node);
    move(c, index, gpu);
    c->around[index].is_host_fed = is_host_fed(c, node);
    c->around[index].readers = UNREAD;
}

static void note_reader(neighbourhood *read, int gpu) {
    read->readers = read->readers == UNREAD || read->readers == gpu ? gpu : READ_APART;
}

// What the host could make by itself, and needs, is not sent up only to come down again.
static void follow_readers(const chooser *c, size_t index) {
    const wf_node *node = c->nodes[index];
    const neighbourhood *around = &c->around[index];
    bool agree = around->readers >= WF_HOST;
    if (is_loose(c, index) && node->op->gpu->goes_with_readers)
        move(c, index, agree ? around->readers : WF_HOST);
    else if (around->is_host_fed && around->is_read_on_host)
        move(c, index, WF_HOST);
    else if (is_loose(c, index) && is_view(node) && agree)
        move(c, index, around->readers);
    for (size_t i = 0; i < node->input_count; i++) {
        neighbourhood *read = &c->around[node->inputs[i].node->index];
        const wf_gpu_def *def = node->inputs[i].node->op->gpu;
        if (def && def->goes_with_readers) {
            note_reader(read, wf_node_gpu(node));
        } else if (!wf_has_bit(node->op->shape_inputs, i)) {
            note_reader(read, wf_input_gpu(node, i));
            // A view that is only fetched stands for the fetch.
            read->is_read_on_host |=
                wf_input_gpu(node, i) == WF_HOST && (!is_view(node) || around->is_read_on_host);
        }
    }
}

static void save_copies(const chooser *c) {
    const wf_program *program = &c->draft->program;
    for (size_t i = 0; i < c->count; i++)
        follow_inputs(c, i);
    for (size_t i = 0; i < program->fetch_count; i++)
        note_reader(&c->around[program->fetches[i].node->index], WF_HOST);
    for (size_t i = c->count; i-- > 0;)
        follow_readers(c, i);
}

wf_error *wf_choose_gpus(wf_plan *draft, const wf_graph *graph, const wf_request *request) {
    wf_program *program = &draft->program;
    chooser c = {draft, request, program->nodes, program->node_count, NULL, NULL};
    service *services = NULL;
    WF_TRY(WF_ARENA_NEW(&program->arena, &services, graph->node_count));
    WF_TRY(WF_ARENA_NEW(&program->arena, &c.choices, c.count));
    WF_TRY(WF_ARENA_NEW(&program->arena, &c.around, c.count));
    WF_TRY(check_kernels(&c, services));
    make_first_choices(&c);
    for (size_t i = 0; i < c.count; i++) {
        c.nodes[i]->choice = &c.choices[i];
        join_inputs(&c, i);
    }
    follow_state(&c);
    WF_TRY(wf_weigh_open_choices(draft, request, c.choices));
    follow_state(&c);
    save_copies(&c);
    return NULL;
}
