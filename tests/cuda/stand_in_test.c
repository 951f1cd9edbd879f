// The stand-in must run right code rightly, and catch each kind of wrong code.
#include <dlfcn.h>
#include <math.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/module.h"
#include "tests/cuda/planted.h"
#include "tests/cuda/use.h"
#include "tests/test.h"

enum { ROOM = 16 << 10 };

static const wf_accelerator *cuda;
static const planted_kernels *planted;
static const stand_in_control *control;
static wf_queue *queue;
static wf_buffer device, pinned;

static void set_up(bool tf32) {
    test_use_stand_in();
    const void *table = NULL;
    CHECK_OK(wf_module_load("planted", &table));
    cuda = table;
    void *module = dlopen(test_cuda_path("weft-planted.so"), RTLD_NOW);
    CHECK(module);
    planted = dlsym(module, "stand_in_planted_table");
    control = dlsym(module, "stand_in_control_table");
    CHECK(planted && control);
    control->configure(STAND_IN_DEFAULTS);
    CHECK_OK(cuda->queue_create(0, tf32, &queue));
    device = (wf_buffer){.allocator = cuda->lasting(0)};
    pinned = (wf_buffer){.allocator = cuda->pinned(0)};
    CHECK_OK(wf_buffer_reserve(&device, ROOM, 1));
    CHECK_OK(wf_buffer_reserve(&pinned, ROOM, 1));
    cuda->begin_turn(queue);
}

// Waits for the turn's work, and starts the next turn with a sound device.
static wf_error *settle(void) {
    wf_error *error = cuda->end_turn(queue);
    error = wf_error_first(error, cuda->finish(queue));
    stand_in_settings settings = STAND_IN_DEFAULTS;
    settings.gpus = 2;
    if (error)
        control->configure(settings);
    cuda->begin_turn(queue);
    return error;
}

static void tear_down(void) {
    CHECK_OK(cuda->end_turn(queue));
    cuda->queue_free(queue);
    wf_buffer_free(&device);
    wf_buffer_free(&pinned);
    CHECK(control->counts().objects == 0);
}

static bool reverses(bool with_barrier) {
    int *items = pinned.data;
    for (int i = 0; i < 2 * PLANTED_BLOCK; i++)
        items[i] = i;
    planted->reverse(queue, items, 2, with_barrier);
    CHECK_OK(settle());
    for (int i = 0; i < 2 * PLANTED_BLOCK; i++)
        if (items[i] != (i ^ (PLANTED_BLOCK - 1)))
            return false;
    return true;
}

TEST(a_missing_barrier_is_caught_even_after_a_run_that_had_it) {
    set_up(false);
    CHECK(reverses(true) && reverses(true));
    CHECK(!reverses(false) && !reverses(false));
    tear_down();
}

static void check_exchanges(const planted_exchanges *got, int own, int staying) {
    CHECK(got->broadcast == own / 8 * 8 + 3);
    CHECK(got->up == (own % 32 < 2 ? own : own - 2));
    CHECK(got->down == (own % 16 < 14 ? own + 2 : own));
    CHECK(got->across == (own ^ 1));
    CHECK(got->wide == (uint64_t)(own / 32 * 32 + 1) << 40);
    CHECK(got->odd_lanes == (own / 32 < staying / 32 ? 0xAAAAAAAA : 0xAAAA));
    CHECK(got->multiples_of_three == (staying + 2) / 3);
    CHECK(got->half_sum == own / 16 * 256 + 120);
}

TEST(threads_exchange_values_in_either_order_and_without_those_that_ended) {
    set_up(false);
    const int staying[] = {PLANTED_BLOCK, PLANTED_BLOCK, 80, 80};
    for (size_t run = 0; run < WF_COUNT(staying); run++) {
        memset(pinned.data, 0, ROOM);
        planted->exchange(queue, pinned.data, staying[run]);
        CHECK_OK(settle());
        for (int i = 0; i < staying[run]; i++)
            check_exchanges((planted_exchanges *)pinned.data + i, i, staying[run]);
    }
    planted->deadlock(queue);
    CHECK_FAILS(settle(), "wait for each other forever");
    CHECK(reverses(true));
    tear_down();
}

TEST(a_missing_wait_is_caught) {
    set_up(false);
    float *host = pinned.data;
    host[0] = 1, host[1] = 2;
    planted->copy_floats(queue, &host[1], &host[0], 1);
    CHECK(host[1] == 2);
    CHECK_OK(settle());
    CHECK(host[1] == 1);
    tear_down();
}

