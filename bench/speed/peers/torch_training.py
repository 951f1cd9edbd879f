"""Trains the networks of quality_torch.py at speed: eager or compiled, with fused Adagrad, on either of two tables."""

from __future__ import annotations

from functools import cache, partial
from itertools import product

import numpy as np
import quality_torch
import torch
from torch import Tensor
from torch.nn import functional

from speed.models import CHUNK_ROWS
from speed.peers import arrays
from speed.peers.torch_tables import fused_table
from speed.peers.worker import Configuration, Job, Makers, serve, threads_label

EPSILON = 1e-10
NETWORKS: dict[str, type[quality_torch.DLRM | quality_torch.DCN | quality_torch.DIN]] = {
    "dlrm": quality_torch.DLRM,
    "dcn-v2": quality_torch.DCN,
    "din": quality_torch.DIN,
}


class PlainTable:
    """Adagrad on the batch's rows alone, which is quicker than torch.optim's on a sparse gradient."""

    def __init__(self, rows: int, dim: int, rate: float) -> None:
        self.weights, self.squares, self.rate = torch.zeros(rows, dim), torch.zeros(rows, dim), rate

    def read(self, ids: Tensor) -> Tensor:
        return self.weights.index_select(0, ids).requires_grad_()

    def update(self, ids: Tensor, rows: Tensor) -> None:
        distinct, places = ids.unique(return_inverse=True)
        gradient = torch.zeros(len(distinct), rows.shape[1]).scatter_add_(0, places[:, None].expand_as(rows), rows.grad)
        squares = self.squares.index_select(0, distinct).addcmul_(gradient, gradient)
        self.squares[distinct] = squares
        weights = self.weights.index_select(0, distinct)
        self.weights[distinct] = weights.addcdiv_(gradient, squares.sqrt_().add_(EPSILON), value=-self.rate)


class FusedTable:
    def __init__(self, rows: int, dim: int, rate: float) -> None:
        self.module = fused_table(rows, dim, "adagrad", rate, EPSILON)
        [self.weights], [[self.squares]] = self.module.split_embedding_weights(), self.module.split_optimizer_states()
        self.offsets = cache(torch.arange)

    def read(self, ids: Tensor) -> Tensor:
        return self.module(ids, self.offsets(len(ids) + 1))

    def update(self, ids: Tensor, rows: Tensor) -> None:
        """The backward pass has done it."""


class Trainer:
    def __init__(self, job: Job) -> None:
        self.rate, self.start = job["learning_rate"], job["initial_accumulator"]
        (ids, numbers, label), self.table_rows, _ = arrays.load(job)
        self.columns = torch.from_numpy(ids).long(), torch.from_numpy(numbers), torch.from_numpy(label)
        self.model = NETWORKS[job["model"]](ids=1)
        own_table, *self.weights = (weights for weights, _, _ in self.model.make.states)
        self.dim = own_table.shape[1]
        kernels = (torch.from_numpy(np.load(path)).T for path in job["kernels"])
        self.starts = [next(kernels) if weights.ndim == 2 else weights.detach().clone() for weights in self.weights]
        self.optimizer = torch.optim.Adagrad(
            self.weights, self.rate, initial_accumulator_value=self.start, eps=EPSILON, fused=True
        )
        self.compiled_loss = torch.compile(self.loss, dynamic=False)
        self.table = cache(self.new_table)

    def new_table(self, fused: bool) -> PlainTable | FusedTable:
        table = (FusedTable if fused else PlainTable)(self.table_rows, self.dim, self.rate)
        self.reset(table)
        return table

    def reset(self, table: PlainTable | FusedTable) -> None:
        table.weights.normal_(0, 0.01, generator=torch.Generator().manual_seed(1))
        table.squares.fill_(self.start)
        for weights, start in zip(self.weights, self.starts):
            weights.data.copy_(start)
            self.optimizer.state[weights]["sum"].fill_(self.start)

    def loss(self, rows: Tensor, ids: Tensor, numbers: Tensor, label: Tensor) -> Tensor:
        logits = self.model.network(rows.view(*ids.shape, -1), {"numbers": numbers, "history": ids[:, 1:]})
        return functional.binary_cross_entropy_with_logits(logits, label)

    def configure(self, compiled: bool, fused: bool, threads: int) -> Configuration:
        table, find_loss = self.table(fused), self.compiled_loss if compiled else self.loss

        def step(ids: Tensor, numbers: Tensor, label: Tensor) -> float:
            rows = table.read(flat := ids.view(-1))
            loss = find_loss(rows.view_as(rows), ids, numbers, label)
            loss.backward()
            table.update(flat, rows)
            self.optimizer.step()
            self.optimizer.zero_grad()
            return float(loss.item())

        def train(chunk: int) -> float:
            torch.set_num_threads(threads)
            losses = [step(*batch) for batch in zip(*(column[chunk] for column in self.columns))]
            return sum(losses) / len(losses)

        return Configuration(len(self.columns[0]), CHUNK_ROWS, train, partial(self.reset, table))


def configurations(job: Job) -> Makers:
    trainer = Trainer(job)
    return {
        f"PyTorch, {'compiled, ' * compiled}{'FBGEMM, ' * fused}{threads_label(threads)}": partial(
            trainer.configure, compiled, fused, threads
        )
        for compiled, fused, threads in product((False, True), (False, True), job["threads"])
    }


if __name__ == "__main__":
    serve(configurations)
