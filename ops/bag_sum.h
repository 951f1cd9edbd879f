// The weighted sum of each bag's rows, in which every lookup ends.
#ifndef WF_OPS_BAG_SUM_H
#define WF_OPS_BAG_SUM_H

#include "graph/builder.h"

typedef struct {
    wf_port table;
    wf_port bags;    // sparse, or dense for bags of one
    wf_port written; // if set: the same entries in the bags that an error should name
    float max_norm;  // 0 for no limit
    bool joined;     // the sums along the bags' last axis are joined end to end
} wf_sum_request;

wf_port wf_emit_bag_sum(wf_builder *builder, const wf_sum_request *request);

// Turns the shape of bags into that of their sums.
wf_error *wf_bag_sum_shape(wf_shape *shape, int64_t dim, bool joined);

#endif
