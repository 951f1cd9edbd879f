#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "cli/inspect_rows.h"
#include "cli/inspect_verify.h"
#include "cli/verbs.h"

// ---- The whole model

typedef struct {
    char text[WEFT_MAX_RANK * 24];
} shape_text;

static shape_text spell_shape(const weft_type *type) {
    shape_text shape = {"["};
    size_t size = 1;
    for (int axis = 0; axis < type->rank; axis++)
        size += (size_t)snprintf(shape.text + size, sizeof shape.text - size, "%s%" PRId64,
                                 axis ? ", " : "", type->shape[axis]);
    shape.text[size] = ']';
    return shape;
}

static bool is_export(const options *given) {
    return weft_model_is_export(given->operands.items[0]);
}

static bool has_rows(const weft_state_info *state) {
    return state->type.kind == WEFT_TABLE && state->type.rank == 2;
}

static void write_json_feeds(output *out, const weft_feed_info *const *feeds) {
    for (size_t i = 0; feeds && feeds[i]; i++) {
        const weft_type *type = &feeds[i]->type;
        output_json_key(out, i == 0, feeds[i]->name);
        output_format(out, "{\"kind\": \"%s\", \"dtype\": \"%s\", \"shape\": %s, \"optional\": %s}",
                      type->kind == WEFT_SPARSE ? "sparse" : "dense", weft_dtype_name(type->dtype),
                      spell_shape(type).text, feeds[i]->optional ? "true" : "false");
    }
}

static void write_json(const job *self, const weft_state_info *const *states,
                       const weft_feed_info *const *feeds) {
    output *out = self->out;
    bool exported = is_export(self->given);
    output_format(out, "{\"step\": %" PRId64 ", \"seed\": %" PRIu64 ", \"state\": {",
                  weft_session_step(self->session), weft_session_seed(self->session));
    for (size_t i = 0; states[i]; i++) {
        output_json_key(out, i == 0, states[i]->name);
        output_text(out, "{\"op\": ");
        output_json_string(out, states[i]->op);
        if (exported && has_rows(states[i]))
            output_format(out, ", \"precision\": \"%s\"", job_precision_name(states[i]->precision));
        output_format(out, ", \"shape\": %s, \"bytes\": %zu, \"optimizer_bytes\": %zu}",
                      spell_shape(&states[i]->type).text, states[i]->bytes,
                      states[i]->optimizer_bytes);
    }
    output_text(out, "}, \"feeds\": {");
    write_json_feeds(out, feeds);
    output_text(out, "}}\n");
}

static int widen(int width, const char *text) {
    return (int)strlen(text) > width ? (int)strlen(text) : width;
}

static void write_table(const job *self, const weft_state_info *const *states) {
    output *out = self->out;
    int name = widen(0, "total");
    int op = widen(0, "op");
    int shape = widen(0, "shape");
    size_t bytes = 0;
    size_t optimizer_bytes = 0;
    for (const weft_state_info *const *each = states; *each; each++) {
        name = widen(name, (*each)->name);
        op = widen(op, (*each)->op);
        shape = widen(shape, spell_shape(&(*each)->type).text);
        bytes += (*each)->bytes;
        optimizer_bytes += (*each)->optimizer_bytes;
    }
    // An export has no optimizers' state, so its last column is the precision of its tables.
    bool exported = is_export(self->given);
    output_format(out, "step %" PRId64 ", seed %" PRIu64 "%s\n\n", weft_session_step(self->session),
                  weft_session_seed(self->session), exported ? ", exported for serving" : "");
    output_format(out, "%-*s  %-*s  %-*s  %12s  %s\n", name, "name", op, "op", shape, "shape",
                  "bytes", exported ? "rows" : "optimizer bytes");
    for (const weft_state_info *const *each = states; *each; each++) {
        output_format(out, "%-*s  %-*s  %-*s  %12zu", name, (*each)->name, op, (*each)->op, shape,
                      spell_shape(&(*each)->type).text, (*each)->bytes);
        if (!exported)
            output_format(out, "  %15zu", (*each)->optimizer_bytes);
        else if (has_rows(*each))
            output_format(out, "  %s", job_precision_name((*each)->precision));
        output_text(out, "\n");
    }
    output_format(out, "%-*s  %12zu", name + op + shape + 4, "total", bytes);
    if (!exported)
        output_format(out, "  %15zu", optimizer_bytes);
    output_text(out, "\n");
}

static void write_feeds(output *out, const weft_feed_info *const *feeds) {
    int name = 0;
    for (size_t i = 0; feeds[i]; i++)
        name = widen(name, feeds[i]->name);
    output_text(out, "\nto predict, feed:\n");
    for (size_t i = 0; feeds[i]; i++) {
        const weft_type *type = &feeds[i]->type;
        size_t size = strlen(feeds[i]->name);
        output_shown(out, feeds[i]->name, size);
        output_format(out, "%*s  %s%s %s%s\n", name - (int)size, "",
                      type->kind == WEFT_SPARSE ? "sparse " : "", weft_dtype_name(type->dtype),
                      spell_shape(type).text, feeds[i]->optional ? ", optional" : "");
    }
}

static bool predicts(const weft_graph *graph) {
    const char *name = NULL;
    for (size_t i = 0; (name = weft_graph_collection_name(graph, i)); i++)
        if (strcmp(name, "predict") == 0)
            return true;
    return false;
}

// `feeds` is NULL if the graph does not say what to predict.
static status list_states(job *self, const weft_feed_info *const *feeds) {
    const weft_state_info *const *states = NULL;
    TRY(checked(weft_session_list_states(self->session, &states)));
    if (self->given->json)
        write_json(self, states, feeds);
    else
        write_table(self, states);
    if (!self->given->json && feeds && feeds[0])
        write_feeds(self->out, feeds);
    weft_states_free(states);
    return STATUS_DONE;
}

static status describe_model(job *self) {
    const weft_feed_info *const *feeds = NULL;
    if (predicts(self->graph))
        TRY(checked(weft_graph_list_feeds(self->graph, NULL, 0, &feeds)));
    status outcome = list_states(self, feeds);
    weft_feeds_free(feeds);
    return outcome;
}

// ---- One variable or table

static bool chooses_rows(const options *given) {
    return given->ids.count || given->tokens.count || given->rows;
}

// For people, each item of the first axis has a line.
static void write_variable(const job *self, const weft_value *value) {
    bool by_line = !self->given->json && value->type.rank > 1;
    weft_value line = *value;
    line.type.rank -= by_line;
    memcpy(line.type.shape, value->type.shape + by_line, (size_t)line.type.rank * sizeof(int64_t));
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
    status (*work)(job * self) = named ? show_weights : describe_model;
    work = transfers ? transfer_weights : work;
    if (!given->import_path && is_export(given))
        return job_perform_read_only(given, out, work);
    return job_perform(given, out, (weft_context_options){0}, work);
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
