#include "runtime/pool.h"

#include <sched.h>
#include <stdalign.h>
#include <stdbool.h>

#include "base/memory.h"
#include "runtime/loop.h"
#include "runtime/thread.h"

// An idle thread spins for about 100 µs, which bridges the gaps within a training step, and yields
// now and then in case the thread that it waits for needs its core.
enum { SPINS_BEFORE_SLEEP = 4096, SPINS_BETWEEN_YIELDS = 128 };

typedef struct wf_lane {
    alignas(WF_CACHE_LINE) atomic_bool locked;
    atomic_bool has_tasks; // lets idle threads look without taking the lock
    wf_task *oldest, *newest;
    wf_pool *pool;
    pthread_t thread;
} wf_lane;

// Where threads sleep. Whoever changes what they wait for and then finds `count` at 0 need not wake
// anyone, because a sleeper raises `count` before it looks for the last time.
typedef struct {
    atomic_size_t count;
    pthread_cond_t wake;
} sleepers;

struct wf_pool {
    wf_workers workers; // first, so that its address is the pool's
    atomic_size_t references;
    atomic_size_t running; // 0 tells the workers to stop
    size_t threads, started;
    wf_lane *lanes; // one a thread, then the background's
    pthread_mutex_t sleep_mutex;
    sleepers helping, not_helping;
};

static _Thread_local wf_lane *worker_lane;

static void pause_or_yield(unsigned spins) {
    if (spins % SPINS_BETWEEN_YIELDS == 0)
        sched_yield();
    else
        wf_thread_relax();
}

static void lock(wf_lane *lane) {
    unsigned spins = 0;
    while (atomic_exchange_explicit(&lane->locked, true, memory_order_acquire))
        while (atomic_load_explicit(&lane->locked, memory_order_relaxed))
            pause_or_yield(++spins);
}

static void unlock(wf_lane *lane) {
    atomic_store_explicit(&lane->locked, false, memory_order_release);
}

static void push(wf_lane *lane, wf_task *task, size_t copies) {
    lock(lane);
    *task = (wf_task){task->run, lane->newest, NULL, lane, copies};
    *(lane->newest ? &lane->newest->newer : &lane->oldest) = task;
    lane->newest = task;
    atomic_store(&lane->has_tasks, true);
    unlock(lane);
}

static void unlink_task(wf_lane *lane, const wf_task *task) {
    *(task->older ? &task->older->newer : &lane->oldest) = task->newer;
    *(task->newer ? &task->newer->older : &lane->newest) = task->older;
    if (!lane->oldest)
        atomic_store_explicit(&lane->has_tasks, false, memory_order_relaxed);
}

static wf_task *take(wf_lane *lane, bool newest) {
    if (!atomic_load(&lane->has_tasks))
        return NULL;
    lock(lane);
    wf_task *task = newest ? lane->newest : lane->oldest;
    if (task && --task->copies == 0)
        unlink_task(lane, task);
    unlock(lane);
    return task;
}

size_t wf_pool_retract(wf_task *task) {
    lock(task->lane);
    size_t copies = task->copies;
    if (copies)
        unlink_task(task->lane, task);
    task->copies = 0;
    unlock(task->lane);
    return copies;
}

static wf_task *find_task(wf_pool *pool, wf_help help) {
    if (help == WF_HELP_NONE)
        return NULL;
    size_t own = wf_pool_thread_number(pool);
    wf_task *task = take(&pool->lanes[own], true);
    for (size_t i = own + 1; !task && i < own + pool->threads; i++)
        task = take(&pool->lanes[i < pool->threads ? i : i - pool->threads], false);
    return task || help != WF_HELP_ALL ? task : take(&pool->lanes[pool->threads], false);
}

static void wake(wf_pool *pool, sleepers *group, bool all) {
    if (atomic_load(&group->count) == 0)
        return;
    pthread_mutex_lock(&pool->sleep_mutex);
    if (all)
        pthread_cond_broadcast(&group->wake);
    else
        pthread_cond_signal(&group->wake);
    pthread_mutex_unlock(&pool->sleep_mutex);
}

