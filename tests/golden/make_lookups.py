"""Write tests/conformance/golden/lookups.json: lookups and their gradients, by TensorFlow."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import tensorflow as tf

TABLE = [[0.3, -0.4, 0.1], [1.9, -1.2, 0.5], [1.2, 1.5, -2.0], [0.7, 0.2, 0.1], [-1.3, -0.1, 0.9]]
IDS = [3, 1, 3, 0, 4, 1, 2]
ROWS = [0, 0, 0, 2, 3, 3, 3]
COLUMNS = [0, 1, 2, 0, 0, 1, 2]
ENDS = [3, 3, 4, 7]
WEIGHTS = [1.25, 0.5, 2.0, 0.75, 1.5, -0.25, 1.0]
UPSTREAM = [[0.3, -0.5, 1.0], [0.2, 0.9, -0.4], [-0.8, 0.1, 0.6], [0.5, 0.7, -0.9]]
SOURCE = f"TensorFlow {tf.__version__} embedding_lookup_sparse, by tests/golden/make_lookups.py"


def bags_of(values: Any) -> Any:
    return tf.SparseTensor(list(zip(ROWS, COLUMNS)), values, [len(ENDS), 3])


def expected(combiner: str, max_norm: float) -> dict[str, Any]:
    table, weights = tf.constant(TABLE), tf.constant(WEIGHTS)
    with tf.GradientTape() as tape:
        tape.watch([table, weights])
        out = tf.nn.embedding_lookup_sparse(
            table, bags_of(IDS), bags_of(weights), combiner=combiner, max_norm=max_norm or None
        )
    by_table, by_weights = tape.gradient(out, [table, weights], tf.constant(UPSTREAM))
    ids = list(dict.fromkeys(IDS))
    return {
        "out": out.numpy().tolist(),
        "by_table:ids": ids,
        "by_table:rows": tf.gather(tf.convert_to_tensor(by_table), ids).numpy().tolist(),
        "by_weights": by_weights.numpy().tolist(),
    }


def case(combiner: str, max_norm: float, padded: bool) -> dict[str, Any]:
    lookup = {"op": "embedding", "inputs": ["table", "bags"]}
    if padded:
        lookup = {"op": "padded_embedding", "inputs": ["table", "pad:ids", "pad:mask"]}
    nodes = [
        {"name": "table", "op": "embedding_table", "dim": 3, "rows": len(TABLE), "init": TABLE},
        {"name": "ids", "op": "constant", "dtype": "id", "value": IDS},
        {"name": "ends", "op": "constant", "dtype": "int32", "value": ENDS},
        {"name": "weights", "op": "constant", "value": WEIGHTS},
        {"name": "bags", "op": "sparse_from_segments", "inputs": ["ids", "ends", "weights"]},
        {"name": "pad", "op": "pad_sparse", "inputs": ["bags"], "max_length": 4},
        {"name": "out", **lookup, "combiner": combiner, "max_norm": max_norm},
        {"name": "upstream", "op": "constant", "value": UPSTREAM},
        {"name": "by_table", "op": "gradient", "inputs": ["out", "table", "upstream"]},
        {"name": "by_weights", "op": "gradient", "inputs": ["out", "weights", "upstream"]},
    ]
    return {
        "name": f"{lookup['op']} by {combiner}, with max_norm {max_norm}",
        "source": SOURCE,
        "graph": {"weft": 1, "nodes": nodes},
        "runs": [expected(combiner, max_norm)],
    }


def main() -> None:
    cases = [
        case(combiner, max_norm, padded)
        for combiner in ("sum", "mean", "sqrtn")
        for max_norm, padded in ((0, False), (1.5, False), (1.5, True))
    ]
    path = Path(__file__).parents[1] / "conformance" / "golden" / "lookups.json"
    path.write_text("[\n" + ",\n".join(json.dumps(c) for c in cases) + "\n]\n")


if __name__ == "__main__":
    main()
