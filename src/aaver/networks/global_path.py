"""The global path: a ResNet on the whole vehicle, and its MLP."""

from collections.abc import Sequence

from timm.models.resnet import ResNet
from torch import Tensor, nn

from aaver.networks.layers import chain, mlp


class GlobalPath(nn.Module):
    """Images (N, 3, S, S) to Res2's map (N, C, G, G), the pooled feature f_g (N, F) and the
    path's own embedding (N, D)."""

    def __init__(self, resnet: ResNet, widths: Sequence[int]) -> None:
        super().__init__()
        self.shallow = chain(resnet, "conv1", "bn1", "act1", "maxpool", "layer1")
        self.deep = chain(resnet, "layer2", "layer3", "layer4")
        self.mlp = mlp(resnet.num_features, widths)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        res2 = self.shallow(images)
        feature = self.deep(res2).mean(dim=(2, 3))
        return res2, feature, self.mlp(feature)
