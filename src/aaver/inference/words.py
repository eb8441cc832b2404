"""From a description in words to a vector that a model's `words` output matches."""

from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from aaver.errors import UsageError
from aaver.inference import published
from aaver.inference.siglip import BLOCKS, EPSILON, HEADS, WIDTH

LENGTH, END = 64, 1  # SigLIP was trained on texts filled up to this length with the end token
MAX_CHARACTERS = 2000

Rows = NDArray[np.float32]


class TextTower:
    """A text takes a fraction of a second, so it runs in NumPy, straight from the mapped file."""

    def __init__(self, tokenizer: Path) -> None:
        from tokenizers import Tokenizer

        self._tokenizer = Tokenizer.from_file(str(tokenizer))
        self._weights = published.text_weights()

    def embed(self, text: str) -> NDArray[np.float32]:
        """Return a unit vector (WIDTH,)."""
        if not any(map(str.isalnum, text)):
            raise UsageError(f"the text {text!r} has no word to search by")
        # A name in the command's arguments that is not UTF-8 arrives with lone surrogates.
        plain = text[:MAX_CHARACTERS].encode(errors="replace").decode()
        if len(ids := self._tokenizer.encode(plain).ids) > LENGTH or len(text) > MAX_CHARACTERS:
            raise UsageError(f"the text is longer than the limit of {LENGTH} tokens, some 40 words")
        tokens = self._weights["embeddings.token_embedding.weight"][
            ids + [END] * (LENGTH - len(ids))
        ]
        tokens = tokens + self._weights["embeddings.position_embedding.weight"]
        for index in range(BLOCKS):
            tokens = self._block(tokens, f"encoder.layers.{index}")
        vector = self._linear(self._norm(tokens[-1], "final_layer_norm"), "head")
        unit: NDArray[np.float32] = vector / np.linalg.norm(vector)
        return unit

    def _block(self, tokens: Rows, name: str) -> Rows:
        plain = self._norm(tokens, f"{name}.layer_norm1")
        queries, keys, values = (
            self._linear(plain, f"{name}.self_attn.{part}_proj")
            .reshape(LENGTH, HEADS, -1)
            .swapaxes(0, 1)
            for part in "qkv"
        )
        scores = queries @ keys.mT / (WIDTH // HEADS) ** 0.5
        shares = np.exp(scores - scores.max(axis=2, keepdims=True))
        mixed = (shares @ values / shares.sum(axis=2, keepdims=True)).swapaxes(0, 1)
        tokens = tokens + self._linear(mixed.reshape(LENGTH, -1), f"{name}.self_attn.out_proj")
        x = self._linear(self._norm(tokens, f"{name}.layer_norm2"), f"{name}.mlp.fc1")
        gelu = x / 2 * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x * x * x)))
        return tokens + self._linear(gelu, f"{name}.mlp.fc2")

    def _norm(self, rows: Rows, name: str) -> Rows:
        centred = rows - rows.mean(axis=-1, keepdims=True)
        plain = centred / np.sqrt(rows.var(axis=-1, keepdims=True) + EPSILON)
        result: Rows = plain * self._weights[f"{name}.weight"] + self._weights[f"{name}.bias"]
        return result

    def _linear(self, rows: Rows, name: str) -> Rows:
        result: Rows = rows @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]
        return result


@cache
def text_tower() -> TextTower:
    return TextTower(published.TOKENIZER.fetch())
