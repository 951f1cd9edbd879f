// The back end's queues and memory. Those that inject no errors also run on a real GPU.
#include <semaphore.h>
#include <string.h>

#include "tests/cuda/use.h"
#include "tests/test.h"

enum { COUNT = 300, WIDTH = 3 };

typedef struct {
    sem_t called;
    wf_error *error;
} notice;

static void take_notice(void *context, wf_error *error) {
    notice *n = context;
    n->error = error;
    sem_post(&n->called);
}

static wf_error *await_notice(const wf_accelerator *cuda, wf_queue *queue) {
    notice n;
    CHECK(sem_init(&n.called, 0, 0) == 0);
    wf_error *error = cuda->notify(queue, take_notice, &n);
    if (!error) {
        CHECK(sem_wait(&n.called) == 0);
        error = n.error;
    }
    sem_destroy(&n.called);
    return error;
}

// One queue makes pointers to rows, and another copies them about and brings them to the host.
typedef struct {
    const wf_accelerator *cuda;
    wf_queue *producer, *consumer;
    wf_buffer made, kept, fetched;
} relay;

static wf_error *open_relay(relay *r, int gpu) {
    wf_gpu_facts facts;
    WF_TRY(r->cuda->describe(gpu, &facts));
    WF_TRY(r->cuda->queue_create(gpu, false, &r->producer));
    WF_TRY(r->cuda->queue_create(gpu, false, &r->consumer));
    r->made.allocator = r->cuda->pooled(r->producer);
    r->kept.allocator = r->cuda->lasting(gpu);
    r->fetched.allocator = r->cuda->pinned(gpu);
    WF_TRY(wf_buffer_reserve(&r->made, COUNT, sizeof(float *)));
    WF_TRY(wf_buffer_reserve(&r->kept, COUNT, sizeof(float *)));
    return wf_buffer_reserve(&r->fetched, COUNT, sizeof(float *));
}

static wf_error *run_relay(relay *r) {
    static float rows[COUNT * WIDTH];
    const wf_accelerator *cuda = r->cuda;
    cuda->begin_turn(r->producer);
    cuda->point_at_rows(r->producer, r->made.data, rows, COUNT, WIDTH);
    cuda->zero(r->producer, r->made.data, sizeof(float *));
    WF_TRY(cuda->end_turn(r->producer));

    cuda->begin_turn(r->consumer);
    cuda->follow(r->consumer, r->producer);
    size_t timer = cuda->start_timer(r->consumer);
    cuda->copy(r->consumer, WF_WITHIN_GPU, r->kept.data, r->made.data, r->made.capacity);
    cuda->copy(r->consumer, WF_FROM_GPU, r->fetched.data, r->kept.data, r->made.capacity);
    cuda->stop_timer(r->consumer, timer);
    WF_TRY(cuda->end_turn(r->consumer));

    WF_TRY(await_notice(cuda, r->consumer));
    for (size_t i = 0; i < COUNT; i++)
        CHECK(((float **)r->fetched.data)[i] == (i ? &rows[i * WIDTH] : NULL));
    WF_TRY(cuda->finish(r->consumer));
    wf_interval interval;
    WF_TRY(cuda->read_timer(r->consumer, timer, &interval));
    CHECK(timer == 0 && interval.begin < interval.end && interval.end <= wf_clock_nanoseconds());
    return NULL;
}

static void close_relay(relay *r) {
    if (r->consumer) {
        wf_error_free(r->cuda->finish(r->producer));
        wf_error_free(r->cuda->finish(r->consumer));
    }
    wf_buffer_free(&r->made);
    wf_buffer_free(&r->kept);
    wf_buffer_free(&r->fetched);
    r->cuda->queue_free(r->producer);
    r->cuda->queue_free(r->consumer);
}

static wf_error *relay_twice(const wf_accelerator *cuda, int gpu) {
    relay r = {.cuda = cuda};
    wf_error *error = open_relay(&r, gpu);
    for (int i = 0; i < 2 && !error; i++)
        error = run_relay(&r);
    close_relay(&r);
    return error;
}

TEST(work_passes_from_queue_to_queue_and_is_noticed_and_timed) {
    CHECK_OK(relay_twice(test_use_cuda(), 0));
}

