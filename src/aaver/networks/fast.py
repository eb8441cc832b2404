"""AAVER's idea in one pass: one trunk feeds the pose, the global vector and the local one."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from aaver.networks.identity_heads import GlobalHead, LocalHead
from aaver.networks.layers import Normalize
from aaver.networks.pose_head import Pose, PoseHead
from aaver.networks.selection import Selection


class Parts(NamedTuple):
    pose: Pose
    selected: Tensor  # (N, 7)
    global_vector: Tensor
    local_vector: Tensor


class FastNet(nn.Module):
    """RGB pixels (N, S, S, 3) to the outputs of a model file.

    `projection` shortens the joined vector. It is fitted after training, not by gradients.
    """

    def __init__(
        self,
        normalize: Normalize,
        trunk: nn.Module,
        pose: PoseHead,
        selection: Selection,
        global_head: GlobalHead,
        local_head: LocalHead,
        local_weight: float,
        dimensions: int,
    ) -> None:
        super().__init__()
        self.normalize = normalize
        self.trunk = trunk
        self.pose = pose
        self.selection = selection
        self.global_head = global_head
        self.local_head = local_head
        self.local_weight = local_weight
        joined = global_head.features + local_head.features
        self.projection = nn.Linear(joined, min(dimensions, joined))
        nn.init.orthogonal_(self.projection.weight)

    def parts(self, pixels: Tensor) -> Parts:
        features = self.trunk(self.normalize(pixels))
        pose = self.pose(features)
        selected, gaussians = self.selection(pose.keypoints, pose.orientation.softmax(dim=1))
        _, middle, deep = features
        local_vector = self.local_head(middle, deep, selected, gaussians)
        return Parts(pose, selected, self.global_head(middle, deep), local_vector)

    def joined(self, parts: Parts) -> Tensor:
        local = self.local_weight * F.normalize(parts.local_vector.float())
        return torch.cat([F.normalize(parts.global_vector.float()), local], dim=1)

    def forward(self, pixels: Tensor) -> dict[str, Tensor]:
        parts = self.parts(pixels)
        return {
            "embedding": F.normalize(self.projection(self.joined(parts))),
            "keypoints": parts.pose.keypoints,
            "orientation": parts.pose.orientation.softmax(dim=1),
            "selected": parts.selected,
        }
