/**
 * Weft: train and serve sparse, embedding-heavy models.
 *
 * Four objects, each made from the one before:
 *
 *   weft_graph    a model's structure. Immutable.
 *   weft_session  the model's state (variables, tables, optimizer state, step) and its threads.
 *   weft_context  one caller's place in the data, and its running metrics.
 *   weft_call     a set of feeds and fetches, planned once and run many times.
 *
 * To score with a saved model that may be replaced, a weft_server stands in for the first three.
 *
 * Errors. A function that can fail returns a weft_error: NULL on success, and otherwise an object
 * for weft_error_free. The library never prints, exits or aborts.
 *
 * Ownership. Strings and arrays passed in are needed only during the call, unless it says
 * otherwise. What an object returns is valid until the object is freed. Every *_free takes NULL.
 *
 * Threads. Graphs, sessions and servers may be used from any number of threads at once, until they
 * are freed. A context, together with its calls, is for one thread at a time.
 *
 * Options. An options struct starts with its own size, so that later versions can add to it.
 * Every other member's default is zero, and NULL stands for all defaults:
 *
 *   weft_session_options options = {.size = sizeof options, .threads = 4};
 *
 * Later versions may also add values to enums. weft_string, weft_type, weft_value and
 * weft_attribute_definition never change.
 */
#ifndef WEFT_H
#define WEFT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define WEFT_API __attribute__((visibility("default")))

/** The library's version, such as "0.1.0". */
WEFT_API const char *weft_version(void);

/** Frees text that the library handed over. */
WEFT_API void weft_text_free(char *text);

/**
 * Makes `size` bytes safe for a terminal or a log, in place: those of control characters, and those
 * that are not UTF-8, become question marks. Errors' messages and notices already are.
 */
WEFT_API void weft_text_sanitize(char *text, size_t size);

/* ---- Errors -------------------------------------------------------------------------------- */

typedef struct weft_error weft_error;

typedef enum weft_code {
    WEFT_OK,
    WEFT_INVALID_ARGUMENT,
    WEFT_BAD_GRAPH,
    WEFT_BAD_DATA,
    WEFT_BAD_MODEL,
    WEFT_IO_FAILED,
    WEFT_NO_MEMORY,
    WEFT_NOT_FINITE,  /**< a loss or gradient that an optimizer uses */
    WEFT_UNAVAILABLE, /**< a device, an instruction set or a thread */
    WEFT_END_OF_DATA,
    WEFT_CANCELLED /**< by weft_context_cancel */
} weft_code;

/** WEFT_OK for NULL. */
WEFT_API weft_code weft_error_code(const weft_error *error);
/** One line that names the place and the cause. */
WEFT_API const char *weft_error_message(const weft_error *error);
WEFT_API void weft_error_free(weft_error *error);

