"""Logistic regression in Vowpal Wabbit, which parses its own text on a second thread.

`--adaptive` alone is plain Adagrad. It updates after each row, from that row's gradient rather than a batch's mean, so
its accumulators start at the graph's value times the square of the batch size.
"""

from functools import partial
from pathlib import Path

import vowpalwabbit

from speed.peers.worker import Configuration, Job, Makers, serve


def configure(job: Job, bits: int) -> Configuration:
    text, start = Path(job["data"]) / "rows.vw", job["initial_accumulator"] * job["batch"] ** 2
    flags = f"--loss_function logistic --adaptive -l {job['learning_rate']} --initial_t {start} -b {bits} --quiet"

    def train(_: int) -> float:
        workspace = vowpalwabbit.Workspace(arg_list=["--data", str(text), *flags.split()])
        loss: float = workspace.get_sum_loss() / workspace.get_weighted_examples()
        workspace.finish()
        return loss

    with text.open("rb") as lines:
        return Configuration(1, sum(1 for _ in lines), train)


def configurations(job: Job) -> Makers:
    return {f"Vowpal Wabbit from text, {bits} bits": partial(configure, job, bits) for bits in (20, 22, 24)}


if __name__ == "__main__":
    serve(configurations)
