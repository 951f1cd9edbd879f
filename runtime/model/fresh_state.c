#include "runtime/model/fresh_state.h"

#include "graph/paths.h"

static wf_error *create_and_pack(wf_session *session, const wf_node *node, wf_text *packed) {
    void **state = &session->states[node->index];
    WF_TRY(wf_state_create(node->op->state, node, &session->env, NULL, state));
    wf_tensor_writer *writer = NULL;
    WF_TRY(wf_tensor_writer_create(&writer));
    wf_error *error = node->op->state->save(*state, node, writer);
    if (!error)
        error = wf_tensor_writer_write_text(writer, packed);
    wf_tensor_writer_free(writer);
    return wf_node_blame(node, error);
}

// Such state copies what it takes from a file, even in a read-only session.
static wf_error *create_from_mail(wf_session *session, const wf_node *node, const wf_mail *mail) {
    size_t size = 0;
    const void *bytes = wf_mail_from(mail, 0, &size);
    wf_tensor_file *sent = NULL;
    WF_TRY(wf_tensor_file_open(bytes, size, &sent));
    wf_error *error =
        wf_state_create(node->op->state, node, &session->env, sent, &session->states[node->index]);
    wf_tensor_file_close(sent);
    return error;
}

wf_error *wf_fresh_state_create(wf_session *session, const wf_node *node) {
    wf_group *group = session->env.group;
    bool is_read_from_files = wf_node_learns(node) && wf_node_paths(node).count;
    if (is_read_from_files)
        WF_TRY(wf_node_blame(node, wf_graph_check_paths(session->graph, node)));
    if (!group || !is_read_from_files)
        return wf_state_create(node->op->state, node, &session->env, NULL,
                               &session->states[node->index]);
    wf_text packed = {0};
    wf_mail mail = {0};
    bool reads = wf_group_rank(group) == 0;
    wf_error *error = reads ? create_and_pack(session, node, &packed) : NULL;
    if (!error)
        error = wf_group_gather(group, node->name, packed.bytes, packed.size, &mail);
    if (!error && !reads)
        error = create_from_mail(session, node, &mail);
    wf_text_free(&packed);
    wf_mail_free(&mail);
    return error;
}
