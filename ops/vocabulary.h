// The vocabulary op, as index_lookup and the API see it.
#ifndef WF_OPS_VOCABULARY_H
#define WF_OPS_VOCABULARY_H

#include "backends/cpu/census.h"
#include "backends/cpu/dictionary.h"
#include "graph/op.h"
#include "ops/table_file.h"

extern const wf_op wf_vocabulary_op;

typedef struct {
    int dtype_choice;
    const wf_json *tokens_json, *idf_json, *mask_json, *oov_json;
    wf_table_file file;
    int64_t oov_buckets, max_tokens;

    wf_dtype dtype;
    wf_value tokens, idf; // with NULL data unless they are listed
    bool has_mask;
    wf_element mask, oov;

    // What its readers rely on, which they note as the graph loads.
    bool read_as_int, read_as_vector, needs_idf;
    const char *sized_by; // the name of one whose shape holds the number of listed tokens
} wf_vocabulary_attrs;

// What a vocabulary's output points to. It never changes, and lives as long as the session.
typedef struct wf_lexicon {
    wf_dictionary tokens;
    float *idf; // one a token, or NULL
    float mean_idf;
    struct wf_lexicon *replaced;
} wf_lexicon;

// Checks `tokens` as if they were listed in the graph. `idf` is NULL, or has one for each token.
wf_error *wf_lexicon_create(const wf_node *node, const wf_value *tokens, const float *idf,
                            wf_lexicon **lexicon);
// The same for tokens that do not start with the special ones.
wf_error *wf_lexicon_copy(const wf_node *node, const wf_value *tokens, const float *idf,
                          wf_lexicon **lexicon);
// From the node's file.
wf_error *wf_lexicon_read(const wf_node *node, wf_lexicon **lexicon);
// From the commonest tokens.
wf_error *wf_lexicon_fit(const wf_node *node, wf_census *census, wf_lexicon **lexicon);
// Also frees those that it replaced.
void wf_lexicon_free(wf_lexicon *lexicon);

// Takes the mask and unknown tokens off the start of a list, and off `idf` if that has data.
void wf_lexicon_drop_specials(const wf_vocabulary_attrs *attrs, wf_value *tokens, wf_value *idf);

// Takes over the lexicon. Runs may be reading the vocabulary meanwhile.
void wf_vocabulary_replace(void *state, wf_lexicon *lexicon);

#endif
