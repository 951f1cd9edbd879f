#include "tests/cuda/compare.h"

#include <stdlib.h>
#include <string.h>

#include "api/call.h"

test_model open_on(const char *path, const char *device) {
    return engine_open(path, &(weft_session_options){.size = sizeof(weft_session_options),
                                                     .threads = 2,
                                                     .device = device});
}

void check_same_numbers(const char *got, const char *want) {
    size_t count = 0;
    for (; *(want += strspn(want, "[], ")); count++) {
        char *got_end = NULL;
        char *want_end = NULL;
        got += strspn(got, "[], ");
        CHECK_NEAR(strtod(got, &got_end), strtod(want, &want_end), 2e-5);
        CHECK(want_end > want);
        got = got_end;
        want = want_end;
    }
    CHECK(count > 0 && got[strspn(got, "[], ")] == '\0');
}

bool plans_on_gpu(const test_model *model, const char *const *feeds, const char *name,
                  const char *op) {
    weft_call *call = test_model_prepare(model, feeds, NAMES(name));
    const wf_program *program = &call->bound->call.plan->program;
    bool found = false;
    for (size_t i = 0; i < program->node_count; i++)
        found |= strcmp(program->nodes[i]->op->name, op) == 0 &&
                 wf_node_gpu(program->nodes[i]) != WF_HOST;
    weft_call_free(call);
    return found;
}
