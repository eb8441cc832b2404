"""Stage 1: a fully convolutional VGG-16 that classifies each cell as a key-point or background."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from aaver.errors import AaverError
from aaver.networks.layers import conv_block, load_backbone
from aaver.pose import KEYPOINTS

VGG16_DEPTHS = (2, 2, 3, 3, 3)
BACKGROUND = len(KEYPOINTS)


class CoarseNet(nn.Module):
    """Images (N, 3, S, S) to logits (N, 21, G, G). The last class is the background."""

    def __init__(self, widths: Sequence[int], batch_norm: bool) -> None:
        super().__init__()
        self.blocks = nn.ModuleList()
        inputs = 3
        for width, depth in zip(widths, VGG16_DEPTHS, strict=True):
            block = nn.Sequential(nn.MaxPool2d(2)) if self.blocks else nn.Sequential()
            for _ in range(depth):
                plain = [nn.Conv2d(inputs, width, 3, padding=1), nn.ReLU(inplace=True)]
                block.extend(conv_block(inputs, width) if batch_norm else plain)
                inputs = width
            self.blocks.append(block)
        fine = widths[2]
        self.laterals = nn.ModuleList(conv_block(width, fine, 1) for width in widths[2:])
        self.merges = nn.ModuleList(conv_block(fine, fine) for _ in range(2))
        self.classify = nn.Conv2d(fine, BACKGROUND + 1, 1)

    def load_vgg(self, name: str) -> None:
        theirs = [m for m in load_backbone(name, True).features.modules() if type(m) is nn.Conv2d]  # type: ignore[union-attr]
        ours = [m for m in self.blocks.modules() if type(m) is nn.Conv2d]
        if [conv.weight.shape for conv in theirs] != [conv.weight.shape for conv in ours]:
            raise AaverError(f"the weights of {name!r} do not fit network.coarse_widths")
        for source, target in zip(theirs, ours, strict=True):
            target.load_state_dict(source.state_dict())

    def forward(self, images: Tensor) -> Tensor:
        features = [images]
        for block in self.blocks:
            features.append(block(features[-1]))
        *skips, merged = (
            lateral(x) for lateral, x in zip(self.laterals, features[3:], strict=True)
        )
        for merge in self.merges:
            merged = merge(skips.pop() + F.interpolate(merged, scale_factor=2))
        logits: Tensor = self.classify(merged)
        return logits


def coarse_maps(logits: Tensor) -> Tensor:
    """Turn logits (N, 21, G, G) into heat maps from 0 to 1 of the same shape.

    Class weights leave a key-point's probability flat on top. Its odds against the background
    still peak at the point, so they give the map its shape, and the probability its height.
    """
    logits = logits.float()
    probabilities = logits.softmax(dim=1)
    log_odds = logits[:, :BACKGROUND] - logits[:, BACKGROUND:]
    shape = (log_odds - log_odds.amax(dim=(2, 3), keepdim=True)).clamp(min=-30).exp()
    height = probabilities[:, :BACKGROUND].amax(dim=(2, 3), keepdim=True)
    return torch.cat([shape * height, probabilities[:, BACKGROUND:]], dim=1)
