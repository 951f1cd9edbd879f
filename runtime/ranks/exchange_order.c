#include "runtime/ranks/exchange_order.h"

#include <stdlib.h>

#include "runtime/ranks/exchange.h"

// A smaller one would be held up more by latency than by its size.
enum { BUCKET_FLOATS = 1 << 16 };

// Ids go in the first round, and rows come back in the second. The link is then free for as long as
// the layers take, which is when the next batch's ids can go.
enum { ROUND_OF_ROWS = 2 };

// Within a round, in this order.
typedef enum { SUMS, EXCHANGES, LOCAL_WORK } role;

typedef struct {
    wf_node *node;
    size_t round; // the most collective nodes on any path to it, itself included
    role role;
    size_t ready; // decides the order within a role
} item;

typedef struct {
    wf_builder *builder;
    item *items;
    wf_port *moved; // by a collective node's old index: where its first output is now
    wf_port last;   // the output by which the next is ordered
} ordering;

static item describe(wf_node *node, const item *earlier) {
    item own = {node, 0, LOCAL_WORK, node->index};
    for (size_t i = 0; i < node->input_count; i++)
        own.round = WF_MAX(own.round, earlier[node->inputs[i].node->index].round);
    if (!(node->op->flags & WF_OP_COLLECTIVE))
        return own;
    own.round++;
    own.role = node->op == &wf_all_reduce_op ? SUMS : EXCHANGES;
    own.ready = node->inputs[0].node->index;
    return own;
}

static int compare_items(const void *first, const void *second) {
    const item *a = first;
    const item *b = second;
    const size_t keys[][2] = {{a->round, b->round},
                              {a->role, b->role},
                              {a->ready, b->ready},
                              {a->node->index, b->node->index}};
    for (size_t i = 0; i < WF_COUNT(keys); i++)
        if (keys[i][0] != keys[i][1])
            return keys[i][0] < keys[i][1] ? -1 : 1;
    return 0;
}

static wf_port current(const ordering *o, wf_port port) {
    if (!(port.node->op->flags & WF_OP_COLLECTIVE))
        return port;
    wf_port first = o->moved[port.node->index];
    return (wf_port){first.node, first.index + port.index};
}

// How many of the items go together with the first.
static size_t count_companions(const item *items, size_t most) {
    size_t count = 0;
    size_t floats = 0;
    while (count < most && items[count].round == items->round && items[count].role == items->role &&
           floats < BUCKET_FLOATS) {
        const wf_shape *shape = wf_input_shape(items[count++].node, 0);
        floats += items->role == SUMS && wf_shape_is_static(shape) ? wf_shape_count(shape) : 0;
    }
    return count;
}

static void merge(ordering *o, const item *items, size_t count) {
    const wf_node *first = items->node;
    size_t width = first->input_count;
    wf_port *inputs = wf_builder_alloc(o->builder, count * width + 1, sizeof *inputs);
    if (!inputs)
        return;
    for (size_t i = 0; i < count * width; i++)
        inputs[i] = current(o, items[i / width].node->inputs[i % width]);
    inputs[count * width] = o->last;
    o->builder->origin = first->origin;
    o->builder->backward = first->is_backward;
    wf_node *merged = wf_emit_own(o->builder, first->op, first->attrs, inputs,
                                  count * width + (o->last.node != NULL))
                          .node;
    o->last = (wf_port){merged, count * width};
    if (items->round == ROUND_OF_ROWS && items->role == EXCHANGES)
        o->last = wf_emit_own(o->builder, &wf_send_ahead_op, NULL, &o->last, 1);
    for (size_t i = 0; i < count; i++)
        o->moved[items[i].node->index] = (wf_port){merged, i * width};
}

static void rebuild(ordering *o, size_t count) {
    wf_program *program = o->builder->program;
    program->node_count = 0;
    for (size_t i = 0, taken = 1; i < count && !o->builder->error; i += taken) {
        wf_node *node = o->items[i].node;
        taken = o->items[i].role == LOCAL_WORK ? 1 : count_companions(&o->items[i], count - i);
        if (o->items[i].role != LOCAL_WORK) {
            merge(o, &o->items[i], taken);
            continue;
        }
        for (size_t input = 0; input < node->input_count; input++)
            node->inputs[input] = current(o, node->inputs[input]);
        wf_builder_fail(o->builder, wf_program_append(program, node));
    }
    for (size_t i = 0; i < program->fetch_count && !o->builder->error; i++)
        program->fetches[i] = current(o, program->fetches[i]);
}

void wf_order_exchanges(wf_builder *builder) {
    wf_program *program = builder->program;
    size_t count = program->node_count;
    ordering o = {builder, wf_builder_alloc(builder, count, sizeof *o.items),
                  wf_builder_alloc(builder, count, sizeof *o.moved), WF_NO_PORT};
    if (builder->error)
        return;
    for (size_t i = 0; i < count; i++)
        o.items[i] = describe(program->nodes[i], o.items);
    qsort(o.items, count, sizeof *o.items, compare_items);
    rebuild(&o, count);
    if (!builder->error)
        wf_program_prune(program);
}
