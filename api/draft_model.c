// Drafting the model: a paragraph of nodes for each of its parts.
#include <math.h>
#include <stdio.h>

#include "api/draft.h"

enum { VECTOR_SIZE = 8, MOST_TERMS = 5 };

typedef struct {
    const wf_draft *draft;
    wf_text *out;
    wf_paragraph nodes;
    const char *terms[MOST_TERMS]; // the outputs that add up to the prediction
    size_t term_count;
} writer;

// `inputs` is the inside of the list, and may be NULL.
static wf_draft_line *add(writer *w, const char *name, const char *op, const char *inputs) {
    wf_draft_line *line = wf_paragraph_add(&w->nodes, name, op);
    if (inputs)
        wf_text_format(&line->rest, ", \"inputs\": [%s]", inputs);
    return line;
}

static wf_draft_line *with(wf_draft_line *line, const char *attributes) {
    wf_text_format(&line->rest, ", %s", attributes);
    return line;
}

static void with_number(wf_draft_line *line, const char *key, double number, int digits) {
    wf_text_format(&line->rest, ", \"%s\": ", key);
    wf_draft_write_number(&line->rest, number, digits);
}

static void explain(wf_draft_line *line, const char *comment) {
    wf_text_append(&line->comment, comment);
}

static void end_paragraph(writer *w) {
    wf_text_append(w->out, ",\n");
    wf_paragraph_write(&w->nodes, w->out);
}

// A mean needs more digits the farther it is from 0, counted in deviations.
static int mean_digits(wf_survey_moments moments) {
    return 3 + (int)fmin(log10(fmax(fabs(moments.mean) / moments.deviation, 1)), 6);
}

static void write_moments(const wf_survey *survey, bool means, wf_text *out) {
    size_t count = 0;
    for (size_t i = 0; i < survey->field_count; i++) {
        if (survey->fields[i].role != WF_ROLE_NUMBER)
            continue;
        wf_survey_moments moments = wf_survey_field_moments(&survey->fields[i], true);
        wf_draft_start_item(out, means ? "mean" : "variance", count++);
        wf_draft_write_number(out, means ? moments.mean : moments.deviation * moments.deviation,
                              means ? mean_digits(moments) : 2);
    }
    wf_text_append(out, "]");
}

static void write_numbers(writer *w) {
    explain(add(w, "numbers/log", "signed_log1p", "\"data:numbers\""),
            "Puts the numbers on one scale, and tames their outliers.");
    wf_draft_line *line = add(w, "numbers/even", "normalize", "\"numbers/log\"");
    write_moments(&w->draft->survey, true, &line->rest);
    write_moments(&w->draft->survey, false, &line->rest);
    explain(line, "Without mean and variance, an extra pass over the data finds them.");
    with(add(w, "numbers", "clip", "\"numbers/even\""), "\"min\": -4, \"max\": 4");
    end_paragraph(w);
}

static wf_phrase join(const char *first, const char *second, const char *third) {
    wf_phrase text;
    (void)snprintf(text.text, sizeof text.text, "%s%s%s", first, second, third);
    return text;
}

// Looks every sparse column up in PART/table, and gives the results side by side as PART/each.
static void add_lookups(writer *w, const char *part) {
    const wf_draft *draft = w->draft;
    bool several = draft->sparse_count > 1;
    for (size_t i = 0; i < draft->sparse_count; i++) {
        const char *column = draft->sparse[i];
        wf_draft_line *line =
            add(w, join(part, "/", several ? column : "each").text, "embedding", NULL);
        wf_text_format(&line->rest, ", \"inputs\": [\"%s/table\", \"data:%s\"]", part, column);
    }
    if (!several)
        return;
    wf_draft_line *line = add(w, join(part, "/", "each").text, "concat", NULL);
    for (size_t i = 0; i < draft->sparse_count; i++) {
        wf_draft_start_item(&line->rest, "inputs", i);
        wf_text_format(&line->rest, "\"%s/%s\"", part, draft->sparse[i]);
    }
    wf_text_append(&line->rest, "], \"axis\": 1");
}

static void write_linear(writer *w) {
    const wf_draft *draft = w->draft;
    if (draft->sparse_count) {
        explain(with(add(w, "linear/table", "embedding_table", NULL), "\"dim\": 1, \"init\": 0"),
                "One weight for each value. Tables grow as new values appear.");
        add_lookups(w, "linear");
        if (draft->sparse_fields)
            with(add(w, "linear/sum", "reduce_sum", "\"linear/each\""), "\"axis\": 1");
        w->terms[w->term_count++] = draft->sparse_fields ? "linear/sum" : "linear/each";
    }
    if (draft->number_count) {
        with(add(w, "linear/numbers", "dense", "\"numbers\""), "\"units\": 1, \"init\": 0");
        w->terms[w->term_count++] = "linear/numbers";
    }
    end_paragraph(w);
}

static void write_vectors(writer *w) {
    wf_draft_line *line = add(w, "vectors/table", "embedding_table", NULL);
    wf_text_format(&line->rest, ", \"dim\": %d", VECTOR_SIZE);
    explain(line, "One vector for each value.");
    add_lookups(w, "vectors");
    end_paragraph(w);
}

