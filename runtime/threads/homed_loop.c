// A loop whose items have homes: each home's workers take that home's tiles.
#include "runtime/threads/loop.h"

#include <stdalign.h>

#include "base/memory.h"
#include "runtime/profile/spans.h"

// A home's workers may all be in the midst of long tasks. After this long, reaching across to its
// memory costs less than waiting on.
enum { PATIENCE_NANOSECONDS = 200000 };

typedef struct {
    alignas(WF_CACHE_LINE) wf_task task; // first, so that its address is the part's
    struct homed_loop *loop;
    size_t begin, end;
    atomic_size_t next;
    size_t helpers; // how many were asked for
} part;

typedef struct homed_loop {
    const wf_loop *spec;
    const wf_duty *duty;
    atomic_size_t helpers; // those that may still touch the loop
    part parts[WF_MOST_HOMES];
} homed_loop;

// Returns how many items this thread took.
static size_t run_part(part *p) {
    const wf_loop *spec = p->loop->spec;
    for (size_t taken = 0;;) {
        size_t begin = atomic_fetch_add_explicit(&p->next, spec->grain, memory_order_relaxed);
        if (begin >= p->end)
            return taken;
        size_t end = begin + WF_MIN(spec->grain, p->end - begin);
        spec->tile(spec->context, begin, end);
        taken += end - begin;
    }
}

static void help(wf_task *task) {
    homed_loop *l = ((part *)task)->loop;
    uint64_t began = wf_duty_begin(l->duty);
    run_part((part *)task);
    wf_duty_end(WF_SPAN_HELP, began);
    wf_pool_finish(l->spec->pool, &l->helpers, 1);
}

// With `only`, that home has every item.
static void divide(homed_loop *l, size_t homes, int only, wf_seat seat) {
    const wf_loop *spec = l->spec;
    size_t helpers = 0;
    for (size_t home = 0; home < homes; home++) {
        part *p = &l->parts[home];
        p->task = (wf_task){.run = help};
        p->loop = l;
        p->begin = only == WF_NO_HOME ? wf_home_start(home, spec->count, homes) : 0;
        p->end = only == WF_NO_HOME  ? wf_home_start(home + 1, spec->count, homes)
                 : only == (int)home ? spec->count
                                     : 0;
        atomic_init(&p->next, p->begin);
        size_t others =
            wf_pool_workers_at(spec->pool, home) - (seat.thread && seat.home == (int)home);
        p->helpers = WF_MIN(others, wf_divide_up(p->end - p->begin, spec->grain));
        helpers += p->helpers;
    }
    atomic_init(&l->helpers, helpers);
}

static bool is_untouched(part *p) {
    return p->begin < p->end && atomic_load_explicit(&p->next, memory_order_relaxed) == p->begin;
}

// Returns how many items this thread took because no worker of their home came for them.
static size_t take_leftovers(homed_loop *l, size_t homes) {
    uint64_t deadline = wf_clock_nanoseconds() + PATIENCE_NANOSECONDS;
    size_t strayed = 0;
    for (part *p = l->parts; p < l->parts + homes; p++) {
        while (p->helpers && is_untouched(p) && wf_clock_nanoseconds() < deadline)
            sched_yield();
        strayed += is_untouched(p) ? run_part(p) : 0;
    }
    return strayed;
}

void wf_loop_run_at_homes(const wf_loop *spec, int only) {
    size_t homes = wf_pool_seating(spec->pool)->homes.count;
    wf_seat seat = wf_pool_seat(spec->pool);
    homed_loop l; // Filled member by member, which leaves the unused parts untouched.
    l.spec = spec;
    l.duty = wf_current_duty;
    divide(&l, homes, only, seat);
    for (size_t home = 0; home < homes; home++)
        if (l.parts[home].helpers)
            wf_pool_submit_home(spec->pool, home, &l.parts[home].task, l.parts[home].helpers);
    if (seat.home != WF_NO_HOME)
        run_part(&l.parts[seat.home]);
    size_t strayed = take_leftovers(&l, homes);
    for (size_t home = 0; home < homes; home++)
        if (l.parts[home].helpers)
            atomic_fetch_sub(&l.helpers, wf_task_retract(&l.parts[home].task));
    wf_pool_wait(spec->pool, &l.helpers, WF_HELP_NONE);
    if (l.duty && l.duty->log) {
        l.duty->log->items[l.duty->step].homed += spec->count;
        l.duty->log->items[l.duty->step].strayed += strayed;
    }
}
