#include "tests/report/live.h"

#include <time.h>

#include "base/memory.h"

void live_sleep(int64_t milliseconds) {
    nanosleep(&(struct timespec){.tv_nsec = milliseconds * 1000000}, NULL);
}

static weft_error *nap(weft_invocation *call) {
    static const float zeros[4];
    live_sleep(weft_invocation_int(call, "ms"));
    weft_value value = {.type = {WEFT_DENSE, WEFT_FLOAT32, 2, {4, 1}}, .data = zeros};
    return weft_invocation_set_output(call, 0, &value);
}

test_model live_open(const char *nodes, size_t threads) {
    weft_function_definition function = {.size = sizeof function, .name = "nap", .run = nap};
    weft_registry *registry = NULL;
    CHECK_OK(weft_registry_create(&registry));
    CHECK_OK(weft_registry_add_function(registry, &function));
    test_model model =
        test_model_open(nodes, (test_machine){.threads = threads, .registry = registry});
    weft_registry_free(registry);
    return model;
}

void live_run(weft_call *call, int steps) {
    for (int step = 0; step < steps; step++)
        CHECK_OK(weft_call_run(call, NULL, NULL));
}

wf_json *live_so_far(weft_profile *profile) {
    char *text = NULL;
    wf_json *json = NULL;
    CHECK_OK(weft_profile_to_json(profile, &text));
    CHECK_OK(wf_json_parse(text, strlen(text), NULL, &json));
    weft_text_free(text);
    return json;
}

wf_json *live_finish(weft_profile *profile) {
    CHECK_OK(weft_profile_stop(profile));
    wf_json *json = live_so_far(profile);
    weft_profile_free(profile);
    return json;
}

wf_json *live_profile(test_model model, const char *const *fetches, int steps) {
    weft_profile *profile = NULL;
    weft_profile_options options = {.size = sizeof options, .skip_steps = 1};
    weft_call *call = test_model_prepare(&model, NULL, fetches);
    CHECK_OK(weft_profile_start(model.session, &options, &profile));
    live_run(call, 1 + steps);
    wf_json *json = live_finish(profile);
    test_model_close(&model);
    return json;
}

const wf_json *live_find(const wf_json *list, const char *name) {
    WF_JSON_EACH (item, list)
        if (strcmp(wf_json_string(wf_json_first(item)), name) == 0)
            return item;
    return NULL;
}

const wf_json *live_item(const wf_json *profile, const char *list, const char *name) {
    const wf_json *item = live_find(wf_json_get(profile, list), name);
    if (item)
        return item;
    wf_text all = {0};
    wf_json_write(&all, wf_json_get(profile, list));
    FAIL("no \"%s\" in %s", name, all.bytes);
}

double live_figure(const wf_json *object, const char *key) {
    double figure = 0;
    CHECK_OK(wf_error_wrap(wf_json_double(wf_json_get(object, key), &figure), "%s", key));
    return figure;
}

const char *live_text(const wf_json *object, const char *key) {
    const char *text = wf_json_string(wf_json_get(object, key));
    if (!text)
        FAIL("no text \"%s\"", key);
    return text;
}
