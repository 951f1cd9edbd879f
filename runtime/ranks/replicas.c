#include "runtime/ranks/replicas.h"

#include <string.h>

wf_error *wf_replicas_copy(wf_group *group, const char *purpose, void *bytes, size_t size) {
    if (!group)
        return NULL;
    wf_mail mail = {0};
    wf_error *error =
        wf_group_gather(group, purpose, bytes, wf_group_rank(group) ? 0 : size, &mail);
    if (!error) {
        size_t got = 0;
        const void *first = wf_mail_from(&mail, 0, &got);
        memcpy(bytes, first, WF_MIN(size, got));
    }
    wf_mail_free(&mail);
    return error;
}

wf_error *wf_replicas_compare(wf_group *group, const char *purpose, uint64_t value, size_t *other) {
    *other = 0;
    if (!group)
        return NULL;
    wf_mail mail = {0};
    wf_error *error = wf_group_gather(group, purpose, &value, sizeof value, &mail);
    for (size_t r = 1, size = 0; !error && !*other && r < wf_group_size(group); r++)
        if (memcmp(wf_mail_from(&mail, r, &size), wf_mail_from(&mail, 0, &size), sizeof value) != 0)
            *other = r;
    wf_mail_free(&mail);
    return error;
}

wf_error *wf_replicas_check(wf_group *group, const char *what, uint64_t value) {
    size_t other = 0;
    WF_TRY(wf_replicas_compare(group, what, value, &other));
    return other ? wf_fail(WF_INVALID_ARGUMENT, "ranks 0 and %zu have different %s", other, what)
                 : NULL;
}
