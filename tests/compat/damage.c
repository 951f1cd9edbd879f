// Damages a model in every small way, one at a time. It changes the model's files, and mends them.
//
// usage: damage MODEL DATA STRIDE
//
// With a STRIDE of 1 it tries every bit and length of each file, and otherwise one in so many.
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "api/internal.h"
#include "runtime/model/model.h"

typedef struct {
    const char *model, *data;
    size_t stride;
    size_t refused, scored, failed;
} trials;

static const weft_session_options in_place = {sizeof in_place, .threads = 1, .read_only = true};

static _Noreturn void give_up(const char *what, const char *why) {
    (void)fprintf(stderr, "%s: %s\n", what, why);
    exit(EXIT_FAILURE);
}

static void require(weft_error *error) {
    if (error)
        give_up("the sound model", weft_error_message(error));
}

// ---- Damage that is looked for

static void expect_refusal(trials *t, const char *name, const char *damage, size_t place) {
    weft_session *session = NULL;
    weft_error *error = weft_session_open(t->model, &in_place, &session);
    const char *message = weft_error_message(error);
    if (weft_error_code(error) != WEFT_BAD_MODEL || !strstr(message, name)) {
        (void)fprintf(stderr, "with %s %zu of ", damage, place);
        give_up(name, error ? message : "the model opens");
    }
    weft_error_free(error);
    t->refused++;
}

static void put(int file, const void *bytes, size_t size, size_t at) {
    if (pwrite(file, bytes, size, (off_t)at) != (ssize_t)size)
        give_up("damage", "cannot write");
}

static void damage_file(trials *t, const char *name, size_t stride) {
    static char bytes[1 << 20];
    char path[4096];
    (void)snprintf(path, sizeof path, "%s/%s", t->model, name);
    int file = open(path, O_RDWR | O_CLOEXEC);
    ssize_t count = file < 0 ? -1 : read(file, bytes, sizeof bytes);
    if (count <= 0)
        give_up(path, "cannot read");
    size_t size = (size_t)count;
    for (size_t bit = 0; bit < size * 8; bit += stride) {
        put(file, &(char){(char)(bytes[bit / 8] ^ 1 << bit % 8)}, 1, bit / 8);
        expect_refusal(t, name, "a flip of bit", bit);
        put(file, &bytes[bit / 8], 1, bit / 8);
    }
    // A manifest says the same without its last line's end.
    size_t needed = size - (strcmp(name, WF_MANIFEST_NAME) == 0);
    for (size_t length = 0; length < needed; length += stride) {
        if (ftruncate(file, (off_t)length) != 0)
            give_up(path, "cannot truncate");
        expect_refusal(t, name, "a cut at byte", length);
        put(file, bytes, size, 0);
    }
    close(file);
}

// ---- Damage that is not, as in a large export

static weft_error *read_table(weft_session *session, const char *name) {
    weft_value *ids = NULL;
    weft_value *rows = NULL;
    weft_error *error = weft_session_get_ids(session, name, &ids);
    error = error ? error : weft_session_get_rows(session, name, ids, &rows, NULL);
    weft_value_free(ids);
    weft_value_free(rows);
    return error;
}

static weft_error *read_tables(weft_session *session) {
    const weft_state_info *const *states = NULL;
    weft_error *error = weft_session_list_states(session, &states);
    for (size_t i = 0; !error && states[i]; i++)
        if (states[i]->type.kind == WEFT_TABLE && states[i]->type.rank == 2)
            error = read_table(session, states[i]->name);
    weft_states_free(states);
    return error;
}

static weft_error *score(const trials *t, weft_session *session) {
    weft_context_options reading = {sizeof reading, .files = &t->data, .file_count = 1,
                                    .in_order = true};
    weft_context *context = NULL;
    weft_error *error = weft_context_create(session, &reading, &context);
    error = error ? error : weft_evaluate(context, NULL, NULL);
    weft_context_free(context);
    return error;
}

// Copies in memory can be changed after they have been checked.
static weft_error *use_with_flip(const trials *t, size_t file, size_t bit, char mask) {
    wf_model_files *files = NULL;
    wf_session_options options;
    wf_graph_source source = {.file = t->model};
    weft_session *session = NULL;
    require(wf_read_session_options(&in_place, &options, &source));
    require(wf_model_files_open(t->model, WF_COPY_ALL, NULL, &files));
    ((unsigned char *)files->files[file]->bytes)[bit / 8] ^= (unsigned char)(mask << bit % 8);
    WF_TRY(wf_model_open_files(files, &source, &options, &session));
    weft_error *error = wf_error_first(score(t, session), read_tables(session));
    weft_session_free(session);
    return error;
}

static void damage_unchecked(trials *t, size_t file, size_t size) {
    require(use_with_flip(t, file, 0, 0));
    for (size_t bit = 0; bit < size * 8; bit += t->stride) {
        weft_error *error = use_with_flip(t, file, bit, 1);
        ++*(error ? &t->failed : &t->scored);
        weft_error_free(error);
    }
}

int main(int argc, char **argv) {
    if (argc != 4)
        give_up("usage", "damage MODEL DATA STRIDE");
    trials t = {.model = argv[1], .data = argv[2], .stride = strtoul(argv[3], NULL, 10)};
    wf_model_files *sound = NULL;
    require(wf_model_files_open(t.model, WF_COPY_ALL, NULL, &sound));
    const wf_manifest *manifest = &sound->manifest;
    damage_file(&t, WF_MANIFEST_NAME, 1); // It has no checksum, so each bit is a case of its own.
    for (size_t i = 0; i < wf_manifest_total(manifest); i++)
        damage_file(&t, wf_manifest_file_name(manifest, i).text, t.stride);
    for (size_t i = WF_STATE_FILE; manifest->for_serving && i < manifest->file_count; i++)
        damage_unchecked(&t, i, sound->files[i]->size);
    wf_model_files_close(sound);
    printf("{\"refused\": %zu, \"unchecked_scored\": %zu, \"unchecked_failed\": %zu}\n", t.refused,
           t.scored, t.failed);
    return EXIT_SUCCESS;
}
