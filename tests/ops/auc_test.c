// auc against an exact computation.
#include <math.h>
#include <stdlib.h>

#include "backends/cpu/auc.h"
#include "tests/ops/model.h"

// Enough for three merges, and for more distinct scores than there are buckets.
enum { ROWS = 3 * WF_AUC_BUCKETS + 1001 };

static float scores[ROWS], labels[ROWS];

typedef struct {
    float score, label;
} row;

static int by_score(const void *a, const void *b) {
    float x = ((const row *)a)->score;
    float y = ((const row *)b)->score;
    return (x > y) - (x < y);
}

static double exact_auc(size_t count) {
    static row rows[ROWS];
    for (size_t i = 0; i < count; i++)
        rows[i] = (row){scores[i], labels[i]};
    qsort(rows, count, sizeof *rows, by_score);
    // Mann and Whitney's statistic, from the positives' ranks. Ties share theirs.
    double positives = 0;
    double ranks = 0;
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && rows[end].score == rows[first].score)
            end++;
        for (size_t i = first; i < end; i++) {
            positives += rows[i].label;
            ranks += rows[i].label * (double)(first + end) / 2;
        }
    }
    return (ranks - positives * positives / 2) / (positives * ((double)count - positives));
}

// A score is offset + scale * z, or its sigmoid, where z is bell-shaped and tells of the label.
typedef struct {
    double offset, scale;
    bool is_probability;
} scoring;

static void draw_rows(scoring how) {
    uint64_t state = 1;
    for (size_t i = 0; i < ROWS; i++) {
        double z = -3;
        for (int term = 0; term < 3; term++)
            z += 2 * test_uniform(&state);
        double score = how.offset + how.scale * z;
        scores[i] = (float)(how.is_probability ? 1 / (1 + exp(-score)) : score);
        labels[i] = (float)(test_uniform(&state) < 1 / (1 + exp(1 - z)));
    }
}

static double streamed_auc(size_t count, size_t batch_rows, bool backwards) {
    wf_auc auc = {0};
    CHECK_OK(wf_auc_reserve(&auc, false));
    for (size_t done = 0; done < count; done += batch_rows) {
        size_t rows = WF_MIN(batch_rows, count - done);
        size_t first = backwards ? count - done - rows : done;
        wf_auc_add(&auc, &(wf_auc_batch){scores + first, labels + first, rows, NULL});
    }
    double value = wf_auc_value(&auc);
    CHECK(auc.histogram.count <= WF_AUC_BUCKETS);
    wf_auc_free(&auc);
    return value;
}

SERIAL_TEST(auc_is_close_to_exact_at_any_scale) {
    static const scoring scorings[] = {
        {0, 3, false},                            // logits
        {-1e30, 1e29, false}, {-11.5, 0.1, true}, // all near 1e-5
        {0, 1e-5, true},                          // all near 0.5
        {12, 0.5, true},                          // all near 1
        {10, 5, true}, // a crowd within a few floats of 1, and a long tail
    };
    for (size_t i = 0; i < WF_COUNT(scorings); i++) {
        draw_rows(scorings[i]);
        CHECK_NEAR(streamed_auc(ROWS, 512, false), exact_auc(ROWS), 1e-6);
    }
}

TEST(auc_is_exact_up_to_the_bucket_limit) {
    draw_rows((scoring){0, 3, false});
    CHECK_NEAR(streamed_auc(WF_AUC_BUCKETS, 1000, false), exact_auc(WF_AUC_BUCKETS), 1e-13);
}

SERIAL_TEST(auc_ignores_batches_and_order) {
    draw_rows((scoring){0, 3, false});
    double whole = streamed_auc(ROWS, ROWS, false);
    CHECK(streamed_auc(ROWS, 1, false) == whole);
    CHECK(streamed_auc(ROWS, 777, true) == whole);
}

static double weighted_auc(const float *weights, size_t batch_rows, bool peeks) {
    wf_auc auc = {0};
    CHECK_OK(wf_auc_reserve(&auc, true));
    wf_buffer scratch = {0};
    for (size_t done = 0; done < ROWS; done += batch_rows) {
        wf_auc_batch batch = {scores + done, labels + done, WF_MIN(batch_rows, ROWS - done),
                              weights + done};
        double foreseen = 0;
        if (peeks)
            CHECK_OK(wf_auc_preview(&auc, &batch, &scratch, &foreseen));
        wf_auc_add(&auc, &batch);
        CHECK(!peeks || wf_auc_value(&auc) == foreseen);
    }
    double value = wf_auc_value(&auc);
    wf_buffer_free(&scratch);
    wf_auc_free(&auc);
    return value;
}

