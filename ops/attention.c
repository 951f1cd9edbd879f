// target_attention and self_attention, which lower to products and a masked softmax.
#include <inttypes.h>
#include <math.h>

#include "backends/cpu/compare.h"
#include "ops/arithmetic.h"
#include "ops/dense_rules.h"
#include "ops/matmul.h"
#include "ops/mlp.h"
#include "ops/rearrange.h"
#include "ops/registry.h"
#include "ops/softmax.h"

// ---- Sequences and their masks

static wf_error *sequence_width(const char *name, const wf_shape *sequence, int64_t *width) {
    if (sequence->rank != 3)
        return wf_fail(WF_BAD_GRAPH,
                       "%s must be a batch of sequences, [B, T, D], but the shape is %s", name,
                       wf_shape_text(sequence).text);
    return wf_layer_width(name, sequence, width);
}

static wf_error *check_mask(const wf_shape *sequence, const wf_shape *mask) {
    wf_shape places = WF_SHAPE(sequence->dims[0], sequence->dims[1]);
    if (wf_shape_compatible(mask, &places))
        return NULL;
    return wf_fail(WF_BAD_DATA, "the mask is %s, but must be %s for sequences of %s",
                   wf_shape_text(mask).text, wf_shape_text(&places).text,
                   wf_shape_text(sequence).text);
}

// Fills the output. `mask` may be NULL.
static void mark_visible(wf_run *run, const wf_value *mask, bool causal, int64_t batch,
                         int64_t keys) {
    wf_visibility visibility = {
        .batch = (size_t)batch,
        .queries = causal ? (size_t)keys : 1,
        .keys = (size_t)keys,
        .causal = causal,
        .mask = mask ? mask->data : NULL,
        .mask_dtype = mask ? mask->type.dtype : WF_FLOAT32,
    };
    WF_COMPUTE(run, mark_visible, &visibility, run->outputs[0].data);
}

// ---- target_attention

enum { QUERY, KEYS, MASK, TARGET_PARTS };

#define TARGET_INPUTS                                                                              \
    WF_INPUTS({"query", WF_TAKES_FLOAT, WF_ONE}, {"keys", WF_TAKES_FLOAT, WF_ONE},                 \
              {"mask", WF_TAKES_NUMBER, WF_ONE})

static wf_error *check_target(const wf_shape *query, const wf_shape *keys, const wf_shape *mask) {
    wf_shape one_key = WF_SHAPE(keys->dims[0], keys->dims[2]);
    if (!wf_shape_compatible(query, &one_key))
        return wf_fail(WF_BAD_DATA, "the query is %s, but must be %s for keys of %s",
                       wf_shape_text(query).text, wf_shape_text(&one_key).text,
                       wf_shape_text(keys).text);
    return check_mask(keys, mask);
}

static wf_shape scores_shape(const wf_shape *keys) {
    return WF_SHAPE(keys->dims[0], keys->dims[1], 1);
}

static wf_error *infer_target_mask(wf_node *node, wf_arena *arena) {
    (void)arena;
    wf_shape shape = scores_shape(wf_input_shape(node, KEYS));
    wf_node_set_output(node, WF_FLOAT32, &shape);
    return NULL;
}

static wf_error *run_target_mask(wf_run *run) {
    const wf_shape *keys = wf_run_shape(run, KEYS);
    WF_TRY(check_target(wf_run_shape(run, QUERY), keys, wf_run_shape(run, MASK)));
    wf_shape shape = scores_shape(keys);
    WF_TRY(wf_run_alloc(run, 0, &shape));
    mark_visible(run, run->inputs[MASK], false, shape.dims[0], shape.dims[1]);
    return NULL;
}

