#include "ops/gemm.h"

#include <inttypes.h>

#include "ops/dense_rules.h"
#include "ops/reduce.h"
#include "ops/unary.h"

wf_matrices wf_as_matrices(const wf_shape *shape, bool flat, bool transposed) {
    int last = shape->rank - 1;
    wf_shape lead = *shape;
    lead.rank = last;
    wf_matrices result = {.batch = lead, .columns = shape->dims[last]};
    result.batch.rank = flat ? 0 : last - 1;
    if (flat)
        result.rows = wf_shape_is_static(&lead) ? (int64_t)wf_shape_count(&lead) : WF_RUNTIME_DIM;
    else
        result.rows = shape->dims[last - 1];
    return transposed ? (wf_matrices){result.batch, result.columns, result.rows} : result;
}

wf_matrices wf_gemm_matrices_of_a(const wf_gemm_attrs *attrs, const wf_shape *a) {
    wf_matrices result = wf_as_matrices(a, attrs->flat, attrs->transpose_a);
    if (attrs->part_count > 0)
        *(attrs->transpose_a ? &result.rows : &result.columns) = attrs->joined_columns;
    return result;
}

typedef struct {
    wf_matrices a, b;
    wf_shape batch, result;
} product_shapes;

static wf_error *fit_product(const wf_gemm_attrs *attrs, const wf_shape *a, const wf_shape *b,
                             product_shapes *shapes) {
    shapes->a = wf_gemm_matrices_of_a(attrs, a);
    shapes->b = wf_as_matrices(b, attrs->flat, attrs->transpose_b);
    if (!wf_dim_merge(&shapes->a.columns, shapes->b.rows))
        return wf_fail(
            WF_BAD_DATA,
            "cannot multiply %s%s by %s%s: the inner lengths, %" PRId64 " and %" PRId64 ", differ",
            wf_shape_text(a).text, attrs->transpose_a ? " transposed" : "", wf_shape_text(b).text,
            attrs->transpose_b ? " transposed" : "", shapes->a.columns, shapes->b.rows);
    shapes->batch = shapes->a.batch;
    WF_TRY(wf_error_wrap(wf_shape_broadcast(&shapes->batch, &shapes->b.batch), "batch axes"));
    if (attrs->column_count > 0)
        shapes->b.columns = attrs->column_count;
    wf_shape *result = &shapes->result;
    if (attrs->flat && !attrs->transpose_a) {
        *result = *a;
    } else {
        *result = shapes->batch;
        result->dims[result->rank] = shapes->a.rows;
        result->rank += 2;
    }
    result->dims[result->rank - 1] = shapes->b.columns;
    return NULL;
}

wf_error *wf_gemm_infer_with(wf_node *node, const wf_gemm_attrs *attrs) {
    product_shapes shapes;
    WF_TRY(fit_product(attrs, wf_input_shape(node, 0), wf_input_shape(node, 1), &shapes));
    wf_node_set_output(node, WF_FLOAT32, &shapes.result);
    return NULL;
}

static wf_error *infer_gemm(wf_node *node, wf_arena *arena) {
    (void)arena;
    return wf_gemm_infer_with(node, node->attrs);
}

static size_t gemm_cost(const wf_run *run) {
    const wf_gemm_attrs *attrs = run->node->attrs;
    wf_matrices a = wf_gemm_matrices_of_a(attrs, wf_run_shape(run, 0));
    wf_matrices b = wf_as_matrices(wf_run_shape(run, 1), attrs->flat, attrs->transpose_b);
    double multiply_adds = WF_MAX((double)wf_value_count(run->inputs[0]) * (double)b.columns,
                                  (double)wf_value_count(run->inputs[1]) * (double)a.rows);
    return (size_t)WF_MIN(multiply_adds / 16, (double)(SIZE_MAX / 2));
}

static wf_work gemm_work(const wf_node_sizes *sizes) {
    const wf_gemm_attrs *attrs = sizes->node->attrs;
    wf_matrices a = wf_gemm_matrices_of_a(attrs, &sizes->inputs[0]->shape);
    double finishing = attrs->has_bias + (attrs->activation != WF_IDENTITY);
    wf_work work = wf_work_move(sizes);
    work.flops = (double)sizes->outputs[0].entries * (2 * (double)a.columns + finishing);
    if (attrs->has_packed_b) // Only one form of b is read.
        work.bytes -= (double)sizes->inputs[sizes->node->input_count - 1]->bytes;
    if (attrs->column_count > 0) // Only so much of b is read.
        work.bytes -= (double)sizes->inputs[1]->bytes -
                      (double)(attrs->column_count * a.columns) * sizeof(float);
    return work;
}

static wf_error *run_gemm(wf_run *run) {
    const wf_gemm_attrs *attrs = run->node->attrs;
    product_shapes shapes;
    WF_TRY(fit_product(attrs, wf_run_shape(run, 0), wf_run_shape(run, 1), &shapes));
    WF_TRY(wf_run_alloc(run, 0, &shapes.result));
    size_t saved = attrs->has_bias ? 3 : 2, part_count = (size_t)attrs->part_count;
    size_t last = run->node->input_count - attrs->has_packed_b - part_count;
    wf_matrix_part parts[WF_MOST_GEMM_PARTS];
    for (size_t i = 0; i < part_count; i++) {
        const wf_shape *shape = wf_run_shape(run, last + i);
        parts[i] =
            (wf_matrix_part){run->inputs[last + i]->data, (size_t)shape->dims[shape->rank - 1]};
    }
    wf_gemm gemm = {
        .m = (size_t)shapes.a.rows,
        .n = (size_t)shapes.b.columns,
        .k = (size_t)shapes.a.columns,
        .a = run->inputs[0]->data,
        .b = run->inputs[1]->data,
        .transpose_a = attrs->transpose_a,
        .transpose_b = attrs->transpose_b,
        .bias = attrs->has_bias ? run->inputs[2]->data : NULL,
        .activation = attrs->activation,
        .saved = last > saved ? run->inputs[saved]->data : NULL,
        .c = run->outputs[0].data,
        .packed_b = attrs->has_packed_b ? run->inputs[last]->data : NULL,
        .a_parts = parts,
        .a_part_count = part_count,
    };
    if (attrs->first_column > 0)
        gemm.b += (size_t)attrs->first_column * gemm.k;
    return WF_COMPUTE_IN(&run->scratch->data, run, matmul, &gemm, &shapes.a.batch, &shapes.b.batch,
                         &shapes.batch);
}

