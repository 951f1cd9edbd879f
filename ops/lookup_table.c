// Tables from keys to values, and the ops that read and change them.
#include "backends/cpu/dictionary.h"
#include "ops/entries.h"
#include "ops/registry.h"
#include "ops/saved.h"
#include "ops/table_file.h"

// ---- lookup_table

typedef struct {
    wf_dtype key_dtype, value_dtype;
    bool is_mutable;
    const wf_json *default_json, *keys_json, *values_json, *key_field, *value_field;
    wf_table_file file;
    wf_value fallback, keys, values;
} table_attrs;

typedef struct {
    wf_dictionary keys;
    wf_element_list values; // by the keys' numbers
} lookup_table;

static void start_table(lookup_table *table, const table_attrs *attrs) {
    *table =
        (lookup_table){.keys.keys.dtype = attrs->key_dtype, .values.dtype = attrs->value_dtype};
}

static void destroy_table(void *state) {
    lookup_table *table = state;
    wf_dictionary_free(&table->keys);
    wf_element_list_free(&table->values);
}

static wf_error *add_entry(void *state, const wf_element *entry) {
    lookup_table *table = state;
    size_t number = 0;
    WF_TRY(wf_dictionary_add(&table->keys, entry[0], &number));
    if (number == table->values.count)
        return wf_element_list_add(&table->values, entry[1]);
    wf_element earlier = wf_element_list_at(&table->values, number);
    if (wf_element_equal(earlier, entry[1]))
        return NULL;
    return wf_fail(WF_BAD_DATA, "the key %s is repeated with another value: %s, then %s",
                   wf_element_text(table->keys.keys.dtype, entry[0]).text,
                   wf_element_text(table->values.dtype, earlier).text,
                   wf_element_text(table->values.dtype, entry[1]).text);
}

static wf_error *add_entries(lookup_table *table, const wf_value *keys, const wf_value *values) {
    size_t count = wf_value_count(keys);
    if (count != wf_value_count(values))
        return wf_fail(WF_BAD_DATA, "there are %zu keys but %zu values", count,
                       wf_value_count(values));
    WF_TRY(wf_dictionary_reserve(&table->keys, count, wf_value_string_bytes(keys)));
    for (size_t i = 0; i < count; i++)
        WF_TRY(add_entry(table, (wf_element[]){wf_element_at(keys, i), wf_element_at(values, i)}));
    return NULL;
}

static wf_error *read_given(table_attrs *attrs, wf_arena *arena) {
    WF_TRY(wf_read_elements("keys", attrs->keys_json, attrs->key_dtype, 1, arena, &attrs->keys));
    WF_TRY(wf_read_elements("values", attrs->values_json, attrs->value_dtype, 1, arena,
                            &attrs->values));
    lookup_table trial;
    start_table(&trial, attrs);
    wf_error *error = add_entries(&trial, &attrs->keys, &attrs->values);
    destroy_table(&trial);
    return error;
}

static wf_error *read_field(const char *name, const wf_json *json, wf_dtype dtype,
                            wf_text_table *text) {
    const char *word = wf_json_string(json);
    wf_text_field *field = &text->fields[text->field_count++];
    *field = (wf_text_field){-1, dtype};
    if (word && (strcmp(word, "line") == 0 || strcmp(word, "line_number") == 0)) {
        field->column = strcmp(word, "line") == 0 ? WF_WHOLE_LINE : WF_LINE_NUMBER;
        return NULL;
    }
    if (wf_json_is(json, WF_JSON_NUMBER))
        WF_TRY(wf_error_wrap(wf_json_int64(json, &field->column), "\"%s\"", name));
    if (field->column >= 0)
        return NULL;
    return wf_error_wrap(
        wf_json_expected("\"line\", \"line_number\" or a column number from 0", json), "\"%s\"",
        name);
}

static wf_error *read_file_attrs(table_attrs *attrs) {
    wf_text_table *text = &attrs->file.text;
    WF_TRY(wf_table_file_check(&attrs->file));
    if (!text->path)
        return attrs->key_field || attrs->value_field || text->offset
                   ? wf_fail(WF_BAD_GRAPH, "\"key\", \"value\" and \"offset\" need a \"file\"; "
                                           "lists go in \"keys\" and \"values\"")
                   : NULL;
    if (attrs->keys_json || attrs->values_json)
        return wf_fail(WF_BAD_GRAPH, "give \"keys\" and \"values\", or a \"file\", but not both");
    if (!text->delimiter[0] || strpbrk(text->delimiter, "\r\n"))
        return wf_fail(WF_BAD_GRAPH, "\"delimiter\" cannot be empty or hold a line's end");
    WF_TRY(read_field("key", attrs->key_field, attrs->key_dtype, text));
    return read_field("value", attrs->value_field, attrs->value_dtype, text);
}

