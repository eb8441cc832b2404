"""SigLIP's two towers (Zhai et al., 2023) as int8 ONNX graphs, for one image or text a run.

Weights have their published names, less the tower's own prefix.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto

from aaver.inference.building import Graph, Weights

SIZE, PATCH = 224, 16
GRID = SIZE // PATCH
WIDTH, HEADS, BLOCKS = 768, 12, 12
EPSILON = 1e-6
# How far from the centre a token counts in a summary, as a share of the side. Corners are road.
CENTRE_SIGMA = 0.25


def centre_weights() -> NDArray[np.float64]:
    """Return each token's share (GRID * GRID,) in a summary."""
    bell = np.exp(-0.5 * (((np.arange(GRID) + 0.5) / GRID - 0.5) / CENTRE_SIGMA) ** 2)
    # Rounded, so that every machine builds the same file.
    shares: NDArray[np.float64] = (np.outer(bell, bell).ravel() / bell.sum() ** 2).round(6)
    return shares


class Tower:
    """`ranges` (BLOCKS, 2, WIDTH) are the usual extremes of each block's two normalised inputs.

    A few channels there are far larger than the rest. Dividing them down, and their weights up,
    leaves the rest more of the 8 bits (Xiao et al., 2023). Without `ranges`, all runs in float.
    """

    def __init__(self, graph: Graph, weights: Weights, ranges: NDArray[Any] | None) -> None:
        self.graph, self.weights, self.ranges = graph, weights, ranges
        self.normalised: list[str] = []  # what `ranges` are measured on

    def patches(self, image: str) -> str:
        """RGB pixels (1, SIZE, SIZE, 3) to tokens (GRID * GRID, WIDTH)."""
        op = self.graph.op
        rows = op("Reshape", op("Cast", image, to=TensorProto.FLOAT), [GRID, PATCH, GRID, -1])
        rows = op("Reshape", op("Transpose", rows, perm=[0, 2, 1, 3]), [GRID * GRID, -1])
        kernel, bias = self._pair("embeddings.patch_embedding")
        kernel = kernel.transpose(0, 2, 3, 1).reshape(WIDTH, -1)
        # SigLIP takes pixels from -1 to 1.
        bias = bias - kernel.sum(axis=1) + self.weights["embeddings.position_embedding.weight"]
        return self.graph.linear(rows, kernel / 127.5, bias)

    def block(self, tokens: str, index: int) -> str:
        op, name = self.graph.op, f"encoder.layers.{index}"
        pairs = [self._pair(f"{name}.self_attn.{part}_proj") for part in "qkv"]
        weight, bias = map(np.concatenate, zip(*pairs, strict=True))
        for part in (weight, bias):
            part[:WIDTH] /= np.sqrt(WIDTH // HEADS)
        mixed = self._after_norm(tokens, index, 0, weight, bias)
        mixed = op("Transpose", op("Reshape", mixed, [0, 3 * HEADS, -1]), perm=[1, 0, 2])
        queries, keys, values = self.graph.ops("Split", 3, mixed, num_outputs=3)
        shares = op("Softmax", op("MatMul", queries, op("Transpose", keys, perm=[0, 2, 1])))
        mixed = op(
            "Reshape", op("Transpose", op("MatMul", shares, values), perm=[1, 0, 2]), [0, -1]
        )
        tokens = op("Add", tokens, self._linear(mixed, *self._pair(f"{name}.self_attn.out_proj")))

        hidden = self._after_norm(tokens, index, 1, *self._pair(f"{name}.mlp.fc1"))
        hidden = op("Gelu", hidden, approximate="tanh")
        # Here it is a few tokens that are far larger than the rest, so each gets its own scale.
        peaks = op("Max", op("ReduceMax", hidden, [-1]), 1.0)
        weight, bias = self._pair(f"{name}.mlp.fc2")
        change = op("Mul", self._linear(op("Div", hidden, peaks), weight, 0 * bias), peaks)
        return op("Add", tokens, op("Add", change, bias))

    def summary(self, tokens: str) -> str:
        """Tokens to their mean (1, WIDTH), each standardised and weighed by its place."""
        plain = self.graph.op("LayerNormalization", tokens, np.ones(WIDTH), epsilon=EPSILON)
        return self.graph.op("MatMul", centre_weights()[None], plain)

    def pooled(self, tokens: str, head: str = "head") -> str:
        """Tokens to the vector (1, WIDTH) of an attention head with SigLIP's layout."""
        op, linear, weights = self.graph.op, self.graph.linear, self.weights
        tokens = self.norm(tokens, "post_layernorm")
        to_query, to_key, to_value = np.split(self._exact(f"{head}.attention.in_proj_weight"), 3)
        query_bias, _, value_bias = np.split(weights[f"{head}.attention.in_proj_bias"], 3)
        query = (to_query * weights[f"{head}.probe"].ravel()).sum(axis=1) + query_bias
        # The one query is fixed, so it folds into the keys, and the values can follow the mean.
        scorers = (query[:, None] * to_key).reshape(HEADS, -1, WIDTH).sum(axis=1)
        scores = op("Transpose", linear(tokens, scorers / np.sqrt(WIDTH // HEADS)))
        means = op("Reshape", op("MatMul", op("Softmax", scores), tokens), [HEADS, 1, WIDTH])
        mixed = op("MatMul", means, to_value.reshape(HEADS, -1, WIDTH).mT)
        mixed = op("Add", op("Reshape", mixed, [1, WIDTH]), value_bias)
        vector = linear(mixed, *self._pair(f"{head}.attention.out_proj"))
        hidden = self._linear(
            self.norm(vector, f"{head}.layernorm"), *self._pair(f"{head}.mlp.fc1")
        )
        hidden = op("Gelu", hidden, approximate="tanh")
        return op("Add", vector, self._linear(hidden, *self._pair(f"{head}.mlp.fc2")))

    def norm(self, rows: str, name: str) -> str:
        return self.graph.op("LayerNormalization", rows, *self._pair(name), epsilon=EPSILON)

    def _after_norm(
        self, tokens: str, index: int, half: int, weight: NDArray[Any], bias: NDArray[Any]
    ) -> str:
        gain, shift = self._pair(f"encoder.layers.{index}.layer_norm{half + 1}")
        if self.ranges is not None:
            divisors = np.sqrt(self.ranges[index, half] / np.abs(weight).max(axis=0)).clip(min=1e-3)
            gain, shift, weight = gain / divisors, shift / divisors, weight * divisors
        rows = self.graph.op("LayerNormalization", tokens, gain, shift, epsilon=EPSILON)
        self.normalised.append(rows)
        return self._linear(rows, weight, bias)

    def _linear(self, rows: str, weight: NDArray[Any], bias: NDArray[Any]) -> str:
        linear = self.graph.linear if self.ranges is None else self.graph.linear_int8
        return linear(rows, weight, bias)

    def _pair(self, name: str) -> tuple[NDArray[Any], NDArray[Any]]:
        return self._exact(f"{name}.weight"), self._exact(f"{name}.bias")

    def _exact(self, name: str) -> NDArray[np.float64]:
        """In float64, a machine's order of adding does not show in the file."""
        return self.weights[name].astype(np.float64)
