// Making a vocabulary's tokens: from a list, a file or a census.
#include <math.h>

#include "ops/entries.h"
#include "ops/vocabulary.h"

// How many tokens fit. The mask takes a slot only in `int` output.
static size_t token_room(const wf_vocabulary_attrs *attrs) {
    bool mask_slot = attrs->has_mask && (attrs->read_as_int || !attrs->read_as_vector);
    return attrs->max_tokens ? (size_t)(attrs->max_tokens - attrs->oov_buckets - mask_slot)
                             : SIZE_MAX;
}

void wf_lexicon_free(wf_lexicon *lexicon) {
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
        wf_lexicon_free(d->lexicon);
    *lexicon = error ? NULL : d->lexicon;
    return error;
}

wf_error *wf_lexicon_copy(const wf_node *node, const wf_value *tokens, const float *idf,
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

void wf_lexicon_drop_specials(const wf_vocabulary_attrs *attrs, wf_value *tokens, wf_value *idf) {
    size_t specials = leading_specials(attrs, tokens);
    drop_first(tokens, specials);
    if (idf->data)
        drop_first(idf, specials);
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
    return wf_lexicon_copy(node, &plain, idf ? idf + specials : NULL, lexicon);
}

wf_error *wf_lexicon_read(const wf_node *node, wf_lexicon **lexicon) {
    draft d;
    WF_TRY(start_draft(&d, node));
    wf_error *error = wf_text_table_read(&d.attrs->file.text, add_token, &d);
    if (!error && d.attrs->idf.data)
        error = add_idf(&d, d.attrs->idf.data, wf_value_count(&d.attrs->idf));
    return end_draft(&d, error, lexicon);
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

wf_error *wf_lexicon_fit(const wf_node *node, wf_census *census, wf_lexicon **lexicon) {
    draft d;
    WF_TRY(start_draft(&d, node));
    return end_draft(&d, add_commonest(&d, census), lexicon);
}
