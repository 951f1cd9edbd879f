"""Writes the DeepFM of graphs/criteo-deepfm.json for ONNX Runtime, from the arrays that bench/serve saved.

The model takes the row number of each id, so it needs no hash table. Ids that only the requests have get rows too,
with the values that Weft reads them as.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

COUNTS, FIELDS = 13, 26


def make_tables(folder: Path) -> dict[str, Any]:
    asked = np.fromfile(folder / "fields.raw", np.uint64)
    known = np.load(folder / "factors.ids.npy").astype(np.uint64)
    ids = np.concatenate([known, np.setdiff1d(asked, known)])
    order = np.argsort(ids)

    def rows_of(some: Any) -> Any:
        return order[np.searchsorted(ids, some, sorter=order)]

    indices = rows_of(asked)
    indices.astype(np.int64).tofile(folder / "indices.raw")
    tables = {}
    for name, looked_up in (("factors", "vectors"), ("weights", "linear")):
        rows = np.load(folder / f"{name}.npy")
        table = np.zeros((len(ids), rows.shape[1]), np.float32)
        table[indices] = np.fromfile(folder / f"{looked_up}.raw", np.float32).reshape(len(asked), -1)
        table[rows_of(np.load(folder / f"{name}.ids.npy").astype(np.uint64))] = rows
        tables[name] = table
    return tables


def make_nodes() -> list[Any]:
    def node(output: str, op: str, *inputs: str, **attributes: int) -> Any:
        return helper.make_node(op, inputs, [output], **attributes)

    return [
        node("vectors", "Gather", "factors", "indices"),
        node("linear", "Gather", "weights", "indices"),
        node("first", "ReduceSum", "linear", "axis"),
        node("flat", "Flatten", "vectors"),
        node("sums", "ReduceSum", "vectors", "axis", keepdims=0),
        node("sums_squared", "Mul", "sums", "sums"),
        node("all_pairs", "ReduceSum", "sums_squared", "axis"),
        node("squared", "Mul", "flat", "flat"),
        node("own_pairs", "ReduceSum", "squared", "axis"),
        node("pairs", "Sub", "all_pairs", "own_pairs"),
        node("second", "Mul", "pairs", "half"),
        # The counts are never negative, which spares the peer the rest of signed_log1p.
        node("shifted", "Add", "counts", "one"),
        node("scaled", "Log", "shifted"),
        node("x", "Concat", "flat", "scaled", axis=1),
        node("z1", "Gemm", "x", "h1.kernel", "h1.bias"),
        node("h1", "Relu", "z1"),
        node("z2", "Gemm", "h1", "h2.kernel", "h2.bias"),
        node("h2", "Relu", "z2"),
        node("deep", "Gemm", "h2", "deep.kernel", "deep.bias"),
        node("logit", "Sum", "first", "second", "deep"),
        node("click", "Sigmoid", "logit"),
    ]


def main() -> None:
    folder = Path(sys.argv[1])
    arrays = make_tables(folder)
    arrays["weights"] = arrays["weights"].ravel()
    arrays |= {"axis": np.array([1]), "half": np.array(0.5, np.float32), "one": np.array(1, np.float32)}
    for path in [*folder.glob("*.kernel.npy"), *folder.glob("*.bias.npy")]:
        arrays[path.stem] = np.load(path)
    graph = helper.make_graph(
        make_nodes(),
        "deepfm",
        [
            helper.make_tensor_value_info("counts", TensorProto.FLOAT, ["rows", COUNTS]),
            helper.make_tensor_value_info("indices", TensorProto.INT64, ["rows", FIELDS]),
        ],
        [helper.make_tensor_value_info("click", TensorProto.FLOAT, ["rows", 1])],
        [numpy_helper.from_array(array, name) for name, array in arrays.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.save(model, folder / "deepfm.onnx")


if __name__ == "__main__":
    main()