static wf_port emit_product(wf_builder *builder, bool flat, wf_port a, bool transpose_a, wf_port b,
                            bool transpose_b) {
    wf_gemm_attrs attrs = {.transpose_a = transpose_a, .transpose_b = transpose_b, .flat = flat};
    return wf_emit(builder, &wf_gemm_op, &attrs, WF_PORTS(a, b));
}

// Fusions come after gradients, so the node has neither `saved` nor a range of columns.
static wf_port gemm_gradient(wf_builder *builder, const wf_node *node, size_t input,
                             wf_port upstream) {
    const wf_gemm_attrs *attrs = node->attrs;
    wf_port dy =
        wf_emit_unary_gradient(builder, attrs->activation, wf_node_port(node, 0), upstream);
    if (input == 2)
        return wf_emit_sum_to(builder, dy, node->inputs[input]);
    wf_port a = node->inputs[0];
    wf_port b = node->inputs[1];
    bool flat = attrs->flat;
    wf_port product;
    if (input == 0 && attrs->transpose_a)
        product = emit_product(builder, flat, b, attrs->transpose_b, dy, true);
    else if (input == 0)
        product = emit_product(builder, flat, dy, false, b, !attrs->transpose_b);
    else if (attrs->transpose_b)
        product = emit_product(builder, flat, dy, true, a, attrs->transpose_a);
    else
        product = emit_product(builder, flat, a, !attrs->transpose_a, dy, false);
    return flat ? product : wf_emit_sum_to(builder, product, node->inputs[input]);
}

static wf_error *infer_pack(wf_node *node, wf_arena *arena) {
    (void)arena;
    wf_node_set_output(node, WF_FLOAT32, &WF_SHAPE(WF_RUNTIME_DIM));
    return NULL;
}

static wf_error *run_pack(wf_run *run) {
    bool transposed = *(const bool *)run->node->attrs;
    wf_matrices b = wf_as_matrices(wf_run_shape(run, 0), true, transposed);
    const wf_gemm gemm = {.n = (size_t)b.columns,
                          .k = (size_t)b.rows,
                          .b = run->inputs[0]->data,
                          .transpose_b = transposed};
    WF_TRY(wf_run_alloc(run, 0, &WF_SHAPE((int64_t)run->env->cpu->gemm_packed_floats(&gemm))));
    run->env->cpu->gemm_pack_b(&gemm, run->outputs[0].data);
    return NULL;
}

// A GPU reads b as it is.
static wf_error *pack_nothing(wf_run *run) {
    return wf_run_alloc(run, 0, &WF_SHAPE(0));
}

// Its attribute is whether b is transposed.
static const wf_op pack_op = {
    .name = "pack_matrix",
    .inputs = WF_INPUTS({"b", WF_TAKES_FLOAT, WF_ONE}),
    .attrs_size = sizeof(bool),
    .infer = infer_pack,
    .work = wf_work_move,
    .guess = wf_guess_entries,
    .run = run_pack,
    .gpu = &(const wf_gpu_def){.runs_ahead = true, .goes_with_readers = true, .run = pack_nothing},
};

static void pack_constant_b(wf_builder *builder, wf_node *node) {
    wf_gemm_attrs attrs = *(const wf_gemm_attrs *)node->attrs;
    if (!node->inputs[1].node->is_constant || !attrs.flat || attrs.column_count)
        return;
    wf_port inputs[WF_MOST_GEMM_INPUTS];
    for (size_t i = 0; i < node->input_count; i++)
        inputs[i] = node->inputs[i];
    inputs[node->input_count] = wf_emit(builder, &pack_op, &attrs.transpose_b, &inputs[1], 1);
    attrs.has_packed_b = true;
    wf_rewrite(builder, node, &wf_gemm_op, &attrs, inputs, node->input_count + 1);
}

static void guess_product(const wf_node_sizes *sizes, size_t output, wf_shape *shape) {
    (void)output;
    product_shapes shapes;
    wf_error *error = fit_product(sizes->node->attrs, &sizes->inputs[0]->shape,
                                  &sizes->inputs[1]->shape, &shapes);
    if (!error) // Guessed inputs need not fit each other.
        *shape = shapes.result;
    wf_error_free(error);
}

const wf_op wf_gemm_op = {
    .name = "gemm",
    .inputs = WF_INPUTS({"a", WF_TAKES_FLOAT, WF_ONE}, {"b", WF_TAKES_FLOAT, WF_ONE},
                        {"more", WF_TAKES_FLOAT, WF_ANY_NUMBER}),
    .attrs_size = sizeof(wf_gemm_attrs),
    .infer = infer_gemm,
    .gradient = gemm_gradient,
    .dissolve = wf_gemm_dissolve_into_slices,
    .specialize = pack_constant_b,
    .cost = gemm_cost,
    .work = gemm_work,
    .guess = guess_product,
    .run = run_gemm,
    .gpu = &wf_gpu_plain,
};
