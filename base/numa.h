// Memory that lives on a NUMA node of the caller's choice.
//
// A node is preferred rather than required: when it is full, pages come from the others. Where the
// system refuses to bind, as some containers do, they lie wherever they are first touched.
#ifndef WF_BASE_NUMA_H
#define WF_BASE_NUMA_H

#include "base/homes.h"
#include "base/memory.h"

enum { WF_ANY_NUMA_NODE = -1 };

// The node to which a home's memory is bound, if any.
static inline int wf_numa_node_of(const wf_homes *homes, size_t home) {
    return homes->binds ? homes->nodes[home] : WF_ANY_NUMA_NODE;
}

// Applies to the pages that have not been touched yet. `pages` is at the start of one.
void wf_numa_bind(void *pages, size_t bytes, int node);

// As wf_pages_alloc. Memory on a node takes whole pages, and is freed with the same `node`.
wf_error *wf_numa_alloc(void *pointer, size_t count, size_t size, int node);
void wf_numa_free(void *memory, size_t bytes, int node);

// The same for memory that is cut into equal pieces, which are dealt to the homes by wf_home_of,
// to the nearest page. It is freed with the first home's node.
wf_error *wf_numa_alloc_dealt(void *pointer, size_t bytes, size_t pieces, const wf_homes *homes);

#endif
