"""Augmentation of whole batches, which moves the labels with the pixels."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from aaver.pose import MIRRORED_KEYPOINTS, MIRRORED_ORIENTATIONS
from aaver.training.data import UNKNOWN, Batch
from aaver.training.recipe import Augment

GREY = 115.0


def augment(batch: Batch, config: Augment) -> Batch:
    batch = _flip(batch, config.flip)
    images, keypoints = _warp(batch.pixels.permute(0, 3, 1, 2).float(), batch.keypoints, config)
    images = _erase(_relight(_blur(images, config.blur), config), config.erase)
    return batch._replace(pixels=images.permute(0, 2, 3, 1).contiguous(), keypoints=keypoints)


def _spread(like: Tensor, limit: float, *shape: int) -> Tensor:
    """Return values from -limit to limit, of shape (N, *shape)."""
    return (2 * torch.rand(len(like), *shape, device=like.device) - 1) * limit


def _chosen(like: Tensor, share: float) -> Tensor:
    return torch.rand(len(like), device=like.device) < share


def _flip(batch: Batch, share: float) -> Batch:
    """Mirror some images. A left wheel then shows as a right wheel, so the labels swap too."""
    flip = _chosen(batch.pixels, share)
    pixels, keypoints, orientations = (
        tensor.clone() for tensor in (batch.pixels, batch.keypoints, batch.orientations)
    )
    pixels[flip] = pixels[flip].flip(2)
    keypoints[flip] = keypoints[flip][:, MIRRORED_KEYPOINTS]
    keypoints[flip, :, 0] = 1 - keypoints[flip, :, 0]
    known = flip & (orientations != UNKNOWN)
    orientations[known] = orientations.new_tensor(MIRRORED_ORIENTATIONS)[orientations[known]]
    return batch._replace(pixels=pixels, keypoints=keypoints, orientations=orientations)


def _warp(images: Tensor, keypoints: Tensor, config: Augment) -> tuple[Tensor, Tensor]:
    """Zoom, turn and shift. Key-points that leave the frame become hidden."""
    angle = _spread(images, math.radians(config.degrees))
    turn = torch.stack([angle.cos(), -angle.sin(), angle.sin(), angle.cos()], dim=1).view(-1, 2, 2)
    linear = turn * (1 + _spread(images, config.zoom, 2, 1))
    shift = _spread(images, 2 * config.shift, 2, 1)
    # The grid maps each new position to an old one, on axes from -1 to 1.
    grid = F.affine_grid(torch.cat([linear, shift], dim=2), list(images.shape), align_corners=False)
    warped = F.grid_sample(images, grid, padding_mode="border", align_corners=False)
    moved = (linear.inverse() @ ((2 * keypoints - 1).mT - shift)).mT
    inside = (moved.abs() < 1).all(dim=2, keepdim=True)
    return warped, torch.where(inside, (moved + 1) / 2, torch.nan)


def _blur(images: Tensor, share: float) -> Tensor:
    """Pass some images through a lower resolution, as a distant camera would."""
    chosen = _chosen(images, share)
    if chosen.any():
        factor = 0.2 + 0.35 * float(torch.rand(()))
        small = F.interpolate(images[chosen], scale_factor=factor, mode="bilinear", antialias=True)
        images[chosen] = F.interpolate(small, images.shape[2:], mode="bilinear")
    return images


def _relight(images: Tensor, config: Augment) -> Tensor:
    mean = images.mean(dim=(1, 2, 3), keepdim=True)
    contrast = 1 + _spread(images, config.light, 1, 1, 1)
    gain = (1 + _spread(images, config.light, 1, 1, 1)) * (
        1 + _spread(images, config.tint, 3, 1, 1)
    )
    return torch.addcmul(mean * (1 - contrast) * gain, images, contrast * gain).clamp_(0, 255)


def _erase(images: Tensor, share: float) -> Tensor:
    side = torch.linspace(-1, 1, images.shape[-1], device=images.device)
    inside = (side - _spread(images, 1, 2, 1)).abs() < 0.35 + _spread(images, 0.2, 2, 1)
    box = inside[:, 0, :, None] & inside[:, 1, None, :] & _chosen(images, share)[:, None, None]
    return images.masked_fill_(box.unsqueeze(1), GREY)
