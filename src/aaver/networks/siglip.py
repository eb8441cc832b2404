"""The part of SigLIP that is tuned: its last blocks, and a second pooling head for identity.

The published weights stay as they are, and each matrix learns a low-rank change (Hu et al., 2022).
`inference/assembly.py` writes the same network as a model file.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from aaver.inference.assembly import FROZEN_BLOCKS, with_identity_head
from aaver.inference.building import Weights
from aaver.inference.siglip import BLOCKS, EPSILON, HEADS, WIDTH, centre_weights
from aaver.networks.attribute_head import AttributeHead

TUNED = (*(f"encoder.layers.{index}." for index in range(FROZEN_BLOCKS, BLOCKS)), "identity.")


class Top(NamedTuple):
    """Each is (N, WIDTH)."""

    words: Tensor  # SigLIP's own vector, which its text tower matches
    identity: Tensor
    summary: Tensor


class SiglipNet(nn.Module):
    """The frozen blocks' tokens and summaries to the outputs of a model file.

    `focus` turns the words vector towards identity, as `scripts/make_open.py` explains.
    Each part is standardised by `means` and `gains`, and all are joined at the given `lengths`.
    These two, the `projection` and the `attributes` are fitted after training.
    """

    ranges: Tensor
    focus: Tensor
    means: Tensor
    gains: Tensor
    centre: Tensor

    def __init__(
        self, published: Weights, rank: int, lengths: Sequence[float], dimensions: int
    ) -> None:
        super().__init__()
        self.lengths = lengths
        self.down, self.up = nn.ParameterDict(), nn.ParameterDict()
        for name, array in with_identity_head(published).items():
            if name.startswith((*TUNED, "head.", "post_layernorm.")):
                self.register_buffer(_key(name), torch.tensor(array), persistent=False)
            if name.startswith(TUNED) and array.ndim == 2:
                outputs, inputs = array.shape
                self.down[_key(name)] = torch.randn(rank, inputs) / inputs**0.5
                self.up[_key(name)] = torch.zeros(outputs, rank)
        parts = len(lengths)
        self.register_buffer("centre", torch.tensor(centre_weights()).float(), persistent=False)
        self.register_buffer("ranges", torch.ones(BLOCKS, 2, WIDTH))
        self.register_buffer("focus", torch.eye(WIDTH))
        self.register_buffer("means", torch.zeros(parts, WIDTH))
        self.register_buffer("gains", torch.ones(parts, WIDTH))
        self.projection = nn.Linear(parts * WIDTH, dimensions, bias=False)
        nn.init.orthogonal_(self.projection.weight)
        self.attributes = AttributeHead(parts * WIDTH)

    def top(self, tokens: Tensor, places: Tensor | None = None) -> Top:
        """Tokens (N, T, WIDTH). If they are only some of an image's, `places` (N, T) says which."""
        for index in range(FROZEN_BLOCKS, BLOCKS):
            tokens = self._block(tokens, f"encoder.layers.{index}")
        shares = self.centre.expand(len(tokens), -1) if places is None else self.centre[places]
        plain = F.layer_norm(tokens, [WIDTH], eps=EPSILON)
        summary = (F.normalize(shares, p=1).unsqueeze(2) * plain).sum(dim=1)
        tokens = self._norm(tokens, "post_layernorm")
        return Top(self._pooled(tokens, "head"), self._pooled(tokens, "identity"), summary)

    def parts(self, tokens: Tensor, summaries: Tensor) -> Tensor:
        """Return the parts (N, P, WIDTH). The frozen `summaries` (N, K, WIDTH) come last."""
        top = self.top(tokens)
        top = top._replace(words=top.words @ self.focus)
        parts = torch.cat([torch.stack([part.float() for part in top], dim=1), summaries], dim=1)
        return parts[:, : len(self.lengths)]

    def joined(self, parts: Tensor) -> Tensor:
        units = F.normalize((parts - self.means) * self.gains, dim=2)
        return (units * parts.new_tensor(self.lengths)[:, None]).flatten(1)

    def _block(self, tokens: Tensor, name: str) -> Tensor:
        plain = self._norm(tokens, f"{name}.layer_norm1")
        queries, keys, values = (
            self._linear(plain, f"{name}.self_attn.{part}_proj").unflatten(2, (HEADS, -1))
            for part in "qkv"
        )
        mixed = F.scaled_dot_product_attention(
            *(x.transpose(1, 2) for x in (queries, keys, values))
        )
        tokens = tokens + self._linear(
            mixed.transpose(1, 2).flatten(2), f"{name}.self_attn.out_proj"
        )
        return tokens + self._mlp(self._norm(tokens, f"{name}.layer_norm2"), f"{name}.mlp")

    def _pooled(self, tokens: Tensor, head: str) -> Tensor:
        weight = self.get_buffer(key := _key(f"{head}.attention.in_proj_weight"))
        weight = weight + self.up[key] @ self.down[key] if key in self.up else weight
        to_query, to_key, to_value = weight.view(3, HEADS, -1, WIDTH)
        query_bias, _, value_bias = self._frozen(f"{head}.attention.in_proj_bias").view(
            3, HEADS, -1
        )
        query = to_query @ self._frozen(f"{head}.probe").flatten() + query_bias
        scorers = (query.unsqueeze(2) * to_key).sum(dim=1) / query.shape[1] ** 0.5
        means = (tokens @ scorers.T).softmax(dim=1).mT @ tokens
        mixed = torch.einsum("nhw,hdw->nhd", means, to_value) + value_bias
        vector = self._linear(mixed.flatten(1), f"{head}.attention.out_proj").float()
        return vector + self._mlp(self._norm(vector, f"{head}.layernorm"), f"{head}.mlp")

    def _mlp(self, rows: Tensor, name: str) -> Tensor:
        # The exact GELU is within 0.001 of SigLIP's tanh form, and much faster on a CPU.
        return self._linear(F.gelu(self._linear(rows, f"{name}.fc1")), f"{name}.fc2")

    def _norm(self, rows: Tensor, name: str) -> Tensor:
        gain, shift = self._frozen(f"{name}.weight"), self._frozen(f"{name}.bias")
        return F.layer_norm(rows, [WIDTH], gain, shift, EPSILON)

    def _linear(self, rows: Tensor, name: str) -> Tensor:
        result = F.linear(rows, self._frozen(f"{name}.weight"), self._frozen(f"{name}.bias"))
        if (key := _key(f"{name}.weight")) not in self.up:
            return result
        low = F.linear(rows, self.down[key])
        return torch.addmm(result.flatten(0, -2), low.flatten(0, -2), self.up[key].T).view_as(
            result
        )

    def _frozen(self, name: str) -> Tensor:
        return self.get_buffer(_key(name))


def _key(name: str) -> str:
    """PyTorch allows no dot in a name."""
    return name.replace(".", "/")
