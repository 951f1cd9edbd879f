#include "tests/numa/kernel.h"

#include <err.h>
#include <errno.h>
#include <glob.h>
#include <linux/mempolicy.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int kernel_node_of_page(const void *address) {
    int node = -1;
    if (syscall(SYS_move_pages, 0L, 1L, &address, NULL, &node, 0L) != 0)
        err(2, "move_pages");
    return node;
}

int kernel_preferred_node(const void *address) {
    int mode = 0;
    unsigned long nodes = 0;
    if (syscall(SYS_get_mempolicy, &mode, &nodes, 64L, address, (long)MPOL_F_ADDR) != 0)
        err(2, "get_mempolicy");
    return mode == MPOL_PREFERRED && nodes ? __builtin_ctzl(nodes) : -1;
}

typedef struct {
    char text[256];
} line;

// The rest of the file's first line that starts with `prefix`.
static line read_line(const char *path, const char *prefix) {
    FILE *file = fopen(path, "r");
    if (!file)
        err(2, "%s", path);
    line whole;
    do {
        if (!fgets(whole.text, sizeof whole.text, file))
            errx(2, "%s has no line %s", path, prefix);
    } while (strncmp(whole.text, prefix, strlen(prefix)) != 0);
    (void)fclose(file);
    line rest;
    (void)snprintf(rest.text, sizeof rest.text, "%s", whole.text + strlen(prefix));
    return rest;
}

static line cpus_of(int node) {
    char path[64];
    (void)snprintf(path, sizeof path, "/sys/devices/system/node/node%d/cpulist", node);
    return read_line(path, "");
}

size_t kernel_workers_on(int node) {
    glob_t threads;
    if (glob("/proc/self/task/*/status", 0, NULL, &threads) != 0)
        errx(2, "/proc shows no threads");
    size_t count = 0;
    for (char **status = threads.gl_pathv; *status; status++)
        count += strcmp(read_line(*status, "Name:\t").text, "weft-worker\n") == 0 &&
                 strcmp(read_line(*status, "Cpus_allowed_list:\t").text, cpus_of(node).text) == 0;
    globfree(&threads);
    return count;
}

int kernel_current_node(void) {
    unsigned node = 0;
    if (syscall(SYS_getcpu, NULL, &node, NULL) != 0)
        err(2, "getcpu");
    return (int)node;
}

bool kernel_allows(int node) {
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        err(2, "sched_getaffinity");
    return CPU_ISSET(strtoul(cpus_of(node).text, NULL, 10), &allowed);
}

void kernel_move_to(int node) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(strtoul(cpus_of(node).text, NULL, 10), &one);
    if (sched_setaffinity(0, sizeof one, &one) != 0 && errno != EINVAL)
        err(2, "sched_setaffinity");
}
