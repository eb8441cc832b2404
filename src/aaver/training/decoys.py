"""Pictures that are not one vehicle, made from a batch of vehicles.

A model that has seen only vehicles finds key-points in anything. Trained to see none in these, its
confidences tell a crop from a whole frame, a close-up or something else altogether.
"""

import torch
from torch import Tensor
from torch.nn import functional as F


def make_decoys(pixels: Tensor, count: int) -> Tensor:
    """Pixels (N, S, S, 3) to decoys (count, S, S, 3)."""
    images = pixels.permute(0, 3, 1, 2).float()
    kinds = (_close_up, _blotches, _street, _street, _crowd)
    decoys = [kinds[_below(len(kinds))](images) for _ in range(count)]
    return torch.stack(decoys).permute(0, 2, 3, 1) if decoys else pixels[:0]


def _below(limit: int) -> int:
    return int(torch.randint(limit, ()))


def _resized(image: Tensor, height: int, width: int) -> Tensor:
    return F.interpolate(image[None], (height, width), mode="bilinear", antialias=True)[0]


def _close_up(images: Tensor) -> Tensor:
    side = images.shape[-1]
    part = side // (3 + _below(4))
    top, left = _below(side - part), _below(side - part)
    patch = images[_below(len(images)), :, top : top + part, left : left + part]
    # Sharp or enlarged, so that blur alone does not give a decoy away.
    tiles = 1 + _below(4)
    return _resized(patch.repeat(1, tiles, tiles), side, side).rot90(_below(4), (1, 2))


def _blotches(images: Tensor) -> Tensor:
    """Noise at three random scales, from one flat colour to single pixels."""
    side = images.shape[-1]
    layers = [
        _resized(torch.randn(1 + 2 * _below(2), *[1 + _below(side >> _below(6))] * 2), side, side)
        for _ in range(3)
    ]
    noise = sum(60 * torch.rand(()) ** 2 * layer for layer in layers)
    return (255 * torch.rand(()) + 25 * torch.randn(3, 1, 1) + noise).clamp(0, 255).to(images)


def _street(images: Tensor) -> Tensor:
    """A few small vehicles on a background."""
    side, frame = images.shape[-1], (_close_up, _blotches)[_below(2)](images).clone()
    for _ in range(1 + _below(6)):
        height, width = (side // 8 + _below(side // 4) for _ in range(2))
        top, left = _below(side - height), _below(side - width)
        vehicle = _resized(images[_below(len(images))], height, width)
        frame[:, top : top + height, left : left + width] = vehicle
    return frame


def _crowd(images: Tensor) -> Tensor:
    """Several vehicles, side by side."""
    rows, columns = 1 + _below(3), 2 + _below(2)
    chosen = images[torch.randint(len(images), (rows, columns))]  # (rows, columns, 3, S, S)
    sheet = chosen.permute(2, 0, 3, 1, 4).flatten(3).flatten(1, 2)
    return _resized(sheet, *images.shape[2:])
