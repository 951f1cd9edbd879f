#include "io/npy.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "base/limits.h"
#include "base/number.h"

#define DIGITS "0123456789"

typedef struct {
    char kind; // NumPy's letter: b, i, u or f
    size_t width;
    bool big_endian, fortran_order;
    wf_shape shape;
    size_t header_size;
} array;

// ---- The header, a Python literal: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
// These functions advance `at` through terminated text.

static bool take(const char **at, const char *token) {
    *at += strspn(*at, " \t\r\n");
    bool found = strncmp(*at, token, strlen(token)) == 0;
    *at += found ? strlen(token) : 0;
    return found;
}

static bool take_string(const char **at, wf_string *string) {
    const char *end = take(at, "'") || take(at, "\"") ? strchr(*at, (*at)[-1]) : NULL;
    if (!end)
        return false;
    *string = (wf_string){*at, (size_t)(end - *at)};
    *at = end + 1;
    return true;
}

static bool equals(wf_string string, const char *text) {
    return string.size == strlen(text) && memcmp(string.bytes, text, string.size) == 0;
}

// Takes the comma after an item, which the last item may lack.
static bool take_separator(const char **at, char close) {
    return take(at, ",") || **at == close;
}

WF_FAILS static wf_error *damaged(const char *at) {
    return wf_fail(WF_BAD_DATA, "the header is damaged at %s",
                   wf_quote_bytes(at, strnlen(at, 20)).text);
}

static wf_error *read_descr(const char **at, array *a) {
    static const char *const numbers[] = {"b1", "i1", "i2", "i4", "i8", "u1",
                                          "u2", "u4", "u8", "f2", "f4", "f8"};
    wf_string descr;
    if (!take_string(at, &descr))
        return wf_fail(WF_BAD_DATA, "the array has named fields; save plain numbers");
    for (size_t i = 0; i < WF_COUNT(numbers); i++) {
        if (descr.size == 3 && strchr("<>|=", descr.bytes[0]) &&
            memcmp(descr.bytes + 1, numbers[i], 2) == 0) {
            a->big_endian = descr.bytes[0] == '>';
            a->kind = numbers[i][0];
            a->width = (size_t)(numbers[i][1] - '0');
            return NULL;
        }
    }
    return wf_fail(WF_BAD_DATA,
                   "the dtype %s is not a bool, an integer or a float of up to 64 bits",
                   wf_quote_bytes(descr.bytes, descr.size).text);
}

static wf_error *read_order(const char **at, array *a) {
    a->fortran_order = take(at, "True");
    return a->fortran_order || take(at, "False") ? NULL : damaged(*at);
}

static wf_error *read_shape(const char **at, array *a) {
    if (!take(at, "("))
        return damaged(*at);
    while (!take(at, ")")) {
        if (a->shape.rank == WF_MAX_RANK)
            return wf_fail(WF_BAD_DATA, "the array has more than %d axes", WF_MAX_RANK);
        size_t size = strspn(*at, DIGITS);
        if (!wf_parse_int64(*at, size, &a->shape.dims[a->shape.rank++]))
            return damaged(*at);
        *at += size;
        take(at, "L"); // Python 2 marked long integers.
        if (!take_separator(at, ')'))
            return damaged(*at);
    }
    return wf_shape_check_size(&a->shape);
}

static wf_error *read_dictionary(const char *at, array *a) {
    static const struct {
        const char *name;
        wf_error *(*read)(const char **at, array *a);
    } keys[] = {{"descr", read_descr}, {"fortran_order", read_order}, {"shape", read_shape}};
    bool seen[WF_COUNT(keys)] = {false};
    if (!take(&at, "{"))
        return damaged(at);
    while (!take(&at, "}")) {
        const char *start = at;
        wf_string key;
        if (!take_string(&at, &key) || !take(&at, ":"))
            return damaged(start);
        size_t i = 0;
        while (i < WF_COUNT(keys) && !equals(key, keys[i].name))
            i++;
        if (i == WF_COUNT(keys) || seen[i])
            return damaged(start);
        seen[i] = true;
        WF_TRY(keys[i].read(&at, a));
        if (!take_separator(&at, '}'))
            return damaged(at);
    }
    for (size_t i = 0; i < WF_COUNT(keys); i++)
        if (!seen[i])
            return wf_fail(WF_BAD_DATA, "the header lacks \"%s\"", keys[i].name);
    return NULL;
}

