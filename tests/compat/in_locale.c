// Adopts the environment's locale, and prints what the library reads and writes in it. Only the
// first line, which shows the locale, may depend on that.
//
// usage: in_locale DATA PROFILE_JSON, in a scratch folder
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>

#include "weft.h"

#define MUST(call) must(call, #call)

static void must(weft_error *error, const char *call) {
    if (!error)
        return;
    (void)fprintf(stderr, "%s: %s\n", call, weft_error_message(error));
    exit(EXIT_FAILURE);
}

static void show(char **text) {
    puts(*text);
    weft_text_free(*text);
}

static void show_error(weft_error *error) {
    puts(error ? weft_error_message(error) : "no error");
    weft_error_free(error);
}

static weft_graph *draft(const char *data) {
    char *json = NULL;
    weft_draft_options wishes = {sizeof wishes, .label = "clicked"};
    const char *setting = "step.learning_rate=0.0625000000000000000000000001";
    weft_graph_options options = {sizeof options, .settings = &setting, .setting_count = 1};
    weft_graph *graph = NULL;
    MUST(weft_graph_draft(data, &wishes, &json));
    MUST(weft_graph_parse(json, &options, &graph));
    show(&json);
    return graph;
}

static void describe(const weft_graph *graph) {
    char *text = NULL;
    weft_builder *builder = NULL;
    weft_graph *built = NULL;
    MUST(weft_builder_create(graph, &builder));
    weft_builder_set_float(builder, "step", "l2", 1.25e-3F);
    MUST(weft_builder_finish(builder, NULL, &built));
    MUST(weft_graph_to_json(built, &text));
    show(&text);
    weft_graph_free(built);
    weft_builder_set_float(builder, "step", "l2", -0.5F);
    show_error(weft_builder_finish(builder, NULL, &built));
    weft_builder_free(builder);
    for (int json = 0; json < 2; json++) {
        weft_plan_options plan = {sizeof plan, .topology = "numa:2 core:2 pu:1", .json = json,
                                  .assume_gpu = "memory=1.5G flops=2.5T"};
        MUST(weft_graph_describe_plan(graph, &plan, &text));
        show(&text);
    }
    MUST(weft_ops_schema(NULL, &text));
    show(&text);
}

static void show_values(void) {
    weft_value *value = NULL;
    char *json = NULL;
    MUST(weft_value_from_json("[0.1, -2.5e-30, 3.4028235e38, 1.00000005960464477539062500001]",
                              &(weft_type){.dtype = WEFT_FLOAT32}, &value));
    MUST(weft_value_to_json(value, &json));
    show(&json);
    weft_value_free(value);
}

// The caller compares the files, and reads those that hold times.
static void train(const weft_graph *graph) {
    weft_session *session = NULL;
    weft_context *context = NULL;
    weft_profile *profile = NULL;
    weft_trace *trace = NULL;
    char *json = NULL;
    MUST(weft_session_create(graph, NULL, &session));
    MUST(weft_context_create(session, NULL, &context));
    MUST(weft_profile_start(session, NULL, &profile));
    MUST(weft_trace_start(session, "trace.json", NULL, &trace));
    MUST(weft_train(context, NULL, NULL));
    MUST(weft_trace_stop(trace));
    MUST(weft_profile_to_json(profile, &json));
    FILE *file = fopen("profile.json", "w");
    if (!file || fputs(json, file) < 0 || fclose(file) != 0)
        exit(EXIT_FAILURE);
    weft_text_free(json);
    const weft_state_info *const *states = NULL;
    MUST(weft_session_list_states(session, &states));
    const weft_state_info *const *table = states;
    while (table[1] && (*table)->type.kind != WEFT_TABLE)
        table++;
    MUST(weft_session_export_weights(session, (*table)->name, "rows.tsv", NULL));
    MUST(weft_session_import_weights(session, (*table)->name, "rows.tsv", NULL, NULL));
    MUST(weft_session_save(session, "model", NULL));
    weft_states_free(states);
    weft_trace_free(trace);
    weft_profile_free(profile);
    weft_context_free(context);
    weft_session_free(session);
}

static void show_profile(const char *json) {
    char *text = NULL;
    for (weft_profile_format format = WEFT_PROFILE_TEXT; format <= WEFT_PROFILE_JSON; format++) {
        MUST(weft_profile_render(json, format, &text));
        show(&text);
    }
    MUST(weft_profile_compare(json, json, WEFT_PROFILE_JSON, &text));
    show(&text);
}

int main(int argc, char **argv) {
    if (argc != 3 || !setlocale(LC_ALL, ""))
        return EXIT_FAILURE;
    printf("%.1f\n", 1.5);
    weft_graph *graph = draft(argv[1]);
    describe(graph);
    show_values();
    train(graph);
    show_profile(argv[2]);
    weft_graph_free(graph);
    return EXIT_SUCCESS;
}
