// weft_train and weft_evaluate.
#include <math.h>
#include <stdlib.h>

#include "tests/engine/engine.h"

typedef struct {
    weft_report reports[8];
    double metrics[8][2];
    size_t count, stop_after;
} journal;

static bool record(const weft_report *report, void *user) {
    journal *j = user;
    j->reports[j->count] = *report;
    for (size_t i = 0; i < report->metric_count; i++)
        j->metrics[j->count][i] = report->metric_values[i];
    return ++j->count != j->stop_after;
}

// Five rows, in batches of two. Each step lowers w by 1.
static test_model open_counting_model(int64_t epochs, const char *collections) {
    test_write_file("rows.csv", "x,label\n1,0\n2,1\n3,0\n4,1\n10,1\n");
    wf_text text = {0};
    wf_text_format(&text, "{'weft': 1, 'collections': {%s}, 'nodes': [%s]}", collections,
                   NODE("data", "read", "",
                        ", 'files': 'rows.csv', 'batch_size': 2, 'repeat': 7, 'columns': "
                        "[{'name': 'x', 'type': 'float32'}, {'name': 'label', 'type': 'float32'}]")
                       INPUT("shift", "[]") NODE("shifted", "add", "'data:x', 'shift'", "")
                           NODE("w", "variable", "", "") NODE("moved", "add", "'data:x', 'w'", "")
                               NODE("mean", "reduce_mean", "'moved'", "")
                                   NODE("auc", "auc", "'data:x', 'data:label'", "")
                                       NODE("alone", "sgd", "'w'", ", 'learning_rate': 1")
                                           Y("sgd", "'mean'", ", 'learning_rate': 1"));
    char *json = engine_json(text.bytes);
    test_write_file("graph.json", json);
    free(json);
    wf_text_free(&text);
    test_model model = {0};
    weft_context_options options = {sizeof options, .epochs = epochs, .in_order = epochs == 0};
    CHECK_OK(weft_session_open("graph.json", NULL, &model.session));
    CHECK_OK(weft_context_create(model.session, &options, &model.context));
    return model;
}

static const char usual[] = "'train': ['y'], 'metrics': ['mean', 'auc']";

TEST(evaluating_averages_over_rows_and_changes_nothing) {
    test_model model = open_counting_model(0, usual);
    const weft_report *report = NULL;
    CHECK_OK(weft_evaluate(model.context, NULL, &report));
    CHECK(report->rows == 5 && report->steps == 3 && report->moment == WEFT_MOMENT_FINISHED);
    CHECK_TEXT(report->metric_names[1], "auc");
    CHECK_NEAR(report->metric_values[0], 4, 1e-6);
    CHECK_NEAR(report->metric_values[1], 5.0 / 6, 1e-6);
    CHECK(weft_session_step(model.session) == 0);
    CHECK_OK(weft_evaluate(model.context, NULL, &report)); // The data has ended.
    CHECK(report->rows == 0 && isnan(report->metric_values[0]) && isnan(report->metric_values[1]));
    test_model_close(&model);
}

TEST(early_stopping_saves_the_best_epoch_and_leaves_the_session_at_the_last) {
    test_model model = open_counting_model(9, usual);
    weft_context_options valid = {.size = sizeof valid};
    weft_loop_options loop = {.size = sizeof loop, .early_stop = "max:mean", .best_path = "best"};
    CHECK_FAILS(weft_train(model.context, &loop, NULL), "needs `valid`");
    loop.valid = &valid;
    CHECK_FAILS(weft_evaluate(model.context, &loop, NULL), "is for training");
    weft_loop_options with_checkpoints = loop;
    with_checkpoints.checkpoint_path = "best";
    with_checkpoints.checkpoint_steps = 1;
    CHECK_FAILS(weft_train(model.context, &with_checkpoints, NULL), "cannot go with checkpoints");
    const weft_report *report = NULL;
    CHECK_OK(weft_train(model.context, &loop, &report));
    CHECK(report->stopped_early && report->epoch == 3 && report->best_epoch == 1);
    CHECK_NEAR(report->best_valid->metric_values[0], 4 - 3, 1e-5);
    CHECK_NEAR(report->valid->metric_values[0], 4 - 9, 1e-5);
    weft_session *best = NULL;
    CHECK_OK(weft_session_open("best", NULL, &best));
    CHECK(weft_session_step(best) == 3 && weft_session_step(model.session) == 9);
    weft_session_free(best);
    test_model_close(&model);
}

