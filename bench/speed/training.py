"""Trains a model for an epoch: Weft as a whole process from text, beside the fastest peer."""

from __future__ import annotations

import shutil
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import median

from speed.contest import fastest
from speed.models import MODELS, USUAL_ROWS, Model
from speed.processes import WeftTraining, limit, run
from speed.scratch import Bench
from speed.table import Outcome, Row, alternate, compare_losses, rate, ratio

DEEPFM_SHARE_OF_PEAK, DEEPFM_MIB = 0.6, 550


def batch_flags(model: Model, batch: int) -> list[str]:
    return ["--set", f"{model.node('read')['name']}.batch_size={batch}"]


def export_kernels(bench: Bench, model: Model, text: Path) -> list[str]:
    """Peers start from Weft's kernels, because other random ones move the loss as much as a layer left untrained."""
    weft, folder = bench.build / "weft", bench.folder("kernels")
    untrained = folder / model.graph.stem
    shutil.rmtree(untrained, ignore_errors=True)
    run(weft, "train", model.graph, "--data", text, "--steps", 1, "--set", "step.learning_rate=0", "--out", untrained)
    paths = {name: folder / f"{i}.npy" for i, name in enumerate(model.kernels.split())}
    for name, path in paths.items():
        run(weft, "inspect", untrained, name, "--export", path)
    return [str(path) for path in paths.values()]


def share_of_peak(model: Model, ours: Sequence[Outcome], peaks: Sequence[Outcome], target: float | None) -> Row:
    weft, peak = f"{rate(ours) * model.flops() / 1e9:.0f} GFLOP/s", f"the FMA peak: {rate(peaks) / 1e9:.0f}"
    return Row(f"{model.title}'s products", weft, peak, ratio(ours, peaks) * model.flops(), target, "{:.0%}")


def memory(model: Model, ours: Sequence[Outcome], theirs: Sequence[Outcome], peer: str) -> Row:
    our, their = (median(outcome.peak_mib for outcome in side) for side in (ours, theirs))
    cells = f"{model.title}'s peak memory", f"{our:,.0f} MiB", f"{peer}: {their:,.0f}"
    return Row(*cells, our, DEEPFM_MIB, "{:,.0f} MiB", at_most=True)


def compare(name: str, bench: Bench) -> Iterator[Row]:
    model = MODELS[name]
    data, optimizer = bench.data(model.data, bench.rows), model.node("adagrad")
    batch = bench.batch or model.node("read")["batch_size"]
    job = {"model": name, "data": str(data), "batch": batch, "renumbered": model.renumbered}
    job |= {key: optimizer[key] for key in ("learning_rate", "initial_accumulator")}
    job["kernels"] = export_kernels(bench, model, data / "rows.tsv")
    with fastest(bench, model.title, model.peers, "training", job) as peer:
        weft = WeftTraining(bench.build, model.graph, data / "rows.tsv", *batch_flags(model, batch))
        peaks, ours, theirs = alternate(bench.rounds, partial(limit, bench.build, "flops"), weft, peer)

    # The sides differ most in the first steps, which weigh more in a shorter run.
    check, problem = compare_losses(ours, theirs, model.tolerance * max(1, USUAL_ROWS / bench.rows))
    cells = f"{model.title}, batch {batch}", f"{rate(ours):,.0f} rows/s", f"{peer.best}: {rate(theirs):,.0f}"
    yield Row(*cells, ratio(ours, theirs), model.target, check=check, problem=problem)
    if model.multiply_adds:
        yield share_of_peak(model, ours, peaks, DEEPFM_SHARE_OF_PEAK if name == "deepfm" else None)
    if name == "deepfm":
        yield memory(model, ours, theirs, peer.best.partition(",")[0])
