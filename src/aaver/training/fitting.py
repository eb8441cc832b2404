"""The fast model's two steps that need no gradients: pose labels before, a projection after."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from aaver.console import progress_bar
from aaver.networks.fast import FastNet, Parts
from aaver.training.data import TrainingData
from aaver.training.sampler import Rows

BATCH = 32
PROJECTION_IMAGES = 4096


@torch.no_grad()
def label_pose(network: FastNet, data: TrainingData) -> None:
    """Give the images the pose that the network sees now. Training on it keeps that pose."""
    for rows, parts in _run(network, data, np.arange(len(data)), "Labelling the pose"):
        keypoints = parts.pose.keypoints.cpu()
        data.keypoints[rows] = keypoints[..., :2].where(keypoints[..., 2:] >= 0.5, torch.nan)
        data.orientations[rows] = parts.pose.orientation.argmax(dim=1).cpu()


@torch.no_grad()
def fit_projection(network: FastNet, data: TrainingData, whitening: float) -> None:
    rows = np.argsort(data.vehicles.numpy(), kind="stable")[:PROJECTION_IMAGES]
    batches = _run(network, data, rows, "Fitting the projection")
    vectors = torch.cat([network.joined(parts) for _, parts in batches]).cpu().double()
    weight, bias = projection(
        vectors, data.vehicles[rows], network.projection.out_features, whitening
    )
    network.projection.weight.copy_(weight)
    network.projection.bias.copy_(bias)


def projection(
    vectors: Tensor, vehicles: Tensor, dimensions: int, whitening: float
) -> tuple[Tensor, Tensor]:
    mean = vectors.mean(dim=0)
    _, directions = torch.linalg.eigh(vectors.T.cov())
    weight = directions[:, -dimensions:].T
    return weight, -weight @ mean


def _run(
    network: FastNet, data: TrainingData, rows: Rows, title: str
) -> Iterator[tuple[list[int], Parts]]:
    network.eval()
    device = network.projection.weight.device
    with progress_bar() as bar:
        for start in bar.track(range(0, len(rows), BATCH), description=title):
            batch = rows[start : start + BATCH].tolist()
            yield batch, network.parts(data[batch].pixels.to(device))