static uint64_t load_bits(const unsigned char *bytes, size_t width, bool big_endian) {
    uint64_t bits = 0;
    for (size_t i = 0; i < width; i++)
        bits = bits << 8 | bytes[big_endian ? i : width - 1 - i];
    return bits;
}

// Overwrites the header's closing newline with a terminator.
static wf_error *read_header(unsigned char *bytes, size_t size, array *a) {
    enum { VERSION_AT = 6, LENGTH_AT = 8 };
    if (size < LENGTH_AT || memcmp(bytes, "\x93NUMPY", VERSION_AT) != 0)
        return wf_fail(WF_BAD_DATA, "not a .npy file; write one with numpy.save");
    int version = bytes[VERSION_AT];
    if (version < 1 || version > 3)
        return wf_fail(WF_BAD_DATA, "version %d of the .npy format is unknown", version);
    size_t begin = LENGTH_AT + (version == 1 ? 2 : 4);
    size_t length = size < begin ? 0 : load_bits(bytes + LENGTH_AT, begin - LENGTH_AT, false);
    if (length == 0 || length > size - begin)
        return wf_fail(WF_BAD_DATA, "the header is cut short");
    bytes[begin + length - 1] = '\0';
    WF_TRY(read_dictionary((const char *)bytes + begin, a));
    a->header_size = begin + length;
    size_t held = size - a->header_size;
    size_t needed = wf_shape_count(&a->shape) * a->width;
    if (held != needed)
        return wf_fail(WF_BAD_DATA, "shape %s takes %zu bytes of data, but the file holds %zu",
                       wf_shape_text(&a->shape).text, needed, held);
    return NULL;
}

// ---- The elements

static float from_half(uint64_t bits) {
    int exponent = (int)(bits >> 10 & 0x1F);
    unsigned fraction = bits & 0x3FF;
    float magnitude = fraction ? NAN : INFINITY;
    if (exponent < 0x1F)
        magnitude =
            ldexpf((float)(exponent ? fraction | 0x400 : fraction), WF_MAX(exponent, 1) - 25);
    return bits >> 15 ? -magnitude : magnitude;
}

static wf_error *convert_float(uint64_t bits, size_t width, float *value) {
    if (width == 2) {
        *value = from_half(bits);
    } else if (width == 4) {
        memcpy(value, &(uint32_t){(uint32_t)bits}, sizeof *value);
    } else {
        double wide = 0;
        memcpy(&wide, &bits, sizeof wide);
        *value = (float)wide;
        if (isinf(*value) && !isinf(wide))
            return wf_fail(WF_BAD_DATA, "the value is too large for float32");
    }
    return NULL;
}

static bool holds(wf_dtype dtype, uint64_t magnitude, bool negative) {
    switch (dtype) {
    case WF_FLOAT32:
        return magnitude == 0 || magnitude >> __builtin_ctzll(magnitude) < 1 << 24;
    case WF_INT32:
        return magnitude - negative <= INT32_MAX;
    case WF_INT64:
        return magnitude - negative <= INT64_MAX;
    default:
        return true;
    }
}

static wf_error *convert_integer(const array *a, uint64_t bits, wf_dtype dtype, void *element) {
    uint64_t sign = UINT64_C(1) << (a->width * 8 - 1);
    bool negative = a->kind == 'i' && (bits & sign);
    bits = a->kind == 'b' ? bits != 0 : negative ? bits | -sign : bits;
    uint64_t magnitude = negative ? -bits : bits;
    if (!holds(dtype, magnitude, negative))
        return wf_fail(WF_BAD_DATA, "%s cannot hold %s%" PRIu64, wf_dtype_name(dtype),
                       negative ? "-" : "", magnitude);
    if (dtype == WF_FLOAT32)
        *(float *)element = negative ? -(float)magnitude : (float)magnitude;
    else if (dtype == WF_INT32)
        *(uint32_t *)element = (uint32_t)bits;
    else
        *(uint64_t *)element = bits;
    return NULL;
}

