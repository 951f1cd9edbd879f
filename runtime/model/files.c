#include "runtime/model/files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "runtime/model/folder.h"
#include "runtime/ranks/replicas.h"

// Checking this much takes a few milliseconds.
enum { MOST_CHEAP_BYTES = 16 << 20 };

static void release(wf_mapped_file *file) {
    if (!file || atomic_fetch_sub(&file->references, 1) > 1)
        return;
    if (file->copied)
        wf_pages_free(file->bytes, file->size);
    else if (file->bytes)
        munmap(file->bytes, file->size);
    wf_free(file);
}

void wf_model_files_close(wf_model_files *model) {
    if (!model)
        return;
    wf_tensor_file_close(model->state);
    for (size_t i = 0; model->files && i < wf_manifest_total(&model->manifest); i++)
        release(model->files[i]);
    wf_free(model->files);
    wf_free(model->manifest.shards);
    wf_free(model);
}

static wf_error *map_open_file(int file, const char *name, wf_mapped_file *mapped) {
    struct stat status;
    if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0)
        return wf_fail(WF_BAD_MODEL, "%s is empty or not a plain file", name);
    void *bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    if (bytes == MAP_FAILED)
        return wf_fail_errno(errno, "cannot map the %zu bytes of %s", (size_t)status.st_size, name);
    mapped->bytes = bytes;
    mapped->size = (size_t)status.st_size;
    return NULL;
}

