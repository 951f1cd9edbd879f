#include "graph/json_schema.h"

#include <string.h>

typedef struct {
    wf_text *out;
    wf_registry registry;
    bool in_block; // where "$name" may stand for any part of an attribute
} writer;

// The schema's own text has ' in place of ", which keeps it readable here.
static void put(const writer *w, const char *text) {
    for (; *text; text++)
        wf_text_append_bytes(w->out, *text == '\'' ? "\"" : text, 1);
}

static void put_strings(const writer *w, const char *const *texts) {
    put(w, "[");
    for (size_t i = 0; texts[i]; i++) {
        put(w, i ? ", " : "");
        wf_json_write_text(w->out, texts[i]);
    }
    put(w, "]");
}

// Ends with a comma, unless it writes nothing.
static void put_description(const writer *w, const char *doc) {
    if (!doc || !doc[0])
        return;
    put(w, "'description': ");
    wf_json_write_text(w->out, doc);
    put(w, ", ");
}

// ---- Attributes. These write a schema's keywords, without the braces round them.

// The loader also takes an integer in quotes.
#define INTEGER_TEXT "'pattern': '^[+-]?[0-9]+([.]0*)?$'"
#define INTEGER "'type': ['integer', 'string'], " INTEGER_TEXT

static const struct {
    const char *whole, *items;
} rules_by_kind[] = {
    [WF_FIELD_BOOL] = {"'type': 'boolean'", NULL},
    [WF_FIELD_INT] = {INTEGER, NULL},
    [WF_FIELD_COUNT] = {INTEGER ", 'minimum': 1", NULL},
    [WF_FIELD_FLOAT] = {"'type': 'number'", NULL},
    [WF_FIELD_NON_NEGATIVE] = {"'type': 'number', 'minimum': 0", NULL},
    [WF_FIELD_STRING] = {"'type': 'string'", NULL},
    [WF_FIELD_CHOICE] = {"'type': 'string'", NULL},
    [WF_FIELD_SHAPE] = {"'type': 'array', 'maxItems': 8", INTEGER ", 'minimum': -1"},
    [WF_FIELD_INTS] = {"'type': ['integer', 'string', 'array'], 'maxItems': 8, " INTEGER_TEXT,
                       INTEGER},
    [WF_FIELD_STRINGS] = {"'type': ['string', 'array']", "'type': 'string'"},
    [WF_FIELD_PATHS] = {"'type': ['string', 'array'], 'minLength': 1",
                        "'type': 'string', 'minLength': 1"},
    [WF_FIELD_JSON] = {"'$comment': 'any JSON'", NULL},
};
_Static_assert(WF_MAX_RANK == 8 && WF_COUNT(rules_by_kind) == WF_FIELD_JSON + 1,
               "the rules follow base/fields.h");

// What is written between these two does not apply to a parameter.
static void open_value(const writer *w) {
    put(w, w->in_block ? "'if': {'$ref': '#/definitions/parameter'}, 'else': {" : "");
}

static void close_value(const writer *w) {
    put(w, w->in_block ? "}" : "");
}

static void write_form(const writer *w, const wf_form *form);

static void write_kind(const writer *w, const wf_field *field) {
    put(w, rules_by_kind[field->kind].whole);
    if (field->choices) {
        put(w, ", 'enum': ");
        put_strings(w, field->choices);
    }
    if (rules_by_kind[field->kind].items) {
        put(w, ", 'items': {");
        open_value(w);
        put(w, rules_by_kind[field->kind].items);
        close_value(w);
        put(w, "}");
    }
}

static void write_field(const writer *w, const wf_field *field) {
    put_description(w, field->doc);
    if (field->fallback)
        wf_text_format(w->out, "\"default\": %s, ", field->fallback);
    open_value(w);
    if (field->form)
        write_form(w, field->form);
    else
        write_kind(w, field);
    close_value(w);
}

