"""The fast model's global, local and texture vectors, from the maps at strides 16 and 32."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from aaver.networks.layers import conv_block
from aaver.pose import KEYPOINTS


class GlobalHead(nn.Module):
    """Both maps, pooled and standardised: (N, features)."""

    def __init__(self, channels: Sequence[int]) -> None:
        super().__init__()
        self.features = sum(channels)
        self.norm = nn.BatchNorm1d(self.features)

    def forward(self, middle: Tensor, deep: Tensor) -> Tensor:
        # A generalised mean of power 3 leans towards each channel's strongest places.
        strongest = deep.float().clamp(min=1e-3).pow(3).mean(dim=(2, 3)).pow(1 / 3)
        vector: Tensor = self.norm(torch.cat([middle.float().mean(dim=(2, 3)), strongest], dim=1))
        return vector


class LocalHead(nn.Module):
    """Features pooled under the seven Gaussians (N, 7, S / 16, S / 16): (N, features)."""

    def __init__(self, channels: Sequence[int], features: int) -> None:
        super().__init__()
        self.features = features
        self.middle, self.deep = (conv_block(inputs, features, 1) for inputs in channels)
        # Each key-point weighs the channels in its own way, so a lamp is not taken for a wheel.
        self.gates = nn.Parameter(1 + 0.3 * torch.randn(len(KEYPOINTS), features))
        self.norm = nn.BatchNorm1d(features)

    def forward(self, middle: Tensor, deep: Tensor, selected: Tensor, gaussians: Tensor) -> Tensor:
        merged = self.middle(middle) + F.interpolate(self.deep(deep), scale_factor=2)
        weights = gaussians.flatten(2)
        parts = (weights / weights.sum(dim=2, keepdim=True)) @ merged.flatten(2).mT
        gates = self.gates.index_select(0, selected.flatten()).view_as(parts)
        vector: Tensor = self.norm((parts * gates).mean(dim=1))
        return vector


class TextureHead(nn.Module):
    """How much each channel of the stride-16 map varies over the image: (N, features).

    No loss trains it, so it keeps fine detail that the few training vehicles did not call for.
    """

    def __init__(self, features: int) -> None:
        super().__init__()
        self.features = features
        self.norm = nn.BatchNorm1d(features, affine=False)

    def forward(self, middle: Tensor) -> Tensor:
        maps = middle.detach().float()
        variance = (maps - maps.mean(dim=(2, 3), keepdim=True)).square().mean(dim=(2, 3))
        vector: Tensor = self.norm(variance.sqrt())
        return vector


class DeepHead(nn.Module):
    """The other heads' vectors through a hidden layer, as room to follow a larger teacher."""

    def __init__(self, inputs: int, width: int, features: int) -> None:
        super().__init__()
        self.features = features
        self.layers = nn.Sequential(conv_block(inputs, width, 1), nn.Conv2d(width, features, 1))

    def forward(self, vectors: Sequence[Tensor]) -> Tensor:
        vector: Tensor = self.layers(torch.cat(list(vectors), dim=1)[..., None, None]).flatten(1)
        return vector
