"""Scores one record through ctypes, as a binding in any language would.

usage: score.py LIBRARY MODEL RECORD
"""

from __future__ import annotations

import ctypes
import sys
from ctypes import POINTER, byref, c_char_p, c_float, c_int, c_int64, c_size_t, c_void_p

DENSE, STRING = 0, 3


class Type(ctypes.Structure):
    _fields_ = (("kind", c_int), ("dtype", c_int), ("rank", c_int), ("shape", c_int64 * 8))


class Value(ctypes.Structure):
    _fields_ = (("type", Type), *((name, c_void_p) for name in ("data", "offsets", "weights", "positions")))


class String(ctypes.Structure):
    _fields_ = (("bytes", c_char_p), ("size", c_size_t))


def score(library: str, model: bytes, record: bytes) -> float:
    weft = ctypes.CDLL(library)
    weft.weft_error_message.restype = c_char_p
    weft.weft_call_result.restype = POINTER(Value)

    def checked(name: str, *args: object) -> None:
        function = getattr(weft, name)
        function.restype = c_void_p
        if error := function(*args):
            sys.exit(weft.weft_error_message(c_void_p(error)).decode())

    session, context, call = c_void_p(), c_void_p(), c_void_p()
    checked("weft_session_open", model, None, byref(session))
    checked("weft_context_create", session, None, byref(context))
    feed, fetch, one = c_char_p(b"log:$records"), c_char_p(b"click"), c_size_t(1)
    checked("weft_call_prepare", context, byref(feed), one, byref(fetch), one, byref(call))

    text = String(record, len(record))
    records = Value(Type(DENSE, STRING, 1, (1,)), ctypes.addressof(text))
    checked("weft_call_run", call, byref(records), None)
    click = c_float.from_address(weft.weft_call_result(call, c_size_t(0)).contents.data).value
    weft.weft_context_free(context)
    weft.weft_session_free(session)
    return click


if __name__ == "__main__":
    print(f"{score(sys.argv[1], sys.argv[2].encode(), sys.argv[3].encode()):.5f}")
