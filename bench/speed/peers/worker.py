"""A peer's end of `processes.Worker`: a trial of its configurations, then a round for each line of input."""

from __future__ import annotations

import json
import os
import resource
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count
from statistics import median
from typing import Any

Job = dict[str, Any]
TRIAL_SECONDS, TRIAL_CHUNKS = 0.4, 3  # at least
FINALISTS = 3


@dataclass(frozen=True)
class Configuration:
    """Only `run` is timed. It does one of the round's equal chunks, and returns its mean loss."""

    chunks: int
    chunk_size: int
    run: Callable[[int], float]
    reset: Callable[[], None] = lambda: None
    finish: Callable[[], None] = lambda: None

    def trial(self, turns: Iterator[int]) -> float:
        if self.chunks > 1:
            self.run(next(turns) % self.chunks)  # compiles
        times: list[float] = []
        while len(times) < min(TRIAL_CHUNKS, self.chunks) or sum(times) < TRIAL_SECONDS:
            start = time.perf_counter()
            self.run(next(turns) % self.chunks)
            times.append(time.perf_counter() - start)
        return self.chunk_size / median(times)

    def round(self) -> dict[str, float]:
        self.reset()
        start = time.perf_counter()
        loss = sum(self.run(chunk) for chunk in range(self.chunks)) / self.chunks
        rate = self.chunks * self.chunk_size / (time.perf_counter() - start)
        self.finish()
        return {"rate": rate, "loss": loss, "peak_mib": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024}


Makers = dict[str, Callable[[], Configuration]]


def threads_label(threads: int) -> str:
    return "1 thread" if threads == 1 else f"{threads} threads"


def serve(configurations: Callable[[Job], Makers]) -> None:
    # Whatever the libraries print goes to the log.
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    made, trials, failures, turns = {}, {}, [], count()
    for name, make in configurations(json.loads(sys.argv[1])).items():
        try:
            made[name] = make()
            trials[name] = made[name].trial(turns)
        except Exception as error:
            traceback.print_exc()
            failures.append(f"{name} failed: {error!r:.200}")
    if not trials:
        sys.exit(failures[0])
    # The machine's speed drifts, so the leaders run again, close together.
    for name in sorted(trials, key=lambda name: -trials[name])[:FINALISTS]:
        trials[name] = max(trials[name], made[name].trial(turns))
    print(json.dumps({"trials": trials, "failures": failures}), file=replies)
    best = made[max(trials, key=lambda name: trials[name])]
    for _ in sys.stdin:
        print(json.dumps(best.round()), file=replies)
