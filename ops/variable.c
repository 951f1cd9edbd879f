#include "ops/variable.h"

#include <string.h>

#include "base/numa.h"
#include "base/text.h"
#include "graph/graph.h"
#include "ops/parameter.h"
#include "ops/registry.h"

typedef struct {
    wf_parameter parameter;
    wf_shape shape;
} variable_attrs;

typedef struct {
    float *planes;
    size_t bytes;
    int numa_node;
    bool is_read_only; // and so has only its weights
} variable;

static wf_error *infer_variable(wf_node *node, wf_arena *arena) {
    variable_attrs *attrs = node->attrs;
    wf_parameter *parameter = &attrs->parameter;
    if (!wf_shape_is_static(&attrs->shape))
        return wf_fail(WF_BAD_GRAPH, "a variable's shape must be known, but it is %s",
                       wf_shape_text(&attrs->shape).text);
    WF_TRY(wf_shape_check_size(&attrs->shape));
    if (parameter->init_json)
        WF_TRY(wf_error_wrap(
            wf_init_read(parameter->init_json, &attrs->shape, arena, &parameter->init),
            "\"init\""));
    if (attrs->shape.rank == WF_ABSENT_RANK)
        attrs->shape = WF_SCALAR;
    node->outputs[0].type = wf_dense_type(WF_FLOAT32, attrs->shape);
    return NULL;
}

wf_error *wf_variable_add_part(wf_graph *graph, wf_node *owner, const char *suffix,
                               const wf_shape *shape, const wf_json *init, wf_start fallback) {
    variable_attrs attrs = {{.trainable = true, .init_json = init}, *shape};
    if (fallback == WF_START_GLOROT_UNIFORM)
        attrs.parameter.init = wf_init_glorot_uniform(shape);
    return wf_graph_add_part(graph, owner, suffix, &wf_variable_op, &attrs);
}

wf_error *wf_variable_add_vector(wf_graph *graph, wf_node *owner, const char *prefix,
                                 const char *suffix, int64_t width, float value,
                                 wf_trained trained) {
    variable_attrs attrs = {
        {.trainable = trained == WF_TRAINED, .init = {.kind = WF_INIT_FILL, .number = value}},
        WF_SHAPE(width)};
    const char *name = NULL;
    WF_TRY(wf_arena_format(&graph->arena, &name, "%s%s", prefix, suffix));
    return wf_graph_add_part(graph, owner, name, &wf_variable_op, &attrs);
}

static float *plane_data(const variable *v, const wf_node *node, size_t plane) {
    return v->planes +
           plane * wf_variable_plane_stride(wf_shape_count(&node->outputs[0].type.shape));
}

static void adopt(const variable *v, const wf_node *node, size_t slot, size_t first, size_t count) {
    size_t stride = wf_variable_plane_stride(wf_shape_count(&node->outputs[0].type.shape));
    wf_slot_adopt(&wf_node_parameter(node)->slots[slot], v->planes + first,
                  plane_data(v, node, slot + 1) + first, stride, count);
}

static void copy_rows(const wf_tensor_rows *rows, float *out) {
    for (size_t r = 0; rows->row_bytes && r < rows->count; r++)
        memcpy((char *)out + r * rows->row_bytes, wf_tensor_row(rows, r), rows->row_bytes);
}

static size_t plane_count(const variable *v, const wf_node *node) {
    return v->is_read_only ? 1 : wf_parameter_plane_count(node);
}

static wf_error *create_variable(void *state, const wf_node *node, const wf_environment *env,
                                 const wf_tensor_file *saved) {
    variable *v = state;
    const wf_shape *shape = &node->outputs[0].type.shape;
    size_t count = wf_shape_count(shape);
    size_t plane_bytes = wf_variable_plane_stride(count) * sizeof(float);
    v->is_read_only = env->read_only;
    bool is_bound = env->homes->binds && wf_pinned_unit(env, node) != WF_ANY_UNIT;
    v->numa_node = is_bound ? wf_pinned_unit(env, node) : WF_ANY_NUMA_NODE;
    WF_TRY(wf_numa_alloc(&v->planes, plane_count(v, node), plane_bytes, v->numa_node));
    v->bytes = plane_count(v, node) * plane_bytes;
    size_t dim = shape->rank ? (size_t)shape->dims[shape->rank - 1] : 1;
    for (size_t plane = 0; plane < plane_count(v, node); plane++) {
        wf_matrix out = {plane_data(v, node, plane), dim ? count / dim : 0, dim, dim};
        wf_tensor_rows values = {0};
        WF_TRY(wf_parameter_saved_plane(node, plane, shape, saved, &values));
        if (values.base)
            copy_rows(&values, out.data);
        else
            wf_init_fill(wf_parameter_plane_init(node, plane), wf_node_random_key(node, env->seed),
                         env, &out);
    }
    const wf_parameter *parameter = node->attrs;
    for (size_t slot = 0; slot + 1 < plane_count(v, node); slot++)
        if (wf_slot_must_adopt(&parameter->slots[slot], saved))
            adopt(v, node, slot, 0, count);
    return NULL;
}

