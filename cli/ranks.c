#include "cli/ranks.h"

#include <stdlib.h>

#include "cli/stop.h"

static weft_group *group;
static int *numbers;    // one from each rank
static bool has_failed; // on every rank, with a cause that all know

status ranks_join(output *out) {
    TRY(checked(weft_group_join(NULL, &group)));
    if (!ranks_group())
        return STATUS_DONE;
    weft_group_begin(group);
    out->is_muted = !ranks_is_first();
    message_speak_for_rank(weft_group_rank(group));
    numbers = calloc(weft_group_size(group), sizeof *numbers);
    return numbers ? STATUS_DONE : OUT_OF_MEMORY();
}

weft_group *ranks_group(void) {
    return weft_group_size(group) > 1 ? group : NULL;
}

bool ranks_is_first(void) {
    return weft_group_rank(group) == 0;
}

status ranks_conclude(status outcome, output *out) {
    if (!ranks_group())
        return outcome;
    status written = output_finish(out);
    outcome = outcome == STATUS_DONE ? written : outcome;
    weft_error *error = NULL;
    if (outcome != STATUS_DONE)
        error = weft_error_create(WEFT_INVALID_ARGUMENT, "%s", message_held_failure());
    if (!has_failed)
        error = weft_group_end(group, error);
    if (error && ranks_is_first())
        message_print("%s", weft_error_message(error));
    if (error && outcome == STATUS_DONE)
        outcome = STATUS_FAILED;
    weft_error_free(error);
    return outcome;
}

void ranks_leave(void) {
    weft_group_free(group);
    group = NULL;
    free(numbers);
    numbers = NULL;
}

status ranks_ask_first(bool (*question)(const char *path), const char *path, bool *answer) {
    int own = *answer = ranks_is_first() && question(path);
    if (!ranks_group())
        return STATUS_DONE;
    TRY(checked(weft_group_gather(group, &own, sizeof own, numbers)));
    *answer = numbers[0];
    return STATUS_DONE;
}

weft_error *ranks_ask_any(bool own, bool *answer) {
    int said = *answer = own;
    if (!ranks_group())
        return NULL;
    weft_error *error = weft_group_gather(group, &said, sizeof said, numbers);
    for (size_t rank = 0; !error && rank < weft_group_size(group); rank++)
        *answer |= numbers[rank] != 0;
    return error;
}

weft_error *ranks_share_signal(weft_error *error) {
    if (!error || !ranks_group())
        return error;
    error = weft_group_end(group, error);
    int own = stop_signal();
    // This fails if the error is that of a rank which has gone on to leave.
    weft_error *lost = weft_group_gather(group, &own, sizeof own, numbers);
    int shared = 0;
    for (size_t rank = 0; !lost && !shared && rank < weft_group_size(group); rank++)
        shared = numbers[rank];
    weft_error_free(lost);
    stop_adopt(shared);
    has_failed = !shared;
    if (shared)
        weft_group_begin(group);
    return error;
}
