// fm and dot_interaction: the dot products of every pair of a sample's fields.
#include "ops/interaction.h"

#include "backends/cpu/interaction.h"
#include "ops/dense_rules.h"
#include "ops/registry.h"

static wf_interaction read_interaction(const wf_run *run) {
    const int64_t *dims = wf_run_shape(run, 0)->dims;
    return (wf_interaction){(size_t)dims[0], (size_t)dims[1], (size_t)dims[2],
                            run->inputs[0]->data};
}

static wf_error *check_fields(const wf_shape *x) {
    if (x->rank == 3)
        return NULL;
    return wf_fail(WF_BAD_GRAPH, "x must be [batch, fields, dim], but its shape is %s",
                   wf_shape_text(x).text);
}

// ---- fm

static wf_error *infer_fm(wf_node *node, wf_arena *arena) {
    (void)arena;
    const wf_shape *x = wf_input_shape(node, 0);
    WF_TRY(check_fields(x));
    wf_node_set_output(node, WF_FLOAT32, &WF_SHAPE(x->dims[0], 1));
    return NULL;
}

static wf_error *run_fm(wf_run *run) {
    WF_TRY(wf_run_alloc(run, 0, &WF_SHAPE(wf_run_shape(run, 0)->dims[0], 1)));
    wf_interaction in = read_interaction(run);
    WF_COMPUTE(run, fm, &in, run->outputs[0].data);
    return NULL;
}

static wf_error *run_fm_gradient(wf_run *run) {
    bool has_addend = run->node->input_count == 3;
    if (has_addend && !wf_shape_equal(wf_run_shape(run, 0), wf_run_shape(run, 2)))
        return wf_fail(WF_BAD_DATA, "cannot add gradients of shapes %s and %s",
                       wf_shape_text(wf_run_shape(run, 0)).text,
                       wf_shape_text(wf_run_shape(run, 2)).text);
    WF_TRY(wf_run_alloc(run, 0, wf_run_shape(run, 0)));
    wf_interaction in = read_interaction(run);
    const float *addend = has_addend ? run->inputs[2]->data : NULL;
    WF_COMPUTE(run, fm_gradient, &in, run->inputs[1]->data, addend, run->outputs[0].data);
    return NULL;
}

// Forward, each float joins a sum and a sum of squares. Backward, it is summed, subtracted and
// scaled.
static wf_work fm_work(const wf_node_sizes *sizes) {
    wf_work work = wf_work_move(sizes);
    work.flops = 3 * (double)sizes->inputs[0]->entries;
    return work;
}

static const wf_op fm_gradient_op = {
    .name = "fm_gradient",
    .inputs = WF_INPUTS({"x", WF_TAKES_FLOAT, WF_ONE}, {"upstream", WF_TAKES_FLOAT, WF_ONE},
                        {"addend", WF_TAKES_FLOAT, WF_OPTIONAL}),
    .infer = wf_infer_same_type,
    .work = fm_work,
    .run = run_fm_gradient,
    .gpu = &wf_gpu_plain,
};

bool wf_fm_fuse_addend(wf_builder *builder, wf_node *node, wf_port gradient, wf_port addend) {
    const wf_node *producer = wf_sole_producer(gradient, &fm_gradient_op);
    if (!producer || producer->input_count != 2 ||
        !wf_shape_equal(&wf_port_type(gradient)->shape, &wf_port_type(addend)->shape))
        return false;
    wf_rewrite(builder, node, &fm_gradient_op, NULL,
               WF_PORTS(producer->inputs[0], producer->inputs[1], addend));
    return true;
}

static wf_port fm_gradient(wf_builder *builder, const wf_node *node, size_t input,
                           wf_port upstream) {
    return wf_emit(builder, &fm_gradient_op, NULL, WF_PORTS(node->inputs[input], upstream));
}

