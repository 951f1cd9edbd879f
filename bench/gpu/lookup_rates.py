"""Sets the bytes a second of Weft's lookups, and of PyTorch's, against those of a plain copy on the same device."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from jobs import Failure, Row, Runner

DIMS = (64, 128)
BAG_SIZE = 20


class Lookups(NamedTuple):
    table_mib: int
    bags: int

    def describe(self, dim: int, seconds: float, copy_rate: float) -> str:
        """Only the rows that are read and the sums that are written count as traffic."""
        rate = self.bags * (BAG_SIZE + 1) * dim * 4 / seconds
        share = "" if math.isnan(copy_rate) else f"  {rate / copy_rate:.0%} of the copy"
        return f"{rate / 1e9:>10,.1f} GB/s   {seconds * 1e3:7.3f} ms{share}"


def time_weft(runner: Runner, size: Lookups, kind: str, dim: int) -> float:
    setup = runner.setup
    program, path = setup.programs / "bench" / "lookup_profile", setup.scratch / "lookups.json"
    runner.run(program, setup.device, kind, dim, *size, BAG_SIZE, path).require_success()
    profile = json.loads(path.read_bytes())
    node = next(node for node in profile["nodes"] if node["name"] == "sums")
    runner.note(f"{json.dumps(node)}\n{json.dumps(profile['timeline'])}")
    seconds = node["seconds"] / profile["threads"] if setup.device == "cpu" else node.get("gpu_seconds")
    if not seconds:
        raise Failure(f"the profile shows no time on {setup.device}")
    return float(seconds / node["calls"])


def compare_lookups(runner: Runner, size: Lookups, *, with_torch: bool) -> Iterator[Row]:
    copy_rate = math.nan
    if with_torch:
        outcome = runner.python(
            Path(__file__).with_name("torch_lookups.py"), runner.setup.device, *size, BAG_SIZE, *DIMS
        )
        for peer in outcome.objects():
            copy_rate = peer["copy_rate"]
            yield Row("a copy, read and written", f"{copy_rate / 1e9:>10,.1f} GB/s")
            for dim, seconds in peer["lookup_seconds"].items():
                yield Row(f"PyTorch EmbeddingBag, dim {dim}", size.describe(int(dim), seconds, copy_rate))
        if outcome.status:
            yield Row("PyTorch", outcome.complaint(), failed=True)
    for kind, dim in ((kind, dim) for kind in ("indexed", "hash") for dim in DIMS):
        title = f"Weft {kind} table, dim {dim}"
        try:
            yield Row(title, size.describe(dim, time_weft(runner, size, kind, dim), copy_rate))
        except Failure as failure:
            yield Row(title, str(failure), failed=True)
