"""AAVER as the paper draws it (figure 2). This module only wires the parts together."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from aaver.networks.coarse import BACKGROUND, CoarseNet, coarse_maps
from aaver.networks.global_path import GlobalPath
from aaver.networks.heatmaps import find_peaks
from aaver.networks.layers import Normalize
from aaver.networks.local_path import LocalPath
from aaver.networks.refine import RefineNet
from aaver.networks.selection import Selection


class PaperNet(nn.Module):
    """RGB pixels (N, S, S, 3) to the outputs of a model file."""

    def __init__(
        self,
        coarse: CoarseNet,
        refine: RefineNet,
        selection: Selection,
        global_path: GlobalPath,
        local_path: LocalPath,
        fusion: nn.Sequential,
    ) -> None:
        super().__init__()
        self.normalize = Normalize()
        self.coarse = coarse
        self.refine = refine
        self.selection = selection
        self.global_path = global_path
        self.local_path = local_path
        self.fusion = fusion

    def features(self, pixels: Tensor) -> tuple[dict[str, Tensor], Tensor]:
        """Return the outputs, and the local feature f_l (N, F) that only training needs."""
        images = self.normalize(pixels)
        coarse = coarse_maps(self.coarse(images))
        maps, orientation_logits = self.refine(images, coarse)
        keypoints, orientation = find_peaks(maps[-1]), orientation_logits.softmax(dim=1)
        selected, gaussians = self.selection(keypoints, orientation)
        res2, global_feature, global_embedding = self.global_path(images)
        local_feature = self.local_path(res2, gaussians)
        embedding = self.fusion(torch.cat([global_feature, local_feature], dim=1))
        outputs = {
            "embedding": F.normalize(embedding),
            "keypoints": keypoints,
            "orientation": orientation,
            "selected": selected,
            "coarse_keypoints": find_peaks(coarse[:, :BACKGROUND]),
            "global_embedding": F.normalize(global_embedding),
        }
        return outputs, local_feature

    def forward(self, pixels: Tensor) -> dict[str, Tensor]:
        return self.features(pixels)[0]
