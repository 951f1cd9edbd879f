"""How DeepFM's rate in Weft changes with the threads, the batch size and the amount of data."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import harmonic_mean

from speed.models import MODELS
from speed.processes import CORES, BenchError, WeftTraining
from speed.scratch import Bench
from speed.table import Outcome, Row, alternate, compare_losses, rate, ratio
from speed.training import batch_flags

DEEPFM = MODELS["deepfm"]
TWO_THREADS = 1.8
CLIFF = 0.5  # of the rate at batch 512
TENFOLD_TIME = 12


def deepfm(bench: Bench, data: Path, *flags: object) -> WeftTraining:
    return WeftTraining(bench.build, DEEPFM.graph, data / "rows.tsv", *flags)


def threads(bench: Bench) -> Iterator[Row]:
    if CORES < 2:
        raise BenchError("this needs two cores")
    data = bench.data("clicks", bench.rows)
    two, one = alternate(bench.rounds, *(deepfm(bench, data, "--threads", count) for count in (2, 1)))
    check, problem = compare_losses(two, one, tolerance=0)
    cells = "DeepFM on two threads", f"{rate(two):,.0f} rows/s", f"one thread: {rate(one):,.0f}"
    yield Row(*cells, ratio(two, one), TWO_THREADS, check=check, problem=problem)


def batches(bench: Bench) -> Iterator[Row]:
    data = bench.data("clicks", bench.rows)
    sides = (deepfm(bench, data, *batch_flags(DEEPFM, batch)) for batch in (32, 512, 8192))
    small, usual, large = alternate(bench.rounds, *sides)
    for batch, ours in (32, small), (8192, large):
        cells = f"DeepFM at batch {batch}", f"{rate(ours):,.0f} rows/s", f"batch 512: {rate(usual):,.0f}"
        yield Row(*cells, ratio(ours, usual), CLIFF)


def ten_in_a_row(side: WeftTraining) -> Outcome:
    """So that both sides are timed for as long. A shared host's speed changes from one second to the next."""
    return Outcome(harmonic_mean([side().rate for _ in range(10)]))


def growth(bench: Bench) -> Iterator[Row]:
    rows = bench.rows * 2 // 5
    few, many = (deepfm(bench, bench.data("click-text", count, ids=2 * count)) for count in (rows, 10 * rows))
    small, large = alternate(bench.rounds, partial(ten_in_a_row, few), many)
    times = f"{10 * rows / rate(large):.2f} s for {10 * rows:,} rows", f"{rows / rate(small):.2f} s for {rows:,}"
    yield Row("DeepFM on ten times the rows and ids", *times, 10 * ratio(small, large), TENFOLD_TIME, at_most=True)
