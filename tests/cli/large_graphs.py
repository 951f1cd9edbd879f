"""Graphs that grow along one direction each. All have the collections "train" and "predict"."""

from __future__ import annotations

from typing import Any

from harness import Node, node

Graph = dict[str, Any]


def trained(nodes: list[Node], **optimizer: Any) -> Graph:
    """Trains the sum of the last node."""
    loss = node("loss", "reduce_sum", nodes[-1]["name"])
    step = node("step", "sgd", "loss", learning_rate=0.5, **optimizer)
    return {"weft": 1, "nodes": [*nodes, loss, step], "collections": {"train": ["step"], "predict": ["loss"]}}


def names(stem: str, count: int) -> list[str]:
    return [f"{stem}{i}" for i in range(count)]


def variables(count: int) -> list[Node]:
    return [node(name, "variable", shape=[1], init=1) for name in names("v", count)]


def chain(count: int) -> Graph:
    """Listed from its end, so that loading has to descend all the way."""
    graph = trained([*variables(1), *(node(f"v{i + 1}", "relu", f"v{i}") for i in range(count))])
    graph["nodes"].reverse()
    return graph


def layers(count: int) -> Graph:
    """Each reads a concat, which dissolves, and has weights, which a server packs."""
    nodes = [node("h0", "mock_dense", shape=[2, 2], value=0.01)]
    for i in range(count):
        nodes.append(node(f"c{i}", "concat", f"h{i}", "h0"))
        nodes.append(node(f"h{i + 1}", "dense", f"c{i}", units=2, activation="tanh"))
    return trained(nodes)


def wide_sum(count: int) -> Graph:
    return trained([*variables(count), node("all", "add", *names("v", count))])


def wide_product(count: int) -> Graph:
    factors = [node("v0", "variable", shape=[1], init=2), *variables(count)[1:]]
    return trained([*factors, node("all", "mul", *names("v", count))])


def wide_concat_of_unknown_lengths(count: int) -> Graph:
    """`all` is 0, 1, 2... and so is its gradient."""
    rows = node("rows", "from_tensor", value=[1.0], repeat="forever", batch_size=1)
    weights = [node(f"v{i}", "variable", shape=[1], init=i) for i in range(count)]
    parts = [node(f"p{i}", "mul", f"v{i}", "rows") for i in range(count)]
    joined = node("all", "concat", *names("p", count))
    slopes = node("slopes", "constant", value=list(range(count)))
    return trained([rows, *weights, *parts, joined, slopes, node("sloped", "mul", "all", "slopes")])


def listed_variables(count: int) -> Graph:
    nodes = [*variables(count), node("all", "add", *names("v", count))]
    return trained(nodes, variables=names("v", count), frozen=names("v", count // 2))


def tables(count: int) -> Graph:
    """Each has a column of its own in the data."""
    columns = [{"name": name, "type": "id"} for name in names("c", count)]
    nodes = [node("log", "read", columns=columns, repeat="forever", batch_size=2)]
    for i in range(count):
        nodes.append(node(f"t{i}", "embedding_table", dim=1, init=1))
        nodes.append(node(f"e{i}", "embedding", f"t{i}", f"log:c{i}"))
    return trained([*nodes, node("all", "add", *names("e", count))])


def columns(count: int) -> Graph:
    """Reads each column of the data by its name."""
    listed = [{"name": name, "type": "float32"} for name in names("c", count)]
    log = node("log", "read", columns=listed, repeat="forever", batch_size=2)
    joined = node("all", "concat", *names("log:c", count))
    return trained([log, *variables(1), joined, node("scaled", "mul", "all", "v0")])


def data(count: int) -> str:
    return ",".join(names("c", count)) + "\n" + (",".join(["1"] * count) + "\n") * 2


def long_lists(count: int) -> Graph:
    numbers = node("numbers", "constant", value=list(range(count)))
    buckets = node("buckets", "bucketize", "numbers", boundaries=list(range(count)))
    words = node("words", "constant", dtype="string", value=names("w", count))
    known = node("known", "vocabulary", tokens=names("w", count))
    found = node("found", "index_lookup", "known", "words")
    table = node("table", "embedding_table", dim=1, rows=count + 2, init=1)
    rows = [node(f"{ids}_rows", "embedding", "table", ids) for ids in ("buckets", "found")]
    return trained(
        [numbers, buckets, words, known, found, table, *rows, node("all", "add", "buckets_rows", "found_rows")]
    )
