// The lookups that graph files name. Each rewrites its bags (ops/bags.h) and then sums them.
#include <inttypes.h>
#include <string.h>

#include "base/value_json.h"
#include "ops/bag_sum.h"
#include "ops/bags.h"
#include "ops/registry.h"
#include "ops/table.h"

enum { TABLE, IDS, MASK };

// ---- The attributes, of which each op has some

typedef struct {
    wf_combiner combiner;
    const wf_json *padding_id, *default_id;
    int64_t max_length;
    wf_keep keep;
    enum { INVALID_FAILS, INVALID_DROPPED } invalid;
    float max_norm;
    wf_bag_filter filter; // made from the above
} lookup_attrs;

#define CUT_FIELDS(needs_length)                                                                   \
    WF_FIELD(lookup_attrs, padding_id, JSON,                                                       \
             "An id that stands for no entry, and is dropped before anything else."),              \
        WF_FIELD(lookup_attrs, max_length, COUNT, "How many positions of a bag are kept.",         \
                 .required = (needs_length)),                                                      \
        WF_FIELD(                                                                                  \
            lookup_attrs, keep, CHOICE,                                                            \
            "`first` keeps the entries at positions below `max_length`. `last` keeps that many "   \
            "from the end and packs them from position 0; `reversed` puts the last one first.",    \
            .fallback = "\"first\"", .choices = WF_NAMES("first", "last", "reversed"))

#define ROW_FIELDS                                                                                 \
    WF_FIELD(lookup_attrs, invalid, CHOICE, "What becomes of an id outside a table with `rows`.",  \
             .fallback = "\"error\"", .choices = WF_NAMES("error", "drop")),                       \
        WF_FIELD(lookup_attrs, default_id, JSON,                                                   \
                 "The id that stands in, with weight 1, for a bag that is left empty."),           \
        WF_FIELD(lookup_attrs, max_norm, NON_NEGATIVE,                                             \
                 "A longer row is read as if shrunk to this L2 norm. 0 sets no limit.",            \
                 .fallback = "0")

static const wf_field pooling_fields[] = {
    WF_FIELD(lookup_attrs, combiner, CHOICE,
             "`sum` adds up each entry's weight times its row. `mean` divides that by the sum of "
             "the weights, `sqrtn` by the root of the sum of their squares, and `count_mean` by "
             "the number of entries; a divisor of 0 gives zeros. `tile` sets the weighted rows "
             "side by side at their positions, in `max_length` * dim floats.",
             .fallback = "\"sum\"",
             .choices = WF_NAMES("sum", "mean", "sqrtn", "count_mean", "tile")),
    CUT_FIELDS(false),
    ROW_FIELDS,
    {0},
};

static wf_error *read_id(const char *name, const wf_json *json, wf_dtype dtype,
                         wf_optional_id *id) {
    if (!json)
        return NULL;
    wf_storage storage = {0};
    wf_value value = {0};
    wf_error *error = wf_dense_from_json(json, dtype, &value, &storage);
    if (!error && value.type.shape.rank > 0)
        error = wf_json_expected("one id", json);
    if (!error)
        memcpy(id->element, value.data, wf_dtype_size(dtype));
    id->given = true;
    wf_storage_free(&storage);
    return wf_error_wrap(error, "\"%s\"", name);
}

static wf_error *prepare_cut(lookup_attrs *attrs, wf_dtype dtype) {
    if (!attrs->max_length && attrs->keep != WF_KEEP_FIRST)
        return wf_fail(WF_BAD_GRAPH, "\"keep\" needs a \"max_length\"");
    if (!attrs->max_length && attrs->combiner == WF_COMBINE_TILE)
        return wf_fail(WF_BAD_GRAPH, "the combiner \"tile\" needs a \"max_length\"");
    if (attrs->max_length > INT32_MAX)
        return wf_fail(WF_BAD_GRAPH, "\"max_length\" must be below 2^31");
    attrs->filter.max_length = attrs->max_length;
    attrs->filter.keep = attrs->keep;
    return read_id("padding_id", attrs->padding_id, dtype, &attrs->filter.padding);
}

static wf_error *prepare_filter(const wf_node *node) {
    lookup_attrs *attrs = node->attrs;
    wf_optional_id *stand_in = &attrs->filter.stand_in;
    wf_dtype dtype = wf_input_type(node, IDS)->dtype;
    WF_TRY(prepare_cut(attrs, dtype));
    WF_TRY(read_id("default_id", attrs->default_id, dtype, stand_in));
    int64_t rows = wf_input_shape(node, TABLE)->dims[0];
    if (rows == WF_RUNTIME_DIM || dtype == WF_ID128)
        return NULL;
    attrs->filter.id_limit = attrs->invalid == INVALID_DROPPED ? rows : 0;
    int64_t id = wf_integer_at(&(wf_value){.type.dtype = dtype, .data = stand_in->element}, 0);
    if (id < 0 || id >= rows)
        return wf_fail(WF_BAD_GRAPH,
                       "\"default_id\" is %" PRId64 ", but the table's ids go from 0 to %" PRId64,
                       id, rows - 1);
    return NULL;
}

