#include "runtime/threads/pool.h"

#include "runtime/profile/spans.h"
#include "runtime/threads/loop.h"
#include "runtime/threads/numa_heap.h"
#include "runtime/threads/thread.h"

// An idle thread spins for about 100 µs, which bridges the gaps within a training step.
enum { SPINS_BEFORE_SLEEP = 4096 };

// Where threads sleep. Whoever changes what they wait for and then finds `count` at 0 need not wake
// anyone, because a sleeper raises `count` before it looks for the last time.
typedef struct {
    atomic_size_t count;
    pthread_cond_t wake;
} sleepers;

// The nanoseconds that a thread has been idle, doubled. While it is idle, the low bit is set and
// the time at which that began has been subtracted, so that one load tells the total at any moment.
typedef _Atomic uint64_t idle_clock;

typedef struct {
    wf_lane lane;
    alignas(WF_CACHE_LINE) idle_clock idle;
    wf_pool *pool;
    wf_seat seat;
    pthread_t thread;
} worker;

typedef struct {
    wf_lane lane;
    sleepers idle_workers;
} home_state;

struct wf_pool {
    wf_workers loops; // first, so that its address is the pool's
    atomic_size_t references;
    atomic_size_t running; // 0 tells the workers to stop
    wf_seating seating;
    size_t threads, started;
    worker *workers; // the first has only a lane, for callers
    pthread_mutex_t sleep_mutex;
    sleepers helping_callers, not_helping;
    wf_lane background;
    home_state homes[WF_MOST_HOMES];
};

static _Thread_local worker *own_worker;

// ---- Seats

static int callers_home(const wf_seating *seating) {
    if (!seating->homes.binds)
        return 0;
    int cpu = sched_getcpu();
    for (size_t i = 0; cpu >= 0 && i < seating->homes.count; i++)
        if (CPU_ISSET(cpu, &seating->cpus[i]))
            return (int)i;
    return WF_NO_HOME;
}

wf_seat wf_pool_seat(const wf_pool *pool) {
    const worker *self = own_worker;
    return self && self->pool == pool ? self->seat : (wf_seat){0, callers_home(&pool->seating)};
}

const wf_seating *wf_pool_seating(const wf_pool *pool) {
    return &pool->seating;
}

size_t wf_pool_threads(const wf_pool *pool) {
    return pool->threads;
}

size_t wf_pool_workers_at(const wf_pool *pool, size_t home) {
    const size_t *first = pool->seating.first_thread;
    return first[home + 1] - WF_MAX(first[home], 1);
}

// ---- Waiting

// Looks in the lanes of the `count` threads from `first`, starting `offset` into them.
static wf_task *steal(wf_pool *pool, size_t first, size_t count, size_t offset) {
    wf_task *task = NULL;
    for (size_t i = offset; !task && i < offset + count; i++)
        task = wf_lane_take(&pool->workers[first + (i < count ? i : i - count)].lane);
    return task;
}

static wf_task *find_at_home(wf_pool *pool, wf_seat seat) {
    const size_t *first = &pool->seating.first_thread[seat.home];
    wf_task *task = wf_lane_take(&pool->homes[seat.home].lane);
    return task ? task
                : steal(pool, first[0], first[1] - first[0],
                        seat.thread ? seat.thread - first[0] : 0);
}

static wf_task *find_task(wf_pool *pool, wf_seat seat, wf_help help) {
    if (help == WF_HELP_NONE)
        return NULL;
    wf_task *task = seat.home == WF_NO_HOME ? NULL : find_at_home(pool, seat);
    if (!task && (pool->seating.homes.count > 1 || seat.home == WF_NO_HOME))
        task = steal(pool, 0, pool->threads, seat.thread);
    return task || help != WF_HELP_ALL ? task : wf_lane_take(&pool->background);
}

