"""Adaptive selection: the orientation picks seven key-points, and each gets a Gaussian."""

import torch
from torch import Tensor, nn

from aaver.networks.heatmaps import draw_gaussians
from aaver.pose import GROUP_KEYPOINTS, GROUP_ORIENTATIONS, PAPER_GRID


class Selection(nn.Module):
    """Key-points (N, 20, 3) and orientation probabilities (N, 8) to the indices (N, 7) of the
    best group's key-points and their Gaussians (N, 7, grid, grid).

    A group scores the probability of its central orientation or, with `sum_neighbours`, of all
    three. σ is in cells of the paper's grid.
    """

    members: Tensor
    keypoints: Tensor

    def __init__(self, grid: int, sigma: float = 2.0, sum_neighbours: bool = False) -> None:
        super().__init__()
        self.grid = grid
        self.sigma = sigma / PAPER_GRID
        members = GROUP_ORIENTATIONS if sum_neighbours else GROUP_ORIENTATIONS[:, :1]
        self.register_buffer("members", torch.tensor(members), persistent=False)
        self.register_buffer("keypoints", torch.tensor(GROUP_KEYPOINTS), persistent=False)

    def forward(self, keypoints: Tensor, orientation: Tensor) -> tuple[Tensor, Tensor]:
        group = orientation[:, self.members].sum(dim=2).argmax(dim=1)
        selected = self.keypoints[group]
        points = keypoints[..., :2].gather(1, selected.unsqueeze(2).expand(-1, -1, 2))
        return selected, draw_gaussians(points, self.grid, self.sigma)


class Combination(nn.Module):
    """Table 8's rival to `Selection`: all key-points in one map (N, 1, grid, grid), each as high
    as its confidence, whatever the orientation."""

    def __init__(self, grid: int, sigma: float = 2.0) -> None:
        super().__init__()
        self.grid = grid
        self.sigma = sigma / PAPER_GRID

    def forward(self, keypoints: Tensor, orientation: Tensor) -> tuple[None, Tensor]:
        gaussians = draw_gaussians(keypoints[..., :2], self.grid, self.sigma)
        return None, (gaussians * keypoints[..., 2, None, None]).amax(dim=1, keepdim=True)