static wf_error *infer_table(wf_node *node, wf_arena *arena) {
    table_attrs *attrs = node->attrs;
    if (attrs->key_dtype == WF_FLOAT32 || attrs->key_dtype == WF_ID128 ||
        attrs->value_dtype == WF_ID128)
        return wf_fail(WF_BAD_GRAPH,
                       "keys can be int32, int64, id or string, and values also float32");
    WF_TRY(read_file_attrs(attrs));
    if (!attrs->is_mutable && !attrs->keys_json && !attrs->file.text.path)
        return wf_fail(WF_BAD_GRAPH, "it needs \"keys\" and \"values\" or a \"file\", unless it is "
                                     "\"mutable\"");
    WF_TRY(wf_read_elements("default", attrs->default_json, attrs->value_dtype, 0, arena,
                            &attrs->fallback));
    node->outputs[0].type = (wf_type){WF_LOOKUP, attrs->value_dtype, WF_SHAPE(WF_RUNTIME_DIM)};
    return read_given(attrs, arena);
}

static wf_error *restore_table(lookup_table *table, const wf_node *node,
                               const wf_tensor_file *saved, wf_storage storage[2]) {
    wf_value keys;
    wf_value values;
    WF_TRY(wf_saved_elements(saved, node, "keys", table->keys.keys.dtype, &keys, &storage[0]));
    WF_TRY(wf_saved_elements(saved, node, "values", table->values.dtype, &values, &storage[1]));
    if (!keys.data || !values.data)
        return wf_fail(WF_BAD_MODEL, "its entries are not in the saved model");
    return wf_error_recode(add_entries(table, &keys, &values), WF_BAD_MODEL);
}

static wf_error *create_table(void *state, const wf_node *node, const wf_environment *env,
                              const wf_tensor_file *saved) {
    (void)env;
    const table_attrs *attrs = node->attrs;
    start_table(state, attrs);
    if (!saved)
        return attrs->file.text.path ? wf_text_table_read(&attrs->file.text, add_entry, state)
                                     : add_entries(state, &attrs->keys, &attrs->values);
    wf_storage storage[2] = {0};
    wf_error *error = restore_table(state, node, saved, storage);
    wf_storage_free(&storage[0]);
    wf_storage_free(&storage[1]);
    return error;
}

static wf_error *save_table(const void *state, const wf_node *node, wf_tensor_writer *writer) {
    const lookup_table *table = state;
    WF_TRY(wf_save_elements(writer, node, "keys", &table->keys.keys));
    return wf_save_elements(writer, node, "values", &table->values);
}

static wf_error *run_table(wf_run *run) {
    const lookup_table *table = run->state;
    run->outputs[0].type.shape = WF_SHAPE((int64_t)table->values.count);
    run->outputs[0].data = run->state;
    return NULL;
}

static bool is_static(const wf_node *node) {
    return !((const table_attrs *)node->attrs)->is_mutable;
}

static const wf_op table_op = {
    .name = "lookup_table",
    .state_attrs = WF_NAMES("keys", "values", "file", "key", "value", "delimiter", "offset",
                            "limit", "header", "trim"),
    .family = "State",
    .doc = "A map from keys to values, for `lookup`. Its entries are listed or come from a file, "
           "where a key may be repeated only with an equal value.",
    .attrs =
        (const wf_field[]){
            WF_FIELD(table_attrs, key_dtype, CHOICE, "The keys' type: not float32 or id128.",
                     .required = true, .choices = wf_dtype_names),
            WF_FIELD(table_attrs, value_dtype, CHOICE, "The values' type: not id128.",
                     .required = true, .choices = wf_dtype_names),
            WF_FIELD_AS("default", table_attrs, default_json, JSON, "The value of an absent key.",
                        .required = true),
            WF_FIELD_AS("mutable", table_attrs, is_mutable, BOOL,
                        "Whether `insert` and `remove` may change it.", .fallback = "false"),
            WF_FIELD_AS("keys", table_attrs, keys_json, JSON, "A list of keys."),
            WF_FIELD_AS("values", table_attrs, values_json, JSON, "A list with a value for each."),
            WF_TABLE_FILE_FIELDS(table_attrs),
            WF_FIELD_AS("key", table_attrs, key_field, JSON,
                        "Where a line's key is: `\"line\"`, `\"line_number\"` or a column number. "
                        "Numbers start at 0."),
            WF_FIELD_AS("value", table_attrs, value_field, JSON, "Where its value is, likewise."),
            WF_FIELD_AS("delimiter", table_attrs, file.text.delimiter, STRING,
                        "What separates columns.", .fallback = "\"\\t\""),
            WF_FIELD_AS("offset", table_attrs, file.text.offset, INT, "Is added to line numbers.",
                        .fallback = "0"),
            {0},
        },
    .attrs_size = sizeof(table_attrs),
    .infer = infer_table,
    .run = run_table,
    .state =
        &(const wf_state_def){
            .size = sizeof(lookup_table),
            .create = create_table,
            .destroy = destroy_table,
            .save = save_table,
        },
    .state_is_fixed = is_static,
};

