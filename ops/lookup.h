// The internal ops from which every lookup in a table, and every table's gradient, is built.
//
//   distinct   ids to distinct ids. It needs no table, so it runs ahead, once for all tables.
//   locate     distinct ids to the addresses of their rows, without copying any.
//
// An embedding then sums straight from those rows, and its gradient is the same sum transposed.
// In a read-only model, `locate_saved` does the work of both for a hash table.
//
// On a GPU there are no partitions: the last start and the first missing count stand for all, and
// WF_LOCATE_MISSING is a running count of the ids without rows. If nothing wants the holders there,
// each entry passes for a distinct id, since finding its row again costs less than sorting.
#ifndef WF_OPS_LOOKUP_H
#define WF_OPS_LOOKUP_H

#include "base/owners.h"
#include "graph/builder.h"

typedef enum { WF_BY_PARTITION, WF_BY_APPEARANCE, WF_BY_OWNER } wf_id_order;

// The outputs of `distinct`, for E entries in all with U distinct ids.
enum {
    WF_DISTINCT_IDS,     // id or id128 [U]
    WF_DISTINCT_STARTS,  // int32 [WF_PARTITIONS + 1]: where each partition's ids start, if so
                         // ordered
    WF_DISTINCT_INDEX,   // int32 [E]: each entry's place among the ids
    WF_DISTINCT_HOLDERS, // sparse int32 [U]: the bags that hold each id, with its weights in them
};

// Each of `bags` is sparse, or dense for bags of one. Their bags are numbered consecutively.
const wf_node *wf_emit_distinct(wf_builder *builder, const wf_port *bags, size_t count,
                                wf_id_order order);

// The same in the order of the ranks that own them, whose starts it then gives. It refuses an id
// outside an array, while its row of the data is still known.
const wf_node *wf_emit_distinct_by_owner(wf_builder *builder, wf_port bags, wf_ownership owners);

// The row of the batch that holds an entry, for wf_error_set_row.
wf_batch_row wf_row_of_entry(const wf_value *bags, size_t entry);

// The outputs of `locate`.
enum {
    WF_LOCATE_ROWS,    // pointer [U]: the id's row or, if it has none, what it reads as
    WF_LOCATE_MISSING, // int32 [U]: from each partition's start, the places of ids to get a row
    WF_LOCATE_MISSING_COUNTS, // int32 [WF_PARTITIONS]
    WF_LOCATE_PLACES,         // int32 [U]: of wf_table_find_places, for the table's twins
};

// `distinct` is ordered by partition.
const wf_node *wf_emit_locate(wf_builder *builder, wf_port table, const wf_node *distinct);

// Entry e's row is at rows[index[e]].
typedef struct {
    wf_port rows, index;
} wf_located;

// Whether it is an embedding_table without `rows`, in a read-only model.
bool wf_is_saved_hash_table(wf_port table);
// Tables that are read with the same bags share one search, if their rows are numbered alike.
wf_located wf_emit_locate_saved(wf_builder *builder, wf_port table, wf_port bags);

// Fails unless int32 can number them.
wf_error *wf_check_lookup_size(size_t entries, size_t bags);

enum { WF_ELEMENTS_A_CACHE_MISS = 16 }; // in a wf_op.cost

// How many partitions make one tile of a loop over `ids` ids.
size_t wf_partition_grain(size_t ids);

#endif
