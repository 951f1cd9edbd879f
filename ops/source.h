// What `read`, `range` and `from_tensor` share: how their records become batches.
//
// Each lowers to one internal source, whose batches are WF_RECORDS, and a pure op of its own that
// turns those into tensors.
#ifndef WF_OPS_SOURCE_H
#define WF_OPS_SOURCE_H

#include "graph/builder.h"
#include "io/division.h"
#include "runtime/source.h"
#include "runtime/state.h"

// The attrs of such an op start with this.
typedef struct {
    const wf_json *shuffle, *repeat;
    wf_shape shard;
    int64_t batch_size, prefetch;
    bool drop_remainder, cache;

    wf_dataset_options dataset;
    uint64_t count; // of records, if they are numbers

    // If they are from files. `node` is the user's.
    wf_error *(*open_files)(const wf_node *node, const wf_source_options *options,
                            wf_file_set **files);
    wf_divide divide;
    int64_t range_bytes;
} wf_source_attrs;

#define WF_SOURCE_FIELDS                                                                           \
    WF_FIELD(wf_source_attrs, shard, INTS,                                                         \
             "[index, count]: keeps the records whose number is `index` modulo `count`."),         \
        WF_FIELD(wf_source_attrs, shuffle, JSON,                                                   \
                 "A buffer's size in records, or true to shuffle them all in memory."),            \
        WF_FIELD(wf_source_attrs, repeat, JSON,                                                    \
                 "How many passes to make, or \"forever\". The default is one."),                  \
        WF_FIELD(wf_source_attrs, batch_size, COUNT, "The rows in a batch.", .fallback = "256"),   \
        WF_FIELD(wf_source_attrs, drop_remainder, BOOL, "Drops a last batch that is short.",       \
                 .fallback = "false"),                                                             \
        WF_FIELD(wf_source_attrs, prefetch, COUNT,                                                 \
                 "How many batches to read ahead; by default, enough to keep the threads busy.")

// For wf_op.infer: checks the attributes above. The op also sets `count` or `open_files`.
wf_error *wf_source_infer(wf_source_attrs *attrs);

// For wf_op.state: the position after the last batch that was trained on.
extern const wf_state_def wf_source_state;

// For wf_op.lower. The value's `data` is a wf_records.
wf_port wf_emit_records(wf_builder *builder);

#endif
