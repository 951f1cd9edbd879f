// Saves to a disk that fails or is full.
#include <dirent.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/hash.h"
#include "runtime/model/files.h"
#include "tests/faults/samples.h"
#include "tests/faults/sweep.h"

#define FOLDER "runs/model"

enum { SESSIONS = 3 };

// The last session is saved over those before it, from `first` on.
typedef struct {
    const char *name;
    size_t first;
    weft_save_options options;
} saving;

static weft_session *sessions[SESSIONS]; // each has had one step more than the one before
static uint64_t old_model, new_model;
static bool is_replaced; // by a save that failed

static void train_sessions(void) {
    sample_write(&table_sample);
    for (int64_t i = 0; i < SESSIONS; i++) {
        // With these, a step changes little enough for a delta.
        weft_session_options setup = {sizeof setup, .threads = 1, .setting_count = 1,
                                      .settings = NAMES("array.rows=2000")};
        test_model model = engine_open("graph.json", &setup);
        weft_loop_options loop = {sizeof loop, .steps = i + 1};
        CHECK_OK(weft_train(model.context, &loop, NULL));
        weft_context_free(model.context);
        sessions[i] = model.session;
    }
}

static void free_sessions(void) {
    for (size_t i = 0; i < SESSIONS; i++)
        weft_session_free(sessions[i]);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

// ---- What a folder holds

typedef struct {
    uint64_t hash; // 0 without a model
    size_t leftovers, deltas, kept;
} contents;

// NOLINTNEXTLINE(misc-no-recursion): kept models lie one deep
static contents look_in(const char *path) {
    wf_model_files *model = NULL;
    contents found = {0};
    if (weft_model_exists(path)) {
        wf_error *error = wf_model_files_open(path, WF_VERIFY_ALL, NULL, &model);
        if (error)
            trip_fail("the model is not whole: %s", wf_error_message(error));
        found.hash = wf_manifest_hash(&model->manifest);
        found.deltas = model->manifest.file_count - WF_FIRST_DELTA;
    }
    DIR *entries = opendir(path);
    for (const struct dirent *entry = NULL; entries && (entry = readdir(entries));) {
        char inner[512];
        (void)snprintf(inner, sizeof inner, "%s/%s", path, entry->d_name);
        if (strncmp(entry->d_name, "step-", strlen("step-")) == 0)
            *(look_in(inner).hash ? &found.kept : &found.leftovers) += 1;
        else if (wf_is_model_file_name(entry->d_name))
            found.leftovers += !model || !wf_manifest_lists(&model->manifest, entry->d_name);
    }
    if (entries)
        closedir(entries);
    wf_model_files_close(model);
    return found;
}

static bool names_a_place(const char *message) {
    const char *detail = strstr(message, "cannot save a model as " FOLDER ": ");
    for (const char *const *name =
             NAMES(".json", ".safetensors", ".tmp", "folder", "cannot write in ");
         *name; name++)
        if (detail && strstr(detail, *name))
            return true;
    return false;
}

// Only the very last sync comes after the model has changed, and its error says so.
static void inspect_failure(trip *t, const char *message) {
    contents found = look_in(FOLDER);
    is_replaced = strstr(message, FOLDER ": manifest.json is in place") != NULL;
    if (!names_a_place(message))
        trip_fail("the error names no file: %s", message);
    if (found.hash != (is_replaced ? new_model : old_model))
        trip_fail("the folder holds the wrong model after: %s", message);
    if (is_replaced && found.kept > ((const saving *)t->given)->options.keep + 1)
        trip_fail("%zu earlier models have piled up", found.kept);
    if (found.leftovers && !is_replaced)
        trip_fail("%zu files are left over after: %s", found.leftovers, message);
}

// ---- Journeys

static void save_earlier_ones(const saving *how) {
    (void)nftw("runs", remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    for (size_t i = how->first; i < SESSIONS - 1; i++)
        CHECK_OK(weft_session_save(sessions[i], FOLDER, &how->options));
    if (how->options.keep) // as runs leave that are killed between a commit and its trimming
        for (const char *const *kept = NAMES(FOLDER "/step-0", FOLDER "/step-9"); *kept; kept++)
            CHECK_OK(weft_session_save(sessions[0], *kept, NULL));
    old_model = look_in(FOLDER).hash;
    is_replaced = false;
}

// A save may succeed without having removed something, which the next one then does.
static void save(trip *t) {
    const saving *how = t->given;
    save_earlier_ones(how);
    STEP("save", weft_session_save(sessions[SESSIONS - 1], FOLDER, &how->options));
    contents saved = look_in(FOLDER);
    if (!faults_have_struck())
        new_model = saved.hash;
    // Saved once more, it may have an empty delta.
    if ((saved.hash != new_model && !is_replaced) || saved.kept < how->options.keep)
        trip_fail("the save succeeded, but a model is missing");
    if (how->options.delta && saved.deltas < SESSIONS - 1)
        trip_fail("the model has %zu deltas", saved.deltas);
    CHECK_OK(weft_session_save(sessions[0], FOLDER, &how->options));
    contents next = look_in(FOLDER);
    if (next.leftovers || next.kept != how->options.keep)
        trip_fail("the next save leaves %zu files and %zu models", next.leftovers, next.kept);
}

#define OPTIONS(...)                                                                               \
    { sizeof(weft_save_options), __VA_ARGS__ }

static const saving savings[] = {
    {"a first save", SESSIONS - 1, OPTIONS(.keep = 0)},
    {"a checkpoint", 1, OPTIONS(.keep = 0)},
    {"a checkpoint that keeps one", 0, OPTIONS(.keep = 1)},
    {"a delta that keeps one", 0, OPTIONS(.delta = true, .keep = 1)},
    {"an export", 1, OPTIONS(.for_serving = true, .precision = WEFT_FP16)},
    {"an export's delta", 0, OPTIONS(.for_serving = true, .delta = true)},
};

TEST(a_save_survives_any_failed_call_and_a_full_disk) {
    train_sessions();
    for (const saving *how = savings; how < savings + WF_COUNT(savings); how++)
        sweep(FILE_FAULT, &(journey){how->name, save, how, inspect_failure, 1});
    free_sessions();
}

TEST(a_save_over_other_models_survives_any_failed_allocation) {
    train_sessions();
    sweep(MEMORY_FAULT, &(journey){savings[3].name, save, &savings[3], NULL, 1});
    free_sessions();
}

TEST(a_model_that_cannot_be_reached_does_not_pass_for_absent) {
    faults_plan((fault_plan){.kind = FILE_FAULT, .point = 1});
    faults_enter("look");
    bool exists = weft_model_exists("model");
    faults_enter(NULL);
    CHECK(faults_have_struck() && exists && !weft_model_exists("model"));
}

TEST(a_save_first_removes_what_killed_ones_left) {
    train_sessions();
    CHECK_OK(weft_session_save(sessions[0], "model", NULL));
    test_write_file("model/state-0123456789abcdef.safetensors", "takes up the room");
    faults_plan((fault_plan){.kind = FILE_FAULT, .point = 1, .lasts = true});
    faults_enter("save");
    weft_error *error = weft_session_save(sessions[1], "model", NULL);
    faults_enter(NULL);
    CHECK_FAILS(error, "No space left on device");
    CHECK(look_in("model").leftovers == 0);
    free_sessions();
}

// A killed process loses nothing that it has written, so only this order shows that the syncs are
// there.
TEST(a_save_syncs_each_file_before_it_is_named_and_each_name_before_it_is_relied_on) {
    char first[32] = "", second[32] = "";
    train_sessions();
    faults_keep_journal(first, sizeof first);
    CHECK_OK(weft_session_save(sessions[0], "model", NULL));
    faults_keep_journal(second, sizeof second);
    CHECK_OK(weft_session_save(sessions[1], "model", NULL));
    faults_keep_journal(NULL, 0);
    CHECK_TEXT(first, "FFsrsrFsMF"); // The very first is of the new folder's parent.
    CHECK_TEXT(second, "FsrsrFsMFu");
    free_sessions();
}

TEST(short_and_interrupted_writes_change_no_byte) {
    train_sessions();
    CHECK_OK(weft_session_save(sessions[0], "smooth", NULL));
    faults_stammer(true);
    weft_error *error = weft_session_save(sessions[0], "halting", NULL);
    faults_stammer(false);
    CHECK_OK(error);
    CHECK(look_in("halting").hash == look_in("smooth").hash);
    free_sessions();
}
