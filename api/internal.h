// What the files that implement weft.h share.
#ifndef WF_API_INTERNAL_H
#define WF_API_INTERNAL_H

#include "api/weft.h"
#include "runtime/call.h"

extern const wf_op *const *const wf_builtin_ops[];

// A weft_graph is a wf_graph, and a weft_session is a wf_session.
static inline const wf_graph *wf_from_public_graph(const weft_graph *graph) {
    return (const wf_graph *)graph;
}

struct weft_context {
    wf_context context;
    wf_session *session; // retained
    struct weft_call *calls;
    wf_arena report_memory; // that of the last loop's report
};

#define WF_REQUIRE(argument)                                                                       \
    do {                                                                                           \
        if (!(argument))                                                                           \
            return wf_fail(WF_INVALID_ARGUMENT, "%s: %s is NULL", __func__, #argument);            \
    } while (0)

// Copies the caller's options, which may be NULL or of an older version, over zeroed ones.
wf_error *wf_read_options(const void *given, void *options, size_t size);

// Checks that a list of the caller's holds no NULL.
wf_error *wf_read_strings(const char *const *items, size_t count, const char *what,
                          wf_strings *strings);

// What concerns loading the graph goes to `source`. Both point into the caller's strings.
wf_error *wf_read_session_options(const weft_session_options *given, wf_session_options *own,
                                  wf_graph_source *source);
// Reads the caller's options for loading a graph that messages call `file`.
wf_error *wf_describe_graph_source(const char *file, const weft_graph_options *given,
                                   wf_graph_source *source);

// Within a task: fails if some ranks lack a function of the graph's callbacks that others have.
wf_error *wf_callbacks_check_ranks(const wf_graph *graph, wf_group *group);

weft_type wf_to_public_type(const wf_type *type);
weft_value wf_to_public_value(const wf_value *value);
// Makes a value for weft_value_free. It takes over the storage, even if filling it gave `error`.
wf_error *wf_hand_over_value(wf_error *error, const wf_value *read, wf_storage *storage,
                             weft_value **value);
wf_error *wf_from_public_type(const weft_type *given, wf_type *type);
// Checks everything about the caller's value that can be checked.
wf_error *wf_from_public_value(const weft_value *given, wf_value *value);

#endif
