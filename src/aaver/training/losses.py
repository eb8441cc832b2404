"""The paper's equations 1 to 5."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from aaver.networks.coarse import BACKGROUND
from aaver.networks.heatmaps import draw_gaussians
from aaver.pose import PAPER_GRID


class L2Softmax(nn.Module):
    """Eq. 1: features (N, D) are put on a sphere of radius α, then classified."""

    def __init__(self, features: int, classes: int, alpha: float, smoothing: float = 0) -> None:
        super().__init__()
        self.log_alpha = nn.Parameter(torch.tensor(math.log(alpha)))  # so α stays positive
        self.classify = nn.Linear(features, classes)
        self.smoothing = smoothing

    def forward(self, features: Tensor, vehicles: Tensor) -> Tensor:
        logits = self.classify(self.log_alpha.exp() * F.normalize(features))
        return F.cross_entropy(logits, vehicles, label_smoothing=self.smoothing)


def label_maps(keypoints: Tensor, grid: int) -> Tensor:
    """Key-points (N, 20, 2) to each cell's class (N, G, G). In a shared cell the first wins."""
    column, row = (keypoints * grid).floor().clamp(0, grid - 1).unbind(dim=2)
    cells = (row * grid + column).nan_to_num(grid * grid).long()  # hidden points go to a spare cell
    classes = torch.arange(BACKGROUND, device=cells.device).expand_as(cells)
    labels = cells.new_full((len(cells), grid * grid + 1), BACKGROUND)
    return labels.scatter_reduce(1, cells, classes, "amin")[:, :-1].view(-1, grid, grid)


def class_weights(keypoints: Tensor, grid: int) -> Tensor:
    """Key-points (N, 20, 2) to the inverse frequency (21,) of each cell class."""
    visible = keypoints[..., 0].isfinite().sum(dim=0)
    background = len(keypoints) * grid * grid - visible.sum(dim=0, keepdim=True)
    return len(keypoints) / torch.cat([visible, background]).clamp(min=1)


def coarse_loss(logits: Tensor, keypoints: Tensor, weights: Tensor | None = None) -> Tensor:
    """Eq. 2: the mean cross-entropy over the cells of logits (N, 21, G, G)."""
    return F.cross_entropy(logits, label_maps(keypoints, logits.shape[-1]), weights)


def target_maps(keypoints: Tensor, grid: int, sigma: float) -> Tensor:
    """A Gaussian for each visible key-point and zeros for each hidden one: (N, 20, G, G)."""
    return draw_gaussians(keypoints, grid, sigma / PAPER_GRID).nan_to_num(0)


def heatmap_loss(maps: Tensor, targets: Tensor) -> Tensor:
    """Eq. 4: squared error summed over each image's maps and cells, which λ = 10 assumes."""
    return F.mse_loss(maps, targets, reduction="sum") / len(maps)


def refine_losses(
    stacks: list[Tensor], targets: Tensor, logits: Tensor, orientations: Tensor, weight: float
) -> dict[str, Tensor]:
    """The two terms of eq. 3: eq. 4 averaged over the stacks, and λ times eq. 5."""
    return {
        "heatmaps": torch.stack([heatmap_loss(maps, targets) for maps in stacks]).mean(),
        "orientation": weight * F.cross_entropy(logits, orientations),
    }
