// Written by pin_api. What compiled programs rely on in weft.h, on 64-bit Linux: an addition
// passes, and any other change stops this from compiling or linking.
// clang-format off
// NOLINTBEGIN
#include "weft.h"

#define VALUE(name, value) _Static_assert((name) == (value), #name " has changed")
#define FIXED(type, size) _Static_assert(sizeof(type) == (size), #type " has changed its size")
#define GROWS(type, size) _Static_assert(sizeof(type) >= (size), #type " has shrunk")
#define MEMBER(type, name, offset, ...) \
    _Static_assert(offsetof(type, name) == (offset) && \
                   __builtin_types_compatible_p(__typeof__(&((type *)0)->name), __VA_ARGS__), \
                   #type "." #name " has moved or changed its type")

FIXED(weft_code, 4);
VALUE(WEFT_OK, 0);
VALUE(WEFT_INVALID_ARGUMENT, 1);
VALUE(WEFT_BAD_GRAPH, 2);
VALUE(WEFT_BAD_DATA, 3);
VALUE(WEFT_BAD_MODEL, 4);
VALUE(WEFT_IO_FAILED, 5);
VALUE(WEFT_NO_MEMORY, 6);
VALUE(WEFT_NOT_FINITE, 7);
VALUE(WEFT_UNAVAILABLE, 8);
VALUE(WEFT_END_OF_DATA, 9);
VALUE(WEFT_CANCELLED, 10);

VALUE(WEFT_MAX_RANK, 8);
VALUE(WEFT_FLOAT_TEXT_SIZE, 32);

FIXED(weft_dtype, 4);
VALUE(WEFT_FLOAT32, 0);
VALUE(WEFT_INT32, 1);
VALUE(WEFT_INT64, 2);
VALUE(WEFT_STRING, 3);
VALUE(WEFT_ID, 4);
VALUE(WEFT_ID128, 5);

FIXED(weft_kind, 4);
VALUE(WEFT_DENSE, 0);
VALUE(WEFT_SPARSE, 1);
VALUE(WEFT_UPDATE, 2);
VALUE(WEFT_TABLE, 3);

FIXED(weft_attribute_kind, 4);
VALUE(WEFT_ATTRIBUTE_BOOL, 0);
VALUE(WEFT_ATTRIBUTE_INT, 1);
VALUE(WEFT_ATTRIBUTE_FLOAT, 2);
VALUE(WEFT_ATTRIBUTE_STRING, 3);
VALUE(WEFT_ATTRIBUTE_JSON, 4);

FIXED(weft_precision, 4);
VALUE(WEFT_FP32, 0);
VALUE(WEFT_FP16, 1);
VALUE(WEFT_INT8, 2);

FIXED(weft_moment, 4);
VALUE(WEFT_MOMENT_UNDER_WAY, 0);
VALUE(WEFT_MOMENT_EPOCH_END, 1);
VALUE(WEFT_MOMENT_FINISHED, 2);

FIXED(weft_profile_format, 4);
VALUE(WEFT_PROFILE_TEXT, 0);
VALUE(WEFT_PROFILE_HTML, 1);
VALUE(WEFT_PROFILE_JSON, 2);

FIXED(weft_string, 16);
MEMBER(weft_string, bytes, 0, const char **);
MEMBER(weft_string, size, 8, size_t *);

FIXED(weft_type, 80);
MEMBER(weft_type, kind, 0, weft_kind *);
MEMBER(weft_type, dtype, 4, weft_dtype *);
MEMBER(weft_type, rank, 8, int *);
MEMBER(weft_type, shape, 16, int64_t (*)[WEFT_MAX_RANK]);

FIXED(weft_value, 112);
MEMBER(weft_value, type, 0, weft_type *);
MEMBER(weft_value, data, 80, const void **);
MEMBER(weft_value, offsets, 88, const int32_t **);
MEMBER(weft_value, weights, 96, const float **);
MEMBER(weft_value, positions, 104, const int32_t **);

GROWS(weft_function_definition, 56);
MEMBER(weft_function_definition, size, 0, size_t *);
MEMBER(weft_function_definition, name, 8, const char **);
MEMBER(weft_function_definition, run, 16, weft_function **);
MEMBER(weft_function_definition, user, 24, void **);
MEMBER(weft_function_definition, free_user, 32, void (**)(void *user));
MEMBER(weft_function_definition, state_size, 40, size_t *);
MEMBER(weft_function_definition, free_state, 48, void (**)(void *state));

FIXED(weft_attribute_definition, 32);
MEMBER(weft_attribute_definition, name, 0, const char **);
MEMBER(weft_attribute_definition, kind, 8, weft_attribute_kind *);
MEMBER(weft_attribute_definition, doc, 16, const char **);
MEMBER(weft_attribute_definition, fallback, 24, const char **);

GROWS(weft_op_definition, 112);
MEMBER(weft_op_definition, size, 0, size_t *);
MEMBER(weft_op_definition, name, 8, const char **);
MEMBER(weft_op_definition, doc, 16, const char **);
MEMBER(weft_op_definition, inputs, 24, const char *const **);
MEMBER(weft_op_definition, optional_inputs, 32, size_t *);
MEMBER(weft_op_definition, last_input_repeats, 40, bool *);
MEMBER(weft_op_definition, attributes, 48, const weft_attribute_definition **);
MEMBER(weft_op_definition, outputs, 56, const char *const **);
MEMBER(weft_op_definition, infer, 64, weft_function **);
MEMBER(weft_op_definition, run, 72, weft_function **);
MEMBER(weft_op_definition, gradient, 80, weft_function **);
MEMBER(weft_op_definition, pure, 88, bool *);
MEMBER(weft_op_definition, user, 96, void **);
MEMBER(weft_op_definition, free_user, 104, void (**)(void *user));

GROWS(weft_input_info, 16);
MEMBER(weft_input_info, name, 0, const char **);
MEMBER(weft_input_info, optional, 8, bool *);
MEMBER(weft_input_info, repeats, 9, bool *);

GROWS(weft_attribute_info, 48);
MEMBER(weft_attribute_info, name, 0, const char **);
MEMBER(weft_attribute_info, kind, 8, const char **);
MEMBER(weft_attribute_info, doc, 16, const char **);
MEMBER(weft_attribute_info, fallback, 24, const char **);
MEMBER(weft_attribute_info, required, 32, bool *);
MEMBER(weft_attribute_info, choices, 40, const char *const **);

GROWS(weft_op_info, 40);
MEMBER(weft_op_info, name, 0, const char **);
MEMBER(weft_op_info, family, 8, const char **);
MEMBER(weft_op_info, doc, 16, const char **);
MEMBER(weft_op_info, inputs, 24, const weft_input_info *const **);
MEMBER(weft_op_info, attributes, 32, const weft_attribute_info *const **);

GROWS(weft_graph_options, 40);
MEMBER(weft_graph_options, size, 0, size_t *);
MEMBER(weft_graph_options, settings, 8, const char *const **);
MEMBER(weft_graph_options, setting_count, 16, size_t *);
MEMBER(weft_graph_options, registry, 24, weft_registry **);
MEMBER(weft_graph_options, group, 32, weft_group **);

GROWS(weft_dot_options, 16);
MEMBER(weft_dot_options, size, 0, size_t *);
MEMBER(weft_dot_options, device, 8, const char **);

GROWS(weft_plan_options, 88);
MEMBER(weft_plan_options, size, 0, size_t *);
MEMBER(weft_plan_options, threads, 8, size_t *);
MEMBER(weft_plan_options, device, 16, const char **);
MEMBER(weft_plan_options, topology, 24, const char **);
MEMBER(weft_plan_options, read_only, 32, bool *);
MEMBER(weft_plan_options, json, 33, bool *);
MEMBER(weft_plan_options, feeds, 40, const char *const **);
MEMBER(weft_plan_options, feed_count, 48, size_t *);
MEMBER(weft_plan_options, fetches, 56, const char *const **);
MEMBER(weft_plan_options, fetch_count, 64, size_t *);
MEMBER(weft_plan_options, assume_gpu, 72, const char **);
MEMBER(weft_plan_options, ranks, 80, size_t *);

GROWS(weft_draft_options, 64);
MEMBER(weft_draft_options, size, 0, size_t *);
MEMBER(weft_draft_options, label, 8, const char **);
MEMBER(weft_draft_options, model, 16, const char **);
MEMBER(weft_draft_options, skip, 24, const char *const **);
MEMBER(weft_draft_options, skip_count, 32, size_t *);
MEMBER(weft_draft_options, pipe_command, 40, const char **);
MEMBER(weft_draft_options, on_notice, 48, void (**)(const char *message, void *user));
MEMBER(weft_draft_options, user, 56, void **);

GROWS(weft_feed_info, 104);
MEMBER(weft_feed_info, name, 0, const char **);
MEMBER(weft_feed_info, field, 8, const char **);
MEMBER(weft_feed_info, type, 16, weft_type *);
MEMBER(weft_feed_info, optional, 96, bool *);

GROWS(weft_session_options, 120);
MEMBER(weft_session_options, size, 0, size_t *);
MEMBER(weft_session_options, threads, 8, size_t *);
MEMBER(weft_session_options, share_threads_with, 16, weft_session **);
MEMBER(weft_session_options, seed, 24, uint64_t *);
MEMBER(weft_session_options, device, 32, const char **);
MEMBER(weft_session_options, topology, 40, const char **);
MEMBER(weft_session_options, kernels, 48, const char **);
MEMBER(weft_session_options, settings, 56, const char *const **);
MEMBER(weft_session_options, setting_count, 64, size_t *);
MEMBER(weft_session_options, registry, 72, weft_registry **);
MEMBER(weft_session_options, read_only, 80, bool *);
MEMBER(weft_session_options, verify, 81, bool *);
MEMBER(weft_session_options, in_memory, 82, bool *);
MEMBER(weft_session_options, tf32, 83, bool *);
MEMBER(weft_session_options, warm_start, 88, const char **);
MEMBER(weft_session_options, group, 96, weft_group **);
MEMBER(weft_session_options, on_notice, 104, void (**)(const char *message, void *user));
MEMBER(weft_session_options, user, 112, void **);

GROWS(weft_save_options, 32);
MEMBER(weft_save_options, size, 0, size_t *);
MEMBER(weft_save_options, for_serving, 8, bool *);
MEMBER(weft_save_options, precision, 12, weft_precision *);
MEMBER(weft_save_options, delta, 16, bool *);
MEMBER(weft_save_options, keep, 24, size_t *);

GROWS(weft_state_info, 120);
MEMBER(weft_state_info, name, 0, const char **);
MEMBER(weft_state_info, op, 8, const char **);
MEMBER(weft_state_info, type, 16, weft_type *);
MEMBER(weft_state_info, bytes, 96, size_t *);
MEMBER(weft_state_info, optimizer_bytes, 104, size_t *);
MEMBER(weft_state_info, precision, 112, weft_precision *);

GROWS(weft_context_options, 72);
MEMBER(weft_context_options, size, 0, size_t *);
MEMBER(weft_context_options, files, 8, const char *const **);
MEMBER(weft_context_options, file_count, 16, size_t *);
MEMBER(weft_context_options, epochs, 24, int64_t *);
MEMBER(weft_context_options, in_order, 32, bool *);
MEMBER(weft_context_options, resume, 33, bool *);
MEMBER(weft_context_options, gather_results, 34, bool *);
MEMBER(weft_context_options, on_notice, 40, void (**)(const char *message, void *user));
MEMBER(weft_context_options, user, 48, void **);
MEMBER(weft_context_options, pipe_command, 56, const char **);
MEMBER(weft_context_options, max_bad_rows, 64, int64_t *);

GROWS(weft_report, 112);
MEMBER(weft_report, moment, 0, weft_moment *);
MEMBER(weft_report, epoch, 8, int64_t *);
MEMBER(weft_report, steps, 16, int64_t *);
MEMBER(weft_report, rows, 24, int64_t *);
MEMBER(weft_report, seconds, 32, double *);
MEMBER(weft_report, progress, 40, double *);
MEMBER(weft_report, metric_count, 48, size_t *);
MEMBER(weft_report, metric_names, 56, const char *const **);
MEMBER(weft_report, metric_values, 64, const double **);
MEMBER(weft_report, bad_rows, 72, int64_t *);
MEMBER(weft_report, valid, 80, const struct weft_report **);
MEMBER(weft_report, best_epoch, 88, int64_t *);
MEMBER(weft_report, best_valid, 96, const struct weft_report **);
MEMBER(weft_report, stopped_early, 104, bool *);

GROWS(weft_step, 48);
MEMBER(weft_step, session, 0, weft_session **);
MEMBER(weft_step, epoch, 8, int64_t *);
MEMBER(weft_step, rows, 16, int64_t *);
MEMBER(weft_step, feeds, 24, weft_value **);
MEMBER(weft_step, results, 32, const weft_value **);
MEMBER(weft_step, stop, 40, bool *);

GROWS(weft_loop_options, 152);
MEMBER(weft_loop_options, size, 0, size_t *);
MEMBER(weft_loop_options, steps, 8, int64_t *);
MEMBER(weft_loop_options, on_report, 16, bool (**)(const weft_report *report, void *user));
MEMBER(weft_loop_options, report_seconds, 24, double *);
MEMBER(weft_loop_options, user, 32, void **);
MEMBER(weft_loop_options, before_step, 40, weft_hook **);
MEMBER(weft_loop_options, after_step, 48, weft_hook **);
MEMBER(weft_loop_options, feeds, 56, const char *const **);
MEMBER(weft_loop_options, feed_count, 64, size_t *);
MEMBER(weft_loop_options, fetches, 72, const char *const **);
MEMBER(weft_loop_options, fetch_count, 80, size_t *);
MEMBER(weft_loop_options, checkpoint_path, 88, const char **);
MEMBER(weft_loop_options, checkpoint_steps, 96, int64_t *);
MEMBER(weft_loop_options, checkpoint_seconds, 104, double *);
MEMBER(weft_loop_options, checkpoint, 112, const weft_save_options **);
MEMBER(weft_loop_options, valid, 120, const weft_context_options **);
MEMBER(weft_loop_options, early_stop, 128, const char **);
MEMBER(weft_loop_options, patience, 136, int64_t *);
MEMBER(weft_loop_options, best_path, 144, const char **);

GROWS(weft_profile_options, 16);
MEMBER(weft_profile_options, size, 0, size_t *);
MEMBER(weft_profile_options, skip_steps, 8, int64_t *);

GROWS(weft_trace_options, 24);
MEMBER(weft_trace_options, size, 0, size_t *);
MEMBER(weft_trace_options, skip_steps, 8, int64_t *);
MEMBER(weft_trace_options, steps, 16, int64_t *);

// C allows a second declaration only if its type is the same.
typedef weft_error *weft_function(weft_invocation *invocation);
typedef weft_error *weft_hook(weft_step *step, void *user);
const char *weft_version(void);
void weft_text_free(char *text);
void weft_text_sanitize(char *text, size_t size);
weft_code weft_error_code(const weft_error *error);
const char *weft_error_message(const weft_error *error);
void weft_error_free(weft_error *error);
weft_error *weft_error_create(weft_code code, const char *format, ...);
size_t weft_value_count(const weft_value *value);
const char *weft_dtype_name(weft_dtype dtype);
weft_error *weft_value_from_json(const char *json, const weft_type *type, weft_value **value);
weft_error *weft_value_from_npy(const char *path, weft_dtype dtype, weft_value **value);
void weft_value_free(weft_value *value);
weft_error *weft_value_to_json(const weft_value *value, char **json);
size_t weft_format_float(float value, char text[WEFT_FLOAT_TEXT_SIZE]);
weft_error *weft_registry_create(weft_registry **registry);
void weft_registry_free(weft_registry *registry);
weft_error *weft_registry_add_function(weft_registry *registry, const weft_function_definition *function);
weft_error *weft_registry_add_op(weft_registry *registry, const weft_op_definition *op);
weft_error *weft_registry_load_plugin(weft_registry *registry, const char *path);
weft_error *weft_plugin_init(weft_registry *registry);
void *weft_invocation_user(const weft_invocation *invocation);
void *weft_invocation_state(const weft_invocation *invocation);
const char *weft_invocation_node_name(const weft_invocation *invocation);
size_t weft_invocation_input_count(const weft_invocation *invocation);
const weft_value *weft_invocation_input(const weft_invocation *invocation, size_t input);
const weft_value *weft_invocation_upstream(const weft_invocation *invocation);
const weft_value *weft_invocation_result(const weft_invocation *invocation, size_t output);
bool weft_invocation_has(const weft_invocation *invocation, const char *name);
bool weft_invocation_bool(weft_invocation *invocation, const char *name);
int64_t weft_invocation_int(weft_invocation *invocation, const char *name);
float weft_invocation_float(weft_invocation *invocation, const char *name);
const char *weft_invocation_string(weft_invocation *invocation, const char *name);
size_t weft_invocation_output_count(const weft_invocation *invocation);
const weft_type *weft_invocation_output_type(const weft_invocation *invocation, size_t output);
bool weft_invocation_wants_output(const weft_invocation *invocation, size_t output);
weft_error *weft_invocation_set_output_type(weft_invocation *invocation, size_t output, const weft_type *type);
weft_error *weft_invocation_set_output(weft_invocation *invocation, size_t output, const weft_value *value);
weft_error *weft_invocation_allocate_output(weft_invocation *invocation, size_t output, const weft_type *type, void **data);
weft_error *weft_ops_list(weft_registry *registry, const weft_op_info *const **ops);
void weft_ops_free(const weft_op_info *const *ops);
weft_error *weft_group_join(const void *communicator, weft_group **group);
void weft_group_free(weft_group *group);
size_t weft_group_rank(const weft_group *group);
size_t weft_group_size(const weft_group *group);
void weft_group_begin(weft_group *group);
weft_error *weft_group_end(weft_group *group, weft_error *error);
weft_error *weft_group_gather(weft_group *group, const void *own, size_t bytes, void *all);
weft_error *weft_graph_load(const char *path, const weft_graph_options *options, weft_graph **graph);
weft_error *weft_graph_parse(const char *json, const weft_graph_options *options, weft_graph **graph);
void weft_graph_free(weft_graph *graph);
weft_error *weft_graph_to_json(const weft_graph *graph, char **json);
weft_error *weft_graph_to_dot(const weft_graph *graph, const weft_dot_options *options, char **dot);
weft_error *weft_graph_describe_plan(const weft_graph *graph, const weft_plan_options *options, char **text);
weft_error *weft_ops_schema(weft_registry *registry, char **json);
weft_error *weft_graph_draft(const char *path, const weft_draft_options *options, char **json);
size_t weft_graph_node_count(const weft_graph *graph);
const char *weft_graph_node_name(const weft_graph *graph, size_t node);
const char *weft_graph_node_op(const weft_graph *graph, size_t node);
size_t weft_graph_node_input_count(const weft_graph *graph, size_t node);
bool weft_graph_node_input(const weft_graph *graph, size_t node, size_t input, size_t *from_node, size_t *from_output);
const char *weft_graph_node_path(const weft_graph *graph, size_t node, size_t index);
size_t weft_graph_node_output_count(const weft_graph *graph, size_t node);
const char *weft_graph_node_output_name(const weft_graph *graph, size_t node, size_t output);
weft_error *weft_graph_type(const weft_graph *graph, const char *output, weft_type *type);
const char *weft_graph_collection_name(const weft_graph *graph, size_t index);
weft_error *weft_graph_collection(const weft_graph *graph, const char *name, const char *const **outputs, size_t *count);
weft_error *weft_graph_list_feeds(const weft_graph *graph, const char *const *fetches, size_t fetch_count, const weft_feed_info *const **feeds);
void weft_feeds_free(const weft_feed_info *const *feeds);
weft_error *weft_graph_token_id(const weft_graph *graph, const char *field, weft_string token, uint64_t *id);
weft_error *weft_builder_create(const weft_graph *base, weft_builder **builder);
void weft_builder_free(weft_builder *builder);
const char *weft_builder_add(weft_builder *builder, const char *name, const char *op, ...);
void weft_builder_add_input(weft_builder *builder, const char *node, const char *input);
void weft_builder_set_bool(weft_builder *builder, const char *node, const char *attribute, bool value);
void weft_builder_set_int(weft_builder *builder, const char *node, const char *attribute, int64_t value);
void weft_builder_set_float(weft_builder *builder, const char *node, const char *attribute, float value);
void weft_builder_set_string(weft_builder *builder, const char *node, const char *attribute, const char *value);
void weft_builder_set_ints(weft_builder *builder, const char *node, const char *attribute, const int64_t *values, size_t count);
void weft_builder_set_floats(weft_builder *builder, const char *node, const char *attribute, const float *values, size_t count);
void weft_builder_set_strings(weft_builder *builder, const char *node, const char *attribute, const char *const *values, size_t count);
void weft_builder_set_json(weft_builder *builder, const char *node, const char *attribute, const char *json);
void weft_builder_collect(weft_builder *builder, const char *collection, const char *output);
void weft_builder_remove_collection(weft_builder *builder, const char *collection);
weft_error *weft_builder_finish(const weft_builder *builder, const weft_graph_options *options, weft_graph **graph);
weft_error *weft_session_create(const weft_graph *graph, const weft_session_options *options, weft_session **session);
weft_error *weft_session_open(const char *path, const weft_session_options *options, weft_session **session);
weft_error *weft_session_restore(const weft_graph *graph, const char *path, const weft_session_options *options, weft_session **session);
void weft_session_free(weft_session *session);
const weft_graph *weft_session_graph(const weft_session *session);
int64_t weft_session_step(const weft_session *session);
uint64_t weft_session_seed(const weft_session *session);
weft_error *weft_session_set_vocabulary(weft_session *session, const char *name, const weft_value *tokens, const float *idf);
weft_error *weft_session_save(weft_session *session, const char *path, const weft_save_options *options);
weft_error *weft_model_check_destination(const char *path);
bool weft_model_exists(const char *path);
bool weft_model_is_export(const char *path);
weft_error *weft_session_list_states(weft_session *session, const weft_state_info *const **states);
weft_error *weft_graph_list_states(const weft_graph *graph, const weft_state_info *const **states);
void weft_states_free(const weft_state_info *const *states);
weft_error *weft_session_get_variable(weft_session *session, const char *name, weft_value **value);
weft_error *weft_session_set_variable(weft_session *session, const char *name, const weft_value *value);
weft_error *weft_session_get_ids(weft_session *session, const char *table, weft_value **ids);
weft_error *weft_session_get_rows(weft_session *session, const char *table, const weft_value *ids, weft_value **rows, bool *found);
weft_error *weft_session_set_rows(weft_session *session, const char *table, const weft_value *ids, const weft_value *rows);
weft_error *weft_session_export_weights(weft_session *session, const char *name, const char *path, size_t *rows);
weft_error *weft_session_import_weights(weft_session *session, const char *name, const char *path, const char *field, size_t *rows);
weft_error *weft_data_check_files(const char *const *files, size_t count);
weft_error *weft_data_includes(const char *data, const char *path, bool *includes);
weft_error *weft_context_create(weft_session *session, const weft_context_options *options, weft_context **context);
void weft_context_free(weft_context *context);
void weft_context_cancel(weft_context *context);
int64_t weft_context_bad_rows(const weft_context *context);
weft_error *weft_call_prepare(weft_context *context, const char *const *feeds, size_t feed_count, const char *const *fetches, size_t fetch_count, weft_call **call);
void weft_call_free(weft_call *call);
weft_error *weft_call_bind_result(weft_call *call, size_t fetch, void *buffer, size_t bytes);
weft_error *weft_call_run(weft_call *call, const weft_value *feeds, bool *ended);
const weft_value *weft_call_result(const weft_call *call, size_t fetch);
int64_t weft_call_rows(const weft_call *call);
weft_error *weft_server_open(const char *path, const weft_session_options *options, weft_server **server);
void weft_server_free(weft_server *server);
weft_error *weft_server_prepare(weft_server *server, const char *const *feeds, size_t feed_count, const char *const *fetches, size_t fetch_count, weft_call **call);
weft_error *weft_server_reload(weft_server *server, const char *path, bool *changed);
weft_session *weft_server_session(weft_server *server);
weft_error *weft_train(weft_context *context, const weft_loop_options *options, const weft_report **report);
weft_error *weft_evaluate(weft_context *context, const weft_loop_options *options, const weft_report **report);
weft_error *weft_profile_start(weft_session *session, const weft_profile_options *options, weft_profile **profile);
weft_error *weft_profile_stop(weft_profile *profile);
weft_error *weft_profile_to_json(weft_profile *profile, char **json);
void weft_profile_free(weft_profile *profile);
weft_error *weft_profile_render(const char *json, weft_profile_format format, char **text);
weft_error *weft_profile_compare(const char *before_json, const char *after_json, weft_profile_format format, char **text);
weft_error *weft_trace_start(weft_session *session, const char *path, const weft_trace_options *options, weft_trace **trace);
weft_error *weft_trace_stop(weft_trace *trace);
void weft_trace_free(weft_trace *trace);

static void (*const volatile functions[])(void) = {
    (void (*)(void))weft_builder_add,
    (void (*)(void))weft_builder_add_input,
    (void (*)(void))weft_builder_collect,
    (void (*)(void))weft_builder_create,
    (void (*)(void))weft_builder_finish,
    (void (*)(void))weft_builder_free,
    (void (*)(void))weft_builder_remove_collection,
    (void (*)(void))weft_builder_set_bool,
    (void (*)(void))weft_builder_set_float,
    (void (*)(void))weft_builder_set_floats,
    (void (*)(void))weft_builder_set_int,
    (void (*)(void))weft_builder_set_ints,
    (void (*)(void))weft_builder_set_json,
    (void (*)(void))weft_builder_set_string,
    (void (*)(void))weft_builder_set_strings,
    (void (*)(void))weft_call_bind_result,
    (void (*)(void))weft_call_free,
    (void (*)(void))weft_call_prepare,
    (void (*)(void))weft_call_result,
    (void (*)(void))weft_call_rows,
    (void (*)(void))weft_call_run,
    (void (*)(void))weft_context_bad_rows,
    (void (*)(void))weft_context_cancel,
    (void (*)(void))weft_context_create,
    (void (*)(void))weft_context_free,
    (void (*)(void))weft_data_check_files,
    (void (*)(void))weft_data_includes,
    (void (*)(void))weft_dtype_name,
    (void (*)(void))weft_error_code,
    (void (*)(void))weft_error_create,
    (void (*)(void))weft_error_free,
    (void (*)(void))weft_error_message,
    (void (*)(void))weft_evaluate,
    (void (*)(void))weft_feeds_free,
    (void (*)(void))weft_format_float,
    (void (*)(void))weft_graph_collection,
    (void (*)(void))weft_graph_collection_name,
    (void (*)(void))weft_graph_describe_plan,
    (void (*)(void))weft_graph_draft,
    (void (*)(void))weft_graph_free,
    (void (*)(void))weft_graph_list_feeds,
    (void (*)(void))weft_graph_list_states,
    (void (*)(void))weft_graph_load,
    (void (*)(void))weft_graph_node_count,
    (void (*)(void))weft_graph_node_input,
    (void (*)(void))weft_graph_node_input_count,
    (void (*)(void))weft_graph_node_name,
    (void (*)(void))weft_graph_node_op,
    (void (*)(void))weft_graph_node_output_count,
    (void (*)(void))weft_graph_node_output_name,
    (void (*)(void))weft_graph_node_path,
    (void (*)(void))weft_graph_parse,
    (void (*)(void))weft_graph_to_dot,
    (void (*)(void))weft_graph_to_json,
    (void (*)(void))weft_graph_token_id,
    (void (*)(void))weft_graph_type,
    (void (*)(void))weft_group_begin,
    (void (*)(void))weft_group_end,
    (void (*)(void))weft_group_free,
    (void (*)(void))weft_group_gather,
    (void (*)(void))weft_group_join,
    (void (*)(void))weft_group_rank,
    (void (*)(void))weft_group_size,
    (void (*)(void))weft_invocation_allocate_output,
    (void (*)(void))weft_invocation_bool,
    (void (*)(void))weft_invocation_float,
    (void (*)(void))weft_invocation_has,
    (void (*)(void))weft_invocation_input,
    (void (*)(void))weft_invocation_input_count,
    (void (*)(void))weft_invocation_int,
    (void (*)(void))weft_invocation_node_name,
    (void (*)(void))weft_invocation_output_count,
    (void (*)(void))weft_invocation_output_type,
    (void (*)(void))weft_invocation_result,
    (void (*)(void))weft_invocation_set_output,
    (void (*)(void))weft_invocation_set_output_type,
    (void (*)(void))weft_invocation_state,
    (void (*)(void))weft_invocation_string,
    (void (*)(void))weft_invocation_upstream,
    (void (*)(void))weft_invocation_user,
    (void (*)(void))weft_invocation_wants_output,
    (void (*)(void))weft_model_check_destination,
    (void (*)(void))weft_model_exists,
    (void (*)(void))weft_model_is_export,
    (void (*)(void))weft_ops_free,
    (void (*)(void))weft_ops_list,
    (void (*)(void))weft_ops_schema,
    (void (*)(void))weft_profile_compare,
    (void (*)(void))weft_profile_free,
    (void (*)(void))weft_profile_render,
    (void (*)(void))weft_profile_start,
    (void (*)(void))weft_profile_stop,
    (void (*)(void))weft_profile_to_json,
    (void (*)(void))weft_registry_add_function,
    (void (*)(void))weft_registry_add_op,
    (void (*)(void))weft_registry_create,
    (void (*)(void))weft_registry_free,
    (void (*)(void))weft_registry_load_plugin,
    (void (*)(void))weft_server_free,
    (void (*)(void))weft_server_open,
    (void (*)(void))weft_server_prepare,
    (void (*)(void))weft_server_reload,
    (void (*)(void))weft_server_session,
    (void (*)(void))weft_session_create,
    (void (*)(void))weft_session_export_weights,
    (void (*)(void))weft_session_free,
    (void (*)(void))weft_session_get_ids,
    (void (*)(void))weft_session_get_rows,
    (void (*)(void))weft_session_get_variable,
    (void (*)(void))weft_session_graph,
    (void (*)(void))weft_session_import_weights,
    (void (*)(void))weft_session_list_states,
    (void (*)(void))weft_session_open,
    (void (*)(void))weft_session_restore,
    (void (*)(void))weft_session_save,
    (void (*)(void))weft_session_seed,
    (void (*)(void))weft_session_set_rows,
    (void (*)(void))weft_session_set_variable,
    (void (*)(void))weft_session_set_vocabulary,
    (void (*)(void))weft_session_step,
    (void (*)(void))weft_states_free,
    (void (*)(void))weft_text_free,
    (void (*)(void))weft_text_sanitize,
    (void (*)(void))weft_trace_free,
    (void (*)(void))weft_trace_start,
    (void (*)(void))weft_trace_stop,
    (void (*)(void))weft_train,
    (void (*)(void))weft_value_count,
    (void (*)(void))weft_value_free,
    (void (*)(void))weft_value_from_json,
    (void (*)(void))weft_value_from_npy,
    (void (*)(void))weft_value_to_json,
    (void (*)(void))weft_version,
};

int main(void) {
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++)
        if (!functions[i])
            return 1;
    return 0;
}
// NOLINTEND
