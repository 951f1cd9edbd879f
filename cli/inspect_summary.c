#include "cli/inspect_summary.h"

#include <inttypes.h>
#include <string.h>

#include "cli/types.h"

static bool is_export(const options *given) {
    return weft_model_is_export(given->operands.items[0]);
}

static void write_json_feeds(output *out, const weft_feed_info *const *feeds) {
    for (size_t i = 0; feeds && feeds[i]; i++) {
        output_json_key(out, i == 0, feeds[i]->name);
        output_text(out, "{");
        types_write_json(out, &feeds[i]->type);
        output_format(out, ", \"optional\": %s}", feeds[i]->optional ? "true" : "false");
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
        if (exported && types_is_table_of_rows(&states[i]->type))
            output_format(out, ", \"precision\": \"%s\"", types_precision(states[i]->precision));
        output_format(out, ", \"shape\": %s, \"bytes\": %zu, \"optimizer_bytes\": %zu}",
                      types_shape(&states[i]->type).text, states[i]->bytes,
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
        shape = widen(shape, types_shape(&(*each)->type).text);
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
                      types_shape(&(*each)->type).text, (*each)->bytes);
        if (!exported)
            output_format(out, "  %15zu", (*each)->optimizer_bytes);
        else if (types_is_table_of_rows(&(*each)->type))
            output_format(out, "  %s", types_precision((*each)->precision));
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
        size_t size = strlen(feeds[i]->name);
        output_shown(out, feeds[i]->name, size);
        output_format(out, "%*s  ", name - (int)size, "");
        types_write(out, &feeds[i]->type);
        output_text(out, feeds[i]->optional ? ", optional\n" : "\n");
    }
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

status inspect_summary(job *self) {
    const weft_feed_info *const *feeds = NULL;
    if (job_has_collection(self, "predict"))
        TRY(checked(weft_graph_list_feeds(self->graph, NULL, 0, &feeds)));
    status outcome = list_states(self, feeds);
    weft_feeds_free(feeds);
    return outcome;
}
