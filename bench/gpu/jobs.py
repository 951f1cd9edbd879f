"""What the parts of scripts/gpu-check share: running commands within a time limit, their logs, and the table's rows."""

from __future__ import annotations

import json
import os
import shlex
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parents[2]
TIMED_OUT = 124
LONGEST_LOG_ENTRY = 60_000


class Failure(Exception):
    """Why a row has no result."""


class Row(NamedTuple):
    what: str
    result: str
    failed: bool = False


class Outcome(NamedTuple):
    status: int
    output: str

    def objects(self) -> Iterator[Any]:
        """The lines that are whole JSON objects."""
        for line in self.output.splitlines():
            if line.startswith("{"):
                with suppress(ValueError):
                    yield json.loads(line)

    def complaint(self) -> str:
        if self.status == TIMED_OUT:
            return "out of time"
        lines = [line for line in self.output.splitlines() if line.strip() and not line.startswith("{")]
        lines = [line for line in lines if line.startswith("weft: ")] or lines
        return f"status {self.status}: {lines[-1].strip() if lines else 'no message'}"

    def require_success(self) -> Outcome:
        if self.status:
            raise Failure(self.complaint())
        return self


@dataclass
class Setup:
    programs: Path
    environment: dict[str, str]  # for Weft's programs, whose libraries PyTorch must not see
    device: str
    scratch: Path
    logs: Path
    timeout: float  # for one command
    deadline: float  # for all of them, by time.monotonic

    @property
    def weft(self) -> Path:
        return self.programs / "weft"


class Runner:
    """Runs one part's commands, from any number of threads, and adds each to the part's log as it ends."""

    def __init__(self, setup: Setup, part: str) -> None:
        self.setup = setup
        self.log = setup.logs / f"{part}.log"
        self.log.write_bytes(b"")
        self.lock = threading.Lock()

    def note(self, text: str) -> None:
        if len(text) > LONGEST_LOG_ENTRY:
            text = f"{text[: LONGEST_LOG_ENTRY // 2]}\n[...]\n{text[-LONGEST_LOG_ENTRY // 2 :]}"
        with self.lock, self.log.open("a", encoding="utf-8") as log:
            log.write(text.rstrip("\n") + "\n\n")

    def run(self, *command: object) -> Outcome:
        return self.execute([str(word) for word in command], self.setup.environment)

    def python(self, *arguments: object) -> Outcome:
        return self.execute([sys.executable, "-Bu", *map(str, arguments)], dict(os.environ))

    def execute(self, command: list[str], environment: dict[str, str]) -> Outcome:
        start = time.monotonic()
        limit = min(self.setup.timeout, self.setup.deadline - start)
        outcome = run_within(limit, command, environment) if limit >= 0.1 else Outcome(TIMED_OUT, "not started")
        seconds = time.monotonic() - start
        self.note(f"$ {shlex.join(command)}\n[status {outcome.status} after {seconds:.1f} s]\n{outcome.output}")
        # The table has little room for messages.
        return outcome._replace(output=outcome.output.replace(f"{self.setup.scratch}/", ""))


def run_within(seconds: float, command: list[str], environment: dict[str, str]) -> Outcome:
    # `timeout` ends the command's children too. Unlike a pipe, a file cannot be held open by one that survives.
    with tempfile.TemporaryFile() as output:
        status = subprocess.call(
            ["timeout", "--kill-after=2", f"{seconds:.1f}", *command],
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
        )
        output.seek(0)
        return Outcome(status, output.read().decode(errors="replace"))


def with_host_tables(graph: dict[str, Any], device: str) -> dict[str, Any]:
    """The graph with its tables in host memory, and all that computes on `device`."""
    blocks = graph.get("blocks", {})
    # A node may not name a device that has no kernel for it.
    places = dict.fromkeys(["embedding_table", "click_table", "auc", "normalize"], "cpu")
    unplaced = ["read", *blocks]

    def place(owner: dict[str, Any]) -> dict[str, Any]:
        nodes = [
            node if node["op"] in unplaced else node | {"device": places.get(node["op"], device)}
            for node in owner["nodes"]
        ]
        return owner | {"nodes": nodes}

    return place(graph) | {"blocks": {name: place(block) for name, block in blocks.items()}}
