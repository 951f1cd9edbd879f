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
    work->items = WF_MAX(work->items, (double)size->entries);
    if (type->dtype == WF_FLOAT32)
        work->flops = WF_MAX(work->flops, (double)size->entries);
}

// A node without inputs only hands out what is there already.
static wf_work add_values(const wf_node_sizes *sizes) {
    const wf_node *node = sizes->node;
    wf_work work = {0};
    for (size_t i = 0; i < node->input_count; i++)
        add_value(&work, wf_input_type(node, i), sizes->inputs[i]);
    for (size_t i = 0; node->input_count && i < node->output_count; i++)
        add_value(&work, &node->outputs[i].type, &sizes->outputs[i]);
    return work;
}

wf_work wf_node_work(const wf_node_sizes *sizes) {
    if (sizes->node->op->work)
        return sizes->node->op->work(sizes);
    wf_work work = add_values(sizes);
    return (wf_work){.flops = work.flops, .bytes = work.bytes};
}

wf_work wf_work_move(const wf_node_sizes *sizes) {
    return (wf_work){.bytes = add_values(sizes).bytes};
}

wf_work wf_work_itemized(const wf_node_sizes *sizes) {
    wf_work work = add_values(sizes);
    return (wf_work){.bytes = work.bytes, .items = work.items};
}

wf_work wf_work_copy(const wf_node_sizes *sizes) {
    return (wf_work){.bytes = 2 * (double)sizes->outputs[0].bytes};
}

wf_work wf_work_fill(const wf_node_sizes *sizes) {
    return (wf_work){.bytes = (double)sizes->outputs[0].bytes};
}

wf_work wf_work_nothing(const wf_node_sizes *sizes) {
    (void)sizes;
    return (wf_work){0};
}

void wf_guess_entries(const wf_node_sizes *sizes, size_t output, wf_shape *shape) {
    (void)output;
    if (shape->rank != 1)
        return;
    shape->dims[0] = 0;
    for (size_t i = 0; i < sizes->node->input_count; i++)
        shape->dims[0] += (int64_t)sizes->inputs[i]->entries;
}

void wf_guess_same_count(const wf_node_sizes *sizes, size_t output, wf_shape *shape) {
    const wf_shape *declared = &sizes->node->outputs[output].type.shape;
    int open = shape->rank - 1;
    while (declared->dims[open] != WF_RUNTIME_DIM)
        open--;
    int64_t left = (int64_t)sizes->inputs[0]->entries;
    for (int axis = 0; axis < shape->rank; axis++)
        left /= axis == open ? 1 : WF_MAX(shape->dims[axis], 1);
    shape->dims[open] = left;
}
