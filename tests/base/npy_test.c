#include "io/npy.h"

#include <string.h>
#include <unistd.h>

#include "base/value_json.h"
#include "tests/test.h"

#define HEADER(descr, fortran, shape)                                                              \
    "{'descr': '" descr "', 'fortran_order': " #fortran ", 'shape': (" shape "), }\n"
#define BYTES(literal) literal, sizeof(literal) - 1

// Returns the file's size.
static size_t write_npy(int version, const char *header, const char *data, size_t size) {
    char bytes[256] = "\x93NUMPY";
    bytes[6] = (char)version;
    bytes[8] = (char)strlen(header);
    char *end = stpcpy(bytes + (version == 1 ? 10 : 12), header);
    memcpy(end, data, size);
    size += (size_t)(end - bytes);
    test_write_bytes("a.npy", bytes, size);
    return size;
}

// Reads the file and, if that works, checks its value against the JSON text `want`.
static wf_error *read_npy(wf_dtype dtype, const char *want) {
    wf_value value = {0};
    wf_storage storage = {0};
    wf_error *error = wf_npy_read("a.npy", dtype, &value, &storage);
    if (!error) {
        wf_text text = {0};
        wf_value_write_json(&text, &value);
        CHECK_TEXT(text.bytes, want);
        wf_text_free(&text);
    }
    wf_storage_free(&storage);
    return error;
}

TEST(npy_floats_of_any_width_and_byte_order) {
    write_npy(1, HEADER("<f2", False, "4,"), BYTES("\x00\x3E\x00\xC0\x01\x00\x00\x7C"));
    CHECK_OK(read_npy(WF_FLOAT32, "[1.5, -2.0, 5.9604645e-08, null]"));
    write_npy(2, HEADER(">f4", False, ""), BYTES("\x3F\xC0\0\0"));
    CHECK_OK(read_npy(WF_FLOAT32, "1.5"));
    write_npy(3, HEADER("<f8", False, "1, 1"), BYTES("\x9A\x99\x99\x99\x99\x99\xB9\x3F"));
    CHECK_OK(read_npy(WF_FLOAT32, "[[0.1]]"));
    CHECK_FAILS(read_npy(WF_INT64, ""), "holds floats, but int64 is needed");
    write_npy(1, HEADER(">f8", False, ""), BYTES("\x7F\0\0\0\0\0\0\0"));
    CHECK_FAILS(read_npy(WF_FLOAT32, ""), "too large for float32");
}

TEST(npy_integers_convert_only_where_they_fit) {
    write_npy(1, HEADER("<i2", False, "2,"), BYTES("\xFF\xFF\x00\x01"));
    CHECK_OK(read_npy(WF_INT32, "[-1, 256]"));
    CHECK_OK(read_npy(WF_FLOAT32, "[-1.0, 256.0]"));
    CHECK_OK(read_npy(WF_ID, "[18446744073709551615, 256]"));
    CHECK_OK(read_npy(WF_ID128, "[18446744073709551615, 256]"));
    CHECK_FAILS(read_npy(WF_STRING, ""), "string is needed");
    write_npy(1, HEADER(">u8", False, "1,"), BYTES("\x80\0\0\0\0\0\0\x01"));
    CHECK_OK(read_npy(WF_ID, "[9223372036854775809]"));
    CHECK_FAILS(read_npy(WF_INT64, ""), "a.npy: element 0: int64 cannot hold 9223372036854775809");
    CHECK_FAILS(read_npy(WF_INT32, ""), "int32 cannot hold");
    CHECK_FAILS(read_npy(WF_FLOAT32, ""), "float32 cannot hold");
    CHECK_FAILS(read_npy(WF_ID128, ""), "last axis of 2");
    write_npy(1, HEADER("|b1", False, "2,"), BYTES("\0\x01"));
    CHECK_OK(read_npy(WF_INT64, "[0, 1]"));
}

TEST(npy_fortran_order_becomes_row_major) {
    write_npy(1, HEADER("|u1", True, "2, 1, 3"), BYTES("\1\4\2\5\3\6"));
    CHECK_OK(read_npy(WF_INT32, "[[[1, 2, 3]], [[4, 5, 6]]]"));
    write_npy(1, HEADER("|u1", True, "2, 0"), BYTES(""));
    CHECK_OK(read_npy(WF_INT32, "[[], []]"));
}

TEST(damaged_npy_files_are_refused) {
    const char *cases[][2] = {
        {HEADER("|O", False, "1,"), "the dtype \"|O\""},
        {HEADER("|u1", Maybe, "1,"), "damaged at \"Maybe"},
        {HEADER("|u1", False, "-1,"), "damaged"},
        {HEADER("|u1", False, "2,"), "takes 2 bytes of data, but the file holds 1"},
        {HEADER("|u1", False, "4294967296, 4294967296"), "past the limit"},
        {HEADER("|u1", False, "1, 1, 1, 1, 1, 1, 1, 1, 1"), "more than 8 axes"},
        {"{'descr': [('a', '<i4')]}\n", "named fields"},
        {"{'shape': (), 'shape': ()}\n", "damaged"},
        {"{'shape': ()}\n", "lacks \"descr\""},
        {"{'shape\n", "damaged"},
    };
    for (size_t i = 0; i < WF_COUNT(cases); i++) {
        write_npy(1, cases[i][0], BYTES("\1"));
        CHECK_FAILS(read_npy(WF_INT32, ""), cases[i][1]);
    }
    write_npy(4, HEADER("|u1", False, ""), BYTES("\1"));
    CHECK_FAILS(read_npy(WF_INT32, ""), "version 4");
    for (size_t size = write_npy(2, HEADER("|u1", False, ""), BYTES("\1")); size-- > 0;) {
        CHECK(truncate("a.npy", (off_t)size) == 0);
        CHECK_FAILS(read_npy(WF_INT32, ""), "a.npy: ");
    }
}
