// One rank of a group runs out of memory, or its disk fails. Every rank must hear of it, none may
// be left waiting, and the step must then work if it is made again.
#include <glob.h>
#include <stdio.h>

#include "runtime/model/folder.h"
#include "tests/faults/samples.h"
#include "tests/faults/sweep.h"
#include "tests/ranks/threads.h"

// Ranks that share a core spend most of a trip waking each other.
enum { RANKS = 2, STRIDE = 5 };

typedef struct {
    size_t victim;
    bool only_saving;           // is open to faults
    weft_session *pools[RANKS]; // which lend their threads, since hwloc is slow
} job;

typedef struct {
    const job *job;
    weft_group *group;
    weft_session *session;
} rank;

static weft_error *open_session(rank *own, const char *path) {
    weft_session_options setup = {sizeof setup, .group = own->group,
                                  .share_threads_with =
                                      own->job->pools[weft_group_rank(own->group)]};
    weft_session_free(own->session);
    return weft_session_open(path, &setup, &own->session);
}

static weft_error *start(rank *own) {
    return open_session(own, "graph.json");
}

static weft_error *train(rank *own) {
    weft_context_options reading = {sizeof reading, .resume = true};
    weft_context *context = NULL;
    weft_group_begin(own->group);
    weft_error *error =
        weft_group_end(own->group, weft_context_create(own->session, &reading, &context));
    error = error ? error : weft_train(context, NULL, NULL);
    weft_context_free(context);
    return error;
}

static weft_error *save(rank *own) {
    return weft_session_save(own->session, "model", NULL);
}

static weft_error *restore(rank *own) {
    return open_session(own, "model");
}

static weft_error *save_again(rank *own) {
    return weft_session_save(own->session, "noted", NULL);
}

static bool is_faults_doing(const weft_error *error) {
    weft_code code = weft_error_code(error);
    return code == WEFT_NO_MEMORY || code == WEFT_IO_FAILED || code == WEFT_UNAVAILABLE;
}

// A rank that alone repeated a step would be out of step with the other.
static weft_error *live(weft_group *group, size_t number, void *context) {
    static const struct {
        const char *name;
        weft_error *(*make)(rank *own);
    } steps[] = {
        {"start", start}, {"train", train}, {"save", save}, {"open", restore}, {NULL, save_again}};
    rank own = {context, group, NULL};
    weft_error *error = NULL;
    for (size_t i = 0; i < WF_COUNT(steps) && !error; i++) {
        bool is_exposed = !own.job->only_saving || steps[i].make == save;
        faults_enter(number == own.job->victim && is_exposed ? steps[i].name : NULL);
        error = steps[i].make(&own);
        if (is_faults_doing(error) && !fault_lasts()) {
            weft_error_free(error);
            error = steps[i].make(&own);
        }
    }
    weft_session_free(own.session);
    faults_enter(NULL);
    return error;
}

static bool has_leftovers(void) {
    glob_t found = {0};
    bool has_files = glob("model/*", 0, NULL, &found) == 0;
    globfree(&found);
    return has_files && !weft_model_exists("model");
}

static void go_together(trip *t) {
    weft_error *errors[RANKS];
    wf_folder_remove("model");
    CHECK_OK(test_on_ranks(RANKS, live, (void *)t->given, errors));
    if (weft_error_code(errors[0]) != weft_error_code(errors[1]))
        trip_fail("the ranks end differently: \"%s\" and \"%s\"", weft_error_message(errors[0]),
                  weft_error_message(errors[1]));
    if (errors[0] && !fault_lasts())
        trip_fail("the error does not pass: %s", weft_error_message(errors[0]));
    if (((const job *)t->given)->only_saving && has_leftovers())
        trip_fail("files are left over after: %s", weft_error_message(errors[0]));
    weft_error_free(errors[1]);
    if (!trip_repeats(errors[0]))
        trip_note_file(t, "noted/manifest.json");
    else
        trip_leave();
}

static void sweep_ranks(fault_kind kind, const sample *chosen) {
    job work = {.only_saving = kind == FILE_FAULT};
    weft_session_options setup = {sizeof setup, .threads = 1};
    sample_write(chosen);
    for (size_t i = 0; i < RANKS; i++)
        CHECK_OK(weft_session_open("graph.json", &setup, &work.pools[i]));
    for (; work.victim < RANKS; work.victim++) {
        wf_phrase name;
        (void)snprintf(name.text, sizeof name.text, "%s, rank %zu", chosen->name, work.victim);
        sweep(kind, &(journey){.name = name.text,
                               .make = go_together,
                               .given = &work,
                               .stride = kind == MEMORY_FAULT ? STRIDE : 1});
    }
    for (size_t i = 0; i < RANKS; i++)
        weft_session_free(work.pools[i]);
}

TEST(a_group_survives_any_failed_allocation) {
    sweep_forget_paths(); // A failure that one process survives may still part two ranks.
    sweep_ranks(MEMORY_FAULT, &table_sample);
    sweep_ranks(MEMORY_FAULT, &feature_sample);
    sweep_ranks(MEMORY_FAULT, &layer_sample);
}

TEST(a_groups_save_survives_any_failed_call_and_a_full_disk) {
    sweep_ranks(FILE_FAULT, &reader_samples[3]);
}
