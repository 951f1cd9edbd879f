#include <dirent.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/job.h"
#include "cli/types.h"
#include "cli/verbs.h"

static status find_precision(const char *name, weft_precision *precision) {
    for (*precision = WEFT_FP32; *precision <= WEFT_INT8; ++*precision)
        if (!name || strcmp(name, types_precision(*precision)) == 0)
            return STATUS_DONE;
    return MISUSE("--precision needs fp32, fp16 or int8, not \"%s\"", name);
}

static bool is_same_folder(const char *model, const char *relative, const char *out) {
    char path[PATH_MAX];
    struct stat a;
    struct stat b;
    return snprintf(path, sizeof path, "%s/%s", model, relative) < PATH_MAX &&
           stat(path, &a) == 0 && stat(out, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

// A save also removes earlier models that were kept within its folder. Swapping the two models'
// names must not cost a checkpoint its optimizers' state.
static status check_destination(const char *model, const char *out) {
    if (is_same_folder(model, ".", out))
        return FAILURE("cannot export %s over itself: give --out another folder", model);
    if (is_same_folder(model, "..", out) && weft_model_exists(out))
        return FAILURE("cannot export %s over the model that holds it: give --out another folder",
                       model);
    TRY(checked(weft_model_check_destination(out)));
    if (weft_model_exists(out) && !weft_model_is_export(out))
        return FAILURE("cannot export over %s, which is a checkpoint or is damaged: give --out "
                       "another folder, or remove that one",
                       out);
    return STATUS_DONE;
}

// The size of the files that lie directly in the folder; 0 if it is none.
static int64_t folder_bytes(const char *path) {
    DIR *entries = opendir(path);
    if (!entries)
        return 0;
    int64_t bytes = 0;
    for (const struct dirent *entry = readdir(entries); entry; entry = readdir(entries)) {
        struct stat file;
        if (fstatat(dirfd(entries), entry->d_name, &file, 0) == 0 && S_ISREG(file.st_mode))
            bytes += file.st_size;
    }
    closedir(entries);
    return bytes;
}

static void report_sizes(const job *self, int64_t earlier_bytes) {
    const options *given = self->given;
    int64_t step = weft_session_step(self->session);
    int64_t bytes = folder_bytes(given->out);
    int64_t model_bytes = folder_bytes(given->operands.items[0]);
    message_tell("exported step %" PRId64 " as %s: %" PRId64 " bytes", step, given->out, bytes);
    if (earlier_bytes)
        message_tell(", where there were %" PRId64, earlier_bytes);
    if (model_bytes)
        message_tell("; the model has %" PRId64, model_bytes);
    message_tell("\n");
    if (given->json)
        output_format(self->out,
                      "{\"step\": %" PRId64 ", \"bytes\": %" PRId64 ", \"earlier_bytes\": %" PRId64
                      ", \"model_bytes\": %" PRId64 "}\n",
                      step, bytes, earlier_bytes, model_bytes);
}

static status save(job *self) {
    job_tell_if_untrained(self);
    const options *given = self->given;
    weft_save_options form = {
        .size = sizeof form, .for_serving = true, .delta = given->delta, .keep = given->keep};
    TRY(find_precision(given->precision, &form.precision));
    int64_t earlier_bytes = folder_bytes(given->out);
    TRY(checked(weft_session_save(self->session, given->out, &form)));
    report_sizes(self, earlier_bytes);
    return STATUS_DONE;
}

static status perform(const options *given, output *out) {
    if (!given->out)
        return MISUSE("export needs --out MODEL");
    TRY(find_precision(given->precision, &(weft_precision){0}));
    TRY(check_destination(given->operands.items[0], given->out));
    return job_perform_read_only(given, out, save);
}

const verb export_verb = {
    .syntax = {.name = "export",
               .flags = FLAG_OUT | FLAG_EXPORT,
               .required = {"a MODEL"},
               .most_operands = 1},
    .summary = "saves a model for serving",
    .usage = "MODEL --out MODEL [FLAGS]",
    .details = "Saves the model without what only training needs, and with tables that are read\n"
               "where they lie, so that it opens at once. With fp32 rows it scores the same.\n",
    .examples = "  weft export model --out serving\n"
                "  weft export model --out serving --precision int8 --delta --keep 2\n",
    .perform = perform,
};