TEST(each_epoch_is_a_pass_with_its_own_batches_and_metrics) {
    test_model model = open_counting_model(3, usual);
    journal j = {0};
    CHECK_OK(weft_train(
        model.context,
        &(weft_loop_options){sizeof(weft_loop_options), .on_report = record, .user = &j}, NULL));
    CHECK(j.count == 3 && weft_session_step(model.session) == 9);
    for (int64_t i = 0; i < 3; i++) {
        CHECK(j.reports[i].moment == (i < 2 ? WEFT_MOMENT_EPOCH_END : WEFT_MOMENT_FINISHED));
        CHECK(j.reports[i].epoch == i + 1 && j.reports[i].rows == 5 * (i + 1));
        CHECK_NEAR(j.reports[i].progress, (double)(i + 1) / 3, 1e-9);
        CHECK_NEAR(j.metrics[i][0], 4 - 0.8 - 3 * (double)i, 1e-6);
        CHECK_NEAR(j.metrics[i][1], 5.0 / 6, 1e-6);
    }
    test_model_close(&model);
}

TEST(a_loop_stops_at_its_steps_or_when_asked_and_the_next_goes_on) {
    test_model model = open_counting_model(3, usual);
    const weft_report *report = NULL;
    CHECK_OK(weft_train(model.context, &(weft_loop_options){sizeof(weft_loop_options), .steps = 2},
                        &report));
    CHECK(report->rows == 4 && report->progress == 1);
    journal j = {.stop_after = 1};
    CHECK_OK(weft_train(
        model.context,
        &(weft_loop_options){sizeof(weft_loop_options), .on_report = record, .user = &j}, &report));
    CHECK(report->rows == 1 && report->moment == WEFT_MOMENT_FINISHED &&
          weft_session_step(model.session) == 3);
    test_model_close(&model);
}

TEST(a_loop_that_cannot_work_is_refused) {
    static const char *const cases[][2] = {
        {"'trian': ['y']", "no collection called \"train\"; did you mean \"trian\"?"},
        {"'train': ['mean']", "holds no optimizer"},
        {"'train': ['alone']", "give a number of steps"},
        {"'train': ['y'], 'metrics': ['alone']", "is an update and not a number"},
    };
    for (size_t i = 0; i < WF_COUNT(cases); i++) {
        test_model model = open_counting_model(1, cases[i][0]);
        CHECK_FAILS(weft_train(model.context, NULL, NULL), cases[i][1]);
        test_model_close(&model);
    }
}

// ---- Hooks

typedef struct {
    size_t before, after, stop_before, stop_after, fail_after;
    int64_t epochs[16], rows[16];
    float w[16], auc[16];
} diary;

static weft_error *note_before(weft_step *step, void *user) {
    diary *d = user;
    CHECK(!step->results && weft_session_step(step->session) == (int64_t)d->after);
    d->epochs[d->after] = step->epoch;
    d->rows[d->after] = step->rows;
    step->stop = ++d->before == d->stop_before;
    return NULL;
}

static weft_error *note_after(weft_step *step, void *user) {
    diary *d = user;
    CHECK(step->epoch == d->epochs[d->after] && step->rows == d->rows[d->after]);
    d->w[d->after] = *(const float *)step->results[0].data;
    d->auc[d->after] = *(const float *)step->results[1].data;
    step->stop = ++d->after == d->stop_after;
    if (d->after == d->fail_after)
        return weft_error_create(WEFT_UNAVAILABLE, "the hook's own error");
    return weft_session_save(step->session, "hooked", NULL);
}

static const char *const noted[] = {"w", "auc"};

static weft_loop_options noting(diary *d) {
    return (weft_loop_options){.size = sizeof(weft_loop_options),
                               .user = d,
                               .before_step = note_before,
                               .after_step = note_after,
                               .fetches = noted,
                               .fetch_count = WF_COUNT(noted)};
}

static int64_t saved_step(const char *path) {
    test_model saved = engine_open(path, NULL);
    int64_t step = weft_session_step(saved.session);
    test_model_close(&saved);
    return step;
}

