"""From a recipe's `[network]` table to the network."""

from typing import Any

from timm.models.resnet import ResNet

from aaver.errors import AaverError
from aaver.inference.published import vision_weights
from aaver.networks.coarse import CoarseNet
from aaver.networks.fast import FastNet
from aaver.networks.global_path import GlobalPath
from aaver.networks.identity_heads import DeepHead, GlobalHead, LocalHead, TextureHead
from aaver.networks.layers import Normalize, keep_slow_filters_in_float, load_backbone, mlp
from aaver.networks.local_path import LocalPath
from aaver.networks.paper import PaperNet
from aaver.networks.pose_head import PoseHead
from aaver.networks.refine import RefineNet
from aaver.networks.resnet import SHARED_LAYERS
from aaver.networks.selection import Combination, Selection
from aaver.networks.siglip import SiglipNet
from aaver.pose import SELECTED
from aaver.training.recipe import FastNetwork, PaperNetwork, SiglipNetwork

Net = PaperNet | FastNet | SiglipNet


def build_network(config: PaperNetwork | FastNetwork | SiglipNetwork, download: bool = True) -> Net:
    """Build the network. Pass `download=False` when other weights are about to be loaded."""
    if config.kind == "siglip":
        return SiglipNet(vision_weights(), config.rank, config.lengths, config.dimensions)
    pretrained = config.pretrained and download
    return _fast(config, pretrained) if config.kind == "fast" else _paper(config, pretrained)


def _fast(config: FastNetwork, pretrained: bool) -> FastNet:
    trunk: Any = load_backbone(
        config.backbone, pretrained, features_only=True, out_indices=(-3, -2, -1)
    )
    channels = trunk.feature_info.channels()
    if (
        trunk.feature_info.reduction() != [8, 16, 32]
        or getattr(trunk, "output_fmt", "NCHW") != "NCHW"
    ):
        raise AaverError(
            f"{config.backbone!r} does not give channels-first maps at strides 8, 16 and 32"
        )
    keep_slow_filters_in_float(trunk)
    return FastNet(
        Normalize(trunk.pretrained_cfg["mean"], trunk.pretrained_cfg["std"]),
        trunk,
        PoseHead(channels, config.pose_width),
        Selection(config.size // 16, config.sigma, config.sum_neighbours),
        GlobalHead(channels[1:]),
        LocalHead(channels[1:], config.local_width),
        TextureHead(channels[1]),
        DeepHead(sum(channels[1:]) + config.local_width, config.deep_width, config.dimensions)
        if config.deep_width
        else None,
        (1, config.local_weight, config.texture_weight),
        config.dimensions,
        config.mirror,
        config.attributes,
    )


def _paper(config: PaperNetwork, pretrained: bool) -> PaperNet:
    grid = config.size // 4
    # Published VGG-16 weights have no batch norm, and a VGG does not train from scratch without.
    coarse = CoarseNet(config.coarse_widths, batch_norm=not config.coarse_weights)
    if pretrained and config.coarse_weights:
        coarse.load_vgg(config.coarse_weights)
    first, second = (_resnet(config.backbone, pretrained) for _ in range(2))
    depth, is_adaptive = SHARED_LAYERS.index(config.shared_layer), config.selection == "adaptive"
    return PaperNet(
        coarse,
        RefineNet(config.hourglass_width, grid),
        Selection(grid, config.sigma, config.sum_neighbours)
        if is_adaptive
        else Combination(grid, config.sigma),
        GlobalPath(first, config.mlp, depth),
        LocalPath(second, depth, SELECTED if is_adaptive else 1),
        mlp((1 if config.branches == "single" else 2) * first.num_features, config.mlp),
        config.branches,
    )


def _resnet(name: str, pretrained: bool) -> ResNet:
    resnet = load_backbone(name, pretrained)
    if not isinstance(resnet, ResNet):
        raise AaverError(f"the paper's network needs a ResNet, and {name!r} is not one")
    return resnet
