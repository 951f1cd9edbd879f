#include "api/registry.h"

#include <dlfcn.h>
#include <string.h>

#include "base/suggestion.h"

// How much a registry holds, so that what a failed plugin added can be taken out again.
typedef struct {
    size_t ops, functions, plugins;
} registry_size;

static void shrink(weft_registry *registry, registry_size size) {
    while (registry->op_count > size.ops) {
        const wf_custom_op *op = (const wf_custom_op *)registry->ops[--registry->op_count];
        registry->ops[registry->op_count] = NULL;
        if (op->definition.free_user)
            op->definition.free_user(op->definition.user);
    }
    while (registry->function_count > size.functions) {
        const weft_function_definition *function = &registry->functions[--registry->function_count];
        if (function->free_user)
            function->free_user(function->user);
    }
    // Last, because they hold the code that was just called.
    while (registry->plugin_count > size.plugins)
        dlclose(registry->plugins[--registry->plugin_count]);
}

static void destroy(wf_extension *extension) {
    weft_registry *registry = (weft_registry *)extension;
    shrink(registry, (registry_size){0});
    wf_free(registry->ops);
    wf_free(registry->functions);
    wf_free(registry->plugins);
    wf_arena_free(&registry->arena);
    wf_free(registry);
}

static wf_error *list_builtin_ops(weft_registry *registry) {
    size_t count = 0;
    while (wf_builtin_ops[count])
        count++;
    WF_TRY(WF_ARENA_NEW(&registry->arena, &registry->families, count + 2));
    memcpy(registry->families, wf_builtin_ops, count * sizeof *wf_builtin_ops);
    registry->builtin_families = count;
    return NULL;
}

weft_error *weft_registry_create(weft_registry **registry) {
    WF_REQUIRE(registry);
    WF_TRY(WF_NEW(registry, 1));
    (*registry)->extension = (wf_extension){.references = 1, .destroy = destroy};
    wf_error *error = list_builtin_ops(*registry);
    if (error) {
        weft_registry_free(*registry);
        *registry = NULL;
    }
    return error;
}

void weft_registry_free(weft_registry *registry) {
    wf_extension_release((wf_extension *)registry);
}

void wf_registry_offer(weft_registry *registry, wf_graph_source *source) {
    source->registry = registry ? registry->families : wf_builtin_ops;
    source->extension = (wf_extension *)registry;
}

static wf_error *check_changeable(const weft_registry *registry) {
    if (atomic_load(&registry->extension.references) > 1)
        return wf_fail(WF_INVALID_ARGUMENT,
                       "a registry cannot change while a graph or a list of ops uses it");
    return NULL;
}

wf_error *wf_registry_copy_name(wf_arena *arena, const char *name, const char *what,
                                const char **copy) {
    if (!name)
        return wf_fail(WF_INVALID_ARGUMENT, "%s needs a name", what);
    if (!wf_is_name(name))
        return wf_fail(WF_INVALID_ARGUMENT,
                       "%s cannot be the name of %s: use letters, digits, _, - and /",
                       wf_quote(name).text, what);
    return wf_arena_format(arena, copy, "%s", name);
}

// ---- Functions

static const weft_function_definition *function_called(const weft_registry *registry,
                                                       wf_suggestion *name) {
    for (size_t i = 0; registry && i < registry->function_count; i++) {
        if (strcmp(registry->functions[i].name, name->typed) == 0)
            return &registry->functions[i];
        wf_suggestion_offer(name, registry->functions[i].name);
    }
    return NULL;
}

wf_error *wf_registry_find_function(const weft_registry *registry, const char *name,
                                    const weft_function_definition **found) {
    wf_suggestion suggestion = {.typed = name};
    *found = function_called(registry, &suggestion);
    if (*found)
        return NULL;
    return wf_fail(WF_BAD_GRAPH,
                   "the function %s is not registered (load its plugin with --plugin, add it with "
                   "weft_registry_add_function, or feed the node's outputs)%s",
                   wf_quote(name).text, wf_suggestion_text(&suggestion).text);
}

weft_error *weft_registry_add_function(weft_registry *registry,
                                       const weft_function_definition *function) {
    WF_REQUIRE(registry);
    WF_REQUIRE(function);
    WF_TRY(check_changeable(registry));
    weft_function_definition own;
    WF_TRY(wf_read_options(function, &own, sizeof own));
    const char *name = "";
    WF_TRY(wf_registry_copy_name(&registry->arena, own.name, "a function", &name));
    own.name = name;
    if (!own.run)
        return wf_fail(WF_INVALID_ARGUMENT, "function \"%s\": `run` is NULL", own.name);
    if (function_called(registry, &(wf_suggestion){.typed = own.name}))
        return wf_fail(WF_INVALID_ARGUMENT, "there is already a function called \"%s\"", own.name);
    WF_TRY(
        WF_GROW(&registry->functions, &registry->function_capacity, registry->function_count + 1));
    registry->functions[registry->function_count++] = own;
    return NULL;
}

// ---- Ops

static wf_error *check_op_is_new(const weft_registry *registry, const char *name) {
    for (size_t family = 0; registry->families[family]; family++)
        for (const wf_op *const *op = registry->families[family]; *op; op++)
            if (strcmp((*op)->name, name) == 0)
                return wf_fail(WF_INVALID_ARGUMENT, "there is already %s op called \"%s\"",
                               family < registry->builtin_families ? "a built-in" : "an", name);
    return NULL;
}

weft_error *weft_registry_add_op(weft_registry *registry, const weft_op_definition *op) {
    WF_REQUIRE(registry);
    WF_REQUIRE(op);
    WF_TRY(check_changeable(registry));
    weft_op_definition own;
    const wf_op *made = NULL;
    WF_TRY(wf_read_options(op, &own, sizeof own));
    WF_TRY(wf_custom_op_create(&registry->arena, &own, &made));
    WF_TRY(check_op_is_new(registry, made->name));
    WF_TRY(WF_GROW(&registry->ops, &registry->op_capacity, registry->op_count + 2));
    registry->ops[registry->op_count++] = made;
    registry->ops[registry->op_count] = NULL;
    registry->families[registry->builtin_families] = registry->ops;
    return NULL;
}

// ---- Plugins

static wf_error *start_plugin(weft_registry *registry, const char *path) {
    // Without a slash, dlopen would search the system's folders and not the working one.
    WF_TRY(wf_arena_format(&registry->arena, &path, "%s%s", strchr(path, '/') ? "" : "./", path));
    WF_TRY(WF_GROW(&registry->plugins, &registry->plugin_capacity, registry->plugin_count + 1));
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return wf_fail(WF_IO_FAILED, "%s", dlerror()); // NOLINT(concurrency-mt-unsafe): per thread
    registry->plugins[registry->plugin_count++] = library;
    weft_error *(*init)(weft_registry *) =
        (weft_error * (*)(weft_registry *)) dlsym(library, "weft_plugin_init");
    if (!init)
        return wf_fail(WF_INVALID_ARGUMENT, "it does not define weft_plugin_init");
    return init(registry);
}

weft_error *weft_registry_load_plugin(weft_registry *registry, const char *path) {
    WF_REQUIRE(registry);
    WF_REQUIRE(path);
    WF_TRY(check_changeable(registry));
    registry_size before = {registry->op_count, registry->function_count, registry->plugin_count};
    wf_error *error = start_plugin(registry, path);
    if (error)
        shrink(registry, before);
    return wf_error_wrap(error, "plugin %s", wf_quote(path).text);
}
