#include "cli/verbs.h"

static void print_notice(const char *message, void *user) {
    (void)user;
    message_print("%s", message);
}

static status perform(const options *given, output *out) {
    weft_draft_options wishes = {.size = sizeof wishes,
                                 .label = given->label,
                                 .model = given->model,
                                 .skip = given->skipped.items,
                                 .skip_count = given->skipped.count,
                                 .pipe_command = given->pipe,
                                 .on_notice = print_notice};
    char *json = NULL;
    weft_error *error = weft_graph_draft(given->operands.items[0], &wishes, &json);
    bool misused = weft_error_code(error) == WEFT_INVALID_ARGUMENT;
    if (checked(error) != STATUS_DONE)
        return misused ? STATUS_USAGE : STATUS_FAILED;
    output_text(out, json);
    weft_text_free(json);
    return STATUS_DONE;
}

const verb init_verb = {
    .syntax = {.name = "init",
               .flags = FLAG_DRAFT | FLAG_PIPE,
               .required = {"a data FILE"},
               .most_operands = 1},
    .summary = "drafts a graph for a data file",
    .usage = "FILE --label COLUMN [FLAGS] > GRAPH",
    .details = "Looks at the start of a csv, jsonl, libsvm or libffm file, and prints a graph\n"
               "that trains on it as it stands. Without --label, it lists the columns.\n",
    .examples = "  weft init clicks.csv --label clicked > graph.json\n"
                "  weft train graph.json --out model\n"
                "  weft init day1.tsv.gz --label 1 --model lr --skip 2 15 > graph.json\n",
    .perform = perform,
};