// Returns a task if one turns up in the last look.
static wf_task *sleep_until_woken(wf_pool *pool, wf_seat seat, atomic_size_t *pending,
                                  wf_help help) {
    sleepers *group = help == WF_HELP_NONE        ? &pool->not_helping
                      : pending == &pool->running ? &pool->homes[seat.home].idle_workers
                                                  : &pool->helping_callers;
    pthread_mutex_lock(&pool->sleep_mutex);
    atomic_fetch_add(&group->count, 1);
    wf_task *task = find_task(pool, seat, help);
    if (!task && atomic_load(pending) != 0)
        pthread_cond_wait(&group->wake, &pool->sleep_mutex);
    atomic_fetch_sub(&group->count, 1);
    pthread_mutex_unlock(&pool->sleep_mutex);
    return task;
}

// Returns NULL once nothing is pending.
static wf_task *await_task(wf_pool *pool, wf_seat seat, atomic_size_t *pending, wf_help help) {
    wf_task *task = NULL;
    for (unsigned spins = 1; !task && atomic_load_explicit(pending, memory_order_acquire);
         spins++) {
        wf_thread_spin(spins);
        bool tired = spins % SPINS_BEFORE_SLEEP == 0;
        task = tired ? sleep_until_woken(pool, seat, pending, help) : find_task(pool, seat, help);
    }
    return task;
}

static void work_until(wf_pool *pool, atomic_size_t *pending, wf_help help, idle_clock *idle) {
    while (atomic_load_explicit(pending, memory_order_acquire) != 0) {
        wf_seat seat = wf_pool_seat(pool);
        wf_task *task = find_task(pool, seat, help);
        if (!task) {
            uint64_t before = *idle - 2 * wf_clock_nanoseconds();
            atomic_store_explicit(idle, before | 1, memory_order_relaxed);
            task = await_task(pool, seat, pending, help);
            atomic_store_explicit(idle, before + 2 * wf_clock_nanoseconds(), memory_order_relaxed);
        }
        if (task)
            task->run(task);
    }
}

uint64_t wf_pool_wait(wf_pool *pool, atomic_size_t *pending, wf_help help) {
    idle_clock idle = 0;
    work_until(pool, pending, help, &idle);
    return idle / 2;
}

uint64_t wf_pool_idle_nanoseconds(const wf_pool *pool, size_t thread) {
    uint64_t idle = pool->workers[thread].idle;
    return (idle & 1 ? idle + 2 * wf_clock_nanoseconds() : idle) / 2;
}

// ---- Waking

// Returns whether anyone was asleep.
static bool wake(wf_pool *pool, sleepers *group, bool all) {
    if (atomic_load(&group->count) == 0)
        return false;
    pthread_mutex_lock(&pool->sleep_mutex);
    if (all)
        pthread_cond_broadcast(&group->wake);
    else
        pthread_cond_signal(&group->wake);
    pthread_mutex_unlock(&pool->sleep_mutex);
    return true;
}

// Wakes everyone or one worker, the nearest first, or failing that the callers.
static void wake_helpers(wf_pool *pool, int near, bool all) {
    size_t homes = pool->seating.homes.count;
    for (size_t i = 0; i < homes; i++)
        if (wake(pool, &pool->homes[((size_t)WF_MAX(near, 0) + i) % homes].idle_workers, all) &&
            !all)
            return;
    wake(pool, &pool->helping_callers, true);
}

void wf_pool_finish(wf_pool *pool, atomic_size_t *pending, size_t count) {
    if (atomic_fetch_sub(pending, count) != count)
        return;
    wake(pool, &pool->not_helping, true);
    wake(pool, &pool->helping_callers, true);
}

void wf_pool_submit(wf_pool *pool, wf_task *task, size_t copies) {
    wf_seat seat = wf_pool_seat(pool);
    wf_lane_push(&pool->workers[seat.thread].lane, task, copies);
    wake_helpers(pool, seat.home, copies > 1);
}

void wf_pool_submit_home(wf_pool *pool, size_t home, wf_task *task, size_t copies) {
    wf_lane_push(&pool->homes[home].lane, task, copies);
    // A worker is a caller too while an op of the program's runs another session on this pool.
    if (!wake(pool, &pool->homes[home].idle_workers, copies > 1))
        wake(pool, &pool->helping_callers, true);
}