static wf_error *map_file(int folder, const char *name, wf_mapped_file **mapped) {
    WF_TRY(WF_NEW(mapped, 1));
    (*mapped)->references = 1;
    // Without O_NONBLOCK, opening a FIFO would wait for its writer.
    int file = openat(folder, name, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    if (file < 0 && errno == ELOOP)
        return wf_fail(WF_BAD_MODEL,
                       "%s is a link, which could lead outside the model; copy it with cp -L",
                       name);
    if (file < 0 && errno == ENOENT)
        return wf_fail(WF_BAD_MODEL, "this is not a whole model: it has no %s", name);
    if (file < 0)
        return wf_fail_errno(errno, "cannot open %s", name);
    wf_error *error = map_open_file(file, name, *mapped);
    close(file);
    return error;
}

// A page cache seldom has huge pages, and without them most lookups wait for a page walk too.
static wf_error *copy_into_memory(wf_mapped_file *file) {
    void *copy = NULL;
    WF_TRY(wf_pages_alloc(&copy, file->size, 1));
    memcpy(copy, file->bytes, file->size);
    munmap(file->bytes, file->size);
    file->bytes = copy;
    file->copied = true;
    return NULL;
}

static bool verify(wf_mapped_file *file, wf_listed_file listed) {
    if (!file->verified)
        file->verified = wf_hash_bytes(file->bytes, file->size, 0) == listed.checksum;
    return file->verified;
}

// How a model is being mapped.
typedef struct {
    int folder;
    wf_model_depth depth;
    const wf_model_files *known;
    const wf_group *group;
} mapping;

// Equal shards are looked for in their own places first.
static wf_mapped_file *share_known(const wf_model_files *known, wf_listed_file listed,
                                   size_t index) {
    size_t total = known ? wf_manifest_total(&known->manifest) : 0;
    for (size_t step = 0; step < total; step++) {
        size_t i = (index + step) % total;
        if (wf_listed_file_equal(wf_manifest_file(&known->manifest, i), listed) &&
            verify(known->files[i], listed)) {
            atomic_fetch_add(&known->files[i]->references, 1);
            return known->files[i];
        }
    }
    return NULL;
}

static wf_error *map_listed(const mapping *m, wf_model_files *model, size_t index) {
    wf_listed_file listed = wf_manifest_file(&model->manifest, index);
    wf_phrase name = wf_manifest_file_name(&model->manifest, index);
    WF_TRY(map_file(m->folder, name.text, &model->files[index]));
    wf_mapped_file *file = model->files[index];
    if (file->size != listed.size)
        return wf_fail(WF_BAD_MODEL,
                       "%s is damaged: it has %zu bytes, but " WF_MANIFEST_NAME " lists %" PRIu64,
                       name.text, file->size, listed.size);
    bool is_shard = index >= model->manifest.file_count;
    size_t checker = is_shard ? (index - WF_FIRST_SHARD) % wf_group_size(m->group) : 0;
    if (checker != wf_group_rank(m->group))
        return NULL;
    if (m->depth == WF_COPY_ALL && (is_shard || !m->group))
        WF_TRY(copy_into_memory(file));
    bool trusted = m->depth == WF_VERIFY_CHEAPLY && model->manifest.for_serving &&
                   index != WF_GRAPH_FILE && file->size > MOST_CHEAP_BYTES;
    if (!trusted && !verify(file, listed))
        return wf_fail(WF_BAD_MODEL, "%s is damaged: it does not match its checksum", name.text);
    return NULL;
}

static wf_error *read_manifest(int folder, wf_manifest *manifest) {
    wf_mapped_file *text = NULL;
    wf_error *error = map_file(folder, WF_MANIFEST_NAME, &text);
    if (!error)
        error = wf_manifest_parse(text->bytes, text->size, manifest);
    release(text);
    return error;
}

static wf_error *map_all(const mapping *m, wf_model_files *model) {
    WF_TRY(read_manifest(m->folder, &model->manifest));
    size_t total = wf_manifest_total(&model->manifest);
    WF_TRY(wf_alloc(&model->files, total, sizeof(wf_mapped_file *)));
    for (size_t i = 0; i < (m->depth == WF_GRAPH_ONLY ? WF_STATE_FILE : total); i++) {
        model->files[i] = share_known(m->known, wf_manifest_file(&model->manifest, i), i);
        if (!model->files[i])
            WF_TRY(map_listed(m, model, i));
    }
    return NULL;
}

// The sync is for a manifest that an earlier save had renamed when it failed or was killed.
void wf_model_files_tidy(const char *path, int folder) {
    wf_manifest manifest = {0};
    bool is_absent =
        faccessat(folder, WF_MANIFEST_NAME, F_OK, AT_SYMLINK_NOFOLLOW) != 0 && errno == ENOENT;
    wf_error *error = is_absent ? NULL : read_manifest(folder, &manifest);
    error = error ? error : wf_folder_sync(folder);
    if (!error)
        wf_folder_remove_unlisted(path, folder, &manifest);
    wf_error_free(error);
    wf_free(manifest.shards);
}

static wf_error *close_if_failed(wf_error *error, wf_model_files **model) {
    if (error) {
        wf_model_files_close(*model);
        *model = NULL;
    }
    return error;
}

static wf_error *map_model(const mapping *m, wf_model_files **model) {
    WF_TRY(WF_NEW(model, 1));
    return close_if_failed(map_all(m, *model), model);
}

wf_error *wf_model_files_map(int folder, wf_model_depth depth, const wf_group *group,
                             wf_model_files **model) {
    return map_model(&(mapping){folder, depth, NULL, group}, model);
}

wf_error *wf_model_files_open(const char *path, wf_model_depth depth, const wf_model_files *known,
                              wf_model_files **model) {
    int folder = -1;
    WF_TRY(wf_error_wrap(wf_folder_open_to_read(path, &folder), "%s", path));
    wf_error *error = map_model(&(mapping){folder, depth, known, NULL}, model);
    wf_folder_close(folder);
    return wf_error_wrap(error, "%s", path);
}

// Each rank keeps its lock until all have mapped the files, so that no save comes between them.
wf_error *wf_model_files_open_together(const char *path, wf_model_depth depth, wf_group *group,
                                       wf_model_files **model) {
    int folder = -1;
    *model = NULL;
    WF_TRY(wf_error_wrap(wf_folder_open_to_read(path, &folder), "%s", path));
    wf_error *error = wf_error_wrap(wf_model_files_map(folder, depth, group, model), "%s", path);
    if (*model)
        error = wf_replicas_check(group, "models in their folders; all must share one",
                                  wf_manifest_hash(&(*model)->manifest));
    wf_folder_close(folder);
    return close_if_failed(error, model);
}

bool wf_model_files_same(const wf_model_files *a, const wf_model_files *b) {
    size_t total = wf_manifest_total(&a->manifest);
    return total == wf_manifest_total(&b->manifest) &&
           memcmp(a->files, b->files, total * sizeof(wf_mapped_file *)) == 0;
}

static wf_error *read_next(wf_model_files *model, size_t index) {
    wf_tensor_file *earlier = model->state;
    wf_tensor_file *next = NULL;
    WF_TRY(wf_tensor_file_open(model->files[index]->bytes, model->files[index]->size, &next));
    if (index >= model->manifest.file_count)
        return wf_tensor_file_join(earlier, next, model->manifest.shard_count);
    model->state = next;
    return earlier ? wf_tensor_file_apply(next, earlier) : NULL;
}

// Nothing else in a manifest can change without its files showing it.
static wf_error *check_step(const wf_model_files *model) {
    wf_value step;
    const wf_type type = {.dtype = WF_INT64};
    WF_TRY(wf_tensor_file_get(model->state, WF_STEP_TENSOR, &type, &step));
    if (*(const int64_t *)step.data == model->manifest.step)
        return NULL;
    return wf_fail(WF_BAD_MODEL,
                   WF_MANIFEST_NAME " is damaged: it gives step %" PRId64
                                    ", but the tensors have step %" PRId64,
                   model->manifest.step, *(const int64_t *)step.data);
}

wf_error *wf_model_files_read_state(wf_model_files *model) {
    for (size_t i = WF_STATE_FILE; i < wf_manifest_total(&model->manifest); i++)
        WF_TRY(wf_error_wrap(read_next(model, i), "%s",
                             wf_manifest_file_name(&model->manifest, i).text));
    return check_step(model);
}
