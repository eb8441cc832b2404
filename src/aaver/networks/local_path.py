"""The local path: the rest of a second ResNet, on the key-points' maps and the shared layer."""

from typing import Any

import torch
from timm.models.resnet import ResNet
from torch import Tensor, nn
from torch.nn import functional as F

from aaver.networks.resnet import stages_of
from aaver.pose import SELECTED


class LocalPath(nn.Module):
    """The global path's map after `depth` stages, and `maps` key-point maps (N, maps, G, G), to
    the local feature f_l (N, F).

    It keeps the stages that it skips, so that its weights can start a path of another depth.
    """

    def __init__(self, resnet: ResNet, depth: int = 2, maps: int = SELECTED) -> None:
        super().__init__()
        self.features = resnet.num_features
        self.stages = stages_of(resnet)
        self.depth = depth
        entry: Any = self.stages.get_submodule(f"res{depth + 1}.0")
        if depth and entry.downsample is None:  # a bare shortcut cannot drop the maps' channels
            width = entry.conv1.in_channels
            entry.downsample = nn.Conv2d(width, width, 1, bias=False)
            nn.init.dirac_(entry.downsample.weight)
        for way in (entry.conv1, entry.downsample) if depth else (entry,):
            _add_inputs(next(m for m in way.modules() if isinstance(m, nn.Conv2d)), maps)

    @property
    def deep(self) -> nn.Module:
        return self.stages[self.depth :]

    def forward(self, shared: Tensor, maps: Tensor) -> Tensor:
        # At height 1, seven sparse maps would drown beside the feature channels. Scaled, a peak
        # weighs as much as a typical cell's whole feature vector.
        scale = shared.float().square().sum(dim=1).mean(dim=(1, 2)).sqrt().view(-1, 1, 1, 1)
        joined = torch.cat([shared, _resized(maps, shared.shape[-1]) * scale], dim=1)
        feature: Tensor = self.deep(joined).mean(dim=(2, 3))
        return feature


def _resized(maps: Tensor, side: int) -> Tensor:
    """Peaks keep their height on a coarser grid."""
    if side > maps.shape[-1]:
        return F.interpolate(maps, (side, side), mode="bilinear")
    return maps if side == maps.shape[-1] else F.max_pool2d(maps, maps.shape[-1] // side)


def _add_inputs(conv: nn.Conv2d, count: int) -> None:
    """Widen a convolution's input, keeping its pretrained weights."""
    old = conv.weight.detach()
    new = torch.randn(old.shape[0], count, *old.shape[2:]) * old.std() / 2
    conv.weight = nn.Parameter(torch.cat([old, new], dim=1))
    conv.in_channels += count
