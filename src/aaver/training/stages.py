"""What each stage trains, and on which losses."""

import math
from typing import cast

import torch
from torch import Tensor, nn

from aaver.networks.coarse import coarse_maps
from aaver.networks.fast import FastNet
from aaver.networks.layers import copy_shared, depthwise_filters, layers_up_to
from aaver.networks.paper import PaperNet
from aaver.training import losses
from aaver.training.data import Batch, TrainingData
from aaver.training.decoys import make_decoys
from aaver.training.fast_losses import CosineSoftmax, TeacherLoss, pose_losses
from aaver.training.objective import Mask, Objective
from aaver.training.recipe import FastRecipe, PaperRecipe
from aaver.training.tuning import TuneStage


class PoseStage(Objective):
    @staticmethod
    def takes(data: TrainingData) -> Mask:
        return data.has_pose


class IdentityStage(Objective):
    """Classifies the vehicles that it takes by eq. 1."""

    vehicles: Tensor

    def __init__(self, network: PaperNet, recipe: PaperRecipe, data: TrainingData) -> None:
        super().__init__()
        self.network = network
        self.config = recipe.losses
        vehicles = data.vehicles[torch.from_numpy(self.takes(data))].unique()
        self.register_buffer("vehicles", vehicles, persistent=False)
        self.softmax = self.l2_softmax(recipe.network.mlp[-1])

    @staticmethod
    def takes(data: TrainingData) -> Mask:
        return ~data.is_compcars

    def l2_softmax(self, features: int) -> losses.L2Softmax:
        config = self.config
        return losses.L2Softmax(features, len(self.vehicles), config.alpha, config.smoothing)

    def classes(self, batch: Batch) -> Tensor:
        return torch.searchsorted(self.vehicles, batch.vehicles)


class CoarseStage(PoseStage):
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


class RefineStage(PoseStage):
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


class GlobalStage(IdentityStage):
    def __init__(self, network: PaperNet, recipe: PaperRecipe, data: TrainingData) -> None:
        super().__init__(network, recipe, data)
        path = network.global_path
        self.body, self.heads = [path.stages, self.softmax], [path.mlp]

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        *_, embedding = self.network.global_path(self.network.normalize(batch.pixels))
        return {"identity": self.softmax(embedding, self.classes(batch))}


class PretrainStage(GlobalStage):
    """CompCars' makes and models, as the start of both ResNets."""

    @staticmethod
    def takes(data: TrainingData) -> Mask:
        return data.is_compcars

    def finish(self) -> None:
        copy_shared(self.network.global_path.stages.state_dict(), self.network.local_path.stages)


class FusionStage(IdentityStage):
    """The frozen global feature already separates the training vehicles, so the fused loss leaves
    the local path little to learn. It therefore also has a classifier of its own."""

    def __init__(self, network: PaperNet, recipe: PaperRecipe, data: TrainingData) -> None:
        super().__init__(network, recipe, data)
        self.local_norm = nn.BatchNorm1d(network.local_path.features)
        self.local_softmax = self.l2_softmax(network.local_path.features)
        self.body = [network.local_path.deep, self.softmax, self.local_norm, self.local_softmax]
        self.body += [network.global_path.shallow] if network.branches == "single" else []
        self.heads = [network.fusion]

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        (outputs, local), classes = self.network.features(batch.pixels), self.classes(batch)
        return {
            "identity": self.softmax(outputs["embedding"], classes),
            "local": self.config.local * self.local_softmax(self.local_norm(local), classes),
        }


class JointStage(Objective):
    """The fast model's only stage: pose and identity at once."""

    def __init__(self, network: FastNet, recipe: FastRecipe, data: TrainingData) -> None:
        super().__init__()
        self.network = network
        self.config = recipe.losses
        self.decoys = recipe.augment.decoys
        self.softmaxes = nn.ModuleList(
            CosineSoftmax(head.features, data.vehicle_sources, recipe.losses)
            for head in (network.global_head, network.local_head)
        )
        self.body = [network.trunk]
        self.frozen = layers_up_to(network.trunk, recipe.network.frozen_stride)
        if recipe.network.frozen_filters:  # few weights, whose gradient is slow on a CPU
            self.frozen += [f for f in depthwise_filters(network.trunk) if f.kernel_size[0] > 3]
        if recipe.network.frozen_norms:
            parts = (*network.trunk.modules(), *network.pose.modules())
            self.frozen += [p for p in parts if isinstance(p, nn.BatchNorm1d | nn.BatchNorm2d)]
        self.heads = [
            network.pose,
            network.global_head,
            network.local_head,
            network.texture_head,
            self.softmaxes,
        ]
        self.deep = None
        if network.deep_head and data.teacher_vectors is not None:
            self.deep = TeacherLoss(data.teacher_vectors, network.deep_head.features)
            self.heads += [network.deep_head]

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        config, count = self.config, len(batch.pixels)
        decoys = make_decoys(batch.pixels, math.ceil(self.decoys * count))
        parts = self.network.parts(torch.cat([batch.pixels, decoys]))
        pose = pose_losses(parts.pose, batch.keypoints, batch.orientations, config.target_sigma)
        whole, local = (
            cast(CosineSoftmax, softmax).with_contrast(vectors, batch.vehicles)
            for softmax, vectors in zip(
                self.softmaxes,
                (parts.global_vector[:count], parts.local_vector[:count]),
                strict=True,
            )
        )
        weighted = {name: getattr(config, name) * value for name, value in pose.items()}
        deep = {}
        if self.deep and self.network.deep_head:
            vectors = self.network.deep_head([parts.global_vector, parts.local_vector])
            deep["deep"] = config.teacher * self.deep(vectors[:count], batch.rows)
        return {"global": config.whole * whole, "local": config.local * local, **weighted, **deep}


OBJECTIVES: dict[str, type[Objective]] = {
    "pretrain": PretrainStage,
    "coarse": CoarseStage,
    "refine": RefineStage,
    "global": GlobalStage,
    "fusion": FusionStage,
    "joint": JointStage,
    "tune": TuneStage,
}
