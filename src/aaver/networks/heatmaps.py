"""From maps to positions, and from positions to maps."""

import torch
from torch import Tensor

PEAK_RADIUS = 2


def _cell_centres(grid: int, like: Tensor) -> Tensor:
    return (torch.arange(grid, device=like.device) + 0.5) / grid


def find_peaks(maps: Tensor) -> Tensor:
    """Maps (N, K, G, G) to each one's x, y and height (N, K, 3).

    The position is the centre of mass around the highest cell, so it is finer than the grid.
    """
    grid = maps.shape[-1]
    maps = maps.float()
    height, cell = maps.flatten(2).max(dim=2, keepdim=True)
    steps = torch.arange(grid, device=maps.device)
    near_x = ((steps - cell % grid).abs() <= PEAK_RADIUS).float()
    near_y = ((steps - cell // grid).abs() <= PEAK_RADIUS).float()
    mass = maps.clamp(min=1e-6)
    along_x = (mass * near_y.unsqueeze(3)).sum(dim=2) * near_x
    along_y = (mass * near_x.unsqueeze(2)).sum(dim=3) * near_y
    profiles = torch.stack([along_x, along_y], dim=2)
    position = (profiles * _cell_centres(grid, maps)).sum(dim=3) / profiles.sum(dim=3)
    return torch.cat([position, height.clamp(0, 1)], dim=2)


def draw_gaussians(points: Tensor, grid: int, sigma: float) -> Tensor:
    """Points (N, K, 2) to Gaussians (N, K, G, G) of height 1. σ is a fraction of the side."""
    offsets = (_cell_centres(grid, points) - points.unsqueeze(3)) / sigma
    # The floor keeps the tails clear of subnormal numbers, on which CPUs slow to a crawl.
    bells = (-0.5 * offsets.square()).clamp(min=-20).exp()
    return bells[:, :, 1, :, None] * bells[:, :, 0, None, :]
