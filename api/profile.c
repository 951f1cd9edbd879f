#include "runtime/profile/profile.h"

#include "api/internal.h"

weft_error *weft_profile_start(weft_session *session, const weft_profile_options *options,
                               weft_profile **profile) {
    WF_REQUIRE(session);
    WF_REQUIRE(profile);
    *profile = NULL;
    weft_profile_options given;
    WF_TRY(wf_read_options(options, &given, sizeof given));
    if (given.skip_steps < 0)
        return wf_fail(WF_INVALID_ARGUMENT, "`skip_steps` cannot be negative");
    wf_profile_options own = {.skip_steps = (uint64_t)given.skip_steps};
    return wf_profile_start(session, &own, profile);
}

weft_error *weft_profile_stop(weft_profile *profile) {
    WF_REQUIRE(profile);
    return wf_profile_stop(profile);
}

weft_error *weft_profile_to_json(weft_profile *profile, char **json) {
    WF_REQUIRE(profile);
    WF_REQUIRE(json);
    *json = NULL;
    return wf_profile_json(profile, json);
}

void weft_profile_free(weft_profile *profile) {
    wf_profile_free(profile);
}