static wf_error *check_sparse(const wf_node *node, size_t input) {
    const wf_type *type = wf_input_type(node, input);
    if (type->kind == WF_SPARSE)
        return NULL;
    return wf_fail(WF_BAD_GRAPH, "input %zu (bags) must be sparse, but \"%s\" is %s", input + 1,
                   node->inputs[input].node->origin->name, wf_type_text(type).text);
}

// Gives output 0 the type of the sums of bags of this shape.
static wf_error *infer_sums(wf_node *node, wf_shape bags, bool joined) {
    node->outputs[0].type = wf_dense_type(WF_FLOAT32, bags);
    return wf_bag_sum_shape(&node->outputs[0].type.shape, wf_table_dim(node->inputs[TABLE]),
                            joined);
}

// ---- embedding and padded_embedding

static wf_error *infer_pooled(wf_node *node, wf_shape bags) {
    const lookup_attrs *attrs = node->attrs;
    bool tiled = attrs->combiner == WF_COMBINE_TILE;
    WF_TRY(prepare_filter(node));
    if (tiled)
        WF_TRY(wf_shape_append(&bags, attrs->max_length));
    return infer_sums(node, bags, tiled);
}

static wf_port emit_pooled(wf_builder *builder, const lookup_attrs *attrs, wf_port table,
                           wf_port bags) {
    bool tiled = attrs->combiner == WF_COMBINE_TILE;
    bags = wf_emit_filter(builder, bags, &attrs->filter);
    bags = tiled ? wf_emit_layout(builder, bags, WF_LAYOUT_BAGS, attrs->max_length)
                 : wf_emit_divide(builder, bags, attrs->combiner);
    wf_sum_request sum = {
        .table = table, .bags = bags, .max_norm = attrs->max_norm, .joined = tiled};
    return wf_emit_bag_sum(builder, &sum);
}

static wf_error *infer_embedding(wf_node *node, wf_arena *arena) {
    (void)arena;
    return infer_pooled(node, *wf_input_shape(node, IDS));
}

static void lower_embedding(wf_builder *builder, const wf_node *node, const wf_port *inputs,
                            wf_port *outputs) {
    outputs[0] = emit_pooled(builder, node->attrs, inputs[TABLE], inputs[IDS]);
}

static const wf_op embedding_op = {
    .name = "embedding",
    .family = "Lookups",
    .doc = "Combines the rows of each bag's ids, giving the input's shape plus [dim]. Dense ids "
           "are bags of one, and an empty bag gives zeros. The attributes after `combiner` apply "
           "in their order, and an entry that they drop counts for nothing.",
    .inputs = WF_INPUTS({"table", WF_TAKES_TABLE, WF_ONE},
                        {"ids", WF_TAKES_ANY_IDS | WF_TAKES_SPARSE, WF_ONE}),
    .attrs = pooling_fields,
    .attrs_size = sizeof(lookup_attrs),
    .infer = infer_embedding,
    .lower = lower_embedding,
};

static wf_error *infer_padded(wf_node *node, wf_arena *arena) {
    (void)arena;
    wf_shape bags = *wf_input_shape(node, IDS);
    WF_TRY(wf_check_padded(&bags, wf_input_shape(node, MASK)));
    bags.dims[--bags.rank] = 0;
    return infer_pooled(node, bags);
}

static void lower_padded(wf_builder *builder, const wf_node *node, const wf_port *inputs,
                         wf_port *outputs) {
    wf_port bags = wf_emit_unpad(builder, inputs[IDS], inputs[MASK]);
    outputs[0] = emit_pooled(builder, node->attrs, inputs[TABLE], bags);
}

static const wf_op padded_op = {
    .name = "padded_embedding",
    .family = "Lookups",
    .doc = "`embedding` for bags given as `ids` [B, K] and a `mask` [B, K] of their weights. An id "
           "under a mask of 0 is not read, checked or trained, and that 0 gets no gradient.",
    .inputs = WF_INPUTS({"table", WF_TAKES_TABLE, WF_ONE}, {"ids", WF_TAKES_ANY_IDS, WF_ONE},
                        {"mask", WF_TAKES_NUMBER, WF_ONE}),
    .attrs = pooling_fields,
    .attrs_size = sizeof(lookup_attrs),
    .infer = infer_padded,
    .lower = lower_padded,
};

// ---- sequence_embedding and pad_sparse

typedef struct {
    size_t count;
    wf_layout items[3];
} layout_list;

static const layout_list sequence_layouts = {
    3, {WF_LAYOUT_BAGS, WF_LAYOUT_LENGTHS, WF_LAYOUT_PRESENCE}};
static const layout_list padded_layouts = {2, {WF_LAYOUT_IDS, WF_LAYOUT_WEIGHTS}};

// Gives each output one of the layouts of an input.
static wf_error *infer_layouts(wf_node *node, size_t input, layout_list layouts) {
    const lookup_attrs *attrs = node->attrs;
    WF_TRY(check_sparse(node, input));
    for (size_t i = 0; i < layouts.count; i++)
        WF_TRY(wf_layout_type(wf_input_type(node, input), layouts.items[i], attrs->max_length,
                              &node->outputs[i].type));
    return NULL;
}