const wf_op *const wf_lookup_table_ops[] = {&table_op, NULL};

// ---- lookup

enum { TABLE, KEYS, VALUES };

static const table_attrs *attrs_of_table(const wf_node *user) {
    return user->inputs[TABLE].node->attrs;
}

static wf_error *check_table_and_keys(const wf_node *node) {
    const wf_node *table = node->inputs[TABLE].node;
    if (table->op != &table_op)
        return wf_fail(
            WF_BAD_GRAPH,
            "input 1 must be a lookup_table, but \"%s\" is a %s, which index_lookup reads",
            table->name, table->op->name);
    return wf_error_wrap(wf_check_keys(node, KEYS, attrs_of_table(node)->key_dtype),
                         "by the \"key_dtype\" of \"%s\"", table->name);
}

static wf_error *infer_lookup(wf_node *node, wf_arena *arena) {
    (void)arena;
    WF_TRY(check_table_and_keys(node));
    wf_infer_entries(node, KEYS, attrs_of_table(node)->value_dtype);
    return NULL;
}

static wf_error *copy_strings(const wf_value *value, wf_buffer *buffer) {
    WF_TRY(wf_buffer_reserve(buffer, wf_value_string_bytes(value), 1));
    wf_string *strings = value->data;
    char *bytes = buffer->data;
    for (size_t i = 0, count = wf_value_entries(value); i < count; bytes += strings[i++].size)
        strings[i].bytes = memcpy(bytes, strings[i].bytes, strings[i].size);
    return NULL;
}

static wf_error *run_lookup(wf_run *run) {
    const table_attrs *attrs = attrs_of_table(run->node);
    const lookup_table *table = run->inputs[TABLE]->data;
    const wf_value *out = &run->outputs[0];
    size_t count = wf_value_entries(run->inputs[KEYS]);
    WF_TRY(wf_run_alloc_entries(run, KEYS));
    WF_TRY(wf_buffer_reserve(&run->scratch->data, count, sizeof(int64_t)));
    int64_t *numbers = run->scratch->data.data;
    wf_dictionary_find_all(&table->keys, run->inputs[KEYS], run->env->workers, numbers);
    wf_element fallback = wf_element_at(&attrs->fallback, 0);
    for (size_t i = 0; i < count; i++)
        wf_element_put(out, i,
                       numbers[i] == WF_NO_KEY
                           ? fallback
                           : wf_element_list_at(&table->values, (size_t)numbers[i]));
    // A result must outlive the next change to the table.
    bool may_move = attrs->is_mutable && attrs->value_dtype == WF_STRING;
    return may_move ? copy_strings(out, &run->storage[0]->extra) : NULL;
}

static const wf_op lookup_op = {
    .name = "lookup",
    .family = "Lookups",
    .doc = "Each key's value in a `lookup_table`, or its `default`. Sparse keys give sparse "
           "values, with the same weights and positions.",
    .inputs = WF_INPUTS({"table", WF_TAKES_LOOKUP, WF_ONE}, {"keys", WF_TAKES_KEYS, WF_ONE}),
    .infer = infer_lookup,
    .gradient = wf_gradient_of_entries,
    .work = wf_work_itemized,
    .run = run_lookup,
};

// ---- insert and remove