// Allows no keys but the fields, "comment" and `other`, which is JSON that ends with a comma.
static void write_fields(const writer *w, const wf_field *fields, const char *other) {
    put(w, "'additionalProperties': false, 'required': [");
    const char *comma = "";
    for (const wf_field *field = fields; field && field->name; field++) {
        if (field->required) {
            put(w, comma);
            wf_json_write_text(w->out, field->name);
            comma = ", ";
        }
    }
    put(w, "], 'properties': {");
    put(w, other);
    put(w, "'comment': true");
    for (const wf_field *field = fields; field && field->name; field++) {
        put(w, ",\n          ");
        wf_json_write_text(w->out, field->name);
        put(w, ": {");
        write_field(w, field);
        put(w, "}");
    }
    put(w, "}");
}

// Opens a schema that applies to objects whose `key` is one of the texts that are written next.
static void open_case(const writer *w, const char *key) {
    put(w, "{'if': {'required': [");
    wf_json_write_text(w->out, key);
    put(w, "], 'properties': {");
    wf_json_write_text(w->out, key);
    put(w, ": {'enum': [");
}

static void open_consequence(const writer *w) {
    put(w, "]}}}, 'then': {");
}

static void write_variants(const writer *w, const wf_form *form) {
    const wf_field *type = &form->fields[0];
    put(w, "'required': ['type'], 'properties': {'type': {");
    write_field(w, type);
    put(w, "}}, 'allOf': [");
    for (size_t i = 0; type->choices[i]; i++) {
        put(w, i ? ",\n          " : "\n          ");
        open_case(w, "type");
        wf_json_write_text(w->out, type->choices[i]);
        open_consequence(w);
        write_fields(w, form->variants[i], "'type': true, ");
        put(w, "}}");
    }
    put(w, "]");
}

static void write_form(const writer *w, const wf_form *form) {
    if (form->is_list) {
        put(w, "'type': 'array', 'items': {");
        open_value(w);
    }
    put(w, form->or_numbers ? "'type': ['object', 'number', 'array'], " : "'type': 'object', ");
    if (form->variants)
        write_variants(w, form);
    else
        write_fields(w, form->fields, "");
    if (form->is_list) {
        close_value(w);
        put(w, "}");
    }
}

// ---- Ops

// A whole schema, which holds the inputs to their number.
static void write_input_count(const writer *w, const wf_op *op) {
    size_t least = 0, most = 0;
    bool repeats = false;
    for (const wf_input_def *input = op->inputs; input && input->name; input++, most++) {
        least += !wf_input_is_optional(input);
        repeats |= wf_input_repeats(input);
    }
    put(w, least ? "{'required': ['inputs'], " : "{");
    put(w, "'properties': {'inputs': {");
    wf_text_format(w->out, "\"minItems\": %zu", least);
    if (!repeats)
        wf_text_format(w->out, ", \"maxItems\": %zu", most);
    put(w, "}}}");
}

static void write_op(const writer *w, const wf_op *op) {
    open_case(w, "op");
    wf_json_write_text(w->out, op->name);
    open_consequence(w);
    put(w, "\n        ");
    put_description(w, op->doc);
    put(w, "\n        'allOf': [");
    write_input_count(w, op);
    put(w, "],\n        ");
    write_fields(w, op->attrs,
                 "'name': true, 'op': true, 'inputs': true, 'device': true, "
                 "'inference_device': true, ");
    put(w, "}}");
}

static void write_op_names(const writer *w, size_t first, size_t end) {
    for (size_t i = first; i < end; i++) {
        put(w, i > first ? ", " : "");
        wf_json_write_text(w->out, wf_registry_at(w->registry, i)->name);
    }
}

static size_t count_ops(wf_registry registry) {
    size_t count = 0;
    while (wf_registry_at(registry, count))
        count++;
    return count;
}

// A validator tries every case in turn, so the ops are in groups, most of which it can pass over.
static void write_ops(const writer *w) {
    enum { GROUP = 12 };
    size_t count = count_ops(w->registry);
    put(w, "{'allOf': [{'$ref': '#/definitions/any_node'}");
    for (size_t first = 0; first < count; first += GROUP) {
        size_t end = WF_MIN(first + GROUP, count);
        put(w, ",\n    ");
        open_case(w, "op");
        write_op_names(w, first, end);
        open_consequence(w);
        put(w, "'allOf': [");
        for (size_t i = first; i < end; i++) {
            put(w, i > first ? ",\n      " : "\n      ");
            write_op(w, wf_registry_at(w->registry, i));
        }
        put(w, "]}}");
    }
    put(w, "]}");
}

