"""What the end-to-end tests share: the built programs, generated data and a scratch folder."""

from __future__ import annotations

import functools
import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import IO, Any
from unittest import mock

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("WEFT_BUILD", "build")
WEFT = BUILD / "weft"
DEEPFM = str(ROOT / "samples" / "deepfm.json")
HANG_SECONDS = 120

# The absolute folder of a real weft-cuda.so, if the tests are to use a GPU and not the stand-in.
REAL_CUDA = os.environ.get("WEFT_TEST_CUDA")
# Until a test calls use_cuda, it finds no module, whatever the machine has.
os.environ["WEFT_MODULE_PATH"] = os.devnull

Node = dict[str, Any]


@functools.cache
def clicks(rows: int, seed: int) -> str:
    """A log for DEEPFM, with a header."""
    return subprocess.check_output([BUILD / "samples" / "make_clicks", str(rows), str(seed)], text=True)


def node(name: str, op: str, *inputs: str, **attributes: Any) -> Node:
    return {"name": name, "op": op, **({"inputs": inputs} if inputs else {}), **attributes}


class CommandTest(unittest.TestCase):
    """Runs each test's commands in an empty folder of its own."""

    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory(prefix="weft-cli-")
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)

    def use_cuda(self, **stand_in: int) -> None:
        """Gives this test's commands a GPU. Settings (tests/cuda/control.h) always get the stand-in."""
        folder = Path(REAL_CUDA) if REAL_CUDA and not stand_in else BUILD / "tests" / "cuda"
        settings = {f"WEFT_STAND_IN_{name.upper()}": str(value) for name, value in stand_in.items()}
        patch = mock.patch.dict(os.environ, settings, WEFT_MODULE_PATH=str(folder))
        patch.start()
        self.addCleanup(patch.stop)

    def write(self, name: str, text: str) -> str:
        (self.folder / name).write_bytes(text.encode())
        return name

    def write_graph(self, *nodes: Node, **collections: list[str]) -> str:
        """Puts the nth node on line n + 1."""
        lines = ",\n".join(json.dumps(each) for each in nodes)
        return self.write(
            "graph.json", f'{{"weft": 1, "nodes": [\n{lines}],\n"collections": {json.dumps(collections)}}}'
        )

    def weft(
        self, *args: str, status: int = 0, stdin: str = "", stdout: int | IO[bytes] = subprocess.PIPE
    ) -> subprocess.CompletedProcess[str]:
        done = subprocess.run(
            [WEFT, *args],
            cwd=self.folder,
            input=stdin.encode(),
            stdout=stdout,
            stderr=subprocess.PIPE,
            timeout=HANG_SECONDS,
            check=False,
        )
        self.assertEqual(done.returncode, status, done.stderr.decode(errors="replace"))
        # Decoded here, since text mode would rewrite carriage returns.
        return subprocess.CompletedProcess(args, status, (done.stdout or b"").decode(), done.stderr.decode())

    def weft_json(self, *args: str, stdin: str = "") -> Any:
        return json.loads(self.weft(*args, "--json", stdin=stdin).stdout)

    def weft_lines(self, *args: str) -> list[Any]:
        return [json.loads(line) for line in self.weft(*args).stdout.splitlines()]

    def weft_unread(self, *args: str) -> subprocess.CompletedProcess[str]:
        """Runs with its output going to a pipe whose reader has left."""
        reader, writer = os.pipe()
        os.close(reader)
        with os.fdopen(writer, "wb") as pipe:
            return self.weft(*args, stdout=pipe)

    def assert_fails(self, args: list[str], *texts: str, status: int = 1) -> None:
        done = self.weft(*args, status=status)
        self.assertEqual(done.stdout, "")
        for text in texts:
            self.assertIn(text, done.stderr)

    def train(self, *args: str, rows: int = 1000, out: str = "model") -> Any:
        data = self.write("train.csv", clicks(rows, 1))
        return self.weft_json("train", DEEPFM, "--data", data, "--out", out, *args)

    def snapshot(self, name: str) -> dict[Path, bytes]:
        return {path: path.read_bytes() for path in (self.folder / name).rglob("*") if path.is_file()}