// The mask as ones and zeros, [B, T, 1]. It also refuses shapes that the other nodes would
// broadcast.
static const wf_op target_mask_op = {
    .name = "target_attention_mask",
    .inputs = TARGET_INPUTS,
    .flags = WF_OP_STOPS_GRADIENT,
    .infer = infer_target_mask,
    .run = run_target_mask,
    .gpu = &wf_gpu_plain,
    .shape_inputs = WF_BIT(QUERY) | WF_BIT(KEYS),
};

typedef struct {
    wf_shape units;
    wf_activation activation;
    bool softmax;
} target_attrs;

static const wf_field target_fields[] = {
    WF_FIELD(target_attrs, units, INTS, "The width of each hidden layer, for at most 8 layers.",
             .required = true),
    WF_FIELD(target_attrs, activation, CHOICE, "The function applied after each hidden layer.",
             .fallback = "\"relu\"", .choices = WF_NAMES(WF_ACTIVATION_NAMES)),
    WF_FIELD(target_attrs, softmax, BOOL,
             "Whether the weights are the softmax of the scores, or the scores themselves.",
             .fallback = "true"),
    {0},
};

static wf_error *add_target_parts(wf_graph *graph, wf_node *node) {
    const target_attrs *attrs = node->attrs;
    const wf_shape *keys = wf_input_shape(node, KEYS);
    int64_t width = 0;
    WF_TRY(sequence_width("keys", keys, &width));
    WF_TRY(check_target(wf_input_shape(node, QUERY), keys, wf_input_shape(node, MASK)));
    WF_TRY(wf_layer_width("query", wf_input_shape(node, QUERY), &width));
    WF_TRY(wf_mlp_add_parts(graph, node, 4 * width, &attrs->units, attrs->activation,
                            attrs->activation));
    return wf_layer_add_parts(graph, node, "score", attrs->units.dims[attrs->units.rank - 1], 1);
}

static wf_error *infer_target(wf_node *node, wf_arena *arena) {
    (void)arena;
    const wf_shape *keys = wf_input_shape(node, KEYS);
    wf_node_set_output(node, WF_FLOAT32, &WF_SHAPE(keys->dims[0], keys->dims[2]));
    return NULL;
}

// [q, k, q - k, q k] kernel + bias. With the kernel's rows in four blocks a, b, c and d, that is
// [k, q k] [b - c, d] at each position, which is half the work, plus q (a + c) + bias for each row.
static wf_port emit_first_layer(wf_builder *builder, const wf_port *inputs, int64_t width,
                                const wf_port **parts) {
    wf_port kernel = *(*parts)++;
    wf_port bias = *(*parts)++;
    wf_port blocks[4];
    for (int i = 0; i < 4; i++)
        blocks[i] = wf_emit_slice(builder, kernel, 0, i * width, (i + 1) * width);
    wf_port of_query = wf_emit(builder, &wf_add_op, NULL, WF_PORTS(blocks[0], blocks[2]));
    wf_port of_key = wf_emit(builder, &wf_sub_op, NULL, WF_PORTS(blocks[1], blocks[2]));
    wf_port of_pair = wf_emit_concat(builder, 0, WF_PORTS(of_key, blocks[3]));

    wf_port query = wf_emit_reshape_tail(builder, inputs[QUERY], 1, &WF_SHAPE(1, width));
    wf_port product = wf_emit(builder, &wf_mul_op, NULL, WF_PORTS(query, inputs[KEYS]));
    wf_port pair = wf_emit_concat(builder, 2, WF_PORTS(inputs[KEYS], product));
    wf_port by_position = wf_emit_matmul(builder, pair, false, of_pair, false);
    wf_port by_row = wf_emit_dense(builder, query, of_query, bias, WF_IDENTITY);
    return wf_emit(builder, &wf_add_op, NULL, WF_PORTS(by_position, by_row));
}

