"""Trains the DeepFM or the DLRM of bench/graphs in PyTorch's fastest ways, and prints a line of JSON for each.

All rows are on the device beforehand, with their ids mapped to the rows of one table that holds no others.
"""

from __future__ import annotations

import argparse
import json
import math
import time
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

FIELDS, COUNTS = 26, 13
RATE, ACCUMULATOR, EPSILON = 0.02, 1e-4, 1e-10
WARM_UP_STEPS, TRIAL_STEPS = 3, 12

Batch = tuple[Tensor, ...]  # row numbers, scaled counts and labels


class Data(NamedTuple):
    batches: list[Batch]
    table_rows: int
    device: torch.device


def load(path: str, batch: int, device: torch.device) -> Data:
    arrays = np.load(path)
    ids, dense, label = (torch.from_numpy(arrays[name]).to(device) for name in ("ids", "dense", "label"))
    distinct, rows = ids.unique(return_inverse=True)
    return Data(list(zip(rows.split(batch), dense.split(batch), label[:, None].split(batch))), len(distinct), device)


def mlp(device: torch.device, *widths: int) -> torch.nn.Sequential:
    layers = []
    for inputs, units in zip(widths, widths[1:]):
        layer = torch.nn.Linear(inputs, units, device=device)
        torch.nn.init.xavier_uniform_(layer.weight)
        torch.nn.init.zeros_(layer.bias)
        layers += [layer, torch.nn.ReLU(inplace=True)]
    return torch.nn.Sequential(*layers[:-1])


class DeepFM:
    """One table holds each id's vector and then its linear weight."""

    def __init__(self, data: Data) -> None:
        self.table = torch.randn(data.table_rows, 17, device=data.device) * 0.01
        self.table[:, 16] = 0
        self.deep = mlp(data.device, FIELDS * 16 + COUNTS, 256, 128, 1)
        self.weights = list(self.deep.parameters())

    def logits(self, rows: Tensor, dense: Tensor) -> Tensor:
        vectors, linear = rows.split([16, 1], 2)
        second = 0.5 * (vectors.sum(1).square() - vectors.square().sum(1)).sum(1, keepdim=True)
        return linear.sum(1) + second + self.deep(torch.cat([vectors.flatten(1), dense], 1))


class DLRM:
    def __init__(self, data: Data) -> None:
        self.table = torch.randn(data.table_rows, 64, device=data.device) * 0.01
        first, second = torch.tril_indices(FIELDS + 1, FIELDS + 1, -1, device=data.device)
        self.pairs = first * (FIELDS + 1) + second
        self.bottom = mlp(data.device, COUNTS, 512, 256, 64)
        self.top = mlp(data.device, 64 + len(self.pairs), 512, 256, 1)
        self.weights = [*self.bottom.parameters(), *self.top.parameters()]

    def logits(self, rows: Tensor, dense: Tensor) -> Tensor:
        bottom = self.bottom(dense).relu()
        vectors = torch.cat([bottom[:, None], rows], 1)
        # The gradient of indexing with two arrays would sort them.
        pairs = torch.bmm(vectors, vectors.mT).flatten(1).index_select(1, self.pairs)
        return self.top(torch.cat([bottom, pairs], 1))


def adagrad(weights: list[Tensor], **how: bool) -> torch.optim.Adagrad:
    return torch.optim.Adagrad(weights, lr=RATE, initial_accumulator_value=ACCUMULATOR, eps=EPSILON, **how)


class RowAdagrad:
    """Adagrad on a batch's rows alone. Unlike that of torch.optim, it has fixed shapes and never waits for the GPU."""

    def __init__(self, table: Tensor) -> None:
        self.table, self.squares, self.sums = table, torch.full_like(table, ACCUMULATOR), torch.zeros_like(table)

    def step(self, ids: Tensor, rows: Tensor, gradient: Tensor) -> None:
        # Each occurrence of an id gets the id's whole gradient, so all of them write the same row.
        whole = self.sums.index_add_(0, ids, gradient).index_select(0, ids)
        self.sums.index_fill_(0, ids, 0)
        squares = self.squares.index_select(0, ids).addcmul_(whole, whole)
        self.squares.index_copy_(0, ids, squares)
        self.table.index_copy_(0, ids, rows.addcdiv_(whole, squares.sqrt_().add_(EPSILON), value=-RATE))


class Way(NamedTuple):
    update: str  # of the table: "sparse", "fused" or "foreach" from torch.optim, or "by hand"
    fused: bool  # the other weights' update
    captured: bool = False
    tf32: bool = False

    @property
    def title(self) -> str:
        return f"{'CUDA graph' if self.captured else 'eager'}, Adagrad {self.update}{', TF32' * self.tf32}"


