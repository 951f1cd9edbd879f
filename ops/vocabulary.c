#include "ops/vocabulary.h"

#include <inttypes.h>
#include <math.h>
#include <stdatomic.h>

#include "backends/cpu/census.h"
#include "ops/entries.h"
#include "ops/registry.h"
#include "ops/saved.h"

typedef struct {
    _Atomic(wf_lexicon *) current; // NULL until it is fitted
    wf_census census;
} vocabulary;

// How many tokens fit. The mask takes a slot only in `int` output.
static size_t token_room(const wf_vocabulary_attrs *attrs) {
    bool mask_slot = attrs->has_mask && (attrs->read_as_int || !attrs->read_as_vector);
    return attrs->max_tokens ? (size_t)(attrs->max_tokens - attrs->oov_buckets - mask_slot)
                             : SIZE_MAX;
}

// ---- Lexicons

static void free_lexicons(wf_lexicon *lexicon) {
    while (lexicon) {
        wf_lexicon *replaced = lexicon->replaced;
        wf_dictionary_free(&lexicon->tokens);
        wf_free(lexicon->idf);
        wf_free(lexicon);
        lexicon = replaced;
    }
}

typedef struct {
    const wf_vocabulary_attrs *attrs;
    wf_lexicon *lexicon;
} draft;

static wf_error *start_draft(draft *d, const wf_node *node) {
    *d = (draft){.attrs = node->attrs};
    WF_TRY(WF_NEW(&d->lexicon, 1));
    d->lexicon->tokens.keys.dtype = d->attrs->dtype;
    return NULL;
}

static wf_error *add_token(void *context, const wf_element *token) {
    const draft *d = context;
    size_t known = d->lexicon->tokens.keys.count;
    size_t number = 0;
    if (d->attrs->has_mask && wf_element_equal(*token, d->attrs->mask))
        return wf_fail(WF_BAD_DATA, "%s is the \"mask_token\", so it cannot be a token too",
                       wf_element_text(d->attrs->dtype, *token).text);
    WF_TRY(wf_dictionary_add(&d->lexicon->tokens, *token, &number));
    if (number < known)
        return wf_fail(WF_BAD_DATA, "the token %s is repeated",
                       wf_element_text(d->attrs->dtype, *token).text);
    return NULL;
}

static wf_error *add_idf(const draft *d, const float *idf, size_t count) {
    if (count != d->lexicon->tokens.keys.count)
        return wf_fail(WF_BAD_DATA, "there are %zu tokens but %zu idf weights",
                       d->lexicon->tokens.keys.count, count);
    WF_TRY(WF_NEW(&d->lexicon->idf, count + 1));
    memcpy(d->lexicon->idf, idf, count * sizeof *idf);
    return NULL;
}

static wf_error *add_tokens(draft *d, const wf_value *tokens, const float *idf) {
    size_t count = wf_value_count(tokens);
    WF_TRY(wf_dictionary_reserve(&d->lexicon->tokens, count, wf_value_string_bytes(tokens)));
    for (size_t i = 0; i < count; i++) {
        wf_element token = wf_element_at(tokens, i);
        WF_TRY(add_token(d, &token));
    }
    return idf ? add_idf(d, idf, count) : NULL;
}

static wf_error *complete(const wf_vocabulary_attrs *attrs, wf_lexicon *lexicon) {
    size_t count = lexicon->tokens.keys.count;
    if (count > token_room(attrs))
        return wf_fail(WF_BAD_DATA,
                       "there are %zu tokens, but \"max_tokens\" leaves room for %zu beside the "
                       "mask and unknown tokens",
                       count, token_room(attrs));
    if (attrs->sized_by && count != wf_value_count(&attrs->tokens))
        return wf_fail(WF_BAD_DATA,
                       "there are %zu tokens, but the shape of \"%s\" needs %zu; with "
                       "\"pad_to_max_tokens\" their number could change",
                       count, attrs->sized_by, wf_value_count(&attrs->tokens));
    if (attrs->needs_idf && !lexicon->idf)
        return wf_fail(WF_BAD_DATA, "\"tf_idf\" output needs an idf for each token");
    double sum = 0;
    for (size_t i = 0; lexicon->idf && i < count; i++)
        sum += lexicon->idf[i];
    lexicon->mean_idf = count ? (float)(sum / (double)count) : 0;
    return isfinite(sum) ? NULL : wf_fail(WF_BAD_DATA, "an idf is not finite");
}

// Hands over the lexicon, unless filling it gave `error`.
static wf_error *end_draft(const draft *d, wf_error *error, wf_lexicon **lexicon) {
    if (!error)
        error = complete(d->attrs, d->lexicon);
    if (error)
        free_lexicons(d->lexicon);
    *lexicon = error ? NULL : d->lexicon;
    return error;
}

