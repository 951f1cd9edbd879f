// What a module and the library that loads it agree on (see runtime/module.h).
#ifndef WF_BACKENDS_MODULE_H
#define WF_BACKENDS_MODULE_H

// The build writes these two (backends/sources.am).
// The version, and a checksum of the files that lay out what passes between the two.
extern const char wf_module_stamp[];
// Where modules are installed.
extern const char wf_module_folder[];

// A module's one symbol is such a struct, named wf_this_module.
typedef struct {
    const char *stamp;
    const void *table;
} wf_module;

#endif
