// Public calls, which belong to a context or to a server.
#ifndef WF_API_CALL_H
#define WF_API_CALL_H

#include "api/internal.h"

// A call's names, resolved and planned for one session.
typedef struct wf_binding {
    wf_call call;
    wf_request request;
    wf_arena arena;
    wf_context own_context;  // for a server's call; it holds a reference to its session
    struct wf_binding *next; // among those that a server has yet to free
} wf_binding;

struct weft_call {
    wf_binding *bound;
    _Atomic(wf_binding *) newer; // what a reload has left for the next run
    weft_context *owner;
    weft_server *server; // in place of an owner
    weft_call *next;     // among either's calls

    wf_arena arena;
    wf_strings feeds, fetches;
    wf_type *types;               // for a server: the feeds', then the fetches'
    wf_destination *destinations; // for each fetch, once any has been bound to a buffer
    weft_value *results;
    bool has_results;
};

// Makes a call that is not yet bound. After a failure it is still for wf_public_call_destroy.
wf_error *wf_public_call_create(wf_strings feeds, wf_strings fetches, weft_call **call);
void wf_public_call_destroy(weft_call *call);
void wf_public_call_unlink(weft_call **list, const weft_call *call);

// Plans the call's names in `context`, with a binding that starts zeroed but for its own context.
wf_error *wf_binding_init(wf_binding *binding, const weft_call *call, wf_context *context);
void wf_binding_free(wf_binding *binding);

#endif
