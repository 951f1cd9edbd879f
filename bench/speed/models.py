"""The models that are trained beside a peer."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
CHUNK_ROWS = 8192  # what a peer trains on in one call
USUAL_ROWS = 61 * CHUNK_ROWS


def layers(*widths: int) -> int:
    return sum(inputs * units for inputs, units in zip(widths, widths[1:]))


@dataclass(frozen=True)
class Model:
    title: str
    graph: Path
    peers: tuple[str, ...]
    target: float  # times the fastest peer's rate
    kernels: str = ""  # the dense variables that start at random, in the order in which the peers make them
    multiply_adds: int = 0  # of a row's products, forward
    data: str = "clicks"
    renumbered: bool = False  # whether peers get a table of just the ids that occur
    tolerance: float = 0.001  # of the mean loss over USUAL_ROWS

    def node(self, op: str) -> dict[str, Any]:
        nodes: list[dict[str, Any]] = json.loads(self.graph.read_bytes())["nodes"]
        return next(node for node in nodes if node["op"] == op)

    def flops(self) -> int:
        """Of a row, forward and for both gradients."""
        return 3 * 2 * self.multiply_adds


def criteo(name: str) -> Path:
    return ROOT / "bench" / "graphs" / f"criteo-{name}.json"


def sample(title: str, kernels: str, multiply_adds: int, data: str = "clicks", tolerance: float = 0.001) -> Model:
    graph = ROOT / "samples" / "models" / f"{title.lower()}.json"
    return Model(
        title, graph, ("tensorflow", "torch"), 2, kernels, multiply_adds, data, renumbered=True, tolerance=tolerance
    )


MODELS = {
    "deepfm": Model(
        "DeepFM", criteo("deepfm"), ("tensorflow",), 2, "h1/kernel h2/kernel deep/kernel", layers(429, 256, 128, 1)
    ),
    "fm": Model("FM", criteo("fm"), ("tensorflow",), 4),
    "lr": Model("logistic regression", criteo("lr"), ("vowpalwabbit",), 4, tolerance=0.0025),  # it has no batches
    "dlrm": sample(
        "DLRM",
        "bottom/0/kernel bottom/1/kernel logit/0/kernel logit/1/kernel logit/2/kernel",
        layers(13, 32, 8) + 351 * 8 + layers(8 + 351, 64, 32, 1),
        tolerance=0.0015,  # the table's random start alone moves it by half of that
    ),
    "dcn-v2": sample(
        "DCN-v2",
        "deep/0/kernel deep/1/kernel crossed/0/down crossed/0/up crossed/1/down crossed/1/up logit/kernel",
        layers(221, 64, 32) + 2 * layers(221, 16, 221) + layers(221 + 32, 1),
    ),
    "din": sample(
        "DIN",
        "interest/0/kernel interest/score/kernel logit/0/kernel logit/1/kernel logit/2/kernel",
        20 * (layers(64, 16, 1) + 16) + layers(48, 64, 32, 1),
        "histories",
    ),
}
