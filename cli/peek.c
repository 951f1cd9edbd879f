#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/fetches.h"
#include "cli/job.h"
#include "cli/peek_rows.h"
#include "cli/types.h"
#include "cli/verbs.h"

static const char records_port[] = "$records";
static const char groups_port[] = "$indicator";

typedef struct {
    job *job;
    word_list names; // owns its words; the records come first
    size_t kept;     // the first names, which are shown or else nothing is
    bool grouped;    // the second name gives each row's group
    weft_call *call;
    bool ended;
} view;

// The graph's only `read` node, or else the node count.
static size_t find_reader(const weft_graph *graph) {
    size_t count = weft_graph_node_count(graph);
    size_t found = count;
    for (size_t node = 0; node < count; node++) {
        if (strcmp(weft_graph_node_op(graph, node), "read") != 0)
            continue;
        if (found < count)
            return count;
        found = node;
    }
    return found;
}

static status add_name(view *self, const char *node, const char *port) {
    char *name = NULL;
    if (asprintf(&name, "%s%s%s", node, port ? ":" : "", port ? port : "") < 0)
        return OUT_OF_MEMORY();
    bool listed = false;
    // The reader's columns, which follow the kept names, differ from each other.
    for (size_t i = 0; i < (self->kept ? self->kept : self->names.count); i++)
        listed |= strcmp(self->names.items[i], name) == 0;
    status outcome = listed ? STATUS_DONE : word_list_append(&self->names, name);
    if (listed || outcome != STATUS_DONE)
        free(name);
    return outcome;
}

static status list_outputs(view *self) {
    const weft_graph *graph = self->job->graph;
    const word_list *operands = &self->job->given->operands;
    size_t reader = find_reader(graph);
    const char *node = weft_graph_node_name(graph, reader);
    if (!node && operands->count == 1)
        return FAILURE("the graph has no `read` node, or several: name the outputs to show");
    if (node)
        TRY(add_name(self, node, records_port));
    for (size_t i = 0; i < weft_graph_node_output_count(graph, reader); i++)
        self->grouped |= strcmp(weft_graph_node_output_name(graph, reader, i), groups_port) == 0;
    if (self->grouped)
        TRY(add_name(self, node, groups_port));
    for (size_t i = 1; i < operands->count; i++)
        TRY(add_name(self, operands->items[i], NULL));
    self->kept = self->names.count;
    for (size_t i = 0; operands->count == 1 && i < weft_graph_node_output_count(graph, reader); i++)
        TRY(add_name(self, node, weft_graph_node_output_name(graph, reader, i)));
    return STATUS_DONE;
}

// Fetching an update would train the model.
static status check_outputs(const view *self) {
    for (size_t i = 0; i < self->names.count; i++) {
        weft_type type;
        TRY(checked(weft_graph_type(self->job->graph, self->names.items[i], &type)));
        if (!types_is_value(&type) || type.rank == 0)
            return FAILURE("cannot show \"%s\" by row; `weft run` fetches any output",
                           self->names.items[i]);
    }
    return STATUS_DONE;
}

// Reads the first batch, from the start of the data.
static weft_error *read_first(view *self) {
    job *work = self->job;
    weft_context_free(work->context);
    work->context = NULL;
    weft_error *error = job_create_context(
        work, &work->given->data, (weft_context_options){.in_order = true}, &work->context);
    if (!error)
        error = weft_call_prepare(work->context, NULL, 0, self->names.items, self->names.count,
                                  &self->call);
    return error ? error : weft_call_run(self->call, NULL, &self->ended);
}

// Whether the other outputs can be read. If so, this one stays out of the list.
static bool read_without(view *self, size_t index, const weft_error *cause) {
    const char **place = &self->names.items[index];
    const char *name = *place;
    size_t after = (--self->names.count - index) * sizeof *place;
    memmove((void *)place, (const void *)(place + 1), after);
    weft_error *error = read_first(self);
    if (!error) {
        message_print("%s is left out: %s", name, weft_error_message(cause));
        free((void *)name);
        return true;
    }
    weft_error_free(error);
    memmove((void *)(place + 1), (const void *)place, after);
    *place = name;
    self->names.count++;
    return false;
}

// A file may lack one column, as one to predict on lacks the label.
static status read_what_there_is(view *self) {
    weft_error *error = read_first(self);
    if (weft_error_code(error) != WEFT_BAD_DATA || !job_can_read_again(&self->job->given->data))
        return checked(error);
    self->job->quiet = true;
    for (size_t i = self->kept; i < self->names.count; i++)
        if (read_without(self, i, error)) {
            weft_error_free(error);
            return STATUS_DONE;
        }
    return checked(error);
}

