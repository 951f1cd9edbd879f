#include "ops/vocabulary.h"

#include <inttypes.h>
#include <stdatomic.h>

#include "ops/entries.h"
#include "ops/registry.h"
#include "ops/saved.h"

typedef struct {
    _Atomic(wf_lexicon *) current; // NULL until it is fitted
    wf_census census;
} vocabulary;

// ---- Attributes

static wf_error *read_specials(wf_vocabulary_attrs *attrs, wf_arena *arena) {
    static const char unknown[] = "[UNK]";
    wf_value mask;
    wf_value oov;
    WF_TRY(wf_read_elements("mask_token", attrs->mask_json, attrs->dtype, 0, arena, &mask));
    WF_TRY(wf_read_elements("oov_token", attrs->oov_json, attrs->dtype, 0, arena, &oov));
    attrs->has_mask = mask.data != NULL;
    if (mask.data)
        attrs->mask = wf_element_at(&mask, 0);
    attrs->oov = oov.data                    ? wf_element_at(&oov, 0)
                 : attrs->dtype == WF_STRING ? (wf_element){strlen(unknown), unknown}
                                             : (wf_element){UINT64_MAX, NULL};
    if (attrs->oov_buckets < 0 || attrs->oov_buckets > INT32_MAX)
        return wf_fail(WF_BAD_GRAPH, "\"oov_buckets\" must be from 0 to 2^31 - 1, not %" PRId64,
                       attrs->oov_buckets);
    int64_t least = WF_MAX(attrs->oov_buckets + attrs->has_mask, 2);
    if (attrs->max_tokens && attrs->max_tokens < least)
        return wf_fail(WF_BAD_GRAPH,
                       "\"max_tokens\" counts the mask and unknown tokens too, and must be at "
                       "least %" PRId64,
                       least);
    return NULL;
}

static wf_error *read_lists(wf_vocabulary_attrs *attrs, wf_arena *arena) {
    WF_TRY(wf_read_elements("tokens", attrs->tokens_json, attrs->dtype, 1, arena, &attrs->tokens));
    WF_TRY(wf_read_elements("idf", attrs->idf_json, WF_FLOAT32, 1, arena, &attrs->idf));
    if (!attrs->tokens.data)
        return NULL;
    if (attrs->idf.data && wf_value_count(&attrs->idf) != wf_value_count(&attrs->tokens))
        return wf_fail(WF_BAD_GRAPH, "there are %zu \"tokens\" but %zu in \"idf\"",
                       wf_value_count(&attrs->tokens), wf_value_count(&attrs->idf));
    wf_lexicon_drop_specials(attrs, &attrs->tokens, &attrs->idf);
    return NULL;
}

static wf_error *infer_vocabulary(wf_node *node, wf_arena *arena) {
    wf_vocabulary_attrs *attrs = node->attrs;
    attrs->dtype = attrs->dtype_choice ? WF_INT64 : WF_STRING;
    attrs->file.text.fields[0] = (wf_text_field){WF_WHOLE_LINE, attrs->dtype};
    attrs->file.text.field_count = 1;
    node->outputs[0].type = (wf_type){WF_LOOKUP, attrs->dtype, WF_SHAPE(WF_RUNTIME_DIM)};
    WF_TRY(wf_table_file_check(&attrs->file));
    if (node->input_count + !!attrs->tokens_json + !!attrs->file.text.path != 1)
        return wf_fail(WF_BAD_GRAPH,
                       "it needs exactly one of \"tokens\", a \"file\" and an input to fit it to");
    if (node->input_count && attrs->idf_json)
        return wf_fail(WF_BAD_GRAPH, "\"idf\" is fitted with the tokens, and cannot be given");
    if (node->input_count)
        WF_TRY(wf_error_wrap(wf_check_keys(node, 0, attrs->dtype), "by its \"dtype\""));
    WF_TRY(read_specials(attrs, arena));
    return read_lists(attrs, arena);
}

// Listed tokens are checked at load, once the readers have said what they need.
static wf_error *link_vocabulary(wf_graph *graph, wf_node *node) {
    (void)graph;
    const wf_vocabulary_attrs *attrs = node->attrs;
    wf_lexicon *trial = NULL;
    if (attrs->tokens.data)
        WF_TRY(wf_lexicon_copy(node, &attrs->tokens, attrs->idf.data, &trial));
    wf_lexicon_free(trial);
    return NULL;
}

// ---- State

static wf_error *restore_lexicon(const wf_node *node, const wf_tensor_file *saved,
                                 wf_storage *storage, wf_lexicon **lexicon) {
    const wf_vocabulary_attrs *attrs = node->attrs;
    wf_value tokens;
    const float *idf = NULL;
    WF_TRY(wf_saved_elements(saved, node, "tokens", attrs->dtype, &tokens, storage));
    if (!tokens.data)
        return node->input_count ? NULL
                                 : wf_fail(WF_BAD_MODEL, "its tokens are not in the saved model");
    WF_TRY(wf_saved_floats(saved, node, "idf", &tokens.type.shape, &idf));
    return wf_error_recode(wf_lexicon_copy(node, &tokens, idf, lexicon), WF_BAD_MODEL);
}

static wf_error *create_vocabulary(void *state, const wf_node *node, const wf_environment *env,
                                   const wf_tensor_file *saved) {
    (void)env;
    vocabulary *v = state;
    const wf_vocabulary_attrs *attrs = node->attrs;
    wf_lexicon *lexicon = NULL;
    wf_storage storage = {0};
    wf_error *error = NULL;
    if (saved)
        error = restore_lexicon(node, saved, &storage, &lexicon);
    else if (attrs->tokens.data)
        error = wf_lexicon_copy(node, &attrs->tokens, attrs->idf.data, &lexicon);
    else if (attrs->file.text.path)
        error = wf_lexicon_read(node, &lexicon);
    wf_storage_free(&storage);
    v->census.tokens.keys.dtype = attrs->dtype;
    v->current = lexicon;
    return error;
}

