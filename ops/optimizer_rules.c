// The optimizers that users name, and their attributes.
#include "ops/optimizer.h"
#include "ops/registry.h"

#define FIELD(key, member, ...) WF_FIELD_AS(key, wf_optimizer_attrs, member, __VA_ARGS__)
#define NUMBER(key, member, doc, value) FIELD(key, member, NON_NEGATIVE, doc, .fallback = #value)

#define RATE FIELD("learning_rate", update.rate, NON_NEGATIVE, "η.", .required = true)
#define L2                                                                                         \
    NUMBER("l2", update.l2,                                                                        \
           "Adds l2·w to g, for a table only in the rows that the batch touches.", 0)
#define EPSILON(value) NUMBER("epsilon", update.epsilon, "ε.", value)

// `...` are the rule's own fields.
#define ATTRS(...)                                                                                 \
    ((const wf_field[]){                                                                           \
        RATE,                                                                                      \
        __VA_ARGS__,                                                                               \
        FIELD("variables", targets.variables, STRINGS,                                             \
              "The variables and tables to train, where `*` matches any text. The default is "     \
              "every trainable one that the loss depends on."),                                    \
        FIELD("frozen", targets.frozen, STRINGS, "Those among them to leave alone."),              \
        FIELD("schedule", schedule_json, JSON, WF_SCHEDULE_DOC, .form = &wf_schedule_form),        \
        NUMBER("clip_value", clipping.value, "Limits each element of g to ± this, unless 0.", 0),  \
        NUMBER("clip_norm", clipping.norm,                                                         \
               "Scales each variable's or table's gradient down to this norm, unless 0.", 0),      \
        NUMBER("clip_global_norm", clipping.global_norm,                                           \
               "Scales all of the node's gradients together down to this norm, unless 0.", 0),     \
        {0},                                                                                       \
    })

#define OPTIMIZER                                                                                  \
    .family = "Training",                                                                          \
    .inputs =                                                                                      \
        WF_INPUTS({"loss", WF_TAKES_FLOAT, WF_ONE}, {"upstream", WF_TAKES_FLOAT, WF_OPTIONAL}),    \
    .attrs_size = sizeof(wf_optimizer_attrs), .infer = wf_optimizer_infer,                         \
    .lower = wf_optimizer_lower, .state = &wf_optimizer_state

static wf_error *check_below_one(const char *key, float value) {
    return value < 1 ? NULL : wf_fail(WF_BAD_GRAPH, "\"%s\" must be less than 1", key);
}

static wf_error *link_sgd(wf_graph *graph, wf_node *node) {
    return wf_optimizer_link(graph, node, WF_SGD);
}

static const wf_op sgd_op = {
    .name = "sgd",
    .doc = "Takes a step of gradient descent when it is fetched: w -= ηg.",
    .attrs = ATTRS(L2),
    .link = link_sgd,
    OPTIMIZER,
};

static wf_error *link_momentum(wf_graph *graph, wf_node *node) {
    const wf_optimizer_attrs *attrs = node->attrs;
    WF_TRY(check_below_one("momentum", attrs->update.momentum));
    return wf_optimizer_link(graph, node, attrs->nesterov ? WF_NESTEROV : WF_MOMENTUM);
}

static const wf_op momentum_op = {
    .name = "momentum",
    .doc = "Takes a step with momentum when it is fetched: u = μu + g; w -= ηu.",
    .attrs = ATTRS(NUMBER("momentum", update.momentum, "μ.", 0.9),
                   FIELD("nesterov", nesterov, BOOL, "Whether the step is η(g + μu) instead.",
                         .fallback = "false"),
                   L2),
    .link = link_momentum,
    OPTIMIZER,
};

#define ADAGRAD_FIELDS                                                                             \
    NUMBER("initial_accumulator", initial_accumulator, "Where a starts.", 0), EPSILON(1e-10), L2

static wf_error *link_adagrad(wf_graph *graph, wf_node *node) {
    return wf_optimizer_link(graph, node, WF_ADAGRAD);
}

static const wf_op adagrad_op = {
    .name = "adagrad",
    .doc = "Takes a step of Adagrad when it is fetched: a += g²; w -= ηg / (√a + ε).",
    .attrs = ATTRS(ADAGRAD_FIELDS),
    .link = link_adagrad,
    OPTIMIZER,
};

