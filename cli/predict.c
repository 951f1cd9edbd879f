#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli/job.h"
#include "cli/ranks.h"
#include "cli/rows.h"
#include "cli/types.h"
#include "cli/verbs.h"

typedef struct {
    job *job;
    weft_call *call;
    column *columns;
    size_t count;
    bool started; // the columns' widths are settled, and the header is written
} prediction;

static status describe_column(const weft_graph *graph, const char *name, column *described) {
    weft_type type;
    TRY(checked(weft_graph_type(graph, name, &type)));
    if (!types_is_value(&type))
        return FAILURE("cannot predict \"%s\": it has no value", name);
    if (type.rank == 0 || type.shape[0] >= 0)
        return FAILURE("cannot predict \"%s\": it does not have one row for each row of the data",
                       name);
    *described = (column){.name = name, .width = rows_width(&type)};
    return STATUS_DONE;
}

static void start(prediction *self) {
    if (!self->started && !self->job->given->json)
        rows_write_csv_header(self->job->out, self->columns, self->count);
    self->started = true;
}

// A key that is read as an id is a bag of one.
static status check_bags(const column *source, size_t rows) {
    const int32_t *offsets = source->value->offsets;
    for (size_t bag = 0; source->value->type.kind == WEFT_SPARSE && bag < rows * source->width;
         bag++)
        if (offsets[bag + 1] - offsets[bag] > 1)
            return FAILURE("cannot predict \"%s\": a bag has %" PRId32 " entries, and a cell holds "
                           "one; read the field as a string to pass it through",
                           source->name, offsets[bag + 1] - offsets[bag]);
    return STATUS_DONE;
}

static status take_results(prediction *self, int64_t rows) {
    for (size_t i = 0; i < self->count; i++) {
        column *each = &self->columns[i];
        each->value = weft_call_result(self->call, i);
        size_t width = rows_width(&each->value->type);
        if (each->value->type.shape[0] != rows)
            return FAILURE("cannot predict \"%s\": it has %" PRId64 " rows for %" PRId64
                           " rows of the data",
                           each->name, each->value->type.shape[0], rows);
        if (self->started && width != each->width)
            return FAILURE("cannot predict \"%s\": its width changed from %zu to %zu", each->name,
                           each->width, width);
        each->width = width;
        TRY(check_bags(each, (size_t)rows));
    }
    return STATUS_DONE;
}

static status write_batches(prediction *self) {
    output *out = self->job->out;
    while (!out->failure) {
        bool ended = false;
        TRY(checked(weft_call_run(self->call, NULL, &ended)));
        if (ended)
            break;
        int64_t rows = weft_call_rows(self->call);
        if (rows == 0 && weft_context_bad_rows(self->job->context) == 0)
            return FAILURE("the graph's \"predict\" collection reads no data");
        TRY(take_results(self, rows));
        start(self);
        for (size_t row = 0; row < (size_t)rows && !out->is_muted; row++)
            if (self->job->given->json)
                rows_write_json(out, self->columns, self->count, row);
            else
                rows_write_csv(out, self->columns, self->count, row);
    }
    if (out->failure && ranks_group()) // Even if the reader has only left, the others must stop.
        return FAILURE("cannot write to standard output: %s", strerror(out->failure));
    start(self);
    return STATUS_DONE;
}

static status prepare_and_write(prediction *self, const char *const *names) {
    for (size_t i = 0; i < self->count; i++)
        TRY(describe_column(self->job->graph, names[i], &self->columns[i]));
    TRY(checked(weft_call_prepare(self->job->context, NULL, 0, names, self->count, &self->call)));
    return write_batches(self);
}

static status predict(job *work) {
    job_tell_if_untrained(work);
    prediction self = {.job = work};
    const char *const *names = NULL;
    TRY(checked(weft_graph_collection(work->graph, "predict", &names, &self.count)));
    if (self.count == 0)
        return FAILURE("the graph's \"predict\" collection is empty");
    self.columns = calloc(self.count, sizeof *self.columns);
    if (!self.columns)
        return OUT_OF_MEMORY();
    status outcome = prepare_and_write(&self, names);
    free(self.columns);
    return outcome;
}

static status perform(const options *given, output *out) {
    return job_perform_scoring(given, out, predict);
}

const verb predict_verb = {
    .syntax = {.name = "predict",
               .flags = FLAG_READING | FLAG_DISTRIBUTED,
               .required = {"a MODEL"},
               .most_operands = 1},
    .summary = "scores each row of the data",
    .usage = "MODEL --data FILE... [FLAGS]",
    .details = "Writes the graph's `predict` collection for every row, in order: as CSV with a\n"
               "header or, with --json, as an object a line. The data needs no label.\n",
    .examples = "  weft predict model --data new.csv > scores.csv\n"
                "  tail -n 100 new.csv | weft predict model --data - --json\n",
    .perform = perform,
};