// ---- The document

// A schema cannot look an op up among a file's own blocks, so a file with blocks may name any.
static const char document_schema[] =
    "{'$schema': 'http://json-schema.org/draft-07/schema#',\n"
    " 'title': 'A Weft graph',\n"
    " 'type': 'object', 'required': ['weft', 'nodes'], 'additionalProperties': false,\n"
    " 'properties': {\n"
    "  '$schema': true,\n"
    "  'comment': true,\n"
    "  'weft': {'description': 'The version of the format.', 'enum': [1, '1']},\n"
    "  'nodes': {'description': 'The nodes, in any order.',\n"
    "    'type': 'array', 'items': {'$ref': '#/definitions/node'}},\n"
    "  'blocks': {'description': 'Named groups of nodes, to use like ops.',\n"
    "    'type': 'object', 'properties': {'comment': true},\n"
    "    'propertyNames': {'$ref': '#/definitions/name'},\n"
    "    'additionalProperties': {'$ref': '#/definitions/block'}},\n"
    "  'collections': {'description': 'Named lists of outputs: train, metrics, predict...',\n"
    "    'type': 'object', 'properties': {'comment': true},\n"
    "    'additionalProperties': {'$ref': '#/definitions/references'}}},\n"
    " 'if': {'required': ['blocks']},\n"
    " 'else': {'properties': {'nodes': {'items':\n"
    "    {'properties': {'op': {'$ref': '#/definitions/op'}}}}}},\n"
    " 'definitions': {\n"
    "  'name': {'type': 'string', 'pattern': '^[A-Za-z0-9_/-]+$'},\n"
    "  'names': {'type': ['string', 'array'], 'uniqueItems': true, 'items': {'type': 'string'}},\n"
    "  'parameter': {'type': 'string', 'pattern': '^[$][A-Za-z0-9_/-]+$'},\n"
    "  'references': {'description': 'Outputs, each as node or node:port.',\n"
    "    'type': 'array', 'items': {'type': 'string'}},\n"
    "  'block': {\n"
    "    'type': 'object', 'required': ['nodes', 'outputs'], 'additionalProperties': false,\n"
    "    'properties': {\n"
    "      'comment': true,\n"
    "      'inputs': {'$ref': '#/definitions/names'},\n"
    "      'outputs': {'$ref': '#/definitions/names'},\n"
    "      'parameters': {'description': 'Names and their defaults. null makes one required.',\n"
    "        'type': 'object', 'propertyNames': {'$ref': '#/definitions/name'}},\n"
    "      'nodes': {'type': 'array', 'items': {'$ref': '#/definitions/node_in_block'}}}},\n"
    "  'any_node': {\n"
    "    'type': 'object', 'required': ['name', 'op'],\n"
    "    'properties': {\n"
    "      'name': {'$ref': '#/definitions/name'},\n"
    "      'op': {'description': 'An op or a block.',\n"
    "        'anyOf': [{'$ref': '#/definitions/op'}, {'$ref': '#/definitions/name'}]},\n"
    "      'inputs': {'$ref': '#/definitions/references'},\n"
    "      'device': {'$ref': '#/definitions/device'},\n"
    "      'inference_device': {'$ref': '#/definitions/device'}}},\n"
    "  'device': {'type': 'string', 'pattern': '^(auto|(cpu|cuda)(:.+)?|[$].+)$'},\n";
_Static_assert(WF_GRAPH_FORMAT == 1, "the schema names the format's version");

void wf_graph_write_json_schema(wf_registry registry, wf_text *out) {
    writer w = {.out = out, .registry = registry};
    put(&w, document_schema);
    put(&w, "  'op': {'enum': [");
    write_op_names(&w, 0, count_ops(registry));
    put(&w, "]},\n  'node': ");
    write_ops(&w);
    put(&w, ",\n  'node_in_block': ");
    w.in_block = true;
    write_ops(&w);
    put(&w, "}}\n");
}
