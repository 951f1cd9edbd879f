// A plugin with a reader, `vee`, and an op with a gradient, `leaky_relu`:
//
//   cc -shared -fPIC -Iapi samples/plugin.c -o plugin.so
//   weft train samples/plugin.json --plugin plugin.so --no-save
#include "weft.h"

// ---- vee: points on y = |x|, in as many batches as the node's arguments ask for

static weft_error *read_vee(weft_invocation *call) {
    enum { ROWS = 33 };
    int64_t *batches = weft_invocation_state(call);
    if ((*batches)++ >= weft_invocation_int(call, "batches"))
        return weft_error_create(WEFT_END_OF_DATA, "no more points");

    float x[ROWS], y[ROWS];
    for (int row = 0; row < ROWS; row++) {
        x[row] = 2 * (float)row / (ROWS - 1) - 1;
        y[row] = x[row] < 0 ? -x[row] : x[row];
    }
    weft_type column = {WEFT_DENSE, WEFT_FLOAT32, 2, {ROWS, 1}};
    weft_error *error = weft_invocation_set_output(call, 0, &(weft_value){column, .data = x});
    return error ? error : weft_invocation_set_output(call, 1, &(weft_value){column, .data = y});
}

static const weft_function_definition vee = {
    .size = sizeof vee,
    .name = "vee",
    .run = read_vee,
    .state_size = sizeof(int64_t),
};

// ---- leaky_relu

static weft_error *infer_leaky_relu(weft_invocation *call) {
    const weft_type *x = &weft_invocation_input(call, 0)->type;
    if (x->kind != WEFT_DENSE || x->dtype != WEFT_FLOAT32)
        return weft_error_create(WEFT_BAD_GRAPH, "x must be dense float32");
    return weft_invocation_set_output_type(call, 0, x);
}

// Output 0 is `values`, times the slope wherever x is negative.
static weft_error *leak(weft_invocation *call, const float *values) {
    const weft_value *input = weft_invocation_input(call, 0);
    void *output = NULL;
    weft_error *error = weft_invocation_allocate_output(call, 0, &input->type, &output);
    if (error)
        return error;
    const float *x = input->data;
    float *y = output, slope = weft_invocation_float(call, "slope");
    size_t count = weft_value_count(input);
    for (size_t i = 0; i < count; i++)
        y[i] = x[i] < 0 ? slope * values[i] : values[i];
    return NULL;
}

static weft_error *run_leaky_relu(weft_invocation *call) {
    return leak(call, weft_invocation_input(call, 0)->data);
}

static weft_error *differentiate_leaky_relu(weft_invocation *call) {
    return leak(call, weft_invocation_upstream(call)->data);
}

static const weft_op_definition leaky_relu = {
    .size = sizeof leaky_relu,
    .name = "leaky_relu",
    .doc = "x where it is positive, and `slope` times x elsewhere.",
    .inputs = (const char *const[]){"x", NULL},
    .attributes =
        (const weft_attribute_definition[]){
            {"slope", WEFT_ATTRIBUTE_FLOAT, "The slope below zero.", "0.01"},
            {0},
        },
    .infer = infer_leaky_relu,
    .run = run_leaky_relu,
    .gradient = differentiate_leaky_relu,
    .pure = true,
};

weft_error *weft_plugin_init(weft_registry *registry) {
    weft_error *error = weft_registry_add_function(registry, &vee);
    return error ? error : weft_registry_add_op(registry, &leaky_relu);
}
