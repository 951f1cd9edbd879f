#include "io/safetensors.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/hash.h"
#include "tests/test.h"

static wf_error *count_up(wf_tensor_sink *sink, const void *source, size_t count) {
    (void)source;
    for (uint64_t i = 0; i < count; i++)
        WF_TRY(wf_tensor_sink_write(sink, &i, sizeof i));
    return NULL;
}

// Frees the writer.
static wf_error *save(wf_tensor_writer *writer, int mode, uint64_t *size, uint64_t *checksum) {
    int file = open("tensors", mode | O_CREAT, 0600);
    CHECK(file >= 0);
    wf_error *error = wf_tensor_writer_write(writer, file, size, checksum);
    close(file);
    wf_tensor_writer_free(writer);
    return error;
}

TEST(saved_tensors_read_back_aligned) {
    enum { IDS = 300000 }; // more than two buffers
    const float weights[] = {1.5F, -2, 3};
    const int64_t step = -7;
    wf_type weights_type = wf_dense_type(WF_FLOAT32, WF_SHAPE(3));
    wf_type ids_type = wf_dense_type(WF_ID, WF_SHAPE(IDS / 2, 2));
    wf_type step_type = wf_dense_type(WF_INT64, WF_SCALAR);
    wf_type empty_type = wf_dense_type(WF_INT32, WF_SHAPE(0, 4));
    wf_tensor_writer *writer = NULL;
    CHECK_OK(wf_tensor_writer_create(&writer));
    CHECK_OK(wf_tensor_writer_add(writer, "a/\"é\"", &weights_type, NULL, weights, 0));
    CHECK_OK(wf_tensor_writer_add(writer, "empty", &empty_type, NULL, NULL, 0));
    CHECK_OK(wf_tensor_writer_add(writer, "ids", &ids_type, count_up, NULL, IDS));
    CHECK_OK(wf_tensor_writer_add(writer, "step", &step_type, NULL, &step, 0));
    uint64_t saved_size = 0;
    uint64_t checksum = 0;
    CHECK_OK(save(writer, O_WRONLY, &saved_size, &checksum));

    char *bytes = NULL;
    size_t size = 0;
    CHECK_OK(wf_file_read("tensors", SIZE_MAX, &bytes, &size));
    CHECK(size == saved_size && checksum == wf_hash_bytes(bytes, size, 0));
    wf_tensor_file *file = NULL;
    wf_value value;
    CHECK_OK(wf_tensor_file_open(bytes, size, &file));
    CHECK_OK(wf_tensor_file_get(file, "a/\"é\"", &weights_type, &value));
    CHECK(((float *)value.data)[0] == 1.5F && ((float *)value.data)[2] == 3);
    CHECK_OK(wf_tensor_file_get(file, "step", &step_type, &value));
    CHECK(*(int64_t *)value.data == step);
    CHECK_OK(wf_tensor_file_get(file, "empty", &empty_type, &value));
    CHECK_OK(wf_tensor_file_get(file, "ids", &(wf_type){WF_DENSE, WF_ID, WF_SHAPE(-1, 2)}, &value));
    CHECK(wf_shape_equal(&value.type.shape, &ids_type.shape));
    size_t right = 0;
    for (size_t i = 0; i < IDS; i++)
        right += ((uint64_t *)value.data)[i] == i;
    CHECK(right == IDS);
    CHECK(((char *)value.data - bytes) % WF_CACHE_LINE == 0);
    CHECK(wf_tensor_file_has(file, "ids") && !wf_tensor_file_has(file, "id"));
    CHECK_FAILS(wf_tensor_file_get(file, "id", &ids_type, &value), "\"id\" is missing");
    CHECK_FAILS(wf_tensor_file_get(file, "step", &weights_type, &value),
                "is int64 [], but float32 [3] is needed");
    wf_tensor_file_close(file);
    wf_free(bytes);
}

static wf_error *save_two_ids(size_t produced, int mode) {
    wf_type type = wf_dense_type(WF_ID, WF_SHAPE(2));
    wf_tensor_writer *writer = NULL;
    CHECK_OK(wf_tensor_writer_create(&writer));
    CHECK_OK(wf_tensor_writer_add(writer, "t", &type, count_up, NULL, produced));
    return save(writer, mode, &(uint64_t){0}, &(uint64_t){0});
}