const float *wf_variable_values(const void *state) {
    return ((const variable *)state)->planes;
}

void wf_variable_write(void *state, const wf_node *node, size_t first, const float *values,
                       size_t count) {
    const variable *v = state;
    memcpy(v->planes + first, values, count * sizeof *values);
    for (size_t slot = 0; slot < wf_node_parameter(node)->slot_count; slot++)
        adopt(v, node, slot, first, count);
}

static wf_footprint measure_variable(const wf_node *node) {
    size_t stride = wf_variable_plane_stride(wf_shape_count(&node->outputs[0].type.shape));
    return (wf_footprint){.bytes = wf_parameter_plane_count(node) * stride * sizeof(float)};
}

static void destroy_variable(void *state) {
    const variable *v = state;
    wf_numa_free(v->planes, v->bytes, v->numa_node);
}

static wf_error *save_variable(const void *state, const wf_node *node, wf_tensor_writer *writer) {
    bool for_serving = wf_tensor_writer_form(writer)->for_serving;
    if (((const variable *)state)->is_read_only && !for_serving)
        return wf_parameter_refuse_checkpoint();
    WF_TRY(wf_parameter_check_saved(node->name, plane_data(state, node, 0),
                                    wf_shape_count(&node->outputs[0].type.shape)));
    for (size_t plane = 0; plane < (for_serving ? 1 : wf_parameter_plane_count(node)); plane++)
        WF_TRY(wf_tensor_writer_add(writer, wf_parameter_plane_name(node, plane),
                                    &node->outputs[0].type, NULL, plane_data(state, node, plane),
                                    0));
    return NULL;
}

static wf_error *run_variable(wf_run *run) {
    const variable *v = run->state;
    run->outputs[0].type = run->node->outputs[0].type;
    run->outputs[0].data = v->planes;
    return NULL;
}

// ---- On a GPU, the mirror is a buffer with the same planes.

static wf_error *carry(const wf_mirroring *job, wf_direction direction) {
    const variable *v = job->state;
    void *on_gpu = ((const wf_buffer *)job->mirror)->data;
    job->accelerator->begin_turn(job->queue);
    job->accelerator->copy(job->queue, direction, direction == WF_TO_GPU ? on_gpu : v->planes,
                           direction == WF_TO_GPU ? v->planes : on_gpu, v->bytes);
    return job->accelerator->end_turn(job->queue);
}

static wf_error *upload_variable(const wf_mirroring *job) {
    wf_buffer *planes = job->mirror;
    planes->allocator = job->accelerator->lasting(job->gpu);
    WF_TRY(wf_buffer_reserve(planes, ((const variable *)job->state)->bytes, 1));
    return carry(job, WF_TO_GPU);
}

static wf_error *download_variable(const wf_mirroring *job) {
    return carry(job, WF_FROM_GPU);
}

static void destroy_mirror(void *mirror) {
    wf_buffer_free(mirror);
}

static const wf_mirror_def variable_mirror = {.size = sizeof(wf_buffer),
                                              .upload = upload_variable,
                                              .download = download_variable,
                                              .destroy = destroy_mirror};

static wf_error *run_on_gpu(wf_run *run) {
    run->outputs[0].type = run->node->outputs[0].type;
    run->outputs[0].data = ((const wf_buffer *)run->mirror)->data;
    return NULL;
}

static bool is_frozen(const wf_node *node) {
    return node->is_frozen;
}

const wf_op wf_variable_op = {
    .name = "variable",
    .family = "State",
    .doc = "A float32 tensor that optimizers train and the model saves. Its output is its value.",
    .attrs =
        (const wf_field[]){
            WF_FIELD(variable_attrs, shape, SHAPE,
                     "The shape, unless `init` is a list. Without either, it is a scalar."),
            WF_FIELD_AS("init", variable_attrs, parameter.init_json, JSON,
                        WF_INIT_DOC " The default is 0.", .form = &wf_init_form),
            WF_FIELD_AS("trainable", variable_attrs, parameter.trainable, BOOL,
                        "Whether optimizers update it.", .fallback = "true"),
            {0},
        },
    .attrs_size = sizeof(variable_attrs),
    .infer = infer_variable,
    .run = run_variable,
    .gpu = &(const wf_gpu_def){.run = run_on_gpu},
    .state_is_fixed = is_frozen,
    .state = &(const wf_state_def){.size = sizeof(variable),
                                   .create = create_variable,
                                   .destroy = destroy_variable,
                                   .save = save_variable,
                                   .footprint = measure_variable,
                                   .mirror = &variable_mirror},
};

const wf_op *const wf_variable_ops[] = {&wf_variable_op, NULL};
