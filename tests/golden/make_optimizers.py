"""Write tests/conformance/golden/optimizers.json: weights as PyTorch and TensorFlow train them.

Run it with each library's Python: it replaces the cases of the library that it is told to use.

usage: make_optimizers.py torch|tensorflow
"""

from __future__ import annotations

import importlib
import json
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

Json = dict[str, Any]
Weights = list[Any]  # the table and the bias after each step

OUTPUT = Path(__file__).resolve().parent.parent / "conformance" / "golden" / "optimizers.json"
RATE = 0.1
TABLE = [[0.3, -0.2, 0.1], [0.5, 0.4, -0.6], [-0.7, 0.2, 0.9], [0.1, -0.8, 0.3]]
BIAS = [0.2, -0.4, 0.6]
TARGETS = [[1.0, -2.0, 0.5], [0.0, 1.5, 3.0], [-1.0, 0.5, 2.0], [2.0, 1.0, -3.0], [0.5, 0.5, 0.5]]
# PyTorch's optimizers are dense, so its batches touch every row. TensorFlow's leave rows at rest.
FULL_BATCHES = [[(step + row) % 4 for row in range(5)] for step in range(6)]
PARTIAL_BATCHES = [[0, 2, 0, 1, 2], [3, 3, 1, 1, 3], [0, 0, 0, 2, 0], [1, 2, 3, 2, 1]]


def make_case(source: str, optimizers: list[Json], batches: list[list[int]], weights: Weights) -> Json:
    steps = [
        {"name": f"step{i}", "inputs": ["loss"], "learning_rate": RATE, **node} for i, node in enumerate(optimizers)
    ]
    columns = [{"name": "id", "type": "id"}]
    nodes = [
        {"name": "data", "op": "read", "format": "csv", "files": ["ids.csv"], "batch_size": 5, "columns": columns},
        {"name": "table", "op": "embedding_table", "dim": 3, "rows": 4, "init": TABLE},
        {"name": "bias", "op": "variable", "init": BIAS},
        {"name": "targets", "op": "constant", "value": TARGETS},
        {"name": "rows", "op": "embedding", "inputs": ["table", "data:id"]},
        {"name": "y", "op": "add", "inputs": ["rows", "bias"]},
        {"name": "loss", "op": "mean_squared_error", "inputs": ["y", "targets"]},
        {"name": "all", "op": "constant", "value": [0, 1, 2, 3], "dtype": "id"},
        {"name": "w", "op": "gather", "inputs": ["table", "all"]},
    ]
    runs: list[Json] = []
    for table, bias in weights:
        runs.append({step["name"]: None for step in steps})
        runs.append({"w": [[round(x, 7) for x in row] for row in table], "bias": [round(x, 7) for x in bias]})
    return {
        "name": json.dumps(optimizers),
        "source": source,
        "graph": {"weft": 1, "nodes": nodes + steps},
        "files": {"ids.csv": "id\n" + "".join(f"{i}\n" for batch in batches for i in batch)},
        "atol": 5e-6,
        "runs": runs,
    }


