// Setting a value deep inside a JSON tree.
#ifndef WF_BASE_JSON_PATH_H
#define WF_BASE_JSON_PATH_H

#include "base/json.h"

// Sets what `path` names in a tree that the caller owns, and consumes `value`. The path's steps are
// keys or positions from 0, with dots between them, as in "columns.0.name". The position past a
// list's end adds an item. What is absent on the way is made: a list if the next step is a number,
// and otherwise an object. At a key, null removes the member.
wf_error *wf_json_set_at(const wf_json *root, const char *path, wf_json *value);

#endif
