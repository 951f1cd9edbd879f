// The read op, as the API sees it.
#ifndef WF_OPS_READ_H
#define WF_OPS_READ_H

#include "graph/node.h"
#include "io/columns.h"

// The columns of a user's `read` node, or NULL for any other.
const wf_columns *wf_read_node_columns(const wf_node *node);

#endif