static wf_error *link_rowwise_adagrad(wf_graph *graph, wf_node *node) {
    return wf_optimizer_link(graph, node, WF_ROWWISE_ADAGRAD);
}

static const wf_op rowwise_adagrad_op = {
    .name = "rowwise_adagrad",
    .doc = "Adagrad with one a for each row of a table, which gains the mean of the row's g². That "
           "nearly halves the table's memory. Variables get plain Adagrad.",
    .attrs = ATTRS(ADAGRAD_FIELDS),
    .link = link_rowwise_adagrad,
    OPTIMIZER,
};

static wf_error *link_rmsprop(wf_graph *graph, wf_node *node) {
    const wf_update *update = &((const wf_optimizer_attrs *)node->attrs)->update;
    WF_TRY(check_below_one("rho", update->rho));
    WF_TRY(check_below_one("momentum", update->momentum));
    return wf_optimizer_link(graph, node, update->momentum > 0 ? WF_RMSPROP_MOMENTUM : WF_RMSPROP);
}

static const wf_op rmsprop_op = {
    .name = "rmsprop",
    .doc = "Takes a step of RMSProp when it is fetched: a = ρa + (1 - ρ)g²; "
           "u = μu + ηg / √(a + ε); w -= u.",
    .attrs = ATTRS(NUMBER("rho", update.rho, "ρ.", 0.9),
                   NUMBER("momentum", update.momentum, "μ.", 0), EPSILON(1e-10), L2),
    .link = link_rmsprop,
    OPTIMIZER,
};

#define ADAM_FIELDS                                                                                \
    NUMBER("beta1", update.momentum, "β₁.", 0.9), NUMBER("beta2", update.rho, "β₂.", 0.999),       \
        EPSILON(1e-8), L2

static wf_error *link_adam(wf_graph *graph, wf_node *node) {
    const wf_optimizer_attrs *attrs = node->attrs;
    WF_TRY(check_below_one("beta1", attrs->update.momentum));
    WF_TRY(check_below_one("beta2", attrs->update.rho));
    return wf_optimizer_link(graph, node, WF_ADAM);
}

static const wf_op adam_op = {
    .name = "adam",
    .doc =
        "Takes a step of Adam when it is fetched: m = β₁m + (1 - β₁)g; v = β₂v + (1 - β₂)g²; "
        "w -= η·√(1 - β₂ᵗ) / (1 - β₁ᵗ)·m / (√v + ε), where t counts the moments' steps. Rows that "
        "the batch does not touch keep their weights and moments.",
    .attrs = ATTRS(ADAM_FIELDS),
    .link = link_adam,
    OPTIMIZER,
};

static const wf_op adamw_op = {
    .name = "adamw",
    .doc = "Adam with decoupled weight decay: each step starts with w -= ηλw, for a table only in "
           "the rows that the batch touches.",
    .attrs = ATTRS(NUMBER("weight_decay", weight_decay, "λ.", 0.01), ADAM_FIELDS),
    .link = link_adam,
    OPTIMIZER,
};

static wf_error *link_ftrl(wf_graph *graph, wf_node *node) {
    return wf_optimizer_link(graph, node, WF_FTRL);
}

static const wf_op ftrl_op = {
    .name = "ftrl",
    .doc = "Takes a step of FTRL-Proximal when it is fetched: n' = n + g²; "
           "z += g - w(√n' - √n) / η; w = 0 if abs(z) ≤ l1, or else "
           "(sign(z)·l1 - z) / ((√n' + β) / η + 2·l2).",
    .attrs = ATTRS(NUMBER("initial_accumulator", initial_accumulator, "Where n starts.", 0.1),
                   NUMBER("l1", update.l1, "The penalty that holds weights at exactly 0.", 0),
                   NUMBER("l2", update.l2, "The penalty on the weights' squares.", 0),
                   NUMBER("beta", update.beta, "β.", 0)),
    .link = link_ftrl,
    OPTIMIZER,
};

const wf_op *const wf_optimizer_ops[] = {
    &sgd_op,   &momentum_op, &adagrad_op, &rowwise_adagrad_op, &rmsprop_op, &adam_op,
    &adamw_op, &ftrl_op,     NULL};
