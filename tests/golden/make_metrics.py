"""Writes tests/conformance/golden/metrics.json, with values from scikit-learn."""

from __future__ import annotations

import json
import random
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import sklearn
from sklearn import metrics

ROWS, BATCH = 48, 16


class Row(NamedTuple):
    p: float
    label: int
    weight: float
    user: int
    name: str
    a: float
    b: float
    c: float
    kind: int


Weights = list[float] | None
Measure = Callable[[list[Row], Weights], Any]


def draw_row(draw: random.Random) -> Row:
    """Scores are sixteenths, so that some tie, and each is the same in float32."""
    p = draw.randint(1, 15) / 16
    user = draw.randrange(9)
    a, b, c = (draw.randint(-3, 3) / 2 for _ in range(3))
    label = int(draw.random() < p)
    return Row(p, label, draw.randint(0, 12) / 4, user, f"user{user}", a, b, c, draw.randrange(3))


def labels(rows: list[Row]) -> list[int]:
    return [row.label for row in rows]


def scores(rows: list[Row]) -> list[float]:
    return [row.p for row in rows]


def auc(rows: list[Row], weights: Weights) -> Any:
    return metrics.roc_auc_score(labels(rows), scores(rows), sample_weight=weights)


def grouped_auc(rows: list[Row], _: Weights) -> Any:
    groups = [[row for row in rows if row.user == user] for user in {row.user for row in rows}]
    mixed = [group for group in groups if len(set(labels(group))) == 2]
    return sum(len(group) * auc(group, None) for group in mixed) / sum(map(len, mixed))


def calibration(rows: list[Row], weights: Weights) -> Any:
    """Both are positive, so their mean distances from 0 are their means."""
    zeros = [0] * len(rows)
    predicted, seen = (
        metrics.mean_absolute_error(zeros, values, sample_weight=weights) for values in (scores(rows), labels(rows))
    )
    return predicted / seen


def accuracy_above(threshold: float) -> Measure:
    return lambda rows, weights: metrics.accuracy_score(
        labels(rows), [int(row.p > threshold) for row in rows], sample_weight=weights
    )


def class_accuracy(rows: list[Row], weights: Weights) -> Any:
    chosen = [[row.a, row.b, row.c].index(max(row.a, row.b, row.c)) for row in rows]
    return metrics.accuracy_score([row.kind for row in rows], chosen, sample_weight=weights)


def rmse(rows: list[Row], weights: Weights) -> Any:
    return metrics.mean_squared_error(labels(rows), scores(rows), sample_weight=weights) ** 0.5


def log_loss(rows: list[Row], weights: Weights) -> Any:
    return metrics.log_loss(labels(rows), scores(rows), sample_weight=weights)


COLUMNS: dict[str, dict[str, Any]] = {
    "p": {"type": "float32"},
    "label": {"type": "int64"},
    "weight": {"type": "float32"},
    "kind": {"type": "int64"},
    "classes": {"type": "float32", "from": ["a", "b", "c"]},
    "integers": {"type": "int64", "from": "user"},
    "ids": {"type": "id", "from": "user"},
    "strings": {"type": "string", "from": "name"},
    "bags": {"type": "string", "from": "name", "sparse": True},
}


def make_case(op: str, inputs: list[str], measure: Measure, **attributes: float) -> dict[str, Any]:
    draw = random.Random(1)
    rows = [draw_row(draw) for _ in range(ROWS)]
    weights = [row.weight for row in rows] if "weight" in inputs else None
    columns = [{"name": name, **COLUMNS[name]} for name in inputs]
    reader = {"name": "data", "op": "read", "files": "data.csv", "batch_size": BATCH, "columns": columns}
    metric = {"name": "y", "op": op, "inputs": [f"data:{name}" for name in inputs], **attributes}
    return {
        "name": f"{op} of {', '.join(inputs)} {attributes or ''}".strip(),
        "source": f"scikit-learn {sklearn.__version__}, on the rows so far",
        "graph": {"weft": 1, "nodes": [reader, metric]},
        "files": {"data.csv": "".join(",".join(map(str, row)) + "\n" for row in [Row._fields, *rows])},
        "runs": [{"y": float(measure(rows[:end], weights and weights[:end]))} for end in range(BATCH, ROWS + 1, BATCH)],
        "rtol": 2e-7,
        "atol": 0,
    }


def main() -> None:
    cases = [make_case("grouped_auc", ["p", "label", by], grouped_auc) for by in ("integers", "ids", "strings", "bags")]
    for weight in ([], ["weight"]):
        pair = ["p", "label", *weight]
        cases += [
            make_case("auc", pair, auc),
            make_case("calibration", pair, calibration),
            make_case("accuracy", pair, accuracy_above(0.5)),
            make_case("accuracy", pair, accuracy_above(0.25), threshold=0.25),
            make_case("accuracy", ["classes", "kind", *weight], class_accuracy),
            make_case("rmse", pair, rmse),
            make_case("mean_log_loss", pair, log_loss),
        ]
    path = Path(__file__).resolve().parents[1] / "conformance" / "golden" / "metrics.json"
    path.write_text("[\n" + ",\n".join(map(json.dumps, cases)) + "\n]\n")


if __name__ == "__main__":
    main()
