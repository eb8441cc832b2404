"""What each stage trains, and on which losses."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor, nn

from aaver.networks.coarse import coarse_maps
from aaver.networks.fast import FastNet
from aaver.networks.layers import layers_up_to
from aaver.networks.paper import PaperNet
from aaver.training import losses
from aaver.training.data import Batch, TrainingData
from aaver.training.fast_losses import CosineSoftmax, contrastive_loss, pose_losses
from aaver.training.recipe import FastRecipe, PaperRecipe, Stage
from aaver.training.sampler import Rows


class Objective(nn.Module):
    """A network with a stage's losses: a batch in, named losses out, whose sum is minimised.

    Only `body` and `heads` learn, the heads at the stage's `head_rate`. The rest is frozen, and so
    are the parts of the body that `frozen` lists.
    """

    only_pose = False
    body: list[nn.Module]
    heads: list[nn.Module]
    frozen: Sequence[nn.Module] = ()

    @classmethod
    def rows(cls, data: TrainingData, stage: Stage) -> Rows:
        """Return the rows of one epoch."""
        repeats = np.where(data.has_pose, stage.pose_repeats, 0 if cls.only_pose else 1)
        return np.repeat(np.arange(len(data)), repeats)


class CoarseStage(Objective):
    only_pose = True
    weights: Tensor

    def __init__(self, network: PaperNet, recipe: PaperRecipe, data: TrainingData) -> None:
        super().__init__()
        self.network = network
        self.body, self.heads = [network.coarse], []
        weights = losses.class_weights(
            data.keypoints[data.has_pose.tolist()], recipe.network.size // 4
        )
        self.register_buffer("weights", weights, persistent=False)

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        logits = self.network.coarse(self.network.normalize(batch.pixels))
        return {"cells": losses.coarse_loss(logits, batch.keypoints, self.weights)}


class RefineStage(Objective):
    only_pose = True

    def __init__(self, network: PaperNet, recipe: PaperRecipe, data: TrainingData) -> None:
        super().__init__()
        self.network = network
        self.config = recipe.losses
        self.body, self.heads = [network.refine], []

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        images = self.network.normalize(batch.pixels)
        stacks, logits = self.network.refine(images, coarse_maps(self.network.coarse(images)))
        targets = losses.target_maps(batch.keypoints, stacks[0].shape[-1], self.config.target_sigma)
        return losses.refine_losses(
            stacks, targets, logits, batch.orientations, self.config.orientation
        )


class GlobalStage(Objective):
    def __init__(self, network: PaperNet, recipe: PaperRecipe, data: TrainingData) -> None:
        super().__init__()
        self.network = network
        self.softmax = _l2_softmax(recipe.network.mlp[-1], recipe, data)
        path = network.global_path
        self.body, self.heads = [path.shallow, path.deep, self.softmax], [path.mlp]

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        *_, embedding = self.network.global_path(self.network.normalize(batch.pixels))
        return {"identity": self.softmax(embedding, batch.vehicles)}


class FusionStage(Objective):
    """The frozen global feature already separates the training vehicles, so the fused loss leaves
    the local path little to learn. It therefore also has a classifier of its own."""

    def __init__(self, network: PaperNet, recipe: PaperRecipe, data: TrainingData) -> None:
        super().__init__()
        self.network = network
        self.local_weight = recipe.losses.local
        self.softmax = _l2_softmax(recipe.network.mlp[-1], recipe, data)
        self.local_norm = nn.BatchNorm1d(network.local_path.features)
        self.local_softmax = _l2_softmax(network.local_path.features, recipe, data)
        self.body = [network.local_path, self.softmax, self.local_norm, self.local_softmax]
        self.heads = [network.fusion]

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        outputs, local = self.network.features(batch.pixels)
        return {
            "identity": self.softmax(outputs["embedding"], batch.vehicles),
            "local": self.local_weight * self.local_softmax(self.local_norm(local), batch.vehicles),
        }


class JointStage(Objective):
    """The fast model's only stage: pose and identity at once."""

    def __init__(self, network: FastNet, recipe: FastRecipe, data: TrainingData) -> None:
        super().__init__()
        self.network = network
        self.config = recipe.losses
        self.softmaxes = nn.ModuleList(
            CosineSoftmax(head.features, data.vehicle_sources, recipe.losses)
            for head in (network.global_head, network.local_head)
        )
        self.body = [network.trunk]
        self.frozen = layers_up_to(network.trunk, recipe.network.frozen_stride)
        self.heads = [network.pose, network.global_head, network.local_head, self.softmaxes]

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        config, parts = self.config, self.network.parts(batch.pixels)
        pose = pose_losses(parts.pose, batch.keypoints, batch.orientations, config.target_sigma)
        whole, local = (
            softmax(vectors, batch.vehicles)
            + config.contrastive * contrastive_loss(vectors, batch.vehicles, config.temperature)
            for softmax, vectors in zip(
                self.softmaxes, (parts.global_vector, parts.local_vector), strict=True
            )
        )
        weighted = {name: getattr(config, name) * value for name, value in pose.items()}
        return {"global": whole, "local": config.local * local, **weighted}


def _l2_softmax(features: int, recipe: PaperRecipe, data: TrainingData) -> losses.L2Softmax:
    config = recipe.losses
    return losses.L2Softmax(features, data.vehicle_count, config.alpha, config.smoothing)


OBJECTIVES: dict[str, type[Objective]] = {
    "coarse": CoarseStage,
    "refine": RefineStage,
    "global": GlobalStage,
    "fusion": FusionStage,
    "joint": JointStage,
}
