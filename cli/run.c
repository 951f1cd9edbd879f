#include <stdlib.h>
#include <string.h>

#include "cli/fetches.h"
#include "cli/job.h"
#include "cli/verbs.h"

// One argument's fetches.
typedef struct {
    fetch_list fetches;
    weft_call *call; // shared with every equal argument
} request;

typedef struct {
    job *job;
    size_t feed_count;
    char **feed_names;
    weft_value **feed_owners;
    weft_value *feeds; // copies of the owners' views, side by side
    size_t request_count;
    request *requests; // one for each operand after the graph
} script;

static status read_feed(script *self, size_t index) {
    const char *assignment = self->job->given->feeds.items[index];
    const char *text = strchr(assignment, '=') + 1;
    char *name = self->feed_names[index] = strndup(assignment, (size_t)(text - 1 - assignment));
    if (!name)
        return OUT_OF_MEMORY();
    weft_type type;
    TRY(checked(weft_graph_type(self->job->graph, name, &type)));

    weft_value **value = &self->feed_owners[index];
    weft_error *error = options_feed_file(assignment) ? weft_value_from_npy(text, type.dtype, value)
                                                      : weft_value_from_json(text, &type, value);
    if (error) {
        message_print("--feed %s: %s", name, weft_error_message(error));
        weft_error_free(error);
        return STATUS_FAILED;
    }
    self->feeds[index] = **value;
    return STATUS_DONE;
}

static status prepare(script *self, size_t index) {
    const char *const *arguments = self->job->given->operands.items + 1;
    request *own = &self->requests[index];
    for (size_t i = 0; i < index; i++)
        if (strcmp(arguments[i], arguments[index]) == 0) {
            own->call = self->requests[i].call;
            return STATUS_DONE;
        }
    return checked(weft_call_prepare(self->job->context, (const char *const *)self->feed_names,
                                     self->feed_count, own->fetches.names.items,
                                     own->fetches.names.count, &own->call));
}

static void write_results(output *out, const request *done) {
    output_text(out, "{");
    for (size_t i = 0; i < done->fetches.names.count; i++) {
        output_json_key(out, i == 0, done->fetches.names.items[i]);
        output_json_value(out, weft_call_result(done->call, i));
    }
    output_text(out, "}\n");
    output_flush(out);
}

static status run_requests(script *self) {
    const options *given = self->job->given;
    output *out = self->job->out;
    uint64_t rounds = given->repeat ? given->repeat : 1;
    for (uint64_t round = 0; round < rounds; round++)
        for (size_t i = 0; i < self->request_count; i++) {
            bool ended = false;
            if (round == 0)
                TRY(prepare(self, i));
            TRY(checked(weft_call_run(self->requests[i].call, self->feeds, &ended)));
            if (ended)
                return STATUS_DONE;
            write_results(out, &self->requests[i]);
            if (output_is_damaged(out))
                return STATUS_FAILED;
            // What is saved must not depend on when the reader left.
            if (out->failure && !given->out)
                return STATUS_DONE;
        }
    return STATUS_DONE;
}

static status play(script *self) {
    if (!self->feed_names || !self->feed_owners || !self->feeds || !self->requests)
        return OUT_OF_MEMORY();
    for (size_t i = 0; i < self->feed_count; i++)
        TRY(read_feed(self, i));
    for (size_t i = 0; i < self->request_count; i++)
        TRY(fetch_list_read(&self->requests[i].fetches, self->job->graph,
                            self->job->given->operands.items[i + 1]));
    TRY(run_requests(self));
    const char *destination = self->job->given->out;
    return destination ? checked(weft_session_save(self->job->session, destination, NULL))
                       : STATUS_DONE;
}

static void free_script(script *self) {
    for (size_t i = 0; self->feed_names && self->feed_owners && i < self->feed_count; i++) {
        free(self->feed_names[i]);
        weft_value_free(self->feed_owners[i]);
    }
    for (size_t i = 0; self->requests && i < self->request_count; i++)
        fetch_list_free(&self->requests[i].fetches);
    free(self->feed_names);
    free(self->feed_owners);
    free(self->feeds);
    free(self->requests);
}

static status run(job *work) {
    TRY(fetch_list_check_files(&work->given->data, work->graph));
    script self = {.job = work,
                   .feed_count = work->given->feeds.count,
                   .request_count = work->given->operands.count - 1};
    size_t slots = self.feed_count + 1; // calloc may answer a request for none with NULL
    self.feed_names = calloc(slots, sizeof *self.feed_names);
    self.feed_owners = calloc(slots, sizeof *self.feed_owners);
    self.feeds = calloc(slots, sizeof *self.feeds);
    self.requests = calloc(self.request_count, sizeof *self.requests);
    status outcome = play(&self);
    free_script(&self);
    return outcome;
}

static status perform(const options *given, output *out) {
    if (given->out)
        TRY(checked(weft_model_check_destination(given->out)));
    return job_perform(given, out, (weft_context_options){0}, run);
}

const verb run_verb = {
    .syntax = {.name = "run",
               .flags = FLAG_READING | FLAG_OUT | FLAG_FEED | FLAG_REPEAT,
               .required = {"a GRAPH or a MODEL", "FETCHES"},
               .most_operands = SIZE_MAX,
               .ends_files = fetch_list_could_be},
    .summary = "computes any outputs of a graph, one run at a time",
    .usage = "GRAPH_OR_MODEL FETCHES... [FLAGS]",
    .details = "Each FETCHES is one run: outputs (`node` or `node:port`) and collections\n"
               "(`@name`), joined by commas. Each run prints one JSON object, keyed by fetch.\n"
               "The runs share their state, and stop early when a source ends.\n",
    .examples = "  weft run deepfm.json log:clicked,click --data clicks.csv\n"
                "  weft run deepfm.json @train,loss --data clicks.csv --repeat 100 --out model\n"
                "  weft run model click --feed 'logit=[[0], [2.5]]'\n",
    .perform = perform,
};