TEST(hooks_see_each_step_and_its_fetches_and_may_use_the_session) {
    test_model model = open_counting_model(2, usual);
    diary d = {0};
    weft_loop_options loop = noting(&d);
    CHECK_OK(weft_train(model.context, &loop, NULL));
    CHECK(d.before == 6 && d.after == 6 && saved_step("hooked") == 6);
    for (int i = 0; i < 6; i++)
        CHECK(d.epochs[i] == i / 3 + 1 && d.rows[i] == (i % 3 < 2 ? 2 : 1) && d.w[i] == (float)-i);
    CHECK_NEAR(d.auc[2], 5.0 / 6, 1e-6);
    test_model_close(&model);
}

TEST(hooks_stop_or_fail_the_loop_and_no_batch_is_lost) {
    test_model model = open_counting_model(3, usual);
    diary d = {.stop_before = 4, .stop_after = 4, .fail_after = 5};
    weft_loop_options loop = noting(&d);
    const weft_report *report = NULL;
    CHECK_OK(weft_train(model.context, &loop, &report));
    CHECK(report->steps == 3 && report->epoch == 1 && report->moment == WEFT_MOMENT_FINISHED);
    CHECK_NEAR(report->metric_values[1], 5.0 / 6, 1e-6);
    CHECK_OK(weft_train(model.context, &loop, &report));
    CHECK(report->steps == 1 && report->epoch == 2);
    weft_error *error = weft_train(model.context, &loop, &report);
    CHECK(!report && weft_error_code(error) == WEFT_UNAVAILABLE);
    CHECK_TEXT(weft_error_message(error), "the hook's own error");
    weft_error_free(error);
    CHECK_OK(weft_train(model.context, &loop, NULL));
    CHECK(d.after == 9 && d.w[8] == -8);
    test_model_close(&model);
}

static weft_error *feed_shift(weft_step *step, void *shift) {
    step->feeds[0] = (weft_value){.data = shift};
    *(float *)shift += 10;
    return NULL;
}

static weft_error *feed_nothing(weft_step *step, void *user) {
    (void)step, (void)user;
    return NULL;
}

TEST(a_hook_gives_the_feeds_and_validation_has_the_latest) {
    test_model model = open_counting_model(1, "'train': ['alone'], 'metrics': ['shifted']");
    float shift = 0;
    weft_context_options valid = {.size = sizeof valid};
    weft_loop_options loop = {
        .size = sizeof loop, .user = &shift, .feeds = NAMES("shift"), .feed_count = 1};
    CHECK_FAILS(weft_train(model.context, &loop, NULL), "`feeds` needs a `before_step`");
    loop.before_step = feed_nothing;
    CHECK_FAILS(weft_train(model.context, &loop, NULL), "node \"shift\"");
    loop.before_step = feed_shift;
    loop.valid = &valid;
    const weft_report *report = NULL;
    CHECK_OK(weft_train(model.context, &loop, &report));
    CHECK_NEAR(report->metric_values[0], 4 + (2 * 10 + 2 * 20 + 30) / 5.0, 1e-5);
    CHECK_NEAR(report->valid->metric_values[0], 4 + 30, 1e-5);
    test_model_close(&model);
}

TEST(a_hooks_fetches_must_exist_and_cannot_train_in_an_evaluation) {
    test_model model = open_counting_model(1, usual);
    weft_loop_options loop = {.size = sizeof loop, .fetches = NAMES("maen"), .fetch_count = 1};
    CHECK_FAILS(weft_train(model.context, &loop, NULL), "did you mean \"mean\"");
    loop.fetches = NAMES("y");
    CHECK_FAILS(weft_evaluate(model.context, &loop, NULL), "cannot update the model");
    test_model_close(&model);
}

TEST(checkpoints_come_after_a_number_of_seconds) {
    test_model model = open_counting_model(2, usual);
    weft_loop_options loop = {.size = sizeof loop, .steps = 2, .checkpoint_seconds = 1e6};
    CHECK_FAILS(weft_train(model.context, &loop, NULL), "needs a `checkpoint_path`");
    loop.checkpoint_path = "model";
    CHECK_OK(weft_train(model.context, &loop, NULL));
    CHECK(!weft_model_exists("model"));
    loop.checkpoint_seconds = 1e-9;
    CHECK_OK(weft_train(model.context, &loop, NULL));
    CHECK(saved_step("model") == 4);
    loop.checkpoint_seconds = NAN;
    CHECK_FAILS(weft_train(model.context, &loop, NULL), "must be 0 or more");
    test_model_close(&model);
}
