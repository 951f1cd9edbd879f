// matmul. It and the layers lower to gemm, a product that can also add a bias and activate.
#include "ops/matmul.h"

#include <inttypes.h>

#include "ops/dense_rules.h"
#include "ops/rearrange.h"
#include "ops/reduce.h"
#include "ops/registry.h"
#include "ops/unary.h"

// ---- gemm. Its inputs are a and b, then the bias if it has one, then perhaps wf_gemm.saved,
// and last either b in packed form or the parts of a, if it has those.

enum { MOST_GEMM_INPUTS = 4 + WF_MOST_GEMM_PARTS };

typedef struct {
    bool transpose_a, transpose_b;
    // Each operand is one matrix, whose rows are all its axes but the last. Otherwise it is a batch
    // of matrices in its last two.
    bool flat;
    bool has_bias, has_packed_b;
    wf_unary activation;
    // Unless the count is 0, only these columns are computed. Needs `flat` and `transpose_b`.
    int64_t first_column, column_count;
    // Unless the count is 0, a is so many parts, side by side in so many columns. Input 0 then has
    // none of them, and gives only the other axes. Needs `flat`.
    int64_t part_count, joined_columns;
} gemm_attrs;

// An operand, after any transposition.
typedef struct {
    wf_shape batch;
    int64_t rows, columns;
} matrices;

static matrices as_matrices(const wf_shape *shape, bool flat, bool transposed) {
    int last = shape->rank - 1;
    wf_shape lead = *shape;
    lead.rank = last;
    matrices result = {.batch = lead, .columns = shape->dims[last]};
    result.batch.rank = flat ? 0 : last - 1;
    if (flat)
        result.rows = wf_shape_is_static(&lead) ? (int64_t)wf_shape_count(&lead) : WF_RUNTIME_DIM;
    else
        result.rows = shape->dims[last - 1];
    return transposed ? (matrices){result.batch, result.columns, result.rows} : result;
}

static matrices matrices_of_a(const gemm_attrs *attrs, const wf_shape *a) {
    matrices result = as_matrices(a, attrs->flat, attrs->transpose_a);
    if (attrs->part_count > 0)
        *(attrs->transpose_a ? &result.rows : &result.columns) = attrs->joined_columns;
    return result;
}

typedef struct {
    matrices a, b;
    wf_shape batch, result;
} product_shapes;

