"""Repeats the steps that bench/lookup_update recorded, on FBGEMM's table or PyTorch's EmbeddingBag.

After a round it writes the last batch's sums to peer.f32.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from speed.peers.torch_tables import fused_table
from speed.peers.worker import Configuration, Job, Makers, serve, threads_label

CHUNK_STEPS = 10


class Table(NamedTuple):
    module: Any
    weights: Tensor
    states: list[Tensor]
    update: Callable[[], None]


def fbgemm(job: Job) -> Table:
    module = fused_table(job["rows"], job["dim"], job["rule"], job["learning_rate"], job["epsilon"])
    states = [state for states in module.split_optimizer_states() for state in states]
    return Table(module, module.split_embedding_weights()[0], states, lambda: None)


def embedding_bag(job: Job) -> Table:
    module = torch.nn.EmbeddingBag.from_pretrained(
        torch.empty(job["rows"], job["dim"]), freeze=False, mode="sum", sparse=True, include_last_offset=True
    )
    weights, rate = module.weight.data, job["learning_rate"]
    squares = torch.empty(job["rows"])

    def update() -> None:
        gradient, module.weight.grad = module.weight.grad, None
        if job["rule"] == "sgd":
            weights.add_(gradient, alpha=-rate)
            return
        gradient = gradient.coalesce()
        [rows], values = gradient.indices(), gradient.values()
        squares[rows] = sums = squares[rows] + values.square().mean(1)
        weights.index_add_(0, rows, values * (-rate / (sums.sqrt() + job["epsilon"]))[:, None])

    return Table(module, weights, [squares], update)


class Steps:
    def __init__(self, job: Job) -> None:
        self.job, self.folder = job, Path(job["data"])
        entries = job["batch"] * job["bag"]
        self.ids = torch.from_numpy(np.fromfile(self.folder / "ids.u64", np.int64)).view(-1, CHUNK_STEPS, entries)
        self.gradient = torch.from_numpy(np.fromfile(self.folder / "gradient.f32", np.float32)).view(-1, job["dim"])
        self.offsets = torch.arange(0, entries + 1, job["bag"])
        self.table = cache(self.new_table)

    def new_table(self, make: Callable[[Job], Table]) -> Table:
        table = make(self.job)
        self.reset(table)
        return table

    def reset(self, table: Table) -> None:
        table.weights.fill_(self.job["start_value"])
        for state in table.states:
            state.zero_()

    def save_sums(self, table: Table) -> None:
        table.module(self.ids[-1, -1], self.offsets).detach().numpy().tofile(self.folder / "peer.f32")

    def configure(self, make: Callable[[Job], Table], threads: int) -> Configuration:
        table = self.table(make)

        def run(chunk: int) -> float:
            torch.set_num_threads(threads)
            for ids in self.ids[chunk]:
                table.module(ids, self.offsets).backward(self.gradient)
                table.update()
            return 0

        reset, finish = partial(self.reset, table), partial(self.save_sums, table)
        return Configuration(len(self.ids), self.ids[0].numel(), run, reset, finish)


def configurations(job: Job) -> Makers:
    steps = Steps(job)
    return {
        f"{name}, {threads_label(threads)}": partial(steps.configure, make, threads)
        for name, make in {"FBGEMM": fbgemm, "EmbeddingBag": embedding_bag}.items()
        for threads in job["threads"]
    }


if __name__ == "__main__":
    serve(configurations)
