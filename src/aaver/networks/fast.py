"""AAVER's idea in one pass: one trunk feeds the pose, the global vector and the local one."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from aaver.networks.attribute_head import AttributeHead
from aaver.networks.identity_heads import DeepHead, GlobalHead, LocalHead, TextureHead
from aaver.networks.layers import Normalize
from aaver.networks.pose_head import Pose, PoseHead
from aaver.networks.selection import Selection
from aaver.pose import MIRRORED_KEYPOINTS


class Parts(NamedTuple):
    pose: Pose
    keypoints: Tensor  # (N, 20, 3)
    selected: Tensor  # (N, 7)
    global_vector: Tensor
    local_vector: Tensor
    texture_vector: Tensor


class FastNet(nn.Module):
    """RGB pixels (N, S, S, 3) to the outputs of a model file.

    The three heads' vectors are joined at the given `lengths`. `projection` then shortens the
    result; it is fitted after training, not by gradients.
    The `deep_head` serves only to learn from a teacher.
    With `mirror`, the outputs are averaged over each image and its mirror image.
    """

    def __init__(
        self,
        normalize: Normalize,
        trunk: nn.Module,
        pose: PoseHead,
        selection: Selection,
        global_head: GlobalHead,
        local_head: LocalHead,
        texture_head: TextureHead,
        deep_head: DeepHead | None,
        lengths: tuple[float, float, float],
        dimensions: int,
        mirror: bool,
        attributes: bool,
    ) -> None:
        super().__init__()
        self.normalize = normalize
        self.trunk = trunk
        self.pose = pose
        self.selection = selection
        self.global_head = global_head
        self.local_head = local_head
        self.texture_head = texture_head
        self.deep_head = deep_head
        self.lengths = lengths
        self.mirror = mirror
        joined = global_head.features + local_head.features + texture_head.features
        self.projection = nn.Linear(joined, min(dimensions, joined), bias=False)
        nn.init.orthogonal_(self.projection.weight)
        self.attributes = AttributeHead(joined) if attributes else None

    def parts(self, pixels: Tensor, mirror: bool = False) -> Parts:
        images = self.normalize(pixels)
        features = self.trunk(torch.cat([images, images.flip(3)]) if mirror else images)
        pose = self.pose(features).with_mirror() if mirror else self.pose(features)
        keypoints = pose.keypoints()
        selected, gaussians = self.selection(keypoints, pose.orientation.softmax(dim=1))
        chosen = selected
        if mirror:
            chosen = torch.cat([selected, selected.new_tensor(MIRRORED_KEYPOINTS)[selected]])
            gaussians = torch.cat([gaussians, gaussians.flip(3)])
        _, middle, deep = features
        vectors = [
            self.global_head(middle, deep),
            self.local_head(middle, deep, chosen, gaussians),
            self.texture_head(middle),
        ]
        if mirror:
            vectors = [vector.unflatten(0, (2, -1)).mean(dim=0) for vector in vectors]
        return Parts(pose, keypoints, selected, *vectors)

    def joined(self, parts: Parts) -> Tensor:
        vectors = (parts.global_vector, parts.local_vector, parts.texture_vector)
        pairs = zip(self.lengths, vectors, strict=True)
        return torch.cat([length * F.normalize(vector.float()) for length, vector in pairs], dim=1)

    def forward(self, pixels: Tensor) -> dict[str, Tensor]:
        parts = self.parts(pixels, self.mirror)
        joined = self.joined(parts)
        return {
            "embedding": F.normalize(self.projection(joined)),
            "keypoints": parts.keypoints,
            "orientation": parts.pose.orientation.softmax(dim=1),
            "selected": parts.selected,
            **(self.attributes(joined) if self.attributes else {}),
        }
