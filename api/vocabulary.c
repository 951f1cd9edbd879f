// Replacing a vocabulary in a live session.
#include "api/internal.h"

#include "ops/vocabulary.h"

typedef struct {
    void *state;
    wf_lexicon *lexicon;
} replacement;

static wf_error *replace(void *argument) {
    const replacement *r = argument;
    wf_vocabulary_replace(r->state, r->lexicon);
    return NULL;
}

static wf_error *set_tokens(wf_session *session, const wf_node *node, const weft_value *tokens,
                            const float *idf) {
    if (node->op != &wf_vocabulary_op)
        return wf_fail(WF_INVALID_ARGUMENT, "it is not a vocabulary");
    wf_value checked;
    replacement r = {.state = session->states[node->index]};
    WF_TRY(wf_from_public_value(tokens, &checked));
    WF_TRY(wf_lexicon_create(node, &checked, idf, &r.lexicon));
    return wf_session_change(session, replace, &r);
}

weft_error *weft_session_set_vocabulary(weft_session *session, const char *name,
                                        const weft_value *tokens, const float *idf) {
    WF_REQUIRE(session);
    WF_REQUIRE(name);
    WF_REQUIRE(tokens);
    wf_port port;
    WF_TRY(wf_error_recode(wf_graph_find_port(session->graph, name, &port), WF_INVALID_ARGUMENT));
    return wf_node_blame(port.node, set_tokens(session, port.node, tokens, idf));
}
