#include "runtime/module.h"

wf_error *wf_module_load(const char *name, const void **table) {
    *table = NULL;
    return wf_fail(WF_UNAVAILABLE, "this build of Weft has no %s module", name);
}
