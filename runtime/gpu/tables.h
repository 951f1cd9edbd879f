// Deciding, once for a session, where its tables may go. Plans that disagreed would have a table
// cross whenever they took turns.
#ifndef WF_RUNTIME_GPU_TABLES_H
#define WF_RUNTIME_GPU_TABLES_H

#include "runtime/plan/plan.h"

// Fills in gpus->tables, if there are GPUs. `common` is what all of the session's requests share,
// and points to `gpus`. Without `states`, hash tables count as empty.
wf_error *wf_place_tables(const wf_graph *graph, void *const *states, const wf_request *common,
                          wf_gpus *gpus);

#endif