static void lower_target(wf_builder *builder, const wf_node *node, const wf_port *inputs,
                         wf_port *outputs) {
    const target_attrs *attrs = node->attrs;
    int64_t width = wf_input_shape(node, KEYS)->dims[2];
    const wf_port *parts = inputs + TARGET_PARTS;
    wf_port mask = wf_emit(builder, &target_mask_op, NULL, inputs, TARGET_PARTS);
    wf_port hidden = emit_first_layer(builder, inputs, width, &parts);
    hidden = wf_layer_emit_activation(builder, hidden, attrs->activation, &parts);
    for (int i = 1; i < attrs->units.rank; i++)
        hidden = wf_layer_emit(builder, hidden, attrs->activation, &parts);
    wf_port scores = wf_layer_emit(builder, hidden, WF_ACTIVATION_NONE, &parts);
    wf_port weights = attrs->softmax ? wf_emit_softmax(builder, scores, mask, 1)
                                     : wf_emit(builder, &wf_mul_op, NULL, WF_PORTS(scores, mask));
    wf_port sum = wf_emit_matmul(builder, weights, true, inputs[KEYS], false);
    outputs[0] = wf_emit_reshape_tail(builder, sum, 1, &WF_SHAPE(width));
}

static const wf_op target_op = {
    .name = "target_attention",
    .family = "Layers",
    .doc =
        "DIN's pooling: a weighted sum [B, D] of the keys [B, T, D], for a query [B, D]. An "
        "`mlp` over [q, k, q - k, q * k], then a layer of one unit, scores each position. "
        "Positions where the mask [B, T] is 0 get no weight, so a row without any gives zeros. It "
        "owns the variables of an `mlp`, and `NAME/score/kernel` and `NAME/score/bias`.",
    .inputs = TARGET_INPUTS,
    .attrs = target_fields,
    .attrs_size = sizeof(target_attrs),
    .infer = infer_target,
    .parts = WF_NAMES(WF_MLP_PARTS, "score/kernel", "score/bias"),
    .add_parts = add_target_parts,
    .lower = lower_target,
};

// ---- self_attention

#define SELF_INPUTS WF_INPUTS({"x", WF_TAKES_FLOAT, WF_ONE}, {"mask", WF_TAKES_NUMBER, WF_OPTIONAL})

static const char *const projections[] = {"query", "key", "value", "output"};

// [B, heads, queries, keys], with 1 for each axis along which nothing changes.
static wf_shape visible_shape(const wf_node *node, const wf_shape *x) {
    const bool *causal = node->attrs;
    return WF_SHAPE(node->input_count > 1 ? x->dims[0] : 1, 1, *causal ? x->dims[1] : 1,
                    x->dims[1]);
}

static wf_error *infer_visible(wf_node *node, wf_arena *arena) {
    (void)arena;
    wf_shape shape = visible_shape(node, wf_input_shape(node, 0));
    wf_node_set_output(node, WF_FLOAT32, &shape);
    return NULL;
}

static wf_error *run_visible(wf_run *run) {
    const bool *causal = run->node->attrs;
    const wf_value *mask = run->node->input_count > 1 ? run->inputs[1] : NULL;
    if (mask)
        WF_TRY(check_mask(wf_run_shape(run, 0), &mask->type.shape));
    wf_shape shape = visible_shape(run->node, wf_run_shape(run, 0));
    WF_TRY(wf_run_alloc(run, 0, &shape));
    mark_visible(run, mask, *causal, shape.dims[0], shape.dims[3]);
    return NULL;
}

// 1 where a query may see a key. Its attributes are whether the attention is causal.
static const wf_op visible_op = {
    .name = "self_attention_mask",
    .inputs = SELF_INPUTS,
    .attrs_size = sizeof(bool),
    .flags = WF_OP_STOPS_GRADIENT,
    .infer = infer_visible,
    .run = run_visible,
    .gpu = &wf_gpu_plain,
    .shape_inputs = WF_BIT(0),
};

typedef struct {
    int64_t heads;
    bool causal;
} self_attrs;