TEST(a_save_that_goes_wrong_says_so) {
    CHECK_FAILS(save_two_ids(1, O_WRONLY), "tensor \"t\": only 8 of its 16 bytes");
    CHECK_FAILS(save_two_ids(3, O_WRONLY), "tensor \"t\": more bytes");
    CHECK_FAILS(save_two_ids(2, O_RDONLY), "cannot write");
}

TEST(tensors_that_could_not_be_read_back_are_refused) {
    wf_type type = wf_dense_type(WF_ID, WF_SHAPE(0));
    wf_tensor_writer *writer = NULL;
    CHECK_OK(wf_tensor_writer_create(&writer));
    CHECK_OK(wf_tensor_writer_add(writer, "t", &type, NULL, NULL, 0));
    CHECK_FAILS(wf_tensor_writer_add(writer, "t", &type, NULL, NULL, 0), "taken");
    CHECK_FAILS(wf_tensor_writer_add(writer, "__metadata__", &type, NULL, NULL, 0), "reserved");
    CHECK_FAILS(wf_tensor_writer_add(writer, "\xFF", &type, NULL, NULL, 0), "not UTF-8");
    type.dtype = WF_STRING;
    CHECK_FAILS(wf_tensor_writer_add(writer, "s", &type, NULL, NULL, 0), "cannot be saved");
    wf_tensor_writer_free(writer);
}

// Opens a file of this header, padded to `length`, and 8 bytes of data, and gets the floats "t".
static wf_error *try_header(const char *header, int length) {
    uint64_t words[64] = {(uint64_t)length};
    (void)snprintf((char *)&words[1], sizeof words - 8, "%-*s", length, header);
    wf_tensor_file *file = NULL;
    wf_error *error = wf_tensor_file_open(words, 8 + (size_t)length + 8, &file);
    wf_type type = wf_dense_type(WF_FLOAT32, WF_SHAPE(-1));
    if (!error)
        error = wf_tensor_file_get(file, "t", &type, &(wf_value){0});
    wf_tensor_file_close(file);
    CHECK(!error || wf_error_code(error) == WF_BAD_MODEL);
    return error;
}

#define FLOATS(name, shape, offsets)                                                               \
    "\"" name "\": {\"dtype\": \"F32\", \"shape\": [" shape "], \"data_offsets\": [" offsets "]}"

TEST(damaged_tensor_files_are_refused) {
    const char *sound = "{\"__metadata__\": {}, " FLOATS("t", "2", "0, 8") "}";
    CHECK_OK(try_header(sound, 200));
    CHECK_FAILS(try_header(sound, 201), "not aligned");
    const char *cases[][2] = {
        {"[]", "expected an object"},
        {"{", "the header: unexpected end"},
        {"{\"t\": {}}", "\"dtype\" is required"},
        {"{\"t\": {\"dtype\": \"F64\"}}", "got \"F64\""},
        {"{" FLOATS("t", "3", "0, 8") "}", "takes 12 bytes, but its offsets span 8"},
        {"{" FLOATS("t", "3", "0, 12") "}", "is cut short"},
        {"{" FLOATS("t", "1", "0, 4") "}", "is too long"},
        {"{" FLOATS("t", "1", "4, 8") "}", "follows a gap"},
        {"{" FLOATS("t", "2", "-8, 0") "}", "not a range"},
        {"{" FLOATS("t", "2", "8") "}", "not a range"},
        {"{" FLOATS("t", "-1, -1, 2", "0, 8") "}", "negative size"},
        {"{" FLOATS("t", "4611686018427387906", "0, 8") "}", "past the limit"},
        {"{" FLOATS("t", "2", "0, 8") ", " FLOATS("u", "1", "4, 8") "}", "overlaps"},
    };
    for (size_t i = 0; i < WF_COUNT(cases); i++)
        CHECK_FAILS(try_header(cases[i][0], 200), cases[i][1]);
    wf_tensor_file *file = NULL;
    CHECK_FAILS(wf_tensor_file_open(&(uint64_t){0}, 7, &file), "cut short");
    CHECK_FAILS(wf_tensor_file_open(&(uint64_t){UINT64_MAX}, 8, &file), "claim a header");
}
