"""The local path: a second ResNet's Res3 to Res5, on the Gaussians and the global Res2."""

import torch
from timm.models.resnet import ResNet
from torch import Tensor, nn

from aaver.networks.layers import chain
from aaver.pose import SELECTED


class LocalPath(nn.Module):
    """Res2's map (N, C, G, G) and Gaussians (N, 7, G, G) to the local feature f_l (N, F)."""

    def __init__(self, resnet: ResNet) -> None:
        super().__init__()
        self.features = resnet.num_features
        self.deep = chain(resnet, "layer2", "layer3", "layer4")
        entry = resnet.get_submodule("layer2.0")
        for layer in (entry.get_submodule("conv1"), *entry.get_submodule("downsample").children()):
            if isinstance(layer, nn.Conv2d):
                _add_inputs(layer, SELECTED)

    def forward(self, res2: Tensor, gaussians: Tensor) -> Tensor:
        # At height 1, seven sparse maps would drown beside the feature channels. Scaled, a peak
        # weighs as much as a typical cell's whole feature vector.
        scale = res2.float().square().sum(dim=1, keepdim=True).mean(dim=(2, 3), keepdim=True).sqrt()
        feature: Tensor = self.deep(torch.cat([res2, gaussians * scale], dim=1)).mean(dim=(2, 3))
        return feature


def _add_inputs(conv: nn.Conv2d, count: int) -> None:
    """Widen a convolution's input, keeping its pretrained weights."""
    old = conv.weight.detach()
    new = torch.randn(old.shape[0], count, *old.shape[2:]) * old.std() / 2
    conv.weight = nn.Parameter(torch.cat([old, new], dim=1))
    conv.in_channels += count
