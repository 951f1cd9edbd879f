"""Calls every function of weft.h with NULL for all of its pointers, and then for each in turn.

usage: null_arguments.py LIBRARY HEADER, in a folder where "model" is a trained samples/deepfm.json

It names each call before making it, so that the last line shows which one crashed or failed.
"""

from __future__ import annotations

import ctypes
import itertools
import re
import struct
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

# What to try for a text parameter, so that the call gets past looking it up.
TEXTS = {
    "path": [b"model", b"rows.tsv"],
    "name": [b"linear/table", b"deep/layer1/bias", b"train"],
    "table": [b"linear/table"],
    "output": [b"click"],
    "field": [b"user"],
    "op": [b"variable"],
    "json": [b"1", b'{"weft": 1, "nodes": [{"name": "w", "op": "variable"}]}'],
}
RESULTS = {"void": None, "bool": ctypes.c_bool, "float": ctypes.c_float, "weft_code": ctypes.c_int}
WEFT_ID = 4


class String(ctypes.Structure):
    _fields_ = (("bytes", ctypes.c_char_p), ("size", ctypes.c_size_t))


class Parameter(NamedTuple):
    kind: str  # its type, without const and spaces
    name: str

    def is_pointer(self) -> bool:
        return self.kind.endswith("*")


def parse(declaration: str) -> Parameter:
    match = re.fullmatch(r"(.*?)(\w+)(\[\w+\])?", declaration.strip(), re.DOTALL)
    assert match, declaration
    return Parameter(re.sub(r"\bconst\b|\s", "", match[1]) + ("*" if match[3] else ""), match[2])


def functions(header: str) -> Iterator[tuple[Parameter, list[Parameter]]]:
    for head, parameters in re.findall(r"^WEFT_API ([^(]+)\(([^)]*)\)", header, re.MULTILINE):
        yield parse(head), [parse(each) for each in parameters.split(",") if each.strip() not in ("void", "...")]


def open_objects(weft: ctypes.CDLL) -> dict[str, ctypes.c_void_p]:
    graph, session, context, call, server, registry = (ctypes.c_void_p() for _ in range(6))
    feeds, fetches = (ctypes.c_char_p * 1)(b"log:$records"), (ctypes.c_char_p * 1)(b"click")
    one = ctypes.c_size_t(1)
    assert not weft.weft_graph_load(b"model", None, ctypes.byref(graph))
    assert not weft.weft_session_open(b"model", None, ctypes.byref(session))
    assert not weft.weft_context_create(session, None, ctypes.byref(context))
    assert not weft.weft_call_prepare(context, feeds, one, fetches, one, ctypes.byref(call))
    assert not weft.weft_server_open(b"model", None, ctypes.byref(server))
    assert not weft.weft_registry_create(ctypes.byref(registry))
    named = {"graph": graph, "session": session, "context": context, "call": call, "server": server}
    return {f"weft_{name}*": each for name, each in {**named, "registry": registry}.items()}


def open_builder(weft: ctypes.CDLL) -> ctypes.c_void_p:
    builder = ctypes.c_void_p()
    assert not weft.weft_builder_create(None, ctypes.byref(builder))
    weft.weft_builder_add(builder, b"x", b"variable", None)
    return builder


def values_for(parameter: Parameter, objects: dict[str, ctypes.c_void_p]) -> list[Any]:
    kind, name = parameter
    if kind in ("float", "double"):
        return [ctypes.c_float(1) if kind == "float" else ctypes.c_double(1)]
    if kind == "weft_string":
        return [String(b"u1", 2), String(None, 2)]
    if not parameter.is_pointer():
        return [ctypes.c_size_t(name.endswith("count"))]
    if kind == "char*" and name != "text":
        return list(TEXTS.get(name, [b"x"]))
    if kind == "char**" and name != "json":
        return [(ctypes.c_char_p * 1)(b"click"), (ctypes.c_char_p * 1)(None)]
    if kind == "weft_value*":  # a vector of no ids, and one of an id that is missing
        return [ctypes.create_string_buffer(struct.pack("iiiq", 0, WEFT_ID, 1, count), 256) for count in (0, 1)]
    if kind.startswith("weft_") and not kind.endswith("**") and kind != "weft_type*":
        return [objects.get(kind)]
    return [ctypes.create_string_buffer(256)]


def is_neutral(returned: Parameter, result: Any) -> bool:
    if returned.kind == "weft_error*":
        return bool(result)
    return not result or (returned.kind == "char*" and not ctypes.string_at(result))


def check_all(library: str, header: str) -> None:
    weft = ctypes.CDLL(library)
    objects = open_objects(weft)
    for returned, parameters in functions(Path(header).read_text(encoding="utf-8")):
        pointers = [each for each in parameters if each.is_pointer()]
        if not pointers or returned.name == "weft_plugin_init":
            continue
        function = weft[returned.name]
        function.restype = RESULTS.get(returned.kind, ctypes.c_void_p)
        for nulls in [pointers, *([each] for each in pointers)]:
            print(returned.name, "with NULL for", *(each.name for each in nulls), flush=True)
            objects["weft_builder*"] = open_builder(weft)  # After one error, a builder does nothing.
            choices = [[None] if each in nulls else values_for(each, objects) for each in parameters]
            for arguments in itertools.product(*choices):
                result = function(*arguments, None)  # The last ends a variable list.
                assert nulls is not pointers or is_neutral(returned, result), result


if __name__ == "__main__":
    check_all(*sys.argv[1:])
