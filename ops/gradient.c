#include "ops/gradient.h"

#include "graph/feed.h"
#include "ops/arithmetic.h"
#include "ops/registry.h"
#include "ops/table.h"
#include "ops/table_gradient.h"
#include "runtime/compute.h"
#include "runtime/ranks/exchange.h"

// ---- A tensor of one value, with another's shape

static wf_error *run_fill(wf_run *run) {
    WF_TRY(wf_run_alloc(run, 0, wf_run_shape(run, 0)));
    WF_COMPUTE(run, fill, *(const float *)run->node->attrs, run->outputs[0].data,
               wf_value_count(&run->outputs[0]));
    return NULL;
}

static const wf_op fill_op = {
    .name = "fill",
    .inputs = WF_INPUTS({"like", WF_TAKES_FLOAT, WF_ONE}),
    .attrs_size = sizeof(float),
    .flags = WF_OP_STOPS_GRADIENT,
    .infer = wf_infer_same_type,
    .work = wf_work_fill,
    .run = run_fill,
    .gpu = &wf_gpu_plain,
    .shape_inputs = WF_BIT(0),
};

static wf_port fill_like(wf_builder *builder, wf_port like, float value) {
    return wf_emit(builder, &fill_op, &value, &like, 1);
}

// ---- A view of a tensor, checked against another's shape if there is one

wf_error *wf_check_upstream(const wf_shape *y, const wf_shape *upstream) {
    if (wf_shape_compatible(y, upstream))
        return NULL;
    return wf_fail(WF_BAD_DATA, "the upstream gradient has shape %s, but must have %s",
                   wf_shape_text(upstream).text, wf_shape_text(y).text);
}

static wf_error *infer_view(wf_node *node, wf_arena *arena) {
    (void)arena;
    node->outputs[0].type = *wf_input_type(node, node->input_count - 1);
    return NULL;
}

static wf_error *run_view(wf_run *run) {
    WF_TRY(wf_check_upstream(wf_run_shape(run, run->node->input_count - 1), wf_run_shape(run, 0)));
    wf_run_view(run, wf_run_shape(run, 0));
    return NULL;
}

static wf_port view_gradient(wf_builder *builder, const wf_node *node, size_t input,
                             wf_port upstream) {
    (void)builder, (void)node;
    return input == 0 ? upstream : WF_NO_PORT;
}

static const wf_op view_op = {
    .name = "view",
    .inputs = WF_INPUTS({"x", WF_TAKES_DENSE, WF_ONE}, {"like", WF_TAKES_DENSE, WF_OPTIONAL}),
    .flags = WF_OP_MAY_VIEW | WF_OP_ALWAYS_VIEWS,
    .infer = infer_view,
    .gradient = view_gradient,
    .work = wf_work_nothing,
    .run = run_view,
    .gpu = &wf_gpu_plain,
    .shape_inputs = WF_BIT(1),
};

static wf_port add_terms(wf_builder *builder, wf_port *terms, size_t count) {
    if (wf_port_type(terms[0])->kind == WF_TABLE)
        return wf_join_lookups(builder, terms, count);
    return wf_emit(builder, &wf_add_op, NULL, terms, count);
}

void wf_emit_gradients(wf_builder *builder, wf_port y, wf_port upstream, const wf_port *by,
                       size_t count, wf_port *gradients) {
    // Either way the backward pass waits for y, whose nodes check the run-time shapes that it
    // trusts.
    upstream = upstream.node ? wf_emit(builder, &view_op, NULL, WF_PORTS(upstream, y))
                             : fill_like(builder, y, 1);
    // Ranks' gradients are summed, so each has a share of that by a value which they all hold.
    if (wf_builder_ranks(builder) > 1 && !wf_type_has_rows(wf_port_type(y)))
        upstream = wf_emit_scaled(builder, upstream, 1 / (float)wf_builder_ranks(builder));
    wf_differentiate(builder, &(wf_gradient_request){y, upstream, by, count, add_terms}, gradients);
    for (size_t i = 0; i < count; i++) {
        const wf_type *type = wf_port_type(by[i]);
        if (gradients[i].node && type->kind == WF_DENSE && !wf_type_has_rows(type))
            gradients[i] = wf_emit_all_reduce(builder, gradients[i]);
    }
}

// ---- gradient

enum { Y, X, UPSTREAM };
enum { ROWS, IDS };

static wf_error *infer_gradient(wf_node *node, wf_arena *arena) {
    if (node->input_count > UPSTREAM)
        WF_TRY(wf_check_upstream(wf_input_shape(node, Y), wf_input_shape(node, UPSTREAM)));
    if (wf_input_type(node, X)->kind != WF_TABLE) {
        node->outputs[0].type = *wf_input_type(node, X);
        return NULL;
    }
    node->output_count = 2;
    WF_TRY(WF_ARENA_NEW(arena, &node->outputs, node->output_count));
    wf_shape rows = WF_SHAPE(WF_RUNTIME_DIM, wf_table_dim(node->inputs[X]));
    node->outputs[ROWS] = (wf_output){"rows", wf_dense_type(WF_FLOAT32, rows)};
    node->outputs[IDS] =
        (wf_output){"ids", wf_dense_type(wf_table_key(node->inputs[X]), WF_SHAPE(WF_RUNTIME_DIM))};
    return NULL;
}

static void lower_gradient(wf_builder *builder, const wf_node *node, const wf_port *inputs,
                           wf_port *outputs) {
    wf_port upstream = node->input_count > UPSTREAM ? inputs[UPSTREAM] : WF_NO_PORT;
    wf_port gradient;
    wf_emit_gradients(builder, inputs[Y], upstream, &inputs[X], 1, &gradient);
    if (wf_input_type(node, X)->kind == WF_TABLE) {
        wf_table_gradient sparse =
            wf_emit_table_gradient(builder, gradient, wf_table_dim(inputs[X]), WF_BY_APPEARANCE);
        gradient = sparse.rows;
        outputs[IDS] = wf_node_port(sparse.distinct, WF_DISTINCT_IDS);
    } else if (!gradient.node) {
        gradient = fill_like(builder, inputs[X], 0);
    }
    outputs[0] = wf_emit_own(builder, &view_op, NULL, WF_PORTS(gradient));
}

static const wf_op gradient_op = {
    .name = "gradient",
    .family = "Training",
    .doc = "The gradient of `y` by `x`, which is any float output or variable; `upstream` has y's "
           "shape "
           "and defaults to ones. By a table it has two outputs, `rows` and `ids`, with one row "
           "for each "
           "distinct id in order of first appearance.",
    .inputs =
        WF_INPUTS({"y", WF_TAKES_FLOAT, WF_ONE}, {"x", WF_TAKES_FLOAT | WF_TAKES_TABLE, WF_ONE},
                  {"upstream", WF_TAKES_FLOAT, WF_OPTIONAL}),
    .flags = WF_OP_DIFFERENTIATES,
    .infer = infer_gradient,
    .lower = lower_gradient,
};

const wf_op *const wf_gradient_ops[] = {&gradient_op, NULL};
