"""AAVER as the paper draws it (figure 2). This module only wires the parts together."""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from aaver.networks.coarse import BACKGROUND, CoarseNet, coarse_maps
from aaver.networks.global_path import GlobalPath
from aaver.networks.heatmaps import find_peaks
from aaver.networks.layers import Normalize
from aaver.networks.local_path import LocalPath
from aaver.networks.refine import RefineNet
from aaver.networks.selection import Combination, Selection

Branches = Literal["global", "single", "dual"]


class PaperNet(nn.Module):
    """RGB pixels (N, S, S, 3) to the outputs of a model file.

    With the branches `global`, the global path's embedding is the model's. With `single`, the local
    path takes the place of the global path's deep stages, which leaves one ResNet.
    """

    def __init__(
        self,
        coarse: CoarseNet,
        refine: RefineNet,
        selection: Selection | Combination,
        global_path: GlobalPath,
        local_path: LocalPath,
        fusion: nn.Sequential,
        branches: Branches = "dual",
    ) -> None:
        super().__init__()
        self.normalize = Normalize()
        self.coarse = coarse
        self.refine = refine
        self.selection = selection
        self.global_path = global_path
        self.local_path = local_path
        self.fusion = fusion
        self.branches = branches

    def features(self, pixels: Tensor) -> tuple[dict[str, Tensor], Tensor | None]:
        """Return the outputs, and the local feature f_l (N, F) that only training needs."""
        images = self.normalize(pixels)
        coarse = coarse_maps(self.coarse(images))
        stacks, orientation_logits = self.refine(images, coarse)
        keypoints, orientation = find_peaks(stacks[-1]), orientation_logits.softmax(dim=1)
        selected, maps = self.selection(keypoints, orientation)
        local_feature = global_embedding = None
        if self.branches == "global":
            *_, embedding = self.global_path(images)
        elif self.branches == "single":
            local_feature = self.local_path(self.global_path.shallow(images), maps)
            embedding = self.fusion(local_feature)
        else:
            shared, global_feature, global_embedding = self.global_path(images)
            local_feature = self.local_path(shared, maps)
            embedding = self.fusion(torch.cat([global_feature, local_feature], dim=1))
        outputs = {
            "embedding": F.normalize(embedding),
            "keypoints": keypoints,
            "orientation": orientation,
            "selected": selected,
            "coarse_keypoints": find_peaks(coarse[:, :BACKGROUND]),
            "global_embedding": None if global_embedding is None else F.normalize(global_embedding),
        }
        return {name: value for name, value in outputs.items() if value is not None}, local_feature

    def forward(self, pixels: Tensor) -> dict[str, Tensor]:
        return self.features(pixels)[0]
