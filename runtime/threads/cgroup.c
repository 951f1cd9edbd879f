#include "runtime/threads/cgroup.h"

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"

static char *read_setting(const char *folder, const char *name) {
    char path[PATH_MAX + 32];
    (void)snprintf(path, sizeof path, "%s/%s", folder, name);
    return wf_file_read_if_present(path);
}

// Version 2 has "QUOTA PERIOD" in one file and version 1 a file for each. No quota is "max" or -1.
static size_t quota_in(const char *folder) {
    char *both = read_setting(folder, "cpu.max");
    char *quota_text = both ? both : read_setting(folder, "cpu.cfs_quota_us");
    char *period_text = quota_text && !both ? read_setting(folder, "cpu.cfs_period_us") : NULL;
    char *rest = NULL;
    long long quota = quota_text ? strtoll(quota_text, &rest, 10) : 0;
    long long period = quota > 0 ? strtoll(period_text ? period_text : rest, NULL, 10) : 0;
    wf_free(quota_text);
    wf_free(period_text);
    return period > 0 ? wf_divide_up((size_t)quota, (size_t)period) : SIZE_MAX;
}

static size_t least_quota(const char *root, const char *hierarchy, const char *group) {
    size_t quota = SIZE_MAX;
    char folder[PATH_MAX];
    (void)snprintf(folder, sizeof folder, "%s%s%s/", root, hierarchy, group);
    char *below_top = folder + strlen(root) + strlen(hierarchy);
    for (char *slash = strrchr(below_top, '/'); slash; slash = strrchr(below_top, '/')) {
        *slash = '\0';
        size_t here = quota_in(folder);
        quota = WF_MIN(quota, here);
    }
    return quota;
}

static bool names_cpu(char *controllers) {
    while (controllers)
        if (strcmp(strsep(&controllers, ","), "cpu") == 0)
            return true;
    return false;
}

// A line is NUMBER:CONTROLLERS:GROUP. Version 2's names no controllers.
static size_t quota_by_line(char *line, const char *root) {
    (void)strsep(&line, ":");
    char *controllers = strsep(&line, ":");
    if (!line)
        return SIZE_MAX;
    if (!controllers[0])
        return least_quota(root, "", line);
    return names_cpu(controllers) ? least_quota(root, "/cpu", line) : SIZE_MAX;
}

size_t wf_cgroup_cpu_quota(const char *list, const char *root) {
    char *lines = wf_file_read_if_present(list);
    size_t quota = SIZE_MAX;
    for (char *rest = lines; rest;) {
        size_t here = quota_by_line(strsep(&rest, "\n"), root);
        quota = WF_MIN(quota, here);
    }
    wf_free(lines);
    return quota;
}
