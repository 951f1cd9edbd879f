// Internal ops that rewrite bags. Whatever a lookup does beyond a weighted sum, these do before it.
// They read no table, so they run ahead, and each passes gradients back to the weights.
#ifndef WF_OPS_BAGS_H
#define WF_OPS_BAGS_H

#include "backends/sparse.h"
#include "graph/builder.h"

// ---- Choosing entries (bag_filter.c)

typedef enum { WF_KEEP_FIRST, WF_KEEP_LAST, WF_KEEP_REVERSED } wf_keep;

typedef struct {
    uint64_t element[2]; // starts with an element of the bags' dtype
    uint64_t given;      // as wide as the rest, since equal filters must have equal bytes
} wf_optional_id;

// The steps, in their order. A zeroed filter keeps everything.
typedef struct {
    wf_optional_id padding;  // its entries are dropped
    int64_t max_length;      // 0 for no limit
    int64_t keep;            // a wf_keep
    int64_t id_limit;        // unless 0, ids outside [0, id_limit) are dropped
    wf_optional_id stand_in; // the one entry of a bag that would be empty
} wf_bag_filter;

// `bags` may be dense, for bags of one. With a max_length, all positions end up below it.
wf_port wf_emit_filter(wf_builder *builder, wf_port bags, const wf_bag_filter *filter);

// Makes a bag of each list along the last axis, of the ids whose mask, their weight, is not 0.
wf_port wf_emit_unpad(wf_builder *builder, wf_port ids, wf_port mask);
wf_error *wf_check_padded(const wf_shape *ids, const wf_shape *mask);

// ---- Dividing weights (bag_weights.c)

typedef enum {
    WF_COMBINE_SUM,
    WF_COMBINE_MEAN,
    WF_COMBINE_SQRTN,
    WF_COMBINE_COUNT_MEAN,
    WF_COMBINE_TILE,
} wf_combiner;

// Divides each bag's weights by the combiner's divisor, if it has one.
wf_port wf_emit_divide(wf_builder *builder, wf_port bags, wf_combiner combiner);

// ---- Laying entries out by position (bag_positions.c). All positions must be below `length`.

typedef enum {
    WF_LAYOUT_BAGS,     // sparse [bags..., length]: a bag for each position
    WF_LAYOUT_IDS,      // [bags..., length], 0 in gaps
    WF_LAYOUT_WEIGHTS,  // likewise
    WF_LAYOUT_PRESENCE, // likewise, 1 for an entry
    WF_LAYOUT_LENGTHS,  // int32 [bags...]: the last position + 1
} wf_layout;

wf_port wf_emit_layout(wf_builder *builder, wf_port bags, wf_layout layout, int64_t length);
wf_error *wf_layout_type(const wf_type *bags, wf_layout layout, int64_t length, wf_type *type);

// ---- Helpers

// The values of all entries, as a dense list (parts.c).
wf_port wf_emit_entry_values(wf_builder *builder, wf_port bags);

// Adds a last axis, if there is room for one.
wf_error *wf_shape_append(wf_shape *shape, int64_t length);

// For a GPU's kernels.
static inline wf_gpu_bags wf_gpu_bags_of(const wf_value *bags) {
    return (wf_gpu_bags){wf_value_count(bags),         wf_value_entries(bags), bags->data,
                         bags->type.dtype == WF_INT32, bags->offsets,          bags->weights};
}

// The position of entry `e` of a bag whose entries begin at `start`.
static inline int32_t wf_position_at(const wf_value *bags, size_t start, size_t e) {
    return bags->positions ? bags->positions[e] : (int32_t)(e - start);
}

static inline float wf_weight_at(const wf_value *bags, size_t e) {
    return bags->weights ? bags->weights[e] : 1;
}

#endif
