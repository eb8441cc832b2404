"""The fast model's losses."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from aaver.networks.pose_head import Pose
from aaver.pose import KEYPOINTS
from aaver.training.data import UNKNOWN
from aaver.training.losses import target_maps
from aaver.training.recipe import IdentityLosses

SURELY_VISIBLE = 5


class CosineSoftmax(nn.Module):
    """Cross-entropy on scaled cosines to each vehicle's vector, with CosFace's margin.

    `sources` (vehicles,) numbers each vehicle's data set. An image is told apart only from the
    vehicles of its own: another set may hold the same vehicle, and differs mostly in its cameras.
    """

    sources: Tensor

    def __init__(self, features: int, sources: Tensor, config: IdentityLosses) -> None:
        super().__init__()
        # So small that a vehicle's first gradient sets its direction.
        self.centres = nn.Parameter(1e-3 * torch.randn(len(sources), features))
        self.register_buffer("sources", sources, persistent=False)
        self.config = config

    def forward(self, vectors: Tensor, vehicles: Tensor) -> Tensor:
        config, own = self.config, F.one_hot(vehicles, len(self.centres))
        rivals = self.sources[vehicles, None] == self.sources
        cosines = (F.normalize(vectors) @ F.normalize(self.centres).T).float()
        logits = (config.scale * (cosines - config.margin * own)).masked_fill(~rivals, -1e4)
        return F.cross_entropy(
            logits, own.float().lerp(rivals / rivals.sum(1, True), config.smoothing)
        )

    def with_contrast(self, vectors: Tensor, vehicles: Tensor) -> Tensor:
        contrast = contrastive_loss(vectors, vehicles, self.config.temperature)
        total: Tensor = self(vectors, vehicles) + self.config.contrastive * contrast
        return total


class TeacherLoss:
    """One minus the cosine to a teacher's vectors (images, D), cut or filled up to `features`."""

    def __init__(self, vectors: Tensor, features: int) -> None:
        # The principal components, in a fixed order and sign, so that a later run goes on alike.
        axes = torch.linalg.eigh((vectors.T @ vectors).double()).eigenvectors
        axes = axes.flip(1)[:, :features].float()
        axes = axes * axes.pow(3).sum(dim=0).sign()
        self.targets = F.normalize(F.pad(vectors @ axes, (0, features - axes.shape[1])))

    def __call__(self, vectors: Tensor, rows: Tensor) -> Tensor:
        targets = self.targets[rows.cpu()].to(vectors.device)
        return (1 - F.cosine_similarity(vectors.float(), targets)).mean()


def contrastive_loss(vectors: Tensor, vehicles: Tensor, temperature: float) -> Tensor:
    """Supervised contrastive loss (Khosla et al., 2020), over images that have a partner."""
    unit = F.normalize(vectors)
    itself = torch.eye(len(unit), dtype=torch.bool, device=unit.device)
    log_shares = (
        ((unit @ unit.T).float() / temperature).masked_fill(itself, -1e4).log_softmax(dim=1)
    )
    partners = (vehicles[:, None] == vehicles) & ~itself
    per_image = -(log_shares * partners).sum(dim=1) / partners.sum(dim=1).clamp(min=1)
    return _mean_where(per_image, partners.any(dim=1))


def pose_losses(
    pose: Pose, keypoints: Tensor, orientations: Tensor, sigma: float
) -> dict[str, Tensor]:
    """Cross-entropies of position, visibility and orientation, on the images that have labels.

    Rows of `pose` beyond the labels' are decoys, in which no key-point is visible.
    """
    decoys = pose.visible[len(keypoints) :]
    pose = Pose(*(logits[: len(keypoints)] for logits in pose))
    labelled, visible = orientations != UNKNOWN, keypoints[..., 0].isfinite()
    targets = F.normalize(target_maps(keypoints, pose.maps.shape[-1], sigma).flatten(2), p=1, dim=2)
    position = -(targets * pose.maps.flatten(2).log_softmax(dim=2)).sum(dim=2)
    seen = F.binary_cross_entropy_with_logits(pose.visible, visible.float(), reduction="none")
    # A vehicle without labels still shows some key-points, or it would be taken for a decoy.
    some = F.softplus(-pose.visible.topk(SURELY_VISIBLE).values).sum(dim=1) / len(KEYPOINTS)
    seen = torch.cat([seen.mean(dim=1).where(labelled, some), F.softplus(decoys).mean(dim=1)])
    facing = F.cross_entropy(pose.orientation, orientations.clamp(min=0), reduction="none")
    return {
        "position": _mean_where(position, visible),
        "visibility": seen.mean(),
        "orientation": _mean_where(facing, labelled),
    }


def _mean_where(values: Tensor, mask: Tensor) -> Tensor:
    """Zero if the mask is empty, and still part of the graph, which several processes need."""
    return (values * mask).sum() / mask.sum().clamp(min=1)
