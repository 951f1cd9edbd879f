// Whatever the threads do, and whatever goes wrong, random graphs give one thread's results.
#include <pthread.h>
#include <stdio.h>

#include "base/memory.h"
#include "tests/engine/random_graph.h"

static const random_machine serial = {.threads = 1};

static void step_until(random_model *self, int64_t steps) {
    while (weft_session_step(self->model.session) < steps)
        CHECK_OK(random_model_step(self));
}

static uint64_t hash_of_steps(uint64_t seed, random_machine machine, int64_t steps) {
    random_model self;
    random_model_open(&self, seed, machine);
    step_until(&self, steps);
    random_model_close(&self);
    return self.hash;
}

TEST(random_graphs_give_the_serial_results_on_any_machine) {
    enum { SEEDS = 5, STEPS = 2 };
    static const random_machine machines[] = {
        {.threads = 2},
        {.threads = 5},
        {.threads = 2, .numa_nodes = 2}, // The first home has only the caller.
        {.threads = 6, .numa_nodes = 3},
        {.threads = 3, .numa_nodes = 8}, // Some nodes are pinned where there is no thread.
    };
    uint64_t previous = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        uint64_t want = hash_of_steps(seed, serial, STEPS);
        CHECK(want != previous);
        previous = want;
        for (size_t i = 0; i < WF_COUNT(machines); i++)
            if (hash_of_steps(seed, machines[i], STEPS) != want)
                FAIL("seed %d differs on machine %zu", (int)seed, i);
    }
}

// ---- Faults

static wf_phrase error_when_all_gates_fail(uint64_t seed, random_machine machine) {
    random_model self;
    random_model_open(&self, seed, machine);
    self.fault = FAULT_FAIL_ALL;
    weft_error *error = random_model_step(&self);
    CHECK(error);
    wf_phrase message;
    (void)snprintf(message.text, sizeof message.text, "%s", weft_error_message(error));
    weft_error_free(error);
    random_model_close(&self);
    return message;
}

TEST(of_several_failures_the_one_that_a_single_thread_meets_is_reported) {
    enum { SEEDS = 4 };
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        wf_phrase want = error_when_all_gates_fail(seed, serial);
        wf_phrase got = error_when_all_gates_fail(seed, (random_machine){4, 2, NULL});
        CHECK_TEXT(got.text, want.text);
    }
}

// A cancellation that comes after a run's last look at it fails the next run instead.
static void check_fault_at(random_model *self, fault_kind fault, int call) {
    self->fault = fault;
    self->faulty_call = call;
    weft_error *error = random_model_step(self);
    self->fault = FAULT_NONE;
    if (!error && fault == FAULT_CANCEL)
        error = random_model_step(self);
    CHECK(weft_error_code(error) == (fault == FAULT_FAIL ? WEFT_UNAVAILABLE : WEFT_CANCELLED));
    weft_error_free(error);
}

// Each call of a gate in turn meets the fault, between steps that succeed.
static void check_faults_everywhere(random_model *self, uint64_t seed, fault_kind fault) {
    step_until(self, 1);
    int calls = self->calls;
    CHECK(calls >= 4);
    for (int call = 1; call <= calls; call++) {
        check_fault_at(self, fault, call);
        step_until(self, 1 + call);
    }
    CHECK(self->hash == hash_of_steps(seed, serial, 1 + calls));
}

static void check_faults_on_two_machines(fault_kind fault, uint64_t seed) {
    static const random_machine machines[] = {{.threads = 3}, {.threads = 4, .numa_nodes = 2}};
    for (size_t i = 0; i < WF_COUNT(machines); i++) {
        random_model self;
        random_model_open(&self, seed + i, machines[i]);
        check_faults_everywhere(&self, seed + i, fault);
        random_model_close(&self);
    }
}

TEST(a_failure_anywhere_changes_nothing_and_leaves_the_pool_usable) {
    check_faults_on_two_machines(FAULT_FAIL, 20);
}

TEST(a_cancellation_anywhere_changes_nothing_and_leaves_the_pool_usable) {
    check_faults_on_two_machines(FAULT_CANCEL, 30);
}

enum { BYSTANDERS_STEPS = 8 };

// Returns an error.
static void *stand_by(void *model) {
    weft_error *error = NULL;
    for (size_t i = 0; !error && i < BYSTANDERS_STEPS; i++)
        error = random_model_step(model);
    return error;
}

TEST(failures_do_not_disturb_another_session_on_the_same_pool) {
    static random_model failing, bystander; // The thread may outlive a check that fails.
    random_model_open(&failing, 40, (random_machine){4, 2, NULL});
    random_model_open(&bystander, 41, (random_machine){0, 2, failing.model.session});
    pthread_t thread;
    void *error = NULL;
    CHECK(pthread_create(&thread, NULL, stand_by, &bystander) == 0);
    check_faults_everywhere(&failing, 40, FAULT_FAIL);
    CHECK(pthread_join(thread, &error) == 0);
    CHECK_OK(error);
    CHECK(bystander.hash == hash_of_steps(41, serial, BYSTANDERS_STEPS));
    random_model_close(&failing);
    random_model_close(&bystander);
}
