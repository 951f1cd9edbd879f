"""The models of samples/models, written again in PyTorch for bench/quality. Nothing here reads a graph file.

bench/run times the `network` of three of them, which is all that follows the lookup.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

import torch
from quality_data import Columns, Data
from torch import Tensor
from torch.nn import functional

torch.set_num_threads(1)
torch.set_flush_denormal(True)

Layer = Callable[[Tensor], Tensor]
# From weights, their gradient, two arrays of state and the step's number, to the new weights and state.
Rule = Callable[[Tensor, Tensor, Tensor, Tensor, int], tuple[Tensor, Tensor, Tensor]]


def adagrad(rate: float, start: float) -> Rule:
    def rule(w: Tensor, g: Tensor, squares: Tensor, unused: Tensor, step: int) -> tuple[Tensor, Tensor, Tensor]:
        squares = squares + g * g
        return w - rate * g / ((start + squares).sqrt() + 1e-10), squares, unused

    return rule


def adam(rate: float) -> Rule:
    def rule(w: Tensor, g: Tensor, m: Tensor, v: Tensor, step: int) -> tuple[Tensor, Tensor, Tensor]:
        m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g * g
        return w - rate * (1 - 0.999**step) ** 0.5 / (1 - 0.9**step) * m / (v.sqrt() + 1e-8), m, v

    return rule


def ftrl(rate: float, start: float, l1: float) -> Rule:
    def rule(w: Tensor, g: Tensor, squares: Tensor, z: Tensor, step: int) -> tuple[Tensor, Tensor, Tensor]:
        before, after = (start + squares).sqrt(), (start + squares + g * g).sqrt()
        z = z + g - w * (after - before) / rate
        return -functional.softshrink(z, l1) * rate / after, squares + g * g, z

    return rule


class Optimizer:
    """Makes layers, and trains their weights by one rule. A table's rows change only in batches that name them."""

    def __init__(self, rule: Rule) -> None:
        self.rule = rule
        self.states: list[tuple[Tensor, Tensor, Tensor]] = []
        self.steps = 0

    def weights(self, start: Tensor) -> Tensor:
        self.states.append((start.requires_grad_(), torch.zeros_like(start), torch.zeros_like(start)))
        return start

    def table(self, rows: int, dim: int, deviation: float = 0.01) -> Layer:
        start = torch.randn(rows, dim) * deviation
        start[0] = 0
        table = self.weights(start)
        return lambda ids: functional.embedding(ids, table, padding_idx=0, sparse=True)

    def dense(self, inputs: int, units: int, *, gain: float = 1, bias: bool = True) -> Layer:
        kernel = self.weights(torch.nn.init.xavier_uniform_(torch.empty(units, inputs), gain))
        offset = self.weights(torch.zeros(units)) if bias else None
        return lambda x: functional.linear(x, kernel, offset)

    def mlp(self, *widths: int, activation: Layer = torch.relu) -> Layer:
        """Its last layer has no activation."""
        layers = [self.dense(inputs, units) for inputs, units in zip(widths, widths[1:])]

        def apply(x: Tensor) -> Tensor:
            for layer in layers[:-1]:
                x = activation(layer(x))
            return layers[-1](x)

        return apply

    def dice(self, width: int) -> Layer:
        alpha, mean, variance = self.weights(torch.zeros(width)), torch.zeros(width), torch.ones(width)

        def apply(x: Tensor) -> Tensor:
            training = torch.is_grad_enabled()
            gate = functional.batch_norm(x, mean, variance, training=training, momentum=0.1, eps=1e-8).sigmoid()
            return x * (gate + (1 - gate) * alpha)

        return apply

    def step(self) -> None:
        self.steps += 1
        for weights, first, second in self.states:
            gradient, weights.grad = weights.grad, None
            rows = slice(None)
            if gradient.is_sparse:
                gradient = gradient.coalesce()
                rows, gradient = gradient.indices()[0], gradient.values()
            updated = self.rule(weights.data[rows], gradient, first[rows], second[rows], self.steps)
            weights.data[rows], first[rows], second[rows] = updated