static wf_error *fit_product(const gemm_attrs *attrs, const wf_shape *a, const wf_shape *b,
                             product_shapes *shapes) {
    shapes->a = matrices_of_a(attrs, a);
    shapes->b = as_matrices(b, attrs->flat, attrs->transpose_b);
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

static wf_error *infer_product(wf_node *node, const gemm_attrs *attrs) {
    product_shapes shapes;
    WF_TRY(fit_product(attrs, wf_input_shape(node, 0), wf_input_shape(node, 1), &shapes));
    wf_node_set_output(node, WF_FLOAT32, &shapes.result);
    return NULL;
}

static wf_error *infer_gemm(wf_node *node, wf_arena *arena) {
    (void)arena;
    return infer_product(node, node->attrs);
}

static size_t gemm_cost(const wf_run *run) {
    const gemm_attrs *attrs = run->node->attrs;
    matrices a = matrices_of_a(attrs, wf_run_shape(run, 0));
    matrices b = as_matrices(wf_run_shape(run, 1), attrs->flat, attrs->transpose_b);
    double multiply_adds = WF_MAX((double)wf_value_count(run->inputs[0]) * (double)b.columns,
                                  (double)wf_value_count(run->inputs[1]) * (double)a.rows);
    return (size_t)WF_MIN(multiply_adds / 16, (double)(SIZE_MAX / 2));
}

static wf_work gemm_work(const wf_node_sizes *sizes) {
    const gemm_attrs *attrs = sizes->node->attrs;
    matrices a = matrices_of_a(attrs, &sizes->inputs[0]->shape);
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
    const gemm_attrs *attrs = run->node->attrs;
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

static const wf_op gemm_op;
static bool dissolve_into_slices(wf_builder *builder, wf_node *node);

static wf_port emit_product(wf_builder *builder, bool flat, wf_port a, bool transpose_a, wf_port b,
                            bool transpose_b) {
    gemm_attrs attrs = {.transpose_a = transpose_a, .transpose_b = transpose_b, .flat = flat};
    return wf_emit(builder, &gemm_op, &attrs, WF_PORTS(a, b));
}

// Fusions come after gradients, so the node has neither `saved` nor a range of columns.
static wf_port gemm_gradient(wf_builder *builder, const wf_node *node, size_t input,
                             wf_port upstream) {
    const gemm_attrs *attrs = node->attrs;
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
    matrices b = as_matrices(wf_run_shape(run, 0), true, transposed);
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
    gemm_attrs attrs = *(const gemm_attrs *)node->attrs;
    if (!node->inputs[1].node->is_constant || !attrs.flat || attrs.column_count)
        return;
    wf_port inputs[MOST_GEMM_INPUTS];
    for (size_t i = 0; i < node->input_count; i++)
        inputs[i] = node->inputs[i];
    inputs[node->input_count] = wf_emit(builder, &pack_op, &attrs.transpose_b, &inputs[1], 1);
    attrs.has_packed_b = true;
    wf_rewrite(builder, node, &gemm_op, &attrs, inputs, node->input_count + 1);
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

static const wf_op gemm_op = {
    .name = "gemm",
    .inputs = WF_INPUTS({"a", WF_TAKES_FLOAT, WF_ONE}, {"b", WF_TAKES_FLOAT, WF_ONE},
                        {"more", WF_TAKES_FLOAT, WF_ANY_NUMBER}),
    .attrs_size = sizeof(gemm_attrs),
    .infer = infer_gemm,
    .gradient = gemm_gradient,
    .dissolve = dissolve_into_slices,
    .specialize = pack_constant_b,
    .cost = gemm_cost,
    .work = gemm_work,
    .guess = guess_product,
    .run = run_gemm,
    .gpu = &wf_gpu_plain,
};

// ---- Fusions

// A copy of a gemm, being extended.
typedef struct {
    gemm_attrs attrs;
    wf_port inputs[MOST_GEMM_INPUTS];
    size_t input_count;
    const wf_node *credited;
} fusion;

static fusion copy_gemm(const wf_node *gemm) {
    fusion copy = {.attrs = *(const gemm_attrs *)gemm->attrs,
                   .input_count = gemm->input_count,
                   .credited = wf_node_credited(gemm)};
    for (size_t i = 0; i < gemm->input_count; i++)
        copy.inputs[i] = gemm->inputs[i];
    return copy;
}

// Whether it has yet to activate. Its inner lengths must be known, or a mismatch would be blamed on
// the node that absorbed it.
static bool can_be_absorbed(const wf_node *gemm) {
    const gemm_attrs *attrs = gemm->attrs;
    return attrs->flat && attrs->activation == WF_IDENTITY &&
           matrices_of_a(attrs, wf_input_shape(gemm, 0)).columns > 0 &&
           as_matrices(wf_input_shape(gemm, 1), true, attrs->transpose_b).rows > 0;
}

static bool start_fusion(wf_port product, fusion *fused) {
    const wf_node *gemm = wf_sole_producer(product, &gemm_op);
    if (!gemm || !can_be_absorbed(gemm))
        return false;
    *fused = copy_gemm(gemm);
    return true;
}

static bool finish_fusion(wf_builder *builder, wf_node *node, fusion *fused, wf_port last_input) {
    if (last_input.node)
        fused->inputs[fused->input_count++] = last_input;
    wf_rewrite(builder, node, &gemm_op, &fused->attrs, fused->inputs, fused->input_count);
    node->credited = fused->credited;
    return true;
}

// Whether `bias` has one value for each column of `product`, and no more axes than it.
static bool is_bias(const wf_shape *bias, const wf_shape *product) {
    int64_t columns = product->dims[product->rank - 1];
    return bias->rank >= 1 && bias->rank <= product->rank && wf_shape_is_static(bias) &&
           bias->dims[bias->rank - 1] == columns && wf_shape_span(bias, 0, bias->rank - 1) == 1;
}

bool wf_gemm_fuse_bias(wf_builder *builder, wf_node *node, wf_port product, wf_port bias) {
    fusion fused;
    if (!start_fusion(product, &fused) || fused.attrs.has_bias ||
        !is_bias(&wf_port_type(bias)->shape, &wf_port_type(product)->shape))
        return false;
    fused.attrs.has_bias = true;
    return finish_fusion(builder, node, &fused, bias);
}

bool wf_gemm_fuse_activation(wf_builder *builder, wf_node *node, wf_port product,
                             wf_unary activation, wf_port saved) {
    fusion fused;
    if (!start_fusion(product, &fused))
        return false;
    fused.attrs.activation = activation;
    return finish_fusion(builder, node, &fused, saved);
}

// A product of one column is summed in another order, and so would have other bits.
static bool can_give_columns(const wf_node *gemm, int64_t start, int64_t stop) {
    const gemm_attrs *attrs = gemm->attrs;
    return stop - start > 1 && can_be_absorbed(gemm) && attrs->transpose_b && !attrs->has_bias;
}

static bool give_columns(wf_builder *builder, wf_node *node, const wf_node *gemm, int64_t start,
                         int64_t stop) {
    fusion fused = copy_gemm(gemm);
    fused.attrs.first_column += start;
    fused.attrs.column_count = stop - start;
    return finish_fusion(builder, node, &fused, WF_NO_PORT);
}

bool wf_gemm_fuse_columns(wf_builder *builder, wf_node *node, wf_port product, int64_t start,
                          int64_t stop) {
    const wf_node *gemm = wf_sole_producer(product, &gemm_op);
    return gemm && can_give_columns(gemm, start, stop) &&
           give_columns(builder, node, gemm, start, stop);
}

// A product that only slices read becomes one for each of them, unless they overlap or are so
// narrow that this would be much more work.
static bool dissolve_into_slices(wf_builder *builder, wf_node *node) {
    enum { VECTOR = 16 };
    wf_node *slices[WF_MOST_GEMM_PARTS];
    int64_t start[WF_MOST_GEMM_PARTS], stop[WF_MOST_GEMM_PARTS];
    size_t count = wf_readers(builder, node, slices, WF_COUNT(slices)), vectors = 0;
    for (size_t i = 0; i < count; i++) {
        if (!wf_slice_columns(slices[i], &start[i], &stop[i]) ||
            !can_give_columns(node, start[i], stop[i]))
            return false;
        vectors += wf_divide_up((size_t)(stop[i] - start[i]), VECTOR);
    }
    const wf_shape *shape = &node->outputs[0].type.shape;
    if (count == 0 || 4 * vectors > 5 * wf_divide_up((size_t)shape->dims[shape->rank - 1], VECTOR))
        return false;
    for (size_t i = 0; i < count; i++)
        give_columns(builder, slices[i], node, start[i], stop[i]);
    return true;
}

bool wf_gemm_can_read_parts(const wf_node *node, const wf_node *joined) {
    // Each further part costs about as much as copying a quarter of a row of the result.
    enum { COLUMNS_A_COPY = 4 };
    const gemm_attrs *attrs = node->attrs;
    if (node->op != &gemm_op || !attrs->flat || attrs->part_count > 0)
        return false;
    for (size_t i = 1; i < node->input_count; i++)
        if (node->inputs[i].node == joined)
            return false;
    const wf_shape *a = wf_input_shape(node, 0), *c = &node->outputs[0].type.shape;
    int64_t n = c->dims[c->rank - 1];
    return n > 1 && n / COLUMNS_A_COPY < a->dims[a->rank - 1] / (int64_t)(joined->input_count - 1);
}

void wf_gemm_read_parts(wf_builder *builder, wf_node *node, const wf_node *joined) {
    fusion fused = copy_gemm(node);
    const wf_shape *a = wf_input_shape(node, 0);
    fused.attrs.joined_columns = a->dims[a->rank - 1];
    fused.attrs.part_count = (int64_t)joined->input_count;
    for (size_t i = 0; i < joined->input_count; i++)
        fused.inputs[fused.input_count++] = joined->inputs[i];
    wf_rewrite(builder, node, &gemm_op, &fused.attrs, fused.inputs, fused.input_count);
}

// ---- matmul

static const wf_field matmul_fields[] = {
    WF_FIELD(gemm_attrs, transpose_a, BOOL, "Swaps the last two axes of a first.",
             .fallback = "false"),
    WF_FIELD(gemm_attrs, transpose_b, BOOL, "Swaps the last two axes of b first.",
             .fallback = "false"),
    {0},
};

// A batch that shares one b is a single tall product.
static bool is_flat(const wf_shape *a, bool transpose_a, const wf_shape *b) {
    return b->rank == 2 && (a->rank == 2 || !transpose_a);
}

wf_port wf_emit_matmul(wf_builder *builder, wf_port a, bool transpose_a, wf_port b,
                       bool transpose_b) {
    gemm_attrs attrs = {.transpose_a = transpose_a,
                        .transpose_b = transpose_b,
                        .flat =
                            is_flat(&wf_port_type(a)->shape, transpose_a, &wf_port_type(b)->shape)};
    return wf_emit_own(builder, &gemm_op, &attrs, WF_PORTS(a, b));
}

static wf_error *infer_matmul(wf_node *node, wf_arena *arena) {
    gemm_attrs *attrs = node->attrs;
    const wf_shape *a = wf_input_shape(node, 0);
    const wf_shape *b = wf_input_shape(node, 1);
    WF_TRY(wf_check_least_rank("a", a, 2));
    WF_TRY(wf_check_least_rank("b", b, 2));
    attrs->flat = is_flat(a, attrs->transpose_a, b);
    return infer_gemm(node, arena);
}

static void lower_matmul(wf_builder *builder, const wf_node *node, const wf_port *inputs,
                         wf_port *outputs) {
    outputs[0] = wf_emit_own(builder, &gemm_op, node->attrs, inputs, 2);
}

static const wf_op matmul_op = {
    .name = "matmul",
    .family = "Layers",
    .doc = "The matrix product of a [..., M, K] and b [..., K, N], which is [..., M, N]. The "
           "leading axes broadcast as in NumPy.",
    .inputs = WF_INPUTS({"a", WF_TAKES_FLOAT, WF_ONE}, {"b", WF_TAKES_FLOAT, WF_ONE}),
    .attrs = matmul_fields,
    .attrs_size = sizeof(gemm_attrs),
    .infer = infer_matmul,
    .lower = lower_matmul,
};

// ---- For layers

wf_error *wf_infer_dense(wf_node *node, wf_arena *arena) {
    (void)arena;
    return infer_product(node, &(gemm_attrs){.flat = true});
}

wf_port wf_emit_dense(wf_builder *builder, wf_port x, wf_port kernel, wf_port bias,
                      wf_unary activation) {
    gemm_attrs attrs = {.flat = true, .has_bias = bias.node != NULL, .activation = activation};
    return wf_emit_own(builder, &gemm_op, &attrs, (const wf_port[]){x, kernel, bias},
                       attrs.has_bias ? 3 : 2);
}

const wf_op *const wf_matmul_ops[] = {&matmul_op, &wf_dense_op, NULL};
