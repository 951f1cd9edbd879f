// The checks that every case goes through.
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "backends/cpu/kernels.h"
#include "base/memory.h"
#include "tests/kernels/arrays.h"
#include "tests/ops/trial.h"

// The large batch is cut into several tiles by every op.
enum { SMALL_BATCH = 5, LARGE_BATCH = 4111 };

#define FAIL_TRIAL(t, format, ...)                                                                 \
    FAIL("batch %" PRId64 ", first input [%s]: " format " in %s", (t)->options.batch,              \
         (t)->input_count ? (t)->test_case->inputs[0].shape : "", __VA_ARGS__,                     \
         (t)->test_case->nodes)

static const float *floats(const weft_value *value) {
    return value->data;
}

// ---- Gradients

static void check_slope(trial *t, size_t input, size_t element, float *above, float *below) {
    const float step = 0x1p-9F;
    float x = floats(&t->inputs[input])[element];
    trial_forward(t, input, element, x + step, above);
    trial_forward(t, input, element, x - step, below);
    double rise = 0;
    double squared_sizes = 0;
    for (size_t i = test_element_count(&t->y.type); i-- > 0;) {
        double upstream = floats(&t->upstream)[i];
        if (above[i] != below[i]) {
            rise += upstream * ((double)above[i] - below[i]);
            squared_sizes += pow(upstream * above[i], 2);
        }
    }
    double slope = rise / (2 * step);
    double rounding = 4 * FLT_EPSILON * sqrt(squared_sizes) / step;
    double want = t->test_case->step ? t->test_case->step(slope) : slope;
    double got = floats(&t->gradients[input])[element];
    if (!(fabs(got - want) <= 1e-3 * (1 + fabs(want)) + rounding))
        FAIL_TRIAL(t, "the gradient by %s[%zu] is %g, but differences give %g",
                   t->test_case->inputs[input].name, element, got, want);
}

// Checks about `most` elements of each input, spread evenly from its end.
static void check_gradients(const op_case *c, trial_options options, size_t most) {
    trial t;
    trial_run(&t, c, options);
    size_t outputs = test_element_count(&t.y.type);
    float *ys = NULL;
    CHECK_OK(WF_NEW(&ys, 2 * outputs));
    for (size_t input = 0; input < t.input_count; input++) {
        const weft_type *type = &t.inputs[input].type;
        const weft_value *gradient = &t.gradients[input];
        if (!gradient->data)
            continue;
        if (gradient->type.rank != type->rank ||
            memcmp(gradient->type.shape, type->shape, (size_t)type->rank * sizeof(int64_t)) != 0)
            FAIL_TRIAL(&t, "the gradient by %s has another shape", c->inputs[input].name);
        size_t count = test_element_count(type);
        for (size_t back = 0; back < count; back += 1 + count / most)
            check_slope(&t, input, count - 1 - back, ys, ys + outputs);
    }
    wf_free(ys);
    trial_free(&t);
}

SERIAL_TEST(gradients_match_finite_differences) {
    for (const op_case *c = op_cases; c->nodes; c++)
        check_gradients(c, (trial_options){.batch = SMALL_BATCH}, SIZE_MAX);
}

SERIAL_TEST(gradients_match_in_batches_of_no_rows_and_of_one) {
    for (const op_case *c = op_cases; c->nodes; c++) {
        check_gradients(c, (trial_options){.batch = 0}, 4);
        check_gradients(c, (trial_options){.batch = 0, .static_shapes = true}, 4);
        check_gradients(c, (trial_options){.batch = 1}, 8);
    }
}

SERIAL_TEST(gradients_match_in_a_large_batch) {
    for (const op_case *c = op_cases; c->nodes; c++)
        if (!c->has_kinks)
            check_gradients(c, (trial_options){.batch = LARGE_BATCH}, 3);
}

// ---- Two ways of running one case

typedef bool agreement(const weft_value *got, const weft_value *want);

static void compare(const trial *got, const trial *want, agreement *agree) {
    if (!agree(&got->y, &want->y))
        FAIL_TRIAL(got, "%s differs", "y");
    for (size_t i = 0; i < got->input_count; i++)
        if (got->gradients[i].data && !agree(&got->gradients[i], &want->gradients[i]))
            FAIL_TRIAL(got, "the gradient by %s differs", got->test_case->inputs[i].name);
}

static void check_same_bits(trial_options one, trial_options other) {
    for (const op_case *c = op_cases; c->nodes; c++) {
        trial got;
        trial want;
        trial_run(&got, c, one);
        trial_run(&want, c, other);
        compare(&got, &want, test_same_bits);
        trial_free(&got);
        trial_free(&want);
    }
}

TEST(static_shapes_change_no_bit) {
    check_same_bits((trial_options){.batch = SMALL_BATCH, .static_shapes = true},
                    (trial_options){.batch = SMALL_BATCH});
}