class Trainer:
    def __init__(self, name: str, data: Data, way: Way) -> None:
        torch.manual_seed(0)
        torch.set_float32_matmul_precision("high" if way.tf32 else "highest")
        self.model = DeepFM(data) if name == "deepfm" else DLRM(data)
        self.data, self.way = data, way
        self.loss_sum = torch.zeros((), device=data.device)
        table, how = self.model.table, {"fused" if way.fused else "foreach": True}
        self.by_hand = RowAdagrad(table) if way.update == "by hand" else None
        if self.by_hand:
            self.optimizers = [adagrad(self.model.weights, **how)]
        elif way.update == "sparse":
            self.optimizers = [adagrad(self.model.weights, **how), adagrad([table.requires_grad_()], foreach=False)]
        else:
            self.optimizers = [adagrad([*self.model.weights, table.requires_grad_()], **how)]
        self.graph: torch.cuda.CUDAGraph = None
        self.inputs: Batch = ()
        self.steps = 0

    def learn(self, batch: Batch) -> None:
        ids, dense, label = batch
        rows = functional.embedding(ids, self.model.table, sparse=self.way.update == "sparse").requires_grad_()
        loss = functional.binary_cross_entropy_with_logits(self.model.logits(rows, dense), label)
        loss.backward()
        if self.by_hand:
            self.by_hand.step(ids.flatten(), rows.detach().flatten(0, 1), rows.grad.flatten(0, 1))
        for optimizer in self.optimizers:
            optimizer.step()
            optimizer.zero_grad()
        self.loss_sum += loss.detach()

    def replay(self, batch: Batch) -> None:
        if self.graph is None:
            self.inputs, self.graph = tuple(column.clone() for column in batch), torch.cuda.CUDAGraph()
            with torch.cuda.graph(self.graph):
                self.learn(self.inputs)
        for place, column in zip(self.inputs, batch):
            place.copy_(column)
        self.graph.replay()

    def train(self, batches: list[Batch]) -> tuple[float, float]:
        """Gives the seconds and the mean loss. Reading the loss is what waits for the device."""
        self.loss_sum.zero_().item()
        start = time.perf_counter()
        for batch in batches:
            if self.way.captured and self.steps >= WARM_UP_STEPS:
                self.replay(batch)
            else:
                self.learn(batch)
            self.steps += 1
        loss = self.loss_sum.item() / len(batches)
        return time.perf_counter() - start, loss


def try_out(name: str, data: Data, way: Way) -> float:
    """The seconds of a step, which are infinite if this PyTorch cannot train that way."""
    try:
        trainer, batches = Trainer(name, data, way), (data.batches * TRIAL_STEPS)[:TRIAL_STEPS]
        trainer.train(batches[: WARM_UP_STEPS + 1])
        seconds = trainer.train(batches)[0] / TRIAL_STEPS
    except RuntimeError as error:
        print(f"{way.title} does not work: {' '.join(str(error).split()):.300}")
        return math.inf
    print(f"{way.title} takes {seconds * 1e3:.3f} ms in a trial")
    return seconds


def report(name: str, data: Data, way: Way, epochs: int) -> float:
    trainer = Trainer(name, data, way)
    seconds, losses = zip(*(trainer.train(data.batches) for _ in range(epochs)))
    print(json.dumps({"title": way.title, **way._asdict(), "seconds": seconds, "losses": losses}))
    return float(sum(seconds[1:]))


def compare_ways(name: str, data: Data, epochs: int, *, tf32: bool) -> None:
    trials = {way: try_out(name, data, way) for way in (Way("fused", fused=True), Way("foreach", fused=False))}
    dense = min(trials, key=trials.__getitem__)
    sparse, by_hand = dense._replace(update="sparse"), dense._replace(update="by hand")
    library = sparse if try_out(name, data, sparse) < trials[dense] else dense
    eager = min((library, by_hand), key=lambda way: report(name, data, way, epochs))
    if tf32:
        report(name, data, eager._replace(tf32=True), epochs)
    # These come last, since a capture that fails can leave CUDA unusable.
    if data.device.type == "cuda":
        trials = {way: try_out(name, data, way) for way in (each._replace(captured=True) for each in (by_hand, dense))}
        captured = min(trials, key=trials.__getitem__)
        if math.isfinite(trials[captured]):
            report(name, data, captured, epochs)
            if tf32:
                report(name, data, captured._replace(tf32=True), epochs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=["deepfm", "dlrm"])
    parser.add_argument("arrays", help="the clicks.npz that bench/clicks.py writes")
    parser.add_argument("--device", type=torch.device, default="cuda")
    parser.add_argument("--batch", type=int, default=8192)
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--tf32", action="store_true", help="also train with TF32 products")
    args = parser.parse_args()
    if args.device.type == "cuda":
        torch.cuda.set_device(args.device.index or 0)
        # Steps that warm a capture up may not run in the default stream.
        torch.cuda.set_stream(torch.cuda.Stream())
    data = load(args.arrays, args.batch, args.device)
    print(f"PyTorch {torch.__version__}, with a table of {data.table_rows:,} rows")
    compare_ways(args.model, data, args.epochs, tf32=args.tf32)


if __name__ == "__main__":
    main()
