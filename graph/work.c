#include "graph/work.h"

#include "graph/op.h"

wf_value_size wf_value_size_of(const wf_value *value) {
    wf_value_size size = {.shape = value->type.shape};
    bool is_sparse = value->type.kind == WF_SPARSE;
    if (value->type.kind > WF_SPARSE || (is_sparse ? !value->offsets : !value->data))
        return size;
    size.entries = wf_value_entries(value);
    size.bytes = size.entries * wf_dtype_size(value->type.dtype);
    if (is_sparse)
        size.bytes += (wf_value_count(value) + 1) * sizeof *value->offsets +
                      (value->weights ? size.entries * sizeof *value->weights : 0);
    return size;
}

static void add_value(wf_work *work, const wf_type *type, const wf_value_size *size) {
    work->bytes += (double)size->bytes;
    if (type->dtype == WF_FLOAT32)
        work->flops = WF_MAX(work->flops, (double)size->entries);
}

wf_work wf_node_work(const wf_node_sizes *sizes) {
    const wf_node *node = sizes->node;
    wf_work work = {0};
    if (node->op->work)
        return node->op->work(sizes);
    for (size_t i = 0; i < node->input_count; i++)
        add_value(&work, wf_input_type(node, i), sizes->inputs[i]);
    for (size_t i = 0; node->input_count && i < node->output_count; i++)
        add_value(&work, &node->outputs[i].type, &sizes->outputs[i]);
    return work;
}
