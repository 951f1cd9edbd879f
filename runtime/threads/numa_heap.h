// A jemalloc arena for each NUMA node, whose pages are bound to that node.
//
// A library that is linked to jemalloc cannot be loaded with dlopen, so this one finds it through
// weak symbols, and does without where the program has another allocator.
#ifndef WF_RUNTIME_THREADS_NUMA_HEAP_H
#define WF_RUNTIME_THREADS_NUMA_HEAP_H

// Without jemalloc it does nothing. With it, whatever this thread allocates from now on comes from
// the node's arena, which all sessions share and which lasts as long as the process.
void wf_numa_heap_enter(int node);

#endif
