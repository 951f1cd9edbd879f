#include "runtime/model/history.h"

#include <dirent.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/model/folder.h"

#define KEPT_PREFIX "step-"
#define KEPT_NAME KEPT_PREFIX "%" PRId64

static bool name_kept(char kept[PATH_MAX], const char *path, int64_t step) {
    return snprintf(kept, PATH_MAX, "%s/" KEPT_NAME, path, step) < PATH_MAX;
}

static wf_error *link_files(int from, int to, const wf_model_files *model) {
    for (size_t i = 0; i < wf_manifest_total(&model->manifest); i++) {
        wf_phrase name = wf_manifest_file_name(&model->manifest, i);
        if (linkat(from, name.text, to, name.text, 0) != 0)
            WF_TRY(
                wf_folder_write_file(to, name.text, model->files[i]->bytes, model->files[i]->size));
    }
    return NULL;
}

static wf_error *keep_as(const char *kept, int folder, const wf_model_files *model) {
    char target = 0;
    int inner = -1;
    if (readlink(kept, &target, 1) >= 0)
        return wf_fail(WF_INVALID_ARGUMENT, "it is a link");
    WF_TRY(wf_folder_open_to_write(kept, &inner));
    wf_error *error = link_files(folder, inner, model);
    if (!error)
        error = wf_folder_commit(kept, inner, &model->manifest);
    if (error)
        wf_model_files_tidy(kept, inner);
    wf_folder_close(inner);
    return error;
}

wf_error *wf_history_keep(const char *path, int folder, const wf_model_files *model) {
    char kept[PATH_MAX];
    if (!name_kept(kept, path, model->manifest.step))
        return wf_fail(WF_INVALID_ARGUMENT, "the path is too long");
    wf_error *error = keep_as(kept, folder, model);
    if (error)
        rmdir(kept); // Unless it holds something.
    return wf_error_wrap(error, "cannot keep the earlier one as %s", kept);
}

// -1 unless the name is that of a kept model.
static int64_t step_of(const char *name) {
    char canonical[32];
    if (strncmp(name, KEPT_PREFIX, strlen(KEPT_PREFIX)) != 0)
        return -1;
    int64_t step = strtoll(name + strlen(KEPT_PREFIX), NULL, 10);
    (void)snprintf(canonical, sizeof canonical, KEPT_NAME, step);
    return strcmp(name, canonical) == 0 ? step : -1;
}

static int compare_ages(const void *a, const void *b) {
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

// A model from after `step` is left from another run, and wraps round to a great age.
static wf_error *list_ages(DIR *entries, int64_t step, uint64_t **ages, size_t *count) {
    size_t capacity = 0;
    for (const struct dirent *entry = readdir(entries); entry; entry = readdir(entries)) {
        if (step_of(entry->d_name) < 0)
            continue;
        WF_TRY(WF_GROW(ages, &capacity, *count + 1));
        (*ages)[(*count)++] = (uint64_t)step - (uint64_t)step_of(entry->d_name);
    }
    if (*count)
        qsort(*ages, *count, sizeof **ages, compare_ages);
    return NULL;
}

void wf_history_trim(const char *path, int64_t step, size_t keep) {
    DIR *entries = opendir(path);
    if (!entries)
        return;
    uint64_t *ages = NULL;
    size_t count = 0;
    char kept[PATH_MAX];
    wf_error *error = list_ages(entries, step, &ages, &count);
    closedir(entries);
    for (size_t i = keep; !error && i < count; i++)
        if (name_kept(kept, path, (int64_t)((uint64_t)step - ages[i])))
            wf_folder_remove(kept);
    wf_error_free(error);
    wf_free(ages);
}
