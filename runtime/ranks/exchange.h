// The internal ops by which ranks exchange values. They block, and are run in one order on all.
#ifndef WF_RUNTIME_RANKS_EXCHANGE_H
#define WF_RUNTIME_RANKS_EXCHANGE_H

#include "graph/builder.h"

// Each takes any number of parts, so that those which are ready together can travel together (see
// runtime/ranks/exchange_order.h). A last input may order the node after another's last output.

// A part of an exchange is two inputs and two outputs, numbered so.
enum { WF_EXCHANGE_ROWS, WF_EXCHANGE_STARTS, WF_EXCHANGE_PORTS };

// A part of this is one input and one output.
extern const wf_op wf_all_reduce_op;

// Takes no parts: it is the moment in a run at which the next batch's ids travel (wf_ahead_send).
extern const wf_op wf_send_ahead_op;

// Rank r gets the rows of `rows` from starts[r] to starts[r + 1]. The node gives the rows that
// came, in the order of their ranks, and where each rank's start. Only the first axis may be
// unknown.
const wf_node *wf_emit_exchange(wf_builder *builder, wf_port rows, wf_port starts);

// The same, where every rank gets all of the rows. A scalar is one row.
const wf_node *wf_emit_exchange_with_all(wf_builder *builder, wf_port rows);

// The sum of all ranks' floats.
wf_port wf_emit_all_reduce(wf_builder *builder, wf_port x);

#endif