static void destroy_vocabulary(void *state) {
    vocabulary *v = state;
    wf_lexicon_free(v->current);
    wf_census_free(&v->census);
}

static wf_error *save_vocabulary(const void *state, const wf_node *node, wf_tensor_writer *writer) {
    const wf_lexicon *lexicon = ((const vocabulary *)state)->current;
    if (!lexicon)
        return wf_save_unfitted(writer);
    wf_shape shape = WF_SHAPE((int64_t)lexicon->tokens.keys.count);
    WF_TRY(wf_save_elements(writer, node, "tokens", &lexicon->tokens.keys));
    return lexicon->idf ? wf_save_floats(writer, node, "idf", &shape, lexicon->idf) : NULL;
}

void wf_vocabulary_replace(void *state, wf_lexicon *lexicon) {
    vocabulary *v = state;
    lexicon->replaced = atomic_exchange(&v->current, lexicon);
}

static wf_error *run_vocabulary(wf_run *run) {
    const wf_vocabulary_attrs *attrs = run->node->attrs;
    wf_lexicon *lexicon = ((const vocabulary *)run->state)->current;
    if (!lexicon)
        return wf_fail(WF_INVALID_ARGUMENT, "it has not been fitted yet");
    int64_t size = attrs->has_mask + attrs->oov_buckets + (int64_t)lexicon->tokens.keys.count;
    run->outputs[0].type.shape = WF_SHAPE(size);
    run->outputs[0].data = lexicon;
    return NULL;
}

// ---- Fitting

static bool is_pending(const void *state) {
    return ((const vocabulary *)state)->current == NULL;
}

static wf_error *begin_fit(void *state, const wf_node *node) {
    (void)node;
    wf_census_free(&((vocabulary *)state)->census);
    return NULL;
}

static bool is_special(const wf_vocabulary_attrs *attrs, wf_element token) {
    return wf_element_equal(token, attrs->oov) ||
           (attrs->has_mask && wf_element_equal(token, attrs->mask));
}

static wf_error *add_to_fit(void *state, const wf_node *node, const wf_value *batch) {
    wf_census *census = &((vocabulary *)state)->census;
    for (size_t row = 0, e = 0; row < wf_value_rows(batch); row++) {
        census->rows++;
        for (size_t end = wf_row_start(batch, row + 1); e < end; e++)
            if (!is_special(node->attrs, wf_element_at(batch, e)))
                WF_TRY(wf_census_count(census, wf_element_at(batch, e)));
    }
    return NULL;
}

static wf_error *finish_fit(void *state, const wf_node *node) {
    vocabulary *v = state;
    wf_lexicon *fitted = NULL;
    wf_lexicon *none = NULL;
    WF_TRY(wf_lexicon_fit(node, &v->census, &fitted));
    wf_census_free(&v->census);
    // Tokens that the caller has set meanwhile stay.
    if (!atomic_compare_exchange_strong(&v->current, &none, fitted))
        wf_lexicon_free(fitted);
    return NULL;
}

const wf_op wf_vocabulary_op = {
    .name = "vocabulary",
    .state_attrs =
        WF_NAMES("inputs", "tokens", "idf", "file", "limit", "header", "trim", "max_tokens"),
    .family = "State",
    .doc = "Numbered tokens, for `index_lookup`. They are listed, or come from a file, or are "
           "fitted to the input in one pass before first use, the commonest first.",
    .inputs = WF_INPUTS({"corpus", WF_TAKES_KEYS, WF_OPTIONAL}),
    .attrs =
        (const wf_field[]){
            WF_FIELD_AS("dtype", wf_vocabulary_attrs, dtype_choice, CHOICE,
                        "The tokens' type. `int64` also serves for int32 and ids.",
                        .fallback = "\"string\"", .choices = WF_NAMES("string", "int64")),
            WF_FIELD_AS("tokens", wf_vocabulary_attrs, tokens_json, JSON, "A list of tokens."),
            WF_TABLE_FILE_FIELDS(wf_vocabulary_attrs),
            WF_FIELD_AS("mask_token", wf_vocabulary_attrs, mask_json, JSON,
                        "The padding token: index 0 in `int` output, and left out of the others."),
            WF_FIELD_AS("oov_token", wf_vocabulary_attrs, oov_json, JSON,
                        "What `invert` gives for unknown tokens. The default is `[UNK]` or -1."),
            WF_FIELD(wf_vocabulary_attrs, oov_buckets, INT,
                     "How many indices unknown tokens share. With 0, they are errors.",
                     .fallback = "1"),
            WF_FIELD(wf_vocabulary_attrs, max_tokens, COUNT,
                     "The most indices, counting those of the mask and unknown tokens."),
            WF_FIELD_AS("idf", wf_vocabulary_attrs, idf_json, JSON,
                        "A list with a weight for each token, for `tf_idf` output."),
            {0},
        },
    .attrs_size = sizeof(wf_vocabulary_attrs),
    .flags = WF_OP_INPUT_ONLY_FITS,
    .infer = infer_vocabulary,
    .link = link_vocabulary,
    .run = run_vocabulary,
    .state =
        &(const wf_state_def){
            .size = sizeof(vocabulary),
            .create = create_vocabulary,
            .destroy = destroy_vocabulary,
            .save = save_vocabulary,
            .fit = &(const wf_fit_def){is_pending, begin_fit, add_to_fit, finish_fit},
        },
    .state_is_fixed = wf_state_always_fixed,
};

const wf_op *const wf_vocabulary_ops[] = {&wf_vocabulary_op, NULL};
