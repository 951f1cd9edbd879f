// What the kernel says of this process's threads and pages. None of it asks the library.
#ifndef WF_TESTS_NUMA_KERNEL_H
#define WF_TESTS_NUMA_KERNEL_H

#include <stdbool.h>
#include <stddef.h>

// The node that holds the page, or a negative number if there is no page there yet.
int kernel_node_of_page(const void *address);

// The one node that the page's memory policy prefers, or -1.
int kernel_preferred_node(const void *address);

// How many of the library's workers may run on exactly that node's CPUs.
size_t kernel_workers_on(int node);

// The node of the CPU that this thread is on.
int kernel_current_node(void);

// Whether this thread's affinity allows that node's first CPU.
bool kernel_allows(int node);

// Moves this thread to a CPU of that node, unless its cpuset has none.
void kernel_move_to(int node);

#endif
