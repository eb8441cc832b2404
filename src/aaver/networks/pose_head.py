"""The fast model's pose head: key-points, their visibility and the orientation."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from aaver.networks.heatmaps import find_peaks
from aaver.networks.layers import conv_block
from aaver.pose import KEYPOINTS, MIRRORED_KEYPOINTS, MIRRORED_ORIENTATIONS, ORIENTATIONS


class Pose(NamedTuple):
    """Logits."""

    maps: Tensor  # (N, 20, G, G), over positions
    visible: Tensor  # (N, 20)
    orientation: Tensor  # (N, 8)

    def keypoints(self) -> Tensor:
        """Return x, y and the probability of being visible (N, 20, 3), without gradients."""
        confidence = self.visible.detach().sigmoid().unsqueeze(2)
        return torch.cat([_peaks(self.maps)[..., :2], confidence], dim=2)

    def with_mirror(self) -> "Pose":
        """Average a batch's first half with its second, which holds the same images flipped."""
        maps, visible, orientation = (logits.unflatten(0, (2, -1)) for logits in self)
        return Pose(
            (maps[0] + maps[1][:, MIRRORED_KEYPOINTS].flip(3)) / 2,
            (visible[0] + visible[1][:, MIRRORED_KEYPOINTS]) / 2,
            (orientation[0] + orientation[1][:, MIRRORED_ORIENTATIONS]) / 2,
        )


def _peaks(logits: Tensor) -> Tensor:
    return find_peaks(logits.detach().flatten(2).softmax(dim=2).view_as(logits))


class PoseHead(nn.Module):
    """A top-down path over the trunk's maps at strides 8, 16 and 32."""

    def __init__(self, channels: Sequence[int], width: int) -> None:
        super().__init__()
        count = len(KEYPOINTS)
        self.laterals = nn.ModuleList(conv_block(inputs, width, 1) for inputs in channels)
        self.merges = nn.ModuleList(conv_block(width, width) for _ in channels)
        self.to_maps = nn.Sequential(nn.Conv2d(width, 4 * count, 1), nn.PixelShuffle(2))
        self.context = nn.Sequential(
            nn.BatchNorm1d(channels[-1]), nn.Linear(channels[-1], 2 * width)
        )
        # Where the points lie tells a front view from a left front one better than texture does.
        self.layout = nn.Sequential(nn.BatchNorm1d(3 * count), nn.Linear(3 * count, 2 * width))
        self.classify = nn.Linear(2 * width, count + len(ORIENTATIONS))

    def forward(self, features: Sequence[Tensor]) -> Pose:
        *skips, merged = (lateral(x) for lateral, x in zip(self.laterals, features, strict=True))
        for index, merge in enumerate(self.merges):
            merged = merge(skips.pop() + F.interpolate(merged, scale_factor=2) if index else merged)
        maps = self.to_maps(merged).float().contiguous()
        peaks = _peaks(maps)
        height = peaks[..., 2:]
        layout = torch.cat([(peaks[..., :2] - 0.5) * height, height], dim=2).flatten(1)
        hidden = F.relu(self.context(features[-1].mean(dim=(2, 3))) + self.layout(layout))
        logits = self.classify(hidden).float()
        return Pose(maps, logits[:, : len(KEYPOINTS)], logits[:, len(KEYPOINTS) :])
