#include "tests/soak/usage.h"

#include <dirent.h>
#include <ftw.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// A mean may rise by `slack`, since deltas pile up between whole saves, and a sample may fall
// within a reload. glibc also counts as used what each thread caches, which fills slowly and is
// bounded; GLIBC_TUNABLES=glibc.malloc.tcache_count=0 leaves that out. A sanitizer holds freed
// memory back, and finds leaks itself.
static const struct {
    const char *title;
    double slack;
    bool judged;
} measures[MEASURES] = {
    [RESIDENT_KIB] = {"resident KiB", 4096, !SANITIZED},
    [HEAP_KIB] = {"heap KiB", 512, !SANITIZED},
    [DESCRIPTORS] = {"descriptors", 3, true},
    [MAPPINGS] = {"mappings", 12, !SANITIZED},
    [THREADS] = {"threads", 1, true},
    [FOLDER_KIB] = {"folder KiB", 2048, true},
};

static void *or_exit(void *opened, const char *path) {
    if (!opened) {
        perror(path);
        exit(EXIT_FAILURE);
    }
    return opened;
}

static double status_of(const char *key) {
    FILE *file = or_exit(fopen("/proc/self/status", "r"), "status");
    char line[256];
    double value = 0;
    while (fgets(line, sizeof line, file))
        if (strncmp(line, key, strlen(key)) == 0)
            value = strtod(line + strlen(key), NULL);
    (void)fclose(file);
    return value;
}

static double count_mappings(void) {
    FILE *file = or_exit(fopen("/proc/self/maps", "r"), "maps");
    double lines = 0;
    for (int c = 0; (c = getc_unlocked(file)) != EOF;)
        lines += c == '\n';
    (void)fclose(file);
    return lines;
}

static double count_descriptors(void) {
    DIR *folder = or_exit(opendir("/proc/self/fd"), "fd");
    double count = -1; // for the folder's own
    for (const struct dirent *entry = NULL; (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    closedir(folder);
    return count;
}

static double folder_bytes;

static int add_file(const char *path, const struct stat *facts, int kind) {
    (void)path;
    folder_bytes += kind == FTW_NS ? 0 : (double)facts->st_size;
    return 0;
}

void usage_sample(usage *tenth) {
    struct mallinfo2 heap = mallinfo2();
    folder_bytes = 0;
    ftw(".", add_file, 4);
    tenth->sums[RESIDENT_KIB] += status_of("VmRSS:");
    tenth->sums[HEAP_KIB] += (double)(heap.uordblks + heap.hblkhd) / 1024;
    tenth->sums[DESCRIPTORS] += count_descriptors();
    tenth->sums[MAPPINGS] += count_mappings();
    tenth->sums[THREADS] += status_of("Threads:");
    tenth->sums[FOLDER_KIB] += folder_bytes / 1024;
    tenth->count++;
}

static double mean_of(const usage *tenths, int tenth_count, int measure) {
    double sum = 0, count = 0;
    for (int i = 0; i < tenth_count; i++) {
        sum += tenths[i].sums[measure];
        count += tenths[i].count;
    }
    return sum / count;
}

void usage_print_titles(void) {
    for (int i = 0; i < MEASURES; i++)
        printf(" %12s", measures[i].title);
    printf("\n");
}

void usage_print(const usage *tenth) {
    for (int i = 0; i < MEASURES; i++)
        printf(" %12.1f", mean_of(tenth, 1, i));
    printf("\n");
}

bool usage_is_flat(const usage tenths[TENTHS]) {
    enum { WARM_UP = 2, COMPARED = 3 };
    bool flat = true;
    for (int i = 0; i < MEASURES; i++) {
        double early = mean_of(tenths + WARM_UP, COMPARED, i);
        double late = mean_of(tenths + TENTHS - COMPARED, COMPARED, i);
        if (!measures[i].judged || late <= early + measures[i].slack)
            continue;
        printf("%s grew from %.1f to %.1f\n", measures[i].title, early, late);
        flat = false;
    }
    return flat;
}
