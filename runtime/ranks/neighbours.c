#include "runtime/ranks/neighbours.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "runtime/threads/topology.h"

typedef struct {
    char host[HOST_NAME_MAX + 8];
    cpu_set_t cpus;
} seat;

static bool overlap(const seat *a, const seat *b) {
    cpu_set_t both;
    CPU_AND(&both, &a->cpus, &b->cpus);
    return strcmp(a->host, b->host) == 0 && CPU_COUNT(&both) > 0;
}

wf_error *wf_neighbours_meet(wf_group *group) {
    seat own = {0};
    (void)gethostname(own.host, sizeof own.host - 1);
    if (sched_getaffinity(0, sizeof own.cpus, &own.cpus) != 0)
        memset(&own.cpus, UCHAR_MAX, sizeof own.cpus);
    wf_mail mail = {0};
    wf_group_begin(group);
    wf_error *error = wf_group_gather(group, "meeting", &own, sizeof own, &mail);
    size_t neighbours = 0, bytes = 0;
    for (size_t r = 0; !error && r < wf_group_size(group); r++) {
        const seat *other = wf_mail_from(&mail, r, &bytes);
        neighbours += r != wf_group_rank(group) && bytes == sizeof own && overlap(&own, other);
    }
    wf_group_set_neighbours(group, neighbours);
    wf_mail_free(&mail);
    return wf_group_end(group, error);
}

size_t wf_neighbours_share_of_cores(const wf_group *group) {
    size_t neighbours = wf_group_neighbours(group);
    if (neighbours == 0)
        return 0;
    size_t share = wf_topology_detect().cores / (neighbours + 1);
    return WF_MAX(share, 1);
}
