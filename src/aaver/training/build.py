"""From a recipe's `[network]` table to the network."""

from timm.models.resnet import ResNet

from aaver.errors import AaverError
from aaver.networks.coarse import CoarseNet
from aaver.networks.global_path import GlobalPath
from aaver.networks.layers import load_backbone, mlp
from aaver.networks.local_path import LocalPath
from aaver.networks.paper import PaperNet
from aaver.networks.refine import RefineNet
from aaver.networks.selection import Selection
from aaver.training.recipe import PaperNetwork

Net = PaperNet


def build_network(config: PaperNetwork, download: bool = True) -> Net:
    """Build the network. Pass `download=False` when other weights are about to be loaded."""
    pretrained = config.pretrained and download
    grid = config.size // 4
    # Published VGG-16 weights have no batch norm, and a VGG does not train from scratch without.
    coarse = CoarseNet(config.coarse_widths, batch_norm=not config.coarse_weights)
    if pretrained and config.coarse_weights:
        coarse.load_vgg(config.coarse_weights)
    first, second = (_resnet(config.backbone, pretrained) for _ in range(2))
    return PaperNet(
        coarse,
        RefineNet(config.hourglass_width, grid),
        Selection(grid, config.sigma, config.sum_neighbours),
        GlobalPath(first, config.mlp),
        LocalPath(second),
        mlp(2 * first.num_features, config.mlp),
    )


def _resnet(name: str, pretrained: bool) -> ResNet:
    resnet = load_backbone(name, pretrained)
    if not isinstance(resnet, ResNet):
        raise AaverError(f"the paper's network needs a ResNet, and {name!r} is not one")
    return resnet
