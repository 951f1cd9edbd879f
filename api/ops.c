// The list of built-in ops, and its description.
#include "api/list.h"
#include "api/registry.h"
#include "ops/registry.h"

// Each family's ops stay together, in the order in which they are documented.
const wf_op *const *const wf_builtin_ops[] = {
    wf_read_ops,
    wf_range_ops,
    wf_constant_ops,
    wf_segment_ops,
    wf_mock_ops,
    wf_callback_ops,
    wf_variable_ops,
    wf_table_ops,
    wf_lookup_table_ops,
    wf_vocabulary_ops,
    wf_embedding_ops,
    wf_cvm_ops,
    wf_lookup_ops,
    wf_index_lookup_ops,
    wf_bucket_ops,
    wf_normalize_ops,
    wf_cross_ops,
    wf_by_field_ops,
    wf_parts_ops,
    wf_arithmetic_ops,
    wf_unary_ops,
    wf_compare_ops,
    wf_cast_ops,
    wf_reduce_ops,
    wf_softmax_ops,
    wf_reshape_ops,
    wf_rearrange_ops,
    wf_matmul_ops,
    wf_activation_ops,
    wf_dropout_ops,
    wf_norm_ops,
    wf_mlp_ops,
    wf_cross_layer_ops,
    wf_attention_ops,
    wf_interaction_ops,
    wf_loss_ops,
    wf_in_batch_ops,
    wf_auc_ops,
    wf_mean_metric_ops,
    wf_gradient_ops,
    wf_optimizer_ops,
    wf_click_optimizer_ops,
    NULL,
};

static wf_error *describe_inputs(wf_arena *arena, const wf_input_def *defs, weft_op_info *op) {
    size_t count = 0;
    while (defs && defs[count].name)
        count++;
    weft_input_info *infos = NULL;
    const weft_input_info **list = NULL;
    WF_TRY(WF_ARENA_NEW(arena, &infos, count));
    WF_TRY(WF_ARENA_NEW(arena, &list, count + 1));
    for (size_t i = 0; i < count; i++) {
        infos[i] = (weft_input_info){defs[i].name, wf_input_is_optional(&defs[i]),
                                     wf_input_repeats(&defs[i])};
        list[i] = &infos[i];
    }
    op->inputs = list;
    return NULL;
}

static wf_error *describe_attributes(wf_arena *arena, const wf_field *fields, weft_op_info *op) {
    size_t count = 0;
    while (fields && fields[count].name)
        count++;
    weft_attribute_info *infos = NULL;
    const weft_attribute_info **list = NULL;
    WF_TRY(WF_ARENA_NEW(arena, &infos, count));
    WF_TRY(WF_ARENA_NEW(arena, &list, count + 1));
    for (size_t i = 0; i < count; i++) {
        const wf_field *field = &fields[i];
        infos[i] = (weft_attribute_info){field->name,     wf_field_kind_text(field->kind),
                                         field->doc,      field->fallback,
                                         field->required, field->choices};
        list[i] = &infos[i];
    }
    op->attributes = list;
    return NULL;
}

static wf_error *describe_ops(wf_info_list *all, wf_registry ops, size_t count) {
    const weft_op_info **items = all->items;
    weft_op_info *infos = NULL;
    WF_TRY(WF_ARENA_NEW(&all->arena, &infos, count));
    for (size_t i = 0; i < count; i++) {
        const wf_op *op = wf_registry_at(ops, i);
        infos[i] = (weft_op_info){.name = op->name, .family = op->family, .doc = op->doc};
        WF_TRY(describe_inputs(&all->arena, op->inputs, &infos[i]));
        WF_TRY(describe_attributes(&all->arena, op->attrs, &infos[i]));
        items[i] = &infos[i];
    }
    return NULL;
}

weft_error *weft_ops_list(weft_registry *registry, const weft_op_info *const **ops) {
    WF_REQUIRE(ops);
    *ops = NULL;
    wf_graph_source source = {0};
    wf_registry_offer(registry, &source);
    size_t count = 0;
    while (wf_registry_at(source.registry, count))
        count++;
    wf_info_list *all = NULL;
    WF_TRY(wf_info_list_create(count, &all));
    all->extension = wf_extension_retain(source.extension);
    wf_error *error = describe_ops(all, source.registry, count);
    if (error)
        weft_ops_free(all->items);
    else
        *ops = all->items;
    return error;
}

void weft_ops_free(const weft_op_info *const *ops) {
    wf_info_list_free(ops);
}