TEST(a_gpu_is_described_and_goes_on_after_refusing_memory) {
    const wf_accelerator *cuda = test_use_cuda();
    wf_gpu_facts facts;
    CHECK_OK(cuda->describe(0, &facts));
    CHECK(facts.name[0] && facts.free_bytes > 0 && facts.flops > facts.memory_bytes &&
          facts.memory_bytes > facts.transfer_bytes && facts.transfer_bytes > 1e9);
    wf_queue *queue = NULL;
    CHECK_OK(cuda->queue_create(0, false, &queue));
    wf_buffer buffers[] = {{.allocator = cuda->pooled(queue)}, {.allocator = cuda->lasting(0)}};
    for (size_t i = 0; i < WF_COUNT(buffers); i++)
        CHECK_FAILS(wf_buffer_reserve(&buffers[i], 1 << 19, 1 << 20),
                    "out of memory on cuda:0: cannot allocate 524288 MiB");
    cuda->queue_free(queue);
    CHECK_OK(relay_twice(cuda, 0));
}

TEST(a_lacking_driver_or_gpu_is_named) {
    const stand_in_control *control = test_use_stand_in();
    const wf_accelerator *cuda = test_load_cuda();
    wf_gpu_facts facts;
    CHECK_FAILS(cuda->describe(1, &facts), "finds only 1 GPU");
    control->configure((stand_in_settings){.gpus = 0});
    CHECK_FAILS(cuda->describe(0, &facts), "finds no GPU");
    control->configure((stand_in_settings){.gpus = 1, .no_driver = 1});
    CHECK_FAILS(cuda->describe(0, &facts), "no NVIDIA driver is installed");
}

// Sets one setting to 1, 2, ... until the relay no longer gets that far.
static void sweep(stand_in_settings *settings, size_t *nth, const char *text) {
    const stand_in_control *control = test_use_stand_in();
    const wf_accelerator *cuda = test_load_cuda();
    size_t objects = control->counts().objects;
    size_t failures = 0;
    for (bool is_reached = true; is_reached;) {
        ++*nth;
        control->configure(*settings);
        wf_error *error = relay_twice(cuda, (int)settings->gpus - 1);
        stand_in_counts counts = control->counts();
        is_reached =
            *nth <= (nth == &settings->fail_allocation ? counts.allocations : counts.calls);
        failures += error != NULL;
        CHECK_FAILS(error, error && is_reached ? text : NULL);
        CHECK(counts.objects == objects);
    }
    CHECK(failures > *nth / 2); // The rest are in closing, which cannot fail.
}

TEST(any_call_may_fail_without_a_leak) {
    stand_in_settings settings = STAND_IN_DEFAULTS;
    sweep(&settings, &settings.fail_call, "the call was made to fail");
    settings = STAND_IN_DEFAULTS;
    sweep(&settings, &settings.break_call, "the device was made to fail");
    settings = STAND_IN_DEFAULTS;
    sweep(&settings, &settings.fail_allocation, "out of ");
}

TEST(a_second_gpu_is_current_only_while_it_is_used) {
    const stand_in_control *control = test_use_stand_in();
    stand_in_settings settings = STAND_IN_DEFAULTS;
    settings.gpus = 2;
    control->configure(settings);
    CHECK_OK(relay_twice(test_load_cuda(), 1));

    // Had the second stayed current, this would need more calls, to go to the first.
    size_t calls[2];
    for (size_t i = 0; i < WF_COUNT(calls); i++) {
        control->configure(settings);
        CHECK_OK(relay_twice(test_load_cuda(), (int)i));
        calls[i] = control->counts().calls;
    }
    CHECK(calls[0] < calls[1]);
}

TEST(a_notice_also_comes_if_the_work_fails) {
    test_use_stand_in();
    relay r = {.cuda = test_load_cuda()};
    CHECK_OK(open_relay(&r, 0));
    r.cuda->begin_turn(r.producer);
    r.cuda->zero(r.producer, r.made.data, r.made.capacity + 1);
    CHECK_OK(r.cuda->end_turn(r.producer));
    CHECK_FAILS(await_notice(r.cuda, r.producer), "cuda:0 failed: ");
    close_relay(&r);
}