TEST(a_missing_dependency_between_queues_is_caught) {
    set_up(false);
    wf_queue *producer = NULL;
    CHECK_OK(cuda->queue_create(0, false, &producer));
    cuda->begin_turn(producer);
    cuda->zero(producer, device.data, sizeof(float));
    CHECK_OK(cuda->end_turn(producer));
    float *host = pinned.data;
    planted->copy_floats(queue, host, device.data, 1);
    CHECK_OK(settle());
    CHECK(isnan(*host));
    cuda->follow(queue, producer);
    planted->copy_floats(queue, host, device.data, 1);
    CHECK_OK(settle());
    CHECK(*host == 0);
    cuda->queue_free(producer);
    tear_down();
}

TEST(overruns_are_caught) {
    set_up(false);
    wf_buffer three = {.allocator = cuda->pooled(queue)};
    CHECK_OK(wf_buffer_reserve(&three, 3, sizeof(float)));
    planted->copy_floats(queue, three.data, device.data, 3);
    CHECK_OK(settle());
    planted->copy_floats(queue, three.data, device.data, 4);
    CHECK_FAILS(settle(), "thread 3 of block 0 wrote 4 bytes past the end of a block");
    planted->copy_floats(queue, pinned.data, (float *)device.data + ROOM / sizeof(float), 1);
    CHECK_FAILS(settle(), "read 4 bytes past the end of a block");
    cuda->copy(queue, WF_FROM_GPU, pinned.data, three.data, 13);
    CHECK_FAILS(settle(), "touched 13 bytes past the end of a block");
    planted->multiply(queue, device.data, device.data, three.data);
    CHECK_FAILS(settle(), "cuBLAS touched 16 bytes past the end of a block");
    wf_buffer_free(&three);
    tear_down();
}

TEST(a_kernel_may_touch_only_live_aligned_memory_of_its_own_device) {
    set_up(false);
    float ordinary = 0;
    planted->copy_floats(queue, device.data, &ordinary, 1);
    CHECK_FAILS(settle(), "read 4 bytes of ordinary host memory");
    planted->copy_float4(queue, device.data, (float *)pinned.data + 2);
    CHECK_FAILS(settle(), "misaligned");

    wf_buffer other = {.allocator = cuda->lasting(1)};
    CHECK_OK(wf_buffer_reserve(&other, 1, sizeof(float)));
    planted->copy_floats(queue, device.data, other.data, 1);
    CHECK_FAILS(settle(), "of another device's memory");
    wf_buffer_free(&other);

    wf_buffer early = {.allocator = cuda->pinned(0)};
    CHECK_OK(wf_buffer_reserve(&early, 1, sizeof(float)));
    planted->copy_floats(queue, device.data, early.data, 1);
    wf_buffer_free(&early);
    CHECK_FAILS(settle(), "not allocated at that point");
    tear_down();
}

static void exit_with_signal(int number) {
    _exit(number);
}

static int status_after_reading(const volatile char *memory) {
    pid_t child = fork();
    if (child == 0) {
        (void)signal(SIGSEGV, exit_with_signal);
        (void)*memory;
        _exit(0);
    }
    int status = 0;
    CHECK(child > 0 && waitpid(child, &status, 0) == child && WIFEXITED(status));
    return WEXITSTATUS(status);
}

TEST(the_host_cannot_touch_device_memory) {
    set_up(false);
    cuda->zero(queue, device.data, ROOM);
    CHECK_OK(settle());
    CHECK(status_after_reading(pinned.data) == 0);
    CHECK(status_after_reading(device.data) == SIGSEGV);
    tear_down();
}

TEST(cub_sorts_stably) {
    set_up(false);
    int(*items)[4] = pinned.data;
    memcpy(items, (int[4][4]){{0x102, 0x301, 0x002, 0x100}, {0}, {1, 10, 100, 1000}},
           sizeof(int[4][4]));
    planted->sort(queue, &items[0], &items[2]);
    CHECK_OK(settle());
    CHECK(memcmp(items[1], (int[]){0x100, 0x301, 0x102, 0x002}, sizeof items[1]) == 0);
    CHECK(memcmp(items[3], (int[]){1000, 10, 1, 100}, sizeof items[3]) == 0);
    tear_down();
}

TEST(products_round_their_operands_only_with_tf32) {
    for (int tf32 = 0; tf32 <= 1; tf32++) {
        set_up(tf32);
        float *x = pinned.data;
        memcpy(x, (float[]){4097, 2, 3, 4, 1, 0, 2, 1}, sizeof(float[8]));
        planted->multiply(queue, x, x + 4, x + 8);
        CHECK_OK(settle());
        CHECK(x[8] == (tf32 ? 4102 : 4103) && x[9] == 10 && x[10] == 3 && x[11] == 4);
        tear_down();
    }
}
