"""Stage 2: a two-stack hourglass that sharpens the coarse maps and tells the orientation."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from aaver.networks.layers import conv_block
from aaver.pose import KEYPOINTS, ORIENTATIONS

STACKS = 2
HALVINGS = 3


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            conv_block(width, width // 2, 1),
            conv_block(width // 2, width // 2),
            nn.Conv2d(width // 2, width, 1),
        )

    def forward(self, features: Tensor) -> Tensor:
        change: Tensor = self.body(features)
        return features + change


class Hourglass(nn.Module):
    """Features (N, C, G, G) to features of that shape, and the waist (N, C, G / 8, G / 8)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.downs = nn.ModuleList(Residual(width) for _ in range(HALVINGS))
        self.waist = nn.Sequential(Residual(width), Residual(width))
        self.ups = nn.ModuleList(Residual(width) for _ in range(HALVINGS))

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        skips = []
        for down in self.downs:
            skips.append(features)
            features = down(F.max_pool2d(features, 2))
        features = waist = self.waist(features)
        for up in self.ups:
            features = up(skips.pop() + F.interpolate(features, scale_factor=2))
        return features, waist


class RefineNet(nn.Module):
    """Images (N, 3, S, S) and coarse maps (N, 21, G, G) to each stack's maps (N, 20, G, G)
    and orientation logits (N, 8)."""

    def __init__(self, width: int, grid: int) -> None:
        super().__init__()
        maps = len(KEYPOINTS)
        self.stem = conv_block(3 + maps + 1, width)
        self.stacks = nn.ModuleList(Hourglass(width) for _ in range(STACKS))
        self.heads = nn.ModuleList()
        for _ in range(STACKS):
            to_maps = nn.Conv2d(width, maps, 1)
            # Targets are nearly all zero; a random start would spend its first steps going quiet.
            for parameter in to_maps.parameters():
                nn.init.zeros_(parameter)
            self.heads.append(nn.Sequential(conv_block(width, width, 1), to_maps))
        self.feedback = nn.Conv2d(maps, width, 1)
        self.orientation = nn.Sequential(
            nn.BatchNorm2d(width),
            nn.Flatten(),
            nn.Linear(width * (grid >> HALVINGS) ** 2, 2 * width),
            nn.ReLU(),
            nn.Linear(2 * width, len(ORIENTATIONS)),
        )

    def forward(self, images: Tensor, coarse: Tensor) -> tuple[list[Tensor], Tensor]:
        features = self.stem(torch.cat([F.avg_pool2d(images, 4), coarse], dim=1))
        maps: list[Tensor] = []
        for stack, head in zip(self.stacks, self.heads, strict=True):
            features, waist = stack(features + self.feedback(maps[-1]) if maps else features)
            maps.append(head(features))
        return maps, self.orientation(waist)
