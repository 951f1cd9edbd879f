// From the names that callers give to feeds and fetches.
#ifndef WF_API_FEEDS_H
#define WF_API_FEEDS_H

#include "runtime/plan/plan.h"

// Finds "node", "node:port" or "reader[field]", each of which may follow "shared ". It leaves out
// what depends on the other feeds, and the label.
wf_error *wf_feed_find(const wf_graph *graph, const char *name, wf_feed *feed);

// Both take their memory from `arena`. The fetches go after those that the request has.
wf_error *wf_request_set_feeds(wf_request *request, const wf_graph *graph, wf_arena *arena,
                               wf_strings names);
wf_error *wf_request_add_fetches(wf_request *request, const wf_graph *graph, wf_arena *arena,
                                 wf_strings names);

#endif