def torch_cases() -> Iterator[Json]:
    torch = importlib.import_module("torch")
    optim, schedules, utils = torch.optim, torch.optim.lr_scheduler, torch.nn.utils

    def case(
        nodes: list[Json],
        make: Callable[[Any], list[Any]] = lambda p: [optim.SGD(p, RATE)],
        schedule: Callable[[Any], Any] = lambda o: schedules.ConstantLR(o, 1.0),
        clip: Callable[[Any], Any] = lambda _: None,
    ) -> Json:
        table, bias = parameters = [torch.tensor(x, requires_grad=True) for x in (TABLE, BIAS)]
        optimizers = make(parameters)
        scheduler = schedule(optimizers[0])
        weights = []
        for batch in FULL_BATCHES:
            table.grad = bias.grad = None
            torch.nn.functional.mse_loss(table[batch] + bias, torch.tensor(TARGETS)).backward()
            clip(parameters)
            for stepper in (*optimizers, scheduler):
                stepper.step()
            weights.append((table.tolist(), bias.tolist()))
        return make_case(f"PyTorch {torch.__version__}", nodes, FULL_BATCHES, weights)

    def scheduled(schedule: Json, make: Callable[[Any], Any]) -> Json:
        return case([{"op": "sgd", "schedule": schedule}], schedule=make)

    def warmed(optimizer: Any) -> Any:
        parts = [schedules.LinearLR(optimizer, 0.5, total_iters=1), schedules.CosineAnnealingLR(optimizer, 4, RATE / 4)]
        return schedules.SequentialLR(optimizer, parts, [2])

    yield case([{"op": "sgd", "l2": 0.2}], lambda p: [optim.SGD(p, RATE, weight_decay=0.2)])
    yield case([{"op": "momentum", "nesterov": True}], lambda p: [optim.SGD(p, RATE, 0.9, nesterov=True)])
    yield case([{"op": "adam", "l2": 0.1, "epsilon": 0}], lambda p: [optim.Adam(p, RATE, eps=0, weight_decay=0.1)])
    yield case(
        [{"op": "adamw", "weight_decay": 0.3, "epsilon": 0}], lambda p: [optim.AdamW(p, RATE, eps=0, weight_decay=0.3)]
    )
    yield case(
        [{"op": "adagrad", "variables": "table"}, {"op": "momentum", "frozen": "table"}],
        lambda p: [optim.Adagrad(p[:1], RATE), optim.SGD(p[1:], RATE, 0.9)],
    )
    yield case([{"op": "sgd", "clip_value": 0.2}], clip=lambda p: utils.clip_grad_value_(p, 0.2))
    yield case([{"op": "sgd", "clip_norm": 0.4}], clip=lambda p: [utils.clip_grad_norm_(x, 0.4) for x in p])
    yield case([{"op": "sgd", "clip_global_norm": 0.5}], clip=lambda p: utils.clip_grad_norm_(p, 0.5))
    yield scheduled(
        {"type": "exponential", "decay_steps": 2, "decay_rate": 0.25}, lambda o: schedules.ExponentialLR(o, 0.5)
    )
    yield scheduled({"type": "step", "decay_steps": 2, "decay_rate": 0.5}, lambda o: schedules.StepLR(o, 2, 0.5))
    yield scheduled({"type": "linear", "decay_steps": 3, "min_factor": 0.2}, lambda o: schedules.LinearLR(o, 1, 0.2, 3))
    yield scheduled({"warmup_steps": 2, "type": "cosine", "decay_steps": 4, "min_factor": 0.25}, warmed)
    yield scheduled(
        {"warmup_steps": 2, "type": "inverse_sqrt"},
        lambda o: schedules.LambdaLR(o, lambda step: (step + 1) / 2 if step < 2 else (2 / step) ** 0.5),
    )

    # PyTorch has no row-wise Adagrad, but its Adagrad keeps the right accumulator for a row whose
    # gradient is the root mean square of the real one.
    class RowWise(optim.Adagrad):  # type: ignore[name-defined,misc]
        def step(self) -> None:
            (table,) = self.param_groups[0]["params"]
            start, gradient = table.detach().clone(), table.grad
            table.grad = gradient.square().mean(1, keepdim=True).sqrt().expand_as(table).clone()
            super().step()
            table.data = start + (table.data - start) * gradient / table.grad

    yield case([{"op": "rowwise_adagrad"}], lambda p: [RowWise(p[:1], RATE), optim.Adagrad(p[1:], RATE)])


def tensorflow_cases() -> Iterator[Json]:
    tf = importlib.import_module("tensorflow")
    train = tf.compat.v1.train
    for node, optimizer in [
        ({"op": "momentum", "momentum": 0.7}, train.MomentumOptimizer(RATE, 0.7)),
        ({"op": "adagrad", "initial_accumulator": 0.2}, train.AdagradOptimizer(RATE, 0.2)),
        ({"op": "rmsprop", "epsilon": 0.01}, train.RMSPropOptimizer(RATE, epsilon=0.01)),
        ({"op": "rmsprop", "rho": 0.8, "momentum": 0.5}, train.RMSPropOptimizer(RATE, 0.8, 0.5)),
        ({"op": "ftrl", "l1": 0.3, "l2": 0.2, "beta": 0.5}, train.FtrlOptimizer(RATE, -0.5, 0.1, 0.3, 0.2, beta=0.5)),
    ]:
        table, bias = variables = [tf.Variable(TABLE), tf.Variable(BIAS)]
        if node["op"] == "rmsprop":  # TensorFlow would start the mean square at 1.
            for variable in variables:
                optimizer._zeros_slot(variable, "rms", "RMSProp")
        weights = []
        for batch in PARTIAL_BATCHES:
            with tf.GradientTape() as tape:
                loss = tf.reduce_mean(tf.square(tf.gather(table, batch) + bias - TARGETS))
            optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables))
            weights.append((table.numpy().tolist(), bias.numpy().tolist()))
        yield make_case(f"TensorFlow {tf.__version__}", [node], PARTIAL_BATCHES, weights)


def main(library: str) -> None:
    fresh = list({"torch": torch_cases, "tensorflow": tensorflow_cases}[library]())
    prefix = fresh[0]["source"].split()[0]
    old = json.loads(OUTPUT.read_text(encoding="utf-8")) if OUTPUT.exists() else []
    cases = sorted(fresh + [case for case in old if not case["source"].startswith(prefix)], key=lambda c: c["source"])
    OUTPUT.write_text("[\n" + ",\n".join(map(json.dumps, cases)) + "\n]\n", encoding="utf-8")


if __name__ == "__main__":
    main(sys.argv[1])
