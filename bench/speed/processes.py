"""Runs the programs that are measured."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from speed.table import Outcome

CORES = len(os.sched_getaffinity(0))
TOUCH = """
import mmap, sys
pages = mmap.mmap(-1, int(sys.argv[1]) << 20, mmap.MAP_PRIVATE)
pages.madvise(mmap.MADV_HUGEPAGE)
pages[::4096] = bytes(len(pages) // 4096)
"""


class BenchError(Exception):
    pass


def progress(message: str) -> None:
    print(f"bench: {message}", file=sys.stderr, flush=True)


def last_line(output: bytes) -> str:
    return output.decode(errors="replace").strip().rpartition("\n")[2]


@dataclass(frozen=True)
class Finished:
    output: str
    seconds: float
    peak_mib: float


def run(*command: object) -> Finished:
    words = [str(word) for word in command]
    with tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        try:
            process = subprocess.Popen(words, stdout=subprocess.PIPE, stderr=errors, text=True)
        except OSError as error:
            raise BenchError(f"cannot run {words[0]}: {error.strerror}") from None
        with process:
            assert process.stdout
            output = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - start
            process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            errors.seek(0)
            raise BenchError(
                f"{Path(words[0]).name} ended with status {process.returncode}: {last_line(errors.read())}"
            )
    return Finished(output, seconds, usage.ru_maxrss / 1024)


def warm_memory(mib: float) -> None:
    """A virtual machine may hand free memory to its host, and pay seconds a GiB for it again. This pays beforehand."""
    run(sys.executable, "-c", TOUCH, round(mib))


class WeftTraining:
    """Each call times `weft train` as a whole process. An uncounted run caches the file and finds the memory needed."""

    def __init__(self, build: Path, graph: Path, data: Path, *flags: object) -> None:
        self.command = [build / "weft", "train", graph, "--data", data, "--no-save", "--json", *flags]
        self.peak_mib = run(*self.command).peak_mib

    def __call__(self) -> Outcome:
        warm_memory(1.25 * self.peak_mib)
        done = run(*self.command)
        report = json.loads(done.output)
        return Outcome(report["rows"] / done.seconds, report["loss"], done.peak_mib)


def limit(build: Path, name: str) -> Outcome:
    return Outcome(float(run(build / "bench" / "limits", name).output))


class Worker:
    """A program of `peers`. It tries its configurations as it starts, and each call runs a round with the best."""

    def __init__(self, python: Path, module: str, job: dict[str, Any], environment: dict[str, str], log: Path) -> None:
        self.log = log
        with log.open("wb") as errors:
            self.process = subprocess.Popen(
                [python, "-m", f"speed.peers.{module}", json.dumps(job)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                env=os.environ | environment,
                bufsize=0,
            )
        reply = self.receive()
        self.trials: dict[str, float] = reply["trials"]
        self.failures: list[str] = reply["failures"]
        self.best = max(self.trials, key=lambda name: self.trials[name])

    def receive(self) -> Any:
        assert self.process.stdout
        if line := self.process.stdout.readline():
            return json.loads(line)
        self.close()
        raise BenchError(f"a peer failed, as {self.log} shows: {last_line(self.log.read_bytes())}")

    def __call__(self) -> Outcome:
        assert self.process.stdin
        warm_memory(512)
        if self.process.poll() is None:
            self.process.stdin.write(b"\n")
        return Outcome(**self.receive())

    def close(self) -> None:
        self.process.kill()
        self.process.communicate()