// Returns a task if one turns up in the last look.
static wf_task *sleep_until_woken(wf_pool *pool, atomic_size_t *pending, wf_help help) {
    sleepers *group = help == WF_HELP_NONE ? &pool->not_helping : &pool->helping;
    pthread_mutex_lock(&pool->sleep_mutex);
    atomic_fetch_add(&group->count, 1);
    wf_task *task = find_task(pool, help);
    if (!task && atomic_load(pending) != 0)
        pthread_cond_wait(&group->wake, &pool->sleep_mutex);
    atomic_fetch_sub(&group->count, 1);
    pthread_mutex_unlock(&pool->sleep_mutex);
    return task;
}

void wf_pool_wait(wf_pool *pool, atomic_size_t *pending, wf_help help) {
    unsigned spins = 0;
    while (atomic_load_explicit(pending, memory_order_acquire) != 0) {
        bool tired = ++spins > SPINS_BEFORE_SLEEP;
        wf_task *task = tired ? sleep_until_woken(pool, pending, help) : find_task(pool, help);
        if (task)
            task->run(task);
        else
            pause_or_yield(spins);
        if (task || tired)
            spins = 0;
    }
}

void wf_pool_finish(wf_pool *pool, atomic_size_t *pending, size_t count) {
    if (atomic_fetch_sub(pending, count) != count)
        return;
    wake(pool, &pool->not_helping, true);
    wake(pool, &pool->helping, true);
}

void wf_pool_submit(wf_pool *pool, wf_task *task, size_t copies) {
    push(&pool->lanes[wf_pool_thread_number(pool)], task, copies);
    wake(pool, &pool->helping, copies > 1);
}

void wf_pool_submit_background(wf_pool *pool, wf_task *task) {
    push(&pool->lanes[pool->threads], task, 1);
    wake(pool, &pool->helping, false);
}

size_t wf_pool_threads(const wf_pool *pool) {
    return pool->threads;
}

size_t wf_pool_thread_number(const wf_pool *pool) {
    return worker_lane && worker_lane->pool == pool ? (size_t)(worker_lane - pool->lanes) : 0;
}

wf_workers *wf_pool_workers(wf_pool *pool) {
    return pool->threads > 1 ? &pool->workers : NULL;
}

static void run_tiles(wf_workers *workers, size_t count, size_t grain, wf_tile_fn *tile,
                      void *context) {
    wf_loop_run((wf_pool *)workers, count, grain, tile, context);
}

static void *work(void *lane) {
    worker_lane = lane;
    wf_float_mode_enter();
    wf_pool_wait(worker_lane->pool, &worker_lane->pool->running, WF_HELP_ALL);
    return NULL;
}

static wf_error *start_workers(wf_pool *pool) {
    WF_TRY(wf_pages_alloc(&pool->lanes, pool->threads + 1, sizeof(wf_lane)));
    for (size_t i = 1; i < pool->threads; i++) {
        pool->lanes[i].pool = pool;
        WF_TRY(wf_thread_start(&pool->lanes[i].thread, "weft-worker", work, &pool->lanes[i]));
        pool->started = i;
    }
    return NULL;
}

wf_error *wf_pool_create(size_t threads, wf_pool **pool) {
    if (threads == 0 || threads > WF_MOST_THREADS)
        return wf_fail(WF_INVALID_ARGUMENT, "the number of threads must be from 1 to %d, not %zu",
                       WF_MOST_THREADS, threads);
    WF_TRY(WF_NEW(pool, 1));
    **pool = (wf_pool){.workers = {run_tiles},
                       .references = 1,
                       .running = 1,
                       .threads = threads,
                       .sleep_mutex = PTHREAD_MUTEX_INITIALIZER,
                       .helping.wake = PTHREAD_COND_INITIALIZER,
                       .not_helping.wake = PTHREAD_COND_INITIALIZER};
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
    wf_pool_finish(pool, &pool->running, 1);
    for (size_t i = 1; i <= pool->started; i++)
        pthread_join(pool->lanes[i].thread, NULL);
    wf_pages_free(pool->lanes, (pool->threads + 1) * sizeof(wf_lane));
    wf_free(pool);
}
