#!/usr/bin/env python3
"""Write tests/conformance/golden/attention.json: PyTorch's values and gradients for stacked layers,
attention, and the softmax losses with integer labels. It needs PyTorch, which the tests do not.
"""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

OUTPUT = Path(__file__).resolve().parents[1] / "conformance" / "golden" / "attention.json"
MASK = [[1, 1, 1, 1], [1, 0, 1, 0], [0, 0, 0, 0]]


def rounded(value: Any) -> Any:
    return [rounded(item) for item in value] if isinstance(value, list) else float(f"{value:.8g}")


def random(*shape: int) -> Tensor:
    return (torch.randint(-99, 100, shape).double() / 100).requires_grad_()


class Case:
    """A graph whose node `y` is compared with PyTorch, as is its gradient by every float it reads."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.nodes: list[dict[str, Any]] = []
        self.feeds: list[str] = []
        self.floats: dict[str, Tensor] = {}
        self.trains = False

    def constant(self, name: str, value: Any, dtype: str = "float32") -> Tensor:
        self.nodes.append({"name": name, "op": "constant", "dtype": dtype, "value": value})
        return torch.tensor(value)

    def input(self, name: str, *shape: int) -> Tensor:
        self.floats[name] = random(*shape)
        self.constant(name, self.floats[name].tolist())
        return self.floats[name]

    def part(self, suffix: str, *shape: int) -> Tensor:
        name = f"y/{suffix}"
        self.floats[name] = random(*shape)
        self.feeds += ["--feed", f"{name}={self.floats[name].tolist()}"]
        return self.floats[name]

    def layer(self, name: str, x: Tensor, units: int, activation: str = "none") -> Tensor:
        x = x @ self.part(f"{name}/kernel", x.shape[-1], units) + self.part(f"{name}/bias", units)
        if activation not in ("prelu", "dice"):
            return x if activation == "none" else getattr(torch, activation)(x)
        alpha = self.part(f"{name}/alpha", units)
        rows = x.reshape(-1, units)
        if activation == "prelu":
            return functional.prelu(rows, alpha).reshape(x.shape)
        self.trains = True
        p = torch.sigmoid(functional.batch_norm(rows, None, None, training=True, eps=1e-8)).reshape(x.shape)
        return p * x + (1 - p) * alpha * x

    def finish(self, y: Tensor, op: str, **attributes: Any) -> dict[str, Any]:
        self.nodes.append({"name": "y", "op": op, "inputs": [node["name"] for node in self.nodes], **attributes})
        upstream = random(*y.shape)
        self.constant("upstream", upstream.tolist())
        expected = {"y": rounded(y.tolist())}
        for name, gradient in zip(self.floats, torch.autograd.grad(y, list(self.floats.values()), upstream)):
            self.nodes.append({"name": f"by/{name}", "op": "gradient", "inputs": ["y", name, "upstream"]})
            expected[f"by/{name}"] = rounded(gradient.tolist())
        if self.trains:  # Dice uses the batch's statistics in a run that updates anything.
            self.nodes.append({"name": "other", "op": "variable"})
            self.nodes.append(
                {"name": "train", "op": "sgd", "inputs": ["other"], "learning_rate": 1, "variables": ["other"]}
            )
            expected["train"] = None
        return {
            "name": self.name,
            "source": f"PyTorch {torch.__version__}",
            "graph": {"weft": 1, "nodes": self.nodes},
            "args": self.feeds,
            "rtol": 1e-4,
            "atol": 1e-5,
            "runs": [expected],
        }


def softmax_where(x: Tensor, mask: Tensor, axis: int) -> Tensor:
    return torch.softmax(x.masked_fill(mask == 0, -1e300), axis) * (mask != 0)


def mlp(activation: str, last: str) -> dict[str, Any]:
    case = Case(f"mlp with {activation}, then {last}")
    x = case.layer("0", case.input("x", 5, 3), 4, activation)
    x = case.layer("1", x, 3, activation)
    y = case.layer("2", x, 2, activation if last == "same" else last)
    return case.finish(y, "mlp", units=[4, 3, 2], activation=activation, last_activation=last)


def cross_layer() -> dict[str, Any]:
    case = Case("cross_layer, three times")
    x = x0 = case.input("x0", 2, 3)
    for i in range(3):
        x = x0 * case.layer(str(i), x, 3) + x
    return case.finish(x, "cross_layer", layers=3)


def low_rank_cross_layer() -> dict[str, Any]:
    case = Case("cross_layer of low rank, from its own x")
    x0, x = case.input("x0", 2, 4), case.input("x", 2, 4)
    for i in range(2):
        x = x0 * (x @ case.part(f"{i}/down", 4, 2) @ case.part(f"{i}/up", 2, 4) + case.part(f"{i}/bias", 4)) + x
    return case.finish(x, "cross_layer", layers=2, rank=2)


def masked_softmax(axis: int) -> dict[str, Any]:
    case = Case(f"masked_softmax along axis {axis}")
    y = softmax_where(case.input("x", 3, 4), case.constant("mask", MASK), axis)
    return case.finish(y, "masked_softmax", axis=axis)


def target_attention(activation: str, softmax: bool) -> dict[str, Any]:
    case = Case(f"target_attention with {activation}, {'with' if softmax else 'without'} softmax")
    query, keys, mask = case.input("query", 3, 2), case.input("keys", 3, 4, 2), case.constant("mask", MASK)
    q = query[:, None].expand_as(keys)
    hidden = case.layer("0", torch.cat([q, keys, q - keys, q * keys], -1), 3, activation)
    scores = case.layer("score", case.layer("1", hidden, 2, activation), 1)[..., 0]
    weights = softmax_where(scores, mask, 1) if softmax else scores * mask
    y = (weights[..., None] * keys).sum(1)
    return case.finish(y, "target_attention", units=[3, 2], activation=activation, softmax=softmax)


def self_attention(heads: int, masked: bool, causal: bool) -> dict[str, Any]:
    case = Case(f"self_attention with heads={heads}, masked={masked}, causal={causal}")
    x = case.input("x", 2, 4, 4).transpose(0, 1)
    padding = case.constant("mask", MASK[:2], "int32") == 0 if masked else None
    names = ("query", "key", "value", "output")
    kernels = [case.part(f"{name}/kernel", 4, 4).T for name in names]
    biases = [case.part(f"{name}/bias", 4) for name in names]
    weights = {
        "in_proj_weight": torch.cat(kernels[:3]),
        "in_proj_bias": torch.cat(biases[:3]),
        "out_proj.weight": kernels[3],
        "out_proj.bias": biases[3],
    }
    masks = {"key_padding_mask": padding, "attn_mask": torch.ones(4, 4).triu(1).bool() if causal else None}
    y, _ = torch.func.functional_call(torch.nn.MultiheadAttention(4, heads), weights, (x, x, x), masks)
    return case.finish(y.transpose(0, 1), "self_attention", heads=heads, causal=causal)


def sparse_softmax(reduction: str, label: list[Any]) -> dict[str, Any]:
    case = Case(f"sparse_softmax_cross_entropy, {reduction}")
    logits, classes = case.input("logits", 3, 4), case.constant("label", label, "int64").flatten()
    losses = functional.cross_entropy(logits, classes, reduction="none") * case.input("weight", 3)
    y = losses if reduction == "none" else getattr(losses, reduction)()
    return case.finish(y, "sparse_softmax_cross_entropy", reduction=reduction)


def in_batch_softmax(reduction: str, temperature: float, ids: list[int] | None) -> dict[str, Any]:
    case = Case(f"in_batch_softmax, {reduction}, {'with' if ids else 'without'} ids")
    logits = case.input("queries", 5, 3) @ case.input("items", 5, 3).T / temperature
    if ids:
        item = case.constant("ids", ids, "id")
        logits = logits.masked_fill((item[:, None] == item) & ~torch.eye(5).bool(), -torch.inf)
    y = functional.cross_entropy(logits, torch.arange(5), reduction=reduction)
    return case.finish(y, "in_batch_softmax", temperature=temperature, reduction=reduction)


def main() -> None:
    torch.manual_seed(0)
    cases = [
        mlp("relu", "none"),
        mlp("tanh", "same"),
        mlp("prelu", "sigmoid"),
        mlp("dice", "prelu"),
        cross_layer(),
        low_rank_cross_layer(),
        masked_softmax(-1),
        masked_softmax(0),
        target_attention("sigmoid", softmax=True),
        target_attention("prelu", softmax=True),
        target_attention("dice", softmax=False),
        self_attention(1, masked=False, causal=False),
        self_attention(2, masked=True, causal=False),
        self_attention(2, masked=False, causal=True),
        self_attention(4, masked=True, causal=True),
        sparse_softmax("mean", [3, 0, 1]),
        sparse_softmax("sum", [[2], [2], [0]]),
        sparse_softmax("none", [[1], [3], [0]]),
        in_batch_softmax("mean", 1, None),
        in_batch_softmax("sum", 0.1, [7, 3, 7, 7, 4]),
        in_batch_softmax("none", 2, [1, 2, 2, 1, 1 + 2**32]),
    ]
    OUTPUT.write_text("[\n" + ",\n".join(json.dumps(case) for case in cases) + "\n]\n")


if __name__ == "__main__":
    main()
