#include "runtime/plan/sizes.h"

#include "base/limits.h"

// Where the same axis of an input was unknown too, the output most likely follows it.
static int64_t guess_length(const wf_node_sizes *sizes, int axis, int64_t rows) {
    for (size_t i = 0; i < sizes->node->input_count; i++) {
        const wf_type *type = wf_input_type(sizes->node, i);
        if (type->kind != WF_TABLE && type->kind != WF_LOOKUP && axis < type->shape.rank &&
            type->shape.dims[axis] == WF_RUNTIME_DIM)
            return sizes->inputs[i]->shape.dims[axis];
    }
    return axis == 0 ? rows : WF_ASSUMED_LENGTH;
}

// Takes from `guess` what `shape` leaves open, within the size that any value is limited to.
static void settle(wf_shape *shape, const wf_shape *guess) {
    int64_t room = WF_MOST_ELEMENTS;
    for (int axis = 0; axis < shape->rank; axis++)
        room /= WF_MAX(shape->dims[axis], 1);
    for (int axis = 0; axis < shape->rank; axis++) {
        if (shape->dims[axis] != WF_RUNTIME_DIM)
            continue;
        shape->dims[axis] = WF_MAX(WF_MIN(guess->dims[axis], room), 1);
        room /= shape->dims[axis];
    }
}

static wf_shape guess_shape(const wf_node_sizes *sizes, size_t output, int64_t rows) {
    wf_shape shape = sizes->node->outputs[output].type.shape;
    if (wf_shape_is_static(&shape))
        return shape;
    wf_shape guess = shape;
    for (int axis = 0; axis < shape.rank; axis++)
        if (shape.dims[axis] == WF_RUNTIME_DIM)
            guess.dims[axis] = guess_length(sizes, axis, rows);
    if (sizes->node->op->guess)
        sizes->node->op->guess(sizes, output, &guess);
    settle(&shape, &guess);
    return shape;
}

static wf_value_size size_of(const wf_type *type, wf_shape shape) {
    if (type->kind > WF_SPARSE)
        return (wf_value_size){.shape = shape};
    size_t entries = wf_shape_count(&shape);
    size_t offsets = type->kind == WF_SPARSE ? (entries + 1) * sizeof(int32_t) : 0;
    return (wf_value_size){shape, entries, entries * wf_dtype_size(type->dtype) + offsets};
}

static void find_rows(wf_plan *plan) {
    const wf_step_list *sources = &plan->stages[WF_STAGE_SOURCE];
    plan->estimate.rows = WF_ASSUMED_ROWS;
    for (size_t i = 0; i < sources->count && !plan->estimate.rows_from; i++) {
        const wf_node *source = plan->steps[sources->items[i]].node;
        if (!source->op->guess)
            continue;
        wf_shape shape = source->outputs[0].type.shape;
        source->op->guess(&(wf_node_sizes){.node = source}, 0, &shape);
        plan->estimate.rows = shape.dims[0];
        plan->estimate.rows_from = source->origin;
    }
}

// `inputs` has room for the node's.
static void estimate_step(wf_plan *plan, size_t index, int64_t rows, const wf_value_size **inputs) {
    wf_estimate *estimate = &plan->estimate;
    const wf_node *node = plan->steps[index].node;
    wf_value_size *outputs = &estimate->sizes[plan->steps[index].first_value];
    for (size_t i = 0; i < node->input_count; i++)
        inputs[i] = &estimate->sizes[wf_plan_value(plan, node->inputs[i])];
    const wf_node_sizes sizes = {node, inputs, outputs};
    for (size_t i = 0; i < node->output_count; i++)
        outputs[i] = size_of(&node->outputs[i].type, guess_shape(&sizes, i, rows));
    for (size_t i = 0; i < node->output_count; i++)
        if (!plan->wanted[plan->steps[index].first_value + i])
            outputs[i].bytes = 0;
    estimate->steps[index].work = wf_node_work(&sizes);
}

wf_error *wf_estimate_sizes(wf_plan *plan) {
    wf_program *program = &plan->program;
    const wf_value_size **inputs = NULL;
    bool *has_one_row = NULL;
    size_t most_inputs = 0;
    for (size_t i = 0; i < program->node_count; i++)
        most_inputs = WF_MAX(most_inputs, program->nodes[i]->input_count);
    WF_TRY(wf_arena_alloc(&program->arena, &inputs, most_inputs, sizeof(const wf_value_size *)));
    WF_TRY(WF_ARENA_NEW(&program->arena, &has_one_row, program->node_count));
    WF_TRY(WF_ARENA_NEW(&program->arena, &plan->estimate.sizes, plan->value_count));
    WF_TRY(WF_ARENA_NEW(&program->arena, &plan->estimate.steps, program->node_count));
    for (size_t i = 0; i < program->feed_count; i++)
        if (program->feeds[i].node->uses)
            has_one_row[program->feeds[i].node->index] = program->declared[i].shared;
    find_rows(plan);
    for (size_t i = 0; i < program->node_count; i++)
        estimate_step(plan, i, has_one_row[i] ? 1 : plan->estimate.rows, inputs);
    return NULL;
}

double wf_crossing_bytes(const wf_node *producer, size_t output, const wf_value_size *size) {
    if (producer->outputs[output].type.dtype != WF_POINTER || !producer->op->row_floats)
        return (double)size->bytes;
    return (double)size->entries * (double)producer->op->row_floats(producer) * sizeof(float);
}