static wf_error *copy_lexicon(const wf_node *node, const wf_value *tokens, const float *idf,
                              wf_lexicon **lexicon) {
    draft d;
    WF_TRY(start_draft(&d, node));
    return end_draft(&d, add_tokens(&d, tokens, idf), lexicon);
}

// Keras lists a vocabulary with its special tokens first, and takes such a list back.
static size_t leading_specials(const wf_vocabulary_attrs *attrs, const wf_value *tokens) {
    size_t count = wf_value_count(tokens);
    size_t masks =
        attrs->has_mask && count && wf_element_equal(wf_element_at(tokens, 0), attrs->mask);
    size_t specials = masks + (size_t)attrs->oov_buckets;
    for (size_t i = masks; i < specials; i++)
        if (i == count || !wf_element_equal(wf_element_at(tokens, i), attrs->oov))
            return 0;
    return specials;
}

static void drop_first(wf_value *vector, size_t count) {
    vector->data = (char *)vector->data + count * wf_dtype_size(vector->type.dtype);
    vector->type.shape.dims[0] -= (int64_t)count;
}

wf_error *wf_lexicon_create(const wf_node *node, const wf_value *tokens, const float *idf,
                            wf_lexicon **lexicon) {
    const wf_vocabulary_attrs *attrs = node->attrs;
    wf_type wanted = wf_dense_type(attrs->dtype, WF_SHAPE(WF_RUNTIME_DIM));
    if (tokens->type.kind != WF_DENSE || tokens->type.dtype != wanted.dtype ||
        tokens->type.shape.rank != 1)
        return wf_fail(WF_INVALID_ARGUMENT, "the tokens must be %s, not %s",
                       wf_type_text(&wanted).text, wf_type_text(&tokens->type).text);
    size_t specials = leading_specials(attrs, tokens);
    wf_value plain = *tokens;
    drop_first(&plain, specials);
    return copy_lexicon(node, &plain, idf ? idf + specials : NULL, lexicon);
}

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
    size_t specials = leading_specials(attrs, &attrs->tokens);
    drop_first(&attrs->tokens, specials);
    if (attrs->idf.data)
        drop_first(&attrs->idf, specials);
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
        WF_TRY(copy_lexicon(node, &attrs->tokens, attrs->idf.data, &trial));
    free_lexicons(trial);
    return NULL;
}

// ---- State

static wf_error *read_lexicon(const wf_node *node, wf_lexicon **lexicon) {
    draft d;
    WF_TRY(start_draft(&d, node));
    wf_error *error = wf_text_table_read(&d.attrs->file.text, add_token, &d);
    if (!error && d.attrs->idf.data)
        error = add_idf(&d, d.attrs->idf.data, wf_value_count(&d.attrs->idf));
    return end_draft(&d, error, lexicon);
}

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
    return wf_error_recode(copy_lexicon(node, &tokens, idf, lexicon), WF_BAD_MODEL);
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
        error = copy_lexicon(node, &attrs->tokens, attrs->idf.data, &lexicon);
    else if (attrs->file.text.path)
        error = read_lexicon(node, &lexicon);
    wf_storage_free(&storage);
    v->census.tokens.keys.dtype = attrs->dtype;
    v->current = lexicon;
    return error;
}

static void destroy_vocabulary(void *state) {
    vocabulary *v = state;
    free_lexicons(v->current);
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

static wf_error *add_commonest(draft *d, wf_census *census) {
    size_t count = WF_MIN(census->tokens.keys.count, token_room(d->attrs));
    wf_census_rank(census);
    WF_TRY(WF_NEW(&d->lexicon->idf, count + 1));
    for (size_t i = 0; i < count; i++) {
        const wf_tally *tally = &census->tallies[i];
        WF_TRY(add_token(d, &tally->token));
        d->lexicon->idf[i] = (float)log1p((double)census->rows / (1 + (double)tally->rows));
    }
    return NULL;
}

static wf_error *finish_fit(void *state, const wf_node *node) {
    vocabulary *v = state;
    wf_lexicon *fitted = NULL;
    wf_lexicon *none = NULL;
    draft d;
    WF_TRY(start_draft(&d, node));
    WF_TRY(end_draft(&d, add_commonest(&d, &v->census), &fitted));
    wf_census_free(&v->census);
    // Tokens that the caller has set meanwhile stay.
    if (!atomic_compare_exchange_strong(&v->current, &none, fitted))
        free_lexicons(fitted);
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
