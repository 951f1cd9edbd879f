#include "cli/inspect_rows.h"
#include "cli/inspect_summary.h"
#include "cli/inspect_verify.h"
#include "cli/types.h"
#include "cli/verbs.h"

static bool chooses_rows(const options *given) {
    return given->ids.count || given->tokens.count || given->rows;
}

// For people, each item of the first axis has a line.
static void write_variable(const job *self, const weft_value *value) {
    bool by_line = !self->given->json && value->type.rank > 1;
    weft_value line = {.type = by_line ? types_of_row(&value->type) : value->type};
    for (size_t i = 0; i < (by_line ? (size_t)value->type.shape[0] : 1); i++) {
        line.data = (const float *)value->data + i * weft_value_count(&line);
        output_json_value(self->out, &line);
        output_text(self->out, "\n");
    }
}

static status show_weights(job *self) {
    const char *name = self->given->operands.items[1];
    weft_type type;
    TRY(checked(weft_graph_type(self->graph, name, &type)));
    if (type.kind == WEFT_TABLE || chooses_rows(self->given))
        return inspect_rows(self, name);
    weft_value *value = NULL;
    TRY(checked(weft_session_get_variable(self->session, name, &value)));
    write_variable(self, value);
    weft_value_free(value);
    return STATUS_DONE;
}

static status transfer_weights(job *self) {
    const options *given = self->given;
    const char *name = given->operands.items[1];
    size_t rows = 0;
    if (given->import_path) {
        TRY(checked(weft_session_import_weights(self->session, name, given->import_path,
                                                given->field, &rows)));
        TRY(checked(weft_session_save(self->session, given->out, NULL)));
    } else {
        TRY(checked(weft_session_export_weights(self->session, name, given->export_path, &rows)));
    }
    message_tell("%s %zu row%s of %s; saved as %s\n", given->out ? "set" : "exported", rows,
                 rows == 1 ? "" : "s", name, given->out ? given->out : given->export_path);
    if (given->json)
        output_format(self->out, "{\"rows\": %zu}\n", rows);
    return STATUS_DONE;
}

static status perform(const options *given, output *out) {
    bool transfers = given->export_path || given->import_path;
    bool named = given->operands.count > 1;
    int tasks = !!given->export_path + !!given->import_path + !!given->rows +
                (given->ids.count || given->tokens.count);
    if (given->verify && (named || tasks || given->out || given->field))
        return MISUSE("--verify checks a whole model, and goes with no NAME or other task");
    if (given->verify)
        return inspect_verify(given, out);
    if (tasks > 1)
        return MISUSE("give only one of --export, --import, --rows, and --id with --token");
    if (tasks > 0 && !named)
        return MISUSE("inspect needs the NAME of a variable or table, straight after the model");
    if (given->import_path && !given->out)
        return MISUSE("--import needs --out MODEL");
    if (!given->import_path && (given->out || given->field))
        return MISUSE("%s needs --import FILE", given->out ? "--out" : "--field");
    if (given->out)
        TRY(checked(weft_model_check_destination(given->out)));
    status (*work)(job * self) = named ? show_weights : inspect_summary;
    work = transfers ? transfer_weights : work;
    return given->import_path ? job_perform(given, out, (weft_context_options){0}, work)
                              : job_perform_looking(given, out, work);
}

const verb inspect_verb = {
    .syntax = {.name = "inspect",
               .flags = FLAG_INSPECT | FLAG_ROWS | FLAG_OUT,
               .required = {"a MODEL or a GRAPH"},
               .most_operands = 2},
    .summary = "shows, exports and imports a model's weights",
    .usage = "MODEL [NAME] [FLAGS]",
    .details = "Lists the model's variables, tables and vocabularies, with their sizes,\n"
               "and what its predictions can be fed.\n"
               "With a NAME, shows that variable or some rows of that table, or moves its\n"
               "weights to or from a file. A hash table's FILE.npy goes with FILE.ids.npy.\n",
    .examples = "  weft inspect model\n"
                "  weft inspect model --verify\n"
                "  weft inspect model pairs/table --token site=news.example\n"
                "  weft inspect model pairs/table --export vectors.npy\n"
                "  weft inspect graph.json words --import vectors.tsv --field word --out start\n",
    .perform = perform,
};
