"""Small networks whose weights are one flat vector, so that a run saves them as plain data.

The same code runs on NumPy arrays, to act and to imagine, and on JAX's, to be differentiated.
"""

import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = Any  # NumPy's or JAX's
Floats = NDArray[np.float32]
Layers = list[tuple[Array, Array]]


@dataclass(frozen=True)
class Network:
    """Independent multilayer perceptrons of one shape, with SiLU between their layers.

    Args:
        sizes: Of the input, each hidden layer and the output.
        copies: How many.
    """

    sizes: tuple[int, ...]
    copies: int = 1

    @property
    def size(self) -> int:
        return sum(self.copies * (n + 1) * m for n, m in itertools.pairwise(self.sizes))

    def initial(self, rng: np.random.Generator) -> Floats:
        """The last layer is zero, so that an untrained network prefers nothing."""
        weights = np.zeros(self.size, dtype=np.float32)
        for matrix, bias in self.layers(weights)[:-1]:
            matrix[...] = rng.normal(0, matrix.shape[1] ** -0.5, matrix.shape)
            bias[...] = rng.normal(0, 0.3, bias.shape)
        return weights

    def layers(self, weights: Array) -> Layers:
        """Each layer's matrix and bias, as views of `weights`."""
        parts, start = [], 0
        for inputs, outputs in itertools.pairwise(self.sizes):
            for shape in (self.copies, inputs, outputs), (self.copies, 1, outputs):
                parts.append(weights[start : start + math.prod(shape)].reshape(shape))
                start += math.prod(shape)
        return list(zip(parts[::2], parts[1::2], strict=True))


def forward(layers: Layers, inputs: Array) -> Array:
    """From (rows, inputs) or (copies, rows, inputs) to (copies, rows, outputs)."""
    for matrix, bias in layers[:-1]:
        inputs = inputs @ matrix + bias
        inputs = inputs * sigmoid(inputs)
    matrix, bias = layers[-1]
    return inputs @ matrix + bias


def sigmoid(values: Array) -> Array:
    return 0.5 + 0.5 * values.__array_namespace__().tanh(0.5 * values)


def bounded(values: Array, low: float, high: float) -> Array:
    """Smoothly between `low` < 0 and `high` > 0, with 0 left at 0."""
    return low + (high - low) * sigmoid(values + math.log(-low / high))


def trainable(size: int) -> list[tuple[Any, ...]]:
    """The fields of a record for weights and Adam's state."""
    vectors = [(name, np.float32, (size,)) for name in ("weights", "momentum", "variance")]
    return [*vectors, ("updates", np.int32)]
