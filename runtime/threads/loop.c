// Each thread starts at the front of its own share of the tiles, then takes from the back of the
// others'. So, loop after loop, a thread tends to get the rows that are already in its cache.
#include "runtime/threads/loop.h"

#include <stdalign.h>
#include <stdbool.h>

#include "base/memory.h"
#include "runtime/profile/spans.h"

enum { MOST_SHARES = 64 };

// A thread may take a tile from one end only after it has lowered `left`, so the ends never cross.
typedef struct {
    alignas(WF_CACHE_LINE) atomic_ptrdiff_t left;
    atomic_size_t front, back;
} share;

typedef struct {
    wf_task task; // first, so that its address is the loop's
    wf_loop spec;
    const wf_duty *duty;
    size_t share_count;
    atomic_size_t helpers; // those that may still touch the loop
    share shares[MOST_SHARES];
} loop;

static bool claim(share *tiles) {
    return atomic_load_explicit(&tiles->left, memory_order_relaxed) > 0 &&
           atomic_fetch_sub_explicit(&tiles->left, 1, memory_order_relaxed) > 0;
}

static void run_tile(const loop *l, size_t index) {
    const wf_loop *spec = &l->spec;
    size_t begin = index * spec->grain;
    spec->tile(spec->context, begin, begin + WF_MIN(spec->grain, spec->count - begin));
}

static void run_shares(loop *l) {
    size_t own = wf_pool_seat(l->spec.pool).thread % l->share_count;
    while (claim(&l->shares[own]))
        run_tile(l, atomic_fetch_add_explicit(&l->shares[own].front, 1, memory_order_relaxed));
    for (size_t i = 1; i < l->share_count; i++) {
        share *other = &l->shares[(own + i) % l->share_count];
        while (claim(other))
            run_tile(l, atomic_fetch_sub_explicit(&other->back, 1, memory_order_relaxed) - 1);
    }
}

static void help(wf_task *task) {
    loop *l = (loop *)task;
    uint64_t began = wf_duty_begin(l->duty);
    run_shares(l);
    wf_duty_end(WF_SPAN_HELP, began);
    wf_pool_finish(l->spec.pool, &l->helpers, 1);
}

static void divide(loop *l, size_t tiles) {
    for (size_t i = 0; i < l->share_count; i++) {
        size_t front = tiles * i / l->share_count;
        size_t back = tiles * (i + 1) / l->share_count;
        atomic_init(&l->shares[i].left, (ptrdiff_t)(back - front));
        atomic_init(&l->shares[i].front, front);
        atomic_init(&l->shares[i].back, back);
    }
}

void wf_loop_run(const wf_loop *spec) {
    wf_pool *pool = spec->pool;
    size_t tiles = wf_divide_up(spec->count, spec->grain);
    size_t threads = WF_MIN(wf_pool_threads(pool), tiles);
    loop l; // Filled member by member, which leaves the unused shares untouched.
    l.task.run = help;
    l.task.urgency = 0; // A node that is ready keeps a thread busy with no barrier to wait at.
    l.spec = *spec;
    l.duty = wf_current_duty;
    l.share_count = WF_MIN(threads, MOST_SHARES);
    atomic_init(&l.helpers, threads - 1);
    divide(&l, tiles);

    wf_pool_submit(pool, &l.task, threads - 1);
    run_shares(&l);
    atomic_fetch_sub(&l.helpers, wf_task_retract(&l.task));
    // The wait is at most one tile long, which is less than another task might take.
    wf_pool_wait(pool, &l.helpers, WF_HELP_NONE);
}
