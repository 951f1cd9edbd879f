"""Prints, as JSON, the bytes a second of a copy within the device's memory, and the seconds of EmbeddingBag's sums."""

from __future__ import annotations

import argparse
import json
import statistics
import time
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

ROUNDS, CALLS = 5, 10


def seconds_of(work: Callable[[], Tensor]) -> float:
    """Calls are queued back to back, so that the device never waits for Python."""
    rounds = []
    for _ in range(1 + ROUNDS):
        start = time.perf_counter()
        for _ in range(CALLS):
            result = work()
        if result.is_cuda:
            torch.cuda.synchronize(result.device)
        rounds.append((time.perf_counter() - start) / CALLS)
    return statistics.median(rounds[1:])


def copy_rate(floats: Tensor) -> float:
    """Counts the bytes read and those written."""
    target = torch.empty_like(floats)
    return float(2 * floats.nbytes / seconds_of(lambda: target.copy_(floats)))


def lookup_seconds(table: Tensor, bags: int, bag_size: int) -> float:
    ids = torch.randint(len(table), (bags * bag_size,), device=table.device)
    offsets = torch.arange(0, len(ids), bag_size, device=table.device)
    return seconds_of(lambda: functional.embedding_bag(ids, table, offsets, mode="sum"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device")
    for name in ("table_mib", "bags", "bag_size"):
        parser.add_argument(name, type=int)
    parser.add_argument("dims", type=int, nargs="+")
    args = parser.parse_args()
    floats = torch.rand(args.table_mib * 2**20 // 4, device=args.device)
    lookups = {dim: lookup_seconds(floats.view(-1, dim), args.bags, args.bag_size) for dim in args.dims}
    print(json.dumps({"copy_rate": copy_rate(floats), "lookup_seconds": lookups}))


if __name__ == "__main__":
    main()