class Model:
    batch_size = 256

    def __init__(self, *rules: Rule) -> None:
        self.optimizers = [Optimizer(rule) for rule in rules]
        self.make = self.optimizers[0]

    def scores(self, batch: Columns) -> Tensor:
        """A column for each task."""
        raise NotImplementedError

    def loss(self, batch: Columns) -> Tensor:
        losses = functional.binary_cross_entropy_with_logits(self.scores(batch), batch["label"], reduction="none")
        return losses.mean(0).sum()

    def learn(self, batch: Columns) -> None:
        self.loss(batch).backward()
        for optimizer in self.optimizers:
            optimizer.step()


def pairs(vectors: Tensor) -> Tensor:
    """The dot product of each two of a row's vectors."""
    first, second = torch.tril_indices(vectors.shape[1], vectors.shape[1], -1)
    places = (first * vectors.shape[1] + second).expand(len(vectors), -1)
    return (vectors @ vectors.mT).flatten(1).gather(1, places)


def side_by_side(vectors: Tensor, batch: Columns) -> Tensor:
    return torch.cat([vectors.flatten(1), batch["numbers"]], 1)


CRITEO_WIDTH = 26 * 8 + 13


class LogisticRegression(Model):
    def __init__(self, ids: int, rule: Rule | None = None) -> None:
        super().__init__(rule or ftrl(0.1, 1e-3, l1=2e-3))
        self.linear, self.numbers = self.make.table(ids, 1, 0), self.make.dense(13, 1, gain=0)

    def scores(self, batch: Columns) -> Tensor:
        return self.linear(batch["fields"]).sum(1) + self.numbers(batch["numbers"])


class FactorizationMachine(LogisticRegression):
    def __init__(self, ids: int) -> None:
        super().__init__(ids, adagrad(0.05, 1e-3))
        self.vectors = self.make.table(ids, 8)

    def scores(self, batch: Columns) -> Tensor:
        return super().scores(batch) + pairs(self.vectors(batch["fields"])).sum(1, keepdim=True)


class WideDeep(Model):
    def __init__(self, ids: int) -> None:
        super().__init__(adagrad(0.02, 1e-4), ftrl(0.1, 1e-3, l1=2e-3))
        self.wide = self.optimizers[1].table(ids, 1, 0)
        self.vectors, self.deep = self.make.table(ids, 8), self.make.mlp(CRITEO_WIDTH, 64, 32, 1)

    def scores(self, batch: Columns) -> Tensor:
        return self.wide(batch["fields"]).sum(1) + self.deep(side_by_side(self.vectors(batch["fields"]), batch))


class DeepFM(Model):
    def __init__(self, ids: int) -> None:
        super().__init__(adagrad(0.02, 1e-4))
        self.linear, self.vectors = self.make.table(ids, 1, 0), self.make.table(ids, 8)
        self.deep = self.make.mlp(CRITEO_WIDTH, 64, 32, 1)

    def scores(self, batch: Columns) -> Tensor:
        vectors = self.vectors(batch["fields"])
        machine = self.linear(batch["fields"]).sum(1) + pairs(vectors).sum(1, keepdim=True)
        return machine + self.deep(side_by_side(vectors, batch))


