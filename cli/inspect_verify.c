#include "cli/inspect_verify.h"

#include <dirent.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/rows.h"
#include "cli/types.h"

enum { ROWS_AT_ONCE = 4096 };

static const char *model_of(const job *self) {
    return self->given->operands.items[0];
}

// Frees the weights.
static status check_finite(const job *self, const char *name, weft_value *weights) {
    bool is_finite = true;
    for (size_t i = 0, count = weft_value_count(weights); i < count; i++)
        is_finite &= isfinite(((const float *)weights->data)[i]) != 0;
    weft_value_free(weights);
    return is_finite ? STATUS_DONE
                     : FAILURE("%s: \"%s\" has a weight that is not finite", model_of(self), name);
}

// Asking for each row by its id also tries an export's index.
static status check_rows(const job *self, const char *table, const weft_value *ids) {
    bool found[ROWS_AT_ONCE];
    for (size_t first = 0, count = weft_value_count(ids); first < count; first += ROWS_AT_ONCE) {
        size_t size = count - first < ROWS_AT_ONCE ? count - first : ROWS_AT_ONCE;
        weft_value some = {.type = {WEFT_DENSE, ids->type.dtype, 1, {(int64_t)size}},
                           .data = rows_element(ids, first)};
        weft_value *rows = NULL;
        TRY(checked(weft_session_get_rows(self->session, table, &some, &rows, found)));
        TRY(check_finite(self, table, rows));
        for (size_t i = 0; i < size; i++)
            if (!found[i])
                return FAILURE("%s: the index of \"%s\" does not lead to its row %zu",
                               model_of(self), table, first + i);
    }
    return STATUS_DONE;
}

// Vocabularies, lookup tables and statistics are checked as they are loaded.
static status check_state(const job *self, const weft_state_info *state) {
    weft_value *value = NULL;
    if (strcmp(state->op, "variable") == 0) {
        TRY(checked(weft_session_get_variable(self->session, state->name, &value)));
        return check_finite(self, state->name, value);
    }
    if (!types_is_table_of_rows(&state->type))
        return STATUS_DONE;
    TRY(checked(weft_session_get_ids(self->session, state->name, &value)));
    status outcome = check_rows(self, state->name, value);
    weft_value_free(value);
    return outcome;
}

static status check_model(job *self) {
    const weft_state_info *const *states = NULL;
    TRY(checked(weft_graph_list_states(self->graph, &states)));
    status outcome = STATUS_DONE;
    for (size_t i = 0; outcome == STATUS_DONE && states[i]; i++)
        outcome = check_state(self, states[i]);
    weft_states_free(states);
    TRY(outcome);
    int64_t step = weft_session_step(self->session);
    if (self->given->json) {
        output_text(self->out, "{\"model\": ");
        output_json_string(self->out, model_of(self));
        output_format(self->out, ", \"step\": %" PRId64 "}\n", step);
    } else {
        output_shown(self->out, model_of(self), strlen(model_of(self)));
        output_format(self->out, ": ok, step %" PRId64 "\n", step);
    }
    output_flush(self->out);
    return STATUS_DONE;
}

static status verify_one(const options *given, const char *path, output *out) {
    options own = *given;
    own.operands = (word_list){&path, 1};
    return job_perform_looking(&own, out, check_model);
}

static int is_kept_model(const struct dirent *entry) {
    static const char prefix[] = "step-";
    if (strncmp(entry->d_name, prefix, strlen(prefix)) != 0)
        return false;
    const char *step = entry->d_name + strlen(prefix);
    return entry->d_type != DT_LNK && step[0] && !step[strspn(step, "0123456789")];
}

status inspect_verify(const options *given, output *out) {
    const char *model = given->operands.items[0];
    struct dirent **kept = NULL;
    int count = scandir(model, &kept, is_kept_model, versionsort);
    if (count < 0)
        return FAILURE("cannot verify %s as a model's folder: %m", model);
    status outcome = verify_one(given, model, out);
    for (int i = 0; i < count; i++) {
        char path[PATH_MAX + NAME_MAX + 1];
        (void)snprintf(path, sizeof path, "%s/%s", model, kept[i]->d_name);
        if (verify_one(given, path, out) != STATUS_DONE)
            outcome = STATUS_FAILED;
        free(kept[i]);
    }
    free((void *)kept);
    return outcome;
}
