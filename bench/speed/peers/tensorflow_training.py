"""Trains in TensorFlow: one preallocated table indexed directly, fused Adagrad kernels, and many steps a call."""

from __future__ import annotations

from functools import partial

import numpy as np
import tensorflow as tf

from speed.models import CHUNK_ROWS
from speed.peers import arrays
from speed.peers.tensorflow_models import NETWORKS, Layers
from speed.peers.worker import Configuration, Job, Makers, serve, threads_label


class Trainer:
    def __init__(self, job: Job) -> None:
        self.rate, self.start = job["learning_rate"], job["initial_accumulator"]
        columns, table_rows, self.used_rows = arrays.load(job)
        self.chunks = [[tf.constant(column) for column in chunk] for chunk in zip(*columns)]
        self.network, self.layers = NETWORKS[job["model"]], Layers(job["kernels"])
        self.logits = self.network.build(self.layers)
        self.squares = [tf.Variable(start) for start in self.layers.starts]
        shape = table_rows, len(self.network.deviations)
        self.table, self.table_squares = tf.Variable(tf.zeros(shape)), tf.Variable(tf.zeros(shape))
        self.reset()

    def reset(self) -> None:
        for variable, squares, start in zip(self.layers.variables, self.squares, self.layers.starts):
            variable.assign(start)
            squares.assign(np.full_like(start, self.start))
        random, deviations = np.random.default_rng(1), np.array(self.network.deviations, np.float32)
        for rows in np.array_split(self.used_rows, 32):
            values = random.standard_normal((len(rows), len(deviations)), np.float32) * deviations
            self.table.scatter_update(tf.IndexedSlices(values, rows))
            self.table_squares.scatter_update(tf.IndexedSlices(np.full_like(values, self.start), rows))

    def dense_step(self, rows: tf.Tensor, ids: tf.Tensor, numbers: tf.Tensor, label: tf.Tensor) -> list[tf.Tensor]:
        """Returns the loss, and its gradient by the rows."""
        with tf.GradientTape() as tape:
            tape.watch(rows)
            logits = self.logits(tf.reshape(rows, [*ids.shape, -1]), ids, numbers)
            loss = tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(label, logits))
        by_rows, *gradients = tape.gradient(loss, [rows, *self.layers.variables])
        for variable, squares, gradient in zip(self.layers.variables, self.squares, gradients):
            tf.raw_ops.ResourceApplyAdagrad(var=variable.handle, accum=squares.handle, lr=self.rate, grad=gradient)
        return [loss, by_rows]

    def update_table(self, ids: tf.Tensor, by_rows: tf.Tensor) -> None:
        distinct, places = tf.unique(ids)
        gradient = tf.math.unsorted_segment_sum(by_rows, places, tf.size(distinct))
        tf.raw_ops.ResourceSparseApplyAdagrad(
            var=self.table.handle, accum=self.table_squares.handle, lr=self.rate, indices=distinct, grad=gradient
        )

    def configure(self, xla: bool) -> Configuration:
        dense_step = tf.function(self.dense_step, jit_compile=xla)

        def steps(ids: tf.Tensor, numbers: tf.Tensor, label: tf.Tensor) -> tf.Tensor:
            total = 0.0
            for step in tf.range(ids.shape[0]):
                flat = tf.reshape(ids[step], [-1])
                loss, by_rows = dense_step(tf.gather(self.table, flat), ids[step], numbers[step], label[step])
                self.update_table(flat, by_rows)
                total += loss
            return total / ids.shape[0]

        graph = tf.function(steps)
        return Configuration(len(self.chunks), CHUNK_ROWS, lambda i: float(graph(*self.chunks[i])), self.reset)


def configurations(job: Job) -> Makers:
    [threads] = job["threads"]
    tf.config.threading.set_intra_op_parallelism_threads(threads)
    tf.config.threading.set_inter_op_parallelism_threads(threads)
    trainer, label = Trainer(job), threads_label(threads)
    return {f"TensorFlow, {'XLA, ' * xla}{label}": partial(trainer.configure, xla) for xla in (False, True)}


if __name__ == "__main__":
    serve(configurations)
