// Which nodes treat each row of a batch by itself, and so can work on a shared row just once.
#ifndef WF_OPS_ROW_WISE_H
#define WF_OPS_ROW_WISE_H

#include "graph/node.h"

// Whether, in a run that does not train, each row of a user's node's outputs has the bits that the
// same row of its inputs would give alone. False is always safe.
bool wf_node_is_row_wise(const wf_node *node);

// Fails for a user's node that would give another result if ranks divided its rows between them.
wf_error *wf_node_check_divisible(const wf_node *node);

#endif
