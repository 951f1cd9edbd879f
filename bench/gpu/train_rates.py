"""Times the training of a graph in bench/graphs by Weft and by PyTorch, on the same rows."""

from __future__ import annotations

import json
import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from jobs import ROOT, Failure, Outcome, Row, Runner, with_host_tables

# The two sides start from different random weights.
LOSS_TOLERANCE = 0.02
SLOW_EPOCHS = 2


class Workload(NamedTuple):
    batch: int
    steps: int  # in an epoch
    epochs: int


class Way(NamedTuple):
    """One way for Weft to train."""

    title: str
    place: str = "device"  # or "split", or "cpu"
    tf32: bool = False
    cache: bool = False


WAYS = {
    "gpu": Way("from text"),
    "cached": Way("from parsed rows", cache=True),
    "tf32": Way("from text, TF32", tf32=True),
    "host": Way("tables in host memory", place="split"),
    "cpu": Way("CPU alone", place="cpu"),
}


class Run(NamedTuple):
    """Each epoch's time and mean loss."""

    seconds: list[float]
    losses: list[float]

    @property
    def epoch_seconds(self) -> float:
        """The first epoch is the warm-up."""
        return statistics.median(self.seconds[1:])

    def describe(self, work: Workload) -> str:
        step = self.epoch_seconds / work.steps
        return f"{work.batch / step:>10,.0f} rows/s {step * 1e3:7.3f} ms  loss {self.losses[-1]:.4f}"


def write_data(runner: Runner, work: Workload) -> Outcome:
    return runner.python(
        ROOT / "bench" / "clicks.py", runner.setup.scratch, "--rows", work.batch * work.steps, "--no-vw"
    )


def write_graph(runner: Runner, model: str, work: Workload, way: Way) -> Path:
    graph = json.loads((ROOT / "bench" / "graphs" / f"criteo-{model}.json").read_bytes())
    graph["nodes"][0] |= {"batch_size": work.batch, "cache": way.cache}
    graph["collections"]["metrics"] = ["loss"]  # PyTorch computes no AUC either
    path = runner.setup.scratch / f"{model}.json"
    path.write_text(json.dumps(with_host_tables(graph, runner.setup.device) if way.place == "split" else graph))
    return path


def weft_arguments(runner: Runner, model: str, work: Workload, way: Way) -> list[object]:
    device = {"device": ["--device", runner.setup.device], "split": [], "cpu": ["--device", "cpu"]}[way.place]
    data = f"--data={runner.setup.scratch / 'clicks.tsv'}"
    return [write_graph(runner, model, work, way), data, *device, *["--tf32"] * way.tf32]


def train_weft(runner: Runner, model: str, work: Workload, way: Way) -> Run:
    epochs = work.epochs if way.place == "device" else SLOW_EPOCHS
    arguments = [*weft_arguments(runner, model, work, way), "--epochs", epochs, "--no-save", "--metrics", "-"]
    outcome = runner.run(runner.setup.weft, "train", *arguments).require_success()
    ends = [line for line in outcome.objects() if line.get("event") == "epoch"]
    if len(ends) != epochs or ends[-1]["rows"] != epochs * work.steps * work.batch:
        raise Failure(f"it did not report {epochs} whole epochs")
    times = [0, *(end["seconds"] for end in ends)]
    return Run([after - before for before, after in zip(times, times[1:])], [end["loss"] for end in ends])


def profile_weft(runner: Runner, model: str, work: Workload) -> Row:
    arguments = [*weft_arguments(runner, model, work, WAYS["gpu"]), "--epochs", 3, "--warm-up", work.steps]
    outcome = runner.run(runner.setup.weft, "profile", *arguments)
    return Row(
        "Weft's profile", outcome.complaint() if outcome.status else f"in {runner.log.name}", outcome.status != 0
    )


def fastest_eager(peers: list[Any], *, tf32: bool) -> Run | None:
    runs = [Run(peer["seconds"], peer["losses"]) for peer in peers if peer["tf32"] == tf32 and not peer["captured"]]
    return min(runs, key=lambda run: run.epoch_seconds, default=None)


def judge(title: str, run: Run, peer: Run | None, work: Workload) -> Row:
    if not peer:
        return Row(title, run.describe(work))
    theirs = peer.losses[len(run.losses) - 1]
    agrees = abs(run.losses[-1] - theirs) <= LOSS_TOLERANCE * theirs
    ratio = peer.epoch_seconds / run.epoch_seconds
    return Row(title, f"{run.describe(work)} {'~' if agrees else 'NOT'} {theirs:.4f}  {ratio:.2f}x eager", not agrees)


def compare_training(runner: Runner, model: str, work: Workload, ways: list[str]) -> Iterator[Row]:
    """`ways` holds keys of WAYS, and may hold "torch" and "profile"."""
    peers = []
    if "torch" in ways:
        options = ["--device", runner.setup.device, "--batch", work.batch, "--epochs", work.epochs]
        script, arrays = Path(__file__).with_name("torch_training.py"), runner.setup.scratch / "clicks.npz"
        outcome = runner.python(script, model, arrays, *options, *["--tf32"] * ("tf32" in ways))
        peers = list(outcome.objects())
        for peer in peers:
            run = Run(peer["seconds"], peer["losses"])
            yield judge(f"PyTorch {peer['title']}", run, fastest_eager(peers, tf32=peer["tf32"]), work)
        if outcome.status:
            yield Row("PyTorch", outcome.complaint(), failed=True)
    for way in (way for name, way in WAYS.items() if name in ways):
        try:
            run = train_weft(runner, model, work, way)
            yield judge(f"Weft {way.title}", run, fastest_eager(peers, tf32=way.tf32), work)
        except Failure as failure:
            yield Row(f"Weft {way.title}", str(failure), failed=True)
    if "profile" in ways:
        yield profile_weft(runner, model, work)
