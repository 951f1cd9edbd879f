"""The dense part of each model in TensorFlow: from a batch's vectors [row, id, column], ids and numbers to logits."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

Layer = Callable[[tf.Tensor], tf.Tensor]
Logits = Callable[[tf.Tensor, tf.Tensor, tf.Tensor], tf.Tensor]


class Layers:
    """Makes layers, and keeps their variables with the values that they start from."""

    def __init__(self, kernel_files: list[str]) -> None:
        self.kernels = map(np.load, kernel_files)
        self.variables: list[tf.Variable] = []
        self.starts: list[np.ndarray] = []

    def variable(self, start: np.ndarray) -> tf.Variable:
        self.starts.append(start.astype(np.float32))
        self.variables.append(tf.Variable(self.starts[-1]))
        return self.variables[-1]

    def dense(self, inputs: int, units: int, *, bias: bool = True) -> Layer:
        kernel = self.variable(next(self.kernels).reshape(inputs, units))
        offset = self.variable(np.zeros(units)) if bias else None
        return lambda x: x @ kernel if offset is None else tf.nn.bias_add(x @ kernel, offset)

    def mlp(self, *widths: int, activation: Callable[[int], Layer] = lambda _: tf.nn.relu) -> Layer:
        """Its last layer has no activation."""
        layers = [self.dense(inputs, units) for inputs, units in zip(widths, widths[1:])]
        activations = [activation(width) for width in widths[1:-1]]

        def apply(x: tf.Tensor) -> tf.Tensor:
            for layer, activate in zip(layers, activations):
                x = activate(layer(x))
            return layers[-1](x)

        return apply

    def dice(self, width: int) -> Layer:
        alpha = self.variable(np.zeros(width))

        def apply(x: tf.Tensor) -> tf.Tensor:
            mean, variance = tf.nn.moments(x, [0])
            gate = tf.sigmoid((x - mean) * tf.math.rsqrt(variance + 1e-8))
            return x * (gate + (1 - gate) * alpha)

        return apply


def flatten(x: tf.Tensor) -> tf.Tensor:
    return tf.reshape(x, [x.shape[0], -1])


def machine(rows: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """A factorization machine's logit, and its vectors side by side. A row ends with its id's linear weight."""
    vectors, linear = tf.split(rows, [16, 1], 2)
    total, flat = tf.reduce_sum(vectors, 1), flatten(vectors)
    pairs = 0.5 * (tf.reduce_sum(total * total, 1, True) - tf.reduce_sum(flat * flat, 1, True))
    return tf.reduce_sum(linear, 1) + pairs, flat


def fm(make: Layers) -> Logits:
    bias = make.variable(np.array([-1]))
    return lambda rows, ids, numbers: machine(rows)[0] + bias


def deepfm(make: Layers) -> Logits:
    deep = make.mlp(26 * 16 + 13, 256, 128, 1)

    def logits(rows: tf.Tensor, ids: tf.Tensor, numbers: tf.Tensor) -> tf.Tensor:
        logit, flat = machine(rows)
        return logit + deep(tf.concat([flat, numbers], 1))

    return logits


def dot_pairs(vectors: tf.Tensor) -> tuple[tf.Tensor, Layer]:
    """With a gradient that gathers, since TensorFlow's own would scatter, which is slower."""
    count = vectors.shape[1]
    first, second = np.tril_indices(count, -1)
    places = np.full((count, count), len(first))
    places[first, second] = places[second, first] = np.arange(len(first))

    def gradient(upstream: tf.Tensor) -> tf.Tensor:
        return tf.gather(tf.pad(upstream, [[0, 0], [0, 1]]), places, axis=1) @ vectors

    return tf.gather(flatten(tf.matmul(vectors, vectors, transpose_b=True)), first * count + second, axis=1), gradient


def dlrm(make: Layers) -> Logits:
    below, top = make.mlp(13, 32, 8), make.mlp(8 + 27 * 26 // 2, 64, 32, 1)
    pairs: Any = tf.custom_gradient(dot_pairs)

    def logits(rows: tf.Tensor, ids: tf.Tensor, numbers: tf.Tensor) -> tf.Tensor:
        bottom = tf.nn.relu(below(numbers))
        return top(tf.concat([bottom, pairs(tf.concat([bottom[:, None], rows], 1))], 1))

    return logits


def dcn(make: Layers) -> Logits:
    width = 26 * 8 + 13
    deep = make.mlp(width, 64, 32)
    crosses = [(make.dense(width, 16, bias=False), make.dense(16, width)) for _ in range(2)]
    output = make.dense(width + 32, 1)

    def logits(rows: tf.Tensor, ids: tf.Tensor, numbers: tf.Tensor) -> tf.Tensor:
        crossed = x = tf.concat([flatten(rows), numbers], 1)
        for down, up in crosses:
            crossed = x * up(down(crossed)) + crossed
        return output(tf.concat([crossed, tf.nn.relu(deep(x))], 1))

    return logits


def din(make: Layers) -> Logits:
    attention = make.mlp(64, 16, 1, activation=lambda _: tf.sigmoid)
    top = make.mlp(48, 64, 32, 1, activation=make.dice)

    def logits(rows: tf.Tensor, ids: tf.Tensor, numbers: tf.Tensor) -> tf.Tensor:
        query, keys = tf.split(rows, [1, 20], 1)
        features = tf.concat([tf.broadcast_to(query, keys.shape), keys, query - keys, query * keys], 2)
        scores = tf.reshape(attention(tf.reshape(features, [-1, 64])), [-1, 20])
        weights = tf.nn.softmax(tf.where(ids[:, 1:] == 0, -1e30, scores))
        interest, candidate = tf.reduce_sum(weights[..., None] * keys, 1), flatten(query)
        return top(tf.concat([interest, candidate, interest * candidate], 1))

    return logits


class Network(NamedTuple):
    build: Callable[[Layers], Logits]
    deviations: list[float]  # of the starting values in each column of the table


NETWORKS = {
    "deepfm": Network(deepfm, [0.01] * 16 + [0]),
    "fm": Network(fm, [0.01] * 16 + [0]),
    "dlrm": Network(dlrm, [0.01] * 8),
    "dcn-v2": Network(dcn, [0.01] * 8),
    "din": Network(din, [0.01] * 16),
}
