"""The linear maps that are fitted after training: the projection, and type and colour."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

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


def projection(
    vectors: Tensor, vehicles: Tensor, before: Tensor, shrinkage: float, evenness: float
) -> Tensor:
    """Return a matrix shaped like `before` (D, F), for vectors (N, F) of the given vehicles.

    It damps the directions in which one vehicle's images differ, such as view and light, and then
    keeps the principal components. More `shrinkage` damps less. The first components are colour
    and type, which look-alikes share, so each is divided by its variance to the power `evenness`.
    """
    _, group, counts = vehicles.unique(return_inverse=True, return_counts=True)
    sums = vectors.new_zeros(len(counts), vectors.shape[1]).index_add(0, group, vectors)
    within = vectors - (sums / counts[:, None])[group]
    variances, directions = torch.linalg.eigh(within.T @ within)
    # Few images show their own noise more than the true directions, so they are trusted less.
    trust = min(1, (len(vectors) - len(counts)) / vectors.shape[1])
    damping = (
        directions * (shrinkage + trust * variances / variances.mean().clamp(min=1e-9)).rsqrt()
    )
    # Where the images are too few to fill D directions, the earlier ones fill the rest.
    samples = torch.cat([vectors, 0.1 * F.normalize(before)]) @ damping
    variances, components = torch.linalg.eigh(samples.T @ samples)
    components = components * (0.3 + variances / variances.mean()) ** -evenness
    matrix: Tensor = (damping @ components[:, -len(before) :]).T
    return matrix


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
