"""The global path: a ResNet on the whole vehicle, and its MLP."""

from collections.abc import Sequence

from timm.models.resnet import ResNet
from torch import Tensor, nn

from aaver.networks.layers import mlp


class GlobalPath(nn.Module):
    """Images (N, 3, S, S) to Res2's map (N, C, G, G), the pooled feature f_g (N, F) and the
    path's own embedding (N, D)."""

    def __init__(self, resnet: ResNet, widths: Sequence[int]) -> None:
        super().__init__()
        self.shallow = nn.Sequential(
            resnet.conv1, resnet.bn1, resnet.act1, resnet.maxpool, resnet.layer1
        )
        self.deep = nn.Sequential(resnet.layer2, resnet.layer3, resnet.layer4)
        self.mlp = mlp(resnet.num_features, widths)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        res2 = self.shallow(images)
        feature = self.deep(res2).mean(dim=(2, 3))
        return res2, feature, self.mlp(feature)