static wf_error *infer_change(wf_node *node, wf_arena *arena) {
    (void)arena;
    node->outputs[0].type.kind = WF_UPDATE;
    WF_TRY(check_table_and_keys(node));
    if (!attrs_of_table(node)->is_mutable)
        return wf_fail(WF_BAD_GRAPH, "\"%s\" cannot change unless it has \"mutable\": true",
                       node->inputs[TABLE].node->name);
    return NULL;
}

static wf_error *check_same_shape(const wf_shape *keys, const wf_shape *values) {
    if (wf_shape_compatible(keys, values))
        return NULL;
    return wf_fail(WF_BAD_DATA, "the keys have shape %s, but the values have %s",
                   wf_shape_text(keys).text, wf_shape_text(values).text);
}

static wf_error *infer_insert(wf_node *node, wf_arena *arena) {
    WF_TRY(infer_change(node, arena));
    wf_dtype wanted = attrs_of_table(node)->value_dtype;
    const wf_type *values = wf_input_type(node, VALUES);
    if (values->dtype != wanted)
        return wf_fail(WF_BAD_GRAPH, "the table's values are %s, but input 3 is %s",
                       wf_dtype_name(wanted), wf_type_text(values).text);
    return check_same_shape(wf_input_shape(node, KEYS), &values->shape);
}

// The values may be a variable's, which an earlier commit of this run could change.
static wf_error *run_insert(wf_run *run) {
    const wf_value *values = run->inputs[VALUES];
    size_t size = wf_dtype_size(values->type.dtype);
    WF_TRY(check_same_shape(wf_run_shape(run, KEYS), &values->type.shape));
    WF_TRY(wf_buffer_reserve(&run->scratch->data, wf_value_count(values), size));
    memcpy(run->scratch->data.data, values->data, wf_value_count(values) * size);
    return NULL;
}

static wf_error *reserve_insert(wf_run *run) {
    lookup_table *table = run->inputs[TABLE]->data;
    size_t count = wf_value_count(run->inputs[KEYS]);
    WF_TRY(wf_dictionary_reserve(&table->keys, count, wf_value_string_bytes(run->inputs[KEYS])));
    return wf_element_list_reserve(&table->values, count,
                                   wf_value_string_bytes(run->inputs[VALUES]));
}

static void commit_insert(wf_run *run) {
    lookup_table *table = run->inputs[TABLE]->data;
    wf_value values = {.type = run->inputs[VALUES]->type, .data = run->scratch->data.data};
    for (size_t i = 0, count = wf_value_count(&values); i < count; i++) {
        size_t number = wf_dictionary_put(&table->keys, wf_element_at(run->inputs[KEYS], i));
        wf_element_list_set(&table->values, number, wf_element_at(&values, i));
    }
}

static const wf_op insert_op = {
    .name = "insert",
    .family = "Lookups",
    .doc = "An update that gives `keys` their `values`, of the same shape, in a mutable "
           "`lookup_table`. The last of equal keys wins.",
    .inputs = WF_INPUTS({"table", WF_TAKES_LOOKUP, WF_ONE},
                        {"keys", WF_TAKES_IDS | WF_TAKES_OTHER, WF_ONE},
                        {"values", WF_TAKES_DENSE, WF_ONE}),
    .flags = WF_OP_UPDATES | WF_OP_UPKEEP,
    .infer = infer_insert,
    .run = run_insert,
    .reserve = reserve_insert,
    .commit = commit_insert,
};

// Removing cannot fail, so it has nothing to prepare.
static wf_error *run_remove(wf_run *run) {
    (void)run;
    return NULL;
}

static void commit_remove(wf_run *run) {
    lookup_table *table = run->inputs[TABLE]->data;
    for (size_t i = 0, count = wf_value_entries(run->inputs[KEYS]); i < count; i++) {
        int64_t number = wf_dictionary_remove(&table->keys, wf_element_at(run->inputs[KEYS], i));
        if (number != WF_NO_KEY)
            wf_element_list_remove(&table->values, (size_t)number);
    }
}

static const wf_op remove_op = {
    .name = "remove",
    .family = "Lookups",
    .doc = "An update that takes `keys` out of a mutable `lookup_table`. Absent keys are ignored.",
    .inputs = WF_INPUTS({"table", WF_TAKES_LOOKUP, WF_ONE}, {"keys", WF_TAKES_KEYS, WF_ONE}),
    .flags = WF_OP_UPDATES | WF_OP_UPKEEP,
    .infer = infer_change,
    .run = run_remove,
    .commit = commit_remove,
};

const wf_op *const wf_lookup_ops[] = {&lookup_op, &insert_op, &remove_op, NULL};
