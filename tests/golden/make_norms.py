#!/usr/bin/env python3
"""Write tests/conformance/golden/norms.json: what PyTorch gives for norms, activations and comparisons."""

from __future__ import annotations

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

Json = dict[str, Any]
Tensors = dict[str, Tensor]
# From x, the node's variables, and whether the run trains.
Layer = Callable[[Tensor, Tensors, bool], Tensor]

RATE = 0.125
STARTS = {"scale": 1.0, "offset": 0.0, "mean": 0.0, "variance": 1.0}
AVERAGES = ("mean", "variance")


def draw(*shape: int) -> Tensor:
    """Multiples of 1/16, which both float32 and JSON hold exactly."""
    return (torch.randn(shape, dtype=torch.float64) * 24).round() / 16


def node(name: str, op: str, *inputs: str, **attributes: Any) -> Json:
    return {"name": name, "op": op, "inputs": list(inputs), **attributes}


def constant(name: str, value: Tensor) -> Json:
    return node(name, "constant", value=value.tolist())


def expect(value: Tensor) -> Any:
    return [expect(item) for item in value] if value.dim() else float(f"{value.item():.8g}")


def case(name: str, nodes: list[Json], runs: list[Json]) -> Json:
    graph = {"weft": 1, "nodes": nodes}
    source = f"PyTorch {torch.__version__}"
    return {"name": name, "source": source, "graph": graph, "rtol": 1e-4, "atol": 1e-5, "runs": runs}


def standardize(x: Tensor, parts: Tensors, training: bool, momentum: float, epsilon: float) -> Tensor:
    rows = x.reshape(-1, x.shape[-1])
    by_batch = training and len(rows) > 1
    result = functional.batch_norm(rows, parts["mean"], parts["variance"], None, None, by_batch, 1 - momentum, epsilon)
    return result.reshape(x.shape)


def batch_norm(momentum: float = 0.9, epsilon: float = 1e-5) -> Layer:
    return lambda x, parts, training: (
        standardize(x, parts, training, momentum, epsilon) * parts["scale"] + parts["offset"]
    )


def dice(momentum: float = 0.9, epsilon: float = 1e-8) -> Layer:
    def layer(x: Tensor, parts: Tensors, training: bool) -> Tensor:
        p = torch.sigmoid(standardize(x, parts, training, momentum, epsilon))
        result: Tensor = p * x + (1 - p) * parts["alpha"] * x
        return result

    return layer


def layer_norm(epsilon: float = 1e-5) -> Layer:
    return lambda x, parts, _: functional.layer_norm(x, x.shape[-1:], parts["scale"], parts["offset"], epsilon)


def prelu(x: Tensor, parts: Tensors, _: bool) -> Tensor:
    return functional.prelu(x.reshape(-1, x.shape[-1]), parts["alpha"]).reshape(x.shape)


def l2_normalize(axis: int = -1) -> Layer:
    return lambda x, _parts, _: functional.normalize(x, dim=axis)


def layer_case(op: str, layer: Layer, x: Tensor, starts: dict[str, float], **attributes: Any) -> Json:
    """Evaluates, trains for two steps and evaluates twice, with every value, gradient and variable."""
    upstream = draw(*x.shape)
    parts = {name: torch.full(x.shape[-1:], start, dtype=x.dtype) for name, start in starts.items()}
    trained = {"x": x} | {f"y/{name}": part for name, part in parts.items() if name not in AVERAGES}
    nodes = [
        node("x", "variable", init=x.tolist()),
        constant("upstream", upstream),
        node("y", op, "x", **attributes),
        node("train", "sgd", "y", "upstream", learning_rate=RATE),
        *(node(f"by_{name}", "gradient", "y", name, "upstream") for name in trained),
    ]
    runs = []
    for training in (False, True, True, False, False):
        run: Json = {f"y/{name}": expect(part) for name, part in parts.items()}
        leaves = [tensor.requires_grad_() for tensor in trained.values()]
        y = layer(x, parts, training)
        gradients = torch.autograd.grad(y, leaves, upstream)
        run |= {"y": expect(y)} | {f"by_{name}": expect(g) for name, g in zip(trained, gradients, strict=True)}
        if training:
            run["train"] = None
            for leaf, gradient in zip(leaves, gradients, strict=True):
                leaf.data -= RATE * gradient
        runs.append(run)
    return case(f"{op} of {list(x.shape)} with {attributes}", nodes, runs)


def shared_case() -> Json:
    """Two uses of one batch_norm in a run."""
    a, b = draw(4, 3), draw(5, 3)
    parts = {name: torch.full((3,), start, dtype=a.dtype) for name, start in STARTS.items()}
    nodes = [
        constant("a", a),
        constant("b", b),
        node("first", "norm", "a"),
        node("second", "norm", "b", share="first"),
        node("both", "concat", "first", "second", axis=0),
        node("train", "sgd", "both", learning_rate=0),
    ]
    runs = []
    for training in (True, True, False):
        run: Json = {f"first/y/{name}": expect(parts[name]) for name in AVERAGES}
        run["both"] = expect(torch.cat([batch_norm()(x, parts, training) for x in (a, b)]))
        runs.append(run | {"train": None} if training else run)
    result = case("batch_norm shared between two uses of a block", nodes, runs)
    result["graph"]["blocks"] = {"norm": {"inputs": ["x"], "nodes": [node("y", "batch_norm", "x")], "outputs": ["y"]}}
    return result


