#include "runtime/ranks/group.h"

#include <string.h>

#include "api/internal.h"
#include "runtime/module.h"
#include "runtime/ranks/neighbours.h"

weft_error *weft_group_join(const void *communicator, weft_group **group) {
    WF_REQUIRE(group);
    *group = NULL;
    const void *table = NULL;
    WF_TRY(wf_error_wrap(wf_module_load("mpi", &table), "cannot use MPI"));
    const wf_collectives *collectives = table;
    wf_ranks *ranks = NULL;
    int rank = 0, size = 0;
    WF_TRY(collectives->open(communicator, &ranks, &rank, &size));
    WF_TRY(wf_group_create(collectives, ranks, rank, size, group));
    wf_error *error = wf_neighbours_meet(*group);
    if (error) {
        wf_group_release(*group);
        *group = NULL;
    }
    return error;
}

void weft_group_free(weft_group *group) {
    wf_group_release(group);
}

size_t weft_group_rank(const weft_group *group) {
    return wf_group_rank(group);
}

size_t weft_group_size(const weft_group *group) {
    return group ? wf_group_size(group) : 0;
}

void weft_group_begin(weft_group *group) {
    wf_group_begin(group);
}

weft_error *weft_group_end(weft_group *group, weft_error *error) {
    if (wf_group_is_in_task(group))
        return wf_group_end(group, error);
    return wf_error_first(error, wf_fail(WF_INVALID_ARGUMENT, "weft_group_end: %s",
                                         group ? "nothing was begun" : "group is NULL"));
}

static wf_error *gather(wf_group *group, const void *own, size_t bytes, char *all, wf_mail *mail) {
    if (!own || !all)
        return wf_fail(WF_INVALID_ARGUMENT, "weft_group_gather: %s is NULL", own ? "all" : "own");
    WF_TRY(wf_group_gather(group, "gathering the caller's bytes", own, bytes, mail));
    for (size_t r = 0; r < wf_group_size(group); r++) {
        size_t sent = 0;
        const void *piece = wf_mail_from(mail, r, &sent);
        if (sent != bytes)
            return wf_fail(WF_INVALID_ARGUMENT, "it gathers %zu bytes, but rank %zu gathers %zu",
                           bytes, r, sent);
        memcpy(all + r * bytes, piece, bytes);
    }
    return NULL;
}

weft_error *weft_group_gather(weft_group *group, const void *own, size_t bytes, void *all) {
    WF_REQUIRE(group);
    wf_mail mail = {0};
    wf_group_begin(group);
    wf_error *error = wf_group_end(group, gather(group, own, bytes, all, &mail));
    wf_mail_free(&mail);
    return error;
}
