// index_lookup.
#include "backends/cpu/distinct.h"
#include "base/hash.h"
#include "ops/entries.h"
#include "ops/registry.h"
#include "ops/vocabulary.h"

enum { VOCABULARY, TOKENS };
enum { MASKED = -1 };

typedef enum { INT, ONE_HOT, MULTI_HOT, COUNT, TF_IDF, MULTI_HOT_ALIAS, TF_IDF_ALIAS } output_mode;

typedef struct {
    output_mode output;
    bool invert, pad_to_max_tokens, sparse;
    int kept_axes; // how many of the input's axes come before the vocabulary's
} index_attrs;

static wf_vocabulary_attrs *attrs_of_vocabulary(const wf_node *node) {
    return node->inputs[VOCABULARY].node->attrs;
}

// ---- Types

static wf_error *check_attrs(const wf_node *node) {
    const index_attrs *attrs = node->attrs;
    const wf_vocabulary_attrs *vocabulary = attrs_of_vocabulary(node);
    const char *name = node->inputs[VOCABULARY].node->name;
    if (attrs->invert && attrs->output != INT)
        return wf_fail(WF_BAD_GRAPH, "\"invert\" needs \"output\": \"int\"");
    if (attrs->sparse && attrs->output == INT)
        return wf_fail(WF_BAD_GRAPH, "\"sparse\" needs an \"output\" other than \"int\"");
    if (attrs->pad_to_max_tokens && !vocabulary->max_tokens)
        return wf_fail(WF_BAD_GRAPH, "\"pad_to_max_tokens\" needs \"max_tokens\" on \"%s\"", name);
    if (attrs->output == TF_IDF && !vocabulary->idf.data &&
        node->inputs[VOCABULARY].node->input_count == 0)
        return wf_fail(WF_BAD_GRAPH, "\"tf_idf\" output needs \"idf\" on \"%s\"", name);
    if (attrs->invert)
        return wf_error_wrap(wf_check_keys(node, TOKENS, WF_INT64), "with \"invert\"");
    return wf_error_wrap(wf_check_keys(node, TOKENS, vocabulary->dtype),
                         "by the \"dtype\" of \"%s\"", name);
}

static wf_error *count_kept_axes(index_attrs *attrs, const wf_type *tokens) {
    int rank = tokens->shape.rank;
    if (tokens->kind == WF_SPARSE && attrs->output == ONE_HOT)
        return wf_fail(WF_BAD_GRAPH, "\"one_hot\" needs dense tokens; for bags use \"multi_hot\"");
    bool drops_last = tokens->kind == WF_DENSE && rank > 0 &&
                      (attrs->output != ONE_HOT || tokens->shape.dims[rank - 1] == 1);
    attrs->kept_axes = rank - drops_last;
    if (attrs->sparse ? attrs->kept_axes < 1 || attrs->kept_axes > 2
                      : attrs->kept_axes == WF_MAX_RANK)
        return wf_fail(WF_BAD_GRAPH, "tokens of shape %s would give %s",
                       wf_shape_text(&tokens->shape).text,
                       attrs->sparse ? "bags that are not [B] or [B, F]" : "too many axes");
    return NULL;
}

// Sparse output has no axis for the width.
static wf_shape vectors_shape(const index_attrs *attrs, const wf_shape *tokens, int64_t width) {
    wf_shape shape = {.rank = attrs->kept_axes};
    memcpy(shape.dims, tokens->dims, (size_t)shape.rank * sizeof *shape.dims);
    if (!attrs->sparse)
        shape.dims[shape.rank++] = width;
    return shape;
}

static wf_error *infer_vectors(wf_node *node) {
    index_attrs *attrs = node->attrs;
    wf_vocabulary_attrs *vocabulary = attrs_of_vocabulary(node);
    WF_TRY(count_kept_axes(attrs, wf_input_type(node, TOKENS)));
    int64_t width = attrs->pad_to_max_tokens ? vocabulary->max_tokens : WF_RUNTIME_DIM;
    if (!attrs->pad_to_max_tokens && !attrs->sparse && vocabulary->tokens.data) {
        width = vocabulary->oov_buckets + (int64_t)wf_value_count(&vocabulary->tokens);
        vocabulary->sized_by = node->name;
    }
    vocabulary->read_as_vector = true;
    vocabulary->needs_idf |= attrs->output == TF_IDF;
    wf_shape shape = vectors_shape(attrs, wf_input_shape(node, TOKENS), width);
    node->outputs[0].type =
        attrs->sparse ? (wf_type){WF_SPARSE, WF_INT64, shape} : wf_dense_type(WF_FLOAT32, shape);
    return NULL;
}

