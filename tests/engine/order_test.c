// Which task a thread takes next. All threads but one are held, so the order is certain.
#include <semaphore.h>
#include <string.h>

#include "api/internal.h"
#include "tests/engine/engine.h"

// ---- Stealing

enum { HOMES = 3, SEATS_AT_HOME = 3, THREADS = HOMES * SEATS_AT_HOME };

typedef struct {
    wf_task task; // first, so that its address is the job's
    struct raid *raid;
    size_t owner;
} job;

// Every thread but the thief leaves a job in its own lane, and waits until the thief has done all.
typedef struct raid {
    wf_pool *pool;
    size_t thief;
    job holds[HOMES], loot[THREADS];
    pthread_barrier_t all_held, all_left, all_done;
    size_t victims[THREADS], victim_count;
} raid;

static void note_victim(wf_task *task) {
    raid *r = ((job *)task)->raid;
    r->victims[r->victim_count++] = ((job *)task)->owner;
    if (r->victim_count == THREADS - 1)
        pthread_barrier_wait(&r->all_done);
}

static void take_part(raid *r) {
    size_t self = wf_pool_seat(r->pool).thread;
    pthread_barrier_wait(&r->all_held);
    r->loot[self] = (job){{.run = note_victim}, r, self};
    if (self != r->thief)
        wf_pool_submit(r->pool, &r->loot[self].task, 1);
    pthread_barrier_wait(&r->all_left);
    if (self != r->thief)
        pthread_barrier_wait(&r->all_done);
}

static void hold_for_raid(wf_task *task) {
    take_part(((job *)task)->raid);
}

static void run_raid(raid *r, const wf_seating *seating) {
    pthread_barrier_t *barriers[] = {&r->all_held, &r->all_left, &r->all_done};
    for (size_t i = 0; i < WF_COUNT(barriers); i++)
        CHECK(pthread_barrier_init(barriers[i], NULL, THREADS) == 0);
    CHECK_OK(wf_pool_create(seating, &r->pool));
    for (size_t home = 0; home < HOMES; home++) {
        r->holds[home] = (job){{.run = hold_for_raid}, r, 0};
        wf_pool_submit_home(r->pool, home, &r->holds[home].task, wf_pool_workers_at(r->pool, home));
    }
    take_part(r);
    wf_pool_release(r->pool);
    for (size_t i = 0; i < WF_COUNT(barriers); i++)
        pthread_barrier_destroy(barriers[i]);
}

TEST(a_worker_steals_from_its_own_numa_node_before_any_other) {
    wf_topology topology;
    CHECK_OK(wf_topology_describe("numa:3 core:3 pu:1", &topology));
    wf_seating seating = wf_seating_choose(&topology, THREADS, 0);
    for (size_t thief = 1; thief < THREADS; thief++) {
        raid r = {.thief = thief};
        run_raid(&r, &seating);
        for (size_t i = 0; i < THREADS - 1; i++)
            CHECK((r.victims[i] / SEATS_AT_HOME == thief / SEATS_AT_HOME) ==
                  (i < SEATS_AT_HOME - 1));
    }
}

// ---- The critical path

typedef struct {
    wf_task task; // first, so that its address is the hold's
    sem_t taken, released;
} hold;

static void wait_for_release(wf_task *task) {
    sem_post(&((hold *)task)->taken);
    sem_wait(&((hold *)task)->released);
}

// The op `mark` appends the first letter of its node's name to this.
static char marks[32];

static weft_error *mark(weft_invocation *call) {
    strncat(marks, weft_invocation_node_name(call), 1);
    return weft_invocation_set_output(call, 0, weft_invocation_input(call, 0));
}

static test_model open_with_marks(const char *nodes) {
    weft_op_definition op = {sizeof op, "mark", "", NAMES("x"), .run = mark};
    weft_registry *registry = NULL;
    CHECK_OK(weft_registry_create(&registry));
    CHECK_OK(weft_registry_add_op(registry, &op));
    test_model model = test_model_open(nodes, (test_machine){.threads = 2, .registry = registry});
    weft_registry_free(registry);
    return model;
}

// `nodes` lead from x, of 128 by 128, to y.
static void check_order(const char *nodes, const char *want) {
    static float x[128 * 128];
    weft_value feed = {{WEFT_DENSE, WEFT_FLOAT32, 2, {128, 128}}, .data = x};
    test_model model = open_with_marks(nodes);
    weft_call *call = test_model_prepare(&model, NAMES("x"), NAMES("y"));
    hold worker = {.task.run = wait_for_release};
    CHECK(sem_init(&worker.taken, 0, 0) == 0 && sem_init(&worker.released, 0, 0) == 0);
    wf_pool_submit(model.session->pool, &worker.task, 1);
    sem_wait(&worker.taken);
    marks[0] = '\0';
    weft_error *error = weft_call_run(call, &feed, NULL);
    sem_post(&worker.released);
    test_model_close(&model);
    CHECK_OK(error);
    CHECK_TEXT(marks, want);
}

#define MARK(name, input) NODE(name, "mark", "'" input "'", "")

// clang-format off
TEST(the_longest_chain_of_nodes_starts_first) {
    check_order(INPUT("x", "[128, 128]")
                MARK("a1", "x")
                MARK("b1", "x") MARK("b2", "b1") MARK("b3", "b2")
                MARK("c1", "x") MARK("c2", "c1") MARK("c3", "c2") MARK("c4", "c3")
                MARK("d1", "x") MARK("d2", "d1")
                Y("add", "'a1', 'b3', 'c4', 'd2'", ""),
                "ccccbbbdda");
}

TEST(a_path_is_as_long_as_its_work_and_not_its_number_of_nodes) {
    check_order(INPUT("x", "[128, 128]")
                MARK("a1", "x") MARK("a2", "a1") MARK("a3", "a2")
                MARK("b1", "x") NODE("product", "matmul", "'b1', 'x'", "")
                MARK("c1", "x")
                Y("add", "'a3', 'product', 'c1'", ""),
                "baaac");
}
// clang-format on
