"""The steps that need no gradients: pose labels before, a projection and the spread after."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from aaver.console import progress_bar
from aaver.networks.fast import FastNet, Parts
from aaver.parallel import batched
from aaver.pose import VISIBLE_FROM
from aaver.retrieval.calibration import spread_of
from aaver.retrieval.centring import SITE_SAMPLE
from aaver.training.build import Net
from aaver.training.data import TrainingData
from aaver.training.recipe import FastNetwork
from aaver.training.sampler import Rows

BATCH = 32
PROJECTION_IMAGES = 8192
# Of each of several data sets. One of many vehicles, each in like views, would drown the others.
PROJECTION_VEHICLES = 300


@torch.no_grad()
def label_pose(network: FastNet, data: TrainingData) -> None:
    """Give the images the pose that the network sees now. Training on it keeps that pose."""
    for rows, parts in _run(network, data, np.arange(len(data)), "Labelling the pose", mirror=True):
        keypoints = parts.keypoints.cpu()
        data.keypoints[rows] = keypoints[..., :2].where(
            keypoints[..., 2:] >= VISIBLE_FROM, torch.nan
        )
        data.orientations[rows] = parts.pose.orientation.argmax(dim=1).cpu()


@torch.no_grad()
def fit_projection(network: FastNet, data: TrainingData, config: FastNetwork) -> None:
    random, places = np.random.default_rng(0), np.empty(data.vehicle_count, int)
    for source in range(len(data.datasets)):
        own = data.vehicle_sources.numpy() == source
        places[own] = random.permutation(own.sum())
    places = places[data.vehicles]
    rows = np.argsort(places, kind="stable")[:PROJECTION_IMAGES]  # whole vehicles, at random
    if len(data.datasets) > 1:
        rows = rows[places[rows] < PROJECTION_VEHICLES]
    batches = _run(network, data, rows, "Fitting the projection", mirror=False)
    vectors = torch.cat([network.joined(parts) for _, parts in batches]).cpu().double()
    weight = network.projection.weight
    weight.copy_(
        projection(
            vectors, data.vehicles[rows], weight.cpu().double(), config.shrinkage, config.evenness
        )
    )


@torch.no_grad()
def measure_spread(network: Net, data: TrainingData) -> float:
    """Return how widely the cosines of different vehicles scatter, for judging a lone pair."""
    rows = np.random.default_rng(0).permutation(len(data))[:SITE_SAMPLE].tolist()
    device = next(network.eval().parameters()).device
    parts = [network(data[some].pixels.to(device))["embedding"] for some in batched(rows, BATCH)]
    vectors = torch.cat(parts).float().cpu().numpy()
    return spread_of(vectors)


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


def _run(
    network: FastNet, data: TrainingData, rows: Rows, title: str, mirror: bool
) -> Iterator[tuple[list[int], Parts]]:
    network.eval()
    device = network.projection.weight.device
    with progress_bar() as bar:
        for start in bar.track(range(0, len(rows), BATCH), description=title):
            batch = rows[start : start + BATCH].tolist()
            yield batch, network.parts(data[batch].pixels.to(device), mirror)