static wf_error *infer_index(wf_node *node, wf_arena *arena) {
    (void)arena;
    index_attrs *attrs = node->attrs;
    const wf_node *producer = node->inputs[VOCABULARY].node;
    if (producer->op != &wf_vocabulary_op)
        return wf_fail(WF_BAD_GRAPH,
                       "input 1 must be a vocabulary, but \"%s\" is a %s, which lookup reads",
                       producer->name, producer->op->name);
    if (attrs->output > TF_IDF)
        attrs->output = attrs->output == MULTI_HOT_ALIAS ? MULTI_HOT : TF_IDF;
    WF_TRY(check_attrs(node));
    if (attrs->output != INT)
        return infer_vectors(node);
    wf_vocabulary_attrs *vocabulary = attrs_of_vocabulary(node);
    vocabulary->read_as_int = true;
    wf_infer_entries(node, TOKENS, attrs->invert ? vocabulary->dtype : WF_INT64);
    return NULL;
}

// ---- Indices

static int64_t unknown_bucket(wf_element token, int64_t buckets) {
    if (buckets == 1)
        return 0;
    if (token.bytes)
        return (int64_t)(wf_fingerprint(token.bytes, token.word) % (uint64_t)buckets);
    int64_t rest = (int64_t)token.word % buckets;
    return rest < 0 ? rest + buckets : rest;
}

// With `mask_slots` of 0, the mask is MASKED.
static wf_error *find_indices(const wf_run *run, int64_t mask_slots, int64_t *indices) {
    const wf_vocabulary_attrs *vocabulary = attrs_of_vocabulary(run->node);
    const wf_lexicon *lexicon = run->inputs[VOCABULARY]->data;
    const wf_value *tokens = run->inputs[TOKENS];
    int64_t buckets = vocabulary->oov_buckets;
    wf_dictionary_find_all(&lexicon->tokens, tokens, run->env->workers, indices);
    for (size_t e = 0, count = wf_value_entries(tokens); e < count; e++) {
        wf_element token = wf_element_at(tokens, e);
        if (indices[e] != WF_NO_KEY)
            indices[e] += mask_slots + buckets;
        else if (vocabulary->has_mask && wf_element_equal(token, vocabulary->mask))
            indices[e] = mask_slots ? 0 : MASKED;
        else if (buckets)
            indices[e] = mask_slots + unknown_bucket(token, buckets);
        else
            return wf_blame_entry(wf_fail(WF_BAD_DATA,
                                          "%s is not in \"%s\", whose \"oov_buckets\" is 0",
                                          wf_element_text(tokens->type.dtype, token).text,
                                          run->node->inputs[VOCABULARY].node->origin->name),
                                  tokens, e);
    }
    return NULL;
}

static void invert(const wf_run *run) {
    const wf_vocabulary_attrs *vocabulary = attrs_of_vocabulary(run->node);
    const wf_lexicon *lexicon = run->inputs[VOCABULARY]->data;
    const wf_element_list *tokens = &lexicon->tokens.keys;
    uint64_t first = (uint64_t)(vocabulary->has_mask + vocabulary->oov_buckets);
    for (size_t e = 0, count = wf_value_entries(run->inputs[TOKENS]); e < count; e++) {
        uint64_t index = (uint64_t)wf_integer_at(run->inputs[TOKENS], e);
        wf_element special =
            index == 0 && vocabulary->has_mask ? vocabulary->mask : vocabulary->oov;
        wf_element_put(&run->outputs[0], e,
                       index - first < tokens->count ? wf_element_list_at(tokens, index - first)
                                                     : special);
    }
}

// ---- Vectors

// Each vector sums a group of entries: a bag, or a stretch of a dense input.
typedef struct {
    output_mode output;
    const wf_value *tokens;
    const wf_lexicon *lexicon;
    int64_t buckets;
    const int64_t *indices;
    size_t count, stretch;
} groups;

static size_t group_start(const groups *g, size_t group) {
    return g->tokens->type.kind == WF_SPARSE ? (size_t)g->tokens->offsets[group]
                                             : group * g->stretch;
}

static void add_entry(const groups *g, size_t e, float *sum) {
    float amount =
        g->tokens->type.kind == WF_SPARSE && g->tokens->weights ? g->tokens->weights[e] : 1;
    int64_t token = g->indices[e] - g->buckets;
    if (g->output == TF_IDF)
        amount *= token < 0 ? g->lexicon->mean_idf : g->lexicon->idf[token];
    *sum = g->output == ONE_HOT || g->output == MULTI_HOT ? 1 : *sum + amount;
}

static void fill_dense(const groups *g, size_t width, float *out) {
    memset(out, 0, g->count * width * sizeof *out);
    for (size_t group = 0, e = 0; group < g->count; group++, out += width)
        for (size_t end = group_start(g, group + 1); e < end; e++)
            if (g->indices[e] != MASKED)
                add_entry(g, e, &out[g->indices[e]]);
}