def zero_vector_case() -> Json:
    x = torch.tensor([[0.0, 0.0], [3.0, -4.0], [3e25, 4e25]], dtype=torch.float64, requires_grad=True)
    y = functional.normalize(x)
    nodes = [constant("x", x), node("y", "l2_normalize", "x"), node("dx", "gradient", "y", "x")]
    run = {"y": expect(y), "dx": expect(torch.autograd.grad(y.sum(), x)[0])}
    return case("l2_normalize of a vector of zeros, and of one whose squares overflow", nodes, [run])


def dropout_case() -> Json:
    """Masks differ between libraries, so this checks what does not depend on the mask."""
    x = torch.ones(4096, dtype=torch.float64, requires_grad=True)
    nodes = [
        node("x", "variable", shape=[len(x)], init=1),
        node("y", "dropout", "x", rate=0.3),
        node("dx", "gradient", "y", "x"),
        node("train", "sgd", "y", learning_rate=0),
        node("minus_y", "neg", "y"),
        node("gap", "sub", "y", "dx"),
        node("squared_gap", "square", "gap"),
        *(node(f"most_{name}", "reduce_max", name) for name in ("y", "minus_y", "squared_gap")),
    ]
    runs = []
    for training in (False, True, False):
        y = functional.dropout(x, 0.3, training)
        gap = y - torch.autograd.grad(y.sum(), x)[0]
        values = {"y": y, "minus_y": -y, "squared_gap": gap * gap}
        run: Json = {f"most_{name}": expect(value.max()) for name, value in values.items()}
        runs.append(run | {"train": None} if training else run)
    return case("dropout's kept and dropped values, and its gradient's mask", nodes, runs)


def comparison_case() -> Json:
    a, b = draw(3, 1, 4).round(), draw(2, 4).round()
    functions = {
        "equal": torch.eq,
        "not_equal": torch.ne,
        "less": torch.lt,
        "less_equal": torch.le,
        "greater": torch.gt,
        "greater_equal": torch.ge,
    }
    nodes = [constant("a", a), constant("b", b), *(node(op, op, "a", "b") for op in functions)]
    return case("comparisons", nodes, [{op: expect(function(a, b).double()) for op, function in functions.items()}])


def where_case() -> Json:
    condition = torch.tensor([[1.0], [0.0], [-0.5]])
    a, b, upstream = draw(2, 1, 4).requires_grad_(), draw(4).requires_grad_(), draw(2, 3, 4)
    y = torch.where(condition != 0, a, b)
    da, db = torch.autograd.grad(y, (a, b), upstream)
    nodes = [
        *(constant(name, value) for name, value in {"c": condition, "a": a, "b": b, "upstream": upstream}.items()),
        node("y", "where", "c", "a", "b"),
        *(node(f"d{name}", "gradient", "y", name, "upstream") for name in "ab"),
    ]
    return case("where", nodes, [{"y": expect(y), "da": expect(da), "db": expect(db)}])


def main() -> None:
    torch.manual_seed(0)
    affine = {name: STARTS[name] for name in ("scale", "offset")}
    gated = {"alpha": 0.0} | {name: STARTS[name] for name in AVERAGES}
    cases = [
        layer_case("batch_norm", batch_norm(), draw(5, 3), STARTS),
        layer_case("batch_norm", batch_norm(0.5, 0.25), draw(2, 3, 2), STARTS, momentum=0.5, epsilon=0.25),
        layer_case("batch_norm", batch_norm(), draw(1, 3), STARTS),
        layer_case("dice", dice(), draw(5, 3), gated),
        layer_case("dice", dice(0.5, 0.25), draw(2, 3, 2), gated, momentum=0.5, epsilon=0.25),
        layer_case("layer_norm", layer_norm(), draw(3, 7), affine),
        layer_case("layer_norm", layer_norm(0.25), draw(2, 2, 3), affine, epsilon=0.25),
        layer_case("prelu", prelu, draw(2, 2, 3), {"alpha": 0.25}),
        layer_case("prelu", prelu, torch.tensor([-2.0, 0.0, 3.0], dtype=torch.float64), {"alpha": 0.25}),
        layer_case("l2_normalize", l2_normalize(), draw(3, 5), {}),
        layer_case("l2_normalize", l2_normalize(1), draw(2, 5, 2), {}, axis=1),
        shared_case(),
        zero_vector_case(),
        dropout_case(),
        comparison_case(),
        where_case(),
    ]
    path = Path(__file__).resolve().parent.parent / "conformance" / "golden" / "norms.json"
    path.write_text("[\n" + ",\n".join(json.dumps(one) for one in cases) + "\n]\n")


if __name__ == "__main__":
    main()
