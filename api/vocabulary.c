// Replacing a vocabulary in a live session.
#include "api/internal.h"

#include "base/hash.h"
#include "ops/vocabulary.h"
#include "runtime/ranks/replicas.h"

typedef struct {
    void *state;
    wf_lexicon *lexicon;
} replacement;

static wf_error *replace(void *argument) {
    const replacement *r = argument;
    wf_vocabulary_replace(r->state, r->lexicon);
    return NULL;
}

static uint64_t hash_tokens(const wf_node *node, const wf_value *tokens, const float *idf) {
    size_t count = wf_value_count(tokens);
    uint64_t hash = wf_hash_bytes(idf, idf ? count * sizeof *idf : 0, node->index);
    if (tokens->type.dtype != WF_STRING)
        return wf_hash_bytes(tokens->data, count * wf_dtype_size(tokens->type.dtype), hash);
    const wf_string *strings = tokens->data;
    for (size_t i = 0; i < count; i++)
        hash = wf_hash_bytes(strings[i].bytes, strings[i].size, hash);
    return hash;
}

static wf_error *set_tokens(wf_session *session, const wf_node *node, const weft_value *tokens,
                            const float *idf) {
    if (node->op != &wf_vocabulary_op)
        return wf_fail(WF_INVALID_ARGUMENT, "it is not a vocabulary");
    wf_value checked;
    replacement r = {.state = session->states[node->index]};
    WF_TRY(wf_from_public_value(tokens, &checked));
    if (session->env.group && checked.type.kind == WF_DENSE)
        WF_TRY(wf_replicas_check(session->env.group, "tokens to set",
                                 hash_tokens(node, &checked, idf)));
    WF_TRY(wf_lexicon_create(node, &checked, idf, &r.lexicon));
    return wf_session_change(session, replace, &r);
}

weft_error *weft_session_set_vocabulary(weft_session *session, const char *name,
                                        const weft_value *tokens, const float *idf) {
    WF_REQUIRE(session);
    WF_REQUIRE(name);
    WF_REQUIRE(tokens);
    wf_port port;
    wf_group_begin(session->env.group);
    wf_error *error =
        wf_error_recode(wf_graph_find_port(session->graph, name, &port), WF_INVALID_ARGUMENT);
    if (!error)
        error = wf_node_blame(port.node, set_tokens(session, port.node, tokens, idf));
    return wf_group_end(session->env.group, error);
}
