#include "runtime/ranks/group.h"

#include <stdatomic.h>
#include <string.h>

#include "base/hash.h"

enum { WORD = sizeof(uint64_t), MESSAGE_WORDS = 512 };

// What a rank tells each other one before an exchange.
typedef struct {
    uint64_t purpose; // a hash, or one of those below
    uint64_t amount;  // of what follows; for a failure, its code
} greeting;

enum { FAILING, LEAVING, AGREEING };

struct weft_group {
    atomic_size_t references;
    const wf_collectives *collectives;
    wf_ranks *ranks;
    size_t rank, size, neighbours;
    size_t depth;                // of tasks
    wf_error *failure;           // that all ranks know of
    bool is_dissolved;           // a rank has left, so the failure is for good
    bool is_cut_off;             // likewise, but the others may not know
    _Atomic uint64_t sent_bytes; // which a profile reads from any thread
    wf_buffer outgoing;
    // Sharing a failure must need no memory.
    greeting *said, *heard;
    wf_words *to, *from;
    uint64_t message[2][MESSAGE_WORDS];
};

static void destroy(wf_group *group) {
    group->collectives->close(group->ranks, !group->is_cut_off);
    wf_error_free(group->failure);
    wf_buffer_free(&group->outgoing);
    wf_free(group->said);
    wf_free(group->to);
    wf_free(group);
}

wf_error *wf_group_create(const wf_collectives *collectives, wf_ranks *ranks, int rank, int size,
                          wf_group **group) {
    wf_group *made = NULL;
    wf_error *error = WF_NEW(&made, 1);
    if (error) {
        collectives->close(ranks, false);
        return error;
    }
    *made = (wf_group){1, collectives, ranks, (size_t)rank, (size_t)size, .is_cut_off = true};
    error = WF_NEW(&made->said, 2 * made->size);
    error = error ? error : WF_NEW(&made->to, 2 * made->size);
    if (error) {
        destroy(made);
        return error;
    }
    made->heard = made->said + size;
    made->from = made->to + size;
    made->is_cut_off = false;
    *group = made;
    return NULL;
}

wf_group *wf_group_retain(wf_group *group) {
    if (group)
        atomic_fetch_add(&group->references, 1);
    return group;
}

size_t wf_group_rank(const wf_group *group) {
    return group ? group->rank : 0;
}

size_t wf_group_size(const wf_group *group) {
    return group ? group->size : 1;
}

size_t wf_group_neighbours(const wf_group *group) {
    return group ? group->neighbours : 0;
}

void wf_group_set_neighbours(wf_group *group, size_t count) {
    group->neighbours = count;
}

uint64_t wf_group_sent_bytes(const wf_group *group) {
    return group ? group->sent_bytes : 0;
}

// ---- Greetings

static wf_error *fail_all(wf_group *group, wf_error *error) {
    group->failure = wf_error_first(group->failure, error);
    return wf_error_copy(group->failure);
}

static wf_error *check_link(wf_group *group, wf_error *error) {
    group->is_cut_off |= error != NULL;
    return error ? fail_all(group, error) : NULL;
}

static wf_error *share_failure(wf_group *group, size_t culprit, const wf_error *own) {
    char *sent = memset(group->message[0], 0, sizeof group->message[0]);
    if (own)
        strncpy(sent, wf_error_message(own), sizeof group->message[0] - 1);
    for (size_t r = 0; r < group->size; r++) {
        group->to[r] = (wf_words){0, group->rank == culprit ? MESSAGE_WORDS : 0};
        group->from[r] = (wf_words){0, r == culprit ? MESSAGE_WORDS : 0};
    }
    WF_TRY(check_link(group, group->collectives->swap(group->ranks, group->message[0], group->to,
                                                      group->message[1], group->from)));
    return fail_all(group, wf_fail((wf_code)group->heard[culprit].amount, "rank %zu: %s", culprit,
                                   (const char *)group->message[1]));
}

static size_t first_to_say(const wf_group *group, uint64_t purpose) {
    size_t rank = 0;
    while (rank < group->size && group->heard[rank].purpose != purpose)
        rank++;
    return rank;
}

// Every rank hears the same purposes, and so comes to the same end.
static wf_error *greet(wf_group *group, const wf_error *own) {
    WF_TRY(check_link(group, group->collectives->swap_equal(group->ranks, &group->said->purpose,
                                                            &group->heard->purpose,
                                                            sizeof(greeting) / WORD)));
    group->sent_bytes += (group->size - 1) * sizeof(greeting);
    size_t leaver = first_to_say(group, LEAVING);
    group->is_dissolved = leaver < group->size;
    if (group->is_dissolved)
        return fail_all(group, wf_fail(WF_UNAVAILABLE, "rank %zu has left the group", leaver));
    if (first_to_say(group, FAILING) < group->size)
        return share_failure(group, first_to_say(group, FAILING), own);
    for (size_t r = 1; r < group->size; r++)
        if (group->heard[r].purpose != group->heard[0].purpose)
            return fail_all(group, wf_fail(WF_INVALID_ARGUMENT,
                                           "ranks 0 and %zu are out of step: all must make the "
                                           "same calls, in the same order",
                                           r));
    return NULL;
}

static wf_error *greet_all_alike(wf_group *group, greeting said, const wf_error *own) {
    if (group->failure)
        return wf_error_copy(group->failure);
    for (size_t r = 0; r < group->size; r++)
        group->said[r] = said;
    return greet(group, own);
}

