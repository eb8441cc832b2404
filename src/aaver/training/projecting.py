"""Choosing the images for the linear maps after training, and fitting type and colour."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from aaver.retrieval.projection import projection
from aaver.training.data import TrainingData
from aaver.training.sampler import Rows

PROJECTION_IMAGES = 12288
# Of each of several data sets. One of many vehicles, each in like views, would drown the others.
PROJECTION_VEHICLES = 600
# How strongly a classifier is held to its earlier weights, against the sum of the images' losses.
CLASSIFIER_DECAY = 0.1


def rows_to_fit(data: TrainingData) -> Rows:
    """Return the images of whole vehicles, chosen at random."""
    random, places = np.random.default_rng(0), np.empty(data.vehicle_count, int)
    for source in range(len(data.datasets)):
        own = data.vehicle_sources.numpy() == source
        places[own] = random.permutation(own.sum())
    places = places[data.vehicles]
    rows = np.argsort(places, kind="stable")[:PROJECTION_IMAGES]
    return rows[places[rows] < PROJECTION_VEHICLES] if len(data.datasets) > 1 else rows


def refit(
    layer: nn.Linear, vectors: Tensor, vehicles: Tensor, shrinkage: float, evenness: float
) -> None:
    """Make the layer the `projection` of these vectors."""
    given, before = (each.detach().cpu().double().numpy() for each in (vectors, layer.weight))
    matrix = projection(given, vehicles, before, shrinkage, evenness)
    layer.weight.data.copy_(torch.from_numpy(matrix))


@torch.enable_grad()
def fit_classifier(layer: nn.Linear, features: Tensor, shares: Tensor) -> None:
    """Logistic regression from features (N, F) to `shares` (N, C), where 0 stands for unknown.

    It stays near the weights that it had, so a class that these images lack is not forgotten.
    """
    parameters = list(layer.requires_grad_().parameters())
    before = [parameter.detach().clone() for parameter in parameters]
    optimizer = torch.optim.LBFGS(parameters, max_iter=80, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        moved = sum((now - was).square().sum() for now, was in zip(parameters, before, strict=True))
        total = F.cross_entropy(layer(features), shares, reduction="sum") + CLASSIFIER_DECAY * moved
        total.backward()
        return total.detach()

    optimizer.step(loss)
