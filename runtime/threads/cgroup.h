// What a container or a service manager allows a process.
#ifndef WF_RUNTIME_THREADS_CGROUP_H
#define WF_RUNTIME_THREADS_CGROUP_H

#include <stddef.h>

// The CPUs' worth of time, rounded up, that its cgroup and that one's ancestors allow; SIZE_MAX
// without a quota. `list` is the file that names its cgroups, and `root` is where they are mounted.
size_t wf_cgroup_cpu_quota(const char *list, const char *root);

#endif