static const wf_op fm_op = {
    .name = "fm",
    .family = "Layers",
    .doc = "A factorization machine's second-order term. From x [B, F, D] it gives [B, 1]: the sum "
           "of the dot products of all pairs of the F vectors, in time proportional to F.",
    .inputs = WF_INPUTS({"x", WF_TAKES_FLOAT, WF_ONE}),
    .infer = infer_fm,
    .gradient = fm_gradient,
    .work = fm_work,
    .run = run_fm,
    .gpu = &wf_gpu_plain,
};

// ---- dot_interaction

static wf_error *pairs_shape(const wf_shape *x, wf_shape *shape) {
    enum { MOST_FIELDS = 1 << 20 };
    int64_t fields = x->dims[1];
    if (fields > MOST_FIELDS)
        return wf_fail(WF_BAD_DATA, "x is %s, which is past the limit of 2^20 fields",
                       wf_shape_text(x).text);
    *shape = WF_SHAPE(x->dims[0],
                      fields == WF_RUNTIME_DIM ? fields : (int64_t)wf_pair_count((size_t)fields));
    return NULL;
}

static wf_error *infer_dot(wf_node *node, wf_arena *arena) {
    WF_TRY(check_fields(wf_input_shape(node, 0)));
    WF_TRY(wf_infer_same_type(node, arena));
    return pairs_shape(wf_input_shape(node, 0), &node->outputs[0].type.shape);
}

static wf_error *run_dot(wf_run *run) {
    wf_shape shape;
    WF_TRY(pairs_shape(wf_run_shape(run, 0), &shape));
    WF_TRY(wf_run_alloc(run, 0, &shape));
    wf_interaction in = read_interaction(run);
    WF_COMPUTE(run, dot_interaction, &in, run->outputs[0].data);
    return NULL;
}

static wf_error *run_dot_gradient(wf_run *run) {
    WF_TRY(wf_run_alloc(run, 0, wf_run_shape(run, 0)));
    wf_interaction in = read_interaction(run);
    WF_COMPUTE(run, dot_interaction_gradient, &in, run->inputs[1]->data, run->outputs[0].data);
    return NULL;
}

static wf_work dot_work(const wf_node_sizes *sizes) {
    const int64_t *dims = sizes->inputs[0]->shape.dims;
    wf_work work = wf_work_move(sizes);
    work.flops = 2 * (double)dims[0] * (double)wf_pair_count((size_t)dims[1]) * (double)dims[2];
    return work;
}

// Each pair adds to both of its fields.
static wf_work dot_gradient_work(const wf_node_sizes *sizes) {
    wf_work work = dot_work(sizes);
    work.flops *= 2;
    return work;
}

static const wf_op dot_gradient_op = {
    .name = "dot_interaction_gradient",
    .inputs = WF_INPUTS({"x", WF_TAKES_FLOAT, WF_ONE}, {"upstream", WF_TAKES_FLOAT, WF_ONE}),
    .infer = wf_infer_same_type,
    .work = dot_gradient_work,
    .run = run_dot_gradient,
    .gpu = &wf_gpu_plain,
};

static wf_port dot_gradient(wf_builder *builder, const wf_node *node, size_t input,
                            wf_port upstream) {
    return wf_emit(builder, &dot_gradient_op, NULL, WF_PORTS(node->inputs[input], upstream));
}

static const wf_op dot_op = {
    .name = "dot_interaction",
    .family = "Layers",
    .doc = "DLRM's interaction. From x [B, F, D] it gives [B, F (F - 1) / 2]: the dot product of "
           "each pair of the F vectors, in the order (1, 0), (2, 0), (2, 1), (3, 0) and so on.",
    .inputs = WF_INPUTS({"x", WF_TAKES_FLOAT, WF_ONE}),
    .infer = infer_dot,
    .gradient = dot_gradient,
    .work = dot_work,
    .run = run_dot,
    .gpu = &wf_gpu_plain,
};

const wf_op *const wf_interaction_ops[] = {&fm_op, &dot_op, NULL};