// Where Fortran order keeps the element that row-major order keeps at `index`.
static size_t fortran_index(const wf_shape *shape, size_t index) {
    size_t place = 0;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        size_t dim = (size_t)shape->dims[axis];
        place = place * dim + index % dim;
        index /= dim;
    }
    return place;
}

static wf_error *convert(const array *a, const unsigned char *data, wf_dtype dtype, char *out) {
    size_t count = wf_shape_count(&a->shape);
    size_t step = wf_dtype_size(dtype);
    for (size_t i = 0; i < count; i++, out += step) {
        size_t place = a->fortran_order ? fortran_index(&a->shape, i) : i;
        uint64_t bits = load_bits(data + place * a->width, a->width, a->big_endian);
        wf_error *error = a->kind == 'f' ? convert_float(bits, a->width, (void *)out)
                                         : convert_integer(a, bits, dtype, out);
        if (error)
            return wf_error_wrap(error, "element %zu", i);
    }
    return NULL;
}

static wf_error *read_array(unsigned char *bytes, size_t size, wf_dtype dtype, wf_value *value,
                            wf_storage *storage) {
    array a = {.width = 1};
    WF_TRY(read_header(bytes, size, &a));
    if (dtype == WF_STRING || dtype == WF_POINTER || (a.kind == 'f' && dtype != WF_FLOAT32))
        return wf_fail(WF_BAD_DATA, "the array holds %s, but %s is needed",
                       a.kind == 'f' ? "floats" : "integers", wf_dtype_name(dtype));
    wf_shape shape = a.shape;
    if (dtype == WF_ID128 && (shape.rank == 0 || shape.dims[--shape.rank] != 2))
        return wf_fail(WF_BAD_DATA, "id128 needs a last axis of 2, for high and low, not shape %s",
                       wf_shape_text(&a.shape).text);
    value->type.dtype = dtype;
    WF_TRY(wf_value_alloc_dense(value, storage, &shape));
    return convert(&a, bytes + a.header_size, dtype == WF_ID128 ? WF_ID : dtype, value->data);
}

wf_error *wf_npy_read(const char *path, wf_dtype dtype, wf_value *value, wf_storage *storage) {
    char *bytes = NULL;
    size_t size = 0;
    WF_TRY(wf_file_read(path, (size_t)WF_MOST_NPY_MIB << 20, &bytes, &size));
    wf_error *error = read_array((unsigned char *)bytes, size, dtype, value, storage);
    wf_free(bytes);
    return wf_error_wrap(error, "%s", path);
}

// ---- Writing

void wf_npy_write_header(wf_text *out, const wf_type *type) {
    enum { PREFIX_BYTES = 10, HEADER_BYTES = 256 }; // room for any shape, and aligned as NumPy's
    char dictionary[HEADER_BYTES - PREFIX_BYTES];
    int size = snprintf(dictionary, sizeof dictionary,
                        "{'descr': '%s', 'fortran_order': False, 'shape': (",
                        type->dtype == WF_FLOAT32 ? "<f4" : "<u8");
    for (int axis = 0; axis < type->shape.rank; axis++)
        size += snprintf(dictionary + size, sizeof dictionary - (size_t)size, "%" PRId64 ",",
                         type->shape.dims[axis]);
    wf_text_append_bytes(out, "\x93NUMPY\1\0", PREFIX_BYTES - 2);
    wf_text_append_bytes(out, (const char[]){(char)sizeof dictionary, 0}, 2);
    wf_text_format(out, "%s%-*s\n", dictionary, (int)sizeof dictionary - size - 1,
                   type->dtype == WF_ID128 ? "2)}" : ")}");
}