SERIAL_TEST(weighted_auc_ignores_batches_and_the_weights_scale) {
    static float weights[ROWS];
    draw_rows((scoring){0, 3, false});
    uint64_t state = 2;
    for (size_t i = 0; i < ROWS; i++)
        weights[i] = (float)exp(20 * test_uniform(&state));
    double whole = weighted_auc(weights, ROWS, false);
    CHECK(weighted_auc(weights, 1, false) == whole);
    CHECK(weighted_auc(weights, 100003, true) == whole);
    for (size_t i = 0; i < ROWS; i++)
        weights[i] = i < ROWS / 2 ? 1e-30F : 0;
    CHECK_NEAR(weighted_auc(weights, 512, false), exact_auc(ROWS / 2), 1e-6);
}

static const char auc_nodes[] = "{'name': 'score', 'op': 'placeholder', 'shape': [-1]},"
                                "{'name': 'label', 'op': 'placeholder', 'shape': [-1]},"
                                "{'name': 'auc', 'op': 'auc', 'inputs': ['score', 'label']}";

static weft_error *run_rows(weft_call *call, size_t first, size_t end) {
    weft_type type = {.rank = 1, .shape = {(int64_t)(end - first)}};
    weft_value feeds[] = {{.type = type, .data = scores + first},
                          {.type = type, .data = labels + first}};
    return weft_call_run(call, feeds, NULL);
}

TEST(the_auc_op_counts_every_run_that_succeeded) {
    draw_rows((scoring){0, 3, true});
    test_model model = test_model_open(auc_nodes, (test_machine){0});
    weft_call *call = test_model_prepare(&model, NAMES("score", "label"), NAMES("auc"));
    static const size_t ends[] = {50, 50, 1000, 140000, 140001, ROWS - 1};
    labels[ROWS - 1] = 2;
    for (size_t i = 0; i < WF_COUNT(ends); i++) {
        CHECK_FAILS(run_rows(call, ROWS - 100, ROWS), "outside [0, 1]");
        CHECK_OK(run_rows(call, i ? ends[i - 1] : 0, ends[i]));
        float value = *(const float *)weft_call_result(call, 0)->data;
        CHECK(value == (float)streamed_auc(ends[i], ROWS, false));
    }
    scores[0] = NAN;
    CHECK_FAILS(run_rows(call, 0, 10), "the score is NaN");
    test_model_close(&model);
}

static double auc_of(const float *some_scores, const float *some_labels, size_t count) {
    wf_buffer scratch = {0};
    double value = 0;
    CHECK_OK(wf_auc_preview(&(wf_auc){0}, &(wf_auc_batch){some_scores, some_labels, count, NULL},
                            &scratch, &value));
    wf_buffer_free(&scratch);
    return value;
}

TEST(auc_orders_every_kind_of_score) {
    const float rising[] = {-INFINITY, -3e38F,      -1,    -1e-45F,     0,
                            1e-45F,    0.49999997F, 0.5F,  0.50000006F, 0.99999994F,
                            1,         1.0000001F,  3e38F, INFINITY};
    for (size_t i = 0; i + 1 < WF_COUNT(rising); i++)
        CHECK(auc_of(rising + i, (float[]){0, 1}, 2) == 1);
    CHECK(auc_of((float[]){-0.0F, 0}, (float[]){0, 1}, 2) == 0.5);
}

TEST(auc_needs_both_classes_and_shares_soft_labels) {
    const float pair[] = {1, 2};
    CHECK(isnan(auc_of(pair, (float[]){0, 0}, 2)));
    CHECK(isnan(auc_of(pair, (float[]){1, 1}, 2)));
    CHECK(isnan(auc_of(pair, pair, 0)));
    // 9 sixteenths of the pairs are in order, and 6 tie.
    CHECK(auc_of(pair, (float[]){0.25F, 0.75F}, 2) == 0.75);
}
