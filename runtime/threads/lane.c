#include "runtime/threads/lane.h"

#include "runtime/threads/thread.h"

// A task overtakes at most this many, so that a push takes bounded time however wide the graph is.
enum { MOST_OVERTAKEN = 32 };

static void lock(wf_lane *lane) {
    unsigned spins = 0;
    while (atomic_exchange_explicit(&lane->locked, true, memory_order_acquire))
        while (atomic_load_explicit(&lane->locked, memory_order_relaxed))
            wf_thread_spin(++spins);
}

static void unlock(wf_lane *lane) {
    atomic_store_explicit(&lane->locked, false, memory_order_release);
}

void wf_lane_push(wf_lane *lane, wf_task *task, size_t copies) {
    lock(lane);
    wf_task *before = lane->last;
    for (size_t i = 0; i < MOST_OVERTAKEN && before && before->urgency < task->urgency; i++)
        before = before->before;
    wf_task **link = before ? &before->after : &lane->first;
    *task = (wf_task){task->run, task->urgency, before, *link, lane, copies};
    *(task->after ? &task->after->before : &lane->last) = task;
    *link = task;
    atomic_store(&lane->has_tasks, true);
    unlock(lane);
}

static void unlink_task(wf_lane *lane, const wf_task *task) {
    *(task->before ? &task->before->after : &lane->first) = task->after;
    *(task->after ? &task->after->before : &lane->last) = task->before;
    if (!lane->first)
        atomic_store_explicit(&lane->has_tasks, false, memory_order_relaxed);
}

wf_task *wf_lane_take(wf_lane *lane) {
    if (!atomic_load(&lane->has_tasks))
        return NULL;
    lock(lane);
    wf_task *task = lane->first;
    if (task && --task->copies == 0)
        unlink_task(lane, task);
    unlock(lane);
    return task;
}

size_t wf_task_retract(wf_task *task) {
    lock(task->lane);
    size_t copies = task->copies;
    if (copies)
        unlink_task(task->lane, task);
    task->copies = 0;
    unlock(task->lane);
    return copies;
}