static status take_results(const view *self, column *columns, int64_t *rows) {
    const int32_t *groups = self->grouped ? weft_call_result(self->call, 1)->data : NULL;
    for (size_t i = 0; i < self->names.count; i++) {
        const weft_value *value = weft_call_result(self->call, i);
        columns[i] = (column){
            .name = self->names.items[i], .width = rows_width(&value->type), .value = value};
        if (i == 0)
            *rows = value->type.shape[0];
        if (groups && *rows > 0 && value->type.shape[0] == groups[*rows - 1] + 1)
            columns[i].groups = groups;
        else if (value->type.shape[0] != *rows)
            return FAILURE("cannot show \"%s\" by row: it has %" PRId64 " rows for %" PRId64
                           "; `weft run` fetches any output",
                           columns[i].name, value->type.shape[0], *rows);
    }
    return STATUS_DONE;
}

static status write_rows(view *self, column *columns) {
    const options *given = self->job->given;
    output *out = self->job->out;
    uint64_t shown = 0;
    while (!self->ended) {
        int64_t rows = 0;
        TRY(take_results(self, columns, &rows));
        for (size_t row = 0; row < (size_t)rows && shown < options_shown_rows(given); row++) {
            shown++;
            if (given->json)
                TRY(peek_write_json(out, columns, self->names.count, row));
            else
                peek_write_text(out, columns, self->names.count, row, shown);
        }
        bool reads =
            weft_call_rows(self->call) > 0 || weft_context_bad_rows(self->job->context) > 0;
        if (shown == options_shown_rows(given) || !reads || out->failure)
            break;
        TRY(checked(weft_call_run(self->call, NULL, &self->ended)));
    }
    return shown ? STATUS_DONE : FAILURE("the data has no rows");
}

static status show(view *self) {
    TRY(fetch_list_check_files(&self->job->given->data, self->job->graph));
    TRY(list_outputs(self));
    TRY(check_outputs(self));
    TRY(read_what_there_is(self));
    column *columns = calloc(self->names.count + 1, sizeof *columns);
    status outcome = columns ? write_rows(self, columns) : OUT_OF_MEMORY();
    free(columns);
    return outcome;
}

static status peek(job *work) {
    view self = {.job = work};
    status outcome = show(&self);
    for (size_t i = 0; i < self.names.count; i++)
        free((void *)self.names.items[i]);
    free((void *)self.names.items);
    return outcome;
}

// With a batch of just the rows to show, later rows can neither fail it nor keep it waiting.
static status fit_batch(const options *given, char **setting) {
    weft_graph *graph = NULL;
    TRY(job_load_graph(given, &graph));
    const char *node = weft_graph_node_name(graph, find_reader(graph));
    char *text = NULL;
    bool made =
        !node || asprintf(&text, "%s.batch_size=%" PRIu64, node, options_shown_rows(given)) >= 0;
    weft_graph_free(graph);
    *setting = made ? text : NULL;
    return made ? STATUS_DONE : OUT_OF_MEMORY();
}

static status perform(const options *given, output *out) {
    char *setting = NULL;
    TRY(fit_batch(given, &setting));
    options fitted = *given;
    fitted.settings = (word_list){0};
    status outcome = STATUS_DONE;
    for (size_t i = 0; i < given->settings.count && outcome == STATUS_DONE; i++)
        outcome = word_list_append(&fitted.settings, given->settings.items[i]);
    if (setting && outcome == STATUS_DONE)
        outcome = word_list_append(&fitted.settings, setting);
    if (outcome == STATUS_DONE)
        outcome = job_perform(&fitted, out, (weft_context_options){.in_order = true}, peek);
    free((void *)fitted.settings.items);
    free(setting);
    return outcome;
}

const verb peek_verb = {
    .syntax = {.name = "peek",
               .flags = FLAG_READING | FLAG_ROWS,
               .required = {"a GRAPH or a MODEL"},
               .most_operands = SIZE_MAX,
               .ends_files = fetch_list_could_be},
    .summary = "shows the first rows as a graph sees them",
    .usage = "GRAPH_OR_MODEL [OUTPUT...] --data FILE... [FLAGS]",
    .details = "Shows each row's own text, then the `read` node's columns or the OUTPUTs named.\n"
               "A bag is {entry entry*weight ...}. With --json, each row is an object on a line.\n",
    .examples = "  weft peek deepfm.json --data clicks.csv\n"
                "  weft peek model deep/numbers click --data new.csv --rows 2 --json\n",
    .perform = perform,
};
