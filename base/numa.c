#include "base/numa.h"

#include <limits.h>
#include <linux/mempolicy.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

// hwloc could do this too, but only with a loaded topology, which nothing else keeps.
void wf_numa_bind(void *pages, size_t bytes, int node) {
    enum { MOST_NODES = 1024, WORD_BITS = sizeof(long) * CHAR_BIT };
    if (node < 0 || node >= MOST_NODES)
        return;
    unsigned long mask[MOST_NODES / WORD_BITS] = {0};
    mask[node / WORD_BITS] = 1UL << node % WORD_BITS;
    // The kernel reads one bit fewer than it is told.
    (void)syscall(SYS_mbind, pages, bytes, (long)MPOL_PREFERRED, mask, MOST_NODES + 1L, 0L);
}

wf_error *wf_numa_alloc(void *pointer, size_t count, size_t size, int node) {
    if (node == WF_ANY_NUMA_NODE)
        return wf_pages_alloc(pointer, count, size);
    void *memory = NULL;
    wf_error *error = wf_pages_map(&memory, count, size);
    if (!error)
        wf_numa_bind(memory, count * size, node);
    memcpy(pointer, &memory, sizeof memory);
    return error;
}

void wf_numa_free(void *memory, size_t bytes, int node) {
    if (node == WF_ANY_NUMA_NODE)
        wf_pages_free(memory, bytes);
    else if (memory)
        munmap(memory, WF_MAX(bytes, 1));
}

wf_error *wf_numa_alloc_dealt(void *pointer, size_t bytes, size_t pieces, const wf_homes *homes) {
    WF_TRY(wf_numa_alloc(pointer, bytes, 1, wf_numa_node_of(homes, 0)));
    char *memory = NULL;
    memcpy(&memory, pointer, sizeof memory);
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    // Each home takes all from its start to the end, until the next takes over.
    for (size_t home = 1; home < homes->count; home++) {
        double share = (double)wf_home_start(home, pieces, homes->count) / (double)pieces;
        size_t start = ((size_t)(share * (double)bytes) + page / 2) / page * page;
        if (start < bytes)
            wf_numa_bind(memory + start, bytes - start, wf_numa_node_of(homes, home));
    }
    return NULL;
}