// Each number scales a vector of its own. Returns the output that has every field's vector.
static const char *add_number_vectors(writer *w) {
    size_t count = w->draft->number_count;
    wf_text_format(&add(w, "pairs/factors", "variable", NULL)->rest,
                   ", \"shape\": [%zu, %d], \"init\": {\"type\": \"normal\", \"stddev\": 0.01}",
                   count, VECTOR_SIZE);
    wf_text_format(&add(w, "pairs/amounts", "reshape", "\"numbers\"")->rest,
                   ", \"shape\": [-1, %zu, 1]", count);
    add(w, "pairs/numbers", "mul", "\"pairs/amounts\", \"pairs/factors\"");
    if (!w->draft->sparse_count)
        return "\"pairs/numbers\"";
    with(add(w, "pairs/all", "concat", "\"vectors/each\", \"pairs/numbers\""), "\"axis\": 1");
    return "\"pairs/all\"";
}

static void write_pairs(writer *w) {
    const wf_draft *draft = w->draft;
    if (draft->survey.format == WF_SURVEY_LIBSVM) {
        explain(add(w, "pairs/square", "square", "\"vectors/each\""),
                "The square of the sum holds every pair of features, and each with itself.");
        with(add(w, "pairs/sum", "reduce_sum", "\"pairs/square\""),
             "\"axis\": 1, \"keep_dims\": true");
    } else {
        const char *vectors = draft->number_count ? add_number_vectors(w) : "\"vectors/each\"";
        explain(add(w, "pairs/sum", "fm", vectors),
                "How well each two of a row's fields go together.");
    }
    w->terms[w->term_count++] = "pairs/sum";
    end_paragraph(w);
}

static void write_deep(writer *w) {
    const wf_draft *draft = w->draft;
    const char *input = "\"numbers\"";
    if (draft->sparse_count) {
        add(w, "deep/vectors", "flatten", "\"vectors/each\"");
        input = "\"deep/vectors\"";
    }
    if (draft->sparse_count && draft->number_count) {
        add(w, "deep/input", "concat", "\"deep/vectors\", \"numbers\"");
        input = "\"deep/input\"";
    }
    with(add(w, "deep/layer1", "dense", input), "\"units\": 64, \"activation\": \"relu\"");
    with(add(w, "deep/layer2", "dense", "\"deep/layer1\""),
         "\"units\": 32, \"activation\": \"relu\"");
    with(add(w, "deep/output", "dense", "\"deep/layer2\""), "\"units\": 1");
    w->terms[w->term_count++] = "deep/output";
    end_paragraph(w);
}

static wf_draft_line *add_sum(writer *w, const char *name, double start) {
    wf_draft_line *bias = with(add(w, "bias", "variable", NULL), "\"shape\": [1]");
    with_number(bias, "init", start, 3);
    w->terms[w->term_count++] = "bias";
    wf_draft_line *line = add(w, name, "add", NULL);
    for (size_t i = 0; i < w->term_count; i++) {
        wf_draft_start_item(&line->rest, "inputs", i);
        wf_text_format(&line->rest, "\"%s\"", w->terms[i]);
    }
    wf_text_append(&line->rest, "]");
    return line;
}

static void add_classifier(writer *w) {
    double rate = fmin(fmax(w->draft->label.all.mean, 1e-3), 1 - 1e-3);
    add_sum(w, "logit", log(rate / (1 - rate)));
    add(w, "score", "sigmoid", "\"logit\"");
    add(w, "loss", "sigmoid_cross_entropy", "\"logit\", \"data:label\"");
    add(w, "auc", "auc", "\"score\", \"data:label\"");
}

static void add_regression(writer *w) {
    wf_survey_moments label = w->draft->label.all;
    explain(add_sum(w, "output", 0), "In the label's standard deviations from its mean.");
    with_number(add(w, "mean", "constant", NULL), "value", label.mean, mean_digits(label));
    with_number(add(w, "deviation", "constant", NULL), "value", label.deviation, 3);
    add(w, "offset", "mul", "\"output\", \"deviation\"");
    add(w, "score", "add", "\"offset\", \"mean\"");
    add(w, "mse", "mean_squared_error", "\"score\", \"data:label\"");
    add(w, "variance", "square", "\"deviation\"");
    explain(add(w, "loss", "div", "\"mse\", \"variance\""), "Always guessing the mean gives 1.");
}

// A row's share of the gradient shrinks with the batch, and the accumulator must follow if it is
// to hold back values that have been seen only a few times. A linear model on few rows can
// take larger steps.
static void add_optimizer(writer *w) {
    double batch = (double)w->draft->batch_size;
    double rows = w->draft->survey.total_rows;
    bool quick = !w->draft->model->pairs && !w->draft->model->deep && rows > 0 && rows < 1e5;
    wf_draft_line *line = add(w, "step", "adagrad", "\"loss\"");
    with_number(line, "learning_rate", quick ? 0.1 : 0.05, 1);
    with_number(line, "initial_accumulator", 3 / (batch * batch), 1);
}

void wf_draft_write_model(const wf_draft *draft, wf_text *out) {
    writer w = {.draft = draft, .out = out, .nodes = {.indent = 4, .kind_key = "op"}};
    const wf_draft_model *model = draft->model;
    if (draft->number_count)
        write_numbers(&w);
    if (model->linear)
        write_linear(&w);
    if (draft->sparse_count && (model->pairs || model->deep))
        write_vectors(&w);
    if (model->pairs)
        write_pairs(&w);
    if (model->deep)
        write_deep(&w);
    (draft->label.real ? add_regression : add_classifier)(&w);
    add_optimizer(&w);
    end_paragraph(&w);
    wf_text_format(
        out,
        "\n  ],\n  \"collections\": {\"train\": [\"step\"], \"metrics\": [\"loss\", \"%s\"], "
        "\"predict\": [\"score\"]}\n",
        draft->label.real ? "mse" : "auc");
}
