"""The global path: a ResNet on the whole vehicle, and its MLP."""

from collections.abc import Sequence

from timm.models.resnet import ResNet
from torch import Tensor, nn

from aaver.networks.layers import mlp
from aaver.networks.resnet import stages_of


class GlobalPath(nn.Module):
    """Images (N, 3, S, S) to the map after `depth` stages (for Res2: N, C, G, G), the pooled
    feature f_g (N, F) and the path's own embedding (N, D)."""

    def __init__(self, resnet: ResNet, widths: Sequence[int], depth: int = 2) -> None:
        super().__init__()
        self.stages = stages_of(resnet)
        self.depth = depth
        self.mlp = mlp(resnet.num_features, widths)

    @property
    def shallow(self) -> nn.Module:
        return self.stages[: self.depth]

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        shared = self.shallow(images)
        feature = self.stages[self.depth :](shared).mean(dim=(2, 3))
        return shared, feature, self.mlp(feature)
