"""Multi-hot lookups with their updates: bench/lookup_update, beside a peer that repeats its recorded steps."""

from __future__ import annotations

import json
from array import array
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from speed.contest import fastest
from speed.processes import limit, run
from speed.scratch import Bench
from speed.table import Outcome, Row, alternate, rate, ratio

TARGET, STEPS = 1.5, 200
TOLERANCE = 1e-4  # of the largest sum; one step that is left out moves the sums by much more
RULES = {"sgd": "SGD", "rowwise_adagrad": "row-wise Adagrad"}


def read_floats(path: Path) -> list[float]:
    return array("f", path.read_bytes()).tolist()


def compare_sums(ours: list[float], theirs: list[float]) -> tuple[str, str]:
    """Returns a row's check and its problem."""
    largest = max(map(abs, theirs))
    gaps = [abs(a - b) / largest for a, b in zip(ours, theirs)]
    agree = len(ours) == len(theirs) and all(gap <= TOLERANCE for gap in gaps)
    return f"sums within {max(gaps):.0e}, tolerance {TOLERANCE:.0e}", "" if agree else "sums differ"


def compare_case(bench: Bench, ids: str, rule: str, tables: list[str]) -> Iterator[Row]:
    title = f"lookup and update, {ids} ids, {RULES[rule]}"
    command = [bench.build / "bench" / "lookup_update", "--ids", ids, "--rule", rule, "--steps", STEPS]
    folders = {table: bench.folder(f"lookup/{table}") for table in tables}
    recorded = [run(*command, "--table", table, "--record", folder) for table, folder in folders.items()]
    folder = folders[tables[0]]
    job = json.loads(recorded[0].output) | {"rule": rule, "data": str(folder)}

    def weft(table: str) -> Outcome:
        return Outcome(json.loads(run(*command, "--table", table).output)["ids_per_second"])

    with fastest(bench, title, ["torch"], "lookup", job) as peer:
        sides = [partial(weft, table) for table in tables]
        *ours, theirs = alternate(bench.rounds, *sides, peer)
    for table, our in zip(tables, ours):
        check, problem = compare_sums(read_floats(folders[table] / "sums.f32"), read_floats(folder / "peer.f32"))
        cells = f"{title}, {table} table", f"{rate(our) / 1e6:.1f}M ids/s", f"{peer.best}: {rate(theirs) / 1e6:.1f}M"
        yield Row(*cells, ratio(our, theirs), TARGET, check=check, problem=problem)
    if ids == "uniform" and rule == "sgd":
        [most] = alternate(bench.rounds, partial(limit, bench.build, "rows"))
        against = f"random 256-byte read-modify-writes: {rate(most) / 1e6:.1f}M"
        share = rate(ours[0]) / rate(most)
        yield Row("the fixed table's rows", f"{rate(ours[0]) / 1e6:.1f}M ids/s", against, share, form="{:.0%}")


def compare(bench: Bench) -> Iterator[Row]:
    yield from compare_case(bench, "uniform", "sgd", ["fixed", "hash"])
    yield from compare_case(bench, "uniform", "rowwise_adagrad", ["fixed"])
    yield from compare_case(bench, "zipf", "rowwise_adagrad", ["fixed"])