static const wf_field self_fields[] = {
    WF_FIELD(self_attrs, heads, COUNT, "How many heads share the D columns equally.",
             .fallback = "1"),
    WF_FIELD(self_attrs, causal, BOOL, "Whether a position sees only itself and earlier ones.",
             .fallback = "false"),
    {0},
};

static wf_error *add_self_parts(wf_graph *graph, wf_node *node) {
    const self_attrs *attrs = node->attrs;
    int64_t width = 0;
    WF_TRY(sequence_width("x", wf_input_shape(node, 0), &width));
    if (node->input_count > 1)
        WF_TRY(check_mask(wf_input_shape(node, 0), wf_input_shape(node, 1)));
    if (width < attrs->heads || width % attrs->heads != 0)
        return wf_fail(WF_BAD_GRAPH,
                       "x has %" PRId64 " columns, which %" PRId64 " heads cannot share equally",
                       width, attrs->heads);
    for (size_t i = 0; i < WF_COUNT(projections); i++)
        WF_TRY(wf_layer_add_parts(graph, node, projections[i], width, width));
    return NULL;
}

// Between [B, T, heads, columns] and [B, heads, T, columns].
static wf_port swap_heads(wf_builder *builder, wf_port x) {
    return wf_emit_transpose(builder, x, &WF_SHAPE(0, 2, 1, 3));
}

static wf_port project_heads(wf_builder *builder, wf_port x, const wf_shape *heads,
                             const wf_port **parts) {
    wf_port projected = wf_layer_emit(builder, x, WF_ACTIVATION_NONE, parts);
    return swap_heads(builder, wf_emit_reshape_tail(builder, projected, 2, heads));
}

static void lower_self(wf_builder *builder, const wf_node *node, const wf_port *inputs,
                       wf_port *outputs) {
    const self_attrs *attrs = node->attrs;
    size_t given = node->input_count - 2 * WF_COUNT(projections);
    const wf_port *parts = inputs + given;
    int64_t width = wf_input_shape(node, 0)->dims[2];
    wf_shape heads = WF_SHAPE(attrs->heads, width / attrs->heads);
    wf_port visible = given > 1 || attrs->causal
                          ? wf_emit(builder, &visible_op, &attrs->causal, inputs, given)
                          : WF_NO_PORT;
    wf_port queries = project_heads(builder, inputs[0], &heads, &parts);
    wf_port keys = project_heads(builder, inputs[0], &heads, &parts);
    wf_port values = project_heads(builder, inputs[0], &heads, &parts);
    queries = wf_emit_scaled(builder, queries, 1 / sqrtf((float)heads.dims[1]));
    wf_port scores = wf_emit_matmul(builder, queries, false, keys, true);
    wf_port weights = wf_emit_softmax(builder, scores, visible, -1);
    wf_port sums = swap_heads(builder, wf_emit_matmul(builder, weights, false, values, false));
    wf_port joined = wf_emit_reshape_tail(builder, sums, 2, &WF_SHAPE(width));
    outputs[0] = wf_layer_emit(builder, joined, WF_ACTIVATION_NONE, &parts);
}

static const wf_op self_op = {
    .name = "self_attention",
    .family = "Layers",
    .doc =
        "Multi-head scaled dot-product attention of x [B, T, D] over itself, in the same shape. "
        "No position sees one where the mask [B, T] is 0, and one that sees nothing gives the "
        "output's bias. It owns `NAME/query/kernel` [D, D] and `NAME/query/bias` [D], and the same "
        "for `key`, `value` and `output`.",
    .inputs = SELF_INPUTS,
    .attrs = self_fields,
    .attrs_size = sizeof(self_attrs),
    .infer = wf_infer_same_type,
    .parts = WF_NAMES("query/kernel", "query/bias", "key/kernel", "key/bias", "value/kernel",
                      "value/bias", "output/kernel", "output/bias"),
    .add_parts = add_self_parts,
    .lower = lower_self,
};

const wf_op *const wf_attention_ops[] = {&target_op, &self_op, NULL};
