// Modules: back ends that need libraries which a machine may lack, and so are loaded on demand.
//
// The module NAME is the file weft-NAME.so. It carries its own copy of base/, so that it needs no
// symbol of the library's, and so it must come from the same build. It is looked for in the
// folders that WEFT_MODULE_PATH lists if that is set, and otherwise beside the running library or
// program, and then where it was to be installed.
#ifndef WF_RUNTIME_MODULE_H
#define WF_RUNTIME_MODULE_H

#include "base/error.h"

// Gives the table of functions that the module exports. It is never unloaded.
// Fails with WF_UNAVAILABLE, saying where it was looked for or why it would not load.
wf_error *wf_module_load(const char *name, const void **table);

#endif
