// The thread pool, its loops, and the machine's description.
#include <sched.h>
#include <stdint.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "runtime/threads/cgroup.h"
#include "runtime/threads/pool.h"
#include "runtime/threads/topology.h"
#include "tests/test.h"

enum { OUTER = 37, INNER = 1001, GRAIN = 7 };

typedef struct {
    wf_workers *workers;
    int visits[OUTER][INNER];
    atomic_int misshapen;
} grid;

typedef struct {
    grid *all;
    int *visits;
} grid_row;

static void visit_cells(void *context, size_t begin, size_t end) {
    const grid_row *row = context;
    row->all->misshapen += begin % GRAIN != 0 || end != WF_MIN(begin + GRAIN, INNER);
    for (size_t i = begin; i < end; i++)
        row->visits[i]++;
}

static void visit_rows(void *context, size_t begin, size_t end) {
    grid *g = context;
    for (size_t r = begin; r < end; r++)
        wf_parallel_for(g->workers, INNER, GRAIN, visit_cells, &(grid_row){g, g->visits[r]});
}

static wf_error *start_pool(size_t threads, wf_pool **pool) {
    wf_seating seating = wf_seating_plain(threads);
    return wf_pool_create(&seating, pool);
}

TEST(nested_loops_visit_each_tile_once_at_any_thread_count) {
    static const size_t thread_counts[] = {1, 2, 5, 70};
    static grid g;
    for (size_t t = 0; t < WF_COUNT(thread_counts); t++) {
        wf_pool *pool = NULL;
        CHECK_OK(start_pool(thread_counts[t], &pool));
        g.workers = wf_pool_workers(pool);
        wf_parallel_for(g.workers, OUTER, 2, visit_rows, &g);
        wf_pool_release(pool);
        size_t wrong = 0;
        for (size_t i = 0; i < (size_t)OUTER * INNER; i++)
            wrong += g.visits[i / INNER][i % INNER] != (int)t + 1;
        CHECK(wrong == 0 && g.misshapen == 0);
    }
}

typedef struct {
    wf_task task;
    wf_pool *pool;
    atomic_size_t *pending;
    size_t pending_at_start;
} numbered_task;

static void take_number(wf_task *task) {
    numbered_task *t = (numbered_task *)task;
    t->pending_at_start = *t->pending;
    wf_pool_finish(t->pool, t->pending, 1);
}

TEST(background_tasks_go_last_and_oldest_first_unless_retracted) {
    wf_pool *pool = NULL;
    CHECK_OK(start_pool(1, &pool));
    atomic_size_t pending = 3;
    numbered_task tasks[4];
    for (size_t i = 0; i < WF_COUNT(tasks); i++)
        tasks[i] = (numbered_task){{.run = take_number}, pool, &pending, 0};
    for (size_t i = 0; i < 3; i++)
        wf_pool_submit_background(pool, &tasks[i].task);
    wf_pool_submit(pool, &tasks[3].task, 1);
    CHECK(wf_task_retract(&tasks[1].task) == 1);
    wf_pool_wait(pool, &pending, WF_HELP_ALL);
    CHECK(tasks[3].pending_at_start == 3 && tasks[0].pending_at_start == 2 &&
          tasks[2].pending_at_start == 1);
    CHECK(tasks[1].pending_at_start == 0 && wf_task_retract(&tasks[0].task) == 0);
    wf_pool_release(pool);
}

TEST(a_pool_needs_a_sensible_number_of_threads) {
    wf_pool *pool = NULL;
    CHECK_FAILS(start_pool(WF_MOST_THREADS + 1, &pool), "from 1 to 1024");
}

static size_t quota_of(const char *cgroups) {
    test_write_file("cgroups", cgroups);
    return wf_cgroup_cpu_quota("cgroups", ".");
}

TEST(the_cpu_quota_is_the_least_among_a_cgroup_and_its_ancestors) {
    CHECK(wf_cgroup_cpu_quota("absent", ".") == SIZE_MAX);
    CHECK(mkdir("outer", 0777) == 0 && mkdir("outer/inner", 0777) == 0);
    test_write_file("outer/inner/cpu.max", "max 100000\n");
    CHECK(quota_of("0::/outer/inner\n") == SIZE_MAX);
    test_write_file("outer/cpu.max", "250000 100000\n");
    CHECK(quota_of("0::/outer/inner\n") == 3);
    test_write_file("cpu.max", "50000 100000\n");
    CHECK(quota_of("0::/outer/inner\n") == 1);
}

TEST(a_cpu_quota_of_version_1_counts_however_its_controller_is_mounted) {
    CHECK(mkdir("cpu", 0777) == 0 && mkdir("cpu/job", 0777) == 0);
    test_write_file("cpu/job/cpu.cfs_quota_us", "400000\n");
    test_write_file("cpu/job/cpu.cfs_period_us", "100000\n");
    CHECK(quota_of("3:cpuset:/\n2:cpu,cpuacct:/job\n0::/\n") == 4);
    CHECK(quota_of("2:cpuacct,cpu:/job\n") == 4);
    CHECK(quota_of("2:cpuacct:/\n1:cpu:/job\n0::/\n") == 4);
    CHECK(quota_of("3:cpuset:/job\n2:cpuacct:/job\n1:cpu:/\n") == SIZE_MAX);
}

TEST(the_cores_are_those_that_the_process_may_use) {
    cpu_set_t before;
    cpu_set_t one;
    CHECK(sched_getaffinity(0, sizeof before, &before) == 0);
    CHECK(wf_topology_detect().cores <= (size_t)CPU_COUNT(&before));
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
    size_t cores = wf_topology_detect().cores;
    CHECK(sched_setaffinity(0, sizeof before, &before) == 0);
    CHECK(cores == 1);
}