void wf_group_release(wf_group *group) {
    if (!group || atomic_fetch_sub(&group->references, 1) > 1)
        return;
    wf_error_free(greet_all_alike(group, (greeting){LEAVING, 0}, NULL));
    destroy(group);
}

// ---- Tasks

void wf_group_begin(wf_group *group) {
    if (group)
        group->depth++;
}

bool wf_group_is_in_task(const wf_group *group) {
    return group && group->depth > 0;
}

wf_error *wf_group_agree(wf_group *group, wf_error *error) {
    if (!group)
        return error;
    greeting said = error ? (greeting){FAILING, wf_error_code(error)} : (greeting){AGREEING, 0};
    wf_error *agreed = greet_all_alike(group, said, error);
    wf_error_free(error);
    return agreed;
}

// The end of the data ends a run, but not the loop or other task around it.
static bool is_failure_over(const wf_group *group) {
    return !group->is_dissolved && !group->is_cut_off &&
           (group->depth == 0 ||
            (group->failure && wf_error_code(group->failure) == WF_END_OF_DATA));
}

wf_error *wf_group_end(wf_group *group, wf_error *error) {
    error = wf_group_agree(group, error);
    if (!group)
        return error;
    group->depth--;
    if (is_failure_over(group)) {
        wf_error_free(group->failure);
        group->failure = NULL;
    }
    return error;
}

// ---- Exchanges

const void *wf_mail_from(const wf_mail *mail, size_t rank, size_t *bytes) {
    *bytes = ((const size_t *)mail->sizes.data)[rank];
    return (const uint64_t *)mail->words.data + ((const wf_words *)mail->places.data)[rank].start;
}

void wf_mail_free(wf_mail *mail) {
    wf_buffer_free(&mail->words);
    wf_buffer_free(&mail->places);
    wf_buffer_free(&mail->sizes);
}

static uint64_t code_of(const char *purpose, uint64_t detail) {
    return wf_hash_text(purpose, detail) | 4; // which is none of the fixed ones
}

static wf_error *make_room(const wf_group *group, wf_mail *mail) {
    WF_TRY(wf_buffer_reserve(&mail->places, group->size, sizeof(wf_words)));
    WF_TRY(wf_buffer_reserve(&mail->sizes, group->size, sizeof(size_t)));
    wf_words *places = mail->places.data;
    size_t total = 0;
    for (size_t r = 0; r < group->size; r++) {
        ((size_t *)mail->sizes.data)[r] = group->heard[r].amount;
        places[r] = (wf_words){total, wf_divide_up(group->heard[r].amount, WORD)};
        total += places[r].count;
    }
    return wf_buffer_reserve(&mail->words, total, WORD);
}

// `said` and `to` are set. A second round lets a rank say that it has no room for its mail.
static wf_error *post(wf_group *group, const void *sent, wf_mail *mail) {
    if (group->failure)
        return wf_error_copy(group->failure);
    WF_TRY(greet(group, NULL));
    WF_TRY(wf_group_agree(group, make_room(group, mail)));
    for (size_t r = 0; r < group->size; r++)
        group->sent_bytes += r == group->rank ? 0 : group->to[r].count * WORD;
    return check_link(group, group->collectives->swap(group->ranks, sent, group->to,
                                                      mail->words.data, mail->places.data));
}

static void address(wf_group *group, size_t rank, uint64_t purpose, wf_parcel parcel) {
    group->said[rank] = (greeting){purpose, parcel.bytes};
    group->to[rank] = (wf_words){parcel.start / WORD, wf_divide_up(parcel.bytes, WORD)};
}

wf_error *wf_group_swap(wf_group *group, const char *purpose, const void *sent,
                        const wf_parcel *parcels, wf_mail *mail) {
    for (size_t r = 0; r < group->size; r++)
        address(group, r, code_of(purpose, 0), parcels[r]);
    return post(group, sent, mail);
}

wf_error *wf_group_gather(wf_group *group, const char *purpose, const void *sent, size_t bytes,
                          wf_mail *mail) {
    WF_TRY(wf_buffer_reserve(&group->outgoing, bytes / WORD + 1, WORD));
    ((uint64_t *)group->outgoing.data)[bytes / WORD] = 0;
    if (bytes)
        memcpy(group->outgoing.data, sent, bytes);
    for (size_t r = 0; r < group->size; r++)
        address(group, r, code_of(purpose, 0), (wf_parcel){0, bytes});
    return post(group, group->outgoing.data, mail);
}

wf_error *wf_group_add(wf_group *group, const char *purpose, float *values, size_t count) {
    WF_TRY(greet_all_alike(group, (greeting){code_of(purpose, count), 0}, NULL));
    // The least that any algorithm sends: the others' parts out, and then its own sums.
    group->sent_bytes += 2 * (count - count / group->size) * sizeof *values;
    return check_link(group, group->collectives->add(group->ranks, values, count));
}

wf_error *wf_group_count(wf_group *group, const char *purpose, uint64_t *count) {
    if (!group)
        return NULL;
    WF_TRY(greet_all_alike(group, (greeting){code_of(purpose, 0), *count}, NULL));
    *count = 0;
    for (size_t r = 0; r < group->size; r++)
        *count += group->heard[r].amount;
    return NULL;
}
