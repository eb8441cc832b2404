"""A ResNet as the paper counts it: Res1 to Res5."""

from collections import OrderedDict

from timm.models.resnet import ResNet
from torch import nn

# Where the local path may leave the global one. Its place here counts the stages before it.
SHARED_LAYERS = ("input", "res1", "res2", "res3", "res4")


def stages_of(resnet: ResNet) -> nn.Sequential:
    stem = nn.Sequential(*map(resnet.get_submodule, ("conv1", "bn1", "act1", "maxpool")))
    layers = {f"res{n + 1}": resnet.get_submodule(f"layer{n}") for n in range(1, 5)}
    return nn.Sequential(OrderedDict(res1=stem, **layers))
