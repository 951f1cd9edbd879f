// Merging a program's exchanges into as few as it allows, and putting them in one order.
#ifndef WF_RUNTIME_RANKS_EXCHANGE_ORDER_H
#define WF_RUNTIME_RANKS_EXCHANGE_ORDER_H

#include "graph/program.h"

// Exchanges that wait for equally many others become one. Sums are merged only into buckets, so
// that the first gradients travel while later ones are computed. The nodes are numbered afresh.
void wf_order_exchanges(wf_builder *builder);

#endif
