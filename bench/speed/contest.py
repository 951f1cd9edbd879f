"""Finds the fastest configuration among the peers that install."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from speed.processes import CORES, BenchError, Worker, progress
from speed.scratch import Bench

# Huge pages, and a heap that keeps what is freed.
ENVIRONMENT = {
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1:glibc.malloc.mmap_threshold=33554432:"
    "glibc.malloc.trim_threshold=1073741824",
    "THP_MEM_ALLOC_ENABLE": "1",
}


def start(bench: Bench, peer: str, work: str, job: dict[str, Any]) -> Iterator[Worker]:
    python = bench.python("numpy", peer)
    if peer == "torch":
        try:
            bench.python("fbgemm")
        except BenchError as error:
            bench.notes.append(str(error))
    environment = ENVIRONMENT | {"TORCHINDUCTOR_CACHE_DIR": str(bench.folder("inductor"))}
    counts = sorted({1, CORES}, reverse=True)
    # TensorFlow keeps the threads that it starts with.
    for threads in [[count] for count in counts] if peer == "tensorflow" else [counts]:
        log = bench.folder("logs") / f"{peer}-{work}-{threads[0]}.log"
        progress(f"trying {peer}'s configurations")
        yield Worker(python, f"{peer}_{work}", job | {"threads": threads}, environment, log)


@contextmanager
def fastest(bench: Bench, title: str, peers: Sequence[str], work: str, job: dict[str, Any]) -> Iterator[Worker]:
    """Notes every trial's rate, and whatever could not be tried."""
    workers: list[Worker] = []
    trials: dict[str, float] = {}
    try:
        for peer in peers:
            try:
                for worker in start(bench, peer, work, job):
                    trials |= worker.trials
                    bench.notes += [f"{title}: {failure}" for failure in worker.failures]
                    workers = sorted([*workers, worker], key=lambda each: -each.trials[each.best])
                    if len(workers) > 1:
                        workers.pop().close()
            except BenchError as error:
                bench.notes.append(f"{title}: {error}")
        if not workers:
            raise BenchError("no peer ran")
        rates = "; ".join(f"{name}: {rate:,.0f}" for name, rate in sorted(trials.items(), key=lambda item: -item[1]))
        bench.notes.append(f"{title}, rates in the trial. {rates}.")
        yield workers[0]
    finally:
        for worker in workers:
            worker.close()