static void emit_layouts(wf_builder *builder, const wf_node *node, wf_port bags,
                         layout_list layouts, wf_port *outputs) {
    const lookup_attrs *attrs = node->attrs;
    bags = wf_emit_filter(builder, bags, &attrs->filter);
    for (size_t i = 0; i < layouts.count; i++)
        outputs[i] = wf_emit_layout(builder, bags, layouts.items[i], attrs->max_length);
}

static wf_error *infer_sequence(wf_node *node, wf_arena *arena) {
    (void)arena;
    WF_TRY(prepare_filter(node));
    WF_TRY(infer_layouts(node, IDS, sequence_layouts));
    return infer_sums(node, node->outputs[0].type.shape, false);
}

static void lower_sequence(wf_builder *builder, const wf_node *node, const wf_port *inputs,
                           wf_port *outputs) {
    const lookup_attrs *attrs = node->attrs;
    emit_layouts(builder, node, inputs[IDS], sequence_layouts, outputs);
    wf_sum_request sum = {.table = inputs[TABLE], .bags = outputs[0], .max_norm = attrs->max_norm};
    outputs[0] = wf_emit_bag_sum(builder, &sum);
}

static const wf_op sequence_op = {
    .name = "sequence_embedding",
    .family = "Lookups",
    .doc = "Bags [B] as sequences of T = `max_length` rows. `values` [B, T, dim] has each entry's "
           "weight times its row at its position, and zeros in gaps. `lengths` (int32 [B]) is the "
           "last position + 1, and `mask` (float32 [B, T]) is 1 at an entry and 0 in a gap.",
    .inputs = WF_INPUTS({"table", WF_TAKES_TABLE, WF_ONE},
                        {"bags", WF_TAKES_ANY_IDS | WF_TAKES_SPARSE, WF_ONE}),
    .outputs = WF_NAMES("values", "lengths", "mask"),
    .attrs = (const wf_field[]){CUT_FIELDS(true), ROW_FIELDS, {0}},
    .attrs_size = sizeof(lookup_attrs),
    .infer = infer_sequence,
    .lower = lower_sequence,
};

static wf_error *infer_pad(wf_node *node, wf_arena *arena) {
    (void)arena;
    WF_TRY(prepare_cut(node->attrs, wf_input_type(node, 0)->dtype));
    return infer_layouts(node, 0, padded_layouts);
}

static void lower_pad(wf_builder *builder, const wf_node *node, const wf_port *inputs,
                      wf_port *outputs) {
    emit_layouts(builder, node, inputs[0], padded_layouts, outputs);
}

static const wf_op pad_op = {
    .name = "pad_sparse",
    .family = "Lookups",
    .doc = "Bags [B] as tensors of K = `max_length` columns: `ids` [B, K] has each id at its "
           "position and `mask` [B, K] has its weight. Both are 0 in gaps.",
    .inputs = WF_INPUTS({"bags", WF_TAKES_ANY_IDS | WF_TAKES_SPARSE, WF_ONE}),
    .outputs = WF_NAMES("ids", "mask"),
    .attrs = (const wf_field[]){CUT_FIELDS(true), {0}},
    .attrs_size = sizeof(lookup_attrs),
    .infer = infer_pad,
    .lower = lower_pad,
};

// ---- gather

static wf_error *infer_gather(wf_node *node, wf_arena *arena) {
    (void)arena;
    const wf_type *ids = wf_input_type(node, IDS);
    return infer_sums(node, ids->kind == WF_SPARSE ? WF_SHAPE(WF_RUNTIME_DIM) : ids->shape, false);
}

static void lower_gather(wf_builder *builder, const wf_node *node, const wf_port *inputs,
                         wf_port *outputs) {
    wf_sum_request sum = {.table = inputs[TABLE], .bags = inputs[IDS]};
    if (wf_input_type(node, IDS)->kind == WF_SPARSE) {
        wf_builder_fail(builder, wf_table_check_no_counts(inputs[TABLE], "bags left unpooled"));
        sum.bags = wf_emit_entry_values(builder, inputs[IDS]);
    }
    if (wf_input_shape(node, TABLE)->dims[0] != WF_RUNTIME_DIM) // Only such a table refuses ids.
        sum.written = inputs[IDS];
    outputs[0] = wf_emit_bag_sum(builder, &sum);
}

static const wf_op gather_op = {
    .name = "gather",
    .family = "Lookups",
    .doc = "The row of each id, giving the input's shape plus [dim]. Of a sparse value it gives "
           "[entries, dim], unweighted, in the order of `sparse_parts`.",
    .inputs = WF_INPUTS({"table", WF_TAKES_TABLE, WF_ONE},
                        {"ids", WF_TAKES_ANY_IDS | WF_TAKES_SPARSE, WF_ONE}),
    .infer = infer_gather,
    .lower = lower_gather,
};

const wf_op *const wf_embedding_ops[] = {&embedding_op, &sequence_op, &pad_op,
                                         &padded_op,    &gather_op,   NULL};