TEST(threads_change_no_bit) {
    check_same_bits((trial_options){.batch = LARGE_BATCH, .machine.threads = 3},
                    (trial_options){.batch = LARGE_BATCH});
}

TEST(the_callers_buffers_change_no_bit_and_are_not_overrun) {
    check_same_bits((trial_options){.batch = 37, .unfused = true, .bound = true},
                    (trial_options){.batch = 37});
}

SERIAL_TEST(fusions_change_no_bit) {
    EACH_TABLE (k) {
        trial_options fused = {.batch = 37, .machine.kernels = k->name};
        trial_options unfused = fused;
        unfused.unfused = true;
        check_same_bits(fused, unfused);
    }
}

// Without the hardware, this shows only that the emulation repeats itself.
SERIAL_TEST(emulated_avx512_has_the_bits_of_the_hardware) {
    trial_options emulated = {.batch = 37, .machine.kernels = wf_cpu_kernels_emulated.name};
    bool present = strcmp(wf_cpu_kernels_at(0)->name, "avx512") == 0;
    check_same_bits(emulated, present ? (trial_options){.batch = 37} : emulated);
}

SERIAL_TEST(tuned_kernels_match_the_reference) {
    for (const op_case *c = op_cases; c->nodes; c++) {
        trial want;
        trial_run(&want, c, (trial_options){.batch = 67, .machine.kernels = "reference"});
        EACH_TABLE (k) {
            if (k == reference_table())
                continue;
            trial got;
            trial_run(&got, c, (trial_options){.batch = 67, .machine.kernels = k->name});
            compare(&got, &want, test_is_close);
            trial_free(&got);
        }
        trial_free(&want);
    }
}

static bool starts_with_batch(const weft_value *value) {
    return value->type.rank > 0 && value->type.shape[0] == LARGE_BATCH;
}

static bool ends_alike(const weft_value *large, const weft_value *small) {
    if (!starts_with_batch(large))
        return true;
    weft_value tail = *large;
    tail.type.shape[0] = small->type.shape[0];
    tail.data = floats(large) + test_element_count(&large->type) - test_element_count(&tail.type);
    return test_same_bits(&tail, small);
}

SERIAL_TEST(a_row_does_not_depend_on_its_batch) {
    for (const op_case *c = op_cases; c->nodes; c++) {
        trial large;
        trial_run(&large, c, (trial_options){.batch = LARGE_BATCH});
        bool is_by_row = starts_with_batch(&large.y) && !c->mixes_rows;
        for (int64_t batch = 1; is_by_row && batch <= SMALL_BATCH; batch += SMALL_BATCH - 1) {
            trial small;
            trial_run(&small, c, (trial_options){.batch = batch});
            compare(&large, &small, ends_alike);
            trial_free(&small);
        }
        trial_free(&large);
    }
}

// ---- On a GPU

static void check_on_gpu(const op_case *c, int64_t batch) {
    trial got;
    trial want;
    trial_run(&want, c, (trial_options){.batch = batch});
    trial_run(&got, c, (trial_options){.batch = batch, .machine.on_gpu = true});
    compare(&got, &want, test_is_close);
    trial_free(&got);
    trial_free(&want);
}

SERIAL_TEST(a_gpu_matches_the_cpu) {
    for (const op_case *c = op_cases; c->nodes; c++) {
        check_on_gpu(c, 0);
        check_on_gpu(c, 1);
        check_on_gpu(c, 37);
    }
}

SERIAL_TEST(a_gpu_matches_the_cpu_across_its_blocks_and_tiles) {
    for (const op_case *c = gpu_cases; c->nodes; c++)
        check_on_gpu(c, 11);
}

// ---- Coverage

static void mark_ops_used(const op_case *c, const weft_op_info *const *ops, bool *used) {
    trial t;
    trial_run(&t, c, (trial_options){.batch = 1});
    char *nodes = trial_nodes(&t);
    weft_graph *graph = NULL;
    CHECK_OK(test_model_parse(nodes, &graph));
    for (size_t node = 0; node < weft_graph_node_count(graph); node++)
        for (size_t i = 0; ops[i]; i++)
            used[i] |= strcmp(weft_graph_node_op(graph, node), ops[i]->name) == 0;
    weft_graph_free(graph);
    wf_free(nodes);
    trial_free(&t);
}

TEST(every_op_has_a_case) {
    const weft_op_info *const *ops = NULL;
    CHECK_OK(weft_ops_list(NULL, &ops));
    size_t count = 0;
    while (ops[count])
        count++;
    bool *used = NULL;
    CHECK_OK(WF_NEW(&used, count));
    for (const op_case *c = op_cases; c->nodes; c++)
        mark_ops_used(c, ops, used);
    for (size_t i = 0; i < count; i++)
        if (!used[i])
            FAIL("%s has no case in tests/ops/cases.c", ops[i]->name);
    wf_free(used);
    weft_ops_free(ops);
}
