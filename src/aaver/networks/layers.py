"""Small parts that several networks use."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import timm
import torch
from timm.data.constants import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn

from aaver.console import quiet
from aaver.errors import AaverError

# The weights that the recipes were tried with. NAME@REVISION pins any other.
REVISIONS = {
    "mobilenetv3_large_100.ra_in1k": "96f46a1c52932f27492dff66c72378eb99b443a7",
    "resnet18.a1_in1k": "491b427b45c94c7fb0e78b5474cc919aff584bbf",
    "resnet50.a1_in1k": "767268603ca0cb0bfe326fa87277f19c419566ef",
    "vgg16.tv_in1k": "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
}


class Normalize(nn.Module):
    """RGB pixels (N, S, S, 3) from 0 to 255, to a standardised (N, 3, S, S)."""

    mean: Tensor
    std: Tensor

    def __init__(
        self,
        mean: Sequence[float] = IMAGENET_DEFAULT_MEAN,
        std: Sequence[float] = IMAGENET_DEFAULT_STD,
    ) -> None:
        super().__init__()
        self.register_buffer("mean", 255 * torch.tensor(mean).view(3, 1, 1), persistent=False)
        self.register_buffer("std", 255 * torch.tensor(std).view(3, 1, 1), persistent=False)

    def forward(self, pixels: Tensor) -> Tensor:
        # Planes first: ONNX Runtime broadcasts over a last axis of 3 many times more slowly.
        return (pixels.permute(0, 3, 1, 2).float() - self.mean) / self.std


def conv_block(inputs: int, outputs: int, kernel: int = 3) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


@torch.no_grad()
def copy_shared(tensors: Mapping[str, Tensor], module: nn.Module) -> None:
    """Copy the tensors that both name. A widened convolution shares only its first inputs."""
    for name, ours in module.state_dict().items():
        if (theirs := tensors.get(name)) is not None:
            shared = tuple(
                slice(min(sides)) for sides in zip(ours.shape, theirs.shape, strict=True)
            )
            ours[shared] = theirs[shared]


def mlp(inputs: int, widths: Sequence[int]) -> nn.Sequential:
    """Fully connected layers up to the embedding; the L2-softmax adds the last one in training."""
    layers: list[nn.Module] = [nn.BatchNorm1d(inputs)]
    for before, after in pairwise([inputs, *widths]):
        linear = nn.Linear(before, after, bias=False)
        # An orthogonal start keeps the distances that the pretrained features already have.
        nn.init.orthogonal_(linear.weight)
        layers += [linear, nn.BatchNorm1d(after), nn.ReLU()]
    return nn.Sequential(*layers[:-1])


def load_backbone(name: str, pretrained: bool, **options: object) -> nn.Module:
    """Build a timm model. Weights that cannot be had are an error, never a random start."""
    plain, _, revision = name.partition("@")
    if revision := revision or REVISIONS.get(plain, ""):
        options["pretrained_cfg_overlay"] = {"hf_hub_id": f"timm/{plain}@{revision}"}
    try:
        # A trunk has no use for the classifier's weights, and timm would say so at every start.
        with quiet("timm.models._builder"):
            model: nn.Module = timm.create_model(plain, pretrained=pretrained, **options)  # type: ignore[arg-type]
    except Exception as error:  # timm and the hub client share no base class for failures
        cause = str(error).partition("\n")[0]
        raise AaverError(f"cannot load the backbone {name!r}: {cause}") from error
    return model


def layers_up_to(trunk: Any, stride: int) -> list[nn.Module]:
    """Return the layers of a timm feature extractor that come before its map at `stride`."""
    ends = [entry["module"] for entry in trunk.feature_info.info if entry["reduction"] <= stride]
    layers = []
    for name, module in trunk.named_modules() if ends else ():
        # timm flattens some containers, and then joins their names with underscores.
        path, end = (f"{text.replace('_', '.')}." for text in (name, ends[-1]))
        if name and (path == end or not end.startswith(path)):
            layers.append(module)
        if path == end:
            break
    return layers


class FloatConv(nn.Conv2d):
    def forward(self, maps: Tensor) -> Tensor:
        if maps.dtype != torch.bfloat16 or not maps.is_cpu:
            return super().forward(maps)
        with torch.autocast("cpu", enabled=False):
            return super().forward(maps.float()).bfloat16()


def depthwise_filters(trunk: nn.Module) -> list[nn.Conv2d]:
    return [each for each in trunk.modules() if isinstance(each, nn.Conv2d) and each.groups > 1]


def keep_slow_filters_in_float(trunk: nn.Module) -> None:
    """On a CPU, a wide or strided depthwise convolution has no fast gradient in bf16."""
    for each in depthwise_filters(trunk):
        if type(each) is nn.Conv2d and (each.kernel_size[0] > 3 or each.stride[0] > 1):
            each.__class__ = FloatConv