// Appends one bag, with an entry for each distinct index.
static wf_error *add_bag(const groups *g, size_t group, wf_storage *scratch, const wf_value *out) {
    size_t start = group_start(g, group);
    size_t count = group_start(g, group + 1) - start;
    WF_TRY(wf_buffer_reserve(&scratch->offsets, wf_distinct_slot_count(count), sizeof(int32_t)));
    WF_TRY(wf_buffer_reserve(&scratch->extra, count, sizeof(uint64_t)));
    WF_TRY(wf_buffer_reserve(&scratch->positions, count, sizeof(int32_t)));
    int32_t *places = scratch->positions.data;
    size_t distinct = wf_distinct_find((const uint64_t *)g->indices + start, count,
                                       scratch->offsets.data, scratch->extra.data, places);
    const int64_t *found = scratch->extra.data;
    int32_t end = out->offsets[group];
    float *sums = out->weights + end;
    memset(sums, 0, distinct * sizeof *sums);
    for (size_t i = 0; i < count; i++)
        if (g->indices[start + i] != MASKED)
            add_entry(g, start + i, &sums[places[i]]);
    for (size_t i = 0; i < distinct; i++) {
        ((int64_t *)out->data)[end] = found[i];
        out->weights[end] = sums[i];
        end += found[i] != MASKED;
    }
    out->offsets[group + 1] = end;
    return NULL;
}

static wf_error *run_vectors(wf_run *run) {
    const index_attrs *attrs = run->node->attrs;
    const wf_vocabulary_attrs *vocabulary = attrs_of_vocabulary(run->node);
    const wf_value *tokens = run->inputs[TOKENS];
    const wf_shape *in = &tokens->type.shape;
    wf_value *out = &run->outputs[0];
    size_t entries = wf_value_entries(tokens);
    WF_TRY(wf_buffer_reserve(&run->scratch->data, entries, sizeof(int64_t)));
    WF_TRY(find_indices(run, 0, run->scratch->data.data));
    groups g = {.output = attrs->output,
                .tokens = tokens,
                .lexicon = run->inputs[VOCABULARY]->data,
                .buckets = vocabulary->oov_buckets,
                .indices = run->scratch->data.data,
                .count = wf_shape_span(in, 0, attrs->kept_axes),
                .stretch = wf_shape_span(in, attrs->kept_axes, in->rank)};
    int64_t width = attrs->pad_to_max_tokens ? vocabulary->max_tokens
                                             : g.buckets + (int64_t)g.lexicon->tokens.keys.count;
    wf_shape shape = vectors_shape(attrs, in, width);
    if (!attrs->sparse) {
        WF_TRY(wf_run_alloc(run, 0, &shape));
        fill_dense(&g, (size_t)width, out->data);
        return NULL;
    }
    WF_TRY(wf_value_alloc_sparse(out, run->storage[0], &shape, entries, true));
    out->offsets[0] = 0;
    for (size_t group = 0; group < g.count; group++)
        WF_TRY(add_bag(&g, group, run->scratch, out));
    return NULL;
}

static wf_error *run_index(wf_run *run) {
    const index_attrs *attrs = run->node->attrs;
    if (attrs->output != INT)
        return run_vectors(run);
    WF_TRY(wf_run_alloc_entries(run, TOKENS));
    if (!attrs->invert)
        return find_indices(run, attrs_of_vocabulary(run->node)->has_mask, run->outputs[0].data);
    invert(run);
    return NULL;
}

static wf_port index_gradient(wf_builder *builder, const wf_node *node, size_t input,
                              wf_port upstream) {
    output_mode output = ((const index_attrs *)node->attrs)->output;
    if (output == COUNT || output == TF_IDF)
        wf_builder_fail(builder,
                        wf_fail(WF_BAD_GRAPH, "this output has no gradient by the weights"));
    return output == INT ? wf_gradient_of_entries(builder, node, input, upstream) : WF_NO_PORT;
}

static const wf_op index_op = {
    .name = "index_lookup",
    .family = "Lookups",
    .doc = "Tokens, dense or sparse, as their indices in a `vocabulary` or as vectors with a place "
           "for each index. The mask comes first, then the unknown tokens, then the vocabulary's, "
           "as in Keras.",
    .inputs = WF_INPUTS({"vocabulary", WF_TAKES_LOOKUP, WF_ONE}, {"tokens", WF_TAKES_KEYS, WF_ONE}),
    .attrs =
        (const wf_field[]){
            WF_FIELD(index_attrs, output, CHOICE,
                     "`int` gives int64 indices. `one_hot` gives a float32 vector for each token, "
                     "and the rest one for each bag or along the last axis. `binary` is "
                     "`multi_hot`, and `tf-idf` is `tf_idf`.",
                     .fallback = "\"int\"",
                     .choices = WF_NAMES("int", "one_hot", "multi_hot", "count", "tf_idf", "binary",
                                         "tf-idf")),
            WF_FIELD(index_attrs, invert, BOOL, "Turns indices back into tokens.",
                     .fallback = "false"),
            WF_FIELD(index_attrs, pad_to_max_tokens, BOOL,
                     "Makes vectors as wide as the vocabulary's `max_tokens`.",
                     .fallback = "false"),
            WF_FIELD(index_attrs, sparse, BOOL,
                     "Gives each vector as a bag of indices, weighted by their values.",
                     .fallback = "false"),
            {0},
        },
    .attrs_size = sizeof(index_attrs),
    .infer = infer_index,
    .gradient = index_gradient,
    .work = wf_work_itemized,
    .run = run_index,
};

const wf_op *const wf_index_lookup_ops[] = {&index_op, NULL};
