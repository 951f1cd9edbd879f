#!/usr/bin/env python3
"""Make the fuzz targets' first inputs from the project's samples and conformance cases.

usage: seeds.py WEFT_BINARY FOLDER

FOLDER gets a folder for each target. The targets' sources say what their inputs hold.
"""

from __future__ import annotations

import gzip
import hashlib
import json
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
PART_MARK = b"\n#### "
MOST_BYTES = 6000
Parts = list[tuple[str, bytes]]
Seed = tuple[str, bytes]  # a target, and an input


@dataclass
class Case:
    graph: dict[str, Any]
    files: Parts
    runs: list[str]  # the fetches of each; none for a case that fails


def bundle(first: bytes, parts: Parts) -> bytes:
    return first + b"".join(PART_MARK + name.encode() + b"\n" + data for name, data in parts)


def read_kept_graph(path: Path) -> Case:
    first, *rest = path.read_bytes().split(PART_MARK)
    graph = json.loads(first)
    files = [(name.decode(), data) for name, _, data in (part.partition(b"\n") for part in rest)]
    return Case(graph, files, graph.get("collections", {}).get("train", []) * 2)


def all_cases() -> Iterator[Case]:
    yield from map(read_kept_graph, sorted(ROOT.glob("tests/fuzz/corpus/graph/good-*")))
    for path in sorted(ROOT.glob("samples/**/*.json")):
        yield Case(json.loads(path.read_bytes()), [], [])
    for path in sorted(ROOT.glob("tests/conformance/*/*.json")):
        for case in json.loads(path.read_bytes()):
            files = [(name, text.encode()) for name, text in case.get("files", {}).items()]
            plain = "error" not in case and "args" not in case
            if isinstance(case["graph"], dict):
                yield Case(case["graph"], files, [",".join(run) for run in case["runs"] if plain])


def text_seeds(case: Case) -> Iterator[Seed]:
    yield "graph", bundle(json.dumps(case.graph).encode(), case.files)
    for node in case.graph.get("nodes", []):
        for _, data in case.files:
            if node.get("op") == "read":
                yield node.get("format", "csv"), b"01" + data
                yield node.get("format", "csv"), b"03" + gzip.compress(data, mtime=0)
                yield "bytes", b"0" + data.decode().encode("utf-16")
            elif "file" in node:
                yield from (("vocabulary", b"%d" % choice + data) for choice in range(8))


@dataclass
class Tensor:
    name: str
    dtype: str
    shape: list[int]
    data: bytes

    def part(self) -> tuple[str, bytes]:
        return f"{self.dtype} {','.join(map(str, self.shape))} {self.name}", self.data

    def rows(self, start: int, stop: int) -> Tensor:
        size = len(self.data) // max(self.shape[0], 1)
        return Tensor(self.name, self.dtype, [stop - start, *self.shape[1:]], self.data[start * size : stop * size])


def read_tensors(path: Path) -> list[Tensor]:
    data = path.read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    return [
        Tensor(name, entry["dtype"], entry["shape"], data[start:][slice(*entry["data_offsets"])])
        for name, entry in json.loads(data[8:start]).items()
        if name != "__metadata__"
    ]


def model_file(kind: str, tensors: list[Tensor]) -> Parts:
    """The widest come first, which keeps all aligned."""
    return [(kind, b""), *(tensor.part() for tensor in sorted(tensors, key=lambda t: -int(t.dtype[1:])))]


def with_delta(tensors: list[Tensor]) -> Parts:
    """Each tensor's last row comes with the delta."""
    base, delta = [], []
    for tensor in tensors:
        rows = tensor.shape[0] if tensor.shape else 0
        base.append(tensor.rows(0, rows - 1) if rows else tensor)
        delta.append(tensor.rows(rows - 1, rows) if rows else tensor)
        if rows:
            delta.append(Tensor(f"{tensor.name}@rows", "I64", [2], struct.pack("<2q", rows - 1, rows)))
    return model_file("state", base) + model_file("delta", delta)


def with_shards(tensors: list[Tensor]) -> Parts:
    """Hash tables are cut in two."""
    lengths = {t.name.removesuffix(":ids"): t.shape[:1] for t in tensors if t.name.endswith(":ids")}
    cut = [t for t in tensors if t.shape[:1] == lengths.get(t.name.split(":")[0])]
    return (
        model_file("state", [t for t in tensors if t not in cut])
        + model_file("shard", [t.rows(0, t.shape[0] // 2) for t in cut])
        + model_file("shard", [t.rows(t.shape[0] // 2, t.shape[0]) for t in cut])
    )


def model_forms(model: Path, case: Case) -> Iterator[bytes]:
    graph = next(model.glob("graph-*")).read_bytes()
    state = next(model.glob("state-*"))
    tensors = read_tensors(state)
    as_saved = [("state", state.read_bytes()), *(t.part() for t in tensors if t.name == "$step")]
    forms = [model_file("state", tensors), with_delta(tensors), as_saved]
    if model.name == "checkpoint":
        forms.append(with_shards(tensors))
    forms.append([*as_saved, ("manifest.json", (model / "manifest.json").read_bytes())])
    return (bundle(graph, case.files + form) for form in forms)


def model_seeds(weft: Path, case: Case, precision: str) -> Iterator[Seed]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file, data in [("graph.json", json.dumps(case.graph).encode()), *case.files]:
            (folder / file).write_bytes(data)
        for target, command in (
            ("checkpoint", ["run", "graph.json", *case.runs]),
            ("export", ["export", "checkpoint", "--precision", precision]),
        ):
            words = [str(weft), *command, "--out", target]
            if subprocess.run(words, cwd=folder, capture_output=True, check=False).returncode:
                return
            yield from ((target, form) for form in model_forms(folder / target, case))


def all_seeds(weft: Path) -> Iterator[Seed]:
    """A model is made only for a case that brings a new op, since each takes two processes."""
    seen: set[str] = set()
    for case in all_cases():
        yield from text_seeds(case)
        ops = {node["op"] for node in case.graph["nodes"]} if case.runs else set()
        if not ops <= seen or (ops and "collections" in case.graph):
            seen |= ops
            yield from model_seeds(weft, case, ("fp32", "fp16", "int8")[len(seen) % 3])


def main() -> None:
    for target, data in all_seeds(Path(sys.argv[1]).resolve()):
        if len(data) <= MOST_BYTES:
            folder = Path(sys.argv[2], target)
            folder.mkdir(parents=True, exist_ok=True)
            (folder / hashlib.sha256(data).hexdigest()[:16]).write_bytes(data)


if __name__ == "__main__":
    main()