void wf_pool_submit_background(wf_pool *pool, wf_task *task) {
    wf_lane_push(&pool->background, task, 1);
    wake_helpers(pool, 0, false);
}

// ---- Loops

static void run_tiles(wf_workers *workers, size_t count, size_t grain, wf_tile_fn *tile,
                      void *context, bool at_homes) {
    wf_loop loop = {(wf_pool *)workers, count, grain, tile, context};
    size_t homes = loop.pool->seating.homes.count;
    // The duty is another pool's if a user's op runs this session.
    const wf_duty *duty = wf_current_duty;
    int only = duty && duty->home < (int)homes ? duty->home : WF_NO_HOME;
    if (homes > 1 && (at_homes || only != WF_NO_HOME))
        wf_loop_run_at_homes(&loop, only);
    else
        wf_loop_run(&loop);
}

wf_workers *wf_pool_workers(wf_pool *pool) {
    return pool->threads > 1 ? &pool->loops : NULL;
}

// ---- Starting and stopping

static void *work(void *argument) {
    worker *self = own_worker = argument;
    const wf_seating *seating = &self->pool->seating;
    // If the allowed CPUs have changed since they were seated, the thread works where it is.
    if (seating->homes.binds &&
        sched_setaffinity(0, sizeof(cpu_set_t), &seating->cpus[self->seat.home]) == 0)
        wf_numa_heap_enter(seating->homes.nodes[self->seat.home]);
    wf_float_mode_enter();
    work_until(self->pool, &self->pool->running, WF_HELP_ALL, &self->idle);
    return NULL;
}

static wf_error *start_workers(wf_pool *pool) {
    WF_TRY(wf_pages_alloc(&pool->workers, pool->threads, sizeof(worker)));
    for (size_t i = 1; i < pool->threads; i++) {
        worker *w = &pool->workers[i];
        w->pool = pool;
        w->seat = (wf_seat){i, (int)wf_seating_home_of_thread(&pool->seating, i)};
        WF_TRY(wf_thread_start(&w->thread, "weft-worker", work, w));
        pool->started = i;
    }
    return NULL;
}

wf_error *wf_pool_check_threads(size_t threads) {
    if (threads > 0 && threads <= WF_MOST_THREADS)
        return NULL;
    return wf_fail(WF_INVALID_ARGUMENT, "the number of threads must be from 1 to %d, not %zu",
                   WF_MOST_THREADS, threads);
}

wf_error *wf_pool_create(const wf_seating *seating, wf_pool **pool) {
    WF_TRY(wf_pool_check_threads(wf_seating_threads(seating)));
    WF_TRY(wf_pages_alloc(pool, 1, sizeof **pool));
    **pool = (wf_pool){.loops = {run_tiles, wf_seating_threads(seating)},
                       .references = 1,
                       .running = 1,
                       .seating = *seating,
                       .threads = wf_seating_threads(seating),
                       .sleep_mutex = PTHREAD_MUTEX_INITIALIZER,
                       .helping_callers.wake = PTHREAD_COND_INITIALIZER,
                       .not_helping.wake = PTHREAD_COND_INITIALIZER};
    for (size_t i = 0; i < seating->homes.count; i++)
        (*pool)->homes[i].idle_workers.wake = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    wf_error *error = start_workers(*pool);
    if (error) {
        wf_pool_release(*pool);
        *pool = NULL;
    }
    return error;
}

wf_pool *wf_pool_retain(wf_pool *pool) {
    atomic_fetch_add(&pool->references, 1);
    return pool;
}

void wf_pool_release(wf_pool *pool) {
    if (!pool || atomic_fetch_sub(&pool->references, 1) > 1)
        return;
    pool->running = 0;
    wake_helpers(pool, 0, true);
    for (size_t i = 1; i <= pool->started; i++)
        pthread_join(pool->workers[i].thread, NULL);
    wf_pages_free(pool->workers, pool->threads * sizeof(worker));
    wf_pages_free(pool, sizeof *pool);
}