/** An error for your own functions and ops to return, with a message as printf would write it. */
WEFT_API weft_error *weft_error_create(weft_code code, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* ---- Values -------------------------------------------------------------------------------- */

enum { WEFT_MAX_RANK = 8, WEFT_FLOAT_TEXT_SIZE = 32 };

typedef enum weft_dtype {
    WEFT_FLOAT32,
    WEFT_INT32,
    WEFT_INT64,
    WEFT_STRING, /**< weft_string */
    WEFT_ID,     /**< uint64_t */
    WEFT_ID128   /**< two uint64_t: high, then low */
} weft_dtype;

typedef enum weft_kind {
    WEFT_DENSE,
    WEFT_SPARSE, /**< an array of bags, whose shape counts bags */
    WEFT_UPDATE, /**< no value: fetching it changes the model */
    WEFT_TABLE   /**< only an input of other nodes */
} weft_kind;

/** Any bytes, with no terminator. */
typedef struct weft_string {
    const char *bytes;
    size_t size;
} weft_string;

typedef struct weft_type {
    weft_kind kind;
    weft_dtype dtype;
    int rank;
    int64_t shape[WEFT_MAX_RANK]; /**< in a graph's types, -1 is "known at run time" */
} weft_type;

/** A view of row-major data. */
typedef struct weft_value {
    weft_type type;
    const void *data;         /**< the elements or, if sparse, the entries' values */
    const int32_t *offsets;   /**< if sparse: bag b is entries offsets[b] to offsets[b + 1] */
    const float *weights;     /**< if sparse: one an entry, or NULL for all 1 */
    const int32_t *positions; /**< if sparse: increasing within a bag, or NULL for 0, 1, 2... */
} weft_value;

/** A dense value's elements, or a sparse value's bags. 0 if a length is not known. */
WEFT_API size_t weft_value_count(const weft_value *value);

/** "float32" and so on. */
WEFT_API const char *weft_dtype_name(weft_dtype dtype);

/** Reads JSON, in the form of weft_value_to_json, as a value of `type`'s kind and dtype. */
WEFT_API weft_error *weft_value_from_json(const char *json, const weft_type *type,
                                          weft_value **value);
/** Reads a NumPy .npy file as a dense value. */
WEFT_API weft_error *weft_value_from_npy(const char *path, weft_dtype dtype, weft_value **value);
/** Frees a value from one of the two functions above, or from weft_session_get_*. */
WEFT_API void weft_value_free(weft_value *value);

/**
 * Writes nested lists, for weft_text_free. A sparse value is {"values": ..., "weights": ...},
 * nested by bag. An update, and a float that is not finite, are null.
 */
WEFT_API weft_error *weft_value_to_json(const weft_value *value, char **json);

/** Writes the fewest digits that read back as `value`, in any locale. Returns their count. */
WEFT_API size_t weft_format_float(float value, char text[WEFT_FLOAT_TEXT_SIZE]);

/* ---- Your own functions and ops ------------------------------------------------------------ */

/** Functions for `callback` nodes, and ops, that graphs may name beside the built-in ops. */
typedef struct weft_registry weft_registry;

/** One call of your code. It, and all that it returns, is valid until your code returns. */
typedef struct weft_invocation weft_invocation;

/**
 * Your code. It may be called on any thread, and must not use the session that calls it. The
 * library takes over the error that it returns, and adds the node's name.
 */
typedef weft_error *weft_function(weft_invocation *invocation);

typedef struct weft_function_definition {
    size_t size;
    const char *name;
    /**
     * Sets every output, or returns WEFT_END_OF_DATA. For one node in one context, it is called
     * once a run, never concurrently, and never after the end.
     */
    weft_function *run;
    /** Shared by every node and context. */
    void *user;
    /** Called with `user` when the registry ends, unless adding the function failed. */
    void (*free_user)(void *user);
    /** Each node in each context gets this many zeroed bytes, for its place in the data. */
    size_t state_size;
    /** Frees what those bytes hold, when the context ends. They may still be zero. */
    void (*free_state)(void *state);
} weft_function_definition;

typedef enum weft_attribute_kind {
    WEFT_ATTRIBUTE_BOOL,
    WEFT_ATTRIBUTE_INT,
    WEFT_ATTRIBUTE_FLOAT,
    WEFT_ATTRIBUTE_STRING,
    WEFT_ATTRIBUTE_JSON /**< anything; weft_invocation_string gives its JSON text */
} weft_attribute_kind;

typedef struct weft_attribute_definition {
    const char *name;
    weft_attribute_kind kind;
    const char *doc;
    const char *fallback; /**< the default as JSON, or NULL if the attribute is required */
} weft_attribute_definition;

typedef struct weft_op_definition {
    size_t size;
    const char *name;
    const char *doc;
    /** The inputs' names, then NULL. Each may be dense or sparse, of any dtype. */
    const char *const *inputs;
    /** How many of the last inputs may be left out. */
    size_t optional_inputs;
    bool last_input_repeats;
    /** Ends with one whose name is NULL. */
    const weft_attribute_definition *attributes;
    /** The outputs' names, then NULL. NULL is one output without a name. */
    const char *const *outputs;
    /**
     * Called as a graph loads, with inputs that have a type but no data. Checks them, and sets
     * every output's type. Without it, every output has the type of input 0.
     */
    weft_function *infer;
    /** Sets every output that is wanted. It may be called on several threads at once. */
    weft_function *run;
    /**
     * Likewise, but output i is the gradient by input i, and has that input's type. Gradients flow
     * back from the op's first output to its dense float32 inputs.
     */
    weft_function *gradient;
    /**
     * Promises that the outputs depend only on the inputs and attributes, so that `run` may be
     * called once for constant inputs, or ahead of time for later batches.
     */
    bool pure;
    /** As in weft_function_definition. */
    void *user;
    void (*free_user)(void *user);
} weft_op_definition;

WEFT_API weft_error *weft_registry_create(weft_registry **registry);
/** Graphs loaded with the registry keep it alive for as long as they need it. */
WEFT_API void weft_registry_free(weft_registry *registry);

/*
 * The next three calls copy what they are given. They fail, and change nothing, if a name is taken
 * or while a graph or a list of ops uses the registry. No other thread may be using the registry.
 */
WEFT_API weft_error *weft_registry_add_function(weft_registry *registry,
                                                const weft_function_definition *function);
WEFT_API weft_error *weft_registry_add_op(weft_registry *registry, const weft_op_definition *op);
/** Loads the shared library at `path`, which runs its code, and calls its weft_plugin_init. */
WEFT_API weft_error *weft_registry_load_plugin(weft_registry *registry, const char *path);

/** Not in the library: a plugin defines this, to add its functions and ops. */
WEFT_API weft_error *weft_plugin_init(weft_registry *registry);

/* An invocation is for one thread at a time. */

WEFT_API void *weft_invocation_user(const weft_invocation *invocation);
/** A function's `state_size` bytes, aligned for any type. NULL for an op. */
WEFT_API void *weft_invocation_state(const weft_invocation *invocation);
WEFT_API const char *weft_invocation_node_name(const weft_invocation *invocation);

WEFT_API size_t weft_invocation_input_count(const weft_invocation *invocation);
/** NULL past the last. */
WEFT_API const weft_value *weft_invocation_input(const weft_invocation *invocation, size_t input);
/** In `gradient`: the gradient by the op's first output. NULL elsewhere. */
WEFT_API const weft_value *weft_invocation_upstream(const weft_invocation *invocation);
/** In `gradient`: an output that `run` set. NULL elsewhere, and past the last. */
WEFT_API const weft_value *weft_invocation_result(const weft_invocation *invocation, size_t output);

/*
 * An op's attributes, or the members of a `callback` node's `arguments`. Asking for one that is
 * absent or of another kind gives false, 0 or "", and fails the invocation when it returns.
 */
WEFT_API bool weft_invocation_has(const weft_invocation *invocation, const char *name);
WEFT_API bool weft_invocation_bool(weft_invocation *invocation, const char *name);
WEFT_API int64_t weft_invocation_int(weft_invocation *invocation, const char *name);
WEFT_API float weft_invocation_float(weft_invocation *invocation, const char *name);
WEFT_API const char *weft_invocation_string(weft_invocation *invocation, const char *name);

WEFT_API size_t weft_invocation_output_count(const weft_invocation *invocation);
/** The type that the output must fit, or NULL past the last and in `infer`. */
WEFT_API const weft_type *weft_invocation_output_type(const weft_invocation *invocation,
                                                      size_t output);
/** False for an output that may be left unset, because nothing reads it. */
WEFT_API bool weft_invocation_wants_output(const weft_invocation *invocation, size_t output);

/* If one of the next three fails, so does the invocation, whatever it returns. */

/** For `infer` only. */
WEFT_API weft_error *weft_invocation_set_output_type(weft_invocation *invocation, size_t output,
                                                     const weft_type *type);
/** Sets an output to a copy of `value`, strings' bytes included. */
WEFT_API weft_error *weft_invocation_set_output(weft_invocation *invocation, size_t output,
                                                const weft_value *value);
/** Makes an output a dense tensor, not of strings, all of whose `*data` you must then write. */
WEFT_API weft_error *weft_invocation_allocate_output(weft_invocation *invocation, size_t output,
                                                     const weft_type *type, void **data);

/* ---- Ops ----------------------------------------------------------------------------------- */

/* The *_info structs belong to the library, which may add members at their end. */

typedef struct weft_input_info {
    const char *name;
    bool optional;
    bool repeats;
} weft_input_info;

typedef struct weft_attribute_info {
    const char *name;
    const char *kind; /**< in words, such as "whole number" */
    const char *doc;
    const char *fallback; /**< the default as JSON, or NULL */
    bool required;
    const char *const *choices; /**< ends with NULL; NULL unless the attribute is a choice */
} weft_attribute_info;

typedef struct weft_op_info {
    const char *name;
    const char *family;
    const char *doc;
    const weft_input_info *const *inputs;         /**< ends with NULL */
    const weft_attribute_info *const *attributes; /**< ends with NULL */
} weft_op_info;

/**
 * Describes the ops that graph files may use, grouped by family, in a list that ends with NULL:
 * the built-in ones, then those of `registry`, which may be NULL.
 */
WEFT_API weft_error *weft_ops_list(weft_registry *registry, const weft_op_info *const **ops);
WEFT_API void weft_ops_free(const weft_op_info *const *ops);

/* ---- Groups of processes ------------------------------------------------------------------- */

/**
 * The processes of an MPI job that hold one model between them. Each is called a rank.
 *
 * A collective call is one that every rank must make, in the same order. It succeeds on all ranks,
 * or fails on all with one error that names the rank at fault. These are collective: joining,
 * ending and gathering; loading a graph, and creating, opening or restoring a session, with a
 * `group` in the options; and such a session's runs, loops and saves.
 *
 * A group, together with all of its sessions, is for one thread at a time.
 */
typedef struct weft_group weft_group;

/**
 * `communicator` points to your MPI_Comm, which is copied. MPI must be Open MPI, started with at
 * least MPI_THREAD_SERIALIZED, and must last until the group and its sessions are freed.
 *
 * NULL stands for all of the job's processes. MPI is then started if need be, and in that case is
 * ended with the last group. If it cannot start, Open MPI itself prints why and ends the process.
 */
WEFT_API weft_error *weft_group_join(const void *communicator, weft_group **group);
/**
 * Sessions keep the group alive for as long as they need it. Then this rank leaves, which waits
 * until each other one has left too, or has failed in a collective call for that reason.
 */
WEFT_API void weft_group_free(weft_group *group);

/** From 0. */
WEFT_API size_t weft_group_rank(const weft_group *group);
WEFT_API size_t weft_group_size(const weft_group *group);

/**
 * These enclose work of your own that must succeed or fail on all ranks together, and may nest. A
 * rank that fails goes straight to weft_group_end, which takes over its `error`. The other ranks'
 * collective calls then fail with that error, as they do after any failure, until the outermost
 * end. Every rank's end returns the first error, or NULL if there was none.
 */
WEFT_API void weft_group_begin(weft_group *group);
WEFT_API weft_error *weft_group_end(weft_group *group, weft_error *error);

/** Copies each rank's `bytes` at `own` to every rank's `all`, one after another from rank 0 on. */
WEFT_API weft_error *weft_group_gather(weft_group *group, const void *own, size_t bytes, void *all);

/* ---- Graphs -------------------------------------------------------------------------------- */

typedef struct weft_graph weft_graph;

typedef struct weft_graph_options {
    size_t size;
    /**
     * Each is NODE.ATTRIBUTE=JSON, applied before the graph is checked. null removes one. More dots
     * lead into objects and lists, as in "log.columns.1.default=-1".
     */
    const char *const *settings;
    size_t setting_count;
    /** Your own functions and ops. */
    weft_registry *registry;
    /**
     * Makes weft_graph_load or weft_graph_parse a call for all ranks, each of which gets rank 0's
     * graph, with rank 0's settings and its paths as rank 0 sees them. Only rank 0 reads the file.
     */
    weft_group *group;
} weft_graph_options;

/** Loads and checks a graph file, or the graph of a model folder. */
WEFT_API weft_error *weft_graph_load(const char *path, const weft_graph_options *options,
                                     weft_graph **graph);
/** The same for a graph file's text. Its relative paths start at the working folder. */
WEFT_API weft_error *weft_graph_parse(const char *json, const weft_graph_options *options,
                                      weft_graph **graph);
/** Sessions made from the graph keep it alive for as long as they need it. */
WEFT_API void weft_graph_free(weft_graph *graph);

/** Writes the graph as a file's text, with its comments and settings, for weft_text_free. */
WEFT_API weft_error *weft_graph_to_json(const weft_graph *graph, char **json);

typedef struct weft_dot_options {
    size_t size;
    /** Shown in place of every node's `device`. */
    const char *device;
} weft_dot_options;

/** Writes a picture of the graph in Graphviz's DOT language, for weft_text_free. */
WEFT_API weft_error *weft_graph_to_dot(const weft_graph *graph, const weft_dot_options *options,
                                       char **dot);

typedef struct weft_plan_options {
    size_t size;
    /** These four are as in weft_session_options. */
    size_t threads;
    const char *device;
    const char *topology;
    bool read_only;
    /** JSON, which later versions only add to, in place of text, which they may change. */
    bool json;
    /** As in weft_call_prepare. Without any, every placeholder counts as fed. */
    const char *const *feeds;
    size_t feed_count;
    /** Without any, each collection has a plan or, failing those, the nodes that nothing reads. */
    const char *const *fetches;
    size_t fetch_count;
    /**
     * Plans for this GPU in place of the machine's: any of "memory=16G flops=20T bandwidth=900G
     * link=25G", which are also the defaults. The last three are rates a second.
     */
    const char *assume_gpu;
    /** Plans for one rank of a group of this size. 0 is a process on its own. */
    size_t ranks;
} weft_plan_options;

/**
 * Plans as a session would, and writes where each node runs and why, what was fused, and the
 * estimated time and memory, for weft_text_free. It makes no model and starts no thread.
 */
WEFT_API weft_error *weft_graph_describe_plan(const weft_graph *graph,
                                              const weft_plan_options *options, char **text);

/** Writes the JSON Schema of graph files, for weft_text_free. `registry` may be NULL. */
WEFT_API weft_error *weft_ops_schema(weft_registry *registry, char **json);

typedef struct weft_draft_options {
    size_t size;
    /** The column to predict: its name, or its position from 1. libsvm and libffm need none. */
    const char *label;
    /** "lr", "fm", "deepfm", "wide-deep" or "mlp". NULL is "deepfm". */
    const char *model;
    /** Columns to leave out, named as `label` is. */
    const char *const *skip;
    size_t skip_count;
    /** As in weft_context_options. */
    const char *pipe_command;
    void (*on_notice)(const char *message, void *user);
    void *user;
} weft_draft_options;

/**
 * Looks at the start of the data at `path`, and writes a graph that trains on it, for
 * weft_text_free. The graph names `path` as it is given. A wrong or missing label is
 * WEFT_INVALID_ARGUMENT, with a message that lists the columns.
 */
WEFT_API weft_error *weft_graph_draft(const char *path, const weft_draft_options *options,
                                      char **json);

/** Nodes are numbered from 0, inputs before their readers. Past the end these give NULL or 0. */
WEFT_API size_t weft_graph_node_count(const weft_graph *graph);
WEFT_API const char *weft_graph_node_name(const weft_graph *graph, size_t node);
WEFT_API const char *weft_graph_node_op(const weft_graph *graph, size_t node);
/** A node's inputs are those that it names, then the variables that it owns, such as a kernel. */
WEFT_API size_t weft_graph_node_input_count(const weft_graph *graph, size_t node);
/** Finds the node and the output that an input reads. Either pointer may be NULL. */
WEFT_API bool weft_graph_node_input(const weft_graph *graph, size_t node, size_t input,
                                    size_t *from_node, size_t *from_output);
/**
 * The `index`th file, folder or glob that a node would read, as seen from the working folder. A
 * model's graph has only those that settings gave: the paths that it was saved with are never read.
 */
WEFT_API const char *weft_graph_node_path(const weft_graph *graph, size_t node, size_t index);
WEFT_API size_t weft_graph_node_output_count(const weft_graph *graph, size_t node);
/** The part after the colon in "node:port", or "" for an output that has no name. */
WEFT_API const char *weft_graph_node_output_name(const weft_graph *graph, size_t node,
                                                 size_t output);

/** The type of the output called "node" or "node:port", or of any other feed. */
WEFT_API weft_error *weft_graph_type(const weft_graph *graph, const char *output, weft_type *type);

/** The name of the `index`th collection, or NULL past the last. */
WEFT_API const char *weft_graph_collection_name(const weft_graph *graph, size_t index);
/** The outputs that a collection lists. */
WEFT_API weft_error *weft_graph_collection(const weft_graph *graph, const char *name,
                                           const char *const **outputs, size_t *count);

/** Belongs to the library, which may add members at its end. */
typedef struct weft_feed_info {
    const char *name;  /**< for weft_call_prepare */
    const char *field; /**< the raw field's own name, or NULL for a placeholder */
    weft_type type;
    bool optional; /**< a field that is empty in every row unless it is fed */
} weft_feed_info;

/**
 * Describes the placeholders and raw fields that `fetches` need, in a list that ends with NULL and
 * may outlive the graph. NULL and 0 stand for the `predict` collection.
 */
WEFT_API weft_error *weft_graph_list_feeds(const weft_graph *graph, const char *const *fetches,
                                           size_t fetch_count, const weft_feed_info *const **feeds);
WEFT_API void weft_feeds_free(const weft_feed_info *const *feeds);

/**
 * The id that the graph's `read` column of tokens or ids makes of one token in `field`, which is
 * FIELD or, if columns read it differently, COLUMN:FIELD. A missing token is WEFT_BAD_DATA.
 */
WEFT_API weft_error *weft_graph_token_id(const weft_graph *graph, const char *field,
                                         weft_string token, uint64_t *id);

/* ---- Building graphs ----------------------------------------------------------------------- */

/**
 * A graph file in the making, for one thread at a time. Only its first and last calls need a check:
 * it keeps the first error of those between, ignores the rest, and reports it when it is finished.
 */
typedef struct weft_builder weft_builder;

/**
 * Starts empty if `base` is NULL, and otherwise with a copy of its nodes, blocks and collections,
 * and with its registry and the folder where its relative paths start.
 */
WEFT_API weft_error *weft_builder_create(const weft_graph *base, weft_builder **builder);
WEFT_API void weft_builder_free(weft_builder *builder);

/**
 * Adds a node. After `op` come its inputs, as "node" or "node:port", and then NULL. They need not
 * exist yet. Returns the builder's copy of `name`, or "" after an error.
 */
WEFT_API const char *weft_builder_add(weft_builder *builder, const char *name, const char *op, ...)
    __attribute__((sentinel));
/** Gives a node one more input. */
WEFT_API void weft_builder_add_input(weft_builder *builder, const char *node, const char *input);

/*
 * These set or replace an attribute of a node, or any of its other keys but "name". Dots lead into
 * objects and lists, as in "init.stddev" or "columns.0.name", and make those that are absent; the
 * position past a list's end adds an item. Floats must be finite, and read back exactly. Strings
 * must be UTF-8, and are never taken as JSON.
 */
WEFT_API void weft_builder_set_bool(weft_builder *builder, const char *node, const char *attribute,
                                    bool value);
WEFT_API void weft_builder_set_int(weft_builder *builder, const char *node, const char *attribute,
                                   int64_t value);
WEFT_API void weft_builder_set_float(weft_builder *builder, const char *node, const char *attribute,
                                     float value);
WEFT_API void weft_builder_set_string(weft_builder *builder, const char *node,
                                      const char *attribute, const char *value);
/** A list, such as a shape. */
WEFT_API void weft_builder_set_ints(weft_builder *builder, const char *node, const char *attribute,
                                    const int64_t *values, size_t count);
WEFT_API void weft_builder_set_floats(weft_builder *builder, const char *node,
                                      const char *attribute, const float *values, size_t count);
WEFT_API void weft_builder_set_strings(weft_builder *builder, const char *node,
                                       const char *attribute, const char *const *values,
                                       size_t count);
/** Any JSON. "null" removes the attribute. */
WEFT_API void weft_builder_set_json(weft_builder *builder, const char *node, const char *attribute,
                                    const char *json);

/** Adds an output to the end of a collection, which it makes if need be. */
WEFT_API void weft_builder_collect(weft_builder *builder, const char *collection,
                                   const char *output);
/** Removes a collection, if there is one of that name. Its nodes stay. */
WEFT_API void weft_builder_remove_collection(weft_builder *builder, const char *collection);

/**
 * Reports the builder's error, or loads and checks what it holds as weft_graph_parse would. The
 * builder does not change, so it may be edited and finished again.
 */
WEFT_API weft_error *weft_builder_finish(const weft_builder *builder,
                                         const weft_graph_options *options, weft_graph **graph);

/* ---- Sessions ------------------------------------------------------------------------------ */

typedef struct weft_session weft_session;

typedef struct weft_session_options {
    size_t size;
    /**
     * Counts the calling thread. 0 is one for each core that the process may use. Ranks of a
     * `group` that may use the same cores divide them.
     */
    size_t threads;
    /** Shares this session's threads instead of starting any. Either may be freed first. */
    weft_session *share_threads_with;
    /** Decides every random value. A model keeps the seed that it was saved with. */
    uint64_t seed;
    /**
     * Overrides every node's `device` and `inference_device`. With "cuda", what has no kernel there
     * stays on the host.
     */
    const char *device;
    /**
     * Plans as if for another machine: an hwloc XML file, or a synthetic description such as
     * "numa:2 core:8 pu:2". Nothing is then bound to a CPU or a NUMA node, and results are the
     * same.
     */
    const char *topology;
    /** "avx512", "avx2", "portable" or "reference". NULL is the fastest that the CPU can run. */
    const char *kernels;
    /** As in weft_graph_options; for weft_session_open only. */
    const char *const *settings;
    size_t setting_count;
    /** Likewise. */
    weft_registry *registry;
    /**
     * For weft_session_open: a model that never changes. Its runs take no lock, and read its
     * tables where they lie in the mapped files. Whatever would update it fails.
     */
    bool read_only;
    /**
     * An export that is opened `read_only` starts at once, because its files of more than 16 MiB
     * are not read through to check their checksums. This checks them. Other models are always
     * checked.
     */
    bool verify;
    /**
     * With `read_only`, and for a server: copies the files into the process's own memory, on huge
     * pages, and checks them. Opening is slower, and lookups are faster and never wait for a disk.
     */
    bool in_memory;
    /** Lets a GPU round the operands of matrix products to TF32's 10 bits, which is quicker. */
    bool tf32;
    /**
     * A model folder from which a new model takes each node's state, with its optimizers', where
     * the name and the shapes fit. Other nodes start afresh, as do the step and the sources'
     * positions. Of a model that weft_session_open is given, only the graph is then used.
     */
    const char *warm_start;
    /** Makes the session one rank's part of a model that spans the group; see weft_group_join. */
    weft_group *group;
    /** Hears what the warm start loaded, did not load, and left unused, before it returns. */
    void (*on_notice)(const char *message, void *user);
    void *user;
} weft_session_options;

/** Starts a new model. */
WEFT_API weft_error *weft_session_create(const weft_graph *graph,
                                         const weft_session_options *options,
                                         weft_session **session);
/** Loads a model folder, checking its checksums, or starts a new model from a graph file. */
WEFT_API weft_error *weft_session_open(const char *path, const weft_session_options *options,
                                       weft_session **session);
/**
 * Loads the model folder at `path` to resume its training. It fails unless the model was saved
 * with `graph`, whose relative paths then still start at the graph file's folder.
 */
WEFT_API weft_error *weft_session_restore(const weft_graph *graph, const char *path,
                                          const weft_session_options *options,
                                          weft_session **session);
/** Contexts made from the session keep it alive for as long as they need it. */
WEFT_API void weft_session_free(weft_session *session);

WEFT_API const weft_graph *weft_session_graph(const weft_session *session);
/** How many runs have updated the model. */
WEFT_API int64_t weft_session_step(const weft_session *session);
WEFT_API uint64_t weft_session_seed(const weft_session *session);

/**
 * Replaces the tokens of the `vocabulary` node called `name`, which then needs no fitting. `tokens`
 * is a vector of its dtype, and `idf` is NULL or has a weight for each. They are checked as at
 * load, and their number cannot change if an output's shape depends on it. After a failure nothing
 * has changed.
 *
 * Every run that starts afterwards uses the new tokens, and a save keeps them. The old ones' memory
 * is freed with the session.
 */
WEFT_API weft_error *weft_session_set_vocabulary(weft_session *session, const char *name,
                                                 const weft_value *tokens, const float *idf);

typedef enum weft_precision { WEFT_FP32, WEFT_FP16, WEFT_INT8 } weft_precision;

typedef struct weft_save_options {
    size_t size;
    /** Makes an export: without what only training needs, and with tables that open in place. */
    bool for_serving;
    /** How an export stores its tables' rows. */
    weft_precision precision;
    /**
     * Adds only what has changed to the model that is in the folder. The save is whole all the same
     * if that one has another graph or form, or once its deltas would no longer be small beside it.
     */
    bool delta;
    /** Keeps this many of the folder's earlier models, each as a model folder step-N within it. */
    size_t keep;
} weft_save_options;

/**
 * Saves the model as a folder, atomically: after a failure or a crash, the folder holds the old
 * model or the new one, whole. A folder that is neither empty nor a model is refused.
 *
 * In a group, all ranks call it, and each writes its shard into the folder, which they must share.
 * The model then opens on any number of ranks. Such a save is whole even with `delta`, and cannot
 * be `for_serving`: export the saved model in one process.
 */
WEFT_API weft_error *weft_session_save(weft_session *session, const char *path,
                                       const weft_save_options *options);
/** Fails if a save to `path` would be refused, so that a long run can find out at its start. */
WEFT_API weft_error *weft_model_check_destination(const char *path);
/** Whether a save to `path` has ever been completed. The model is not checked. */
WEFT_API bool weft_model_exists(const char *path);
/** Whether the model at `path` was saved `for_serving`; false if there is none that can be read. */
WEFT_API bool weft_model_is_export(const char *path);

/* ---- A model's weights --------------------------------------------------------------------- */

/*
 * These calls may be made while other threads run the session: each sees, or falls between, whole
 * steps. One that sets weights changes all of them or none, and refuses any that is not finite.
 * It keeps the optimizers' state, which starts afresh for a new row.
 *
 * In a group, all ranks make a call that sets weights or tokens, with the same values, and each
 * keeps its own rows. One that reads a table sees only this rank's rows, and cannot export them.
 */

/** Belongs to the library, which may add members at its end. */
typedef struct weft_state_info {
    const char *name;
    const char *op;
    /** A table is a WEFT_TABLE of [rows, dim], and a vocabulary or lookup table one of [size]. */
    weft_type type;
    size_t bytes; /**< in a saved model, ids included; for a read-only session, in an export */
    size_t optimizer_bytes; /**< likewise, beside `bytes` */
    /** Of a table's rows, or a click table's vectors. Only a read-only session has narrow ones. */
    weft_precision precision;
} weft_state_info;

/** Describes the variables, tables, vocabularies and statistics, in a list that ends with NULL. */
WEFT_API weft_error *weft_session_list_states(weft_session *session,
                                              const weft_state_info *const **states);
/** The same without starting a model. Sizes in bytes are 0, and a length not yet known is -1. */
WEFT_API weft_error *weft_graph_list_states(const weft_graph *graph,
                                            const weft_state_info *const **states);
WEFT_API void weft_states_free(const weft_state_info *const *states);

/** Copies a variable, for weft_value_free. */
WEFT_API weft_error *weft_session_get_variable(weft_session *session, const char *name,
                                               weft_value **value);
/** `value` is float32, and has the variable's shape. */
WEFT_API weft_error *weft_session_set_variable(weft_session *session, const char *name,
                                               const weft_value *value);

/** The ids that have a row, as a vector of id or id128, for weft_value_free. */
WEFT_API weft_error *weft_session_get_ids(weft_session *session, const char *table,
                                          weft_value **ids);
/**
 * Copies the rows of a dense vector of ids, as float32 [ids, dim], for weft_value_free. An id
 * without a row gets zeros, and false in `found`, which is NULL or has an item for each id.
 */
WEFT_API weft_error *weft_session_get_rows(weft_session *session, const char *table,
                                           const weft_value *ids, weft_value **rows, bool *found);
/** Sets the rows of distinct ids likewise, creating absent ones. It fails past `max_bytes`. */
WEFT_API weft_error *weft_session_set_rows(weft_session *session, const char *table,
                                           const weft_value *ids, const weft_value *rows);

/**
 * Writes a variable or table as FILE.npy, with a hash table's ids in FILE.ids.npy, or as FILE.tsv,
 * with an id and its row on each line. `rows`, which may be NULL, receives their number.
 */
WEFT_API weft_error *weft_session_export_weights(weft_session *session, const char *name,
                                                 const char *path, size_t *rows);
/**
 * Sets the rows that such a file holds. If `field` is not NULL, each line starts with a token of
 * that field, as in weft_graph_token_id.
 */
WEFT_API weft_error *weft_session_import_weights(weft_session *session, const char *name,
                                                 const char *path, const char *field, size_t *rows);

/* ---- Contexts and calls -------------------------------------------------------------------- */

typedef struct weft_context weft_context;
typedef struct weft_call weft_call;

typedef struct weft_context_options {
    size_t size;
    /** Files, folders or globs, in place of those of the one `read` node. "-" is standard input. */
    const char *const *files;
    size_t file_count;
    /** If not 0, replaces every source's `repeat` with this many passes, which no batch crosses. */
    int64_t epochs;
    /** Reads every record once and in order, as evaluating and predicting should. */
    bool in_order;
    /**
     * Starts each source after the last batch that the session was trained on, also before it was
     * saved. The first run fails if the data, or the way it is read, is not the same.
     */
    bool resume;
    /**
     * In a group: each result that has the batch's rows gets those of all ranks, in their order,
     * and weft_call_rows counts them all. Otherwise each rank gets its own.
     */
    bool gather_results;
    /** Hears of what is worth knowing but no error, on the thread that runs the call. */
    void (*on_notice)(const char *message, void *user);
    void *user;
    /**
     * A shell command that gets each file on its standard input, and the file's path in $1, and
     * whose output is read in the file's place. If it fails, so does the run.
     */
    const char *pipe_command;
    /** How many rows of a pass may be skipped, each with a notice, because they cannot be read. */
    int64_t max_bad_rows;
} weft_context_options;

/** Fails unless each of these, as in weft_context_options, names readable files. It opens none. */
WEFT_API weft_error *weft_data_check_files(const char *const *files, size_t count);
/** Whether reading `data`, which is one such name, would read the existing file at `path`. */
WEFT_API weft_error *weft_data_includes(const char *data, const char *path, bool *includes);

WEFT_API weft_error *weft_context_create(weft_session *session, const weft_context_options *options,
                                         weft_context **context);
/** Also frees the context's remaining calls. */
WEFT_API void weft_context_free(weft_context *context);

/**
 * Makes the context's run or loop that is under way, or else its next one, fail soon with
 * WEFT_CANCELLED. That run changes nothing, and the next goes on from the same batch. Requests made
 * before it fails count as one. A run that calls a `callback` node itself is finished once it has
 * begun, so that no batch is lost.
 *
 * It may be called from any thread and from a signal handler, for as long as the context exists.
 */
WEFT_API void weft_context_cancel(weft_context *context);

/** How many rows have been skipped in the current pass, by all ranks if there is a group. */
WEFT_API int64_t weft_context_bad_rows(const weft_context *context);

/**
 * Plans the work that `fetches` need, given values for `feeds`. Both name outputs, as "node" or
 * "node:port". A feed may also be:
 *
 *   "reader:$records"  strings [B], each a record for the `read` node to parse
 *   "reader[field]"    strings [B], each the text of that field; or numbers; or a sparse [B] or a
 *                      dense [B, K] of either, with the field's values already apart
 *   "shared FEED"      any feed, with one row that stands for each row of the others. What depends
 *                      on such feeds alone is computed once. A run that updates takes none.
 */
WEFT_API weft_error *weft_call_prepare(weft_context *context, const char *const *feeds,
                                       size_t feed_count, const char *const *fetches,
                                       size_t fetch_count, weft_call **call);
WEFT_API void weft_call_free(weft_call *call);

/**
 * Has later runs write the `fetch`th result, which is dense and not of strings, to the start of
 * your buffer; NULL and 0 undo that. The last run's results are dropped.
 *
 * The buffer must last until it is replaced or the call is freed, and may overlap neither another
 * nor a feed. A result that does not fit fails its run, after which the contents are undefined, as
 * after any failure.
 */
WEFT_API weft_error *weft_call_bind_result(weft_call *call, size_t fetch, void *buffer,
                                           size_t bytes);

/**
 * Runs once, on one value for each feed, which are read in place. Everything that the run reads is
 * the state before its updates, and a run that fails changes nothing.
 *
 * If a source or callback that it needs has ended, sets `*ended` and does nothing else; or, if
 * `ended` is NULL, fails with WEFT_END_OF_DATA.
 */
WEFT_API weft_error *weft_call_run(weft_call *call, const weft_value *feeds, bool *ended);

/**
 * The `fetch`th result of the last run, or NULL if that failed or ended. It is valid until the
 * call runs again, and for no longer than the values that were fed.
 */
WEFT_API const weft_value *weft_call_result(const weft_call *call, size_t fetch);

/** The rows that the last run took from its first source or callback; 0 without one or a result. */
WEFT_API int64_t weft_call_rows(const weft_call *call);

/* ---- Serving ------------------------------------------------------------------------------- */

/** A read-only model that can be replaced while any number of threads score with it. */
typedef struct weft_server weft_server;

/**
 * Opens a model folder `read_only`. Here `threads` defaults to 1, so that each call runs on its
 * caller's thread alone. The options hold for every later model too.
 */
WEFT_API weft_error *weft_server_open(const char *path, const weft_session_options *options,
                                      weft_server **server);
/** Also frees the server's remaining calls, none of which may be running. */
WEFT_API void weft_server_free(weft_server *server);

/**
 * As weft_call_prepare, for a call that reads no source. It belongs to no context: it is for one
 * thread at a time, and for weft_call_free. Each of its runs uses the newest model throughout, and
 * takes no lock.
 */
WEFT_API weft_error *weft_server_prepare(weft_server *server, const char *const *feeds,
                                         size_t feed_count, const char *const *fetches,
                                         size_t fetch_count, weft_call **call);

/**
 * Replaces the model with the one at `path`, unless they are the same; `changed` may be NULL. Files
 * that the two share are not read again, so taking up a delta costs only as much as it holds.
 *
 * The new model is checked in full, and every call is planned for it, on this thread and before any
 * run uses it. If it is damaged, or a call's feeds or fetches are absent or of other types in it,
 * this fails and nothing changes. An old model is freed once each call has run again or been freed.
 */
WEFT_API weft_error *weft_server_reload(weft_server *server, const char *path, bool *changed);

/** The newest model, to list its inputs or read its rows. Free it with weft_session_free. */
WEFT_API weft_session *weft_server_session(weft_server *server);

/* ---- Training and evaluating --------------------------------------------------------------- */

typedef enum weft_moment {
    WEFT_MOMENT_UNDER_WAY,
    WEFT_MOMENT_EPOCH_END,
    WEFT_MOMENT_FINISHED
} weft_moment;

/** Belongs to the library, which may add members at its end. */
typedef struct weft_report {
    weft_moment moment; /**< the last epoch's end is WEFT_MOMENT_FINISHED */
    int64_t epoch;      /**< from 1 */
    int64_t steps;      /**< batches since the loop began */
    int64_t rows;       /**< likewise; 0 for a graph without a source */
    double seconds;     /**< likewise */
    double progress;    /**< from 0 to 1, or -1 if it is unknown */
    /** The `metrics` collection over this epoch so far. NaN where there is no value yet. */
    size_t metric_count;
    const char *const *metric_names;
    const double *metric_values;
    int64_t bad_rows; /**< skipped in this epoch so far */
    /** At an epoch's end, the evaluation of `valid` in the loop's options. Otherwise NULL. */
    const struct weft_report *valid;
    /** Under `early_stop`: the best epoch so far and its evaluation. Otherwise 0 and NULL. */
    int64_t best_epoch;
    const struct weft_report *best_valid;
    bool stopped_early; /**< `patience` ran out while there was more to train on */
} weft_report;

/** One step of a loop, as a hook sees it. Belongs to the library, which may add members at its end.
 */
typedef struct weft_step {
    weft_session *session; /**< weft_session_step counts this step once it has run */
    int64_t epoch;         /**< from 1 */
    int64_t rows; /**< in its batch; 0 without a source, and before a callback gives them */
    /**
     * In `before_step`: a value to set for each of the loop's `feeds`. It holds until you set
     * another, also on `valid`, and is read in place.
     */
    weft_value *feeds;
    /** In `after_step`: a value for each of the loop's `fetches`, valid until the hook returns. */
    const weft_value *results;
    /** Set this to end the loop with success. In `before_step`, the batch is left for the next. */
    bool stop;
} weft_step;

/**
 * Called on the loop's thread with no lock held, so it may use the session and other contexts. An
 * error ends the loop, which returns it as it is.
 */
typedef weft_error *weft_hook(weft_step *step, void *user);

typedef struct weft_loop_options {
    size_t size;
    /**
     * Stops after this many batches, which include those before the interruption if the context
     * resumes one. 0 is when the data ends.
     */
    int64_t steps;
    /** Called at every epoch's end and every `report_seconds`. Returning false stops the loop. */
    bool (*on_report)(const weft_report *report, void *user);
    /** 0 is only at the ends of epochs. */
    double report_seconds;
    /** For `on_report` and the hooks. */
    void *user;
    /** Called around each step, but not for `valid`. A checkpoint follows `after_step`. */
    weft_hook *before_step;
    weft_hook *after_step;
    /** Named as in weft_call_prepare: `before_step` gives the feeds, `after_step` reads fetches. */
    const char *const *feeds;
    size_t feed_count;
    const char *const *fetches;
    size_t fetch_count;
    /**
     * For training: saves the session there, with the options `checkpoint`, after each step that is
     * a multiple of `checkpoint_steps` or ends `checkpoint_seconds` after the last save. 0 is
     * never.
     */
    const char *checkpoint_path;
    int64_t checkpoint_steps;
    double checkpoint_seconds;
    const weft_save_options *checkpoint;
    /** For training: data that is evaluated at each epoch's end, all of it once and in order. */
    const weft_context_options *valid;
    /**
     * Stops training when this member of `metrics` has not improved on `valid` for `patience`
     * epochs in a row. A loss or a metric op knows which way is better, and "max:NAME" or
     * "min:NAME" says so for any member. It cannot go with checkpoints or a context that resumes.
     */
    const char *early_stop;
    int64_t patience; /**< 0 for 2 */
    /**
     * Under `early_stop`, saves the session there after each epoch that is the best so far. The
     * session itself is left as the last epoch made it.
     */
    const char *best_path;
} weft_loop_options;

/**
 * Runs the `train` collection, and `metrics` if there is one, over the context's data. `report`
 * may be NULL; otherwise it receives the last report, valid until the context's next loop.
 */
WEFT_API weft_error *weft_train(weft_context *context, const weft_loop_options *options,
                                const weft_report **report);

/** The same for `metrics` alone, which changes nothing. A plain scalar is averaged over rows. */
WEFT_API weft_error *weft_evaluate(weft_context *context, const weft_loop_options *options,
                                   const weft_report **report);

/* ---- Profiling ----------------------------------------------------------------------------- */

/** Where the time of a session's runs goes, whichever threads and contexts make them. */
typedef struct weft_profile weft_profile;

typedef struct weft_profile_options {
    size_t size;
    /** Leaves out this many runs at the start, while buffers grow and caches fill. */
    int64_t skip_steps;
} weft_profile_options;

/*
 * These may be called on any thread, also while the session runs, and from a loop's hooks.
 */

/**
 * Records the runs that begin from now on and succeed, in memory that does not grow with their
 * number. A session has one profile under way at a time. Either may be freed first.
 */
WEFT_API weft_error *weft_profile_start(weft_session *session, const weft_profile_options *options,
                                        weft_profile **profile);
/** Ends the recording, if it is still under way. */
WEFT_API weft_error *weft_profile_stop(weft_profile *profile);
/**
 * Writes the profile so far, with its findings, for weft_text_free. The first call also measures
 * the machine's peak rates, which takes about a tenth of a second and 64 MiB.
 */
WEFT_API weft_error *weft_profile_to_json(weft_profile *profile, char **json);
/** Stops it first. No other thread may be using it. */
WEFT_API void weft_profile_free(weft_profile *profile);

/* ---- Showing profiles ---------------------------------------------------------------------- */

typedef enum weft_profile_format {
    WEFT_PROFILE_TEXT, /**< for a terminal of 100 columns */
    WEFT_PROFILE_HTML, /**< one page that needs no other file and no network */
    WEFT_PROFILE_JSON
} weft_profile_format;

/**
 * Shows a profile's JSON, which may have been saved on another machine, for weft_text_free. Any
 * other text fails with WEFT_BAD_DATA. It may be called on any thread.
 */
WEFT_API weft_error *weft_profile_render(const char *json, weft_profile_format format, char **text);

/** Likewise shows how a step's time changed between two profiles, by node, as text or as JSON. */
WEFT_API weft_error *weft_profile_compare(const char *before_json, const char *after_json,
                                          weft_profile_format format, char **text);

/* ---- Tracing ------------------------------------------------------------------------------- */

/** A timeline of a session's runs, streamed to a file in Chrome's Trace Event Format. */
typedef struct weft_trace weft_trace;

typedef struct weft_trace_options {
    size_t size;
    /** Leaves out this many runs at the start. */
    int64_t skip_steps;
    /** Then writes at most this many, after which runs cost no more than before. 0 is 100. */
    int64_t steps;
} weft_trace_options;

/*
 * These may be called on any thread, also while the session runs, and from a loop's hooks.
 */

/**
 * Replaces the file at `path`, and adds each run that begins from now on and succeeds, except those
 * that fit state. A session has one trace under way at a time, which may be beside a profile.
 * Either the session or the trace may be freed first.
 */
WEFT_API weft_error *weft_trace_start(weft_session *session, const char *path,
                                      const weft_trace_options *options, weft_trace **trace);
/**
 * Ends the trace, if it is still under way, and closes the file. A failure to write does not fail
 * a run: it ends the writing, and this returns it.
 */
WEFT_API weft_error *weft_trace_stop(weft_trace *trace);
/** Stops it first, and drops any error. No other thread may be using it. */
WEFT_API void weft_trace_free(weft_trace *trace);

#ifdef __cplusplus
}
#endif

#endif
