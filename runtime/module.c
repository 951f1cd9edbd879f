#include "runtime/module.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "backends/module.h"

typedef struct {
    const char *name;
    char path[PATH_MAX];
} search;

static bool is_in(search *s, const char *folder, size_t length) {
    int size = snprintf(s->path, sizeof s->path, "%.*s/weft-%s.so", (int)length, folder, s->name);
    return length > 0 && size < (int)sizeof s->path && access(s->path, F_OK) == 0;
}

static wf_error *find_in_list(search *s, const char *list) {
    for (const char *folder = list; *folder; folder += *folder == ':') {
        size_t length = strcspn(folder, ":");
        if (is_in(s, folder, length))
            return NULL;
        folder += length;
    }
    return wf_fail(WF_UNAVAILABLE, "there is no weft-%s.so in WEFT_MODULE_PATH, which is %s",
                   s->name, wf_quote(list).text);
}

// The folder of the library or program that holds this code. A privileged program does not trust
// its own, since anyone may make a link to it elsewhere.
static bool get_own_folder(char folder[PATH_MAX]) {
    Dl_info symbol;
    struct link_map *object = NULL;
    if (getauxval(AT_SECURE) ||
        !dladdr1(wf_module_stamp, &symbol, (void **)&object, RTLD_DL_LINKMAP))
        return false;
    if (object->l_name[0])
        return dlinfo(object, RTLD_DI_ORIGIN, folder) == 0;
    if (!realpath("/proc/self/exe", folder))
        return false;
    *strrchr(folder, '/') = '\0';
    return true;
}

static wf_error *find(search *s) {
    const char *list = secure_getenv("WEFT_MODULE_PATH");
    if (list && *list)
        return find_in_list(s, list);
    char own[PATH_MAX];
    bool has_own = get_own_folder(own);
    if ((has_own && is_in(s, own, strlen(own))) ||
        is_in(s, wf_module_folder, strlen(wf_module_folder)))
        return NULL;
    return wf_fail(WF_UNAVAILABLE,
                   "there is no weft-%s.so in %s%s%s; Weft may have been built without it", s->name,
                   has_own ? wf_quote(own).text : "", has_own ? " or " : "",
                   wf_quote(wf_module_folder).text);
}

static wf_error *check_stamp(const wf_module *module, const char *path) {
    if (!module)
        return wf_fail(WF_UNAVAILABLE, "%s is not a module of Weft's", wf_quote(path).text);
    if (strcmp(module->stamp, wf_module_stamp) != 0)
        return wf_fail(WF_UNAVAILABLE, "%s is from build %s of Weft, and this is build %s",
                       wf_quote(path).text, module->stamp, wf_module_stamp);
    return NULL;
}

wf_error *wf_module_load(const char *name, const void **table) {
    *table = NULL;
    search s = {.name = name};
    WF_TRY(find(&s));
    void *library = dlopen(s.path, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return wf_fail(WF_UNAVAILABLE, "cannot load %s: %s", wf_quote(s.path).text, dlerror());
    const wf_module *module = dlsym(library, "wf_this_module");
    wf_error *error = check_stamp(module, s.path);
    if (error)
        dlclose(library);
    else
        *table = module->table;
    return error;
}
