// The limits on graphs and data that docs/limits.md states. Change the two together.
#ifndef WF_BASE_LIMITS_H
#define WF_BASE_LIMITS_H

#include <stdint.h>

// Graphs.
enum {
    WF_MOST_GRAPH_MIB = 256,
    WF_JSON_MOST_DEPTH = 128,
    WF_MOST_NODES = 1000000,
    WF_MOST_BLOCK_DEPTH = 16,
    WF_MOST_BLOCK_NAMES = 1024, // of its inputs, of its outputs and of its parameters
    WF_MOST_EXPANDED_NODES = 100000,
    WF_MOST_EXPANDED_MIB = 256,
};

// Of a tensor, and the greatest attribute that counts something. Its product with an element's size
// or with a small number cannot overflow.
#define WF_MOST_ELEMENTS (INT64_C(1) << 40)

// Data.
enum {
    WF_MOST_RECORD_MIB = 16,
    WF_MOST_RECORD_BYTES = WF_MOST_RECORD_MIB << 20,
    WF_MOST_BAG_ENTRIES = 1 << 20,
    WF_MOST_FIELDS = 1 << 16,
    WF_LONGEST_FIELD_NAME = 1024,
    WF_MOST_ZSTD_WINDOW_LOG = 27, // that of `zstd --long` and `zstd --ultra -22`: 128 MiB
};

// Files that are read whole, after any decompression.
enum {
    WF_MOST_TEXT_TABLE_MIB = 4 << 10,
    WF_MOST_NPY_MIB = 16 << 10,
    WF_MOST_ROW_LIST_MIB = 64 << 10,
};

#endif