class DLRM(Model):
    def __init__(self, ids: int) -> None:
        super().__init__(adagrad(0.05, 1e-3))
        self.vectors, self.bottom = self.make.table(ids, 8), self.make.mlp(13, 32, 8)
        self.top = self.make.mlp(8 + 27 * 26 // 2, 64, 32, 1)

    def scores(self, batch: Columns) -> Tensor:
        return self.network(self.vectors(batch["fields"]), batch)

    def network(self, vectors: Tensor, batch: Columns) -> Tensor:
        bottom = self.bottom(batch["numbers"]).relu()
        vectors = torch.cat([bottom[:, None], vectors], 1)
        return self.top(torch.cat([bottom, pairs(vectors)], 1))


class DCN(Model):
    def __init__(self, ids: int) -> None:
        super().__init__(adagrad(0.02, 1e-4))
        self.vectors, self.deep = self.make.table(ids, 8), self.make.mlp(CRITEO_WIDTH, 64, 32)
        self.crosses = [
            (self.make.dense(CRITEO_WIDTH, 16, bias=False), self.make.dense(16, CRITEO_WIDTH)) for _ in range(2)
        ]
        self.output = self.make.dense(CRITEO_WIDTH + 32, 1)

    def scores(self, batch: Columns) -> Tensor:
        return self.network(self.vectors(batch["fields"]), batch)

    def network(self, vectors: Tensor, batch: Columns) -> Tensor:
        crossed = x = side_by_side(vectors, batch)
        for down, up in self.crosses:
            crossed = x * up(down(crossed)) + crossed
        return self.output(torch.cat([crossed, self.deep(x).relu()], 1))


class Multislot(Model):
    """Keeps the click table by hand. Its trained columns are a weight and then a vector."""

    batch_size = 64

    def __init__(self, ids: int) -> None:
        super().__init__(adam(0.001))
        self.network = self.make.mlp(26 * 11 + 13, 64, 32, 1)
        self.counts, self.squares = torch.zeros(ids, 2), torch.zeros(ids, 2)
        self.trained = torch.zeros(ids, 9, requires_grad=True)
        self.has_vector = torch.zeros(ids, dtype=torch.bool)

    def scores(self, batch: Columns) -> Tensor:
        shows, clicks = self.counts[batch["fields"]].log1p().split(1, -1)
        trained = functional.embedding(batch["fields"], self.trained, padding_idx=0, sparse=True)
        return self.network(side_by_side(torch.cat([shows, clicks - shows, trained], -1), batch))

    def loss(self, batch: Columns) -> Tensor:
        return super().loss(batch) * len(batch["label"])

    def learn(self, batch: Columns) -> None:
        super().learn(batch)
        gradient, self.trained.grad = self.trained.grad.coalesce(), None
        rows, present = gradient.indices()[0], batch["fields"] != 0
        labels = batch["label"].expand_as(present)[present]
        seen = torch.zeros(len(rows), 2)
        places = torch.searchsorted(rows, batch["fields"][present])
        seen.index_add_(0, places, torch.stack([torch.ones_like(labels), labels], 1))
        self.counts[rows] += seen

        g = gradient.values() / seen[:, :1]
        g[:, 1:] *= self.has_vector[rows, None]
        rates = 0.05 * (3 / (3 + self.squares[rows][:, [0] + [1] * 8])).sqrt()
        self.trained.data[rows] = (self.trained.data[rows] - rates * g).clamp(-10, 10)
        self.squares[rows] += torch.stack([g[:, 0].square(), g[:, 1:].square().mean(1)], 1)

        shows, clicks = self.counts[rows].T
        grown = rows[(0.1 * (shows - clicks) + clicks >= 10) & ~self.has_vector[rows]]
        self.trained.data[grown, 1:] = torch.empty(len(grown), 8).uniform_(-1e-4, 1e-4)
        self.has_vector[grown] = True


class MMoE(Model):
    def __init__(self, ids: int) -> None:
        super().__init__(adam(0.005))
        width = 6 * 4 + 5
        self.vectors = self.make.table(ids, 4)
        self.experts = [self.make.mlp(width, 32, 16) for _ in range(3)]
        self.tasks = [(self.make.dense(width, 3), self.make.mlp(16, 8, 1)) for _ in range(2)]

    def scores(self, batch: Columns) -> Tensor:
        x = side_by_side(self.vectors(batch["fields"]), batch)
        experts = torch.stack([expert(x).relu() for expert in self.experts], 1)
        return torch.cat([tower((gate(x).softmax(1)[..., None] * experts).sum(1)) for gate, tower in self.tasks], 1)


class DIN(Model):
    def __init__(self, ids: int) -> None:
        super().__init__(adagrad(0.05, 1e-4))
        self.items, self.attention = self.make.table(ids, 16), self.make.mlp(64, 16, 1, activation=torch.sigmoid)
        self.top = [self.make.dense(48, 64), self.make.dice(64), self.make.dense(64, 32), self.make.dice(32)]
        self.top.append(self.make.dense(32, 1))

    def scores(self, batch: Columns) -> Tensor:
        return self.network(torch.cat([self.items(batch["item"])[:, None], self.items(batch["history"])], 1), batch)

    def network(self, vectors: Tensor, batch: Columns) -> Tensor:
        candidate, keys = vectors[:, 0], vectors[:, 1:]
        query = candidate[:, None].expand_as(keys)
        logits = self.attention(torch.cat([query, keys, query - keys, query * keys], -1))
        interest = (logits.masked_fill(batch["history"][..., None] == 0, -torch.inf).softmax(1) * keys).sum(1)
        x = torch.cat([interest, candidate, interest * candidate], 1)
        for layer in self.top:
            x = layer(x)
        return x


class TwoTower(Model):
    def __init__(self, ids: int) -> None:
        super().__init__(adagrad(0.02, 1e-4))
        self.items, self.tower = self.make.table(ids, 32), self.make.mlp(32, 64, 32)

    def vectors(self, batch: Columns) -> list[Tensor]:
        history = self.items(batch["history"]).sum(1) / (batch["history"] != 0).sum(1, keepdim=True).sqrt()
        return [functional.normalize(self.tower(x)) for x in (history, self.items(batch["item"]))]

    def scores(self, batch: Columns) -> Tensor:
        users, items = self.vectors(batch)
        return (users * items).sum(1, keepdim=True)

    def loss(self, batch: Columns) -> Tensor:
        users, items = self.vectors(batch)
        duplicates = (batch["item"][:, None] == batch["item"]).fill_diagonal_(False)
        logits = (users @ items.T / 0.2).masked_fill(duplicates, -torch.inf)
        return functional.cross_entropy(logits, torch.arange(len(logits)))


class MatrixFactorization(Model):
    def __init__(self, ids: int) -> None:
        super().__init__(adagrad(0.1, 1e-6))
        self.vectors, self.biases = self.make.table(ids, 16), self.make.table(ids, 1, 0)

    def scores(self, batch: Columns) -> Tensor:
        taste = (self.vectors(batch["user"]) * self.vectors(batch["item"])).sum(1, keepdim=True)
        return taste + self.biases(batch["item"])


MODELS: dict[str, Callable[[int], Model]] = {
    "lr-ftrl": LogisticRegression,
    "fm": FactorizationMachine,
    "wide-deep": WideDeep,
    "deepfm": DeepFM,
    "dlrm": DLRM,
    "dcn-v2": DCN,
    "multislot": Multislot,
    "mmoe": MMoE,
    "din": DIN,
    "two-tower": TwoTower,
    "matrix-factorization": MatrixFactorization,
}


def batches(columns: Columns, size: int) -> Iterator[Columns]:
    for start in range(0, len(columns["label"]), size):
        yield {name: column[start : start + size] for name, column in columns.items()}


def auc(scores: Tensor, labels: Tensor) -> float:
    """The share of pairs in which the positive row outscores the negative one, with ties counting half."""
    positives, negatives = scores[labels == 1], scores[labels == 0].sort().values
    beaten = torch.searchsorted(negatives, positives) + torch.searchsorted(negatives, positives, right=True)
    return int(beaten.sum()) / (2 * len(positives) * len(negatives))


def aucs(name: str, data: Data, epochs: int, seed: int) -> list[float]:
    """Trains a model, and gives each task's test AUC."""
    torch.manual_seed(seed)
    model = MODELS[name](data.ids)
    for _ in range(epochs):
        for batch in batches(data.train, model.batch_size):
            model.learn(batch)
    with torch.no_grad():
        scores = torch.cat([model.scores(batch) for batch in batches(data.test, 1024)])
    return [auc(*task) for task in zip(scores.T, data.test["label"].T)]
