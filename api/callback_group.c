// A callback in a group. A rank whose data has ended gives no rows until every rank's has.
#include "api/callback.h"
#include "base/value_copy.h"
#include "graph/feed.h"
#include "runtime/ranks/exchange.h"
#include "runtime/ranks/replicas.h"

wf_error *wf_callback_give_no_rows(wf_run *run, size_t output) {
    const wf_output *declared = &run->node->outputs[output];
    wf_shape shape = declared->type.shape;
    if (shape.rank == 0 || shape.dims[0] != WF_RUNTIME_DIM)
        return wf_fail(WF_BAD_DATA,
                       "its data has ended before that of other ranks, which needs the shape of "
                       "output %s to start with -1",
                       wf_quote(declared->name).text);
    shape.dims[0] = 0;
    for (int axis = 1; axis < shape.rank; axis++)
        shape.dims[axis] = shape.dims[axis] == WF_RUNTIME_DIM ? 1 : shape.dims[axis];
    if (declared->type.kind != WF_SPARSE)
        return wf_run_alloc(run, output, &shape);
    WF_TRY(wf_value_alloc_sparse(&run->outputs[output], run->storage[output], &shape, 0, false));
    run->outputs[output].offsets[0] = 0;
    return NULL;
}

static wf_error *run_call_or_rest(wf_run *run) {
    wf_error *error = wf_callback_run(run);
    if (!((const wf_caller *)run->local)->ended)
        return error;
    wf_error_free(error);
    for (size_t i = 0; i < run->node->output_count; i++)
        WF_TRY(wf_callback_give_no_rows(run, i));
    return NULL;
}

static const wf_op call_or_rest_op = {
    .name = "callback",
    .flags = WF_OP_VARIES | WF_OP_MAY_END,
    .infer = wf_callback_infer_as_declared,
    .run = run_call_or_rest,
};

static wf_error *infer_flag(wf_node *node, wf_arena *arena) {
    (void)arena;
    node->outputs[0].type = wf_dense_type(WF_INT32, WF_SCALAR);
    return NULL;
}

static wf_error *run_has_ended(wf_run *run) {
    WF_TRY(wf_run_alloc(run, 0, &WF_SCALAR));
    *(int32_t *)run->outputs[0].data = ((const wf_caller *)run->local)->ended;
    return NULL;
}

static const wf_op has_ended_op = {
    .name = "callback_has_ended",
    .inputs = WF_INPUTS({"after", WF_TAKES_ANYTHING, WF_ONE}),
    .flags = WF_OP_VARIES | WF_OP_STOPS_GRADIENT,
    .infer = infer_flag,
    .run = run_has_ended,
};

// Its inputs are the callback's outputs, and then whether each rank has ended.
static wf_error *run_unless_ended(wf_run *run) {
    const wf_value *flags = run->inputs[run->node->output_count];
    bool all = true;
    for (size_t r = 0; r < wf_value_count(flags); r++)
        all &= wf_integer_at(flags, r) != 0;
    if (all)
        return wf_fail(WF_END_OF_DATA, "the data has ended");
    for (size_t i = 0; i < run->node->output_count; i++)
        if (run->wanted[i])
            WF_TRY(wf_value_copy(run->inputs[i], &run->outputs[i], run->storage[i]));
    return NULL;
}

static const wf_op unless_ended_op = {
    .name = "callback_unless_ended",
    .inputs = WF_INPUTS({"parts", WF_TAKES_ANYTHING, WF_ONE_OR_MORE}),
    .flags = WF_OP_STOPS_GRADIENT,
    .infer = wf_callback_infer_as_declared,
    .run = run_unless_ended,
};

bool wf_callback_gives_batches(const wf_node *node) {
    for (size_t i = 0; i < node->output_count; i++)
        if (!wf_type_has_rows(&node->outputs[i].type))
            return false;
    return node->input_count == 0;
}

wf_port wf_emit_callback_in_group(wf_builder *builder, size_t count) {
    wf_port own = wf_emit_own(builder, &call_or_rest_op, NULL, NULL, 0);
    wf_port ended = wf_emit_own(builder, &has_ended_op, NULL, &own, 1);
    wf_port *parts = wf_builder_alloc(builder, count + 1, sizeof *parts);
    for (size_t i = 0; parts && i <= count; i++)
        parts[i] = i < count
                       ? wf_node_port(own.node, i)
                       : wf_node_port(wf_emit_exchange_with_all(builder, ended), WF_EXCHANGE_ROWS);
    return wf_emit_own(builder, &unless_ended_op, NULL, parts, count + 1);
}

// A function that no rank has is missed only by a call that needs it, as in one process.
wf_error *wf_callbacks_check_ranks(const wf_graph *graph, wf_group *group) {
    for (size_t i = 0; i < graph->node_count; i++) {
        const wf_node *node = graph->nodes[i];
        if (node->op != &wf_callback_op)
            continue;
        const wf_callback_attrs *attrs = node->attrs;
        const weft_function_definition *function = NULL;
        size_t other = 0;
        wf_error *missing = wf_registry_find_function(attrs->registry, attrs->function, &function);
        wf_error *error = wf_replicas_compare(group, node->name, missing != NULL, &other);
        if (error || other)
            return wf_error_first(error, wf_node_blame(node, missing));
        wf_error_free(missing);
    }
    return NULL;
}
